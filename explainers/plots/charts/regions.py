"""Regional effects: profiles in which each panel has its own rules, and so its own key."""

import numpy as np
import pandas as pd

from explainers.data.names import listing
from explainers.plots.charts import marks
from explainers.plots.charts.profiles import ProfileDesign, profile_chart
from explainers.plots.charts.rules import percent
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import wrap
from explainers.plots.layout.panels import LINE, Panel, Trace
from explainers.plots.layout.style import Style
from explainers.stats.rules.wording import ALL_ROWS

_TITLE = "Regional effects"
_OUTLIERS = "A few extreme values are in the table, but not drawn."
_KEY_WIDTH = 42
_HEIGHT = 210


def regions_chart(
    table: pd.DataFrame, axes: pd.DataFrame, regions: pd.DataFrame, style: Style
) -> Chart:
    """Draw the variables that have regions, the strongest interaction first; or else all."""
    sizes = regions.assign(size=regions["spread"] ** 2 * regions["explained"])
    split = sizes[sizes["rule"] != ALL_ROWS]
    candidates = split if len(split) else sizes
    shown, notes = marks.largest(candidates, "size", "variable", style.max_vars or len(candidates))
    if len(others := regions.loc[~regions["variable"].isin(split["variable"]), "variable"]):
        notes.append(f"No regions were found for {listing(map(style.name, others.unique()), 6)}.")
    columns, panels = marks.varying(table, ["label", "stratum", "output"]), []
    rows_of, axes_of = (
        {key["variable"]: rows for key, rows in marks.split_by(marks.compact(whole), ["variable"])}
        for whole in (table, axes)
    )
    for variable in shown:
        for key, rows in marks.split_by(rows_of[variable], columns):
            rows = rows.drop(columns="stratum") if "stratum" in rows else rows
            tables = {"result": rows, "axes": axes_of[variable]}
            chart = profile_chart(tables, style, ProfileDesign(_TITLE))
            (panel,) = chart.views[""]
            said = (
                f"{percent(rows['explained'].iloc[0])} explained" if chart.legend else "no regions"
            )
            panel.title = ", ".join(filter(None, [panel.title, marks.caption(key, style), said]))
            lines = dict(zip(rows["group"], rows["lines"], strict=True))
            texts = [rule if len(rule) <= _KEY_WIDTH else lines[rule] for rule in chart.legend]
            _add_key(panel, texts, [look["line"]["color"] for look in chart.legend.values()])
            panels.append(panel)
            # Each variable would get a line of its own about its outliers.
            notes += [_OUTLIERS if "most extreme" in note else note for note in chart.notes]
    panels.sort(key=lambda panel: panel.alone)
    subject = marks.subject(table, style)
    # With three models or classes, a line of panels is then about one variable.
    across = 3 if len(panels) == 3 * len(shown) else 2
    return Chart(_TITLE, subject, {"": panels}, style, across, list(dict.fromkeys(notes)))


def _add_key(panel: Panel, rules: list[str], colors: list[str]) -> None:
    """Make room above the curves, and write each region's rule there beside its colour."""
    texts = [wrap(rule, _KEY_WIDTH) for rule in rules]
    n_lines = sum(map(len, texts))
    if panel.rows:
        height = len(panel.rows) * panel.row_height
        panel.row_height += -(-LINE * (n_lines + 1) // len(panel.rows))
        low, high = len(panel.rows) - 0.5, -0.5
    else:
        height, panel.height = _HEIGHT, _HEIGHT + LINE * n_lines
        low, high = panel.y["range"]
    step = (high - low) * LINE / height
    top = high + step * n_lines
    panel.y = panel.y | {"range": [low, top]}
    left, right = panel.x["range"]
    starts = np.cumsum([0, *map(len, texts)])
    for color, lines, start in zip(colors, texts, starts, strict=False):
        y = top - step * (start + 0.6 + np.arange(len(lines)))
        marker = {"color": color, "symbol": "square", "size": [9] + [0] * (len(lines) - 1)}
        key: Trace = {"x": np.full(len(lines), left + 0.03 * (right - left)), "y": y}
        key |= {"mode": "markers", "marker": marker | {"opacity": 1}}
        words: Trace = {"mode": "text", "text": ["\N{NO-BREAK SPACE}" * 3 + line for line in lines]}
        words |= {"textposition": "middle right", "textfont": {"size": 11}, "cliponaxis": False}
        panel.traces += [key, key | words]
