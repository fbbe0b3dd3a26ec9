"""Drawing for each row a similar row to take a variable's value from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.axes import Axis
from explainers.stats.joint_cells import Cells
from explainers.stats.neighbors import Pairs


class Partners(NamedTuple):
    """The fields of a `Shuffle` for all repeats, each as (n_repeats, n_rows)."""

    sources: Ints
    factors: Floats
    origins: Ints

    def where(self, is_kept: Bools, other: "Partners") -> "Partners":
        """Keep these partners in some places, and take the other's elsewhere."""
        return Partners._make(np.where(is_kept, *both) for both in zip(self, other, strict=True))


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


def draw_partners(job: Job, name: str, n_repeats: int) -> Partners:
    """Draw each row's partners. A row without any neighbor is its own partner."""
    sample, rng, axes = job.sample, job.rng("partners", name), job.axes([name])
    everywhere = np.ones(len(sample), dtype=bool)

    def pairs(axis: Axis, among: Bools) -> Pairs:
        return job.forests.grow(axis).pairs(sample, among, rng)

    def draw(candidates: Pairs) -> Partners:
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
    first = draw(pairs(_ClassAxis(job, name, axes, has_value), everywhere))
    if not present.any():
        return first
    neighbors = job.forests.grow(axis)
    second = draw(neighbors.pairs(sample, present, rng))
    mixed = neighbors.pairs(sample, everywhere, rng)
    for_missing = draw(mixed.take(~present[mixed.starts] & present[mixed.partners]))
    second = second._replace(factors=first.factors * second.factors)
    # Only some of such a row's pairs were kept, so their total weight means nothing.
    second = second.where(present, for_missing._replace(factors=first.factors))
    return second.where(present[first.sources] & present[second.sources], first)


def _draw(pairs: Pairs, weights: Floats, n_repeats: int, rng: np.random.Generator) -> Partners:
    """Draw among each row's pairs by weight, at even steps so that repeats use different ones."""
    n_rows, pairs = len(weights), pairs.take(np.argsort(pairs.starts, kind="stable"))
    totals = np.bincount(pairs.starts, pairs.weights, n_rows)
    sources, origins = np.tile(np.arange(n_rows), (2, n_repeats, 1))
    pairs, rows = pairs.take(pairs.weights > 0), np.flatnonzero(totals)
    # Each row's chances sum to one, so the k-th row with pairs owns the stretch from k to k + 1.
    edges = np.cumsum(pairs.weights / totals[pairs.starts])
    steps = np.arange(n_repeats)[:, None] / n_repeats
    points = np.arange(len(rows)) + ((rng.random(len(rows)) + steps) % 1).clip(1e-6, 1 - 1e-6)
    chosen = np.searchsorted(edges, points)
    sources[:, rows] = pairs.partners[chosen]
    origins[:, rows] = pairs.neighbors[chosen]
    factors = np.where(totals > 0, totals / weights, 1)
    return Partners(sources, np.broadcast_to(factors, sources.shape), origins)
