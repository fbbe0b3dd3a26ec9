"""Looking inside pipelines, searches, wrappers and ensembles."""

from typing import Any

import numpy as np

from ..catboost import CatBoostAdapter
from ..conventions import predicts_as
from ..estimator import BoosterAdapter
from ..lightgbm import LightGBMAdapter
from ..xgboost import XGBoostAdapter

#: Wrappers that hand their columns to fitted models, and the attribute that holds those.
_MEMBERS = {
    "TransformedTargetRegressor": "regressor_",
    "CalibratedClassifierCV": "calibrated_classifiers_",
    "_CalibratedClassifier": "estimator",
    **dict.fromkeys(("FixedThresholdClassifier", "TunedThresholdClassifierCV"), "estimator_"),
    **dict.fromkeys(("SelfTrainingClassifier", "RANSACRegressor", "RFE", "RFECV"), "estimator_"),
}
#: How the names of single trees, and of the forests that average them, begin.
FORESTS = ("DecisionTree", "ExtraTree", "RandomForest")
_ENSEMBLES = ("Voting", "Stacking", "Bagging", "AdaBoost", "OneVs", "OutputCode", "MultiOutput")


def booster_adapter(model: Any) -> type[BoosterAdapter] | None:
    """Return the built-in adapter that can read a booster's metadata, or None."""
    kinds = (XGBoostAdapter, LightGBMAdapter, CatBoostAdapter)
    return next((kind for kind in kinds if kind.accepts(model)), None)


def family_of(model: Any) -> str:
    """Name the model's scikit-learn class, or give '' if a subclass overrides its predictions."""
    names = (
        base.__name__ for base in type(model).__mro__ if base.__module__.startswith("sklearn.")
    )
    return next(names) if predicts_as(model, "sklearn") else ""


def steps_of(model: Any) -> list[Any]:
    """List the steps that a prediction passes through, looking inside searches and pipelines."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    if isinstance(model, FrozenEstimator):
        return steps_of(model.estimator)
    if not predicts_as(model, "sklearn", "imblearn"):
        return [model]
    if hasattr(model, "best_estimator_"):
        return steps_of(model.best_estimator_)
    if hasattr(model, "cv_results_") and getattr(model, "refit", True) is False:
        raise ValueError("This search kept no model. Run it with refit=True.")
    if not isinstance(model, Pipeline):
        return [model]
    *steps, last = (inner for _, step in model.steps for inner in steps_of(step))
    # "passthrough", and a step that only resamples, have no part in a prediction.
    return [*(step for step in steps if hasattr(step, "transform")), last]


def members_of(model: Any) -> list[Any]:
    """List the fitted models inside a wrapper or an ensemble of whole models."""
    family = family_of(model)
    if family.startswith(_ENSEMBLES) or family.endswith("Chain"):
        return list(model.estimators_)
    if family not in _MEMBERS:
        return []
    # A threshold wrapper around a prefitted model has only the attribute `estimator`.
    fitted = getattr(model, _MEMBERS[family], None)
    fitted = model.estimator if fitted is None else fitted
    return fitted if isinstance(fitted, list) else [fitted]


def precision_of(model: Any) -> type[np.floating[Any]]:
    """Return ``numpy.float32`` if the model, or any inside it, computes in that."""
    last = steps_of(model)[-1]
    is_single = XGBoostAdapter.accepts(last) or np.float32 in map(precision_of, members_of(last))
    return np.float32 if is_single else np.float64
