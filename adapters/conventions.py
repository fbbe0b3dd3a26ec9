"""What libraries that follow scikit-learn's conventions have in common."""

import copy
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

from explainers.model import Adapter, warnings_ignored

Answer = TypeVar("Answer")

#: Larger arrays are not copied: they are training data, which a refit replaces but never edits.
_COPIED_CELLS = 2**20


def prediction_method(model: Any) -> str:
    """Name the method whose output is explained: never one that returns labels."""
    for method in ("predict_proba", "decision_function"):
        if hasattr(model, method):
            return method
    if not hasattr(model, "predict"):
        raise TypeError(
            f"{type(model).__name__} has no predict method. Pass the whole pipeline, "
            "ending in a model."
        )
    if hasattr(model, "classes_"):
        raise TypeError(
            f"{type(model).__name__} gives only predicted labels, which cannot be averaged. "
            "Fit it so that it gives probabilities, or pass a predict_function."
        )
    return "predict"


def classes_of(model: Any) -> tuple[Hashable, ...] | None:
    """Return a classifier's labels, in the order of its columns; None for several targets."""
    classes = getattr(model, "classes_", None)
    if classes is None or not len(classes) or isinstance(classes[0], np.ndarray | list):
        return None
    return tuple(classes)


def has_label_targets(model: Any) -> bool:
    """Tell whether a classifier has several targets, which must each be 0 or 1."""
    classes = getattr(model, "classes_", None)
    if classes is None or not len(classes) or classes_of(model):
        return False
    if not all(list(labels) == [0, 1] for labels in classes):
        raise TypeError(
            f"{type(model).__name__} classifies several targets at once, and not all into 0 and 1. "
            "Choose one with predict_function=lambda model, data: model.predict_proba(data)[0]."
        )
    return True


def label_columns_of(returned: Any) -> Any:
    """Turn a list with two probabilities for each label into a column for each."""
    is_by_label = isinstance(returned, list) and np.ndim(returned[0]) == 2
    return np.column_stack([pair[:, 1] for pair in returned]) if is_by_label else returned


def first_accepted(attempts: Iterable[Callable[[], Answer]]) -> Answer:
    """Return the result of the first attempt that succeeds, or raise the first one's error."""
    errors = []
    for attempt in attempts:
        try:
            return attempt()
        except Exception as error:
            errors.append(error)
    raise errors[0]


def predicts_as(model: Any, *packages: str) -> bool:
    """Tell whether a model predicts with a package's own code, and not a subclass's."""
    bases = type(model).__mro__
    methods = {"predict", "predict_proba", "decision_function"}
    owners = (base.__module__.partition(".")[0] for base in bases if methods & set(vars(base)))
    return next(owners, None) in packages


def not_fitted(model: Any) -> ValueError:
    """Build the error for a model that has not been fitted."""
    return ValueError(f"This {type(model).__name__} is not fitted. Call its fit method first.")


def snapshot(model: Any) -> Any:
    """Copy the parts of an estimator that a refit would change. Fitted trees are shared."""
    if isinstance(model, type):
        return model
    if Adapter.comes_from(model, "catboost"):
        copied = model.copy()
        # CatBoost's copy() loses this attribute, which wrappers read.
        copied._n_features_in = getattr(model, "n_features_in_", 0)
        return copied
    is_estimator = hasattr(model, "get_params") or type(model).__name__ == "_CalibratedClassifier"
    if is_estimator and hasattr(model, "__dict__"):
        # A deprecated class warns whenever an instance is created.
        with warnings_ignored():
            copied = copy.copy(model)
        vars(copied).update({name: snapshot(value) for name, value in vars(model).items()})
        return copied
    if type(model) in (list, tuple):
        return type(model)(map(snapshot, model))
    if isinstance(model, np.ndarray) and model.size <= _COPIED_CELLS:
        return model.copy(order="K")
    return model
