"""What the importances share: rows get other rows' values, and the loss is measured again."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt, field_validator

from explainers.core.intervals import IntervalStrategy
from explainers.core.job import Job
from explainers.core.scoring import ALL_CLASSES, exposure_of, folds_of, with_observed
from explainers.data.arrays import Floats, slices
from explainers.data.options import Names
from explainers.engines import Assignment, Engine, progress
from explainers.model.outputs import Family
from explainers.results import ImportanceResult, Result
from explainers.stats.loss_rises import LossRises, Shuffle
from explainers.stats.losses import Loss, loss_for, takes_weights
from explainers.stats.metrics import CLASS_METRICS, joint_metrics, metrics_for, unscorable
from explainers.stats.ranking import ranked
from explainers.stats.sampler import Request
from explainers.stats.uncertainty import Estimate

_CELLS_AT_ONCE = 2**25


def columns_of(job: Job, names: Sequence[str]) -> dict[str, list[str]]:
    """Return the columns of each variable, or of each column inside a group, sorted by name."""
    variables = job.dataset.schema.variables
    return {n: list(variables[n].columns) if n in variables else [n] for n in sorted(names)}


class ShuffleStrategy(IntervalStrategy):
    """A method that measures the increase in loss when rows get other rows' values.

    Parameters
    ----------
    variables : list, optional
        The variables to shuffle. By default, all but an exposure.
    loss : str, callable or scorer, optional
        A metric of ``model_performance``, a scikit-learn scorer or its name, or
        ``loss(y, predictions)``, which with unequal weights also gets ``sample_weight``. A score
        for which higher is better becomes 1 - score (or -score, if its best is not 1). A metric
        such as accuracy gets the predicted classes. By default 1 - AUC for one class, log loss
        for several, the deviance for counts or a model with a family, pinball loss for quantiles,
        and RMSE otherwise, or where compared models differ in their family.
    n_repeats : int
        How many times each variable is shuffled, at most 1,000.
    intervals : bool or "rows", optional
        Whether to give intervals, which cover the drawing of the rows and the shuffles. By
        default they are given unless ``loss`` is a function or a scikit-learn scorer, which they
        would call about ten times as often.
    """

    method: ClassVar[str] = "model_parts"
    needs_response: ClassVar[bool] = True
    #: Whether a row gets values only from rows that are like it.
    _among_neighbors: ClassVar[bool] = False

    variables: Names | None = None
    loss: str | Callable[..., Any] | None = None
    n_repeats: int = Field(default=5, ge=1, le=1000)
    intervals: bool | Literal["rows"] | None = None
    n_rows: PositiveInt | None = 2000

    @field_validator("intervals", mode="before")
    @classmethod
    def _covers_only_rows(cls, given: object) -> object:
        if isinstance(given, str) and given in ("fit", "both"):
            raise ValueError("importance is that of this one fit, so its intervals cover 'rows'")
        return given

    def request(self, cheap_rows: int, n_total: int) -> Request:
        return Request(self.n_rows, needs_y=True, as_counts=True)

    def compute_by_group(self, jobs: Sequence[Job]) -> Result:
        targets = [job.model.predictor.target for job in jobs]
        deviances = {Family() if target.kind == "count" else target.family for target in targets}
        if self.loss is None and len(deviances) > 1:
            # Each model's own deviance would put the importances on different scales.
            return self.model_copy(update={"loss": "rmse"}).compute_by_group(jobs)
        return super().compute_by_group(jobs)

    def compute(self, job: Job) -> Result:
        table = self._table(job, columns_of(job, job.ranked_variables(self.variables)))
        return job.result(table, ImportanceResult)

    @abstractmethod
    def _shuffles(self, job: Job, name: str) -> Iterator[Shuffle]:
        """Yield ``n_repeats`` shuffles for a variable."""

    def _table(
        self, job: Job, columns: Mapping[str, list[str]], **more: Mapping[str, Any]
    ) -> pd.DataFrame:
        """Shuffle each named set of columns. ``more`` has further table columns, by those names."""
        job, observed = with_observed(job)
        is_joint = job.model.predictor.target.are_classes and len(job.outputs) > 1
        losses = self._losses(job, observed, job.sample.weights, is_joint)
        engine = job.classes if losses[0].on_classes else job.engine
        with progress.part(0):
            unshuffled = engine.predict()
        wanted = None if self.intervals is None else bool(self.intervals)
        rises = LossRises(losses, observed, unshuffled, job.sample, wanted, self._among_neighbors)
        names, estimates, spreads = list(columns), [], []
        for repeats in self._shuffled(job, engine, columns):
            estimate, spread = rises.of(repeats)
            estimates.append(estimate)
            spreads.append(spread)
        importance = Estimate.stacked(estimates, len(losses))
        order = ranked(importance.value.mean(axis=1), 1e-12 * np.abs(rises.baseline).max())
        importance = importance.map(itemgetter(order))
        spread = np.reshape(spreads, (-1, len(losses)))
        numbers = {"importance": importance, "std": spread[order], "baseline_loss": rises.baseline}
        keys = {"variable": [names[i] for i in order]}
        keys |= {key: [cells[name] for name in keys["variable"]] for key, cells in more.items()}
        keys["loss"] = [losses[0].name] * len(names)
        table = job.table(keys, numbers | importance.interval(self.level))
        if is_joint:
            table = table.iloc[: len(names)].assign(output=ALL_CLASSES)
        if rises.has_errors:
            self._note_coverage(job, rows=True, fit=False)
        return table

    def _shuffled(
        self, job: Job, engine: Engine, columns: Mapping[str, list[str]]
    ) -> Iterator[Iterator[tuple[Shuffle, Floats]]]:
        """For each set of columns, yield each repeat's shuffle, and the predictions with it."""
        n_rows, frame = len(job.sample), job.sample.frame
        tasks = ((name, shuffle) for name in columns for shuffle in self._shuffles(job, name))
        size = engine.rows_to_assign // n_rows
        if sum(map(len, columns.values())) > frame.shape[1]:
            # Sets that share columns each bring their own copy of them.
            size = min(size, max(_CELLS_AT_ONCE // frame.size, 1) * self.n_repeats)

        def repeats() -> Generator[tuple[Shuffle, Floats], None, None]:
            for part in progress.each(slices(len(columns) * self.n_repeats, size)):
                batch, assignments = list(islice(tasks, part.stop - part.start)), []
                for name, group in groupby(batch, key=itemgetter(0)):
                    picks = np.hstack([shuffle.sources for _, shuffle in group])
                    rows = np.tile(np.arange(n_rows), len(picks) // n_rows)
                    assignments.append(Assignment(rows, frame[columns[name]], picks))
                with progress.part(0.8):
                    answers = np.split(np.concatenate(engine.assign(assignments)), len(batch))
                yield from progress.each(zip(map(itemgetter(1), batch), answers, strict=True))

        with closing(repeats()) as stream:
            yield from (islice(stream, self.n_repeats) for _ in columns)

    def _losses(self, job: Job, observed: Floats, weights: Floats, is_joint: bool) -> list[Loss]:
        target = job.model.predictor.target
        is_weighted = not job.dataset.has_counts and np.ptp(job.dataset.weights) > 0
        if callable(self.loss) and is_weighted and not takes_weights(self.loss):
            raise ValueError("The explainer has weights, so loss must take sample_weight.")
        if is_joint:
            return [loss_for(self.loss, joint_metrics(target), target, observed, weights)]
        losses, folds = [], folds_of(job)
        for position, y in zip(target.chosen, observed.T, strict=True):
            known = metrics_for(target, position, y, exposure_of(job), folds)
            if not known and not callable(self.loss):
                raise unscorable(target, job.model.label)
            known = known | (CLASS_METRICS if target.kind.endswith("score") else {})
            loss = loss_for(self.loss, known, target, y, weights)
            if folds is not None and not self.loss and np.isnan(loss.compute(y, y, weights).value):
                # No fold has both classes, as when one row is left out at a time.
                loss = loss_for(
                    "log_loss" if "log_loss" in known else None, known, target, y, weights
                )
            losses.append(loss)
        return losses
