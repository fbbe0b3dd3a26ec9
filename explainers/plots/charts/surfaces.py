"""Partial dependence on two variables, as a heat map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.layout.formatting import hover, value_text
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.scales import Scale
from explainers.plots.layout.style import Style


def color_axis() -> dict[str, Any]:
    """Describe the colour scale that all of a figure's surfaces share."""
    bar = {"thickness": 12, "lenmode": "pixels", "len": 200, "y": 0, "yanchor": "bottom", "x": 1}
    return {"colorscale": "Viridis", "colorbar": bar | {"ypad": 40, "exponentformat": "e"}}


def surface_panels(table: pd.DataFrame, kinds: Mapping[str, Any], style: Style) -> list[Panel]:
    """Draw each surface of each model, output and group."""
    panels = []
    for key, rows in marks.parts(
        table, ["variable", *marks.varying(table, ["label", "output", "group"])]
    ):
        sides = [
            (style.name(name), values, Scale(values, kind))
            for (name, kind), values in zip(
                kinds[key.pop("variable")], zip(*rows["value"], strict=True), strict=True
            )
        ]
        # Levels read best as rows.
        sides.sort(key=lambda side: sum(map(len, side[2].levels)))
        (x_name, x_values, x_scale), (y_name, y_values, y_scale) = sides
        x, y = x_scale.place(x_values), y_scale.place(y_values)
        (columns, across), (lines, down) = (np.unique(v, return_inverse=True) for v in (x, y))
        z, texts = (
            np.full((len(lines), len(columns)), np.nan),
            np.empty((len(lines), len(columns)), object),
        )
        z[down, across] = rows["estimate"]
        texts[down, across] = [
            hover(
                f"{x_name} = {value_text(a)}", f"{y_name} = {value_text(b)}", ("estimate", estimate)
            )
            for a, b, estimate in zip(x_values, y_values, rows["estimate"], strict=True)
        ]
        cells = {
            "type": "heatmap",
            "x": columns,
            "y": lines,
            "z": z,
            "coloraxis": "coloraxis",
            "hovertext": texts,
        }
        shares = rows["share"].to_numpy()
        marker = {"color": "white", "opacity": 0.75, "line": {"width": 0.5, "color": "black"}}
        marker["size"] = (2 + 7 * np.sqrt(shares / (shares.max() or 1)))[shares > 0]
        dots = {"x": x[shares > 0], "y": y[shares > 0], "mode": "markers", "marker": marker}
        title = ", ".join(filter(None, [style.quantity(rows), marks.caption(key)]))
        panel = Panel(title, [cells, dots], x_name, y_name, x_scale.axis(), height=280, alone=True)
        if y_scale.is_line:
            panel.y = y_scale.axis()
        else:
            panel.rows = [f"{y_name} = {level}" for level in y_scale.levels]
        if x_scale.lies_down:
            panel.x["ticktext"] = [str(number + 1) for number in range(len(x_scale.levels))]
            panel.x["tickfont"] = {"size": 9}
            panel.x_title += ": " + ", ".join(
                f"{i + 1} {level}" for i, level in enumerate(x_scale.levels)
            )
        panels.append(panel)
    return panels
