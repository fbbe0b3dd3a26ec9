"""Panels, and their positions in a figure of a given width.

plotly neither wraps text nor makes room between subplots, so room is worked out here, in pixels,
from the length of each text.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from explainers.plots.layout.formatting import number, wrap

#: The width of a character and the height of a line, at the size of a tick's label.
CHARACTER, LINE = 7.3, 16
_EDGE = 14
_TICKS = {"exponentformat": "e", "minexponent": 5, "automargin": False, "zeroline": False}
_AXIS_TITLE = {"standoff": 6, "font": {"size": 12}}

Trace = dict[str, Any]


@dataclass
class Panel:
    """One subplot. Its titles and ``rows`` are plain text; plotly reads the rest as it is.

    Parameters
    ----------
    title, x_title, y_title : str
    traces : list of dict
        plotly traces, by default of the type ``"scatter"``.
    x, y : dict
        plotly axis properties, such as ``range``.
    rows : list of str
        For a horizontal chart: the label at y = 0, 1, ..., from the top.
    row_height, height : int
        In pixels: the least height of a row, and the height of a panel without rows.
    alone : bool
        Whether the panel takes the full width of the figure.
    """

    title: str = ""
    traces: list[Trace] = field(default_factory=list)
    x_title: str = ""
    y_title: str = ""
    x: dict[str, Any] = field(default_factory=dict)
    y: dict[str, Any] = field(default_factory=dict)
    rows: list[str] = field(default_factory=list)
    row_height: int = 26
    height: int = 190
    alone: bool = False

    def date_coordinates(self, trace: Trace) -> Trace:
        """Return those of a trace's coordinates that lie on a date axis, as plotly needs them."""
        axes = {"x": self.x, "y": self.y}
        return {name: as_dates(trace[name]) for name in axes if axes[name].get("type") == "date"}


def as_dates(positions: Any) -> list[str | None]:
    """Write dates as text, since plotly.js would shift numbers to the reader's time zone."""
    milliseconds = np.array(positions, dtype=float)
    texts = np.datetime_as_string(np.nan_to_num(milliseconds).round().astype("M8[ms]"))
    return [
        None if np.isnan(at) else str(text) for at, text in zip(milliseconds, texts, strict=True)
    ]


def _with_date_text(axis: dict[str, Any]) -> dict[str, Any]:
    keys = [name for name in ("range", "tickvals") if axis.get("type") == "date" and name in axis]
    return axis | {name: as_dates(axis[name]) for name in keys}


@dataclass
class _Slot:
    """One position in the figure, and the panel that each view shows there."""

    index: int
    panels: list[Panel]
    label_width: int
    shows_labels: bool = True
    x: tuple[float, float] = (0, 0)
    y: tuple[float, float] = (0, 0)

    def labels(self, panel: Panel) -> list[list[str]]:
        return [wrap(row, self.label_width) for row in panel.rows]

    @property
    def left(self) -> float:
        first = self.panels[0]
        if not self.shows_labels:
            return 2 * _EDGE
        if not first.rows:
            return 62 + LINE * len(self.y_title(first)) * bool(first.y_title)
        rows = (row for panel in self.panels for row in panel.rows)
        longest = max(len(line) for row in rows for line in row.split("\n"))
        return _EDGE + CHARACTER * min(longest, self.label_width) + 6

    @property
    def height(self) -> float:
        heights = [
            len(panel.rows) * max(panel.row_height, 8 + LINE * max(map(len, self.labels(panel))))
            for panel in self.panels
            if panel.rows
        ]
        return max(heights, default=self.panels[0].height)

    def n_ticks(self, panel: Panel) -> int:
        """Return the most ticks whose numbers fit side by side."""
        ends = panel.x.get("range", [0, 1e4])
        longest = max(len(number(end, 2)) for end in ends)
        room = 66 if panel.x.get("type") == "date" else 16 + CHARACTER * longest
        return int(min(9, max(3, 1 + (self.x[1] - self.x[0]) / room)))

    def y_title(self, panel: Panel) -> list[str]:
        return wrap(panel.y_title, int((panel.height + 30) / CHARACTER))

    def wrapped(self, text: str) -> list[str]:
        """Wrap a text that stands above or below the panel."""
        return wrap(text, int((self.x[1] - self.x[0] + _EDGE) / CHARACTER))

    def n_lines(self, attribute: str) -> int:
        texts = [getattr(panel, attribute) for panel in self.panels]
        return max(len(self.wrapped(text)) if text else 0 for text in texts)


