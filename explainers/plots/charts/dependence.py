"""Each variable's Shapley values against its own values, coloured by a partner."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.grids import grid
from explainers.plots.charts.hovers import hover_texts
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import value_text
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.scales import Scale
from explainers.plots.layout.style import FAINT, NEUTRAL, RAMP, Style

MAX_LEVELS = 20
_MAX_DOTS = 500
_LEGEND = {"low, or other level": RAMP[0], "high, or named level": RAMP[-1]}


class Dots(NamedTuple):
    """One variable's dots for one model and output.

    Attributes
    ----------
    kind : {"number", "date", "ordered", "unordered"}
    rows : DataFrame
        The result's rows with ``rank``, the order of their values. With a partner, also its
        ``partner_value``, and a ``shade`` from 0 to 1.
    meaning : str
        The partner's level that has the shade 1; empty if shades are ranks.
    """

    variable: str
    kind: str
    rows: pd.DataFrame
    partner: str | None = None
    meaning: str = ""


def dependence_chart(dots: Sequence[Dots], count: int, notes: list[str], style: Style) -> Chart:
    """Draw a panel for each of ``dots``, which stand for ``count`` observations."""
    everything = pd.concat([part.rows for part in dots], ignore_index=True)
    is_grid, panels, notes = marks.varying(everything, ["label", "output"]), [], list(notes)
    for variable, run in groupby(dots, lambda part: part.variable):
        parts = list(run)
        table = pd.concat(
            [
                part.rows.assign(part=i).iloc[:: -(-len(part.rows) // _MAX_DOTS)]
                for i, part in enumerate(parts)
            ],
            ignore_index=True,
        )
        if parts[0].kind in ("ordered", "unordered") and table["rank"].nunique() > MAX_LEVELS:
            table = table[table["rank"].isin(table["rank"].value_counts().index[:MAX_LEVELS])]
            notes.append(
                f"{style.name(variable)}: the {MAX_LEVELS} most frequent levels are shown."
            )
        in_order = table.sort_values("rank", kind="stable")
        scale = Scale(in_order["value"], parts[0].kind)
        first = in_order[in_order["part"] == 0]
        scale.sort_by(first["value"], first["contribution"])
        heading = style.name(variable) if is_grid else ""
        for cell, rows in grid(table, ["output", "label"], style, heading):
            part = parts[rows["part"].iloc[0]]
            peers = marks.on_one_axis(everything if style.share_y else table, rows, style)
            limits = marks.padded(np.append(peers["contribution"], 0))
            panel = _panel(part._replace(rows=rows), scale, limits, style).at(cell)
            panel.title = ", ".join(filter(None, [cell.title, _caption(part, style)]))
            panels.append((scale.needs_rows, panel))
    ordered = [panel for _, panel in sorted(panels, key=lambda pair: pair[0])]
    if len(ordered) == 1:
        ordered[0].height = 320
    if style.color_by is None:
        notes.insert(0, "Colours show the variable that changes a contribution most, if any does.")
    if count > _MAX_DOTS:
        notes.append(f"Dots are drawn for at most {_MAX_DOTS} of the observations.")
    colors = dict(_LEGEND) if any(part.partner is not None for part in dots) else {}
    if colors and any(part.partner is None or part.rows["shade"].hasnans for part in dots):
        colors["missing, or no partner"] = NEUTRAL
    legend = {name: {"mode": "markers", "marker": {"color": c}} for name, c in colors.items()}
    subject = f"{marks.subject(everything, style)}, {count:,} observation{'s' * (count > 1)}"
    return Chart("Shapley dependence", subject, {"": ordered}, style, notes=notes, legend=legend)


def _caption(dots: Dots, style: Style) -> str:
    if dots.partner is None:
        return ""
    return f"coloured by {style.name(dots.partner)}" + f" = {dots.meaning}" * bool(dots.meaning)


def _panel(dots: Dots, scale: Scale, limits: list[float], style: Style) -> Panel:
    rows, name = dots.rows, style.name(dots.variable)
    places = [
        f"observation {value_text(observation)}\n{name} = {value_text(value)}"
        for observation, value in zip(rows["observation"], rows["value"], strict=True)
    ]
    marker = {"size": 5, "opacity": 0.8, "color": NEUTRAL}
    if dots.partner is not None:
        partner = [f"\n{style.name(dots.partner)} = {value_text(v)}" for v in rows["partner_value"]]
        places = [place + more for place, more in zip(places, partner, strict=True)]
        codes = (rows["shade"] * (len(RAMP) - 1)).fillna(len(RAMP)).to_numpy()
        marker |= marks.ramp_colors(codes)
    quantity = f"contribution to {style.quantity(rows)}"
    texts = hover_texts(rows, places, "contribution", quantity, style, signed=True, series=())
    at, contributions = scale.place(rows["value"]), rows["contribution"].to_numpy()
    if not scale.is_continuous:
        # Multiples of the golden ratio spread a level's dots evenly, with no random numbers.
        at = at + 0.6 * (np.arange(len(at)) * 0.618034 % 1 - 0.5)
    trace = {"mode": "markers", "marker": marker, "hovertext": texts}
    if scale.needs_rows:
        traces = [marks.vertical_line(0, len(scale.levels)), trace | {"x": contributions, "y": at}]
        labels = [f"{name} = {level}" for level in scale.levels]
        return Panel("", traces, quantity, x={"range": limits}, rows=labels)
    x = scale.axis()
    traces = [marks.line(x["range"], [0, 0], FAINT), trace | {"x": at, "y": contributions}]
    return Panel("", traces, name + scale.unit, "contribution", x, {"range": limits})
