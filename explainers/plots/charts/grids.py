"""Splitting a table into a grid of panels, whose lines and columns each mean one thing."""

from collections.abc import Sequence

import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.layout.panels import Cell
from explainers.plots.layout.style import Style


def grid(
    table: pd.DataFrame, facets: Sequence[str], style: Style, heading: str = ""
) -> list[tuple[Cell, pd.DataFrame]]:
    """Return each panel's place and rows, line by line. `Panel.at` takes the place.

    Of the ``facets`` that vary, the one with the fewest values goes across, or the last of such
    equals. The others go down, and are named in each line's heading, after ``heading``.
    """
    down = marks.varying(table, facets)
    counts = {name: table[name].nunique(dropna=False) for name in reversed(down)}
    across = sorted(counts, key=counts.__getitem__)[:1]
    down = [name for name in down if name not in across]
    columns = marks.keys_of(table, across)
    cells = []
    for line_key, line in marks.split_by(table, down):
        text = ", ".join(filter(None, [heading, marks.caption(line_key, style)]))
        parts = [
            (Cell(text, marks.caption(key, style), columns.index(key), len(columns)), rows)
            for key, rows in marks.split_by(line, across)
        ]
        cells += sorted(parts, key=lambda part: part[0].column)
    return cells
