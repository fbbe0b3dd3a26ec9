"""The search for one row's options: a scan of single moves, and then a beam of combinations."""

from functools import cache
from itertools import combinations

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.strategies.counterfactual.moves import Moves
from explainers.strategies.counterfactual.plans import Planner
from explainers.strategies.counterfactual.trimming import (
    Asking,
    Found,
    Verdict,
    cheapest,
    cleared,
    pruned,
    trimmed,
)

#: The candidates that each round builds on, and the most that it tries.
BEAM, ROUND_SIZE = 16, 3000
#: The search ends after this many rounds without progress, or this many in all.
PATIENCE, MAX_ROUNDS = 2, 30
#: With fewer distinct scores than this in the scan, the model is flat around the row.
_FEW_SCORES = 24
_STARTS, _TRIMMED_STARTS = 200, 6


@cache
def _odd_numbers(count: int) -> Ints:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)


class Search:
    """Finds the options of one row. Its methods yield candidates, and are sent their verdicts.

    Parameters
    ----------
    moves : Moves
    others : ndarray of shape (n_rows, n_levers)
        The positions of rows of the data, to start from where small steps lead nowhere.
    is_linear : bool
        Whether the scores are a linear function of the numbers, plus an effect for each level.
    """

    def __init__(self, moves: Moves, others: Floats, is_linear: bool) -> None:
        self.moves, self._others, self._is_linear = moves, others, is_linear
        self._scores = np.full(len(moves.lever), np.nan)
        self._singles: list[Found] = []
        self._trimmed: set[int] = set()
        self._multipliers = _odd_numbers(len(moves.levers))
        self._best: Found | None = None
        self._is_free = np.ones(len(moves.levers), bool)

    def options(self, count: int) -> Asking[list[Found]]:
        """Return up to ``count`` options, cheapest first.

        Each later one does without an input of each earlier one: if it can, the costliest.
        """
        moves = self.moves
        self._coarse = np.flatnonzero(moves.is_coarse)
        verdict = yield np.vstack([np.full(len(moves.levers), np.nan), moves.alone(self._coarse)])
        self._start = verdict.scores[0]
        self._note_singles(self._coarse, verdict.take(slice(1, None)))
        gains = verdict.scores[1:] - self._start
        self._is_useful = moves.worth_combining(self._coarse, gains)
        self._planner = Planner(moves, self._coarse, gains, -self._start)
        found: list[Found] = []
        is_free, to_leave_out = self._is_free, [None]
        while to_leave_out and len(found) < count:
            self._is_free = is_free & (np.arange(len(is_free)) != to_leave_out.pop(0))
            if (option := (yield from self._cheapest())) is not None:
                found.append(option)
                costs, is_free = moves.costs(option.candidate), self._is_free
                to_leave_out = list(np.argsort(-costs, kind="stable")[: min(3, (costs > 0).sum())])
        return sorted(found, key=lambda option: option.cost)

    def _note_singles(self, tried: Ints, verdict: Verdict) -> None:
        self._scores[tried] = verdict.scores
        met = np.flatnonzero(verdict.is_met)
        levers, costs = self.moves.lever[tried[met]], self.moves.cost[tried[met]]
        # The cheapest of each lever; of equals, the one furthest past the goal.
        order = np.lexsort((-verdict.scores[met], costs))
        best = order[np.unique(levers[order], return_index=True)[1]]
        scores, _, ties = verdict.take(met[best])
        self._singles += map(Found, self.moves.alone(tried[met[best]]), costs[best], scores, ties)

    @property
    def _bound(self) -> float:
        return np.inf if self._best is None else self._best.cost

    def _offer(self, found: Found | None) -> None:
        if found is not None and found.cost < self._bound:
            self._best = found

    def _offer_singles(self, trims: bool) -> Asking[None]:
        """Take the best single move; if it ``trims``, after trimming each that could then win."""
        moves = self.moves
        for number, found in sorted(enumerate(self._singles), key=lambda item: item[1].cost):
            at = int(np.isnan(found.candidate).argmin())
            if not self._is_free[at]:
                continue
            if trims and moves.is_smooth[at] and number not in self._trimmed:
                origin = moves.origins[at]
                is_short = (moves.lever == at) & (moves.cost < found.cost) & (self._scores < 0)
                is_short &= (moves.position > origin) == (found.candidate[at] > origin)
                if moves.cost[is_short].max(initial=0) < self._bound:
                    found = self._singles[number] = yield from trimmed(moves, found)
                    self._trimmed.add(number)
            self._offer(found)

    def _cheapest(self) -> Asking[Found | None]:
        moves, self._best = self.moves, None
        is_open = self._is_free[moves.lever[self._coarse]]
        if not is_open.any():
            return None
        yield from self._offer_singles(trims=False)
        tried = self._coarse[is_open]
        useful = self._coarse[is_open & self._is_useful]
        plans = self._planner.plans(self._is_free, self._bound)
        if self._is_linear:
            self._offer(cheapest(moves, plans, (yield plans)))
        else:
            yield from self._try(plans)
            if len(np.unique(self._scores[tried])) < _FEW_SCORES:
                yield from self._start_from_other_rows()
            yield from self._beam(useful)
            if self._best is None:
                yield from self._start_from_other_rows()
                yield from self._beam(useful) if self._best else ()
        is_left = np.isnan(self._scores) & self._is_free[moves.lever] & (moves.cost < self._bound)
        left = np.flatnonzero(is_left)
        for chunk in slices(len(left), 4 * ROUND_SIZE):
            self._note_singles(left[chunk], (yield moves.alone(left[chunk])))
        yield from self._offer_singles(trims=True)
        if self._best is None:
            return None
        return (yield from cleared(moves, (yield from trimmed(moves, self._best))))

    def _try(self, candidates: Floats) -> Asking[Verdict]:
        verdict = yield candidates
        found = cheapest(self.moves, candidates, verdict)
        if found is not None and found.cost < 2 * self._bound:
            self._offer((yield from trimmed(self.moves, found, rounds=2)))
        return verdict

    def _start_from_other_rows(self) -> Asking[None]:
        moves = self.moves
        candidates = np.where(self._is_free, moves.nearest(self._others), np.nan)
        candidates = candidates[(yield candidates).is_met]
        nearest = np.argsort(moves.costs(candidates).sum(axis=1), kind="stable")[:_STARTS]
        candidates = yield from pruned(moves, candidates[nearest])
        costs = moves.costs(candidates).sum(axis=1)
        order = np.argsort(costs, kind="stable")
        firsts = np.unique(np.isnan(candidates[order]), axis=0, return_index=True)[1]
        for at in order[np.sort(firsts)[:_TRIMMED_STARTS]]:
            self._offer(
                (yield from trimmed(moves, Found(candidates[at], costs[at], np.nan, False)))
            )

    def _beam(self, tried: Ints) -> Asking[None]:
        """Add one move at a time to the candidates that have gained most for their cost."""
        moves = self.moves
        if not len(tried):
            return
        pool, scores, costs = moves.alone(tried), self._scores[tried], moves.cost[tried]
        seen, relaxed, idle = self._keys(pool), None, 0
        for _ in range(MAX_ROUNDS):
            parents = pool[self._promising(scores, costs)]
            if self._best is not relaxed and self._best is not None:
                relaxed = self._best
                parents = np.vstack([self._relaxed(relaxed.candidate), parents])
            bound, record = self._bound, scores.max()
            pool = self._children(parents, tried)
            keys, firsts = np.unique(self._keys(pool), return_index=True)
            is_new = ~np.isin(keys, seen, assume_unique=True)
            pool, seen = pool[np.sort(firsts[is_new])], np.append(seen, keys[is_new])
            if not len(pool):
                return
            verdict = yield from self._try(pool)
            scores, costs = verdict.scores, moves.costs(pool).sum(axis=1)
            has_gained = self._bound < 0.995 * bound or (bound == np.inf and scores.max() > record)
            idle = 0 if has_gained else idle + 1
            if idle >= PATIENCE:
                return

    def _keys(self, candidates: Floats) -> Ints:
        """Hash candidates, so that none is tried twice."""
        bits = candidates.view(np.uint64)
        return np.asarray((bits ^ (bits >> np.uint64(32))) @ self._multipliers)

    def _promising(self, scores: Floats, costs: Floats) -> Ints:
        """Pick the candidates that have gained most, in each band of cost below the best so far."""
        live = np.flatnonzero((costs > 0) & (costs < self._bound) & (scores > self._start))
        if not len(live):
            return live
        reach = min(self._bound, costs[live].max() * 1.001)
        merits = scores[live] + self._start * costs[live] / reach
        bands = (costs[live] / reach * (BEAM // 2)).astype(int)
        order = np.lexsort((-merits, bands))
        ranks = np.arange(len(order)) - np.searchsorted(bands[order], bands[order])
        return live[order[np.lexsort((-merits[order], ranks))[:BEAM]]]

    def _relaxed(self, candidate: Floats) -> Floats:
        """Return the candidate without one or two of its changes, or with one cut short."""
        moves = self.moves
        changed = np.argsort(-moves.costs(candidate))[: min(8, (~np.isnan(candidate)).sum())]
        relaxed = []
        for dropped in [*combinations(changed, 1), *combinations(changed[:4], 2)]:
            relaxed.append(candidate.copy())
            relaxed[-1][list(dropped)] = np.nan
        for at in changed[moves.is_smooth[changed] & (moves.fees[changed] == 0)]:
            distances = np.array([0.4, 0.7, 0.9, 0.97]) * (candidate[at] - moves.origins[at])
            for position in moves.toward(at, moves.origins[at] + distances):
                relaxed.append(candidate.copy())
                relaxed[-1][at] = position
        return np.array(relaxed)

    def _children(self, parents: Floats, tried: Ints) -> Floats:
        """Return the parents with one more move, or another, that keeps them under the bound."""
        moves, bound = self.moves, self._bound
        costs = moves.costs(parents)
        budgets = bound * (1 - 1e-6) - costs.sum(axis=1, keepdims=True) + costs
        parent, move = np.nonzero(moves.cost[tried] < budgets[:, moves.lever[tried]])
        if len(move) > ROUND_SIZE:
            # Keep the moves that did well alone, and an even share of the others.
            merits = (self._scores[tried] - self._start) / moves.cost[tried]
            is_kept: Bools = np.zeros(len(move), bool)
            is_kept[np.argpartition(-merits[move], ROUND_SIZE // 2)[: ROUND_SIZE // 2]] = True
            rest = np.flatnonzero(~is_kept)
            is_kept[rest[np.linspace(0, len(rest) - 1, ROUND_SIZE // 2).astype(int)]] = True
            parent, move = parent[is_kept], move[is_kept]
        parts = [(parent, moves.lever[tried[move]], moves.position[tried[move]])]
        if bound < np.inf:
            # A smooth model gains most from spending nearly all that is left.
            everyone = np.tile(np.arange(len(parents)), 4)
            shares = np.repeat([0.002, 0.03], 2 * len(parents))
            signs = np.tile(np.repeat([1, -1], len(parents)), 2)
            for at in np.flatnonzero(moves.is_smooth & self._is_free & (moves.fees == 0)).tolist():
                distances = np.maximum(budgets[everyone, at] - shares * bound, 0) / moves.rates[at]
                positions = moves.toward(at, moves.origins[at] + signs * distances)
                parts.append((everyone, np.full(len(everyone), at), positions))
        parent, lever, positions = map(np.concatenate, zip(*parts, strict=True))
        children: Floats = parents[parent]
        children[np.arange(len(parent)), lever] = positions
        return children
