"""The chart of average predictive comparisons (APC): how much each input matters, and which way."""

from collections.abc import Callable
from statistics import median

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.plots.charts import marks
from explainers.plots.charts.rankings import MAX_VARS, ranking_panel, series_and_facets, share_x
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import round_step, step_text
from explainers.plots.layout.panels import Cell, Panel
from explainers.plots.layout.style import Style
from explainers.stats.neighbors import LOW_OVERLAP

_HOW_TO_READ = [
    "How much: the typical size of the change, up or down, when an input takes its value from an "
    "otherwise similar row{}. It is small for an input that seldom differs.",
    "Which way: the average change for the step that is named. Whiskers are confidence intervals.",
]
_OF_TRANSITIONS = (
    "Each bar is the average change when the rows make the step that is named. Whiskers are "
    "confidence intervals."
)
_DOUBT = "Do not rely on pale bars: the data has too few rows that are alike enough to compare."
_SLOPES = ("per unit", "per day", "per level")
_ENDS = ("", "_lower", "_upper")
#: The unit of the row that says whether it matters that an input is missing.
_MISSINGNESS = "missing → present"
#: That row's ``variable`` ends in this, so that looking an input up finds one row.
MISSING_SUFFIX = " (missing)"


def by_input(table: pd.DataFrame) -> pd.DataFrame:
    """Give the rows about being missing the ``variable`` of their input."""
    if not (is_about := table["unit"].eq(_MISSINGNESS)).any():
        return table
    names = table["variable"]
    return table.assign(variable=names.mask(is_about, names.str.removesuffix(MISSING_SUFFIX)))


def subjects(table: pd.DataFrame, name: Callable[[str], str]) -> list[str]:
    """Name once each what some rows compare: an input, or its being missing."""
    texts = (
        f"missing {name(variable)}" if unit == _MISSINGNESS else name(variable)
        for variable, unit in zip(table["variable"], table["unit"], strict=True)
    )
    return list(dict.fromkeys(texts))


def apc_chart(table: pd.DataFrame, style: Style) -> Chart:
    """Rank inputs by absolute impact, beside the signed change for a named step of each."""
    table = by_input(table).reset_index(drop=True)
    table["row"] = table.groupby(["variable", "unit"], sort=False).ngroup()
    shown, notes = marks.largest(table, "impact_absolute", "row", style.max_vars or MAX_VARS)
    table = _with_doubts(_with_steps(table[table["row"].isin(shown)], style))
    table = marks.compact(table)
    row_of = table["row"].tolist()
    labels = {
        name: dict(zip(row_of, table[name].tolist(), strict=True)) for name in ("name", "step")
    }
    series, facets = series_and_facets(table, style)
    details = {"per unit": "per_unit", "overlap": "overlap", "not supported": "doubt"}
    is_given = table["overlap"].isna() & ~table["unit"].isin(["", *_SLOPES])
    # Where every step is given, its size would only repeat its signed change.
    first = int(bool(len(table)) and is_given.all())
    sizes: list[Panel] = []
    changes: list[Panel] = []
    for key, rows in marks.split_by(table, facets):
        heading, quantity = marks.caption(key, style), style.quantity(rows)
        for column, (panels, title, number, name, x_title) in enumerate(
            [
                (sizes, "How much", "impact_absolute", "name", f"typical change in {quantity}"),
                (changes, "Which way", "change", "step", f"change in {quantity}"),
            ][first:],
            first,
        ):
            panel = ranking_panel(
                rows.assign(name=rows[name]),
                number,
                [labels[name][row] for row in shown],
                series,
                style,
                {k: v for k, v in details.items() if column or v != "per_unit"},
                signed=bool(column),
                interval=(f"{number}_lower", f"{number}_upper"),
                quantity=x_title,
                positions=pd.Index(shown).get_indexer(rows["row"]),
                is_pale=(rows["doubt"] != "").to_numpy(),
            )
            panels.append(
                panel.at(Cell(heading, "" if first else title, column - first, 2 - first))
            )
    columns = [share_x(panels, table, style) for panels in (sizes, changes)[first:]]
    also = ", or makes the step that is named" * bool(is_given.any())
    guide = [_OF_TRANSITIONS] if first else [text.format(also) for text in _HOW_TO_READ]
    notes = [*guide, *[_DOUBT] * bool((table["doubt"] != "").any()), *notes]
    return Chart(
        "Average predictive comparisons",
        marks.subject(table, style),
        {"": [panel for line in zip(*columns, strict=True) for panel in line]},
        style,
        notes=notes,
        legend=series.legend("markers"),
    )


def _with_steps(table: pd.DataFrame, style: Style) -> pd.DataFrame:
    """Add each row's ``name``, a ``step`` of its input, and the signed ``change`` for that step.

    Slopes per dollar and per year cannot share an axis, but changes for a stated step can.
    """
    units = table["unit"].to_numpy(object)
    is_slope = np.array([unit in _SLOPES for unit in units])
    # Two levels are one step apart. Their impact is less, as it counts pairs of the same level.
    is_paired = (
        is_slope | np.array(["→" in unit for unit in units]) & table["overlap"].notna().to_numpy()
    )
    lengths = np.where(is_slope & (units != "per level"), _step_lengths(table), 1.0)
    change = {
        f"change{end}": np.where(
            is_paired, lengths * table[slope].to_numpy(), table[f"impact{end}"]
        )
        for end, slope in zip(_ENDS, ("apc", "lower", "upper"), strict=True)
    }
    names, steps = [], []
    for variable, unit, length, slope, paired in zip(
        table["variable"].tolist(), units, lengths, is_slope, is_paired, strict=True
    ):
        step = step_text(length, unit.removeprefix("per ")) if slope else unit or "no direction"
        steps.append(f"{style.name(variable)}\n({step})")
        is_named = unit == _MISSINGNESS or (unit and not paired)
        names.append(steps[-1] if is_named else style.name(variable))
    per_unit = table["apc"].where(lengths != 1)
    return table.assign(name=names, step=steps, per_unit=per_unit, **change)


def _step_lengths(table: pd.DataFrame) -> Floats:
    """Choose a round step for each input, within the mean distance between the compared rows."""
    rows, size, rms, slope = (
        table[name].to_numpy() for name in ("row", "impact_absolute", "impact_rms", "apc_absolute")
    )
    lengths, has_effect = np.ones(len(table)), (size > 0) & (slope > 0)
    for row in np.unique(rows[has_effect]):
        own = (rows == row) & has_effect
        step = round_step(median(size[own] / slope[own]))
        # Pairs of equal values shorten that mean, but not this one, at least 1 for integers.
        moved = median(rms[own] / size[own] * rms[own] / slope[own])
        lengths[rows == row] = max(step, 1) if moved > 0.999 else step
    return lengths


def _with_doubts(table: pd.DataFrame) -> pd.DataFrame:
    """Add why a row is in ``doubt``, and mark the names of inputs whose rows all are."""
    is_poor = table["match"].isin(["poor"]) if "match" in table else False
    doubt = np.where(
        table["overlap"] < LOW_OVERLAP, "low overlap", np.where(is_poor, "poor match", "")
    )
    trusted = set(table["row"].to_numpy()[doubt == ""])
    labels = np.where(doubt == "poor match", "poorly matched", "not supported")
    names = [
        name if row in trusted else f"{name}\n{label}"
        for name, row, label in zip(table["name"].tolist(), table["row"], labels, strict=True)
    ]
    return table.assign(doubt=doubt, name=names)
