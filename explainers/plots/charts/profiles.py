"""Profiles: a panel for each variable, with the data's distribution along its foot."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.cells import is_missing
from explainers.data.names import listing
from explainers.plots.charts import marks
from explainers.plots.charts.ice_curves import IndividualCurves
from explainers.plots.charts.surfaces import color_axis, surface_panels
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import hover, value_text
from explainers.plots.layout.panels import Panel, Trace
from explainers.plots.layout.scales import Scale
from explainers.plots.layout.style import BOLD, FAINT, NEUTRAL, Style

_METHODS = {
    "partial": "Partial dependence",
    "accumulated": "Accumulated local effects",
    "conditional": "Conditional dependence",
    "ceteris_paribus": "Ceteris paribus",
    "apc_curve": "Predictive comparison by range",
    "diagnostics": "Observed and predicted",
}
_DETAILS = ("estimate", "lower", "upper", "support", "residual", "weight", "share", "n")
#: The share of a panel's height that the data's distribution takes.
_FOOT = 0.16
_FEW_POINTS = 12


def profile_chart(tables: Mapping[str, pd.DataFrame], style: Style) -> Chart:
    """Draw every variable of a profile result."""
    table, types = tables["result"], list(tables["result"]["type"].unique())
    kinds = dict(zip(tables["axes"]["variable"], tables["axes"]["kind"], strict=True))
    shown, notes = list(table["variable"].unique()), list[str]()
    if style.max_vars and style.max_vars < len(shown):
        reach = (
            table.groupby(["variable", "label"], sort=False)["estimate"].agg(np.ptp).reset_index()
        )
        shown, notes = marks.leading(reach, "estimate", "variable", style.max_vars)
    table = _within_bulk(table[table["variable"].isin(shown)], tables["axes"], style, notes)
    is_surface = table["variable"].map(lambda name: isinstance(kinds[name], tuple)).astype(bool)
    lines, curves = table[~is_surface], IndividualCurves(tables, style)
    # Outputs share a panel only while nothing else needs the colours.
    others = marks.varying(table, ["label", "group", "observation"]) or curves.are_drawn
    facets = marks.varying(table, ["output"]) if others or "residual" in table else []
    series = marks.Series(
        table, [c for c in ("label", "output", "group", "observation") if c not in facets], style
    )
    is_slope = types == ["apc_curve"]
    panels = []
    for key, rows in marks.parts(lines, ["variable", *facets]):
        scale = Scale(rows["value"], kinds[key["variable"]])
        panel = _panel(rows, scale, series, curves, _extent(rows if is_slope else lines, curves))
        name, quantity = style.name(key.pop("variable")) + scale.unit, style.quantity(rows)
        panel.x_title, panel.y_title = (
            name,
            "change per unit" if is_slope else quantity,
        )
        panel.title = marks.caption(key)
        panels.append(_laid_down(panel, scale, len(series)) if scale.lies_down else panel)
    if len(panels) == 1:
        panels[0].height = 300
    panels.sort(key=lambda panel: panel.alone)
    method = " and ".join(_METHODS.get(name, name) for name in types)
    legend = (series.legend() if len(lines) else {}) | curves.legend
    if "residual" in table:
        legend["observed"] = {"mode": "markers", "marker": _CROSS}
        notes.append("Whiskers show where the observed mean should fall if the model is right.")
    chart = Chart(method, marks.subject(table, style), {"": panels}, style, 3, notes, legend)
    if len(lines):
        is_split = "group" in lines and lines["group"].nunique() > 1
        notes.append(
            "Pale bars show where each group's data lies."
            if is_split
            else "Grey bars show where the data lies."
        )
    if is_surface.any():
        panels += surface_panels(table[is_surface], kinds, style)
        chart.layout = {"coloraxis": color_axis()}
        notes.append("Dots on a surface show where the data lies.")
    return chart


def _within_bulk(
    table: pd.DataFrame, axes: pd.DataFrame, style: Style, notes: list[str]
) -> pd.DataFrame:
    """Leave out points so far from the data's bulk that they would squeeze it, and say so."""
    is_kept, cut = np.ones(len(table), dtype=bool), []
    for axis in axes.drop_duplicates("variable").itertuples():
        is_surface = isinstance(axis.kind, tuple)
        rows = np.flatnonzero(table["variable"] == axis.variable)
        for side, (low, high) in enumerate(axis.bulk if is_surface else [axis.bulk]):
            if low is None and high is None:
                continue
            values = [value[side] if is_surface else value for value in table["value"].iloc[rows]]
            if "observation" in table:
                own = list(compress(values, table["observed"].iloc[rows].fillna(False)))
                own = [value for value in own if not is_missing(value)]
                low = None if low is None else min([low, *own])
                high = None if high is None else max([high, *own])
            is_beyond = [
                not is_missing(x)
                and ((low is not None and x < low) or (high is not None and x > high))
                for x in values
            ]
            is_kept[rows[is_beyond]] = False
            cut += [style.name(axis.kind[side][0] if is_surface else axis.variable)] * any(
                is_beyond
            )
    if cut:
        notes.append(
            f"The few most extreme values of {listing(dict.fromkeys(cut), 4)} are in the table, "
            "but not drawn."
        )
    return table[is_kept]


