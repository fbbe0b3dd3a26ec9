"""Variables ranked by one number, with a bar for each model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explainers.data.names import unknown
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
    hover_columns: Sequence[str] = (),
    error: str | None = None,
    signed: bool = False,
) -> Panel:
    """Draw ``column`` for the rows whose ``name`` is in ``shown``, with whiskers of ± ``error``."""
    table = table[table["name"].isin(shown)]
    panel = Panel(
        rows=list(shown), row_height=series.row_height, traces=[marks.vertical_line(0, len(shown))]
    )
    for look, rows in series.split(table):
        y, values = pd.Index(shown).get_indexer(rows["name"]) + look.offset, rows[column].to_numpy()
        width = np.nan_to_num(rows[error]) if error else np.zeros(len(rows))
        texts = [
            hover(look.name, row["name"], *((key, row[key]) for key in (column, *hover_columns)))
            for row in rows.to_dict("records")
        ]
        bars = marks.bars(y, values, look.thickness * 0.9, look.color, hovertext=texts)
        if width.any():
            bars["error_x"] = marks.whiskers(values - width, values + width, values)
        numbers = [style.number(value, signed) for value in values]
        panel.traces += [
            bars | look.group,
            marks.value_labels(np.fmax(values + width, 0), y, numbers) | look.group,
        ]
    width = table[error].fillna(0) if error else 0
    panel.x = marks.room_for_numbers([0, *(table[column] - width), *(table[column] + width)], style)
    return panel


def bar_chart(
    table: pd.DataFrame,
    column: str,
    style: Style,
    *,
    title: str | None = None,
    x_title: str | None = None,
    error: str | None = None,
    hover_columns: Sequence[str] = (),
) -> Chart:
    """Rank variables by a column, with a bar for each model and a panel for each output.

    Parameters
    ----------
    table : DataFrame
        One row per ``label``, ``output`` and ``variable``, as `Job.table` builds it.
    column : str
        The length of the bars. Variables are sorted by its mean absolute value.
    style : Style
        The one that `Result.chart` was given. Its ``max_vars`` is 20 by default.
    title, x_title : str, optional
        The start of the figure's title, and the title of the x axis. Both default to ``column``.
    error : str, optional
        A column with the length of the whisker on each side of a bar's end.
    hover_columns : list of str
        Further numeric columns to show on hovering.

    Returns
    -------
    Chart

    Examples
    --------
    >>> from explainers import Result
    >>> class RangeResult(Result):
    ...     def chart(self, style):
    ...         return bar_chart(self.result, "range", style, title="Prediction range")
    """
    keys = ["label", "output", "variable"]
    for name in (*keys, column, *hover_columns, *filter(None, [error])):
        if name not in table:
            raise unknown("column", name, list(table))
    if table.duplicated(keys).any():
        raise ValueError(
            "bar_chart needs one row per label, output and variable. Filter or aggregate the table."
        )
    table = table.assign(name=table["variable"].map(str).map(style.name))
    shown, notes = marks.largest(table, column, "name", style.max_vars or MAX_VARS)
    series, panels = marks.Series(table, ["label"], style), []
    for key, rows in marks.split_by(table, marks.varying(table, ["output"])):
        panel = ranking_panel(rows, column, shown, series, style, hover_columns, error)
        panel.title, panel.x_title = marks.caption(key), x_title or column
        panels.append(panel)
    subject, legend = marks.subject(table, style), series.legend("markers")
    return Chart(title or column, subject, {"": panels}, style, notes=notes, legend=legend)


def interaction_chart(table: pd.DataFrame, style: Style) -> Chart:
    """Draw Friedman's H statistic: each variable with all others, and then pairs."""
    table = table.assign(name=[" with ".join(map(style.name, names)) for names in table["members"]])
    series, panels, notes = marks.Series(table, ["label"], style), [], []
    for size, title in ((1, "with all other variables"), (2, "pairs")):
        part = table[table["members"].map(len) == size]
        shown, note = marks.largest(part, "h_unnormalized", "name", style.max_vars or MAX_VARS // 2)
        notes += [f"{title.capitalize()}: {text.lower()}" for text in note]
        for key, rows in marks.split_by(part, marks.varying(table, ["output"])) if shown else ():
            panel = ranking_panel(rows, "h_unnormalized", shown, series, style, ["h"])
            panel.title = ", ".join(filter(None, [title, marks.caption(key)]))
            panel.x_title = f"unnormalized H, in {style.quantity(rows)}"
            panels.append(panel)
    subject, legend = marks.subject(table, style), series.legend("markers")
    return Chart("Interaction strength", subject, {"": panels}, style, notes=notes, legend=legend)
