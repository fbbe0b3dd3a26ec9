"""How strongly two columns go together, from 0 to 1, whatever their kinds.

A number, date or ordered level is described by its ranks, and other levels by their indicators.
The association is the root mean square of the canonical correlations between two descriptions.
That is Spearman's correlation, the correlation ratio of the ranks, or Cramér's V.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.data.axes import MAX_LEVELS
from explainers.data.cells import factorize, take
from explainers.data.columns import Column, LevelColumn
from explainers.data.dataset import Dataset
from explainers.data.random_streams import random_stream, sample_rows
from explainers.stats.uncertainty import alpha_per_look

MAX_COLUMNS = 2000
#: Narrow data gets more rows. With the fewest, a correlation of 0.7 has an error of 0.007.
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2_500_000, 5000, 50_000
#: The chance that none of a table's pairs of independent columns is taken as associated.
_LEVEL = 0.99
#: What may be chance is scaled to all but zero, where it still breaks the ties in a tree.
_UNSURE = 1e-7


class _Sums(NamedTuple):
    """What is known of pairs of columns, from the rows in which both have a value."""

    squares: Floats  #: the sum of the squared canonical correlations
    share: Floats  #: of the weight
    freedom: Floats  #: the product of the two descriptions' dimensions
    most: Floats  #: the smaller dimension, which ``squares`` reaches if one determines the other


def associations(datasets: Sequence[Dataset], names: Sequence[str], share_rows: bool) -> Floats:
    """Return the matrix of associations among the inputs ``names`` of one or more models.

    Data sets with their own rows are measured one by one, and the weakest association counts.
    """
    if len(names) > MAX_COLUMNS:
        raise ValueError(
            f"Association is measured between every two columns, so the limit is {MAX_COLUMNS:,} "
            f"columns, not {len(names):,}. Name the variables or their groups yourself."
        )
    matrix = np.full((len(names), len(names)), np.nan)
    for part in [datasets] if share_rows else [[dataset] for dataset in datasets]:
        known = {name: c for data in reversed(part) for name, c in data.schema.columns.items()}
        at = np.flatnonzero([name in known for name in names])
        own = _measure([known[names[i]] for i in at.tolist()], part[0])
        matrix[np.ix_(at, at)] = np.fmin(matrix[np.ix_(at, at)], own)
    return np.asarray(np.nan_to_num(matrix))


def _measure(columns: Sequence[Column], dataset: Dataset) -> Floats:
    from scipy.special import chdtrc

    if len(columns) < 2:
        return np.eye(len(columns))
    size = int(np.clip(_CELLS // len(columns), _FEWEST_ROWS, _MOST_ROWS))
    # Not the `Sampler`'s rows: with a plain sample and a fixed seed, groups follow the data alone.
    rows, weights = sample_rows(dataset.weights, size, random_stream(0, "association"))
    weights = weights / weights.sum()
    counts = dataset.weights[rows] if dataset.has_counts else np.ones(len(rows))
    squares, share, freedom, most = _sums([_codes(c, rows, counts) for c in columns], weights)
    spare = np.maximum(share / np.sum(weights**2 / counts) - 1, 1e-9)
    # Each dimension beyond that of a plain correlation explains this much by chance.
    chance = np.maximum(freedom - 1, 0) / spare
    strength = np.sqrt(_ratio(squares - chance, most - chance).clip(0, 1))
    alpha = alpha_per_look(_LEVEL, len(columns) * (len(columns) - 1) // 2)
    is_sure = chdtrc(np.maximum(freedom, 1), spare * squares.clip(0)) < alpha
    matrix = np.triu(np.where(is_sure, strength.round(10), _UNSURE * strength.round(6)), 1)
    return np.asarray(matrix + matrix.T + np.eye(len(columns)))


def _codes(column: Column, rows: Ints, counts: Floats) -> tuple[Ints, bool]:
    """Return codes for a column, with -1 for missing values, and whether they are in order."""
    values = take(column.values, rows)
    if not isinstance(column, LevelColumn) or column.ordered:
        return pd.factorize(column.to_numbers(values), sort=True)[0], True
    codes, levels = factorize(values)
    present = codes >= 0
    # A level that occurs once fits any other column perfectly, so those are pooled. Among many
    # levels that holds for an id with a count too.
    sizes = np.bincount(codes[present], counts[present] if len(levels) <= MAX_LEVELS else None)
    codes[present], pooled = pd.factorize(np.where(sizes[codes[present]] > 1, codes[present], -1))
    return codes, len(pooled) <= 2


def _ranks(codes: Ints, weights: Floats) -> Floats:
    """Return centred, weighted mid-ranks, with zero for a missing value."""
    mass = np.bincount(codes + 1, weights)[1:]
    return np.asarray(np.append(np.cumsum(mass) - (mass + mass.sum()) / 2, 0)[codes])


def _ratio(above: Any, below: Any, floor: Any = 0.0) -> Floats:
    """Divide, with zero where the divisor is at most ``floor``."""
    return np.asarray(np.where(below > floor, above, 0) / np.where(below > floor, below, 1))


def _sums(columns: Sequence[tuple[Ints, bool]], weights: Floats) -> _Sums:
    ranked = np.flatnonzero([is_ordered for _, is_ordered in columns])
    others = np.setdiff1d(np.arange(len(columns)), ranked)
    shape = len(ranked), len(weights)
    ordered = [codes for codes, is_ordered in columns if is_ordered]
    ranks = np.reshape([_ranks(codes, weights) for codes in ordered], shape).T
    present = np.reshape([codes >= 0 for codes in ordered], shape).T.astype(float)
    sums = np.zeros((len(_Sums._fields), len(columns), len(columns)))
    sums[:, ranked[:, None], ranked] = _between_ranks(ranks, present, weights)
    moments = np.ascontiguousarray(np.hstack([present, ranks, ranks**2]))
    for number, at in enumerate(others):
        codes = columns[at][0]
        sums[:, at, ranked] = sums[:, ranked, at] = _levels_with_ranks(codes, moments, weights)
        for other in others[:number]:
            sums[:, at, other] = _between_levels(codes, columns[other][0], weights)
        sums[:, others[:number], at] = sums[:, at, others[:number]]
    return _Sums(*sums)


def _between_ranks(ranks: Floats, present: Floats, weights: Floats) -> _Sums:
    weighted = (ranks * weights[:, None]).T
    share, totals = (present.T * weights) @ present, weighted @ present
    raw = (weighted * ranks.T) @ present
    spread = raw - _ratio(totals**2, share)
    explained = _ratio(weighted @ ranks - _ratio(totals * totals.T, share), spread, 1e-9 * raw)
    return _Sums(explained * explained.T, share, np.ones_like(share), np.ones_like(share))


def _levels_with_ranks(codes: Ints, moments: Floats, weights: Floats) -> _Sums:
    from scipy import sparse

    by_level = sparse.csr_array((weights, (codes + 1, np.arange(len(codes)))))
    mass, totals, raw = np.split((by_level @ moments)[1:], 3, axis=1)
    share, raw = mass.sum(axis=0), raw.sum(axis=0)
    common = _ratio(totals.sum(axis=0) ** 2, share)
    squares = _ratio(_ratio(totals**2, mass).sum(axis=0) - common, raw - common, 1e-9 * raw)
    freedom = np.maximum((mass > 0).sum(axis=0) - 1.0, 0)
    return _Sums(squares, share, freedom, np.minimum(freedom, 1))


def _between_levels(first: Ints, second: Ints, weights: Floats) -> tuple[float, ...]:
    stride = second.max() + 2
    keys = (first + 1) * stride + second + 1
    if (first.max() + 2) * stride <= len(keys):
        mass = np.bincount(keys, weights)
        cells, mass = np.flatnonzero(mass), mass[mass > 0]
    else:
        numbers, cells = pd.factorize(keys)
        mass = np.bincount(numbers, weights)
    rows, columns = np.divmod(cells, stride)
    has_both = (rows > 0) & (columns > 0)
    rows, columns, mass = rows[has_both], columns[has_both], mass[has_both]
    across, down = np.bincount(rows, mass), np.bincount(columns, mass)
    sizes = [max(int(np.count_nonzero(margin)) - 1, 0) for margin in (across, down)]
    squares = np.sum(mass / across[rows] * (mass / down[columns])) - 1
    return squares, mass.sum(), sizes[0] * sizes[1], min(sizes)
