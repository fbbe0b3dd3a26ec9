"""The result of regional effects."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from explainers.plots import Chart, Style
from explainers.plots.charts import marks
from explainers.plots.charts.regions import regions_chart
from explainers.plots.charts.rules import percent
from explainers.results.findings.sentences import in_words, model_name, rounded_value
from explainers.results.info import Info
from explainers.results.result import Result
from explainers.results.rules import RuleResult, in_group
from explainers.stats.rules.wording import ALL_ROWS

_MAX_FINDINGS = 5
#: The share of a variable's distribution that regions have in common, below which findings warn.
_MIN_OVERLAP = 0.5


class RegionsResult(RuleResult):
    """A profile with a curve per region, whose rule is the ``group``.

    ``explained`` is the share of the spread of the variable's centred ICE curves that its regions
    remove. A variable without regions has one curve, for ``"all rows"``.
    """

    family = "regional effects"
    public_tables = ("result", "regions", "conditions")
    guide = (
        "Each line shows how the prediction changes with one input, among the rows of one region. "
        "Lines of different shapes show an interaction with the inputs that the regions name."
    )
    estimate_column = "estimate"
    _rule_column = "group"

    @classmethod
    def of_groups(
        cls, results: Sequence[Result], groups: Sequence[Any], info: Mapping[str, Info]
    ) -> Self:
        # Here a ``group`` is a region, so the other tables too call the user's groups ``stratum``.
        tables = super().of_groups(results, groups, info)._tables
        sides = {name: t.rename(columns={"group": "stratum"}) for name, t in tables.items()}
        return cls(sides | {"result": tables["result"]}, info)

    @property
    def regions(self) -> pd.DataFrame:
        """A row per ``variable`` and ``rule``, with ``n``, ``share``, ``explained`` and ``query``.

        ``spread`` is that of the centred ICE curves, in standard deviations of the predictions.
        """
        return self.table("regions")

    def page_table(self) -> pd.DataFrame:
        return self._tables["regions"].drop(columns="query")

    def chart(self, style: Style) -> Chart:
        table = self._named(self._tables["result"], style, "group")
        regions = self._named(self._tables["regions"], style)
        return regions_chart(table, self._tables["axes"], regions, style)

    def findings(self, style: Style) -> list[str]:
        sentences = []
        for key, regions in marks.split_by(self._tables["regions"], ["label", "stratum"]):
            model = (
                model_name(key["label"])
                + "," * ("stratum" in key)
                + in_group(key.get("stratum"), style)
            )
            split = regions[regions["rule"] != ALL_ROWS]
            if split.empty:
                names = list(map(style.name, regions["variable"]))
                inputs = in_words(names, joint="or") if len(names) <= 3 else "any input"
                sentences.append(
                    f"In {model}, no region was found in which {inputs} acts notably differently."
                )
            sizes = split["spread"] ** 2 * split["explained"]
            ranked = marks.split_by(split.iloc[np.argsort(-sizes, kind="stable")], ["variable"])
            for _, own in ranked[:_MAX_FINDINGS]:
                sentences.append(f"In {model}, {self._interaction(key, own, style)}")
            if rest := [style.name(other["variable"]) for other, _ in ranked[_MAX_FINDINGS:]]:
                sentences.append(f"There are also regions for {in_words(rest)}.")
        return sentences

    def _interaction(self, key: dict[str, Any], regions: pd.DataFrame, style: Style) -> str:
        variable, table = regions["variable"].iloc[0], self._tables["result"]
        parts = marks.split_by(table[table["variable"] == variable], list(key))
        table = self._named(next(rows for own, rows in parts if own == key), style, "group")
        name, others = style.name(variable), self._inputs(regions["rule"], style)
        sentences = [
            f"{name} interacts with {others}, which accounts for "
            f"{percent(regions['explained'].iloc[0])} of how its effect varies between rows.",
            _contrast(table, name, style),
        ]
        shares = np.array([rows["share"] for _, rows in marks.split_by(table, ["output", "group"])])
        if shares.min(axis=0).sum() < _MIN_OVERLAP * shares.sum(axis=1).max():
            sentences.append(
                f"The regions hold different values of {name}, so this may only be how the model "
                "extrapolates."
            )
        return " ".join(filter(None, sentences))


def _contrast(table: pd.DataFrame, name: str, style: Style) -> str:
    """Describe the step, between two values that all regions hold, on which they differ most."""
    best: tuple[float, str] = (0.0, "")
    for _, rows in marks.split_by(table, ["output"]):
        curves = marks.split_by(rows, ["group"])
        estimates = np.array([curve["estimate"] for _, curve in curves])
        shares = np.min([curve["share"] for _, curve in curves], axis=0)
        usual = np.flatnonzero(shares >= min(np.sort(shares)[-2:][0], 0.5 * shares.mean()))[:100]
        steps = estimates[:, None, usual] - estimates[:, usual, None]
        gaps = np.triu(np.ptp(steps, axis=0))
        start, end = np.unravel_index(gaps.argmax(), gaps.shape)
        if gaps.max() > best[0]:
            changes = steps[:, start, end]
            high, low = (
                f"{style.number(changes[i], signed=True)} where {curves[i][0]['group']}"
                for i in (changes.argmax(), changes.argmin())
            )
            ends = curves[0][1]["value"].iloc[usual[[start, end]]].tolist()
            first, last = (rounded_value(value, style) for value in ends)
            text = f"As {name} goes from {first} to {last}, the {style.quantity(rows)} changes by "
            best = gaps.max(), f"{text}{high}, but by {low}."
    return best[1]
