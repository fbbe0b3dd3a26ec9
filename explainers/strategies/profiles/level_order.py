"""The order in which accumulated effects step through an input's levels."""

from functools import cached_property

import numpy as np

from explainers.core.job import Job
from explainers.data.arrays import Floats, Ints
from explainers.data.grids import Grid
from explainers.stats.uncertainty import summing


class LevelOrders:
    """Orders levels by the first principal component of their rows' mean other inputs."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def of(self, grid: Grid, cells: Ints) -> Ints:
        """Order a grid's points; ``cells`` has each row's point, or -1."""
        # Two levels have one step between them, whichever comes first.
        if grid.kind == "ordered" or len(grid) <= 2:
            return np.argsort(grid.positions, kind="stable")
        by_label = np.argsort([str(label) for label in grid.labels], kind="stable")
        if not self._job.features.other_than(grid.axis).any():
            return by_label
        mass, centres = (part[by_label] for part in self._centres(grid, cells))
        scores = centres @ np.linalg.svd(centres * np.sqrt(mass), full_matrices=False)[2][0]
        scores = np.round(scores * np.sign(scores[np.argmax(np.abs(scores) > 1e-9)]), 9)
        return by_label[np.argsort(scores, kind="stable")]

    @cached_property
    def _matrix(self) -> Floats:
        return np.ascontiguousarray(self._job.features.matrix)

    @cached_property
    def _products(self) -> Floats:
        """The inner product of every two rows."""
        return self._matrix @ self._matrix.T

    def _centres(self, grid: Grid, cells: Ints) -> tuple[Floats, Floats]:
        """Return each level's weight, and its rows' mean other inputs up to a rotation."""
        cells, weights = np.maximum(cells, 0), self._job.sample.weights * (cells >= 0)
        mass = np.bincount(cells, weights, len(grid)).astype(float)
        means = summing(cells, len(grid), weights / np.maximum(mass, np.finfo(float).tiny)[cells])
        is_other = self._job.features.other_than(grid.axis)
        if len(is_other) <= len(cells):
            return mass[:, None], (means @ self._matrix)[:, is_other]
        # With more columns than rows, the rows' products are the smaller description.
        own, whole = means @ self._matrix[:, ~is_other], means @ (means @ self._products).T
        squares, directions = np.linalg.eigh(whole - own @ own.T)
        squares[squares < 1e-12 * np.trace(whole)] = 0
        return mass[:, None], directions * np.sqrt(squares)
