"""The background: the sample of rows that means are taken over, and its sampling error."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.data.widening import widening

#: The number of replicate weightings, from which the sampling error is estimated. With the actual
#: weights that makes twelve, which the tree kernel handles in three vector instructions.
N_REPLICATES = 11
_WIDENING = widening(N_REPLICATES)
#: A replicate moves each weight by only this share of itself (Fay's method), so none is zero.
_STEP = 0.4
#: Times this, the changes of an estimate under `Draw.replicate_changes` square to its variance.
REPLICATE_SCALE = _WIDENING / np.sqrt(N_REPLICATES)


class Draw(NamedTuple):
    """Which rows were chosen, and how. Each array has an entry per chosen row."""

    positions: Ints  #: in the data; a row may come more than once
    weights: Floats  #: the row's weight in the data, divided by its inclusion probability
    chances: Floats  #: inclusion probabilities
    counts: Floats  #: how many observations the row is: its frequency weight, or else 1
    #: The relative change of the weight in each replicate, which mimics a new draw.
    replicate_changes: Floats
    halves: Ints  #: 2k and 2k + 1 for the two rows drawn from stratum k; -1 for an unpaired row
    serials: Ints  #: 0, 1, ... in the whole draw, which a subset keeps
    is_calibrated: bool = False

    @classmethod
    def certain(cls, positions: Ints, weights: Floats, counts: Floats | None = None) -> "Draw":
        """Describe rows that were all included, so that there is no sampling error."""
        size = len(positions)
        ones, unpaired = np.ones(size), np.full(size, -1)
        counts = ones if counts is None else counts
        return cls(positions, weights, ones, counts, np.empty((size, 0)), unpaired, np.arange(size))

    def take(self, rows: Ints) -> "Draw":
        """Keep some of the rows."""
        return Draw._make(x[rows] if isinstance(x, np.ndarray) else x for x in self)


class Clusters(NamedTuple):
    """Groups of rows. Their signed sums of influence values, squared, add up to a variance."""

    size: int
    numbers: Ints
    signs: Floats


@dataclass(frozen=True)
class Sample:
    """The background: the rows of the data that one call takes its means over.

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
        """Make a sample from rows and how they were drawn; by default, with equal weights."""
        draw = draw or Draw.certain(np.arange(len(frame)), np.ones(len(frame)))
        return cls(frame, draw.weights / draw.weights.sum(), draw)

    @property
    def positions(self) -> Ints:
        """Where each row stands in the data."""
        return self.draw.positions

    @property
    def is_random(self) -> bool:
        """Whether another seed would give other rows."""
        return bool(self.draw.replicate_changes.shape[1])

    @property
    def expansions(self) -> Floats:
        """How many rows of the data each one stands for, relative to the others."""
        return np.asarray(self.draw.chances.max() / self.draw.chances)

    @property
    def unexpanded_weights(self) -> Floats:
        """The rows' own weights, without the factor that makes up for their chances."""
        return self.weights / self.expansions

    def take(self, rows: Ints) -> "Sample":
        """Keep some rows, with their weights scaled to sum to one again."""
        return Sample.of(self.frame.take(rows).reset_index(drop=True), self.draw.take(rows))

    @staticmethod
    def random_signs(numbers: Ints) -> Floats:
        """Return +1 or -1 for each number, as if at random, but the same in every subset."""
        mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
        return np.asarray(1.0 - 2.0 * (mixed >> np.uint64(63)))

    @cached_property
    def units(self) -> tuple[Ints, Floats]:
        """Each row's independent unit, and the factor of its influence in that unit's sum.

        A unit is a row, or the two rows of a stratum with opposite signs.
        """
        halves, is_paired = self.draw.halves, self.draw.halves >= 0
        units = np.where(is_paired, 2**40 + halves // 2, self.draw.serials)
        factors = np.where(is_paired, 1.0 - 2 * (halves % 2), 1 / np.sqrt(self.draw.counts))
        return units, factors * self.random_signs(units)

    def clusters(self, count: int) -> "Clusters":
        """Share the `units` among ``count`` clusters."""
        return Clusters(count, self.units[0] % count, self.units[1])

    def random_weight_changes(self, rng: np.random.Generator) -> Floats:
        """Return random relative changes of the weights, which mimic drawing a new sample."""
        changes = self.draw.replicate_changes
        return np.asarray(changes @ (rng.standard_normal(changes.shape[1]) * REPLICATE_SCALE))

    @cached_property
    def replicates(self) -> Floats:
        """The weights and, if the rows are random, their replicates: (n_rows, 1 or 12)."""
        perturbed = self.weights[:, None] * np.maximum(
            1 + _STEP * self.draw.replicate_changes, 0.01
        )
        return np.column_stack([self.weights, perturbed / perturbed.sum(axis=0)])


def sampling_variance(estimates: Floats) -> Floats:
    """Return the variance of an estimate from its values under `Sample.replicates`, the last axis.

    It is widened for the few replicates, so that 1.96 standard errors cover 95%.
    """
    squares = np.square((estimates[..., 1:] - estimates[..., :1]) * (_WIDENING / _STEP))
    return np.asarray(squares.sum(axis=-1) / N_REPLICATES)
