"""Each row's loss in the model's own terms, and inference for means of such skewed numbers."""

from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats
from explainers.model.outputs import Family, Target
from explainers.stats.metrics import are_rates
from explainers.stats.rules.halves import Half, Mean
from explainers.stats.scores import deviances, log_losses, pinball_losses
from explainers.stats.uncertainty import half_width

#: Half of `MIN_ROWS_TO_TEST`. A slice was found on that many rows, but by chance it may hold fewer
#: of the held-out ones.
_MIN_HELD_OUT_ROWS = 5


class RowLosses(NamedTuple):
    """A loss that is never negative, for each row."""

    name: str
    values: Floats
    expected: Floats | None = None  #: its mean if the predicted probabilities are right
    expected_root: Floats | None = None  #: that of its square root


def row_losses(target: Target, position: int, observed: Floats, predicted: Floats) -> RowLosses:
    """Score one output, or all classes together; the arrays have a column for each."""
    y, mean = observed[:, 0], predicted[:, 0]
    if target.kind in ("probability", "label probability", "proportion"):
        return _log_loss(observed, predicted)
    if target.kind == "quantile":
        return RowLosses("pinball loss", pinball_losses(y, mean, target.quantile(position)))
    family = target.family or (Family() if target.kind == "count" else None)
    if family is not None and np.isfinite(own := deviances(y, mean, family)).all():
        return RowLosses("deviance", np.maximum(own, 0))
    return RowLosses("squared error", (y - mean) ** 2)


def _log_loss(observed: Floats, predicted: Floats) -> RowLosses:
    if observed.shape[1] == 1:
        observed, predicted = (np.hstack([x, 1 - x]) for x in (observed, predicted))
    losses = log_losses(observed, predicted)
    if are_rates(observed):
        # Even a perfect prediction of a proportion has a log loss, which is no weakness.
        return RowLosses("deviance", 2 * np.maximum(losses - log_losses(observed, observed), 0))
    if_true = -np.log(np.clip(predicted, np.finfo(float).eps, 1))
    expected, root = ((predicted * x).sum(axis=1) for x in (if_true, np.sqrt(if_true)))
    return RowLosses("log loss", losses, expected, root)


def _factor(mean: Mean, alpha: float) -> float:
    """Return by what factor a mean loss may be off, from a gamma distribution of its variance.

    The factor is huge if one loss makes up the mean, as it is for a count of one event.
    """
    from scipy.special import gammaincinv

    # The variance is itself estimated, and so is widened as Student's t widens the normal.
    error = float(mean.margin(alpha) / half_width(1 - alpha))
    shape = float(np.clip(mean.value / error, 0.3, 1e6) ** 2) if error else 1e12
    return float(shape / gammaincinv(shape, alpha / 2))


def loss_interval(mean: Mean, rest: Mean, alpha: float) -> tuple[float, float]:
    """Return an interval for a mean loss, which reaches further up than down.

    A few rows that happen to hold no large loss have too low a mean and too low a variance. So the
    upper end assumes the relative spread of the ``rest``, up to twice the rows' own variance.
    """
    like_rest = rest.variance * rest.size / mean.size * (mean.value / (rest.value or 1)) ** 2
    wider = mean._replace(variance=np.clip(like_rest, mean.variance, 2 * mean.variance))
    upper = max(mean.value * _factor(wider, alpha), mean.interval(alpha)[1])
    return float(mean.value / _factor(mean, alpha)), float(upper)


def is_surely_higher(losses: Floats, inside: Half, outside: Half, alpha: float) -> bool:
    """Test whether the mean loss is higher inside, at the one-sided level ``alpha / 2``.

    Two tests must agree. The ratio of the means, each with its own variance, is not misled by one
    huge loss. Their difference, with the variance of all rows, is not misled by a few rows that
    happen to be alike.
    """
    first, second = inside.mean(losses), outside.mean(losses)
    if min(first.size, second.size) < _MIN_HELD_OUT_ROWS or first.value <= second.value:
        return False
    both = Half._make(map(np.append, inside, outside)).mean(losses)
    error = np.sqrt(both.variance * both.size * (1 / first.size + 1 / second.size))
    margin = np.hypot(*np.log([_factor(first, alpha), _factor(second, alpha)]))
    is_apart = first.value - second.value > half_width(1 - alpha) * error
    return bool(is_apart and first.value * np.exp(-margin) > second.value)
