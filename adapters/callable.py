"""Adapters for a bare function, and for any object with a predict method."""

import copy
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Adapter, Container, Context, Outputs, Part

from .additive import read_additive
from .conventions import (
    classes_of,
    first_accepted,
    has_label_targets,
    label_columns_of,
    prediction_method,
    predicts_as,
)


class CallableAdapter(Adapter):
    """A function of the data, or the user's ``predict_function``.

    The function gets the container that the data came in. If it fails on that, it gets the first
    of pandas, numpy and polars that it takes.
    """

    name = "callable"
    priority = -40

    def __init__(self, model: Any, context: Context) -> None:
        super().__init__(model, context)
        self._function = self._function_of(model, context)
        name = getattr(model, "__name__", self.label)
        self.label = "model" if name == "<lambda>" else name
        # A bound method, such as model.predict_proba, gives access to its model's attributes.
        self._owner = getattr(model, "__self__", model)
        returned = self._find_input_format(context)
        if isinstance(returned, pd.DataFrame) and returned.shape[1] > 1:
            self.outputs = Outputs(names=tuple(returned.columns))
        elif hasattr(self._owner, "predict_proba") and classes_of(self._owner):
            self.outputs = self._match_classes(returned, context)
        is_method = self._owner is not model and context.predict_function is None
        if is_method and self.comes_from(self._owner, "sklearn"):
            from .sklearn.labels import label_columns

            self.level_columns = label_columns(self._owner, context.data[list(self.columns)])

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return callable(model)

    def _function_of(self, model: Any, context: Context) -> Any:
        if context.predict_function is not None:
            return partial(context.predict_function, model)
        if not callable(model):
            raise TypeError(f"A {type(model).__name__} is not callable. Leave out adapter=.")
        return model

    def _find_input_format(self, context: Context) -> Any:
        """Find the columns and container that the function takes, and return its output."""
        all_columns = context.columns_by_position()
        fitted_columns = list(getattr(self._owner, "feature_names_in_", []))
        layouts: list[list[Hashable]] = [all_columns]
        if fitted_columns and set(fitted_columns) <= set(context.data):
            layouts = (
                [fitted_columns]
                if set(fitted_columns) == set(all_columns)
                else [all_columns, fitted_columns]
            )

        def attempt(container: Container, columns: list[Hashable]) -> Any:
            self.columns, self._container = columns, container
            return self.predict(context.data[columns].copy())

        original = context.container
        containers = [original, *map(original.converted, ("pandas", "numpy", "polars"))]
        try:
            return first_accepted(partial(attempt, c, cs) for c in containers for cs in layouts)
        except KeyError as error:
            raise ValueError(f"The model asks for {error}, which data lacks.") from error
        except Exception as error:
            error.add_note("The model raised this when it was first tried on rows of data.")
            raise

    def _match_classes(self, returned: Any, context: Context) -> Outputs:
        """Name the classes where the function returns the model's own probabilities."""
        rows = self._container.restore(context.data[list(self.columns)].copy())
        classes = classes_of(self._owner) or ()
        try:
            expected, actual = (
                np.asarray(self._owner.predict_proba(rows)),
                np.asarray(returned, float),
            )
        except Exception:
            # The function prepares the rows itself, so there is nothing to compare with.
            return Outputs()
        if actual.shape == expected.shape and np.allclose(actual, expected):
            return Outputs("probability", classes)
        for position in (0, 1) if len(classes) == 2 and actual.size == len(expected) else ():
            if np.allclose(actual.ravel(), expected[:, position]):
                return Outputs("probability", (classes[1 - position], classes[position]))
        return Outputs()

    def predict(self, frame: pd.DataFrame) -> Any:
        return label_columns_of(self._function(self._container.restore(frame, is_private=True)))

    def own_predictions(self, model: Any, rows: Any) -> Any:
        return label_columns_of(self._function(rows))

    def decide(self, frame: pd.DataFrame) -> Any:
        is_classifier = self.outputs.kind != "unknown" and hasattr(self._owner, "classes_")
        if is_classifier and hasattr(self._owner, "predict"):
            return self._owner.predict(self._container.restore(frame))
        return None


class GenericAdapter(CallableAdapter):
    """Any object with ``predict_proba``, ``decision_function`` or ``predict``."""

    name = "generic"
    priority = -30

    def __init__(self, model: Any, context: Context) -> None:
        # Its terms are read later and then kept, so a refit must not reach them.
        is_gam = predicts_as(model, "pygam")
        super().__init__(copy.deepcopy(model) if is_gam else model, context)
        method = prediction_method(model)
        self._example = context.data[list(self.columns)].iloc[:2].copy() if is_gam else None
        if method != "predict":
            kind: Any = "probability" if method == "predict_proba" else "score"
            kind = f"label {kind}" if has_label_targets(model) else kind
            self.outputs = Outputs(kind, classes_of(model) or self.outputs.names)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return hasattr(model, "predict") or hasattr(model, "predict_proba")

    def _function_of(self, model: Any, context: Context) -> Any:
        return getattr(model, prediction_method(model))

    def composition(self) -> Part | None:
        if self._example is None:
            return None
        method = prediction_method(self.model)
        return read_additive(self.model, method, self._example, self._container.restore)
