"""Results that follow the prediction along an input."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from explainers.results.result import Result

if TYPE_CHECKING:
    from explainers.plots import Chart, Style


class ProfileResult(Result):
    """A row per variable and grid point, with the ``estimate`` and the ``share`` of data there."""

    family = "profiles"
    plot_options = ("curves", "color_by")
    guide = (
        "Each line follows the prediction along one input. The grey bars show where the data "
        "lies; trust the line less where they are low, or where it fades."
    )
    _compared = ("estimate", ("observation", "group", "value"))

    @property
    def curves(self) -> pd.DataFrame:
        """Individual curves: an ``estimate`` for each kept ``row`` of the data at each point."""
        # They are kept as an array per point, since most results are never asked for them.
        packed = self.table("curves", "Ask for type='partial' with n_curves above zero.")
        table = packed.drop(columns=["row", "estimate"])
        table = table.take(np.arange(len(table)).repeat(packed["row"].map(len)))
        rows, estimates = (np.concatenate(packed[name].tolist()) for name in ("row", "estimate"))
        return table.assign(row=rows, estimate=estimates).reset_index(drop=True)

    def chart(self, style: "Style") -> "Chart":
        from explainers.plots.charts.profiles import profile_chart

        return profile_chart(self._tables, style)

    def _comparable(self) -> pd.DataFrame:
        table = self._tables["result"].dropna(subset="estimate")
        keys = ("label", "output", "variable", "observation", "group")
        curves = [table[key].map(repr) for key in keys if key in table]
        total = (table["estimate"] * table["share"]).groupby(curves).transform("sum")
        level = total / table["share"].groupby(curves).transform("sum")
        return table.assign(estimate=table["estimate"] - level)


class APCCurveResult(ProfileResult):
    """A profile whose ``estimate`` is a slope, with the ``weight`` of the jumps behind it."""

    family = "comparison curves"
    guide = (
        "Each line is the change in prediction per unit of the input, over jumps that occur "
        "between similar rows in that range."
    )

    def _comparable(self) -> pd.DataFrame:
        return self._tables["result"].dropna(subset="estimate")
