"""In a cross-validation, each fold's model answers for the rows that it held out."""

import pickle

import numpy as np
import pytest
from examples import normal_table
from sklearn import metrics
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    KFold,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.neighbors import KNeighborsRegressor

from explainers import Explainer, compare, cross_validated

X = normal_table(150, "abc").set_axis(np.arange(150) * 2 + 7)
Y = X.a + X.a * X.b + np.random.default_rng(1).normal(size=150)
FOLDS = KFold(3, shuffle=True, random_state=0)
MODELS = [LinearRegression(), RandomForestRegressor(5, random_state=0), KNeighborsRegressor()]


def folded(model, y=Y, cv=FOLDS, **options):
    folds = cross_validate(model, X, y, cv=cv, return_estimator=True, return_indices=True)
    return cross_validated(folds["estimator"], X, y, folds["indices"], **options)


def held_out(explainer, rows):
    predictions = np.empty(len(X))
    for model, (_, test) in zip(explainer.model, FOLDS.split(X), strict=True):
        predictions[test] = model.predict(rows.iloc[test])
    return predictions


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_estimate_comes_from_held_out_predictions(model):
    explainer = pickle.loads(pickle.dumps(folded(model)))
    predicted = cross_val_predict(model, X, Y, cv=FOLDS)
    np.testing.assert_allclose(explainer.predict(X), predicted)
    np.testing.assert_allclose(explainer.predict(X.iloc[[9, 3]]), predicted[[9, 3]])
    assert explainer.model_performance().result["value"][1] == pytest.approx(
        metrics.mean_squared_error(Y, predicted)
    )
    profile = explainer.model_profile(variables="a", grid={"a": [-1, 1]}, n_curves=None)
    curves = np.array([held_out(explainer, X.assign(a=value)) for value in (-1.0, 1.0)])
    np.testing.assert_allclose(profile.curves["estimate"], curves.ravel())
    np.testing.assert_allclose(profile.result["estimate"], curves.mean(axis=1))
    step = explainer.model_profile("apc", transition={"b": "+1"}, groups=X.a > 0).result
    changes = held_out(explainer, X.assign(b=X.b + 1)) - predicted
    np.testing.assert_allclose(step["impact"], [changes[X.a <= 0].mean(), changes[X.a > 0].mean()])


def test_every_method_about_the_model_works_on_compared_cross_validations():
    y = np.where(Y > 0, "up", "down")
    models = compare(
        [folded(LogisticRegression(fit_intercept=c), y, label=str(c)) for c in (True, False)]
    )
    accuracy = models.model_performance().result.query("metric == 'accuracy'")["value"].iloc[0]
    assert accuracy == pytest.approx(
        np.mean(cross_val_predict(LogisticRegression(), X, y, cv=FOLDS) == y)
    )
    results = [
        models.model_profile(kind)
        for kind in ("partial", "accumulated", "conditional", "apc", "apc_curve")
    ]
    results += [models.model_parts(), models.model_parts("interactions", n_rows=30)]
    for result in (*results, models.model_diagnostics(), models.model_fairness(X.b > 0)):
        assert result.versus("label").plot().data
        assert result.describe()


def test_differences_between_the_folds_are_not_interactions():
    assert not folded(LinearRegression()).model_parts("interactions").result["h"].any()


def test_rows_that_no_fold_held_out_are_left_out():
    fits = [
        LinearRegression().fit(X.iloc[train], Y.iloc[train])
        for train, _ in TimeSeriesSplit(2).split(X)
    ]
    explainer = cross_validated(fits, X, Y, TimeSeriesSplit(2).split(X))
    assert explainer.data.index.equals(X.index[50:])
    whole = compare(explainer, Explainer(fits[1], X, Y)).model_performance().result
    assert set(whole["n"]) == {100}


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda e: e.predict_parts(X.iloc[0]), "no single prediction"),
        (lambda e: e.predict(X + 1), "only the rows"),
        (lambda e: e.predict(X.reset_index(drop=True)), "only the rows"),
        (
            lambda e: folded(LinearRegression(), cv=RepeatedKFold(n_splits=2, n_repeats=2)),
            "one repeat",
        ),
        (lambda e: cross_validated(e.model[:2], X, Y, FOLDS.split(X)), "2 estimators and 3 splits"),
        (lambda e: cross_validated(e.model, X[:99], Y[:99], FOLDS.split(X)), "same data"),
        (lambda e: cross_validated(e.model[:1], X, Y, [([0, 1], [1, 2])]), "also trains"),
        (lambda e: cross_validated(e.model, X, Y, FOLDS), "splits must be"),
        (
            lambda e: cross_validated(
                [*e.model[:2], LinearRegression().fit(X[["a"]], Y)], X, Y, FOLDS.split(X)
            ),
            "columns",
        ),
    ],
)
def test_what_a_cross_validation_cannot_answer_is_refused(ask, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ask(folded(LinearRegression()))
