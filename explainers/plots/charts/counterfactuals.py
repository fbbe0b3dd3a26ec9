"""Counterfactuals: each option's changes, from what to what, and what they cost."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.attributions import MAX_OBSERVATIONS
from explainers.plots.charts.waterfalls import LOW_SUPPORT
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import exact_text, hover, value_text
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import FAINT, NEUTRAL, Style

NO_PROMISE = "This describes the model, and promises no real outcome."
_HAIR = 1e-4
_ARROW = "\N{RIGHTWARDS ARROW}"
_EMPTY = {"none found": "no option found", "already met": "no change needed"}


def reached_text(step: Any, style: Style) -> str:
    """Write an option's prediction. A margin that has just crossed zero has no useful digits."""
    old, new = step.prediction, step.new_prediction
    if old * new < 0 and abs(new) < _HAIR * abs(old):
        return f"just {'above' if new > 0 else 'below'} 0"
    return style.number(new)


def goal_text(goal: str, to: Any, style: Style) -> str:
    """Say what the model is to predict: "good", "anything but setosa", "at least 200"."""
    if goal in ("at least", "at most"):
        return f"{goal} {value_text(to)}"
    return "anything but " * (goal == "not class") + style.output_name(to)


def from_and_to(change: Any, style: Style) -> tuple[str, str]:
    """Write a change's two values. The new one is rounded away from the old, so as to suffice."""
    old, new = change.value, change.new_value
    if not isinstance(new, float) or new.is_integer() or not np.isfinite(old):
        return value_text(old), value_text(new)
    exact = Decimal(exact_text(new))
    place = Decimal(abs(new - old)).adjusted() - style.digits + 1
    place = max(min(place, exact.adjusted() - style.digits + 1), exact.adjusted() - 16)
    shown = exact.quantize(Decimal(1).scaleb(place), ROUND_CEILING if new > old else ROUND_FLOOR)
    return value_text(old), f"{float(shown) + 0.0:.15g}"


class _Row(NamedTuple):
    name: str
    start: float = np.nan
    length: float = np.nan
    is_option: bool = False
    is_unusual: bool = False
    remark: str = ""
    hover: str = ""


def counterfactual_chart(table: pd.DataFrame, outcomes: pd.DataFrame, style: Style) -> Chart:
    """Draw a panel for each model, with a selector over the observations."""
    cases, notes = marks.split_by(outcomes, ["observation"]), list[str]()
    if len(cases) > MAX_OBSERVATIONS:
        notes.append(f"The first {MAX_OBSERVATIONS} of {len(cases):,} observations are shown.")
    changes = {tuple(k.values()): x for k, x in marks.split_by(table, ["observation", "label"])}
    labels, views = list(outcomes["label"].unique()), {}
    for key, asked in cases[:MAX_OBSERVATIONS]:
        by_label = {outcome.label: outcome for outcome in asked.itertuples()}
        views[marks.caption(key)] = [
            _rows(by_label.get(label), changes.get((key["observation"], label), table[:0]), style)
            for label in labels
        ]
    heights = np.max([[len(rows) for _, rows in view] for view in views.values()], axis=0)
    panels = {}
    for name, view in views.items():
        longest = np.nanmax([0, *(row.length for _, rows in view for row in rows)]) or 1
        panels[name] = [
            _panel(title, rows + [_Row("")] * (height - len(rows)), label, longest, style)
            for label, (title, rows), height in zip(labels, view, heights, strict=True)
        ]
    notes.append("A number costs its change in standard deviations, and a level costs 1.")
    if (table["support"] < LOW_SUPPORT).any():
        notes.append("A hatched bar is a new value that is unusual, given the other inputs.")
    notes.append(NO_PROMISE)
    subject = marks.subject(outcomes, style) + f", {next(iter(views))}" * (len(views) == 1)
    return Chart("What it would take", subject, panels, style, 1, notes)


def _rows(outcome: Any, changes: pd.DataFrame, style: Style) -> tuple[str, list[_Row]]:
    """Return a panel's title, and a row for each option followed by one for each of its changes."""
    if outcome is None:
        return "", [_Row("not asked")]
    title = f"{outcome.label}: " * (len(style.labels) > 1)
    title += f"to predict {goal_text(outcome.goal, outcome.to, style)}"
    if outcome.goal.endswith("class") and not np.isnan(outcome.threshold):
        title += f" (cutoff {style.number(outcome.threshold)})"
    rows = []
    for key, option in marks.split_by(changes, ["option"]):
        steps, name, start = list(option.itertuples()), f"Option {key['option']}", 0.0
        first = steps[0]
        moved = f"{style.number(first.prediction)} {_ARROW} {reached_text(first, style)}"
        text = hover(name, f"{style.quantity(option)}: {moved}", ("cost", first.cost))
        remark = f"{style.output_name(first.output)}: " * (first.output != outcome.output) + moved
        rows.append(_Row(name, 0, first.cost, True, False, remark, text))
        for step in steps:
            change = f"{style.name(step.variable)}: " + f" {_ARROW} ".join(from_and_to(step, style))
            is_unusual = step.support < LOW_SUPPORT
            text = hover(name, change, ("cost", step.change_cost), "unusual" * is_unusual)
            rows.append(_Row(change, start, step.change_cost, False, is_unusual, "", text))
            start += step.change_cost
    now = f"stays at {style.number(outcome.prediction)}"
    return title, rows or [_Row(_EMPTY[outcome.status], 0, 0, True, remark=now)]


def _panel(title: str, rows: list[_Row], label: str, longest: float, style: Style) -> Panel:
    table, traces = pd.DataFrame(rows), []
    options = table[table["is_option"]]
    steps = table[~table["is_option"] & table["length"].notna()]
    for y in options.index[1:]:
        traces.append(marks.line([0, 2 * longest], [y - 0.5] * 2, FAINT))
    for part, thickness, color in ((options, 0.64, style.color(label)), (steps, 0.36, NEUTRAL)):
        more = {"base": part["start"].to_numpy(), "hovertext": part["hover"].tolist()}
        bars = marks.bars(part.index, part["length"], thickness, color, **more)
        if part["is_unusual"].any():
            shapes = np.where(part["is_unusual"], "/", "").tolist()
            bars["marker"]["pattern"] = {"shape": shapes, "size": 5, "solidity": 0.45}
        traces += [bars] * bool(len(part))
    costs = marks.number_column(
        options.index, [style.number(x) * bool(x) for x in options["length"]]
    )
    traces += [
        costs | {"textfont": {"size": 11, "weight": "bold"}},
        marks.number_column(steps.index, list(map(style.number, steps["length"]))),
    ]
    # Predictions are not costs, so they stand in the labels and not on the axis.
    names = [row.name + f"\n({row.remark})" * bool(row.remark) for row in rows]
    x = {"range": [0, 1.05 * longest]}
    return Panel(title, traces, "cost of the changes", x=x, rows=names, alone=True)
