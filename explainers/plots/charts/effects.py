"""One observation's net interactions, as a matrix."""

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.grids import grid
from explainers.plots.charts.hovers import hover_texts, percentages
from explainers.plots.charts.pair_matrix import heat_map, matrix_of, matrix_panel
from explainers.plots.charts.waterfalls import MAX_VARS
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import DOWN, NEUTRAL, UP, Style

_DETAILS = {"joint effect": "joint_effect", "standard error": "std_error", "chosen in": "chosen"}
#: Cells near zero are translucent, so they recede on any background. Those with a number are not.
_NEAR_ZERO = "rgba(128,128,128,0.14)"
_SCALE = [[0, DOWN], [0.451, "#F3DCC0"], [0.49, _NEAR_ZERO], [0.51, _NEAR_ZERO]]
_SCALE += [[0.549, "#C6E2E3"], [1, UP]]
_FRAME = 0.46 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1], [np.nan] * 2])


def effects_panels(effects: pd.DataFrame, style: Style) -> list[Panel]:
    """Draw a matrix for each model and output."""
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
        cells = heat_map(*matrix_of(rows, "net_effect", shown), limit / 10, signed=True)
        cells |= {"colorscale": _SCALE, "zmin": -limit, "zmax": limit}
        frames = [
            _FRAME + sorted(shown.index(members[end]) for end in (0, -1))
            for members in rows["members"][rows["selected"].astype(bool)]
        ]
        x, y = np.vstack([np.empty((0, 2)), *frames]).T
        panel = matrix_panel([cells, marks.line(x, y, NEUTRAL, width=2.5)], shown, style)
        panel.min_width = 32 * size
        panels.append(panel.at(cell))
    return panels
