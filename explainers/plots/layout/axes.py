"""plotly's axes and annotations for panels that have been placed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from explainers.plots.layout.formatting import number
from explainers.plots.layout.panels import CHARACTER, STRIP, Panel, Trace, as_dates
from explainers.plots.layout.slots import Slot

_TICKS = {"exponentformat": "e", "minexponent": 5, "automargin": False, "zeroline": False}
_AXIS_TITLE = {"standoff": 6, "font": {"size": 12}}
_STRIP_AXIS = {"visible": False, "range": [0, 1], "fixedrange": True}
_STRIP_HEIGHT, _STRIP_WIDTH, _STRIP_GAP = 22, 60, 5

Span = tuple[float, float]


@dataclass(frozen=True)
class Area:
    """The pixels that the panels take together: plotly's "paper"."""

    left: float
    right: float
    height: float

    def across(self, span: Span) -> list[float]:
        return [min(1, max(0, (edge - self.left) / (self.right - self.left))) for edge in span]

    def down(self, span: Span) -> list[float]:
        return [1 - edge / self.height for edge in span[::-1]]


def _suffix(index: int) -> str:
    return str(index + 1) if index else ""


def axes_of(trace: Trace, panel: Panel, index: int, n_panels: int) -> dict[str, str]:
    """Name the axes of a trace. Those of the strips are numbered after those of all panels."""
    numbers = {"x": index, "y": index}
    if trace.get("meta") == STRIP:
        numbers["x" if panel.rows else "y"] += n_panels
    return {f"{name}axis": name + _suffix(at) for name, at in numbers.items()}


def view_layout(slots: Sequence[Slot], view: int, area: Area, selects: bool) -> dict[str, Any]:
    """Return the axes and titles of one view; ``selects`` says whether there are others."""
    layout: dict[str, Any] = {"annotations": []}
    for slot in slots:
        panel, suffix = slot.panels[view], _suffix(slot.index)
        x = _TICKS | _x_axis(slot, panel) | {"domain": area.across(slot.x), "anchor": f"y{suffix}"}
        y = _TICKS | _y_axis(slot, view) | {"domain": area.down(slot.y), "anchor": f"x{suffix}"}
        if panel.traces_of(STRIP):
            layout |= _strip(slot, x, y, area, _suffix(slot.index + len(slots)))
        for name, axis in (
            ("x", x | _with_date_text(panel.x)),
            ("y", y | _with_date_text(panel.y)),
        ):
            is_held = selects or (name == "x" and slot.gutter > 0)
            layout[f"{name}axis{suffix}"] = _held(axis, selects) if is_held else axis
        layout["annotations"] += _titles(slot, panel, area)
    return layout


def _held(axis: dict[str, Any], selects: bool) -> dict[str, Any]:
    """Make an axis's automatic range its given one.

    "Reset axes" returns to the range that a figure was first drawn with, which is wrong for the
    other views of a selector. An axis that began as automatic is made automatic again instead.
    """
    if "range" not in axis or axis.get("fixedrange"):
        return axis
    ends = {"minallowed": axis["range"][0], "maxallowed": axis["range"][1]}
    return axis | {"autorangeoptions": ends} | ({"autorange": True} if selects else {})


def _x_axis(slot: Slot, panel: Panel) -> dict[str, Any]:
    longest = max(len(number(end, 2)) for end in panel.x.get("range", [0, 1e4]))
    room = 66 if panel.x.get("type") == "date" else 16 + CHARACTER * longest
    n_ticks = int(min(9, max(3, 1 + (slot.x[1] - slot.x[0]) / room)))
    title = {"text": "<br>".join(slot.wrapped(panel.x_title))} | _AXIS_TITLE
    return {"tickangle": 0, "ticklabelstandoff": 5, "nticks": n_ticks, "title": title}


def _y_axis(slot: Slot, view: int) -> dict[str, Any]:
    panel = slot.panels[view]
    y: dict[str, Any] = {"showticklabels": slot.shows_labels}
    if panel.rows:
        y |= {"range": [len(panel.rows) - 0.5, -0.5], "showgrid": False, "fixedrange": True}
        y |= {"tickvals": list(range(len(panel.rows))), "ticklabelstandoff": 4 + round(slot.gutter)}
        y["ticktext"] = ["<br>".join(lines) for lines in slot.labels[view]]
    elif slot.shows_labels:
        y["title"] = {"text": "<br>".join(slot.y_title(panel))} | _AXIS_TITLE
    return y


def _strip(
    slot: Slot, x: dict[str, Any], y: dict[str, Any], area: Area, suffix: str
) -> dict[str, Any]:
    """Shorten a panel's ``x`` or ``y``, and return the axis that takes the room."""
    (left, right), (top, bottom) = slot.x, slot.y
    if slot.panels[0].rows:
        edge = right - min(_STRIP_WIDTH, 0.14 * (right - left))
        x["domain"] = area.across((left, edge - _STRIP_GAP))
        own = {"domain": area.across((edge, right)), "anchor": x["anchor"]}
        return {f"xaxis{suffix}": _STRIP_AXIS | own}
    edge = bottom - _STRIP_HEIGHT
    y["domain"], x["anchor"] = area.down((top, edge - _STRIP_GAP)), f"y{suffix}"
    own = {"domain": area.down((edge, bottom)), "anchor": y["anchor"]}
    return {f"yaxis{suffix}": _STRIP_AXIS | own}


def _titles(slot: Slot, panel: Panel, area: Area) -> list[dict[str, Any]]:
    titles, suffix = [], _suffix(slot.index)
    if slot.heading_at is not None:
        where = {"xref": "paper", "x": 0, "xanchor": "left", "xshift": 10 - area.left}
        where |= {"yref": "paper", "y": 1 - slot.heading_at / area.height, "yanchor": "top"}
        text = {"text": "<br>".join(slot.heading(panel)), "align": "left", "showarrow": False}
        titles.append(where | text | {"font": {"size": 13, "weight": "bold"}})
    if panel.title:
        above = {"xref": f"x{suffix} domain", "x": 0.5, "yref": f"y{suffix} domain", "y": 1}
        text = {"text": "<br>".join(slot.wrapped(panel.title)), "showarrow": False}
        titles.append(above | text | {"yanchor": "bottom", "font": {"size": 12}})
    return titles


def _with_date_text(axis: dict[str, Any]) -> dict[str, Any]:
    keys = [name for name in ("range", "tickvals") if axis.get("type") == "date" and name in axis]
    return axis | {name: as_dates(axis[name]) for name in keys}
