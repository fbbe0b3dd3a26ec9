"""Several engines over the same background, acting as one whose outputs are concatenated."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.observations import Observations
from explainers.engines import progress
from explainers.engines.engine import Assignment, Engine, Swept


def _joined(answers: Iterable[Floats]) -> Floats:
    return np.concatenate(list(answers), axis=-1)


class SideBySide(Engine):
    """One engine for each of a model's draws, such as bootstrap refits or posterior samples."""

    def __init__(self, engines: Sequence[Engine]) -> None:
        self._engines = engines
        self.sample = engines[0].sample
        self.n_outputs = sum(engine.n_outputs for engine in engines)

    def _each(self) -> Iterable[Engine]:
        return progress.each(self._engines)

    def predict(self) -> Floats:
        return _joined(engine.predict() for engine in self._each())

    def fix(self, observations: Observations, obs_index: Ints, coalitions: Bools) -> Floats:
        return _joined(engine.fix(observations, obs_index, coalitions) for engine in self._each())

    def fix_rows(self, observations: Observations, obs_index: Ints, coalitions: Bools) -> Floats:
        return _joined(
            engine.fix_rows(observations, obs_index, coalitions) for engine in self._each()
        )

    def walk(self, observations: Observations, obs_index: Ints, rows: Ints, ranks: Ints) -> Floats:
        return _joined(engine.walk(observations, obs_index, rows, ranks) for engine in self._each())

    def sweep(self, grids: Sequence[pd.DataFrame], keep: Ints | None = None) -> list[Swept]:
        by_grid = zip(*(engine.sweep(grids, keep) for engine in self._each()), strict=True)
        return [Swept(*map(_joined, zip(*answers, strict=True))) for answers in by_grid]

    def assign(self, assignments: Sequence[Assignment]) -> list[Floats]:
        answers = (engine.assign(assignments) for engine in self._each())
        return list(map(_joined, zip(*answers, strict=True)))
