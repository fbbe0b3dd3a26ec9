"""Reading the rows that a user asks about, in whatever form they were typed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.columns import Column
from explainers.data.containers import read_table
from explainers.data.names import listing, misspelling, position_of
from explainers.data.schema import Schema


@dataclass(frozen=True)
class Observations:
    """Rows to explain.

    Attributes
    ----------
    columns : dict of str to Series
        The schema's columns with the data's dtypes, indexed by position.
    ids : list
        What results call each row: its index label or, where labels repeat, its position.
    """

    columns: dict[str, pd.Series]
    ids: list[Any]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The columns as one table. Taking one out again costs more than a small call can spare."""
        # Arrays need no aligning, but pandas would guess the dtype of one that holds objects.
        columns = {n: c if c.dtype == object else c.array for n, c in self.columns.items()}
        return pd.DataFrame(columns, copy=False)


def read_observations(given: Any, schema: Schema, layout: Sequence[str]) -> Observations:
    """Match ``given`` to the schema by name; values without names follow the data's ``layout``."""
    columns, index = named_columns(given, schema) or _unnamed_columns(given, schema, layout)
    if not len(index):
        raise ValueError("There are no observations: pass at least one row.")
    labels = {name: _find(name, columns, schema) for name in schema.columns}
    missing = [name for name, label in labels.items() if label is None]
    if missing:
        unused = [label for label in columns if label not in schema.columns]
        hint = misspelling(missing[0], unused)
        raise ValueError(f"The observations lack the column {listing(missing)}.{hint}")
    conformed = {
        name: schema.columns[name].conform(columns[label])
        for name, label in labels.items()
        if label is not None
    }
    ids = index.tolist() if index.is_unique else list(range(len(index)))
    return Observations(conformed, ids)


def _find(name: str, given: Mapping[str, Any], schema: Schema) -> str | None:
    if name in given:
        return name
    labels = list(given)
    position = position_of(name, labels)
    # "AGE" matches "age" only if "AGE" is not an input itself.
    return None if position is None or labels[position] in schema.columns else labels[position]


def named_columns(given: Any, schema: Schema) -> tuple[dict[str, Any], pd.Index] | None:
    """Return every column of ``given`` and its row labels, or None if it has no names."""
    if isinstance(given, pd.Series):
        if given.index.has_duplicates:
            raise ValueError("The observation names a column more than once. Drop the repeats.")
        label = 0 if given.name is None else given.name
        row = {str(name): [value] for name, value in given.items()}
        return row, pd.Index([label], tupleize_cols=False)
    if isinstance(given, Mapping):
        if all(_is_one_cell(value, schema.columns.get(str(n))) for n, value in given.items()):
            return {str(name): [value] for name, value in given.items()}, pd.RangeIndex(1)
        given = pd.DataFrame(dict(given), dtype=object)
    elif isinstance(given, list | tuple):
        if not given or not all(isinstance(row, Mapping | pd.Series) for row in given):
            return None
        if any(set(row.keys()) != set(given[0].keys()) for row in given):
            raise ValueError("The observations do not all name the same columns.")
        given = pd.DataFrame(list(given), dtype=object)
    elif hasattr(given, "tocoo") or (isinstance(given, np.ndarray) and not given.dtype.names):
        return None
    frame, _ = read_table(given, "observations")
    return {str(name): values for name, values in frame.items()}, frame.index


def _is_one_cell(value: Any, column: Column | None) -> bool:
    """Tell whether this is one value, not a column of them; a value may itself be a list."""
    if not pd.api.types.is_list_like(value):
        return True
    return column is not None and _depth(value) <= _depth(column.example)


def _depth(value: Any) -> int:
    if isinstance(value, Mapping):
        return 1
    if not pd.api.types.is_list_like(value):
        return 0
    return 1 + max(map(_depth, islice(value, 10)), default=0)


def _unnamed_columns(
    given: Any, schema: Schema, layout: Sequence[str]
) -> tuple[dict[str, Any], pd.Index]:
    if hasattr(given, "tocoo"):
        given = read_table(given, "observations")[0].to_numpy()
    rows = np.atleast_2d(given if isinstance(given, np.ndarray) else np.array(given, dtype=object))
    inputs = [name for name in layout if name in schema.columns]
    if not rows.size:
        return {}, pd.RangeIndex(0)
    if rows.ndim != 2 or rows.shape[1] not in (len(layout), len(inputs)):
        raise ValueError(
            f"The observations have shape {np.shape(given)}, but a row needs {len(inputs)} values, "
            f"for {listing(inputs)}. A dict or a data frame is matched by name."
        )
    names = inputs if rows.shape[1] == len(inputs) else layout
    return dict(zip(names, rows.T, strict=True)), pd.RangeIndex(len(rows))
