"""Actual over expected, along columns of the data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.dots import dots_along, extent
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.style import Style

_COLUMN = "actual_over_expected"
_DETAILS = {"actual": "actual", "expected": "expected", "exposure": "exposure", "rows": "n"}


def actual_over_expected_chart(tables: Mapping[str, pd.DataFrame], style: Style) -> Chart:
    """Draw each bin's ratio, with whiskers that reach 1 where the model may be right."""
    table, kinds = tables["result"], marks.axis_kinds(tables["axes"])
    if table[_COLUMN].isna().all():
        raise ValueError("Actual over expected needs positive predictions. Use kind='means'.")
    # The range that is expected around 1 is moved to the ratio, so that it reads as an interval.
    above, below = ((table[end] / table["estimate"] - 1) for end in ("upper", "lower"))
    table = table.assign(lower=(table[_COLUMN] - above).clip(lower=0), upper=table[_COLUMN] - below)
    shown, notes = list(table["variable"].unique()), list[str]()
    if style.max_vars:
        gaps = table.assign(gap=(table[_COLUMN] - 1) * table["share"])
        shown, notes = marks.largest(gaps, "gap", "variable", style.max_vars)
    table = table[table["variable"].isin(shown)]
    series, panels = marks.Series(table, ["label", "group", "output"], style), []
    for key, rows in marks.split_by(table, ["variable"]):
        limits = extent(table if style.share_y else rows, _COLUMN, 1)
        kind, what = kinds[key["variable"]], "actual over expected"
        shared: dict[str, Any] = {"reference": 1, "limits": limits, "details": _DETAILS}
        panels.append(dots_along(rows, _COLUMN, what, kind, series, style, **shared))
    panels.sort(key=lambda panel: panel.alone)
    notes.append(
        "Above 1 the model predicts too little. If a whisker reaches 1, the difference may be "
        "chance."
    )
    subject, legend = marks.subject(table, style), series.legend()
    return Chart("Actual over expected", subject, {"": panels}, style, 3, notes, legend)
