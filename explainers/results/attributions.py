"""Results that split a prediction among the variables."""

import pandas as pd

from explainers.plots import Chart, Style
from explainers.plots.charts.attributions import attribution_chart
from explainers.plots.layout.formatting import conditions
from explainers.results.result import Result

_MAX_DESCRIBED = 10
#: With more observations than this, the default plot is a beeswarm of them all.
_MAX_SHOWN_SINGLY = 12
_TITLES = {
    "break_down": "Break-down",
    "break_down_interactions": "Break-down with interactions",
    "shap": "Shapley values",
}


class AttributionResult(Result):
    """Contributions that add up from a baseline to each observation's prediction."""

    family = "break-downs"
    plot_options = ("kind",)
    selector = "observation"
    estimate_column = "contribution"
    _compared = ("contribution", ("observation",))
    _is_shapley = False

    def chart(self, style: Style) -> Chart:
        table, distributions = self._tables["result"], self._tables.get("distributions")
        types = list(table["type"].unique())
        # A break-down that is overlaid with Shapley values keeps its class, but is drawn like them.
        has_shapley = self._is_shapley or "shap" in types
        kind = "bars" if has_shapley else "waterfall"
        if table["observation"].nunique() > _MAX_SHOWN_SINGLY:
            kind = "beeswarm"
        elif distributions is not None and table["label"].isin(distributions["label"]).all():
            kind = "violins"
        title = " and ".join(_TITLES.get(name, name) for name in types)
        return attribution_chart(self._tables, style, title, kind, whiskers=has_shapley)

    def findings(self, style: Style) -> list[str]:
        """Say what drove the prediction, in a paragraph for each of up to ten of them."""
        cases = self._tables["result"].groupby(["observation", "label"], sort=False, dropna=False)
        paragraphs = []
        for (observation, label), rows in list(cases)[:_MAX_DESCRIBED]:
            # With several classes, describe the most probable one.
            steps = rows[rows["output"] == rows["output"].loc[rows["prediction"].idxmax()]]
            paragraphs.append(_paragraph(observation, label, steps, style))
        if len(cases) > _MAX_DESCRIBED:
            paragraphs.append(f"{len(cases) - _MAX_DESCRIBED:,} more are in the table.")
        return paragraphs


def _paragraph(observation: object, label: str, steps: pd.DataFrame, style: Style) -> str:
    first = steps.iloc[0]
    sentences = [
        f"For observation {observation}, {label} puts the {style.quantity(steps)} at "
        f"{style.number(first.prediction)}, against an average of {style.number(first.baseline)}."
    ]
    size = steps["contribution"].abs()
    noise = 1e-9 * max(abs(first.prediction), abs(first.baseline))
    large = steps[(size > noise) & (size >= 0.1 * size.max())]
    large = large.loc[size[large.index].sort_values(ascending=False).index]
    signs = [1, -1] if len(large) and large["contribution"].iloc[0] > 0 else [-1, 1]
    for sign in signs:
        reasons = [
            " together with ".join(conditions(step, style.display_names))
            + f" ({style.number(step.contribution, signed=True)})"
            for step in large[large["contribution"] * sign > 0].head(2).itertuples()
        ]
        if reasons:
            sentences.append(
                f"It is {'raised' if sign > 0 else 'lowered'} most by {' and '.join(reasons)}."
            )
    return " ".join(sentences if len(large) else [*sentences, "No variable moves it."])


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
    _is_shapley = True
