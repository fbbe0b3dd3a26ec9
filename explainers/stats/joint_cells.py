"""Dividing the joint values of several columns into a few compact cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.axes import Axis
from explainers.data.sample import Sample

_N_CELLS, _MAX_LEVELS = 12, 12


class Cells:
    """Splits the widest cell across its principal axis, until there are twelve."""

    def __init__(self, axes: Sequence[Axis], sample: Sample) -> None:
        self._axes = axes
        self._sorted = [np.sort(axis.positions(sample.frame)) for axis in axes]
        cells = [self._scores(sample.frame)]
        while len(cells) < _N_CELLS:
            spreads = [cell.var(axis=0).sum() * len(cell) for cell in cells]
            if max(spreads) < 1e-12:
                break
            cell = cells.pop(int(np.argmax(spreads)))
            centred = cell - cell.mean(axis=0)
            is_above = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
            cells += [cell[is_above], cell[~is_above]]
        self._centres = np.array([cell.mean(axis=0) for cell in cells])

    def _scores(self, frame: pd.DataFrame) -> Floats:
        """Describe rows by ranks from 0 to 1, and by indicators of levels and missing values."""
        parts: list[Floats] = []
        for axis, known in zip(self._axes, self._sorted, strict=True):
            positions, present = axis.positions(frame), known[~np.isnan(known)]
            parts.append(np.isnan(positions).astype(float))
            if axis.kind == "unordered":
                levels, counts = np.unique(present, return_counts=True)
                frequent = levels[np.argsort(-counts, kind="stable")[:_MAX_LEVELS]]
                parts += [0.5 * (positions == level) for level in frequent]
            else:
                ends = sum(np.searchsorted(present, positions, side) for side in ("left", "right"))
                parts.append(np.where(np.isnan(positions), 0.5, ends / max(2 * len(present), 1)))
        return np.column_stack(parts)

    def of(self, frame: pd.DataFrame) -> Floats:
        """Return the number of the cell whose centre is nearest to each row."""
        nearness = 2 * self._scores(frame) @ self._centres.T - np.square(self._centres).sum(axis=1)
        return np.asarray(nearness.argmax(axis=1), dtype=float)
