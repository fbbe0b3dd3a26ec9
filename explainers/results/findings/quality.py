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
    sentence,
    setting,
    the_rest,
    threshold,
)
from explainers.stats.metrics import better_direction
from explainers.stats.uncertainty import alpha_per_look

#: The fewest rows in which a bias is judged.
ENOUGH_ROWS = 20


def performance_findings(
    table: pd.DataFrame,
    versus: Callable[[str, Any], pd.DataFrame],
    level: float,
    style: Style,
    has_own_rows: bool,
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
            text += _lead(gaps, over, direction, level, style, has_own_rows and over == "label")
        if len(undefined):
            text += f" It is not defined for {in_words(map(named, undefined))}."
        findings.append(sentence(where, text))
    return findings + the_rest(table, others)


def _lead(
    gaps: pd.DataFrame, over: str, direction: int, level: float, style: Style, has_own_rows: bool
) -> str:
    """Say whom the best one surely beats. As it was picked, all pairs count as looks."""
    named = style.group_name if over == "group" else model_name
    gaps = gaps.assign(size=gaps["estimate"].abs()).sort_values("size")
    if not gaps["size"].any():
        return ""
    is_sure, best = (
        gaps["p_value"] < alpha_per_look(level, comb(len(gaps) + 1, 2)),
        named(gaps["reference"].iloc[0]),
    )
    text, is_judged = "", gaps["p_value"].notna()
    for rows, verdict in (
        (gaps[is_sure], "is more than chance"),
        (gaps[~is_sure & is_judged], "may be chance"),
        (gaps[~is_judged], "rests on too few rows to judge"),
    ):
        if len(rows):
            first = rows.iloc[0]
            lower, upper = sorted(-direction * first[end] for end in ("lower", "upper"))
            size = f", {style.number(first['size'])}{interval(lower, upper, level, style)},"
            others = in_words(map(named, rows[over]))
            # Scores on different rows are no contest, and are often those of one model.
            gap = f"gap from {best} to" if has_own_rows else f"lead of {best} over"
            text += f" The {gap} {others}{size * (len(rows) == 1)} {verdict}."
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


def distances(bins: pd.DataFrame) -> pd.Series:
    """Return by how many errors each bin is off. Without noise, rounding is still no bias."""
    rounding = 1e-9 * (bins["estimate"].abs() + bins["observed"].abs())
    errors = np.maximum(residual_errors(bins), rounding)
    return (bins["residual"].abs() / errors.where(errors > 0)).fillna(0)


def biased_bins(rows: pd.DataFrame, level: float, n_looks: int) -> pd.DataFrame:
    """Return each input's bin in which one model is most surely off, where any is."""
    z = distances(rows)
    is_off = (z > threshold(level, n_looks)) & (rows.get("n", np.inf) >= ENOUGH_ROWS)
    return rows.assign(z=z)[is_off].sort_values("z", ascending=False).drop_duplicates("variable")


def fairness_findings(
    table: pd.DataFrame, options: Mapping[str, Any], style: Style, gaps: pd.DataFrame | None = None
) -> list[str]:
    """Name the ratios that are surely outside the band, and count those that are undecided.

    ``gaps`` is the table of ``versus("group")``, for the mean residuals, which have no ratio.
    """
    privileged, epsilon, level = (options[name] for name in ("privileged", "epsilon", "level"))
    base, columns = (
        style.group_name(privileged, options["protected"]),
        ("label", "stratum", "output"),
    )
    whole, keys = table, list(table.columns.intersection(columns))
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
        case = rows[keys].iloc[:1]
        selected = whole.merge(case).query("metric == 'selection_rate'")["value"]
        if len(selected) and (selected.max() == 0 or selected.min() == 1):
            who, n_open = "no" if selected.max() == 0 else "every", 0
            name = style.output_name(rows["output"].iloc[0])
            text = f"{who} row is predicted as {name}, so the groups are not told apart."
            text += f" Even so, {'; '.join(map(clause, worst.itertuples()))}." * bool(len(worst))
        elif len(outside):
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
        if gaps is not None:
            text += _residual_gap(gaps.merge(case), base, options, style)
        if table["output"].nunique() > 1:
            text = f"for the {style.quantity(rows)}, {text}"
        findings.append(sentence(where, text))
    return findings + the_rest(table, columns)


def _residual_gap(gaps: pd.DataFrame, base: str, options: Mapping[str, Any], style: Style) -> str:
    """Name the group whose mean residual is furthest from the privileged one's, if surely so."""
    gaps = gaps[gaps["metric"] == "mean_residual"]
    sure = gaps[gaps["p_value"] < alpha_per_look(options["level"], len(gaps))]
    if sure.empty:
        return ""
    row = sure.loc[sure["estimate"].abs().idxmax()]
    lower, upper = sorted(np.sign(row["estimate"]) * row[end] for end in ("lower", "upper"))
    return (
        f" Against what was observed, predictions for "
        f"{style.group_name(row['group'], options['protected'])} are "
        f"{style.number(abs(row['estimate']))} {'lower' if row['estimate'] > 0 else 'higher'} "
        f"than for {base}{interval(lower, upper, options['level'], style)}."
    )
