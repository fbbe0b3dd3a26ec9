"""One module per method: its options and its mathematics. Importing one registers it."""

from explainers.core.job import Job
from explainers.core.strategy import Strategy, register_strategy
from explainers.strategies.apc.average import AveragePredictiveComparison
from explainers.strategies.apc.curve import ComparisonCurve
from explainers.strategies.attribution.break_down import BreakDown
from explainers.strategies.attribution.interaction_break_down import InteractionBreakDown
from explainers.strategies.attribution.shapley import Shapley, ShapleyInteractions
from explainers.strategies.counterfactual.strategy import Counterfactual
from explainers.strategies.importance.conditional import ConditionalImportance
from explainers.strategies.importance.hierarchy import HierarchicalImportance
from explainers.strategies.importance.interaction_strength import InteractionStrength
from explainers.strategies.importance.permutation import PermutationImportance
from explainers.strategies.local.local_surrogate import LocalSurrogate
from explainers.strategies.profiles.accumulated import AccumulatedLocalEffects
from explainers.strategies.profiles.ceteris_paribus import CeterisParibus
from explainers.strategies.profiles.conditional import ConditionalDependence
from explainers.strategies.profiles.partial import PartialDependence
from explainers.strategies.quality.diagnostics import Diagnostics
from explainers.strategies.quality.fairness import Fairness
from explainers.strategies.quality.performance import Performance
from explainers.strategies.rules.disagreement import Disagreement
from explainers.strategies.rules.regions import RegionalEffects
from explainers.strategies.rules.slices import WeakSlices
from explainers.strategies.rules.surrogate import SurrogateTree

__all__ = [
    "AccumulatedLocalEffects",
    "AveragePredictiveComparison",
    "BreakDown",
    "CeterisParibus",
    "ComparisonCurve",
    "ConditionalDependence",
    "ConditionalImportance",
    "Counterfactual",
    "Diagnostics",
    "Disagreement",
    "Fairness",
    "HierarchicalImportance",
    "InteractionBreakDown",
    "InteractionStrength",
    "Job",
    "LocalSurrogate",
    "PartialDependence",
    "Performance",
    "PermutationImportance",
    "RegionalEffects",
    "Shapley",
    "ShapleyInteractions",
    "Strategy",
    "SurrogateTree",
    "WeakSlices",
    "register_strategy",
]
