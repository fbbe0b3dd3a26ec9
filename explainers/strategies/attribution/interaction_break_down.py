"""The break-down in which variables that interact can take one step together."""

from collections.abc import Sequence
from math import comb
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from explainers.core.strategy import register_strategy
from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.engines import progress
from explainers.stats.ranking import magnitudes, ranked
from explainers.strategies.attribution.break_down import BreakDown, Search
from explainers.strategies.attribution.candidate_steps import CandidateSteps
from explainers.strategies.attribution.game import (
    CELLS_AT_ONCE,
    Game,
    Step,
    as_coalitions,
    name_columns,
)

#: Triples are searched among this many variables: 1,140 triples, fewer than the default's pairs.
TRIPLE_CANDIDATES = 20
MAX_RESAMPLED_CELLS = 10**8


class _Ranking(NamedTuple):
    """One observation's candidate steps, ranked by their net effects."""

    candidates: CandidateSteps
    order: Ints
    path: list[int]  #: the chosen steps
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
        """Return how many variables are searched for single steps, for pairs and for triples."""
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
            candidates = self._candidates(games, free)
        empty, firsts, rankings = as_coalitions([()], len(games[0].names)), [], []
        width = sum(len(game.job.outputs) for game in games) * (1 + self.bootstrap) + empty.size
        for block in progress.each(
            slices(count, CELLS_AT_ONCE // len(candidates[0].steps) // width)
        ):
            batch = range(count)[block]
            # The empty coalition comes along, since an engine may share its work.
            asked = [batch[0], *batch], [empty, *(candidates[i].coalitions for i in batch)]
            has_draws = self.bootstrap and any(game.job.draws for game in games)
            with progress.part(0.1 if has_draws else 1):
                answers = [_values(game, *asked, resamples) for game in progress.each(games)]
            baselines = [own.pop(0)[0] for own in answers]
            for i, *values in progress.each(zip(batch, *answers, strict=True)):
                rankings.append(self._rank(games, i, candidates[i], values, baselines))
                firsts.append([value[rankings[-1].path[0], 0] for value in values])
        steps, numbers = _numbered(candidates)
        paths = np.full((count, len(free)), -1)
        for path, ranking in zip(paths, rankings, strict=True):
            path[: len(ranking.path)] = numbers[ranking.candidates][ranking.path]
        picks = np.concatenate([numbers[r.candidates][r.order] for r in rankings])
        effects = [
            {"effects": _effects(game, n, rankings, steps, picks)} for n, game in enumerate(games)
        ]
        first_values = [np.array(by_model) for by_model in zip(*firsts, strict=True)]
        taken = np.unique(paths[paths >= 0])
        paths[paths >= 0] = np.searchsorted(taken, paths[paths >= 0])
        means = [baseline[0] for baseline in baselines]
        return Search([steps[i] for i in taken], paths, means, first_values, effects)

    def _candidates(self, games: Sequence[Game], free: list[int]) -> list[CandidateSteps]:
        count, n_variables = len(games[0].job.observations), len(games[0].names)
        limits = self._limits(len(free))
        if len(free) <= min(limits):
            return [CandidateSteps([free] * self.max_order, n_variables)] * count
        for game in games:
            game.job.notes.extend(
                f"{what} were searched among the {limit} of {len(free)} variables that change "
                "the predictions most."
                for what, limit in zip(("Pairs", "Triples"), limits[1:], strict=False)
                if limit < len(free)
            )
        singles, candidates = as_coalitions([(i,) for i in free], n_variables), []
        floor = max(game.job.noise_floor(game.predictions) for game in games)
        for observation in progress.each(range(count)):
            obs_index = np.full(len(free), observation)
            changes = [_rms_changes(game, obs_index, singles) for game in progress.each(games)]
            best = np.array(free)[ranked(magnitudes(np.hstack(changes)), floor)].tolist()
            candidates.append(CandidateSteps([best[:limit] for limit in limits], n_variables))
        return candidates

    def _resamples(self, game: Game) -> Floats | None:
        """Return each row's count, as (1 + bootstrap, n_rows): all ones, then each resample."""
        n_rows = len(game.job.sample)
        if not self.bootstrap:
            return None
        if self.bootstrap < 2 or self.bootstrap * n_rows > MAX_RESAMPLED_CELLS:
            raise ValueError(
                f"bootstrap={self.bootstrap} must be at least 2 (try 200), and its product with "
                f"the {n_rows:,} rows at most {MAX_RESAMPLED_CELLS:,}. Change it, or lower n_rows."
            )
        rng, counts = game.job.rng("bootstrap"), np.ones((1 + self.bootstrap, n_rows))
        sample = game.job.sample
        observations = sample.draw.counts / sample.draw.chances
        for resample in counts[1:]:
            if observations.max() == 1:
                resample[:] = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
            else:
                # A row that represents many observations gets the variance of their sum.
                resample[:] = rng.gamma(
                    observations, 1 / observations
                ) + sample.random_weight_changes(rng)
        return counts

    def _rank(
        self,
        games: Sequence[Game],
        observation: int,
        candidates: CandidateSteps,
        values: Sequence[Floats],
        baselines: Sequence[Floats],
    ) -> _Ranking:
        floors = [game.job.noise_floor(v[:, 0]) for game, v in zip(games, values, strict=True)]
        joints = [value - baseline for value, baseline in zip(values, baselines, strict=True)]
        nets = [candidates.net_effects(*model) for model in zip(joints, floors, strict=True)]
        together, preference = np.concatenate(nets, axis=-1), self.interaction_preference
        order, path = candidates.choose(together[:, 0], preference, max(floors))
        columns = [
            {"joint_effect": joint[:, 0], "net_effect": net[:, 0]}
            for joint, net in zip(joints, nets, strict=True)
        ]
        if self.bootstrap:
            rates = candidates.selection_rates(together[:, 1:], preference, max(floors))[:, None]
            for game, net, floor, numbers in zip(games, nets, floors, columns, strict=True):
                errors = np.ma.masked_invalid(net[:, 1:]).std(axis=1, ddof=1).filled(np.nan)
                numbers |= {"std_error": errors, "selection_rate": rates}
                numbers |= self._over_draws(game, observation, candidates, floor)
        return _Ranking(candidates, order, path, columns)

    def _over_draws(
        self, game: Game, observation: int, candidates: CandidateSteps, floor: float
    ) -> dict[str, Floats]:
        if game.job.draws is None:
            return {}
        coalitions = np.vstack([as_coalitions([()], len(game.names)), candidates.coalitions])
        draws_game = self._game(game.job.draws, game.names)
        values = draws_game.values(np.full(len(coalitions), observation), coalitions)
        nets = candidates.net_effects(values[1:] - values[0], floor)
        by_draw = nets.reshape(len(nets), -1, len(game.job.outputs))
        rates = candidates.selection_rates(by_draw, self.interaction_preference, floor)
        return {"draws_std_error": by_draw.std(1, ddof=1), "draws_selection_rate": rates[:, None]}


def _rms_changes(game: Game, obs_index: Ints, singles: Bools) -> Floats:
    """Return each variable's RMS change of the predictions; in a mean, interactions can cancel."""
    weights, batches = game.job.sample.weights, game.by_row(obs_index, singles)
    squares = [weights @ np.square(rows - game.predictions) for rows, _ in batches]
    return np.asarray(np.sqrt(np.concatenate(squares)))


def _values(
    game: Game, observations: Sequence[int], coalitions: Sequence[Bools], resamples: Floats | None
) -> list[Floats]:
    """Return each observation's v, as (n_sets, 1 + bootstrap, n_outputs)."""
    sizes = list(map(len, coalitions))
    obs_index, stacked = np.repeat(observations, sizes), np.vstack(coalitions)
    if resamples is None:
        return np.split(game.values(obs_index, stacked)[:, None], np.cumsum(sizes)[:-1])
    means = []
    for rows, weights in game.by_row(obs_index, stacked):
        totals = np.tensordot(rows * weights[:, :, None], resamples, axes=(1, 1)).swapaxes(1, 2)
        # A resample can lack every row that matches; the coalition's value is then NaN.
        with np.errstate(invalid="ignore"):
            means.append(totals / (weights @ resamples.T)[:, :, None])
    return np.split(np.concatenate(means), np.cumsum(sizes)[:-1])


def _numbered(
    candidates: Sequence[CandidateSteps],
) -> tuple[list[Step], dict[CandidateSteps, Ints]]:
    """List the distinct steps, and where each observation's candidates are among them."""
    known: dict[Step, int] = {}
    numbers = {
        own: np.array([known.setdefault(step, len(known)) for step in own.steps])
        for own in dict.fromkeys(candidates)
    }
    return list(known), numbers


def _effects(
    game: Game, model: int, rankings: Sequence[_Ranking], steps: Sequence[Step], picks: Ints
) -> pd.DataFrame:
    """Build ``.effects`` for the model at this position; row ``i`` is ``steps[picks[i]]``."""
    obs_index = np.arange(len(rankings)).repeat([len(r.order) for r in rankings])
    keys = name_columns(game, obs_index, steps, (), picks)
    numbers = {
        name: np.concatenate([r.columns[model][name][r.order] for r in rankings])
        for name in rankings[0].columns[model]
    }
    on_path = (np.bincount(r.path, minlength=len(r.order))[r.order] for r in rankings)
    selected = np.concatenate(list(on_path)) > 0
    return game.job.table(keys, numbers | {"selected": selected[:, None]})
