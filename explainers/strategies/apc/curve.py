"""The APC curve: average predictive comparisons along the range of an input."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveInt

from explainers.core.job import NEIGHBOR_ROWS, Job
from explainers.core.strategy import register_strategy
from explainers.data.arrays import Floats, Ints, objects
from explainers.data.axes import Axis
from explainers.data.grids import Grid, Spacing
from explainers.data.names import listing
from explainers.results import APCCurveResult, Result
from explainers.results.joining import in_groups
from explainers.stats.pair_sums import PairSums
from explainers.stats.uncertainty import Estimate
from explainers.strategies.apc.pairs import (
    COARSER,
    PairEffects,
    PairStrategy,
    by_label,
    having,
    pair_sums_sizes,
    positions_of,
)
from explainers.strategies.profiles.base import GridStrategy, point_keys, stacked


class _Bins:
    """The points of one curve, and the edges around them."""

    def __init__(self, grid: Grid, is_given: bool) -> None:
        axis = self.axis = grid.axis
        values, shares, _ = axis.distribution
        line = np.sort(grid.positions[~np.isnan(grid.positions)])
        if axis.has_levels:
            names = axis.labels_at(values[by_label(axis)] if axis.kind == "unordered" else line)
            self.labels = objects(f"{low} → {high}" for low, high in pairwise(names))
        if is_given and not axis.has_levels:
            margin = np.diff(line)[[0, -1]] / 2 if len(line) > 1 else (np.inf, np.inf)
            self.points, middles = line, (line[1:] + line[:-1]) / 2
            self.edges = np.concatenate([line[:1] - margin[0], middles, line[-1:] + margin[1]])
        else:
            # With points between the input's values, it is clear which pairs span each point.
            self.edges = np.arange(len(values), dtype=float) if axis.kind == "unordered" else line
            self.points = (self.edges[1:] + self.edges[:-1]) / 2
        if not axis.has_levels:
            self.labels = axis.labels_at(self.points)
        self._top = values.max(initial=-np.inf)
        self.shares = self.shares_of(values, shares)

    def shares_of(self, positions: Floats, weights: Floats) -> Floats:
        """Return how much of the weight lies in each bin."""
        if not len(self.points):
            return np.empty(0)
        present = ~np.isnan(positions)
        return np.histogram(positions[present], self.edges, weights=weights[present])[0]

    def _bin(self, positions: Floats) -> Ints:
        """Return each position's bin; outside the edges, -1 or the number of bins."""
        bins: Ints = np.searchsorted(self.edges, positions, side="right") - 1
        bins[positions == self.edges[-1]] -= 1
        return bins

    def slots(self, effects: PairEffects, starts: Floats, locate: str) -> tuple[Ints, Ints]:
        """Return the range of points that each pair counts toward."""
        if locate == "through":
            first = np.searchsorted(self.points, effects.low)
            reaches_top = (effects.high == self._top) & np.isin(effects.high, self.points)
            end = np.searchsorted(self.points, effects.high) + reaches_top
            return first, np.where(effects.high > effects.low, end, first)
        places = {
            "midpoint": (effects.low + effects.high) / 2,
            "start": starts,
            "within": effects.low,
        }
        bins = self._bin(places[locate])
        is_inside = (bins >= 0) & (bins < len(self.points)) & (effects.high > effects.low)
        bins = np.where(is_inside, bins, 0)
        if locate == "within":
            is_inside &= effects.high <= self.edges[bins + 1]
        return bins, bins + is_inside


