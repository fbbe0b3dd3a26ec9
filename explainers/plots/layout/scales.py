"""Placing a variable's values along an axis of a plot."""

import datetime
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.cells import is_missing
from explainers.plots.charts import marks
from explainers.plots.layout.formatting import escape, value_text

#: Level names fit side by side while their count times the longest name is at most this.
_MAX_LABEL_CHARACTERS = 22


class Scale:
    """Puts numbers and dates at their value, levels at 0, 1, ..., and missing values last.

    Attributes
    ----------
    levels : list of str
        Empty for numbers and dates.
    """

    def __init__(self, values: Iterable[Any], kind: str) -> None:
        values = list(values)
        present = [value for value in values if not is_missing(value)]
        self._has_missing = len(present) < len(values)
        self.is_continuous = kind in ("number", "date") and bool(present)
        self.is_ordered = kind != "unordered"
        self._is_date = self.is_continuous and isinstance(present[0], datetime.date)
        self._is_duration = self.is_continuous and isinstance(present[0], datetime.timedelta)
        self.levels: list[str] = []
        self._points = np.unique([self._number(value) for value in present if self.is_continuous])
        # Ids past 2**53 that lie close together would all be drawn in one place.
        if (
            self.is_continuous
            and isinstance(present[0], int)
            and len(self._points) < len(set(present))
        ):
            self.is_continuous = False
        if self.is_continuous:
            self._missing_at = marks.padded(self._points, above=0.3)[1]
        else:
            names = [*map(value_text, present), *["missing"] * self._has_missing]
            self.levels = list(dict.fromkeys(names))

    def sort_by(self, values: Iterable[Any], estimates: Iterable[float]) -> None:
        """Order unordered levels by their mean estimate, highest first. Two stay: no, yes."""
        levels = self.levels[: len(self.levels) - self._has_missing]
        if not self.is_ordered and len(levels) > 2:
            names = np.array(list(map(value_text, values)), dtype=object)
            means = pd.Series(list(estimates)).groupby(names).mean().reindex(levels)
            self.levels[: len(levels)] = means.sort_values(ascending=False, kind="stable").index

    @property
    def needs_rows(self) -> bool:
        """Whether the levels need a row each, since their names would not fit side by side."""
        return len(self.levels) * max(map(len, self.levels), default=0) > _MAX_LABEL_CHARACTERS

    @property
    def unit(self) -> str:
        """What to add to the variable's name."""
        return " (days)" if self._is_duration else ""

    def in_units(self, positions: Floats) -> Floats:
        """Convert positions on the axis to the variable's units, which for dates are days."""
        return positions / 86_400_000 if self._is_date else positions

    @property
    def unit_name(self) -> str:
        """What one unit of the variable is called."""
        return "day" if self._is_date or self._is_duration else "unit"

    def _number(self, value: Any) -> float:
        if self._is_date:
            # Milliseconds on the wall clock, since plotly knows no zones.
            return float(pd.Timestamp(value).tz_localize(None).timestamp() * 1000)
        return float(value / pd.Timedelta(days=1) if self._is_duration else value)

    def place(self, values: Iterable[Any]) -> Floats:
        """Return each value's position on the axis."""
        if self.is_continuous:
            return np.array(
                [self._missing_at if is_missing(v) else self._number(v) for v in values]
            )
        places = {level: at for at, level in enumerate(self.levels)}
        return np.array([places[value_text(value)] for value in values], dtype=float)

    def cells(self, positions: Floats) -> tuple[Floats, Floats]:
        """Return the centre and width of the histogram bar at each of the sorted positions."""
        if not self.is_continuous:
            return positions, np.full(len(positions), 0.6)
        span = self._missing_at - self._points[0]
        centres, widths = positions.copy(), np.full(len(positions), span / 25)
        on_line = positions != self._missing_at
        if on_line.sum() > 12:
            points = positions[on_line]
            edges = np.concatenate([points[:1], (points[1:] + points[:-1]) / 2, points[-1:]])
            centres[on_line], widths[on_line] = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        return centres, widths

    def axis(self) -> dict[str, Any]:
        """Describe the x axis."""
        if not self.is_continuous:
            texts = list(map(escape, self.levels))
            ticks = {"tickvals": list(range(len(texts))), "ticktext": texts}
            return ticks | {"range": [-0.5, len(texts) - 0.5], "showgrid": False}
        axis: dict[str, Any] = {"type": "date" if self._is_date else "linear"}
        if not self._has_missing:
            few = {"tickvals": self._points} if len(self._points) <= 2 else {}
            return axis | few | {"range": marks.padded(self._points)}
        tickvals = self._round_ticks()
        labels = [
            str(pd.Timestamp(t, unit="ms").date()) if self._is_date else value_text(t)
            for t in tickvals
        ]
        axis |= {"tickvals": [*tickvals, self._missing_at], "ticktext": [*labels, "missing"]}
        return axis | {"range": marks.padded([self._points[0], self._missing_at], above=0.12)}

    def _round_ticks(self) -> Floats:
        """Choose ticks, since plotly's own would put a number under "missing"."""
        low, high = self._points[[0, -1]]
        if self._is_date or low == high:
            return np.array([(low + high) / 2])
        steps = 10 ** np.floor(np.log10(high - low) - 1) * np.array([2, 5, 10, 20, 50])
        step = steps[np.argmax(steps >= (high - low) / 2.6)]
        ticks = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0
        return np.asarray(ticks[ticks <= low + 0.92 * (high - low)])
