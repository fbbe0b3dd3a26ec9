"""The result of average predictive comparisons."""

from typing import TYPE_CHECKING

import pandas as pd

from explainers.results.result import Result

if TYPE_CHECKING:
    from explainers.plots import Chart, Style


class APCResult(Result):
    """A row per input, by falling ``impact_absolute``.

    ``std_error``, ``lower`` and ``upper`` belong to ``apc``; ``impact`` and ``impact_absolute``
    have columns of their own, such as ``impact_std_error``.
    """

    family = "predictive comparisons"
    plot_options = ()
    guide = (
        "Pale bars show how far the prediction typically moves when one input changes between "
        "otherwise similar rows. Dots show the signed change as it rises; the text, per unit."
    )
    _compared = ("impact", ("group",))

    @property
    def contrasts(self) -> pd.DataFrame:
        """The mean change from one level to another, and the ``weight`` of such jumps."""
        return self.table("contrasts", "None of its inputs has levels.")

    def chart(self, style: "Style") -> "Chart":
        from explainers.plots.charts.apc import apc_chart

        return apc_chart(self._tables["result"], style)

    def _comparable(self) -> pd.DataFrame:
        table = self._tables["result"]
        return table.assign(impact=table["impact"].fillna(table["impact_absolute"]))
