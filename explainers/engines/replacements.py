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
from explainers.data.cells import EXACT_INTEGERS
from explainers.engines.blocks import array_of, as_blocks, frame_of

_CACHED_CELLS = 2**16
#: Writing a single cell costs about as much as passing over this many under a mask.
_CELL_COST = 8


class Change(NamedTuple):
    """Overwrite ``columns`` of background row ``rows[i]`` from replacement ``picks[i]``."""

    rows: Ints
    picks: Ints
    columns: Ints


class Altered(NamedTuple):
    """A description of altered rows, from which they can be built.

    Altered row ``i`` is background row ``rows[i]``, with the columns ``masks[cases[i]]``
    overwritten by the values in row ``picks[i]`` of the replacements.
    """

    rows: Ints
    picks: Ints
    cases: Ints
    masks: Bools  #: (n_cases, n_columns)

    @classmethod
    def of(cls, changes: Sequence[Change], n_columns: int) -> "Altered":
        """List the rows of some changes, with a case for each change."""
        rows, picks, columns = zip(*changes, strict=True)
        cases = np.arange(len(rows)).repeat(list(map(len, rows)))
        return cls(np.concatenate(rows), np.concatenate(picks), cases, masks_of(columns, n_columns))

    def take(self, positions: Ints | slice) -> "Altered":
        """Select some of the altered rows; unused masks are dropped if they outnumber the rows."""
        cases, masks = self.cases[positions], self.masks
        if len(masks) > len(cases):
            cases, masks = np.arange(len(cases)), masks[cases]
        return Altered(self.rows[positions], self.picks[positions], cases, masks)

    def changed_cells(self) -> tuple[Ints, Ints] | None:
        """List the altered row and the column of each overwritten cell, if those are few."""
        sizes = np.count_nonzero(self.masks, axis=1)
        counts = sizes.take(self.cases)
        if counts.sum() * _CELL_COST > len(counts) * self.masks.shape[1]:
            return None
        columns = np.flatnonzero(self.masks) % self.masks.shape[1]
        if sizes.max(initial=0) <= 1:
            at = np.flatnonzero(counts)
            return at, columns.take((np.cumsum(sizes) - 1).take(self.cases.take(at)))
        at = np.arange(len(counts)).repeat(counts)
        shifts = np.cumsum(sizes).take(self.cases) - np.cumsum(counts)
        return at, columns.take(np.arange(len(at)) + shifts.take(at))

    def build(self, background: NDArray[Any], replacements: NDArray[Any]) -> NDArray[Any]:
        """Build the altered rows from two matrices that have the same columns as the masks."""
        rows: NDArray[Any] = background.take(self.rows, axis=0)
        if (cells := self.changed_cells()) is not None:
            (at, columns), width = cells, rows.shape[1]
            new = replacements[self.picks.take(at), columns]
            rows.reshape(-1)[at * width + columns] = new
            return rows
        is_single = len(replacements) == 1
        for chunk in slices(len(rows), _CACHED_CELLS // max(1, rows.shape[1])):
            values = replacements if is_single else replacements.take(self.picks[chunk], axis=0)
            np.copyto(rows[chunk], values, where=self.masks.take(self.cases[chunk], axis=0))
        return rows


class Packed(NamedTuple):
    """Several tables of new values, combined into one frame of replacements."""

    frame: pd.DataFrame
    starts: Ints  #: (n_tables,) the row of the frame at which each table starts
    columns: list[Ints]  #: the positions of the columns that each table overwrites


def join(parts: Sequence[pd.Series]) -> pd.Series:
    """Concatenate conformed values of one column, in the widest of their dtypes."""
    values = joined_arrays(parts)
    return pd.Series(values, dtype=values.dtype, copy=False)


def _widened(parts: Sequence[pd.Series]) -> pd.Series:
    dtypes = [part.dtype for part in parts]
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


def joined_arrays(parts: Sequence[pd.Series]) -> Any:
    """Do as `join`, and return the bare array."""
    dtype = parts[0].dtype
    if isinstance(dtype, np.dtype) and all(part.dtype == dtype for part in parts):
        return np.concatenate([part.values for part in parts])
    return array_of(_widened(parts))


def masks_of(columns: Sequence[Ints], n_columns: int) -> Bools:
    """Turn lists of columns into masks, with shape (len(columns), n_columns)."""
    masks = np.zeros((len(columns), n_columns), dtype=bool)
    for mask, own in zip(masks, columns, strict=True):
        mask[own] = True
    return masks


def is_part_of(table: pd.DataFrame, frame: pd.DataFrame) -> bool:
    """Tell whether a table has a frame's own columns, as far as any model could tell."""

    def is_same(given: pd.Series, own: pd.Series) -> bool:
        if given.dtype != own.dtype:
            return False
        if isinstance(own.dtype, np.dtype):
            # Bytes tell 0.0 from -0.0 and, for objects, None from NaN.
            return bool(given.values.tobytes() == own.values.tobytes())
        return bool(given.array.equals(own.array))

    names = table.columns.tolist()
    return len(table) == len(frame) and all(is_same(table[name], frame[name]) for name in names)


def pack(tables: Sequence[pd.DataFrame], sample: pd.DataFrame) -> Packed:
    """Combine tables; those with different columns share rows, so that few rows need encoding.

    Cells that no table fills repeat the sample's first row.
    """
    place = {name: position for position, name in enumerate(sample.columns.tolist())}
    parts = [[values] for _, values in sample.iloc[:1].items()]
    spans: list[list[tuple[int, int]]] = [[] for _ in parts]
    ends, starts, overwritten = [0] * len(parts), [], []
    for table in tables:
        names = table.columns.tolist()
        positions = [place[name] for name in names]
        start = max(ends[position] for position in positions)
        for position, name in zip(positions, names, strict=True):
            parts[position].append(table[name])
            ends[position] = start + len(table)
            spans[position].append((start, ends[position]))
        starts.append(start)
        overwritten.append(np.array(positions))
    columns, length = [], max(ends)
    for own, filled in zip(parts, spans, strict=True):
        picks, taken = np.zeros(length, dtype=np.intp), 1
        for start, end in filled:
            picks[start:end] = np.arange(taken, taken + end - start)
            taken += end - start
        columns.append((joined_arrays(own) if filled else array_of(own[0])).take(picks))
    return Packed(frame_of(as_blocks(columns), sample.columns), np.array(starts), overwritten)
