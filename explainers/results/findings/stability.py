"""Findings on how the inputs differ between sets of rows."""

from typing import Any

import pandas as pd

from explainers.plots import Style
from explainers.plots.charts import marks
from explainers.results.findings.sentences import FEW, MAX_CASES, in_words, sentence, setting

#: The least index, by the usual rule of thumb, and the least share outside that are worth a word.
_INDEX, _OUTSIDE = 0.1, 0.01


def shift_findings(table: pd.DataFrame, level: float, style: Style) -> list[str]:
    """Name the variables that have shifted both surely and by enough to matter, if any have."""
    n_looks = table.groupby("label")["variable"].transform("size")
    is_large = (table["psi"] >= _INDEX) | (table["outside"] >= _OUTSIDE)
    shifted = table[is_large & (table["p_value"] < (1 - level) / n_looks)]

    def clause(row: Any) -> str:
        new = f", {100 * row.outside:.3g}% of rows beyond the values in {row.reference}"
        index = f"stability index {style.number(row.psi)}"
        return f"{style.name(row.variable)} ({index}{new * (row.outside >= _OUTSIDE)})"

    findings = []
    keys = ["label", *marks.varying(table, ["group"])]
    for key, rows in marks.split_by(shifted, keys)[:MAX_CASES] if len(shifted) else ():
        clauses = map(clause, rows.sort_values("psi", ascending=False).itertuples())
        text = f"the rows differ from those in {rows['reference'].iloc[0]} in "
        findings.append(sentence(setting(key, style), f"{text}{in_words(clauses, FEW + 1)}."))
    return findings
