"""Putting a fit's design, family and random effects together."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import (
    Adapter,
    Context,
    Encoding,
    Floats,
    LinearTerms,
    ParameterDraws,
    UnreadableModel,
)

from ..conventions import not_fitted
from .designs import design_for, formula_spec, multiply_out, plain_columns
from .families import Family, family_of
from .normal_draws import normal_draws
from .random_effects import RandomEffects


class StatsmodelsAdapter(Adapter):
    """Explains a fit by its raw variables. A kind of model that it does not know is only called."""

    name = "statsmodels"
    priority = -10

    def __init__(self, model: Any, context: Context) -> None:
        super().__init__(model, context)
        if not hasattr(model, "params"):
            raise not_fitted(model)
        self.label = type(model.model).__name__
        if getattr(model.model, "exog", None) is None or self.comes_from(
            model.model, "statsmodels.tsa"
        ):
            raise TypeError(
                f"{self.label} does not predict from rows alone. Pass a predict_function."
            )
        _require_offsets(model.model, context)
        self._design = design_for(model, context)
        self._random = RandomEffects(model, context) if self.label == "MixedLM" else None
        extra = self._random.columns if self._random else []
        self.columns = list(dict.fromkeys([*self._design.columns, *extra]))
        self.level_columns = [*self._design.level_columns(), *extra[:1]]
        self._params = np.array(model.params, dtype=float).ravel(order="F")
        self._known_family = family_of(model.model)
        if self._known_family:
            self.outputs, self.link = self._family.outputs, self._family.link(self._params)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return cls.comes_from(model, "statsmodels")

    @property
    def _family(self) -> Family:
        if self._known_family is None:
            raise UnreadableModel(f"{self.label} models are not read")
        return self._known_family

    def predict(self, frame: pd.DataFrame) -> Any:
        if self.link is not None:
            return self.link.inverse(self.margin(frame))
        is_formula = formula_spec(self.model) is not None
        return self.model.predict(
            plain_columns(frame) if is_formula else self._design.matrix(frame)
        )

    def margin(self, frame: pd.DataFrame) -> Floats:
        design = self._design.own_matrix(frame)
        margins = design @ self._family.coefficients(self._params)
        if self._random:
            added = self._random.effects(frame) * self._random.multipliers(frame, design)
            margins += added.sum(axis=1, keepdims=True)
        return margins

    def parameter_draws(self, count: int, rng: np.random.Generator) -> ParameterDraws | None:
        try:
            covariance = np.array(self.model.cov_params(), dtype=float)
        except (AttributeError, ValueError):
            # A penalized fit, or one whose Hessian could not be inverted, has none.
            return None
        size = self.model.model.k_fe if self._random else len(self._params)
        covariance = covariance[:size, :size]
        if self._known_family is None or not np.isfinite(covariance).all():
            return None
        shifts = normal_draws(covariance, count, rng)
        effects = self._random.draws(shifts, rng) if self._random else None
        return partial(self._predict_draws, self._params[:size] + shifts, effects)

    def _predict_draws(
        self,
        params: Floats,
        effects: Floats | None,
        frame: pd.DataFrame,
        offsets: Floats | None,
        on_link: bool,
    ) -> Floats:
        design, family = self._design.matrix(frame), self._family
        coefficients = np.hstack([family.coefficients(draw) for draw in params])
        margins = (design @ coefficients).reshape(len(frame), len(params), -1)
        if self._random and effects is not None:
            groups, multipliers = self._random.codes(frame), self._random.multipliers(frame, design)
            for effect, multiplier in zip(effects, multipliers.T, strict=True):
                margins[:, :, 0] += effect[groups] * multiplier[:, None]
        if offsets is not None:
            margins += offsets[:, None, None]
        if on_link:
            return margins
        if family.fixed_link is not None:
            return family.fixed_link.inverse(margins)
        drawn = [family.link(draw).inverse(margins[:, i]) for i, draw in enumerate(params)]
        return np.stack(drawn, axis=1)

    def encoding(self) -> Encoding:
        sources = self._design.sources()
        if self._random:
            covariates = self._random.covariates
            sources += [self._random.group] * len(covariates)
            sources += [covariate.column for covariate in covariates]
        return Encoding(sources, self._encode)

    def _encode(self, frame: pd.DataFrame) -> Floats:
        encoded = self._design.encode(frame)
        if self._random is None:
            return encoded
        return np.hstack([encoded, self._random.effects(frame), self._random.raw_parts(frame)])

    def evaluate(self, encoded: Floats) -> Floats:
        terms = self.form()
        return multiply_out(encoded, terms.factors) @ terms.coefficients

    def form(self) -> LinearTerms:
        coefficients, factors = self._family.coefficients(self._params), list(self._design.factors)
        covariates = self._random.covariates if self._random else []
        for effect, covariate in enumerate(covariates, start=len(self._design.sources())):
            column = covariate.design_column
            times = (effect + len(covariates),) if column is None else factors[column]
            factors.append((effect, *times))
        coefficients = np.vstack([coefficients, np.ones((len(covariates), coefficients.shape[1]))])
        return LinearTerms(np.zeros(coefficients.shape[1]), coefficients, factors)


def _require_offsets(model: Any, context: Context) -> None:
    """Statsmodels drops an exposure or offset on new data, which silently changes the quantity."""
    fitted = [name for name in ("exposure", "offset") if np.any(getattr(model, name, None))]
    if len(fitted) > context.n_offsets:
        neutral = {"exposure": "exposure=1 for a rate", "offset": "offset=0 to leave it out"}
        fixes = "; and ".join(f"{name}='its column', or {neutral[name]}" for name in fitted)
        raise ValueError(f"The model was fitted with an {' and an '.join(fitted)}. Pass {fixes}.")
