"""A model as a function of other models' outputs, so that each of those keeps its own engine.

Like a form, a composition computes the adapter's margin where the adapter has a link, and
otherwise its prediction.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.model.forms import Encoding, LinearTerms, TreeEnsemble


@dataclass(frozen=True)
class Member:
    """A model inside another.

    Attributes
    ----------
    label : str
    width : int
        How many numbers it gives for a row.
    predict : callable
        Gives them for a frame, as the outer adapter's `predict` gets it.
    encoding : Encoding or str
        Or else the reason that it has none. Members with the same object can be merged.
    evaluate, form : callable
        As the `Adapter` methods of these names.
    columns : ndarray, optional
        The model columns of ``encoding`` that ``evaluate`` and ``form`` read; by default all.
    """

    label: str
    width: int
    predict: Callable[[pd.DataFrame], Any]
    encoding: Encoding | str
    evaluate: Callable[[Floats], Any]
    form: Callable[[], LinearTerms | TreeEnsemble]
    columns: Ints | None = None


@dataclass(frozen=True)
class WeightedSum:
    """An affine function of parts, through which means and Shapley values pass.

    Attributes
    ----------
    parts : sequence of Part
    weights : sequence of ndarray
        For each part, a matrix of shape (the part's width, width).
    intercept : ndarray of shape (width,)
    """

    parts: Sequence["Part"]
    weights: Sequence[Floats]
    intercept: Floats

    @classmethod
    def mean(cls, parts: Sequence["Part"], weights: Any = None) -> "WeightedSum":
        """Average parts that have the same width."""
        shares = np.ones(len(parts)) if weights is None else np.asarray(weights, dtype=float)
        identity = np.eye(parts[0].width)
        return cls(parts, [identity * x for x in shares / shares.sum()], np.zeros(len(identity)))

    @classmethod
    def of(cls, parts: Sequence["Part"], matrix: Any, intercept: Any = 0.0) -> "WeightedSum":
        """Multiply the parts' outputs, side by side, by one matrix."""
        matrix = np.asarray(matrix, dtype=float)
        cuts = np.cumsum([part.width for part in parts])[:-1]
        return cls(parts, np.split(matrix, cuts), np.zeros(matrix.shape[1]) + intercept)

    @property
    def width(self) -> int:
        """How many numbers it gives for a row."""
        return len(self.intercept)


@dataclass(frozen=True)
class Function:
    """Any other function of parts. It must not magnify their rounding errors, as a step would.

    Attributes
    ----------
    parts : sequence of Part
    function : callable
        Turns the parts' outputs, side by side along the last axis, into shape (..., width). It
        must not modify its argument.
    width : int
    """

    parts: Sequence["Part"]
    function: Callable[[Floats], Floats]
    width: int


Part: TypeAlias = Member | WeightedSum | Function


def weighted_sum(weights: Sequence[Floats], intercept: Floats, blocks: Iterable[Floats]) -> Floats:
    """Compute a `WeightedSum` from its parts' outputs, each of shape (..., the part's width)."""
    total: Any = None
    for matrix, block in zip(weights, blocks, strict=True):
        # A matrix product over one column is several times slower than broadcasting.
        term = block * matrix[0] if len(matrix) == 1 else block @ matrix
        total = term if total is None else np.add(total, term, out=total)
    return np.asarray(np.add(total, intercept, out=total) if intercept.any() else total)


def side_by_side(function: Callable[[Floats], Floats], blocks: Iterable[Floats]) -> Floats:
    """Compute a `Function` from its parts' outputs."""
    first, *others = blocks
    return function(np.concatenate([first, *others], axis=-1) if others else first)
