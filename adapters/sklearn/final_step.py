"""A single scikit-learn estimator: the default adapter for the last step of a pipeline."""

from functools import partial
from typing import Any

import numpy as np

from explainers.model import (
    IDENTITY,
    LOG,
    Container,
    Context,
    Floats,
    LinearTerms,
    Part,
    TreeEnsemble,
)

from ..additive import read_additive
from ..codebook import Codebook
from ..conventions import first_accepted, label_columns_of, prediction_method
from ..estimator import EstimatorAdapter, second_of_two
from ..tree_readers import sklearn as tree_reader
from .declarations import (
    declared_link,
    declared_outputs,
    declared_transform,
    is_linear,
    linear_terms,
    n_clusters,
)
from .fitted_input import FittedInput
from .members import FORESTS, family_of, members_of, precision_of


class FinalStep(EstimatorAdapter):
    """Explains probabilities where there are any, then a decision function, then predictions.

    Inside a wrapper, it gives instead the ``method`` that the wrapper calls.
    """

    name = "sklearn"

    def __init__(self, model: Any, context: Context, method: str | None = None) -> None:
        super().__init__(model, context)
        self._method, self._family = method or prediction_method(model), family_of(model)
        self._input = FittedInput(model, context)
        self.take_columns(context, self._input.names, self._input.count)
        self.codebook = Codebook(tree_reader.read_levels(model))
        self.link, self.outputs = declared_link(model), declared_outputs(model)
        self.target_transform = declared_transform(model, list(context.data))
        self._n_clusters = n_clusters(model) if self._method == "predict" else 0
        self.precision = precision_of(model)
        if method == "decision_function":
            self.link = IDENTITY
        elif self._family == "GradientBoostingClassifier" and model.loss == "exponential":
            self.margin_factor = 2.0
        # One-vs-one scores are hard to interpret, so this copy gives one score per class.
        shape = getattr(model, "decision_function_shape", None)
        self._was_one_vs_one = shape == "ovo" and method is None
        if self._was_one_vs_one:
            model.decision_function_shape = "ovr"
        if context.container.has_names:
            first_accepted(partial(self._try, option) for option in self._input.containers)

    def _try(self, container: Container) -> None:
        self._input.container = container
        self.predict(self._rows.iloc[:2].copy())

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return cls.comes_from(model, "sklearn")

    def own_predictions(self, model: Any, rows: Any) -> Any:
        if self._was_one_vs_one and self._method == "decision_function" and len(model.classes_) > 2:
            return None
        output = getattr(model, self._method)(rows)
        if self._n_clusters:
            return np.eye(self._n_clusters)[output]
        return np.array(output)[:, :, 1].T if np.ndim(output) == 3 else output

    def predict(self, frame: Any) -> Any:
        output = getattr(self.model, self._method)(self._input.convert(frame))
        if self._n_clusters:
            return output[:, None] == np.arange(self._n_clusters)
        is_probability = self.outputs.kind == "probability"
        return second_of_two(output) if is_probability else label_columns_of(output)

    def decide(self, frame: Any) -> Any:
        if not hasattr(self.model, "classes_"):
            return None
        decided = self.model.predict(self._input.convert(frame))
        return decided.toarray() if hasattr(decided, "toarray") else decided

    def raw_margin(self, rows: Any) -> Any:
        if hasattr(self.model, "decision_function"):
            return self.model.decision_function(self._input.convert(rows))
        if self.link == LOG and is_linear(self.model):
            terms = linear_terms(self.model)
            return self.encode(rows) @ terms.coefficients + terms.intercept
        return np.log(self.predict(rows)) if self.link == LOG else self.predict(rows)

    def decode(self, encoded: Floats) -> Any:
        has_frame = self.codebook.levels or self._input.names
        return self.codebook.decode(encoded, self.columns) if has_frame else encoded

    def form(self) -> LinearTerms | TreeEnsemble:
        if is_linear(self.model) and self.link is not None:
            return linear_terms(self.model)
        if self._family.startswith(FORESTS):
            return tree_reader.read_forest(self.model)
        if self._family.startswith("GradientBoosting"):
            return tree_reader.read_gradient_boosting(self.model, self.margin_factor)
        if self._family.startswith("HistGradientBoosting"):
            return tree_reader.read_histogram_boosting(self.model)
        return super().form()

    def composition(self) -> Part | None:
        method = self._method if self.link is None else "decision_function"
        if not members_of(self.model):
            return read_additive(self.model, method, self._rows, self._input.convert)
        from .parts import Parts
        from .pipeline import member_adapter
        from .wrappers import READERS

        if self._family not in READERS:
            return None
        parts = Parts(self._rows, self._input.container, member_adapter)
        return READERS[self._family](self.model, parts, method)
