"""Values, columns and tables as plain JSON and back, with their exact types.

Text, booleans, null, integers and finite floats stand as they are. Any other value is a list that
starts with a tag. Reading only calls the constructors named here, so a file cannot run code.
Saved files depend on every tag: add new ones, but never change or remove one.
"""

import datetime as dt
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from explainers.data.arrays import objects
from explainers.data.curve_inputs import CurveInputs

#: Types that are written as text and read back from it.
_AS_TEXT: dict[type, str] = {float: "float", complex: "complex", Decimal: "decimal", UUID: "uuid"}
_AS_TEXT |= {dt.date: "date", dt.time: "time"}
_AS_GIVEN = frozenset({str, int, bool, type(None)})
_COLLECTIONS = (tuple, list, set, frozenset)


def to_json(value: Any) -> Any:
    """Describe a value. One of an unknown class, such as an enum's member, becomes its text."""
    kind = type(value)
    if kind in _AS_GIVEN or (kind is float and math.isfinite(value)):
        return value
    if kind in _COLLECTIONS:
        return [kind.__name__, *map(to_json, value)]
    if kind is np.float64:
        return to_json(float(value))
    if value is pd.NA or value is pd.NaT:
        return ["NA" if value is pd.NA else "NaT"]
    if kind in _AS_TEXT:
        return [_AS_TEXT[kind], str(value)]
    match value:
        case tuple() | list() | set() | frozenset():
            return to_json(next(base for base in _COLLECTIONS if isinstance(value, base))(value))
        case dict():
            return ["dict", *map(to_json, value.items())]
        case np.ndarray():
            return ["array", *_array_to_json(value)]
        case np.generic():
            return ["scalar", *_array_to_json(np.asarray(value))]
        case bytes():
            return ["bytes", value.hex()]
        case pd.Timestamp():
            return ["timestamp", to_json(value.asm8), _zone_to_json(value.tzinfo, value)]
        case dt.datetime():
            naive = value.replace(tzinfo=None).isoformat()
            return ["datetime", naive, _zone_to_json(value.tzinfo, value), value.fold]
        case pd.Timedelta():
            return ["duration", to_json(value.asm8)]
        case dt.timedelta():
            return ["timedelta", value.days, value.seconds, value.microseconds]
        case pd.Period():
            return ["period", value.ordinal, value.freqstr]
        case pd.Interval():
            return ["interval", to_json(value.left), to_json(value.right), value.closed]
        case CurveInputs():
            return ["curve inputs", table_to_json(value.kept_frame())]
    return str(value)


def from_json(described: Any) -> Any:
    """Rebuild what `to_json` described."""
    if not isinstance(described, list):
        return described
    tag, *parts = described
    return _READERS[tag](*parts)


def _array_to_json(array: np.ndarray[Any, Any]) -> list[Any]:
    flat = array.ravel()
    if array.dtype.kind in "biu" or (array.dtype.kind == "f" and np.isfinite(flat).all()):
        cells = flat.tolist()
    elif array.dtype.kind in "mM":
        cells = flat.view(np.int64).tolist()
    elif array.dtype.kind == "f":
        cells = [x if math.isfinite(x) else str(x) for x in flat.tolist()]
    else:
        cells = list(map(to_json, flat.tolist()))
    return [array.dtype.str if array.dtype.kind in "SU" else array.dtype.name, array.shape, cells]


def _array_from_json(dtype: str, shape: list[int], cells: list[Any]) -> np.ndarray[Any, Any]:
    kind = np.dtype(dtype).kind
    if kind in "mM":
        return np.array(cells, np.int64).view(dtype).reshape(shape)
    values = cells if kind in "biuf" else objects(map(from_json, cells))
    return np.array(values, dtype).reshape(shape)


def _zone_to_json(zone: dt.tzinfo | None, moment: dt.datetime | None = None) -> str | float | None:
    """Give a zone's name, or else its offset in seconds. None if it has neither."""
    if zone is None:
        return None
    # zoneinfo has `key`, pytz has `zone`, and dateutil shows only the path of its file.
    in_path = re.search(r"zoneinfo/(.+)'", repr(zone))
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or (in_path and in_path[1])
    offset = zone.utcoffset(None) if moment is None else moment.utcoffset()
    return name or (None if offset is None else offset.total_seconds())


def _zone_from_json(zone: str | float | None) -> dt.tzinfo | None:
    if zone is None:
        return None
    return ZoneInfo(zone) if isinstance(zone, str) else dt.timezone(dt.timedelta(seconds=zone))


def _timestamp(utc: Any, zone: str | float | None) -> pd.Timestamp:
    moment = pd.Timestamp(from_json(utc))
    return moment if zone is None else moment.tz_localize("UTC").tz_convert(_zone_from_json(zone))


