"""One module per method: its options and its mathematics. Importing one registers it."""

from explainers.strategies.accumulated import AccumulatedLocalEffects
from explainers.strategies.apc import AveragePredictiveComparison
from explainers.strategies.apc_curve import ComparisonCurve
from explainers.strategies.break_down import BreakDown
from explainers.strategies.ceteris_paribus import CeterisParibus
from explainers.strategies.conditional import ConditionalDependence
from explainers.strategies.diagnostics import Diagnostics
from explainers.strategies.interaction_break_down import InteractionBreakDown
from explainers.strategies.interaction_strength import InteractionStrength
from explainers.strategies.job import Job
from explainers.strategies.partial import PartialDependence
from explainers.strategies.performance import Performance
from explainers.strategies.permutation import PermutationImportance
from explainers.strategies.shapley import Shapley
from explainers.strategies.strategy import Strategy, register_strategy

__all__ = [
    "AccumulatedLocalEffects",
    "AveragePredictiveComparison",
    "BreakDown",
    "CeterisParibus",
    "ComparisonCurve",
    "ConditionalDependence",
    "Diagnostics",
    "InteractionBreakDown",
    "InteractionStrength",
    "Job",
    "PartialDependence",
    "Performance",
    "PermutationImportance",
    "Shapley",
    "Strategy",
    "register_strategy",
]
