"""A model made of other models: each keeps its engine, and the answers are the black box's."""

from functools import cache

import catboost
import cloudpickle
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from examples import assert_same_numbers, every_method, pipeline, quietly
from hypothesis import given, settings
from hypothesis import strategies as st
from model_zoo import (
    BINARY,
    CATEGORIES,
    COUNT,
    GAPS,
    LABEL,
    NUMBERS,
    PATCHY,
    THREE,
    TWO_TARGETS,
    VALUE,
    last_of_two,
    sparse,
)
from sklearn import ensemble, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, QuantileTransformer, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from explainers import Explainer
from explainers.engines.composed import ComposedEngine
from explainers.engines.merging import merge

Ridge, Logistic = linear_model.Ridge, linear_model.LogisticRegression
LABELS = np.column_stack([BINARY, NUMBERS.a > 0])
RARE = np.where(np.arange(len(THREE)) < 6, 0, 1 + BINARY)


def forest():
    return ensemble.RandomForestRegressor(5, max_depth=5, random_state=0)


def classes_forest():
    return ensemble.RandomForestClassifier(10, random_state=0)


def light(kind=lightgbm.LGBMRegressor):
    return kind(n_estimators=5, num_leaves=6, min_data_per_group=5, verbose=-1)


def extreme(kind=xgboost.XGBRegressor, **options):
    return kind(n_estimators=5, max_depth=3, **options)


def cat():
    return catboost.CatBoostRegressor(iterations=4, depth=2, verbose=0, allow_writing_files=False)


def named(*members):
    return [(f"m{number}", member) for number, member in enumerate(members)]


def vote(*members, **options):
    return ensemble.VotingRegressor(named(*members), **options)


def soft_vote(*members, **options):
    return ensemble.VotingClassifier(named(*members), voting="soft", **options)


def logged(member):
    return TransformedTargetRegressor(member, func=np.log1p, inverse_func=np.expm1)


def calibrated(member, method="sigmoid"):
    return CalibratedClassifierCV(member, method=method, cv=2)


def bagged(member, count=4, kind=ensemble.BaggingRegressor, **options):
    return kind(member, count, random_state=0, **options)


def bagged_classes(member, count=4, **options):
    return bagged(member, count, ensemble.BaggingClassifier, **options)


def stack(*members, kind=ensemble.StackingRegressor, **options):
    return kind(named(*members), cv=2, **options)


def behind(final):
    return pipeline(final, PATCHY)


