"""Observed against predicted means, along each input."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from explainers.core.intervals import IntervalStrategy
from explainers.core.job import Job
from explainers.core.scoring import exposure_of, with_observed
from explainers.core.strategy import JointStrategy, register_strategy
from explainers.data.arrays import Floats, Ints, Objects, objects
from explainers.data.dataset import Dataset
from explainers.data.grids import Grid, Spacing
from explainers.data.names import position_of
from explainers.engines import progress
from explainers.results import DiagnosticsResult, Result
from explainers.stats.residual_bins import Bins
from explainers.stats.residual_variance import implied_variance
from explainers.stats.sampler import Request
from explainers.stats.scores import rates
from explainers.stats.uncertainty import Estimate, half_width
from explainers.strategies.profiles.base import GridStrategy, point_keys
from explainers.strategies.quality.shift import shift_table

_PREDICTION, _OTHER_LEVELS = "prediction", "(other levels)"


@register_strategy
class Diagnostics(GridStrategy, IntervalStrategy, JointStrategy):
    """Mean observed and predicted values among the rows nearest to each grid point of an input.

    ``residual`` is ``observed`` minus ``estimate``, and ``n`` counts the rows. ``std_error`` is the
    residual's standard error if the model is right, from the variance that it implies, if any.
    ``actual`` and ``expected`` are the totals, and ``actual_over_expected`` is their ratio.
    For models on rows of their own, ``shift`` says how each variable differs from the first's.

    Parameters
    ----------
    variables : list, optional
        The columns to go along: by default the inputs of all compared models, but any column of
        the data will do. So will ``"prediction"``, which with an exposure is the predicted rate.
    level : float
        The probability that ``observed`` is between ``lower`` and ``upper`` if the model is right.

    Examples
    --------
    >>> diagnostics = explainer.model_diagnostics(variables="sex")
    >>> diagnostics.result["n"].tolist()
    [235, 207]
    """

    type: ClassVar[str] = "diagnostics"
    method: ClassVar[str] = "model_diagnostics"
    needs_response: ClassVar[bool] = True
    spacing: ClassVar[Spacing] = "bins"

    grid_points: int = Field(default=12, ge=2, le=10_000)
    n_rows: PositiveInt | None = 100_000

    def compute_by_group(self, jobs: Sequence[Job]) -> Result:
        is_asked = position_of(_PREDICTION, [*(self.variables or ()), *(self.grid or ())])
        if is_asked is not None and not any(_PREDICTION in job.dataset.table for job in jobs):
            models = [job.model.on(_with_prediction(job)) for job in jobs]
            peers = tuple(model.dataset for model in models)
            jobs = [replace(j, model=m, peers=peers) for j, m in zip(jobs, models, strict=True)]
        return super().compute_by_group(jobs)

    def compute_together(self, jobs: Sequence[Job]) -> Result:
        return DiagnosticsResult.concat([self._along(job, jobs[0]) for job in progress.each(jobs)])

    def _along(self, job: Job, first: Job) -> Result:
        scored, observed = with_observed(job)
        target = job.model.predictor.target
        if target.are_scores:
            raise ValueError(
                "Diagnostics need probabilities, or predictions on the scale of y, and this model "
                "gives only scores. Use model_profile() to see how they change."
            )
        with progress.part(0.7):
            predicted, sample = scored.engine.predict(), scored.sample
        # A model may be off along what it leaves out and a rival takes.
        inputs = [n for peer in job.peers for n in peer.inputs if n not in job.dataset.inputs]
        job = job.with_columns([*(self.variables or inputs), *(self.grid or ())])
        grids, residuals = self._grids(job), observed - predicted
        frame, exposure = job.dataset.rows(sample.positions), exposure_of(scored)
        columns = zip(observed.T, predicted.T, strict=True)
        variances = [self._variance(scored, *column) for column in columns]
        records, labels = [], []
        for grid in progress.each(grids):
            positions = grid.axis.positions(frame)
            cells, others = _cells(job, grid, positions)
            bins = Bins(cells, len(grid) + len(others), sample)
            estimate = bins.means(predicted)
            if target.kind == "quantile":
                residual, error = bins.quantiles(residuals, map(target.quantile, target.chosen))
            else:
                residual = bins.means(residuals)
                errors = map(bins.error, residuals.T, predicted.T, variances)
                error = np.column_stack(list(errors))
            record = {"estimate": estimate, "observed": estimate + residual, "residual": residual}
            record |= self._expected_range(target.kind, estimate, error, bins, variances)
            record |= {"std_error": error, "share": bins.mass[:, None], "n": bins.sizes[:, None]}
            estimates = {name: Estimate(values) for name, values in record.items()}
            if target.kind != "quantile":
                estimates |= bins.totals(observed, predicted, exposure)
            records.append(estimates)
            if self.groups is None and not job.model.has_own_rows:
                centres = _centres(grid, positions, sample.weights)
            else:
                # Other rows are compared bin by bin, so their bins must have the same places.
                axis = job.variables.shared_axis(grid.axis)
                shared = grid if grid.axis.has_levels else Grid.of(axis, grid.frame)
                centres = _centres(shared, *shared.axis.distribution[:2])
            labels.append(np.concatenate([centres, others]))
        numbers = {
            name: Estimate.stacked([record[name] for record in records], 1)
            for name in (records[0] if records else ("estimate", "share", "n"))
        }
        table = job.table(point_keys([grid.name for grid in grids], labels), numbers)
        table = table[table["share"] > 0].astype({"n": int}).reset_index(drop=True)
        parts = {"axes": self._axes_table(job, grids)}
        if job.model.rows_key != first.model.rows_key:
            parts["shift"] = shift_table(job, first, [grid.axis for grid in grids])
        return job.result(table, DiagnosticsResult, **parts)

    def _expected_range(
        self, kind: str, estimate: Floats, error: Floats, bins: Bins, variances: list[Any]
    ) -> dict[str, Floats]:
        z = half_width(self.level)
        lower, upper = estimate - z * error, estimate + z * error
        if kind == "mean and variance" or any(variance is None for variance in variances):
            return {"lower": lower, "upper": upper}
        # Rare events are skewed: one event where 0.1 are expected is three standard errors off,
        # yet not unusual. The Cornish-Fisher term widens that side by about half an event.
        is_count = kind == "count"
        skew = 1.0 if is_count else 1 - 2 * estimate
        shift = skew * (z**2 - 1) / 6 / np.maximum(bins.effective_sizes(), 1)[:, None]
        ends = lower + np.minimum(shift, 0), upper + np.maximum(shift, 0)
        return {
            "lower": np.maximum(ends[0], 0),
            "upper": np.minimum(ends[1], np.inf if is_count else 1),
        }

    def _variance(self, job: Job, observed: Floats, predicted: Floats) -> Floats | None:
        target = job.model.predictor.target
        if target.kind == "mean and variance":
            other = job.model.changed(target=replace(target, chosen=(1,)))
            return other.choice().engine(job.sample).predict()[:, 0]
        return implied_variance(target.kind, observed, predicted, job.sample)


def _with_prediction(job: Job) -> Dataset:
    """Return a model's data with its prediction, per unit of any exposure, as a further column."""
    if len(job.outputs) > 1:
        raise ValueError(
            f"{job.model.label} has {len(job.outputs)} outputs, so no single prediction to go "
            "along. Choose one with target_class=, or see model_performance()'s calibration."
        )
    whole = replace(job, engine=job.model.engine(Request(None)))
    column = np.full(len(job.dataset), np.nan)
    column[whole.sample.positions] = rates(whole.engine.predict()[:, 0], exposure_of(whole))
    if isinstance(exposure := job.model.predictor.offsets.exposure, str):
        job.notes.append(f"The bins of the prediction are per unit of {exposure}.")
    table = pd.DataFrame({**dict(job.dataset.table.items()), _PREDICTION: column}, copy=False)
    return replace(job.dataset, table=table)


