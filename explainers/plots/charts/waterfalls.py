"""One observation's break-down: a waterfall, or violins of the predictions after each step."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools
from explainers.plots.charts import marks
from explainers.plots.charts.grids import grid
from explainers.plots.charts.hovers import hover_texts, percentages
from explainers.plots.layout.formatting import conditions
from explainers.plots.layout.panels import Panel, Trace
from explainers.plots.layout.style import DOWN, NEUTRAL, PALE, UP, Style

MAX_VARS = 10
#: The most variables that the hover label of a folded bar names.
_MAX_LISTED = 6
#: Below this support, a step is drawn pale and named in the findings.
LOW_SUPPORT = 0.5


def _support(table: pd.DataFrame) -> pd.Series:
    return table.get("support", pd.Series(np.nan, table.index))


def support_notes(table: pd.DataFrame) -> list[str]:
    """Explain the pale steps, if there are any."""
    note = (
        "A pale step has low support: once its value is fixed, fewer than half of the rows that "
        "are averaged are plausible."
    )
    return [note] * bool((_support(table) < LOW_SUPPORT).any())


def _flagged_names(rows: pd.DataFrame) -> list[str]:
    """Return the rows' names, with the support under those where it is low."""
    return [
        f"{name}\nsupport {share:.0%}" if share < LOW_SUPPORT else name
        for name, share in zip(rows["name"], rows["support"], strict=True)
    ]


def _with_step_names(table: pd.DataFrame, style: Style) -> pd.DataFrame:
    """Add each step's label, with a line for each of its variables."""
    names, steps = style.display_names, table[["variable", "members", "value"]].itertuples()
    return table.assign(name=["\n".join(conditions(step, names)) for step in steps])


def _named_steps(table: pd.DataFrame, style: Style) -> tuple[pd.DataFrame, Bools]:
    """Name the steps, and tell which are among the ``max_vars`` largest."""
    table = _with_step_names(table, style)
    # A contribution of zero has rounding error, which would print as 1e-17.
    noise = 1e-13 * table[["baseline", "prediction", "contribution"]].abs().to_numpy().max()
    table["contribution"] = table["contribution"].where(table["contribution"].abs() > noise, 0.0)
    kept, _ = marks.largest(table, "contribution", "name", style.max_vars or MAX_VARS)
    return table, table["name"].isin(kept).to_numpy()


def _others(steps: Sequence[tuple[str, ...]]) -> str:
    """Name folded steps by their variables, unless they overlap as Shapley interactions do."""
    members = [member for step in steps for member in step]
    if len(set(members)) < len(members):
        return f"{len(steps)} other terms"
    return f"{len(members)} other variable{'s' * (len(members) > 1)}"


def sum_small_steps(table: pd.DataFrame, style: Style) -> pd.DataFrame:
    """Name the steps, and sum each prediction's smaller ones into a last row marked ``is_rest``."""
    table, is_large = _named_steps(table, style)
    if not is_large.all():
        # The step that holds the variables left out by ``variables=`` is no second rest.
        is_large = is_large & (table["variable"] == table["members"].map(":".join)).to_numpy()
    pieces = [table[is_large].assign(is_rest=False)]
    for _, small in marks.split_by(table[~is_large], ["label", "output"]):
        rest = {"name": _others(small["members"].tolist()), "is_rest": True}
        rest |= {"contribution": small["contribution"].sum(), "support": _support(small).min()}
        # The standard error of one step is not that of the sum.
        pieces.append(small.iloc[:1].drop(columns="std_error", errors="ignore").assign(**rest))
    return pd.concat(pieces, ignore_index=True)


def waterfall_rows(table: pd.DataFrame, style: Style) -> pd.DataFrame:
    """Return a row for the average, each bar and the prediction, with the ``total`` after it.

    Each run of small steps is folded where it stands. Moved to the end, it would shift the later
    bars away from the table's ``cumulative``.
    """
    table, is_large = _named_steps(table, style)
    columns = ["label", "output", "name", "members", "contribution", "baseline", "prediction"]
    records = []
    table = table[columns].assign(large=is_large, support=_support(table))
    for _, rows in marks.split_by(table, ["label", "output"]):
        steps = list(rows.itertuples())
        key, total = (steps[0].label, steps[0].output), steps[0].baseline
        records.append((*key, "average", "average", np.nan, np.nan, total))
        for large, group in groupby(steps, lambda step: step.large):
            run = list(group)
            for bar in [[step] for step in run] if large else [run]:
                name = place = bar[0].name
                if len(bar) > 1:
                    folded = [step.members for step in bar]
                    members = list(dict.fromkeys(style.name(m) for step in folded for m in step))
                    name, more = _others(folded), ", ..." * (len(members) > _MAX_LISTED)
                    place = f"{name}\n{', '.join(members[:_MAX_LISTED])}{more}"
                change = sum(step.contribution for step in bar)
                total += change
                support = min(step.support for step in bar)
                records.append((*key, name, place, support, change, total))
        records.append((*key, "prediction", "prediction", np.nan, np.nan, steps[0].prediction))
    *cells, support, changes, totals = zip(*records, strict=True)
    texts = (pd.Series(own, dtype=object) for own in cells)
    bars = dict(zip(("label", "output", "name", "place"), texts, strict=True))
    sizes = np.abs(totals)
    total = np.where(sizes > 1e-13 * sizes.max(), totals, 0.0)
    return pd.DataFrame(bars | {"support": support, "change": changes, "total": total})


