"""Accumulated local effects (Apley and Zhu): move each row only within its own bin."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from explainers.core.job import Job
from explainers.core.strategy import register_strategy
from explainers.data.arrays import Floats, Ints, slices
from explainers.data.grids import Grid, Spacing, default_grid
from explainers.engines import Assignment, progress
from explainers.engines.replacements import join
from explainers.strategies.profiles.level_order import LevelOrders
from explainers.strategies.profiles.mean import Curve, MeanProfile

#: A bin without rows uses this many of the nearest rows.
_NEAREST_ROWS = 10
_DEFAULT_POINTS = 21


@register_strategy
class AccumulatedLocalEffects(MeanProfile):
    """Accumulated local effects (ALE): a profile that suits correlated inputs.

    The change in prediction across each bin is averaged over the rows in that bin, and these means
    are added up. The curve's mean over the data is the mean prediction. Unordered levels are
    ordered by the similarity of their rows. Missing values are compared with the middle grid point.

    Examples
    --------
    >>> profile = explainer.model_profile("accumulated", variables="bmi", grid={"bmi": [20, 30]})
    >>> round(float(profile.result["estimate"].diff().iloc[1]))
    56
    """

    type: ClassVar[str] = "accumulated"
    spacing: ClassVar[Spacing] = "observed curve"
    is_mean: ClassVar[bool] = False

    grid_points: int = Field(default=_DEFAULT_POINTS, ge=2, le=10_000)

    def _curves(self, job: Job, grids: Sequence[Grid], by_row: bool) -> Iterator[Curve]:
        with progress.part(0):
            predictions, weights = job.engine.predict(), job.sample.weights
        mean = weights @ predictions
        orders, size = LevelOrders(job), job.engine.rows_to_assign // (2 * len(job.sample))
        for batch in progress.each(slices(len(grids), size)):
            covering = [_covering(job, grid) for grid in grids[batch]]
            effects = [_LocalEffects(job, whole, orders) for whole, _ in covering]
            answers = job.engine.assign([effect.assignment for effect in effects])
            for effect, answer, (_, shown) in zip(effects, answers, covering, strict=True):
                curve, influences = effect.curve(answer, by_row)
                if influences is not None:
                    on_mean = weights[:, None] * (predictions - mean)
                    influences = influences[:, shown] + on_mean[:, None]
                yield Curve(curve[shown] + mean, influences)


def _covering(job: Job, grid: Grid) -> tuple[Grid, Ints]:
    """Extend a grid to cover all rows; also return the new positions of its original points.

    The curve is centred over all rows, so it must be known at all of them.
    """
    axis, line = grid.axis, grid.positions[~np.isnan(grid.positions)]
    positions, known = axis.positions(job.sample.frame), axis.distribution.positions
    low, high = line.min(initial=np.inf), line.max(initial=-np.inf)
    if axis.has_levels:
        extra = np.setdiff1d(positions[~np.isnan(positions)], line)
    elif ((low <= known) & (known <= high)).all():
        extra = line[:0]
    else:
        points = default_grid(axis, axis, _DEFAULT_POINTS, "observed curve", False).positions
        extra = points[(points < low) | (points > high)]
    if np.isnan(positions).any() and not grid.is_missing.any():
        extra = np.append(extra, np.nan)
    if not len(extra):
        return grid, np.arange(len(grid))
    added = axis.frame(extra)
    frame = pd.DataFrame({name: join([grid.frame[name], added[name]]) for name in grid.frame})
    order = np.arange(len(frame)) if axis.has_levels else np.argsort(axis.positions(frame))
    return Grid.of(axis, frame.take(order).reset_index(drop=True)), np.argsort(order)[: len(grid)]


class _LocalEffects:
    """The steps between the points of one grid, and the rows whose change each step averages."""

    def __init__(self, job: Job, grid: Grid, orders: LevelOrders) -> None:
        self._grid, self._weights = grid, job.sample.weights
        self._positions = grid.axis.positions(job.sample.frame)
        self._cells = grid.nearest(self._positions)
        members: list[Ints]
        if grid.axis.has_levels:
            order = orders.of(grid, self._cells)
            self._steps = np.column_stack([order[:-1], order[1:]])
            by_cell = np.argsort(self._cells, kind="stable")
            bounds = np.searchsorted(self._cells[by_cell], np.arange(len(grid)))
            inside = np.split(by_cell, bounds)[1:]
            members = [np.append(inside[start], inside[end]) for start, end in self._steps]
            members = [rows if len(rows) else np.arange(len(self._cells)) for rows in members]
        else:
            self._steps, members = self._bins()
        self._step_of = np.arange(len(members)).repeat([len(rows) for rows in members])
        self._rows = np.concatenate([np.arange(0), *members])
        # In the sample's order, an engine can overwrite a column of the sample as it stands.
        self._order = np.argsort(self._rows, kind="stable")
        ends = self._steps[self._step_of[self._order]].T.ravel()
        self.assignment = Assignment(np.tile(self._rows[self._order], 2), grid.frame, ends)

    def _bins(self) -> tuple[Ints, list[Ints]]:
        line = np.flatnonzero(~self._grid.is_missing).tolist()
        edges, positions = self._grid.positions[line], self._positions
        steps: list[tuple[int, int]] = []
        members: list[Ints] = []
        for low, high in pairwise(line):
            above = positions >= edges[low] if low == 0 else positions > edges[low]
            rows = np.flatnonzero(above & (positions <= edges[high]))
            if not len(rows):
                rows = np.argsort(np.abs(positions - edges[low : high + 1].mean()))[:_NEAREST_ROWS]
            steps.append((low, high))
            members.append(rows)
        for missing in np.flatnonzero(self._grid.is_missing).tolist() if len(line) else ():
            rows = np.flatnonzero(np.isnan(positions))
            steps.append((len(line) // 2, missing))
            members.append(rows if len(rows) else np.arange(len(positions)))
        return np.array(steps, dtype=int).reshape(-1, 2), members

    def curve(self, predictions: Floats, by_row: bool) -> tuple[Floats, Floats | None]:
        """Accumulate the mean changes and centre them; if ``by_row``, give the influences too."""
        changes = np.empty((len(self._rows), predictions.shape[1]))
        changes[self._order] = predictions[len(changes) :] - predictions[: len(changes)]
        curve = np.zeros((len(self._grid), predictions.shape[1]))
        influences = np.zeros((len(self._grid), len(self._weights) * by_row, curve.shape[1]))
        bounds = np.searchsorted(self._step_of, np.arange(len(self._steps) + 1))
        for step, (start, end) in enumerate(self._steps):
            part = slice(bounds[step], bounds[step + 1])
            shares = self._weights[self._rows[part]] / self._weights[self._rows[part]].sum()
            rise = shares @ changes[part]
            curve[end], influences[end] = curve[start] + rise, influences[start]
            if by_row:
                influences[end, self._rows[part]] += shares[:, None] * (changes[part] - rise)
        sides, parts = self._places()
        shares = np.bincount(sides.ravel(), parts.ravel(), len(curve)) / (parts.sum() or 1)
        curve -= shares @ curve
        if not by_row:
            return curve, None
        # A row also moves the centre toward the curve's height at its own value.
        on_centre = (parts[..., None] * curve[sides]).sum(axis=0) / (parts.sum() or 1)
        influences -= np.tensordot(shares, influences, axes=1) + on_centre
        return curve, influences.swapaxes(0, 1)

    def _places(self) -> tuple[Ints, Floats]:
        """Return the two grid points around each row's value, and its weight at each: (2, n)."""
        grid, cells = self._grid, self._cells
        line, place = grid.positions[~grid.is_missing], np.maximum(cells, 0).astype(float)
        is_number = ~np.isnan(self._positions) & (not grid.axis.has_levels and len(line) > 0)
        if is_number.any():
            place[is_number] = np.interp(self._positions[is_number], line, np.arange(len(line)))
        parts = self._weights * (is_number | (cells >= 0)) * np.array([1 - place % 1, place % 1])
        return np.array([np.floor(place), np.ceil(place)], dtype=np.intp), parts
