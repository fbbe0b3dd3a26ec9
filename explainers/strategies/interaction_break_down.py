"""The break-down in which variables that interact can take one step together."""

from collections.abc import Sequence
from itertools import combinations
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt

from explainers.data.arrays import Bools, Floats, Ints, objects, slices
from explainers.strategies.break_down import BreakDown, Search
from explainers.strategies.games import Game, Step, as_sets
from explainers.strategies.ranking import greedy_path, magnitudes, ranked
from explainers.strategies.strategy import register_strategy

#: Triples are sought among this many variables: 1,140 of them, fewer than the default's pairs.
TRIPLE_CANDIDATES = 20
MAX_RESAMPLED_CELLS = 10**8
_CELLS_AT_ONCE = 2**22


class Entries:
    """The singles, pairs and triples that are weighed for one observation.

    Attributes
    ----------
    steps : list of Step
        By size and then by name, which is the order that breaks ties.
    sets : ndarray of shape (n_entries, n_variables)
    """

    def __init__(self, candidates: Sequence[Sequence[int]], n_variables: int) -> None:
        self.steps: list[Step] = [
            step
            for size, among in enumerate(candidates, start=1)
            for step in combinations(sorted(among), size)
        ]
        self.sets = as_sets(self.steps, n_variables)
        self.is_single = self.sets.sum(axis=1) == 1
        place = {step: position for position, step in enumerate(self.steps)}
        self._subsets = []
        for size in range(2, len(candidates) + 1):
            own = np.flatnonzero(self.sets.sum(axis=1) == size)
            proper = [
                [place[part] for k in range(1, size) for part in combinations(self.steps[i], k)]
                for i in own
            ]
            self._subsets.append((own, np.array(proper, dtype=int).reshape(-1, 2**size - 2)))

    def net_effects(self, joint: Floats, floor: float) -> Floats:
        """Take its subsets' net effects from each joint one; rounding is no interaction."""
        net = joint.copy()
        for own, subsets in self._subsets:
            net[own] -= net[subsets].sum(axis=1)
        net[(np.abs(net) <= floor) & ~self.is_single.reshape(-1, *[1] * (net.ndim - 1))] = 0
        return net

    def choose(self, net: Floats, preference: float, floor: float) -> tuple[Ints, list[int]]:
        """Return the ranking of the entries, and those on the path."""
        scores = magnitudes(np.nan_to_num(net)) * np.where(self.is_single, 1, preference)
        order = ranked(scores, floor)
        eligible = order[(self.is_single | (scores > 0))[order]]
        return order, greedy_path(self.steps, eligible.tolist(), int(self.is_single.sum()))

    def selection_rates(self, nets: Floats, preference: float, floor: float) -> Floats:
        """Return how often each entry is on the path, given (n_entries, n_repeats, n_outputs)."""
        paths = [self.choose(net, preference, floor)[1] for net in nets.swapaxes(0, 1)]
        return np.bincount(np.concatenate(paths), minlength=len(self.steps)) / len(paths)


