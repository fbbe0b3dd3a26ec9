"""Putting a fit's design, family and random effects together."""

from collections.abc import Sequence
from dataclasses import replace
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
from .covariates import covariate_matrix
from .designs import design_for, multiply_out
from .detached import without_formula
from .distribution import distribution_of, weights_are_counts
from .families import Family, design_width, family_of
from .groups import unused_group
from .inflation import Inflation
from .influences import Influences, influences_of, joint_covariance
from .left_side import target_transform
from .normal_draws import DELTA_STEP, linearized, normal_draws
from .random_effects import RandomEffects

#: Models in these modules predict a time series, or need more than one row's values.
_NOT_BY_ROW = (
    "tsa",
    "regression.recursive_ls",
    "regression.rolling",
    "discrete.conditional_models",
)
#: The own ``predict`` of models in these modules uses the fixed effects alone.
_MIXED = ("regression.mixed_linear_model", "genmod.bayes_mixed_glm")


class StatsmodelsAdapter(Adapter):
    """Explains a fit by its raw variables. An unknown kind of model is a black box."""

    name = "statsmodels"
    priority = -10

    def __init__(self, model: Any, context: Context) -> None:
        super().__init__(model, context)
        if not hasattr(model, "params") or not hasattr(model, "model"):
            raise not_fitted(model)
        fit, model = model, model.model
        self.label = type(model).__name__
        is_by_row = not any(self.comes_from(model, f"statsmodels.{part}") for part in _NOT_BY_ROW)
        if not is_by_row or not hasattr(model, "data"):
            raise TypeError(
                f"{self.label} does not predict from rows alone. Pass a predict_function."
            )
        _require_offsets(model, context)
        self.model = without_formula(fit)
        self._is_mixed = self.label == "MixedLM"
        adds_effects = self._is_mixed and context.random_effects
        self._random = RandomEffects(fit, context) if adds_effects else None
        has_effects = any(self.comes_from(model, f"statsmodels.{part}") for part in _MIXED)
        self.is_population_level = has_effects and not adds_effects
        self._inflation = Inflation(model, context) if hasattr(model, "k_inflate") else None
        extra = [name for part in (self._random, self._inflation) if part for name in part.columns]
        reserved = unused_group(model, context) if self._is_mixed and not adds_effects else extra
        self._design = design_for(model, design_width(fit), context, reserved)
        self.columns = list(dict.fromkeys([*self._design.columns, *extra]))
        self.require_columns()
        grouping = self._random.level_columns if self._random else []
        self.level_columns = [*self._design.level_columns, *grouping]
        self._params = np.array(fit.params, dtype=float).ravel(order="F")
        self._known_family = family_of(fit)
        if self._known_family:
            self.outputs, self._link = self._family.outputs, self._family.link(self._params)
            # A zero-inflated model has no link scale, except to add an exposure to its log mean.
            self.link = None if self._inflation and not context.n_offsets else self._link
            names = self.outputs.names or ()
            if self.outputs.kind != "hazard" and (len(names) == 1 or names == (0, 1)):
                name = names[0] if len(names) == 1 else model.endog_names
                self.target_transform = target_transform(model, str(name))
        self.outputs = replace(self.outputs, family=distribution_of(fit))
        self.weights_are_counts = weights_are_counts(model)
        if getattr(fit, "use_t", False):
            freedom = getattr(fit, "df_resid_inference", getattr(fit, "df_resid", np.inf))
            self.degrees_of_freedom = float(freedom)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return cls.comes_from(model, "statsmodels")

    @property
    def _family(self) -> Family:
        if self._known_family is None:
            raise UnreadableModel(f"{self.label} models are not read")
        return self._known_family

    def own_predictions(self, model: Any, rows: Any) -> Any:
        if not isinstance(rows, pd.DataFrame):
            raise TypeError("statsmodels takes named columns only from pandas.")
        arguments = self._design.arguments(rows)
        if self.comes_from(model, "statsmodels.genmod.bayes_mixed_glm"):
            # Its own method does not apply the formula.
            arguments = {"exog": self._design.matrix(rows)}
        # The fit's predict cannot build these two parts. Both were checked on the training rows.
        if self._inflation:
            arguments["exog_infl"] = self._inflation.matrix(rows, self._design.matrix(rows))
        added = self._random.added(rows, self._design.matrix(rows)) if self._random else 0
        output = model.predict(**arguments)
        return np.asarray(getattr(output, "predicted_values", output)) + added

    def predict(self, frame: pd.DataFrame) -> Any:
        if self._known_family is None:
            return self.model.model.predict(self.model.params, self._design.matrix(frame))
        return self._link.inverse(self.margin(frame))

    def margin(self, frame: pd.DataFrame) -> Floats:
        design = self._design.matrix(frame)
        margins = design @ self._family.coefficients(self._params)
        if self._random:
            margins += self._random.added(frame, design)[:, None]
        if self._inflation:
            margins += self._inflation.margins(frame, design, self._params[None])
        return margins

    def parameter_draws(self, count: int, rng: np.random.Generator) -> ParameterDraws | None:
        if (covariance := self._covariance()) is None:
            return None
        return self._draws_at(normal_draws(covariance, count, rng), rng)

    def paired_draws(
        self, others: Sequence[Adapter], count: int, rng: np.random.Generator
    ) -> tuple[int, dict[int, ParameterDraws]]:
        fits = {i: x for i, x in enumerate([self, *others]) if isinstance(x, StatsmodelsAdapter)}
        paired: dict[int, Influences] = {}
        for i, fit in fits.items() if len(fits) > 1 else ():
            own = fit._influences() if i == 0 or paired else None
            if own is not None and all(map(own.shares_units_with, paired.values())):
                paired[i] = own
        if len(paired) < 2:
            return count, {}
        ends = np.cumsum([len(own.covariance) for own in paired.values()])
        # Two draws for each parameter keep the covariances exact.
        count = int(np.clip(2 * ends[-1], count, count * len(paired)))
        shifts = normal_draws(joint_covariance(list(paired.values())), count, rng)
        by_fit = zip(paired, np.split(shifts, ends[:-1], axis=1), strict=True)
        return count, {i: fits[i]._draws_at(own, rng) for i, own in by_fit}

    def _influences(self) -> Influences | None:
        covariance = None if self._is_mixed else self._covariance()
        return None if covariance is None else influences_of(self.model, covariance)

    def _covariance(self) -> Floats | None:
        try:
            covariance = np.array(self.model.cov_params(), dtype=float)
        except (AttributeError, ValueError, TypeError):
            # There is none for a penalized fit, a singular Hessian, or some whose data is removed.
            return None
        size = self.model.model.k_fe if self._is_mixed else len(self._params)
        covariance = covariance[:size, :size]
        is_complete = covariance.shape == (size, size) and np.isfinite(covariance).all()
        return covariance if self._known_family is not None and is_complete else None

    def _draws_at(self, shifts: Floats, rng: np.random.Generator) -> ParameterDraws:
        size = shifts.shape[1]
        effects = self._random.draws(shifts, rng, DELTA_STEP) if self._random else None
        params = self._params[:size] + DELTA_STEP * np.vstack([np.zeros(size), shifts])
        return partial(linearized, partial(self._predict_draws, params, effects))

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
            groups = self._random.codes(frame)
            multipliers = covariate_matrix(self._random.covariates, frame, design)
            for effect, multiplier in zip(effects, multipliers.T, strict=True):
                margins[:, :, 0] += effect[groups] * multiplier[:, None]
        if self._inflation:
            margins[:, :, 0] += self._inflation.margins(frame, design, params)
        if offsets is not None:
            margins += offsets[:, None, None]
        if on_link:
            return margins
        if family.fixed_link is not None:
            return family.fixed_link.inverse(margins)
        drawn = [family.link(draw).inverse(margins[:, i]) for i, draw in enumerate(params)]
        return np.stack(drawn, axis=1)

    def encoding(self) -> Encoding:
        if self._inflation:
            raise UnreadableModel("a zero-inflated mean is not a sum of terms")
        random = self._random.sources() if self._random else []
        return Encoding([*self._design.sources(), *random], self._encode)

    def _encode(self, frame: pd.DataFrame) -> Floats:
        encoded = self._design.encode(frame)
        return np.hstack([encoded, self._random.encode(frame)]) if self._random else encoded

    def evaluate(self, encoded: Floats) -> Floats:
        terms = self.form()
        return multiply_out(encoded, terms.factors) @ terms.coefficients

    def form(self) -> LinearTerms:
        coefficients, factors = (
            self._family.coefficients(self._params),
            list(self._design.products()),
        )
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
    for column in context.offset_columns if len(fitted) == context.n_offsets == 1 else ():
        # statsmodels stores both on the log scale, while this package logs only an exposure.
        stored, is_exposure = getattr(model, fitted[0]), column == context.exposure_column
        values = context.data[column].to_numpy(dtype=float, na_value=np.nan)
        mistaken = np.asarray(stored if is_exposure else np.exp(stored), dtype=np.float32)
        may_be_swapped = is_exposure != (fitted[0] == "exposure") and np.ptp(mistaken)
        if may_be_swapped and np.isin(values.astype(np.float32), mistaken).mean() > 0.9:
            raise ValueError(
                f"{column!r} holds the fit's {'offset' if is_exposure else 'exposure'}. Pass it as "
                f"{'offset' if is_exposure else 'exposure'}={column!r}; only an exposure is logged."
            )
