"""Each strategy's options as an editor sees them. A test holds them in step with the fields."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Literal, TypedDict


class SampleOptions(TypedDict, total=False):
    """The fields that every strategy has."""

    n_rows: int | None


class _GroupOptions(SampleOptions, total=False):
    groups: Any


class IntervalOptions(_GroupOptions, total=False):
    """The fields of `Performance`, which every strategy with intervals has."""

    level: float


class FairnessOptions(IntervalOptions, total=False):
    """The fields of `Fairness`, after ``protected``."""

    privileged: Any
    epsilon: float


class _VariableOptions(SampleOptions, total=False):
    variables: Iterable[Hashable] | None


class BreakDownOptions(_VariableOptions, total=False):
    """The fields of `BreakDown`."""

    order: Iterable[Hashable]
    reference: Literal["data", "matching"]
    keep_distributions: bool
    support: bool


class InteractionBreakDownOptions(BreakDownOptions, total=False):
    """The fields of `InteractionBreakDown`."""

    interaction_preference: float
    max_order: int
    max_candidates: int
    bootstrap: int


class ShapleyOptions(_VariableOptions, total=False):
    """The fields of `Shapley` and `ShapleyInteractions`."""

    exact: bool | None
    tolerance: float
    max_rounds: int


class LocalSurrogateOptions(TypedDict, total=False):
    """The fields of `LocalSurrogate`."""

    variables: Iterable[Hashable] | None
    window: float


class CounterfactualOptions(SampleOptions, total=False):
    """The fields of `Counterfactual`."""

    to: Any
    fixed: Iterable[Hashable]
    bounds: Mapping[Any, Any] | None
    n: int
    support: bool


class GridOptions(_VariableOptions, total=False):
    """The fields that every profile has."""

    grid_points: int
    grid: Mapping[Any, Iterable[Any]] | None


class CeterisParibusOptions(GridOptions, total=False):
    """The fields of `CeterisParibus`."""

    support: bool


class DiagnosticsOptions(GridOptions, IntervalOptions, total=False):
    """The fields of `Diagnostics`."""


class ProfileOptions(GridOptions, IntervalOptions, total=False):
    """The fields of `AccumulatedLocalEffects`, which every mean profile has."""

    center: bool
    support: bool
    intervals: bool | Literal["rows", "fit", "both"] | None


class PartialOptions(ProfileOptions, total=False):
    """The fields of `PartialDependence`."""

    n_curves: int | None
    keep_inputs: Iterable[Hashable]


class ConditionalOptions(ProfileOptions, total=False):
    """The fields of `ConditionalDependence`."""

    span: float


class _PairOptions(_VariableOptions, IntervalOptions, total=False):
    neighbors: Literal["forest", "mahalanobis"]
    normalize: bool
    n_neighbors: int | None
    intervals: bool | Literal["rows", "fit", "both"]


class APCOptions(_PairOptions, total=False):
    """The fields of `AveragePredictiveComparison`."""

    transition: Mapping[Any, Iterable[Any]] | None


class APCCurveOptions(_PairOptions, GridOptions, total=False):
    """The fields of `ComparisonCurve`."""

    locate: Literal["through", "midpoint", "start", "within"]


class ImportanceOptions(_VariableOptions, IntervalOptions, total=False):
    """The fields of `PermutationImportance`, which the other importances share."""

    loss: str | Callable[..., Any] | None
    n_repeats: int
    intervals: bool | Literal["rows"] | None


class InteractionStrengthOptions(_VariableOptions, _GroupOptions, total=False):
    """The fields of `InteractionStrength`."""

    max_candidates: int


class SurrogateOptions(_VariableOptions, _GroupOptions, total=False):
    """The fields of `SurrogateTree`, which slices and disagreement have too."""

    depth: int


class SureRuleOptions(SurrogateOptions, IntervalOptions, total=False):
    """The fields of `WeakSlices` and `Disagreement`."""


class RegionsOptions(GridOptions, SurrogateOptions, total=False):
    """The fields of `RegionalEffects`."""

    split_on: Iterable[Hashable] | None
