"""One column of the data: what kind of values it holds, and how typed values become such."""

import datetime
import numbers
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.data.names import listing, plain, spelling, suggestion

_DAY = pd.Timedelta(days=1)


def is_gap(value: Any) -> bool:
    """Tell whether a single value is missing."""
    return pd.isna(value) is True or value is pd.NaT


def _without_arrow(values: pd.Series) -> pd.Series:
    return values.astype(object) if isinstance(values.dtype, pd.ArrowDtype) else values


class Column:
    """A column of the data.

    Attributes
    ----------
    name : str
    values : pandas.Series
        All of the data's rows, by position.
    kind : {"number", "date", "levels"}
    """

    kind: ClassVar[Literal["number", "date", "levels"]]

    def __init__(self, name: str, values: pd.Series) -> None:
        self.name = name
        self.values = values
        self.dtype = values.dtype

    @cached_property
    def has_gaps(self) -> bool:
        """Whether any of the data's values is missing."""
        return bool(self.values.hasnans)

    def conform(self, values: Iterable[Any]) -> pd.Series:
        """Give ``values`` the column's dtype, or a wider one where that would change a value."""
        raise NotImplementedError

    def to_numbers(self, values: pd.Series) -> Floats:
        """Place conformed values on a line: numbers as they are, dates in days, levels by rank."""
        raise NotImplementedError

    def from_numbers(self, positions: Floats) -> pd.Series:
        """Invert `to_numbers`."""
        raise NotImplementedError

    def novelties(self, values: pd.Series) -> list[Any]:
        """List conformed values of a sort that the data never holds, which a model may refuse."""
        return [np.nan] if not self.has_gaps and pd.isna(values.array).any() else []

    def _refuse(self, value: Any, reason: str) -> ValueError:
        return ValueError(f"Column {self.name!r} got {plain(value)!r}, {reason}")


class NumberColumn(Column):
    """Integers or floats."""

    kind = "number"

    def conform(self, values: Iterable[Any]) -> pd.Series:
        if not isinstance(values, pd.Series | np.ndarray) or values.dtype.kind not in "iuf":
            values = np.array([self._read(value) for value in values])
        if values.dtype == self.dtype:
            return pd.Series(values.values if isinstance(values, pd.Series) else values, copy=False)
        exact = pd.Series(values).reset_index(drop=True)
        floats = self.to_numbers(exact)
        storage = getattr(self.dtype, "numpy_dtype", self.dtype)
        present = floats[~np.isnan(floats)]
        if storage.kind in "iu":
            bounds = np.iinfo(storage)
            whole = (present == np.floor(present)) & (present >= bounds.min)
            gaps_fit = len(present) == len(floats) or not isinstance(self.dtype, np.dtype)
            if not (gaps_fit and (whole & (present <= bounds.max)).all()):
                return pd.Series(floats)
        elif storage.kind == "f" and (np.abs(present) > np.finfo(storage).max).any():
            return pd.Series(floats)
        return exact.astype(self.dtype)

    def _read(self, value: Any) -> Any:
        if is_gap(value) or (isinstance(value, str) and not value.strip()):
            return np.nan
        if isinstance(value, numbers.Integral | np.bool_):
            return int(value)
        try:
            return float(value)
        except (TypeError, ValueError):
            raise self._refuse(value, "but it holds numbers, written like 1234.5.") from None

    def to_numbers(self, values: pd.Series) -> Floats:
        if isinstance(values.dtype, np.dtype):
            return np.asarray(values.to_numpy(), dtype=float)
        return np.asarray(values.to_numpy(dtype=float, na_value=np.nan))

    def from_numbers(self, positions: Floats) -> pd.Series:
        return self.conform(positions)

    def novelties(self, values: pd.Series) -> list[Any]:
        floats = self.to_numbers(values)
        odd = np.unique(floats[~np.isfinite(floats)]).tolist()
        return [value for value in odd if not (np.isnan(value) and self.has_gaps)]


