"""Building altered rows from a sample and donors, and telling which of them are equal."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explainers.data.arrays import Bools, Ints, slices
from explainers.data.cells import exact_codes, take
from explainers.engines.replacements import Altered, join

_Keys = NDArray[np.uint64]
_CELLS_AT_ONCE = 2**18


class AlteredRows:
    """Each column's values in the sample, followed by its values among the donors."""

    def __init__(self, sample: pd.DataFrame, donors: pd.DataFrame) -> None:
        self._n_rows, self._names = len(sample), sample.columns
        self._pools = [join([sample[name], donors[name]]) for name in sample]

    @cached_property
    def _keys(self) -> _Keys:
        """A random word for each distinct value in each column; a row's key is their sum.

        Two of a window's million rows share a key by chance less than once in 30 million.
        """
        rng = np.random.default_rng(0)
        codes = map(exact_codes, self._pools)
        return np.array(
            [rng.integers(2**64, size=c.max() + 1, dtype=np.uint64)[c] for c in codes]
        ).T

    def distinct(self, altered: Altered) -> tuple[Ints, Ints]:
        """Return one position per distinct altered row, and which of those each row equals."""
        rows, donors, cases, masks = altered
        keys = _masked_sums(self._keys[: self._n_rows], rows, ~masks, cases)
        keys += _masked_sums(self._keys[self._n_rows :], donors, masks, cases)
        # With the versions of one row side by side, a tree model predicts faster: the processor
        # guesses its branches, and finds its nodes in cache.
        by_row = np.argsort(rows.astype(np.min_scalar_type(self._n_rows)), kind="stable")
        groups = np.empty(len(keys), dtype=np.intp)
        groups[by_row], unique = pd.factorize(keys[by_row])
        examples = np.empty(len(unique), dtype=np.intp)
        examples[groups] = np.arange(len(groups))
        return examples, groups

    @cached_property
    def _blocks(self) -> list[tuple[list[int], NDArray[Any]]]:
        """Numeric columns of one dtype as one matrix, whose rows are copied whole."""
        by_dtype: dict[Any, list[int]] = {}
        for position, pool in enumerate(self._pools):
            if isinstance(pool.dtype, np.dtype) and pool.dtype.kind in "biuf":
                by_dtype.setdefault(pool.dtype, []).append(position)
        return [(own, np.column_stack([self._pools[i] for i in own])) for own in by_dtype.values()]

    def frame(self, altered: Altered) -> pd.DataFrame:
        """Build the altered rows."""
        rows, donors, cases, masks = altered
        parts, others = [], set(range(len(self._pools)))
        for positions, matrix in self._blocks:
            own = altered._replace(masks=masks[:, positions])
            values = own.build(matrix[: self._n_rows], matrix[self._n_rows :])
            parts.append(pd.DataFrame(values, columns=self._names[positions], copy=False))
            others -= set(positions)
        for position in sorted(others):
            picks = np.where(masks[:, position].take(cases), self._n_rows + donors, rows)
            parts.append(take(self._pools[position], picks).to_frame(self._names[position]))
        return (
            parts[0] if len(parts) == 1 else pd.concat(parts, axis=1).reindex(columns=self._names)
        )


def _masked_sums(keys: _Keys, picks: Ints, masks: Bools, cases: Ints) -> _Keys:
    """Sum the keys of row ``picks[i]`` over the columns ``masks[cases[i]]``."""
    if len(masks) * len(keys) > 4 * len(cases):
        chunks = slices(len(cases), _CELLS_AT_ONCE // keys.shape[1])
        return np.concatenate([(keys[picks[c]] * masks[cases[c]]).sum(axis=1) for c in chunks])
    # Nearly every row meets every case, so a matrix product is faster. Floats hold halves exactly.
    halves, weights = (keys >> np.uint64(32), keys & np.uint64(2**32 - 1)), masks.astype(float)
    high, low = ((weights @ half.astype(float).T).astype(np.uint64) for half in halves)
    return np.asarray(((high << np.uint64(32)) + low)[cases, picks])