@register_strategy
class InteractionBreakDown(BreakDown):
    """A break-down whose steps may be pairs or triples; `BreakDown` has the other options.

    Parameters
    ----------
    interaction_preference : float
        How much a net interaction counts against a single effect in the ranking.
    max_order : {1, 2, 3}
        The most variables in a step.
    max_candidates : int
        Past this many variables, pairs are sought among those that move the rows' predictions
        most. Triples are sought among at most 20.
    bootstrap : int
        The number of resamples of the rows, from which ``.effects`` gets ``std_error`` and
        ``selection_rate``. Where the model has draws, it also gets both over those.
    """

    type: ClassVar[str] = "break_down_interactions"

    interaction_preference: float = Field(1.0, ge=0, allow_inf_nan=False)
    max_order: int = Field(2, ge=1, le=3)
    max_candidates: int = Field(60, ge=2)
    bootstrap: NonNegativeInt = 0

    def _search(self, games: Sequence[Game], free: list[int]) -> Search:
        if not free:
            return super()._search(games, free)
        count, entries = len(games[0].job.observations), self._entries(games, free)
        resamples = self._resamples(games[0])
        baselines = [
            _values(game, [0], [as_sets([()], len(game.names))], resamples)[0][0] for game in games
        ]
        paths: list[list[Step]] = []
        firsts, found = [], []
        width = sum(baseline.size for baseline in baselines) + len(games[0].names)
        for some in slices(count, _CELLS_AT_ONCE // (len(entries[0].steps) * width)):
            batch = range(some.start, some.stop)
            sets = [entries[i].sets for i in batch]
            answers = [_values(game, batch, sets, resamples) for game in games]
            for i, *values in zip(batch, *answers, strict=True):
                path, order, columns = self._weigh(games, i, entries[i], values, baselines)
                paths.append([entries[i].steps[entry] for entry in path])
                firsts.append([value[path[0], 0] for value in values])
                found.append((order, np.isin(order, path), columns))
        parts = [{"effects": _effects(game, n, entries, found)} for n, game in enumerate(games)]
        first_values = [np.array(own) for own in zip(*firsts, strict=True)]
        return Search(paths, [baseline[0] for baseline in baselines], first_values, parts)

    def _entries(self, games: Sequence[Game], free: list[int]) -> list[Entries]:
        count, n_variables = len(games[0].job.observations), len(games[0].names)
        triples = min(self.max_candidates, TRIPLE_CANDIDATES)
        limits = [len(free), self.max_candidates, triples][: self.max_order]
        if len(free) <= min(limits):
            return [Entries([free] * self.max_order, n_variables)] * count
        for game in games:
            game.job.notes.extend(
                f"{what} were sought among the {limit} of {len(free)} variables that move "
                "the predictions most."
                for what, limit in zip(("Pairs", "Triples"), limits[1:], strict=False)
                if limit < len(free)
            )
        singles, entries = as_sets([(i,) for i in free], n_variables), []
        unaltered = [game.job.engine.predict() for game in games]
        floor = max(game.job.noise_floor(rows) for game, rows in zip(games, unaltered, strict=True))
        for observation in range(count):
            which = np.full(len(free), observation)
            moves = [
                _moves(g, which, singles, rows) for g, rows in zip(games, unaltered, strict=True)
            ]
            best = np.array(free)[ranked(magnitudes(np.hstack(moves)), floor)].tolist()
            entries.append(Entries([best[:limit] for limit in limits], n_variables))
        return entries

    def _resamples(self, game: Game) -> Floats | None:
        """Return how often each row counts, as (1 + bootstrap, n_rows): once, then as drawn."""
        n_rows = len(game.job.sample)
        if not self.bootstrap:
            return None
        if self.bootstrap < 2 or self.bootstrap * n_rows > MAX_RESAMPLED_CELLS:
            raise ValueError(
                f"bootstrap={self.bootstrap} must be a count from 2 up, such as 200, and times "
                f"the {n_rows:,} rows at most {MAX_RESAMPLED_CELLS:,}. Lower it, or n_rows."
            )
        rng, counts = game.job.rng("bootstrap"), np.ones((1 + self.bootstrap, n_rows))
        for resample in counts[1:]:
            resample[:] = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
        return counts

    def _weigh(
        self,
        games: Sequence[Game],
        observation: int,
        entries: Entries,
        values: Sequence[Floats],
        baselines: Sequence[Floats],
    ) -> tuple[list[int], Ints, list[dict[str, Floats]]]:
        """Return one observation's path, its ranking, and each model's columns of ``.effects``."""
        floors = [game.job.noise_floor(v[:, 0]) for game, v in zip(games, values, strict=True)]
        joints = [value - baseline for value, baseline in zip(values, baselines, strict=True)]
        nets = [entries.net_effects(*own) for own in zip(joints, floors, strict=True)]
        together, preference = np.concatenate(nets, axis=-1), self.interaction_preference
        order, path = entries.choose(together[:, 0], preference, max(floors))
        columns = [
            {"joint_effect": joint[:, 0], "net_effect": net[:, 0]}
            for joint, net in zip(joints, nets, strict=True)
        ]
        if self.bootstrap:
            rates = entries.selection_rates(together[:, 1:], preference, max(floors))[:, None]
            for game, net, floor, own in zip(games, nets, floors, columns, strict=True):
                errors = np.ma.masked_invalid(net[:, 1:]).std(axis=1, ddof=1).filled(np.nan)
                own |= {"std_error": errors, "selection_rate": rates}
                own |= self._over_draws(game, observation, entries, floor)
        return path, order, columns

    def _over_draws(
        self, game: Game, observation: int, entries: Entries, floor: float
    ) -> dict[str, Floats]:
        if game.job.draws is None:
            return {}
        sets = np.vstack([as_sets([()], len(game.names)), entries.sets])
        values = self._game(game.job.draws, game.names).values(
            np.full(len(sets), observation), sets
        )
        nets = entries.net_effects(values[1:] - values[0], floor)
        by_draw = nets.reshape(len(nets), -1, len(game.job.outputs))
        rates = entries.selection_rates(by_draw, self.interaction_preference, floor)
        return {"draws_std_error": game.job.spread(nets), "draws_selection_rate": rates[:, None]}


def _moves(game: Game, which: Ints, singles: Bools, unaltered: Floats) -> Floats:
    """Return how far each variable moves the rows. Unlike their mean, this sees an interaction."""
    weights = game.job.sample.weights
    squares = [weights @ np.square(rows - unaltered) for rows, _ in game.by_row(which, singles)]
    return np.asarray(np.sqrt(np.concatenate(squares)))


def _values(
    game: Game, observations: Sequence[int], sets: Sequence[Bools], resamples: Floats | None
) -> list[Floats]:
    """Return each observation's v, as (n_sets, 1 + bootstrap, n_outputs)."""
    sizes = [len(own) for own in sets]
    which, stacked = np.repeat(observations, sizes), np.vstack(sets)
    if resamples is None:
        return np.split(game.values(which, stacked)[:, None], np.cumsum(sizes)[:-1])
    means = []
    for rows, weights in game.by_row(which, stacked):
        totals = np.tensordot(rows * weights[:, :, None], resamples, axes=(1, 1)).swapaxes(1, 2)
        # A resample can lack every row that matches; it then has no value for that set.
        with np.errstate(invalid="ignore"):
            means.append(totals / (weights @ resamples.T)[:, :, None])
    return np.split(np.concatenate(means), np.cumsum(sizes)[:-1])


def _effects(
    game: Game,
    number: int,
    entries: Sequence[Entries],
    found: Sequence[tuple[Ints, Bools, list[dict[str, Floats]]]],
) -> pd.DataFrame:
    members = {
        own: objects(tuple(game.names[i] for i in step) for step in own.steps)
        for own in set(entries)
    }
    ranked_members = np.concatenate([members[e][f[0]] for e, f in zip(entries, found, strict=True)])
    keys = {
        "observation": objects(game.job.observations.ids).repeat([len(e.steps) for e in entries]),
        "variable": list(map(":".join, ranked_members)),
        "members": ranked_members,
    }
    numbers = {
        name: np.concatenate([columns[number][name][order] for order, _, columns in found])
        for name in found[0][2][number]
    }
    selected = np.concatenate([chosen for _, chosen, _ in found])
    return game.job.table(keys, numbers | {"selected": selected[:, None]})
