"""Panels, and where they stand at a given width.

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

Trace = dict[str, Any]


@dataclass
class Panel:
    """One pair of axes. Its texts are raw; those inside ``traces``, ``x`` and ``y`` are escaped.

    Attributes
    ----------
    rows : list of str
        For a horizontal chart: the label at y = 0, 1, ..., from the top.
    row_height, height : int
        The least pixels per row; or without rows, the pixels of the whole.
    alone : bool
        Whether the panel takes a whole line of the figure.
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

    def dated(self, trace: Trace) -> Trace:
        """Return those of a trace's coordinates that lie on a date axis, as plotly needs them."""
        axes = {"x": self.x, "y": self.y}
        return {name: as_dates(trace[name]) for name in axes if axes[name].get("type") == "date"}


def as_dates(places: Any) -> list[str | None]:
    """Write places on a date axis as text: plotly.js takes numbers to be in the reader's zone."""
    milliseconds = np.array(places, dtype=float)
    texts = np.datetime_as_string(np.nan_to_num(milliseconds).round().astype("M8[ms]"))
    return [
        None if np.isnan(at) else str(text) for at, text in zip(milliseconds, texts, strict=True)
    ]


def _dated(axis: dict[str, Any]) -> dict[str, Any]:
    places = [name for name in ("range", "tickvals") if axis.get("type") == "date" and name in axis]
    return axis | {name: as_dates(axis[name]) for name in places}


@dataclass
class _Place:
    """The room for one panel in all views."""

    index: int
    twins: list[Panel]
    label_width: int
    shows_labels: bool = True
    x: tuple[float, float] = (0, 0)
    y: tuple[float, float] = (0, 0)

    def labels(self, panel: Panel) -> list[list[str]]:
        return [wrap(row, self.label_width) for row in panel.rows]

    @property
    def left(self) -> float:
        first = self.twins[0]
        if not self.shows_labels:
            return 2 * _EDGE
        if not first.rows:
            return 62 + LINE * len(self.y_title(first)) * bool(first.y_title)
        rows = (row for panel in self.twins for row in panel.rows)
        longest = max(len(line) for row in rows for line in row.split("\n"))
        return _EDGE + CHARACTER * min(longest, self.label_width) + 6

    @property
    def height(self) -> float:
        heights = [
            len(panel.rows) * max(panel.row_height, 8 + LINE * max(map(len, self.labels(panel))))
            for panel in self.twins
            if panel.rows
        ]
        return max(heights, default=self.twins[0].height)

    def n_ticks(self, panel: Panel) -> int:
        """Return the most ticks whose numbers fit side by side."""
        ends = panel.x.get("range", [0, 1e4])
        longest = max(len(number(end, 2)) for end in ends)
        room = 66 if panel.x.get("type") == "date" else 16 + CHARACTER * longest
        return int(min(9, max(3, 1 + (self.x[1] - self.x[0]) / room)))

    def y_title(self, panel: Panel) -> list[str]:
        return wrap(panel.y_title, int((panel.height + 30) / CHARACTER))

    def across(self, text: str) -> list[str]:
        """Wrap a text that stands above or below the panel."""
        return wrap(text, int((self.x[1] - self.x[0] + _EDGE) / CHARACTER))

    def lines(self, attribute: str) -> int:
        texts = [getattr(panel, attribute) for panel in self.twins]
        return max(len(self.across(text)) if text else 0 for text in texts)


class Arrangement(NamedTuple):
    """The area that the panels take, in pixels, and their axes and titles in each view."""

    left: float
    depth: float
    layouts: list[dict[str, Any]]


def arrange(views: Sequence[Sequence[Panel]], width: int, right: int, columns: int) -> Arrangement:
    """Place the panels in lines of at most ``columns``, leaving a margin of ``right``."""
    lines = _deal(views, width, columns)
    left, depth = min(line[0].left for line in lines), 0.0
    for line in lines:
        depth = _fill(line, depth, width - right)
    places, area = [place for line in lines for place in line], (left, width - right, depth)
    return Arrangement(left, depth, [_axes(places, view, area) for view in range(len(views))])


def _deal(views: Iterable[Sequence[Panel]], width: int, columns: int) -> list[list[_Place]]:
    """Deal the panels into lines; one beside its twin in labels does without its own."""
    lines: list[list[_Place]] = []
    for index, twins in enumerate(zip(*views, strict=True)):
        place = _Place(index, list(twins), min(30, int(width * 0.4 / CHARACTER)))
        before = lines[-1][-1].twins if lines else []
        fits = lines and len(lines[-1]) < columns and not (twins[0].alone or before[0].alone)
        if fits and [p.rows for p in before] == [p.rows for p in twins]:
            is_shared = before[0].y_title == twins[0].y_title and before[0].y == twins[0].y
            place.shows_labels = not (twins[0].rows or (is_shared and "range" in twins[0].y))
            lines[-1].append(place)
        else:
            lines.append([place])
    return lines


def axis_suffix(index: int) -> str:
    """Return what follows "x" and "y" in the names of a panel's axes."""
    return str(index + 1) if index else ""


def _fill(line: list[_Place], top: float, right: float) -> float:
    """Give a line's panels equal widths below ``top``, and return where the line ends."""
    width, cursor = (right - sum(place.left for place in line)) / len(line), 0.0
    for place in line:
        place.x = (cursor + place.left, cursor + place.left + width)
        cursor = place.x[1]
    top += 8 + LINE * max(place.lines("title") for place in line)
    bottom = top + max(place.height for place in line)
    for place in line:
        place.y = (top, bottom)
    has_dates = any(place.twins[0].x.get("type") == "date" for place in line)
    return bottom + 38 + LINE * (has_dates + max(place.lines("x_title") for place in line))


def _axes(places: list[_Place], view: int, area: tuple[float, float, float]) -> dict[str, Any]:
    left, right, depth = area
    layout: dict[str, Any] = {"annotations": []}
    for place in places:
        panel, suffix = place.twins[view], axis_suffix(place.index)
        across = [min(1, max(0, (edge - left) / (right - left))) for edge in place.x]
        x = {"domain": across, "anchor": f"y{suffix}", "tickangle": 0, "ticklabelstandoff": 5}
        x |= {"nticks": place.n_ticks(panel)}
        x["title"] = {
            "text": "<br>".join(place.across(panel.x_title)),
            "standoff": 6,
            "font": {"size": 12},
        }
        y: dict[str, Any] = {
            "domain": [1 - edge / depth for edge in place.y[::-1]],
            "anchor": f"x{suffix}",
        }
        y["showticklabels"] = place.shows_labels
        if panel.rows:
            y |= {"range": [len(panel.rows) - 0.5, -0.5], "showgrid": False, "fixedrange": True}
            y |= {"tickvals": list(range(len(panel.rows))), "ticklabelstandoff": 4}
            y["ticktext"] = ["<br>".join(lines) for lines in place.labels(panel)]
        elif place.shows_labels:
            y["title"] = {
                "text": "<br>".join(place.y_title(panel)),
                "standoff": 6,
                "font": {"size": 12},
            }
        layout[f"xaxis{suffix}"], layout[f"yaxis{suffix}"] = (
            _TICKS | x | _dated(panel.x),
            _TICKS | y | _dated(panel.y),
        )
        if panel.title:
            above = {"xref": f"x{suffix} domain", "x": 0.5, "yref": f"y{suffix} domain", "y": 1}
            text = {"text": "<br>".join(place.across(panel.title)), "showarrow": False}
            layout["annotations"].append(above | text | {"yanchor": "bottom", "font": {"size": 12}})
    return layout
