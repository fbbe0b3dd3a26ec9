"""Findings on differences and ratios: which are more than chance."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainers.plots import Style
from explainers.plots.charts.metric_names import headline
from explainers.plots.charts.versus import compared_quantity, is_base, side_name, unit_text
from explainers.results.findings.effects import bulk
from explainers.results.findings.sentences import (
    FEW,
    MAX_CASES,
    interval,
    rounded_value,
    sentence,
    setting,
)
from explainers.results.replicates import KEYS, comparable_sets
from explainers.stats.metrics import better_direction
from explainers.stats.rules.wording import ALL_ROWS
from explainers.stats.uncertainty import alpha_per_look


def versus_findings(table: pd.DataFrame, about: Mapping[str, Any], style: Style) -> list[str]:
    """Spell out the clearest differences. ``about`` is the result's ``options``."""
    is_performance, table = about["of"] == "performance", _with_thin_points(table, about)
    table = table[~is_base(table)] if about["over"] == "value" else table
    # Many metrics say much the same, so models and groups are judged by the main one.
    table = (headline(table) if is_performance else table).dropna(subset="estimate")
    if table.empty:
        return ["There is nothing to compare: the reference, or all others, have no such estimate."]
    n_tests = int(table["p_value"].notna().sum())
    table = table.assign(is_sure=table["p_value"] < alpha_per_look(about["level"], n_tests))
    if len(table) <= (MAX_CASES if is_performance else 1):
        return [
            _difference(table.loc[[at]], about, style) + _verdict(row, n_tests, about, style)
            for at, row in table.iterrows()
        ]
    differs = table["estimate"] != about["ratio"]
    if not n_tests and not differs.any():
        return [f"Of {len(table):,} comparisons, none shows a difference."]
    shown = _clearest(table[table["is_sure"] if n_tests else differs], about).index[:FEW]
    findings = [_difference(table.loc[[at]], about, style) for at in shown]
    if not n_tests:
        largest = "This is" if len(findings) == 1 else "These are"
        return [*findings, f"{largest} the largest. Without intervals, chance is not judged."]
    n_sure = int(table["is_sure"].sum())
    count = f"Of {n_tests:,} comparisons, {n_sure or 'none'} {'is' if n_sure <= 1 else 'are'}"
    if n_tests == 1:
        count = f"Only one comparison has an interval, and it is{' not' * (not n_sure)}"
    lead = f"{count} beyond chance{', allowing for their number' * (n_tests > 1)}."
    if n_sure > len(findings):
        lead += f" The clearest {'follows' if len(findings) == 1 else 'follow'}."
    return [lead, *findings]


def _with_thin_points(table: pd.DataFrame, about: Mapping[str, Any]) -> pd.DataFrame:
    """Add ``is_thin``, for the points of each curve where there is hardly any data."""
    table, is_thin = table.reset_index(drop=True), np.zeros(len(table), dtype=bool)
    if "value" in table and "share" in table:
        for rows in comparable_sets(table, [name for name in table if name in KEYS - {"value"}]):
            curve = table.take(rows)
            kind = about["kinds"].get(curve["variable"].iloc[0])
            is_thin[curve.index.difference(bulk(curve, kind).index)] = True
    return table.assign(is_thin=is_thin)


def _clearest(table: pd.DataFrame, about: Mapping[str, Any]) -> pd.DataFrame:
    """Rank the rows. Of a curve, keep the largest difference among the points that have data."""
    with np.errstate(divide="ignore"):
        sizes = (np.log(table["estimate"].abs()) if about["ratio"] else table["estimate"]).abs()
    if "value" not in table:
        return table.assign(size=-sizes).sort_values(["p_value", "size"], kind="stable")
    sizes = sizes * np.sqrt(table.get("share", 1))
    ranked = table.assign(size=-sizes).sort_values(["is_thin", "size"], kind="stable")
    return ranked.drop_duplicates("variable")


def _difference(one: pd.DataFrame, about: Mapping[str, Any], style: Style) -> str:
    """Say what the only row of a table compares, and by how much its sides differ."""
    row, over = one.iloc[0], about["over"]
    estimate, ends = row["estimate"], (row["lower"], row["upper"])
    own, other = (f"for {side_name(row[side], about, style)}" for side in (over, "reference"))
    is_regional = about["of"] == "regions"
    if is_regional and over == "group":
        own, other = (f"where {row[side]}" for side in (over, "reference"))
    if over == "value":
        own = f"at {style.name(row['variable'])} = {rounded_value(row['value'], style)}"
        other = f"at {rounded_value(row['reference'], style)}"
    if about["ratio"]:
        change = f"{style.number(estimate)} times as high {own} as {other}"
    else:
        ends = ends if estimate >= 0 else (-ends[1], -ends[0])
        way = "higher" if estimate >= 0 else "lower"
        change = f"{style.number(abs(estimate))} {way} {own} than {other}"
    if estimate == about["ratio"]:
        change = f"the same {own} as {other}"
    text = f"the {_subject(one, about, style)} is {change}{interval(*ends, about['level'], style)}."
    varying = about.get("varying", [])
    names_output = about["column"] == "estimate" and about["of"] != "apc_curve"
    if "output" in varying and not names_output and row["output"] != "all classes":
        text = f"for the {style.quantity(one)}, {text}"
    key = {name: row[name] for name in varying if name != over}
    if is_regional and (rule := key.pop("group", ALL_ROWS)) != ALL_ROWS:
        text = f"where {rule}, {text}"
    return sentence(setting(key, style, about.get("protected")), text)


def _subject(one: pd.DataFrame, about: Mapping[str, Any], style: Style) -> str:
    """Name the quantity, with its input and the place along it."""
    row, what = one.iloc[0], compared_quantity(one, about, style)
    if "variable" not in row or about["over"] == "value":
        return what
    name = style.name(row["variable"])
    if "value" in row:
        return f"{what} at {name} = {rounded_value(row['value'], style)}"
    return f"{what} of {name}{unit_text(row.get('unit', ''), about)}"


def _verdict(row: pd.Series, n_tests: int, about: Mapping[str, Any], style: Style) -> str:
    """Say whether a difference is beyond chance and, for a metric, which side it favours."""
    if np.isnan(row["p_value"]):
        return ""
    if not row["is_sure"]:
        looks_sure = row["p_value"] < 1 - about["level"]
        return (
            f" That may be chance{f', as it is one of {n_tests} comparisons' * bool(looks_sure)}."
        )
    is_metric = about["of"] == "performance" and "earlier" not in about
    direction = better_direction(row["metric"]) if is_metric else 0
    if not direction:
        return " That is more than chance."
    side = about["over"] if direction * (row["estimate"] - about["ratio"]) > 0 else "reference"
    # On other rows a model may have the easier task, so that says nothing of which is better.
    is_contest = about["over"] == "label" and not about.get("own_rows")
    verb = "is better" if is_contest else "is predicted better"
    return f" That is more than chance, so {side_name(row[side], about, style)} {verb}."
