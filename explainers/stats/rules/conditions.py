"""A rule as plain data: conditions in the user's own values, and the rows that meet them."""

import datetime
import operator
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools
from explainers.data.cells import factorize
from explainers.data.columns import column_for
from explainers.data.names import spelling

COMPARISONS = {"<=": operator.le, "<": operator.lt, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    """A test of one column.

    Attributes
    ----------
    variable : str
    operator : {"<=", "<", ">", ">=", "in", "not in", "in range"}
        ``"in range"`` is ``"in"``, for a run of ordered levels.
    value : object
        A threshold, or a tuple of levels. With no levels, only ``missing`` is tested.
    missing : bool or None
        Whether a missing value passes. None if the data had none; it then does not pass.
    """

    variable: str
    operator: str
    value: Any
    missing: bool | None

    def holds(self, values: pd.Series) -> Bools:
        """Tell which of a column's values pass."""
        is_missing = values.isna().to_numpy()
        if is_missing.all():
            return np.full(len(values), bool(self.missing))
        passes = self._compare(values) if self.operator in COMPARISONS else self._match(values)
        return np.where(is_missing, bool(self.missing), passes)

    def _compare(self, values: pd.Series) -> Bools:
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(object)
        column = column_for(self.variable, values)
        is_time = isinstance(self.value, datetime.date | datetime.timedelta)
        if column.kind != ("date" if is_time else "number"):
            raise ValueError(
                f"The rule compares {self.variable!r} with {self.value}, but that column holds "
                f"values such as {column.example!r}. Convert it to the type that it had."
            )
        # In the column's own dtype, a float32 that reads 0.1 is not above the threshold 0.1.
        threshold = column.to_numbers(column.conform([self.value]))[0]
        return np.asarray(COMPARISONS[self.operator](column.to_numbers(values), threshold))

    def _match(self, values: pd.Series) -> Bools:
        codes, distinct = factorize(values)
        levels, held = self.value, list(distinct)
        # A CSV file turns the level "8" into a number, and saving turns an enum's member into text.
        if not {isinstance(x, str) for x in levels} & {isinstance(x, str) for x in held}:
            levels, held = map(spelling, levels), list(map(spelling, held))
        wanted = set(levels)
        is_listed = np.array([level in wanted for level in held])[codes]
        return np.asarray(~is_listed if self.operator == "not in" else is_listed)


#: Conditions that must all hold. With none, every row is selected.
Rule: TypeAlias = tuple[Condition, ...]


def selected(rule: Iterable[Condition], columns: Mapping[str, pd.Series], n_rows: int) -> Bools:
    """Tell which rows meet all of a rule's conditions."""
    passes = np.ones(n_rows, dtype=bool)
    for condition in rule:
        passes &= condition.holds(columns[condition.variable])
    return passes


def by_variable(rule: Iterable[Condition]) -> dict[str, list[Condition]]:
    """Gather the conditions on each variable, in order of first appearance."""
    gathered: dict[str, list[Condition]] = {}
    for condition in rule:
        gathered.setdefault(condition.variable, []).append(condition)
    return gathered
