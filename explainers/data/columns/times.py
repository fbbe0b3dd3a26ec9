"""Columns of dates and of durations, both measured in days."""

import datetime
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explainers.data.arrays import Floats
from explainers.data.cells import is_missing
from explainers.data.columns.column import Column
from explainers.data.typed_text import read_duration, read_timestamp

_DAY = np.timedelta64(1, "D")


class _TimeColumn(Column):
    kind = "date"

    def conform(self, values: Iterable[Any]) -> pd.Series:
        if isinstance(values, pd.Series) and values.dtype == self.dtype != np.dtype(object):
            return values.reset_index(drop=True)
        cells = [None if is_missing(value) else self._read(value) for value in values]
        if self.dtype == object:
            cells = [self._missing_marker(x) if x is None else x for x in cells]
            return pd.Series(cells, dtype=object)
        try:
            return pd.Series(cells, dtype=self.dtype)
        except (ValueError, OverflowError) as error:
            raise ValueError(
                f"Column {self.name!r} got a value that its dtype {self.dtype} cannot hold: "
                f"{error}. Give the data a unit that can, such as microseconds."
            ) from None

    def _read(self, value: Any) -> Any:
        raise NotImplementedError

    def _in_numpy(self, values: pd.Series) -> NDArray[Any]:
        """Return datetime64 in UTC, or timedelta64, in a unit that holds the values."""
        if isinstance(values.dtype, pd.ArrowDtype):
            return np.asarray(values.array.__arrow_array__().to_numpy())
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            values = values.dt.tz_convert(None)
        if values.dtype != object:
            return np.asarray(values)
        is_date = isinstance(self, DateColumn)
        convert, unit = (pd.Timestamp, "M8[us]") if is_date else (pd.Timedelta, "m8[us]")
        codes, distinct = pd.factorize(values.to_numpy())
        converted = np.array([*(convert(x).to_numpy() for x in distinct), "NaT"], dtype=unit)
        return np.asarray(converted[codes])

    @cached_property
    def _finest(self) -> str:
        """The unit that a value between observed ones is rounded to."""
        positions = self.to_numbers(self.values)
        seconds = 86_400 * (np.nanmax(positions) - np.nanmin(positions))
        wanted = "ms" if seconds > 60 else "us" if seconds > 0.06 else "ns"
        stored = np.datetime_data(self._in_numpy(self.values.iloc[:1]).dtype)[0]
        return min(wanted, stored, key=["D", "s", "ms", "us", "ns"].index)

    def _span(self, days: float) -> np.timedelta64:
        step = np.timedelta64(1, self._finest)  # type: ignore[call-overload]
        return np.timedelta64(step * round(days * (_DAY / step)))


class DateColumn(_TimeColumn):
    """Dates and times, with or without a zone."""

    @property
    def _zone(self) -> Any:
        return getattr(self.example, "tzinfo", None)

    @cached_property
    def _origin(self) -> np.datetime64:
        """The median day, from which positions count, so that they keep fine differences."""
        days = self._in_numpy(self.values.dropna()).astype("M8[D]").astype(np.int64)
        return np.datetime64(int(np.median(days)) if len(days) else 0, "D")

    def _read(self, value: Any) -> Any:
        zones_agree = (getattr(value, "tzinfo", None) is None) == (self._zone is None)
        if zones_agree and self.dtype == object and type(value) is type(self.example):
            return value
        if isinstance(value, str):
            timestamp = self._parse(read_timestamp, value)
        elif isinstance(value, datetime.date | np.datetime64):
            timestamp = pd.Timestamp(value)
        else:
            raise self._error(value, "but it holds dates, written like '2024-01-31'.")
        if timestamp.tzinfo is None:
            timestamp = timestamp.tz_localize(self._zone, ambiguous="NaT", nonexistent="NaT")
        elif self._zone is None:
            raise self._error(value, "which has a time zone, but the data's times have none.")
        else:
            timestamp = timestamp.tz_convert(self._zone)
        if timestamp is pd.NaT:
            raise self._error(
                value,
                f"a time that daylight saving skips or repeats in {self._zone}. "
                "Add its offset from UTC, such as +02:00.",
            )
        return timestamp.date() if type(self.example) is datetime.date else timestamp

    def to_numbers(self, values: pd.Series) -> Floats:
        timestamps = self._in_numpy(values)
        # Whole days first: in nanoseconds, a difference overflows past 292 years.
        days = timestamps.astype("M8[D]")
        return np.asarray((days - self._origin) / _DAY + (timestamps - days) / _DAY)

    def from_numbers(self, positions: Floats) -> pd.Series:
        def timestamp_at(days: float) -> pd.Timestamp:
            timestamp = pd.Timestamp(self._origin + self._span(days))
            return timestamp if self._zone is None else timestamp.tz_localize("UTC")

        return self._observed_or(positions, timestamp_at)


class DurationColumn(_TimeColumn):
    """Lengths of time."""

    def _read(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._parse(read_duration, value)
        if not isinstance(value, datetime.timedelta | np.timedelta64):
            raise self._error(value, "but it holds durations, written like '3 days'.")
        return value if isinstance(value, datetime.timedelta) else pd.Timedelta(value)

    def to_numbers(self, values: pd.Series) -> Floats:
        return np.asarray(self._in_numpy(values) / _DAY)

    def from_numbers(self, positions: Floats) -> pd.Series:
        return self._observed_or(positions, self._span)
