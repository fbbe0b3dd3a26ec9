"""Observed against predicted values, along columns of the data."""

import numpy as np
import pandas as pd

from explainers.plots import Chart, Style
from explainers.plots.charts.profiles import ProfileDesign, profile_chart
from explainers.plots.charts.ratios import actual_over_expected_chart
from explainers.results.contrasts import Margins
from explainers.results.findings.bias import diagnostics_findings
from explainers.results.findings.quality import residual_errors
from explainers.results.findings.stability import shift_findings
from explainers.results.profiles import ProfileResult
from explainers.stats.uncertainty import half_width


class DiagnosticsResult(ProfileResult):
    """A row per variable and bin of ``n`` rows: the means ``observed`` and ``estimate``."""

    family = "diagnostics"
    plot_options = ("kind",)
    estimate_column = "residual"
    public_tables = ("result", "shift")
    guide = (
        "Each input is cut into bins, and what was observed in a bin is set against what the model "
        "predicts there."
    )

    @property
    def shift(self) -> pd.DataFrame:
        """How each ``variable`` differs from the rows of the first model, the ``reference``.

        ``psi`` is the population stability index, and ``outside`` the share of rows beyond the
        reference's range or levels. ``p_value`` tests that both sets are of one population.
        """
        return self.table("shift", "That needs two sets of rows: compare(..., rows='own').")

    def chart(self, style: Style) -> Chart:
        table = self._tables["result"]
        kinds = ["means", "ratio"] if "actual_over_expected" in table else ["means"]
        # With an exposure, the means mostly show how long each bin's rows were at risk.
        if style.choose_kind(kinds, kinds[-1] if "exposure" in table else "means") == "ratio":
            return actual_over_expected_chart(self._tables, style)
        design = ProfileDesign("Observed and predicted", shows_observed_means=True)
        return profile_chart(self._tables, style, design)

    def _margins(self) -> Margins:
        table = self._tables["result"]
        # Where no event happened, a bin's own rows show no spread, but the model implies one.
        margins = np.column_stack([half_width(self._level) * residual_errors(table)] * 2)
        expected = table[["estimate"]].where(table["estimate"] > 0, axis=0).to_numpy()
        return {"residual": margins, "actual_over_expected": margins / expected}

    def findings(self, style: Style) -> list[str]:
        findings = diagnostics_findings(self._tables["result"], self._level, style)
        if "shift" in self._tables:
            findings += shift_findings(self._tables["shift"], self._level, style)
        return findings
