"""Charts with a row for each rule: slices, disagreement and the surrogate tree."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import escape, hover
from explainers.plots.layout.panels import Panel, Trace
from explainers.plots.layout.style import FAINT, NEUTRAL, Style
from explainers.stats.rules.wording import ALL_ROWS

#: What tells one part of a result from the others, its row for all of the data, and its rules.
Case: TypeAlias = tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]

_OBSERVED = {"symbol": "x-thin", "size": 9, "line": {"width": 2, "color": NEUTRAL}}
_HELD_OUT = "Rules are found on half of the rows and measured on the rest. Brackets give shares."


def percent(share: float) -> str:
    """Write a share, without rounding one that is neither to 0% or 100%."""
    if 0.995 <= share < 1 - 1e-9:
        return f"{np.floor(1000 * share) / 10:g}%"
    return f"{100 * share:.2g}%" if abs(share) < 0.095 else f"{share:.0%}"


def _row_labels(rules: pd.DataFrame) -> list[str]:
    return [f"{row.lines} [{percent(row.share)}]" for row in rules.itertuples()]


def _align(panels: Sequence[Panel]) -> None:
    """Give the panels that show one quantity the same axis."""
    for panel in panels:
        ends = [end for p in panels if p.x_title == panel.x_title for end in p.x["range"]]
        panel.x = {"range": [min(ends), max(ends)]}


def _hovers(rules: pd.DataFrame, *columns: str) -> list[str]:
    return [
        hover(row["label"], row["rule"], *((name, row[name]) for name in ("n", *columns)))
        for row in rules.to_dict("records")
    ]


def _titles(keys: Sequence[dict[str, Any]], style: Style) -> list[str]:
    """Caption each panel by what differs between them."""
    varied = [name for name in keys[0] if len({repr(key[name]) for key in keys}) > 1]
    return [marks.caption({name: key[name] for name in varied}, style) for key in keys]


def _dots(x: Any, y: Any, marker: dict[str, Any], texts: list[str], group: str) -> Trace:
    where = {"x": np.asarray(x, float), "y": np.asarray(y, float), "legendgroup": group}
    return where | {"mode": "markers", "marker": marker, "hovertext": texts}


def _spans(low: Any, high: Any) -> Trace:
    """Join two points in each row."""
    gaps, rows = np.full(len(low), np.nan), np.arange(len(low))
    x, y = np.column_stack([low, high, gaps]), np.column_stack([rows, rows, gaps])
    return marks.line(x.ravel(), y.ravel(), FAINT, width=3)


def slices_chart(cases: Sequence[Case], style: Style) -> Chart:
    """Draw each slice's loss, and beside it the observed against the predicted mean."""
    panels, notes = [], []
    for title, (key, overall, slices) in zip(
        _titles([c[0] for c in cases], style), cases, strict=True
    ):
        color, y, total = style.color(key["label"]), np.arange(len(slices)), overall.iloc[0]
        causes, loss = slices["cause"], slices["loss"].to_numpy()
        if "class" in slices and slices["class"].notna().all():
            causes = causes + slices["class"].map(style.output_name).map(" ({})".format)
        rows = [*map("{}\n{}".format, _row_labels(slices), causes), ALL_ROWS]
        lower, upper = slices["lower"].to_numpy(), np.minimum(slices["upper"].to_numpy(), 3 * loss)
        texts = _hovers(slices, "loss", "lower", "upper", "rest_loss")
        bars = marks.bars(y, loss, 0.5, color, hovertext=texts)
        ends, numbers = [*upper, total["loss"]], list(map(style.number, [*loss, total["loss"]]))
        traces = [
            bars | {"error_x": marks.whiskers(lower, upper, loss)},
            marks.bars(
                [len(y)], [total["loss"]], 0.5, FAINT, hovertext=[hover(("loss", ends[-1]))]
            ),
            marks.number_column(np.arange(len(rows)), numbers),
        ]
        if slices.empty:
            title = ", ".join(filter(None, [title, "no slice is surely worse than the rest"]))
        x = {"range": marks.padded([0, *ends], below=0)}
        panels.append(Panel(title, traces, total["metric"], x=x, rows=rows, alone=slices.empty))
        if len(slices):
            panels.append(_means_panel(slices, rows, color, style))
        if (upper < slices["upper"]).any():
            notes = ["Whiskers are cut off at three times the loss."]
    _align(panels)
    everything = pd.concat([overall for _, overall, _ in cases])
    chart = Chart("Weak slices", marks.subject(everything, style), {"": panels}, style)
    chart.notes = [_HELD_OUT, *notes]
    if len(panels) > len(cases):
        color = style.color(style.labels[0]) if len(style.labels) == 1 else NEUTRAL
        dots = {"predicted": {"color": color, "size": 9}, "observed": _OBSERVED}
        chart.legend = {name: {"mode": "markers", "marker": dot} for name, dot in dots.items()}
    return chart


