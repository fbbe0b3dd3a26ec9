"""What the methods along a grid share: their options, their grids and their table's keys."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from explainers.core.job import Job
from explainers.core.strategy import Strategy
from explainers.data.arrays import Floats, objects
from explainers.data.axes import Axis
from explainers.data.grids import Grid, Spacing, Surface, default_grid, given_grid, plot_limits
from explainers.data.options import Names, Values


class GridStrategy(Strategy):
    """A method that evaluates the model on a grid of values of each variable.

    Parameters
    ----------
    variables : list, optional
        The variables to show. By default, all.
    grid_points : int
        The largest number of points in the default grid of a number or date.
    grid : dict, optional
        Your own points, as ``{variable: values}``. Other variables keep their default grid.
    """

    method: ClassVar[str] = "model_profile"
    spacing: ClassVar[Spacing] = "curve"

    variables: Names | None = None
    grid_points: int = Field(default=51, ge=2, le=10_000)
    grid: Mapping[Any, Values] | None = None

    def _given_points(self, job: Job) -> dict[str | None, Sequence[Any]]:
        return {job.variables.name(name): points for name, points in (self.grid or {}).items()}

    def _grids_along(self, job: Job, axes: Sequence[Axis], limit: int | None = None) -> list[Grid]:
        """Return a grid per axis. A surface passes ``limit``; its numbers omit missing values."""
        given, grids = self._given_points(job), []
        size = min(self.grid_points, limit or self.grid_points)
        for axis in axes:
            if axis.name in given:
                grid = given_grid(axis, given[axis.name])
                job.model.require_accepted(grid.frame)
            elif axis.no_grid_reason:
                raise ValueError(f"No default grid: {axis.no_grid_reason}")
            else:
                with_missing = limit is None or axis.has_levels
                shared = job.variables.shared_axis(axis)
                grid = default_grid(axis, shared, size, self.spacing, with_missing)
            job.notes.extend([grid.note] if grid.note else [])
            grids.append(grid)
        return grids

    def _grids(self, job: Job) -> list[Grid]:
        return self._grids_along(job, self._axes(job))

    def _axes(self, job: Job) -> list[Axis]:
        """Return the axes that were asked for; by default, all that a grid can show."""
        axes, given = job.axes(self.variables), self._given_points(job)
        kept = [axis for axis in axes if axis.name in given or not axis.no_grid_reason]
        if self.variables is not None or not kept:
            return axes
        left_out = [axis for axis in axes if axis.no_grid_reason and axis.name not in given]
        job.notes.extend(f"Left out: {axis.no_grid_reason}" for axis in left_out)
        return kept

    def _axes_table(self, job: Job, grids: Sequence[Grid]) -> pd.DataFrame:
        """Record for the plot each axis's kind, and the range that holds the bulk of its data."""
        given = self._given_points(job)

        def bulk(grid: Grid) -> Any:
            if isinstance(grid, Surface):
                return tuple(map(bulk, grid.sides))
            shared = job.variables.shared_axis(grid.axis)
            return (None, None) if grid.name in given else plot_limits(shared)

        columns: dict[str, Any] = {
            "variable": [grid.name for grid in grids],
            "kind": [grid.kind for grid in grids],
        }
        # An exposure has a curve too, but unless it was asked for, it is no finding.
        predictor = job.model.predictor
        offsets = set(predictor.offsets.columns) - {*predictor.columns, *given}
        columns["is_aside"] = [self.variables is None and g.name in offsets for g in grids]
        return pd.DataFrame({"label": job.model.label, **columns, "bulk": list(map(bulk, grids))})


def point_keys(names: Sequence[str], labels: Sequence[Any]) -> dict[str, Any]:
    """Return the columns ``variable`` and ``value`` for each variable's points in turn."""
    variables = objects(names).repeat(list(map(len, labels)))
    return {"variable": variables, "value": np.concatenate([objects([]), *labels])}


def stacked(parts: Sequence[Floats], width: int = 1) -> Floats:
    """Stack each variable's rows. A compared model may take none of the variables asked for."""
    return np.vstack([np.empty((0, width)), *(part.reshape(len(part), width) for part in parts)])
