"""Results about a model as a whole: how well it fits, and which inputs it relies on."""

import pandas as pd

from explainers.plots import Chart, Style, bar_chart
from explainers.plots.charts.performance import performance_chart
from explainers.plots.charts.profiles import ProfileDesign, profile_chart
from explainers.plots.charts.rankings import interaction_chart
from explainers.results.profiles import ProfileResult
from explainers.results.result import Result


class PerformanceResult(Result):
    """A row per ``metric``, with its ``value``."""

    family = "performance"
    plot_options = ("kind",)
    guide = (
        "A better model is nearer the diagonal in calibration, has smaller residuals and, if it "
        "classifies, a higher ROC curve. Scores on the training data are too optimistic."
    )

    @property
    def curves(self) -> pd.DataFrame:
        """The points ``x`` and ``y`` of each ``curve``: roc, calibration or residuals."""
        return self._tables["curves"].copy()

    def chart(self, style: Style) -> Chart:
        return performance_chart(self._tables["curves"], style)

    def page_table(self) -> pd.DataFrame:
        """Return a row per model and output, with a column per metric."""
        table = self._tables["result"]
        return table.pivot_table("value", ["label", "output"], "metric", sort=False).reset_index()


class DiagnosticsResult(ProfileResult):
    """A row per variable and bin of ``n`` rows: the means ``observed`` and ``estimate``."""

    family = "diagnostics"
    guide = (
        "Crosses are the observed means in bins of each input, and lines are the predicted means. "
        "A cross outside the whiskers suggests that the model is biased in that bin."
    )

    def chart(self, style: Style) -> Chart:
        design = ProfileDesign("Observed and predicted", shows_observed_means=True)
        return profile_chart(self._tables, style, design)


class ImportanceResult(Result):
    """A row per variable, largest ``importance`` first: the increase in loss when shuffled."""

    family = "importances"
    plot_options = ()
    guide = (
        "Each bar is how much worse the model gets when that input is shuffled; whiskers show "
        "the spread over repeats. Correlated inputs can substitute for each other and so rank low."
    )
    _compared = ("importance", ())

    def chart(self, style: Style) -> Chart:
        table = self._tables["result"]
        losses = list(table["loss"].unique())
        if len(losses) > 1:
            raise ValueError(f"Cannot overlay importances in different losses: {losses}.")
        return bar_chart(
            table,
            "importance",
            style,
            title="Permutation importance",
            x_title=f"rise in {losses[0]} when shuffled",
            error="std",
            hover_columns=["std", "baseline_loss"],
        )


class InteractionsResult(Result):
    """A row per variable (with all others) and per pair, with ``h`` and ``h_unnormalized``."""

    family = "interaction strengths"
    plot_options = ()
    guide = "Each bar is the typical size of an interaction: what additive effects do not explain."
    _compared = ("h_unnormalized", ())

    def chart(self, style: Style) -> Chart:
        return interaction_chart(self._tables["result"], style)
