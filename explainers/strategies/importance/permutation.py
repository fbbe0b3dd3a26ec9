"""Permutation importance: how much the loss rises once an input is shuffled."""

from collections.abc import Callable
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from explainers.core.job import Job
from explainers.core.scoring import ALL_CLASSES, with_observed
from explainers.core.strategy import Strategy, register_strategy
from explainers.data.arrays import Floats, Ints, slices
from explainers.data.options import Names
from explainers.engines import Assignment, progress
from explainers.results import ImportanceResult, Result
from explainers.stats.losses import Loss, loss_for, takes_weights
from explainers.stats.metrics import CLASS_METRICS, joint_metrics, metrics_for, unscorable
from explainers.stats.ranking import ranked
from explainers.stats.sampler import Request

_ROWS_AT_ONCE = 2**21


@register_strategy
class PermutationImportance(Strategy):
    """The increase in loss when a variable's values are shuffled, on the response scale.

    The columns of a variable group are shuffled together.

    Parameters
    ----------
    variables : list, optional
        The variables to shuffle, one at a time. By default, all.
    loss : str, callable or scorer, optional
        A metric of ``model_performance``, a scikit-learn scorer or its name, or
        ``loss(y, predictions)``, which with unequal weights also gets ``sample_weight``. A score
        for which higher is better becomes 1 - score (or -score, if its best is not 1). A metric
        such as accuracy gets the predicted classes. By default 1 - AUC for one class, log loss
        for several, deviance for counts, pinball loss for quantiles, and otherwise RMSE.
    n_repeats : int
        How many times each variable is shuffled, at most 1,000.

    Examples
    --------
    >>> importance = explainer.model_parts("permutation", variables=["age", "bmi"])
    >>> importance.result["variable"].tolist()
    ['bmi', 'age']
    """

    type: ClassVar[str] = "permutation"
    method: ClassVar[str] = "model_parts"
    needs_response: ClassVar[bool] = True

    variables: Names | None = None
    loss: str | Callable[..., Any] | None = None
    n_repeats: int = Field(default=5, ge=1, le=1000)
    n_rows: PositiveInt | None = 2000

    def request(self, cheap_rows: int, n_total: int) -> Request:
        return Request(self.n_rows, needs_y=True, as_counts=True)

    def compute(self, job: Job) -> Result:
        scored, observed = with_observed(job)
        is_joint = job.model.predictor.target.are_classes and len(job.outputs) > 1
        weights, schema = scored.sample.weights, job.dataset.schema
        by_output = self._losses(job, observed, weights, is_joint)
        engine = scored.classes if by_output[0].on_classes else scored.engine
        with progress.part(0):
            unshuffled = engine.predict()

        def losses(predicted: Floats, weights: Floats) -> Floats:
            if is_joint:
                return np.array([by_output[0].compute(observed, predicted, weights)])
            outputs = zip(by_output, observed.T, predicted.T, strict=True)
            return np.array([loss.compute(y, column, weights) for loss, y, column in outputs])

        baseline, expansions = losses(unshuffled, weights), scored.sample.expansions

        def rise(predicted: Floats, sources: Ints) -> Floats:
            if expansions.max() == 1:
                return losses(predicted, weights) - baseline
            # The sample holds too many rare values, so a row that receives one is weighted down.
            paired = weights * expansions[sources]
            return losses(predicted, paired) - losses(unshuffled, paired)

        names, n_rows = sorted(job.variables.names(self.variables)), len(weights)
        tasks = [(name, repeat) for name in names for repeat in range(self.n_repeats)]
        columns = {name: [name] for name in schema.columns}
        columns |= {name: list(variable.columns) for name, variable in schema.variables.items()}
        odds = scored.sample.unexpanded_weights
        shares, rises = odds / odds.sum(), []
        for batch in progress.each(slices(len(tasks), _ROWS_AT_ONCE // n_rows)):
            assignments = []
            for name, group in groupby(tasks[batch], key=lambda task: task[0]):
                picks = np.hstack([_shuffle(shares, job.rng("shuffle", *task)) for task in group])
                rows = np.arange(len(picks)) % n_rows
                assignments.append(Assignment(rows, scored.sample.frame[columns[name]], picks))
            with progress.part(0.8):
                answers = np.concatenate(engine.assign(assignments)).reshape(-1, *observed.shape)
            sources = np.concatenate([each.picks for each in assignments]).reshape(-1, n_rows)
            rises += [rise(*pair) for pair in progress.each(zip(answers, sources, strict=True))]
        by_repeat = np.reshape(rises, (len(names), self.n_repeats, len(baseline)))
        importance = by_repeat.mean(axis=1)
        order = ranked(importance.mean(axis=1), 1e-12 * np.abs(baseline).max())
        spread = by_repeat.std(axis=1, ddof=1) if self.n_repeats > 1 else importance * np.nan
        numbers = {"importance": importance[order], "std": spread[order], "baseline_loss": baseline}
        keys = {"variable": [names[i] for i in order], "loss": [by_output[0].name] * len(names)}
        table = job.table(keys, numbers)
        if is_joint:
            table = table.iloc[: len(names)].assign(output=ALL_CLASSES)
        return job.result(table, ImportanceResult)

    def _losses(self, job: Job, observed: Floats, weights: Floats, is_joint: bool) -> list[Loss]:
        target = job.model.predictor.target
        is_weighted = not job.dataset.has_counts and np.ptp(job.dataset.weights) > 0
        if callable(self.loss) and is_weighted and not takes_weights(self.loss):
            raise ValueError("The explainer has weights, so loss must take sample_weight.")
        if is_joint:
            return [loss_for(self.loss, joint_metrics(target), target, observed, weights)]
        losses = []
        for position, y in zip(target.chosen, observed.T, strict=True):
            known = metrics_for(target, position, y)
            if not known and not callable(self.loss):
                raise unscorable(target, job.model.label)
            known = known | (CLASS_METRICS if target.kind.endswith("score") else {})
            losses.append(loss_for(self.loss, known, target, y, weights))
        return losses


def _shuffle(weights: Floats, rng: np.random.Generator) -> Ints:
    """Draw, by weight, the row that each row gets its value from; equal weights permute them."""
    points = (np.arange(len(weights)) + rng.uniform(0.001, 0.999)) / len(weights)
    return rng.permutation(np.searchsorted(np.cumsum(weights)[:-1], points))