def waterfall_panels(table: pd.DataFrame, style: Style) -> list[Panel]:
    """Draw a waterfall for each model and output, all on one scale."""
    table, panels = waterfall_rows(table, style), []
    texts, is_step = np.empty(len(table), dtype=object), table["change"].notna().to_numpy()
    for _, rows in marks.split_by(table, ["output"]):
        quantity, steps, ends = (
            style.quantity(rows),
            rows[is_step[rows.index]],
            rows[~is_step[rows.index]],
        )
        texts[ends.index] = hover_texts(ends, ends["place"], "total", quantity, style)
        texts[steps.index] = hover_texts(
            steps.assign(support=percentages(steps["support"], style)),
            steps["place"],
            "change",
            f"contribution to {quantity}",
            style,
            signed=True,
            details={"cumulative": "total", "support": "support"},
        )
    for cell, rows in grid(table, ["output", "label"], style):
        x = {"range": marks.padded(marks.on_one_axis(table, rows, style)["total"], 0.06, 0.06)}
        changes, totals = rows["change"].to_numpy()[1:-1], rows["total"].to_numpy()
        ends, totals, own = totals[[0, -1]], totals[:-1], texts[rows.index].tolist()
        y, end_rows = np.arange(1, len(totals)), [0, len(totals)]
        connectors = np.arange(len(totals))[:, None] + [0, 1, np.nan]
        colors = np.where(changes < 0, DOWN, UP)
        numbers = [style.number(change, signed=True) for change in changes]
        end_numbers = marks.number_column(end_rows, [style.number(end) for end in ends])
        bars = marks.bars(y, changes, 0.64, colors, base=totals[:-1], hovertext=own[1:-1])
        if (is_low := rows["support"].to_numpy()[1:-1] < LOW_SUPPORT).any():
            bars["marker"]["opacity"] = np.where(is_low, PALE, 1.0)
        traces = [
            marks.vertical_line(ends[0], len(rows)),
            marks.line(totals.repeat(3), connectors.ravel()),
            bars,
            marks.number_column(y, numbers),
            _diamonds(ends, end_rows, style.color(rows["label"].iloc[0]), [own[0], own[-1]]),
            end_numbers | {"textfont": {"size": 11, "weight": "bold"}},
        ]
        # Grid lines lead from the labels to bars that may be far from them.
        panel = Panel("", traces, style.quantity(rows), x=x, y={"showgrid": True})
        panels.append(replace(panel, rows=_flagged_names(rows)).at(cell))
    return panels


def _diamonds(x: object, y: object, color: str, texts: list[str]) -> Trace:
    marker = {"color": color, "symbol": "diamond", "size": 10}
    return {"x": x, "y": y, "mode": "markers", "marker": marker, "hovertext": texts}


def _violin_rows(result: pd.DataFrame, style: Style) -> pd.DataFrame:
    """Return the ``step``, ``name``, ``mean`` and ``support`` of each violin."""
    records = []
    for key, steps in marks.split_by(_with_step_names(result, style), ["label", "output"]):
        n_shown = min(len(steps), style.max_vars or MAX_VARS)
        names, means = (
            ["all data", *steps["name"]],
            [steps["baseline"].iloc[0], *steps["cumulative"]],
        )
        # Each violin includes the steps before it, so only the last steps can be merged.
        if len(steps) > n_shown + 1:
            names[-1] = _others(steps["members"].iloc[n_shown:].tolist())
        shown = dict.fromkeys([*range(n_shown + 1), len(steps)])
        support = [np.nan, *_support(steps)]
        records += [(*key.values(), at, names[at], means[at], support[at]) for at in shown]
    return pd.DataFrame(records, columns=["label", "output", "step", "name", "mean", "support"])


def violin_panels(distributions: pd.DataFrame, result: pd.DataFrame, style: Style) -> list[Panel]:
    """Draw the rows' predictions after each step, with their means joined up."""
    result = result[result["observation"].isin(distributions["observation"].iloc[:1])]
    table = _violin_rows(result[result["label"].isin(distributions["label"])], style)
    texts, panels = np.empty(len(table), dtype=object), []
    for _, rows in marks.split_by(table, ["output"]):
        quantity = f"mean {style.quantity(rows)}"
        texts[rows.index] = hover_texts(rows, rows["name"], "mean", quantity, style)
    parts = marks.split_by(distributions, ["label", "output"])
    spreads = {tuple(key.values()): rows for key, rows in parts}
    for cell, rows in grid(table, ["output", "label"], style):
        extent = {
            "range": marks.padded(marks.on_one_axis(distributions, rows, style)["prediction"])
        }
        spread = spreads[rows["label"].iloc[0], rows["output"].iloc[0]]
        steps, predictions = spread["step"].to_numpy(), spread["prediction"].to_numpy()
        color, y, means = (
            style.color(rows["label"].iloc[0]),
            np.arange(len(rows)),
            rows["mean"].to_numpy(),
        )
        violin = {"type": "violin", "orientation": "h", "points": False, "spanmode": "hard"}
        violin |= {"width": 0.85, "line": {"color": color, "width": 1}}
        traces = [
            violin | {"x": values, "y0": row, "opacity": PALE if share < LOW_SUPPORT else 0.8}
            for row, (step, share) in enumerate(zip(rows["step"], rows["support"], strict=True))
            if np.ptp(values := predictions[steps == step])
        ]
        traces += [marks.line(means, y), _diamonds(means, y, NEUTRAL, texts[rows.index].tolist())]
        names = _flagged_names(rows)
        panels.append(
            Panel("", traces, style.quantity(rows), x=extent, rows=names, row_height=36).at(cell)
        )
    return panels
