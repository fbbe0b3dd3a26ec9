"""A small regression tree for one target or several, whose leaves are rules."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.stats.rules.conditions import Condition, Rule
from explainers.stats.rules.halves import Half
from explainers.stats.rules.inputs import merged_rule, opposite
from explainers.stats.rules.splits import Split, Splitter, is_enough, row_terms

#: The smallest leaf. It limits growth, where `MIN_ROWS_TO_TEST` limits what is claimed.
_MIN_ROWS = 5
_MAX_TARGETS = 6


class Limits(NamedTuple):
    """When a tree stops growing."""

    depth: int
    min_share: float  #: of the weight, in each leaf
    min_gain: float  #: the share of the targets' variance that each split must remove
    noise: float  #: a standard deviation that is too small to be worth a split
    unused: Collection[str] = ()  #: inputs to leave out
    look_ahead: int = 4  #: how many splits are also judged by the best ones that can follow them


def tree_rules(splitter: Splitter, half: Half, targets: Floats, limits: Limits) -> list[Rule]:
    """Grow a tree by weighted least squares, and return its leaves from left to right.

    ``targets`` has a row for each row of the sample, and ``splitter`` is on those of ``half``.
    """
    if not len(half.rows):
        return [()]
    half = half._replace(weights=half.weights / half.weights.sum())
    centred = targets[half.rows] - half.mean(targets).value
    spread = float(np.sqrt(half.weights @ np.square(centred).sum(axis=1)))
    if spread <= limits.noise:
        return [()]
    centred /= spread
    if centred.shape[1] > _MAX_TARGETS:
        # Curves are smooth, so their first principal components hold nearly all of their spread.
        centred = centred @ np.linalg.eigh(centred.T * half.weights @ centred)[1][:, -_MAX_TARGETS:]
    limits = limits._replace(min_gain=max(limits.min_gain, (limits.noise / spread) ** 2))
    root = _Node(splitter, half, centred, limits, np.arange(len(centred)))
    return [merged_rule(path, splitter.inputs) for path in root.grow(limits.depth)[1]]


@dataclass
class _Node:
    """Some rows of the growing half. In all of it, the total weight and variance are one."""

    splitter: Splitter
    half: Half
    targets: Floats
    limits: Limits
    rows: Ints

    def __post_init__(self) -> None:
        own = self.half.take(self.rows)
        targets = self.targets[self.rows]
        centred = targets - np.average(targets, axis=0, weights=own.weights)
        self.terms = row_terms(own, centred)
        self.total = self.terms.sum(axis=0)
        self.squares = float(own.weights @ np.square(centred).sum(axis=1))
        #: The gain of a split at random, which is one unit of a score.
        self.unit = self.squares * self.total[1] / self.total[0] ** 2

    def part(self, rows: Ints) -> "_Node":
        return _Node(self.splitter, self.half, self.targets, self.limits, rows)

    def score(self, sums: Floats) -> Floats:
        rest = self.total[:2].reshape(2, *[1] * (sums.ndim - 1)) - sums[:2]
        least = max(self.limits.min_share, 1e-9)
        is_allowed = is_enough(sums, least, _MIN_ROWS) & is_enough(rest, least, _MIN_ROWS)
        gains = np.square(sums[2:]).sum(axis=0) * (self.total[0] / self.unit)
        scores = np.full(gains.shape, -np.inf)
        return np.asarray(np.divide(gains, sums[0] * rest[0], out=scores, where=is_allowed))

    @cached_property
    def splits(self) -> list[Split]:
        if self.squares <= self.limits.min_gain:
            return []
        found = self.splitter.splits(self.rows, self.terms, self.score)
        return [s for s in found if self.splitter.inputs[s.input].name not in self.limits.unused]

    def worth(self, split: Split) -> float:
        """Return a split's gain, beyond both what chance would give and the least that is asked."""
        return float(split.score * self.unit - max(split.cost * self.unit, self.limits.min_gain))

    def worth_with_next(self, split: Split) -> float:
        inside = self.splitter.inside(split, self.rows)
        sides = (self.part(self.rows[side]) for side in (inside, ~inside))
        ahead = sum(max([0.0, *map(side.worth, side.splits[:1])]) for side in sides)
        # Of two orders that give the same leaves, the one that starts with the larger gain wins.
        return self.worth(split) + 0.99 * ahead

    def grow(self, depth: int) -> tuple[float, list[list[Condition]]]:
        """Return what the best subtree is worth, and the path to each of its leaves."""
        if not depth or not self.splits:
            return 0.0, [[]]
        split = self.splits[0]
        if depth > 1 and self.limits.look_ahead > 1:
            split = max(self.splits[: self.limits.look_ahead], key=self.worth_with_next)
        # A clean step leaves nothing unexplained, and so gets its exact threshold.
        left_over = max(self.squares / self.unit - split.score, 0.0)
        slack = min(0.002 * left_over + 1, 0.02 * split.score)
        (first,) = self.splitter.conditions(split, self.rows, self.terms, self.score, slack)
        first = opposite(first) if first.operator in (">", ">=") else first
        inside = first.holds(self.splitter.inputs[split.input].values(self.rows))
        if inside.all() or not inside.any():
            return 0.0, [[]]
        exact = float(self.score(self.terms[inside].sum(axis=0)))
        worth, paths = self.worth(split._replace(score=exact)), list[list[Condition]]()
        for condition, side in ((first, inside), (opposite(first), ~inside)):
            below, tails = self.part(self.rows[side]).grow(depth - 1)
            worth, paths = worth + below, paths + [[condition, *tail] for tail in tails]
        return (worth, paths) if worth > 0 else (0.0, [[]])
