"""Which inputs a model relies on, alone and together."""

from explainers.plots import Chart, Style, bar_chart
from explainers.plots.charts.metric_names import metric_name
from explainers.plots.charts.rankings import interaction_chart
from explainers.results.findings.effects import importance_findings, interaction_findings
from explainers.results.result import Result


class ImportanceResult(Result):
    """A row per variable, largest ``importance`` first: the increase in loss when shuffled."""

    family = "importances"
    plot_options = ()
    estimate_column = "importance"
    guide = (
        "Each bar is how much worse the model gets when that input is shuffled; whiskers show "
        "how sure that is. Correlated inputs can substitute for each other and so rank low."
    )
    _compared = ("importance", ("group",))

    def chart(self, style: Style) -> Chart:
        table = self._tables["result"]
        losses = list(table["loss"].unique())
        if len(losses) > 1:
            raise ValueError(f"Cannot overlay importances in different losses: {losses}.")
        has_intervals = "lower" in table and table["lower"].notna().all()
        return bar_chart(
            table,
            "importance",
            style,
            title="Permutation importance",
            x_title=f"rise in {metric_name(losses[0])} when shuffled",
            error=None if has_intervals else "std",
            interval=("lower", "upper") if has_intervals else None,
            hover_columns=["baseline_loss"],
        )

    def findings(self, style: Style) -> list[str]:
        return importance_findings(self._tables["result"], self._level, style)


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
