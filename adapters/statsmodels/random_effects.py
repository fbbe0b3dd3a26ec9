"""A mixed model's predicted random effects, which statsmodels' own predict leaves out."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Context, Floats, Ints, UnreadableModel

from .covariates import Covariate, CovariateFinder, covariate_matrix, label_text
from .detached import without_formula
from .groups import group_column
from .normal_draws import normal_draws
from .training import fitted_rows


class RandomEffects:
    """Each group's effects. A group that the fit never saw gets none.

    Attributes
    ----------
    group : Hashable or None
        The column that holds the groups, unless there is only one.
    covariates : list of Covariate
        What each effect multiplies.
    columns, level_columns : list
        The raw columns that are read, and those of them that are categorical.
    """

    def __init__(self, fit: Any, context: Context) -> None:
        model, self._fit = fit.model, without_formula(fit)
        self.group = group_column(model, context)
        try:
            by_group = self._fit.random_effects
        except ValueError as error:
            raise ValueError(
                f"The fit has no random effects: {error} Fit it with fewer of them, or pass "
                "random_effects=False."
            ) from error
        table = pd.DataFrame({i: by_group[label] for i, label in enumerate(model.group_labels)}).T
        self._names = list(dict.fromkeys(name for row in by_group.values() for name in row.index))
        self._effects = np.vstack([table[self._names].fillna(0), np.zeros(len(self._names))])
        self._codes = {label_text(label): code for code, label in enumerate(model.group_labels)}
        finder = CovariateFinder(model, context)
        self.covariates = [
            finder.find(str(name), model.exog_re[:, at], "random effect")
            if at < model.k_re
            else _component(finder, name)
            for at, name in enumerate(self._names)
        ]
        groups = [] if self.group is None else [self.group]
        inputs = [name for covariate in self.covariates for name in covariate.columns]
        self.columns = list(dict.fromkeys([*groups, *inputs]))
        factors = (part for x in self.covariates for part, level in x.parts if level is not None)
        self.level_columns = [*groups, *(x for part in factors for x in part.label_columns)]
        if model.k_vc:
            self._require_fitted_values(fit)

    def _require_fitted_values(self, fit: Any) -> None:
        """Check the variance components, rebuilt from their names, against the fitted values."""
        rows, design = fitted_rows(fit.model), fit.model.exog
        if len(rows) and set(self.columns) - {self.group} <= set(rows):
            rows = rows.assign(**{} if self.group is None else {str(self.group): fit.model.groups})
            rebuilt = design @ np.asarray(fit.fe_params) + self.added(rows, design)
            if np.allclose(rebuilt, fit.fittedvalues, rtol=1e-7):
                return
        raise ValueError(
            "Cannot rebuild the variance components from data. Fit from a formula, with terms such "
            "as vc_formula={'batch': '0 + C(batch)'}, and leave its frame as it was."
        )

    def codes(self, frame: pd.DataFrame) -> Ints:
        """Return each row's group, or -1."""
        if self.group is None:
            return np.zeros(len(frame), dtype=int)
        codes, distinct = pd.factorize(frame[self.group])
        groups = [*(self._codes.get(label_text(x), -1) for x in distinct), -1]
        return np.asarray(np.take(groups, codes))

    def effects(self, frame: pd.DataFrame) -> Floats:
        """Return the effects of each row's group, with shape (n_rows, n_covariates)."""
        return np.asarray(self._effects[self.codes(frame)])

    def added(self, frame: pd.DataFrame, design: Floats) -> Floats:
        """Return what the random effects add to each row's prediction."""
        multipliers = covariate_matrix(self.covariates, frame, design)
        return np.asarray((self.effects(frame) * multipliers).sum(axis=1))

    def sources(self) -> list[Hashable | None]:
        """Return the raw column behind each column of `encode`."""
        if any(len(covariate.columns) > 1 for covariate in self.covariates):
            raise UnreadableModel("a random effect's term combines columns")
        read = (next(iter(covariate.columns), None) for covariate in self.covariates)
        return [*[self.group] * len(self.covariates), *read]

    def encode(self, frame: pd.DataFrame) -> Floats:
        """Return the effects, then those covariates that come from raw columns."""
        return np.hstack([self.effects(frame), covariate_matrix(self.covariates, frame, None)])

    def draws(self, shifts: Floats, rng: np.random.Generator, step: float) -> Floats:
        """Return the fitted effects, then a ``step`` toward each draw: (n_covariates, n_groups, n).

        A higher fixed effect leaves less for the random ones, so the two are not independent.
        """
        fit, model = self._fit, self._fit.model
        drawn = np.repeat(self._effects.T[:, :, None], 1 + len(shifts), axis=2)
        for group, label in enumerate(model.group_labels):
            covariance = np.asarray(fit.random_effects_cov[label])
            shrinkage = covariance @ (model._aex_r[group].T @ model.exog_li[group]) / fit.scale
            positions = [self._names.index(name) for name in fit.random_effects[label].index]
            noise = rng.permutation(normal_draws(covariance, len(shifts), rng))
            drawn[positions, group, 1:] += step * (noise - shifts @ shrinkage.T).T
        return drawn


def _component(finder: CovariateFinder, name: str) -> Covariate:
    """Read a variance component's effect, which is named like ``batch[C(batch)[2]]``."""
    try:
        return finder.term(name.partition("[")[2][:-1])
    except ValueError as error:
        raise ValueError(
            f"Cannot rebuild the random effect {name!r} from data. Fit from a formula, and make "
            "its term a column of data."
        ) from error
