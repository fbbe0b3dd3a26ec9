"""Differences from a reference, and ratios to it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools
from explainers.plots.charts import marks
from explainers.plots.charts.dots import dot_panel, dots_along, extent
from explainers.plots.charts.metric_names import metric_name
from explainers.plots.charts.rankings import MAX_VARS
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import value_text
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import Style

_SERIES = ("label", *marks.GROUPS, "output", "observation")
_COLUMN_NAMES = {"apc": "effect", "h_unnormalized": "interaction strength"}
#: Quantities per unit of an input, which therefore need an axis for each input.
_PER_UNIT = ("apc", "apc_absolute")
_DETAILS = {"p-value": "p_value"}


def is_base(table: pd.DataFrame) -> Bools:
    """Tell which rows of a comparison between values are the reference itself."""
    pairs = zip(table["value"].tolist(), table["reference"].tolist(), strict=True)
    return np.array([repr(value) == repr(base) for value, base in pairs], dtype=bool)


def compared_quantity(rows: pd.DataFrame, about: Mapping[str, Any], style: Style) -> str:
    """Name what is compared in some rows. ``about`` is the result's ``options``."""
    earlier = f" ({', then '.join(about['earlier'])})" if "earlier" in about else ""
    return _quantity(rows, about, style) + earlier


def _quantity(rows: pd.DataFrame, about: Mapping[str, Any], style: Style) -> str:
    column = about["column"]
    if column == "value" and "metric" in rows:
        return metric_name(rows["metric"].iloc[0]) if rows["metric"].nunique() == 1 else "metric"
    if column == "estimate":
        return "change per unit" if about["of"] == "apc_curve" else style.axis_title(rows)
    return str(_COLUMN_NAMES.get(column, column.replace("_", " ")))


def unit_text(unit: str, about: Mapping[str, Any]) -> str:
    """Say in brackets which change of an input a compared APC is for, if there is one."""
    is_per_unit = about["column"] in _PER_UNIT
    if is_per_unit and unit in about.get("other_steps", ()):
        return f" (per unit, over {unit})"
    return f" ({unit})" if unit and (is_per_unit or not unit.startswith("per ")) else ""


def side_name(side: object, about: Mapping[str, Any], style: Style) -> str:
    """Name one of the models, groups or values that are compared."""
    is_group = about["over"] == "group"
    return style.group_name(side, about.get("protected")) if is_group else value_text(side)


def versus_chart(table: pd.DataFrame, about: Mapping[str, Any], style: Style) -> Chart:
    """Draw each comparison against a line of no difference."""
    if about["over"] == "value":
        table = table[~is_base(table)]
    if table.empty:
        raise ValueError("No row has an estimate on both sides, so there is nothing to plot.")
    over, notes = about["over"], list[str]()
    if "variable" in table:
        names = table["variable"].unique()
        shown = names[: style.max_vars or MAX_VARS]
        notes += [f"The first {len(shown)} of {len(names)} inputs are shown."] * (
            len(shown) < len(names)
        )
        table = table[table["variable"].isin(shown)]
    is_profile = "value" in table and bool(about["kinds"])
    is_by_metric = not is_profile and _has_own_units(table, about)
    series = marks.Series(table, [c for c in _SERIES if not (is_by_metric and c == over)], style)
    if is_profile:
        panels = _along_values(table, about, series, style)
    else:
        panels = _in_rows(table, about, series, style)
    if table["lower"].notna().any():
        notes.append("Where an interval reaches the line, the difference may be chance.")
    base = (
        "the base value" if over == "value" else side_name(table["reference"].iloc[0], about, style)
    )
    sides = table[over].unique()
    own = (
        f"{side_name(sides[0], about, style)} against"
        if len(sides) == 1 and over != "value"
        else "Against"
    )
    method = "Relativities" if over == "value" and about["ratio"] else f"{own} {base}"
    legend = series.legend("lines" if is_profile else "markers")
    return Chart(method, marks.subject(table, style), {"": panels}, style, 3, notes, legend)


def _axis_title(rows: pd.DataFrame, about: Mapping[str, Any], style: Style) -> str:
    start = "ratio of" if about["ratio"] else "difference in"
    return f"{start} {compared_quantity(rows, about, style)}"


def _along_values(
    table: pd.DataFrame, about: Mapping[str, Any], series: marks.Series, style: Style
) -> list[Panel]:
    neutral, panels = float(about["ratio"]), []
    is_shared = style.share_y and (about["ratio"] or about["of"] != "apc_curve")
    for key, rows in marks.split_by(table, ["variable"]):
        limits, title = (
            extent(table if is_shared else rows, "estimate", neutral),
            _axis_title(rows, about, style),
        )
        if about["over"] == "value":
            # The curve passes through the base value, which not every table has a row for.
            bases = rows.drop_duplicates(rows.columns.intersection(_SERIES))
            ends = dict.fromkeys(("estimate", "lower", "upper"), neutral)
            rows = pd.concat(
                [bases.assign(value=bases["reference"], p_value=float("nan"), **ends), rows]
            )
        if levels := about["levels"].get(key["variable"]):
            rows = rows.iloc[pd.Index(levels).get_indexer(rows["value"]).argsort(kind="stable")]
        shared: dict[str, Any] = {"reference": neutral, "limits": limits}
        kind = about["kinds"][key["variable"]]
        kind = "unordered" if isinstance(kind, tuple) else kind
        panels.append(
            dots_along(
                rows,
                "estimate",
                title,
                kind,
                series,
                style,
                details=_DETAILS,
                as_band=True,
                **shared,
            )
        )
    return sorted(panels, key=lambda panel: panel.alone)


def _in_rows(
    table: pd.DataFrame, about: Mapping[str, Any], series: marks.Series, style: Style
) -> list[Panel]:
    """Give ratios and quantities in one unit one panel, and the others a panel each."""
    names = table[about["over"]].map(lambda side: side_name(side, about, style))
    if "metric" in table:
        subjects = table["metric"].map(metric_name)
    elif "variable" in table:
        units = table.get("unit", pd.Series("", table.index))
        subjects = table["variable"].map(style.name) + units.map(
            lambda unit: unit_text(unit, about)
        )
    else:
        subjects = table.get("rule", names)
    has_own_units = _has_own_units(table, about)
    table = table.assign(subject=subjects, name=names if has_own_units else subjects)
    panels = []
    for key, rows in marks.split_by(table, ["subject"] * has_own_units):
        title = (
            "difference" if "metric" in rows and has_own_units else _axis_title(rows, about, style)
        )
        shared: dict[str, Any] = {"reference": float(about["ratio"]), "details": _DETAILS}
        panels.append(dot_panel(rows, "estimate", title, series, style, **shared))
        panels[-1].title = key.get("subject", "")
    return panels


def _has_own_units(table: pd.DataFrame, about: Mapping[str, Any]) -> bool:
    return not about["ratio"] and ("metric" in table or about["column"] in _PER_UNIT)