_CROSS = {"symbol": "x-thin", "size": 7, "line": {"width": 1.6, "color": NEUTRAL}}


def _extent(rows: pd.DataFrame, curves: IndividualCurves) -> list[float]:
    # The whiskers of a bin with few rows would squeeze all the others.
    names = ("estimate", "observed") if "residual" in rows else ("estimate", "lower", "upper")
    numbers = [rows[name] for name in names if name in rows]
    numbers += [np.zeros(1)] if "weight" in rows else []
    return marks.padded(np.concatenate([*numbers, curves.extent]), below=_FOOT + 0.08, above=0.12)


def _panel(
    rows: pd.DataFrame,
    scale: Scale,
    series: marks.Series,
    curves: IndividualCurves,
    extent: list[float],
) -> Panel:
    split = series.split(rows)
    panel = Panel(x=scale.axis(), y={"range": extent})
    if "group" in rows and rows["group"].nunique() > 1:
        first = [
            (look, own) for look, own in split if own["label"].iloc[0] == rows["label"].iloc[0]
        ]
        panel.traces += [_outline(own, scale, extent, look) for look, own in first]
    else:
        panel.traces.append(_distribution(split[0][1], scale, extent))
    for look, own in split:
        x = scale.place(own["value"]) + (0 if scale.is_line else look.offset * 0.6)
        mean_look = replace(look, color=BOLD) if curves.legend and len(series) == 1 else look
        traces = [
            *curves.traces(own, scale, look),
            *_band(own, x, scale, look),
            *_curve(own, x, scale, mean_look),
        ]
        panel.traces += [look.group | trace for trace in traces]
    if "support" in rows and len(split) == 1 and len(rows) <= 5 and not scale.lies_down:
        low = rows[rows["support"] < 0.95]
        texts = [
            f"{share:.0%} support" if len(rows) <= 2 else f"{share:.0%}" for share in low["support"]
        ]
        places = scale.place(low["value"])
        sides = np.where(places < np.mean(panel.x["range"]), "top right", "top left")
        panel.traces.append(marks.beside(places, low["estimate"], texts) | {"textposition": sides})
    if "residual" in rows:
        own = split[0][1]
        seen = own["observed"].to_numpy()
        texts = [
            hover(value_text(v), ("observed", y)) for v, y in zip(own["value"], seen, strict=True)
        ]
        crosses = {"x": scale.place(own["value"]), "y": seen, "mode": "markers", "marker": _CROSS}
        panel.traces.append(crosses | {"hovertext": texts})
    return panel


def _distribution(rows: pd.DataFrame, scale: Scale, extent: list[float]) -> Trace:
    rows = rows[rows["share"] > 0] if "observation" in rows else rows
    centres, widths = scale.cells(scale.place(rows["value"]))
    # The square root keeps thin tails visible beside a spike.
    heights = np.sqrt(rows["share"].to_numpy() / np.where(widths > 0, widths, np.inf))
    heights *= 0.75 * _FOOT * (extent[1] - extent[0]) / (heights.max(initial=0) or 1)
    marker = {"color": FAINT, "line": {"width": 0}}
    return {
        "type": "bar",
        "x": centres,
        "y": heights,
        "width": widths,
        "base": extent[0],
        "marker": marker,
    }


