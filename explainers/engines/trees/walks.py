"""Walks through a sum of trees, split into tasks for their kernel and run on all cores."""

import numpy as np

from explainers.data.arrays import Floats, Ints, slices
from explainers.data.schema import Schema
from explainers.engines import parallel, progress
from explainers.engines.trees.forest import Forest
from explainers.engines.trees.row_sets import Words
from explainers.engines.trees.spans import add_walks
from explainers.engines.trees.sums import as_rows

#: Walks times the trees' levels in one task: a few milliseconds, since Ctrl-C acts between tasks.
_TASK_WORK = 2**21
_MIN_TASK_WALKS = 256


class TreeWalks:
    """Answers `Engine.walk` for one encoded background, without building the rows on the way."""

    def __init__(self, forest: Forest, schema: Schema, background: Floats) -> None:
        self._forest, self._background = forest, background
        self._row_left = self._left(background)
        # A constant column belongs to no variable; it gets an extra position.
        self._owners = np.append(schema.owners, len(schema.variables))[forest.encoder.sources]

    def _left(self, encoded: Floats) -> Words:
        return np.ascontiguousarray(as_rows(self._forest, encoded).left.T)

    def predict(self, observations: Floats, obs_index: Ints, rows: Ints, ranks: Ints) -> Floats:
        """Return the outputs along each walk. It is fastest if equal observations come together."""
        forest, n_steps = self._forest, ranks.shape[1] + 1
        switches = np.add(
            ranks.T, 1, dtype=np.min_scalar_type(n_steps), casting="unsafe", order="C"
        )
        is_new = np.diff(obs_index, prepend=-1) != 0
        sides = self._row_left, self._left(observations[obs_index[is_new]])
        walks = np.ascontiguousarray(rows, dtype=np.intp), is_new.cumsum() - 1, switches
        trees = forest.layout[0], forest.depth, self._owners
        intercept = np.array(forest.form.intercept, dtype=np.float64)
        margins = np.empty((forest.n_margins, n_steps, len(rows)))

        def run(part: slice) -> None:
            add_walks(*trees, sides, walks, (part.start, part.stop), intercept, margins)

        levels = len(forest.form.roots) * (forest.depth + 1)
        parts = slices(len(rows), max(_MIN_TASK_WALKS, _TASK_WORK // levels))
        list(progress.each(parallel.on_threads(run, parts), [1] * len(parts)))
        for offset in range(forest.encoder.n_model_columns, len(self._owners)):
            has_switched = np.arange(n_steps)[:, None] >= switches[self._owners[offset]]
            ends = observations[obs_index, offset], self._background[rows, offset]
            margins += np.where(has_switched, *ends)
        return forest.encoder.to_outputs(margins.T)
