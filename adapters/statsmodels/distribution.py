"""The distribution that a statsmodels fit assumes for its response."""

from typing import Any

import numpy as np

from explainers.model import Family

from ..conventions import predicts_as
from ..distributions import GAMMA, INVERSE_GAUSSIAN, POISSON, negative_binomial, tweedie

_WITHOUT_PARAMETERS = {"Poisson": POISSON, "Gamma": GAMMA, "InverseGaussian": INVERSE_GAUSSIAN}


def distribution_of(fit: Any) -> Family | None:
    """Return the fit's family, or None for the normal and those that `Family` cannot express."""
    model = fit.model
    if not predicts_as(model, "statsmodels"):
        return None
    if hasattr(model, "family"):
        return _glm_family(model.family)
    # A penalized model is a subclass. Zero-inflated, truncated and hurdle models are not.
    kinds = {base.__name__ for base in type(model).__mro__}
    method = model.loglike_method if "NegativeBinomial" in kinds else None
    if method == "geometric":
        return negative_binomial(1.0)
    if method == "nb2" or ("NegativeBinomialP" in kinds and model.parameterization == 2):
        return negative_binomial(np.asarray(fit.params)[-1])
    return POISSON if "Poisson" in kinds else None


def weights_are_counts(model: Any) -> bool | None:
    """Tell which kind of weights a GLM or WLS model has; None if it has neither."""
    precisions = (
        model.weights if type(model).__name__ == "WLS" else getattr(model, "var_weights", 1)
    )
    for weights, are_counts in ((precisions, False), (getattr(model, "freq_weights", 1), True)):
        if weights is not None and np.ptp(weights):
            return are_counts
    return None


def _glm_family(family: Any) -> Family | None:
    name = type(family).__name__
    if name == "Tweedie":
        return tweedie(family.var_power)
    if name == "NegativeBinomial":
        return negative_binomial(family.alpha)
    return _WITHOUT_PARAMETERS.get(name)
