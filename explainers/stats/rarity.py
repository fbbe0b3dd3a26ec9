"""How far each row lies from the bulk of a column: in a tail, at a rare level, or missing."""

from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.data.cells import factorize
from explainers.data.columns import Column, LevelColumn

#: A row is unusual beyond this many mean absolute deviations from the median (2.4 SD if normal).
USUAL = 3.0
#: Normal data has a mean excess of 0.007, and of a million rows none is 7 mean distances out.
_NORMAL_EXCESS, _NORMAL_DISTANCE = 0.02, 8.0
_MEDIAN_ROWS = 2000


class Excess(NamedTuple):
    """The unusual rows of a column, and how far each exceeds the limit (at most 1 on average)."""

    rows: Ints
    sizes: Floats


def positions_of(column: Column) -> Floats:
    """Return a number for every row. Levels are numbered by first appearance."""
    if isinstance(column, LevelColumn):
        return factorize(column.values)[0].astype(float)
    return np.ascontiguousarray(column.to_numbers(column.values))


def excesses(
    positions: Floats, weights: Floats, are_levels: bool = False, usual: float = USUAL
) -> list[Excess]:
    """Find a column's unusual rows; none if its tails are no heavier than a normal's."""
    if are_levels:
        codes = positions.astype(np.intp) + 1
        mass = np.bincount(codes, weights)
        with np.errstate(divide="ignore"):
            return _beyond((1 / (mass * np.count_nonzero(mass)))[codes], weights, usual, 1.0)
    subsample = positions[:: -(-len(positions) // _MEDIAN_ROWS)]
    subsample = subsample[np.isfinite(subsample)]
    distances = positions - (np.median(subsample) if len(subsample) else 0)
    np.abs(distances, out=distances)
    with np.errstate(invalid="ignore", over="ignore"):
        mean, of_missing = float(weights @ distances), []
    if not np.isfinite(mean):
        missing = ~np.isfinite(distances)
        distances[missing], of_missing = 0, excesses(missing, weights, are_levels=True)
        mean = float(weights @ distances) / max(float(weights @ ~missing), 1e-300)
    return of_missing + (_beyond(distances, weights, usual, mean) if mean else [])


def _beyond(distances: Floats, weights: Floats, usual: float, unit: float) -> list[Excess]:
    rows = np.flatnonzero(distances > usual * unit)
    rows = rows[weights[rows] > 0]
    sizes = distances[rows] / unit
    looks_normal = weights[rows] @ np.maximum(sizes - USUAL, 0) < _NORMAL_EXCESS
    if looks_normal and sizes.max(initial=0) < _NORMAL_DISTANCE:
        return []
    return [Excess(rows, sizes - usual)]
