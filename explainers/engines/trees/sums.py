"""Sums over a forest's leaves, split into tasks for the kernels and run on all cores.

The split never depends on the number of threads, so neither do the last digits of a sum.
"""

from functools import cache
from math import comb
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.engines import parallel
from explainers.engines.trees.forest import Forest
from explainers.engines.trees.kernels import Words, add_leaves, mark_left
from explainers.engines.trees.shapley import add_shapley

#: The variables on one path, like the cases of one walk, are the bits of a word.
WORD = 64
_TREE_GROUPS = 8
#: Rows per task by row: their sums under 64 cases then stay in a core's cache.
_TASK_CELLS = 2**16


def kernels_are_ready() -> bool:
    """Tell whether the kernels can run without being compiled first."""
    compiled: Any = add_leaves
    on_disk = Path(compiled.stats.cache_path).glob("kernels.add_leaves-*.nbi")
    return bool(compiled.signatures) or any(on_disk)


class Rows(NamedTuple):
    """Encoded rows as the kernels see them."""

    left: Words  #: (n_conditions, n_words) which rows go left
    size: int


def as_rows(forest: Forest, encoded: Floats) -> Rows:
    """Work out which way each row goes under each condition."""
    conditions = forest.layout[1]
    table = np.zeros((len(conditions.threshold), -(-len(encoded) // WORD)), dtype=np.uint64)
    mark_left(conditions, np.ascontiguousarray(encoded), table)
    return Rows(table, len(encoded))


class _Cases(NamedTuple):
    left: Words  #: (n_conditions,)
    uses: Words  #: (n_encoded_columns,)
    live: np.uint64


def _cases(forest: Forest, donors: Floats, masks: Bools) -> _Cases:
    bits = np.uint64(1) << np.arange(len(masks), dtype=np.uint64)
    left = as_rows(forest, donors if masks.any() else donors[:0]).left.ravel()
    return _Cases(left, bits @ masks.astype(np.uint64), np.bitwise_or.reduce(bits))


def _words(n_cases: int) -> list[slice]:
    return [slice(first, min(first + WORD, n_cases)) for first in range(0, n_cases, WORD)]


def _tree_groups(forest: Forest, count: int) -> list[tuple[int, int]]:
    n_trees = len(forest.form.roots)
    return [(some.start, some.stop) for some in slices(n_trees, -(-n_trees // count))]


def mean_sums(forest: Forest, rows: Rows, weights: Floats, donors: Floats, masks: Bools) -> Floats:
    """Return the weighted mean of the trees' sum under each case, as (n_cases, n_margins)."""
    nodes, depth, words = forest.layout[0], forest.depth, _words(len(masks))
    is_even = weights.min() == weights.max()
    groups = _tree_groups(forest, -(-_TREE_GROUPS // len(words)))

    def run(task: tuple[slice, tuple[int, int]]) -> Floats:
        some, trees = task
        cases = _cases(forest, donors[some], masks[some])
        steps = np.zeros((forest.n_margins, some.stop - some.start, 1))
        by = weights[:0] if is_even else weights
        add_leaves(nodes, trees, depth, rows.left, (0, rows.size), by, *cases, False, steps)
        return np.asarray(steps[:, :, 0].cumsum(axis=1).T * (weights[0] if is_even else 1))

    tasks = [(some, trees) for some in words for trees in groups]
    means = np.zeros((len(masks), forest.n_margins))
    for (some, _), part in zip(tasks, parallel.on_threads(run, tasks), strict=True):
        means[some] += part
    return means


def row_sums(forest: Forest, rows: Rows, donors: Floats, masks: Bools) -> Floats:
    """Return the trees' sum for each row under each case, as (n_cases, n_rows, n_margins)."""
    nodes, depth, trees = forest.layout[0], forest.depth, (0, len(forest.form.roots))
    sums = np.empty((forest.n_margins, len(masks), rows.size))
    stride = min(_TASK_CELLS // min(WORD, len(masks)), 4096) // WORD
    blocks = slices(rows.left.shape[1], stride)

    def run(task: tuple[slice, slice]) -> None:
        some, block = task
        cases = _cases(forest, donors[some], masks[some])
        span = (block.start * WORD, min(block.stop * WORD, rows.size))
        steps = np.zeros((forest.n_margins, some.stop - some.start, span[1] - span[0]))
        add_leaves(nodes, trees, depth, rows.left, span, np.empty(0), *cases, True, steps)
        np.cumsum(steps, axis=1, out=sums[:, some, span[0] : span[1]])

    list(parallel.on_threads(run, [(w, block) for w in _words(len(masks)) for block in blocks]))
    return sums.transpose(1, 2, 0)


@cache
def _shares() -> Floats:
    sizes = range(WORD + 1)
    return np.array([[1 / (a * comb(a + b, a)) if a else 0.0 for b in sizes] for a in sizes])


def shapley_sums(
    forest: Forest, rows: Rows, weights: Floats, encoded: Floats, owners: Ints, n_variables: int
) -> Floats:
    """Return the trees' Shapley values, as (n_observations, n_variables, n_margins)."""
    nodes, depth, observations = forest.layout[0], forest.depth, as_rows(forest, encoded)

    def run(trees: tuple[int, int]) -> Floats:
        result = np.zeros((forest.n_margins, n_variables, observations.size))
        add_shapley(
            nodes, trees, depth, owners, rows.left, weights, observations.left, _shares(), result
        )
        return result

    return np.asarray(sum(parallel.on_threads(run, _tree_groups(forest, _TREE_GROUPS)))).T
