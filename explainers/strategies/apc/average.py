"""Average predictive comparisons (Gelman and Pardoe, 2007)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from explainers.core.groups import split_rows
from explainers.core.job import Job
from explainers.core.strategy import register_strategy
from explainers.data.arrays import Floats, Ints, slices
from explainers.data.axes import MAX_LEVELS, Axis
from explainers.data.names import listing
from explainers.data.options import Names, Values
from explainers.engines import Assignment, progress
from explainers.results import APCResult, Result
from explainers.stats.absolute_interval import absolute_interval
from explainers.stats.neighbors import LOW_OVERLAP, Pairs
from explainers.stats.ranking import magnitudes, ranked
from explainers.stats.uncertainty import half_width
from explainers.strategies.apc.estimates import ESTIMATES, Contrasts, Estimates
from explainers.strategies.apc.pairs import PairEffects, PairStrategy, PairSumsSize, pair_sums_sizes
from explainers.strategies.profiles.base import in_groups, stacked

#: The estimates that get an interval, and the prefix of that interval's columns.
_WITH_INTERVALS = {"apc": "", "impact": "impact_", "impact_absolute": "impact_absolute_"}


class _Group:
    """One group of rows, with the running sums of each input, by the input's name."""

    def __init__(
        self,
        rows: Ints,
        axes: Sequence[Axis],
        fixed: dict[str, pd.DataFrame],
        sizes: Sequence[PairSumsSize],
    ) -> None:
        self.rows, self._n_outputs = rows, sizes[0][1]
        #: For each input: the model's estimates, then those of its draws if it has any.
        self.estimates = {
            axis.name: [Estimates(axis, fixed.get(axis.name), *size) for size in sizes]
            for axis in axes
        }
        self.contrasts = {
            axis.name: Contrasts(axis, sizes[0][1])
            for axis in axes
            if axis.has_levels and axis.name not in fixed and not axis.no_grid_reason
        }

    def add(self, name: str, is_drawn: bool, effects: PairEffects) -> None:
        self.estimates[name][is_drawn].add(effects)
        if is_drawn and len(effects.change):
            self.estimates[name][1].add_noise(effects, self._n_outputs)
        if name in self.contrasts and not is_drawn:
            self.contrasts[name].add(effects)


