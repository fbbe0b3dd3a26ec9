"""What the profiles share: their options, their grids and their table."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from explainers.core.groups import split_rows
from explainers.core.job import Job
from explainers.core.strategy import Strategy
from explainers.data.arrays import Floats, objects
from explainers.data.axes import Axis
from explainers.data.grids import Grid, Spacing, Surface, default_grid, given_grid, plot_limits
from explainers.data.names import listing
from explainers.data.options import Names, Values
from explainers.data.sample import sampling_variance
from explainers.engines import progress
from explainers.results import ProfileResult, Result
from explainers.stats.uncertainty import half_width
from explainers.strategies.profiles.support import support_of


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
        job.notes.extend(f"Left out: {axis.no_grid_reason}" for axis in axes if axis not in kept)
        return kept

    def _axes_table(self, job: Job, grids: Sequence[Grid]) -> pd.DataFrame:
        """Record for the plot each axis's kind, and the range that holds the bulk of its data."""
        given = self._given_points(job)

        def bulk(grid: Grid) -> Any:
            if isinstance(grid, Surface):
                return tuple(map(bulk, grid.sides))
            shared = job.variables.shared_axis(grid.axis)
            return (None, None) if grid.name in given else plot_limits(shared)

        columns = {"variable": [grid.name for grid in grids], "kind": [grid.kind for grid in grids]}
        return pd.DataFrame({"label": job.model.label, **columns, "bulk": list(map(bulk, grids))})


def point_keys(names: Sequence[str], labels: Sequence[Any]) -> dict[str, Any]:
    """Return the columns ``variable`` and ``value`` for each variable's points in turn."""
    variables = objects(names).repeat(list(map(len, labels)))
    return {"variable": variables, "value": np.concatenate([objects([]), *labels])}


def stacked(parts: Sequence[Floats], width: int = 1) -> Floats:
    """Stack each variable's rows. A compared model may take none of the variables asked for."""
    return np.vstack([np.empty((0, width)), *(part.reshape(len(part), width) for part in parts)])


def in_groups(tables: Sequence[pd.DataFrame], labels: Sequence[Any]) -> pd.DataFrame:
    """Join one table per group, with a ``group`` column unless there are no groups."""
    if labels[0] is None:
        return tables[0]
    joined = pd.concat(tables, ignore_index=True)
    groups = objects(labels).repeat([len(table) for table in tables])
    position = joined.columns.get_loc("variable") + 1
    joined.insert(position, "group", pd.Series(groups).infer_objects())
    return joined


