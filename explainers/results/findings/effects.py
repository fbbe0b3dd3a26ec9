"""Findings on the inputs: which matter, and which way."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.plots import Style
from explainers.plots.charts import marks
from explainers.plots.charts.apc import by_input, subjects
from explainers.plots.layout.formatting import value_text
from explainers.results.findings.sentences import (
    FEW,
    cases,
    in_words,
    interval,
    rounded_value,
    sentence,
    the_rest,
    threshold,
)
from explainers.results.findings.support import curve_support_findings
from explainers.stats.neighbors import LOW_OVERLAP
from explainers.stats.uncertainty import alpha_per_look

#: An effect below this share of the largest is not worth a sentence.
_MINOR = 0.05
_CURVES = ("label", "group", "output", "observation")


def clear_effects(rows: pd.DataFrame, level: float) -> pd.DataFrame:
    """Keep those of one model's APCs that are beyond chance, and add whether each ``has_sign``."""
    rows = rows[~(rows["overlap"] < LOW_OVERLAP) & rows["impact_absolute"].notna()]
    size, z = rows["impact_absolute"], threshold(level, len(rows))
    # An interval from a t distribution is wider than its standard error suggests.
    error = (rows["impact_upper"] - rows["impact"]) / threshold(level, 1)
    has_sign = rows["impact"].abs() > z * error
    differs = rows.get("p_value", 1.0) < alpha_per_look(level, len(rows))
    # An effect that goes both ways has no sign to test, so its size must be well above noise.
    is_sure = has_sign | differs | (rows["impact_absolute_lower"] > size / 2)
    return rows.assign(has_sign=has_sign)[is_sure & (size > _MINOR * size.max())]


def no_clear_effect(rows: pd.DataFrame) -> str:
    """Say what it means that `clear_effects` kept none of these; nothing, if none has overlap."""
    judged = rows[~(rows["overlap"] < LOW_OVERLAP)]
    if judged.empty and len(rows):
        return ""
    if len(judged) and judged["impact_absolute_lower"].isna().all():
        return (
            "there are too few rows to tell an effect from chance."
            if len(judged.dropna(subset="impact_absolute"))
            else "no rows can be compared."
        )
    among = "among the inputs that can be judged, none" if len(judged) < len(rows) else "no input"
    return f"{among} has an effect beyond chance."


def apc_findings(tables: Mapping[str, pd.DataFrame], level: float, style: Style) -> list[str]:
    """Say which way the leading inputs move the prediction, and which cannot be judged."""
    table, findings = by_input(tables["result"]), []
    for where, rows in cases(table, style):
        leading = clear_effects(rows, level).head(FEW)
        parts = [_apc_clause(row, tables, level, style) for row in leading.itertuples()]
        text = f"between otherwise similar rows, the {style.quantity(rows)} {'; it '.join(parts)}."
        if text := text if parts else no_clear_effect(rows):
            findings.append(sentence(where, text))
    if unsupported := subjects(table[table["overlap"] < LOW_OVERLAP], style.name):
        findings.append(
            f"The effect{'s' * (len(unsupported) > 1)} of {in_words(unsupported)} "
            "cannot be told from that of the other inputs, which leave almost no variation."
        )
    is_poor = table["match"].eq("poor") if "match" in table else False
    if len(poor := table["variable"][(table["overlap"] >= LOW_OVERLAP) & is_poor].unique()):
        findings.append(
            f"The effect{'s' * (len(poor) > 1)} of {in_words(map(style.name, poor))} may be "
            "biased: the compared rows are not similar enough."
        )
    return findings + the_rest(table)


def _apc_clause(row: Any, tables: Mapping[str, pd.DataFrame], level: float, style: Style) -> str:
    name = style.name(row.variable)
    if not row.unit:
        text = f"differs between levels of {name}"
        if contrast := largest_contrast(row, tables):
            size, high, low = contrast
            text += f", being {style.number(size)} higher for {high} than for {low}"
        return text
    if not row.has_sign or abs(row.impact) < row.impact_absolute / 2:
        return f"moves both ways with {name}, typically by {style.number(row.impact_absolute)}"
    is_per_unit = row.unit.startswith("per ")
    # Only a transition, which has no overlap, makes every row change. Among neighbors, the impact
    # of two levels also averages over the pairs that have the same one.
    value, *ends = (
        (row.apc, row.lower, row.upper)
        if is_per_unit or not np.isnan(row.overlap)
        else (row.impact, row.impact_lower, row.impact_upper)
    )
    how = f"{row.unit} of {name}" if is_per_unit else f"as {name} changes by {row.unit}"
    if "→" in row.unit:
        how = f"as {name} goes from {re.sub('^(sd|iqr): ', '', row.unit).replace('→', 'to')}"
    lower, upper = sorted(end * np.sign(value) for end in ends)
    change = f"{'rises' if value > 0 else 'falls'} by {style.number(abs(value))}"
    return f"{change} {how}{interval(lower, upper, level, style)}"


def largest_contrast(row: Any, tables: Mapping[str, pd.DataFrame]) -> tuple[float, str, str] | None:
    """Return the size of an input's clearest contrast, with its higher and its lower level."""
    contrasts = tables.get("contrasts", pd.DataFrame(columns=["contrast", "weight"]))
    for key in ("label", "output", "group", "variable"):
        contrasts = (
            contrasts[contrasts[key] == getattr(row, key)] if key in contrasts else contrasts
        )
    # Two rare levels can differ widely by chance, so the contrast is weighted by its pairs.
    sizes = (contrasts["contrast"].abs() * contrasts["weight"] ** 0.5).dropna()
    if sizes.empty:
        return None
    top = contrasts.loc[sizes.idxmax()]
    low, high = (top.start, top.end) if top.contrast > 0 else (top.end, top.start)
    return abs(top.contrast), value_text(high), value_text(low)


