"""What a fitted scikit-learn estimator predicts, and through which link, read from its settings."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import (
    IDENTITY,
    LOG,
    LOGIT,
    SOFTMAX,
    Adapter,
    Family,
    Floats,
    LinearTerms,
    Link,
    Outputs,
    TargetTransform,
)

from ..conventions import classes_of, has_label_targets, prediction_method, predicts_as
from ..distributions import GAMMA, POISSON, from_float32, negative_binomial, tweedie
from ..formula_code import columns_in, formulaic_factors
from .members import booster_adapter, family_of, members_of, steps_of

#: Their probabilities are the logistic function, or for more classes the softmax, of their scores.
_LOG_ODDS = {
    "LogisticRegression",
    "LogisticRegressionCV",
    "LinearDiscriminantAnalysis",
    "QuadraticDiscriminantAnalysis",
    "NearestCentroid",
    "GradientBoostingClassifier",
    "HistGradientBoostingClassifier",
}
#: How the names begin of wrappers that return their members' scores and probabilities, for two
#: classes or per label.
_DELEGATING = (
    "RFE",
    "SelfTraining",
    "FixedThreshold",
    "TunedThreshold",
    "OneVsRest",
    "ClassifierChain",
)


def is_linear(model: Any) -> bool:
    """Tell whether an estimator's score is its ``coef_`` times the inputs, and an intercept."""
    packages = ("sklearn.linear_model", "sklearn.discriminant_analysis")
    is_member = any(Adapter.comes_from(model, package) for package in packages)
    return bool(family_of(model)) and is_member and hasattr(model, "coef_")


def linear_terms(model: Any) -> LinearTerms:
    """Read the coefficients of an estimator that `is_linear`."""
    weights = model.coef_
    coefficients = np.atleast_2d(weights.toarray() if hasattr(weights, "toarray") else weights).T
    # A one-class model has an offset in place of an intercept.
    shift = model.intercept_ if hasattr(model, "intercept_") else -model.offset_
    intercept = np.zeros(coefficients.shape[1]) + np.ravel(shift)
    return LinearTerms(intercept, coefficients, [(i,) for i in range(len(coefficients))])


def n_clusters(model: Any) -> int:
    """Count the clusters of a model that assigns rows to them, or return 0."""
    if Adapter.comes_from(model, "sklearn.mixture"):
        return int(model.n_components)
    is_clusterer = any(base.__name__ == "ClusterMixin" for base in type(model).__mro__)
    if not Adapter.comes_from(model, "sklearn.base") or not is_clusterer:
        return 0
    if hasattr(model, "cluster_centers_"):
        return len(model.cluster_centers_)
    return int(np.max(getattr(model, "subcluster_labels_", model.labels_))) + 1


def declared_link(model: Any) -> Link | None:
    """Return the link from the decision function, or a regression's raw score, to predictions."""
    family = family_of(model)
    if not family:
        return None
    if hasattr(model, "decision_function"):
        return _class_link(model, family) if hasattr(model, "predict_proba") else IDENTITY
    if family == "TweedieRegressor":
        is_log = model.link == "log" or (model.link == "auto" and model.power > 0)
        return LOG if is_log else IDENTITY
    if family in ("PoissonRegressor", "GammaRegressor"):
        return LOG
    if "GradientBoosting" in family:
        return LOG if model.loss in ("poisson", "gamma") else IDENTITY
    return IDENTITY if is_linear(model) else None


def _class_link(model: Any, family: str) -> Link | None:
    is_binary = len(model.classes_) == 2 or _is_multilabel(model)
    if family.startswith("Stacking"):
        return declared_link(steps_of(model.final_estimator_)[-1])
    if family.startswith(_DELEGATING):
        inner = steps_of(members_of(model)[0])[-1]
        is_raw = getattr(inner, "loss", None) == "exponential"
        is_rescaled = family == "OneVsRestClassifier" and not is_binary
        return None if is_raw or is_rescaled else declared_link(inner)
    if family.startswith("LogisticRegression"):
        # Before 1.8, one-vs-rest and multinomial could each fit any number of classes.
        scheme = getattr(model, "multi_class", None)
        is_separate = scheme == "ovr" or model.solver == "liblinear"
        if scheme == "multinomial" if is_binary else is_separate:
            return None
    if family in _LOG_ODDS:
        return LOGIT if is_binary else SOFTMAX
    is_logistic = family == "AdaBoostClassifier" or getattr(model, "loss", None) == "log_loss"
    return LOGIT if is_logistic and is_binary else None