class DateColumn(Column):
    """Dates and times, with or without a zone."""

    kind = "date"

    @cached_property
    def _example(self) -> Any:
        return self.values.iloc[int(self.values.notna().to_numpy().argmax())]

    @property
    def _zone(self) -> Any:
        return getattr(self._example, "tzinfo", None)

    def conform(self, values: Iterable[Any]) -> pd.Series:
        if isinstance(values, pd.Series) and values.dtype == self.dtype != np.dtype(object):
            return values.reset_index(drop=True)
        moments = [None if is_gap(value) else self._read(value) for value in values]
        return pd.Series(moments, dtype=self.dtype)

    def _read(self, value: Any) -> Any:
        if isinstance(value, str):
            value = self._parse(value.strip())
        if not isinstance(value, datetime.date | np.datetime64):
            raise self._refuse(value, "but it holds dates, written like '2024-01-31'.")
        moment = pd.Timestamp(value)
        if moment.tzinfo is None:
            moment = moment.tz_localize(self._zone)
        elif self._zone is None:
            raise self._refuse(value, "which has a time zone, but the data's times have none.")
        else:
            moment = moment.tz_convert(self._zone)
        return moment if isinstance(self._example, datetime.datetime) else moment.date()

    def _parse(self, text: str) -> Any:
        parts = re.match(r"(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}\b", text)
        if parts and int(parts[1]) != int(parts[2]) and max(map(int, parts.groups())) <= 12:
            raise self._refuse(text, "which may give the day or the month first. Use YYYY-MM-DD.")
        try:
            return pd.Timestamp(text)
        except ValueError:
            return text

    def to_numbers(self, values: pd.Series) -> Floats:
        since_epoch = pd.to_datetime(_without_arrow(values), utc=True) - pd.Timestamp(0, tz="UTC")
        return np.asarray(since_epoch / _DAY, dtype=float)

    def from_numbers(self, positions: Floats) -> pd.Series:
        # Days as floats resolve about a microsecond; finer digits would be noise.
        moments = pd.to_datetime(np.round(positions * 86_400_000), unit="ms", utc=True)
        return self.conform(moments.tz_convert(self._zone))


class DurationColumn(Column):
    """Lengths of time, which like dates are measured in days."""

    kind = "date"

    def conform(self, values: Iterable[Any]) -> pd.Series:
        spans = [None if is_gap(value) else self._read(value) for value in values]
        return pd.Series(spans, dtype=self.dtype)

    def _read(self, value: Any) -> Any:
        has_unit = isinstance(value, str) and re.search(r"[A-Za-z:]", value)
        if not (has_unit or isinstance(value, datetime.timedelta | np.timedelta64)):
            raise self._refuse(value, "but it holds durations, written like '3 days'.")
        return pd.Timedelta(value)

    def to_numbers(self, values: pd.Series) -> Floats:
        return np.asarray(pd.to_timedelta(_without_arrow(values)) / _DAY, dtype=float)

    def from_numbers(self, positions: Floats) -> pd.Series:
        return self.conform(pd.to_timedelta(np.round(positions * 86_400_000), unit="ms"))


