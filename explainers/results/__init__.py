"""Immutable tables, which know how to plot, merge and export themselves."""

from explainers.results.apc import APCResult
from explainers.results.attributions import (
    BreakDownResult,
    ShapleyInteractionsResult,
    ShapleyResult,
)
from explainers.results.counterfactuals import CounterfactualResult
from explainers.results.diagnostics import DiagnosticsResult
from explainers.results.fairness import FairnessResult
from explainers.results.importance import HierarchyResult, ImportanceResult, InteractionsResult
from explainers.results.info import Info
from explainers.results.loading import load
from explainers.results.local_surrogate import LocalSurrogateResult
from explainers.results.performance import PerformanceResult
from explainers.results.profiles import APCCurveResult, ProfileResult
from explainers.results.regions import RegionsResult
from explainers.results.result import Result
from explainers.results.rules import DisagreementResult, SurrogateResult
from explainers.results.slices import SlicesResult
from explainers.results.versus import VersusResult

__all__ = [
    "APCCurveResult",
    "APCResult",
    "BreakDownResult",
    "CounterfactualResult",
    "DiagnosticsResult",
    "DisagreementResult",
    "FairnessResult",
    "HierarchyResult",
    "ImportanceResult",
    "Info",
    "InteractionsResult",
    "LocalSurrogateResult",
    "PerformanceResult",
    "ProfileResult",
    "RegionsResult",
    "Result",
    "ShapleyInteractionsResult",
    "ShapleyResult",
    "SlicesResult",
    "SurrogateResult",
    "VersusResult",
    "load",
]
