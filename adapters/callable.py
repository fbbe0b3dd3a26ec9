"""Adapters for a bare function, and for any object with a predict method."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Adapter, Container, Context, Outputs

from .conventions import classes_of, prediction_method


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
        # A bound method, such as model.predict_proba, knows what its model knows.
        self._owner = getattr(model, "__self__", model)
        returned = self._settle_input(context)
        if isinstance(returned, pd.DataFrame) and returned.shape[1] > 1:
            self.outputs = Outputs(names=tuple(returned.columns))
        elif (
            hasattr(self._owner, "predict_proba")
            and np.ndim(getattr(self._owner, "classes_", [[]])[0]) == 0
        ):
            self.outputs = self._match_classes(returned, context)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return callable(model)

    def _function_of(self, model: Any, context: Context) -> Callable[[Any], Any]:
        if context.predict_function is not None:
            return partial(context.predict_function, model)
        if not callable(model):
            raise TypeError(f"A {type(model).__name__} is not callable. Leave out adapter=.")
        function: Callable[[Any], Any] = model
        return function

    def _settle_input(self, context: Context) -> Any:
        """Find the columns and container that the function takes, and return its answer."""
        every, named = (
            context.columns_by_position(),
            list(getattr(self._owner, "feature_names_in_", [])),
        )
        layouts: list[list[Hashable]] = [every]
        if named and set(named) <= set(context.data):
            layouts = [named] if set(named) == set(every) else [every, named]
        others = Container("pandas"), Container("numpy"), Container("polars")
        errors = []
        for container in (context.container, *others):
            for columns in layouts:
                self.columns, self._container = columns, container
                try:
                    return self.predict(context.data[columns].copy())
                except Exception as error:
                    errors.append(error)
        if isinstance(errors[0], KeyError):
            raise ValueError(f"The model asks for {errors[0]}, which data lacks.") from errors[0]
        errors[0].add_note("The model raised this when it was first tried on rows of data.")
        raise errors[0]

    def _match_classes(self, returned: Any, context: Context) -> Outputs:
        """Name the classes where the function returns the model's own probabilities."""
        rows = self._container.restore(context.data[list(self.columns)].copy())
        classes = classes_of(self._owner) or ()
        try:
            own, given = np.asarray(self._owner.predict_proba(rows)), np.asarray(returned, float)
        except Exception:
            # The function prepares the rows itself, so there is nothing to compare with.
            return Outputs()
        if given.shape == own.shape and np.allclose(given, own):
            return Outputs("probability", classes)
        for position in (0, 1) if len(classes) == 2 and given.size == len(own) else ():
            if np.allclose(given.ravel(), own[:, position]):
                return Outputs("probability", (classes[1 - position], classes[position]))
        return Outputs()

    def predict(self, frame: pd.DataFrame) -> Any:
        return self._function(self._container.restore(frame))


class GenericAdapter(CallableAdapter):
    """Any object with ``predict_proba``, ``decision_function`` or ``predict``."""

    name = "generic"
    priority = -30

    def __init__(self, model: Any, context: Context) -> None:
        super().__init__(model, context)
        method = prediction_method(model)
        if method != "predict":
            kind: Any = "probability" if method == "predict_proba" else "score"
            self.outputs = Outputs(kind, classes_of(model) or self.outputs.names)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return hasattr(model, "predict") or hasattr(model, "predict_proba")

    def _function_of(self, model: Any, context: Context) -> Callable[[Any], Any]:
        method: Callable[[Any], Any] = getattr(model, prediction_method(model))
        return method
