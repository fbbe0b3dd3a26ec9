"""Categorical columns, whose values are only compared for equality."""

import datetime
import numbers
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Objects, objects
from explainers.data.cells import factorize, hashable, is_missing, sorted_positions, take
from explainers.data.columns.column import Column
from explainers.data.names import listing, plain, spelling, suggestion
from explainers.data.typed_text import (
    read_boolean,
    read_duration,
    read_number,
    read_time,
    read_timestamp,
)


class LevelColumn(Column):
    """Text, categories, booleans and anything else that has no values between its levels."""

    kind = "levels"

    @property
    def ordered(self) -> bool:
        """Whether the order of `levels` means something."""
        return bool(getattr(self.dtype, "ordered", isinstance(self.dtype, pd.PeriodDtype)))

    @cached_property
    def levels(self) -> list[Any]:
        """The values in the data: in category order for a categorical, otherwise sorted."""
        if isinstance(self.dtype, pd.CategoricalDtype):
            return list(self.values.dropna().unique().sort_values())
        distinct = list(map(plain, factorize(self.values)[1]))
        return [distinct[position] for position in sorted_positions(distinct)]

    @cached_property
    def _ranks(self) -> dict[Any, int]:
        return {level: rank for rank, level in enumerate(self.levels)}

    @cached_property
    def _spellings(self) -> dict[str, list[Any]]:
        spellings: dict[str, list[Any]] = {}
        for level in getattr(self.dtype, "categories", self.levels):
            spellings.setdefault(spelling(level), []).append(level)
        return spellings

    def conform(self, values: Iterable[Any]) -> pd.Series:
        if isinstance(values, list | pd.Series) and len(values) == 1:
            (value,) = values.tolist() if isinstance(values, pd.Series) else values
            if isinstance(value, str) and value in self._ranks:
                return self._series([self._read(value)])
        # There may be millions of rows, so each distinct value is read once.
        if not isinstance(values, pd.Series):
            values = pd.Series(objects(values), dtype=object)
        codes, distinct = factorize(values)
        labels, missing = [self._read(value) for value in distinct], np.flatnonzero(codes < 0)
        if len(missing):
            markers = take(values, missing).tolist()
            kinds = pd.factorize(objects(map(type, markers)))[0]
            codes[missing] = len(labels) + kinds
            firsts = np.unique(kinds, return_index=True)[1]
            labels += [self._missing_marker(markers[i]) for i in firsts]
        return take(self._series(labels), codes)

    def _series(self, labels: list[Any]) -> pd.Series:
        if isinstance(self.dtype, pd.CategoricalDtype):
            known = {level: code for code, level in enumerate(self.dtype.categories)}
            codes = [-1 if is_missing(x) else known.setdefault(x, len(known)) for x in labels]
            dtype = self.dtype
            if len(known) > len(dtype.categories):
                dtype = pd.CategoricalDtype(pd.Index(known, tupleize_cols=False), self.ordered)
            return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype))
        if self.dtype == np.dtype(bool) and any(map(is_missing, labels)):
            return pd.Series(labels, dtype="boolean")
        if self.dtype == object:
            return pd.Series(objects(labels), dtype=object)
        try:
            return pd.Series([None if is_missing(x) else x for x in labels], dtype=self.dtype)
        except (ValueError, TypeError):
            new = [label for label in labels if label not in self._ranks]
            raise self._error(new[0], f"which its dtype {self.dtype} cannot hold.") from None

    def _read(self, value: Any) -> Any:
        if value not in self._ranks:
            matches = self._spellings.get(spelling(value), [])
            if len(matches) > 1:
                raise self._error(value, f"which could be any of its levels {listing(matches)}.")
            if matches:
                return matches[0]
            value = self._as_level_type(value)
        return self.levels[self._ranks[value]] if value in self._ranks else value

    def _as_level_type(self, value: Any) -> Any:
        """Convert a value that matches no level's spelling to the type of the levels."""
        example = plain(self.example)
        if isinstance(example, bool):
            return self._parse(read_boolean, str(value))
        if isinstance(value, str):
            if isinstance(example, datetime.date | pd.Period):
                value = self._period(value) or self._parse(read_timestamp, value)
            elif isinstance(example, datetime.timedelta):
                value = self._parse(read_duration, value)
            elif isinstance(example, datetime.time):
                value = self._parse(read_time, value)
            elif isinstance(example, numbers.Number | pd.Interval):
                with suppress(ValueError):
                    number = read_number(value)
                    value = int(number) if number == number.to_integral() else float(number)
        if isinstance(example, pd.Interval) and isinstance(value, numbers.Real):
            return next((level for level in self.levels if value in level), value)
        if isinstance(example, pd.Period) and isinstance(value, datetime.date):
            return pd.Period(value, example.freq)
        is_day = type(example) is datetime.date and isinstance(value, datetime.datetime)
        return value.date() if is_day else value

    def _period(self, text: str) -> pd.Period | None:
        """Read a period that is written just as pandas writes it, such as "2021Q3"."""
        if isinstance(self.example, pd.Period):
            with suppress(ValueError):
                period = pd.Period(text, self.example.freq)
                return period if spelling(period) == spelling(text) else None
        return None

    def to_numbers(self, values: pd.Series) -> Floats:
        codes, distinct = factorize(values)
        return np.array([*(self._ranks.get(level, np.nan) for level in distinct), np.nan])[codes]

    def from_numbers(self, positions: Floats) -> pd.Series:
        return self.conform([None if np.isnan(at) else self.levels[int(at)] for at in positions])

    def unseen_values(self, values: pd.Series) -> list[Any]:
        if len(values) == 1 and isinstance(only := values.array[0], str) and only in self._ranks:
            return []
        unseen = [level for level in factorize(values)[1] if level not in self._ranks]
        return super().unseen_values(values) + unseen

    def describe_unseen(self, level: Any) -> str:
        """Say that ``level`` is new, and list the levels that are not."""
        return (
            f"Column {self.name!r} has never held {plain(level)!r}."
            f"{suggestion(level, self.levels)} Its levels are {listing(self.levels)}."
        )


