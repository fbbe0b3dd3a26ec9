"""A large background, predicted one block of rows at a time so that memory stays bounded."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.observations import Observations
from explainers.data.sample import Sample
from explainers.engines import progress
from explainers.engines.engine import Assignment, Engine, Swept

BLOCK_ROWS = 2**14


class InBlocks(Engine):
    """Builds an engine for each block when it is needed, and keeps none."""

    def __init__(self, build: Callable[[Sample], Engine], sample: Sample, block_rows: int) -> None:
        self._build = build
        self._blocks = slices(len(sample), block_rows)
        self.sample = sample
        self.n_outputs = build(sample.take(np.arange(1))).n_outputs

    def _engine(self, block: slice) -> Engine:
        return self._build(self.sample.take(np.arange(block.start, block.stop)))

    def _weighted(self) -> Iterator[tuple[float, Engine]]:
        for block in progress.each(self._blocks):
            yield float(self.sample.weights[block].sum()), self._engine(block)

    def _members(self, rows: Ints) -> list[Ints]:
        """For each block, the positions in ``rows`` of those that lie in it."""
        order = np.argsort(rows, kind="stable")
        starts = [block.start for block in self._blocks[1:]]
        return np.split(order, np.searchsorted(rows[order], starts))

    def predict(self) -> Floats:
        return np.concatenate([engine.predict() for _, engine in self._weighted()])

    def fix(self, observations: Observations, obs_index: Ints, coalitions: Bools) -> Floats:
        blocks = self._weighted()
        means = (
            share * engine.fix(observations, obs_index, coalitions) for share, engine in blocks
        )
        return np.asarray(sum(means))

    def fix_rows(self, observations: Observations, obs_index: Ints, coalitions: Bools) -> Floats:
        parts = [
            engine.fix_rows(observations, obs_index, coalitions) for _, engine in self._weighted()
        ]
        return np.concatenate(parts, axis=1)

    def walk(self, observations: Observations, obs_index: Ints, rows: Ints, ranks: Ints) -> Floats:
        walks = np.empty((len(rows), ranks.shape[1] + 1, self.n_outputs))
        members = self._members(rows)
        sizes = list(map(len, members))
        for block, inside in progress.each(zip(self._blocks, members, strict=True), sizes):
            if len(inside):
                engine, starts = self._engine(block), rows[inside] - block.start
                walks[inside] = engine.walk(observations, obs_index[inside], starts, ranks[inside])
        return walks

    def sweep(self, grids: Sequence[pd.DataFrame], keep: Ints | None = None) -> list[Swept]:
        keep = np.arange(0) if keep is None else keep
        answers = [
            Swept(np.zeros((size, self.n_outputs)), np.empty((size, len(keep), self.n_outputs)))
            for size in map(len, grids)
        ]
        parts = zip(self._blocks, self._members(keep), self._weighted(), strict=True)
        for block, inside, (share, engine) in parts:
            swept = engine.sweep(grids, keep[inside] - block.start)
            for whole, part in zip(answers, swept, strict=True):
                whole.mean[:] += share * part.mean
                whole.curves[:, inside] = part.curves
        return answers

    def assign(self, assignments: Sequence[Assignment]) -> list[Floats]:
        answers: list[Floats] = [np.empty((len(a.rows), self.n_outputs)) for a in assignments]
        members = [self._members(assignment.rows) for assignment in assignments]
        sizes = [sum(len(by_block[i]) for by_block in members) for i in range(len(self._blocks))]
        for block, *in_block in progress.each(zip(self._blocks, *members, strict=True), sizes):
            if not any(map(len, in_block)):
                continue
            parts = []
            for (rows, values, picks), inside in zip(assignments, in_block, strict=True):
                used, renumbered = np.unique(picks[inside], return_inverse=True)
                parts.append(Assignment(rows[inside] - block.start, values.take(used), renumbered))
            predicted = self._engine(block).assign(parts)
            for answer, inside, part in zip(answers, in_block, predicted, strict=True):
                answer[inside] = part
        return answers

    def shapley(self, observations: Observations, weights: Floats) -> Floats | None:
        total: Floats | float = 0.0
        for block in progress.each(self._blocks):
            shares = weights[block].sum(axis=0)
            values = self._engine(block).shapley(observations, weights[block] / shares)
            if values is None:
                return None
            total = total + shares * values
        return np.asarray(total)
