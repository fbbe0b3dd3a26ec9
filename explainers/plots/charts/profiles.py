"""Profiles: a panel for each variable, with the data's distribution beside it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from explainers.plots.charts import marks, profile_marks
from explainers.plots.charts.grids import grid
from explainers.plots.charts.hovers import hover_texts, percentages
from explainers.plots.charts.ice_curves import ICECurves
from explainers.plots.charts.profile_points import frequent_levels, without_outliers
from explainers.plots.charts.surfaces import as_lines, color_axis, surface_panels
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import round_step, step_text, value_text
from explainers.plots.layout.panels import Panel, Trace
from explainers.plots.layout.scales import Scale
from explainers.plots.layout.style import BOLD, Style

_SHARES = {"support": "support", "share of pairs": "weight", "share of rows": "share"}
_DETAILS = {
    "per unit": "per_unit",
    "observed": "observed_mean",
    "residual": "residual",
    "rows": "n",
}
_DETAILS |= {name: f"{column}_text" for name, column in _SHARES.items()}


@dataclass(frozen=True)
class ProfileDesign:
    """What a result declares about its profile chart."""

    title: str
    #: Goes before the name of the prediction on an axis: "change in ".
    prefix: str = ""
    #: The estimate is a change per unit. It is drawn for a round step, on an axis that has zero.
    is_slope: bool = False
    #: A diamond marks each observation's actual value: the rows where ``observed`` is true.
    marks_observations: bool = False
    #: Crosses mark the means in ``observed``, and ``lower`` to ``upper`` is drawn as whiskers.
    shows_observed_means: bool = False


def profile_chart(tables: Mapping[str, pd.DataFrame], style: Style, design: ProfileDesign) -> Chart:
    """Draw every variable of a profile result."""
    table, axes = tables["result"], tables["axes"]
    kinds = marks.axis_kinds(axes)
    shown, notes = list(table["variable"].unique()), list[str]()
    if style.max_vars and style.max_vars < len(shown):
        ranges = table.groupby(["variable", "label"], sort=False)["estimate"].agg(np.ptp)
        shown, notes = marks.largest(ranges.reset_index(), "estimate", "variable", style.max_vars)
        table = table[table["variable"].isin(shown)]
    ordered = axes[[kinds[name] != "unordered" for name in axes["variable"]]]
    table = without_outliers(table, ordered, style, design.marks_observations, notes)
    if style.max_vars:
        table = frequent_levels(table, kinds, style, design.marks_observations, notes)
    if any(isinstance(kinds[name], tuple) for name in shown) and len(table):
        table, kinds = as_lines(table, kinds, style)
    is_surface = np.array([isinstance(kinds[x], tuple) for x in table["variable"].tolist()], bool)
    lines, curves = table[~is_surface] if is_surface.any() else table, ICECurves(tables, style)
    strips = ["label"] * _have_own_rows(lines) + marks.varying(lines, marks.GROUPS)
    panels, legend = (
        _line_panels(lines, kinds, curves, strips, style, design) if len(lines) else ([], {})
    )
    if design.shows_observed_means:
        legend["observed"] = {"mode": "markers", "marker": profile_marks.CROSS}
        notes.append("Whiskers show where the observed mean should fall if the model is right.")
    chart = Chart(design.title, marks.subject(table, style), {"": panels}, style, 3, notes, legend)
    if len(lines):
        notes.append(
            f"Pale bars show where each {'model' if strips == ['label'] else 'group'}'s data lies."
            if strips
            else "Grey bars show where the data lies."
        )
    if profile_marks.has_hollow_dots(trace for panel in panels for trace in panel.traces):
        who = "the observation" if design.marks_observations else "many rows"
        notes.append(f"A hollow dot is a value that {who} could not plausibly take.")
    if is_surface.any():
        panels += surface_panels(table[is_surface], kinds, style)
        chart.layout = {"coloraxis": color_axis(style.axis_title(table))}
        notes.append("Dots on a surface show where the data lies.")
    return chart


def _have_own_rows(table: pd.DataFrame) -> bool:
    """Tell whether the data lies differently for different models."""
    if not marks.varying(table, ["label"]):
        return False
    # Another type of profile has another grid, and so other shares of the same data.
    names = ("type", "variable", "value", "observation", *marks.GROUPS)
    keys = (table[name].tolist() for name in names if name in table)
    first: dict[str, float] = {}
    points = zip(map(str, zip(*keys, strict=True)), table["share"].tolist(), strict=True)
    return any(abs(first.setdefault(key, share) - share) > 1e-9 for key, share in points)


def _line_panels(
    table: pd.DataFrame,
    kinds: Mapping[str, str],
    curves: ICECurves,
    strips: list[str],
    style: Style,
    design: ProfileDesign,
) -> tuple[list[Panel], dict[str, Trace]]:
    """Return the panels of single variables, and their legend."""
    others = ["label", *marks.GROUPS, "observation"]
    is_mixed = style.mixes_units(table)
    # Outputs share a panel only while nothing else needs the colours.
    needs_colors = marks.varying(table, others) or curves.are_drawn or design.shows_observed_means
    facets = marks.varying(table, ["output"]) if needs_colors or is_mixed else []
    series = marks.Series(table, others if facets else ["label", "output", *others[1:]], style)
    texts = {f"{c}_text": percentages(table[c], style) for c in _SHARES.values() if c in table}
    table = table.assign(
        **texts, **({"observed_mean": table["observed"]} if design.shows_observed_means else {})
    )
    table = marks.compact(table)
    quantity = style.axis_title(table)
    blocks, extents = [], defaultdict[object, list[float]](list)
    for key, rows in marks.split_by(table, ["variable"]):
        along = rows["along"].iloc[0] if "along" in rows else key["variable"]
        name, step, block = style.name(along), "", []
        scale = Scale(rows["value"], kinds[key["variable"]])
        if not scale.is_ordered:
            # The probabilities of all classes add up to one, so one class must set the order.
            first = rows[rows["output"].isin(rows["output"].iloc[:1])]
            scale.sort_by(first["value"], first["estimate"])
        if design.is_slope and scale.is_continuous:
            rows, step = _for_round_step(rows, scale)
        title = step and f"{name} {step}"
        for cell, points in grid(rows, facets, style, (title or name) if facets else ""):
            points = _with_hover(points, name, step, style, design)
            traces = _traces(points, scale, series, curves, strips, design)
            y_title = design.prefix + (style.quantity(points) if is_mixed else quantity)
            axis = (cell.title if is_mixed else "", "" if style.share_y else key["variable"])
            extents[axis] += _extent(points, curves, design)
            panel = Panel(title, traces, name + scale.unit, y_title, scale.axis(), min_width=170)
            block.append((panel, cell, axis))
        blocks.append((scale, block))
    panels, ranges = [], {axis: marks.padded(ends, 0.07, 0.1) for axis, ends in extents.items()}
    for scale, block in sorted(blocks, key=lambda pair: pair[0].needs_rows):
        for panel, cell, axis in block:
            panel.y = {"range": list(ranges[axis])}
            turned = _horizontal(panel, scale, len(series)) if scale.needs_rows else panel
            panels.append(turned.at(cell))
    if len(panels) == 1:
        panels[0].height = 300
    return panels, series.legend() | curves.legend


def _for_round_step(rows: pd.DataFrame, scale: Scale) -> tuple[pd.DataFrame, str]:
    """Turn slopes into changes for a step of about the input's spread, which can share an axis."""
    points = np.unique(scale.in_units(scale.place(rows["value"])))
    length = round_step(points.std())
    if np.diff(points).min(initial=1) >= 1:
        length = max(length, 1)
    numbers = {c: rows[c] * length for c in ("estimate", "lower", "upper") if c in rows}
    numbers["per_unit"] = rows["estimate"] if length != 1 else np.nan
    return rows.assign(**numbers), step_text(length, scale.unit_name)


