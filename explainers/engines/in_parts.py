"""A background in parts, each with an engine of its own: blocks of many rows, or folds."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.observations import Observations
from explainers.data.sample import Sample
from explainers.engines import progress
from explainers.engines.engine import Assignment, Engine, Swept

BLOCK_ROWS = 2**14


def in_blocks(build: Callable[[Sample], Engine], sample: Sample, block_rows: int) -> Engine:
    """Build an engine for each block when it is needed and keep none, to bound the memory."""
    blocks = [np.arange(block.start, block.stop) for block in slices(len(sample), block_rows)]
    n_outputs = build(sample.take(np.arange(1))).n_outputs
    return InParts(sample, blocks, lambda number: build(sample.take(blocks[number])), n_outputs)


def in_folds(builds: Sequence[Callable[[Sample], Engine]], folds: Ints, sample: Sample) -> Engine:
    """Have each fold's model answer for its own rows; ``folds`` is by row of the data."""
    sampled = folds[sample.positions]
    parts = {fold: np.flatnonzero(sampled == fold) for fold in np.unique(sampled).tolist()}
    engines = [builds[fold](sample.take(rows)) for fold, rows in parts.items()]
    return InParts(sample, list(parts.values()), engines.__getitem__, engines[0].n_outputs)


class InParts(Engine):
    """Passes each question on to the engines of the parts, and joins their answers."""

    def __init__(
        self, sample: Sample, parts: Sequence[Ints], engine: Callable[[int], Engine], n_outputs: int
    ) -> None:
        self.sample, self.n_outputs = sample, n_outputs
        self._parts, self._engine = parts, engine
        #: Each row's part, and its position in that part.
        self._part_of, self._place = np.empty((2, len(sample)), dtype=np.intp)
        for number, rows in enumerate(parts):
            self._part_of[rows], self._place[rows] = number, np.arange(len(rows))

    def _weighted(self) -> Iterator[tuple[float, Engine]]:
        for number, rows in progress.each(enumerate(self._parts)):
            yield float(self.sample.weights[rows].sum()), self._engine(number)

    def _members(self, rows: Ints) -> list[Ints]:
        """For each part, the positions in ``rows`` of those that lie in it."""
        parts = self._part_of[rows]
        order = np.argsort(parts, kind="stable")
        return np.split(order, np.searchsorted(parts[order], np.arange(1, len(self._parts))))

    def predict(self) -> Floats:
        predictions = np.empty((len(self.sample), self.n_outputs))
        for rows, (_, engine) in zip(self._parts, self._weighted(), strict=True):
            predictions[rows] = engine.predict()
        return predictions

    def fix(self, observations: Observations, obs_index: Ints, coalitions: Bools) -> Floats:
        parts = self._weighted()
        means = (share * engine.fix(observations, obs_index, coalitions) for share, engine in parts)
        return np.asarray(sum(means))

    def fix_rows(self, observations: Observations, obs_index: Ints, coalitions: Bools) -> Floats:
        answers = np.empty((len(coalitions), len(self.sample), self.n_outputs))
        for rows, (_, engine) in zip(self._parts, self._weighted(), strict=True):
            answers[:, rows] = engine.fix_rows(observations, obs_index, coalitions)
        return answers

    def walk(self, observations: Observations, obs_index: Ints, rows: Ints, ranks: Ints) -> Floats:
        walks = np.empty((len(rows), ranks.shape[1] + 1, self.n_outputs))
        members = self._members(rows)
        sizes = list(map(len, members))
        for number, inside in progress.each(enumerate(members), sizes):
            if len(inside):
                engine, starts = self._engine(number), self._place[rows[inside]]
                walks[inside] = engine.walk(observations, obs_index[inside], starts, ranks[inside])
        return walks

    def sweep(self, grids: Sequence[pd.DataFrame], keep: Ints | None = None) -> list[Swept]:
        keep = np.arange(0) if keep is None else keep
        answers = [
            Swept(np.zeros((size, self.n_outputs)), np.empty((size, len(keep), self.n_outputs)))
            for size in map(len, grids)
        ]
        for inside, (share, engine) in zip(self._members(keep), self._weighted(), strict=True):
            swept = engine.sweep(grids, self._place[keep[inside]])
            for whole, part in zip(answers, swept, strict=True):
                whole.mean[:] += share * part.mean
                whole.curves[:, inside] = part.curves
        return answers

    def assign(self, assignments: Sequence[Assignment]) -> list[Floats]:
        answers: list[Floats] = [np.empty((len(a.rows), self.n_outputs)) for a in assignments]
        members = [self._members(assignment.rows) for assignment in assignments]
        by_part = list(zip(*members, strict=True))
        sizes = [sum(map(len, in_part)) for in_part in by_part]
        for number, in_part in progress.each(enumerate(by_part), sizes):
            if not any(map(len, in_part)):
                continue
            parts = []
            for (rows, values, picks), inside in zip(assignments, in_part, strict=True):
                used, renumbered = np.unique(picks[inside], return_inverse=True)
                parts.append(Assignment(self._place[rows[inside]], values.take(used), renumbered))
            predicted = self._engine(number).assign(parts)
            for answer, inside, part in zip(answers, in_part, predicted, strict=True):
                answer[inside] = part
        return answers

    def shapley(self, observations: Observations, weights: Floats, pairs: Ints) -> Floats | None:
        total: Floats | float = 0.0
        for rows, (_, engine) in zip(self._parts, self._weighted(), strict=True):
            shares = weights[rows].sum(axis=0)
            values = engine.shapley(observations, weights[rows] / shares, pairs)
            if values is None:
                return None
            total = total + shares * values
        return np.asarray(total)
