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


def cutoffs_chart(table: pd.DataFrame, lines: Sequence[str], subject: str, style: Style) -> Chart:
    """Draw a panel for each rate, with a line for each value of the columns ``lines``."""
    facets = marks.varying(table, [c for c in ("label", *marks.GROUPS, "output") if c not in lines])
    series, panels = marks.Series(table, lines, style), []
    for key, rows in marks.split_by(table, [*facets, "metric"]):
        name, places = metric_name(key.pop("metric")), "cutoff " + rows["cutoff"].map(value_text)
        rows = rows.assign(hover=hover_texts(rows, places, "value", name, style))
        title = ", ".join(filter(None, [name, marks.caption(key, style)]))
        panel = Panel(title, [], "cutoff", "rate", y={"range": [-0.03, 1.03]})
        for look, own in series.split(rows):
            line = marks.line(
                own["cutoff"].to_numpy(), own["value"].to_numpy(), look.color, look.dash, 2
            )
            panel.traces.append(line | {"hovertext": own["hover"].tolist()} | look.group)
        panels.append(panel)
    notes = ["A row is given the class if its prediction reaches the cutoff."]
    return Chart("Rates by cutoff", subject, {"": panels}, style, 3, notes, series.legend())