def _outline(rows: pd.DataFrame, scale: Scale, extent: list[float], look: marks.Look) -> Trace:
    """Draw one group's distribution, so that those of the others show through."""
    bars = _distribution(rows, scale, extent)
    if not scale.is_line:
        bars |= {"x": bars["x"] + 0.6 * look.offset, "width": 0.6 * look.thickness}
    return (
        bars | {"marker": {"color": look.color, "opacity": 0.25, "line": {"width": 0}}} | look.group
    )


def _joined(rows: pd.DataFrame, scale: Scale) -> Any:
    """Tell which points a line runs through."""
    return rows["value"].notna().to_numpy() & rows["estimate"].notna().to_numpy() & scale.is_ordered


def _band(rows: pd.DataFrame, x: Floats, scale: Scale, look: marks.Look) -> list[Trace]:
    if "lower" not in rows:
        return []
    lower, upper, centre = (rows[name].to_numpy() for name in ("lower", "upper", "estimate"))
    on = _joined(rows, scale) & scale.is_line & ("residual" not in rows)
    on &= on.sum() > 1
    outline = marks.line(
        np.append(x[on], x[on][::-1]), np.append(lower[on], upper[on][::-1]), look.color, width=0
    )
    apart = {
        "x": x[~on],
        "y": centre[~on],
        "mode": "markers",
        "marker": {"size": 1, "color": look.color},
    }
    apart["error_y"] = marks.whiskers(lower[~on], upper[~on], centre[~on], look.color)
    return [outline | {"fill": "toself", "fillcolor": look.color, "opacity": 0.18}, apart]


def _curve(rows: pd.DataFrame, x: Floats, scale: Scale, look: marks.Look) -> list[Trace]:
    y, on = rows["estimate"].to_numpy(), _joined(rows, scale)
    support = rows["support"].fillna(1).to_numpy() if "support" in rows else np.ones(len(rows))
    # A trace has one opacity, so the line's segments are dealt into five of them.
    fades = np.round(np.minimum(support[on][1:], support[on][:-1]) * 4) / 4
    traces = []
    for fade in np.unique(fades):
        ends = np.flatnonzero(fades == fade)
        points = np.union1d(ends, ends + 1)
        breaks = np.flatnonzero(~np.isin(points[:-1], ends)) + 1
        across, up = (np.insert(values[on][points], breaks, np.nan) for values in (x, y))
        traces.append(
            marks.line(across, up, look.color, look.dash, 3.6 if look.color == BOLD else 2.4)
            | {"opacity": _opacity(fade)}
        )
    details = rows[[name for name in _DETAILS if name in rows]].to_dict("records")
    texts = [
        hover(look.name, f"{variable} = {value_text(value)}", *own.items())
        for variable, value, own in zip(rows["variable"], rows["value"], details, strict=True)
    ]
    is_own = (
        rows["observed"].fillna(False).to_numpy(bool)
        if "observation" in rows
        else np.zeros(len(y), bool)
    )
    is_dot = ~on | (on.sum() <= _FEW_POINTS) | is_own
    marker = {"color": look.color, "size": np.where(is_own, 12, 7), "line": {"width": 0}}
    marker |= {
        "opacity": _opacity(support) * is_dot,
        "symbol": np.where(is_own, "diamond", "circle"),
    }
    return [*traces, {"x": x, "y": y, "mode": "markers", "marker": marker, "hovertext": texts}]


def _opacity(support: Any) -> Any:
    return 0.15 + 0.85 * support**1.5


def _laid_down(panel: Panel, scale: Scale, n_series: int) -> Panel:
    """Swap the axes, so that each level has a row."""
    swap = {"x": "y", "y": "x", "error_y": "error_x"}
    traces = [{swap.get(key, key): value for key, value in trace.items()} for trace in panel.traces]
    traces = [own | {"orientation": "h"} if own.get("type") == "bar" else own for own in traces]
    title = ", ".join(filter(None, [panel.x_title, panel.title]))
    height = max(24, 8 * n_series)
    return Panel(
        title, traces, panel.y_title, x=panel.y, rows=scale.levels, row_height=height, alone=True
    )
