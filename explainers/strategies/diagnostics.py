"""Observed against predicted means, along each input."""

from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from explainers.data.arrays import Floats, Ints, Objects, weighted_quantiles
from explainers.data.grids import Grid
from explainers.results import DiagnosticsResult, Result
from explainers.strategies.job import Job
from explainers.strategies.profile import GridStrategy, axes_table, point_keys, stacked
from explainers.strategies.scoring import with_observed
from explainers.strategies.strategy import register_strategy


@register_strategy
class Diagnostics(GridStrategy):
    """Means among the rows nearest to each grid point; `GridStrategy` has the options.

    ``residual`` is ``observed`` less ``estimate``, and ``std_error`` is that of the residual.
    """

    type: ClassVar[str] = "diagnostics"
    method: ClassVar[str] = "model_diagnostics"
    needs_response: ClassVar[bool] = True
    by_quantile: ClassVar[bool] = True

    grid_points: int = Field(12, ge=2, le=10_000)
    n_rows: PositiveInt | None = 100_000

    def compute(self, job: Job) -> Result:
        scored, observed = with_observed(job)
        target = job.model.predictor.target
        if target.kind in ("score", "label score", "ranking", "hazard"):
            raise ValueError(
                "Diagnostics need probabilities, or predictions on the scale of y, and this model "
                "gives only scores. Use model_profile() to see how they change."
            )
        predicted, weights = scored.engine.predict(), scored.sample.weights
        grids, frame = self._grids(job), scored.sample.frame
        records, labels = [], []
        for grid in grids:
            positions = grid.axis.positions(frame)
            cells = grid.nearest(positions)
            records.append(_means(cells, len(grid), observed, predicted, weights))
            if target.kind == "quantile":
                levels = [target.quantile(position) for position in target.chosen]
                _use_quantiles(records[-1], cells, observed - predicted, weights, levels)
            labels.append(_centres(grid, cells, positions, weights))
        names, width = ("estimate", "observed", "residual", "std_error", "share"), observed.shape[1]
        numbers = {
            name: stacked([own[i] for own in records], width) for i, name in enumerate(names)
        }
        keys = point_keys([grid.name for grid in grids], labels)
        table = job.table(keys, numbers)
        axes = axes_table(job, {grid.name: grid.kind for grid in grids})
        return job.result(
            table[table["share"] > 0].reset_index(drop=True), DiagnosticsResult, axes=axes
        )


def _centres(grid: Grid, cells: Ints, positions: Floats, weights: Floats) -> Objects:
    """Place each cell at its rows' mean, which in a long tail is far from the grid point."""
    if grid.axis.has_levels or len(grid.axis.distribution.positions) <= len(grid):
        return grid.labels
    inside = cells >= 0
    mass, total = (
        np.bincount(cells[inside], (weights * x)[inside], len(grid)) for x in (1, positions)
    )
    return grid.axis.labels_at(total / np.where(mass > 0, mass, np.nan))


def _use_quantiles(
    record: list[Floats], cells: Ints, residuals: Floats, weights: Floats, levels: list[float]
) -> None:
    """Set a predicted quantile against that quantile of the residuals, and not their mean."""
    estimate, seen, residual, error, _ = record
    for cell in np.unique(cells[cells >= 0]):
        own = weights[cells == cell]
        for output, level in enumerate(levels):
            reach = np.sqrt(level * (1 - level) * np.square(own).sum()) / own.sum()
            shares = np.clip(level + reach * np.array([-2, 0, 2]), 0, 1)
            low, middle, high = weighted_quantiles(residuals[cells == cell, output], own, shares)
            residual[cell, output], error[cell, output] = middle, (high - low) / 4
    seen[:] = estimate + residual


def _means(
    cells: Ints, n_cells: int, observed: Floats, predicted: Floats, weights: Floats
) -> list[Floats]:
    def summed(values: Floats) -> Floats:
        # The last cell gathers the rows that are off the grid.
        return np.column_stack(
            [np.bincount(cells % (n_cells + 1), x, n_cells + 1) for x in values.T]
        )

    shares = np.broadcast_to(weights[:, None], observed.shape)
    mass = summed(shares)
    with np.errstate(invalid="ignore"):
        estimate, seen = summed(predicted * shares) / mass, summed(observed * shares) / mass
        deviations = (observed - predicted - (seen - estimate)[cells]) * shares
        error = np.sqrt(summed(deviations**2)) / mass
    return [part[:-1] for part in (estimate, seen, seen - estimate, error, mass)]
