"""The result of a local surrogate: slopes near each observation, and how well they fit."""

from typing import Any

import pandas as pd

from explainers.plots import Chart, Style
from explainers.plots.charts.local_surrogate import local_surrogate_chart, step_of
from explainers.results.attributions import paragraph_for_each
from explainers.results.findings.sentences import model_name, rounded_value
from explainers.results.result import Result

#: From this R² a line is a good summary, and below the second it is a poor one.
_GOOD, _POOR = 0.8, 0.5
#: An effect is named only beyond this many standard errors, as every input is looked at.
_SURE = 4


class LocalSurrogateResult(Result):
    """A row per input, largest ``effect`` first, with its ``slope`` and the fit's ``fidelity``."""

    family = "local surrogates"
    guide = (
        "Each bar is the change in the prediction for the step that is named, by a straight-line "
        "fit to rows like this one. Fidelity is the share of their variation that the fit explains."
    )
    plot_options = ()
    estimate_column = "slope"
    selector = "observation"
    _compared = ("effect", ("observation",))

    @property
    def contrasts(self) -> pd.DataFrame:
        """For a level or a missing value, the ``difference`` that it makes from each ``other``."""
        return self.table("contrasts", "Only categorical inputs and missing values have contrasts.")

    def _comparable(self) -> pd.DataFrame:
        return self._tables["result"].fillna({"effect": 0.0})

    def chart(self, style: Style) -> Chart:
        return local_surrogate_chart(self._tables["result"], style)

    def findings(self, style: Style) -> list[str]:
        """Say how well the line fits and which inputs lead, for up to ten observations."""
        return paragraph_for_each(self._tables["result"], _paragraph, style)


def _paragraph(observation: object, label: str, rows: pd.DataFrame, style: Style) -> str:
    first, size = rows.iloc[0], rows["effect"].abs()
    start = (
        f"For observation {observation}, {model_name(label)} puts the "
        f"{style.quantity(rows)} at "
        f"{style.number(first.prediction)}."
    )
    noise = 1e-9 * abs(first.prediction) + _SURE * rows["std_error"] * rows["step"]
    leading = rows.loc[size[(size > noise) & (size >= 0.02 * size.max())].nlargest(3).index]
    if not len(leading):
        reason = "" if first.fidelity > _GOOD else ", though it does vary there"
        return f"{start} Near it, no input moves that steadily one way{reason}."
    verdict = (
        "well" if first.fidelity >= _GOOD else "roughly" if first.fidelity >= _POOR else "poorly"
    )
    fit = (
        f"Near it, a straight-line fit follows the model {verdict}: it explains "
        f"{int(100 * first.fidelity + 1e-6)}% of the variation."
    )
    if first.fidelity < _POOR:
        fit += " What follows are averages, which single changes can contradict."
    changes = "; ".join(_clause(row, style) for row in leading.itertuples())
    return f"{start} {fit} By that fit, {changes}."


def _clause(row: Any, style: Style) -> str:
    name, size = style.name(row.variable), style.number(abs(row.effect))
    value = rounded_value(row.value, style)
    if step := step_of(row):
        change = f"increasing {name} from {value} by {step.removeprefix('+')}"
    else:
        change = f"having {name} = {value}, rather than another value,"
    return f"{change} {'raises' if row.effect > 0 else 'lowers'} it by {size}"
