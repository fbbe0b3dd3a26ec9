"""Tables with one plain dtype per column, which Parquet, CSV and Excel all take."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.cells import EXACT_INTEGERS, is_missing


def plain_table(table: pd.DataFrame) -> pd.DataFrame:
    """Keep columns of numbers, booleans, text or dates without a zone. Make the others text."""
    table = table.reset_index(drop=True)
    return pd.DataFrame({str(name): _plain_column(column) for name, column in table.items()})


def _plain_column(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufM":
        return column
    if isinstance(column.dtype, pd.StringDtype):
        return column
    cells = column.astype(object).where(column.notna(), None)
    present = cells.dropna()
    kind = pd.api.types.infer_dtype(present)
    if kind == "boolean":
        return cells.astype("boolean")
    if kind == "integer" and np.abs(present).max() < 2**63:
        return cells.astype("Int64")
    are_exact = kind == "mixed-integer-float" and np.abs(present).max() < EXACT_INTEGERS
    if kind == "floating" or are_exact:
        return cells.astype(float)
    if kind == "date" and all(type(cell) is datetime.date for cell in present):
        return cells.astype("datetime64[ms]")
    if kind == "datetime" and all(cell.tzinfo is None for cell in present):
        return pd.to_datetime(cells)
    # In a long table, the same few objects come many times over.
    codes, _ = pd.factorize(np.fromiter(map(id, values := cells.to_numpy()), np.intp))
    distinct = np.empty(codes.max(initial=-1) + 1, dtype=object)
    distinct[codes] = values
    texts = pd.array([None if cell is None else _text(cell) for cell in distinct], dtype="string")
    return pd.Series(texts.take(codes))


def _text(cell: Any) -> str:
    if isinstance(cell, tuple):
        return ", ".join("" if is_missing(part) else _text(part) for part in cell)
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)
