"""Single cells: missing values, the markers that tell their kinds apart, and lists in a cell."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, objects

#: Every integer up to this size is also a float64.
EXACT_INTEGERS = 2**53

#: polars and Arrow distinguish null from NaN, but numpy has only NaN. So each is stored as a NaN
#: with a marker bit, which survives copying and float32. An unmarked NaN may be either kind.
NULL, NAN = np.array([0x7FFC << 48, 0x7FFA << 48], dtype=np.uint64).view(np.float64).tolist()

#: An explicit zero in a sparse matrix. XGBoost treats it unlike an absent cell, stored as 0.0.
STORED_ZERO = -0.0


def is_missing(value: Any) -> bool:
    """Tell whether a single value is missing."""
    return pd.isna(value) is True or value is pd.NaT


def marked(values: Floats, marker: float) -> Bools:
    """Tell which floats have exactly the bits of ``marker``, which is `NULL` or `NAN`."""
    bits = np.asarray(values, dtype=np.float64).view(np.uint64)
    return np.asarray(bits == np.float64(marker).view(np.uint64))


def hashable(cell: Any) -> Hashable:
    """Turn a list, vector or record into tuples; any other cell is returned as it is."""
    if isinstance(cell, dict):
        cell = list(cell.items())
    elif isinstance(cell, np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, list | tuple):
        # Two NaNs are never equal, so they would make equal vectors differ.
        return tuple(None if is_missing(part) else hashable(part) for part in cell)
    return frozenset(cell) if isinstance(cell, set) else cell


def factorize(values: pd.Series) -> tuple[Ints, Any]:
    """Factorize as pandas does, with -1 for missing values, but also for unhashable cells."""
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):
        codes, distinct = pd.factorize(objects(map(hashable, values.tolist())))
    return codes, distinct


def exact_codes(values: pd.Series) -> Ints:
    """Factorize, keeping apart what a model might: None and NaN, 1 and 1.0, 0.0 and -0.0."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "f":
        return np.asarray(pd.factorize(values.to_numpy().view(f"i{values.dtype.itemsize}"))[0])
    codes = factorize(values)[0] + 1
    if values.dtype == object and pd.api.types.infer_dtype(values, skipna=False) != "string":
        types, distinct = pd.factorize(objects(map(type, values)))
        return np.asarray(pd.factorize(codes * len(distinct) + types)[0])
    return codes


def sorted_positions(labels: Sequence[Any]) -> list[int]:
    """Order labels of any types: by type and value or, where values have no order, as text."""
    order = range(len(labels))
    try:
        return sorted(order, key=lambda i: (type(labels[i]).__name__, labels[i]))
    except TypeError:
        return sorted(order, key=lambda i: repr(labels[i]))


def holds_numbers(values: pd.Series) -> bool:
    """Tell whether a column holds numbers, also as Python objects or decimals."""
    if pd.api.types.is_numeric_dtype(values.dtype):
        return True
    numbers = ("integer", "floating", "mixed-integer-float", "decimal")
    return bool(values.dtype == object and pd.api.types.infer_dtype(values) in numbers)


def take(values: pd.Series, picks: Ints) -> pd.Series:
    """Pick values by position, without the cost of an index and without pandas guessing a dtype."""
    return pd.Series(values.array.take(picks), dtype=values.dtype, copy=False)


def joint_codes(first: pd.Series, second: pd.Series) -> tuple[Ints, Ints]:
    """Code two columns alike whatever their dtypes, with -1 for missing values."""
    sides = [first, second]
    if all(side.dtype.kind in "iu" for side in sides):
        sides = sides if first.dtype == second.dtype else [side.astype(object) for side in sides]
    elif all(map(holds_numbers, sides)):
        is_single = any(
            getattr(side.dtype, "itemsize", 8) == 4 and side.dtype.kind == "f" for side in sides
        )
        width = np.float32 if is_single else np.float64
        sides = [pd.Series(side.to_numpy(dtype=width, na_value=np.nan)) for side in sides]
    elif first.dtype != second.dtype:
        sides = [side.astype(object) for side in sides]
    codes = factorize(pd.concat(sides, ignore_index=True))[0]
    return codes[: len(first)], codes[len(first) :]
