"""Profiles: a panel for each variable, with the data's distribution at the bottom."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.cells import is_missing
from explainers.data.names import listing
from explainers.plots.charts import marks
from explainers.plots.charts.ice_curves import ICECurves
from explainers.plots.charts.surfaces import color_axis, surface_panels
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import hover, value_text
from explainers.plots.layout.panels import Panel, Trace
from explainers.plots.layout.scales import Scale
from explainers.plots.layout.style import BOLD, FAINT, NEUTRAL, Style

_DETAILS = ("estimate", "lower", "upper", "support", "residual", "weight", "share", "n")
#: The share of a panel's height that the data's distribution takes.
_HISTOGRAM_HEIGHT = 0.16
#: A line with at most this many points gets a dot at each.
_MAX_DOTS = 12
_CROSS = {"symbol": "x-thin", "size": 7, "line": {"width": 1.6, "color": NEUTRAL}}


@dataclass(frozen=True)
class ProfileDesign:
    """What a result declares about its profile chart."""

    title: str
    #: The estimate is a change per unit, so each panel has its own y range, which includes zero.
    is_slope: bool = False
    #: A diamond marks each observation's actual value: the rows where ``observed`` is true.
    marks_observations: bool = False
    #: Crosses mark the means in ``observed``, and ``lower`` to ``upper`` is drawn as whiskers.
    shows_observed_means: bool = False


def profile_chart(tables: Mapping[str, pd.DataFrame], style: Style, design: ProfileDesign) -> Chart:
    """Draw every variable of a profile result."""
    table, axes = tables["result"], tables["axes"]
    kinds = dict(zip(axes["variable"], axes["kind"], strict=True))
    shown, notes = list(table["variable"].unique()), list[str]()
    if style.max_vars and style.max_vars < len(shown):
        ranges = table.groupby(["variable", "label"], sort=False)["estimate"].agg(np.ptp)
        shown, notes = marks.largest(ranges.reset_index(), "estimate", "variable", style.max_vars)
    table = _without_outliers(table[table["variable"].isin(shown)], axes, style, design, notes)
    is_surface = table["variable"].map(lambda name: isinstance(kinds[name], tuple)).astype(bool)
    lines, curves = table[~is_surface], ICECurves(tables, style)
    # Outputs share a panel only while nothing else needs the colours.
    needs_colors = marks.varying(table, ["label", "group", "observation"]) or curves.are_drawn
    facets = marks.varying(table, ["output"]) if needs_colors or design.shows_observed_means else []
    series = marks.Series(
        table, [c for c in ("label", "output", "group", "observation") if c not in facets], style
    )
    panels = []
    for key, rows in marks.split_by(lines, ["variable", *facets]):
        scale = Scale(rows["value"], kinds[key["variable"]])
        y_range = _y_range(rows if design.is_slope else lines, curves, design)
        panel = _panel(rows, scale, series, curves, y_range, design)
        panel.x_title = style.name(key.pop("variable")) + scale.unit
        panel.y_title = "change per unit" if design.is_slope else style.quantity(rows)
        panel.title = marks.caption(key)
        panels.append(_horizontal(panel, scale, len(series)) if scale.needs_rows else panel)
    if len(panels) == 1:
        panels[0].height = 300
    panels.sort(key=lambda panel: panel.alone)
    legend = (series.legend() if len(lines) else {}) | curves.legend
    if design.shows_observed_means:
        legend["observed"] = {"mode": "markers", "marker": _CROSS}
        notes.append("Whiskers show where the observed mean should fall if the model is right.")
    chart = Chart(design.title, marks.subject(table, style), {"": panels}, style, 3, notes, legend)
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


def _without_outliers(
    table: pd.DataFrame, axes: pd.DataFrame, style: Style, design: ProfileDesign, notes: list[str]
) -> pd.DataFrame:
    """Leave out grid points so extreme that they would squeeze the rest, and add a note."""
    is_kept, trimmed = np.ones(len(table), dtype=bool), []
    for axis in axes.drop_duplicates("variable").itertuples():
        is_surface = isinstance(axis.kind, tuple)
        rows = np.flatnonzero(table["variable"] == axis.variable)
        for side, (low, high) in enumerate(axis.bulk if is_surface else [axis.bulk]):
            if low is None and high is None:
                continue
            values = [value[side] if is_surface else value for value in table["value"].iloc[rows]]
            if design.marks_observations:
                actual = list(compress(values, table["observed"].iloc[rows].fillna(False)))
                actual = [value for value in actual if not is_missing(value)]
                low = None if low is None else min([low, *actual])
                high = None if high is None else max([high, *actual])
            is_outlier = [
                not is_missing(x)
                and ((low is not None and x < low) or (high is not None and x > high))
                for x in values
            ]
            is_kept[rows[is_outlier]] = False
            if any(is_outlier):
                trimmed.append(style.name(axis.kind[side][0] if is_surface else axis.variable))
    if trimmed:
        notes.append(
            f"The few most extreme values of {listing(dict.fromkeys(trimmed), 4)} are in the "
            "table, but not drawn."
        )
    return table[is_kept]


def _y_range(rows: pd.DataFrame, curves: ICECurves, design: ProfileDesign) -> list[float]:
    # Whiskers around observed means are left out: those of a small bin would squeeze the rest.
    names = ["observed"] if design.shows_observed_means else ["lower", "upper"]
    numbers = [rows[name] for name in ("estimate", *names) if name in rows]
    numbers += [np.zeros(1)] if design.is_slope else []
    return marks.padded(np.concatenate([*numbers, curves.extent]), _HISTOGRAM_HEIGHT + 0.08, 0.12)


def _panel(
    rows: pd.DataFrame,
    scale: Scale,
    series: marks.Series,
    curves: ICECurves,
    extent: list[float],
    design: ProfileDesign,
) -> Panel:
    split, panel = series.split(rows), Panel(x=scale.axis(), y={"range": extent})
    # An observation's actual value is added to the grid, but is no bin of the histogram.
    bins = [(look, p[p["share"] > 0] if design.marks_observations else p) for look, p in split]
    if "group" in rows and rows["group"].nunique() > 1:
        for look, points in bins:
            if rows["label"].iloc[0] in points["label"].array:
                panel.traces.append(_group_histogram(points, scale, extent, look))
    else:
        panel.traces.append(_histogram(bins[0][1], scale, extent))
    for look, points in split:
        x = scale.place(points["value"]) + (0 if scale.is_continuous else look.offset * 0.6)
        mean_look = replace(look, color=BOLD) if curves.legend and len(series) == 1 else look
        traces = [
            *curves.traces(points, scale, look),
            *_intervals(points, x, scale, look, as_band=not design.shows_observed_means),
            *_curve(points, x, scale, mean_look, design),
        ]
        panel.traces += [look.group | trace for trace in traces]
    if "support" in rows and len(split) == 1 and len(rows) <= 5 and not scale.needs_rows:
        low = rows[rows["support"] < 0.95]
        texts = [f"{share:.0%}" + " support" * (len(rows) <= 2) for share in low["support"]]
        places = scale.place(low["value"])
        sides = np.where(places < np.mean(panel.x["range"]), "top right", "top left")
        labels = marks.value_labels(places, low["estimate"], texts)
        panel.traces.append(labels | {"textposition": sides})
    if design.shows_observed_means:
        values, means = split[0][1]["value"], split[0][1]["observed"].to_numpy()
        texts = [hover(value_text(v), ("observed", y)) for v, y in zip(values, means, strict=True)]
        crosses = {"x": scale.place(values), "y": means, "mode": "markers", "marker": _CROSS}
        panel.traces.append(crosses | {"hovertext": texts})
    return panel


def _histogram(rows: pd.DataFrame, scale: Scale, extent: list[float]) -> Trace:
    centres, widths = scale.cells(scale.place(rows["value"]))
    # The square root keeps thin tails visible beside a spike.
    heights = np.sqrt(rows["share"].to_numpy() / np.where(widths > 0, widths, np.inf))
    heights *= 0.75 * _HISTOGRAM_HEIGHT * (extent[1] - extent[0]) / (heights.max(initial=0) or 1)
    marker = {"color": FAINT, "line": {"width": 0}}
    bars = {"type": "bar", "x": centres, "y": heights, "width": widths}
    return bars | {"base": extent[0], "marker": marker}


def _group_histogram(
    rows: pd.DataFrame, scale: Scale, extent: list[float], look: marks.Look
) -> Trace:
    """Draw one group's distribution, so that those of the others show through."""
    bars = _histogram(rows, scale, extent)
    if not scale.is_continuous:
        bars |= {"x": bars["x"] + 0.6 * look.offset, "width": 0.6 * look.thickness}
    marker = {"color": look.color, "opacity": 0.25, "line": {"width": 0}}
    return bars | {"marker": marker} | look.group


