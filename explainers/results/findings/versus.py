"""Findings on differences and ratios: which are more than chance."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainers.plots import Style
from explainers.plots.charts import marks
from explainers.plots.charts.metric_names import headline
from explainers.plots.charts.versus import compared_quantity, side_name
from explainers.plots.layout.formatting import value_text
from explainers.results.findings.sentences import FEW, MAX_CASES, interval, sentence, setting
from explainers.stats.metrics import better_direction


def versus_findings(table: pd.DataFrame, about: Mapping[str, Any], style: Style) -> list[str]:
    """Spell out the clearest differences. ``about`` is the result's ``options``."""
    alpha, is_performance = 1 - about["level"], about["of"] == "performance"
    # Many metrics say much the same, so models and groups are judged by the main one.
    table = (headline(table) if is_performance else table).dropna(subset="estimate")
    if table.empty:
        return ["There is nothing to compare."]
    table = table.assign(is_sure=table["p_value"] < alpha / len(table))
    with np.errstate(divide="ignore"):
        sizes = np.log(table["estimate"].abs()) if about["ratio"] else table["estimate"]
    ranked = table.assign(size=-sizes.abs()).sort_values(["p_value", "size"], kind="stable")
    if "value" in table:
        ranked = ranked.sort_values(["is_sure", "size"], ascending=[False, True]).drop_duplicates(
            "variable"
        )
    has_tests, n_sure = table["p_value"].notna().any(), int(table["is_sure"].sum())
    if len(table) <= (MAX_CASES if is_performance else 1):
        return [_sentence(row, table, about, style) for _, row in table.iterrows()]
    shown = ranked[ranked["is_sure"]] if has_tests else ranked
    findings = [_sentence(row, table, about, style) for _, row in shown.head(FEW).iterrows()]
    if not has_tests:
        return [*findings, "These are the largest. Without intervals, chance is not judged."]
    verb = "is" if n_sure <= 1 else "are"
    count = f"Of {len(table):,} comparisons, {n_sure or 'none'} {verb}"
    return [f"{count} beyond chance, allowing for their number.", *findings]


def _sentence(row: pd.Series, table: pd.DataFrame, about: Mapping[str, Any], style: Style) -> str:
    over, estimate, ends = about["over"], row["estimate"], (row["lower"], row["upper"])
    what = compared_quantity(table.loc[[row.name]], about, style)
    if "variable" in row:
        name = style.name(row["variable"])
        what += (
            f" of {name}" + f" ({row.get('unit')})" * bool(row.get("unit"))
            if "value" not in row
            else ""
        )
        what += (
            f" at {name} = {value_text(row['value'])}" if "value" in row and over != "value" else ""
        )
    sides = [side_name(row[column], about, style) for column in (over, "reference")]
    own, other = (
        (f"at {name} = {sides[0]}", f"at {sides[1]}")
        if over == "value"
        else (f"for {x}" for x in sides)
    )
    if about["ratio"]:
        change = f"{style.number(estimate)} times as high {own} as {other}"
    else:
        ends = ends if estimate >= 0 else (-ends[1], -ends[0])
        way = "higher" if estimate >= 0 else "lower"
        change = f"{style.number(abs(estimate))} {way} {own} than {other}"
    text = f"the {what} is {change}{interval(*ends, about['level'], style)}."
    if row["p_value"] == row["p_value"]:
        text += " That is more than chance" if row["is_sure"] else " That may be chance"
        direction = better_direction(row["metric"]) if about["of"] == "performance" else 0
        winner = sides[bool(direction * (estimate - about["ratio"]) < 0)]
        text += (
            f", so {winner} {'is better' if over == 'label' else 'is predicted better'}."
            if direction and row["is_sure"]
            else "."
        )
    others = [
        name
        for name in marks.varying(table, ["label", "group", "stratum", "observation"])
        if name != over
    ]
    return sentence(setting({name: row[name] for name in others}, style), text)
