"""Differences and ratios between models, groups or values."""

import pandas as pd

from explainers.plots import Chart, Style
from explainers.plots.charts.versus import versus_chart
from explainers.results.findings.versus import versus_findings
from explainers.results.result import Result


class VersusResult(Result):
    """A row for each model, group or value but the ``reference``, with the ``estimate``.

    That is the row's quantity less the reference's, or divided by it. ``p_value`` is for no
    difference, and does not allow for the number of rows in the table; `describe` does. Ratios
    between values keep the reference's row, at 1. `versus` compares these estimates in turn.
    """

    family = "differences"
    plot_options = ()
    estimate_column = "estimate"
    guide = "Each mark is a difference from the reference, or a ratio to it."

    def chart(self, style: Style) -> Chart:
        asked = {
            repr([i.options.get(name) for name in ("of", "over", "column", "ratio", "earlier")])
            for i in self._info.values()
        }
        if len(asked) > 1:
            raise ValueError(
                "Cannot overlay comparisons of different things. Plot them separately."
            )
        return versus_chart(self._tables["result"], self._options, style)

    def findings(self, style: Style) -> list[str]:
        return versus_findings(self._tables["result"], self._options, style)

    def _brief(self) -> pd.DataFrame:
        table = super()._brief().dropna(axis=1, how="all")
        if self._options["over"] == "label" and "label" not in table:
            table.insert(0, "label", self._tables["result"]["label"])
        return table
