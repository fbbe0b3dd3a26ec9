"""For how many rows a value is plausible, given their other inputs."""

from collections.abc import Sequence

import numpy as np

from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.grids import Grid, Surface
from explainers.engines import parallel, progress
from explainers.stats.neighbors import is_common, is_plausible

#: This many rows estimate a share well enough, and more would take too much memory.
_MAX_ROWS = 20_000
MAX_POINTS = 500


def support_of(job: Job, grids: Sequence[Grid], groups: Sequence[Ints]) -> list[list[Floats]]:
    """Return, for each grid and group of rows, the support at each point. A surface has none."""
    for grid in grids:
        if len(grid) > MAX_POINTS and not isinstance(grid, Surface):
            raise ValueError(
                f"support=True takes at most {MAX_POINTS} points along an input, and "
                f"{grid.name!r} has {len(grid):,}. Use a coarser grid."
            )
    rows = np.sort(job.rng("support").permutation(len(job.sample))[:_MAX_ROWS])
    job = job.within(rows)
    members = np.array([np.isin(rows, group) for group in groups]) * job.sample.weights
    members /= np.maximum(members.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    _ = job.forests  # Built here, or each thread would build its own.

    def shares(grid: Grid) -> list[Floats]:
        if isinstance(grid, Surface):
            return [np.full(len(grid), np.nan)] * len(groups)
        return list(np.minimum(members @ _is_plausible(job, grid), 1))

    return list(progress.each(parallel.on_threads(shares, grids), [1] * len(grids)))


def _is_plausible(job: Job, grid: Grid) -> Bools:
    """Tell for each row and grid point whether the row's neighbors have such values."""
    leaves, positions = job.forests.grow(grid.axis), grid.axis.positions(job.sample.frame)
    points = np.unique(grid.positions[~np.isnan(grid.positions)])
    # The cells are: below the first point, at it, up to the next, ...; last, missing values.
    cells = np.searchsorted(points, positions) + np.searchsorted(points, positions, side="right")
    cells[np.isnan(positions)] = 2 * len(points) + 1
    shares = leaves.pooled_shares(job.sample, cells, 2 * len(points) + 2)
    at = np.minimum(2 * np.searchsorted(points, grid.positions) + 1, shares.shape[1] - 1)
    reached, equal = np.cumsum(shares, axis=1), shares[:, at]
    below, above = reached[:, at - 1], reached[:, -2:-1] - reached[:, at]
    return np.where(
        np.isnan(grid.positions),
        grid.is_missing & is_common(grid.axis, equal),
        is_plausible(grid.axis, below, equal, above),
    )
