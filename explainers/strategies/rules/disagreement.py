"""Where compared models predict differently."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from explainers.core.intervals import IntervalStrategy
from explainers.core.job import Job
from explainers.core.strategy import JointStrategy, register_strategy
from explainers.data.arrays import Bools, Floats
from explainers.engines import progress
from explainers.model import IDENTITY
from explainers.model.observed import observed_outputs
from explainers.results import Result
from explainers.results.rules import DisagreementResult
from explainers.stats.rules.halves import Half
from explainers.stats.rules.tree import Limits
from explainers.strategies.rules.finder import (
    MIN_SHARE,
    RuleFinder,
    RuleStrategy,
    alpha_per_test,
    conditions_table,
)

_MIN_GAIN = 0.005
_MEANS_OF_Y = ("value", "count", "proportion", "probability", "label probability", "unknown")


@register_strategy
class Disagreement(RuleStrategy, IntervalStrategy, JointStrategy):
    """The leaves of a tree for the differences between models, in which they surely differ.

    Each rule has a row for each model, with its mean prediction (``estimate``) and its
    ``difference`` from the first model. The rules with the largest differences come first.

    Parameters
    ----------
    level : float
        The probability that the intervals of all differences hold at once.

    Examples
    --------
    >>> from explainers import compare
    >>> capped = Explainer(lambda rows: rows.bmi - 5 * (rows.age > 60), X)
    >>> models = compare(Explainer(lambda rows: rows.bmi, X), capped)
    >>> found = models.model_diagnostics("disagreement").result
    >>> found[["rule", "difference"]].round().to_numpy().tolist()
    [['age > 60', 0.0], ['age > 60', -5.0]]
    """

    type: ClassVar[str] = "disagreement"
    method: ClassVar[str] = "model_diagnostics"

    def compute_together(self, jobs: Sequence[Job]) -> Result:
        _require_shared_rows(jobs)
        with progress.part(0.6):
            # Rows, models, outputs.
            predicted = np.stack([job.engine.predict() for job in progress.each(jobs)], axis=1)
        finder = RuleFinder(jobs, self.variables)
        noise = max(job.noise_floor(predicted) for job in jobs)
        deviations = (predicted - predicted.mean(axis=1, keepdims=True)).reshape(len(predicted), -1)
        leaves = finder.tree(deviations, Limits(self.depth, MIN_SHARE, _MIN_GAIN, noise))
        shape, differences = predicted.shape[1:], predicted - predicted[:, :1]
        alpha = alpha_per_test(jobs[0], self.level, len(leaves) * (shape[0] - 1) * shape[1])
        observed, found = _observed(jobs), []
        for leaf in leaves:
            rows = finder.halves.held_out.where(leaf.inside)
            mean = finder.halves.mean(differences.reshape(len(predicted), -1), leaf.inside)
            difference, lower, upper = (
                x.reshape(shape) for x in (mean.value, *mean.interval(alpha))
            )
            if ((lower > noise) | (upper < -noise)).any():
                numbers: dict[str, Any] = {"difference": difference, "lower": lower, "upper": upper}
                numbers["estimate"] = rows.mean(predicted[:, 0]).value + difference
                if observed is not None:
                    numbers |= _against_y(rows, observed, predicted, alpha)
                found.append((leaf, numbers))
        found.sort(key=lambda pair: -np.ptp(pair[1]["estimate"], axis=0).max())
        leaves, results = [leaf for leaf, _ in found], []
        names = ["estimate", "difference", "lower", "upper"]
        names += ["observed", "is_closest"] * (observed is not None)
        for i, job in enumerate(jobs):
            columns = {n: np.reshape([x[n][i] for _, x in found], (-1, shape[1])) for n in names}
            table = job.table(finder.keys(leaves), columns)
            table["query"] = finder.queries(leaves) * shape[1]
            means = [job.sample.weights @ x for x in (predicted[:, i], differences[:, i] ** 2)]
            overall = job.table({}, {"estimate": means[:1], "rms_difference": np.sqrt(means[1:])})
            parts = {"conditions": conditions_table(job, leaves), "overall": overall}
            results.append(job.result(table, DisagreementResult, **parts))
        return DisagreementResult.concat(results)


def _require_shared_rows(jobs: Sequence[Job]) -> None:
    if len(jobs[0].peers) < 2:
        raise ValueError(
            "Disagreement needs at least two models: "
            'compare(first, second).model_diagnostics("disagreement"). '
            'For where one model is weak, use model_diagnostics("slices").'
        )
    if any(job.model.has_own_rows for job in jobs):
        raise ValueError(
            "Disagreement compares predictions for the same rows, and these models have rows of "
            'their own. Give them the same data, and leave out rows="own".'
        )


def _observed(jobs: Sequence[Job]) -> Floats | None:
    """Return ``y`` for each output, if a model has one and predicts its mean."""
    for job in jobs:
        predictor, y = job.model.predictor, job.dataset.y
        is_response = predictor.scale == "response" or predictor.adapter.link == IDENTITY
        if y is not None and is_response and predictor.target.kind in _MEANS_OF_Y:
            observed = observed_outputs(y.take(job.sample.positions), predictor.target)
            return observed[:, list(predictor.target.chosen)]
    return None


def _against_y(
    rows: Half, observed: Floats, predicted: Floats, alpha: float
) -> dict[str, Floats | Bools]:
    """Return the mean of ``y``, and which model's mean is surely nearer to it than all others'."""
    rows = rows.where(np.isfinite(observed.sum(axis=1)))
    mean, is_closest = rows.mean(observed).value, np.zeros(predicted.shape[1:], dtype=bool)
    for output in range(len(mean)):
        residuals = observed[:, [output]] - predicted[:, :, output]
        biases = rows.mean(residuals).value
        best = int(np.abs(biases).argmin())
        # A model is nearer than another if y lies on its side of their midpoint.
        beyond = rows.mean((residuals + residuals[:, [best]]) * np.sign(biases - biases[best]))
        is_closest[best, output] = np.delete(beyond.value > beyond.margin(alpha), best).all()
    return {"observed": np.broadcast_to(mean, is_closest.shape), "is_closest": is_closest}
