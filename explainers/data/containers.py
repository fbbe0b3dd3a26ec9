"""Converting any kind of table to pandas, and converting rows back to the original kind."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from explainers.data.cells import STORED_ZERO, holds_numbers
from explainers.data.names import listing

#: A sparse matrix is held dense, in up to 800 MB.
MAX_SPARSE_CELLS = 100_000_000
MAX_SPARSE_COLUMNS = 10_000


@dataclass(frozen=True)
class Container:
    """The kind of table that the user holds.

    Attributes
    ----------
    kind : {"pandas", "numpy", "sparse", "polars", "arrow"}
    dtypes : dict
        By column, the dtypes that the package's own frames do not keep.
    arrow_types : dict
        For polars and Arrow, each column's Arrow type.
    example : array or sparse matrix, optional
        An empty one of the user's class and dtype.
    source : Container, optional
        The user's container, if this one was made from it by `converted`.
    """

    kind: Literal["pandas", "numpy", "sparse", "polars", "arrow"]
    dtypes: dict[str, Any] = field(default_factory=dict)
    arrow_types: dict[str, Any] = field(default_factory=dict)
    example: Any = None
    source: "Container | None" = None

    @property
    def has_names(self) -> bool:
        """Whether the user's table has column names."""
        return self.kind not in ("numpy", "sparse")

    def converted(self, kind: Any) -> "Container":
        """Return a container with plain, dense numbers, for a model that refuses this one."""
        return Container(kind, source=self)

    def restore(self, frame: pd.DataFrame, is_private: bool = False) -> Any:
        """Convert ``frame`` to this container, which may share the memory of a private frame."""
        if self.source is not None:
            if self.source.arrow_types and self.kind == "pandas":
                frame = self.source.restore(frame).to_pandas()
            frame = with_plain_numbers(frame)
        if self.kind == "pandas":
            return _with_sparse_columns(frame, self.dtypes) if self.dtypes else frame
        if self.kind == "numpy":
            return to_array(frame, is_private)
        if self.kind == "sparse":
            return _to_sparse(to_array(frame), self.example)
        from explainers.data.arrow import to_arrow, to_polars

        if self.kind == "polars":
            return to_polars(frame, self.arrow_types, self.dtypes)
        return to_arrow(frame, self.arrow_types)


def to_array(frame: pd.DataFrame, is_private: bool = False) -> Any:
    """Convert to a writable array: numeric if every column is (NaN if missing), else objects."""
    dtypes = set(frame.dtypes.tolist())
    if not all(map(pd.api.types.is_numeric_dtype, dtypes)):
        return frame.to_numpy(dtype=object, copy=True)
    kinds = {dtype.kind for dtype in dtypes}
    are_numpy = all(isinstance(dtype, np.dtype) for dtype in dtypes)
    if are_numpy and ("b" not in kinds or len(kinds) == 1):
        array = frame.to_numpy(copy=not is_private)
        array.flags.writeable = True
        return array
    return frame.to_numpy(dtype=float, na_value=np.nan, copy=True)


def with_plain_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn decimals and numbers held as objects into numpy's, and sparse columns into dense."""
    frame = _dense(frame).copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O" and holds_numbers(values := frame.iloc[:, position]):
            cells = values.astype(object)
            frame.isetitem(position, pd.to_numeric(cells.where(cells.notna(), np.nan)))
    return frame


def read_table(table: Any, what: str) -> tuple[pd.DataFrame, Container]:
    """Read a table, where possible without a copy. An array's columns are ``x0``, ``x1``, ..."""
    if isinstance(table, pd.DataFrame):
        dtypes = zip(table.columns.tolist(), table.dtypes.tolist(), strict=True)
        sparse = {str(n): t for n, t in dtypes if isinstance(t, pd.SparseDtype)}
        _check_sparse_size(len(table), len(sparse), what)
        frame, container = _dense(table) if sparse else table, Container("pandas", sparse)
    elif hasattr(table, "tocoo"):
        frame, container = _read_sparse(table, what)
    elif isinstance(table, np.ndarray) and table.dtype.names:
        frame, container = pd.DataFrame(table), Container("pandas")
    elif isinstance(table, np.ndarray):
        frame = _read_array(np.asarray(table), what)
        container = Container("numpy", example=np.empty(0, table.dtype))
    elif isinstance(table, list | tuple):
        frame = with_plain_numbers(_read_array(np.array(table, dtype=object), what))
        container = Container("numpy", example=to_array(frame.iloc[:0]))
    else:
        frame, container = _read_foreign(table, what)
    counts = Counter(map(str, frame.columns.tolist()))
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(
            f"{what} has more than one column named {listing(repeated)}. "
            "Rename or drop the repeats."
        )
    return frame, container


