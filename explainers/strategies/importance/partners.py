"""Drawing for each row a similar row to take a variable's value from."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.axes import Axis
from explainers.stats.joint_cells import Cells
from explainers.stats.neighbors import Pairs


class _ClassAxis(Axis):
    """Classes of some columns' values, for which neighbors are found as for any levels."""

    def __init__(
        self, job: Job, name: str, parts: Sequence[Axis], classify: Callable[[pd.DataFrame], Floats]
    ) -> None:
        columns = [column for part in parts for column in part.columns]
        super().__init__(f"classes of {name}", columns, job.dataset.axes)
        self.kind, self._classify = "unordered", classify

    def positions(self, frame: pd.DataFrame) -> Floats:
        return self._classify(frame)


def draw_partners(job: Job, name: str, n_repeats: int) -> tuple[Ints, Floats]:
    """Return each row's partners, and the factors on its weight, both as (n_repeats, n_rows).

    A row without any neighbor is its own partner.
    """
    sample, rng, axes = job.sample, job.rng("partners", name), job.axes([name])
    everywhere = np.ones(len(sample), dtype=bool)

    def pairs(axis: Axis, among: Bools) -> Pairs:
        return job.forests.grow(axis).pairs(sample, among, rng)

    def draw(candidates: Pairs) -> tuple[Ints, Floats]:
        return _draw(candidates, sample.weights, n_repeats, rng)

    if len(axes) > 1:
        # A continuous group has no single axis, so its neighbors are those of its joint cells.
        cells = Cells(sorted(axes, key=lambda axis: axis.name), sample)
        return draw(pairs(_ClassAxis(job, name, axes, cells.of), everywhere))
    (axis,) = axes

    def has_value(frame: pd.DataFrame) -> Floats:
        return np.isfinite(axis.positions(frame)).astype(float)

    present = has_value(sample.frame) > 0
    if present.all():
        return draw(pairs(axis, present))
    # The neighbors for a value know nothing of where it is missing. So one draw settles whether
    # the row gets a value at all, and a second which one.
    first, factors = draw(pairs(_ClassAxis(job, name, axes, has_value), everywhere))
    if not present.any():
        return first, factors
    neighbors = job.forests.grow(axis)
    second, second_factors = draw(neighbors.pairs(sample, present, rng))
    mixed = neighbors.pairs(sample, everywhere, rng)
    for_missing, _ = draw(mixed.take(~present[mixed.starts] & present[mixed.partners]))
    second = np.where(present, second, for_missing)
    takes_second = present[first] & present[second]
    factors = factors * np.where(takes_second, second_factors, 1)
    return np.where(takes_second, second, first), factors


def _draw(
    pairs: Pairs, weights: Floats, n_repeats: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Draw among each row's pairs by weight, at even steps so that repeats use different ones."""
    n_rows, pairs = len(weights), pairs.take(np.argsort(pairs.starts, kind="stable"))
    totals = np.bincount(pairs.starts, pairs.weights, n_rows)
    sources = np.tile(np.arange(n_rows), (n_repeats, 1))
    pairs, rows = pairs.take(pairs.weights > 0), np.flatnonzero(totals)
    # Each row's chances sum to one, so the k-th row with pairs owns the stretch from k to k + 1.
    edges = np.cumsum(pairs.weights / totals[pairs.starts])
    steps = np.arange(n_repeats)[:, None] / n_repeats
    points = np.arange(len(rows)) + ((rng.random(len(rows)) + steps) % 1).clip(1e-6, 1 - 1e-6)
    sources[:, rows] = pairs.partners[np.searchsorted(edges, points)]
    return sources, np.broadcast_to(np.where(totals > 0, totals / weights, 1), sources.shape)