@register_strategy
class AveragePredictiveComparison(PairStrategy):
    """How the prediction changes with each input, among changes that the data supports (APC).

    Parameters
    ----------
    variables : list, optional
        The inputs to compare. By default those in ``transition``, or else all.
    transition : dict, optional
        ``{variable: (start, end)}`` compares these two values in every row, in place of the
        values of neighbors. ``impact`` is then the mean change in the prediction.

    Examples
    --------
    >>> apc = explainer.model_profile("apc", variables="bmi")
    >>> round(float(apc.result["apc"].iloc[0]), 1)  # a linear model's coefficient
    5.6
    """

    type: ClassVar[str] = "apc"
    method: ClassVar[str] = "model_profile"

    variables: Names | None = None
    transition: Mapping[Any, Values] | None = None

    def compute(self, job: Job) -> Result:
        fixed = self._transitions(job)
        named = (*(self.variables or ()), *(self.transition or ()))
        axes = sorted(job.axes(named or self.variables), key=lambda axis: axis.name)
        free, draws = [axis for axis in axes if axis.name not in fixed], self._draws(job)
        job.notes.extend(
            f"No contrasts: {axis.no_grid_reason}" for axis in free if axis.no_grid_reason
        )
        labels, members = zip(*split_rows(job, self.groups), strict=True)
        sizes = pair_sums_sizes(job, draws, len(labels), len(axes))
        n_levels = (len(axis.distribution.positions) for axis in free if axis.has_levels)
        n_contrasts = sum(min(n, MAX_LEVELS) ** 2 // 2 for n in n_levels)
        job.require_room(len(labels) * n_contrasts, "The contrasts", "Use fewer groups.")
        groups = [_Group(rows, axes, fixed, sizes) for rows in members]
        sources = [_transition(job, draws, a, fixed[a.name]) for a in axes if a not in free]
        work = [*[2] * len(sources), 12 * len(free)]
        for source in progress.each([*sources, self._pair_effects(job, draws, free)], work):
            for name, is_drawn, effects in source:
                for group in groups:
                    group.add(name, is_drawn, effects.within(group.rows, len(job.sample)))
        table, side_tables = in_groups([self._table(job, group) for group in groups], labels), {}
        if groups[0].contrasts:
            tables = [[c.table(job, name) for name, c in g.contrasts.items()] for g in groups]
            by_group = [pd.concat(by_input, ignore_index=True) for by_input in tables]
            side_tables["contrasts"] = in_groups(by_group, labels)
        lacks_overlap = ~table["variable"].isin(fixed) & ~(table["overlap"] >= LOW_OVERLAP)
        if lacks_overlap.any():
            names = listing(table["variable"][lacks_overlap].unique(), 6)
            job.notes.append(
                f"No comparison is supported for {names}: given the other inputs, there is almost "
                "no variation left."
            )
        return job.result(table, APCResult, **side_tables)

    def _transitions(self, job: Job) -> dict[str, pd.DataFrame]:
        fixed = {}
        for given, ends in (self.transition or {}).items():
            if (name := job.variables.name(given)) is not None:
                axis = job.dataset.axes.one(name)
                frame = fixed[axis.name] = axis.conform(ends)
                job.model.require_accepted(frame)
                if len(ends) != 2 or frame.duplicated().any() or frame.isna().any(axis=None):
                    raise ValueError(
                        f"transition[{given!r}] must be two different values, not {ends!r}."
                    )
        return fixed

    def _table(self, job: Job, group: _Group) -> pd.DataFrame:
        width, names = job.engine.n_outputs, list(group.estimates)
        records = [self._record(job, group.rows, *group.estimates[name]) for name in names]
        columns = records[0] if records else (*ESTIMATES, "overlap")
        numbers = {name: stacked([record[name] for record in records], width) for name in columns}
        scores = np.nan_to_num(magnitudes(numbers["impact_absolute"]))
        order = ranked(scores, job.noise_floor(scores))
        variables = [names[position] for position in order.tolist()]
        keys = {"variable": variables, "unit": [group.estimates[n][0].unit for n in variables]}
        return job.table(keys, {name: values[order] for name, values in numbers.items()})

    def _record(
        self, job: Job, rows: Ints, fitted: Estimates, drawn: Estimates | None = None
    ) -> dict[str, Floats]:
        record, variances = fitted.values(), fitted.variances()
        record["overlap"] = np.full((1, job.engine.n_outputs), fitted.overlap(job, rows))
        over_draws = drawn.values() if drawn else {}
        for name, prefix in _WITH_INTERVALS.items():
            interval = self._interval(job, record[name], variances[name], over_draws.get(name))
            record |= {prefix + key: values for key, values in interval.items()}
        size, variance = record["impact_absolute"], variances["impact_absolute"]
        record["impact_absolute_lower"] = np.maximum(record["impact_absolute_lower"], 0)
        if drawn and np.isfinite(over_draws["impact_absolute"]).all():
            sizes = over_draws["impact_absolute"].reshape(-1, size.shape[1])
            ends = absolute_interval(size, variance, sizes, *drawn.noise, half_width(self.level))
            record["impact_absolute_lower"], record["impact_absolute_upper"] = ends
        return record


def _transition(
    job: Job, draws: Job | None, axis: Axis, ends: pd.DataFrame
) -> Iterator[tuple[str, bool, PairEffects]]:
    """Yield the effects of a fixed transition, as pairs in which each row is its own partner."""
    length = 1.0 if axis.kind == "unordered" else np.abs(np.diff(axis.positions(ends)))[0]
    sources = [job, draws] if draws else [job]
    for source in progress.each(sources, [each.engine.n_outputs for each in sources]):
        for batch in progress.each(slices(len(job.sample), 2**21 // source.engine.n_outputs)):
            rows = np.arange(batch.start, batch.stop)
            asked = Assignment(np.tile(rows, 2), ends, np.repeat([0, 1], len(rows)))
            before, after = np.split(source.engine.assign([asked])[0], 2)
            pairs, low = Pairs(rows, rows, job.sample.weights[rows]), np.zeros(len(rows))
            yield axis.name, source is draws, PairEffects(pairs, low, low + length, after - before)
