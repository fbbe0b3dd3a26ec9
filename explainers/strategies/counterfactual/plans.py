"""The cheapest combinations of moves, were their effects to add up: exact for a linear model."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.strategies.counterfactual.moves import Moves

#: A plan tries up to this many changes that have a fee, such as those of levels.
_MAX_FEES = 12
#: What whole numbers leave over is made up by at most this many further inputs.
_MAX_TOP_UPS = 3
#: One more input to change is worth it only if it saves this share of the cost.
_MIN_SAVING = 0.05
_AIMS = np.array([1, 1.2, 1.5, 2, 3, 5, np.inf])


class _Step(NamedTuple):
    """A stretch of one lever, from where its last one ended."""

    rate: float  #: gain per cost
    gain: float
    lever: int
    position: float


class Planner:
    """Combines moves by what each gains on its own.

    Changes of level all cost the same, so the best k of them are those that gain most. For each k,
    the numbers make up the rest, in order of gain per cost: a fractional knapsack.
    """

    def __init__(self, moves: Moves, tried: Ints, gains: Floats, needed: float) -> None:
        self._moves, self._needed = moves, max(needed, np.finfo(float).tiny)
        tried, gains = tried[gains > 0], gains[gains > 0]
        self._steps: list[_Step] = []
        self._jumps: list[_Step] = []
        levers, starts = np.unique(moves.lever[tried], return_index=True)
        for at, start, end in zip(levers.tolist(), starts, [*starts[1:], None], strict=False):
            own, gained = tried[start:end], gains[start:end]
            if moves.fees[at]:
                best = gained.argmax()
                self._jumps.append(_Step(gained[best], gained[best], at, moves.position[own[best]]))
            else:
                self._steps += _hull(at, moves.position[own], moves.cost[own], gained)
        self._steps.sort(key=lambda step: -step.rate)
        self._jumps.sort(key=lambda step: -step.rate)

    def plans(self, is_free: Bools, bound: float) -> Floats:
        """Return candidates that should gain enough; and, as effects may not add up, gain more."""
        steps, jumps = ([s for s in own if is_free[s.lever]] for own in (self._steps, self._jumps))
        path = np.full((len(steps) + 1, len(is_free)), np.nan)
        for number, step in enumerate(steps, start=1):
            path[number:, step.lever] = step.position
        gained, needed = np.cumsum([0, *(step.gain for step in steps)]), self._needed
        candidates: list[Floats] = []
        for count in range(int(min(len(jumps), bound)) + 1):
            if count:
                jump = jumps[count - 1]
                path[:, jump.lever], gained = jump.position, gained + jump.gain
            if count > _MAX_FEES and count < len(jumps):
                continue
            picks = np.searchsorted(gained, needed * _AIMS)
            candidates += list(path[np.unique(np.minimum(picks, len(steps)))])
            if 0 < (end := picks[0]) <= len(steps):
                lacking = needed - gained[end - 1]
                exact = self._just_enough(path[end - 1].copy(), steps[end - 1 :], lacking)
                candidates += exact
                bound = min(bound, self._moves.costs(path[end]).sum())
            if count >= bound or not end:
                break
        return np.array(candidates)

    def _just_enough(self, start: Floats, steps: list[_Step], lacking: float) -> list[Floats]:
        """Go along the next step until nothing lacks; or stop short, and top up with the next."""
        moves, candidates, bound = self._moves, list[Floats](), np.inf
        for step in steps[: _MAX_TOP_UPS + 1]:
            at = step.lever
            if not moves.is_smooth[at]:
                break
            here = moves.origins[at] if np.isnan(start[at]) else start[at]
            exact = here + min(1, lacking / step.gain) * (step.position - here)
            ahead = 1 if step.position > here else -1
            around = moves.levers[at].snap(exact, ahead * np.arange(-1, 2), up=ahead > 0)
            short, *enough = moves.allowed(at, around)
            both = np.tile(start, (2, 1))
            both[:, at] = enough
            cost = moves.costs(both[0]).sum()
            if cost < bound and lacking <= step.gain:
                candidates, bound = [*candidates, *both], cost * (1 - _MIN_SAVING)
            if moves.levers[at].digits > 0 and lacking <= step.gain:
                break
            short = step.position if lacking > step.gain else short
            if (share := (short - here) / (step.position - here)) > 0:
                start[at], lacking = short, lacking - share * step.gain
        return candidates


def _hull(lever: int, positions: Floats, costs: Floats, gains: Floats) -> list[_Step]:
    """Return the steps along the upper concave hull of one lever's gains against its costs."""
    order = np.argsort(costs, kind="stable")
    records = order[np.diff(np.maximum.accumulate(gains[order]), prepend=0) > 0]
    corners = [(0.0, 0.0, np.nan)]
    for point in zip(*(x[records].tolist() for x in (costs, gains, positions)), strict=True):
        while len(corners) > 1:
            (cost, gain, _), (next_cost, next_gain, _) = corners[-2:]
            # A point on a straight line, to within rounding, is no corner.
            chord = (point[1] - gain) * (next_cost - cost) * (1 + 1e-7)
            if (next_gain - gain) * (point[0] - cost) > chord:
                break
            corners.pop()
        corners.append(point)
    return [
        _Step((end[1] - start[1]) / (end[0] - start[0]), end[1] - start[1], lever, end[2])
        for start, end in pairwise(corners)
    ]
