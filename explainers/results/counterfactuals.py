"""The result that says what it would take to change a prediction."""

from collections.abc import Hashable
from typing import Any, NoReturn

import pandas as pd

from explainers.data.names import listing, plain
from explainers.plots import Chart, Style
from explainers.plots.charts import marks
from explainers.plots.charts.counterfactuals import (
    NO_PROMISE,
    counterfactual_chart,
    from_and_to,
    goal_text,
    reached_text,
)
from explainers.plots.charts.waterfalls import LOW_SUPPORT
from explainers.plots.layout.formatting import value_text
from explainers.results.findings.sentences import in_words, model_name
from explainers.results.result import Result

_MAX_DESCRIBED = 10


class CounterfactualResult(Result):
    """A row per change of each ``option``, from ``value`` to ``new_value``, cheapest option first.

    ``cost`` and ``new_prediction`` are the whole option's, and ``change_cost`` is the row's part.
    An observation without an option has no row; `outcomes` says why.
    """

    family = "counterfactuals"
    plot_options = ()
    selector = "observation"
    guide = (
        "Each option is a set of changes that together alter what the model says; a shorter bar "
        f"is a smaller change. {NO_PROMISE}"
    )

    @property
    def outcomes(self) -> pd.DataFrame:
        """Each observation's ``goal``, and its ``status``: "found", "none found", "already met"."""
        return self.table("outcomes")

    def changes(
        self, option: int = 1, observation: Hashable | None = None, label: str | None = None
    ) -> dict[str, Any]:
        """Return one option's new values by column of the data, as in ``row.assign(**changes)``.

        Parameters
        ----------
        option : int
            Counted from 1, the cheapest.
        observation, label : optional
            Needed where the result has several observations, or several models.
        """
        cells, outcomes = self._tables["columns"], self._tables["outcomes"]
        for name, wanted in (("label", label), ("observation", observation)):
            known = outcomes[name].drop_duplicates().tolist()
            if wanted not in known and (wanted is not None or len(known) > 1):
                raise ValueError(f"Say which {name}= is meant: one of {listing(known)}.")
            if wanted is not None:
                cells = cells[cells[name].isin([wanted])]
                outcomes = outcomes[outcomes[name].isin([wanted])]
        cells = cells[cells["option"] == option]
        if cells.empty:
            count, status = outcomes[["n_options", "status"]].iloc[0]
            raise ValueError(
                f"There is no option {option!r}: this observation has {count} ({status})."
            )
        return dict(zip(cells["column"], map(plain, cells["new_value"]), strict=True))

    def versus(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refuse, since one model's options have no counterparts among another's."""
        raise ValueError(
            "Each model has options of its own, so versus() has no rows to pair. Its .plot() and "
            "the column 'cost' set the models side by side."
        )

    def chart(self, style: Style) -> Chart:
        return counterfactual_chart(self._tables["result"], self._tables["outcomes"], style)

    def findings(self, style: Style) -> list[str]:
        """Say what it would take, in a paragraph for each of up to ten observations."""
        table, outcomes = self._tables["result"], self._tables["outcomes"]
        paragraphs = []
        for _, outcome in marks.split_by(outcomes.head(_MAX_DESCRIBED), ["label", "observation"]):
            is_own = table["label"].isin(outcome["label"])
            is_own &= table["observation"].isin(outcome["observation"])
            paragraphs.append(_paragraph(outcome, table[is_own], style))
        if len(outcomes) > _MAX_DESCRIBED:
            counts = ", ".join(f"{n:,} {x}" for x, n in outcomes["status"].value_counts().items())
            paragraphs.append(
                f"{len(outcomes) - _MAX_DESCRIBED:,} more are in the table ({counts})."
            )
        if len(table):
            paragraphs.append(NO_PROMISE)
        return paragraphs

    def page_table(self) -> pd.DataFrame:
        table = self._tables["result"]
        return table.assign(new_value=list(map(value_text, table["new_value"].tolist())))

    @property
    def _type(self) -> str:
        return "counterfactual"

    def _heading(self) -> str:
        # Without any option, only the outcomes name the output.
        table = self._tables["result" if len(self._tables["result"]) else "outcomes"]
        return Result({"result": table}, self._info)._heading()


def _paragraph(outcome: pd.DataFrame, changes: pd.DataFrame, style: Style) -> str:
    first = next(outcome.itertuples())
    return (
        f"For observation {value_text(first.observation)}, {model_name(str(first.label))} puts the "
        f"{style.quantity(outcome)} at {style.number(first.prediction)}. "
    ) + options_text(outcome, changes, style, "it")


def options_text(outcome: pd.DataFrame, changes: pd.DataFrame, style: Style, model: str) -> str:
    """Spell out the options of one observation in one model, which the text calls ``model``."""
    first = next(outcome.itertuples())
    goal, sentences = goal_text(first.goal, first.to, style), []
    if first.status == "already met":
        sentences.append(f"No change is needed for {model} to predict {goal}.")
    elif changes.empty:
        sentences.append(f"No allowed changes were found that make {model} predict {goal}.")
    for key, steps in marks.split_by(changes, ["option"]):
        parts = [
            "{} from {} to {}".format(style.name(step.variable), *from_and_to(step, style))
            + " (unusual for such a row)" * (step.support < LOW_SUPPORT)
            for step in steps.itertuples()
        ]
        listed = in_words(parts, most=len(parts))
        is_same = steps["output"].iloc[0] == first.output
        quantity = "giving" if is_same else f"giving a {style.quantity(steps)} of"
        opening = f"For {model} to predict {goal}, change" if key["option"] == 1 else "Or change"
        reached = reached_text(next(steps.itertuples()), style)
        sentences.append(f"{opening} {listed}, {quantity} {reached}.")
    return " ".join(sentences)
