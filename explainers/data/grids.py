"""Grids: the points at which a profile is evaluated, and the share of the data near each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Objects, objects, weighted_quantiles
from explainers.data.axes import FEW_VALUES, MAX_LEVELS, Axis, Distribution
from explainers.data.sample import Sample

#: Points for a smooth curve, the same but only at observed values, or edges of equal-count bins.
Spacing: TypeAlias = Literal["curve", "observed curve", "bins"]

MAX_SURFACE_POINTS = 100_000
#: A grid needs at least this many points before some are placed in the tails.
_MIN_SIZE_FOR_TAILS = 12


@dataclass(frozen=True)
class Grid:
    """The points of one profile.

    Attributes
    ----------
    frame : DataFrame
        The axis's columns at each point.
    note : str or None
        What a reader should know about the choice.
    """

    axis: Axis
    frame: pd.DataFrame
    positions: Floats
    labels: Objects
    note: str | None

    def __len__(self) -> int:
        return len(self.positions)

    @classmethod
    def of(cls, axis: Axis, frame: pd.DataFrame) -> "Grid":
        """Make a grid from points that already have the data's dtypes."""
        return cls(axis, frame, axis.positions(frame), axis.labels(frame), None)

    @property
    def name(self) -> str:
        """The variable."""
        return self.axis.name

    @property
    def kind(self) -> Any:
        """The kind of its axis."""
        return self.axis.kind

    @property
    def is_missing(self) -> Any:
        """Which points stand for a missing value."""
        return pd.isna(self.labels)

    @property
    def shares(self) -> Floats:
        """The share of the data at each level or, for numbers, nearest to each point."""
        positions, shares, missing_share = self.axis.distribution
        result = np.where(self.is_missing, missing_share, 0.0)
        nearest = self.nearest(positions)
        return result + np.bincount(nearest[nearest >= 0], shares[nearest >= 0], len(self))

    def shares_in(self, sample: Sample) -> Floats:
        """Return `shares` for the rows of a sample, and not all of the data."""
        cells = self.nearest(self.axis.positions(sample.frame))
        return np.bincount(cells[cells >= 0], sample.weights[cells >= 0], len(self)).astype(float)

    def nearest(self, positions: Floats) -> Any:
        """Return the point that each position belongs to, or -1 if it is off the grid."""
        on_grid = np.flatnonzero(~np.isnan(self.positions))
        on_grid = on_grid[np.argsort(self.positions[on_grid])]
        points, nearest = self.positions[on_grid], np.full(len(positions), -1)
        if len(points):
            cell = np.searchsorted((points[1:] + points[:-1]) / 2, positions)
            max_distance = 0 if self.axis.has_levels else np.diff(points).max(initial=0) / 2
            nearest = np.where(np.abs(positions - points[cell]) <= max_distance, on_grid[cell], -1)
        if self.is_missing.any():
            nearest[np.isnan(positions)] = np.argmax(self.is_missing)
        return nearest


@dataclass(frozen=True)
class Surface(Grid):
    """Every combination of two grids' points; a point's label is a pair."""

    sides: tuple[Grid, Grid]
    cell_shares: Floats

    @classmethod
    def across(cls, first: Grid, second: Grid, sample: Sample) -> "Surface":
        """Combine two grids, with the share of a sample's rows that is nearest to each point."""
        if len(first) * len(second) > MAX_SURFACE_POINTS:
            raise ValueError(
                f"The surface of {first.name!r} and {second.name!r} has {len(first):,} by "
                f"{len(second):,} points; the limit is {MAX_SURFACE_POINTS:,}. Use smaller grids."
            )
        rows, columns = np.divmod(np.arange(len(first) * len(second)), len(second))
        sides = [first.frame.take(rows), second.frame.take(columns)]
        frame = pd.concat([side.reset_index(drop=True) for side in sides], axis=1)
        labels = objects(zip(first.labels[rows], second.labels[columns], strict=True))
        positions = first.positions[rows]
        surface = cls(first.axis, frame, positions, labels, None, (first, second), rows * 0.0)
        return replace(surface, cell_shares=surface.shares_in(sample))

    @property
    def name(self) -> str:
        return ":".join(side.name for side in self.sides)

    @property
    def kind(self) -> Any:
        return tuple((side.name, side.kind) for side in self.sides)

    @property
    def shares(self) -> Floats:
        return self.cell_shares

    def shares_in(self, sample: Sample) -> Floats:
        near = np.array([side.nearest(side.axis.positions(sample.frame)) for side in self.sides])
        on_grid = (near >= 0).all(axis=0)
        cells = (near[0] * len(self.sides[1]) + near[1])[on_grid]
        return np.bincount(cells, sample.weights[on_grid], len(self)).astype(float)


def given_grid(axis: Axis, values: Iterable[Any]) -> Grid:
    """Use the user's own points: numbers in increasing order, levels in the order given."""
    grid = Grid.of(axis, axis.conform(values))
    kept = np.flatnonzero(~pd.Index(grid.labels, dtype=object, tupleize_cols=False).duplicated())
    if not len(kept):
        raise ValueError(f"The grid for {axis.name!r} is empty. Give it at least one value.")
    if not axis.has_levels:
        kept = kept[np.argsort(grid.positions[kept])]
    if np.array_equal(kept, np.arange(len(grid))):
        return grid
    return Grid.of(axis, grid.frame.take(kept).reset_index(drop=True))


