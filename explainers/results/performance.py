"""How well a model fits."""

from typing import Any

import pandas as pd

from explainers.data.grouping import MIN_ROWS_TO_TEST
from explainers.plots import Chart, Style
from explainers.plots.charts.performance import performance_chart
from explainers.results.contrasts import Margins, margins_of
from explainers.results.findings.quality import performance_findings
from explainers.results.result import Result


class PerformanceResult(Result):
    """A row per ``metric``, with its ``value``, its interval, and the number of rows ``n``."""

    family = "performance"
    plot_options = ("kind",)
    estimate_column = "value"
    guide = (
        "A better model is nearer the diagonal in calibration, has smaller residuals and, if it "
        "ranks rows, higher curves. If it was fitted on these rows, the scores are too "
        "optimistic."
    )

    @property
    def curves(self) -> pd.DataFrame:
        """The points ``x`` and ``y`` of each ``curve``, such as roc, gains or calibration."""
        return self.table("curves")

    @property
    def confusion(self) -> pd.DataFrame:
        """The weighted number ``n`` of rows with each ``observed`` and ``predicted`` class."""
        return self.table("confusion", "That needs a model that predicts classes.")

    @property
    def cutoffs(self) -> pd.DataFrame:
        """The ``value`` of each ``metric`` if the class were predicted from each ``cutoff``.

        ``in_use`` marks the cutoff that the other tables rest on.
        """
        return self.table("cutoffs", "That needs a model that predicts classes.")

    def chart(self, style: Style) -> Chart:
        return performance_chart(self._tables, style)

    def findings(self, style: Style) -> list[str]:
        def versus(over: Any, reference: Any) -> pd.DataFrame:
            return self.versus(over, reference).result

        has_own_rows = bool(self._options.get("own_rows"))
        return performance_findings(
            self._tables["result"], versus, self._level, style, has_own_rows
        )

    def _margins(self) -> Margins:
        table = self._tables["result"]
        if "n" not in table:
            return {}
        return margins_of(
            table.where(table["n"] >= MIN_ROWS_TO_TEST, axis=0), "value", "lower", "upper"
        )

    def page_table(self) -> pd.DataFrame:
        """Return a row per model, output and group, with a column per metric."""
        table = self._tables["result"]
        keys = list(table.columns.intersection(["label", "output", "group"]))
        return table.pivot_table("value", keys, "metric", sort=False).reset_index()
