"""Average predictive comparisons (Gelman and Pardoe, 2007)."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints, slices
from explainers.data.axes import Axis
from explainers.data.grids import MAX_LEVELS, most_frequent
from explainers.data.names import listing
from explainers.data.neighbors import LOW_OVERLAP, Pairs
from explainers.data.options import Names, Values
from explainers.engines import Assignment
from explainers.results import ComparisonsResult, Result
from explainers.strategies.grouping import split_rows
from explainers.strategies.job import Job
from explainers.strategies.jumps import Jumps, JumpStrategy, by_label, positions_of
from explainers.strategies.profile import in_groups, stacked
from explainers.strategies.ranking import magnitudes, ranked
from explainers.strategies.strategy import register_strategy
from explainers.strategies.tallies import Tally

_ESTIMATES = ("apc", "apc_absolute", "impact", "impact_absolute", "impact_rms", "overlap")
_WITH_INTERVALS = {"apc": "", "impact": "impact_", "impact_absolute": "impact_absolute_"}


class _Sums:
    """All the sums for one input in one group, for the model or for its draws."""

    def __init__(self, axis: Axis, n_rows: int, width: int, is_fixed: bool) -> None:
        is_unordered = axis.kind == "unordered"
        self._counts_levels = is_unordered
        self.is_signed = is_fixed or not is_unordered or len(axis.distribution.positions) <= 2
        self.per_unit, self.per_jump = Tally(n_rows, 1, 2 * width), Tally(n_rows, 1, 3 * width)

    def add(self, jumps: Jumps) -> None:
        lengths = jumps.high - jumps.low
        lengths = np.sign(lengths) if self._counts_levels else lengths
        both = np.hstack([jumps.rise, np.abs(jumps.rise)])
        self.per_unit.add(jumps.pairs, both, lengths)
        self.per_jump.add(jumps.pairs, np.hstack([both, jumps.rise**2]), np.ones(len(both)))

    def named(self, of: str) -> dict[str, Floats]:
        """Return the ``"ratio"`` or the ``"variance"`` behind each column."""
        per_unit, per_jump = getattr(self.per_unit, of), getattr(self.per_jump, of)
        columns = dict(
            zip(_ESTIMATES, [*np.hsplit(per_unit, 2), *np.hsplit(per_jump, 3)], strict=False)
        )
        for name in () if self.is_signed else ("apc", "apc_absolute", "impact"):
            columns[name] = np.full_like(columns[name], np.nan)
        return columns


class _Contrasts:
    """The mean change between each two of an input's most frequent levels."""

    def __init__(self, axis: Axis, width: int) -> None:
        held, order = axis.distribution.positions, by_label(axis)
        is_shown = np.isin(held[order], most_frequent(axis.distribution, MAX_LEVELS))
        self._labels = axis.labels_at(held[order][is_shown])
        self._places = (np.arange(len(held)) if axis.kind == "unordered" else held)[is_shown]
        self._tally, self._total = Tally(0, len(self._labels) ** 2, width), 0.0

    def add(self, jumps: Jumps) -> None:
        low, high = (pd.Index(self._places).get_indexer(end) for end in (jumps.low, jumps.high))
        slots = np.maximum(low * len(self._labels) + high, 0)
        counts = (low >= 0) & (high > low)
        self._tally.add(jumps.pairs, jumps.rise, np.ones(len(slots)), (slots, slots + counts))
        self._total += jumps.pairs.weights.sum()

    def table(self, job: Job, name: str) -> pd.DataFrame:
        low, high = np.triu_indices(len(self._labels), 1)
        slots = low * len(self._labels) + high
        keys = {
            "variable": [name] * len(slots),
            "start": self._labels[low],
            "end": self._labels[high],
        }
        weights = self._tally.mass[slots] / (self._total or 1)
        table = job.table(keys, {"contrast": self._tally.ratio[slots], "weight": weights})
        return table.astype({"start": object, "end": object})


