"""Shapley interactions as a matrix: pairs below the diagonal, and variables alone on it."""

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.grids import grid
from explainers.plots.charts.hovers import hover_texts
from explainers.plots.charts.waterfalls import MAX_VARS
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import number
from explainers.plots.layout.panels import Panel, Trace
from explainers.plots.layout.style import DOWN, UP, Style

_NEAR_ZERO = "rgba(128,128,128,0.1)"
#: Cells near zero are translucent, so they recede on any background. Those with a number are not.
_SIZES = [[0, _NEAR_ZERO], [0.05, _NEAR_ZERO], [0.199, "#DCE8F5"], [1, "#6FA3D8"]]
_SIGNS = [[0, DOWN], [0.401, "#F3DCC0"], [0.475, _NEAR_ZERO], [0.525, _NEAR_ZERO]]
_SIGNS += [[0.599, "#C6E2E3"], [1, UP]]
_NUMBERED_FROM = 0.2


def pair_matrix_chart(method: str, table: pd.DataFrame, style: Style) -> Chart:
    """Draw mean absolute contributions, or for one observation the contributions themselves."""
    count = table["observation"].nunique()
    is_signed, what = count == 1, "contribution" if count == 1 else "mean absolute contribution"
    noise = 1e-12 * table[["baseline", "prediction"]].abs().to_numpy().max()
    values = table["contribution"] if is_signed else table["contribution"].abs()
    keys = [table[name] for name in ("label", "output", "members")]
    cells = values.groupby(keys, sort=False).mean().reset_index(name="size")
    cells["size"] = cells["size"].where(cells["size"].abs() > noise, 0.0)
    is_pair = cells["members"].map(len) == 2
    # The variables of the largest pairs are kept, and then those that do most alone.
    by_size = cells.iloc[np.lexsort((-cells["size"].abs(), ~is_pair | (cells["size"] == 0)))]
    names, most = list(dict.fromkeys(by_size["members"].explode())), style.max_vars or MAX_VARS
    shown, limit = names[:most], cells["size"][is_pair].abs().max()
    cells = cells[cells["members"].map(set(shown).issuperset)].reset_index(drop=True)
    texts = np.empty(len(cells), dtype=object)
    for _, rows in marks.split_by(cells, ["output"]):
        places = [
            " with ".join(map(style.name, members)) + " alone" * (len(members) == 1)
            for members in rows["members"]
        ]
        quantity = f"{what} to {style.quantity(rows)}"
        texts[rows.index] = hover_texts(rows, places, "size", quantity, style, signed=is_signed)
    panels = []
    for cell, rows in grid(cells.assign(hover=texts), ["output", "label"], style):
        if style.mixes_units(cells):
            own = marks.on_one_axis(cells, rows, style)
            limit = own["size"][own["members"].map(len) == 2].abs().max()
        panels.append(_panel(rows, shown, limit if limit > 0 else 1, is_signed, style).at(cell))
    notes = [
        f"A cell is the {what} of a pair to the {style.axis_title(table)}. The grey diagonal "
        "holds what each variable does alone."
    ]
    if len(names) > most:
        notes.append(
            f"The {most} of {len(names)} variables with the largest pairs are shown; max_vars "
            "sets how many."
        )
    about = marks.caption({"observation": table["observation"].iloc[0]})
    subject = f"{marks.subject(table, style)}, {about if is_signed else f'{count:,} observations'}"
    return Chart(method, subject, {"": panels}, style, notes=notes)


def _panel(rows: pd.DataFrame, shown: list[str], limit: float, signed: bool, style: Style) -> Panel:
    size = len(shown)
    values, hovers = np.full((size, size), np.nan), np.full((size, size), "", dtype=object)
    for members, value, hover in zip(rows["members"], rows["size"], rows["hover"], strict=True):
        x, y = sorted(shown.index(members[end]) for end in (0, -1))
        values[y, x], hovers[y, x] = value, hover
    is_alone = np.eye(size, dtype=bool)

    def cells(mask: np.ndarray, least: float, **look: object) -> Trace:
        z = np.where(mask, values, np.nan)
        numbers = [[number(v, 2, signed) if abs(v) >= least else "" for v in line] for line in z]
        trace = {"type": "heatmap", "z": z, "showscale": False, "xgap": 2, "ygap": 2}
        trace |= {"hoverongaps": False, "hovertext": np.where(mask, hovers, "")}
        return trace | {"text": numbers, "texttemplate": "%{text}"} | look

    # On the pairs' scale of colours, the variables alone would drown them out.
    traces = [
        cells(is_alone, 0, colorscale=[[0, "#D9D9D9"], [1, "#D9D9D9"]]),
        cells(
            ~is_alone,
            _NUMBERED_FROM * limit,
            colorscale=_SIGNS if signed else _SIZES,
            zmin=-limit if signed else 0,
            zmax=limit,
        ),
    ]
    x_axis = {"tickvals": list(range(size)), "ticktext": [str(i + 1) for i in range(size)]}
    return Panel(
        "",
        traces,
        "the other variable, by its number",
        x=x_axis | {"showgrid": False, "range": [-0.5, size - 0.5]},
        rows=[f"{style.name(name)} ({i + 1})" for i, name in enumerate(shown)],
        row_height=34,
        alone=True,
    )
