"""Findings on where predictions are off from what was observed."""

import datetime
from typing import Any, NamedTuple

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
from explainers.stats.uncertainty import alpha_per_look

#: How the chance of a false finding is divided among the three tests, with some to spare.
_ON_AVERAGE, _IN_A_BIN, _JOINTLY = 0.2, 0.4, 0.2


class Bias(NamedTuple):
    """Where a model is off by more than chance, along ``variable`` or else on average."""

    variable: str | None
    #: Such as "too low where age is 30 (1.2 against an observed 1.5)". Empty if no one bin is off.
    clause: str


def diagnostics_findings(table: pd.DataFrame, level: float, style: Style) -> list[str]:
    """Say where each model is off by more than chance, or else what was tested."""
    findings = [
        sentence(where, _verdict(rows, _alpha(table, rows, level), style))
        for where, rows in cases(table, style)
    ]
    return findings + the_rest(table)


def biases(table: pd.DataFrame, level: float, style: Style) -> pd.DataFrame:
    """Return a row per bias behind the findings, with its ``label``, ``variable`` and ``text``."""
    found = [
        (rows["label"].iloc[0], bias.variable, _text(rows, [bias], style))
        for _, rows in marks.split_by(table, marks.varying(table, ["label", "group", "output"]))
        for bias in _tested(rows, _runs(rows), _alpha(table, rows, level), style)
    ]
    return pd.DataFrame(found, columns=["label", "variable", "text"])


def _alpha(table: pd.DataFrame, rows: pd.DataFrame, level: float) -> float:
    """Count the groups and outputs of these rows' model as looks, but not other models."""
    own = table[table["label"] == rows["label"].iloc[0]]
    return alpha_per_look(level, len(own.filter(["group", "output"]).drop_duplicates()))


def _runs(rows: pd.DataFrame) -> pd.DataFrame:
    # Only means have totals. Quantiles of bins do not add up to that of their rows together.
    return _merged(rows, ENOUGH_ROWS if "actual" in rows else 0)


def _tested(rows: pd.DataFrame, runs: pd.DataFrame, alpha: float, style: Style) -> list[Bias]:
    """Test the mean of all rows, each bin, and each variable's bins together."""
    from scipy.special import chdtrc

    if runs.empty:
        return []
    found = []
    if "actual" in rows:
        fullest = rows.groupby("variable", sort=False)["share"].sum().idxmax()
        for row in _merged(rows[rows["variable"] == fullest], np.inf).itertuples():
            if row.z > threshold(1 - _ON_AVERAGE * alpha, 1):
                found.append(Bias(None, _clause(row, "on average", style)))
    is_off_on_average = bool(found)
    off = biased_bins(rows, 1 - _IN_A_BIN * alpha, len(rows))
    found += [Bias(x.variable, _clause(x, _place(x, style), style)) for x in off.itertuples()]
    # A bias in all rows would show again along every variable.
    if not is_off_on_average:
        squares = np.square(runs["z"]).groupby(runs["variable"], sort=False).agg(["size", "sum"])
        is_sure = chdtrc(squares["size"], squares["sum"]) < _JOINTLY * alpha / len(squares)
        jointly = squares.index[is_sure].drop(off["variable"], errors="ignore")
        found += [Bias(name, "") for name in jointly]
    return found


def _text(rows: pd.DataFrame, found: list[Bias], style: Style) -> str:
    parts = [bias.clause for bias in found if bias.variable is None]
    parts += [bias.clause for bias in found if bias.variable is not None and bias.clause][:FEW]
    if jointly := [style.name(str(bias.variable)) for bias in found if not bias.clause]:
        parts.append(f"off along {in_words(jointly)} (all bins taken together)")
    return f"the {style.quantity(rows)} is {in_words(parts)}."


def _verdict(rows: pd.DataFrame, alpha: float, style: Style) -> str:
    what, runs = f"the {style.quantity(rows)}", _runs(rows)
    if runs.empty:
        return f"there are too few rows to judge whether {what} is off."
    if found := _tested(rows, runs, alpha, style):
        return _text(rows, found, style)
    n_bins = rows.groupby("variable", sort=False).size()
    n_runs = runs.groupby("variable", sort=False).size()
    is_tested = n_runs.reindex(n_bins.index, fill_value=0) >= n_bins.clip(upper=2)
    tested, untested = (
        in_words(map(style.name, n_bins.index[chosen]), joint="or")
        for chosen in (is_tested, ~is_tested)
    )
    places = ["on average"] * ("actual" in rows) + [f"along {tested}"] * bool(tested)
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