@register_strategy
class AveragePredictiveComparison(JumpStrategy):
    """How the prediction changes with each input, among changes that the data supports.

    `JumpStrategy` has the options for neighbors, groups and intervals.

    Parameters
    ----------
    variables : list, optional
        By default those in ``transition``, or else all.
    transition : dict, optional
        ``{variable: (start, end)}`` fixes that jump for every row; ``impact`` is the mean change.
    """

    type: ClassVar[str] = "apc"
    method: ClassVar[str] = "model_profile"

    variables: Names | None = None
    transition: dict[Hashable, Values] | None = None

    def compute(self, job: Job) -> Result:
        fixed = self._transitions(job)
        asked = (
            self.variables if self.variables is not None else tuple(self.transition or ()) or None
        )
        axes = job.axes(asked and (*asked, *fixed))
        axes = sorted(axes, key=lambda axis: (axis.name in fixed, axis.name))
        groups, draws = split_rows(job, self.groups), self._draws(job)
        free = [axis for axis in axes if axis.name not in fixed]
        n_rows, width = len(job.sample), job.engine.n_outputs
        sizes = [(n_rows, width), *([(0, draws.engine.n_outputs)] if draws else [])]
        sums = [
            [[_Sums(a, *size, a.name in fixed) for size in sizes] for a in axes] for _ in groups
        ]
        contrasts = [{a.name: _Contrasts(a, width) for a in free if a.has_levels} for _ in groups]
        streams = [self._jumps(job, draws, free)]
        streams += [
            _fixed(job, draws, n, a, fixed[a.name]) for n, a in enumerate(axes) if a not in free
        ]
        for number, is_drawn, jumps in (batch for stream in streams for batch in stream):
            for (_, rows), own, levels in zip(groups, sums, contrasts, strict=True):
                inside = jumps.within(rows, n_rows)
                own[number][is_drawn].add(inside)
                if not is_drawn and axes[number].name in levels:
                    levels[axes[number].name].add(inside)
        tables = [
            self._table(job, axes, own, rows, fixed)
            for (_, rows), own in zip(groups, sums, strict=True)
        ]
        labels, parts = [label for label, _ in groups], {}
        if contrasts[0]:
            by_group = [
                pd.concat([c.table(job, name) for name, c in own.items()]) for own in contrasts
            ]
            parts["contrasts"] = in_groups(by_group, labels).reset_index(drop=True)
        table = in_groups(tables, labels)
        is_free = ~table["variable"].isin(fixed)
        if len(pinned := table["variable"][is_free & ~(table["overlap"] >= LOW_OVERLAP)].unique()):
            job.notes.append(
                f"No comparison is supported for {listing(pinned, 6)}: given the other inputs, "
                "there is almost no variation left."
            )
        return job.result(table, ComparisonsResult, **parts)

    def _transitions(self, job: Job) -> dict[str, pd.DataFrame]:
        fixed = {}
        for given, ends in (self.transition or {}).items():
            if (name := job.own_name(given)) is not None:
                axis = job.dataset.axes.one(name)
                frame = fixed[axis.name] = axis.conform(ends)
                job.model.admit(frame)
                if len(ends) != 2 or frame.duplicated().any() or frame.isna().any(axis=None):
                    raise ValueError(
                        f"transition[{given!r}] must be two different values, not {ends!r}."
                    )
        return fixed

    def _table(
        self,
        job: Job,
        axes: Sequence[Axis],
        sums: Sequence[Sequence[_Sums]],
        rows: Ints,
        fixed: dict[str, pd.DataFrame],
    ) -> pd.DataFrame:
        width, records = job.engine.n_outputs, []
        for axis, (own, *drawn) in zip(axes, sums, strict=True):
            record, variances = own.named("ratio"), own.named("variance")
            if axis.name in fixed and axis.kind != "unordered":
                # Per unit means per unit of increase, also when the transition runs downwards.
                record["apc"] = record["apc"] * np.sign(np.diff(axis.positions(fixed[axis.name])))
            record["impact_rms"] = np.sqrt(record["impact_rms"])
            overlap = np.nan if axis.name in fixed else _overlap(job, axis, own, rows)
            record["overlap"] = np.full((1, width), overlap)
            for name, prefix in _WITH_INTERVALS.items():
                over_draws = drawn[0].named("ratio")[name] if drawn else None
                interval = self._interval(job, record[name], variances[name], over_draws)
                record |= {prefix + key: values for key, values in interval.items()}
            records.append(record)
        names = records[0] if records else _ESTIMATES
        numbers = {name: stacked([record[name] for record in records], width) for name in names}
        scores = np.nan_to_num(magnitudes(numbers["impact_absolute"]))
        order = ranked(scores, job.noise_floor(scores)) if records else np.arange(0)
        keys = {
            "variable": [axes[i].name for i in order.tolist()],
            "unit": [_unit(axes[i], fixed.get(axes[i].name)) for i in order.tolist()],
        }
        return job.table(keys, {name: values[order] for name, values in numbers.items()})


def _fixed(
    job: Job, draws: Job | None, number: int, axis: Axis, ends: pd.DataFrame
) -> Iterator[tuple[int, bool, Jumps]]:
    """Yield the same jump for every row, each row being its own partner."""
    length = 1.0 if axis.kind == "unordered" else np.abs(np.diff(axis.positions(ends)))[0]
    for source in (job, draws) if draws else (job,):
        for some in slices(len(job.sample), 2**21 // source.engine.n_outputs):
            rows = np.arange(some.start, some.stop)
            asked = Assignment(np.tile(rows, 2), ends, np.repeat([0, 1], len(rows)))
            before, after = np.split(source.engine.assign([asked])[0], 2)
            pairs, low = Pairs(rows, rows, job.sample.weights[rows]), np.zeros(len(rows))
            yield number, source is draws, Jumps(pairs, low, low + length, after - before)


def _overlap(job: Job, axis: Axis, sums: _Sums, rows: Ints) -> float:
    """Compare the mean jump with that between rows paired regardless of their other inputs."""
    positions, weights = positions_of(job, axis), job.sample.weights
    present = np.isfinite(positions)
    values, which = np.unique(positions[present], return_inverse=True)
    every, own = (
        np.bincount(which, w[present])
        for w in (weights, weights * np.isin(np.arange(len(weights)), rows))
    )
    if len(values) < 2 or not own.any() or not sums.per_jump.mass.any():
        return np.nan
    every, own = every / every.sum(), own / own.sum()
    if axis.kind == "unordered":
        regardless = 1 - own @ every
    else:
        below, own_below = np.cumsum(every)[:-1], np.cumsum(own)[:-1]
        regardless = np.diff(values) @ (below * (1 - own_below) + own_below * (1 - below))
    return float((sums.per_unit.mass / sums.per_jump.mass).item() / regardless)


def _unit(axis: Axis, ends: pd.DataFrame | None) -> str:
    """Say what the signed and per-unit columns mean."""
    levels: Any = axis.distribution.positions
    if ends is not None:
        return " → ".join(map(str, axis.labels(ends)))
    if axis.kind == "unordered" and len(levels) == 2:
        return " → ".join(map(str, axis.labels_at(levels[by_label(axis)])))
    return {"number": "per unit", "date": "per day", "ordered": "per level"}.get(axis.kind, "")
