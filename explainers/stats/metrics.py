"""The metrics of each kind of output."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.data.sample import Sample
from explainers.model.outputs import Family, Target
from explainers.stats import scores
from explainers.stats.folds import by_fold_ranks, mean_over_folds
from explainers.stats.scores import Score, ratio
from explainers.stats.uncertainty import Estimate, bounded_interval, row_deviations

Scorer: TypeAlias = Callable[[Floats, Floats, Floats], Score]

# The bounds that a metric can have.
POSITIVE = (0, np.inf)
_SHARE, _SIGNED, _AT_MOST_ONE = (0, 1), (-1, 1), (-np.inf, 1)
_FAMILY_NAMES = {1.0: "poisson", 2.0: "gamma", 3.0: "inverse_gaussian"}


class Metric(NamedTuple):
    """A measure of how well predictions match ``y``.

    Attributes
    ----------
    compute : callable
        Takes observed values, predictions and weights, and returns a `Score`.
    direction : {-1, 0, 1}
        1 where higher is better, -1 for a loss, and 0 for neither.
    on_classes : bool
        Whether it takes the predicted classes, as 0 and 1, in place of the predictions.
    bounds : (float, float)
        The least and the greatest value that it can take.
    parameter : float, optional
        The quantile, power or dispersion that its definition takes from the model.
    """

    compute: Scorer
    direction: int = -1
    on_classes: bool = False
    bounds: tuple[float, float] = POSITIVE
    parameter: float | None = None


class Measured(NamedTuple):
    """A metric on a sample, with its replicates and its interval."""

    estimate: Estimate  #: of shape (1, 1)
    lower: float
    upper: float
    n: float  #: the number of rows in its denominator


def measured(score: Score, bounds: tuple[float, float], sample: Sample, level: float) -> Measured:
    """Give a score its error from the rows."""
    assert score.influences is not None
    # The loss of a fit that has diverged can be too large to square; it then has no interval.
    with np.errstate(over="ignore", invalid="ignore"):
        deviations = row_deviations(score.influences[:, None, None], sample)
    estimate = Estimate(
        np.full((1, 1), score.value), np.where(np.isinf(deviations), np.nan, deviations)
    )
    base, counts = sample.weights if score.base is None else score.base, sample.draw.counts
    size = base.sum() ** 2 / (np.sum(base**2 / counts) or 1)
    ends = bounded_interval(score.value, estimate.std_error.item(), size, bounds, level)
    return Measured(estimate, *ends, float(counts @ (base != 0)))


def _mean_of(losses: Callable[[Floats, Floats], Floats]) -> Scorer:
    return lambda observed, predicted, weights: ratio(losses(observed, predicted), 1, weights)


def _explained(
    losses: Callable[[Floats, Floats], Floats], power: float = 0, exposure: Floats | float = 1
) -> Metric:
    """Return the share of the loss that a model removes from that of the best constant rate."""

    def compute(observed: Floats, predicted: Floats, weights: Floats) -> Score:
        rates = observed / exposure
        if np.ptp(rates) == 0:
            return scores.undefined(weights)
        rate = np.average(rates, weights=weights * exposure ** (2 - power))
        mean = np.full(len(observed), rate * exposure)
        return scores.explained(losses(observed, predicted), losses(observed, mean), weights)

    return Metric(compute, 1, bounds=_AT_MOST_ONE, parameter=power)


def _squares(observed: Floats, predicted: Floats) -> Floats:
    return np.square(observed - predicted)


def _agreement(observed: Floats, predicted: Floats) -> Floats:
    return np.asarray((observed == predicted).reshape(len(observed), -1).all(axis=1), dtype=float)


def _rate(
    parts: Callable[[Floats, Floats], tuple[Floats, Floats | float]], direction: int
) -> Metric:
    return Metric(
        lambda y, chosen, weights: ratio(*parts(y, chosen), weights), direction, True, _SHARE
    )


def _calibration(observed: Floats, predicted: Floats, weights: Floats) -> Score:
    score = ratio(observed, predicted, weights)
    # Without an event, the rows show no spread to take an interval from.
    return score if score.value > 0 else score._replace(influences=np.full(len(weights), np.nan))


_CALIBRATION = {"calibration": Metric(_calibration, 0)}
_VALUE = {
    "rmse": Metric(lambda *given: scores.root(_mean_of(_squares)(*given))),
    "mse": Metric(_mean_of(_squares)),
    "mae": Metric(_mean_of(lambda observed, predicted: np.abs(observed - predicted))),
    "r2": _explained(_squares),
}
_AUC = {"auc": Metric(scores.auc, 1, bounds=_SHARE)}
_LOG_LOSS = {"log_loss": Metric(_mean_of(scores.log_losses))}
_LIKELIHOOD = _LOG_LOSS | {"brier": _VALUE["mse"]}
_RANKING = {
    "average_precision": Metric(scores.average_precision, 1, bounds=_SHARE),
    "gini": Metric(lambda *given: scores.auc(*given).times(2, -1), 1, bounds=_SIGNED),
    "ks": Metric(scores.ks, 1, bounds=_SHARE),
    "top_decile_lift": Metric(scores.top_decile_lift, 1, bounds=(0, 10)),
}
#: Rates of the predicted classes, each as its numerator and denominator in a row.
RATES = {
    "selection_rate": _rate(lambda y, chosen: (chosen, 1), 0),
    "tpr": _rate(lambda y, chosen: (y * chosen, y), 1),
    "fpr": _rate(lambda y, chosen: ((1 - y) * chosen, 1 - y), -1),
    "precision": _rate(lambda y, chosen: (y * chosen, chosen), 1),
    "accuracy": _rate(lambda y, chosen: (_agreement(y, chosen), 1), 1),
}
#: Metrics of the predicted classes.
CLASS_METRICS = {
    "accuracy": RATES["accuracy"],
    "precision": RATES["precision"],
    "recall": RATES["tpr"],
    "f1": _rate(lambda y, chosen: (y * chosen, (y + chosen) / 2), 1),
}


def are_rates(observed: Floats) -> bool:
    """Tell whether a class's ``y`` holds proportions, and not only 0 and 1."""
    return bool(((observed > 0) & (observed < 1)).any())


