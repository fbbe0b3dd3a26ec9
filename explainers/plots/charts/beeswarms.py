"""Contributions for many observations: a dot for each, and their mean size."""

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
_KEY = {"low value": RAMP[0], "high value": RAMP[-1], "level, pair or missing": NEUTRAL}


def summary_chart(method: str, table: pd.DataFrame, style: Style, with_swarm: bool) -> Chart:
    """Draw the mean absolute contribution and, if asked, a beeswarm for each model beside it."""
    count = table["observation"].nunique()
    names = {own: " with ".join(map(style.name, own)) for own in set(table["members"])}
    is_rest = table["variable"] != table["members"].map(":".join)
    table = table.assign(name=table["variable"].where(is_rest, table["members"].map(names.get)))
    keys = [table[name] for name in ("label", "output", "name")]
    sizes = table["contribution"].abs().groupby(keys, sort=False).sum() / count
    sizes = sizes.reset_index(name="mean absolute contribution")
    shown, notes = marks.leading(sizes, sizes.columns[-1], "name", style.max_vars or MAX_VARS)
    series, panels = marks.Series(table, ["label"], style), []
    legend = series.legend("markers")
    if with_swarm:
        drawn = table["observation"].unique()[:: -(-count // _MAX_DOTS)]
        notes += [f"Dots are drawn for {len(drawn)} of the observations."] * (len(drawn) < count)
        dots = table[table["name"].isin(shown) & table["observation"].isin(drawn)]
        for key, rows in marks.parts(dots, marks.varying(table, ["output", "label"])):
            traces = [marks.upright(0, len(shown)), _swarm(rows, shown, style)]
            x = {"range": marks.padded([0, *dots["contribution"]])}
            title = f"contribution to {style.quantity(rows)}"
            panels.append(Panel(marks.caption(key), traces, title, x=x, rows=shown, row_height=34))
        legend |= {name: {"mode": "markers", "marker": {"color": c}} for name, c in _KEY.items()}
    for key, rows in marks.parts(sizes, marks.varying(table, ["output"])):
        panel = ranking_panel(rows, sizes.columns[-1], shown, series, style)
        panel.title, panel.x_title = marks.caption(key), sizes.columns[-1]
        panels.append(panel)
    about = f"{marks.subject(table, style)}, {count:,} observations"
    return Chart(method, about, {"": panels}, style, notes=notes, legend=legend)


def _swarm(rows: pd.DataFrame, shown: list[str], style: Style) -> Trace:
    x, place = rows["contribution"].to_numpy(), pd.Index(shown).get_indexer(rows["name"])
    is_number = rows["value"].map(lambda value: isinstance(value, int | float | np.number))
    ranks = rows["value"].where(is_number).astype(float).groupby(place).rank(method="dense")
    shares = (ranks - 1) / (ranks.groupby(place).transform("max") - 1)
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
    return {
        "x": x,
        "y": place + _spread(x, place),
        "mode": "markers",
        "marker": marker,
        "hovertext": texts,
    }


def _spread(x: Floats, place: Floats) -> Floats:
    """Stack dots that would cover each other, alternately above and below their row."""
    bins = np.round((x - x.min()) / (np.ptp(x) or 1) * 60)
    order = pd.Series(x).groupby([place, bins]).cumcount()
    steps = (order + 1) // 2 * np.where(order % 2, 1, -1)
    return np.asarray(steps * 0.4 / steps.abs().groupby(place).transform("max").clip(lower=4))
