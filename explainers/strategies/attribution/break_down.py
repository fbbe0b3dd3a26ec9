"""The break-down: fix an observation's variables one after another, largest effect first."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from explainers.core.job import Job
from explainers.core.strategy import JointStrategy, register_strategy
from explainers.data.arrays import Bools, Floats, Ints, slices, weighted_quantiles
from explainers.data.names import listing, resolve
from explainers.data.options import Names
from explainers.engines import progress
from explainers.results import BreakDownResult, Result
from explainers.stats.ranking import magnitudes, ranked
from explainers.strategies.attribution.game import (
    ASK_FOR_LESS,
    CELLS_AT_ONCE,
    Game,
    MatchingGame,
    Step,
    as_coalitions,
    left_out,
    step_columns,
    variable_names,
)
from explainers.strategies.local_support import coalition_support

_PERCENTILES = np.linspace(0, 1, 101)


@dataclass
class Search:
    """The order found for the variables that ``order`` leaves free, and results worth reusing."""

    steps: list[Step]
    paths: Ints  #: (n_observations, longest) positions in ``steps``, and -1 where a path has ended
    baselines: list[Floats]  #: each model's mean prediction, as (n_outputs,)
    #: Each model's v after each path's first step, as (n_observations, n_outputs).
    first_values: list[Floats] | None = None
    side_tables: list[dict[str, pd.DataFrame]] = field(default_factory=list)  #: for each model


@register_strategy
class BreakDown(JointStrategy):
    """Split a prediction into steps that lead from the mean prediction to it.

    Each step fixes one more variable at the observation's value in the background rows (the
    explainer's data). Its contribution is the change in their mean prediction.

    Parameters
    ----------
    order : list
        The variables to fix first, in this order. A tuple of names is one joint step. The other
        variables follow, the one with the largest absolute effect on its own first.
    variables : list, optional
        The variables that get a step of their own; all others share the last step.
    reference : {"data", "matching"}
        How a variable is fixed: "data" overwrites it in all background rows, and "matching"
        keeps only the rows that already have the observation's value.
    keep_distributions : bool
        Also keep percentiles of the rows' predictions after each step, in ``.distributions``.
    support : bool
        Also give the share of the background rows that are plausible after each step: those in
        which every value fixed so far is plausible, given the row's other inputs.

    Examples
    --------
    >>> steps = explainer.predict_parts(X.iloc[0], "break_down")
    >>> steps.result["variable"].iloc[0]
    's1'
    """

    type: ClassVar[str] = "break_down"
    method: ClassVar[str] = "predict_parts"

    order: Names = ()
    variables: Names | None = None
    reference: Literal["data", "matching"] = "data"
    keep_distributions: bool = False
    support: bool = False
    n_rows: PositiveInt | None = 10_000

    @property
    def needs_only_means(self) -> bool:
        return self.reference == "data" and not self.keep_distributions

    def _search_size(self, n_free: int) -> int:
        """Count the coalitions that are tried for one observation."""
        return n_free

    def compute_together(self, jobs: Sequence[Job]) -> Result:
        names = variable_names(jobs)
        games = [self._game(job, names) for job in jobs]
        given = self._given_steps(names)
        ordered = {i for step in given for i in step}
        rest = tuple(i for i in left_out(jobs, names, self.variables) if i not in ordered)
        free = [i for i in range(len(names)) if i not in ordered and i not in rest]
        n_steps, n_tried = len(given) + len(free) + bool(rest), self._search_size(len(free))
        per_step = len(_PERCENTILES) if self.keep_distributions else 1
        n_table_rows = len(jobs[0].observations) * max(n_steps * per_step, n_tried)
        jobs[0].require_room(n_table_rows, "These break-downs", ASK_FOR_LESS)
        with progress.part(n_tried / (n_tried + n_steps * (1 + self.keep_distributions))):
            search = self._search(games, free)
        steps, paths = _whole_paths(given, search, rest)
        obs_index, picks = np.nonzero(paths >= 0)[0], paths[paths >= 0]
        is_first = np.diff(obs_index, prepend=-1) > 0
        is_last = np.roll(is_first, -1)
        keys = step_columns(games, obs_index, steps, rest, picks)
        masks = as_coalitions([*steps, ()], len(names))
        needs_coalitions = self.support or self.keep_distributions
        coalitions = _fixed_so_far(masks, paths[: len(paths) * needs_coalitions])
        results = []
        for number, game in progress.each(enumerate(games)):
            baseline = search.baselines[number]
            with progress.part(0.8 * self.support):
                support = self._support(game, obs_index, coalitions)
            known = None if given or search.first_values is None else search.first_values[number]
            with progress.part(0.5 if self.keep_distributions else 1):
                cumulative = _values_along(game, masks, paths, known)
            before = np.where(is_first[:, None], baseline, np.roll(cumulative, 1, axis=0))
            numbers = {
                "contribution": cumulative - before,
                "cumulative": cumulative,
                "baseline": baseline,
                "prediction": cumulative[is_last][obs_index],
                **support,
            }
            side = search.side_tables[number] if search.side_tables else {}
            if self.keep_distributions:
                side["distributions"] = _percentiles(game, obs_index, coalitions, keys["variable"])
            results.append(game.job.result(game.job.table(keys, numbers), BreakDownResult, **side))
        return BreakDownResult.concat(results)

    def _support(self, game: Game, obs_index: Ints, coalitions: Bools) -> dict[str, Floats]:
        if not self.support:
            return {}
        if self.reference == "matching":
            # Matching alters no row, so all of them exist.
            return {"support": np.ones((len(coalitions), 1))}
        shares = coalition_support(game.job, obs_index, coalitions[:, game.positions])
        return {"support": shares[:, None]}

    def _game(self, job: Job, names: Sequence[str]) -> Game:
        return (MatchingGame if self.reference == "matching" else Game)(job, names)

    def _given_steps(self, names: list[str]) -> list[Step]:
        groups = [item if isinstance(item, tuple) else (item,) for item in self.order]
        steps = [tuple(sorted(names.index(resolve(name, names)) for name in g)) for g in groups]
        used = pd.Index([names[i] for step in steps for i in step])
        if used.has_duplicates:
            raise ValueError(f"order names {listing(used[used.duplicated()])} more than once.")
        return [step for step in steps if step]

    def _search(self, games: Sequence[Game], free: list[int]) -> Search:
        count, n_variables = len(games[0].job.observations), len(games[0].names)
        steps: list[Step] = [(i,) for i in free]
        singles, batches = as_coalitions([(), *steps], n_variables), []
        for batch in progress.each(_batches(count, singles.size)):
            obs_index = np.arange(batch.start, batch.stop)
            # The empty coalition comes along once, since an engine may share its work.
            asked = np.append(0, np.tile(np.arange(1, len(singles)), len(obs_index)))
            obs_index = np.append(batch.start, obs_index.repeat(len(free)))
            batches.append([g.values(obs_index, singles[asked]) for g in progress.each(games)])
        baselines = [values[0] for values in batches[0]]
        if not free:
            return Search(steps, np.empty((count, 0), dtype=int), baselines)
        values = [
            np.concatenate([batch[1:] for batch in own]).reshape(count, len(free), -1)
            for own in zip(*batches, strict=True)
        ]
        floors = [game.job.noise_floors(own) for game, own in zip(games, values, strict=True)]
        effects = np.concatenate(values, axis=2) - np.hstack(baselines)
        paths = ranked(magnitudes(effects), np.max(floors, axis=0)[:, None])
        return Search(steps, paths, baselines, [v[np.arange(count), paths[:, 0]] for v in values])


def _batches(n_observations: int, cells_each: int) -> list[slice]:
    return slices(n_observations, 4 * CELLS_AT_ONCE // cells_each)


def _whole_paths(given: list[Step], search: Search, rest: Step) -> tuple[list[Step], Ints]:
    """Put the steps that were given before those that were found, and the rest after them."""
    steps = [*search.steps, *given, *([rest] if rest else [])]
    added = np.tile(np.arange(len(search.steps), len(steps)), (len(search.paths), 1))
    return steps, np.hstack([added[:, : len(given)], search.paths, added[:, len(given) :]])


def _fixed_so_far(masks: Bools, paths: Ints) -> Bools:
    """Return the coalition after each step of each path, given the steps as ``masks``."""
    fixed = masks[paths.T]
    for before, after in pairwise(fixed):
        after |= before
    return np.asarray(fixed.swapaxes(0, 1)[paths >= 0])


def _values_along(game: Game, masks: Bools, paths: Ints, first_values: Floats | None) -> Floats:
    """Return v after each step of each path."""
    values = np.empty((*paths.shape, len(game.job.outputs)))
    is_unknown = paths >= 0
    if first_values is not None:
        values[:, 0], is_unknown[:, 0] = first_values, False
    for batch in progress.each(_batches(len(paths), paths.shape[1] * masks.shape[1])):
        if (asked := is_unknown[batch]).any():
            coalitions = _fixed_so_far(masks, paths[batch])[asked[paths[batch] >= 0]]
            values[batch][asked] = game.values(batch.start + np.nonzero(asked)[0], coalitions)
    return np.asarray(values[paths >= 0])


def _percentiles(game: Game, obs_index: Ints, coalitions: Bools, steps: list[str]) -> pd.DataFrame:
    """Return percentiles of the rows' predictions before the first step, and after each."""
    starts = np.flatnonzero(np.diff(obs_index, prepend=-1))
    obs_index = np.insert(obs_index, starts, obs_index[starts])
    coalitions = np.insert(coalitions, starts, False, axis=0)
    names = np.insert(np.array(steps, dtype=object), starts, "all data")
    percentiles = []
    for predictions, weights in game.by_row(obs_index, coalitions):
        by_coalition = np.broadcast_to(weights, predictions.shape[:2])
        for rows, w in zip(predictions, by_coalition, strict=True):
            by_output = [weighted_quantiles(x, w[w > 0], _PERCENTILES) for x in rows[w > 0].T]
            percentiles.append(np.column_stack(by_output))
    point = np.arange(len(obs_index)).repeat(len(_PERCENTILES))
    keys = {
        "observation": [game.job.observations.ids[i] for i in obs_index[point]],
        "step": (np.arange(len(obs_index)) - np.searchsorted(obs_index, obs_index))[point],
        "variable": names[point],
        "quantile": np.tile(_PERCENTILES, len(obs_index)),
    }
    return game.job.table(keys, {"prediction": np.vstack(percentiles)})
