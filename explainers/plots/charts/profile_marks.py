"""The marks of one profile: its line, dots and intervals, and the data's distribution."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats
from explainers.plots.charts import marks
from explainers.plots.layout.panels import STRIP, Trace
from explainers.plots.layout.scales import Scale
from explainers.plots.layout.style import BOLD, FAINT, NEUTRAL

#: A line with at most this many points gets a dot at each.
_MAX_DOTS = 12
#: Below this support, a dot is hollow.
_HOLLOW = 0.75
#: The share of a level's room that its series are spread over.
SPREAD = 0.65
CROSS = {"symbol": "x-thin", "size": 8, "line": {"width": 1.8, "color": NEUTRAL}}


def histogram(rows: pd.DataFrame, scale: Scale, group: marks.Look | None) -> Trace:
    """Draw where the data lies. A ``group``'s bars let those of the others show through."""
    centres, widths = scale.cells(scale.place(rows["value"]))
    # The square root keeps thin tails visible beside a spike.
    heights = np.sqrt(rows["share"].to_numpy() / np.where(widths > 0, widths, np.inf))
    heights /= heights.max(initial=0) or 1
    bars = {"type": "bar", "x": centres, "y": heights, "width": widths, "meta": STRIP}
    if group is None:
        return bars | {"marker": {"color": FAINT, "line": {"width": 0}}}
    if not scale.is_continuous:
        bars |= {"x": centres + SPREAD * group.offset, "width": SPREAD * group.thickness}
    marker = {"color": group.color, "opacity": 0.35, "line": {"width": 0}}
    return bars | {"marker": marker} | group.group


def crosses(rows: pd.DataFrame, scale: Scale, group: marks.Look | None) -> Trace:
    """Mark the observed means, in the colour of their ``group`` if they are not common to all."""
    x, texts = scale.place(rows["value"]), rows["hover"].tolist()
    trace = {"x": x, "y": rows["observed"].to_numpy(), "mode": "markers", "hovertext": texts}
    if group is None:
        return trace | {"marker": CROSS}
    trace["x"] = x if scale.is_continuous else x + SPREAD * group.offset
    return trace | {"marker": CROSS | {"line": {"width": 1.8, "color": group.color}}} | group.group


def has_hollow_dots(traces: Iterable[Trace]) -> bool:
    """Tell whether `curve` marked any dot as having low support."""
    symbols = (trace.get("marker", {}).get("symbol", "") for trace in traces)
    return any(symbol.endswith("-open") for own in symbols for symbol in np.atleast_1d(own))


def _is_on_line(rows: pd.DataFrame, scale: Scale) -> Any:
    """Tell which points a line runs through."""
    return rows["value"].notna().to_numpy() & rows["estimate"].notna().to_numpy() & scale.is_ordered


def intervals(
    rows: pd.DataFrame, x: Floats, scale: Scale, look: marks.Look, as_band: bool
) -> list[Trace]:
    """Draw a confidence band along the line, and whiskers at the points that it does not cover."""
    if "lower" not in rows:
        return []
    lower, upper, centre = (rows[name].to_numpy() for name in ("lower", "upper", "estimate"))
    on = _is_on_line(rows, scale) & scale.is_continuous & as_band
    on &= ~np.isnan(lower) & ((on & ~np.isnan(lower)).sum() > 1)
    outline = np.append(x[on], x[on][::-1]), np.append(lower[on], upper[on][::-1])
    band = marks.line(*outline, look.color, width=0)
    band |= {"fill": "toself", "fillcolor": look.color, "opacity": 0.22}
    marker = {"size": 1, "color": look.color}
    whiskers = {"x": x[~on], "y": centre[~on], "mode": "markers", "marker": marker}
    whiskers["error_y"] = marks.whiskers(lower[~on], upper[~on], centre[~on], look.color)
    return [trace for trace in (band, whiskers) if len(trace["x"])]


def curve(
    rows: pd.DataFrame, x: Floats, scale: Scale, look: marks.Look, is_actual: Bools, dot_size: int
) -> list[Trace]:
    """Draw a line and its dots. Where support is low, it is thinner and paler, but never faint."""
    y, on_line = rows["estimate"].to_numpy(), _is_on_line(rows, scale)
    support = rows["support"].fillna(1).to_numpy() if "support" in rows else np.ones(len(rows))
    # A trace has one width and opacity, so the segments are grouped into three traces by support.
    levels = np.round(np.minimum(support[on_line][1:], support[on_line][:-1]) * 2) / 2
    traces = []
    for level in np.unique(levels):
        ends = np.flatnonzero(levels == level)
        points = np.union1d(ends, ends + 1)
        breaks = np.flatnonzero(~np.isin(points[:-1], ends)) + 1
        xs, ys = (np.insert(values[on_line][points], breaks, np.nan) for values in (x, y))
        width = (1.4 + 1.5 * level**2) * (1.4 if look.color == BOLD else 1)
        line = marks.line(xs, ys, look.color, look.dash, width)
        traces.append(line | {"opacity": 0.8 + 0.2 * level**2})
    is_dot = ~on_line | (on_line.sum() <= _MAX_DOTS) | is_actual
    size = np.where(is_actual, 13, np.where(on_line & scale.is_continuous, 7, dot_size))
    marker = {"color": look.color, "size": size, "opacity": 1.0 * is_dot}
    is_hollow = (support < _HOLLOW) & is_dot
    marker |= {"symbol": look.symbol, "line": {"width": 2 * is_hollow.any(), "color": look.color}}
    # plotly checks a list of symbols one by one, which is slow.
    if is_hollow.any() or is_actual.any():
        symbols = np.where(is_actual, "diamond", look.symbol)
        marker["symbol"] = np.char.add(symbols, np.where(is_hollow, "-open", ""))
    texts = rows["hover"].to_numpy(object)
    return [*traces, {"x": x, "y": y, "mode": "markers", "marker": marker, "hovertext": texts}]
