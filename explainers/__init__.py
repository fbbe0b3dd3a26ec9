"""Fast, exact explanations of fitted models."""

from explainers.comparison import Comparison, compare
from explainers.cross_validation import cross_validated
from explainers.explainer import Explainer
from explainers.model import Adapter, register_adapter
from explainers.report import write_report
from explainers.results import (
    APCCurveResult,
    APCResult,
    BreakDownResult,
    DiagnosticsResult,
    FairnessResult,
    ImportanceResult,
    InteractionsResult,
    PerformanceResult,
    ProfileResult,
    Result,
    ShapleyResult,
    VersusResult,
    load,
)
from explainers.strategies import (
    AccumulatedLocalEffects,
    AveragePredictiveComparison,
    BreakDown,
    CeterisParibus,
    ComparisonCurve,
    ConditionalDependence,
    Diagnostics,
    Fairness,
    InteractionBreakDown,
    InteractionStrength,
    Job,
    PartialDependence,
    Performance,
    PermutationImportance,
    Shapley,
    Strategy,
    register_strategy,
)

__version__ = "0.1.0"

__all__ = [
    "APCCurveResult",
    "APCResult",
    "AccumulatedLocalEffects",
    "Adapter",
    "AveragePredictiveComparison",
    "BreakDown",
    "BreakDownResult",
    "CeterisParibus",
    "Comparison",
    "ComparisonCurve",
    "ConditionalDependence",
    "Diagnostics",
    "DiagnosticsResult",
    "Explainer",
    "Fairness",
    "FairnessResult",
    "ImportanceResult",
    "InteractionBreakDown",
    "InteractionStrength",
    "InteractionsResult",
    "Job",
    "PartialDependence",
    "Performance",
    "PerformanceResult",
    "PermutationImportance",
    "ProfileResult",
    "Result",
    "Shapley",
    "ShapleyResult",
    "Strategy",
    "VersusResult",
    "compare",
    "cross_validated",
    "load",
    "register_adapter",
    "register_strategy",
    "write_report",
]