def profile_findings(
    tables: Mapping[str, pd.DataFrame], level: float, style: Style, prefix: str, wants_bands: bool
) -> list[str]:
    """Say how the curves with the widest range run, and which lean on rows that cannot exist.

    Unless the call ``wants_bands``, only some of the compared models may have them.
    """
    table, findings = marks.compact(tables["result"]), []
    kinds = marks.axis_kinds(tables["axes"])
    banded = set(table.dropna(subset="std_error")["label"]) if "std_error" in table else set()
    for where, rows in cases(table, style, _CURVES):
        if not (wants_bands or rows["label"].iloc[0] in banded):
            rows = rows.drop(columns="std_error", errors="ignore")
        rows = rows.dropna(subset="estimate")
        # A point that rests on a few rows has no error, and so supports no claim.
        judged = rows.dropna(subset="std_error") if "std_error" in rows else rows
        by_name = judged.groupby("variable", sort=False)
        curves = [bulk(curve, kinds[name]) for name, curve in by_name]
        z, is_trimmed = threshold(level, len(curves)), sum(map(len, curves)) < len(rows)
        names = [style.name(curve["variable"].iloc[0]) for curve in curves]
        curves = sorted(
            (curve for curve in curves if _varies(curve, z)),
            key=lambda curve: -np.ptp(curve["estimate"]),
        )
        leading = [
            c
            for c in curves[:FEW]
            if np.ptp(c["estimate"]) > _MINOR * np.ptp(curves[0]["estimate"])
        ]
        parts = [_course(curve, kinds[curve["variable"].iloc[0]], style) for curve in leading]
        what = f"{prefix}the " * bool(prefix) + (style.quantity(rows) if len(rows) else "curve")
        text = f"the {what} {'; it '.join(parts)}."
        if not len(rows):
            text = "no point of a curve has an estimate."
        elif judged.empty:
            text = "there are too few rows to tell a change from chance."
        elif not parts:
            along = (
                in_words(names, joint="or")
                if len(names) <= FEW
                else f"any of these {len(names)} inputs"
            )
            along += ", where most of the data lies" * is_trimmed
            text = f"the {what} shows no clear change along {along}."
        findings.append(sentence(where, text))
    if "support" in table and "observation" in table:
        findings += curve_support_findings(table, style)
    elif "support" in table:
        # Only partial dependence gives every row each value.
        rows = table[table["type"] == "partial"]
        sums = rows.assign(support=rows["support"] * rows["share"]).groupby("variable", sort=False)
        typical = sums["support"].sum(min_count=1) / sums["share"].sum()
        if len(low := typical.index[typical < 0.5]):
            findings.append(
                f"Do not trust the curve for {in_words(map(style.name, low))}: most rows could not "
                "plausibly take those values, given their other inputs."
            )
    return findings + the_rest(table, _CURVES)


def bulk(curve: pd.DataFrame, kind: Any) -> pd.DataFrame:
    """Leave out the points where there is hardly any data."""
    shares = curve["share"].to_numpy(float)
    shares = shares / (np.nansum(shares) or np.nan)
    if kind in ("number", "date"):
        is_thin = np.minimum(np.nancumsum(shares), np.nancumsum(shares[::-1])[::-1]) < 0.02
        is_thin = (is_thin & ~np.isnan(shares)) | pd.isna(curve["value"].array)
    else:
        is_thin = shares < 0.1 / len(curve)
    kept = np.flatnonzero(~is_thin)
    return curve.take(kept) if 1 < len(kept) < len(curve) else curve


def _varies(curve: pd.DataFrame, z: float) -> bool:
    estimates = curve["estimate"].to_numpy()
    ends = [estimates.argmin(), estimates.argmax()]
    # Whatever the two points' correlation, their difference's error is at most the sum of theirs.
    errors = curve["std_error"].to_numpy()[ends].sum() if "std_error" in curve else 0
    is_chance = np.ptp(estimates) <= z * errors
    return bool(not is_chance and np.ptp(estimates) > 1e-6 * np.abs(estimates).max())


def runs_one_way(estimates: Floats) -> bool:
    """Tell whether a curve's ends are nearly as far apart as its extremes."""
    return bool(abs(estimates[-1] - estimates[0]) >= 0.8 * np.ptp(estimates))


def _course(curve: pd.DataFrame, kind: Any, style: Style) -> str:
    name, estimates = style.name(curve["variable"].iloc[0]), curve["estimate"].to_numpy()

    def shown(at: Any) -> tuple[str, str]:
        return style.number(estimates[at]), rounded_value(curve["value"].iloc[at], style)

    if kind in ("number", "date", "ordered") and runs_one_way(estimates):
        (first, start), (last, end) = shown(0), shown(-1)
        way = "rises" if estimates[-1] > estimates[0] else "falls"
        return f"{way} from {first} to {last} as {name} goes from {start} to {end}"
    (low, at_low), (high, at_high) = shown(estimates.argmin()), shown(estimates.argmax())
    return f"is lowest ({low}) where {name} is {at_low}, and highest ({high}) where it is {at_high}"