def _curve_inputs(table: Any) -> CurveInputs:
    frame = table_from_json(table)
    return CurveInputs(frame, list(frame))


def _collection_reader(kind: type) -> Callable[..., Any]:
    return lambda *items: kind(map(from_json, items))


_READERS: dict[str, Callable[..., Any]] = {
    **{kind.__name__: _collection_reader(kind) for kind in (*_COLLECTIONS, dict)},
    **{tag: getattr(kind, "fromisoformat", kind) for kind, tag in _AS_TEXT.items()},
    # Tuples that hold a NaN are equal only if it is the same object.
    "float": lambda text: np.nan if text == "nan" else float(text),
    "NA": lambda: pd.NA,
    "NaT": lambda: pd.NaT,
    "array": _array_from_json,
    "scalar": lambda *parts: _array_from_json(*parts)[()],
    "bytes": bytes.fromhex,
    "timestamp": _timestamp,
    "datetime": lambda naive, zone, fold: dt.datetime.fromisoformat(naive).replace(
        tzinfo=_zone_from_json(zone), fold=fold
    ),
    "duration": lambda length: pd.Timedelta(from_json(length)),
    "timedelta": dt.timedelta,
    "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    "interval": lambda low, high, closed: pd.Interval(from_json(low), from_json(high), closed),
    "curve inputs": _curve_inputs,
}


def _column_to_json(column: pd.Series | pd.Index) -> dict[str, Any]:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return {"dtype": dtype.name, "values": _array_to_json(column.to_numpy())[2]}
    if isinstance(dtype, pd.CategoricalDtype):
        levels, codes = _column_to_json(dtype.categories), column.array.codes.tolist()
        return {"dtype": "category", "levels": levels, "ordered": dtype.ordered, "values": codes}
    if isinstance(dtype, pd.DatetimeTZDtype) and (zone := _zone_to_json(dtype.tz)) is not None:
        return _column_to_json(pd.Series(column.array.tz_convert(None))) | {"zone": zone}
    if isinstance(dtype, pd.StringDtype):
        cells = column.to_numpy(object, na_value=None).tolist()
        return {"dtype": "string" if dtype.na_value is pd.NA else "str", "values": cells}
    return {"dtype": _dtype_name(dtype), "values": list(map(to_json, column))}


def _dtype_name(dtype: Any) -> str:
    """Name a dtype as pandas parses it. Nested Arrow types have no such name."""
    try:
        pd.api.types.pandas_dtype(str(dtype))
    except (TypeError, NotImplementedError):
        return "object"
    # pandas reads "string[pyarrow]" as its own text dtype, and "utf8" as Arrow's.
    return "utf8[pyarrow]" if str(dtype) == "string[pyarrow]" else str(dtype)


def _column_from_json(described: dict[str, Any]) -> pd.Series:
    name, values = described["dtype"], described["values"]
    if name == "category":
        levels = _as_index(_column_from_json(described["levels"]))
        return pd.Series(pd.Categorical.from_codes(values, levels, described["ordered"]))
    # pandas 2 has no "str", and holds text as objects.
    dtype = pd.Series([""]).dtype if name == "str" else pd.api.types.pandas_dtype(name)
    if not isinstance(dtype, np.dtype):
        return pd.Series(list(map(from_json, values)), dtype=dtype)
    column = pd.Series(_array_from_json(dtype.name, [len(values)], values), dtype=dtype)
    if "zone" in described:
        return column.dt.tz_localize("UTC").dt.tz_convert(_zone_from_json(described["zone"]))
    return column


def _as_index(column: pd.Series) -> pd.Index:
    return pd.Index(column, dtype=column.dtype, tupleize_cols=False)


def table_to_json(table: pd.DataFrame) -> dict[str, Any]:
    """Describe a table by its columns, and by its index unless that only counts the rows."""
    columns = [{"name": to_json(name), **_column_to_json(x)} for name, x in table.items()]
    if table.index.equals(pd.RangeIndex(len(table))):
        return {"n_rows": len(table), "columns": columns}
    index = _column_to_json(table.index.to_flat_index())
    return {"n_rows": len(table), "index": index, "columns": columns}


def table_from_json(described: dict[str, Any]) -> pd.DataFrame:
    """Rebuild what `table_to_json` described."""
    columns = {from_json(x["name"]): _column_from_json(x) for x in described["columns"]}
    if any(len(column) != described["n_rows"] for column in columns.values()):
        raise ValueError("a column has lost or gained rows")
    table = pd.DataFrame(columns, index=pd.RangeIndex(described["n_rows"]))
    if "index" in described:
        table.index = _as_index(_column_from_json(described["index"]))
    return table
