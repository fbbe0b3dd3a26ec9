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
    def has_gaps(self) -> bool:
        """Whether any of the data's values is missing."""
        return bool(self.values.hasnans)

    @cached_property
    def example(self) -> Any:
        """The first value that is not missing."""
        return self.values.iloc[int(self.values.notna().to_numpy().argmax())]

    def conform(self, values: Iterable[Any]) -> pd.Series:
        """Give ``values`` the column's dtype, or a wider one where that would change a value."""
        raise NotImplementedError

    def to_numbers(self, values: pd.Series) -> Floats:
        """Place conformed values on a line: numbers in units, dates in days, levels by rank."""
        raise NotImplementedError

    def from_numbers(self, positions: Floats) -> pd.Series:
        """Invert `to_numbers`."""
        raise NotImplementedError

    def labels(self, values: pd.Series) -> Objects:
        """Return conformed values as a result shows them."""
        labels = objects(values.tolist())
        labels[pd.isna(labels)] = np.nan
        return labels

    def novelties(self, values: pd.Series) -> list[Any]:
        """List conformed values of a sort that the data never holds, which a model may refuse."""
        return [np.nan] if not self.has_gaps and pd.isna(values.array).any() else []

    @cached_property
    def _gaps(self) -> dict[type, Any]:
        """The data's own markers for a missing value: encoders tell None from NaN."""
        missing = self.values[self.values.isna()] if self.dtype == object else ()
        return {type(gap): gap for gap in missing}

    def _own_gap(self, given: Any) -> Any:
        """Return the marker ``given`` if the data holds it, and else the one that it does hold."""
        return self._gaps.get(type(given), next(iter(self._gaps.values()), np.nan))

    def _observed_or(self, positions: Floats, value_at: Callable[[float], Any]) -> pd.Series:
        """Return the data's own value where one lies at a position, since positions are rounded."""
        held = self.to_numbers(self.values)
        rows = np.flatnonzero(np.isin(held, positions))
        rows = rows[np.unique(held[rows], return_index=True)[1]]
        known = dict(zip(held[rows].tolist(), take(self.values, rows).tolist(), strict=True))
        return self.conform(
            [
                None if np.isnan(at) else known[at] if at in known else value_at(at)
                for at in positions.tolist()
            ]
        )

    def _parsed(self, read: Callable[[str], Any], text: str) -> Any:
        try:
            return read(text)
        except ValueError as error:
            raise self._refuse(text, str(error)) from None

    def _refuse(self, value: Any, reason: str) -> ValueError:
        return ValueError(f"Column {self.name!r} got {plain(value)!r}, {reason}")
