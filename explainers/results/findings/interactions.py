"""Findings on which inputs act together."""

import numpy as np
import pandas as pd

from explainers.plots import Style
from explainers.results.findings.sentences import FEW, cases, in_words, sentence, the_rest

#: An interaction below this share of the joint effect is not worth a sentence.
_MINOR = 0.05
_SIZE = "h_unnormalized"


def interaction_findings(table: pd.DataFrame, style: Style) -> list[str]:
    """Name the pairs of inputs that interact most, and what no pair accounts for."""
    table = table.assign(
        name=[" with ".join(map(style.name, members)) for members in table["members"]],
        is_pair=table["members"].map(len) == 2,
        link_only=table["link_only"].eq(True) if "link_only" in table else False,
    )
    findings = []
    for where, rows in cases(table, style):
        first, *more = _sentences(rows.sort_values(_SIZE, ascending=False, kind="stable"), style)
        findings.append(" ".join([sentence(where, first), *(sentence("", text) for text in more)]))
    return findings + the_rest(table)


def _sentences(rows: pd.DataFrame, style: Style) -> list[str]:
    quantity, notable = style.quantity(rows), rows[rows["h"] >= _MINOR]
    real, texts = notable[~notable["link_only"]], []
    pairs = real[real["is_pair"]]
    least = rows[_SIZE][rows["is_pair"] & ~rows["link_only"]].max() / 2
    for top in real[~real["is_pair"]].head(1).itertuples():
        own = rows["is_pair"] & np.array([top.members[0] in x for x in rows["members"]])
        if np.linalg.norm(rows[_SIZE][own]) < top.h_unnormalized / 2:
            # Beside an interaction of three inputs, those of its pairs are sampling noise.
            least = max(least, top.h_unnormalized / 4)
            texts.append(
                f"the interactions of {top.name} typically move the {quantity} by "
                f"{style.number(top.h_unnormalized)}. They are mostly with inputs that it was not "
                "paired with, or with several at once."
            )
    pairs = pairs[pairs[_SIZE] >= least]
    larger = notable[notable["link_only"]]
    if len(pairs):
        names, size = list(pairs["name"][:FEW]), pairs[_SIZE].iloc[0]
        larger = larger[larger["is_pair"] & (larger[_SIZE] > size)]
        text = (
            f"the strongest interaction{' in the model itself' * bool(len(larger))} is that of "
            f"{names[0]}, which typically moves the {quantity} by {style.number(size)}."
        )
        texts.insert(0, text + f" Next: {in_words(names[1:])}." * (len(names) > 1))
    if len(larger):
        what = in_words(larger["name"][larger["is_pair"]][:FEW]) or in_words(larger["name"][:FEW])
        texts.append(
            f"what shows as interaction of {what} comes from the model's link alone."
            if texts or len(real)
            else f"what shows as interaction in the {quantity} comes from the model's link alone, "
            "or is too small to matter."
        )
    return texts or ["no two of these inputs interact to a degree that matters."]
