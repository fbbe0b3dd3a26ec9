"""Each strategy's options as an editor sees them. A test holds them in step with the fields."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Literal, TypedDict


class SampleOptions(TypedDict, total=False):
    """The fields of `Performance`, which every strategy has."""

    n_rows: int | None


class _VariableOptions(SampleOptions, total=False):
    variables: Iterable[Hashable] | None


class BreakDownOptions(_VariableOptions, total=False):
    """The fields of `BreakDown`."""

    order: Iterable[Hashable]
    reference: Literal["data", "matching"]
    keep_distributions: bool


class InteractionBreakDownOptions(BreakDownOptions, total=False):
    """The fields of `InteractionBreakDown`."""

    interaction_preference: float
    max_order: int
    max_candidates: int
    bootstrap: int


class ShapleyOptions(_VariableOptions, total=False):
    """The fields of `Shapley`."""

    exact: bool | None
    tolerance: float
    max_rounds: int


class GridOptions(_VariableOptions, total=False):
    """The fields of `CeterisParibus`, which every profile has."""

    grid_points: int
    grid: Mapping[Any, Iterable[Any]] | None


class DiagnosticsOptions(GridOptions, total=False):
    """The fields of `Diagnostics`."""

    level: float


class ProfileOptions(GridOptions, total=False):
    """The fields of `AccumulatedLocalEffects`, which every mean profile has."""

    groups: Hashable | None
    center: bool
    support: bool
    intervals: bool | None
    level: float


class PartialOptions(ProfileOptions, total=False):
    """The fields of `PartialDependence`."""

    n_curves: int | None
    keep_inputs: Iterable[Hashable]


class ConditionalOptions(ProfileOptions, total=False):
    """The fields of `ConditionalDependence`."""

    span: float


class _PairOptions(_VariableOptions, total=False):
    neighbors: Literal["forest", "mahalanobis"]
    normalize: bool
    n_neighbors: int | None
    groups: Hashable | None
    level: float
    intervals: bool


class APCOptions(_PairOptions, total=False):
    """The fields of `AveragePredictiveComparison`."""

    transition: Mapping[Any, Iterable[Any]] | None


class APCCurveOptions(_PairOptions, GridOptions, total=False):
    """The fields of `ComparisonCurve`."""

    locate: Literal["through", "midpoint", "start", "within"]


class ImportanceOptions(_VariableOptions, total=False):
    """The fields of `PermutationImportance`."""

    loss: str | Callable[..., Any] | None
    n_repeats: int


class InteractionStrengthOptions(_VariableOptions, total=False):
    """The fields of `InteractionStrength`."""

    max_candidates: int