#: The model, its data and target, and the engine that it must get.
CASES = {
    "log target of a forest": (logged(forest()), GAPS, COUNT, "composed"),
    "log target of a pipeline": (logged(behind(Ridge())), PATCHY, COUNT, "composed"),
    "log target of a polynomial": (
        logged(make_pipeline(PolynomialFeatures(), Ridge())), NUMBERS, COUNT, "composed"),
    "log target of xgboost": (logged(extreme()), GAPS, COUNT, "composed"),
    "scaled targets": (
        TransformedTargetRegressor(forest(), transformer=StandardScaler()),
        NUMBERS, TWO_TARGETS, "trees"),
    "ranked target": (
        TransformedTargetRegressor(Ridge(), transformer=QuantileTransformer(n_quantiles=20)),
        NUMBERS.to_numpy(), VALUE, "composed"),
    "calibrated scores": (behind(calibrated(LinearSVC())), PATCHY, LABEL, "composed"),
    "calibrated pipelines": (calibrated(behind(classes_forest())), PATCHY, LABEL, "composed"),
    "calibrated kernels": (calibrated(behind(SVC())), PATCHY, LABEL, "composed"),
    "calibrated xgboost": (calibrated(extreme(xgboost.XGBClassifier)), GAPS, BINARY, "composed"),
    "calibrated levels": (calibrated(light(lightgbm.LGBMClassifier)), CATEGORIES, THREE, "composed"),
    "calibrated exponential loss": (
        calibrated(ensemble.GradientBoostingClassifier(n_estimators=4, loss="exponential")),
        NUMBERS, LABEL, "composed"),
    "isotonic forest": (calibrated(classes_forest(), "isotonic"), GAPS, LABEL, "composed"),
    "isotonic classes": (calibrated(Logistic(), "isotonic"), NUMBERS, THREE, "composed"),
    "vote of trees": (
        vote(forest(), "drop", ensemble.GradientBoostingRegressor(n_estimators=4), weights=[1, 5, 2]),
        NUMBERS, VALUE, "trees"),
    "vote of libraries": (vote(extreme(), light(), cat(), forest()), GAPS, VALUE, "composed"),
    "vote of missing markers": (vote(extreme(), extreme(missing=0)), NUMBERS, VALUE, "composed"),
    "vote on sparse rows": (
        sparse(vote(extreme(), Ridge())), PATCHY.dropna(), VALUE[PATCHY.dropna().index], "composed"),
    "vote with opaque members": (
        vote(forest(), make_pipeline(KNNImputer(), SVR()), pipeline(SVR(), GAPS)),
        GAPS, VALUE, "composed"),
    "vote of wrappers": (
        behind(vote(logged(Ridge()), bagged(Ridge()), linear_model.PoissonRegressor(), forest())),
        PATCHY, COUNT, "composed"),
    "soft vote of forests": (
        soft_vote(classes_forest(), DecisionTreeClassifier()), GAPS, THREE, "trees"),
    "soft vote": (
        behind(soft_vote(classes_forest(), Logistic(), GaussianNB())), PATCHY, LABEL, "composed"),
    "bagged trees": (
        behind(bagged(DecisionTreeRegressor(), max_features=0.6, bootstrap_features=True)),
        PATCHY, VALUE, "trees"),
    "bagged lines": (bagged(Ridge(), bootstrap_features=True), NUMBERS, TWO_TARGETS, "linear"),
    "bagged boosters": (bagged(light(), max_features=2), GAPS, VALUE, "trees"),
    "bagged pipelines": (
        bagged(make_pipeline(StandardScaler(), Ridge()), max_features=2), NUMBERS, VALUE, "composed"),
    "bagged logits": (bagged_classes(Logistic()), NUMBERS, THREE, "composed"),
    "bagged members that miss a class": (
        bagged_classes(make_pipeline(StandardScaler(), DecisionTreeClassifier()), max_samples=20),
        NUMBERS, RARE, "composed"),
    "boosted stumps": (ensemble.AdaBoostClassifier(n_estimators=9), NUMBERS, LABEL, "trees"),
    "boosted classes": (ensemble.AdaBoostClassifier(n_estimators=9), NUMBERS, THREE, "composed"),
    "boosted median": (ensemble.AdaBoostRegressor(n_estimators=6), NUMBERS, VALUE, "composed"),
    "stack": (behind(stack(forest(), Ridge(), passthrough=True)), PATCHY, VALUE, "composed"),
    "stack under a forest": (
        stack(forest(), Ridge(), final_estimator=forest()), NUMBERS, VALUE, "composed"),
    "stack of classes": (
        stack(classes_forest(), LinearSVC(), kind=ensemble.StackingClassifier),
        NUMBERS, THREE, "composed"),
    "one against the rest": (OneVsRestClassifier(classes_forest()), GAPS, THREE, "composed"),
    "one score against the rest": (OneVsRestClassifier(LinearSVC()), NUMBERS, THREE, "linear"),
    "labels": (OneVsRestClassifier(Logistic()), NUMBERS, LABELS, "linear"),
    "a booster for each target": (MultiOutputRegressor(light()), CATEGORIES, TWO_TARGETS, "trees"),
    "a forest for each label": (MultiOutputClassifier(classes_forest()), GAPS, LABELS, "trees"),
    "fixed threshold": (
        FixedThresholdClassifier(behind(Logistic()), threshold=0.3), PATCHY, LABEL, "linear"),
    "tuned threshold": (
        TunedThresholdClassifierCV(classes_forest(), cv=2, thresholds=5), GAPS, LABEL, "trees"),
    "eliminated columns": (behind(RFE(forest(), step=3)), PATCHY, VALUE, "trees"),
}  # fmt: skip


@cache
def fitted(name):
    model, X, y, engine = CASES[name]
    with quietly():
        return model.fit(X, y), X, engine


def own(model, X):
    methods = ("predict_proba", "decision_function", "predict")
    output = next(getattr(model, name) for name in methods if hasattr(model, name))(X)
    if isinstance(output, list):
        return np.column_stack([pair[:, 1] for pair in output])
    is_binary = np.ndim(getattr(model, "classes_", None)) == 1 and not hasattr(model, "multilabel_")
    return last_of_two(output) if is_binary else output


def info_of(explainer, data):
    return explainer.predict_parts(data[:1]).info[explainer.label]


def small_calls(explainer, rows):
    """One call for each question that an engine answers."""
    return [
        explainer.predict_parts(rows, order=explainer.variables, keep_distributions=True),
        explainer.predict_parts(rows, "shap"),
        explainer.predict_parts(rows, "shap", exact=False, max_rounds=1),
        explainer.model_profile(grid_points=4, n_curves=3),
        explainer.model_profile("accumulated", grid_points=4),
    ]


@pytest.mark.parametrize("name", CASES)
def test_a_composed_model_ends_at_its_own_predictions_and_agrees_with_the_black_box(name):
    model, X, engine = fitted(name)
    data, rows, tolerance = X[:40], X[100:102], 2e-5 if "XGB" in repr(model) else 1e-9
    weights = np.random.default_rng(0).uniform(1, 3, len(data))
    fast, slow = (
        small_calls(Explainer(model, data, weights=weights, engine=e), rows)
        for e in ("auto", "black_box")
    )
    (info,) = fast[0].info.values()
    assert info.engine == engine, info.notes
    ends = fast[0].result.groupby(["output", "observation"], sort=False)["cumulative"].last()
    np.testing.assert_allclose(ends, own(model, rows).T.ravel(), tolerance, tolerance)
    for actual, expected in zip(fast, slow, strict=True):
        assert_same_numbers(actual, expected, tolerance)
