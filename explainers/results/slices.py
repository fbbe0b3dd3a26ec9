"""The result of a search for weak slices."""

from typing import Any

import pandas as pd

from explainers.plots import Chart, Style
from explainers.plots.charts.rules import slices_chart
from explainers.results.findings.sentences import MAX_CASES, the_rest
from explainers.results.rules import RuleResult, in_group, rows_text

_CASES = ["label", "group", "output"]


class SlicesResult(RuleResult):
    """A row per slice: its ``rule``, its ``loss`` from ``lower`` to ``upper``, and ``rest_loss``.

    ``observed`` and ``predicted`` are its means. ``cause`` is ``"bias"`` if they surely differ.
    Otherwise, for classes, it is ``"overconfidence"`` if the loss is surely above the
    ``expected_loss`` of the model's own probabilities, and else ``"hard cases"``; for numbers it is
    ``"spread"``. There is no row where nothing was found.
    """

    family = "slices"
    guide = (
        "Each bar is the mean loss in a set of rows that is surely worse than the rest. Where "
        "observed and predicted agree, those rows may only be hard to predict."
    )

    def chart(self, style: Style) -> Chart:
        return slices_chart(list(self._cases(style, _CASES)), style)

    def findings(self, style: Style) -> list[str]:
        sentences, n_outputs = [], self._about["output"].nunique()
        # Where there are many cases, those with slices are told first.
        cases = sorted(self._cases(style, _CASES), key=lambda case: case[2].empty)
        for key, overall, slices in cases[:MAX_CASES]:
            whose = f"{key['label']}'s {overall['metric'].iloc[0]}"
            whose += f" for {style.output_name(key['output'])}" * (n_outputs > 1) + in_group(
                key.get("group"), style
            )
            if slices.empty:
                sentences.append(f"No slice was found in which {whose} is surely above the rest's.")
            for row in slices.to_dict("records"):
                loss, rest = (style.number(row[name]) for name in ("loss", "rest_loss"))
                sentences.append(
                    f"Where {row['rule']} ({rows_text(row)}), {whose} is {loss}, against {rest} "
                    f"elsewhere. {_cause(row, overall, style)}"
                )
        return sentences + the_rest(self._about)


def _cause(row: dict[Any, Any], overall: pd.DataFrame, style: Style) -> str:
    observed, predicted = (style.number(row[name]) for name in ("observed", "predicted"))
    about = overall if pd.isna(row.get("class")) else overall.assign(output=[row["class"]])
    quantity = style.quantity(about)
    means = f"the mean {quantity} is {predicted}, and the observed value is {observed}"
    if row["cause"] == "bias":
        side = "low" if row["predicted"] < row["observed"] else "high"
        return f"The model is too {side} there: {means}."
    if row["cause"] == "spread":
        return f"Its errors are larger there, but not surely to one side: {means}."
    expected = style.number(row["expected_loss"])
    if row["cause"] == "overconfidence":
        return (
            f"The model is too sure of itself there: its own probabilities imply a loss of "
            f"{expected}, though {means}."
        )
    return (
        f"These may only be hard cases: the model's own probabilities already imply "
        f"a loss of {expected} there. {means[0].upper()}{means[1:]}."
    )
