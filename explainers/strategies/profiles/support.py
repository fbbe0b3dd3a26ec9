"""For how many rows a value is plausible, given their other inputs."""

from collections.abc import Sequence

import numpy as np

from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.grids import Grid, Surface
from explainers.engines import parallel, progress

#: A level is implausible below this share of a row's neighbors, and a number in tails this large.
_RARE = 0.05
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
    # With many equally common levels none would reach a fixed share, so the threshold is lower.
    n_levels = len(grid.axis.distribution.positions) if grid.axis.has_levels else 1
    plausible = shares[:, at] >= min(_RARE, 1 / (4 * max(n_levels, 1)))
    if not grid.axis.has_levels:
        reached = np.cumsum(shares, axis=1)
        present, up_to = reached[:, -2:-1], reached[:, at]
        smaller_tail = np.minimum(up_to, present - up_to + shares[:, at])
        plausible = np.where(grid.is_missing, plausible, smaller_tail > _RARE / 2 * present)
    return np.asarray(plausible & (grid.is_missing | ~np.isnan(grid.positions)))
