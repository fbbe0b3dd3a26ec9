"""Fast, exact explanations of fitted models."""

from explainers.comparison import Comparison, compare
from explainers.explainer import Explainer
from explainers.model import Adapter, register_adapter
from explainers.report import write_report
from explainers.results import Result
from explainers.strategies import (
    AccumulatedLocalEffects,
    AveragePredictiveComparison,
    BreakDown,
    CeterisParibus,
    ComparisonCurve,
    ConditionalDependence,
    Diagnostics,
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

__all__ = [
    "AccumulatedLocalEffects",
    "Adapter",
    "AveragePredictiveComparison",
    "BreakDown",
    "CeterisParibus",
    "Comparison",
    "ComparisonCurve",
    "ConditionalDependence",
    "Diagnostics",
    "Explainer",
    "InteractionBreakDown",
    "InteractionStrength",
    "Job",
    "PartialDependence",
    "Performance",
    "PermutationImportance",
    "Result",
    "Shapley",
    "Strategy",
    "compare",
    "register_adapter",
    "register_strategy",
    "write_report",
]
