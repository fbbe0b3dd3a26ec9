"""One observation's break-down: a waterfall, or violins of the predictions after each step."""

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.layout.formatting import conditions, hover
from explainers.plots.layout.panels import Panel, Trace
from explainers.plots.layout.style import DOWN, NEUTRAL, UP, Style

MAX_VARS = 10


def _with_step_names(table: pd.DataFrame, style: Style) -> pd.DataFrame:
    """Add each step's label, with a line for each of its variables."""
    names = style.display_names
    return table.assign(name=["\n".join(conditions(step, names)) for step in table.itertuples()])


def fold_small_steps(table: pd.DataFrame, style: Style) -> pd.DataFrame:
    """Name the steps, and sum each waterfall's smaller ones into a last row marked ``is_rest``."""
    table = _with_step_names(table, style).assign(is_rest=False)
    # A contribution of zero has rounding error, which would print as 1e-17.
    noise = 1e-13 * table[["baseline", "prediction", "contribution"]].abs().to_numpy().max()
    table["contribution"] = table["contribution"].where(table["contribution"].abs() > noise, 0.0)
    kept, _ = marks.largest(table, "contribution", "name", style.max_vars or MAX_VARS)
    pieces = []
    for _, rows in marks.split_by(table, ["label", "output"]):
        small = rows[~rows["name"].isin(kept)]
        pieces.append(rows[rows["name"].isin(kept)])
        if len(small):
            count = small["members"].map(len).sum()
            rest = {"name": f"{count} other variable{'s' * int(count > 1)}", "is_rest": True}
            rest |= {"contribution": small["contribution"].sum()}
            # The standard error of one step is not that of the sum.
            pieces.append(small.iloc[:1].drop(columns="std_error", errors="ignore").assign(**rest))
    return pd.concat(pieces, ignore_index=True)


def waterfall_panels(table: pd.DataFrame, style: Style) -> list[Panel]:
    """Draw a waterfall for each model and output, all on one scale."""
    table, panels, extent = fold_small_steps(table, style), [], []
    for key, steps in marks.split_by(table, marks.varying(table, ["output", "label"])):
        changes, baseline = steps["contribution"].to_numpy(), steps["baseline"].iloc[0]
        totals = baseline + np.concatenate([[0], np.cumsum(changes)])
        ends, y = np.array([baseline, steps["prediction"].iloc[0]]), np.arange(1, len(steps) + 1)
        texts = [
            hover(*name.split("\n"), ("contribution", change), ("cumulative", total))
            for name, change, total in zip(steps["name"], changes, totals[1:], strict=True)
        ]
        color = style.color(steps["label"].iloc[0])
        connectors = np.arange(len(totals))[:, None] + [0, 1, np.nan]
        bar_colors, end_rows = np.where(changes < 0, DOWN, UP), [0, len(steps) + 1]
        numbers = [style.number(change, signed=True) for change in changes]
        end_numbers = [f"\N{NO-BREAK SPACE}{style.number(end)}" for end in ends]
        end_texts = [hover(("average", ends[0])), hover(("prediction", ends[1]))]
        traces = [
            marks.vertical_line(baseline, len(steps) + 2),
            marks.line(totals.repeat(3), connectors.ravel()),
            marks.bars(y, changes, 0.64, bar_colors, base=totals[:-1], hovertext=texts),
            marks.value_labels(np.maximum(totals[:-1], totals[1:]), y, numbers),
            _diamonds(ends, end_rows, color, end_texts),
            marks.value_labels(ends, end_rows, end_numbers),
        ]
        rows = ["average", *steps["name"], "prediction"]
        panels.append(Panel(marks.caption(key), traces, style.quantity(steps), rows=rows))
        extent += list(totals)
    for panel in panels:
        panel.x = marks.room_for_numbers(extent, style)
    return panels


def _diamonds(x: object, y: object, color: str, texts: list[str]) -> Trace:
    marker = {"color": color, "symbol": "diamond", "size": 10}
    return {"x": x, "y": y, "mode": "markers", "marker": marker, "hovertext": texts}


def violin_panels(distributions: pd.DataFrame, result: pd.DataFrame, style: Style) -> list[Panel]:
    """Draw the rows' predictions after each step, with their means joined up."""
    result = result[result["observation"].isin(distributions["observation"].iloc[:1])]
    result = _with_step_names(result, style)
    columns, panels = marks.varying(distributions, ["output", "label"]), []
    extent = {"range": marks.padded(distributions["prediction"])}
    for key, spread in marks.split_by(distributions, columns):
        steps = result[result["label"].isin(spread["label"])]
        steps = steps[steps["output"].isin(spread["output"])]
        n_shown = min(len(steps), style.max_vars or MAX_VARS)
        # Each violin includes the steps before it, so only the last steps can be merged.
        shown = list(dict.fromkeys([*range(n_shown + 1), len(steps)]))
        names = ["all data", *steps["name"]]
        if len(steps) > n_shown + 1:
            names[-1] = f"{steps['members'].iloc[n_shown:].map(len).sum()} other variables"
        means = np.array([steps["baseline"].iloc[0], *steps["cumulative"]])[shown]
        color, y = style.color(steps["label"].iloc[0]), np.arange(len(shown))
        violin = {"type": "violin", "orientation": "h", "points": False, "spanmode": "hard"}
        violin |= {"width": 0.85, "line": {"color": color, "width": 1}, "opacity": 0.6}
        traces = [
            violin | {"x": values, "y0": row}
            for row, step in enumerate(shown)
            if np.ptp(values := spread["prediction"][spread["step"] == step].to_numpy())
        ]
        texts = [
            hover(*names[step].split("\n"), ("mean", mean))
            for step, mean in zip(shown, means, strict=True)
        ]
        traces += [marks.line(means, y), _diamonds(means, y, NEUTRAL, texts)]
        title, rows = marks.caption(key), [names[step] for step in shown]
        panel = Panel(title, traces, style.quantity(steps), x=extent, rows=rows, row_height=36)
        panels.append(panel)
    return panels
