"""Findings on a model as a whole: how good it is, where it is off, and whether it is fair."""

from collections.abc import Callable, Mapping
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from explainers.plots import Style
from explainers.plots.charts import marks
from explainers.plots.charts.metric_names import headline, metric_name
from explainers.results.findings.sentences import (
    FEW,
    MAX_CASES,
    cases,
    in_words,
    interval,
    model_name,
    rounded_value,
    sentence,
    setting,
    the_rest,
    threshold,
)
from explainers.stats.metrics import better_direction

_ENOUGH_ROWS = 20


def performance_findings(
    table: pd.DataFrame, versus: Callable[[str, Any], pd.DataFrame], level: float, style: Style
) -> list[str]:
    """Give the main metric, and say whether the best model or group leads by more than chance.

    ``versus(over, reference)`` returns the table of `Result.versus`.
    """
    table, findings = headline(table), []
    name, direction = (
        metric_name(table["metric"].iloc[0]),
        better_direction(table["metric"].iloc[0]),
    )
    over = "label" if table["label"].nunique() > 1 or "group" not in table else "group"
    named = style.group_name if over == "group" else model_name
    others = marks.varying(table, [column for column in ("group", "output") if column != over])
    for key, rows in marks.split_by(table, others)[:MAX_CASES]:
        undefined = rows[over][rows["value"].isna()]
        rows = rows.dropna(subset="value").sort_values(
            "value", ascending=direction < 0, kind="stable"
        )
        where, of = (
            setting(key, style),
            f" of the {style.quantity(table[table['output'] == key['output']])}"
            if "output" in key
            else "",
        )
        if rows.empty:
            findings.append(sentence(where, f"the {name}{of} is not defined on these rows."))
            continue
        values = [
            f"{style.number(row['value'])} for {named(row[over])}"
            + interval(row.get("lower", np.nan), row.get("upper", np.nan), level, style)
            * (len(rows) == 1)
            for _, row in rows.iterrows()
        ]
        better = "higher" if direction > 0 else "lower"
        text = f"the {name}{of} is {in_words(values)}; {better} is better."
        if len(rows) > 1 and "std_error" in rows:
            gaps = versus(over, rows[over].iloc[0])
            gaps = gaps.merge(
                rows[["label", "output", "metric", *rows.columns.intersection(["group"])]]
            )
            text += _lead(gaps, over, direction, level, style)
        if len(undefined):
            text += f" It is not defined for {in_words(map(named, undefined))}."
        findings.append(sentence(where, text))
    return findings + the_rest(table, others)


def _lead(gaps: pd.DataFrame, over: str, direction: int, level: float, style: Style) -> str:
    """Say whom the best one surely beats. As it was picked, all pairs count as looks."""
    named = style.group_name if over == "group" else model_name
    gaps = gaps.assign(size=gaps["estimate"].abs()).sort_values("size")
    if not gaps["size"].any():
        return ""
    is_sure, best = (
        gaps["p_value"] < (1 - level) / comb(len(gaps) + 1, 2),
        named(gaps["reference"].iloc[0]),
    )
    text = ""
    for rows, verdict in (
        (gaps[is_sure], "is more than chance"),
        (gaps[~is_sure], "may be chance"),
    ):
        if len(rows):
            first = rows.iloc[0]
            lower, upper = sorted(-direction * first[end] for end in ("lower", "upper"))
            size = f", {style.number(first['size'])}{interval(lower, upper, level, style)},"
            others = in_words(map(named, rows[over]))
            text += f" The lead of {best} over {others}{size * (len(rows) == 1)} {verdict}."
    return text


def residual_errors(bins: pd.DataFrame) -> pd.Series:
    """Return the errors by which the residuals of diagnostics can be judged as if normal."""
    expected, observed, errors = bins["estimate"], bins["observed"], bins["std_error"]
    if (observed < 0).any() or (expected <= 0).any():
        return errors
    are_shares = max(expected.max(), observed.max()) <= 1
    for mean, seen in [(expected, observed), (1 - expected, 1 - observed)][: 1 + are_shares]:
        # Rare events are skewed, and nearly normal only on the scale of square roots.
        errors = np.fmax(errors, bins["std_error"] * (1 + np.sqrt(seen / mean)) / 2)
    return errors


def biased_bins(rows: pd.DataFrame, level: float, n_looks: int) -> pd.DataFrame:
    """Return each input's bin in which one model is most surely off, where any is."""
    z = rows["residual"].abs() / residual_errors(rows).where(rows["std_error"] > 0)
    is_off = (z > threshold(level, n_looks)) & (rows.get("n", np.inf) >= _ENOUGH_ROWS)
    return rows.assign(z=z)[is_off].sort_values("z", ascending=False).drop_duplicates("variable")


def diagnostics_findings(table: pd.DataFrame, level: float, style: Style) -> list[str]:
    """Name the bins in which the model is off by more than chance, allowing for their number."""
    findings = []
    for where, rows in cases(table, style):
        off = biased_bins(rows, level, len(table))
        parts = [
            f"too {'low' if row.residual > 0 else 'high'} where {style.name(row.variable)} is "
            f"{'about ' * (isinstance(row.value, float) and row.value % 1 > 0)}"
            f"{rounded_value(row.value, style)}"
            f" ({style.number(row.estimate)} against an observed {style.number(row.observed)})"
            for row in off.head(FEW).itertuples()
        ]
        what = f"the {style.quantity(rows)}"
        text = (
            f"{what} is {in_words(parts)}."
            if parts
            else f"{what} matches what was observed along every input, up to chance."
        )
        findings.append(sentence(where, text))
    return findings + the_rest(table)


def fairness_findings(table: pd.DataFrame, options: Mapping[str, Any], style: Style) -> list[str]:
    """Name the ratios that are surely outside the band, and count those that are undecided."""
    privileged, epsilon, level = (options[name] for name in ("privileged", "epsilon", "level"))
    base, columns = (
        style.group_name(privileged, options["protected"]),
        ("label", "stratum", "output"),
    )
    table = table[(table["group"] != privileged) & (table["metric"] != "mean_residual")]
    band, findings = f"the band from {epsilon:g} to {1 / epsilon:.3g}", []

    def clause(row: Any) -> str:
        subject = (
            f"the {metric_name(row.metric)} for {style.group_name(row.group, options['protected'])}"
        )
        if np.isnan(row.ratio):
            return f"{subject} is {style.number(row.value)}, against 0 for {base}"
        ends = interval(row.lower, row.upper, level, style)
        return f"{subject} is {style.number(row.ratio)} times that for {base}{ends}"

    for where, rows in cases(table, style, columns):
        outside, n_open = rows[rows["verdict"] == "outside"], (rows["verdict"] == "undecided").sum()
        distance = np.fmax(outside["lower"] * epsilon, epsilon / outside["upper"])
        worst = outside.loc[distance.sort_values(ascending=False).index[:FEW]]
        if len(outside):
            text = (
                f"{len(outside)} of {len(rows)} ratios {'lies' if len(outside) == 1 else 'lie'} "
                f"outside {band}: {'; '.join(map(clause, worst.itertuples()))}."
            )
        elif n_open:
            text = f"no ratio to {base} is shown to lie outside {band}."
        else:
            text = f"every ratio to {base} lies within {band}."
        if n_open:
            text += f" The data cannot decide {n_open} of the {len(rows)}."
        if table["output"].nunique() > 1:
            text = f"for the {style.quantity(rows)}, {text}"
        findings.append(sentence(where, text))
    return findings + the_rest(table, columns)
