"""The result of average predictive comparisons (APC)."""

import pandas as pd

from explainers.plots import Chart, Style
from explainers.plots.charts.apc import apc_chart
from explainers.results.findings.effects import apc_findings
from explainers.results.result import Result


class APCResult(Result):
    """A row per input, largest ``impact_absolute`` first.

    An input with missing values has a second row, such as ``"age (missing)"``.

    ``std_error``, ``lower`` and ``upper`` belong to ``apc``; ``impact`` and ``impact_absolute``
    have columns of their own, such as ``impact_std_error``.
    """

    family = "APCs"
    plot_options = ()
    guide = "How the prediction changes with each input, between rows that are otherwise alike."
    estimate_column = "apc"
    _compared = ("impact", ("group", "unit"))

    @property
    def contrasts(self) -> pd.DataFrame:
        """The mean change from one level to another, and the ``weight`` of those pairs of rows."""
        return self.table("contrasts", "None of its inputs is categorical.")

    def chart(self, style: Style) -> Chart:
        return apc_chart(self._tables["result"], style)

    def findings(self, style: Style) -> list[str]:
        return apc_findings(self._tables, self._level, style)

    def _comparable(self) -> pd.DataFrame:
        table = self._tables["result"]
        # Only an input with several transitions needs its unit to tell its rows apart.
        is_single = table.groupby("variable")["unit"].transform("nunique") == 1
        impact = table["impact"].fillna(table["impact_absolute"])
        return table.assign(impact=impact, unit=table["unit"].mask(is_single, ""))
