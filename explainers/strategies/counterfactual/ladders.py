"""Ladders: the positions of each lever that are worth trying, whatever the row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.engines.variants import EncodedVariants, Variants
from explainers.strategies.counterfactual.levers import Lever

#: Without trees, a number is tried at this many even steps, and at as many of the data's values.
RUNGS = 500
#: With more splits than this on one input, trees are searched as any other model is.
MAX_THRESHOLDS = 20_000


class Ladder(NamedTuple):
    """The positions to try, in increasing order."""

    up: Floats  #: for rows that lie below them
    down: Floats  #: for rows that lie above them
    is_complete: bool  #: whether no position between them can be a better one


def ladders_for(levers: Sequence[Lever], variants: Variants) -> list[Ladder]:
    """Return a ladder for each lever: the two sides of each split of trees, or else a grid."""
    grids = [_grid(lever) for lever in levers]
    ladders = [Ladder(g, g, x.axis.has_levels) for g, x in zip(grids, levers, strict=True)]
    if not isinstance(variants, EncodedVariants):
        return ladders
    variants.learn(grids)
    splits = {}
    for at, lever in enumerate(levers):
        thresholds = None if lever.axis.has_levels else variants.thresholds(at)
        if thresholds is not None and sum(map(len, thresholds)) <= MAX_THRESHOLDS:
            splits[at] = thresholds
    while splits:
        new = [np.empty(0)] * len(levers)
        for at, thresholds in list(splits.items()):
            grid, encoded = grids[at], variants.encoded(at, grids[at])
            before, closer = _crossings(levers[at], grid, encoded, thresholds)
            new[at] = np.setdiff1d(closer, grid)
            grids[at] = np.union1d(grid, closer)
            if not len(new[at]):
                up, down = np.union1d(grid[0], grid[before + 1]), np.union1d(grid[before], grid[-1])
                ladders[at] = Ladder(up, down, True)
                del splits[at]
        variants.learn(new)
    return ladders


def _grid(lever: Lever) -> Floats:
    if lever.axis.has_levels and lever.values is not None:
        return lever.values
    observed = lever.axis.distribution.positions
    observed = observed[(observed >= lever.low) & (observed <= lever.high)]
    even = np.linspace(lever.low, lever.high, RUNGS)
    wanted = np.concatenate([even, observed[:: 1 + len(observed) // RUNGS], [lever.median]])
    return np.unique(lever.snap(wanted))


def _crossings(
    lever: Lever, grid: Floats, encoded: Floats, thresholds: list[Floats]
) -> tuple[Ints, Floats]:
    """Find the grid's points after which a split is crossed, and positions closer to the splits.

    A split is on an encoded column. Interpolating finds it at once after a scaler, and halving
    finds it after any other transform.
    """
    before, closer = [np.empty(0, np.intp)], list[Floats]([np.empty(0)])
    for values, splits in zip(encoded.T, thresholds, strict=True):
        cells = np.searchsorted(splits, values)
        counts = np.abs(np.diff(cells))
        before.append(np.flatnonzero(counts))
        counts *= lever.snap(grid[:-1], 1) < grid[1:]
        left = np.arange(len(counts)).repeat(counts)
        within = np.arange(len(left)) - (np.cumsum(counts) - counts)[left]
        crossed = splits[np.minimum(cells[left], cells[left + 1]) + within]
        with np.errstate(all="ignore"):
            shares = (crossed - values[left]) / (values[left + 1] - values[left])
        width = grid[left + 1] - grid[left]
        guesses = grid[left] + width * np.nan_to_num(shares, nan=0.5).clip(0, 1)
        closer += [lever.snap(guesses, shift) for shift in (-1, 0, 1)]
        closer.append(lever.snap(grid[left] + width / 2))
    return np.unique(np.concatenate(before)), np.concatenate(closer)
