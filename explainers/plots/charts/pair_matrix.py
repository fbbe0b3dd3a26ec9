"""Shapley interactions as a matrix: pairs below the diagonal, and variables alone on it."""

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Objects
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
            f"The {most} of {len(names)} variables with the largest pairs are shown. In Python, "
            "max_vars sets how many."
        )
    about = marks.caption({"observation": table["observation"].iloc[0]})
    subject = f"{marks.subject(table, style)}, {about if is_signed else f'{count:,} observations'}"
    return Chart(method, subject, {"": panels}, style, notes=notes)


def _panel(rows: pd.DataFrame, shown: list[str], limit: float, signed: bool, style: Style) -> Panel:
    values, hovers = matrix_of(rows, "size", shown)
    is_alone = np.eye(len(shown), dtype=bool)
    alone, pairs = (
        heat_map(np.where(mask, values, np.nan), np.where(mask, hovers, ""), least, signed)
        for mask, least in ((is_alone, 0), (~is_alone, _NUMBERED_FROM * limit))
    )
    # On the pairs' scale of colours, the variables alone would drown them out.
    alone["colorscale"] = [[0, "#D9D9D9"], [1, "#D9D9D9"]]
    pairs |= {
        "colorscale": _SIGNS if signed else _SIZES,
        "zmin": -limit if signed else 0,
        "zmax": limit,
    }
    return matrix_panel([alone, pairs], shown, style)


def matrix_of(rows: pd.DataFrame, column: str, shown: list[str]) -> tuple[Floats, Objects]:
    """Put a column, and ``hover``, in the lower triangle by each row's one or two ``members``."""
    shape = (len(shown), len(shown))
    values, hovers = np.full(shape, np.nan), np.full(shape, "", dtype=object)
    for members, value, hover in zip(rows["members"], rows[column], rows["hover"], strict=True):
        x, y = sorted(shown.index(members[end]) for end in (0, -1))
        values[y, x], hovers[y, x] = value, hover
    return values, hovers


def heat_map(values: Floats, hovers: Objects, least: float, signed: bool) -> Trace:
    """Draw cells. Only those of the size ``least`` get a number, so that they stand out."""
    numbers = [[number(v, 2, signed) if abs(v) >= least else "" for v in line] for line in values]
    trace = {"type": "heatmap", "z": values, "showscale": False, "xgap": 2, "ygap": 2}
    trace |= {"hoverongaps": False, "hovertext": hovers}
    return trace | {"text": numbers, "texttemplate": "%{text}"}


def matrix_panel(traces: list[Trace], shown: list[str], style: Style) -> Panel:
    """Name a matrix's rows. Its columns are numbered, as names may not fit."""
    size = len(shown)
    x = {"tickvals": list(range(size)), "ticktext": [str(i + 1) for i in range(size)]}
    x_axis = x | {"showgrid": False, "range": [-0.5, size - 0.5]}
    rows = [f"{style.name(name)} ({i + 1})" for i, name in enumerate(shown)]
    title = "the other variable, by its number"
    return Panel("", traces, title, x=x_axis, rows=rows, row_height=34, alone=True)
