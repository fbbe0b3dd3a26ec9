"""Estimates with their replicates, from which the errors of estimates and of differences follow.

A row's influence is the derivative of an estimate by the log of the row's weight. Signed sums of
influences over clusters of rows are what a jackknife of those clusters would give, without
computing anything again. Estimates on the same rows share the clusters, and so their covariance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.data.sample import REPLICATE_SCALE, Sample

#: The number of replicates for the rows. A difference's error is then right to about 4%.
N_CLUSTERS = 256


def half_width(level: float, freedom: float = np.inf) -> float:
    """Return the half-width of a two-sided normal or t interval, in standard errors."""
    if freedom == np.inf:
        return NormalDist().inv_cdf((1 + level) / 2)
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


def alpha_per_look(level: float, n_looks: int) -> float:
    """Return the p-value below which one of several looks is beyond chance (Bonferroni)."""
    return (1 - level) / max(n_looks, 1)


@dataclass(frozen=True)
class Estimate:
    """Estimates of any shape, with replicates along one further, last axis.

    Attributes
    ----------
    value : ndarray
    deviations : ndarray, optional
        How other rows would change the value. Their squares sum to its variance.
    draws : ndarray, optional
        The value under each of the model's draws.
    freedom : float
        The degrees of freedom of the fit's t distribution. It then serves for the whole error.
    """

    value: Floats
    deviations: Floats | None = None
    draws: Floats | None = None
    freedom: float = np.inf

    @classmethod
    def stacked(cls, estimates: Sequence["Estimate"], width: int) -> "Estimate":
        """Join estimates of shape (n, width), which must have the same kinds of replicate."""
        if not estimates:
            return cls(np.empty((0, width)))
        parts: Any = zip(*((e.value, e.deviations, e.draws) for e in estimates), strict=True)
        value, deviations, draws = (None if x[0] is None else np.concatenate(x) for x in parts)
        return cls(np.asarray(value), deviations, draws, estimates[0].freedom)

    def map(self, function: Callable[[Floats], Floats]) -> "Estimate":
        """Apply a linear function of the leading axes, such as choosing or subtracting rows."""
        rows, draws = (None if x is None else function(x) for x in (self.deviations, self.draws))
        return Estimate(function(self.value), rows, draws, self.freedom)

    def with_draws(self, drawn: Floats | None, freedom: float = np.inf) -> "Estimate":
        """Add what an engine of draws answered: all outputs of one draw, then the next's."""
        if drawn is None:
            return self
        n_outputs = self.value.shape[-1]
        by_draw = drawn.reshape(len(drawn), drawn.shape[-1] // n_outputs, n_outputs)
        return replace(self, draws=by_draw.swapaxes(1, 2), freedom=freedom)

    @property
    def row_variance(self) -> Floats:
        """The part of the variance that comes from the rows."""
        if self.deviations is None:
            return np.zeros_like(self.value)
        return np.asarray(np.square(self.deviations).sum(axis=-1))

    @property
    def draw_deviations(self) -> Floats | None:
        """The draws around their mean, scaled so that their squares sum to their variance."""
        if self.draws is None:
            return None
        centred = self.draws - self.draws.mean(axis=-1, keepdims=True)
        return np.asarray(centred / np.sqrt(self.draws.shape[-1] - 1))

    @property
    def std_error(self) -> Floats:
        """The standard error; NaN without replicates."""
        if self.deviations is None and self.draws is None:
            return np.full_like(self.value, np.nan)
        of_fit = 0 if self.draws is None else self.draws.var(axis=-1, ddof=1)
        return np.asarray(np.sqrt(self.row_variance + of_fit))

    def interval(self, level: float) -> dict[str, Floats]:
        """Return the columns ``std_error``, ``lower`` and ``upper`` of a symmetric interval."""
        error = self.std_error
        margin = half_width(level, self.freedom) * error
        return {"std_error": error, "lower": self.value - margin, "upper": self.value + margin}


def summing(groups: Ints, count: int, factors: Floats | None = None) -> Any:
    """Return the sparse matrix that sums rows by their group, each times its factor."""
    from scipy import sparse

    factors = np.ones(len(groups)) if factors is None else factors
    return sparse.coo_array((factors, (groups, np.arange(len(groups)))), (count, len(groups)))


def scaled_to(deviations: Floats, variance: Floats) -> Floats:
    """Scale deviations to a variance that is known more precisely than they give it."""
    squares = np.square(deviations).sum(axis=-1)
    return np.asarray(deviations * np.sqrt(variance / np.where(squares > 0, squares, 1))[..., None])


def row_deviations(influences: Floats, sample: Sample, holds_rows: bool = False) -> Floats:
    """Turn influences of shape (n_rows, ...) into the deviations of an `Estimate`.

    They cover the drawing of the data from its population, and of the sample from the data. With
    ``holds_rows``, only the second.
    """
    flat, draw = influences.reshape(len(sample), -1), sample.draw
    if holds_rows or sample.draw.is_calibrated:
        # Only the sample's own replicates know what calibration gained.
        parts = [flat.T @ draw.replicate_changes * REPLICATE_SCALE]
        if not holds_rows:
            factors = sample.random_signs(draw.serials) * np.sqrt(draw.chances / draw.counts)
            parts.append(_clustered(flat, draw.serials, factors, draw.counts.sum()))
        deviations = np.hstack(parts)
    else:
        deviations = _clustered(flat, *sample.units, draw.counts.sum())
    return deviations.reshape(*influences.shape[1:], deviations.shape[-1])


def _clustered(influences: Floats, units: Ints, factors: Floats, n_rows: float) -> Floats:
    """Sum by cluster, and scale to the exact variance, which is the sum over independent units."""
    numbers, distinct = pd.factorize(units)
    by_unit = _summed(influences, numbers, len(distinct), factors)
    # Influences are measured from the estimate, which has used up one row's worth of freedom.
    variance = np.einsum("ij,ij->j", by_unit, by_unit) * (
        n_rows / (n_rows - 1) if n_rows > 1 else np.nan
    )
    return scaled_to(_summed(by_unit, distinct % N_CLUSTERS, N_CLUSTERS).T, variance)


def _summed(values: Floats, groups: Ints, count: int, factors: Floats | None = None) -> Floats:
    """Apply `summing`. For one column, building the matrix would take most of the time."""
    if values.shape[1] != 1:
        return np.asarray(summing(groups, count, factors) @ values)
    terms = values[:, 0] if factors is None else values[:, 0] * factors
    return np.asarray(np.bincount(groups, terms, count)[:, None], dtype=float)


def cell_deviations(influences: Floats, cells: Ints, n_cells: int, sample: Sample) -> Floats:
    """Do as `row_deviations` where each row counts toward one cell at most, or with -1 none.

    ``influences`` has shape (n_rows, n_outputs), and the answer (n_cells, n_outputs, n_clusters).
    """
    clusters, inside = sample.clusters(N_CLUSTERS), cells >= 0
    slots = (cells * N_CLUSTERS + clusters.numbers)[inside]
    terms = (influences * clusters.signs[:, None])[inside].T
    sums = np.array([np.bincount(slots, output, n_cells * N_CLUSTERS) for output in terms], float)
    return sums.reshape(len(terms), n_cells, N_CLUSTERS).swapaxes(0, 1)


def wilson(share: Floats, size: Floats, level: float) -> tuple[Floats, Floats]:
    """Return Wilson's interval for a share of ``size`` rows, which holds for small counts too."""
    z = half_width(level)
    size = np.where(size > 0, size, np.nan)
    centre, divisor = share + z**2 / (2 * size), 1 + z**2 / size
    margin = z * np.sqrt(np.maximum(share * (1 - share), 0) / size + z**2 / (4 * size**2))
    lower, upper = (centre - margin) / divisor, (centre + margin) / divisor
    return np.clip(lower, 0, share), np.clip(upper, share, 1)


def bounded_interval(
    value: float, error: float, size: float, bounds: tuple[float, float], level: float
) -> tuple[float, float]:
    """Return an interval that respects the bounds of a quantity, and so its skew.

    Between two bounds it is Wilson's, for the number of rows that gives this standard error, or
    for ``size`` rows at a bound, where there is no error to go by. Beside one bound it is normal
    on the log of the distance from it.
    """
    low, high = bounds
    if np.isfinite(high - low):
        share, spread = np.clip((value - low) / (high - low), 0, 1), error / (high - low)
        is_inside = min(share, 1 - share) > 1e-12 and spread > 1e-12
        ends = wilson(
            share, np.asarray(share * (1 - share) / spread**2 if is_inside else size), level
        )
        return float(low + ends[0] * (high - low)), float(low + ends[1] * (high - low))
    margin, bound = half_width(level) * error, low if np.isfinite(low) else high
    if not np.isfinite(bound) or value == bound:
        return value - margin, value + margin
    factor = np.exp(min(margin / abs(value - bound), 700))
    first, second = bound + (value - bound) / factor, bound + (value - bound) * factor
    return (first, second) if bound == low else (second, first)


def two_sided_p(z: Floats, freedom: float | Floats = np.inf) -> Floats:
    """Return the p-value of a normal or t statistic."""
    from scipy.special import ndtr, stdtr

    tail = np.where(np.isinf(freedom), ndtr(-np.abs(z)), stdtr(freedom, -np.abs(z)))
    return np.asarray(2 * tail)


def joint_p_value(estimate: Estimate, freedom: int) -> float:
    """Test that all of a vector of estimates are zero, leaving out those that are unknown.

    This is Hotelling's test, for a covariance that is estimated with ``freedom`` degrees of
    freedom. It claims no more than the F test of a fit that has a t distribution.
    """
    from scipy.special import fdtrc

    known = np.isfinite(estimate.value) & np.isfinite(estimate.std_error)
    estimate, size = estimate.map(lambda x: x[known]), int(known.sum())
    if not 0 < size <= min(freedom, estimate.freedom):
        return np.nan
    if not estimate.value.any():
        return 1.0
    covariance = np.zeros((size, size)) if estimate.draws is None else np.cov(estimate.draws)
    if estimate.deviations is not None:
        covariance = covariance + estimate.deviations @ estimate.deviations.T
    # Contrasts that are the same in every row have no error, and are then surely not zero.
    covariance = covariance + 1e-12 * np.square(estimate.value).max() * np.eye(size)
    square = estimate.value @ np.linalg.solve(covariance, estimate.value)
    if size == 1:
        return float(two_sided_p(np.sqrt(square), estimate.freedom))
    left = freedom - size + 1
    of_fit = 0 if estimate.freedom == np.inf else fdtrc(size, estimate.freedom, square / size)
    return float(max(fdtrc(size, left, square * left / (freedom * size)), of_fit))
