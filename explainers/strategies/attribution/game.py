"""The game behind every attribution: v(S), the value of a coalition S of variables.

v(S) is the mean prediction over the background rows, with S fixed at an observation's values.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats, Ints, Objects, objects, slices
from explainers.data.names import listing
from explainers.engines import progress

#: Variables that are fixed together, by their positions in `Game.names`, in increasing order.
Step: TypeAlias = tuple[int, ...]

ASK_FOR_LESS = "Explain fewer observations at a time, or name the variables."
CELLS_AT_ONCE = 2**22


def variable_names(jobs: Sequence[Job]) -> list[str]:
    """List the variables of all models by name, so that column order never breaks a tie."""
    return sorted({name for job in jobs for name in job.dataset.schema.variables})


def as_coalitions(steps: Sequence[Step], n_variables: int) -> Bools:
    """Turn steps into masks, with shape (n_steps, n_variables)."""
    masks = np.zeros((len(steps), n_variables), dtype=bool)
    rows = np.arange(len(steps)).repeat([len(step) for step in steps])
    masks[rows, [i for step in steps for i in step]] = True
    return masks


class Game:
    """One model's v. Attributions reach the engine only through this class.

    A coalition is a mask over ``names``, the variables of all compared models, and ``obs_index``
    gives each coalition's observation. This model's variables are at ``positions`` in ``names``.
    """

    def __init__(self, job: Job, names: Sequence[str]) -> None:
        self.job, self.names = job, names
        places = {name: place for place, name in enumerate(names)}
        self.positions = np.array([places[name] for name in job.dataset.schema.variables])

    @cached_property
    def predictions(self) -> Floats:
        """The predictions for the background rows as they are, with shape (n_rows, n_outputs)."""
        with progress.part(0):
            return self.job.engine.predict()

    def values(self, obs_index: Ints, coalitions: Bools) -> Floats:
        """Return v of each coalition, with shape (n_coalitions, n_outputs)."""
        return self.job.engine.fix(self.job.observations, obs_index, coalitions[:, self.positions])

    def by_row(self, obs_index: Ints, coalitions: Bools) -> Iterator[tuple[Floats, Floats]]:
        """Yield, for a batch of n coalitions, each row's predictions and its weight in the mean.

        The shapes are (n, n_rows, n_outputs), and (n, n_rows) or (1, n_rows).
        """
        batch_size = CELLS_AT_ONCE // (len(self.job.sample) * self.job.engine.n_outputs)
        for batch in progress.each(slices(len(coalitions), batch_size)):
            yield self._rows(obs_index[batch], coalitions[batch][:, self.positions])

    def _rows(self, obs_index: Ints, fixed: Bools) -> tuple[Floats, Floats]:
        job = self.job
        return job.engine.fix_rows(job.observations, obs_index, fixed), job.sample.weights[None]

    def walks(self, asked: Ints, rows: Ints, ranks: Ints) -> Floats:
        """Take the same walks of `Engine.walk` to each of the observations ``asked``.

        The answer has shape (len(asked), len(rows), len(positions) + 1, n_outputs).
        """
        job, count = self.job, len(asked)
        # Engines read one variable's ranks at a time.
        walks = asked.repeat(len(rows)), np.tile(rows, count), np.tile(ranks.T, count).T
        predictions = job.engine.walk(job.observations, *walks)
        return predictions.reshape(count, len(rows), *predictions.shape[1:])

    def shapley_from_structure(self, pairs: Ints) -> Floats | None:
        """Return `Engine.shapley` for each of the sample's replicate weights."""
        return self.job.engine.shapley(self.job.observations, self.job.sample.replicates, pairs)

    def shown_values(self) -> Iterator[tuple[str, Objects]]:
        """Yield each variable's name, and its value in each observation as a result shows it."""
        columns, dataset = self.job.observations.columns, self.job.dataset
        for name in dataset.schema.variables:
            labels = [axis.labels(columns) for axis in dataset.axes.named(name)]
            yield name, labels[0] if len(labels) == 1 else objects(zip(*labels, strict=True))