class MeanProfile(GridStrategy):
    """A profile that averages over rows.

    Parameters
    ----------
    groups : str, optional
        A column of the data: one curve for each of its levels, or of its quartiles.
    center : bool
        Shift each curve to start at zero.
    support : bool
        Also give the share of rows for which each point is plausible, given their other inputs.
    intervals : bool, optional
        Whether to add uncertainty bands from the model's draws. By default they are added if the
        explainer was given ``draws``; True also uses draws from a statsmodels fit.
    level : float
        The confidence level of the bands.
    """

    groups: Hashable | None = None
    center: bool = False
    support: bool = False
    intervals: bool | None = None
    level: float = Field(default=0.95, gt=0, lt=1)

    @abstractmethod
    def _means(self, job: Job, grids: Sequence[Grid]) -> list[Floats]:
        """Return each grid's curve, with shape (n_points, n_outputs)."""

    def _means_and_side_tables(
        self, job: Job, grids: Sequence[Grid]
    ) -> tuple[list[Floats], dict[str, pd.DataFrame]]:
        return self._means(job, grids), {}

    def compute(self, job: Job) -> Result:
        grids, groups = self._grids(job), split_rows(job, self.groups)
        n_points = sum(map(len, grids))
        job.require_room(n_points * len(groups), "These profiles", "Use fewer points or groups.")
        keys = point_keys([grid.name for grid in grids], [grid.labels for grid in grids])
        with progress.part(0.5 * self.support):
            plausible = self._support(job, grids) if self.support else {}
        tables, sides = [], []
        for label, rows in progress.each(groups, [len(rows) for _, rows in groups]):
            group_job = job.within(rows)
            with progress.part(0.05 if self._has_bands(job) else 1):
                means, side_tables = self._means_and_side_tables(group_job, grids)
            numbers = {"estimate": self._stacked(means, len(job.outputs))}
            numbers |= self._bands(group_job, grids, numbers["estimate"])
            if self.support:
                numbers["support"] = plausible.get(label, np.full((n_points, 1), np.nan))
            shares = [
                grid.shares if label is None else grid.shares_in(group_job.sample) for grid in grids
            ]
            tables.append(job.table(keys, numbers | {"share": stacked(shares)}))
            sides.append(side_tables)
        labels = [label for label, _ in groups]
        table = in_groups(tables, labels)
        self._add_notes(job, table)
        joined = {name: in_groups([side[name] for side in sides], labels) for name in sides[0]}
        axes = self._axes_table(job, grids)
        return job.result(table, ProfileResult, axes=axes, **joined, **self._shared_tables(job))

    def _support(self, job: Job, grids: Sequence[Grid]) -> dict[Any, Floats]:
        counted = job.counted()
        groups = split_rows(counted, self.groups)
        by_grid = support_of(counted, grids, [rows for _, rows in groups])
        return {label: stacked([s[i] for s in by_grid]) for i, (label, _) in enumerate(groups)}

    def _has_bands(self, job: Job) -> bool:
        return bool(job.model.draws) if self.intervals is None else self.intervals

    def _shared_tables(self, job: Job) -> dict[str, pd.DataFrame]:
        """Return side tables that do not depend on the groups."""
        return {}

    def _centred(self, curve: Floats) -> Floats:
        if not self.center or not len(curve):
            return curve
        first = np.isfinite(curve).argmax(axis=0)
        return np.asarray(curve - np.take_along_axis(curve, first[None], axis=0))

    def _stacked(self, curves: Sequence[Floats], width: int) -> Floats:
        return stacked([self._centred(curve) for curve in curves], width)

    def _bands(self, job: Job, grids: Sequence[Grid], estimate: Floats) -> dict[str, Floats]:
        if not self._has_bands(job):
            return {}
        if job.draws is None:
            job.notes.append("No bands: the model has no draws. Pass draws= to the Explainer.")
            return {}
        with progress.part(0.6 if job.sample.is_random else 1):
            drawn = self._stacked(self._means(job.draws, grids), job.draws.engine.n_outputs)
        replicates = [
            self._stacked(self._means(job.on(job.sample.reweighted(w)), grids), len(job.outputs))
            for w in progress.each(job.sample.replicates.T[1:])
        ]
        variance = sampling_variance(np.stack([estimate, *replicates], axis=-1))
        margin = half_width(self.level) * np.sqrt(np.square(job.spread(drawn)) + variance)
        is_share = job.model.predictor.quantity == "probability" and not self.center
        bounds = (0, 1) if is_share else (-np.inf, np.inf)
        sampled = " and the sampling error" * job.sample.is_random
        job.notes.append(f"{self.level:.0%} bands show the model's uncertainty{sampled}.")
        return {
            "lower": np.clip(estimate - margin, *bounds),
            "upper": np.clip(estimate + margin, *bounds),
        }

    def _add_notes(self, job: Job, table: pd.DataFrame) -> None:
        if self.groups is not None:
            job.notes.append("Each group's curve is averaged over that group's rows alone.")
        if self.center:
            job.notes.append("Each curve is shifted to start at zero.")
        if self.support:
            typical = (table["support"] * table["share"]).groupby(table["variable"], sort=False)
            mean = typical.sum(min_count=1) / table["share"].groupby(table["variable"]).sum()
            if len(low := mean.index[mean < 0.5]):
                job.notes.append(
                    f"Low support for {listing(low, 6)}: prefer 'accumulated' or 'apc'."
                )
            job.notes.append("A curve fades where few rows could plausibly take that value.")
