"""Whether a model treats groups alike."""

import pandas as pd

from explainers.plots import Chart, Style
from explainers.plots.charts.fairness import fairness_chart
from explainers.results.contrasts import Margins, margins_of
from explainers.results.findings.quality import fairness_findings
from explainers.results.result import Result


class FairnessResult(Result):
    """A row per ``group`` and ``metric``, with its ``ratio`` to the privileged group.

    ``lower``, ``upper`` and ``verdict`` belong to the ratio. The group's own ``value`` has the
    interval from ``value_lower`` to ``value_upper``, and ``n`` counts the rows that it is a rate
    or a mean of. A mean residual has no ratio and no verdict; compare it with `versus`.
    """

    family = "fairness"
    plot_options = ("kind",)
    estimate_column = "value"
    guide = "Each dot is a group's rate divided by that of the privileged group."

    @property
    def curves(self) -> pd.DataFrame:
        """Each group's rates if the class were predicted from each ``cutoff``."""
        return self.table("curves", "That needs a model that predicts classes.")

    def chart(self, style: Style) -> Chart:
        asked = {(repr(i.options["privileged"]), i.options["epsilon"]) for i in self._info.values()}
        if len(asked) > 1:
            raise ValueError("Cannot overlay fairness with different privileged groups or bands.")
        return fairness_chart(self._tables, self._options, style)

    def _margins(self) -> Margins:
        return margins_of(self._tables["result"], "value", "value_lower", "value_upper")

    def findings(self, style: Style) -> list[str]:
        table, privileged = self._tables["result"], self._options["privileged"]
        residuals = table[table["metric"] == "mean_residual"]
        is_privileged = residuals["group"] == privileged
        has_gaps = is_privileged.any() and not is_privileged.all()
        gaps = self.versus("group", privileged).result if has_gaps else None
        return fairness_findings(table, self._options, style, gaps)
