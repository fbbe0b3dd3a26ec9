"""The one place that decides which of a model's outputs is meant, and what it is called."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.names import listing, plain, position_of, unknown

Kind: TypeAlias = Literal[
    "value",
    "count",
    "proportion",
    "quantile",
    "mean and variance",
    "ranking",
    "hazard",
    "probability",
    "score",
    "label probability",
    "label score",
    "unknown",
]


@dataclass(frozen=True)
class Family:
    """The distribution that a model of a mean assumes for ``y``, which sets its deviance.

    The variance is proportional to ``mean**power``: 1 for Poisson, 2 for gamma, 3 for inverse
    Gaussian, and other powers for Tweedie. With a positive ``alpha`` it is instead the negative
    binomial's, ``mean + alpha * mean**2``.
    """

    power: float = 1.0
    alpha: float = 0.0


@dataclass(frozen=True)
class Outputs:
    """What the columns of a model's prediction are.

    Attributes
    ----------
    kind : str
        ``"value"``, ``"count"`` or ``"proportion"``: the mean of such a target.
        ``"quantile"``, or ``"mean and variance"``: several outputs about one target.
        ``"ranking"`` or ``"hazard"``: a score that is not on the scale of the target.
        ``"probability"`` or ``"score"``: of classes, of which a row has exactly one.
        ``"label probability"`` or ``"label score"``: of labels, of which a row may have any.
        An ``"unknown"`` kind is inferred from the predictions and ``y``, where they leave no doubt.
    names : tuple, optional
        The classes or targets. Of two classes, the second is the one that the model predicts.
    quantiles : tuple of float
        The level of each output, for the kind ``"quantile"``.
    family : Family, optional
        Set where the model was fitted by the deviance of a family other than the normal one.
    """

    kind: Kind = "unknown"
    names: tuple[Hashable, ...] | None = None
    quantiles: tuple[float, ...] = ()
    family: Family | None = field(default=None, kw_only=True)

    @classmethod
    def of_quantiles(cls, levels: Iterable[float]) -> "Outputs":
        """Describe predicted quantiles; a single quantile is named after its target."""
        quantiles = tuple(map(float, levels))
        names = tuple(f"quantile {level:g}" for level in quantiles)
        return cls("quantile", names if len(names) > 1 else None, quantiles)

    @property
    def are_classes(self) -> bool:
        """Whether each output belongs to a class, of which a row has exactly one."""
        return self.kind in ("probability", "score")

    @property
    def are_labels(self) -> bool:
        """Whether each output belongs to a label, of which a row may have any number."""
        return self.kind in ("label probability", "label score")

    @property
    def are_scores(self) -> bool:
        """Whether the outputs only rank rows, and so are not on the scale of ``y``."""
        return self.kind in ("score", "label score", "ranking", "hazard")


@dataclass(frozen=True)
class Target(Outputs):
    """The outputs that are explained, among all that the model has.

    Attributes
    ----------
    names : tuple
        All classes or targets.
    chosen : tuple of int
        The positions in ``names`` of those explained.
    is_certain : bool
        False where the names are only column numbers or a placeholder.
    is_requested : bool
        Whether the user chose, with ``target_class``.
    shown : tuple
        What results call each of ``names``, where a comparison uses another model's names.
    cutoffs : tuple of (int, float)
        The positions of classes or labels, each with its probability threshold.
    """

    names: tuple[Hashable, ...] = ()
    chosen: tuple[int, ...] = ()
    is_certain: bool = True
    is_requested: bool = False
    shown: tuple[Hashable, ...] = ()
    cutoffs: tuple[tuple[int, float], ...] = ()

    @property
    def is_binary(self) -> bool:
        """Whether there are exactly two classes."""
        return self.are_classes and len(self.names) == 2

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        """The names of the explained outputs."""
        return tuple((self.shown or self.names)[position] for position in self.chosen)

    def quantile(self, position: int) -> float:
        """Return the level of an output's quantile; several targets may share one."""
        return self.quantiles[position % len(self.quantiles)]

    def scored(self) -> "Target":
        """Keep the outputs that can be compared with ``y``: a mean, but not its variance."""
        if self.kind != "mean and variance":
            return self
        if 0 not in self.chosen:
            raise ValueError("y cannot score a variance. Leave out target_class to score the mean.")
        return replace(self, chosen=(0,))

    def with_cutoff(self, cutoff: float | None) -> "Target":
        """Set the probability at or above which the explained class or a label is predicted."""
        if cutoff is None:
            return self
        if self.kind not in ("probability", "label probability"):
            raise ValueError(
                f"cutoff={cutoff} is a probability, but the model gives none. Leave it out or, "
                "for a function that returns a class's probability, name that with target_class=."
            )
        if self.are_classes and len(self.chosen) > 1:
            raise ValueError(
                f"cutoff={cutoff} is for one class, but the model has {len(self.names)}. "
                "Choose one with target_class=."
            )
        positions = self.chosen if self.are_classes else range(len(self.names))
        return replace(self, cutoffs=tuple((position, cutoff) for position in positions))