class MatchingGame(Game):
    """v(S) as the mean prediction among the rows that already match the observation on S."""

    def _differences(self, observation: int) -> Floats:
        """Return 1 where a row differs from the observation, as (n_variables, n_rows)."""
        schema, job = self.job.dataset.schema, self.job
        differs = np.zeros((len(schema.variables), len(job.sample)))
        for owner, (name, column) in zip(schema.owners, schema.columns.items(), strict=True):
            given, rows = job.observations.frame[name].iloc[[observation]], job.sample.frame[name]
            encode = column.to_numbers
            same = rows.isna() if given.hasnans else encode(rows) == encode(given)
            differs[owner, ~np.asarray(same)] = 1
        return differs

    def _rows(self, obs_index: Ints, fixed: Bools) -> tuple[Floats, Floats]:
        weights = np.empty((len(obs_index), len(self.job.sample)))
        for observation in np.unique(obs_index):
            selected = obs_index == observation
            weights[selected] = fixed[selected] @ self._differences(observation) == 0
        weights *= self.job.sample.weights
        totals = weights.sum(axis=1, keepdims=True)
        if not totals.all():
            first = int(np.argmin(totals))
            names = np.array(list(self.job.dataset.schema.variables))[fixed[first]]
            raise ValueError(
                f"No row matches observation {self.job.observations.ids[obs_index[first]]!r} on "
                f"{listing(names)}. reference='matching' needs discrete variables and rows for "
                "each combination: bin them, or leave the option out."
            )
        shape = (len(obs_index), *self.predictions.shape)
        return np.broadcast_to(self.predictions, shape), weights / totals

    def values(self, obs_index: Ints, coalitions: Bools) -> Floats:
        batches = self.by_row(obs_index, coalitions)
        return np.concatenate([(weights[:, None] @ rows)[:, 0] for rows, weights in batches])


def name_columns(
    game: Game, obs_index: Ints, steps: Sequence[Step], rest: Step, picks: Ints
) -> dict[str, Any]:
    """Return the columns that say whose step each row is, and which: ``steps[picks[i]]``.

    ``rest`` is the step of all other variables.
    """
    members = [tuple(map(game.names.__getitem__, step)) for step in steps]
    variables = [
        "other variables" if s == rest else ":".join(m) for s, m in zip(steps, members, strict=True)
    ]
    ids = pd.Series(objects(game.job.observations.ids)).infer_objects()
    return {
        "observation": ids.array.take(obs_index),
        "variable": pd.Series(variables).array.take(picks),
        "members": pd.Series(objects(members)).array.take(picks),
    }


def step_columns(
    games: Sequence[Game], obs_index: Ints, steps: Sequence[Step], rest: Step, picks: Ints
) -> dict[str, Any]:
    """Return `name_columns`, and the observation's value in each step."""
    names = games[0].names
    shown = dict(item for game in reversed(games) for item in game.shown_values())
    cells = np.column_stack([shown[name] for name in names]).ravel()
    # The values of variables that were not asked for are no part of the result.
    sizes = np.array([0 if step == rest else len(step) for step in steps])
    values = np.full(len(picks), np.nan, dtype=object)
    for size in set(sizes.tolist()) - {0}:
        padded = np.array([step if len(step) == size else (0,) * size for step in steps])
        rows = np.flatnonzero(sizes[picks] == size)
        starts, own = obs_index[rows] * len(names), picks[rows]
        parts = [cells[starts + at[own]] for at in padded.T]
        values[rows] = np.fromiter(
            parts[0] if size == 1 else zip(*parts, strict=True), object, len(rows)
        )
    value = pd.Series(values, dtype=object).array if sizes.max() > 1 else values
    return name_columns(games[0], obs_index, steps, rest, picks) | {"value": value}


def left_out(jobs: Sequence[Job], names: Sequence[str], variables: Any) -> Step:
    """Return the variables that the option ``variables`` leaves out."""
    asked = {name for job in jobs for name in job.variables.names(variables)}
    for name in sorted(asked - set(names)):
        raise ValueError(f"{name!r} is inside a variable group. Name the group instead.")
    return tuple(i for i, name in enumerate(names) if name not in asked)