@register_strategy
class ComparisonCurve(PairStrategy, GridStrategy):
    """The average predictive comparison along an input: the mean change per unit at each point.

    By default the points lie midway between the input's quantiles.

    Parameters
    ----------
    variables : list, optional
        The inputs to compare. By default, all but an exposure and those without a range.
    locate : {"through", "midpoint", "start", "within"}
        Which pairs count at a point: those whose two values lie on either side of it, whose
        midpoint is in its bin, that start in its bin, or that have both values in its bin.

    Examples
    --------
    >>> slopes = explainer.model_profile("apc_curve", variables="bmi")
    >>> round(float(slopes.result["estimate"].mean()), 1)
    5.6
    """

    type: ClassVar[str] = "apc_curve"
    spacing: ClassVar[Spacing] = "bins"

    locate: Literal["through", "midpoint", "start", "within"] = "through"
    grid_points: int = Field(default=21, ge=2, le=1000)
    n_rows: PositiveInt | None = NEIGHBOR_ROWS

    def compute(self, job: Job) -> Result:
        given = self._given_points(job)
        grids = self._grids(job)
        curves = [_Bins(grid, grid.name in given) for grid in grids]
        axes, draws = [bins.axis for bins in curves], self._draws(job)
        groups, numbers = job.groups(), {a.name: i for i, a in enumerate(axes)}
        n_points = [len(bins.points) for bins in curves]
        job.require_room(8 * len(groups) * sum(n_points), "The errors of these curves", COARSER)
        sizes = pair_sums_sizes(job, draws, len(groups), sum(n_points))
        pair_sums = [[[PairSums(c, n, k) for c, k in sizes] for n in n_points] for _ in groups]
        totals = np.zeros((len(groups), len(axes)))
        positions = [positions_of(job, axis) for axis in axes]
        for name, is_drawn, batch in self._pair_effects(job, draws, axes):
            number = numbers[name]
            for group, (_, rows) in enumerate(groups):
                pairs, low, high, change = effects = batch.within(rows, len(job.sample))
                slopes = change / np.where(high > low, high - low, 1)[:, None]
                slots = curves[number].slots(effects, positions[number][pairs.starts], self.locate)
                pair_sums[group][number][is_drawn].add(pairs, slopes, np.ones(len(low)), slots)
                totals[group, number] += 0 if is_drawn else pairs.weights.sum()
        if self.neighbors == "forest":
            self._note_poor(job, (a.name for a in axes if job.forests.verdict(a).is_poor))
        keys = point_keys([axis.name for axis in axes], [bins.labels for bins in curves])
        tables = []
        for (label, rows), group_sums, total in zip(groups, pair_sums, totals, strict=True):
            weights = job.sample.weights[rows] / job.sample.weights[rows].sum()
            shares = [
                bins.shares if label is None else bins.shares_of(places[rows], weights)
                for bins, places in zip(curves, positions, strict=True)
            ]
            starts = [having(job, axis, rows) for axis in axes]
            numbers_of_group = self._numbers(job, group_sums, total, starts)
            tables.append(job.table(keys, numbers_of_group | {"share": stacked(shares)}))
        table = in_groups(tables, [label for label, _ in groups])
        return job.result(table, APCCurveResult, axes=self._axes_table(job, grids))

    def _axes(self, job: Job) -> list[Axis]:
        axes = job.dataset.axes.chosen(job.ranked_variables(self.variables))
        sizes = {axis.name: len(axis.distribution.positions) for axis in axes}
        without_range = [
            axis.name
            for axis in axes
            if sizes[axis.name] < 2 or (axis.kind == "unordered" and sizes[axis.name] > 2)
        ]
        message = (
            f"No range for {listing(without_range, 6)} (unordered or constant): see type='apc'."
        )
        if without_range and len(without_range) == len(axes):
            raise ValueError(message)
        job.notes.extend([message] if without_range else [])
        return [axis for axis in axes if axis.name not in without_range]

    def _numbers(
        self,
        job: Job,
        pair_sums: Sequence[Sequence[PairSums]],
        totals: Floats,
        starts: Sequence[Ints],
    ) -> dict[str, Any]:
        curves = [
            self._covered(job, fitted.estimate, drawn[0].ratio if drawn else None, rows)
            for (fitted, *drawn), rows in zip(pair_sums, starts, strict=True)
        ]
        estimate = Estimate.stacked(curves, job.engine.n_outputs)
        weights = [s[0].mass / (total or 1) for s, total in zip(pair_sums, totals, strict=True)]
        return {"estimate": estimate, **estimate.interval(self.level), "weight": stacked(weights)}
