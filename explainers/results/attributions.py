"""Results that split a prediction among the variables."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from explainers.plots import Chart, Style
from explainers.plots.charts.attributions import KINDS, attribution_chart
from explainers.plots.charts.dependence import dependence_chart
from explainers.plots.charts.pair_matrix import pair_matrix_chart
from explainers.plots.layout.formatting import conditions
from explainers.results.dependence import SURE_OF_PAIR, dependence_dots
from explainers.results.findings.sentences import model_name, rounded_value
from explainers.results.findings.support import step_support_sentences
from explainers.results.reasons import is_own_row, is_real, ranked_reasons
from explainers.results.result import Result

_MAX_DESCRIBED = 10
#: With more observations than this, the default plot is a beeswarm of them all.
_MAX_SHOWN_SINGLY = 12
_TITLES = {
    "break_down": "Break-down",
    "break_down_interactions": "Break-down with interactions",
    "shap": "Shapley values",
    "shap_interactions": "Shapley interactions",
}


class AttributionResult(Result):
    """Contributions that add up from a baseline to each observation's prediction."""

    family = "break-downs"
    plot_options: ClassVar[tuple[str, ...]] = ("kind",)
    selector = "observation"
    estimate_column = "contribution"
    _compared = ("contribution", ("observation",))
    _is_shapley = False

    def chart(self, style: Style) -> Chart:
        table, distributions = self._tables["result"], self._tables.get("distributions")
        types = list(table["type"].unique())
        # A break-down that is overlaid with Shapley values keeps its class, but is drawn like them.
        has_shapley = self._is_shapley or bool({"shap", "shap_interactions"} & set(types))
        kind = "bars" if has_shapley else "waterfall"
        if table["observation"].nunique() > _MAX_SHOWN_SINGLY:
            kind = "beeswarm"
        elif distributions is not None and table["label"].isin(distributions["label"]).all():
            kind = "violins"
        title = " and ".join(_TITLES.get(name, name) for name in types)
        return attribution_chart(self._tables, style, title, kind, whiskers=has_shapley)

    def findings(self, style: Style) -> list[str]:
        """Say what drove the prediction, in a paragraph for each of up to ten of them."""
        return paragraph_for_each(self._tables["result"], _paragraph, style)

    def reasons(
        self, n: int = 3, *, names: Mapping[Any, str] | None = None, away: bool = False
    ) -> pd.DataFrame:
        """List the contributions that push each prediction most toward the explained class.

        Only those that do push that way count, so an observation may have fewer than ``n``, or
        none. A sampled contribution must exceed 1.96 of its standard errors, and the row of
        "other variables" is never a reason.

        Parameters
        ----------
        n : int
            The most reasons for each model, output and observation.
        names : dict, optional
            Display names, by variable. ``members`` keeps the variables' own names.
        away : bool
            List those that push away from the class instead. For a regression, "toward" is up.

        Returns
        -------
        DataFrame
            A row per ``observation`` and ``rank``, from 1, with ``variable``, ``value`` and
            ``contribution``.

        Examples
        --------
        >>> explainer.predict_parts(X.iloc[0], "shap").reasons(2)["variable"].tolist()
        ['s1', 'bmi']
        """
        display_names = self._style({"names": names or {}}).display_names
        return ranked_reasons(self._tables["result"], n, display_names, away)


def paragraph_for_each(
    table: pd.DataFrame, write: Callable[[object, str, pd.DataFrame, Style], str], style: Style
) -> list[str]:
    """Write a paragraph for each of the first observations and models, and count the others."""
    cases = table.groupby(["observation", "label"], sort=False, dropna=False)
    paragraphs = []
    for (observation, label), rows in islice(cases, _MAX_DESCRIBED):
        # With several classes, describe the most probable one.
        outputs = rows["output"].to_numpy(object)
        steps = rows[outputs == outputs[[rows["prediction"].argmax()]]]
        paragraphs.append(write(observation, label, steps, style))
    if cases.ngroups > _MAX_DESCRIBED:
        paragraphs.append(f"{cases.ngroups - _MAX_DESCRIBED:,} more are in the table.")
    return paragraphs


