"""Variables ranked by one number, with a bar for each model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Ints
from explainers.data.names import unknown
from explainers.plots.charts import marks
from explainers.plots.charts.grids import grid
from explainers.plots.charts.hovers import hover_texts
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import PALE, Style

MAX_VARS = 20


def ranking_panel(
    table: pd.DataFrame,
    column: str,
    shown: Sequence[str],
    series: marks.Series,
    style: Style,
    hover_columns: Sequence[str] | Mapping[str, str] = (),
    error: str | None = None,
    signed: bool = False,
    *,
    interval: Sequence[str] | None = None,
    quantity: str | None = None,
    positions: Ints | None = None,
    is_pale: Bools | None = None,
) -> Panel:
    """Draw ``column`` for the rows whose ``name`` is in ``shown``.

    Whiskers span ± ``error``, or the two columns of ``interval``. ``quantity`` names the axis.
    ``hover_columns`` may be keyed by the names to show. ``positions`` gives each row's place in
    ``shown``, where names can repeat.
    """
    positions = pd.Index(shown).get_indexer(table["name"]) if positions is None else positions
    opacity = np.where(is_pale, PALE, 1.0)[positions >= 0] if is_pale is not None else None
    if (positions < 0).any():
        table, positions = table[positions >= 0], positions[positions >= 0]
    quantity = quantity or column
    if error and not interval:
        interval, width = ("_lower", "_upper"), table[error].where(table[error] > 0)
        table = table.assign(_lower=table[column] - width, _upper=table[column] + width)
    if not isinstance(hover_columns, Mapping):
        hover_columns = {name.replace("_", " "): name for name in hover_columns}
    texts = hover_texts(
        table,
        table["name"],
        column,
        quantity,
        style,
        signed=signed,
        interval=interval,
        details=hover_columns,
    )
    traces = [marks.vertical_line(0, len(shown))]
    lengths, *ends = (table[name].to_numpy(float) for name in (column, *(interval or ())))
    for look, own in series.positions(table):
        y, values = positions[own] + look.offset, lengths[own]
        bars = marks.bars(y, values, look.thickness * 0.9, look.color)
        bars["hovertext"] = texts[own].tolist()
        if opacity is not None:
            bars["marker"]["opacity"] = opacity[own]
        if ends and (ends[1][own] > ends[0][own]).any():
            bars["error_x"] = marks.whiskers(ends[0][own], ends[1][own], values)
        numbers = marks.number_column(y, [style.number(value, signed) for value in values])
        traces += [bars | look.group, numbers | look.group]
    extent = np.concatenate([[0], lengths, *ends])
    # A whisker to the left must stay clear of the numbers.
    x = {"range": marks.padded(extent, 0.08 if (extent < 0).any() else 0.02, 0.04)}
    return Panel("", traces, quantity, x=x, rows=list(shown), row_height=series.row_height)


def share_x(panels: list[Panel], table: pd.DataFrame, style: Style) -> list[Panel]:
    """Give the panels of ``table`` one range, so that their bars can be compared."""
    if style.mixes_units(table):
        return panels
    ends = marks.padded([panel.x["range"] for panel in panels], 0, 0)
    return [replace(panel, x=panel.x | {"range": ends}) for panel in panels]


def series_and_facets(table: pd.DataFrame, style: Style) -> tuple[marks.Series, list[str]]:
    """Colours tell models apart, or one model's groups. Return them, and what needs panels."""
    groups = [name for name in marks.GROUPS if name in table]
    if len(style.labels) > 1:
        return marks.Series(table, ["label"], style), marks.varying(table, ["output", *groups])
    return marks.Series(table, ["label", *groups], style), marks.varying(table, ["output"])


def bar_chart(
    table: pd.DataFrame,
    column: str,
    style: Style,
    *,
    title: str | None = None,
    x_title: str | None = None,
    error: str | None = None,
    interval: tuple[str, str] | None = None,
    hover_columns: Sequence[str] = (),
) -> Chart:
    """Rank variables by a column, with a bar for each model and a panel for each output.

    Parameters
    ----------
    table : DataFrame
        One row per ``label``, ``output`` and ``variable``, as `Job.table` builds it, and per
        ``group`` if it has that column. Groups get colours, or panels if there are several models.
    column : str
        The length of the bars. Variables are sorted by its mean absolute value.
    style : Style
        The one that `Result.chart` was given. Its ``max_vars`` is 20 by default.
    title, x_title : str, optional
        The start of the figure's title, and the title of the x axis. Both default to ``column``.
    error : str, optional
        A column with the length of the whisker on each side of a bar's end.
    interval : pair of str, optional
        Instead of ``error``: the columns with the whiskers' ends, such as ``("lower", "upper")``.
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
    if interval is not None and (error or isinstance(interval, str) or len(interval) != 2):
        raise ValueError("Give interval=(lower, upper) as two columns, or error= as one; not both.")
    keys = ["label", "output", "variable"]
    for name in (*keys, column, *hover_columns, *filter(None, [error]), *(interval or ())):
        if name not in table:
            raise unknown("column", name, list(table))
    if table.duplicated([*keys, *(name for name in marks.GROUPS if name in table)]).any():
        raise ValueError(
            "bar_chart needs one row per label, output and variable. Filter or aggregate the table."
        )
    table = table.assign(name=table["variable"].map(str).map(style.name))
    shown, notes = marks.largest(table, column, "name", style.max_vars or MAX_VARS)
    series, facets = series_and_facets(table, style)
    panels = [
        ranking_panel(
            rows,
            column,
            shown,
            series,
            style,
            hover_columns,
            error,
            interval=interval,
            quantity=x_title,
        ).at(cell)
        for cell, rows in grid(table, facets, style)
    ]
    subject, legend = marks.subject(table, style), series.legend("markers")
    views = {"": share_x(panels, table, style)}
    return Chart(title or column, subject, views, style, notes=notes, legend=legend)


def interaction_chart(table: pd.DataFrame, style: Style) -> Chart:
    """Draw Friedman's H statistic: each variable with all others, and then pairs."""
    table = table.assign(name=[" with ".join(map(style.name, names)) for names in table["members"]])
    (series, facets), panels, notes = series_and_facets(table, style), [], []
    for size, title in ((1, "With all other variables"), (2, "Pairs")):
        part = table[table["members"].map(len) == size]
        shown, note = marks.largest(part, "h_unnormalized", "name", style.max_vars or MAX_VARS // 2)
        notes += [f"{title}: {text[0].lower()}{text[1:]}" for text in note]
        for cell, rows in grid(part, facets, style, title) if shown else ():
            quantity = f"size of interaction, in {style.quantity(rows)}"
            panel = ranking_panel(
                rows,
                "h_unnormalized",
                shown,
                series,
                style,
                {"Friedman's H": "h"},
                quantity=quantity,
            )
            panels.append(panel.at(cell))
    subject, legend = marks.subject(table, style), series.legend("markers")
    views = {"": share_x(panels, table, style)}
    return Chart("Interaction strength", subject, views, style, notes=notes, legend=legend)
