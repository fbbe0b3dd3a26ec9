"""Variables ranked by one number, with a bar for each model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import hover
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import Style

MAX_VARS = 20


def ranking_panel(
    table: pd.DataFrame,
    column: str,
    shown: Sequence[str],
    series: marks.Series,
    style: Style,
    details: Sequence[str] = (),
    signed: bool = False,
) -> Panel:
    """Draw ``column`` for the names ``shown``; the table has ``name`` and perhaps ``reach``."""
    table = table[table["name"].isin(shown)]
    panel = Panel(
        rows=list(shown), row_height=series.row_height, traces=[marks.upright(0, len(shown))]
    )
    for look, rows in series.split(table):
        y, values = pd.Index(shown).get_indexer(rows["name"]) + look.offset, rows[column].to_numpy()
        reach = np.nan_to_num(rows["reach"]) if "reach" in rows else np.zeros(len(rows))
        texts = [
            hover(look.name, row["name"], *((name, row[name]) for name in (column, *details)))
            for row in rows.to_dict("records")
        ]
        bars = marks.bars(y, values, look.thickness * 0.9, look.color, hovertext=texts)
        if reach.any():
            bars["error_x"] = marks.whiskers(values - reach, values + reach, values)
        numbers = [style.number(value, signed) for value in values]
        panel.traces += [
            bars | look.group,
            marks.beside(np.fmax(values + reach, 0), y, numbers) | look.group,
        ]
    reach = table["reach"].fillna(0) if "reach" in table else 0
    panel.x = marks.room_for_numbers([0, *(table[column] - reach), *(table[column] + reach)], style)
    return panel


def importance_chart(table: pd.DataFrame, style: Style) -> Chart:
    """Draw permutation importance."""
    if table["loss"].nunique() > 1:
        raise ValueError(
            f"Cannot overlay importances in different losses: {list(table['loss'].unique())}."
        )
    table = table.assign(name=table["variable"].map(style.name), reach=table["std"])
    shown, notes = marks.leading(table, "importance", "name", style.max_vars or MAX_VARS)
    series, panels = marks.Series(table, ["label"], style), []
    for key, rows in marks.parts(table, marks.varying(table, ["output"])):
        panel = ranking_panel(rows, "importance", shown, series, style, ["std", "baseline_loss"])
        panel.title, panel.x_title = (
            marks.caption(key),
            f"rise in {rows['loss'].iloc[0]} when shuffled",
        )
        panels.append(panel)
    about, legend = marks.subject(table, style), series.legend("markers")
    return Chart("Permutation importance", about, {"": panels}, style, notes=notes, legend=legend)


def interaction_chart(table: pd.DataFrame, style: Style) -> Chart:
    """Draw interaction strength: each variable with all others, and then pairs."""
    table = table.assign(name=[" with ".join(map(style.name, own)) for own in table["members"]])
    series, panels, notes = marks.Series(table, ["label"], style), [], []
    for size, title in ((1, "with all other variables"), (2, "pairs")):
        own = table[table["members"].map(len) == size]
        shown, note = marks.leading(own, "h_unnormalized", "name", style.max_vars or MAX_VARS // 2)
        notes += [f"{title.capitalize()}: {text.lower()}" for text in note]
        for key, rows in marks.parts(own, marks.varying(table, ["output"])) if shown else ():
            panel = ranking_panel(rows, "h_unnormalized", shown, series, style, ["h"])
            panel.title = ", ".join(filter(None, [title, marks.caption(key)]))
            panel.x_title = f"unnormalized H, in {style.quantity(rows)}"
            panels.append(panel)
    about, legend = marks.subject(table, style), series.legend("markers")
    return Chart("Interaction strength", about, {"": panels}, style, notes=notes, legend=legend)
