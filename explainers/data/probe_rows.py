"""The rows on which a model is tried: a sample, and every level, missing value and extreme."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Ints
from explainers.data.cells import exact_codes, holds_numbers, take
from explainers.data.random_streams import random_stream, sample_rows

SAMPLED_ROWS = 1000
#: The levels of one column that each get a row; of more, the rarest.
MAX_LEVELS = 1000


def plain_sample(counts: Bools) -> Ints:
    """Choose the rows that an adapter is shown, before it is known which columns matter."""
    return sample_rows(counts.astype(float), SAMPLED_ROWS, random_stream(0, "probe"))[0]


def probe_rows(table: pd.DataFrame, counts: Bools, codes: Collection[str] = ()) -> Ints:
    """Choose among the rows that count; ``codes`` are columns of numbers that are labels."""
    sampled = plain_sample(counts)
    if len(sampled) == counts.sum():
        return sampled
    return np.union1d(sampled, example_rows(table, counts, codes))


def example_rows(table: pd.DataFrame, counts: Bools, codes: Collection[str] = ()) -> Ints:
    """Choose a row for each column's levels, kinds of missing value, and least and greatest."""
    rows, chosen = np.flatnonzero(counts), []
    for name, values in table.items():
        values = values if len(rows) == len(values) else take(values, rows)
        chosen.append(rows[_examples(values, name in codes)])
    return np.unique(np.concatenate(chosen))


def _examples(values: pd.Series, is_code: bool) -> Ints:
    is_line = values.dtype.kind in "mM" or (values.dtype.kind != "b" and holds_numbers(values))
    if is_code or not is_line:
        return _one_of_each(values)
    # A column of an array is strided, and is read several times below.
    values = values.copy()
    gaps = np.flatnonzero(values.isna())
    if len(gaps) == len(values):
        return gaps[:1]
    ranked = values.astype(float) if values.dtype == object else values
    return np.array([ranked.argmin(), ranked.argmax(), *gaps[_one_of_each(take(values, gaps))]])


def _one_of_each(values: pd.Series) -> Ints:
    codes = exact_codes(values)
    sizes = np.bincount(codes)
    examples = np.empty(len(sizes), dtype=np.intp)
    examples[codes] = np.arange(len(codes))
    held = np.flatnonzero(sizes)
    return examples[held[np.argsort(sizes[held], kind="stable")[:MAX_LEVELS]]]
