"""The chart of a local surrogate: the effect of a named step of each input, and the fit's R²."""

from typing import Any

import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.attributions import MAX_OBSERVATIONS, SAMPLING_NOTE, observation_views
from explainers.plots.charts.grids import grid
from explainers.plots.charts.rankings import ranking_panel, share_x
from explainers.plots.charts.waterfalls import MAX_VARS
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import step_text, value_in_words
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import Style
from explainers.stats.uncertainty import half_width

_HOW_TO_READ = (
    "A bar is the change for the step that is named, by a straight-line fit near the observation. "
    f"Fidelity is that fit's R². {SAMPLING_NOTE}"
)


def step_of(row: Any) -> str:
    """Name the step of a number or date, such as "+20 days"; a level has none."""
    is_slope = row.unit.startswith("per ")
    return step_text(row.step, row.unit.removeprefix("per ")) if is_slope else ""


def local_surrogate_chart(table: pd.DataFrame, style: Style) -> Chart:
    """Draw each observation's effects, with a bar for each model and a panel for each output."""
    if (count := table["observation"].nunique()) > MAX_OBSERVATIONS:
        raise ValueError(
            f"This plot draws each observation, so its limit is {MAX_OBSERVATIONS}, not "
            f"{count:,}. Explain fewer, or see .result."
        )
    table = marks.compact(table)
    table["name"] = [_name(row, style) for row in table.itertuples()]
    table["whisker"] = half_width(0.95) * table["std_error"] * table["step"]
    table["per_unit"] = table["slope"].where(table["step"] != 1)
    series = marks.Series(table, ["label"], style)
    views, subject = observation_views(table, lambda rows: _panels(rows, series, style), style)
    most, n_inputs = style.max_vars or MAX_VARS, table["variable"].nunique()
    notes = [_HOW_TO_READ, *marks.largest_notes(most, n_inputs)]
    legend = series.legend("markers")
    return Chart("Local surrogate", subject, views, style, notes=notes, legend=legend)


def _name(row: Any, style: Style) -> str:
    step = "never varies" if pd.isna(row.effect) else step_of(row) or row.unit
    return f"{style.name(row.variable)} = {value_in_words(row.value)}\n({step})"


def _panels(table: pd.DataFrame, series: marks.Series, style: Style) -> list[Panel]:
    shown, _ = marks.largest(table, "effect", "name", style.max_vars or MAX_VARS)
    details, panels = {"per unit": "per_unit", "fidelity": "fidelity"}, []
    for cell, rows in grid(table, ["output"], style):
        quantity = f"change in {style.quantity(rows)}"
        panel = ranking_panel(
            rows, "effect", shown, series, style, details, "whisker", True, quantity=quantity
        ).at(cell)
        fits = [
            f"{fidelity:.2f}" + f" for {label}" * (len(series) > 1)
            for label, fidelity in rows.groupby("label", sort=False)["fidelity"].first().items()
        ]
        panel.title = ": ".join(filter(None, [panel.title, f"fidelity {', '.join(fits)}"]))
        panels.append(panel)
    return share_x(panels, table, style)
