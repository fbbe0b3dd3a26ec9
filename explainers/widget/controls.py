"""Controls: how each input is offered, and how a choice becomes values of the data's columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, weighted_quantiles
from explainers.data.axes import Axis
from explainers.data.cells import is_missing
from explainers.data.grids import default_grid, most_frequent
from explainers.plots.layout.formatting import exact_text, round_step

#: A slider has at most about this many stops, and a menu this many levels.
MAX_STOPS, MAX_CHOICES = 400, 1000
_CURVE_POINTS, _BINS = 41, 24


class Control:
    """One input's control. The browser knows its stops only by their number and their text.

    Attributes
    ----------
    kind : {"slider", "menu", "text"}
    stops : ndarray
        The positions that it offers; in a menu, NaN is the missing value.
    grid : list
        The values at which its what-if curve is computed; none for a column of ids.
    """

    def __init__(self, axis: Axis, title: str, row: pd.DataFrame) -> None:
        self.axis, self.title, self.name = axis, title, axis.name
        known = axis.distribution
        self._own = row[axis.column_names]
        self.kind = "menu" if axis.has_levels else "slider"
        self.stops: Floats = np.empty(0)
        self.grid: list[Any] = []
        if axis.no_grid_reason or len(known.positions) < (1 if axis.has_levels else 2):
            self.kind = "text"
        elif axis.has_levels:
            self.stops = most_frequent(known, MAX_CHOICES)
            self.stops = np.append(self.stops, [np.nan] * (known.missing_share > 0))
            self.grid = list(default_grid(axis, axis, _CURVE_POINTS, "curve", True).labels)
        else:
            self.stops = _slider_stops(axis, float(axis.positions(row)[0]))
            picks = np.unique(np.linspace(0, len(self.stops) - 1, _CURVE_POINTS).round())
            self.grid = list(axis.labels_at(self.stops[picks.astype(int)]))
        labels = list(axis.labels_at(self.stops)) if len(self.stops) else []
        self._texts = [exact_text(label) for label in labels]
        self._places = {_key(label): float(at) for at, label in enumerate(labels)}

    def described(self) -> dict[str, Any]:
        """Return what the browser needs to build the control."""
        parts = {"name": self.name, "title": self.title, "kind": self.kind, "stops": self._texts}
        return parts | {"density": self._density() if self.kind == "slider" else []}

    def read(self, request: Mapping[str, Any]) -> pd.DataFrame:
        """Return the columns that a request sets: a ``stop``, a ``text``, or else the first."""
        if "stop" in request:
            return self.axis.frame(self.stops[[int(request["stop"])]])
        if "text" in request:
            return self.axis.conform([str(request["text"]).strip() or None])
        return self._own

    def place(self, label: Any) -> float | None:
        """Return where a value lies among the stops, counted from 0; None if it is at none."""
        key = _key(label)
        if key in self._places or self.kind != "slider" or is_missing(label):
            return self._places.get(key)
        position = self.axis.positions(self.axis.conform([label]))[0]
        return float(np.interp(position, self.stops, np.arange(len(self.stops))))

    def _density(self) -> list[float]:
        positions, shares, _ = self.axis.distribution
        count = len(self.stops)
        is_inside = (positions >= self.stops[0]) & (positions <= self.stops[-1])
        places = np.interp(positions[is_inside], self.stops, np.arange(count))
        span = (-0.5, count - 0.5)
        mass = np.histogram(places, min(_BINS, count), span, weights=shares[is_inside])[0]
        # The square root keeps thin tails visible beside a spike.
        return list(np.sqrt(mass / (mass.max() or 1)).round(2).tolist())


def _key(label: Any) -> Any:
    return None if is_missing(label) else label


def _slider_stops(axis: Axis, own: float) -> Floats:
    """Return round, even steps over the bulk of the data, and as far as the row's own value."""
    positions, shares, _ = axis.distribution
    low, high = weighted_quantiles(positions, shares, np.array([0.01, 0.99]))
    # A long tail would leave most rows a few pixels. Its values can still be typed.
    reach = (high - low) / 2 or np.inf
    low = low if low - positions[0] > reach else positions[0]
    high = high if positions[-1] - high > reach else positions[-1]
    if np.isfinite(own):
        own = np.clip(own, positions[0], positions[-1])
        low, high = min(low, own), max(high, own)
    inside = positions[(positions >= low) & (positions <= high)]
    is_whole = bool((positions == positions.round()).all())
    if (axis.kind == "date" and not is_whole) or (len(inside) <= _BINS // 2 and not is_whole):
        picks = np.linspace(0, len(inside) - 1, MAX_STOPS).round().astype(int)
        return np.asarray(inside[np.unique(picks)])
    step = max(round_step((high - low) / (MAX_STOPS / 2.5)), float(is_whole))
    multiples = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
    return np.unique([low, high, *(float(f"{x:.15g}") for x in multiples)]).clip(low, high)
