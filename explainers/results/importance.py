"""Which inputs a model relies on, alone and together."""

import pandas as pd

from explainers.plots import Chart, Style, bar_chart
from explainers.plots.charts.dendrograms import hierarchy_chart
from explainers.plots.charts.metric_names import metric_name
from explainers.plots.charts.rankings import interaction_chart
from explainers.results.findings.importance import hierarchy_findings, importance_findings
from explainers.results.findings.interactions import interaction_findings
from explainers.results.result import Result


def _rise(table: pd.DataFrame) -> str:
    """Name the quantity that the bars show."""
    losses = list(table["loss"].unique())
    if len(losses) > 1:
        raise ValueError(f"Cannot overlay importances in different losses: {losses}.")
    return f"rise in {metric_name(losses[0])} when shuffled"


def _interval(table: pd.DataFrame) -> tuple[str, str] | None:
    return ("lower", "upper") if "lower" in table and table["lower"].notna().all() else None


class ImportanceResult(Result):
    """A row per variable, largest ``importance`` first: the increase in loss when shuffled."""

    family = "importances"
    plot_options = ()
    estimate_column = "importance"
    guide = (
        "Each bar is how much worse the model gets when that input is shuffled; whiskers show "
        "how sure that is. Permutation importance shuffles among all rows. Conditional importance "
        "shuffles among similar rows, and so counts only what the other inputs do not tell. In "
        "both, correlated inputs can substitute for each other and so rank low."
    )
    _compared = ("importance", ("group",))

    def chart(self, style: Style) -> Chart:
        table = self._tables["result"]
        types, interval = list(table["type"].unique()), _interval(table)
        chart = bar_chart(
            table,
            "importance",
            style,
            title=f"{' and '.join(types)} importance".capitalize(),
            x_title=_rise(table) + " among similar rows" * (types == ["conditional"]),
            error=None if interval else "std",
            interval=interval,
            hover_columns=["baseline_loss"],
        )
        if len(types) > 1:
            chart.notes.append(
                "Permutation shuffles an input among all rows, and conditional only among rows "
                "that are similar in the other inputs."
            )
        return chart

    def findings(self, style: Style) -> list[str]:
        return importance_findings(self._tables["result"], self._level, style)


class HierarchyResult(Result):
    """A row per node of a tree of the variables, with its ``members`` and their ``association``."""

    family = "hierarchies of importance"
    plot_options = ()
    estimate_column = "importance"
    guide = (
        "Each bar is how much worse the model gets when those inputs are shuffled together. The "
        "tree joins the inputs that are most strongly associated first."
    )
    _compared = ("importance", ("group",))

    def chart(self, style: Style) -> Chart:
        table = self._tables["result"]
        return hierarchy_chart(table, style, _rise(table), _interval(table))

    def findings(self, style: Style) -> list[str]:
        return hierarchy_findings(self._tables["result"], self._level, style)


class InteractionsResult(Result):
    """A row per variable (with all others) and per pair, with ``h`` and ``h_unnormalized``."""

    family = "interaction strengths"
    plot_options = ()
    estimate_column = "h_unnormalized"
    guide = "Each bar is the typical size of an interaction: what additive effects do not explain."
    _compared = ("h_unnormalized", ("group",))

    def chart(self, style: Style) -> Chart:
        return interaction_chart(self._tables["result"], style)

    def findings(self, style: Style) -> list[str]:
        return interaction_findings(self._tables["result"], style)
