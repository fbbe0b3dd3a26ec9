"""Figures and tables as the JSON that a page's scripts read when they need it."""

import json
import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from explainers.data.cells import EXACT_INTEGERS, is_missing
from explainers.data.names import plain
from explainers.plots.html.document import Table
from explainers.plots.layout.chart import NARROW, WIDE, Chart
from explainers.plots.layout.formatting import value_text

_USUAL_HEIGHT = 450


def script_json(value: Any) -> str:
    """Write compact JSON in which no text can end the script element that holds it."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c").replace("\\u003cbr>", "<br>")


def plain_json(value: Any) -> Any:
    """Turn the arrays and dates that plotly takes into lists and text."""
    from plotly.io.json import to_json_plotly

    return json.loads(to_json_plotly(value))


@dataclass(frozen=True)
class FigurePayload:
    """A figure's JSON, and the room to keep for it until it is drawn."""

    json: str
    wide_height: int
    narrow_height: int


def figure_payload(figure: Any) -> FigurePayload:
    """Describe a `Chart`, or a user's plotly figure."""
    spec = plain_json(_chart_spec(figure) if isinstance(figure, Chart) else _figure_spec(figure))
    wide = spec["layout"]
    spec["narrow"] = {key: part for key, part in spec["narrow"].items() if part != wide.get(key)}
    heights = wide["height"], (wide | spec["narrow"])["height"]
    return FigurePayload(script_json(spec), *map(round, heights))


def _chart_spec(chart: Chart) -> dict[str, Any]:
    # A phone gets a layout of its own, since plotly does not rearrange panels. The title and the
    # notes are the page's text, which can be searched, selected and read aloud.
    wide, narrow = (chart.laid_out(width, (), titled=False) for width in (WIDE, NARROW))
    return {"data": chart.traces(), "layout": wide, "narrow": narrow}


def _figure_spec(figure: Any) -> dict[str, Any]:
    import plotly.graph_objects as go

    spec: dict[str, Any] = figure.to_plotly_json()
    layout = {"height": _USUAL_HEIGHT} | spec["layout"]
    # plotly gives every figure a template. Only one that was chosen is kept from the page's.
    if figure.layout.template == go.Figure().layout.template:
        layout.pop("template", None)
    return spec | {"layout": layout, "narrow": {}}


def table_payload(table: Table) -> str:
    """Describe a table by columns, at full precision."""
    spec = {"columns": _columns(table.frame, table)}
    if table.download is not None:
        spec["download"] = _columns(table.download, table)
    return script_json(spec)


def _columns(frame: pd.DataFrame, table: Table) -> list[dict[str, Any]]:
    columns = []
    for name, values in frame.items():
        cells = list(map(_cell, _as_written(values)))
        column = {"name": value_text(name), "rounded": name in table.estimates}
        # Labels repeat, and so are stored once each. 1 and "1" stay apart as keys.
        levels = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        if 2 * len(levels) < len(cells):
            column["levels"], cells = list(levels), [levels[cell] for cell in cells]
        columns.append(column | {"cells": cells})
    return columns


def _as_written(values: pd.Series) -> list[Any]:
    """Keep a single-precision 0.1 from becoming 0.10000000149."""
    is_single = values.dtype in ("float32", "float16")
    return [float(str(x)) for x in values.to_numpy()] if is_single else list(values.tolist())


def _cell(cell: Any) -> float | str | None:
    """Keep a number that JavaScript holds exactly as a number, and make all else text."""
    cell = cell if (kind := type(cell)) is float or kind is str else plain(cell)
    if type(cell) is str or (type(cell) is float and math.isfinite(cell)):
        return cell
    if is_missing(cell):
        return None
    return cell if type(cell) is int and abs(cell) < EXACT_INTEGERS else value_text(cell)
