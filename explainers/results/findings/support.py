"""Findings on where a local explanation leans on rows that are unlike the data."""

import pandas as pd

from explainers.plots import Style
from explainers.plots.charts.waterfalls import LOW_SUPPORT
from explainers.results.findings.sentences import cases, in_words, sentence

_CURVES = ("label", "observation")


def step_support_sentences(steps: pd.DataFrame, style: Style) -> list[str]:
    """Say which steps of one break-down average over implausible rows."""
    if "support" not in steps or not (is_low := steps["support"] < LOW_SUPPORT).any():
        return []
    names = steps["variable"].map(style.name)
    text = (
        f"After fixing {in_words(names[is_low], 4)}, most of the rows that are averaged are "
        f"implausible (support falls to {steps['support'].min():.0%})"
    )
    # A contribution is a difference, so it also leans on the rows of the step before.
    is_next = is_low.shift(fill_value=False) & ~is_low
    shared = f", and that of {in_words(names[is_next], 4)}" * bool(is_next.any())
    own = "those contributions" if is_low.sum() > 1 else "that contribution"
    sentences = [f"{text}, so read {own}{shared}{',' * bool(shared)} with care."]
    if is_low.iloc[-1]:
        sentences.append("The observation itself has a value that is rare among rows like it.")
    return sentences


def curve_support_findings(table: pd.DataFrame, style: Style) -> list[str]:
    """Say which what-if curves are mostly implausible, and which of the row's own values are."""
    findings = []
    for where, rows in cases(table.dropna(subset="support"), style, _CURVES):
        sums = rows.assign(support=rows["support"] * rows["share"]).groupby("variable", sort=False)
        typical = sums["support"].sum() / sums["share"].sum()
        if len(low := typical.index[typical < LOW_SUPPORT]):
            text = (
                f"most values of {in_words(map(style.name, low))} are implausible, given the "
                "observation's other inputs. Trust a curve only where it is thick."
            )
            findings.append(sentence(where, text))
        if len(odd := rows["variable"][rows["observed"] & (rows["support"] == 0)].unique()):
            text = (
                f"the observation's own value of {in_words(map(style.name, odd))} is rare among "
                "rows that are otherwise like it."
            )
            findings.append(sentence(where, text))
    return findings
