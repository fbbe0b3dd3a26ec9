"""A figure: its panels, with a title, a legend, notes and perhaps a selector around them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from explainers.plots.layout.axes import Area, axes_of, view_layout
from explainers.plots.layout.formatting import escape, rounded, wrap
from explainers.plots.layout.panels import CHARACTER, LINE, Panel, Trace
from explainers.plots.layout.slots import place
from explainers.plots.layout.style import Style

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

#: The narrowest widths that the usual layout and the one-column layout are made for.
WIDE, NARROW = 720, 330

_TITLE = {"font": {"size": 16}, "x": 0, "xanchor": "left", "yanchor": "bottom", "pad": {"l": 10}}
# Anchored to the container instead, a legend makes plotly push the axis titles into the panels.
_LEGEND: dict[str, Any] = {"orientation": "h", "x": 1, "xanchor": "right", "yanchor": "bottom"}
_LEGEND |= {"tracegroupgap": 0, "traceorder": "normal"}
_LEGEND_ENTRY = {
    "type": "scatter",
    "x": [None],
    "y": [None],
    "showlegend": True,
    "hoverinfo": "skip",
}
_FOOTER = {"xref": "paper", "x": 0, "xanchor": "left", "yref": "paper", "y": 0, "yanchor": "top"}
_FOOTER |= {"align": "left", "showarrow": False, "opacity": 0.75, "font": {"size": 11}}
#: A result's notes are plain text, also in saved files. This finds those on what intervals cover.
_ON_INTERVALS = re.compile(r"(^|: )The ([\d.]+% )?intervals ")


@dataclass
class Chart:
    """A figure that is not yet laid out, as `Result.chart` returns it.

    Parameters
    ----------
    method, subject : str
        The default title is "method: subject".
    views : dict of str to list of Panel
        Usually ``{"": panels}``. Several views, which need equally many panels, get a selector.
    style : Style
    columns : int
        The most panels side by side, outside a grid, unless the style sets it.
    notes : list of str
        Sentences under the figure.
    legend : dict of str to dict
        The plotly trace properties of each entry. A trace joins one by its ``legendgroup``.
    layout : dict
        Further plotly layout properties.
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

        is_bare = self.style.title == ""
        notes = [] if is_bare else self.footnotes(self.style.notes)
        layout = self.laid_out(self.style.width or WIDE, notes, titled=not is_bare)
        template = self.style.resolved_template()
        figure = go.Figure(self.traces(), layout | {"width": self.style.width, "template": {}})
        # A template is valid already, and checking it again takes longer than a small figure
        # does. This is how plotly sets its default one.
        figure.layout._validate = False
        figure.layout.template = template
        figure.layout._validate = True
        return figure

    def footnotes(self, of_result: Sequence[str]) -> list[str]:
        """Return the chart's own notes, and those of its result that bear on it."""
        return [*self.notes, *notes_for([self], of_result)]

    def traces(self) -> list[Trace]:
        """Return the traces of all views, with those of the first visible, then the legend's."""
        traces = [
            {"type": "scatter", "showlegend": False, "visible": view == 0}
            | {"hoverinfo": "text" if "hovertext" in trace else "skip"}
            | trace
            | panel.coordinates(trace)
            | self._rounded_hover(trace)
            | axes_of(trace, panel, index, len(panels))
            for view, panels in enumerate(self.views.values())
            for index, panel in enumerate(panels)
            for trace in panel.traces
        ]
        for name, look in self.legend.items():
            traces.append(
                _LEGEND_ENTRY
                | {"name": "<br>".join(wrap(name, 34)), "legendgroup": escape(name)}
                | look
            )
        return traces

    def _rounded_hover(self, trace: Trace) -> Trace:
        texts = trace.get("hovertext")
        return {"hovertext": rounded(texts, self.style.digits)} if isinstance(texts, list) else {}

    def laid_out(self, width: int, notes: Sequence[str], titled: bool = True) -> dict[str, Any]:
        """Return the layout for a figure at least ``width`` pixels wide."""
        right = 24 + 70 * ("coloraxis" in self.layout)
        limit = 1 if width < 600 else self.style.columns
        slots, plot_height = place(list(self.views.values()), width, right, self.columns, limit)
        left = min(slot.x[0] for slot in slots)
        area, n_views = Area(left, width - right, plot_height), len(self.views)
        views = [view_layout(slots, view, area, n_views > 1) for view in range(n_views)]
        title = wrap(self.style.title or f"{self.method}: {self.subject}", int((width - 20) / 9.2))
        title = title if titled else []
        footer = [line for note in notes for line in wrap(note, int((width - 20) / 6.4))]
        legend = self._legend_height(area.right - area.left)
        top, bottom = 22 + 21 * len(title) + legend + 40 * (len(views) > 1), 8 + 15 * len(footer)
        height = round(top + plot_height + bottom)
        for view in views if footer else ():
            view["annotations"].append(_FOOTER | {"text": "<br>".join(footer), "xshift": 10 - left})
        return {
            **views[0],
            "height": height,
            "margin": {"l": left, "r": right, "t": top, "b": bottom, "autoexpand": False},
            "title": _TITLE | {"text": "<br>".join(title), "y": 1 - 30 / height},
            "legend": _LEGEND | {"y": 1 + 2 / plot_height, "maxheight": legend + 20},
            "updatemenus": self._selector(views, (legend + 6) / plot_height),
            "barmode": "overlay",
            "hovermode": "closest",
            "hoverlabel": {"align": "left"},
            **self.layout,
        }

    def _legend_height(self, room: float) -> int:
        """Return the legend's height. plotly wraps it at the width of the plots, ``room``."""
        if not self.legend:
            return 0
        entries = [wrap(name, 34) for name in self.legend]
        widths = [50 + CHARACTER * min(len(name), 34) for name in self.legend]
        # Once plotly's legend needs a second line, it gives every entry the widest one's room.
        per_line = len(widths) if sum(widths) < room else max(1, room // max(widths))
        return int(10 + -(-len(widths) // per_line) * (4 + LINE * max(map(len, entries))))

    def _selector(self, layouts: list[dict[str, Any]], offset: float) -> list[dict[str, Any]]:
        if len(self.views) < 2:
            return []
        view_of = [name for name, panels in self.views.items() for p in panels for _ in p.traces]
        buttons = [
            {
                "label": escape(name[:40]),
                "method": "update",
                "args": [
                    {"visible": [view == name for view in view_of] + [True] * len(self.legend)},
                    layout,
                ],
            }
            for name, layout in zip(self.views, layouts, strict=True)
        ]
        look = {"bgcolor": "#F4F4F4", "font": {"color": "#222222"}}
        return [
            {"buttons": buttons, "x": 1, "xanchor": "right", "y": 1 + offset, "yanchor": "bottom"}
            | look
        ]


def notes_for(charts: Sequence[Chart], notes: Sequence[str]) -> list[str]:
    """Leave out what notes say of the intervals, if none of these charts draws any."""
    others = [note for note in notes if not _ON_INTERVALS.search(note)]
    panels = (panel for chart in charts for view in chart.views.values() for panel in view)
    traces = (trace for panel in panels for trace in panel.traces)
    return list(notes) if len(others) == len(notes) or any(map(_is_interval, traces)) else others


def _is_interval(trace: Trace) -> bool:
    """Tell whether a trace draws a whisker or a band. A fill outside any series is a backdrop."""
    lengths = [trace[bars]["array"] for bars in ("error_x", "error_y") if bars in trace]
    is_band = trace.get("fill") == "toself" and "legendgroup" in trace and len(trace["x"]) > 0
    return is_band or any(np.any(np.asarray(own, dtype=float) > 0) for own in lengths)