def _is_on_line(rows: pd.DataFrame, scale: Scale) -> Any:
    """Tell which points a line runs through."""
    return rows["value"].notna().to_numpy() & rows["estimate"].notna().to_numpy() & scale.is_ordered


def _intervals(
    rows: pd.DataFrame, x: Floats, scale: Scale, look: marks.Look, as_band: bool
) -> list[Trace]:
    """Draw a confidence band along the line, and whiskers at the points that it does not cover."""
    if "lower" not in rows:
        return []
    lower, upper, centre = (rows[name].to_numpy() for name in ("lower", "upper", "estimate"))
    on = _is_on_line(rows, scale) & scale.is_continuous & as_band
    on &= on.sum() > 1
    outline = np.append(x[on], x[on][::-1]), np.append(lower[on], upper[on][::-1])
    band = marks.line(*outline, look.color, width=0)
    marker = {"size": 1, "color": look.color}
    whiskers = {"x": x[~on], "y": centre[~on], "mode": "markers", "marker": marker}
    whiskers["error_y"] = marks.whiskers(lower[~on], upper[~on], centre[~on], look.color)
    return [band | {"fill": "toself", "fillcolor": look.color, "opacity": 0.18}, whiskers]


def _curve(
    rows: pd.DataFrame, x: Floats, scale: Scale, look: marks.Look, design: ProfileDesign
) -> list[Trace]:
    y, on_line = rows["estimate"].to_numpy(), _is_on_line(rows, scale)
    support = rows["support"].fillna(1).to_numpy() if "support" in rows else np.ones(len(rows))
    # A trace has one opacity, so the line's segments are grouped into five traces by support.
    fades = np.round(np.minimum(support[on_line][1:], support[on_line][:-1]) * 4) / 4
    traces = []
    for fade in np.unique(fades):
        ends = np.flatnonzero(fades == fade)
        points = np.union1d(ends, ends + 1)
        breaks = np.flatnonzero(~np.isin(points[:-1], ends)) + 1
        xs, ys = (np.insert(values[on_line][points], breaks, np.nan) for values in (x, y))
        traces.append(
            marks.line(xs, ys, look.color, look.dash, 3.6 if look.color == BOLD else 2.4)
            | {"opacity": _opacity(fade)}
        )
    details = rows[[name for name in _DETAILS if name in rows]].to_dict("records")
    texts = [
        hover(look.name, f"{variable} = {value_text(value)}", *numbers.items())
        for variable, value, numbers in zip(rows["variable"], rows["value"], details, strict=True)
    ]
    is_actual = np.zeros(len(y), bool)
    if design.marks_observations:
        is_actual = rows["observed"].fillna(False).to_numpy(bool)
    is_dot = ~on_line | (on_line.sum() <= _MAX_DOTS) | is_actual
    marker = {"color": look.color, "size": np.where(is_actual, 12, 7), "line": {"width": 0}}
    marker["opacity"] = _opacity(support) * is_dot
    marker["symbol"] = np.where(is_actual, "diamond", "circle")
    return [*traces, {"x": x, "y": y, "mode": "markers", "marker": marker, "hovertext": texts}]


def _opacity(support: Any) -> Any:
    return 0.15 + 0.85 * support**1.5


def _horizontal(panel: Panel, scale: Scale, n_series: int) -> Panel:
    """Swap the axes, so that each level has a row."""
    swap = {"x": "y", "y": "x", "error_y": "error_x"}
    traces = [{swap.get(key, key): value for key, value in trace.items()} for trace in panel.traces]
    traces = [t | {"orientation": "h"} if t.get("type") == "bar" else t for t in traces]
    title = ", ".join(filter(None, [panel.x_title, panel.title]))
    height = max(24, 8 * n_series)
    return Panel(
        title, traces, panel.y_title, x=panel.y, rows=scale.levels, row_height=height, alone=True
    )
