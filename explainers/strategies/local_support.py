"""Whether the rows that a local method makes up are plausible, given their other inputs."""

from collections.abc import Sequence

import numpy as np

from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.cells import take
from explainers.data.grids import Grid
from explainers.data.random_streams import sample_rows
from explainers.engines import progress
from explainers.engines.altered_rows import AlteredRows
from explainers.engines.replacements import Altered
from explainers.strategies.attribution.game import ASK_FOR_LESS

#: A share of this many rows has a standard error of at most 0.025.
_BACKGROUND_ROWS = 400
_CELLS_AT_ONCE = 2**21
#: The most values that one call judges. Each takes a few microseconds.
MAX_CHECKS = 20_000_000


def _batches(job: Job, n_cases: int, rows_each: int) -> Sequence[slice]:
    return list(slices(n_cases, _CELLS_AT_ONCE // (rows_each * len(job.dataset.inputs))))


def _require_few(n_checks: int) -> None:
    if n_checks > MAX_CHECKS:
        raise ValueError(
            f"support=True would judge {n_checks:,} values, and the limit is {MAX_CHECKS:,}. "
            + ASK_FOR_LESS
        )


def curve_support(job: Job, grids: Sequence[Grid]) -> list[Bools]:
    """Tell for each grid which points are plausible, as (n_observations, n_points + 1).

    The last column is for each observation's own value. A row has many of those, so they are
    judged together: about one usual row in twenty has a value that fails.
    """
    job, frame, by_grid = job.on_neighbors(), job.observations.frame, []
    for grid in progress.each(grids):
        neighbors, size, parts = job.forests.grow(grid.axis), len(grid), []
        for batch in _batches(job, len(frame), size):
            rows = np.arange(len(frame))[batch]
            moved = frame.take(rows.repeat(size)).reset_index(drop=True)
            for name, values in grid.frame.items():
                moved[name] = take(values, np.tile(np.arange(size), len(rows)))
            parts.append(neighbors.plausible(moved).reshape(len(rows), size))
        own = neighbors.plausible(frame, len(job.dataset.inputs))
        by_grid.append(np.column_stack([np.vstack(parts), own]))
    return by_grid


def coalition_support(job: Job, obs_index: Ints, fixed: Bools) -> Floats:
    """Return the share of background rows in which every fixed value is plausible.

    ``fixed`` has a mask over the model's variables for each entry of ``obs_index``.
    """
    schema = job.dataset.schema
    masks = fixed[:, schema.owners]
    _require_few(int(masks.sum()) * min(_BACKGROUND_ROWS, len(job.dataset)))
    job = job.on_neighbors()
    rows, weights = sample_rows(job.sample.weights, _BACKGROUND_ROWS, job.rng("support"))
    altered = AlteredRows(job.sample.frame, job.observations.frame)
    is_plausible = np.ones((len(fixed), len(rows)), dtype=bool)
    axes = [(at, axis) for at, name in enumerate(schema.variables) for axis in job.axes([name])]
    for at, axis in progress.each(axes):
        # A row that one value has ruled out needs no second look.
        cases, own = np.nonzero(is_plausible & fixed[:, [at]])
        if not len(cases):
            continue
        neighbors = job.forests.grow(axis)
        for batch in _batches(job, len(cases), 1):
            case, row = cases[batch], own[batch]
            frame = altered.frame(Altered(rows[row], obs_index[case], case, masks))
            is_plausible[case, row] = neighbors.plausible(frame, len(axes))
    return np.asarray((is_plausible * weights).sum(axis=1) / weights.sum()).clip(0, 1)
