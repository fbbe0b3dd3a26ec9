"""The engine for a function of several models, each of which has an engine of its own."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.observations import Observations
from explainers.engines import progress
from explainers.engines.engine import Assignment, Engine, Swept, require_finite
from explainers.engines.merging import Apart

#: The most outputs of all parts that are held at once, if a mean needs them row by row.
WINDOW_CELLS = 2**23


class ComposedEngine(Engine):
    """Asks each part the same question. Means pass through an affine function; others need rows."""

    def __init__(self, whole: Apart, engines: Sequence[Engine]) -> None:
        self._whole, self._engines = whole, engines
        self.sample, self.n_outputs = engines[0].sample, whole.width
        self._window = WINDOW_CELLS // sum(engine.n_outputs for engine in engines)

    def _each(self) -> Iterable[Engine]:
        return progress.each(self._engines)

    def _combine(self, answers: Iterable[Floats]) -> Floats:
        return require_finite(self._whole.combine(answers))

    def _windows(self, count: int, rows_in_each: int) -> Iterator[slice]:
        return progress.each(slices(count, self._window // rows_in_each))

    def predict(self) -> Floats:
        return self._combine(engine.predict() for engine in self._each())

    def _by_row(
        self, observations: Observations, obs_index: Ints, fixed: Bools
    ) -> Iterator[Floats]:
        for at in self._windows(len(fixed), len(self.sample)):
            asked = observations, obs_index[at], fixed[at]
            yield self._combine(engine.fix_rows(*asked) for engine in self._each())

    def fix(self, observations: Observations, obs_index: Ints, coalitions: Bools) -> Floats:
        asked = observations, obs_index, coalitions
        if self._whole.is_affine:
            return self._combine(engine.fix(*asked) for engine in self._each())
        means = [self.sample.weights @ block for block in self._by_row(*asked)]
        return np.concatenate([np.empty((0, self.n_outputs)), *means])

    def fix_rows(self, observations: Observations, obs_index: Ints, coalitions: Bools) -> Floats:
        none = np.empty((0, len(self.sample), self.n_outputs))
        return np.concatenate([none, *self._by_row(observations, obs_index, coalitions)])

    def walk(self, observations: Observations, obs_index: Ints, rows: Ints, ranks: Ints) -> Floats:
        walks = np.empty((len(rows), ranks.shape[1] + 1, self.n_outputs))
        for at in self._windows(*walks.shape[:2]):
            asked = observations, obs_index[at], rows[at], ranks[at]
            walks[at] = self._combine(engine.walk(*asked) for engine in self._each())
        return walks

    def sweep(self, grids: Sequence[pd.DataFrame], keep: Ints | None = None) -> list[Swept]:
        keep, is_affine = np.arange(0) if keep is None else keep, self._whole.is_affine
        rows = keep if is_affine else np.arange(len(self.sample))
        answers = [
            Swept(np.empty((size, self.n_outputs)), np.empty((size, len(keep), self.n_outputs)))
            for size in map(len, grids)
        ]
        for batch in _batches(list(map(len, grids)), self._window // max(1, len(rows))):
            pieces = [grids[number].iloc[at].reset_index(drop=True) for number, at in batch]
            by_piece = zip(*(engine.sweep(pieces, rows) for engine in self._each()), strict=True)
            for (number, at), swept in zip(batch, by_piece, strict=True):
                mean, curves = answers[number]
                block = self._combine(each.curves for each in swept)
                if is_affine:
                    mean[at], curves[at] = self._combine(each.mean for each in swept), block
                else:
                    mean[at], curves[at] = self.sample.weights @ block, block[:, keep]
        return answers

    def assign(self, assignments: Sequence[Assignment]) -> list[Floats]:
        answers: list[Floats] = [np.empty((len(a.rows), self.n_outputs)) for a in assignments]
        for batch in _batches(list(map(len, answers)), self._window):
            pieces = []
            for number, at in batch:
                rows, values, picks = assignments[number]
                pieces.append(Assignment(rows[at], values, picks[at]))
            by_piece = zip(*(engine.assign(pieces) for engine in self._each()), strict=True)
            for (number, at), outputs in zip(batch, by_piece, strict=True):
                answers[number][at] = self._combine(outputs)
        return answers

    def shapley(self, observations: Observations, weights: Floats, pairs: Ints) -> Floats | None:
        if not self._whole.is_affine:
            return None
        values = []
        for engine in self._each():
            own = engine.shapley(observations, weights, pairs)
            if own is None:
                return None
            values.append(own.swapaxes(2, 3))
        at_zero = self._combine(np.zeros(engine.n_outputs) for engine in self._engines)
        return (self._combine(values) - at_zero).swapaxes(2, 3)


def _batches(sizes: Sequence[int], limit: int) -> Iterator[list[tuple[int, slice]]]:
    """Cut lists of these sizes into pieces, and gather those into batches of at most ``limit``."""
    batches: list[list[tuple[int, slice]]] = []
    totals: list[int] = []
    for number, size in enumerate(sizes):
        for piece in slices(size, limit):
            count = len(range(size)[piece])
            if not batches or totals[-1] + count > limit:
                batches.append([])
                totals.append(0)
            batches[-1].append((number, piece))
            totals[-1] += count
    return progress.each(batches, totals)
