"""The chart of average predictive comparisons (APC)."""

from typing import Any

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.rankings import MAX_VARS
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import hover
from explainers.plots.layout.panels import Panel, Trace
from explainers.plots.layout.style import Style
from explainers.stats.neighbors import LOW_OVERLAP

_DETAILS = ["apc", "std_error", "apc_absolute"]
_DETAILS += ["impact", "impact_absolute", "impact_rms", "overlap"]
_HOW_TO_READ = (
    "Bar: mean absolute change. Dot: mean signed change, with its interval. "
    "Number: the signed change in the unit that the row names."
)


def apc_chart(table: pd.DataFrame, style: Style) -> Chart:
    """Rank inputs by absolute impact, with the signed impact and the per-unit value on each bar."""
    names = [
        style.name(variable) + (f"\n({unit})" if unit else "")
        for variable, unit in zip(table["variable"], table["unit"], strict=True)
    ]
    low_overlap = table["overlap"] < LOW_OVERLAP
    unsupported = low_overlap.groupby(table["variable"]).transform("all")
    names = [name + "\nnot supported" * flag for name, flag in zip(names, unsupported, strict=True)]
    table = table.assign(name=names, opacity=np.where(low_overlap, 0.3, 1.0))
    shown, notes = marks.largest(table, "impact_absolute", "name", style.max_vars or MAX_VARS)
    table = table[table["name"].isin(shown)]
    by_group = "group" in table and len(style.labels) > 1
    series = marks.Series(table, ["label"] if by_group else ["label", "group"], style)
    extent = [0, *table["impact_absolute"], *table["impact_lower"], *table["impact_upper"]]
    panels = []
    facets = marks.varying(table, ["output", "group"] if by_group else ["output"])
    for key, panel_rows in marks.split_by(table, facets):
        panel = Panel(marks.caption(key), [marks.vertical_line(0, len(shown))], rows=shown)
        panel.x_title = f"change in {style.quantity(panel_rows)}"
        panel.row_height = series.row_height
        panel.x = marks.room_for_numbers(extent, style)
        for look, rows in series.split(panel_rows):
            y = pd.Index(shown).get_indexer(rows["name"]) + look.offset
            panel.traces += [trace | look.group for trace in _marks(rows, y, look, style)]
        panels.append(panel)
    subject, legend = marks.subject(table, style), series.legend("markers")
    title, notes = "Average predictive comparisons", [_HOW_TO_READ, *notes]
    return Chart(title, subject, {"": panels}, style, notes=notes, legend=legend)


def _marks(rows: pd.DataFrame, y: Any, look: marks.Look, style: Style) -> list[Trace]:
    texts = [
        hover(look.name, row["name"].replace("\n", " "), *((name, row[name]) for name in _DETAILS))
        for row in rows.to_dict("records")
    ]
    size, impact = rows["impact_absolute"].to_numpy(), rows["impact"].to_numpy()
    dots = {"x": impact, "y": y, "mode": "markers", "hovertext": texts}
    dots["marker"] = {"color": look.color, "size": 8, "opacity": rows["opacity"].to_numpy()}
    dots["error_x"] = marks.whiskers(rows["impact_lower"], rows["impact_upper"], impact, look.color)
    bars = marks.bars(y, size, look.thickness * 0.9, look.color, hovertext=texts)
    bars["marker"]["opacity"] = 0.35 * rows["opacity"].to_numpy()
    ends = np.fmax(np.fmax(size, rows["impact_upper"].to_numpy()), 0)
    numbers = ["\N{NO-BREAK SPACE}" + style.number(value, signed=True) for value in rows["apc"]]
    return [bars, dots, marks.value_labels(ends, y, numbers)]
