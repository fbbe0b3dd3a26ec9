"""Results that split a prediction among the variables."""

from typing import TYPE_CHECKING

import pandas as pd

from explainers.results.info import Info
from explainers.results.result import Result

if TYPE_CHECKING:
    from explainers.plots import Chart, Style

_DESCRIBED = 10


class AttributionResult(Result):
    """Contributions that add up from a baseline to each observation's prediction."""

    family = "break-downs"
    plot_options = ("kind",)
    _compared = ("contribution", ("observation",))

    def chart(self, style: "Style") -> "Chart":
        from explainers.plots.charts.attributions import attribution_chart

        return attribution_chart(self._tables, style)

    def describe(self) -> str:
        """Say in plain sentences what drove the prediction, for up to ten of them."""
        cases = self._tables["result"].groupby(["observation", "label"], sort=False, dropna=False)
        paragraphs = []
        for (observation, label), rows in list(cases)[:_DESCRIBED]:
            # Of several classes, the story is about the likeliest.
            steps = rows[rows["output"] == rows["output"].loc[rows["prediction"].idxmax()]]
            paragraphs.append(_paragraph(observation, label, self._info[label], steps))
        if len(cases) > _DESCRIBED:
            paragraphs.append(f"{len(cases) - _DESCRIBED:,} more are in the table.")
        return "\n\n".join(paragraphs)


def _paragraph(observation: object, label: str, info: Info, steps: pd.DataFrame) -> str:
    from explainers.plots.layout.formatting import conditions, number, quantity_name

    first = steps.iloc[0]
    what = quantity_name(info.quantity, [first.output], info.target)
    sentences = [
        f"For observation {observation}, {label} puts the {what} at {number(first.prediction)}, "
        f"against an average of {number(first.baseline)}."
    ]
    size = steps["contribution"].abs()
    noise = 1e-9 * max(abs(first.prediction), abs(first.baseline))
    large = steps[(size > noise) & (size >= 0.1 * size.max())]
    large = large.loc[size[large.index].sort_values(ascending=False).index]
    leading = [1, -1] if len(large) and large["contribution"].iloc[0] > 0 else [-1, 1]
    for sign in leading:
        reasons = [
            " together with ".join(conditions(step, {}))
            + f" ({number(step.contribution, 3, True)})"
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
        """Every single variable and interaction that was weighed, in rank order."""
        return self.table("effects", "Ask for type='break_down_interactions'.")

    @property
    def distributions(self) -> pd.DataFrame:
        """The percentiles of the rows' predictions before the first step and after each."""
        return self.table("distributions", "Ask with keep_distributions=True.")


class ShapleyResult(AttributionResult):
    """A row per variable, largest first, with ``contribution`` and ``std_error``."""

    guide = "Each bar is a variable's contribution, averaged over all orders of fixing them."
