"""Rates by cutoff."""

from collections.abc import Sequence

import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.hovers import hover_texts
from explainers.plots.charts.metric_names import metric_name
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import value_text
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import Style

_RATES = [-0.03, 1.03]


def cutoffs_chart(table: pd.DataFrame, lines: Sequence[str], subject: str, style: Style) -> Chart:
    """Draw a panel for each rate, with a line for each value of the columns ``lines``."""
    facets = marks.varying(table, [c for c in ("label", *marks.GROUPS, "output") if c not in lines])
    series, panels = marks.Series(table, lines, style), []
    table = _where_rates_change(table)
    limits = marks.padded(table["cutoff"], 0.02, 0.02)
    marked = table[table["in_use"].eq(True)] if "in_use" in table else table.iloc[:0]
    for key, rows in marks.split_by(table, [*facets, "metric"]):
        name, places = metric_name(key.pop("metric")), "cutoff " + rows["cutoff"].map(value_text)
        rows = rows.assign(hover=hover_texts(rows, places, "value", name, style))
        title = ", ".join(filter(None, [name, marks.caption(key, style)]))
        panel = Panel(
            title, [], "cutoff", "rate", {"range": limits, "nticks": 6}, {"range": _RATES}
        )
        for cutoff in rows.loc[rows.index.intersection(marked.index), "cutoff"].unique():
            panel.traces.append(marks.line([cutoff, cutoff], _RATES, dash="dot"))
        for look, own in series.split(rows):
            line = marks.line(
                own["cutoff"].to_numpy(), own["value"].to_numpy(), look.color, look.dash, 2
            )
            panel.traces.append(line | {"hovertext": own["hover"].tolist()} | look.group)
        panels.append(panel)
    notes = ["A row is given the class if its prediction reaches the cutoff."]
    notes += ["A dotted vertical line marks the cutoff in use."] * bool(len(marked))
    return Chart("Rates by cutoff", subject, {"": panels}, style, 3, notes, series.legend())


def _where_rates_change(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the cutoffs beyond those at which every row, and no row, is selected."""
    selected = table[table["metric"] == "selection_rate"].groupby("cutoff")["value"]
    lowest, highest = selected.min(), selected.max()
    first, last = lowest.index[lowest < 1].min(), highest.index[highest > 0].max()
    start, stop = lowest.index[lowest.index < first].max(), lowest.index[lowest.index > last].min()
    return table[~((table["cutoff"] < start) | (table["cutoff"] > stop))]
