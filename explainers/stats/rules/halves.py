"""Splitting the rows in two, and measuring a rule's rows on the half that did not choose it."""

from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.sample import Sample
from explainers.stats.uncertainty import half_width


class Mean(NamedTuple):
    """The weighted mean of each column of some values.

    Unlike an `Estimate` it has no replicates, but the skewness and the size of its own rows, which
    the interval of a small leaf needs.
    """

    value: Floats
    variance: Floats  #: of the mean
    skewness: Floats  #: of the mean
    size: float  #: the effective number of rows

    def margin(self, alpha: float) -> Floats:
        """Return the half-width of Student's interval, which misses with probability ``alpha``."""
        # This is only where a variance exists. Callers decide how many rows support a claim.
        if self.size < 2:
            return np.full_like(self.value, np.inf)
        return np.asarray(half_width(1 - alpha, self.size - 1) * np.sqrt(self.variance))

    def interval(self, alpha: float) -> tuple[Floats, Floats]:
        """Return Student's interval, longer on the side of a long tail (by Cornish and Fisher)."""
        margin = self.margin(alpha)
        if self.size < 2:
            return -margin, margin
        error = np.sqrt(self.variance)
        # The term for an estimated variance, (2 t² + 1) / 6. For a known one, as in the band of
        # the diagnostics, it is (z² - 1) / 6.
        shift = (
            self.skewness * (2 * margin**2 + self.variance) / (6 * np.where(error > 0, error, 1))
        )
        lower, upper = self.value - margin, self.value + margin
        return lower + np.minimum(shift, 0), upper + np.maximum(shift, 0)


class Half(NamedTuple):
    """About half of a sample's observations."""

    rows: Ints  #: in the sample
    weights: Floats
    counts: Floats  #: how many observations each row is

    def take(self, chosen: Bools | Ints) -> "Half":
        """Keep some rows, given by their places in this half."""
        return Half._make(field[chosen] for field in self)

    def where(self, is_kept: Bools) -> "Half":
        """Keep the rows that are marked; ``is_kept`` has an entry for each row of the sample."""
        return self.take(is_kept[self.rows])

    @property
    def squares(self) -> Floats:
        """What each row's variance adds to that of a weighted sum."""
        return np.asarray(self.weights**2 / self.counts)

    def mean(self, values: Floats) -> Mean:
        """Average ``values``, which has an entry for each row of the sample; NaN without rows."""
        if not len(self.rows):
            unknown = np.full(values.shape[1:], np.nan)
            return Mean(unknown, unknown, unknown, 0.0)
        shares, values = self.weights / self.weights.sum(), values[self.rows]
        mean, squares = shares @ values, shares**2 / self.counts
        size, centred = float(1 / squares.sum()), values - mean
        variance = squares @ centred**2 * size / max(size - 1, 1e-9)
        standard = centred / np.sqrt(np.where(variance > 0, variance, 1))
        skewness = (squares * shares / self.counts) @ (standard * standard * standard)
        return Mean(mean, variance, skewness, size)


class Halves(NamedTuple):
    """The rows on which rules are found, and those on which they are measured."""

    growing: Half
    held_out: Half

    @classmethod
    def of(cls, sample: Sample, rng: np.random.Generator) -> "Halves":
        """Split a sample at random. A row that counts many observations has some in each half."""
        counts = sample.draw.counts
        growing = (rng.permutation(len(counts)) % 2).astype(float)
        many = counts > 1
        growing[many] = rng.binomial(np.minimum(counts[many], 2.0**62).astype(np.int64), 0.5)

        def half(taken: Floats) -> Half:
            rows = np.flatnonzero(taken)
            return Half(rows, (sample.weights * taken / counts)[rows], taken[rows])

        return cls(half(growing), half(counts - growing))

    def mean(self, values: Floats, inside: Bools) -> Mean:
        """Return a leaf's held-out mean, with the larger of the two halves' variances.

        A small leaf's held-out rows may happen to miss a long tail that the other half shows.
        """
        grown, held = (half.where(inside).mean(values) for half in self)
        like_grown = grown.variance * grown.size / max(held.size, 1)
        return held._replace(variance=np.fmax(held.variance, like_grown))

    def r_squared(self, targets: Floats, leaves: list[Bools]) -> float:
        """Return the share of the held-out spread that the growing half's leaf means remove."""
        growing, (rows, weights, _) = self
        fitted = np.zeros_like(targets)
        for inside in leaves:
            fitted[inside] = growing.where(inside).mean(targets).value
        means = fitted[rows], self.held_out.mean(targets).value
        left, total = (np.sum(weights @ (targets[rows] - mean) ** 2) for mean in means)
        return float(1 - left / total) if total > 0 else np.nan
