"""One observation's net interactions, as a matrix."""

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.grids import grid
from explainers.plots.charts.hovers import hover_texts, percentages
from explainers.plots.charts.waterfalls import MAX_VARS
from explainers.plots.layout.formatting import number
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import DOWN, NEUTRAL, UP, Style

_DETAILS = {"joint effect": "joint_effect", "standard error": "std_error", "chosen in": "chosen"}
#: Cells near zero are translucent, so they recede on any background. Those with a number are not.
_NEAR_ZERO = "rgba(128,128,128,0.14)"
_SCALE = [[0, DOWN], [0.451, "#F3DCC0"], [0.49, _NEAR_ZERO], [0.51, _NEAR_ZERO]]
_SCALE += [[0.549, "#C6E2E3"], [1, UP]]


def effects_panels(effects: pd.DataFrame, style: Style) -> list[Panel]:
    """Draw a matrix for each model and output. Columns are numbered, as names may not fit."""
    effects = effects[effects["members"].map(len) <= 2]
    by_size = effects.iloc[np.argsort(-effects["net_effect"].abs().to_numpy(), kind="stable")]
    shown = list(dict.fromkeys(by_size["members"].explode()))[: style.max_vars or MAX_VARS]
    effects = effects[effects["members"].map(set(shown).issuperset)]
    limit, size, panels = effects["net_effect"].abs().max() or 1, len(shown), []
    effects, labels = effects.reset_index(drop=True), np.empty(len(effects), dtype=object)
    if "selection_rate" in effects:
        effects["chosen"] = percentages(effects["selection_rate"], style)
    for _, rows in marks.split_by(effects, ["output"]):
        places = [" with ".join(map(style.name, members)) for members in rows["members"]]
        quantity = f"net effect on {style.quantity(rows)}"
        labels[rows.index] = hover_texts(
            rows, places, "net_effect", quantity, style, signed=True, details=_DETAILS
        )
    for cell, rows in grid(effects.assign(hover=labels), ["output", "label"], style):
        values, texts = np.full((size, size), np.nan), np.full((size, size), "", dtype=object)
        frames = []
        for row in rows.to_dict("records"):
            x, y = sorted(shown.index(row["members"][end]) for end in (0, -1))
            values[y, x], texts[y, x] = row["net_effect"], row["hover"]
            corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1], [np.nan] * 2])
            frames += [corners * 0.46 + [x, y]] * bool(row["selected"])
        # Only large effects get a number, so that they stand out.
        numbers = [
            [number(v, 2, True) if abs(v) >= limit / 10 else "" for v in line] for line in values
        ]
        cells = {"type": "heatmap", "z": values, "zmin": -limit, "zmax": limit}
        cells |= {"colorscale": _SCALE, "showscale": False, "xgap": 2, "ygap": 2}
        cells |= {"hoverongaps": False, "hovertext": texts}
        cells |= {"text": numbers, "texttemplate": "%{text}"}
        outline = np.vstack([np.empty((0, 2)), *frames])
        x_axis = {"tickvals": list(range(size)), "ticktext": [str(i + 1) for i in range(size)]}
        panels.append(
            Panel(
                "",
                [cells, marks.line(outline[:, 0], outline[:, 1], NEUTRAL, width=2.5)],
                "the other variable, by its number",
                x=x_axis | {"showgrid": False, "range": [-0.5, size - 0.5]},
                rows=[f"{style.name(name)} ({i + 1})" for i, name in enumerate(shown)],
                row_height=34,
                alone=True,
                min_width=32 * size,
            ).at(cell)
        )
    return panels