class Arrangement(NamedTuple):
    """The area that the panels take, in pixels, and their axes and titles in each view."""

    left: float
    height: float
    layouts: list[dict[str, Any]]


def arrange(views: Sequence[Sequence[Panel]], width: int, right: int, columns: int) -> Arrangement:
    """Place the panels in lines of at most ``columns``, leaving a margin of ``right``."""
    lines = _into_lines(views, width, columns)
    left, height = min(line[0].left for line in lines), 0.0
    for line in lines:
        height = _place_line(line, height, width - right)
    slots, area = [slot for line in lines for slot in line], (left, width - right, height)
    return Arrangement(left, height, [_axes(slots, view, area) for view in range(len(views))])


def _into_lines(views: Iterable[Sequence[Panel]], width: int, columns: int) -> list[list[_Slot]]:
    """Group the panels into lines. One with the same y labels as its left neighbor hides them."""
    lines: list[list[_Slot]] = []
    for index, panels in enumerate(zip(*views, strict=True)):
        slot = _Slot(index, list(panels), min(30, int(width * 0.4 / CHARACTER)))
        neighbor = lines[-1][-1].panels if lines else []
        fits = lines and len(lines[-1]) < columns and not (panels[0].alone or neighbor[0].alone)
        if fits and [p.rows for p in neighbor] == [p.rows for p in panels]:
            is_shared = neighbor[0].y_title == panels[0].y_title and neighbor[0].y == panels[0].y
            slot.shows_labels = not (panels[0].rows or (is_shared and "range" in panels[0].y))
            lines[-1].append(slot)
        else:
            lines.append([slot])
    return lines


def axis_suffix(index: int) -> str:
    """Return what follows "x" and "y" in the names of a panel's axes."""
    return str(index + 1) if index else ""


def _place_line(line: list[_Slot], top: float, right: float) -> float:
    """Give a line's panels equal widths below ``top``, and return where the line ends."""
    width, cursor = (right - sum(slot.left for slot in line)) / len(line), 0.0
    for slot in line:
        slot.x = (cursor + slot.left, cursor + slot.left + width)
        cursor = slot.x[1]
    top += 8 + LINE * max(slot.n_lines("title") for slot in line)
    bottom = top + max(slot.height for slot in line)
    for slot in line:
        slot.y = (top, bottom)
    has_dates = any(slot.panels[0].x.get("type") == "date" for slot in line)
    return bottom + 38 + LINE * (has_dates + max(slot.n_lines("x_title") for slot in line))


def _axes(slots: list[_Slot], view: int, area: tuple[float, float, float]) -> dict[str, Any]:
    left, right, height = area
    layout: dict[str, Any] = {"annotations": []}
    for slot in slots:
        panel, suffix = slot.panels[view], axis_suffix(slot.index)
        domain = [min(1, max(0, (edge - left) / (right - left))) for edge in slot.x]
        x = {"domain": domain, "anchor": f"y{suffix}", "tickangle": 0, "ticklabelstandoff": 5}
        x |= {"nticks": slot.n_ticks(panel)}
        x["title"] = {"text": "<br>".join(slot.wrapped(panel.x_title))} | _AXIS_TITLE
        y_domain = [1 - edge / height for edge in slot.y[::-1]]
        y: dict[str, Any] = {"domain": y_domain, "anchor": f"x{suffix}"}
        y["showticklabels"] = slot.shows_labels
        if panel.rows:
            y |= {"range": [len(panel.rows) - 0.5, -0.5], "showgrid": False, "fixedrange": True}
            y |= {"tickvals": list(range(len(panel.rows))), "ticklabelstandoff": 4}
            y["ticktext"] = ["<br>".join(lines) for lines in slot.labels(panel)]
        elif slot.shows_labels:
            y["title"] = {"text": "<br>".join(slot.y_title(panel))} | _AXIS_TITLE
        layout[f"xaxis{suffix}"] = _TICKS | x | _with_date_text(panel.x)
        layout[f"yaxis{suffix}"] = _TICKS | y | _with_date_text(panel.y)
        if panel.title:
            above = {"xref": f"x{suffix} domain", "x": 0.5, "yref": f"y{suffix} domain", "y": 1}
            text = {"text": "<br>".join(slot.wrapped(panel.title)), "showarrow": False}
            layout["annotations"].append(above | text | {"yanchor": "bottom", "font": {"size": 12}})
    return layout
