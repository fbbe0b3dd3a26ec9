"""Replacements: the values that overwrite columns of the background rows.

The background is the sample of the data that mean predictions are taken over. A replacement is one
row of new values, such as an observation or a grid point. A case says which columns are
overwritten, as a coalition does for Shapley values.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explainers.data.arrays import Bools, Ints, slices
from explainers.data.cells import EXACT_INTEGERS, take

_CACHED_CELLS = 2**16


class Altered(NamedTuple):
    """A description of altered rows, from which they can be built.

    Altered row ``i`` is background row ``rows[i]``, with the columns ``masks[cases[i]]``
    overwritten by the values in row ``picks[i]`` of the replacements.
    """

    rows: Ints
    picks: Ints
    cases: Ints
    masks: Bools  #: (n_cases, n_columns)

    def take(self, positions: Ints | slice) -> "Altered":
        """Select some of the altered rows; unused masks are dropped if they outnumber the rows."""
        cases, masks = self.cases[positions], self.masks
        if len(masks) > len(cases):
            cases, masks = np.arange(len(cases)), masks[cases]
        return Altered(self.rows[positions], self.picks[positions], cases, masks)

    def build(self, background: NDArray[Any], replacements: NDArray[Any]) -> NDArray[Any]:
        """Build the altered rows from two matrices that have the same columns as the masks."""
        rows: NDArray[Any] = background.take(self.rows, axis=0)
        is_single = len(replacements) == 1
        for chunk in slices(len(rows), _CACHED_CELLS // max(1, rows.shape[1])):
            values = replacements if is_single else replacements.take(self.picks[chunk], axis=0)
            np.copyto(rows[chunk], values, where=self.masks.take(self.cases[chunk], axis=0))
        return rows


class Packed(NamedTuple):
    """Several tables of new values, combined into one frame of replacements."""

    frame: pd.DataFrame
    starts: Ints  #: (n_tables,) the row of the frame at which each table starts
    masks: Bools  #: (n_tables, n_columns) the columns that each table overwrites


def join(parts: Sequence[pd.Series]) -> pd.Series:
    """Concatenate conformed values of one column, in the widest of their dtypes."""
    dtypes = [part.dtype for part in parts]
    if isinstance(dtypes[0], np.dtype) and all(dtype == dtypes[0] for dtype in dtypes):
        array = np.concatenate([part.values for part in parts])
        return pd.Series(array, dtype=dtypes[0], copy=False)
    if any(dtype != dtypes[0] for dtype in dtypes) and isinstance(dtypes[0], pd.CategoricalDtype):
        levels = dict.fromkeys(level for dtype in dtypes for level in dtype.categories)
        wider = pd.CategoricalDtype(pd.Index(levels, tupleize_cols=False), dtypes[0].ordered)
        parts = [part.astype(wider) for part in parts]
    joined = pd.concat(parts, ignore_index=True)
    is_rounded = joined.dtype.kind == "f" and any(
        part.dtype.kind in "iu" and (part.astype(float).abs() >= EXACT_INTEGERS).any()
        for part in parts
    )
    return pd.concat([p.astype(object) for p in parts], ignore_index=True) if is_rounded else joined


def pack(tables: Sequence[pd.DataFrame], sample: pd.DataFrame) -> Packed:
    """Combine tables; those with different columns share rows, so that few rows need encoding.

    Cells that no table fills repeat the sample's first row.
    """
    parts: dict[str, list[pd.Series]] = {name: [sample[name].iloc[:1]] for name in sample}
    spans: dict[str, list[tuple[int, int]]] = {name: [] for name in sample}
    ends = dict.fromkeys(sample, 0)
    starts = []
    for table in tables:
        start = max(ends[name] for name in table)
        starts.append(start)
        for name, values in table.items():
            parts[name].append(values)
            ends[name] = start + len(table)
            spans[name].append((start, ends[name]))
    columns = {}
    for name in sample:
        picks, taken = np.zeros(max(ends.values()), dtype=np.intp), 1
        for start, end in spans[name]:
            picks[start:end] = np.arange(taken, taken + end - start)
            taken += end - start
        columns[name] = take(join(parts[name]) if spans[name] else sample[name], picks)
    masks = np.array([[name in table.columns for name in ends] for table in tables])
    return Packed(pd.DataFrame(columns, copy=False), np.array(starts), masks)