def default_grid(axis: Axis, guide: Axis, size: int, spacing: Spacing, with_missing: bool) -> Grid:
    """Choose points from the data of ``guide``: this axis, or the one that models share."""
    note = None
    if axis.has_levels:
        positions, guide = _frequent_levels(axis, guide), axis
        if len(positions) < (n_levels := len(axis.distribution.positions)):
            count = len(positions)
            note = f"{axis.name}: the {count} most frequent of {n_levels:,} levels are shown."
    else:
        guide = guide if guide.kind == axis.kind else axis
        spacing = "observed curve" if axis.kind == "date" and spacing == "curve" else spacing
        positions = _numeric_points(guide.distribution, size, spacing)
    if (with_missing and axis.distribution.missing_share > 0) or not len(positions):
        positions = np.append(positions, np.nan)
    # Positions are relative to each column's origin, so convert between axes through the values.
    frame = guide.frame(positions)
    frame = frame if guide is axis else axis.conform(frame[axis.name])
    return replace(Grid.of(axis, frame), note=note)


def _frequent_levels(axis: Axis, guide: Axis) -> Floats:
    """Return all levels or, of too many, those of the guide's most frequent that the axis has."""
    own = most_frequent(axis.distribution, MAX_LEVELS)
    is_alike = guide.has_levels and guide.column_names == axis.column_names
    if len(own) == len(axis.distribution.positions) or not is_alike:
        return own
    shared = axis.positions(guide.frame(most_frequent(guide.distribution, MAX_LEVELS)))
    shared = np.intersect1d(shared, axis.distribution.positions)
    return shared if len(shared) else own


def most_frequent(distribution: Distribution, count: int) -> Floats:
    """Return the positions of the most frequent levels, in their own order."""
    ranked = np.argsort(-np.round(distribution.shares, 12), kind="stable")
    return distribution.positions[np.sort(ranked[:count])]


def _numeric_points(distribution: Distribution, size: int, spacing: Spacing) -> Floats:
    values, shares, _ = distribution
    if len(values) <= size:
        return values
    steps = np.linspace(0, 1, size)
    is_skewed = _is_skewed(values, shares)
    if is_skewed and spacing != "bins" and size >= _MIN_SIZE_FOR_TAILS:
        return _points_with_tails(values, shares, size, spacing == "observed curve")
    if is_skewed or spacing != "curve":
        points = np.unique(weighted_quantiles(values, shares, steps))
        if len(points) <= size // 2:
            # One value holds most rows, so quantiles would miss the other values.
            by_rank = np.linspace(0, len(values) - 1, size - len(points) + 2).round().astype(int)
            points = np.union1d(points, values[by_rank])
        return points
    points = np.linspace(values[0], values[-1], size)
    return np.unique(points.round() + 0.0) if (values == values.round()).all() else points


def _points_with_tails(values: Floats, shares: Floats, size: int, only_observed: bool) -> Floats:
    """Place half of the points at quantiles, and half at growing steps into the tails."""
    below = (np.cumsum(shares) - shares / 2) / shares.sum()
    # Without a cap, a very frequent value would get many identical points.
    capped = np.minimum(shares / shares.sum(), 1 / size)
    ranks = np.cumsum(capped) - capped / 2
    low, middle, high = np.interp([0.25, 0.5, 0.75], ranks / ranks[-1], values)
    unit = (high - low) / 2
    measures = [ranks, np.log(below / (1 - below)), np.arcsinh((values - middle) / unit)]
    weighted = zip(measures, (0.5, 0.15, 0.35), strict=True)
    blended = sum(share * (x - x[0]) / np.ptp(x) for x, share in weighted)
    steps = np.linspace(0, 1, size)
    nearest = values[np.round(np.interp(steps, blended, np.arange(len(values)))).astype(int)]
    if only_observed:
        return np.unique(nearest)
    # Where no row lies near a step, as before a lone extreme value, the line still needs a point.
    points = middle + unit * np.sinh(np.interp(steps, blended, measures[2]))
    is_far = np.abs(np.interp(nearest, values, blended) - steps) > 0.5 / size
    points = np.where(is_far, points, nearest)
    return np.unique(points.round() + 0.0 if (values == values.round()).all() else points)


def plot_limits(axis: Axis) -> tuple[Any, Any]:
    """Return plot limits that cut off far outliers; None for a side that has none."""
    values, shares, _ = axis.distribution
    if axis.has_levels or len(values) <= FEW_VALUES:
        return None, None
    # In small data, a single row is more than half a percent and must still count as a tail.
    tail = max(0.005, 1.5 * shares.min() / shares.sum())
    low, high = weighted_quantiles(values, shares, np.array([tail, 1 - tail]))
    span = high - low
    is_far = [span > 0 and beyond > 1.5 * span for beyond in (low - values[0], values[-1] - high)]
    if not any(is_far):
        return None, None
    ends = axis.labels_at(np.clip([low - span / 2, high + span / 2], values[0], values[-1]))
    return ends[0] if is_far[0] else None, ends[1] if is_far[1] else None


def _is_skewed(values: Floats, shares: Floats) -> bool:
    """Tell whether even steps would spend most points where there is little data."""
    low, high = weighted_quantiles(values, shares, np.array([0.05, 0.95]))
    standard = (values - np.average(values, weights=shares)) / (values[-1] - values[0])
    variance, third = (np.average(standard**power, weights=shares) for power in (2, 3))
    return bool(abs(third) > variance**1.5 or high - low < (values[-1] - values[0]) / 3)
