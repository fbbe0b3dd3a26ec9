"""Sums over a forest's leaves, split into tasks for the kernels and run on all cores.

The split never depends on the number of threads, so neither do the last digits of a sum.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.engines import parallel, progress
from explainers.engines.trees.forest import Forest
from explainers.engines.trees.kernels import Words, add_leaves, mark_left
from explainers.engines.trees.leaf_pairs import PairSums
from explainers.engines.trees.shapley import add_shapley
from explainers.stats.coalitions import order_chances

#: Bits in a word. The variables on one path must fit in one, as must the cases of a kernel call.
WORD = 64
_TREE_GROUPS = 8
#: Nodes times rows in one task of Shapley values. Ctrl-C works only between tasks.
_TASK_WORK = 5e7
#: False under NUMBA_DISABLE_JIT, when all work is left to the model itself.
CAN_COMPILE = hasattr(add_leaves, "signatures")
#: Rows times cases in one task of `row_sums`, so that its sums stay in a core's cache.
_TASK_CELLS = 2**16


def kernels_are_ready() -> bool:
    """Tell whether the kernels can run without being compiled first."""
    compiled: Any = add_leaves
    folder = compiled.stats.cache_path
    on_disk = Path(folder).glob("kernels.add_leaves-*.nbi") if folder else ()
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
    all_cases: np.uint64


def _cases(forest: Forest, replacements: Floats, masks: Bools) -> _Cases:
    bits = np.uint64(1) << np.arange(len(masks), dtype=np.uint64)
    left = as_rows(forest, replacements if masks.any() else replacements[:0]).left.ravel()
    return _Cases(left, bits @ masks.astype(np.uint64), np.bitwise_or.reduce(bits))


def _words(n_cases: int) -> list[slice]:
    return [slice(first, min(first + WORD, n_cases)) for first in range(0, n_cases, WORD)]


def _tree_groups(forest: Forest, count: int, most_nodes: float) -> list[tuple[int, int]]:
    """Split the trees into at least ``count`` groups, small enough for Ctrl-C to act soon."""
    n_trees = len(forest.form.roots)
    count = max(count, int(len(forest.form.left) / most_nodes) + 1)
    return [(chunk.start, chunk.stop) for chunk in slices(n_trees, -(-n_trees // count))]


def _run_tasks(run: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
    return progress.each(parallel.on_threads(run, tasks), [1] * len(tasks))


def mean_sums(
    forest: Forest, rows: Rows, weights: Floats, replacements: Floats, masks: Bools
) -> Floats:
    """Return the weighted mean of the trees' sum under each case, as (n_cases, n_margins)."""
    nodes, depth, words = forest.layout[0], forest.depth, _words(len(masks))
    is_uniform = weights.min() == weights.max()
    groups = _tree_groups(forest, -(-_TREE_GROUPS // len(words)), 50 * _TASK_WORK / rows.size)

    def run(task: tuple[slice, tuple[int, int]]) -> Floats:
        chunk, trees = task
        cases = _cases(forest, replacements[chunk], masks[chunk])
        steps = np.zeros((forest.n_margins, chunk.stop - chunk.start, 1))
        span, row_weights = (0, rows.size), weights[:0] if is_uniform else weights
        add_leaves(nodes, trees, depth, rows.left, span, row_weights, *cases, False, steps)
        return np.asarray(steps[:, :, 0].cumsum(axis=1).T * (weights[0] if is_uniform else 1))

    tasks = [(chunk, trees) for chunk in words for trees in groups]
    means = np.zeros((len(masks), forest.n_margins))
    for (chunk, _), part in zip(tasks, _run_tasks(run, tasks), strict=True):
        means[chunk] += part
    return means


def row_sums(forest: Forest, rows: Rows, replacements: Floats, masks: Bools) -> Floats:
    """Return the trees' sum for each row under each case, as (n_cases, n_rows, n_margins)."""
    nodes, depth, trees = forest.layout[0], forest.depth, (0, len(forest.form.roots))
    sums = np.empty((forest.n_margins, len(masks), rows.size))
    stride = min(_TASK_CELLS // min(WORD, len(masks)), 4096) // WORD
    blocks = slices(rows.left.shape[1], stride)

    def run(task: tuple[slice, slice]) -> None:
        chunk, block = task
        cases = _cases(forest, replacements[chunk], masks[chunk])
        span = (block.start * WORD, min(block.stop * WORD, rows.size))
        steps = np.zeros((forest.n_margins, chunk.stop - chunk.start, span[1] - span[0]))
        add_leaves(nodes, trees, depth, rows.left, span, np.empty(0), *cases, True, steps)
        np.cumsum(steps, axis=1, out=sums[:, chunk, span[0] : span[1]])

    list(_run_tasks(run, [(w, block) for w in _words(len(masks)) for block in blocks]))
    return sums.transpose(1, 2, 0)


def shapley_sums(
    forest: Forest,
    rows: Rows,
    weights: Floats,
    encoded: Floats,
    owners: Ints,
    n_owners: int,
    pairs: Ints,
) -> Floats:
    """Return the Shapley value of each owner, and then the interaction index of each pair.

    The answer has shape (n_observations, n_owners + n_pairs, n_weightings, n_margins).
    """
    nodes, depth, observations = forest.layout[0], forest.depth, as_rows(forest, encoded)
    weights, width = np.ascontiguousarray(weights), (0,) * weights.shape[1]
    cost = (rows.size + observations.size) * (1 + len(width) / 4) * (3 if len(pairs) else 1)
    shares = np.vstack([np.zeros(WORD + 1), order_chances(WORD)[:-1]])
    sizes = observations.size, len(width)
    numbers = np.full((n_owners, n_owners) if len(pairs) else (0, 0), -1)
    numbers[pairs[:, 0], pairs[:, 1]] = numbers[pairs[:, 1], pairs[:, 0]] = np.arange(len(pairs))

    def run(trees: tuple[int, int]) -> Floats:
        result = np.zeros((forest.n_margins, n_owners, *sizes))
        of_pairs = PairSums.zeros(numbers, forest.n_margins, *sizes) if len(pairs) else None
        sides = rows.left, weights, observations.left
        add_shapley(nodes, trees, depth, owners, *sides, shares, width, result, of_pairs)
        result = result.swapaxes(1, 2)
        return result if of_pairs is None else np.concatenate([result, of_pairs.sums], axis=2)

    groups = _tree_groups(forest, _TREE_GROUPS, _TASK_WORK / cost)
    return np.asarray(sum(_run_tasks(run, groups))).transpose(1, 2, 3, 0)
