"""Observed against predicted means, along each input."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from explainers.core.intervals import IntervalStrategy
from explainers.core.job import Job
from explainers.core.scoring import exposure_of, with_observed
from explainers.core.strategy import register_strategy
from explainers.data.arrays import Floats, Ints, Objects, weighted_quantiles
from explainers.data.grids import Grid, Spacing
from explainers.data.sample import Sample
from explainers.engines import progress
from explainers.results import DiagnosticsResult, Result
from explainers.stats.residual_variance import implied_variance, pooled_squares
from explainers.stats.uncertainty import Estimate, cell_deviations, half_width
from explainers.strategies.profiles.base import GridStrategy, point_keys

_ENOUGH_ROWS = 50


@register_strategy
class Diagnostics(GridStrategy, IntervalStrategy):
    """Mean observed and predicted values among the rows nearest to each grid point of an input.

    ``residual`` is ``observed`` minus ``estimate``, and ``n`` counts the rows. ``std_error`` is the
    residual's standard error if the model is right, from the variance that it implies, if any.
    ``actual`` and ``expected`` are the totals, and ``actual_over_expected`` is their ratio.

    Parameters
    ----------
    variables : list, optional
        The columns to go along: by default all inputs, but any column of the data will do.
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

    def compute(self, job: Job) -> Result:
        scored, observed = with_observed(job)
        target = job.model.predictor.target
        if target.kind in ("score", "label score", "ranking", "hazard"):
            raise ValueError(
                "Diagnostics need probabilities, or predictions on the scale of y, and this model "
                "gives only scores. Use model_profile() to see how they change."
            )
        with progress.part(0.7):
            predicted, sample = scored.engine.predict(), scored.sample
        job = job.with_columns([*(self.variables or ()), *(self.grid or ())])
        grids, residuals = self._grids(job), observed - predicted
        frame, exposure = job.dataset.rows(sample.positions), exposure_of(scored)
        columns = zip(observed.T, predicted.T, strict=True)
        variances = [self._variance(scored, *column) for column in columns]
        records, labels = [], []
        for grid in progress.each(grids):
            positions = grid.axis.positions(frame)
            bins = _Bins(grid.nearest(positions), len(grid), sample)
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
                labels.append(_centres(grid, positions, sample.weights))
            else:
                # Other rows are compared bin by bin, so their bins must have the same places.
                axis = job.variables.shared_axis(grid.axis)
                shared = grid if grid.axis.has_levels else Grid.of(axis, grid.frame)
                labels.append(_centres(shared, *shared.axis.distribution[:2]))
        numbers = {
            name: Estimate.stacked([record[name] for record in records], 1)
            for name in (records[0] if records else ("estimate", "share", "n"))
        }
        table = job.table(point_keys([grid.name for grid in grids], labels), numbers)
        table = table[table["share"] > 0].astype({"n": int}).reset_index(drop=True)
        return job.result(table, DiagnosticsResult, axes=self._axes_table(job, grids))

    def _expected_range(
        self, kind: str, estimate: Floats, error: Floats, bins: "_Bins", variances: list[Any]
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


def _centres(grid: Grid, positions: Floats, weights: Floats) -> Objects:
    """Place each bin at its rows' mean, which in a long tail is far from the grid point."""
    if grid.axis.has_levels or len(grid.axis.distribution.positions) <= len(grid):
        return grid.labels
    cells = grid.nearest(positions)
    inside = cells >= 0
    mass, total = (
        np.bincount(cells[inside], (weights * x)[inside], len(grid)) for x in (1, positions)
    )
    return grid.axis.labels_at(np.divide(total, mass, out=grid.positions.copy(), where=mass > 0))


class _Bins:
    """The rows nearest to each point of a grid."""

    def __init__(self, cells: Ints, n_cells: int, sample: Sample) -> None:
        self.cells, self._n_cells, self._sample = cells, n_cells, sample
        self.mass = self._sums(sample.weights)
        self.sizes = np.round(self._sums(sample.draw.counts))
        self._divisor = np.where(self.mass > 0, self.mass, np.nan)
        #: What each row's variance adds to that of a weighted sum.
        self._squares = sample.weights**2 / sample.draw.counts

    def _sums(self, values: Floats) -> Floats:
        # The last cell gathers the rows that are off the grid.
        size = self._n_cells + 1
        return np.bincount(self.cells % size, values, size)[:-1].astype(float)

    def effective_sizes(self) -> Floats:
        return self.mass**2 / np.maximum(self._sums(self._squares), np.finfo(float).tiny)

    def means(self, values: Floats) -> Floats:
        weighted = values.T * self._sample.weights
        return np.column_stack([self._sums(column) / self._divisor for column in weighted])

    def totals(
        self, observed: Floats, predicted: Floats, exposure: Floats | float
    ) -> dict[str, Estimate]:
        """Return actual, expected and their ratio, and the residual with its replicates."""
        sample, total = self._sample, self.mass[:, None] * self._sample.draw.weights.sum()
        actual, expected = self.means(observed), self.means(predicted)
        ratio = actual / np.where((expected > 0) & (actual >= 0), expected, np.nan)
        shares = (sample.weights / self._divisor[self.cells])[:, None]

        def estimate(value: Floats, terms: Floats) -> Estimate:
            return Estimate(value, cell_deviations(shares * terms, self.cells, len(value), sample))

        residual, relative = actual - expected, observed - ratio[self.cells] * predicted
        columns = {
            "residual": estimate(residual, observed - predicted - residual[self.cells]),
            "actual": Estimate(total * actual),
            "expected": Estimate(total * expected),
            "actual_over_expected": estimate(ratio, relative / (expected + 0 * ratio)[self.cells]),
        }
        if isinstance(exposure, np.ndarray):
            columns["exposure"] = Estimate(total * self.means(exposure[:, None]))
        return columns

    def error(self, residuals: Floats, predicted: Floats, variances: Floats | None) -> Floats:
        """Return the standard error of each bin's mean residual."""
        chances = self._sample.draw.chances
        if variances is None:
            centred = residuals - np.append(self.means(residuals[:, None]), 0)[self.cells]
            sizes = np.append(self.effective_sizes(), 1)[self.cells]
            within_bin = centred**2 * sizes / np.maximum(sizes - 1, 1e-9)
            pooled = pooled_squares(residuals, predicted, self._sample)
            # A small bin's variance is noisy, so it is shrunk to that of similar predictions.
            trust = np.clip((sizes - 1) / _ENOUGH_ROWS, 0, 1) ** 2
            variances = trust * within_bin + (1 - trust) * pooled
        elif self._is_oversampled(residuals**2, variances):
            variances = chances * variances + (1 - chances) * residuals**2
        return np.asarray(np.sqrt(self._sums(self._squares * variances)) / self._divisor)

    def _is_oversampled(self, squares: Floats, variances: Floats) -> bool:
        """Tell whether rows with large residuals, such as rare events, were oversampled."""
        weights = self._squares * (1 - self._sample.draw.chances)
        return bool(weights @ squares < 0.5 * (weights @ variances))

    def quantiles(self, residuals: Floats, levels: Iterable[float]) -> tuple[Floats, Floats]:
        """Return each bin's quantile of the residuals, and its standard error."""
        quantiles, errors = np.full((2, self._n_cells, residuals.shape[1]), np.nan)
        weights, sizes = self._sample.weights, self.effective_sizes()
        for output, level in enumerate(levels):
            for cell in np.flatnonzero(self.mass):
                rows, margin = self.cells == cell, 2 * np.sqrt(level * (1 - level) / sizes[cell])
                shares = np.clip(level + np.array([-margin, margin]), 0, 1)
                # For a small bin, the density of the residuals is estimated from all rows.
                near = rows if sizes[cell] * min(level, 1 - level) > 10 else slice(None)
                low, high = weighted_quantiles(residuals[near, output], weights[near], shares)
                at = weighted_quantiles(residuals[rows, output], weights[rows], np.array([level]))
                quantiles[cell, output], errors[cell, output] = at[0], (high - low) / 4
        return quantiles, errors
