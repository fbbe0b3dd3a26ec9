"""Sums over a forest's leaves, split into tasks for the kernels and run on all cores.

The split never depends on the number of threads, so neither do the last digits of a sum.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints, slices
from explainers.engines import parallel, progress
from explainers.engines.trees.cases import Cases, going_left
from explainers.engines.trees.forest import WORD, Forest
from explainers.engines.trees.kernels import sum_cases
from explainers.engines.trees.leaf_pairs import PairSums
from explainers.engines.trees.row_sets import Words
from explainers.engines.trees.shapley import add_shapley
from explainers.stats.coalitions import order_chances

_TREE_GROUPS = 8
#: Nodes times rows in one task of Shapley values. Ctrl-C works only between tasks.
_TASK_WORK = 5e7
#: False under NUMBA_DISABLE_JIT, when all work is left to the model itself.
CAN_COMPILE = hasattr(sum_cases, "signatures")
#: Rows times cases in one task of `row_sums`, so that its sums stay in a core's cache; and the
#: fewest and most rows, since each task walks all the trees.
_TASK_CELLS = 2**16
_TASK_ROWS = 1024, 4096


def kernels_are_ready() -> bool:
    """Tell whether the kernels can run without being compiled first."""
    compiled: Any = sum_cases
    folder = compiled.stats.cache_path
    on_disk = Path(folder).glob("kernels.sum_cases-*.nbi") if folder else ()
    return bool(compiled.signatures) or any(on_disk)


class Rows(NamedTuple):
    """Encoded rows as the kernels see them."""

    left: Words  #: (n_conditions, n_words) which rows go left
    size: int


def as_rows(forest: Forest, encoded: Floats) -> Rows:
    """Work out which way each row goes under each condition."""
    return Rows(going_left(forest, encoded), len(encoded))


def _tree_groups(forest: Forest, count: int, most_nodes: float) -> list[tuple[int, int]]:
    """Split the trees into at least ``count`` groups, small enough for Ctrl-C to act soon."""
    n_trees = len(forest.form.roots)
    count = max(count, int(len(forest.form.left) / most_nodes) + 1)
    return [(chunk.start, chunk.stop) for chunk in slices(n_trees, -(-n_trees // count))]


def _run_tasks(run: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
    return progress.each(parallel.on_threads(run, tasks), [1] * len(tasks))


def mean_sums(forest: Forest, rows: Rows, weights: Floats, cases: Cases) -> Floats:
    """Return the weighted mean of the trees' sum under each case, as (n_cases, n_margins)."""
    nodes, depth = forest.layout[0], forest.depth
    is_uniform = weights.min() == weights.max()
    row_weights, work = weights[:0] if is_uniform else weights, rows.size * -(-cases.size // WORD)

    def run(trees: tuple[int, int]) -> Floats:
        walk = nodes, trees, depth, rows.left, (0, rows.size), row_weights, False
        return cases.sums(walk, forest.n_margins, 1)[:, :, 0].T

    groups = _tree_groups(forest, _TREE_GROUPS, 50 * _TASK_WORK / work)
    return np.asarray(sum(_run_tasks(run, groups)) * (weights[0] if is_uniform else 1))


def row_sums(
    forest: Forest, rows: Rows, cases: Cases, finish: Callable[[Floats, slice, slice], Floats]
) -> Iterator[tuple[slice, slice, Floats]]:
    """Yield some cases, some rows, and what ``finish`` makes of their sums of trees.

    It gets sums of shape (n_cases, n_rows, n_margins) while they are in the cache, and the slices.
    """
    nodes, depth, trees = forest.layout[0], forest.depth, (0, len(forest.form.roots))
    parts = cases.parts()
    task_rows = int(np.clip(_TASK_CELLS // parts[0][1].size, *_TASK_ROWS))
    blocks = slices(rows.left.shape[1], task_rows // WORD)
    spans = [(block.start * WORD, min(block.stop * WORD, rows.size)) for block in blocks]

    def run(task: tuple[slice, Cases, tuple[int, int]]) -> tuple[slice, slice, Floats]:
        chunk, part, span = task
        walk = nodes, trees, depth, rows.left, span, np.empty(0), True
        sums = part.sums(walk, forest.n_margins, span[1] - span[0])
        return chunk, slice(*span), finish(sums.transpose(1, 2, 0), chunk, slice(*span))

    return _run_tasks(run, [(*part, span) for part in parts for span in spans])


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
