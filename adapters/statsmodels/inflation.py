"""The part of a zero-inflated model that gives the probability of a structural zero."""

from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Context, Floats

from .covariates import CovariateFinder, covariate_matrix


class Inflation:
    """The inflation part, whose coefficients come first among the fit's parameters.

    Attributes
    ----------
    columns : list
        The raw columns that it reads, beside those of the design.
    """

    def __init__(self, model: Any, context: Context) -> None:
        finder, names = CovariateFinder(model, context), model.model_infl.data.param_names
        self._covariates = [
            finder.find(str(name), values, "inflation term")
            for name, values in zip(names, model.exog_infl.T, strict=True)
        ]
        self.columns = list(dict.fromkeys(x for term in self._covariates for x in term.columns))
        self._is_probit = model.inflation == "probit"

    def matrix(self, frame: pd.DataFrame, design: Floats) -> Floats:
        """Return its own design matrix, given that of the counts."""
        return covariate_matrix(self._covariates, frame, design)

    def margins(self, frame: pd.DataFrame, design: Floats, params: Floats) -> Floats:
        """Return what it adds to the log of the mean under each row of ``params``."""
        from scipy.special import log_expit, log_ndtr

        scores = self.matrix(frame, design) @ params[:, : len(self._covariates)].T
        return np.asarray((log_ndtr if self._is_probit else log_expit)(-scores))
