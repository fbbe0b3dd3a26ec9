"""v(S): the mean prediction once the variables S are set to an observation's values."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats, Ints, Objects, objects, slices
from explainers.data.names import listing
from explainers.engines import progress

#: Variables that are fixed together, by their positions in `Game.names`, in increasing order.
Step: TypeAlias = tuple[int, ...]

FEWER = "Explain fewer observations at a time, or name the variables."
_BY_ROW_CELLS = 2**22


def variable_names(jobs: Sequence[Job]) -> list[str]:
    """List the variables of all the models. Ties go by this order, never by that of columns."""
    return sorted({name for job in jobs for name in job.dataset.schema.variables})


def as_sets(steps: Sequence[Step], n_variables: int) -> Bools:
    """Turn steps into a mask per step."""
    sets = np.zeros((len(steps), n_variables), dtype=bool)
    sets[np.arange(len(steps)).repeat([len(s) for s in steps]), [i for s in steps for i in s]] = (
        True
    )
    return sets


class Game:
    """One model's v, over variables that it need not all take."""

    def __init__(self, job: Job, names: Sequence[str]) -> None:
        self.job, self.names = job, names
        self.own = np.array([names.index(name) for name in job.dataset.schema.variables])

    def values(self, which: Ints, sets: Bools) -> Floats:
        """Return v for each set and its observation, with shape (n_sets, n_outputs)."""
        return self.job.engine.fix(self.job.observations, which, sets[:, self.own])

    def by_row(self, which: Ints, sets: Bools) -> Iterator[tuple[Floats, Floats]]:
        """Yield, for a few sets at a time, each row's predictions and its weight in the mean.

        The shapes are (n_sets, n_rows, n_outputs), and (n_sets, n_rows) or (1, n_rows).
        """
        engine = self.job.engine
        most = _BY_ROW_CELLS // (len(engine.sample) * engine.n_outputs)
        for some in progress.each(slices(len(sets), most)):
            yield self._rows(which[some], sets[some][:, self.own])

    def _rows(self, which: Ints, own_sets: Bools) -> tuple[Floats, Floats]:
        job = self.job
        return job.engine.fix_rows(job.observations, which, own_sets), job.sample.weights[None]

    @cached_property
    def shown_values(self) -> dict[str, Objects]:
        """Each variable's value in each observation, as a result shows it."""
        frame, dataset = self.job.observations.frame, self.job.dataset
        shown = {}
        for name, variable in dataset.schema.variables.items():
            parts = [axis.labels(frame) for axis in dataset.axes.named(name)]
            shown[variable.name] = (
                parts[0] if len(parts) == 1 else objects(zip(*parts, strict=True))
            )
        return shown


class MatchingGame(Game):
    """v as the mean prediction among the rows that already match the observation on S."""

    @cached_property
    def _predictions(self) -> Floats:
        with progress.part(0):
            return self.job.engine.predict()

    def _differences(self, observation: int) -> Floats:
        """Return 1 where a row differs from the observation, as (n_variables, n_rows)."""
        schema, job = self.job.dataset.schema, self.job
        differs = np.zeros((len(schema.variables), len(job.sample)))
        for owner, (name, column) in zip(schema.owners, schema.columns.items(), strict=True):
            given, rows = job.observations.frame[name].iloc[[observation]], job.sample.frame[name]
            same = (
                rows.isna()
                if given.hasnans
                else column.to_numbers(rows) == column.to_numbers(given)
            )
            differs[owner, ~np.asarray(same)] = 1
        return differs

    def _rows(self, which: Ints, own_sets: Bools) -> tuple[Floats, Floats]:
        weights = np.empty((len(which), len(self.job.sample)))
        for observation in np.unique(which):
            some = which == observation
            weights[some] = own_sets[some] @ self._differences(observation) == 0
        weights *= self.job.sample.weights
        totals = weights.sum(axis=1, keepdims=True)
        if not totals.all():
            first = int(np.argmin(totals))
            names = np.array(list(self.job.dataset.schema.variables))[own_sets[first]]
            raise ValueError(
                f"No row matches observation {self.job.observations.ids[which[first]]!r} on "
                f"{listing(names)}. reference='matching' needs discrete variables and rows for "
                "each combination: bin them, or leave the option out."
            )
        shape = (len(which), *self._predictions.shape)
        return np.broadcast_to(self._predictions, shape), weights / totals

    def values(self, which: Ints, sets: Bools) -> Floats:
        means = [(weights[:, None] @ rows)[:, 0] for rows, weights in self.by_row(which, sets)]
        return np.concatenate(means)


def step_columns(
    games: Sequence[Game], which: Ints, steps: Sequence[Step], rest: Step = ()
) -> dict[str, Any]:
    """Name each step and show its values; ``rest`` is the step that holds all unasked variables."""
    names = games[0].names
    shown = {name: values for game in reversed(games) for name, values in game.shown_values.items()}
    members = [tuple(names[i] for i in step) for step in steps]
    # The values of variables that were not asked for are no part of the result.
    values = [
        (np.nan,) if step == rest else tuple(shown[names[at]][i] for at in step)
        for i, step in zip(which, steps, strict=True)
    ]
    variables = [
        "other variables" if step == rest else ":".join(own)
        for step, own in zip(steps, members, strict=True)
    ]
    return {
        "observation": objects(games[0].job.observations.ids)[which],
        "variable": variables,
        "members": members,
        "value": [value[0] if len(value) == 1 else value for value in values],
    }


def unasked(jobs: Sequence[Job], names: Sequence[str], variables: Any) -> Step:
    """Return the variables that the option ``variables`` leaves out."""
    asked = {name for job in jobs for name in job.own_names(variables)}
    for name in sorted(asked - set(names)):
        raise ValueError(f"{name!r} is inside a variable group. Name the group instead.")
    return tuple(i for i, name in enumerate(names) if name not in asked)
