"""polars and Arrow tables to pandas and back, with no value changed on the way."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.cells import NAN, NULL, marked

try:
    import pyarrow as pa
except ImportError as error:
    raise ImportError('A polars table needs pyarrow: pip install "explainers[polars]".') from error


def exact_column(column: Any) -> Any:
    """Return an Arrow column for pandas where ``to_pandas`` would lose something, or else None."""
    kind, has_nulls = column.type, column.null_count > 0
    if pa.types.is_floating(kind):
        floats = column.to_numpy()
        if not np.isnan(floats).any():
            return None
        markers = np.where(np.asarray(column.is_null()), NULL, NAN)
        return np.where(np.isnan(floats), markers, floats).astype(floats.dtype)
    if has_nulls and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        filled = column.fill_null(pa.scalar(False).cast(kind)).to_numpy()
        masked = pd.arrays.BooleanArray if filled.dtype == bool else pd.arrays.IntegerArray
        return masked(filled.copy(), np.array(column.is_null()))
    if pa.types.is_nested(kind) or pa.types.is_time(kind):
        return pd.arrays.ArrowExtensionArray(column)
    return None


def to_arrow(frame: pd.DataFrame, types: dict[str, Any]) -> Any:
    """Build an Arrow table with the given types, or wider ones where a value does not fit."""
    return pa.table({str(name): _array(x, types.get(str(name))) for name, x in frame.items()})


def _array(values: pd.Series, kind: Any) -> Any:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "f":
        floats = values.to_numpy()
        array = pa.array(floats, mask=np.isnan(floats) & ~marked(floats, NAN))
        if kind is not None and pa.types.is_floating(kind):
            return array
    else:
        array = pa.array(values, from_pandas=True)
    if kind is not None and array.type != kind:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cast = array.cast(kind)
            # Arrow silently rounds a float to a decimal, and turns 0.5 into True.
            if not pa.types.is_floating(array.type) or cast.cast(array.type).equals(array):
                return cast
    return array


def to_polars(frame: pd.DataFrame, types: dict[str, Any], dtypes: dict[str, Any]) -> Any:
    """Build a polars frame, restoring the categories, enums and objects that Arrow loses."""
    import polars as pl

    objects = [name for name in frame if dtypes.get(name) == pl.Object]
    table = to_arrow(frame.assign(**dict.fromkeys(objects, 0)) if objects else frame, types)
    built: Any = pl.from_arrow(table)
    for name, dtype in dtypes.items():
        if name in objects:
            built = built.with_columns(pl.Series(name, frame[name].tolist(), dtype=pl.Object))
        elif name in built and dtype in (pl.Enum, pl.Categorical) and built[name].dtype != dtype:
            # An enum refuses a new level, which then stays a category.
            with suppress(pl.exceptions.InvalidOperationError):
                built = built.with_columns(built[name].cast(pl.String).cast(dtype))
    return built
