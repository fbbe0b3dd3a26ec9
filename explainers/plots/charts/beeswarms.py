"""Contributions for many observations: a beeswarm, and the mean absolute contribution."""

import datetime
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.cells import is_missing
from explainers.data.names import plain, spelling
from explainers.plots.charts import marks
from explainers.plots.charts.grids import grid
from explainers.plots.charts.hovers import hover_texts
from explainers.plots.charts.rankings import ranking_panel, share_x
from explainers.plots.charts.waterfalls import MAX_VARS
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import conditions, value_text
from explainers.plots.layout.panels import Cell, Panel, Trace
from explainers.plots.layout.style import NEUTRAL, RAMP, Style

_MAX_DOTS = 500
_LEGEND = {"low, or no": RAMP[0], "high, or yes": RAMP[-1], "level, pair or missing": NEUTRAL}
_ANSWERS = {"no": 0.0, "false": 0.0, "yes": 1.0, "true": 1.0}
_ORDERED = (int, float, Decimal, datetime.date, datetime.timedelta)


def summary_chart(method: str, table: pd.DataFrame, style: Style, with_swarm: bool) -> Chart:
    """Draw the mean absolute contribution and, if asked, a beeswarm for each model beside it."""
    count = table["observation"].nunique()
    names = {members: " with ".join(map(style.name, members)) for members in set(table["members"])}
    is_rest = table["variable"] != table["members"].map(":".join)
    table = table.assign(name=table["variable"].where(is_rest, table["members"].map(names.get)))
    keys = [table[name] for name in ("label", "output", "name")]
    sizes = table["contribution"].abs().groupby(keys, sort=False).sum() / count
    sizes = sizes.reset_index(name="size")
    shown, notes = marks.largest(sizes, "size", "name", style.max_vars or MAX_VARS)
    series, panels = marks.Series(table, ["label"], style), []
    legend = series.legend("markers")
    for cell, rows in grid(sizes, ["output"], style):
        quantity = f"mean absolute contribution to {style.quantity(rows)}"
        panels.append(ranking_panel(rows, "size", shown, series, style, quantity=quantity).at(cell))
    panels = share_x(panels, sizes, style)
    if with_swarm:
        drawn = table["observation"].unique()[:: -(-count // _MAX_DOTS)]
        notes += [f"Dots are drawn for {len(drawn)} of the observations."] * (len(drawn) < count)
        dots = table[table["name"].isin(shown) & table["observation"].isin(drawn)]
        outputs = sizes["output"].unique().tolist()
        panels = _beside_swarms(dict(zip(outputs, panels, strict=True)), dots, shown, style)
        legend |= {k: {"mode": "markers", "marker": {"color": c}} for k, c in _LEGEND.items()}
    subject = f"{marks.subject(table, style)}, {count:,} observations"
    return Chart(method, subject, {"": panels}, style, notes=notes, legend=legend)


def _beside_swarms(
    bars: dict[Any, Panel], dots: pd.DataFrame, shown: list[str], style: Style
) -> list[Panel]:
    """Give each output a line: a swarm for each model, and then its panel of ``bars``."""
    colors, names = np.empty(len(dots), dtype=object), list(shown)
    dots = dots.reset_index(drop=True)
    for key, rows in marks.split_by(dots[["name", "value"]], ["name"]):
        colors[rows.index], high = _colors(rows["value"].tolist())
        names[shown.index(key["name"])] += f"\n(yellow: {high})" if high else ""
    display, labels, panels = style.display_names, list(dots["label"].unique()), []
    places = [
        "\n".join([f"observation {value_text(row.observation)}", *conditions(row, display)])
        for row in dots[["observation", "variable", "members", "value"]].itertuples()
    ]
    dots = dots.assign(color=colors, place=places)
    for key, rows in marks.split_by(dots, ["output"]):
        x = {
            "range": marks.padded(
                np.append(marks.on_one_axis(dots, rows, style)["contribution"], 0)
            )
        }
        heading = marks.caption(key, style) if len(bars) > 1 else ""
        quantity = f"contribution to {style.quantity(rows)}"
        texts = hover_texts(
            rows, rows["place"], "contribution", quantity, style, signed=True, series=["label"]
        )
        for model, own in marks.split_by(rows.assign(hover=texts), ["label"]):
            traces = [marks.vertical_line(0, len(shown)), _swarm(own, shown)]
            title = model["label"] if len(labels) > 1 else ""
            cell = Cell(heading, title, labels.index(model["label"]), len(labels) + 1)
            panels.append(Panel("", traces, quantity, x=x, rows=names, row_height=34).at(cell))
        last = replace(bars[key["output"]], title="", rows=names)
        panels.append(last.at(Cell(heading, "", len(labels), len(labels) + 1)))
    return panels


def _colors(values: list[Any]) -> tuple[Any, str]:
    """Colour one variable's values from low to high, and name the higher of two mere labels."""
    values = [None if isinstance(v, tuple) or is_missing(v) else plain(v) for v in values]
    levels, high = [level for level in dict.fromkeys(values) if level is not None], ""
    shares: dict[Any, float] = {}
    if len(levels) <= 4 and all(spelling(level) in _ANSWERS for level in levels):
        shares = {level: _ANSWERS[spelling(level)] for level in levels}
    elif len(levels) > 1 and all(isinstance(level, _ORDERED) for level in levels):
        shares = {level: rank / (len(levels) - 1) for rank, level in enumerate(sorted(levels))}
    elif len(levels) == 2:
        first, second = sorted(levels, key=spelling)
        shares, high = {first: 0, second: 1}, value_text(second)
    colors = {level: RAMP[round(share * (len(RAMP) - 1))] for level, share in shares.items()}
    return [colors.get(value, NEUTRAL) for value in values], high


def _swarm(rows: pd.DataFrame, shown: list[str]) -> Trace:
    x, row_of = rows["contribution"].to_numpy(), pd.Index(shown).get_indexer(rows["name"])
    codes = pd.Index([*RAMP, NEUTRAL]).get_indexer(rows["color"])
    marker = marks.ramp_colors(codes) | {"size": 5, "opacity": 0.85}
    y, texts = row_of + _jitter(x, row_of), rows["hover"].to_numpy(object)
    return {"x": x, "y": y, "mode": "markers", "marker": marker, "hovertext": texts}


def _jitter(x: Floats, row_of: Floats) -> Floats:
    """Stack dots that would cover each other, alternately above and below their row."""
    bins = np.round((x - x.min()) / (np.ptp(x) or 1) * 60)
    order = pd.Series(x).groupby([row_of, bins]).cumcount()
    steps = (order + 1) // 2 * np.where(order % 2, 1, -1)
    return np.asarray(steps * 0.4 / steps.abs().groupby(row_of).transform("max").clip(lower=4))
