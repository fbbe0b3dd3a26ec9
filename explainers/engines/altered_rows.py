"""Building altered rows from the background and the replacements, and finding duplicates."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explainers.data.arrays import Bools, Ints, slices
from explainers.data.cells import exact_codes
from explainers.engines.blocks import Block, as_blocks, frame_of
from explainers.engines.replacements import Altered, joined_arrays

_Hashes = NDArray[np.uint64]
_CELLS_AT_ONCE = 2**18


class AlteredRows:
    """Holds each column's background values followed by its replacement values."""

    def __init__(self, background: pd.DataFrame, replacements: pd.DataFrame) -> None:
        self.n_rows, self.names = len(background), background.columns
        columns = [joined_arrays([own, replacements[name]]) for name, own in background.items()]
        self.blocks = as_blocks(columns)
        self._length = len(background) + len(replacements)

    @cached_property
    def _hashes(self) -> _Hashes:
        """A 64-bit hash of each cell and its column; a row's hash is their sum.

        The chance of a collision among a million different rows is below 1 in 30 million.
        """
        rng = np.random.default_rng(0)
        hashes = np.empty((self._length, len(self.names)), dtype=np.uint64)
        for values, positions in self.blocks:
            if holds_plain_numbers(values):
                codes = values.view(f"u{values.itemsize}")
            else:
                columns = values if isinstance(values, np.ndarray) else [values]
                series = (pd.Series(column, dtype=column.dtype, copy=False) for column in columns)
                codes = np.array(list(map(exact_codes, series)))
            salts = rng.integers(2**64, size=(len(positions), 1), dtype=np.uint64)
            hashes[:, positions] = _scrambled(codes.astype(np.uint64) + salts).T
        return hashes

    @cached_property
    def _row_hashes(self) -> _Hashes:
        return np.asarray(self._hashes[: self.n_rows].sum(axis=1))

    def _hashes_of(self, altered: Altered) -> _Hashes:
        rows, picks, cases, masks = altered
        old, new = self._hashes[: self.n_rows], self._hashes[self.n_rows :]
        if (cells := altered.changed_cells()) is None:
            return _masked_sums(old, rows, ~masks, cases) + _masked_sums(new, picks, masks, cases)
        (at, columns), hashes, width = cells, self._row_hashes.take(rows), old.shape[1]
        rises = new.take(picks.take(at) * width + columns)
        rises -= old.take(rows.take(at) * width + columns)
        np.add.at(hashes, at, rises)
        return hashes

    def distinct(self, altered: Altered) -> tuple[Ints, Ints]:
        """Return one position per distinct altered row, and which of those each row equals."""
        rows, hashes = altered.rows, self._hashes_of(altered)
        # With the versions of one row side by side, a tree model predicts faster: the processor
        # guesses its branches, and finds its nodes in cache.
        if (rows[1:] >= rows[:-1]).all():
            groups, unique = pd.factorize(hashes)
        else:
            by_row = np.argsort(rows.astype(np.min_scalar_type(self.n_rows)), kind="stable")
            groups = np.empty(len(hashes), dtype=np.intp)
            groups[by_row], unique = pd.factorize(hashes[by_row])
        examples = np.empty(len(unique), dtype=np.intp)
        examples[groups] = np.arange(len(groups))
        return examples, groups

    @cached_property
    def _by_row(self) -> list[Any]:
        """Each block of numbers with a row's cells side by side, which are copied faster."""
        return [
            np.ascontiguousarray(values.T) if holds_plain_numbers(values) else None
            for values, _ in self.blocks
        ]

    def background(self, rows: Ints) -> pd.DataFrame:
        """Build rows of the background as they are."""
        taken = [
            Block(values.take(rows, axis=-1) if values.ndim == 2 else values.take(rows), positions)
            for values, positions in self.blocks
        ]
        return frame_of(taken, self.names)

    def frame(self, altered: Altered) -> pd.DataFrame:
        """Build the altered rows."""
        rows, picks, cases, masks = altered
        built, new_cells = [], picks + self.n_rows

        def cells(position: int) -> Ints:
            is_replaced = masks[:, position]
            return np.where(is_replaced.take(cases), new_cells, rows) if is_replaced.any() else rows

        for (values, positions), matrix in zip(self.blocks, self._by_row, strict=True):
            if matrix is not None:
                own = masks if len(self.blocks) == 1 else masks[:, positions]
                sides = matrix[: self.n_rows], matrix[self.n_rows :]
                block = altered._replace(masks=own).build(*sides).T
            elif isinstance(values, np.ndarray):
                block = np.empty((len(positions), len(rows)), dtype=values.dtype)
                for column, position, out in zip(values, positions, block, strict=True):
                    column.take(cells(position), out=out, mode="clip")
            else:
                block = values.take(cells(positions[0]))
            built.append(Block(block, positions))
        return frame_of(built, self.names)


def holds_plain_numbers(values: Any) -> bool:
    """Tell whether a block is a numpy array whose bytes are all there is to its cells."""
    return isinstance(values, np.ndarray) and values.dtype.kind in "biuf" and values.itemsize <= 8


def _scrambled(words: _Hashes) -> _Hashes:
    """Mix the bits of each word in place, one to one, as the generator SplitMix64 does."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    return words


def _masked_sums(hashes: _Hashes, picks: Ints, masks: Bools, cases: Ints) -> _Hashes:
    """Sum the hashes of row ``picks[i]`` over the columns ``masks[cases[i]]``."""
    if len(masks) * len(hashes) > 4 * len(cases):
        chunks = slices(len(cases), _CELLS_AT_ONCE // hashes.shape[1])
        return np.concatenate([(hashes[picks[c]] * masks[cases[c]]).sum(axis=1) for c in chunks])
    # Most pairs of row and case occur, so a matrix product is faster. It needs floats, which are
    # exact only if each hash is split into 32-bit halves.
    halves, weights = (hashes >> np.uint64(32), hashes & np.uint64(2**32 - 1)), masks.astype(float)
    high, low = ((half.astype(float) @ weights.T).astype(np.int64) for half in halves)
    return np.asarray(((high << 32) + low).view(np.uint64).take(picks * len(masks) + cases))
