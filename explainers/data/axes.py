"""Axes: each input mapped to numeric positions, so that all kinds of column are treated alike."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints, Objects, objects
from explainers.data.cells import factorize
from explainers.data.columns import Column, LevelColumn
from explainers.data.names import resolve
from explainers.data.random_streams import random_stream, sample_rows
from explainers.data.schema import Schema
from explainers.data.typed_text import looks_like_a_date

#: A number's distribution is read from this many rows at most; levels are counted in all.
_DISTRIBUTION_ROWS = 100_000
#: A number that takes more values than this is continuous.
FEW_VALUES = 10
#: The most levels that a default grid shows.
MAX_LEVELS = 60

Columns: TypeAlias = pd.DataFrame | dict[str, pd.Series]


class Distribution(NamedTuple):
    """Where the data lies along an axis."""

    positions: Floats  #: distinct and increasing
    shares: Floats  #: of all rows, including those with a missing value
    missing_share: float


class Axis:
    """One column as numeric positions: a number is itself, a date is in days, a level its rank.

    Attributes
    ----------
    name : str
    columns : sequence of Column
    kind : {"number", "date", "ordered", "unordered"}
    """

    def __init__(self, name: str, columns: Sequence[Column], axes: "Axes") -> None:
        self.name, self.columns, self._axes = name, columns, axes
        self.kind: Literal["number", "date", "ordered", "unordered"] = "unordered"
        column = columns[0]
        if len(columns) == 1 and column.kind != "levels":
            self.kind = column.kind
        elif len(columns) == 1 and isinstance(column, LevelColumn) and column.ordered:
            self.kind = "ordered"

    @property
    def has_levels(self) -> bool:
        """Whether the axis is categorical, and so has no positions between its values."""
        return self.kind in ("ordered", "unordered")

    @property
    def column_names(self) -> list[str]:
        """The columns that change when a row moves along the axis."""
        return [column.name for column in self.columns]

    def positions(self, frame: Columns) -> Floats:
        """Return each row's position on the axis; missing values and unknown levels are NaN."""
        return self.columns[0].to_numbers(frame[self.name])

    def frame(self, positions: Floats) -> pd.DataFrame:
        """Return the axis's columns at some positions."""
        return self.columns[0].from_numbers(positions).to_frame(self.name)

    def conform(self, values: Iterable[Any]) -> pd.DataFrame:
        """Convert values as a user typed them to a frame with the data's dtypes."""
        return self.columns[0].conform(values).to_frame(self.name)

    def labels(self, frame: Columns) -> Objects:
        """Return the values that a result shows for a frame's rows."""
        return self.columns[0].labels(frame[self.name])

    def labels_at(self, positions: Floats) -> Objects:
        """Return the values that a result shows for some positions."""
        return self.labels(self.frame(positions))

    @cached_property
    def no_grid_reason(self) -> str | None:
        """Why the axis gets no default grid (it holds ids, or dates as text), or else None."""
        column = self.columns[0]
        if len(self.columns) > 1 or not isinstance(column, LevelColumn):
            return None
        if self.kind == "ordered" or len(column.levels) <= MAX_LEVELS:
            return None
        if all(map(looks_like_a_date, column.levels[:: len(column.levels) // 20])):
            return (
                f"{self.name!r} holds dates as text. In Python, convert them with "
                "pandas.to_datetime and have the model accept dates, or pass grid=."
            )
        sizes = np.bincount(factorize(column.values)[0] + 1)[1:]
        if sizes.max() <= 3 and len(sizes) >= 0.9 * sizes.sum():
            return (
                f"{self.name!r} has a level for nearly every row, as an id does. In Python, pass "
                "grid= to see some of them."
            )
        return None

    @cached_property
    def distribution(self) -> Distribution:
        """The weighted distribution of the data."""
        rows, weights = self._axes.all_rows if self.has_levels else self._axes.sampled_rows
        data = pd.DataFrame({column.name: column.values for column in self.columns}, copy=False)
        all_positions = self.positions(data)
        if len(rows) < len(self._axes.all_rows[0]):
            rows, weights = self._axes.sampled_rows_with_tails(all_positions)
        positions = all_positions[rows]
        present = np.isfinite(positions)
        distinct, which = np.unique(positions[present], return_inverse=True)
        shares = np.bincount(which, weights[present], len(distinct)) / weights.sum()
        missing_share = float(weights[np.isnan(positions)].sum() / weights.sum())
        return Distribution(distinct, shares, missing_share)


class GroupAxis(Axis):
    """Several discrete columns as one unordered variable over their observed combinations."""

    def _codes(self, frame: Columns) -> pd.MultiIndex:
        numbers = [column.to_numbers(frame[column.name]) for column in self.columns]
        return pd.MultiIndex.from_arrays([np.nan_to_num(part, nan=np.inf) for part in numbers])

    @cached_property
    def _combinations(self) -> pd.DataFrame:
        """One row per combination, indexed and sorted by its label."""
        data = pd.DataFrame({column.name: column.values for column in self.columns}, copy=False)
        rows = data[~self._codes(data).duplicated()]
        records = rows.astype(object).to_dict("records")
        is_one_hot = all(
            not any(map(pd.isna, row.values()))
            and set(row.values()) <= {0, 1}
            and sum(row.values()) <= 1
            for row in records
        )
        labels = [
            next((name for name, value in row.items() if value), "(none)")
            if is_one_hot
            else ", ".join(f"{name}={value}" for name, value in row.items())
            for row in records
        ]
        return rows.set_axis(labels).sort_index()

    def positions(self, frame: Columns) -> Floats:
        ranks = self._codes(self._combinations).get_indexer(self._codes(frame))
        return np.where(ranks < 0, np.nan, ranks)

    def frame(self, positions: Floats) -> pd.DataFrame:
        return self._combinations.take(positions.astype(int)).reset_index(drop=True)

    def conform(self, values: Iterable[Any]) -> pd.DataFrame:
        known = self._combinations.index
        labels = [resolve(value, known, f"level of {self.name!r}") for value in values]
        return self.frame(known.get_indexer(labels))

    def labels(self, frame: Columns) -> Objects:
        known = [*self._combinations.index, "(new combination)"]
        return objects(known[int(at)] for at in np.nan_to_num(self.positions(frame), nan=-1))


class Axes:
    """The axes of one data set."""

    def __init__(self, schema: Schema, weights: Floats) -> None:
        self._schema, self._weights = schema, weights
        columns = schema.columns
        self._by_name = {name: Axis(name, [columns[name]], self) for name in columns}
        self._of_variable: dict[str, list[Axis]] = {}

    @cached_property
    def all_rows(self) -> tuple[Ints, Floats]:
        """The rows of positive weight, and their weights."""
        return sample_rows(self._weights, None, random_stream(0))

    @cached_property
    def sampled_rows(self) -> tuple[Ints, Floats]:
        """Enough rows to show a number's distribution, and their weights."""
        return sample_rows(self._weights, _DISTRIBUTION_ROWS, random_stream(0, "distribution"))

    def sampled_rows_with_tails(self, positions: Floats) -> tuple[Ints, Floats]:
        """Return `sampled_rows` plus all rows in the far tails, or with a rare missing value."""
        rows, weights = self.sampled_rows
        sampled = positions[rows]
        present = sampled[np.isfinite(sampled)]
        low, high = np.quantile(present, [1e-3, 1 - 1e-3]) if len(present) else (np.inf, -np.inf)
        is_rare = (positions < low) | (positions > high)
        if len(present) > (1 - 1e-3) * len(sampled):
            is_rare |= np.isnan(positions)
        rare, is_kept = np.flatnonzero(is_rare & (self._weights > 0)), ~is_rare[rows]
        return np.append(rows[is_kept], rare), np.append(weights[is_kept], self._weights[rare])

    @cached_property
    def names(self) -> list[str]:
        """Everything that can be asked for: variables, and the columns inside groups."""
        return list(dict.fromkeys([*self._schema.variables, *self._schema.columns]))

    def named(self, given: Hashable) -> list[Axis]:
        """Return a variable's axis, or for a continuous group those of its columns."""
        is_known = isinstance(given, str) and given in self._by_name
        name = str(given) if is_known else resolve(given, self.names)
        if name not in self._schema.variables:
            return [self._by_name[name]]
        if name not in self._of_variable:
            parts = [self._by_name[column] for column in self._schema.variables[name].columns]
            is_continuous = len(parts) == 1 or any(
                not part.has_levels and len(part.distribution.positions) > FEW_VALUES
                for part in parts
            )
            columns = [part.columns[0] for part in parts]
            self._of_variable[name] = parts if is_continuous else [GroupAxis(name, columns, self)]
        return self._of_variable[name]

    def one(self, given: Hashable) -> Axis:
        """Return the single axis that a name stands for."""
        axes = self.named(given)
        if len(axes) > 1:
            raise ValueError(
                f"The group {given!r} is continuous, so it has no single axis. "
                f"Name one of its columns: {[axis.name for axis in axes]}."
            )
        return axes[0]

    def chosen(self, names: Iterable[Hashable] | None = None) -> list[Axis]:
        """Return the axes of some variables, or of all."""
        wanted = self._schema.variables if names is None else names
        return list({axis.name: axis for name in wanted for axis in self.named(name)}.values())
