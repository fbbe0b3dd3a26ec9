"""Results that show how the prediction changes with an input: PDP, ICE, ALE and APC curves."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd

from explainers.plots import Chart, Style
from explainers.plots.charts.profiles import ProfileDesign, profile_chart
from explainers.results.findings.effects import profile_findings
from explainers.results.replicates import REPLICATES
from explainers.results.result import Result

if TYPE_CHECKING:
    from explainers.results.versus import VersusResult

_TITLES = {
    "partial": "Partial dependence",
    "accumulated": "Accumulated local effects",
    "conditional": "Conditional dependence",
    "ceteris_paribus": "Ceteris paribus",
}


class ProfileResult(Result):
    """A row per variable and grid point, with the ``estimate`` and the ``share`` of data there."""

    family = "profiles"
    plot_options: ClassVar[tuple[str, ...]] = ("curves", "color_by")
    selector = "variable"
    public_tables = ("result", "curves")
    guide = (
        "Each line shows how the prediction changes with one input. Trust it less where there is "
        "little data."
    )
    estimate_column = "estimate"
    _compared = ("estimate", ("observation", "group", "value"))

    @property
    def curves(self) -> pd.DataFrame:
        """ICE curves: an ``estimate`` for each kept ``row`` of the data at each grid point."""
        # They are stored as one array per grid point, since the long table is rarely needed.
        packed = self.table("curves", "Ask for type='partial' with n_curves above zero.")
        table = packed.drop(columns=["row", "estimate"])
        table = table.take(np.arange(len(table)).repeat(packed["row"].map(len)))
        rows, estimates = (np.concatenate(packed[name].tolist()) for name in ("row", "estimate"))
        return table.assign(row=rows, estimate=estimates).reset_index(drop=True)

    def chart(self, style: Style) -> Chart:
        types = list(self._tables["result"]["type"].unique())
        title = " and ".join(_TITLES.get(name, name) for name in types)
        design = ProfileDesign(title, self._prefix, marks_observations="ceteris_paribus" in types)
        return profile_chart(self._tables, style, design)

    def findings(self, style: Style) -> list[str]:
        tables, wants_bands = self._without_exposure(), bool(self._options.get("intervals"))
        return profile_findings(tables, self._level, style, self._prefix, wants_bands)

    def versus(
        self,
        over: Literal["label", "group", "value"],
        reference: Any = None,
        ratio: bool = False,
        *,
        column: str | None = None,
    ) -> "VersusResult":
        # An exposure has no relativities, unless they are asked for.
        tables = self._without_exposure(reference if isinstance(reference, Mapping) else ())
        return Result.versus(type(self)(tables, self._info), over, reference, ratio, column=column)

    @property
    def _prefix(self) -> str:
        """What the estimate is, of the prediction."""
        return "accumulated effect on " * bool(
            self._tables["result"]["type"].eq("accumulated").all()
        )

    def _without_exposure(self, named: Collection[Any] = ()) -> Mapping[str, pd.DataFrame]:
        """Return the tables without the curves of an exposure or offset that was not named."""
        tables, axes = self._tables, self._tables["axes"]
        aside = axes["variable"][axes["is_aside"].eq(True)] if "is_aside" in axes else ()
        is_kept = ~tables["result"]["variable"].isin(set(aside) - set(named)).to_numpy()
        if is_kept.all() or not is_kept.any():
            return tables
        return {**tables, **{n: tables[n][is_kept] for n in ("result", REPLICATES) if n in tables}}

    def _comparable(self) -> pd.DataFrame:
        table = self._tables["result"].dropna(subset="estimate")
        keys = ("label", "output", "variable", "observation", "group")
        curves = [table[key].map(repr) for key in keys if key in table]
        total = (table["estimate"] * table["share"]).groupby(curves).transform("sum")
        mean = total / table["share"].groupby(curves).transform("sum")
        return table.assign(estimate=table["estimate"] - mean)


class APCCurveResult(ProfileResult):
    """A profile whose ``estimate`` is a slope, with the ``weight`` of its pairs of rows."""

    family = "APC curves"
    guide = (
        "Each line is the change in prediction for the step named above it, averaged over pairs "
        "of otherwise similar rows whose values of the input lie in that range."
    )

    def chart(self, style: Style) -> Chart:
        design = ProfileDesign("Predictive comparison by range", "change in ", is_slope=True)
        return profile_chart(self._tables, style, design)

    def findings(self, style: Style) -> list[str]:
        return profile_findings(self._tables, self._level, style, "change per unit in ", True)

    def _comparable(self) -> pd.DataFrame:
        return self._tables["result"].dropna(subset="estimate")
