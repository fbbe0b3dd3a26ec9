"""One observation's net interactions, as a matrix."""

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.waterfalls import MAX_VARS
from explainers.plots.layout.formatting import hover, number
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import DOWN, UP, Style

_DETAILS = ("net_effect", "joint_effect", "std_error", "selection_rate")
_SCALE = [[0, DOWN], [0.5, "#F2F2F2"], [1, UP]]


def effects_panels(effects: pd.DataFrame, style: Style) -> list[Panel]:
    """Draw a matrix for each model and output. Columns are numbered, as names may not fit."""
    effects = effects[effects["members"].map(len) <= 2]
    by_size = effects.iloc[np.argsort(-effects["net_effect"].abs().to_numpy(), kind="stable")]
    shown = list(dict.fromkeys(by_size["members"].explode()))[: style.max_vars or MAX_VARS]
    effects = effects[effects["members"].map(set(shown).issuperset)]
    limit, size, panels = effects["net_effect"].abs().max() or 1, len(shown), []
    for key, rows in marks.split_by(effects, marks.varying(effects, ["output", "label"])):
        values, texts = np.full((size, size), np.nan), np.full((size, size), "", dtype=object)
        frames = []
        for row in rows.to_dict("records"):
            x, y = sorted(shown.index(row["members"][end]) for end in (0, -1))
            details = ((name, row[name]) for name in _DETAILS if name in row)
            values[y, x] = row["net_effect"]
            texts[y, x] = hover(" with ".join(map(style.name, row["members"])), *details)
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
                marks.caption(key),
                [cells, marks.line(outline[:, 0], outline[:, 1], "#333333", width=2)],
                f"net effect on {style.quantity(rows)}",
                x=x_axis | {"showgrid": False, "range": [-0.5, size - 0.5]},
                rows=[f"{style.name(name)} ({i + 1})" for i, name in enumerate(shown)],
                row_height=34,
                alone=True,
            )
        )
    return panels
