"""Library-independent descriptions of a model's structure, which the faster engines read.

A form computes the adapter's margin where the adapter has a link, and otherwise its prediction.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints


class UnreadableModel(Exception):
    """The model has no structure of the kind asked for. The message says why."""


@dataclass(frozen=True)
class Untraced:
    """Stands for sources that cannot be read. They are found by trial, and checked in each call.

    Attributes
    ----------
    subject : str
        What hides them, as the subject of a sentence: ``"the step KNNImputer"``.
    is_users_code : bool
        Such code may single out any few rows, which no trial is sure to meet. So a trial of it is
        relied on only where the user names an engine.
    """

    subject: str
    is_users_code: bool = False


@dataclass(frozen=True)
class Encoding:
    """The transform from raw columns to model columns, each of which depends on one raw column.

    Attributes
    ----------
    sources : sequence of length n_model_columns, or Untraced
        The raw column behind each model column, or None for a constant.
    transform : callable
        Turns a frame, as `Adapter.predict` gets it, into a dense float array of shape
        (n_rows, n_model_columns), with NaN for missing values and codes 0, 1, ... for categories.
    """

    sources: Sequence[Hashable | None] | Untraced
    transform: Callable[[pd.DataFrame], Floats]


@dataclass(frozen=True)
class LinearTerms:
    """A weighted sum of model columns and of their products.

    Attributes
    ----------
    intercept : ndarray of shape (n_margins,)
    coefficients : ndarray of shape (n_terms, n_margins)
    factors : sequence of length n_terms
        The model columns whose product is each term: ``(3,)`` for a main effect.
    """

    intercept: Floats
    coefficients: Floats
    factors: Sequence[tuple[int, ...]]

    def margins(self, encoded: Floats) -> Floats:
        """Add up the terms for encoded rows, with shape (n_rows, n_margins)."""
        # Terms that differ only in their last factor are one matrix product.
        by_start: dict[tuple[int, ...], list[int]] = {}
        for number, term in enumerate(self.factors):
            by_start.setdefault(term[:-1], []).append(number)
        columns = np.vstack([encoded.T, np.ones(len(encoded))])
        margins = np.tile(self.intercept[:, None], len(encoded))
        for start, numbers in by_start.items():
            last = columns[[(-1, *self.factors[number])[-1] for number in numbers]]
            margins += columns[list(start)].prod(axis=0) * (self.coefficients[numbers].T @ last)
        return margins.T


@dataclass(frozen=True)
class TreeEnsemble:
    """A sum of binary trees, whose nodes are numbered across the whole ensemble.

    A row whose value is NaN follows ``missing_left``. At a numeric split any other row goes left
    when ``value <= threshold`` in float64: a reader turns its library's comparison and float
    precision into such a threshold. At a categorical split the value is truncated to a code, and
    goes left when ``level_sets[level_set, code]``; a code outside the table takes its last column.

    Attributes
    ----------
    roots : ndarray of shape (n_trees,)
        Increasing; a tree's nodes are those from its root up to the next root.
    left, right : ndarray of shape (n_nodes,)
        Children, or -1 at a leaf.
    feature : ndarray of shape (n_nodes,)
        The model column that a split reads.
    threshold : ndarray of shape (n_nodes,)
    missing_left : ndarray of shape (n_nodes,)
    zero_is_missing : ndarray of shape (n_nodes,)
        Splits at which a magnitude up to ``float32(1e-35)`` also follows ``missing_left``.
    level_set : ndarray of shape (n_nodes,)
        The row of ``level_sets`` at a categorical split, otherwise -1.
    level_sets : ndarray of shape (n_sets, n_codes + 1)
    values : ndarray of shape (n_nodes, width)
        What a leaf adds, already scaled by any learning rate or averaging.
    first_margin : ndarray of shape (n_trees,)
        The first of the ``width`` consecutive margins that a tree adds to.
    intercept : ndarray of shape (n_margins,)
    """

    roots: Ints
    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    missing_left: Bools
    zero_is_missing: Bools
    level_set: Ints
    level_sets: Bools
    values: Floats
    first_margin: Ints
    intercept: Floats
