"""Performance: curves, metrics with their intervals, and the confusion matrix."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.cutoffs import cutoffs_chart
from explainers.plots.charts.dots import dot_panel
from explainers.plots.charts.grids import grid
from explainers.plots.charts.metric_names import headline, metric_name
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import escape, hover, number
from explainers.plots.layout.panels import Panel, Trace
from explainers.plots.layout.style import Style

_TITLES = {
    "roc": ("ROC", "false positive rate", "true positive rate"),
    "precision_recall": ("Precision and recall", "recall", "precision"),
    "calibration": ("Calibration", "mean predicted", "mean observed"),
    "residuals": ("Residuals", "absolute residual", "share of rows beyond"),
    "gains": ("Gains", "top share, by prediction", "share of the total found"),
    "lift": ("Lift", "top share, by prediction", "rate there / overall rate"),
}
_SHADES = [[0, "rgba(68,119,170,0.04)"], [1, "rgba(68,119,170,0.6)"]]


def performance_chart(tables: Mapping[str, pd.DataFrame], style: Style) -> Chart:
    """Draw the main curves, or the one ``kind`` of chart that was asked for."""
    curves, subject = tables["curves"], marks.subject(tables["curves"], style)
    present = [kind for kind in _TITLES if (curves["curve"] == kind).any()]
    others = ["metrics", *(name for name in ("confusion", "cutoffs") if name in tables)]
    kind = style.choose_kind([*present, *others], "")
    series = marks.Series(curves, ["label", "group"], style)
    if kind == "cutoffs":
        return cutoffs_chart(tables[kind], ["label", "group"], subject, style)
    if kind == "confusion":
        return Chart(
            "Confusion matrix", subject, {"": _confusion_panels(tables[kind], style)}, style
        )
    if kind == "metrics":
        panels = _metric_panels(tables["result"], series, style)
        return Chart("Performance", subject, {"": panels}, style, 3, legend=series.legend())
    second = "precision_recall" if "roc" in present else "residuals"
    kinds = [kind] if kind else [k for k in ("roc", second, "calibration") if k in present]
    panels = []
    for key, rows in marks.split_by(curves, marks.varying(curves, ["output"])):
        for name in kinds:
            panels.append(_curve_panel(rows[rows["curve"] == name], name, series))
            panels[-1].title = ", ".join(
                filter(None, [_TITLES[name][0], marks.caption(key, style)])
            )
    if len(panels) == 1:
        panels[0].height = 300
    elif not kind and "lower" in tables["result"]:
        # The curves seldom show whether a difference is chance, so the main metric leads them.
        (main,) = _metric_panels(headline(tables["result"]), series, style)
        panels.insert(0, replace(main, alone=True))
    return Chart("Performance", subject, {"": panels}, style, len(kinds), legend=series.legend())


def _curve_panel(points: pd.DataFrame, kind: str, series: marks.Series) -> Panel:
    _, x_title, y_title = _TITLES[kind]
    panel = Panel("", _by_chance(points, kind), x_title, y_title)
    lines = [
        (look, rows["x"].to_numpy(), rows["y"].to_numpy()) for look, rows in series.split(points)
    ]
    for look, x, y in lines:
        # Calibration has a few bins, between which another model has no value to show.
        shown = [line for line in lines if line[0] is look or kind != "calibration"]
        readings = [
            (other.name or y_title, y if other is look else np.interp(x, xs, ys, np.nan, np.nan))
            for other, xs, ys in shown
        ]
        heading = y_title * bool(look.name)
        texts = [
            hover((x_title, at), heading, *((name, values[i]) for name, values in readings))
            for i, at in enumerate(x)
        ]
        mode = {"mode": "lines+markers" if kind == "calibration" else "lines"}
        trace = marks.line(x, y, look.color, look.dash, 2) | mode | {"hovertext": texts}
        panel.traces.append(trace | look.group)
    return panel


def _by_chance(points: pd.DataFrame, kind: str) -> list[Trace]:
    """Draw the line of a model that guesses or, for calibration, of one that is right."""
    if kind == "residuals" or points.empty:
        return []
    if kind in ("lift", "precision_recall"):
        return [marks.line([0, 1], [points["y"].iloc[-1]] * 2, dash="dot")] * (
            "group" not in points
        )
    ends = marks.padded([*points["x"], *points["y"]], 0, 0)
    return [marks.line(ends, ends, dash="dot")]


def _metric_panels(table: pd.DataFrame, series: marks.Series, style: Style) -> list[Panel]:
    """Give each metric its own axis, with a row for each model, group and output."""
    keys = table[marks.varying(table, ["output", "group", "label"]) or ["label"]].to_dict("records")
    table, panels = table.assign(name=[marks.caption(key, style) for key in keys]), []
    for key, rows in marks.split_by(table, ["metric"]):
        panel = dot_panel(rows, "value", metric_name(key["metric"]), series, style)
        panels.append(replace(panel, title=panel.x_title, x_title=""))
    return panels


def _confusion_panels(table: pd.DataFrame, style: Style) -> list[Panel]:
    panels = []
    for cell, rows in grid(table, ["output", "group", "label"], style):
        names = [style.output_name(name) for name in rows["observed"].unique()]
        counts = rows["n"].to_numpy().reshape(len(names), len(names))
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        texts = [
            [
                hover(
                    f"observed {actual}",
                    f"predicted {chosen}",
                    ("rows", n),
                    ("share of the observed", share),
                )
                for chosen, n, share in zip(names, *line, strict=True)
            ]
            for actual, *line in zip(names, counts, shares, strict=True)
        ]
        cells = {"type": "heatmap", "z": shares, "zmin": 0, "zmax": 1, "colorscale": _SHADES}
        cells |= {"showscale": False, "xgap": 2, "ygap": 2, "hovertext": texts}
        ys, xs = np.divmod(np.arange(counts.size), len(names))
        numbers = {
            "x": xs,
            "y": ys,
            "mode": "text",
            "text": [number(n, style.digits) for n in counts.flat],
        }
        x_axis = {"tickvals": list(range(len(names))), "ticktext": list(map(escape, names))}
        x_axis |= {"showgrid": False, "range": [-0.5, len(names) - 0.5]}
        labels = [f"observed {name}" for name in names]
        panels.append(
            Panel("", [cells, numbers], "predicted", x=x_axis, rows=labels, row_height=44).at(cell)
        )
    return panels
