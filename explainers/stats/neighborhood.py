"""The values that each input takes near an observation, and their chances."""

from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats, weighted_quantiles
from explainers.data.axes import Distribution

#: The most other levels that an input takes: the most frequent ones.
MAX_OTHER_LEVELS = 20
#: How often an input leaves its level. The kernel moves a number with two values as often.
_LEAVES = 5 / 16
_OFFSETS = (np.arange(64) + 0.5) / 32 - 1
_KERNEL = 1 - _OFFSETS**2
_DECILE_MIDDLES = (np.arange(10) + 0.5) / 10


class Nearby(NamedTuple):
    """One input near one observation. Choice 0 is its own value, and the others are ``positions``.

    Attributes
    ----------
    positions : ndarray of shape (n_others,)
        Values that the data holds, along the input's axis.
    chances : ndarray of shape (1 + n_others,)
    design : ndarray of shape (1 + n_others, n_terms)
        Each choice's regressors: its distance in steps, or -1 in the column of its level.
    mixture : ndarray of shape (n_terms,)
        Turns the terms' coefficients into the effect of one step.
    step : float
        How far the values reach on either side, and 1 for levels.
    """

    positions: Floats
    chances: Floats
    design: Floats
    mixture: Floats
    step: float
    has_levels: bool


def near_number(distribution: Distribution, own: float, span: float) -> Nearby:
    """Spread a number evenly about ``own``, by Epanechnikov's kernel, on values of the data.

    The window ends where one side has passed ``span / 2`` of the other values. So it is narrow
    where the data is dense, and no outlier or long tail can widen it. Being symmetric, it leaves
    the slope unbiased by curvature.
    """
    values, shares, _ = distribution
    if not np.isfinite(own):
        if not len(values):
            return _among_levels(values, shares)
        deciles = weighted_quantiles(values, shares, _DECILE_MIDDLES)
        distinct, counts = np.unique(deciles, return_counts=True)
        return _among_levels(distinct, counts.astype(float))
    below, above = np.searchsorted(values, own), np.searchsorted(values, own, "right")
    sides = [(values[:below][::-1], shares[:below][::-1]), (values[above:], shares[above:])]
    wanted = (span / 2 - 1e-12) * sum(side.sum() for _, side in sides)
    ends = [side[np.searchsorted(np.cumsum(mass), wanted) :][:1] for side, mass in sides]
    reach = np.abs(np.concatenate(ends) - own).min(initial=np.inf)
    if reach == np.inf:
        return _among_levels(values[:0], shares[:0])._replace(has_levels=False)
    inside = np.union1d(values[np.abs(values - own) <= reach], [own])
    distances = (inside - own) / reach
    is_in_range = ((min(values[0], own) - own) / reach <= _OFFSETS) & (
        (max(values[-1], own) - own) / reach >= _OFFSETS
    )
    nearest = np.searchsorted((distances[1:] + distances[:-1]) / 2, _OFFSETS[is_in_range])
    chances = np.bincount(nearest, _KERNEL[is_in_range], len(inside))
    others = np.flatnonzero((chances > 0) & (inside != own))
    chances = np.append(chances[inside == own], chances[others])
    step = float(f"{reach:.2g}")
    design = np.append(0, inside[others] - own)[:, None] / step
    return Nearby(inside[others], chances / chances.sum(), design, np.ones(1), step, False)


def near_level(distribution: Distribution, own: float, is_missing: bool) -> Nearby:
    """Let an input take its other levels; a missing value is one of them."""
    levels, shares, missing_share = distribution
    if missing_share > 0 and not is_missing:
        levels, shares = np.append(levels, np.nan), np.append(shares, missing_share)
    levels, shares = levels[levels != own], shares[levels != own]
    kept = np.sort(np.argsort(-shares.round(12), kind="stable")[:MAX_OTHER_LEVELS])
    return _among_levels(levels[kept], shares[kept])


def _among_levels(levels: Floats, shares: Floats) -> Nearby:
    count = len(levels)
    design = np.vstack([np.zeros(count), -np.eye(count)])
    if not count:
        return Nearby(levels, np.ones(1), design, np.empty(0), 1.0, True)
    shares = shares / shares.sum()
    # A rare level is drawn more often than it occurs, so that its own term can be estimated.
    chances = np.maximum(shares, 0.5 / count)
    chances = np.append(1 - _LEAVES, _LEAVES * chances / chances.sum())
    return Nearby(levels, chances, design, shares, 1.0, True)