def decide_target(
    declared: Outputs, predictions: Floats, y: pd.DataFrame | None, target_class: Hashable | None
) -> Target:
    """Name the outputs from what the adapter declares and, only where certain, from ``y``."""
    width = predictions.shape[1]
    if declared.kind == "unknown":
        declared = replace(declared, kind=_infer_kind(predictions, y, target_class))
    if declared.kind == "proportion" and width == 1 and target_class in (0, 1):
        declared = Outputs("probability", (0, 1))
    if declared.kind == "probability" and _are_labels(predictions, y):
        declared = Outputs("label probability")
    names = declared.names or _infer_names(declared, width, y, target_class)
    is_certain = names is not None
    if names is None:
        single = width == 1 and not declared.are_classes
        names = ("prediction",) if single else tuple(range(max(width, 2)))
    names = tuple(plain(name) for name in names)
    is_binary = declared.are_classes and len(names) == 2
    if width != len(names) and not (is_binary and width == 1):
        raise ValueError(
            f"The model returns {width} columns for the {len(names)} outputs {listing(names)}."
        )
    target = Target(
        declared.kind, names, declared.quantiles, (), is_certain, family=declared.family
    )
    if target_class is None:
        chosen = (1,) if is_binary else tuple(range(len(names)))
        return replace(target, chosen=chosen)
    if len(names) == 1:
        raise ValueError(
            f"target_class={target_class!r} was given, but the model predicts a number, "
            "not classes. Leave it out."
        )
    position = position_of(target_class, names)
    if position is None:
        error = unknown("target_class", target_class, names)
        hint = " The model does not name its columns: return a DataFrame labelled by class."
        raise error if is_certain else ValueError(f"{error}{hint}")
    return replace(target, chosen=(position,), is_requested=True)


def _labels(y: pd.DataFrame | None) -> list[Hashable]:
    return [] if y is None or y.shape[1] > 1 else list(y.iloc[:, 0].dropna().unique())


def _is_indicator(labels: list[Hashable]) -> bool:
    return set(labels) == {0, 1} or (len(labels) == 1 and isinstance(labels[0], bool | np.bool_))


def _are_labels(predictions: Floats, y: pd.DataFrame | None) -> bool:
    """Tell whether ``y`` has a column of 0 and 1 for each output, and they are not classes."""
    if y is None or not 1 < y.shape[1] == predictions.shape[1]:
        return False
    return bool(y.dropna().isin([0, 1]).all(axis=None)) and not _sum_to_one(predictions)


def _sum_to_one(predictions: Floats) -> bool:
    return bool(np.allclose(predictions.sum(axis=1), 1, atol=1e-4))


def _infer_kind(predictions: Floats, y: pd.DataFrame | None, target_class: Hashable | None) -> Kind:
    in_unit_range = bool(((predictions >= 0) & (predictions <= 1)).all())
    if predictions.shape[1] > 1:
        are_probabilities = _sum_to_one(predictions) or _are_labels(predictions, y)
        return "probability" if in_unit_range and are_probabilities else "value"
    labels = _labels(y)
    if target_class is not None and (in_unit_range or len(labels) == 2):
        return "probability" if in_unit_range else "score"
    return "probability" if in_unit_range and _is_indicator(labels) else "value"


def _infer_names(
    declared: Outputs, width: int, y: pd.DataFrame | None, target_class: Hashable | None
) -> tuple[Hashable, ...] | None:
    labels = _labels(y)
    if not declared.are_classes:
        if y is None or y.shape[1] != width or list(y.columns) == list(range(width)):
            return None
        is_numeric = all(pd.api.types.is_numeric_dtype(dtype) for dtype in y.dtypes)
        return tuple(y.columns) if is_numeric else None
    if width <= 2 and _is_indicator(labels) and target_class in (None, 0, 1):
        return (False, True) if isinstance(labels[0], bool | np.bool_) else (0, 1)
    if width == 1 and target_class is not None:
        # Only target_class can say which class a single column of probabilities belongs to.
        position = position_of(target_class, labels)
        if position is None and labels and not _is_indicator(labels):
            raise unknown("target_class", target_class, labels)
        name = target_class if position is None else labels[position]
        has_other = position is not None and len(labels) == 2
        return (labels[1 - labels.index(name)] if has_other else f"not {name}", name)
    return tuple(range(width)) if set(labels) == set(range(width)) else None
