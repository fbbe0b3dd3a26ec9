"""What all charts share: bars, lines, labels and whiskers, and splitting a table into series."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.plots.layout.formatting import escape, value_text
from explainers.plots.layout.panels import NUMBERS, Trace
from explainers.plots.layout.style import FAINT, NEUTRAL, RAMP, Style, colors_for

#: The columns that the option ``groups`` adds to a table.
GROUPS = ("group", "stratum")
_MAX_LEGEND_ENTRIES = 20
_SQUARE = {"symbol": "square", "size": 11}
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
_SYMBOLS = ("circle", "square", "triangle-up", "triangle-down", "star", "hexagon")


def split_by(
    table: pd.DataFrame, columns: Sequence[str]
) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    """Split a table by those of ``columns`` that it has, in order of appearance."""
    parts = _positions_by(table, columns)
    return [(key, table.take(at) if len(parts) > 1 else table) for key, at in parts]


def _positions_by(
    table: pd.DataFrame, columns: Sequence[str]
) -> list[tuple[dict[str, Any], list[int]]]:
    present = [column for column in columns if column in table]
    if not present:
        return [({}, list(range(len(table))))]
    keys = zip(*(table[column].tolist() for column in present), strict=True)
    rows: dict[tuple[Any, ...], list[int]] = {}
    for position, key in enumerate(keys):
        rows.setdefault(tuple(None if cell != cell else cell for cell in key), []).append(position)
    return [(dict(zip(present, key, strict=True)), at) for key, at in rows.items()]


def keys_of(table: pd.DataFrame, columns: Sequence[str]) -> list[dict[str, Any]]:
    """Return the keys of `split_by` alone."""
    return [key for key, _ in _positions_by(table, columns)]


def compact(table: pd.DataFrame) -> pd.DataFrame:
    """Copy a table that will be split often: pandas takes rows faster from few blocks."""
    if not any(isinstance(dtype, pd.StringDtype) for dtype in table.dtypes):
        return table.copy()
    columns = {
        name: column.astype(object) if isinstance(column.dtype, pd.StringDtype) else column
        for name, column in table.items()
    }
    # pandas looks names up much faster among objects than in its own dtype for text.
    return pd.DataFrame(columns).set_axis(table.columns.astype(object), axis=1)


def varying(table: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """Return those of ``columns`` that the table has with more than one value."""
    return [name for name in columns if name in table and len(table[name].unique()) > 1]


def axis_kinds(axes: pd.DataFrame) -> dict[str, Any]:
    """Return each variable's kind. Values whose kind differs between data sets count as levels."""
    kinds: dict[str, Any] = {}
    for name, kind in zip(axes["variable"], axes["kind"], strict=True):
        is_mixed = kinds.get(name, kind) != kind and not isinstance(kind, tuple)
        kinds[name] = "unordered" if is_mixed else kind
    return kinds


def on_one_axis(table: pd.DataFrame, rows: pd.DataFrame, style: Style) -> pd.DataFrame:
    """Return the part of ``table`` that is in the same units as ``rows``."""
    return table[table["output"].isin(rows["output"])] if style.mixes_units(table) else table


def caption(key: dict[str, Any], style: Style | None = None) -> str:
    """Turn a key from `split_by` into a title, such as "forest, observation 3".

    Classes get their display names from ``style``.
    """
    parts = [
        style.output_name(value)
        if style and name == "output"
        else "observation " * (name == "observation") + value_text(value)
        for name, value in key.items()
        if value is not None
    ]
    return ", ".join(parts)


def subject(table: pd.DataFrame, style: Style) -> str:
    """Name the output, and the model if there is only one."""
    model = f" ({style.labels[0]})" if len(style.labels) == 1 else ""
    return style.quantity(table) + style.grouping + model


@dataclass(frozen=True)
class Look:
    """How one series is drawn, and its place among those that share a row."""

    name: str
    color: str
    dash: str
    offset: float
    thickness: float

    @property
    def symbol(self) -> str:
        """The shape of its dots, which tells series apart as its dashes do."""
        return _SYMBOLS[_DASHES.index(self.dash)]

    @property
    def group(self) -> Trace:
        """What ties a trace to this series' entry in the legend."""
        return {"legendgroup": escape(self.name)}


