"""Charts and their tables as one HTML file that needs no network."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from explainers.data.cells import is_missing
from explainers.data.files import write_file
from explainers.plots.layout.chart import NARROW, WIDE, Chart
from explainers.plots.layout.formatting import number, value_text
from explainers.plots.layout.style import Style

_TABLE_ROWS = 300


@dataclass(frozen=True)
class View:
    """One choice in a section's selector."""

    name: Any
    chart: Chart | None
    table: pd.DataFrame


@dataclass(frozen=True)
class Section:
    """One result on a page; ``selects`` names the column that its selector goes over."""

    title: str
    guide: str
    notes: Sequence[str]
    views: Sequence[View]
    selects: str | None = None


def write_page(
    path: str | os.PathLike[str], title: str, sections: Sequence[Section], lead: Sequence[str] = ()
) -> Path:
    """Write the sections as one page, with the sentences of ``lead`` under its title."""
    return write_file(path, _render(title, sections, lead))


def _render(title: str, sections: Sequence[Section], lead: Sequence[str]) -> str:
    import jinja2
    from plotly.io.json import to_json_plotly
    from plotly.offline import get_plotlyjs

    charts = [view.chart for section in sections for view in section.views if view.chart]
    template = (charts[0].style if charts else Style()).resolved_template()

    def as_json(chart: Chart) -> str:
        # A phone gets a layout of its own, since plotly does not rearrange panels.
        layouts = {
            "wide": chart.laid_out(WIDE, chart.notes),
            "narrow": chart.laid_out(NARROW, chart.notes),
        }
        return str(to_json_plotly({"data": chart.traces(), **layouts}))

    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader("explainers.plots.html"), autoescape=True
    )
    # to_json_plotly escapes <, > and /, so no text can end the script that holds it.
    jinja.filters |= {"as_json": as_json, "as_cells": _cells, "value_text": value_text}
    return jinja.get_template("page.jinja").render(
        title=title,
        lead=lead,
        sections=sections,
        template=to_json_plotly(template.to_plotly_json()),
        background=template.layout.paper_bgcolor or "white",
        ink=template.layout.font.color or "#222222",
        plotly=get_plotlyjs(),
        wide=WIDE,
        table_rows=_TABLE_ROWS,
    )


def _cells(table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """Return the header and the first rows as text."""
    table = table.drop(columns=["type", "members"], errors="ignore").head(_TABLE_ROWS)

    def text(name: str, cell: Any) -> str:
        is_data_value = name in ("value", "output", "group", "observation")
        if isinstance(cell, float) and not is_data_value:
            return number(cell, 4)
        return "" if is_missing(cell) and not is_data_value else value_text(cell)

    rows = [list(map(text, table.columns, row)) for row in table.itertuples(index=False)]
    return list(table.columns), rows
