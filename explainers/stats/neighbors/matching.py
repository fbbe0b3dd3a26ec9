"""Matching the rows of a sample for one input, on what the other inputs predict of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.stats.neighbors.check import Check, Verdict
from explainers.stats.neighbors.law import Coding, Law, Scores
from explainers.stats.neighbors.nearness import Space
from explainers.stats.neighbors.partition import Partition
from explainers.stats.regression.search import Search
from explainers.stats.regression.terms import Rows

#: Leaves can be large, since the law makes up for the differences within them; unless it is poor.
_LEAF_SIZE, _SMALL_LEAF_SIZE = 32, 8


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
    verdict : Verdict
    """

    law: Law
    metric: Metric
    varying: Bools
    partition: Partition
    scores: Scores
    ids: Ints
    verdict: Verdict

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
    coding: Coding,
    rows: Rows,
    rng: np.random.Generator,
) -> Matching:
    """Fit and check u's law on the search's rows, and grow the trees on all ``rows``."""
    check = Check(search, positions, weights, coding, rng)
    if check.leftover.is_real and not check.is_broad:
        thorough = search.thorough(check.leftover.share)
        again = Check(thorough, positions, weights, coding, rng, check)
        check = min(again, check, key=lambda one: one.leftover.share * one.leftover.is_real)
    law, leftover, scores = check.law, check.leftover, check.law.scores(rows)
    knots = np.unique(np.quantile(scores.locations, np.linspace(0, 1, 33)))
    signal = np.ptp(np.quantile(scores.locations, [0.02, 0.98])) / np.median(scores.spreads)
    metric = Metric(knots, min(float(signal) / 2, 4), check.space if leftover.is_real else None)
    points = metric.points(scores, rows)
    varying = np.ptp(points, axis=1) > 1e-9
    size = (_SMALL_LEAF_SIZE if leftover.is_real else _LEAF_SIZE) / max(
        np.isfinite(positions).mean(), 0.1
    )
    partition = Partition.grow(points[varying], min(size, max(rows.size / 10, 3)), rng)
    if leftover.is_real:
        fitted = metric.points(law.scores(search.rows), search.rows)[varying]
        leftover = leftover._replace(matched=check.within(partition.leaves(fitted)))
    verdict = Verdict.of(leftover, check.spent, coding.has_order)
    ids = partition.leaves(points[varying])
    return Matching(law, metric, varying, partition, scores, ids, verdict)
