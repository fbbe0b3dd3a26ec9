"""One observation's steps: as bars that join up, or as the spread of predictions after each."""

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.layout.formatting import conditions, hover
from explainers.plots.layout.panels import Panel, Trace
from explainers.plots.layout.style import DOWN, NEUTRAL, UP, Style

MAX_VARS = 10


def named(table: pd.DataFrame, style: Style) -> pd.DataFrame:
    """Add each step's label, with a line for each of its variables."""
    names = style.display_names
    return table.assign(name=["\n".join(conditions(step, names)) for step in table.itertuples()])


def folded(table: pd.DataFrame, style: Style) -> pd.DataFrame:
    """Name the steps, and sum each waterfall's smaller ones into a last row marked ``is_rest``."""
    table = named(table, style).assign(is_rest=False)
    # Arithmetic leaves crumbs where a contribution is zero, and they would print as 1e-17.
    crumbs = 1e-13 * table[["baseline", "prediction", "contribution"]].abs().to_numpy().max()
    table["contribution"] = table["contribution"].where(table["contribution"].abs() > crumbs, 0.0)
    kept, _ = marks.leading(table, "contribution", "name", style.max_vars or MAX_VARS)
    pieces = []
    for _, rows in marks.parts(table, ["label", "output"]):
        small = rows[~rows["name"].isin(kept)]
        pieces.append(rows[rows["name"].isin(kept)])
        if len(small):
            count = small["members"].map(len).sum()
            rest = {"name": f"{count} other variable{'s' * int(count > 1)}", "is_rest": True}
            rest |= {"contribution": small["contribution"].sum()}
            pieces.append(
                small.iloc[:1].assign(
                    **rest, **{"std_error": np.nan} if "std_error" in small else {}
                )
            )
    return pd.concat(pieces, ignore_index=True)


def waterfall_panels(table: pd.DataFrame, style: Style) -> list[Panel]:
    """Draw a waterfall for each model and output, all on one scale."""
    table, panels, extent = folded(table, style), [], []
    for key, steps in marks.parts(table, marks.varying(table, ["output", "label"])):
        changes, baseline = steps["contribution"].to_numpy(), steps["baseline"].iloc[0]
        levels = baseline + np.concatenate([[0], np.cumsum(changes)])
        ends, y = np.array([baseline, steps["prediction"].iloc[0]]), np.arange(1, len(steps) + 1)
        texts = [
            hover(*name.split("\n"), ("contribution", change), ("cumulative", level))
            for name, change, level in zip(steps["name"], changes, levels[1:], strict=True)
        ]
        color = style.color(steps["label"].iloc[0])
        joints = np.arange(len(levels))[:, None] + [0, 1, np.nan]
        traces = [
            marks.upright(baseline, len(steps) + 2),
            marks.line(levels.repeat(3), joints.ravel()),
            marks.bars(
                y, changes, 0.64, np.where(changes < 0, DOWN, UP), base=levels[:-1], hovertext=texts
            ),
            marks.beside(
                np.maximum(levels[:-1], levels[1:]), y, [style.number(c, True) for c in changes]
            ),
            _diamonds(
                ends,
                [0, len(steps) + 1],
                color,
                [hover(("average", ends[0])), hover(("prediction", ends[1]))],
            ),
            marks.beside(
                ends,
                [0, len(steps) + 1],
                [f"\N{NO-BREAK SPACE}{style.number(end)}" for end in ends],
            ),
        ]
        rows = ["average", *steps["name"], "prediction"]
        panels.append(Panel(marks.caption(key), traces, style.quantity(steps), rows=rows))
        extent += list(levels)
    for panel in panels:
        panel.x = marks.room_for_numbers(extent, style)
    return panels


def _diamonds(x: object, y: object, color: str, texts: list[str]) -> Trace:
    marker = {"color": color, "symbol": "diamond", "size": 10}
    return {"x": x, "y": y, "mode": "markers", "marker": marker, "hovertext": texts}


def violin_panels(distributions: pd.DataFrame, result: pd.DataFrame, style: Style) -> list[Panel]:
    """Draw the rows' predictions after each step, with their means joined up."""
    result = named(result[result["observation"].isin(distributions["observation"].iloc[:1])], style)
    columns, panels = marks.varying(distributions, ["output", "label"]), []
    extent = {"range": marks.padded(distributions["prediction"])}
    for key, own in marks.parts(distributions, columns):
        steps = result[result["label"].isin(own["label"]) & result["output"].isin(own["output"])]
        first = min(len(steps), style.max_vars or MAX_VARS)
        # Each violin includes the steps before it, so only the last steps can fold.
        shown = list(dict.fromkeys([*range(first + 1), len(steps)]))
        names = ["all data", *steps["name"]]
        if len(steps) > first + 1:
            names[-1] = f"{steps['members'].iloc[first:].map(len).sum()} other variables"
        means = np.array([steps["baseline"].iloc[0], *steps["cumulative"]])[shown]
        color, y = style.color(steps["label"].iloc[0]), np.arange(len(shown))
        look = {
            "type": "violin",
            "orientation": "h",
            "points": False,
            "spanmode": "hard",
            "width": 0.85,
        }
        look |= {"line": {"color": color, "width": 1}, "opacity": 0.6}
        traces = [
            look | {"x": values, "y0": row}
            for row, step in enumerate(shown)
            if np.ptp(values := own["prediction"][own["step"] == step].to_numpy())
        ]
        texts = [
            hover(*names[step].split("\n"), ("mean", mean))
            for step, mean in zip(shown, means, strict=True)
        ]
        traces += [marks.line(means, y), _diamonds(means, y, NEUTRAL, texts)]
        rows = [names[step] for step in shown]
        panels.append(
            Panel(
                marks.caption(key),
                traces,
                style.quantity(steps),
                x=extent,
                rows=rows,
                row_height=36,
            )
        )
    return panels
