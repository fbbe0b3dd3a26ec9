"""How far each row lies from the bulk of a column: in a tail, at a rare level, or missing."""

from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.data.cells import factorize
from explainers.data.columns import Column, LevelColumn

#: A row is unusual from this many times the mean distance from the median: 2.4 normal deviations.
USUAL = 3.0
#: Normal data has a mean excess of 0.007, and of a million rows none is 7 mean distances out.
_PLAIN_EXCESS, _PLAIN_DISTANCE = 0.02, 8.0
_MEDIAN_ROWS = 2000


class Excess(NamedTuple):
    """The unusual rows of a column, and by how much. Its weighted mean is at most one."""

    rows: Ints
    sizes: Floats


def line_of(column: Column) -> Floats:
    """Place all rows on a line. Levels go by first appearance, whatever their dtype."""
    if isinstance(column, LevelColumn):
        return factorize(column.values)[0].astype(float)
    return np.ascontiguousarray(column.to_numbers(column.values))


def excesses(
    line: Floats, weights: Floats, are_levels: bool = False, usual: float = USUAL
) -> list[Excess]:
    """Return what is unusual about a column; nothing if it is no worse than a normal one."""
    if are_levels:
        codes = line.astype(np.intp) + 1
        mass = np.bincount(codes, weights)
        with np.errstate(divide="ignore"):
            return _beyond((1 / (mass * np.count_nonzero(mass)))[codes], weights, usual, 1.0)
    some = line[:: -(-len(line) // _MEDIAN_ROWS)]
    some = some[np.isfinite(some)]
    distances = line - (np.median(some) if len(some) else 0)
    np.abs(distances, out=distances)
    with np.errstate(invalid="ignore", over="ignore"):
        mean, found = float(weights @ distances), []
    if not np.isfinite(mean):
        gaps = ~np.isfinite(distances)
        distances[gaps], found = 0, excesses(gaps, weights, are_levels=True)
        mean = float(weights @ distances) / max(float(weights @ ~gaps), 1e-300)
    return found + (_beyond(distances, weights, usual, mean) if mean else [])


def _beyond(distances: Floats, weights: Floats, usual: float, unit: float) -> list[Excess]:
    rows = np.flatnonzero(distances > usual * unit)
    rows = rows[weights[rows] > 0]
    sizes = distances[rows] / unit
    is_plain = weights[rows] @ np.maximum(sizes - USUAL, 0) < _PLAIN_EXCESS
    if is_plain and sizes.max(initial=0) < _PLAIN_DISTANCE:
        return []
    return [Excess(rows, sizes - usual)]