class Series:
    """The series of a chart. Colours tell models apart, or else outputs, groups and so on."""

    def __init__(self, table: pd.DataFrame, columns: Sequence[str], style: Style) -> None:
        self._columns = varying(table, columns)
        keys = keys_of(table, self._columns)
        others = [caption({k: v for k, v in key.items() if k != "label"}) for key in keys]
        colors, ranks = colors_for(others), list(dict.fromkeys(others))
        self._looks = {}
        for number, (key, other) in enumerate(zip(keys, others, strict=True)):
            by_model = "label" in key or len(keys) == 1
            color = (
                style.color(key.get("label", table["label"].iloc[0])) if by_model else colors[other]
            )
            dash = _DASHES[ranks.index(other) % len(_DASHES) if by_model else 0]
            thickness = 0.76 / len(keys)
            offset = (number - (len(keys) - 1) / 2) * thickness
            self._looks[tuple(key.values())] = Look(
                caption(key, style), color, dash, offset, thickness
            )

    def __len__(self) -> int:
        return len(self._looks)

    def split(self, table: pd.DataFrame) -> list[tuple[Look, pd.DataFrame]]:
        """Return each series' look and its rows in ``table``."""
        return [
            (self._looks[tuple(key.values())], rows) for key, rows in split_by(table, self._columns)
        ]

    def positions(self, table: pd.DataFrame) -> list[tuple[Look, list[int]]]:
        """Return each series' look and the positions of its rows, which is faster than `split`."""
        parts = _positions_by(table, self._columns)
        return [(self._looks[tuple(key.values())], at) for key, at in parts]

    def legend(self, mode: str = "lines") -> dict[str, Trace]:
        """Return the legend's entries. There are none for one series, or for too many to list."""
        has_symbols = mode == "lines" and any(look.dash != "solid" for look in self._looks.values())
        return {
            look.name: {
                "mode": "lines+markers" if has_symbols else mode,
                "line": {"color": look.color, "dash": look.dash},
                "marker": {"color": look.color}
                | ({"symbol": look.symbol, "size": 7} if has_symbols else _SQUARE),
            }
            for look in self._looks.values()
            if 1 < len(self) <= _MAX_LEGEND_ENTRIES
        }

    @property
    def row_height(self) -> int:
        """The pixels that a row needs when every series has a bar and a number in it."""
        return max(26, 6 + 19 * len(self))


def bars(y: Any, lengths: Any, thickness: float, color: Any, **more: Any) -> Trace:
    """Draw horizontal bars."""
    marker = {"color": color, "line": {"width": 0}}
    shape = {"type": "bar", "orientation": "h", "width": thickness}
    return shape | {"x": np.asarray(lengths), "y": np.asarray(y), "marker": marker} | more


def value_labels(x: Any, y: Any, texts: Sequence[str]) -> Trace:
    """Write numbers just to the right of the given points."""
    text = {
        "text": [f"\N{NO-BREAK SPACE}{escape(text)}" for text in texts],
        "textposition": "middle right",
    }
    where = {"x": np.asarray(x), "y": np.asarray(y), "cliponaxis": False}
    return where | text | {"mode": "text", "textfont": {"size": 11}}


def number_column(y: Any, texts: Sequence[str]) -> Trace:
    """Write numbers between the rows' labels and the plot, where no mark can pass for a sign."""
    text = {"text": [f"{escape(text)}\N{NO-BREAK SPACE}" for text in texts], "meta": NUMBERS}
    where = {"y": np.asarray(y), "textposition": "middle left", "cliponaxis": False}
    return where | text | {"mode": "text", "textfont": {"size": 11}}


def whiskers(lower: Any, upper: Any, centre: Any, color: str | None = None) -> dict[str, Any]:
    """Describe error bars. On bars, they have the template's ink by default."""
    lengths = {"array": np.asarray(upper - centre), "arrayminus": np.asarray(centre - lower)}
    return lengths | {"type": "data", "color": color, "thickness": 1.2, "width": 3}


def ramp_colors(codes: Any) -> dict[str, Any]:
    """Colour dots by their place in `RAMP`; the place after its end is grey."""
    # plotly checks colours one by one, but takes numbers and a scale at once.
    scale = [[code / len(RAMP), color] for code, color in enumerate((*RAMP, NEUTRAL))]
    return {"color": codes, "colorscale": scale, "cmin": 0, "cmax": len(RAMP)}


def line(x: Any, y: Any, color: str = NEUTRAL, dash: str = "solid", width: float = 1) -> Trace:
    """Draw a plain line; None or NaN breaks it."""
    return {"x": x, "y": y, "mode": "lines", "line": {"color": color, "dash": dash, "width": width}}


def vertical_line(x: float, n_rows: int) -> Trace:
    """Draw a vertical reference line through all rows."""
    return line([x, x], [-0.5, n_rows - 0.5], FAINT, width=1.5)


def padded(values: Any, below: float = 0.05, above: float = 0.05) -> list[float]:
    """Return an axis range around the values, with margins given as shares of their span."""
    finite: Floats = np.asarray(values, dtype=float).ravel()
    finite = finite[np.isfinite(finite)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    size = max(abs(low), abs(high))
    if high - low <= 1e-12 * size:
        low, high = low - (size or 1) / 10, high + (size or 1) / 10
    return [float(low - below * (high - low)), float(high + above * (high - low))]


def room_for_numbers(values: Any, style: Style) -> dict[str, Any]:
    """Return an x axis that leaves room for `value_labels`."""
    return {"range": padded(values, above=0.18 + 0.05 * style.digits)}


def largest(table: pd.DataFrame, score: str, key: str, most: int) -> tuple[list[Any], list[str]]:
    """Return the keys of largest mean magnitude, largest first, and a note if others exist."""
    sizes = table[score].abs().groupby(table[key].to_numpy(), sort=False).mean()
    ranked = list(sizes.sort_values(ascending=False, kind="stable").index)
    return ranked[:most], largest_notes(most, len(ranked))


def largest_notes(most: int, count: int) -> list[str]:
    """Say how many are shown, if not all are."""
    note = f"The {most} largest of {count} are shown. In Python, max_vars sets how many."
    return [note] * (count > most)
