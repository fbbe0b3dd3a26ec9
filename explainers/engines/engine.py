"""The interface through which every strategy gets predictions from a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.observations import Observations
from explainers.data.sample import Sample
from explainers.model.predictor import NonFinitePredictions

#: Up to this many variables, Shapley values are exact for any model: all coalitions are evaluated.
MAX_ENUMERATED_VARIABLES = 8


class NonFiniteEncodedRows(NonFinitePredictions):
    """Encoded rows gave NaN or infinity. Only the black box can say which raw rows they are."""


def require_finite(outputs: Floats) -> Floats:
    """Return the outputs of an engine that works from structure, if all are finite."""
    if not np.isfinite(outputs).all():
        raise NonFiniteEncodedRows("The model gave NaN or infinity for some altered rows.")
    return outputs


class Assignment(NamedTuple):
    """Give row ``rows[i]`` of the sample the values in row ``picks[i]`` of ``values``.

    ``values`` is conformed, holds only the columns to overwrite, and should be short: a grid, or
    those columns of the sample itself.
    """

    rows: Ints
    values: pd.DataFrame
    picks: Ints


class Swept(NamedTuple):
    """The result of one sweep: the partial dependence, and the ICE curves of the kept rows."""

    mean: Floats  #: (n_points, n_outputs)
    curves: Floats  #: (n_points, n_kept_rows, n_outputs)


class Engine(ABC):
    """Predicts the background rows, with some of their variables overwritten.

    The background is `sample`: the rows of the data that weighted means are taken over. Engines
    differ only in speed, never in their results. Means need little memory, but results by row are
    held whole, so the caller decides how many to ask for at once.
    """

    sample: Sample
    n_outputs: int

    @property
    def rows_to_assign(self) -> int:
        """How many altered rows are best asked of `assign` at once.

        Each call may pass over all cells of the background, so a larger one gets larger calls.
        """
        return max(2**21, min(self.sample.frame.size // 2, 2**24) // self.n_outputs)

    @abstractmethod
    def predict(self) -> Floats:
        """Predict the rows as they are, with shape (n_rows, n_outputs)."""

    @abstractmethod
    def fix(self, observations: Observations, obs_index: Ints, coalitions: Bools) -> Floats:
        """Return the mean prediction with each coalition fixed at an observation's values.

        Parameters
        ----------
        observations : Observations
        obs_index : ndarray of shape (n_coalitions,)
            The observation that each coalition belongs to, in increasing order.
        coalitions : ndarray of shape (n_coalitions, n_variables)
            The coalitions: True for each variable that is fixed.

        Returns
        -------
        ndarray of shape (n_coalitions, n_outputs)
        """

    @abstractmethod
    def fix_rows(self, observations: Observations, obs_index: Ints, coalitions: Bools) -> Floats:
        """Do as `fix` without taking the mean, with shape (n_coalitions, n_rows, n_outputs)."""

    @abstractmethod
    def walk(self, observations: Observations, obs_index: Ints, rows: Ints, ranks: Ints) -> Floats:
        """Predict each step as background rows turn into observations, one variable at a time.

        Parameters
        ----------
        observations : Observations
        obs_index, rows : ndarray of shape (n_walks,)
            The observation at which each walk ends, and the background row at which it starts.
        ranks : ndarray of shape (n_walks, n_variables)
            A permutation per walk: after ``k`` steps, variables of rank below ``k`` are fixed.

        Returns
        -------
        ndarray of shape (n_walks, n_variables + 1, n_outputs)
        """

    @abstractmethod
    def sweep(self, grids: Sequence[pd.DataFrame], keep: Ints | None = None) -> list[Swept]:
        """Set every background row to each point of each grid in turn, and predict.

        Parameters
        ----------
        grids : sequence of DataFrame
            Conformed; a row per point, and only the columns to overwrite.
        keep : ndarray, optional
            The rows, in increasing order, whose ICE curves are returned as well as the mean.
        """

    @abstractmethod
    def assign(self, assignments: Sequence[Assignment]) -> list[Floats]:
        """Predict each assignment's altered rows, with shape (len(rows), n_outputs)."""

    def shapley(self, observations: Observations, weights: Floats, pairs: Ints) -> Floats | None:
        """Return exact Shapley values and interactions, if the model's structure gives them.

        Parameters
        ----------
        observations : Observations
        weights : ndarray of shape (n_rows, n_weightings)
            Each column sums to one.
        pairs : ndarray of shape (n_pairs, 2)
            The variables whose Shapley interaction index is wanted, the lower one first.

        Returns
        -------
        ndarray of shape (n_observations, n_variables + n_pairs, n_outputs, n_weightings), or None
            The value of each variable, and then the index of each pair.
        """
        return None
