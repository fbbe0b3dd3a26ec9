"""The columns that rules may use, in bins, and the way back from bins to the user's values."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.cells import take
from explainers.data.columns import Column, LevelColumn
from explainers.data.columns.levels import CodeColumn
from explainers.data.names import plain
from explainers.stats.rules.conditions import COMPARISONS, Condition, Rule, by_variable
from explainers.stats.rules.thresholds import round_number, round_time

#: The bin of missing values, and that of the unordered levels that are too rare to be named.
MISSING, RARE = 0, 1
_MAX_LEVELS = 254
_MIN_LEVEL_ROWS = 3
#: Where ordered values are cut, with finer steps in the tails.
_SHARES = np.array([0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99])
_EDGE_ROWS = 10_000
_OPPOSITES = {"<=": ">", ">": "<=", "<": ">=", ">=": "<", "in": "not in", "not in": "in"}


class BinnedInput:
    """One column on the growing half.

    Attributes
    ----------
    codes : ndarray of shape (n_rows,)
        Each row's bin, below ``n_bins``.
    is_ordered : bool
        Whether the bins after `MISSING` are in order.
    """

    def __init__(self, column: Column, rows: Ints, counts: Floats) -> None:
        self.name, self.column, self._rows = column.name, column, rows
        positions = self.positions()
        is_missing = np.isnan(positions)
        present = positions[~is_missing]
        self.is_ordered = not isinstance(column, LevelColumn) or column.ordered
        if self.is_ordered:
            edges = _edges(present)
            bins, self.n_bins = 1 + np.searchsorted(edges, present), len(edges) + 2
            if column.kind == "number" and len(edges) == 1 and column.values.nunique() == 2:
                # "smoker is 1" reads better than "smoker > 0".
                self.column = CodeColumn(column)
            self._level_bins = 1 + np.searchsorted(edges, self._level_positions(column))
        else:
            ranks = present.astype(np.intp)
            sizes = np.bincount(ranks, counts[~is_missing], len(self._levels))
            named = np.argsort(-sizes, kind="stable")[:_MAX_LEVELS]
            named = named[sizes[named] >= _MIN_LEVEL_ROWS]
            self._level_bins = np.full(len(sizes), RARE)
            self._level_bins[named] = RARE + 1 + np.arange(len(named))
            bins, self.n_bins = self._level_bins[ranks], len(named) + 2
        self.codes = np.full(len(rows), MISSING, dtype=np.uint8)
        self.codes[~is_missing] = bins

    @property
    def _levels(self) -> list[object]:
        return self.column.levels if isinstance(self.column, LevelColumn) else []

    def _level_positions(self, column: Column) -> Floats:
        return column.to_numbers(column.conform(self._levels)) if self._levels else np.empty(0)

    def values(self, rows: Ints | slice = slice(None)) -> pd.Series:
        """Return the user's values in some rows of the growing half."""
        return take(self.column.values, self._rows[rows])

    def positions(self, rows: Ints | slice = slice(None)) -> Floats:
        """Return those values as numbers, which are not kept, since they take much memory."""
        return self.column.to_numbers(self.values(rows))

    def _missing(self, bins: Bools) -> bool | None:
        return bool(bins[MISSING]) if self.column.has_missing else None

    def among(self, bins: Bools) -> Condition:
        """Return the condition that a level lies in the marked bins."""
        levels = compress(self._levels, bins[self._level_bins])
        return Condition(self.name, "in", tuple(map(plain, levels)), self._missing(bins))

    def bound(self, bins: Bools, between: Ints, is_upper: bool) -> Condition:
        """Return a round upper or lower limit, which lies between the values of two rows."""
        low, high = self.values(between).array
        if self.column.kind == "number":
            operator, value = "<=", round_number(low, high)
        else:
            # "before 1 March" leaves no doubt about the hours of the last day.
            operator, value = "<", round_time(low, high)
        operator = operator if is_upper else _OPPOSITES[operator]
        return Condition(self.name, operator, value, self._missing(bins))

    def merged(self, conditions: Sequence[Condition]) -> list[Condition]:
        """Say in the fewest words what a path's conditions on this input say together."""
        missing = all(c.missing for c in conditions) if self.column.has_missing else None
        if self._levels:
            return [self._merged_levels(conditions, missing)]
        if any(c.operator == "in" for c in conditions):
            return [Condition(self.name, "in", (), missing)]
        # Further down a path, a limit is tighter.
        limits = {c.operator: c for c in conditions if c.operator in COMPARISONS}
        kept = [limits[key] for key in sorted(limits, reverse=True)] or conditions[:1]
        return [condition._replace(missing=missing) for condition in kept]

    def _merged_levels(self, conditions: Sequence[Condition], missing: bool | None) -> Condition:
        levels, is_in = list(map(plain, self._levels)), np.ones(len(self._levels), dtype=bool)
        for condition in conditions:
            listed = set(condition.value)
            is_in &= [(level in listed) == (condition.operator == "in") for level in levels]
        inside, outside = tuple(compress(levels, is_in)), tuple(compress(levels, ~is_in))
        if self.is_ordered and len(inside) > 2 and outside:
            return Condition(self.name, "in range", inside, missing)
        if len(inside) > len(outside) + 1 or not outside:
            return Condition(self.name, "not in", outside, missing)
        return Condition(self.name, "in", inside, missing)


def _edges(present: Floats) -> Floats:
    """Return the largest value of each bin but the last."""
    ordered = np.sort(present[:: 1 + len(present) // _EDGE_ROWS])
    distinct = np.unique(ordered)
    if len(distinct) <= len(_SHARES) + 1:
        return distinct[:-1]
    at = np.searchsorted(distinct, ordered[(_SHARES * len(ordered)).astype(np.intp)])
    # A value that many rows have gets a bin of its own.
    at = np.union1d(at, at[1:][at[1:] == at[:-1]] - 1)
    return np.asarray(distinct[at[(at >= 0) & (at < len(distinct) - 1)]])


def opposite(condition: Condition) -> Condition:
    """Return the condition that the other rows meet."""
    missing = None if condition.missing is None else not condition.missing
    return condition._replace(operator=_OPPOSITES[condition.operator], missing=missing)


def merged_rule(path: Sequence[Condition], inputs: Sequence[BinnedInput]) -> Rule:
    """Turn the conditions along a path into a rule that names each input once."""
    named = {one.name: one for one in inputs}
    return tuple(c for name, own in by_variable(path).items() for c in named[name].merged(own))
