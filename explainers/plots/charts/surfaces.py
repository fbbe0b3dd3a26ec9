"""Partial dependence on two variables, as a heat map."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.grids import grid
from explainers.plots.charts.hovers import hover_texts
from explainers.plots.layout.formatting import value_text, wrap
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.scales import Scale
from explainers.plots.layout.style import Style

#: A side with at most this many points is drawn as a line for each.
_MAX_LINES = 4


def as_lines(
    table: pd.DataFrame, kinds: Mapping[str, Any], style: Style
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Turn each surface that has a short side into curves ``along`` the other, by ``stratum``.

    Lines can have bands, and a heat map cannot. The kinds of the variables are returned anew.
    """
    kinds, parts = dict(kinds), []
    for key, rows in marks.split_by(table, ["variable"]):
        name = key["variable"]
        columns: dict[str, Any] = {"stratum": "all rows", "along": key["variable"]}
        if isinstance(sides := kinds[name], tuple):
            values = list(zip(*rows["value"], strict=True))
            counts = [len(set(map(value_text, side))) for side in values]
            short = int(counts[1] <= counts[0])
            if counts[short] <= _MAX_LINES:
                along, kinds[name] = sides[1 - short]
                strata = [f"{style.name(sides[short][0])} = {value_text(x)}" for x in values[short]]
                points = pd.Series(values[1 - short], rows.index, dtype=object)
                columns = {"stratum": strata, "along": along, "value": points}
        parts.append(rows.assign(**columns))
    return pd.concat(parts), kinds


def color_axis(quantity: str) -> dict[str, Any]:
    """Describe the colour scale that all of a figure's surfaces share."""
    bar = {"thickness": 12, "lenmode": "pixels", "len": 300, "y": 0, "yanchor": "bottom", "x": 1}
    title = {"text": "<br>".join(wrap(quantity, 34)[:2]), "side": "right", "font": {"size": 11}}
    bar |= {"title": title}
    return {"colorscale": "Viridis", "colorbar": bar | {"ypad": 40, "exponentformat": "e"}}


def surface_panels(table: pd.DataFrame, kinds: Mapping[str, Any], style: Style) -> list[Panel]:
    """Draw each surface of each model, output and group."""
    return [
        panel
        for key, rows in marks.split_by(table, ["variable"])
        for panel in _panels(rows.reset_index(drop=True), kinds[key["variable"]], style)
    ]


def _panels(table: pd.DataFrame, kinds: Any, style: Style) -> list[Panel]:
    is_first = table["output"].isin(table["output"].iloc[:1]).to_numpy()
    sides = []
    for (name, kind), values in zip(kinds, zip(*table["value"], strict=True), strict=True):
        scale = Scale(values, kind)
        scale.sort_by(compress(values, is_first), table["estimate"][is_first])
        sides.append((style.name(name), values, scale))
    # The variable with the longer level names goes on the y axis, where they fit.
    sides.sort(key=lambda side: sum(map(len, side[2].levels)))
    (x_name, x_values, x_scale), (y_name, y_values, y_scale) = sides
    places = [
        f"{x_name} = {value_text(a)}\n{y_name} = {value_text(b)}"
        for a, b in zip(x_values, y_values, strict=True)
    ]
    table = table.assign(x=x_scale.place(x_values), y=y_scale.place(y_values), place=places)
    labels, panels = np.empty(len(table), dtype=object), []
    for _, rows in marks.split_by(table, ["output"]):
        labels[rows.index] = hover_texts(
            rows, rows["place"], "estimate", style.quantity(rows), style
        )
    for cell, rows in grid(table, ["output", *marks.GROUPS, "label"], style):
        x, y = rows["x"].to_numpy(), rows["y"].to_numpy()
        (xs, column_of), (ys, row_of) = (np.unique(v, return_inverse=True) for v in (x, y))
        z, texts = np.full((len(ys), len(xs)), np.nan), np.empty((len(ys), len(xs)), object)
        z[row_of, column_of], texts[row_of, column_of] = rows["estimate"], labels[rows.index]
        cells = {"type": "heatmap", "x": xs, "y": ys, "z": z}
        cells |= {"coloraxis": "coloraxis", "hovertext": texts}
        shares = rows["share"].to_numpy()
        marker = {"color": "white", "opacity": 0.75, "line": {"width": 0.5, "color": "black"}}
        marker["size"] = (2 + 7 * np.sqrt(shares / (shares.max() or 1)))[shares > 0]
        dots = {"x": x[shares > 0], "y": y[shares > 0], "mode": "markers", "marker": marker}
        panel = Panel("", [cells, dots], x_name, y_name, x_scale.axis(), height=280, alone=True)
        panel.min_width = max(200, 14 * len(x_scale.levels))
        if y_scale.is_continuous:
            panel.y = y_scale.axis()
        else:
            panel.rows = [f"{y_name} = {level}" for level in y_scale.levels]
            # The colour bar needs this height too.
            panel.row_height = max(panel.row_height, panel.height // len(panel.rows))
        if x_scale.needs_rows:
            panel.x["ticktext"] = [str(number + 1) for number in range(len(x_scale.levels))]
            panel.x["tickfont"] = {"size": 9}
            panel.x_title += ": " + ", ".join(
                f"{i + 1} {level}" for i, level in enumerate(x_scale.levels)
            )
        panels.append(panel.at(cell))
    return panels
