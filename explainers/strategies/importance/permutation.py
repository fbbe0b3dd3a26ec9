"""Permutation importance: how much the loss rises once an input is shuffled."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from explainers.core.intervals import IntervalStrategy
from explainers.core.job import Job
from explainers.core.scoring import ALL_CLASSES, with_observed
from explainers.core.strategy import register_strategy
from explainers.data.arrays import Floats, Ints, slices
from explainers.data.options import Names
from explainers.engines import Assignment, Engine, progress
from explainers.results import ImportanceResult, Result
from explainers.stats.loss_rises import LossRises
from explainers.stats.losses import Loss, loss_for, takes_weights
from explainers.stats.metrics import CLASS_METRICS, joint_metrics, metrics_for, unscorable
from explainers.stats.ranking import ranked
from explainers.stats.sampler import Request
from explainers.stats.uncertainty import Estimate

_ROWS_AT_ONCE = 2**21


@register_strategy
class PermutationImportance(IntervalStrategy):
    """The increase in loss when a variable's values are shuffled, on the response scale.

    The columns of a variable group are shuffled together.

    Parameters
    ----------
    variables : list, optional
        The variables to shuffle, one at a time. By default, all but an exposure.
    loss : str, callable or scorer, optional
        A metric of ``model_performance``, a scikit-learn scorer or its name, or
        ``loss(y, predictions)``, which with unequal weights also gets ``sample_weight``. A score
        for which higher is better becomes 1 - score (or -score, if its best is not 1). A metric
        such as accuracy gets the predicted classes. By default 1 - AUC for one class, log loss
        for several, deviance for counts, pinball loss for quantiles, and otherwise RMSE.
    n_repeats : int
        How many times each variable is shuffled, at most 1,000.
    intervals : bool, optional
        Whether to give intervals, which cover the drawing of the rows and the shuffles. By
        default they are given unless ``loss`` is a function or a scikit-learn scorer, which they
        would call about ten times as often.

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
    intervals: bool | None = None
    n_rows: PositiveInt | None = 2000

    def request(self, cheap_rows: int, n_total: int) -> Request:
        return Request(self.n_rows, needs_y=True, as_counts=True)

    def compute(self, job: Job) -> Result:
        job, observed = with_observed(job)
        is_joint = job.model.predictor.target.are_classes and len(job.outputs) > 1
        losses = self._losses(job, observed, job.sample.weights, is_joint)
        engine = job.classes if losses[0].on_classes else job.engine
        with progress.part(0):
            unshuffled = engine.predict()
        rises = LossRises(losses, observed, unshuffled, job.sample, self.intervals)
        names, estimates, spreads = sorted(job.ranked_variables(self.variables)), [], []
        for repeats in self._shuffled(job, engine, names):
            estimate, spread = rises.of(repeats)
            estimates.append(estimate)
            spreads.append(spread)
        importance = Estimate.stacked(estimates, len(losses))
        order = ranked(importance.value.mean(axis=1), 1e-12 * np.abs(rises.baseline).max())
        importance, spread = (
            importance.map(itemgetter(order)),
            np.reshape(spreads, (-1, len(losses))),
        )
        numbers = {"importance": importance, "std": spread[order], "baseline_loss": rises.baseline}
        keys = {"variable": [names[i] for i in order], "loss": [losses[0].name] * len(names)}
        table = job.table(keys, numbers | importance.interval(self.level))
        if is_joint:
            table = table.iloc[: len(names)].assign(output=ALL_CLASSES)
        if rises.has_errors:
            self._note_coverage(job, rows=True, fit=False)
        return job.result(table, ImportanceResult)

    def _shuffled(
        self, job: Job, engine: Engine, names: Sequence[str]
    ) -> Iterator[Iterator[tuple[Ints, Floats]]]:
        """For each variable, yield each repeat's source rows, and the predictions with them."""
        schema, n_rows, odds = job.dataset.schema, len(job.sample), job.sample.unexpanded_weights
        columns = {name: [name] for name in schema.columns}
        columns |= {name: list(variable.columns) for name, variable in schema.variables.items()}
        tasks = [(name, repeat) for name in names for repeat in range(self.n_repeats)]

        def repeats() -> Generator[tuple[Ints, Floats], None, None]:
            for batch in progress.each(slices(len(tasks), _ROWS_AT_ONCE // n_rows)):
                assignments = []
                for name, group in groupby(tasks[batch], key=itemgetter(0)):
                    rngs = (job.rng("shuffle", *task) for task in group)
                    picks = np.hstack([_shuffle(odds / odds.sum(), rng) for rng in rngs])
                    rows = np.arange(len(picks)) % n_rows
                    assignments.append(Assignment(rows, job.sample.frame[columns[name]], picks))
                with progress.part(0.8):
                    answers = np.concatenate(engine.assign(assignments))
                sources = np.concatenate([each.picks for each in assignments]).reshape(-1, n_rows)
                yield from progress.each(zip(sources, np.split(answers, len(sources)), strict=True))

        with closing(repeats()) as stream:
            yield from (islice(stream, self.n_repeats) for _ in names)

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
