"""A small tree that imitates a model."""

from typing import ClassVar

import numpy as np

from explainers.core.job import Job
from explainers.core.strategy import register_strategy
from explainers.engines import progress
from explainers.results import Result
from explainers.results.rules import SurrogateResult
from explainers.stats.rules.tree import Limits
from explainers.strategies.rules.finder import MIN_SHARE, RuleFinder, RuleStrategy, conditions_table

_MIN_GAIN = 0.002


@register_strategy
class SurrogateTree(RuleStrategy):
    """A tree of at most eight leaves that is fitted to the model's predictions.

    ``estimate`` is a leaf's mean prediction and ``fidelity`` the tree's R², both on the half of
    the rows that the tree was not grown on. One tree serves all outputs.

    Examples
    --------
    >>> steps = Explainer(lambda rows: 10.0 * (rows.bmi > 30), X)
    >>> steps.model_surrogate().result[["rule", "estimate"]].round().to_numpy().tolist()
    [['bmi <= 30', 0.0], ['bmi > 30', 10.0]]
    """

    type: ClassVar[str] = "surrogate"
    method: ClassVar[str] = "model_surrogate"

    def compute(self, job: Job) -> Result:
        with progress.part(0.5):
            predicted = job.engine.predict()
        finder, noise = RuleFinder([job], self.variables), job.noise_floor(predicted)
        # Several targets may have units of their own, and none should drown the others.
        scales = predicted.std(axis=0) if not job.model.predictor.target.are_classes else np.ones(1)
        scales = np.where(scales > noise, scales, np.inf)
        limits = Limits(self.depth, MIN_SHARE, _MIN_GAIN, noise / scales.min())
        leaves = finder.tree(predicted / scales, limits)
        insides, estimates = [leaf.inside for leaf in leaves], []
        for inside in insides:
            growing, held_out = (half.where(inside) for half in finder.halves)
            estimates.append((held_out if len(held_out.rows) else growing).mean(predicted).value)
        fidelity = [
            finder.halves.r_squared(column, insides) if np.ptp(column) > noise else np.nan
            for column in predicted.T
        ]
        table = job.table(finder.keys(leaves), {"estimate": estimates, "fidelity": fidelity})
        table["query"] = finder.queries(leaves) * len(job.outputs)
        return job.result(table, SurrogateResult, conditions=conditions_table(job, leaves))
