"""Panels, and the figure that they make at a given width.

plotly neither wraps text nor makes room between subplots, so room is worked out here, in pixels,
from the length of each text.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from explainers.plots.style import Style
from explainers.plots.words import escape, number, wrap

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

#: The narrowest widths that the usual layout and the one-column layout are made for.
WIDE, NARROW = 720, 330
_CHARACTER, _LINE, _EDGE = 7.3, 16, 14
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
            return 62 + _LINE * len(self.y_title(first)) * bool(first.y_title)
        rows = (row for panel in self.twins for row in panel.rows)
        longest = max(len(line) for row in rows for line in row.split("\n"))
        return _EDGE + _CHARACTER * min(longest, self.label_width) + 6

    @property
    def height(self) -> float:
        heights = [
            len(panel.rows) * max(panel.row_height, 8 + _LINE * max(map(len, self.labels(panel))))
            for panel in self.twins
            if panel.rows
        ]
        return max(heights, default=self.twins[0].height)

    def n_ticks(self, panel: Panel) -> int:
        """Return the most ticks whose numbers fit side by side."""
        ends = panel.x.get("range", [0, 1e4])
        longest = max(len(number(end, 2)) for end in ends)
        room = 66 if panel.x.get("type") == "date" else 16 + _CHARACTER * longest
        return int(min(9, max(3, 1 + (self.x[1] - self.x[0]) / room)))

    def y_title(self, panel: Panel) -> list[str]:
        return wrap(panel.y_title, int((panel.height + 30) / _CHARACTER))

    def across(self, text: str) -> list[str]:
        """Wrap a text that stands above or below the panel."""
        return wrap(text, int((self.x[1] - self.x[0] + _EDGE) / _CHARACTER))

    def lines(self, attribute: str) -> int:
        texts = [getattr(panel, attribute) for panel in self.twins]
        return max(len(self.across(text)) if text else 0 for text in texts)


@dataclass
class Chart:
    """A figure that is not yet laid out.

    Attributes
    ----------
    method, subject : str
        The two halves of the default title.
    views : dict of str to list of Panel
        Several views, which must have equally many panels, get a selector.
    legend : dict of str to dict
        The trace properties that show each entry. A trace joins one by its ``legendgroup``.
    """

    method: str
    subject: str
    views: Mapping[str, Sequence[Panel]]
    style: Style
    columns: int = 2
    notes: list[str] = field(default_factory=list)
    legend: Mapping[str, Trace] = field(default_factory=dict)
    layout: dict[str, Any] = field(default_factory=dict)

    def figure(self) -> "Figure":
        """Build the plotly figure."""
        import plotly.graph_objects as go

        layout = self.laid_out(self.style.width or WIDE, [*self.notes, *self.style.notes])
        layout |= {"width": self.style.width, "template": self.style.resolved_template()}
        return go.Figure(self.traces(), layout)

    def traces(self) -> list[Trace]:
        """Return the traces of all views, with those of the first visible, then the legend's."""
        traces = [
            {"type": "scatter", "showlegend": False, "visible": view == 0}
            | {"hoverinfo": "text" if "hovertext" in trace else "skip"}
            | trace
            | {"xaxis": f"x{_suffix(index)}", "yaxis": f"y{_suffix(index)}"}
            for view, panels in enumerate(self.views.values())
            for index, panel in enumerate(panels)
            for trace in panel.traces
        ]
        blank = {
            "type": "scatter",
            "x": [None],
            "y": [None],
            "showlegend": True,
            "hoverinfo": "skip",
        }
        for name, look in self.legend.items():
            traces.append(
                blank | {"name": "<br>".join(wrap(name, 34)), "legendgroup": escape(name)} | look
            )
        return traces

    def laid_out(self, width: int, notes: Sequence[str]) -> dict[str, Any]:
        """Return the layout for a figure at least ``width`` pixels wide."""
        lines = self._lines(width)
        right = _EDGE + 10 + 70 * ("coloraxis" in self.layout)
        left = min(line[0].left for line in lines)
        depth = 0.0
        for line in lines:
            depth = _arrange(line, depth, width - right)
        title = wrap(self.style.title or f"{self.method}: {self.subject}", int((width - 20) / 9.2))
        footer = [line for note in notes for line in wrap(note, int((width - 20) / 6.4))]
        legend = self._legend_height(width)
        top = 22 + 21 * len(title) + legend + 40 * (len(self.views) > 1)
        bottom = 8 + 15 * len(footer)
        area = (left, width - right, depth)
        places = [place for line in lines for place in line]
        views = [_axes(places, view, area) for view in range(len(self.views))]
        corner = {"xref": "paper", "x": 0, "xanchor": "left", "xshift": 10 - left, "align": "left"}
        note = {"text": "<br>".join(footer), "yref": "paper", "y": 0, "yanchor": "top"}
        for view in views if footer else ():
            view["annotations"].append(
                corner | note | {"showarrow": False, "opacity": 0.75, "font": {"size": 11}}
            )
        height = round(top + depth + bottom)
        return (
            views[0]
            | self.layout
            | {
                "height": height,
                "margin": {"l": left, "r": right, "t": top, "b": bottom, "autoexpand": False},
                "title": {
                    "text": "<br>".join(title),
                    "font": {"size": 16},
                    "x": 0,
                    "xanchor": "left",
                }
                | {
                    "y": 1 - 30 / height,
                    "yanchor": "bottom",
                    "pad": {"l": 10},
                },
                "legend": {
                    "orientation": "h",
                    "x": 1,
                    "xanchor": "right",
                    "y": 1 + 2 / depth,
                    "yanchor": "bottom",
                }
                | {"tracegroupgap": 0, "traceorder": "normal", "maxheight": legend + 20},
                "updatemenus": self._selector(views, (legend + 6) / depth),
                "barmode": "overlay",
                "hovermode": "closest",
                "hoverlabel": {"align": "left"},
            }
        )

    def _lines(self, width: int) -> list[list[_Place]]:
        """Deal the panels into lines; one beside its twin in labels does without its own."""
        columns = 1 if width < 600 else self.style.columns or self.columns
        lines: list[list[_Place]] = []
        for index, twins in enumerate(zip(*self.views.values(), strict=True)):
            place = _Place(index, list(twins), min(30, int(width * 0.4 / _CHARACTER)))
            before = lines[-1][-1].twins if lines else []
            fits = lines and len(lines[-1]) < columns and not (twins[0].alone or before[0].alone)
            if fits and [p.rows for p in before] == [p.rows for p in twins]:
                is_shared = before[0].y_title == twins[0].y_title and before[0].y == twins[0].y
                place.shows_labels = not (twins[0].rows or (is_shared and "range" in twins[0].y))
                lines[-1].append(place)
            else:
                lines.append([place])
        return lines

    def _legend_height(self, width: int) -> int:
        if not self.legend:
            return 0
        entries = [wrap(name, 34) for name in self.legend]
        widths = [50 + _CHARACTER * min(len(name), 34) for name in self.legend]
        # Once plotly's legend needs a second line, it gives every entry the widest one's room.
        per_line = (
            len(widths) if sum(widths) < width - 100 else max(1, (width - 100) // max(widths))
        )
        return int(10 + -(-len(widths) // per_line) * (4 + _LINE * max(map(len, entries))))

    def _selector(self, layouts: list[dict[str, Any]], lift: float) -> list[dict[str, Any]]:
        if len(self.views) < 2:
            return []
        owners = [name for name, panels in self.views.items() for p in panels for _ in p.traces]
        buttons = [
            {
                "label": escape(name[:40]),
                "method": "update",
                "args": [
                    {"visible": [own == name for own in owners] + [True] * len(self.legend)},
                    layout,
                ],
            }
            for name, layout in zip(self.views, layouts, strict=True)
        ]
        look = {"bgcolor": "#F4F4F4", "font": {"color": "#222222"}}
        return [
            {"buttons": buttons, "x": 1, "xanchor": "right", "y": 1 + lift, "yanchor": "bottom"}
            | look
        ]


def _suffix(index: int) -> str:
    return str(index + 1) if index else ""


def _arrange(line: list[_Place], top: float, right: float) -> float:
    """Give a line's panels equal widths below ``top``, and return where the line ends."""
    width, cursor = (right - sum(place.left for place in line)) / len(line), 0.0
    for place in line:
        place.x = (cursor + place.left, cursor + place.left + width)
        cursor = place.x[1]
    top += 8 + _LINE * max(place.lines("title") for place in line)
    bottom = top + max(place.height for place in line)
    for place in line:
        place.y = (top, bottom)
    has_dates = any(place.twins[0].x.get("type") == "date" for place in line)
    return bottom + 38 + _LINE * (has_dates + max(place.lines("x_title") for place in line))


def _axes(places: list[_Place], view: int, area: tuple[float, float, float]) -> dict[str, Any]:
    left, right, depth = area
    layout: dict[str, Any] = {"annotations": []}
    for place in places:
        panel, suffix = place.twins[view], _suffix(place.index)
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
            _TICKS | x | panel.x,
            _TICKS | y | panel.y,
        )
        if panel.title:
            above = {"xref": f"x{suffix} domain", "x": 0.5, "yref": f"y{suffix} domain", "y": 1}
            text = {"text": "<br>".join(place.across(panel.title)), "showarrow": False}
            layout["annotations"].append(above | text | {"yanchor": "bottom", "font": {"size": 12}})
    return layout
