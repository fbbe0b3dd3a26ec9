"""Choosing among the charts of break-downs and Shapley values."""

from collections.abc import Callable, Iterator, Mapping

import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.beeswarms import summary_chart
from explainers.plots.charts.effects import effects_panels
from explainers.plots.charts.grids import grid
from explainers.plots.charts.rankings import ranking_panel, share_x
from explainers.plots.charts.waterfalls import (
    LOW_SUPPORT,
    sum_small_steps,
    support_notes,
    violin_panels,
    waterfall_panels,
)
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import Style
from explainers.stats.uncertainty import half_width

#: The most observations that the selector of a plot or a report offers.
MAX_OBSERVATIONS = 100
SAMPLING_NOTE = "Whiskers are 95% intervals for the error that comes from sampling."
KINDS = ("waterfall", "bars", "violins", "effects", "beeswarm", "importance")
#: The table that a kind of plot draws, and the option that computes it.
_SOURCES = {
    "violins": ("distributions", "keep_distributions=True"),
    "effects": ("effects", "type='break_down_interactions'"),
}


def attribution_chart(
    tables: Mapping[str, pd.DataFrame], style: Style, method: str, default_kind: str, whiskers: bool
) -> Chart:
    """Draw the kind of plot that was asked for. Bars get ``whiskers`` from ``std_error``."""
    table, kind = tables["result"], style.choose_kind(KINDS, default_kind)
    if kind in ("beeswarm", "importance"):
        return summary_chart(method, table, style, with_swarm=kind == "beeswarm")
    if (count := table["observation"].nunique()) > MAX_OBSERVATIONS:
        raise ValueError(
            f"kind={kind!r} draws each observation, so its limit is {MAX_OBSERVATIONS}, not "
            f"{count:,}. Use kind='beeswarm', or explain fewer."
        )
    source, remedy = _SOURCES.get(kind, ("result", ""))
    if source not in tables:
        raise ValueError(f"kind={kind!r} needs a result computed with {remedy}.")
    table = marks.compact(tables[source])
    series = marks.Series(table, ["label"], style)
    draw: Callable[[pd.DataFrame], list[Panel]] = {
        "waterfall": lambda rows: waterfall_panels(rows, style),
        "bars": lambda rows: _bar_panels(rows, series, style, whiskers),
        "violins": lambda rows: violin_panels(rows, tables["result"], style),
        "effects": lambda rows: effects_panels(rows, style),
    }[kind]
    views, subject = observation_views(table, draw, style)
    chart = Chart(method, subject, views, style)
    if kind == "bars":
        chart.legend = series.legend("markers")
        if whiskers and (table["std_error"] > 0).any():
            chart.notes = [SAMPLING_NOTE]
    if kind in ("bars", "waterfall") and (table["type"] == "shap_interactions").any():
        chart.notes.append("A single variable's bar is what it does alone, without its pairs.")
    if kind == "effects":
        chart.method = "Net interactions"
        chart.notes = [
            f"A cell is the net effect of a pair on the {style.quantity(table)}, and the diagonal "
            "holds single effects. A frame marks the steps that were taken."
        ]
    else:
        chart.notes += support_notes(tables["result"])
    return chart


class _Views(Mapping[str, list[Panel]]):
    """Draws each view when it is first asked for. A page only counts them, and draws its own."""

    def __init__(
        self, cases: Mapping[str, pd.DataFrame], draw: Callable[[pd.DataFrame], list[Panel]]
    ) -> None:
        self._cases, self._draw, self._drawn = cases, draw, dict[str, list[Panel]]()

    def __getitem__(self, name: str) -> list[Panel]:
        if name not in self._drawn:
            self._drawn[name] = self._draw(self._cases[name])
        return self._drawn[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cases)

    def __len__(self) -> int:
        return len(self._cases)


def observation_views(
    table: pd.DataFrame, draw: Callable[[pd.DataFrame], list[Panel]], style: Style
) -> tuple[Mapping[str, list[Panel]], str]:
    """Draw each observation as a view of its own. Return the views, and the chart's subject."""
    cases = {marks.caption(key): rows for key, rows in marks.split_by(table, ["observation"])}
    views: Mapping[str, list[Panel]] = _Views(cases, draw)
    subject = marks.subject(table, style)
    if len(views) == 1:
        subject += f", {next(iter(views))}"
    elif table.groupby("label")["observation"].nunique().min() < len(views):
        # The models were asked about different observations, so there is nothing to select.
        for name, panels in views.items():
            labels = cases[name]["label"].unique()
            for panel in panels:
                parts = [labels[0] if len(labels) == 1 else "", panel.title, name]
                panel.title = ", ".join(filter(None, parts))
        views = {"": [panel for panels in views.values() for panel in panels]}
    return views, subject


def _bar_panels(
    table: pd.DataFrame, series: marks.Series, style: Style, whiskers: bool
) -> list[Panel]:
    """Align one observation's contributions by variable, with a bar for each model."""
    table = sum_small_steps(table, style)
    ranked, _ = marks.largest(table[~table["is_rest"]], "contribution", "name", len(table))
    shown, panels = [*ranked, *table["name"][table["is_rest"]].unique()], []
    table = table.assign(whisker=half_width(0.95) * table["std_error"] if whiskers else 0.0)
    for cell, rows in grid(table, ["output"], style):
        quantity = f"contribution to {style.quantity(rows)}"
        is_pale = (rows["support"] < LOW_SUPPORT).to_numpy() if "support" in rows else None
        panel = ranking_panel(
            rows,
            "contribution",
            shown,
            series,
            style,
            (),
            "whisker",
            True,
            quantity=quantity,
            is_pale=is_pale,
        )
        panels.append(panel.at(cell))
    return share_x(panels, table, style)
