"""Conditional dependence: the mean prediction among the rows near each value."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from explainers.core.job import Job
from explainers.core.strategy import register_strategy
from explainers.data.arrays import Floats
from explainers.data.axes import FEW_VALUES
from explainers.data.grids import Grid
from explainers.strategies.profiles.few_rows import are_few
from explainers.strategies.profiles.mean import Curve, MeanProfile


@register_strategy
class ConditionalDependence(MeanProfile):
    """The mean prediction among the rows near each value of an input, with nothing held constant.

    Parameters
    ----------
    span : float
        The width of "near": a Gaussian kernel's standard deviation, as a share of the rows.
        Levels, and numbers with few distinct values, are matched exactly.

    Examples
    --------
    >>> profile = explainer.model_profile("conditional", variables="sex")
    >>> profile.result["estimate"].round().tolist()
    [149.0, 156.0]
    """

    type: ClassVar[str] = "conditional"

    span: PositiveFloat = 0.03
    # More than for other profiles: each row is predicted once, and counts at few points.
    n_rows: PositiveInt | None = 10_000

    def _curves(self, job: Job, grids: Sequence[Grid], by_row: bool) -> Iterator[Curve]:
        job.notes.append("Other inputs are not held constant: this is association, not effect.")
        predictions = job.engine.predict()
        for grid in grids:
            means, influences, is_thin = [], [], []
            for kernel in self._kernels(job, grid):
                mass = kernel @ job.sample.weights
                shares = kernel * job.sample.weights / (mass or np.nan)
                means.append(shares @ predictions)
                influences += [shares[:, None] * (predictions - means[-1])] if by_row else []
                is_thin.append(by_row and mass > 0 and are_few(shares, job.sample.draw.counts))
            if np.isnan(means).any():
                job.notes.append(
                    "A grid point has no estimate if none of the rows used is near it."
                )
            by_point = np.stack(influences, axis=1) if by_row else None
            yield Curve(np.array(means), by_point, is_thin=np.array(is_thin, dtype=bool))

    def _kernels(self, job: Job, grid: Grid) -> Iterator[Floats]:
        """Yield the kernel weights of all rows, for each grid point."""
        positions = grid.axis.positions(job.sample.frame)
        present = np.isfinite(positions)
        values, codes = np.unique(positions[present], return_inverse=True)
        is_discrete = grid.axis.has_levels or len(values) <= FEW_VALUES
        shares = np.bincount(codes, job.sample.weights[present])
        middles = (np.cumsum(shares) - shares / 2) / (shares.sum() or 1)
        for point, is_missing in zip(grid.positions, grid.is_missing, strict=True):
            if is_missing or is_discrete or not values[0] <= point <= values[-1]:
                yield (np.isnan(positions) if is_missing else positions == point).astype(float)
                continue
            rank, near = np.interp(point, values, middles), np.zeros(len(positions))
            # Toward either end the kernel narrows, or all its rows would lie on one side.
            distances = (middles - rank) / min(self.span, rank / 3, (1 - rank) / 3)
            near[present] = np.exp((np.square(distances).min() - np.square(distances)) / 2)[codes]
            yield near
