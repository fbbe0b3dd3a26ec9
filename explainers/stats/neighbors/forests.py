"""The neighbors of every input of a sample, and the cache that they are kept in."""

import hashlib
from collections.abc import Callable, Hashable
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.data.axes import Axis
from explainers.data.columns import LevelColumn
from explainers.data.random_streams import random_stream
from explainers.data.sample import Sample
from explainers.data.schema import Schema
from explainers.stats.neighbors.check import Verdict
from explainers.stats.neighbors.law import Coding
from explainers.stats.neighbors.matching import Matching, match
from explainers.stats.neighbors.neighbors import Neighbors
from explainers.stats.regression.inputs import Inputs
from explainers.stats.regression.search import Search
from explainers.stats.regression.terms import Rows

#: The law of an input is fitted on this many rows at most, and on fewer of a wide table.
_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 20_000, 2000, 2_000_000
_CACHE_BYTES = 64 * 2**20
#: Equal rows are copies and no coincidence if some column has this many values, and at least one
#: for every two distinct rows.
_CONTINUOUS = 50


class ForestCache:
    """The latest matchings, found by the content of their rows, so that none can be stale."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Matching] = {}
        # A user's threads may share an explainer.
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return ForestCache, ()

    def get(self, key: Hashable, make: Callable[[], Matching]) -> Matching:
        """Return what is kept for a key, or else make it."""
        matching = self._kept.get(key) or make()
        with self._lock:
            self._kept.pop(key, None)
            self._kept[key] = matching
            size = sum(kept.n_bytes for kept in self._kept.values())
            while size > _CACHE_BYTES:
                size -= self._kept.pop(next(iter(self._kept))).n_bytes
        return matching


class NeighborForests:
    """Finds the neighbors for any input of one sample. They depend on the data alone."""

    def __init__(
        self, schema: Schema, sample: Sample, random_state: int, cache: ForestCache
    ) -> None:
        self._schema, self._sample, self._random_state = schema, sample, random_state
        self._cache = cache
        self._verdicts: dict[tuple[str, str], Verdict] = {}
        columns = {name: schema.columns[name] for name in sorted(schema.columns)}
        self._positions = {n: column.to_numbers(sample.frame[n]) for n, column in columns.items()}
        self._unordered = tuple(
            n
            for n, column in columns.items()
            if isinstance(column, LevelColumn) and not column.ordered
        )
        content = _digest(sample.weights, *self._positions.values())
        self._key = content, tuple(columns), self._unordered, random_state

    def grow(self, axis: Axis) -> Neighbors:
        """Return the neighbors for an input: rows that agree in what predicts it."""
        positions = axis.positions(self._sample.frame)
        positions = np.where(np.isfinite(positions), positions, np.nan)
        key = self._key, axis.name, axis.kind, tuple(axis.column_names), _digest(positions)
        matching = self._cache.get(key, lambda: self._match(axis, positions))
        self._verdicts[axis.name, axis.kind] = matching.verdict
        return Neighbors(matching, axis, positions, self._sample, self._rows_of)

    def verdict(self, axis: Axis) -> Verdict:
        """Say whether an input's pairs are really alike."""
        return self._verdicts.get((axis.name, axis.kind)) or self.grow(axis).matching.verdict

    def _rows_of(self, frame: pd.DataFrame) -> Rows:
        return Rows(len(frame), lambda name: self._schema.columns[name].to_numbers(frame[name]))

    def _match(self, axis: Axis, positions: Floats) -> Matching:
        inputs, fitted, weights = self._material
        search = Search(inputs, axis.column_names)
        is_all = len(fitted) == len(positions)
        rows = search.rows if is_all else Rows(len(positions), self._positions.__getitem__)
        rng = random_stream(self._random_state, "forest", axis.name)
        known = positions[fitted]
        coding = Coding.of(known, axis.kind == "unordered", bool(np.isnan(positions).any()))
        return match(search, known, weights, coding, rows, rng)

    @cached_property
    def _material(self) -> tuple[Inputs, Ints, Floats]:
        """The rows that laws are fitted on: their atoms, their places, and their weights."""
        weights, table = self._sample.weights, pd.DataFrame(self._positions)
        rows = np.arange(len(weights))
        copies = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
        if (count := copies.max() + 1) < len(rows) and table.nunique().max() >= max(
            _CONTINUOUS, count / 2
        ):
            # Copies would pass for independent evidence, and bring in terms that fit noise.
            rows, weights = (
                np.unique(copies, return_index=True)[1],
                np.asarray(np.bincount(copies, weights), float),
            )
        most = np.clip(_MAX_CELLS // table.shape[1], _MIN_ROWS, _MAX_ROWS)
        if len(rows) > most:
            # Not `sample_rows`: it draws by weight, and would drop the rare rows that the sample
            # holds, with small weights, on purpose.
            chosen = np.sort(random_stream(self._random_state, "law").permutation(len(rows))[:most])
            rows, weights = rows[chosen], weights[chosen]
        positions = {name: values[rows] for name, values in self._positions.items()}
        return Inputs(positions, self._unordered), rows, weights


def _digest(*arrays: Floats) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.digest()