def _is_multilabel(model: Any) -> bool:
    binarizer = getattr(model, "label_binarizer_", None) or getattr(model, "_label_binarizer", None)
    if has_label_targets(model) or getattr(binarizer, "y_type_", "").startswith("multilabel"):
        return True
    is_stack = family_of(model) == "StackingClassifier"
    return is_stack and _is_multilabel(steps_of(model.final_estimator_)[-1])


def declared_outputs(model: Any) -> Outputs:
    """Say what an estimator's explained method returns, also through wrappers."""
    if booster := booster_adapter(model):
        return booster.declared_outputs(model)
    method = prediction_method(model)
    if count := n_clusters(model):
        names = tuple(f"cluster {number}" for number in range(count))
        return Outputs("probability" if count > 1 else "value", names)
    is_probability = method == "predict_proba"
    if _is_multilabel(model):
        return Outputs("label probability" if is_probability else "label score")
    if classes := classes_of(model):
        return Outputs("probability" if is_probability else "score", classes)
    return _regression_outputs(model)


def _regression_outputs(model: Any) -> Outputs:
    family, loss = family_of(model), getattr(model, "loss", getattr(model, "criterion", None))
    members = [model.final_estimator_] if family == "StackingRegressor" else members_of(model)
    if members:
        inner = _shared([declared_outputs(steps_of(member)[-1]) for member in members])
        if inner.are_classes:
            # A booster's regressor may have a classifier's objective.
            inner = Outputs("proportion" if inner.kind == "probability" else "value")
        return _transformed_back(inner, model) if family == "TransformedTargetRegressor" else inner
    if family == "QuantileRegressor" or (family and loss == "quantile"):
        level = model.alpha if family == "GradientBoostingRegressor" else model.quantile
        return Outputs.of_quantiles([level])
    distribution = getattr(model, "family", None) if Adapter.comes_from(model, "glum") else loss
    is_poisson = family == "PoissonRegressor" or (family == "TweedieRegressor" and model.power == 1)
    # A tree can predict a count of zero, whose deviance is infinite.
    if is_poisson or (distribution == "poisson" and not hasattr(model, "criterion")):
        return Outputs("count", family=_fitted_family(model, loss))
    kind: Any = "proportion" if distribution == "binomial" else "value"
    return Outputs(kind, family=_fitted_family(model, loss))


def _shared(members: list[Outputs]) -> Outputs:
    """Keep what all members of an ensemble declare. They may agree in all but their family."""
    if len(set(members)) == 1:
        return members[0]
    rest = {replace(outputs, family=None) for outputs in members}
    return rest.pop() if len(rest) == 1 else Outputs("value")


def _fitted_family(model: Any, loss: Any) -> Family | None:
    """Read the family of a single regressor, unless a subclass changes what it predicts."""
    if predicts_as(model, "glum"):
        distribution = model.family_instance
        if type(distribution).__name__ == "NegativeBinomialDistribution":
            return negative_binomial(from_float32(distribution.theta))
        as_tweedie = distribution.to_tweedie(safe=False)
        return None if as_tweedie is None else tweedie(from_float32(as_tweedie.power))
    name = family_of(model)
    if name == "TweedieRegressor":
        return tweedie(model.power)
    if name == "PoissonRegressor" or (name and loss == "poisson"):
        return POISSON
    return GAMMA if name == "GammaRegressor" or (name and loss == "gamma") else None


def declared_transform(model: Any, known: list[Hashable]) -> TargetTransform | None:
    """Read the left side of a glum formula, where it is more than a column's name."""
    spec: Any = getattr(model, "y_model_spec_", None)
    codes = [] if spec is None else list(formulaic_factors(spec))
    if len(codes) != 1 or codes[0] in spec.required_variables:
        return None
    columns = columns_in(codes[0], list(dict.fromkeys([*known, *spec.required_variables])))
    return TargetTransform(codes[0], columns, partial(_left_side, spec))


def _left_side(spec: Any, frame: pd.DataFrame) -> Floats:
    built = spec.get_model_matrix(frame.astype(float), na_action="ignore")
    return np.asarray(built.toarray() if hasattr(built, "toarray") else built, dtype=float).ravel()


def _transformed_back(inner: Outputs, model: Any) -> Outputs:
    """Describe back-transformed outputs: quantiles stay so, and a decreasing map flips them."""
    if inner.kind != "quantile" or len(inner.quantiles) > 1:
        # Otherwise the family is that of the transformed target, and not of y.
        is_unchanged = model.transformer is None and model.func is None
        return Outputs("value", family=inner.family if is_unchanged else None)
    transformer = model.transformer_
    ends = np.array([[0.25], [0.75]]).repeat(getattr(transformer, "n_features_in_", 1), axis=1)
    low, high = np.asarray(transformer.inverse_transform(ends))[:, 0]
    return inner if low <= high else Outputs.of_quantiles([round(1 - inner.quantiles[0], 12)])
