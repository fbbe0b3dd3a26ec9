"""Reading any table into pandas, and handing rows back in the container they came in."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from explainers.data.names import listing

_OBJECT_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}


@dataclass(frozen=True)
class Container:
    """The kind of table that the user holds.

    Attributes
    ----------
    kind : {"pandas", "numpy", "polars", "arrow"}
    schema : narwhals schema, optional
        The dtypes of a polars or Arrow table, some of which pandas cannot hold.
    """

    kind: Literal["pandas", "numpy", "polars", "arrow"]
    schema: Any = None

    def restore(self, frame: pd.DataFrame) -> Any:
        """Convert ``frame`` to this container."""
        if self.kind == "pandas":
            return frame
        if self.kind == "numpy":
            return to_array(frame)
        import narwhals as nw

        rows = nw.from_native(frame, eager_only=True)
        native: Any = rows.to_polars() if self.kind == "polars" else rows.to_arrow()
        rows = nw.from_native(native, eager_only=True)
        casts = [
            nw.col(name).cast(dtype)
            for name, dtype in (self.schema or {}).items()
            if name in frame and rows.schema[name] != dtype and _fits(frame[name], dtype)
        ]
        return rows.with_columns(casts).to_native() if casts else native


def _fits(values: pd.Series, dtype: Any) -> bool:
    """Tell whether casting back to the narwhals ``dtype`` keeps every value."""
    import narwhals as nw

    if dtype.is_integer():
        return bool(values.dtype.kind == "f" and (values.dropna() % 1 == 0).all())
    if dtype == nw.Enum:
        return bool(values.dropna().isin(dtype.categories).all())
    return bool(dtype in (nw.Date, nw.String, nw.Boolean))


def to_array(frame: pd.DataFrame) -> Any:
    """Convert to a writable array: numeric with NaN gaps where every column is, else of objects."""
    if not all(pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes):
        return frame.to_numpy(dtype=object, copy=True)
    kinds = {dtype.kind for dtype in frame.dtypes}
    if all(isinstance(dtype, np.dtype) for dtype in frame.dtypes) and (
        "b" not in kinds or len(kinds) == 1
    ):
        return frame.to_numpy(copy=True)
    return frame.to_numpy(dtype=float, na_value=np.nan, copy=True)


def read_table(table: Any, what: str) -> tuple[pd.DataFrame, Container]:
    """Read a table without copying it. An array's columns are named ``x0``, ``x1``, ..."""
    if isinstance(table, pd.DataFrame):
        frame, container = table, Container("pandas")
    elif hasattr(table, "toarray"):
        raise TypeError(
            f"{what} is a sparse matrix. Pass {what}.toarray(), or wrap the whole pipeline and "
            "pass the table from before it was encoded."
        )
    elif isinstance(table, np.ndarray) and table.dtype.names:
        frame, container = pd.DataFrame(table), Container("pandas")
    elif isinstance(table, np.ndarray | list | tuple):
        frame, container = _read_array(table, what), Container("numpy")
    else:
        frame, container = _read_foreign(table, what)
    names = pd.Index([str(label) for label in frame.columns])
    if names.has_duplicates:
        raise ValueError(
            f"{what} has more than one column named {listing(names[names.duplicated()].unique())}. "
            "Rename or drop the repeats."
        )
    return frame, container


def _read_array(table: Any, what: str) -> pd.DataFrame:
    array = np.asarray(table) if isinstance(table, np.ndarray) else np.array(table, dtype=object)
    if array.ndim != 2:
        raise ValueError(
            f"{what} must have rows and columns, but its shape is {array.shape}. "
            "For a single column, use .reshape(-1, 1)."
        )
    return pd.DataFrame(array, columns=[f"x{i}" for i in range(array.shape[1])], copy=False)


def _read_foreign(table: Any, what: str) -> tuple[pd.DataFrame, Container]:
    import narwhals as nw

    rows = nw.from_native(table, pass_through=True)
    if isinstance(rows, nw.LazyFrame):
        raise TypeError(f"{what} is a lazy frame. Collect it first.")
    if not isinstance(rows, nw.DataFrame):
        raise TypeError(
            f"{what} must be a pandas, polars or Arrow table or a 2-D array, "
            f"not {type(table).__name__}."
        )
    is_polars = rows.implementation.is_polars()
    return rows.to_pandas(), Container("polars" if is_polars else "arrow", dict(rows.schema))


def with_usable_dtypes(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn numbers stored as objects into numbers, and sparse columns into dense ones."""
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.SparseDtype):
            frame.isetitem(position, frame.iloc[:, position].sparse.to_dense())
        elif pd.api.types.is_object_dtype(dtype):
            values = frame.iloc[:, position]
            if pd.api.types.infer_dtype(values) in _OBJECT_NUMBERS:
                frame.isetitem(position, pd.to_numeric(values.where(values.notna(), np.nan)))
    return frame