def _paragraph(observation: object, label: str, steps: pd.DataFrame, style: Style) -> str:
    baseline, prediction, changes = (
        steps[name].to_numpy() for name in ("baseline", "prediction", "contribution")
    )
    sentences = [
        f"For observation {observation}, {model_name(label)} puts the "
        f"{style.quantity(steps)} at "
        f"{style.number(prediction[0])}, against an average of {style.number(baseline[0])}."
    ]
    size = np.abs(changes)
    kept = np.flatnonzero(is_real(steps, 2) & (size >= 0.1 * size.max()))
    large = list(steps.take(kept[np.argsort(-size[kept], kind="stable")]).itertuples())
    write = partial(rounded_value, style=style)
    signs = [1, -1] if large and large[0].contribution > 0 else [-1, 1]
    for sign in signs:
        reasons = [
            " together with ".join(conditions(step, style.display_names, write))
            + f" ({style.number(step.contribution, signed=True)})"
            for step in [step for step in large if step.contribution * sign > 0][:2]
        ]
        if reasons:
            sentences.append(
                f"It is {'raised' if sign > 0 else 'lowered'} most by {' and '.join(reasons)}."
            )
    sentences += [] if large else ["No variable moves it."]
    return " ".join([*sentences, *step_support_sentences(steps, style)])


class BreakDownResult(AttributionResult):
    """A row per step, in order, with ``contribution`` and ``cumulative``."""

    guide = (
        "Starting from the average prediction, each bar is the change from fixing one more "
        "variable at this observation's value."
    )

    @property
    def effects(self) -> pd.DataFrame:
        """Every single variable and interaction that was considered as a step, in rank order."""
        return self.table("effects", "Ask for type='break_down_interactions'.")

    @property
    def distributions(self) -> pd.DataFrame:
        """The percentiles of the rows' predictions before the first step and after each."""
        return self.table("distributions", "Ask with keep_distributions=True.")


class ShapleyResult(AttributionResult):
    """A row per variable, largest first, with ``contribution`` and ``std_error``."""

    guide = "Each bar is a variable's contribution, averaged over all orderings of the variables."
    plot_options = ("kind", "color_by")
    public_tables = ("result",)
    _is_shapley = True

    def foreign_options(self, options: Mapping[str, Any]) -> set[str]:
        is_unused = options.get("color_by") is not None and options.get("kind") != "dependence"
        return super().foreign_options(options) | ({"color_by"} if is_unused else set())

    def chart(self, style: Style) -> Chart:
        table = self._tables["result"]
        count, has_pairs = table["observation"].nunique(), table["type"] == "shap_interactions"
        default = "matrix" if has_pairs.all() and count > _MAX_SHOWN_SINGLY else ""
        kind = style.choose_kind((*KINDS, "dependence", "matrix"), default)
        if kind not in ("dependence", "matrix"):
            return super().chart(style)
        is_own = is_own_row(table)
        if kind == "matrix":
            if not has_pairs.all():
                raise ValueError("kind='matrix' needs results of type='shap_interactions' only.")
            return pair_matrix_chart(_TITLES["shap_interactions"], table[is_own], style)
        if table["type"].str.startswith("break_down").any():
            raise ValueError("kind='dependence' needs Shapley values only, and no break-down.")
        dots, notes = dependence_dots(table[is_own], self._tables.get("levels"), style)
        if (has_pairs & ~is_own).any():
            notes.append("Pairs with variables that were not asked for are left out.")
        return dependence_chart(dots, count, notes, style)


class ShapleyInteractionsResult(ShapleyResult):
    """A row per variable and per pair, largest first, with ``contribution`` and ``std_error``."""

    guide = (
        "A pair's number is what its two variables add by acting together, and a single "
        "variable's is what it does alone. All of them add up from the average to the prediction."
    )

    def findings(self, style: Style) -> list[str]:
        """Say which pairs matter, and then what drove each of up to ten predictions."""
        table = self._tables["result"]
        models = table.groupby("label", sort=False)
        on_pairs = [_on_pairs(str(label), rows, style) for label, rows in models]
        return [*on_pairs, *super().findings(style)]


def _on_pairs(label: str, table: pd.DataFrame, style: Style) -> str:
    is_own = is_own_row(table)
    table = table[is_own]
    count, is_pair = table["observation"].nunique(), table["members"].map(len) == 2
    where = f"these {count:,} observations" if count > 1 else "this observation"
    where += "" if is_own.all() else " and the variables that were asked for"
    size = table["contribution"].abs()
    real = size[is_pair & is_real(table, SURE_OF_PAIR)]
    if not len(real):
        return f"For {where}, no pair of variables is found to act together in {model_name(label)}."
    members = real.groupby(table["members"]).sum().idxmax()
    typical = size[[step == members for step in table["members"]]].mean()
    return (
        f"For {where}, pairs of variables make up {size[is_pair].sum() / size.sum():.0%} of the "
        f"contributions in {model_name(label)}, by size. The strongest is "
        f"{' with '.join(map(style.name, members))}, which moves the {style.axis_title(table)} by "
        f"{style.number(typical)}{' on average' * (len(table) > table['members'].nunique())}."
    )
