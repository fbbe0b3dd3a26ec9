"""One row's moves, each of which takes one lever to one position, and what they cost.

A candidate is a position for each lever: NaN where the row keeps its own value.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.strategies.counterfactual.ladders import Ladder
from explainers.strategies.counterfactual.levers import Lever

#: Among changes that cost one, this much per step prefers the near level or the usual value.
_TIE_BREAK = 1e-9
#: Each way along a number, the search takes this many of the nearest moves, and as many beyond.
_NEAREST = 24
#: A move may help only beside others, so this many are combined anyway, and one in as many.
_ALWAYS = 4


class Moves:
    """The moves of one row.

    Attributes
    ----------
    origins, lows, highs : ndarray of shape (n_levers,)
        Where distances count from (the median, for a missing value), and the range allowed.
    fees, rates : ndarray of shape (n_levers,)
        What any change costs, and what each unit of distance adds.
    is_smooth : ndarray of shape (n_levers,)
        Whether positions between the moves may be better than the moves.
    lever, position, cost : ndarray of shape (n_moves,)
        By lever; then upward and then downward, each from near to far.
    is_coarse : ndarray of shape (n_moves,)
        The moves that are combined with others. The rest are tried only alone.
    """

    def __init__(
        self, levers: Sequence[Lever], ladders: Sequence[Ladder], own: Floats, members: list[Floats]
    ) -> None:
        self.levers = levers
        is_known = np.isfinite(own)
        self.origins = np.where(is_known, own, [lever.median for lever in levers])
        self.fees = np.where(is_known, [float(lever.axis.has_levels) for lever in levers], 1.0)
        has_order = np.array([lever.axis.kind != "unordered" for lever in levers])
        self.rates = np.where(self.fees, _TIE_BREAK * has_order, 1) / [x.spread for x in levers]
        self.is_smooth = np.array([not ladder.is_complete for ladder in ladders])
        positions, coarse = [], []
        for at, (lever, ladder) in enumerate(zip(levers, ladders, strict=True)):
            origin, sides = self.origins[at], []
            up, down = ladder.up[ladder.up > origin], ladder.down[ladder.down < origin][::-1]
            if not is_known[at]:
                up = np.append(lever.snap(np.array([origin])), up)
            for side in (up, down):
                sides.append(side[lever.permits(side, own[at], members[at])])
                coarse.append(_coarse(len(sides[-1]), lever.axis.has_levels, ladder.is_complete))
            positions.append(np.concatenate(sides))
        self.lever = np.arange(len(levers)).repeat([len(part) for part in positions])
        self.position, self.is_coarse = np.concatenate(positions), np.concatenate(coarse)
        self.cost = self.cost_of(self.lever, self.position)
        directions = np.array([lever.limit.direction for lever in levers]) * is_known
        self.lows = np.maximum([x.low for x in levers], np.where(directions > 0, own, -np.inf))
        self.highs = np.minimum([x.high for x in levers], np.where(directions < 0, own, np.inf))

    def cost_of(self, lever: Ints | int | slice, positions: Floats) -> Floats:
        """Return the cost of taking levers to positions; NaN where they stay."""
        return self.fees[lever] + self.rates[lever] * np.abs(positions - self.origins[lever])

    def costs(self, candidates: Floats) -> Floats:
        """Return the cost of each change of each candidate, and 0 where there is none."""
        return np.fmax(self.cost_of(slice(None), candidates), 0)

    def worth_combining(self, moves: Ints, gains: Floats) -> Bools:
        """Tell which moves alone gain at least as much as the nearer ones, or are the nearest."""
        levers = self.lever[moves]
        sides = 2 * levers + (self.position[moves] < self.origins[levers])
        # Ranks that start higher on each side make one running maximum serve for all.
        ranks = np.unique(gains, return_inverse=True)[1] + sides * len(gains)
        is_record = (ranks == np.maximum.accumulate(ranks)) & (gains >= 0)
        nearness = np.arange(len(moves)) - np.searchsorted(sides, sides)
        return np.asarray(
            is_record | (nearness < _ALWAYS) | (nearness % _ALWAYS == 0) | (self.fees[levers] > 0)
        )

    def alone(self, moves: Ints) -> Floats:
        """Return the candidates that make just one of some moves."""
        candidates = np.full((len(moves), len(self.levers)), np.nan)
        candidates[np.arange(len(moves)), self.lever[moves]] = self.position[moves]
        return candidates

    def allowed(self, at: int, positions: Floats) -> Floats:
        """Replace by NaN those of a number's positions that are out of range, or the row's own."""
        is_allowed = (positions >= self.lows[at]) & (positions <= self.highs[at])
        if not self.fees[at]:
            is_allowed &= positions != self.origins[at]
        return np.where(is_allowed, positions, np.nan)

    def toward(self, at: int, wanted: Floats) -> Floats:
        """Return the `allowed` positions of a number that come nearest to some, from the row."""
        wanted = np.minimum(np.maximum(wanted, self.lows[at]), self.highs[at])
        return self.allowed(at, self.levers[at].snap(wanted, up=wanted < self.origins[at]))

    def nearest(self, others: Floats) -> Floats:
        """Return the candidates that come nearest to other rows, given by their positions."""
        candidates = np.full(others.shape, np.nan)
        for at, lever in enumerate(self.levers):
            if lever.axis.has_levels:
                is_allowed = np.isin(others[:, at], self.position[self.lever == at])
                candidates[is_allowed, at] = others[is_allowed, at]
            else:
                is_known = np.isfinite(others[:, at])
                candidates[is_known, at] = self.toward(at, others[is_known, at])
        return candidates


@lru_cache(4096)
def _coarse(count: int, has_levels: bool, is_complete: bool) -> Bools:
    """Pick among moves that go ever further: the near ones, then at growing steps, and the last."""
    size = _NEAREST if is_complete else _NEAREST // 4
    if has_levels or count <= 2 * size:
        return np.ones(count, bool)
    is_picked = np.zeros(count, bool)
    is_picked[np.round(count ** (np.arange(2 * size) / (2 * size - 1))).astype(int) - 1] = True
    is_picked[: size if is_complete else 0] = True
    is_picked[:: -(-count // (size // 2))] = True
    return is_picked
