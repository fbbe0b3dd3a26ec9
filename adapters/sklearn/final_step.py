"""A scikit-learn estimator on its own columns."""

from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Context, Floats, LinearTerms, Outputs, TreeEnsemble, to_array

from ..codebook import Codebook
from ..conventions import classes_of, prediction_method, predicts_as
from ..estimator import EstimatorAdapter, second_of_two
from ..tree_readers import sklearn as tree_reader

_FORESTS = ("DecisionTree", "ExtraTree", "RandomForest")


class FinalStep(EstimatorAdapter):
    """Explains probabilities where there are any, then a decision function, then predictions."""

    name = "sklearn"

    def __init__(self, model: Any, context: Context) -> None:
        super().__init__(model, context)
        self._method = prediction_method(model)
        self._input = FittedInput(model, context)
        self.take_columns(context, self._input.names, self._input.count)
        # A subclass that predicts in its own way has no structure that can be trusted.
        self._is_plain = predicts_as(model, "sklearn")
        own = (
            base.__name__ for base in type(model).__mro__ if base.__module__.startswith("sklearn.")
        )
        self._family = next(own) if self._is_plain else ""
        self.codebook = Codebook(tree_reader.read_levels(model))
        self.level_columns = [self.columns[position] for position in self.codebook.levels]
        loss = getattr(model, "loss", None)
        if self._family == "GradientBoostingClassifier" and loss == "exponential":
            self.margin_factor = 2.0
        if getattr(model, "decision_function_shape", None) == "ovo":
            model.decision_function_shape = "ovr"
        has_score = self._is_plain and hasattr(model, "decision_function")
        if has_score or self._is_linear or "GradientBoosting" in self._family:
            self.link = self.find_link()
        if classes := classes_of(model):
            self.outputs = Outputs(
                "probability" if self._method == "predict_proba" else "score", classes
            )
        else:
            is_count = loss == "poisson" or self._family == "PoissonRegressor"
            self.outputs = Outputs("count" if is_count else "value")

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return cls.comes_from(model, "sklearn")

    @property
    def _is_linear(self) -> bool:
        packages = ("sklearn.linear_model", "sklearn.discriminant_analysis")
        is_member = any(self.comes_from(self.model, package) for package in packages)
        return self._is_plain and is_member and hasattr(self.model, "coef_")

    def predict(self, frame: Any) -> Any:
        predictions = getattr(self.model, self._method)(self._input.convert(frame))
        return second_of_two(predictions) if self._method == "predict_proba" else predictions

    def raw_margin(self, rows: Any) -> Any:
        if hasattr(self.model, "decision_function"):
            return self.model.decision_function(self._input.convert(rows))
        if self._is_linear:
            terms = self._terms()
            return self.encode(rows) @ terms.coefficients + terms.intercept
        is_log = self.model.loss in ("poisson", "gamma")
        return np.log(self.predict(rows)) if is_log else self.predict(rows)

    def decode(self, encoded: Floats) -> Any:
        has_frame = self.codebook.levels or self._input.names
        return self.codebook.decode(encoded, self.columns) if has_frame else encoded

    def _terms(self) -> LinearTerms:
        weights = self.model.coef_
        coefficients = np.atleast_2d(
            weights.toarray() if hasattr(weights, "toarray") else weights
        ).T
        intercept = np.zeros(coefficients.shape[1]) + np.ravel(self.model.intercept_)
        return LinearTerms(intercept, coefficients, [(i,) for i in range(len(coefficients))])

    def form(self) -> LinearTerms | TreeEnsemble:
        if self._is_linear and self.link is not None:
            return self._terms()
        if self._family.startswith(_FORESTS):
            return tree_reader.read_forest(self.model)
        if self._family.startswith("GradientBoosting"):
            return tree_reader.read_gradient_boosting(self.model, self.margin_factor)
        if self._family.startswith("HistGradientBoosting"):
            return tree_reader.read_histogram_boosting(self.model)
        return super().form()


class FittedInput:
    """The container that an estimator was fitted on: any other draws a warning or an error."""

    def __init__(self, model: Any, context: Context) -> None:
        self.names = list(getattr(model, "feature_names_in_", []))
        self.count: int | None = getattr(model, "n_features_in_", None)
        self._container = context.container

    def convert(self, rows: Any) -> Any:
        """Convert a frame; anything else comes from the step before, and is right already."""
        if not isinstance(rows, pd.DataFrame) or self.names:
            return rows
        if self.count is None:
            return self._container.restore(rows)
        return to_array(rows) if isinstance(rows.columns[0], str) else rows
