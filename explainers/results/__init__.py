"""Immutable tables, which know how to plot, merge and export themselves."""

from explainers.results.attributions import BreakDownResult, ShapleyResult
from explainers.results.comparisons import ComparisonsResult
from explainers.results.info import Info
from explainers.results.model_quality import (
    DiagnosticsResult,
    ImportanceResult,
    InteractionsResult,
    PerformanceResult,
)
from explainers.results.profiles import ComparisonCurveResult, ProfileResult
from explainers.results.result import Result

__all__ = [
    "BreakDownResult",
    "ComparisonCurveResult",
    "ComparisonsResult",
    "DiagnosticsResult",
    "ImportanceResult",
    "Info",
    "InteractionsResult",
    "PerformanceResult",
    "ProfileResult",
    "Result",
    "ShapleyResult",
]
