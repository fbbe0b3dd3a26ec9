"""What each kind of statsmodels fit predicts, and how its parameters give that."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import IDENTITY, LOG, LOGIT, SOFTMAX, Floats, Link, Outputs

_LINEAR = {"OLS", "WLS", "GLS", "GLSAR", "RLM", "QuantReg", "MixedLM"}
_COUNTS = {"Poisson", "NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson"}
_SHARED_LINKS = {"identity": IDENTITY, "log": LOG, "logit": LOGIT}


@dataclass(frozen=True)
class Family:
    """A model whose prediction is a link of its design matrix times coefficients."""

    model: Any
    outputs: Outputs
    fixed_link: Link | None

    def coefficients(self, params: Floats) -> Floats:
        """Pick the coefficients from flat parameters, with shape (n_design_columns, n_margins)."""
        width = self.model.exog.shape[1]
        if self.fixed_link == SOFTMAX:
            return np.column_stack([np.zeros(width), params.reshape(width, -1, order="F")])
        return params[:width, None]

    def link(self, params: Floats) -> Link:
        """Return the link, which in an ordered model depends on the thresholds."""
        if self.fixed_link is not None:
            return self.fixed_link
        thresholds = self.model.transform_threshold_params(params)
        return Link("latent score", partial(_between_thresholds, self.model.distr, thresholds))


def _between_thresholds(distribution: Any, thresholds: Floats, margins: Floats) -> Floats:
    return np.diff(np.asarray(distribution.cdf(thresholds - margins), dtype=float), axis=-1)


def family_of(model: Any) -> Family | None:
    """Describe a model, or return None for a kind that only its own predict method knows."""
    kind = type(model).__name__
    if kind in _LINEAR:
        return Family(model, _number(model, "value"), IDENTITY)
    if kind in _COUNTS:
        return Family(model, _number(model, "count"), LOG)
    if kind in ("Logit", "Probit"):
        return Family(model, _binary(model), _link(model.link))
    if kind == "MNLogit":
        return Family(
            model, Outputs("probability", _labels(model, model._ynames_map.values())), SOFTMAX
        )
    if kind == "OrderedModel":
        return Family(model, Outputs("probability", tuple(model.labels)), None)
    if kind not in ("GLM", "GEE"):
        return None
    family = type(model.family).__name__
    is_count = family in ("Poisson", "NegativeBinomial")
    number = _number(model, "count" if is_count else "value")
    return Family(
        model, _binary(model) if family == "Binomial" else number, _link(model.family.link)
    )


def _link(link: Any) -> Link:
    name = type(link).__name__.lower()
    return _SHARED_LINKS.get(name) or Link(name, link.inverse)


def _number(model: Any, kind: Any) -> Outputs:
    is_named = isinstance(model.data.orig_endog, pd.Series | pd.DataFrame)
    name = model.endog_names
    return Outputs(kind, (name if isinstance(name, str) else name[0],) if is_named else None)


def _binary(model: Any) -> Outputs:
    names = model.endog_names
    if not isinstance(names, str) and all(name.endswith("]") for name in names):
        if len(names) != 2:
            raise ValueError(f"A binomial model needs two classes, but this one has {names}.")
        # A formula spreads labels over two columns, and the first counts as success.
        return Outputs("probability", _labels(model, names)[::-1])
    if isinstance(names, str) and np.isin(model.endog, (0, 1)).all():
        return Outputs("probability", (0, 1))
    return _number(model, "value")


def _labels(model: Any, names: Any) -> tuple[Hashable, ...]:
    """Recover labels from the text that statsmodels keeps: ``Status[bad]``, ``bad``, ``2``."""
    labels: list[Hashable] = []
    for name in map(str, names):
        wrapped = re.fullmatch(r".*?\[(.*)\]", name) if hasattr(model, "formula") else None
        text = wrapped[1] if wrapped else name
        if re.fullmatch(r"-?(0|[1-9]\d*)(\.0)?", text):
            labels.append(int(float(text)))
        else:
            labels.append({"True": True, "False": False}.get(text, text))
    return tuple(labels)
