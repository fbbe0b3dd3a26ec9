"""Results whose rows are rules, which can select those rows from any table."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress, islice
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from explainers.data.containers import read_table
from explainers.data.names import listing, plain, unknown
from explainers.plots import Chart, Style
from explainers.plots.charts import marks
from explainers.plots.charts.rules import disagreement_chart, percent, surrogate_chart
from explainers.results.findings.sentences import FEW, MAX_CASES, in_words, model_name, the_rest
from explainers.results.result import Result
from explainers.stats.rules.conditions import Condition, Rule, selected
from explainers.stats.rules.wording import clauses

_GOOD_FIDELITY, _POOR_FIDELITY = 0.8, 0.5
_COMPARED = ["group", "output"]


class RuleResult(Result):
    """A result with rules, whose conditions it keeps as plain data."""

    plot_options: ClassVar[tuple[str, ...]] = ()
    public_tables: ClassVar[tuple[str, ...] | None] = ("result", "conditions")
    _rule_column: ClassVar[str] = "rule"

    @property
    def conditions(self) -> pd.DataFrame:
        """A row per condition of each ``rule``: ``variable``, ``operator`` and ``value``.

        ``missing`` says whether a missing value passes, and is itself missing if the data had none.
        """
        return self.table("conditions")

    def select(self, rule: str | int, data: Any) -> Any:
        """Return the rows of a table that meet a rule.

        Parameters
        ----------
        rule : str or int
            A rule's text, or the number of its row in `result`.
        data : DataFrame, polars or Arrow table, or array
            Any rows, with the columns that the rule names.

        Returns
        -------
        The same kind of table as ``data``.
        """
        texts = self._tables["result"][self._rule_column].tolist()
        if not texts:
            raise ValueError("This result has no rules, as nothing was found.")
        number = plain(rule)
        if isinstance(number, int) and not isinstance(number, bool):
            if not -len(texts) <= number < len(texts):
                raise ValueError(f"There is no row {rule}: the result has {len(texts):,} rows.")
            rule = texts[number]
        elif not isinstance(rule, str) or rule not in texts:
            raise unknown("rule", rule, list(dict.fromkeys(texts)))
        frame, container = read_table(data, "data")
        columns, conditions = {str(name): x for name, x in frame.items()}, self._rule(str(rule))
        if absent := dict.fromkeys(c.variable for c in conditions if c.variable not in columns):
            raise ValueError(f"The rule needs {listing(absent)}, which data has no column for.")
        inside = selected(conditions, columns, len(frame))
        if isinstance(data, list | tuple):
            return list(compress(data, inside))
        if container.kind in ("polars", "arrow"):
            import narwhals as nw

            return nw.from_native(data)[np.flatnonzero(inside)].to_native()
        return (data.tocsr() if container.kind == "sparse" else data)[inside]

    def _rule(self, text: str) -> Rule:
        return tuple(self._conditions_by_rule.get(text, {}).values())

    @cached_property
    def _conditions_by_rule(self) -> dict[str, dict[tuple[str, str], Condition]]:
        rules: dict[str, dict[tuple[str, str], Condition]] = {}
        columns = (self._tables["conditions"][name] for name in ("rule", *Condition._fields))
        for text, variable, operator, value, missing in zip(*columns, strict=True):
            one = Condition(variable, operator, value, None if pd.isna(missing) else bool(missing))
            # Several models or groups may have found the same rule.
            rules.setdefault(text, {}).setdefault((variable, operator), one)
        return rules

    def _named(self, table: pd.DataFrame, style: Style, column: str = "rule") -> pd.DataFrame:
        """Put the display names in a table's rules, and add them with a line per input."""
        parts = {x: clauses(self._rule(x), style.display_names) for x in table[column].unique()}
        joined = (
            table[column].map({text: joint.join(own) for text, own in parts.items()})
            for joint in (" and ", "\nand ")
        )
        return table.assign(**dict(zip((column, "lines"), joined, strict=True)))

    def _inputs(self, rules: Iterable[str], style: Style) -> str:
        """Name the inputs that some rules use."""
        names = dict.fromkeys(c.variable for text in rules for c in self._rule(text))
        return in_words(list(map(style.name, names)))

    def _cases(
        self, style: Style, columns: list[str]
    ) -> Iterator[tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]]:
        """Yield each part of the table ``overall`` with its rules, of which there may be none."""
        table = self._named(self._tables["result"], style)
        found = {tuple(key.values()): rows for key, rows in marks.split_by(table, columns)}
        for key, overall in marks.split_by(self._tables["overall"], columns):
            yield key, overall, found.get(tuple(key.values()), table.iloc[:0])

    @property
    def _about(self) -> pd.DataFrame:
        """A table that has every model and output, even where no rule was found."""
        return self._tables.get("overall", self._tables["result"])

    @property
    def _type(self) -> str:
        return ", ".join(self._about["type"].unique())

    def _heading(self) -> str:
        return Result({"result": self._about}, self._info)._heading()

    def _brief(self) -> pd.DataFrame:
        return super()._brief().drop(columns="query", errors="ignore")

    def __repr__(self) -> str:
        if len(self._tables["result"]):
            return super().__repr__()
        return "\n".join([self._heading(), "Nothing was found.", *self._notes])

    def page_table(self) -> pd.DataFrame:
        return self._tables["result"].drop(columns="query")


