"""What all kinds of column have in common."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Objects, objects
from explainers.data.cells import take
from explainers.data.names import plain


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
    def has_missing(self) -> bool:
        """Whether any of the data's values is missing."""
        return bool(self.values.hasnans)

    @cached_property
    def example(self) -> Any:
        """The first value that is not missing."""
        return self.values.iloc[int(self.values.notna().to_numpy().argmax())]

    def conform(self, values: Iterable[Any]) -> pd.Series:
        """Convert ("conform") values to the column's dtype, or a wider one if they do not fit."""
        raise NotImplementedError

    def to_numbers(self, values: pd.Series) -> Floats:
        """Map values to positions: numbers as they are, dates in days and levels by rank."""
        raise NotImplementedError

    def from_numbers(self, positions: Floats) -> pd.Series:
        """Invert `to_numbers`."""
        raise NotImplementedError

    def labels(self, values: pd.Series) -> Objects:
        """Return conformed values as a result shows them."""
        labels = objects(values.tolist())
        labels[pd.isna(labels)] = np.nan
        return labels

    def unseen_values(self, values: pd.Series) -> list[Any]:
        """List the unseen levels, and missing or infinite values if the data never has them."""
        return [np.nan] if not self.has_missing and pd.isna(values.array).any() else []

    @cached_property
    def _missing_markers(self) -> dict[type, Any]:
        """The objects that the data uses for a missing value: encoders tell None from NaN."""
        missing = self.values[self.values.isna()] if self.dtype == object else ()
        return {type(marker): marker for marker in missing}

    def _missing_marker(self, given: Any) -> Any:
        """Return the missing value ``given`` if the data uses it, or else the one it does use."""
        markers = self._missing_markers
        return markers.get(type(given), next(iter(markers.values()), np.nan))

    def _observed_or(self, positions: Floats, value_at: Callable[[float], Any]) -> pd.Series:
        """Return the observed value at each position, to avoid rounding, or else ``value_at``."""
        observed = self.to_numbers(self.values)
        rows = np.flatnonzero(np.isin(observed, positions))
        rows = rows[np.unique(observed[rows], return_index=True)[1]]
        known = dict(zip(observed[rows].tolist(), take(self.values, rows).tolist(), strict=True))
        for at in positions.tolist():
            if at not in known and not np.isnan(at):
                known[at] = value_at(at)
        return self.conform([known.get(at) for at in positions.tolist()])

    def _parse(self, read: Callable[[str], Any], text: str) -> Any:
        try:
            return read(text)
        except ValueError as error:
            raise self._error(text, str(error)) from None

    def _error(self, value: Any, reason: str) -> ValueError:
        return ValueError(f"Column {self.name!r} got {plain(value)!r}, {reason}")
