"""A mixed model's predicted random effects, which statsmodels' own predict leaves out."""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainers.model import Context, Floats, Ints

from ..codebook import Codebook
from .normal_draws import normal_draws


class _Covariate(NamedTuple):
    """What a random effect multiplies: a design column, a raw column, one of its levels, or 1."""

    design_column: int | None = None
    column: Hashable | None = None
    level: str | None = None


class RandomEffects:
    """Each group's effects. A group that the fit never saw gets none.

    Attributes
    ----------
    group : Hashable
        The column that holds the groups.
    covariates : list
    columns : list
        The raw columns that are read.
    """

    def __init__(self, fit: Any, context: Context) -> None:
        self._fit = fit
        model = fit.model
        self.group = _group_column(model, context)
        by_group = fit.random_effects
        table = pd.DataFrame({label: by_group[label] for label in model.group_labels}).T
        self._names = list(dict.fromkeys(name for own in by_group.values() for name in own.index))
        self._effects = np.vstack([table[self._names].fillna(0), np.zeros(len(self._names))])
        self._codebook = Codebook({0: list(model.group_labels)})
        self.covariates = [
            _covariate(model, position, name, context) for position, name in enumerate(self._names)
        ]
        read = (covariate.column for covariate in self.covariates if covariate.column is not None)
        self.columns = list(dict.fromkeys([self.group, *read]))

    def codes(self, frame: pd.DataFrame) -> Ints:
        """Return each row's group, or -1."""
        return np.nan_to_num(self._codebook.codes(0, frame[self.group]), nan=-1).astype(int)

    def effects(self, frame: pd.DataFrame) -> Floats:
        """Return the effects of each row's group, with shape (n_rows, n_covariates)."""
        return np.asarray(self._effects[self.codes(frame)])

    def raw_parts(self, frame: pd.DataFrame) -> Floats:
        """Return the covariates that come from raw columns, and 1 for the others."""
        parts = np.ones((len(frame), len(self.covariates)))
        for position, (_, column, level) in enumerate(self.covariates):
            if column is not None:
                values = frame[column]
                parts[:, position] = values if level is None else values.astype(str) == level
        return parts

    def multipliers(self, frame: pd.DataFrame, design: Floats) -> Floats:
        """Return what each effect multiplies, with shape (n_rows, n_covariates)."""
        parts = self.raw_parts(frame)
        for position, covariate in enumerate(self.covariates):
            if covariate.design_column is not None:
                parts[:, position] = design[:, covariate.design_column]
        return parts

    def draws(self, shifts: Floats, rng: np.random.Generator) -> Floats:
        """Draw the effects, given the fixed ones' shifts, as (n_covariates, n_groups, n_draws).

        A higher fixed effect leaves less for the random ones, so the two are not independent.
        """
        fit, model = self._fit, self._fit.model
        drawn = np.repeat(self._effects.T[:, :, None], len(shifts), axis=2)
        for group, label in enumerate(model.group_labels):
            covariance = np.asarray(fit.random_effects_cov[label])
            pull = covariance @ (model._aex_r[group].T @ model.exog_li[group]) / fit.scale
            own = [self._names.index(name) for name in fit.random_effects[label].index]
            noise = rng.permutation(normal_draws(covariance, len(shifts), rng))
            drawn[own, group] += (noise - shifts @ pull.T).T
        return drawn


def _training_columns(model: Any) -> pd.DataFrame:
    """Return the raw columns of the rows that were fitted, where a formula kept them."""
    frame = pd.DataFrame(getattr(model.data, "frame", None))
    return frame if len(frame) == len(model.groups) else frame.iloc[:0, :0]


def _group_column(model: Any, context: Context) -> Hashable:
    training, data = _training_columns(model), context.data
    found = [name for name in training if (training[name].to_numpy() == model.groups).all()]
    found = found or [name for name in data if data[name].isin(model.group_labels).all()]
    found = [name for name in found if name in data] or found
    found = [name for name in found if name in model.data.exog_re_names] or found
    if len(found) != 1:
        raise ValueError(
            "Cannot tell which column of data holds the mixed model's groups. Include it, and fit "
            "from a formula with groups='its name'."
        )
    return found[0]  # type: ignore[no-any-return]


def _covariate(model: Any, position: int, name: str, context: Context) -> _Covariate:
    if position < model.k_re:
        values = model.exog_re[:, position]
        if (values == 1).all():
            return _Covariate()
        if len(same := np.flatnonzero((model.exog == values[:, None]).all(axis=0))):
            return _Covariate(design_column=int(same[0]))
        term = name
    else:
        # A variance component's effects are named like "batch[C(batch)[2]]".
        term = name.partition("[")[2][:-1]
    if term == "Intercept":
        return _Covariate()
    parts = re.fullmatch(r"(?:C\((\w+)\)|(\w+))(?:\[(?:T\.)?(.*)\])?", term)
    if parts is None or (parts[1] or parts[2]) not in context.data:
        raise ValueError(
            f"Cannot rebuild the random effect {name!r} from data. Make its term a column of "
            "data, or a fixed effect too."
        )
    return _Covariate(column=parts[1] or parts[2], level=parts[3])
