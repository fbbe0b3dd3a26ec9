"""Means of residuals in bins of rows, and their errors."""

from collections.abc import Iterable

import numpy as np

from explainers.data.arrays import Floats, Ints, weighted_quantiles
from explainers.data.sample import Sample
from explainers.stats.residual_variance import pooled_squares
from explainers.stats.uncertainty import Estimate, cell_deviations

#: From about this many rows, a bin's own variance is used without shrinking.
_ENOUGH_ROWS = 50
#: With heavy tails, it takes this many rows for each unit of excess kurtosis.
_ROWS_PER_KURTOSIS = 200


class Bins:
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
        """Return the number of equally weighted rows that each bin is worth (Kish)."""
        return self.mass**2 / np.maximum(self._sums(self._squares), np.finfo(float).tiny)

    def means(self, values: Floats) -> Floats:
        """Average each column of ``values`` in each bin; NaN in an empty one."""
        weighted = values.T * self._sample.weights
        return np.column_stack([self._sums(column) / self._divisor for column in weighted])

    def totals(
        self, observed: Floats, predicted: Floats, exposure: Floats | float
    ) -> dict[str, Estimate]:
        """Return actual and expected, and with replicates their ratio and the residual."""
        sample, total = self._sample, self.mass[:, None] * self._sample.draw.weights.sum()
        actual, expected = self.means(observed), self.means(predicted)
        ratio = actual / np.where((expected > 0) & (actual >= 0), expected, np.nan)
        shares = (sample.weights / self._divisor[self.cells])[:, None]

        def estimate(value: Floats, terms: Floats) -> Estimate:
            return Estimate(value, cell_deviations(shares * terms, self.cells, len(value), sample))

        residual, relative = actual - expected, observed - ratio[self.cells] * predicted
        # Where there is no ratio, a NaN keeps an expected value of zero from being divided by.
        divisor = np.where(np.isfinite(ratio), expected, np.nan)
        columns = {
            "residual": estimate(residual, observed - predicted - residual[self.cells]),
            "actual": Estimate(total * actual),
            "expected": Estimate(total * expected),
            "actual_over_expected": estimate(ratio, relative / divisor[self.cells]),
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
            # With heavy tails, a bin that lacks a large residual has too little spread of its own,
            # and one that has it has more than its like. Either would look like a bias.
            is_rough = sizes < _ROWS_PER_KURTOSIS * self._excess_kurtosis(residuals, pooled)
            if is_rough.any():
                own, like = (
                    np.append(self._sums(self._squares * x), 0) for x in (within_bin, pooled)
                )
                larger = np.where((own > like)[self.cells], within_bin, pooled)
                variances = np.where(is_rough, larger, variances)
        elif self._is_oversampled(residuals**2, variances):
            variances = chances * variances + (1 - chances) * residuals**2
        return np.asarray(np.sqrt(self._sums(self._squares * variances)) / self._divisor)

    def _excess_kurtosis(self, residuals: Floats, variances: Floats) -> float:
        """Return how far the kurtosis is beyond what normal residuals may show, about 4."""
        squares = residuals**2 / np.where(variances > 0, variances, 1)
        return float(np.average(squares**2, weights=self._sample.weights)) - 4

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
