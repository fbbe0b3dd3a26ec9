"""Lookup tables over bins, as trees that halve the range of bins."""

from collections.abc import Sequence

import numpy as np

from explainers.model import Floats, TreeEnsemble

from .assembly import Tree, assemble


def read_tables(
    tables: Sequence[Floats], columns: Sequence[list[int]], intercept: Floats
) -> TreeEnsemble:
    """Read tables with an axis for each of their ``columns`` of bin numbers, then the margins."""
    return assemble([_tree(*each) for each in zip(tables, columns, strict=True)], intercept)


def _tree(table: Floats, columns: list[int]) -> Tree:
    # Neighboring bins with the same scores need no split between them.
    starts = []
    for axis in range(len(columns)):
        others = tuple(other for other in range(table.ndim) if other != axis)
        starts.append(np.flatnonzero(np.append(True, np.diff(table, axis=axis).any(axis=others))))
        table = table.take(starts[-1], axis=axis)
    first_bins = np.array([np.resize(own, max(table.shape)) for own in starts])
    # Each node covers the cells from `low` up to `high`; the tree grows one level at a time.
    low, high = np.zeros((1, len(columns)), dtype=int), np.array([table.shape[:-1]])
    levels, n_nodes = [], 0
    while len(low):
        nodes, axes = np.arange(len(low)), (high - low).argmax(axis=1)
        middle = (low + high)[nodes, axes] // 2
        is_split = middle > low[nodes, axes]
        n_nodes += len(low)
        left = np.where(is_split, n_nodes + 2 * np.cumsum(is_split) - 2, -1)
        threshold = first_bins[axes, middle] - 0.5
        levels.append((left, np.take(columns, axes), threshold, table[tuple(low.T)]))
        low, high = (ends[is_split].repeat(2, axis=0) for ends in (low, high))
        lefts = np.arange(0, len(low), 2)
        high[lefts, axes[is_split]] = low[lefts + 1, axes[is_split]] = middle[is_split]
    left, feature, threshold, values = map(np.concatenate, zip(*levels, strict=True))
    return Tree(left, left + 1, feature, threshold, False, values)