def _extent(rows: pd.DataFrame, curves: ICECurves, design: ProfileDesign) -> list[float]:
    # Whiskers around observed means are left out: those of a small bin would squeeze the rest.
    names = ["observed"] if design.shows_observed_means else ["lower", "upper"]
    numbers = [rows[name].to_numpy(float) for name in ("estimate", *names) if name in rows]
    values = np.concatenate([*numbers, curves.values(rows), np.zeros(int(design.is_slope))])
    values = values[np.isfinite(values)]
    return [values.min(), values.max()] if len(values) else []


def _with_hover(
    rows: pd.DataFrame, name: str, step: str, style: Style, design: ProfileDesign
) -> pd.DataFrame:
    quantity = design.prefix + style.axis_title(rows) + (step and f" for {step}")
    texts = hover_texts(
        rows,
        [f"{name} = {value_text(value)}" for value in rows["value"].tolist()],
        "estimate",
        quantity,
        style,
        signed=design.is_slope,
        interval=("lower", "upper"),
        details=_DETAILS,
    )
    return rows.assign(hover=texts)


def _traces(
    rows: pd.DataFrame,
    scale: Scale,
    series: marks.Series,
    curves: ICECurves,
    strips: list[str],
    design: ProfileDesign,
) -> list[Trace]:
    split, by_group = series.split(rows), marks.varying(rows, strips)
    # The data's distribution is the same for all series that agree in the columns ``strips``.
    firsts: dict[str, tuple[marks.Look, pd.DataFrame]] = {}
    for look, points in split:
        firsts.setdefault(str([points[name].iloc[0] for name in by_group]), (look, points))
    # Large dots would hide the crosses and whiskers of observed means.
    traces, dot_size = [], 7 if design.shows_observed_means else 11
    for look, points in firsts.values():
        # An observation's actual value is added to the grid, but is no bin of the histogram.
        bins = points[points["share"] > 0] if design.marks_observations else points
        traces.append(profile_marks.histogram(bins, scale, look if by_group else None))
    for look, points in split:
        x = scale.place(points["value"]) + (
            0 if scale.is_continuous else look.offset * profile_marks.SPREAD
        )
        mean_look = replace(look, color=BOLD) if curves.legend and len(series) == 1 else look
        is_actual = np.zeros(len(points), bool)
        if design.marks_observations:
            is_actual = points["observed"].isin([True]).to_numpy(bool)
        own = [
            *curves.traces(points, scale, look),
            *profile_marks.intervals(points, x, scale, look, not design.shows_observed_means),
            *profile_marks.curve(points, x, scale, mean_look, is_actual, dot_size),
        ]
        traces += [look.group | trace for trace in own]
    if design.shows_observed_means:
        # Models that share their rows share the observed means too.
        distinct = {p["observed"].to_numpy().tobytes(): (look, p) for look, p in reversed(split)}
        for look, points in distinct.values():
            traces.append(profile_marks.crosses(points, scale, look if len(distinct) > 1 else None))
    return traces


def _horizontal(panel: Panel, scale: Scale, n_series: int) -> Panel:
    """Swap the axes, so that each level has a row, with a grid line that leads to its dots."""
    swap = {"x": "y", "y": "x", "error_y": "error_x"}
    traces = [{swap.get(key, key): value for key, value in trace.items()} for trace in panel.traces]
    traces = [t | {"orientation": "h"} if t.get("type") == "bar" else t for t in traces]
    turned = Panel(panel.x_title, traces, panel.y_title, x=panel.y, y={"showgrid": True})
    return replace(
        turned, rows=scale.levels, min_width=130, row_height=max(24, 6 + 13 * n_series), alone=True
    )