def _read_array(array: Any, what: str) -> pd.DataFrame:
    if array.ndim != 2:
        raise ValueError(
            f"{what} must have rows and columns, but its shape is {array.shape}. "
            "For a single column, use .reshape(-1, 1)."
        )
    names = [f"x{i}" for i in range(array.shape[1])]
    # Left to itself, pandas 3 would infer text and turn None into NaN.
    dtype = object if array.dtype == object else None
    return pd.DataFrame(array, columns=names, dtype=dtype, copy=False)


def _check_sparse_size(n_rows: int, n_columns: int, what: str) -> None:
    if n_rows * n_columns > MAX_SPARSE_CELLS or n_columns > MAX_SPARSE_COLUMNS:
        raise ValueError(
            f"{what} is sparse with {n_rows:,} rows and {n_columns:,} columns, and the limits are "
            f"{MAX_SPARSE_CELLS:,} cells and {MAX_SPARSE_COLUMNS:,} columns. Pass a sample of its "
            "rows, or wrap the whole pipeline and pass the table from before it was encoded."
        )


def _read_sparse(matrix: Any, what: str) -> tuple[pd.DataFrame, Container]:
    matrix = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix
    _check_sparse_size(matrix.shape[0], matrix.shape[1], what)
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()
    cells = rows.tocoo()
    is_zero = cells.data == 0
    dtype = np.float64 if is_zero.any() and rows.dtype.kind != "f" else rows.dtype
    dense = np.zeros(rows.shape, dtype=dtype)
    dense[cells.row, cells.col] = cells.data
    dense[cells.row[is_zero], cells.col[is_zero]] = STORED_ZERO
    return _read_array(dense, what), Container("sparse", example=rows[:0, :0])


def _to_sparse(array: Any, example: Any) -> Any:
    is_stored = (array != 0) | np.signbit(array) if array.dtype.kind == "f" else array != 0
    rows, columns = np.nonzero(is_stored)
    values = array[rows, columns] + array.dtype.type(0)
    with np.errstate(invalid="ignore"):
        if (values.astype(example.dtype) == values).all():
            values = values.astype(example.dtype)
    indices = rows.astype(np.int32), columns.astype(np.int32)
    return type(example)((values, indices), shape=array.shape)


def _dense(frame: pd.DataFrame) -> pd.DataFrame:
    if not any(isinstance(dtype, pd.SparseDtype) for dtype in frame.dtypes):
        return frame
    columns = {
        position: values.sparse.to_dense() if isinstance(values.dtype, pd.SparseDtype) else values
        for position, (_, values) in enumerate(frame.reset_index(drop=True).items())
    }
    return pd.DataFrame(columns).set_axis(frame.columns, axis=1).set_axis(frame.index)


def _with_sparse_columns(frame: pd.DataFrame, dtypes: dict[str, Any]) -> pd.DataFrame:
    columns = {
        name: pd.arrays.SparseArray(values, fill_value=dtypes[str(name)].fill_value)
        if str(name) in dtypes
        else values
        for name, values in frame.items()
    }
    return pd.DataFrame(columns, index=frame.index)


def _read_foreign(table: Any, what: str) -> tuple[pd.DataFrame, Container]:
    import narwhals as nw

    rows = nw.from_native(table, pass_through=True)
    if isinstance(rows, nw.LazyFrame):
        raise TypeError(f"{what} is a lazy frame. Collect it first.")
    if not isinstance(rows, nw.DataFrame):
        raise TypeError(
            f"{what} must be a pandas, polars or Arrow table, a 2-D array or a sparse matrix, "
            f"not {type(table).__name__}."
        )
    from explainers.data.arrow import exact_column

    if wide := [name for name, dtype in rows.schema.items() if dtype in (nw.Int128, nw.UInt128)]:
        raise TypeError(
            f"{what} has 128-bit integers in {listing(wide)}, which Arrow cannot hold. Cast them "
            "to Int64 or Decimal."
        )
    frame, types = rows.to_pandas(), {}
    for position, name in enumerate(map(str, frame.columns)):
        if rows.schema[name] != nw.Object:
            column = rows.select(name).to_arrow().column(0)
            types[name] = column.type
            if (exact := exact_column(column)) is not None:
                frame.isetitem(position, exact)
    if rows.implementation.is_polars():
        return frame, Container("polars", dict(table.schema), types)
    return frame, Container("arrow", {}, types)
