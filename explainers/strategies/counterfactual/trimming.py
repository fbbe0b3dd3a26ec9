"""Taking back as much of a candidate's changes as the goal allows."""

from collections.abc import Generator
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.strategies.counterfactual.moves import Moves

_SECTIONS = np.arange(1, 16) / 16
_AROUND = np.array([-1e-2, -1e-4, 0, 1e-4, 1e-2])
_STEPS = np.arange(1, 3)


class Verdict(NamedTuple):
    """What the model makes of some candidates."""

    scores: Floats  #: about zero at the goal, and higher is better
    is_met: Bools
    is_tie: Bools  #: whether the prediction is on the threshold, to within rounding

    def take(self, picks: Ints | slice) -> "Verdict":
        """Keep the verdict on some of the candidates."""
        return Verdict(self.scores[picks], self.is_met[picks], self.is_tie[picks])


class Found(NamedTuple):
    """A candidate that meets the goal."""

    candidate: Floats
    cost: float
    score: float
    is_tie: bool


Answer = TypeVar("Answer")
#: Yields candidates and is sent their verdict, so that many rows can share each call of the model.
Asking: TypeAlias = Generator[Floats, Verdict, Answer]


def cheapest(moves: Moves, candidates: Floats, verdict: Verdict) -> Found | None:
    """Return the cheapest candidate that meets the goal; of equals, the one furthest past it."""
    met = np.flatnonzero(verdict.is_met)
    if not len(met):
        return None
    costs = moves.costs(candidates[met]).sum(axis=1)
    first = np.lexsort((-verdict.scores[met], costs))[0]
    at = met[first]
    return Found(candidates[at].copy(), costs[first], verdict.scores[at], verdict.is_tie[at])


def trimmed(moves: Moves, found: Found, rounds: int | None = None) -> Asking[Found]:
    """Drop and shorten changes; unless ``rounds`` cuts it short, until none can be."""
    # For each number, the nearest position known to fall short, and the score there.
    short = {at: (moves.origins[at], np.nan) for at in range(len(moves.levers))}
    done = 0
    while rounds is None or done < rounds:
        done += 1
        changed = np.flatnonzero(~np.isnan(found.candidate))
        probes = [_probes(moves, at, found, *short[at]) for at in changed.tolist()]
        lever, positions = changed.repeat([len(x) for x in probes]), np.concatenate(probes)
        candidates = np.tile(found.candidate, (len(lever), 1))
        candidates[np.arange(len(lever)), lever] = positions
        verdict = yield candidates
        better = cheapest(moves, candidates, verdict)
        if better is not None and better.cost < found.cost:
            found = better
        is_open = found is better
        for at in changed[moves.is_smooth[changed] & ~np.isnan(found.candidate[changed])]:
            position, away = found.candidate[at], np.sign(found.candidate[at] - moves.origins[at])
            tried = np.flatnonzero(
                (lever == at) & ~verdict.is_met & (away * positions < away * position)
            )
            if len(tried):
                last = tried[(away * positions[tried]).argmax()]
                short[at] = positions[last], verdict.scores[last]
                is_open |= bool(
                    away * moves.levers[at].snap(position, -int(away)) > away * positions[last]
                )
        if not is_open:
            break
    return found


def _probes(moves: Moves, at: int, found: Found, short: float, short_score: float) -> Floats:
    """Return cheaper positions for one lever of a candidate, and NaN for no change at all."""
    lever, position = moves.levers[at], found.candidate[at]
    cost = moves.cost_of(at, position)
    if not moves.is_smooth[at]:
        cheaper = moves.position[(moves.lever == at) & (moves.cost < cost)]
        return np.append(np.nan, cheaper[::-1][:: 1 + len(cheaper) // 512])
    back = -1 if position > moves.origins[at] else 1
    beside = lever.snap(position, back)
    if (beside - short) * back >= 0 and not np.isnan(short_score):
        return np.array([np.nan])
    wanted = short + _SECTIONS * (position - short)
    if short_score < 0 <= found.score:
        guess = short + (short_score / (short_score - found.score) + _AROUND) * (position - short)
        wanted = np.concatenate([wanted, guess, lever.snap(guess[2], -back * _STEPS, up=back > 0)])
    wanted = np.unique(moves.toward(at, np.append(wanted, [beside, moves.origins[at]])))
    is_between = (wanted - position) * back > 0
    is_between &= ((wanted - short) * back < 0) | (np.isnan(short_score) & (wanted == short))
    return np.append(np.nan, wanted[is_between])


def cleared(moves: Moves, found: Found) -> Asking[Found]:
    """Move a continuous input one step past a tie, which rounding could decide either way."""
    changed = np.flatnonzero(~np.isnan(found.candidate) & moves.is_smooth).tolist()
    fine = [at for at in changed if moves.levers[at].digits > 0]
    if not found.is_tie or not fine:
        return found
    candidates = np.tile(found.candidate, (len(fine), 1))
    for candidate, at in zip(candidates, fine, strict=True):
        away = 1 if candidate[at] > moves.origins[at] else -1
        candidate[at] = moves.levers[at].snap(candidate[at], away)
    verdict = yield candidates
    clear = verdict._replace(is_met=verdict.is_met & ~verdict.is_tie)
    return cheapest(moves, candidates, clear) or found


def pruned(moves: Moves, candidates: Floats) -> Asking[Floats]:
    """Drop, one lever after another, the changes that many candidates can each do without."""
    for at in np.argsort(-moves.costs(candidates).sum(axis=0), kind="stable"):
        changing = np.flatnonzero(~np.isnan(candidates[:, at]))
        if len(changing):
            without = candidates[changing]
            without[:, at] = np.nan
            candidates[changing[(yield without).is_met], at] = np.nan
    return candidates
