"""Matching the rows of a sample for one input, on what the other inputs predict of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.stats.features import frequent_levels, indicators
from explainers.stats.neighbors.check import Leftover, Space, likeness, nearest_rows
from explainers.stats.neighbors.law import Coding, Law, Scores, fit_law
from explainers.stats.neighbors.partition import Partition
from explainers.stats.regression.fit import Fit
from explainers.stats.regression.search import Search
from explainers.stats.regression.terms import Rows

#: Leaves can be large, since the law makes up for the differences within them; unless it is poor.
_LEAF_SIZE, _SMALL_LEAF_SIZE = 32, 8
_CHECKED_LEVELS = 60


class Metric(NamedTuple):
    """Places rows so that near ones have a similar p(u | v)."""

    knots: Floats  #: quantiles of the location
    location_weight: float
    space: Space | None = None  #: the inputs themselves, where the law has missed something

    def points(self, scores: Scores, rows: Rows) -> Floats:
        """Return coordinates of shape (n_dimensions, n_rows)."""
        ranks = np.interp(scores.locations, self.knots, np.linspace(0, 1, len(self.knots)))
        chances = np.sqrt(scores.chances[int(len(scores.chances) <= 2) :])
        points = np.vstack([self.location_weight * ranks, np.log(scores.spreads), 3 * chances])
        return points if self.space is None else np.vstack([points / 8, self.space.points(rows)])


@dataclass(frozen=True)
class Matching:
    """All that is computed once for an input. It holds numbers, and nothing of a model.

    Attributes
    ----------
    scores, ids
        Of the sample's rows: what the law says, and their leaves.
    varying : ndarray of bool
        The dimensions of the metric that the trees split on.
    leftover : Leftover
        What the law has missed.
    """

    law: Law
    metric: Metric
    varying: Bools
    partition: Partition
    scores: Scores
    ids: Ints
    leftover: Leftover

    @property
    def n_bytes(self) -> int:
        """About how much memory it takes."""
        return 2 * self.ids.nbytes + sum(part.nbytes for part in self.scores) + 2**16

    def place(self, rows: Rows) -> tuple[Scores, Ints]:
        """Return `scores` and `ids` for any rows."""
        scores = self.law.scores(rows)
        return scores, self.partition.leaves(self.metric.points(scores, rows)[self.varying])


def match(
    search: Search,
    positions: Floats,
    weights: Floats,
    is_unordered: bool,
    rows: Rows,
    rng: np.random.Generator,
) -> Matching:
    """Fit and check u's law on the search's rows, and grow the trees on all ``rows``."""
    law, fits = fit_law(search, positions, weights, Coding.of(positions, is_unordered), rng)
    space = Space.of(search, fits) if fits and len(search.candidates) else None
    leftover = Leftover()
    if space is not None:
        leftover = _check(law, fits[0], positions, weights, space, rng)
    scores = law.scores(rows)
    knots = np.unique(np.quantile(scores.locations, np.linspace(0, 1, 33)))
    signal = np.ptp(np.quantile(scores.locations, [0.02, 0.98])) / np.median(scores.spreads)
    metric = Metric(knots, min(signal / 2, 4), space if leftover.is_real else None)
    points = metric.points(scores, rows)
    varying = np.ptp(points, axis=1) > 1e-9
    size = (_SMALL_LEAF_SIZE if leftover.is_real else _LEAF_SIZE) / max(
        np.isfinite(positions).mean(), 0.1
    )
    partition = Partition.grow(points[varying], min(size, max(rows.size / 10, 3)), rng)
    return Matching(
        law, metric, varying, partition, scores, partition.leaves(points[varying]), leftover
    )


def _check(
    law: Law, fit: Fit, positions: Floats, weights: Floats, space: Space, rng: np.random.Generator
) -> Leftover:
    """Return the largest leftover: in u's location, in its spread, or in its classes."""
    classes, scores = law.coding.classes(positions), law.scores(fit.rows)
    is_rest = classes == len(law.coding.special)
    kept = np.flatnonzero(is_rest if law.coding.has_order else np.isfinite(positions))
    if fit.estimate.is_exact:
        return Leftover()
    near = nearest_rows(space.points(fit.rows)[:, kept], rng)
    weights, basis = weights[kept], fit.basis[:, kept]
    if law.coding.has_order:
        residuals = (
            (law.transform(positions[kept]) - scores.locations[kept]) / scores.spreads[kept]
        )[None]
        found = [likeness(residuals.clip(-5, 5), near, weights, basis)]
        found.append(likeness(np.abs(residuals).clip(0, 4), near, weights, basis[:1]))
        return max(found, key=lambda leftover: (leftover.is_real, leftover is found[0]))
    levels = frequent_levels(positions[kept], _CHECKED_LEVELS)
    observed, of_level = indicators(positions[kept], levels).T, law.coding.classes(levels)
    within_class = (observed @ weights) / np.bincount(classes[kept], weights)[of_level]
    chances = scores.chances[:, kept]
    present = chances[np.unique(classes[kept])].sum(axis=0)
    expected = chances[of_level] * within_class[:, None] / present
    return likeness(observed - expected, near, weights, basis)
