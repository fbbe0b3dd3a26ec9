"""Results about a model as a whole: how well it fits, and what it leans on."""

from typing import TYPE_CHECKING

import pandas as pd

from explainers.results.profiles import ProfileResult
from explainers.results.result import Result

if TYPE_CHECKING:
    from explainers.plots import Chart, Style


class PerformanceResult(Result):
    """A row per ``metric``, with its ``value``."""

    family = "performance"
    plot_options = ("kind",)
    guide = (
        "A better model is nearer the diagonal in calibration, has smaller residuals and, if it "
        "classifies, a higher ROC curve. On its own training rows, any model flatters itself."
    )

    @property
    def curves(self) -> pd.DataFrame:
        """The points ``x`` and ``y`` of each ``curve``: roc, calibration or residuals."""
        return self._tables["curves"].copy()

    def chart(self, style: "Style") -> "Chart":
        from explainers.plots.charts.performance import performance_chart

        return performance_chart(self._tables["curves"], style)


class DiagnosticsResult(ProfileResult):
    """A row per variable and bin of ``n`` rows: the means ``observed`` and ``estimate``."""

    family = "diagnostics"
    guide = (
        "Crosses are the observed means along each input, and lines the predicted ones. A model "
        "misses something where a cross lies outside its whiskers."
    )


class ImportanceResult(Result):
    """A row per variable, by falling ``importance``: the rise in loss once it is shuffled."""

    family = "importances"
    plot_options = ()
    guide = (
        "Each bar is how much worse the model gets when that input is shuffled; whiskers show "
        "the spread over repeats. Correlated inputs can cover for each other."
    )
    _compared = ("importance", ())

    def chart(self, style: "Style") -> "Chart":
        from explainers.plots.charts.rankings import importance_chart

        return importance_chart(self._tables["result"], style)


class InteractionsResult(Result):
    """A row per variable (with all others) and per pair, with ``h`` and ``h_unnormalized``."""

    family = "interaction strengths"
    plot_options = ()
    guide = "Each bar is the typical part of the prediction that separate effects do not explain."
    _compared = ("h_unnormalized", ())

    def chart(self, style: "Style") -> "Chart":
        from explainers.plots.charts.rankings import interaction_chart

        return interaction_chart(self._tables["result"], style)
