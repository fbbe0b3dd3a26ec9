"""Building altered rows from a sample and donors, and telling which of them are equal."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explainers.data.arrays import Ints
from explainers.engines.donors import Altered, join, take


class Pools:
    """Each column's values in the sample, followed by its values among the donors."""

    def __init__(self, sample: pd.DataFrame, donors: pd.DataFrame) -> None:
        self._n_rows = len(sample)
        self._sample = sample
        self._pools: dict[int, pd.Series] = {}
        self._keys: dict[int, NDArray[np.uint64]] = {}
        rng = np.random.default_rng(0)
        # A row's key is the sum of a random word per cell, so altering a cell is one addition.
        # Two of a window's million rows share a key by chance less than once in 30 million.
        self._row_keys = np.zeros(len(sample), dtype=np.uint64)
        for position, name in enumerate(sample):
            pool = join([sample[name], donors[name]])
            codes = _codes(pool)
            keys = rng.integers(2**64, size=codes.max() + 1, dtype=np.uint64)[codes]
            self._row_keys += keys[: self._n_rows]
            self._pools[position], self._keys[position] = pool, keys

    def distinct(self, altered: Altered) -> tuple[Ints, Ints]:
        """Return one position per distinct altered row, and which of those each row equals."""
        keys = self._row_keys[altered.rows]
        for position, changed in self._changes(altered):
            cell_keys = self._keys[position]
            new, old = self._n_rows + altered.donors[changed], altered.rows[changed]
            keys[changed] += cell_keys[new] - cell_keys[old]
        # With the versions of one row side by side, a tree model predicts about twice as fast:
        # the processor guesses its branches, and finds its nodes in cache.
        by_row = np.argsort(altered.rows.astype(np.min_scalar_type(self._n_rows)), kind="stable")
        groups = np.empty(len(keys), dtype=np.intp)
        groups[by_row], unique = pd.factorize(keys[by_row])
        examples = np.empty(len(unique), dtype=np.intp)
        examples[groups] = np.arange(len(groups))
        return examples, groups

    def frame(self, altered: Altered) -> pd.DataFrame:
        """Build the altered rows. A column that none of them alters keeps the sample's dtype."""
        changes = dict(self._changes(altered))
        columns = {}
        for position, name in enumerate(self._sample):
            if position in changes:
                picks = altered.rows.copy()
                picks[changes[position]] = self._n_rows + altered.donors[changes[position]]
                columns[name] = take(self._pools[position], picks)
            else:
                columns[name] = take(self._sample[name], altered.rows)
        return pd.DataFrame(columns, copy=False)

    @staticmethod
    def _changes(altered: Altered) -> Iterator[tuple[int, Ints]]:
        """Yield each altered column's position, and the rows in which it is altered."""
        for position in np.flatnonzero(altered.masks.any(axis=0)):
            yield int(position), np.flatnonzero(altered.masks[:, position][altered.cases])


def _codes(values: pd.Series) -> Ints:
    """Code the distinct values from zero. Encoders tell None from NaN, so they stay apart."""
    codes: Ints = pd.factorize(values)[0] + 2
    if values.dtype == np.dtype(object):
        gaps = np.flatnonzero(codes == 1)
        codes[gaps] = [gap is None for gap in values.to_numpy()[gaps]]
    return codes
