"""The break-down in which variables that interact can take one step together."""

from collections.abc import Sequence
from math import comb
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from explainers.core.strategy import register_strategy
from explainers.data.arrays import Bools, Floats, Ints, objects, slices
from explainers.engines import progress
from explainers.stats.ranking import magnitudes, ranked
from explainers.strategies.attribution.break_down import BreakDown, Search
from explainers.strategies.attribution.candidate_steps import CandidateSteps
from explainers.strategies.attribution.game import Game, as_sets

#: Triples are sought among this many variables: 1,140 of them, fewer than the default's pairs.
TRIPLE_CANDIDATES = 20
MAX_RESAMPLED_CELLS = 10**8
_CELLS_AT_ONCE = 2**22


class _Weighed(NamedTuple):
    """One observation's entries, once weighed."""

    entries: CandidateSteps
    order: Ints  #: the ranking
    path: list[int]
    columns: list[dict[str, Floats]]  #: each model's numbers for ``.effects``


@register_strategy
class InteractionBreakDown(BreakDown):
    """A break-down in which two or three variables that interact can take one step together.

    Parameters
    ----------
    interaction_preference : float
        The factor on an interaction's net effect when it is ranked against the effects of single
        variables. Larger values give more joint steps, and 0 gives none.
    max_order : {1, 2, 3}
        The largest number of variables in one step.
    max_candidates : int
        With more variables than this, pairs are searched only among this many: those that change
        the rows' predictions most. Triples are searched among at most 20.
    bootstrap : int
        The number of bootstrap resamples of the background rows, from which ``.effects`` gets
        ``std_error`` and ``selection_rate``. If the model has draws, it gets both over those too.

    Examples
    --------
    >>> steps = explainer.predict_parts(X.iloc[0], "break_down_interactions")
    >>> len(steps.effects)  # 10 variables and their 45 pairs
    55
    """

    type: ClassVar[str] = "break_down_interactions"

    interaction_preference: float = Field(default=1.0, ge=0, allow_inf_nan=False)
    max_order: int = Field(default=2, ge=1, le=3)
    max_candidates: int = Field(default=60, ge=2)
    bootstrap: int = Field(default=0, ge=0, le=100_000)

    @property
    def needs_only_means(self) -> bool:
        return super().needs_only_means and not self.bootstrap

    def _limits(self, n_free: int) -> list[int]:
        """Return among how many variables singles, pairs and triples are sought."""
        triples = min(self.max_candidates, TRIPLE_CANDIDATES)
        return [n_free, self.max_candidates, triples][: self.max_order]

    def _search_size(self, n_free: int) -> int:
        return sum(comb(min(n, n_free), k) for k, n in enumerate(self._limits(n_free), start=1))

    def _search(self, games: Sequence[Game], free: list[int]) -> Search:
        if not free:
            return super()._search(games, free)
        count, resamples = len(games[0].job.observations), self._resamples(games[0])
        screened = len(free) * (len(free) > min(self._limits(len(free))))
        with progress.part(screened / (screened + self._search_size(len(free)))):
            entries = self._entries(games, free)
        with progress.part(0):
            nothing = [as_sets([()], len(games[0].names))]
            baselines = [_values(game, [0], nothing, resamples)[0][0] for game in games]
        firsts, found = [], []
        width = sum(baseline.size for baseline in baselines) + len(games[0].names)
        for some in progress.each(slices(count, _CELLS_AT_ONCE // (len(entries[0].steps) * width))):
            batch = range(some.start, some.stop)
            sets = [entries[i].sets for i in batch]
            has_draws = self.bootstrap and any(game.job.draws for game in games)
            with progress.part(0.1 if has_draws else 1):
                answers = [_values(game, batch, sets, resamples) for game in progress.each(games)]
            for i, *values in progress.each(zip(batch, *answers, strict=True)):
                found.append(self._weigh(games, i, entries[i], values, baselines))
                firsts.append([value[found[-1].path[0], 0] for value in values])
        paths = [[own.entries.steps[entry] for entry in own.path] for own in found]
        parts = [{"effects": _effects(game, n, found)} for n, game in enumerate(games)]
        first_values = [np.array(own) for own in zip(*firsts, strict=True)]
        return Search(paths, [baseline[0] for baseline in baselines], first_values, parts)

    def _entries(self, games: Sequence[Game], free: list[int]) -> list[CandidateSteps]:
        count, n_variables = len(games[0].job.observations), len(games[0].names)
        limits = self._limits(len(free))
        if len(free) <= min(limits):
            return [CandidateSteps([free] * self.max_order, n_variables)] * count
        for game in games:
            game.job.notes.extend(
                f"{what} were sought among the {limit} of {len(free)} variables that move "
                "the predictions most."
                for what, limit in zip(("Pairs", "Triples"), limits[1:], strict=False)
                if limit < len(free)
            )
        singles, entries = as_sets([(i,) for i in free], n_variables), []
        with progress.part(0):
            unaltered = [game.job.engine.predict() for game in games]
        floor = max(game.job.noise_floor(rows) for game, rows in zip(games, unaltered, strict=True))
        for observation in progress.each(range(count)):
            which = np.full(len(free), observation)
            moves = [
                _moves(g, which, singles, rows)
                for g, rows in progress.each(zip(games, unaltered, strict=True))
            ]
            best = np.array(free)[ranked(magnitudes(np.hstack(moves)), floor)].tolist()
            entries.append(CandidateSteps([best[:limit] for limit in limits], n_variables))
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
        sample = game.job.sample
        observations = sample.draw.counts / sample.draw.chances
        for resample in counts[1:]:
            if observations.max() == 1:
                resample[:] = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
            else:
                # A row that stands for many observations varies as their sum would.
                resample[:] = rng.gamma(observations, 1 / observations) + sample.random_swing(rng)
        return counts

    def _weigh(
        self,
        games: Sequence[Game],
        observation: int,
        entries: CandidateSteps,
        values: Sequence[Floats],
        baselines: Sequence[Floats],
    ) -> _Weighed:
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
        return _Weighed(entries, order, path, columns)

    def _over_draws(
        self, game: Game, observation: int, entries: CandidateSteps, floor: float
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


def _effects(game: Game, number: int, found: Sequence[_Weighed]) -> pd.DataFrame:
    """Build ``.effects`` for the model with this ``number``."""
    named = {
        entries: objects(tuple(game.names[i] for i in step) for step in entries.steps)
        for entries in {own.entries for own in found}
    }
    members = np.concatenate([named[own.entries][own.order] for own in found])
    keys = {
        "observation": objects(game.job.observations.ids).repeat([len(own.order) for own in found]),
        "variable": list(map(":".join, members)),
        "members": members,
    }
    numbers = {
        name: np.concatenate([own.columns[number][name][own.order] for own in found])
        for name in found[0].columns[number]
    }
    selected = np.concatenate([np.isin(own.order, own.path) for own in found])
    return game.job.table(keys, numbers | {"selected": selected[:, None]})
