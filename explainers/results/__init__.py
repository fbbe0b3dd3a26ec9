"""Immutable tables, which know how to plot, merge and export themselves."""

from explainers.results.apc import APCResult
from explainers.results.attributions import BreakDownResult, ShapleyResult
from explainers.results.info import Info
from explainers.results.loading import load
from explainers.results.model_quality import (
    DiagnosticsResult,
    ImportanceResult,
    InteractionsResult,
    PerformanceResult,
)
from explainers.results.profiles import APCCurveResult, ProfileResult
from explainers.results.result import Result

__all__ = [
    "APCCurveResult",
    "APCResult",
    "BreakDownResult",
    "DiagnosticsResult",
    "ImportanceResult",
    "Info",
    "InteractionsResult",
    "PerformanceResult",
    "ProfileResult",
    "Result",
    "ShapleyResult",
    "load",
]