class CodeColumn(LevelColumn):
    """Numbers or dates that the model treats as categories, with no values between them."""

    def __init__(self, column: Column) -> None:
        super().__init__(column.name, column.values)
        self._column = column

    def conform(self, values: Iterable[Any]) -> pd.Series:
        return self._column.conform(values)

    def labels(self, values: pd.Series) -> Objects:
        return self._column.labels(values)


class CompoundColumn(LevelColumn):
    """Cells that hold lists, vectors or records. Each distinct one is a level."""

    @staticmethod
    def accepts(values: pd.Series) -> bool:
        """Tell whether a column holds such cells."""
        if isinstance(values.dtype, pd.ArrowDtype):
            return values.dtype.type in (list, dict)
        types = set(map(type, values)) if values.dtype == object else ()
        return not all(issubclass(kind, Hashable) for kind in types)

    @cached_property
    def _cells(self) -> pd.Series:
        """One cell from the data for each level."""
        positions = self.to_numbers(self.values)
        return take(self.values, np.unique(positions, return_index=True)[1])

    def conform(self, values: Iterable[Any]) -> pd.Series:
        if isinstance(values, pd.Series) and values.dtype == self.dtype:
            return values.reset_index(drop=True)
        return self._series([self._read(value) for value in values])

    def _read(self, value: Any) -> Any:
        if is_missing(value):
            return self._missing_marker(value)
        if isinstance(value, list | tuple | np.ndarray) and type(value) is not type(self.example):
            is_vector = isinstance(self.example, np.ndarray)
            return np.array(value, self.example.dtype) if is_vector else list(value)
        return value

    def from_numbers(self, positions: Floats) -> pd.Series:
        # A missing value sorts last among the cells.
        return take(self._cells, np.nan_to_num(positions, nan=-1).astype(int))

    def labels(self, values: pd.Series) -> Objects:
        return objects(map(hashable, super().labels(values)))

    def unseen_values(self, values: pd.Series) -> list[Any]:
        # A new vector is as ordinary as a new number.
        return Column.unseen_values(self, values)
