"""Estimates as dots with their intervals: in named rows, or along an input."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.hovers import hover_texts
from explainers.plots.layout.formatting import value_text
from explainers.plots.layout.panels import Panel, Trace
from explainers.plots.layout.scales import Scale
from explainers.plots.layout.style import FAINT, Style

_ENDS = ("lower", "upper")


def extent(table: pd.DataFrame, column: str, *also: float) -> list[float]:
    """Return a range around the estimates and their intervals, short of a few very long ones."""
    values = np.concatenate([table[column].to_numpy(dtype=float), also])
    ends = table.reindex(columns=_ENDS).to_numpy(dtype=float)
    widths, (low, high) = (
        np.ptp(ends[np.isfinite(ends).all(axis=1)], axis=1),
        marks.padded(values, 0, 0),
    )
    reach = max(high - low, 2 * np.median(widths) if len(widths) else 0)
    return marks.padded([*values, *np.clip(ends, low - reach, high + reach).ravel()], 0.08, 0.08)


def _dots(
    rows: pd.DataFrame, column: str, look: marks.Look, limits: Sequence[float], side: str
) -> Trace:
    """Draw dots whose estimates lie along the axis ``side``. An endless whisker runs off it."""
    span, values = limits[1] - limits[0], rows[column].to_numpy(dtype=float)
    ends = (
        rows.reindex(columns=_ENDS).to_numpy(dtype=float).clip(limits[0] - span, limits[1] + span)
    )
    marker = {"color": look.color, "size": 8, "symbol": look.symbol}
    dots = {side: values, "mode": "markers", "marker": marker, "hovertext": rows["hover"].tolist()}
    return (
        dots
        | {f"error_{side}": marks.whiskers(ends[:, 0], ends[:, 1], values, look.color)}
        | look.group
    )


def dot_panel(
    table: pd.DataFrame,
    column: str,
    quantity: str,
    series: marks.Series,
    style: Style,
    *,
    reference: float | None = None,
    limits: Sequence[float] | None = None,
    names: Sequence[str] | None = None,
    details: Mapping[str, str] | None = None,
) -> Panel:
    """Draw ``column`` in a row for each ``name``, with a line at ``reference``."""
    names = list(table["name"].unique() if names is None else names)
    limits = limits or extent(table, column, *(() if reference is None else [reference]))
    texts = hover_texts(
        table, table["name"], column, quantity, style, interval=_ENDS, details=details
    )
    panel = Panel(x_title=quantity, x={"range": list(limits)}, rows=names)
    panel.traces += [] if reference is None else [marks.vertical_line(reference, len(names))]
    are_shared = table["name"].duplicated().any()
    panel.row_height = series.row_height if are_shared else panel.row_height
    for look, rows in series.split(table.assign(hover=texts)):
        y = pd.Index(names).get_indexer(rows["name"]) + look.offset * are_shared
        numbers = [style.number(value, signed=reference == 0) for value in rows[column]]
        panel.traces.append(_dots(rows, column, look, limits, "x") | {"y": y})
        panel.traces.append(marks.number_column(y, numbers) | look.group)
    return panel


def dots_along(
    table: pd.DataFrame,
    column: str,
    quantity: str,
    kind: Any,
    series: marks.Series,
    style: Style,
    *,
    reference: float,
    limits: Sequence[float],
    details: Mapping[str, str] | None = None,
    as_band: bool = False,
) -> Panel:
    """Draw ``column`` along the ``value`` of one variable, whose axis is of the given kind."""
    name, scale = style.name(table["variable"].iloc[0]), Scale(table["value"], kind)
    scale.sort_by(table["value"], table[column])
    texts = table["value"].map(value_text)
    if not scale.is_continuous:
        shared: dict[str, Any] = {
            "reference": reference,
            "limits": limits,
            "names": scale.levels,
            "details": details,
        }
        panel = dot_panel(table.assign(name=texts), column, quantity, series, style, **shared)
        panel.title, panel.alone = name, True
        return panel
    places = [f"{name} = {text}" for text in texts]
    texts = hover_texts(table, places, column, quantity, style, interval=_ENDS, details=details)
    panel = Panel("", [], name + scale.unit, quantity, scale.axis(), {"range": list(limits)})
    panel.traces.append(marks.line(panel.x["range"], [reference] * 2, FAINT, width=1.5))
    for look, rows in series.split(table.assign(hover=texts, x=scale.place(table["value"]))):
        rows = rows.sort_values("x")
        on_line = rows[rows["value"].notna()]
        line = marks.line(
            on_line["x"].to_numpy(), on_line[column].to_numpy(), look.color, look.dash, 2
        )
        dots = _dots(rows, column, look, limits, "y") | {"x": rows["x"].to_numpy()}
        if as_band and len(on_line) > 12:
            known = on_line.dropna(subset=_ENDS)
            outline = (
                np.append(known["x"], known["x"][::-1]),
                np.append(known["lower"], known["upper"][::-1]),
            )
            fill = {"fill": "toself", "fillcolor": look.color, "opacity": 0.18}
            panel.traces.append(marks.line(*outline, look.color, width=0) | fill | look.group)
            is_apart = rows["value"].isna().to_numpy()
            dots["marker"]["opacity"] = 1.0 * is_apart
            for length in ("array", "arrayminus"):
                dots["error_y"][length] = np.where(is_apart, dots["error_y"][length], np.nan)
        panel.traces += [line | look.group, dots]
    return panel
