"""Estimates with their replicates, from which errors of estimates and of differences follow."""

from statistics import NormalDist


def half_width(level: float) -> float:
    """Return the half-width of a two-sided normal interval, in standard errors."""
    return NormalDist().inv_cdf((1 + level) / 2)
