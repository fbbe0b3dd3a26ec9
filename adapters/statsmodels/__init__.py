"""The adapter for statsmodels' fits, from formulas or from arrays."""

from .adapter import StatsmodelsAdapter

__all__ = ["StatsmodelsAdapter"]