def _means_panel(slices: pd.DataFrame, rows: list[str], color: str, style: Style) -> Panel:
    y, texts = np.arange(len(slices)), _hovers(slices, "predicted", "observed")
    means = slices[["predicted", "observed"]].to_numpy()
    has_classes = "class" in slices and slices["class"].notna().all()
    traces = [
        _spans(*means.T),
        _dots(means[:, 0], y, {"color": color, "size": 9}, texts, "predicted"),
        _dots(means[:, 1], y, _OBSERVED, texts, "observed"),
    ]
    x = {"range": marks.padded(means, 0.12, 0.12)}
    title = "probability of the class in brackets" if has_classes else style.quantity(slices)
    return Panel("", traces, title, x=x, rows=rows)


def surrogate_chart(table: pd.DataFrame, style: Style) -> Chart:
    """Draw each leaf's mean prediction, in the tree's order."""
    parts, panels = marks.split_by(table, ["label", "group", "output"]), []
    for title, (key, leaves) in zip(_titles([key for key, _ in parts], style), parts, strict=True):
        y, means = np.arange(len(leaves)), leaves["estimate"].to_numpy()
        texts, fidelity = _hovers(leaves, "estimate"), leaves["fidelity"].iloc[0]
        traces = [
            marks.vertical_line(0, len(y)),
            marks.bars(y, means, 0.55, style.color(key["label"]), hovertext=texts),
            marks.value_labels(np.fmax(means, 0), y, list(map(style.number, means))),
        ]
        said = "" if np.isnan(fidelity) else f"fidelity {percent(fidelity)}"
        title, x = (
            ", ".join(filter(None, [title, said])),
            marks.room_for_numbers([0, *means], style),
        )
        panels.append(Panel(title, traces, style.quantity(leaves), x=x, rows=_row_labels(leaves)))
    _align(panels)
    return Chart("Surrogate tree", marks.subject(table, style), {"": panels}, style, 3, [_HELD_OUT])


def disagreement_chart(cases: Sequence[Case], style: Style) -> Chart:
    """Draw each model's mean prediction under each rule, and over all rows."""
    panels, legend = [], {}
    for title, (_, overall, found) in zip(
        _titles([c[0] for c in cases], style), cases, strict=True
    ):
        rules, traces, means = found.drop_duplicates("rule"), [], []
        has_total = ALL_ROWS not in rules["rule"].array
        rows = _row_labels(rules) + [ALL_ROWS] * has_total
        for label, mean in zip(overall["label"], overall["estimate"], strict=True):
            own, marker = found[found["label"] == label], {"color": style.color(label), "size": 10}
            texts = _hovers(own, "estimate", "difference", "lower", "upper")
            texts += [hover(label, ("estimate", mean))] * has_total
            means.append([*own["estimate"], *[mean] * has_total])
            traces.append(_dots(means[-1], np.arange(len(rows)), marker, texts, escape(label)))
            legend[label] = {"mode": "markers", "marker": marker}
        traces.insert(0, _spans(np.min(means, axis=0), np.max(means, axis=0)))
        observed = rules.get("observed", pd.Series(dtype=float)).to_numpy()
        if len(observed):
            texts = [hover(("observed", mean)) for mean in observed]
            traces.append(_dots(observed, np.arange(len(observed)), _OBSERVED, texts, "observed"))
            legend["observed"] = {"mode": "markers", "marker": _OBSERVED}
        if rules.empty:
            title = ", ".join(filter(None, [title, "no rule under which the models surely differ"]))
        x = {"range": marks.padded(np.append(means, observed), 0.08, 0.08)}
        panels.append(Panel(title, traces, style.quantity(overall), x=x, rows=rows))
    subject = marks.subject(pd.concat([overall for _, overall, _ in cases]), style)
    _align(panels)
    return Chart("Disagreement", subject, {"": panels}, style, 3, [_HELD_OUT], legend)