class LevelColumn(Column):
    """Text, categories, booleans and anything else that is only compared for equality."""

    kind = "levels"

    @property
    def ordered(self) -> bool:
        """Whether the order of `levels` means something."""
        return bool(getattr(self.dtype, "ordered", isinstance(self.dtype, pd.PeriodDtype)))

    @cached_property
    def levels(self) -> list[Any]:
        """The values that the data holds: in a category's own order, otherwise sorted."""
        try:
            held = self.values.dropna().unique()
        except TypeError:
            raise TypeError(
                f"Column {self.name!r} holds lists or other containers. Give each part a column."
            ) from None
        if isinstance(self.dtype, pd.CategoricalDtype):
            return list(held.sort_values())
        return sorted(map(plain, held), key=lambda level: (type(level).__name__, level))

    @cached_property
    def _ranks(self) -> dict[Any, int]:
        return {level: rank for rank, level in enumerate(self.levels)}

    @cached_property
    def _spellings(self) -> dict[str, list[Any]]:
        spellings: dict[str, list[Any]] = {}
        for level in getattr(self.dtype, "categories", self.levels):
            spellings.setdefault(spelling(level), []).append(level)
        return spellings

    @cached_property
    def _gaps(self) -> list[Any]:
        """The data's own markers for a gap: encoders tell None from NaN."""
        return list({type(gap): gap for gap in self.values[self.values.isna()]}.values())

    def conform(self, values: Iterable[Any]) -> pd.Series:
        # Most often these are rows of the data's own kind, and there may be millions.
        is_alike = isinstance(values, pd.Series) and len(values) > 50 and values.dtype == self.dtype
        if is_alike and not self.novelties(values):
            return self._recoded(pd.Series(values).reset_index(drop=True))
        labels = [self._read(value) for value in values]
        new = [label for label in labels if label not in self._ranks and not is_gap(label)]
        if isinstance(self.dtype, pd.CategoricalDtype):
            known = self.dtype.categories
            extra = [label for label in dict.fromkeys(new) if label not in known]
            wider = pd.CategoricalDtype([*known, *extra], self.ordered) if extra else self.dtype
            return pd.Series(pd.Categorical(labels, dtype=wider))
        if self.dtype == np.dtype(bool) and any(map(is_gap, labels)):
            return pd.Series(labels, dtype="boolean")
        return pd.Series(labels, dtype=self.dtype)

    def _recoded(self, values: pd.Series) -> pd.Series:
        """Put levels in the data's order, in which equal categorical dtypes may still differ."""
        is_category = isinstance(self.dtype, pd.CategoricalDtype)
        return values.cat.set_categories(self.dtype.categories) if is_category else values

    def _read(self, value: Any) -> Any:
        if is_gap(value):
            same_marker = [gap for gap in self._gaps if type(gap) is type(value)]
            return (same_marker or self._gaps or [np.nan])[0]
        if value in self._ranks:
            return self.levels[self._ranks[value]]
        alike = self._spellings.get(spelling(value), [])
        if len(alike) > 1:
            raise self._refuse(value, f"which could be any of its levels {listing(alike)}.")
        if alike:
            return alike[0]
        example = self.levels[0] if self.levels else None
        if isinstance(example, bool):
            raise self._refuse(value, "but it holds True and False.")
        if isinstance(example, pd.Interval) and isinstance(value, numbers.Real):
            return next((level for level in self.levels if value in level), value)
        return value

    def to_numbers(self, values: pd.Series) -> Floats:
        codes: Ints
        codes, held = pd.factorize(values)
        return np.array([*(self._ranks.get(level, np.nan) for level in held), np.nan])[codes]

    def from_numbers(self, positions: Floats) -> pd.Series:
        return self.conform(None if np.isnan(at) else self.levels[int(at)] for at in positions)

    def novelties(self, values: pd.Series) -> list[Any]:
        unseen = [x for x in values.unique() if x not in self._ranks and not is_gap(x)]
        return super().novelties(values) + unseen

    def describe_unseen(self, level: Any) -> str:
        """Say that ``level`` is new, and list the levels that are not."""
        return (
            f"Column {self.name!r} has never held {plain(level)!r}."
            f"{suggestion(level, self.levels)} Its levels are {listing(self.levels)}."
        )


class CodeColumn(LevelColumn):
    """Numbers that the model takes as labels, so that nothing lies between them."""

    def conform(self, values: Iterable[Any]) -> pd.Series:
        return NumberColumn(self.name, self.values).conform(list(values))


def column_for(name: str, values: pd.Series, is_code: bool = False) -> Column:
    """Describe a column of the data."""
    kind = values.dtype.kind
    if isinstance(values.dtype, pd.CategoricalDtype):
        return LevelColumn(name, values)
    if kind in "iuf":
        return (CodeColumn if is_code else NumberColumn)(name, values)
    if kind == "m":
        return DurationColumn(name, values)
    if kind == "M" or pd.api.types.infer_dtype(values) in ("date", "datetime"):
        return DateColumn(name, values)
    return LevelColumn(name, values)
