"""Ratios between groups, against the band in which they count as alike."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.cutoffs import cutoffs_chart
from explainers.plots.charts.dots import dot_panel, extent
from explainers.plots.charts.metric_names import metric_name
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.style import UP, Style

_DETAILS = {"value": "value", "rows": "n", "verdict": "verdict"}


def fairness_chart(
    tables: Mapping[str, pd.DataFrame], options: Mapping[str, Any], style: Style
) -> Chart:
    """Draw a panel for each group, with a row for each metric; or each rate by cutoff."""
    table, privileged, epsilon = tables["result"], options["privileged"], options["epsilon"]
    column = options["protected"]
    subject = f"{marks.subject(table, style)}, for {style.name(column)}"
    if style.choose_kind(["ratios", "cutoffs"][: 1 + ("curves" in tables)], "ratios") == "cutoffs":
        return cutoffs_chart(tables["curves"], ["group"], subject, style)
    table = table[(table["group"] != privileged) & (table["metric"] != "mean_residual")]
    table = table.assign(name=table["metric"].map(metric_name))
    series, limits = (
        marks.Series(table, ["label"], style),
        extent(table, "ratio", epsilon, 1 / epsilon),
    )
    names, title, panels = (
        list(table["name"].unique()),
        f"ratio to {style.group_name(privileged, column)}",
        [],
    )
    sides, ends = (
        [epsilon, 1 / epsilon, 1 / epsilon, epsilon],
        [-0.5, -0.5, *[len(names) - 0.5] * 2],
    )
    band = marks.line(sides, ends, UP, width=0) | {
        "fill": "toself",
        "fillcolor": UP,
        "opacity": 0.15,
    }
    for key, rows in marks.split_by(table, [*marks.varying(table, ["stratum", "output"]), "group"]):
        shared: dict[str, Any] = {
            "reference": 1,
            "limits": limits,
            "names": names,
            "details": _DETAILS,
        }
        panels.append(dot_panel(rows, "ratio", title, series, style, **shared))
        panels[-1].title = marks.caption(
            key | {"group": style.group_name(key["group"], column)}, style
        )
        panels[-1].traces.insert(0, band)
    notes = [
        f"The band runs from {epsilon:g} to {1 / epsilon:.3g}. A ratio is outside it, or within "
        "it, only if its whole interval is."
    ]
    return Chart("Fairness", subject, {"": panels}, style, 2, notes, series.legend("markers"))
