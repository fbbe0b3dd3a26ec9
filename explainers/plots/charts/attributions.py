"""Choosing among the charts of break-downs and Shapley values."""

from collections.abc import Callable, Mapping

import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.beeswarms import summary_chart
from explainers.plots.charts.effects import effects_panels
from explainers.plots.charts.rankings import ranking_panel
from explainers.plots.charts.waterfalls import folded, violin_panels, waterfall_panels
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import Style

#: Up to this many observations get a selector unasked, and more a summary.
_FEW = 12
MAX_OBSERVATIONS = 100
_KINDS = ("waterfall", "bars", "violins", "effects", "beeswarm", "importance")
_METHODS = {
    "break_down": "Break-down",
    "break_down_interactions": "Break-down with interactions",
    "shap": "Shapley values",
}
_NEEDS = {
    "violins": ("distributions", "keep_distributions=True"),
    "effects": ("effects", "type='break_down_interactions'"),
}


def attribution_chart(tables: Mapping[str, pd.DataFrame], style: Style) -> Chart:
    """Draw the kind that was asked for, or else the one that suits the result."""
    table = tables["result"]
    method = " and ".join(_METHODS.get(name, name) for name in table["type"].unique())
    kind = style.choose_kind(_KINDS, _default_kind(tables))
    if kind in ("beeswarm", "importance"):
        return summary_chart(method, table, style, with_swarm=kind == "beeswarm")
    if (count := table["observation"].nunique()) > MAX_OBSERVATIONS:
        raise ValueError(
            f"kind={kind!r} draws each observation, so its limit is {MAX_OBSERVATIONS}, not {count:,}. "
            "Use kind='beeswarm', or explain fewer."
        )
    source, remedy = _NEEDS.get(kind, ("result", ""))
    if source not in tables:
        raise ValueError(f"kind={kind!r} needs a result computed with {remedy}.")
    table, series = tables[source], marks.Series(tables[source], ["label"], style)
    draw: Callable[[pd.DataFrame], list[Panel]] = {
        "waterfall": lambda rows: waterfall_panels(rows, style),
        "bars": lambda rows: _bar_panels(rows, series, style),
        "violins": lambda rows: violin_panels(rows, tables["result"], style),
        "effects": lambda rows: effects_panels(rows, style),
    }[kind]
    views = {marks.caption(key): draw(rows) for key, rows in marks.parts(table, ["observation"])}
    about = marks.subject(table, style)
    if len(views) == 1:
        about += f", {next(iter(views))}"
    elif table.groupby("label")["observation"].nunique().min() < len(views):
        # The models were asked about different observations, so there is nothing to select.
        for name, panels in views.items():
            for panel in panels:
                panel.title = ", ".join(filter(None, [panel.title or style.labels[0], name]))
        views = {"": [panel for panels in views.values() for panel in panels]}
    chart = Chart(method, about, views, style)
    if kind == "bars":
        chart.legend = series.legend("markers")
    if kind == "effects":
        chart.method = "Net interactions"
        chart.notes = [
            "The diagonal holds single effects. A frame marks the steps that were taken."
        ]
    return chart


def _default_kind(tables: Mapping[str, pd.DataFrame]) -> str:
    table = tables["result"]
    if table["observation"].nunique() > _FEW:
        return "beeswarm"
    if (
        "distributions" in tables
        and tables["distributions"]["label"].nunique() == table["label"].nunique()
    ):
        return "violins"
    return "bars" if "std_error" in table else "waterfall"


def _bar_panels(table: pd.DataFrame, series: marks.Series, style: Style) -> list[Panel]:
    """Align one observation's contributions by variable, with a bar for each model."""
    table = folded(table, style)
    ranked, _ = marks.leading(table[~table["is_rest"]], "contribution", "name", len(table))
    shown, panels = [*ranked, *table["name"][table["is_rest"]].unique()], []
    details = ["std_error"] if "std_error" in table else []
    table = table.assign(reach=2 * table["std_error"]) if details else table
    for key, rows in marks.parts(table, marks.varying(table, ["output"])):
        panel = ranking_panel(rows, "contribution", shown, series, style, details, signed=True)
        panel.title, panel.x_title = marks.caption(key), f"contribution to {style.quantity(rows)}"
        if details and rows["reach"].any():
            panel.x_title += ", ± 2 standard errors"
        panels.append(panel)
    return panels
