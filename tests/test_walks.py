"""Walks from rows to observations: each engine agrees with the model on rows built here."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from examples import assert_same_numbers, expit, normal_table
from hypothesis import given, settings
from hypothesis import strategies as st
from model_zoo import FRAME, case
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

from explainers import Explainer
from explainers.data.sample import Sample


def assert_walks_are_predictions(model, predict, data, n_walks, seed=0, run=1):
    """Walks come in runs of about `run` that share an observation, and pairs share a row."""
    bound, rng = Explainer(model, data)._models[0], np.random.default_rng(seed)
    assert bound.choice().name in ("trees", "linear")
    observations, size = bound.read_rows(data), data.shape[1]
    engine = bound.choice().engine(Sample.of(observations.frame))
    rows = rng.integers(len(data), size=n_walks).repeat(2)[:n_walks]
    ends = rng.integers(len(data), size=n_walks)[np.arange(n_walks) // run]
    ranks = rng.random((n_walks, size)).argsort(axis=1)
    cells = data.to_numpy()
    on_the_way = [np.where(ranks < step, cells[ends], cells[rows]) for step in range(size + 1)]
    expected = predict(pd.DataFrame(np.concatenate(on_the_way), columns=data.columns))
    walked = engine.walk(observations, ends, rows, ranks)
    np.testing.assert_allclose(walked.swapaxes(0, 1).ravel(), np.ravel(expected), 1e-9, 1e-9)


@settings(max_examples=8)
@given(st.integers(0, 10_000), st.integers(1, 1700), st.sampled_from([1, 63, 65, 800, 5000]))
def test_any_number_of_walks_through_trees_gives_the_models_predictions(seed, n_walks, run):
    data = normal_table(130, "abcdef", seed)
    data = data.assign(e=data.e.round(), f=data.f.mask(data.f > 1))
    y = np.digitize(data.a * data.b + data.e + data.f.isna(), [-0.5, 0.5])
    model = lightgbm.LGBMClassifier(n_estimators=4, min_child_samples=2, verbose=-1).fit(data, y)
    assert_walks_are_predictions(model, model.predict_proba, data, n_walks, seed, run)


@pytest.mark.parametrize("size", [1, 254, 255])
def test_steps_are_counted_on_both_sides_of_what_a_byte_holds(size):
    data = normal_table(80, [f"x{i}" for i in range(size)])
    model = RandomForestRegressor(2, max_features=0.2, random_state=0).fit(data, data.sum(axis=1))
    assert_walks_are_predictions(model, model.predict, data, 70, run=40)


@pytest.mark.parametrize("y", [np.ones(60), 1.2 ** np.arange(60)], ids=["one leaf", "a chain"])
def test_trees_of_extreme_shapes_are_walked(y):
    data = pd.DataFrame(np.eye(60)).add_prefix("x")
    model = DecisionTreeRegressor().fit(data, y)
    assert_walks_are_predictions(model, model.predict, data, 900, run=900)


def test_walks_through_products_of_variables_give_the_models_predictions():
    data = normal_table(200, "abcd")
    rows = data.assign(y=np.random.default_rng(1).binomial(1, expit(data.a * data.b)))
    formula = "y ~ a * b * c + I(a**2):d + bs(d, df=20, lower_bound=-9, upper_bound=9)"
    model = smf.glm(formula, rows, family=sm.families.Binomial()).fit()
    assert_walks_are_predictions(model, model.predict, data, 300, run=7)


def test_a_huge_value_leaves_no_rounding_error_in_the_rest_of_a_linear_walk():
    data = normal_table(30, "abc")
    model = LogisticRegression().fit(data, data.a + data.b > 0)
    data.loc[::3, "a"] = 1e20
    assert_walks_are_predictions(model, lambda d: model.predict_proba(d)[:, 1], data, 200)


@pytest.mark.parametrize(
    ("name", "grouped"),
    [
        ("xgboost three classes", False),
        ("xgboost vector leaves", False),
        ("xgboost sparse pipeline", True),
        ("xgboost native with exposure", True),
        ("lightgbm classifier", True),
        ("lightgbm zero as missing", False),
        ("catboost three classes", False),
        ("catboost native with exposure", False),
        ("sklearn histogram poisson", False),
        ("sklearn softmax", True),
        ("statsmodels rich formula", True),
        ("statsmodels array with a constant", False),
        ("statsmodels glm with exposure", False),
        ("statsmodels ordered", False),
    ],
)
def test_sampled_values_and_interactions_are_those_of_the_black_box(name, grouped):
    example = case(name)
    keywords = example.keywords | {"weights": FRAME.t.to_numpy()}
    if grouped:
        keywords["variable_groups"] = {"both": ["a", "b"]}
    fast, slow = (
        Explainer(example.model, example.data, engine=engine, **keywords)
        for engine in (example.engine, "black_box")
    )
    options = {"exact": False, "tolerance": 0, "max_rounds": 2, "n_rows": 70}
    for kind in ("shap", "shap_interactions"):
        results = [e.predict_parts(example.data[:2], kind, **options) for e in (fast, slow)]
        assert_same_numbers(*results, max(example.tolerance, 1e-9) * 10)


@pytest.mark.parametrize("model", [xgboost.XGBClassifier(n_estimators=20), LogisticRegression()])
def test_an_observations_values_depend_on_neither_its_company_nor_the_threads(model, monkeypatch):
    data = normal_table(300, "abcdefghij").assign(j=1.0)
    model.fit(data, data.a * data.b + data.c - data.d + data.e > 0)
    options, numbers = {"tolerance": 0.004}, ["contribution", "std_error"]
    # Three observations at a time go through the rounds.
    monkeypatch.setattr("explainers.strategies.attribution.shapley_sampled.CELLS_AT_ONCE", 2**14)
    alone = [
        Explainer(model, data, n_jobs=1).predict_parts(data[i : i + 1], "shap", **options).result
        for i in range(7)
    ]
    monkeypatch.setattr("explainers.engines.trees.walks._TASK_WORK", 1)
    together = Explainer(model, data, n_jobs=2).predict_parts(data[:7], "shap", **options).result
    np.testing.assert_allclose(together[numbers], pd.concat(alone)[numbers], 1e-10, 1e-15)
    assert not together.query("variable == 'j'")[numbers].to_numpy().any()
