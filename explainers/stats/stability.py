"""How far one variable's distribution differs between two sets of rows."""

from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints, weighted_quantiles

_BINS, _ROWS_PER_BIN = 10, 10
#: The rows that a bin must expect from the smaller set, as is usual for a chi-squared test.
_LEAST_EXPECTED = 5


class Rows(NamedTuple):
    """One set's values of a variable."""

    positions: Floats  #: NaN where the value is missing
    shares: Floats  #: the weights, which add up to one
    size: float  #: the effective number of rows


class Shift(NamedTuple):
    """How the second set differs from the first."""

    psi: float  #: the population stability index
    outside: float  #: the share of its rows beyond the first's range, or with a level new to it
    p_value: float  #: for the hypothesis that both are drawn from one population


def shift_between(first: Rows, second: Rows, has_levels: bool) -> Shift:
    """Compare two sets in the first's deciles, or by level. Missing values are a bin."""
    from scipy.special import chdtrc

    sets, smaller = (first, second), min(first.size, second.size)
    cells = _cells(first, second, has_levels, int(np.clip(smaller // _ROWS_PER_BIN, 2, _BINS)))
    sides = zip(sets, np.split(cells, [len(first.shares)]), strict=True)
    shares = np.array([np.bincount(own, rows.shares, cells.max() + 1) for rows, own in sides])
    sizes = np.array([first.size, second.size])
    # Thin bins would add only noise to the index, so they count as one.
    is_thin = sizes @ shares / sizes.sum() * smaller < _LEAST_EXPECTED
    shares = np.column_stack([shares[:, ~is_thin], shares[:, is_thin].sum(axis=1)])
    shares = shares[:, shares.any(axis=0)]
    # An empty bin would make the index infinite, so it gets half a row of the larger set.
    before, after = np.where(shares > 0, shares, np.minimum(0.5 / sizes.max(), shares.max(axis=0)))
    psi = (after - before) @ np.log(after / before)
    pooled = sizes @ shares / sizes.sum()
    is_tested = pooled * smaller >= _LEAST_EXPECTED
    squares = np.square(shares[1] - shares[0])[is_tested] / pooled[is_tested]
    in_bins = chdtrc(max(shares.shape[1] - 1, 1), squares.sum() / (1 / sizes).sum())
    outside, beyond = _outside(first, second, has_levels)
    # Two tests were looked at, so the smaller p-value is doubled (Bonferroni).
    return Shift(float(psi), outside, float(min(2 * min(in_bins, beyond), 1)))


def _cells(first: Rows, second: Rows, has_levels: bool, n_bins: int) -> Ints:
    both, is_known = np.append(first.positions, second.positions), ~np.isnan(first.positions)
    known = first.positions[is_known]
    if has_levels or len(np.unique(known)) <= _BINS:
        return np.unique(both, return_inverse=True)[1]
    edges = weighted_quantiles(known, first.shares[is_known], np.arange(1, n_bins) / n_bins)
    return np.where(np.isnan(both), n_bins, np.searchsorted(edges, both))


def _outside(first: Rows, second: Rows, has_levels: bool) -> tuple[float, float]:
    """Return the share of the second's rows that are outside the first's, and its p-value."""
    from scipy.special import betainc

    values, counts = np.unique(first.positions[~np.isnan(first.positions)], return_counts=True)
    if has_levels or not len(values):
        is_outside = ~np.isin(second.positions, values) & ~np.isnan(second.positions)
    else:
        is_outside = (second.positions < values[0]) | (second.positions > values[-1])
    share = float(second.shares @ is_outside)
    if not share:
        return 0.0, 1.0
    # By chance, as many are outside as would be of the first's own rows, each against the rest:
    # the two ends of a range, or the levels seen once. The binomial test allows twice that rate.
    alone = 1 + np.count_nonzero(counts == 1) if has_levels else 2
    sizes = [min(rows.size, len(rows.shares)) for rows in (first, second)]
    return share, float(betainc(share * sizes[1], alone + 1, 2 / (2 + sizes[0] / sizes[1])))
