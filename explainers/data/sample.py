"""The rows that one call works on, and the error that comes from their being a sample."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints

#: How often a sample is weighted anew to find its error. With the weights themselves, that makes
#: twelve, which the tree kernel takes in three vector instructions.
N_REPLICATES = 11
#: Student's 97.5% quantile at that many degrees of freedom, over the normal's.
_WIDENING = 2.200985 / 1.959964
#: A replicate moves each weight by only this share of itself (Fay's method), so none is zero.
_STEP = 0.5


class Draw(NamedTuple):
    """Which rows were chosen, and how. Each field has an entry per chosen row."""

    positions: Ints  #: in the data; a row may come more than once
    weights: Floats  #: its own weight over its chance
    chances: Floats
    counts: Floats  #: the observations that it is by itself: a weight that is a count, or else 1
    halves: Ints  #: twice its stratum, plus 1 for the second of the two; -1 if it was certain

    @classmethod
    def certain(cls, positions: Ints, weights: Floats, counts: Floats | None = None) -> "Draw":
        """Describe rows that were all taken."""
        ones = np.ones(len(positions))
        halves = np.full(len(positions), -1)
        return cls(positions, weights, ones, ones if counts is None else counts, halves)

    def take(self, rows: Ints) -> "Draw":
        """Keep some of the rows."""
        return Draw(*(field[rows] for field in self))  # type: ignore[index]


@dataclass(frozen=True)
class Sample:
    """The rows that one call works on.

    Attributes
    ----------
    frame : DataFrame
        The schema's columns, indexed by position.
    weights : ndarray of shape (n_rows,)
        Positive, summing to one.
    draw : Draw
    """

    frame: pd.DataFrame
    weights: Floats
    draw: Draw

    def __len__(self) -> int:
        return len(self.weights)

    @classmethod
    def of(cls, frame: pd.DataFrame, draw: Draw | None = None) -> "Sample":
        """Join conformed rows to how they were drawn; by default, all with equal weights."""
        draw = draw or Draw.certain(np.arange(len(frame)), np.ones(len(frame)))
        return cls(frame, draw.weights / draw.weights.sum(), draw)

    @property
    def positions(self) -> Ints:
        """Where each row stands in the data."""
        return self.draw.positions

    @property
    def is_random(self) -> bool:
        """Whether another seed would give other rows."""
        return bool((self.draw.halves >= 0).any())

    @property
    def expansions(self) -> Floats:
        """How many rows of the data each one stands for, relative to the others."""
        return np.asarray(self.draw.chances.max() / self.draw.chances)

    def take(self, rows: Ints) -> "Sample":
        """Keep some rows, with their weights scaled to sum to one again."""
        return Sample.of(self.frame.take(rows).reset_index(drop=True), self.draw.take(rows))

    def reweighted(self, weights: Floats) -> "Sample":
        """Give the same rows other weights."""
        return replace(self, weights=weights / weights.sum())

    def swings(self, count: int, rng: np.random.Generator) -> Floats:
        """Return relative changes of the weights that vary as other draws would: (count, n_rows).

        In each stratum, one row gains what the other loses.
        """
        halves = self.draw.halves
        signs = rng.choice([-1.0, 1.0], (count, halves.max() // 2 + 2))
        sizes = np.sqrt(1 - self.draw.chances) * np.where(halves % 2, 1, -1)
        return np.asarray(signs[:, halves // 2] * sizes)

    def replicates(self, rng: np.random.Generator) -> Floats:
        """Return the weights and, if the rows are random, their replicates: (n_rows, 1 or 12)."""
        if not self.is_random:
            return self.weights[:, None]
        others = self.weights * (1 + _STEP * self.swings(N_REPLICATES, rng))
        return np.column_stack([self.weights, (others / others.sum(axis=1, keepdims=True)).T])


def sampling_variance(estimates: Floats) -> Floats:
    """Return the variance of an estimate from its values under `Sample.replicates`, the last axis.

    It is widened for the few replicates, so that 1.96 standard errors cover 95%.
    """
    squares = np.square((estimates[..., 1:] - estimates[..., :1]) * (_WIDENING / _STEP))
    return np.asarray(squares.sum(axis=-1) / N_REPLICATES)
