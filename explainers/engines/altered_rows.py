"""Building altered rows from the background and the replacements, and finding duplicates."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explainers.data.arrays import Bools, Ints, slices
from explainers.data.cells import exact_codes, take
from explainers.engines.replacements import Altered, join

_Hashes = NDArray[np.uint64]
_CELLS_AT_ONCE = 2**18


class AlteredRows:
    """Holds each column's background values followed by its replacement values."""

    def __init__(self, background: pd.DataFrame, replacements: pd.DataFrame) -> None:
        self._n_rows, self._names = len(background), background.columns
        self._columns = [join([background[name], replacements[name]]) for name in background]

    @cached_property
    def _hashes(self) -> _Hashes:
        """A random 64-bit number for each distinct value in a column; a row's hash is their sum.

        The chance of a collision among a million different rows is below 1 in 30 million.
        """
        rng = np.random.default_rng(0)
        codes = map(exact_codes, self._columns)
        hashes = [rng.integers(2**64, size=c.max() + 1, dtype=np.uint64)[c] for c in codes]
        return np.array(hashes).T

    def distinct(self, altered: Altered) -> tuple[Ints, Ints]:
        """Return one position per distinct altered row, and which of those each row equals."""
        rows, picks, cases, masks = altered
        hashes = _masked_sums(self._hashes[: self._n_rows], rows, ~masks, cases)
        hashes += _masked_sums(self._hashes[self._n_rows :], picks, masks, cases)
        # With the versions of one row side by side, a tree model predicts faster: the processor
        # guesses its branches, and finds its nodes in cache.
        by_row = np.argsort(rows.astype(np.min_scalar_type(self._n_rows)), kind="stable")
        groups = np.empty(len(hashes), dtype=np.intp)
        groups[by_row], unique = pd.factorize(hashes[by_row])
        examples = np.empty(len(unique), dtype=np.intp)
        examples[groups] = np.arange(len(groups))
        return examples, groups

    @cached_property
    def _blocks(self) -> list[tuple[list[int], NDArray[Any]]]:
        """The numeric columns as one matrix per dtype, since copying whole rows is faster."""
        by_dtype: dict[Any, list[int]] = {}
        for position, column in enumerate(self._columns):
            if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
                by_dtype.setdefault(column.dtype, []).append(position)
        groups = by_dtype.values()
        return [(group, np.column_stack([self._columns[i] for i in group])) for group in groups]

    def frame(self, altered: Altered) -> pd.DataFrame:
        """Build the altered rows."""
        rows, picks, cases, masks = altered
        parts, remaining = [], set(range(len(self._columns)))
        for positions, matrix in self._blocks:
            in_block = altered._replace(masks=masks[:, positions])
            values = in_block.build(matrix[: self._n_rows], matrix[self._n_rows :])
            parts.append(pd.DataFrame(values, columns=self._names[positions], copy=False))
            remaining -= set(positions)
        for position in sorted(remaining):
            cells = np.where(masks[:, position].take(cases), self._n_rows + picks, rows)
            parts.append(take(self._columns[position], cells).to_frame(self._names[position]))
        if len(parts) == 1:
            return parts[0]
        return pd.concat(parts, axis=1).reindex(columns=self._names)


def _masked_sums(hashes: _Hashes, picks: Ints, masks: Bools, cases: Ints) -> _Hashes:
    """Sum the hashes of row ``picks[i]`` over the columns ``masks[cases[i]]``."""
    if len(masks) * len(hashes) > 4 * len(cases):
        chunks = slices(len(cases), _CELLS_AT_ONCE // hashes.shape[1])
        return np.concatenate([(hashes[picks[c]] * masks[cases[c]]).sum(axis=1) for c in chunks])
    # Most pairs of row and case occur, so a matrix product is faster. It needs floats, which are
    # exact only if each hash is split into 32-bit halves.
    halves, weights = (hashes >> np.uint64(32), hashes & np.uint64(2**32 - 1)), masks.astype(float)
    high, low = ((weights @ half.astype(float).T).astype(np.uint64) for half in halves)
    return np.asarray(((high << np.uint64(32)) + low)[cases, picks])
