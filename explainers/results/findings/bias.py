"""Findings on where predictions are off from what was observed."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from explainers.plots import Style
from explainers.plots.charts import marks
from explainers.results.findings.quality import ENOUGH_ROWS, biased_bins, distances
from explainers.results.findings.sentences import (
    FEW,
    cases,
    in_words,
    rounded_value,
    sentence,
    the_rest,
    threshold,
)

#: How the chance of a false finding is divided among the three tests, with some to spare.
_ON_AVERAGE, _IN_A_BIN, _JOINTLY = 0.2, 0.4, 0.2


def diagnostics_findings(table: pd.DataFrame, level: float, style: Style) -> list[str]:
    """Say where each model is off by more than chance, or else what was tested.

    A model's groups, outputs and bins count as looks, and other models do not.
    """
    findings = []
    for where, rows in cases(table, style):
        own = table[table["label"] == rows["label"].iloc[0]]
        n_cases = len(marks.split_by(own, marks.varying(own, ["group", "output"])))
        text = _verdict(rows, (1 - level) / n_cases, f"the {style.quantity(rows)}", style)
        findings.append(sentence(where, text))
    return findings + the_rest(table)


def _verdict(rows: pd.DataFrame, alpha: float, what: str, style: Style) -> str:
    """Test the mean of all rows, each bin, and each variable's bins together."""
    from scipy.special import chdtrc

    # Only means have totals. Quantiles of bins do not add up to that of their rows together.
    are_means = "actual" in rows
    runs = _merged(rows, ENOUGH_ROWS if are_means else 0)
    if runs.empty:
        return f"there are too few rows to judge whether {what} is off."
    parts = []
    if are_means:
        fullest = rows.groupby("variable", sort=False)["share"].sum().idxmax()
        for row in _merged(rows[rows["variable"] == fullest], np.inf).itertuples():
            is_off = row.z > threshold(1 - _ON_AVERAGE * alpha, 1)
            parts += [_clause(row, "on average", style)] * int(is_off)
    is_off_on_average = bool(parts)
    off = biased_bins(rows, 1 - _IN_A_BIN * alpha, len(rows))
    parts += [_clause(row, _place(row, style), style) for row in off.head(FEW).itertuples()]
    squares = np.square(runs["z"]).groupby(runs["variable"], sort=False).agg(["size", "sum"])
    is_sure = chdtrc(squares["size"], squares["sum"]) < _JOINTLY * alpha / len(squares)
    # A bias in all rows would show again along every variable.
    if len(jointly := squares.index[is_sure].drop(off["variable"], errors="ignore")):
        along = in_words(map(style.name, jointly))
        parts += [f"off along {along} (all bins taken together)"] * (not is_off_on_average)
    if parts:
        return f"{what} is {in_words(parts)}."
    n_bins = rows.groupby("variable", sort=False).size()
    is_tested = squares["size"].reindex(n_bins.index, fill_value=0) >= n_bins.clip(upper=2)
    tested, untested = (
        in_words(map(style.name, n_bins.index[chosen]), joint="or")
        for chosen in (is_tested, ~is_tested)
    )
    places = ["on average"] * are_means + [f"along {tested}"] * bool(tested)
    text = ", ".join(filter(None, [f"{what} is not off by more than chance", " or ".join(places)]))
    return f"{text}." + f" There are too few rows to judge it along {untested}." * bool(untested)


def _merged(bins: pd.DataFrame, size: float) -> pd.DataFrame:
    """Join each variable's neighboring bins into runs of ``size`` rows; give each its ``z``.

    Runs that are too small to judge are left out.
    """
    counts = bins["n"].to_numpy(float) if "n" in bins else np.full(len(bins), ENOUGH_ROWS)
    names, starts, filled = bins["variable"].to_numpy(object), list[int](), 0.0
    for position, name in enumerate(names):
        if not position or name != names[position - 1] or filled >= size:
            starts.append(position)
            filled = 0.0
        filled += counts[position]
    shares = bins["share"].to_numpy()
    mass = np.add.reduceat(shares, starts)
    runs = {
        name: np.add.reduceat(shares * bins[name].to_numpy(), starts) / mass
        for name in ("estimate", "observed", "residual")
    }
    variances = np.add.reduceat(np.square(shares * bins["std_error"].to_numpy()), starts)
    table = pd.DataFrame(runs | {"variable": names[starts], "std_error": np.sqrt(variances) / mass})
    table = table[np.add.reduceat(counts, starts) >= ENOUGH_ROWS].dropna()
    return table.assign(z=distances(table))


def _place(row: Any, style: Style) -> str:
    is_centre = isinstance(row.value, datetime.date | datetime.timedelta) or (
        isinstance(row.value, float) and row.value % 1 > 0
    )
    value = "about " * is_centre + rounded_value(row.value, style)
    return f"where {style.name(row.variable)} is {value}"


def _clause(row: Any, place: str, style: Style) -> str:
    means = f"{style.number(row.estimate)} against an observed {style.number(row.observed)}"
    return f"too {'low' if row.residual > 0 else 'high'} {place} ({means})"
