"""What the profiles that average over rows share: groups, support and intervals."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from explainers.core.intervals import IntervalStrategy, Sources
from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats
from explainers.data.grids import Grid
from explainers.data.names import listing
from explainers.engines import progress
from explainers.results import ProfileResult, Result
from explainers.results.joining import in_groups
from explainers.stats.uncertainty import N_CLUSTERS, Estimate, row_deviations
from explainers.strategies.profiles.base import GridStrategy, point_keys, stacked
from explainers.strategies.profiles.few_rows import FEW_ROWS_NOTE, are_few
from explainers.strategies.profiles.support import support_of

#: The most values of single rows that a profile holds at once.
MAX_CURVE_VALUES = 50_000_000


def require_few_values(n_values: int, what: str, options: str) -> None:
    """Raise if there would be too many values of single rows, and name the options to lower."""
    if n_values > MAX_CURVE_VALUES:
        raise ValueError(
            f"{what} would hold {n_values:,} values, and the limit is {MAX_CURVE_VALUES:,}. "
            f"Lower {options}."
        )


class Curve(NamedTuple):
    """A profile along one grid."""

    mean: Floats  #: (n_points, n_outputs)
    influences: Floats | None = None  #: (n_rows, n_points, n_outputs), if they were asked for
    individual: Floats | None = None  #: (n_points, n_kept_rows, n_outputs) the ICE curves
    is_thin: Bools | bool = False  #: (n_points,) which points rest on only a few of the rows


class MeanProfile(GridStrategy, IntervalStrategy):
    """A profile that averages over rows.

    Parameters
    ----------
    center : bool
        Shift each curve to start at zero.
    support : bool
        Also give the share of rows for which each point is plausible, given their other inputs.
        That is judged on at least 2,000 rows, which are drawn as for APC.
    intervals : bool, "rows", "fit" or "both", optional
        What the bands cover: the drawing of the rows, the model's fit (from its draws, with the
        rows held fixed), or both. True is the fit, and the rows if there are no draws or curves
        are over different rows, as with ``groups``. By default, True if the explainer was given
        ``draws``.
    """

    splits_groups: ClassVar[bool] = True
    #: Whether each point is a mean of predictions, and so stays within their bounds.
    is_mean: ClassVar[bool] = True

    center: bool = False
    support: bool = False
    intervals: bool | Sources | None = None

    @abstractmethod
    def _curves(self, job: Job, grids: Sequence[Grid], by_row: bool) -> Iterator[Curve]:
        """Yield each grid's curve; if ``by_row``, with the rows' influences."""

    def _side_tables(
        self, job: Job, grids: Sequence[Grid], individual: Sequence[Floats | None]
    ) -> dict[str, pd.DataFrame]:
        """Return one group's side tables."""
        return {}

    def _shared_tables(self, job: Job) -> dict[str, pd.DataFrame]:
        """Return side tables that do not depend on the groups."""
        return {}

    def compute(self, job: Job) -> Result:
        grids, groups = self._grids(job), job.groups()
        n_points, (covers_rows, covers_fit) = sum(map(len, grids)), self._coverage(job)
        # A point's replicates take the room of several rows of the table.
        cost = 1 + covers_rows * N_CLUSTERS // 16
        job.require_room(
            n_points * len(groups) * cost, "These profiles", "Use fewer points or groups."
        )
        keys = point_keys([grid.name for grid in grids], [grid.labels for grid in grids])
        with progress.part(0.5 * self.support):
            plausible = self._support(job, grids) if self.support else {}
        tables, sides = [], []
        for label, rows in progress.each(groups, [len(rows) for _, rows in groups]):
            group_job = job.within(rows)
            estimate, individual = self._estimate(group_job, grids, covers_rows, covers_fit)
            numbers: dict[str, Any] = {"estimate": estimate}
            numbers |= self._bands(job, estimate) if covers_rows or covers_fit else {}
            if self.support:
                numbers["support"] = plausible.get(label, np.full((n_points, 1), np.nan))
            shares = [
                grid.shares if label is None else grid.shares_in(group_job.sample) for grid in grids
            ]
            tables.append(job.table(keys, numbers | {"share": stacked(shares)}))
            sides.append(self._side_tables(group_job, grids, individual))
        labels = [label for label, _ in groups]
        table = in_groups(tables, labels)
        self._add_notes(job, table)
        joined = {name: in_groups([side[name] for side in sides], labels) for name in sides[0]}
        axes = self._axes_table(job, grids)
        return job.result(table, ProfileResult, axes=axes, **joined, **self._shared_tables(job))

    def _coverage(self, job: Job) -> tuple[bool, bool]:
        """Tell whether the bands cover the rows, and whether the fit."""
        intervals = bool(job.model.draws) if self.intervals is None else self.intervals
        # Curves over different rows differ by chance even for one fit, so there the rows count.
        differ = self.groups is not None or job.model.has_own_rows
        fit = self._draws_for(job, intervals) is not None
        rows = intervals in ("rows", "both") or (intervals is True and (differ or not fit))
        if rows or fit:
            self._note_coverage(job, rows, fit)
        if intervals is True and not fit:
            job.notes.append(
                "The model's own uncertainty is not known. In Python, pass draws= to the Explainer."
            )
        return rows, fit

    def _estimate(
        self, job: Job, grids: Sequence[Grid], covers_rows: bool, covers_fit: bool
    ) -> tuple[Estimate, list[Floats | None]]:
        """Return all curves, one after the other, and each grid's ICE curves."""
        by_row = covers_rows or (covers_fit and job.sample.is_random)
        n_values = by_row * len(job.sample) * max(map(len, grids), default=0) * len(job.outputs)
        require_few_values(n_values, "The rows' curves behind these bands", "n_rows or grid_points")
        estimates, individual = [], []
        has_few_rows = covers_rows and are_few(job.sample.weights, job.sample.draw.counts)
        with progress.part(0.05 if covers_fit else 1):
            for mean, influences, ice, is_thin in self._curves(job, grids, by_row):
                if influences is not None:
                    influences = row_deviations(influences, job.sample, not covers_rows)
                    is_few = is_thin | np.full(len(mean), has_few_rows)
                    if covers_rows and is_few.any():
                        influences[is_few] = np.nan
                        job.notes.append(FEW_ROWS_NOTE)
                estimates.append(Estimate(mean, influences))
                individual.append(ice)
        if covers_fit and job.draws is not None:
            drawn = self._curves(job.draws, grids, False)
            pairs, freedom = zip(estimates, drawn, strict=True), job.model.degrees_of_freedom
            estimates = [e.with_draws(c.mean, freedom) for e, c in pairs]
        centred = [e.map(partial(self._centred, of=e.value)) for e in estimates]
        return Estimate.stacked(centred, len(job.outputs)), individual

    def _bands(self, job: Job, estimate: Estimate) -> dict[str, Floats]:
        is_share = (
            job.model.predictor.quantity == "probability" and self.is_mean and not self.center
        )
        bounds, interval = (0, 1) if is_share else (-np.inf, np.inf), estimate.interval(self.level)
        return interval | {end: np.clip(interval[end], *bounds) for end in ("lower", "upper")}

    def _support(self, job: Job, grids: Sequence[Grid]) -> dict[Any, Floats]:
        job = job.on_neighbors(self.n_rows)
        groups = job.groups()
        by_grid = support_of(job, grids, [rows for _, rows in groups])
        return {label: stacked([s[i] for s in by_grid]) for i, (label, _) in enumerate(groups)}

    def _centred(self, curve: Floats, of: Floats | None = None) -> Floats:
        """Subtract the first point that has a value, in ``of`` if this is a replicate of that."""
        if not self.center or not len(curve):
            return curve
        values = curve if of is None else of
        return np.asarray(
            curve - curve[np.isfinite(values).reshape(len(curve), -1).any(axis=1).argmax()]
        )

    def _add_notes(self, job: Job, table: pd.DataFrame) -> None:
        if self.groups is not None:
            job.notes.append("Each group's curve is averaged over that group's rows alone.")
        if self.center:
            job.notes.append("Each curve is shifted to start at zero.")
        elif (
            not self.is_mean
            and job.model.predictor.quantity == "probability"
            and (table["estimate"].sub(0.5).abs() > 0.5).any()
        ):
            job.notes.append(
                "The curve adds up changes in different rows, so it can leave the range of a "
                "probability. Read its rises and falls, and not its height."
            )
        if self.support:
            typical = (table["support"] * table["share"]).groupby(table["variable"], sort=False)
            mean = typical.sum(min_count=1) / table["share"].groupby(table["variable"]).sum()
            # The other profiles keep rows near their own values.
            if self.type == "partial" and len(low := mean.index[mean < 0.5]):
                job.notes.append(
                    f"In Python, prefer 'accumulated' or 'apc' for {listing(low, 6)}, where "
                    "support is low."
                )
            job.notes.append("A curve is thin where few rows could plausibly take that value.")
