"""The one place that decides which of a model's outputs is meant, and what it is called."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.names import listing, plain, position_of, unknown

_CLASS_KINDS = ("probability", "score")


@dataclass(frozen=True)
class Outputs:
    """What the columns of a model's prediction are.

    Attributes
    ----------
    kind : {"value", "count", "probability", "score", "unknown"}
        A regression, one for counts, class probabilities, or a classifier's decision function.
        An unknown kind is worked out from the predictions and ``y`` as far as that is certain.
    names : tuple, optional
        The classes or targets. Of two classes, the second is the one that the model predicts.
    """

    kind: Literal["value", "count", "probability", "score", "unknown"] = "unknown"
    names: tuple[Hashable, ...] | None = None

    @property
    def are_classes(self) -> bool:
        """Whether each output belongs to a class."""
        return self.kind in _CLASS_KINDS


@dataclass(frozen=True)
class Target:
    """The outputs that are explained, among all that the model has.

    Attributes
    ----------
    kind : str
        As in `Outputs`.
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
    """

    kind: str
    names: tuple[Hashable, ...]
    chosen: tuple[int, ...]
    is_certain: bool = True
    is_requested: bool = False
    shown: tuple[Hashable, ...] = ()

    @property
    def are_classes(self) -> bool:
        """Whether each output belongs to a class."""
        return self.kind in _CLASS_KINDS

    @property
    def is_binary(self) -> bool:
        """Whether there are exactly two classes."""
        return self.are_classes and len(self.names) == 2

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        """The names of the explained outputs."""
        return tuple((self.shown or self.names)[position] for position in self.chosen)


def decide_target(
    declared: Outputs, predictions: Floats, y: pd.DataFrame | None, target_class: Hashable | None
) -> Target:
    """Name the outputs from what the adapter declares and, only where certain, from ``y``."""
    width = predictions.shape[1]
    if declared.kind == "unknown":
        declared = replace(declared, kind=_infer_kind(predictions, y, target_class))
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
    if target_class is None:
        chosen = (1,) if is_binary else tuple(range(len(names)))
        return Target(declared.kind, names, chosen, is_certain)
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
    return Target(declared.kind, names, (position,), is_certain, is_requested=True)


def _labels(y: pd.DataFrame | None) -> list[Hashable]:
    return [] if y is None or y.shape[1] > 1 else list(y.iloc[:, 0].dropna().unique())


def _is_indicator(labels: list[Hashable]) -> bool:
    return set(labels) == {0, 1} or (len(labels) == 1 and isinstance(labels[0], bool | np.bool_))


def _infer_kind(
    predictions: Floats, y: pd.DataFrame | None, target_class: Hashable | None
) -> Literal["value", "probability", "score"]:
    in_unit_range = bool(((predictions >= 0) & (predictions <= 1)).all())
    if predictions.shape[1] > 1:
        sum_to_one = np.allclose(predictions.sum(axis=1), 1, atol=1e-4)
        return "probability" if in_unit_range and sum_to_one else "value"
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
        # Nothing else can say whose probability a lone column is, so target_class does.
        position = position_of(target_class, labels)
        if position is None and labels and not _is_indicator(labels):
            raise unknown("target_class", target_class, labels)
        name = target_class if position is None else labels[position]
        has_other = position is not None and len(labels) == 2
        return (labels[1 - labels.index(name)] if has_other else f"not {name}", name)
    return tuple(range(width)) if set(labels) == set(range(width)) else None