def in_group(group: Any, style: Style) -> str:
    """Place a sentence within one of the user's groups, if there are any."""
    return "" if group is None else f" in the group {style.group_name(group)}"


def rows_text(row: Any) -> str:
    """Say how many rows a rule holds."""
    return f"{row['n']:,} row{'s' * int(row['n'] != 1)}, {percent(row['share'])}"


class SurrogateResult(RuleResult):
    """A row per leaf: ``rule``, ``n``, ``share`` and ``estimate``, and the tree's ``fidelity``."""

    family = "surrogate trees"
    guide = (
        "Each bar is the model's mean prediction for the rows of one rule. Fidelity is the share "
        "of the predictions' variance that these few rules reproduce on other rows."
    )

    def chart(self, style: Style) -> Chart:
        return surrogate_chart(self._named(self._tables["result"], style), style)

    def findings(self, style: Style) -> list[str]:
        sentences = []
        for key, leaves in marks.split_by(self._about, ["label", "group", "output"])[:MAX_CASES]:
            what = f"{model_name(key['label'])}'s {style.quantity(leaves)}"
            what += in_group(key.get("group"), style)
            fidelity = leaves["fidelity"].iloc[0]
            if len(leaves) == 1 or not fidelity > 0:
                sentences.append(f"No short rule describes {what}.")
                continue
            ranked = self._named(leaves, style).sort_values("estimate").to_dict("records")
            high, low = (
                f"{style.number(row['estimate'])}, where {row['rule']} ({rows_text(row)})"
                for row in (ranked[-1], ranked[0])
            )
            caveat = "They are a rough sketch of the model. " * bool(fidelity < _GOOD_FIDELITY)
            if fidelity < _POOR_FIDELITY:
                caveat = "They miss most of what the model does. "
            sentences.append(
                f"{len(leaves)} rules on {self._inputs(leaves['rule'], style)} reproduce "
                f"{percent(fidelity)} of the variance in {what}. {caveat}"
                f"The mean is highest, at {high}. It is lowest, at {low}."
            )
        return sentences + the_rest(self._about)


class DisagreementResult(RuleResult):
    """A row per model and ``rule``: its mean ``estimate``, and its ``difference`` from the first.

    With a ``y``, ``observed`` is its mean, and ``is_closest`` marks a model whose mean is surely
    the nearest to it.
    """

    family = "disagreements"
    guide = (
        "Each row is a set of rows on which the models surely differ. Dots are their mean "
        "predictions, and a cross is the observed mean."
    )

    def chart(self, style: Style) -> Chart:
        return disagreement_chart(list(self._cases(style, _COMPARED)), style)

    def findings(self, style: Style) -> list[str]:
        sentences = []
        for key, overall, rows in islice(self._cases(style, _COMPARED), MAX_CASES):
            models, quantity = in_words(overall["label"].tolist()), style.quantity(overall)
            size = style.number(overall["rms_difference"].max())
            most = "up to " * (len(overall) > 2)
            start = (
                f"The {quantity}{in_group(key.get('group'), style)} typically differs by "
                f"{most}{size} between {models} (root mean square)."
            )
            if rows.empty:
                start += " No short rule was found under which one is surely higher."
            rules = marks.split_by(rows, ["rule"])
            sentences += [start, *(self._about_rule(part, style) for _, part in rules[:FEW])]
        return sentences + the_rest(self._about, _COMPARED)

    def _about_rule(self, rows: pd.DataFrame, style: Style) -> str:
        first = rows.iloc[0]
        where = "Over all rows" if first["share"] == 1 else f"Where {first['rule']}"
        means = [f"{style.number(r.estimate)} for {r.label}" for r in rows.itertuples()]
        text = f"{where} ({rows_text(first)}), the mean is {in_words(means)}."
        if pd.isna(first.get("observed")):
            return text
        closest = rows.loc[rows["is_closest"].eq(True), "label"].tolist()
        verdict = (
            f"{closest[0]} is closest" if closest else "the data does not say which is closest"
        )
        return f"{text} The observed mean is {style.number(first['observed'])}: {verdict}."