def _cells(job: Job, grid: Grid, positions: Floats) -> tuple[Ints, Objects]:
    """Return each row's bin, and the label of a last one for levels too rare to have their own."""
    cells = grid.nearest(positions)
    if grid.note:  # It says that the rarer levels have no point.
        return np.where(cells < 0, len(grid), cells), objects([_OTHER_LEVELS])
    if (cells < 0).any():
        job.notes.append(f"{grid.name}: rows that are far from every grid point are left out.")
    return cells, objects([])


def _centres(grid: Grid, positions: Floats, weights: Floats) -> Objects:
    """Place each bin at its rows' mean, which in a long tail is far from the grid point."""
    if grid.axis.has_levels or len(grid.axis.distribution.positions) <= len(grid):
        return grid.labels
    cells = grid.nearest(positions)
    inside = cells >= 0
    mass, total = (
        np.bincount(cells[inside], (weights * x)[inside], len(grid)) for x in (1, positions)
    )
    centres = np.divide(total, mass, out=grid.positions.copy(), where=mass > 0)
    if grid.axis.kind == "date":
        # A mean of dates has a time of day, so the nearest date in the data stands for it.
        dates, is_mean = grid.axis.distribution.positions, (mass > 0) & np.isfinite(centres)
        centres[is_mean] = dates[np.searchsorted((dates[1:] + dates[:-1]) / 2, centres[is_mean])]
    return grid.axis.labels_at(centres)
