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
    facets = marks.varying(table, ["label", "output", "group"])
    for key, rows in marks.split_by(table, ["variable", *facets]):
        sides = [
            (style.name(name), values, Scale(values, kind))
            for (name, kind), values in zip(
                kinds[key.pop("variable")], zip(*rows["value"], strict=True), strict=True
            )
        ]
        # The variable with the longer level names goes on the y axis, where they fit.
        sides.sort(key=lambda side: sum(map(len, side[2].levels)))
        (x_name, x_values, x_scale), (y_name, y_values, y_scale) = sides
        x, y = x_scale.place(x_values), y_scale.place(y_values)
        (xs, column_of), (ys, row_of) = (np.unique(v, return_inverse=True) for v in (x, y))
        z, texts = np.full((len(ys), len(xs)), np.nan), np.empty((len(ys), len(xs)), object)
        z[row_of, column_of] = rows["estimate"]
        texts[row_of, column_of] = [
            hover(f"{x_name} = {value_text(a)}", f"{y_name} = {value_text(b)}", ("estimate", c))
            for a, b, c in zip(x_values, y_values, rows["estimate"], strict=True)
        ]
        cells = {"type": "heatmap", "x": xs, "y": ys, "z": z}
        cells |= {"coloraxis": "coloraxis", "hovertext": texts}
        shares = rows["share"].to_numpy()
        marker = {"color": "white", "opacity": 0.75, "line": {"width": 0.5, "color": "black"}}
        marker["size"] = (2 + 7 * np.sqrt(shares / (shares.max() or 1)))[shares > 0]
        dots = {"x": x[shares > 0], "y": y[shares > 0], "mode": "markers", "marker": marker}
        title = ", ".join(filter(None, [style.quantity(rows), marks.caption(key)]))
        panel = Panel(title, [cells, dots], x_name, y_name, x_scale.axis(), height=280, alone=True)
        if y_scale.is_continuous:
            panel.y = y_scale.axis()
        else:
            panel.rows = [f"{y_name} = {level}" for level in y_scale.levels]
        if x_scale.needs_rows:
            panel.x["ticktext"] = [str(number + 1) for number in range(len(x_scale.levels))]
            panel.x["tickfont"] = {"size": 9}
            panel.x_title += ": " + ", ".join(
                f"{i + 1} {level}" for i, level in enumerate(x_scale.levels)
            )
        panels.append(panel)
    return panels
