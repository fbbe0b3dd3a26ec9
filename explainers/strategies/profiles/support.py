"""For how many rows a value is plausible, given their other inputs."""

from collections.abc import Sequence

import numpy as np

from explainers.core.job import Job
from explainers.data.arrays import Floats, Ints
from explainers.data.grids import Grid, Surface
from explainers.engines import progress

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

    def shares(grid: Grid) -> list[Floats]:
        if isinstance(grid, Surface):
            return [np.full(len(grid), np.nan)] * len(groups)
        plausible = job.forests.grow(grid.axis).plausible_points(grid.positions, grid.is_missing)
        return list(np.minimum(members @ plausible, 1))

    return [shares(grid) for grid in progress.each(grids)]
