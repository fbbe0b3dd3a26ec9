"""Running the methods that a report draws on, with the costly ones kept to the leading inputs."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from explainers.plots.charts.apc import by_input
from explainers.plots.charts.metric_names import headline
from explainers.report.scope import Scope
from explainers.report.sizes import curve_spreads, relative_sizes
from explainers.results.findings.bias import biases
from explainers.results.findings.effects import clear_effects
from explainers.results.findings.importance import surely_helps
from explainers.results.shown import ShownResult
from explainers.stats.metrics import better_direction

#: The confidence level of every claim.
LEVEL = 0.95
#: How many of the leading inputs get a view, the methods that need neighbors, and interactions.
MAX_VIEWS, MAX_DETAILED, MAX_INTERACTING = 100, 15, 6
GRID_POINTS = 25
#: These causes of a slice's loss are the model's fault; the others may lie in the data.
FAULTS = ("bias", "overconfidence")
#: An input whose curve is plausible for a smaller share of the rows is tied to other inputs...
_TIED = 0.75
#: ...and below this share the curve is mostly about rows that cannot exist.
_UNTRUSTED = 0.5


class Evidence(Scope):
    """The results behind one report. Each is computed when first needed; None does not apply."""

    @cached_property
    def fairness(self) -> ShownResult | None:
        """The groups' rates."""
        protected, privileged = self.request.protected, self.request.privileged
        if protected is None:
            return None
        return self.shown(self.source.model_fairness(protected, privileged=privileged))

    @cached_property
    def performance(self) -> ShownResult | None:
        """The scores."""
        return self.shown(self.source.model_performance()) if self.is_scored else None

    @cached_property
    def leader(self) -> str:
        """The model that a sentence is about where it can name only one: the best."""
        # Scores on different rows do not rank models, and the last rows are usually the newest.
        if self.has_own_rows or self.performance is None:
            return self.labels[-1 if self.has_own_rows else 0]
        rows = headline(self.performance.table)
        scores = rows.groupby("label", sort=False)["value"].mean().dropna()
        scores *= better_direction(rows["metric"].iloc[0])
        return str(scores.idxmax()) if len(scores) else self.labels[0]

    def spokesman(self, rows: pd.DataFrame) -> str:
        """Return the best model if it has any of these rows, and else the model that has most."""
        if rows.empty or self.leader in set(rows["label"]):
            return self.leader
        return str(rows["label"].value_counts().idxmax())

    @cached_property
    def importance(self) -> ShownResult | None:
        """The permutation importance of every variable."""
        if not self.is_scored:
            return None
        return self.shown(self.source.model_parts(variables=self.request.variables))

    @cached_property
    def ranked(self) -> list[str]:
        """All variables, by a measure that is cheap: importance, or else their curves' spread."""
        if self.importance:
            sizes = relative_sizes(self.importance.table, "importance")
        elif len(self.variables) > MAX_DETAILED and (axes := self.axes(self.variables)):
            coarse = self.source.model_profile(
                variables=axes, grid_points=7, n_curves=0, n_rows=300
            )
            sizes = relative_sizes(curve_spreads(coarse.result), "spread")
        else:
            return self.variables
        return sorted(
            self.variables,
            key=lambda name: -max(sizes.get(x, -np.inf) for x in [name, *self.axes([name])]),
        )

    @cached_property
    def apc(self) -> ShownResult:
        """The average predictive comparisons of the leading variables."""
        is_all = self.request.variables is None and len(self.ranked) <= MAX_DETAILED
        variables = None if is_all else self.ranked[:MAX_DETAILED]
        result = self.source.model_profile("apc", variables=variables)
        tables = dict(self.shown(result).tables) | {"result": by_input(result.result)}
        return self.shown(type(result)(tables, result.info))

    @cached_property
    def inputs(self) -> list[str]:
        """The inputs that get a view, the leading ones first."""
        by_impact = [] if self.importance else self.apc.values("variable")
        return self.axes(list(dict.fromkeys([*by_impact, *self.ranked])))[:MAX_VIEWS]

    @cached_property
    def mattering(self) -> dict[str, list[str]]:
        """For each model, the variables that matter beyond chance, most important first."""
        found = {}
        for label, rows in (self.importance or self.apc).table.groupby("label", sort=False):
            parts = [part for _, part in rows.groupby("output", sort=False)]
            if self.importance:
                sure = pd.concat(part[surely_helps(part, LEVEL)] for part in parts)
            else:
                sure = pd.concat(clear_effects(part, LEVEL) for part in parts)
            sizes = relative_sizes(sure, "importance" if self.importance else "impact_absolute")
            found[str(label)] = list(sizes.index)
        return {label: found.get(label, []) for label in self.labels}

    @cached_property
    def leading(self) -> list[str]:
        """The variables that matter in some model, most important first."""
        sure = [name for names in self.mattering.values() for name in names]
        order = self.ranked if self.importance else self.apc.values("variable")
        return [name for name in order if name in sure]

    @cached_property
    def idle(self) -> list[str]:
        """The variables whose importance has an interval that reaches zero in every model."""
        if not self.importance:
            return []
        lowest = self.importance.table.groupby("variable", sort=False)["lower"].max()
        return list(lowest.index[lowest <= 0])

    @cached_property
    def partials(self) -> list[ShownResult]:
        """Partial dependence: of the leading inputs with its support, then of the others."""
        options: dict[str, Any] = {"grid_points": GRID_POINTS}
        options |= {} if self.style.curves or self.style.color_by is not None else {"n_curves": 0}
        parts = {True: self.inputs[:MAX_DETAILED], False: self.inputs[MAX_DETAILED:]}
        results = (
            self.source.model_profile(variables=names, support=support, **options)
            for support, names in parts.items()
            if names
        )
        return [self.shown(result, "curves", "color_by") for result in results]

    @cached_property
    def support(self) -> pd.Series:
        """For each leading input, the share of the rows behind its curve that are plausible."""
        if not self.partials:
            return pd.Series(dtype=float)
        table = self.partials[0].table
        sums = table.assign(support=table["support"] * table["share"]).groupby("variable")
        shares = sums["support"].sum(min_count=1) / sums["share"].sum()
        return shares.reindex(self.inputs[:MAX_DETAILED])

    @cached_property
    def tied(self) -> list[str]:
        """The leading inputs that the other inputs predict well."""
        return list(self.support.index[self.support < _TIED])

    @cached_property
    def untrusted(self) -> list[str]:
        """The inputs whose partial dependence mostly rests on rows that cannot exist."""
        return list(self.support.index[self.support < _UNTRUSTED])

    @cached_property
    def accumulated(self) -> ShownResult | None:
        """Accumulated effects of the tied inputs."""
        if not self.tied:
            return None
        return self._optional(
            "Accumulated effects",
            lambda: self.source.model_profile(
                "accumulated", variables=self.tied, grid_points=GRID_POINTS
            ),
        )

    @cached_property
    def conditional(self) -> ShownResult | None:
        """Conditional importance, where some inputs are tied."""
        return self._on_tied_inputs("Conditional importance", "conditional")

    @cached_property
    def hierarchy(self) -> ShownResult | None:
        """The importance of clusters of associated inputs, where some are tied."""
        return self._on_tied_inputs("The importance of groups of inputs", "hierarchy")

    def _on_tied_inputs(self, what: str, method: str) -> ShownResult | None:
        if not (self.importance and self.tied) or len(self.ranked) < 2:
            return None
        variables = self.ranked[:MAX_DETAILED]
        return self._optional(what, lambda: self.source.model_parts(method, variables=variables))

    @cached_property
    def interactions(self) -> ShownResult | None:
        """The strength of interactions."""
        if len(variables := self.leading[:MAX_INTERACTING]) < 2:
            return None
        return self._optional(
            "The strength of interactions",
            lambda: self.source.model_parts("interactions", variables=variables, n_rows=150),
        )

    @cached_property
    def regions(self) -> ShownResult | None:
        """The regions in which a leading input acts differently."""
        if len(self.variables) < 2 or not (axes := self.axes(self.leading[:MAX_INTERACTING])):
            return None
        options = {"variables": axes, "split_on": self.columns, "depth": 1}
        return self._optional("Regions", lambda: self.source.model_profile("regions", **options))

    @cached_property
    def split(self) -> pd.DataFrame:
        """The regions that were found, each with its ``partner`` input, the strongest first."""
        if not self.regions:
            return pd.DataFrame(columns=["label", "variable", "partner"])
        regions, conditions = self.regions.tables["regions"], self.regions.tables["conditions"]
        partners = dict(zip(conditions["rule"], conditions["variable"], strict=True))
        regions = regions[regions["rule"].isin(partners)]
        regions = regions.assign(partner=regions["rule"].map(partners))
        return regions.iloc[
            np.argsort(-(regions["spread"] ** 2) * regions["explained"], kind="stable")
        ]

    @property
    def _has_residuals(self) -> bool:
        return self.is_scored and not self.kinds & {"score", "label score", "ranking"}

    @cached_property
    def diagnostics(self) -> ShownResult | None:
        """What was observed against what is predicted, along each input."""
        if not (self._has_residuals and self.inputs):
            return None
        return self._optional(
            "Observed against predicted values",
            lambda: self.source.model_diagnostics(variables=self.inputs),
        )

    @cached_property
    def biased(self) -> pd.DataFrame:
        """Each bias that the diagnostics find: its ``label``, ``variable`` and ``text``."""
        if not self.diagnostics:
            return pd.DataFrame(columns=["label", "variable", "text"])
        return biases(self.diagnostics.table, LEVEL, self.diagnostics.style)

    @property
    def shift(self) -> pd.DataFrame | None:
        """How each input differs from the first set of rows, where there are several."""
        return self.diagnostics.tables.get("shift") if self.diagnostics else None

    @cached_property
    def slices(self) -> ShownResult | None:
        """The rows on which a model is weak."""
        return self._rules("Weak spots", "slices") if self._has_residuals else None

    @cached_property
    def worst_slice(self) -> pd.Series | None:
        """The best model's first slice, preferring one in which a model is at fault."""
        if not self.slices or (found := self.slices.table).empty:
            return None
        rows = faults if len(faults := found[found["cause"].isin(FAULTS)]) else found
        return rows[rows["label"] == self.spokesman(rows)].iloc[0]

    @cached_property
    def disagreement(self) -> ShownResult | None:
        """The rows on which the models differ."""
        applies = len(self.models) > 1 and not self.has_own_rows
        return self._rules("Disagreement", "disagreement") if applies else None

    def _rules(self, what: str, method: str) -> ShownResult | None:
        return self._optional(
            what, lambda: self.source.model_diagnostics(method, variables=self.columns)
        )
