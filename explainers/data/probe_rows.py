"""Probe rows, for checking a model: a sample, plus each level, missing value and extreme."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Ints
from explainers.data.cells import exact_codes, holds_numbers, take
from explainers.data.random_streams import random_stream, sample_rows

SAMPLED_ROWS = 1000
#: At most this many levels of a column get a probe row, starting with the rarest.
MAX_LEVELS = 1000


def random_probe_rows(has_weight: Bools) -> Ints:
    """Choose a simple random sample, for use before the model's inputs are known."""
    return sample_rows(has_weight.astype(float), SAMPLED_ROWS, random_stream(0, "probe"))[0]


def probe_rows(table: pd.DataFrame, has_weight: Bools, codes: Collection[str] = ()) -> Ints:
    """Choose among the rows of positive weight; ``codes`` are categorical columns of numbers."""
    sampled = random_probe_rows(has_weight)
    if len(sampled) == has_weight.sum():
        return sampled
    return np.union1d(sampled, example_rows(table, has_weight, codes))


def example_rows(table: pd.DataFrame, has_weight: Bools, codes: Collection[str] = ()) -> Ints:
    """Choose a row for each column's minimum, maximum, levels and kinds of missing value."""
    rows, chosen = np.flatnonzero(has_weight), []
    for name, values in table.items():
        values = values if len(rows) == len(values) else take(values, rows)
        chosen.append(rows[_examples(values, name in codes)])
    return np.unique(np.concatenate(chosen))


def _examples(values: pd.Series, is_code: bool) -> Ints:
    is_numeric = values.dtype.kind in "mM" or (values.dtype.kind != "b" and holds_numbers(values))
    if is_code or not is_numeric:
        return _one_of_each(values)
    # A column of an array is strided, and is read several times below.
    values = values.copy()
    missing = np.flatnonzero(values.array.isna())
    if len(missing) == len(values):
        return missing[:1]
    ranked = values.astype(float) if values.dtype == object else values
    of_each_kind = missing[_one_of_each(take(values, missing))] if len(missing) else ()
    return np.array([ranked.argmin(), ranked.argmax(), *of_each_kind])


def _one_of_each(values: pd.Series) -> Ints:
    codes = exact_codes(values)
    sizes = np.bincount(codes)
    examples = np.empty(len(sizes), dtype=np.intp)
    examples[codes] = np.arange(len(codes))
    present = np.flatnonzero(sizes)
    return examples[present[np.argsort(sizes[present], kind="stable")[:MAX_LEVELS]]]
