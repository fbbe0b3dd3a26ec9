"""Columns of integers, floats and decimals."""

import numbers
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Objects, objects
from explainers.data.cells import EXACT_INTEGERS, NAN, NULL, is_missing, marked
from explainers.data.columns.column import Column
from explainers.data.names import plain
from explainers.data.typed_text import read_number


def _floats(values: pd.Series) -> Floats:
    if isinstance(values.dtype, np.dtype) and values.dtype != object:
        return np.asarray(values.values, dtype=float)
    return np.asarray(values.to_numpy(dtype=float, na_value=np.nan))


class NumberColumn(Column):
    """Integers, floats or decimals, in any dtype."""

    kind = "number"

    @cached_property
    def _storage(self) -> np.dtype[Any]:
        storage: np.dtype[Any] = getattr(self.dtype, "numpy_dtype", self.dtype)
        return storage

    @cached_property
    def _holds_decimals(self) -> bool:
        return self._storage.kind == "O" and isinstance(self.example, Decimal)

    @cached_property
    def _origin(self) -> int:
        """Where positions count from: zero, unless floats could not tell the integers apart."""
        if self._storage.kind == "f" or self._holds_decimals or not self.values.count():
            return 0
        present = self.values.dropna() if self.has_missing else self.values
        low, high = plain(present.min()), plain(present.max())
        if isinstance(low, int) and isinstance(high, int) and max(-low, high) > EXACT_INTEGERS:
            return low
        return 0

    @property
    def has_distinct_positions(self) -> bool:
        """Whether floats keep most values distinct, which may fail for very large ids."""
        if not self._origin:
            return True
        positions = self.to_numbers(self.values)
        is_exact = np.nanmax(positions) <= EXACT_INTEGERS
        return bool(is_exact or pd.Series(positions).nunique() > 0.9 * self.values.nunique())

    def conform(self, values: Iterable[Any]) -> pd.Series:
        if (exact := self._exact(values)) is not None:
            return pd.Series(exact, copy=False)
        if isinstance(values, pd.Series | np.ndarray) and values.dtype.kind in "iuf":
            given = pd.Series(values.array if isinstance(values, pd.Series) else values, copy=False)
        else:
            given = pd.Series(objects(map(self._read, values)), dtype=object)
        if self._storage.kind == "O":
            return self._as_objects(given)
        if self._storage.kind == "f":
            return self._as_floats(given)
        return given if given.dtype == self.dtype else self._as_integers(given)

    def _exact(self, values: Iterable[Any]) -> Any:
        """Return finite numbers that the column's own dtype holds as they are, or else None."""
        cells = values.values if isinstance(values, pd.Series) else values
        if (
            isinstance(cells, list)
            and len(cells) == 1
            and isinstance(cells[0], float | int | np.number)
        ):
            cells = np.array(cells)
        if not isinstance(cells, np.ndarray) or self.dtype != cells.dtype:
            return None
        return cells if cells.dtype.kind in "iuf" and np.isfinite(cells).all() else None

    def _read(self, value: Any) -> Any:
        if isinstance(value, str):
            if not value.strip():
                return None
            number = self._parse(read_number, value)
            if self._holds_decimals and number.is_finite():
                return number
            is_whole = number.is_finite() and number.adjusted() < 40 and number == int(number)
            return int(number) if is_whole else float(number)
        if isinstance(value, bool | np.bool_):
            return int(value)
        if is_missing(value) or isinstance(value, numbers.Real | Decimal):
            return value
        raise self._error(value, "but it holds numbers, written like 1234.5.")

    def _as_objects(self, given: pd.Series) -> pd.Series:
        def cell(value: Any) -> Any:
            if is_missing(value):
                return self._missing_marker(value)
            if self._holds_decimals:
                return Decimal(str(value))
            return float(value) if isinstance(value, Decimal) else value

        cells = pd.Series(objects(map(cell, given.tolist())), dtype=object)
        # An Arrow decimal refuses more digits than it has.
        with suppress(ValueError, TypeError):
            return cells.astype(self.dtype)
        return cells

    @cached_property
    def _markers(self) -> tuple[float, float]:
        """The markers for None and for NaN. If the data has only one kind, both become that."""
        floats = _floats(self.values) if self.has_missing else np.empty(0)
        used = [marker for marker in (NULL, NAN) if marked(floats, marker).any()] or [np.nan]
        return used[0], used[-1]

    def _as_floats(self, given: pd.Series) -> pd.Series:
        if given.dtype == self.dtype and not isinstance(self.dtype, np.dtype):
            return given
        if given.dtype == object:
            cells = [
                self._markers[0] if is_missing(x) and not isinstance(x, float) else x for x in given
            ]
            floats = np.array(cells, dtype=float)
        else:
            floats = _floats(given)
        if np.isnan(floats).any():
            unspecified = np.isnan(floats) & ~marked(floats, NULL) & ~marked(floats, NAN)
            floats = np.where(unspecified, self._markers[1], floats)
        overflows = (np.isfinite(floats) & (np.abs(floats) > np.finfo(self._storage).max)).any()
        return pd.Series(floats, dtype=float if overflows else self.dtype, copy=False)

    def _as_integers(self, given: pd.Series) -> pd.Series:
        floats, missing = _floats(given), given.isna().to_numpy()
        present, is_large = floats[~missing], bool((np.abs(floats) >= EXACT_INTEGERS).any())
        if not (np.isfinite(present) & (present == np.floor(present))).all():
            return given if is_large and given.dtype == object else pd.Series(floats)
        is_nullable = not isinstance(self.dtype, np.dtype)
        if missing.any() and not is_nullable and not is_large:
            return pd.Series(floats)
        whole = objects(map(self._whole, given[~missing])) if is_large else present.astype(np.int64)
        low, high = (int(whole.min()), int(whole.max())) if len(whole) else (0, 0)
        for storage in (self._storage, np.dtype(np.int64), np.dtype(np.uint64)):
            if np.iinfo(storage).min <= low and high <= np.iinfo(storage).max:
                array = np.zeros(len(given), dtype=storage)
                array[~missing] = whole
                if not (is_nullable or missing.any()):
                    return pd.Series(array)
                masked = pd.Series(pd.arrays.IntegerArray(array, missing.copy()))
                fits = is_nullable and storage == self._storage
                return masked.astype(self.dtype) if fits else masked
        return given

    def _whole(self, value: Any) -> int:
        """Undo the rounding that ``data.iloc[0]`` does to a large integer beside floats."""
        if not isinstance(value, float) or abs(value) < EXACT_INTEGERS:
            return int(value)
        matches = self.values[_floats(self.values) == value].unique()
        if len(matches) > 1:
            raise self._error(
                value,
                f"a float that could be any of {len(matches):,} of its integers. Pass the row as a "
                "table, with data.iloc[[0]], which keeps them exact.",
            )
        return int(matches[0] if len(matches) else value)

    def to_numbers(self, values: pd.Series) -> Floats:
        if not self._origin:
            return _floats(values)
        if values.dtype.kind not in "iu":
            cells: list[Any] = list(map(plain, values.tolist()))
            return np.array([np.nan if is_missing(x) else float(x - self._origin) for x in cells])
        # Each half is exact as a float, and so is the difference where it is small.
        wide = np.uint64 if values.dtype.kind == "u" else np.int64
        high, low = np.divmod(values.to_numpy(dtype=wide, na_value=0), wide(2**32))
        upper, lower = divmod(self._origin, 2**32)
        positions = (high.astype(float) - upper) * 2.0**32 + (low.astype(float) - lower)
        return np.where(values.isna(), np.nan, positions)

    def from_numbers(self, positions: Floats) -> pd.Series:
        if self._origin:
            return self._observed_or(positions, lambda at: self._origin + round(at))
        if self._holds_decimals:
            digits = max(-cell.as_tuple().exponent for cell in self.values.dropna().iloc[:1000])
            return self._observed_or(positions, lambda at: f"{at:.{max(digits, 0)}f}")
        return self.conform(positions)

    def labels(self, values: pd.Series) -> Objects:
        # Adding zero turns a sparse matrix's stored zero into a plain one.
        is_real = self._holds_decimals or values.dtype.kind == "f"
        if not is_real:
            return super().labels(values)
        floats = _floats(values) + 0.0
        labels = floats.astype(object)
        labels[np.isnan(floats)] = np.nan
        return labels

    def unseen_values(self, values: pd.Series) -> list[Any]:
        floats = _floats(values)
        if np.isfinite(floats).all():
            return []
        not_finite = pd.Index(floats[~np.isfinite(floats)]).unique()
        return list(not_finite[~not_finite.isin(self._not_finite)].tolist())

    @cached_property
    def _not_finite(self) -> Floats:
        floats = _floats(self.values)
        return np.unique(floats[~np.isfinite(floats)])