def _of_family(family: Family, exposure: Floats | float) -> dict[str, Metric]:
    name = "negative_binomial" if family.alpha else _FAMILY_NAMES.get(family.power, "tweedie")
    losses = partial(scores.deviances, family=family)
    return {
        f"{name}_deviance": Metric(_mean_of(losses), parameter=family.alpha or family.power),
        "d2": _explained(losses, family.power, exposure),
    }


def metrics_for(
    target: Target,
    position: int,
    observed: Floats,
    exposure: Floats | float = 1,
    folds: Ints | None = None,
) -> dict[str, Metric]:
    """Return the metrics of one output, the default loss first. A class is scored one-vs-rest.

    With the rows' ``folds``, a prediction is ranked only among those of the same fold's model.
    """
    metrics = _of_all_rows(target, position, observed, exposure)
    if folds is None:
        return metrics
    for name, metric in metrics.items():
        if name in ("auc", "gini", "spearman"):
            # Only the Gini index of amounts is a partial. Its exposure must be cut to each fold.
            is_by_rate = isinstance(metric.compute, partial) and isinstance(exposure, np.ndarray)
            by_row = {"exposure": np.asarray(exposure)} if is_by_rate else {}
            metrics[name] = metric._replace(compute=mean_over_folds(metric.compute, folds, by_row))
        elif name in _RANKING:
            metrics[name] = metric._replace(compute=by_fold_ranks(metric.compute, folds))
    return metrics


def _of_all_rows(
    target: Target, position: int, observed: Floats, exposure: Floats | float
) -> dict[str, Metric]:
    kind = target.kind.removeprefix("label ")
    gini = {"gini": Metric(partial(scores.gini, exposure=exposure), 1, bounds=_SIGNED)}
    if kind == "proportion" or (kind == "probability" and are_rates(observed)):
        return _VALUE | _LIKELIHOOD | gini | _CALIBRATION
    if kind == "quantile":
        level = target.quantile(position)
        pinball = Metric(_mean_of(partial(scores.pinball_losses, level=level)), parameter=level)
        is_below = _mean_of(lambda observed, predicted: 1.0 * (observed <= predicted))
        coverage = Metric(is_below, 0, bounds=_SHARE, parameter=level)
        return {"pinball_loss": pinball, "coverage": coverage} | _VALUE
    own = {} if target.family is None else _of_family(target.family, exposure)
    poisson = _of_family(Family(), exposure)
    by_kind = {
        "probability": _AUC | _LIKELIHOOD | CLASS_METRICS | _RANKING | _CALIBRATION,
        "score": _AUC | _RANKING,
        # For counts, d2 is always that of the Poisson deviance.
        "count": poisson | _VALUE | own | poisson | gini | _CALIBRATION,
        "ranking": {"spearman": Metric(scores.spearman, 1, bounds=_SIGNED)},
        "hazard": {},
    }
    if target.family is None:
        return by_kind.get(kind, _VALUE | gini)
    # A model is judged by the deviance that it was fitted on, unless y is outside its range.
    is_defined = np.isfinite(scores.deviances(observed, np.ones(len(observed)), target.family))
    first = own if is_defined.all() else _VALUE
    return by_kind.get(kind, first | _VALUE | own | gini | _CALIBRATION)


def joint_metrics(target: Target) -> dict[str, Metric]:
    """Return the metrics of several classes together."""
    return (_LOG_LOSS if target.kind == "probability" else {}) | {"accuracy": RATES["accuracy"]}


def better_direction(name: str) -> int:
    """Return 1 if a higher value of the named metric is better, -1 if a lower one is, else 0."""
    name = name.partition(" (")[0]
    if name.endswith(("_deviance", "_loss")):
        return -1
    known = _VALUE | _AUC | _LIKELIHOOD | CLASS_METRICS | _RANKING | RATES
    return known[name].direction if name in known else int(name in ("d2", "spearman"))


def unscorable(target: Target, label: str) -> ValueError:
    """Build the error for an output that no metric can compare with ``y``."""
    return ValueError(
        f"{label} predicts a {target.kind}, which is not on the scale of y. Use the methods that "
        "need no y, or model_parts(loss=...) with a function of your own."
    )
