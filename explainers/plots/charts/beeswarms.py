"""Contributions for many observations: a beeswarm, and the mean absolute contribution."""

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.plots.charts import marks
from explainers.plots.charts.rankings import ranking_panel
from explainers.plots.charts.waterfalls import MAX_VARS
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import conditions, hover
from explainers.plots.layout.panels import Panel, Trace
from explainers.plots.layout.style import NEUTRAL, RAMP, Style

_MAX_DOTS = 500
_LEGEND = {"low value": RAMP[0], "high value": RAMP[-1], "level, pair or missing": NEUTRAL}


def summary_chart(method: str, table: pd.DataFrame, style: Style, with_swarm: bool) -> Chart:
    """Draw the mean absolute contribution and, if asked, a beeswarm for each model beside it."""
    count = table["observation"].nunique()
    names = {members: " with ".join(map(style.name, members)) for members in set(table["members"])}
    is_rest = table["variable"] != table["members"].map(":".join)
    table = table.assign(name=table["variable"].where(is_rest, table["members"].map(names.get)))
    keys = [table[name] for name in ("label", "output", "name")]
    sizes = table["contribution"].abs().groupby(keys, sort=False).sum() / count
    sizes = sizes.reset_index(name="mean absolute contribution")
    shown, notes = marks.largest(sizes, sizes.columns[-1], "name", style.max_vars or MAX_VARS)
    series, panels = marks.Series(table, ["label"], style), []
    legend = series.legend("markers")
    if with_swarm:
        drawn = table["observation"].unique()[:: -(-count // _MAX_DOTS)]
        notes += [f"Dots are drawn for {len(drawn)} of the observations."] * (len(drawn) < count)
        dots = table[table["name"].isin(shown) & table["observation"].isin(drawn)]
        for key, rows in marks.split_by(dots, marks.varying(table, ["output", "label"])):
            traces = [marks.vertical_line(0, len(shown)), _swarm(rows, shown, style)]
            x = {"range": marks.padded([0, *dots["contribution"]])}
            title = f"contribution to {style.quantity(rows)}"
            panels.append(Panel(marks.caption(key), traces, title, x=x, rows=shown, row_height=34))
        legend |= {k: {"mode": "markers", "marker": {"color": c}} for k, c in _LEGEND.items()}
    for key, rows in marks.split_by(sizes, marks.varying(table, ["output"])):
        panel = ranking_panel(rows, sizes.columns[-1], shown, series, style)
        panel.title, panel.x_title = marks.caption(key), sizes.columns[-1]
        panels.append(panel)
    subject = f"{marks.subject(table, style)}, {count:,} observations"
    return Chart(method, subject, {"": panels}, style, notes=notes, legend=legend)


def _swarm(rows: pd.DataFrame, shown: list[str], style: Style) -> Trace:
    x, row_of = rows["contribution"].to_numpy(), pd.Index(shown).get_indexer(rows["name"])
    is_number = rows["value"].map(lambda value: isinstance(value, int | float | np.number))
    ranks = rows["value"].where(is_number).astype(float).groupby(row_of).rank(method="dense")
    shares = (ranks - 1) / (ranks.groupby(row_of).transform("max") - 1)
    colors = np.array([*RAMP, NEUTRAL])[(shares * (len(RAMP) - 1)).round().fillna(-1).astype(int)]
    names = style.display_names
    texts = [
        hover(
            f"observation {row.observation}",
            *conditions(row, names),
            ("contribution", row.contribution),
        )
        for row in rows.itertuples()
    ]
    marker = {"color": colors, "size": 5, "opacity": 0.8}
    y = row_of + _jitter(x, row_of)
    return {"x": x, "y": y, "mode": "markers", "marker": marker, "hovertext": texts}


def _jitter(x: Floats, row_of: Floats) -> Floats:
    """Stack dots that would cover each other, alternately above and below their row."""
    bins = np.round((x - x.min()) / (np.ptp(x) or 1) * 60)
    order = pd.Series(x).groupby([row_of, bins]).cumcount()
    steps = (order + 1) // 2 * np.where(order % 2, 1, -1)
    return np.asarray(steps * 0.4 / steps.abs().groupby(row_of).transform("max").clip(lower=4))
