"""What each kind of statsmodels fit predicts, and how its parameters give that."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import IDENTITY, LOG, LOGIT, SOFTMAX, Floats, Link, Outputs

from .detached import without_formula
from .left_side import response_names
from .training import formula_spec

_LINEAR = {"OLS", "WLS", "GLS", "GLSAR", "RLM", "MixedLM"}
_COUNTS = {"Poisson", "NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson"}
_SHARED_LINKS = {"identity": IDENTITY, "log": LOG, "logit": LOGIT}


def design_width(fit: Any) -> int:
    """Count the columns of the design matrix, also after ``remove_data()``."""
    model = fit.model
    if model.exog is not None:
        return int(model.exog.shape[1])
    stored = getattr(model, "k_exog", 0) or getattr(model, "k_fe", 0)
    return int(stored or len(fit.params) - getattr(model, "k_extra", 0))


@dataclass(frozen=True)
class Family:
    """A model whose prediction is a link of its design matrix times coefficients."""

    fit: Any
    outputs: Outputs
    fixed_link: Link | None

    def coefficients(self, params: Floats) -> Floats:
        """Pick the coefficients from flat parameters, with shape (n_design_columns, n_margins)."""
        width = design_width(self.fit)
        if np.ndim(self.fit.params) == 2:
            columns = params.reshape(width, -1, order="F")
            is_relative = self.fixed_link == SOFTMAX
            return np.column_stack([np.zeros(width), columns]) if is_relative else columns
        first = getattr(self.fit.model, "k_inflate", 0)
        return params[first : first + width, None]

    def link(self, params: Floats) -> Link:
        """Return the link, which in an ordered model depends on the thresholds."""
        if self.fixed_link is not None:
            return self.fixed_link
        thresholds = self.fit.model.transform_threshold_params(params)
        return Link("latent score", partial(_between_thresholds, self.fit.model.distr, thresholds))


def _between_thresholds(distribution: Any, thresholds: Floats, margins: Floats) -> Floats:
    return np.diff(np.asarray(distribution.cdf(thresholds - margins), dtype=float), axis=-1)


def family_of(fit: Any) -> Family | None:
    """Describe a fit, or return None for a kind of model whose structure is not known."""
    model, kind = fit.model, type(fit.model).__name__
    describe = partial(Family, without_formula(fit))
    if kind in _LINEAR:
        return describe(_numeric_outputs(model, "value"), IDENTITY)
    if kind == "QuantReg":
        return describe(replace(_numeric_outputs(model, "quantile"), quantiles=(fit.q,)), IDENTITY)
    if kind == "PHReg":
        return describe(Outputs("hazard", ("log hazard ratio",)), IDENTITY)
    if kind.removeprefix("ZeroInflated") in _COUNTS:
        return describe(_numeric_outputs(model, "count"), LOG)
    if kind == "BetaModel":
        return describe(_numeric_outputs(model, "proportion"), _link(model.link))
    if kind in ("Logit", "Probit"):
        return describe(_binary_outputs(model), _link(model.link))
    if kind == "MNLogit":
        return describe(Outputs("probability", _labels(model, model._ynames_map.values())), SOFTMAX)
    if kind == "OrderedModel":
        return describe(Outputs("probability", tuple(model.labels)), None)
    if kind not in ("GLM", "GEE", "GLMGam"):
        return None
    family, link = type(model.family).__name__, _link(model.family.link)
    if family == "Binomial":
        return describe(_binary_outputs(model), link)
    return describe(_numeric_outputs(model, "count" if family in _COUNTS else "value"), link)


def _link(link: Any) -> Link:
    name = type(link).__name__.lower()
    return _SHARED_LINKS.get(name) or Link(name, link.inverse)


def _numeric_outputs(model: Any, kind: Any) -> Outputs:
    is_named = isinstance(model.data.orig_endog, pd.Series | pd.DataFrame)
    names = response_names(model) if is_named or formula_spec(model) is not None else []
    return Outputs(kind, tuple(names) or None)


def _binary_outputs(model: Any) -> Outputs:
    names = response_names(model)
    if len(names) > 1 and all(str(name).endswith("]") for name in names):
        if len(names) != 2:
            raise ValueError(f"A binomial model needs two classes, but this one has {names}.")
        # A formula turns labels into two indicator columns, and the first counts as success.
        return Outputs("probability", _labels(model, names)[::-1])
    if len(names) > 1:
        is_named = _numeric_outputs(model, "proportion").names is not None
        return Outputs("proportion", (f"rate of {names[0]}",) if is_named else None)
    if model.endog is None or np.isin(model.endog, (0, 1)).all():
        return Outputs("probability", (0, 1))
    return _numeric_outputs(model, "proportion")


def _labels(model: Any, names: Any) -> tuple[Hashable, ...]:
    """Recover labels from the text that statsmodels keeps: ``Status[bad]``, ``bad``, ``2``."""
    labels: list[Hashable] = []
    for name in map(str, names):
        wrapped = re.fullmatch(r".*?\[(.*)\]", name) if formula_spec(model) is not None else None
        text = wrapped[1] if wrapped else name
        if re.fullmatch(r"-?(0|[1-9]\d*)(\.0)?", text):
            labels.append(int(float(text)))
        else:
            labels.append({"True": True, "False": False}.get(text, text))
    return tuple(labels)
