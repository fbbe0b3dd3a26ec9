"""The tree kernels against the model's own predictions for rows that are altered by hand."""

import subprocess
import sys
from itertools import combinations

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from examples import normal_table
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from explainers import Explainer
from explainers.engines.trees import cases, loading, sums

NAMES = list("abcdefghijklm")


def table(seed, n_rows=150):
    rng = np.random.default_rng(seed)
    data = normal_table(n_rows, NAMES, seed).round(1)
    data["m"] = rng.integers(4, size=n_rows) * 1.0
    data["l"] = data["l"].mask(rng.random(n_rows) < 0.2)
    y = data.a * data.b + (data.m == 2) * data.c + data.l.isna() + rng.normal(size=n_rows)
    return data, y


def fitted(kind, data, y):
    """Return a model, the explainer's options, and a function that predicts its outputs."""
    booster = {"n_estimators": 6, "min_child_samples": 2, "verbose": -1}
    if kind == "one-hot forest":
        encode = make_column_transformer((OneHotEncoder(), ["m"]), remainder="passthrough")
        model = make_pipeline(encode, RandomForestRegressor(4, random_state=0)).fit(data, y)
        return model, {}, model.predict
    if kind == "three classes":
        model = lightgbm.LGBMClassifier(**booster).fit(data, pd.qcut(y, 3, labels=False))
        return model, {}, model.predict_proba
    inputs = NAMES[1:]
    model = lightgbm.LGBMRegressor(objective="poisson", **booster).fit(data[inputs], y.abs())
    return model, {"offset": "a"}, lambda rows: model.predict(rows[inputs]) * np.exp(rows.a.values)


@pytest.mark.parametrize("kind", ["one-hot forest", "three classes", "offset"])
@settings(max_examples=3)
@given(seed=st.integers(0, 10_000), n_candidates=st.sampled_from([13, 11]))
def test_every_pair_has_the_effect_of_overwriting_its_two_columns(kind, seed, n_candidates):
    data, y = table(seed)
    model, options, predict = fitted(kind, data, y)
    weights = np.random.default_rng(seed).uniform(1, 2, len(data)) if seed % 2 else None
    explainer = Explainer(model, data, weights=weights, engine="trees", **options)
    result = explainer.predict_parts(
        data[:2], "break_down_interactions", max_candidates=n_candidates
    )
    for (observation, _), own in result.effects.groupby(["observation", "label"]):
        steps = [(), *own["members"].unique()]
        rows = pd.concat(data.assign(**data.loc[observation, list(step)]) for step in steps)
        means = np.average(predict(rows).reshape(len(steps), len(data), -1), 1, weights)
        outputs = pd.factorize(own["output"])[0]
        expected = (means - means[0])[[steps.index(step) for step in own["members"]], outputs]
        assert len(steps) == 1 + 13 + n_candidates * (n_candidates - 1) // 2
        np.testing.assert_allclose(own["joint_effect"], expected, atol=1e-9)


def test_all_pairs_of_an_observation_take_one_walk(monkeypatch):
    data, y = table(0)
    walks = []
    monkeypatch.setattr(cases, "sum_cases", lambda *arguments: walks.append(arguments[-1].shape))
    model = RandomForestRegressor(1, random_state=0).fit(data, y)
    Explainer(model, data).predict_parts(data[:1], "break_down_interactions")
    assert sum(shape[1] for shape in walks) < len(NAMES) < len(list(combinations(NAMES, 2)))


def test_rows_in_several_tasks_keep_their_own_curves():
    data, y = table(0, 2500)
    model, _, predict = fitted("three classes", data, y)
    grid = {"a": np.linspace(-2, 2, 70)}
    profile = Explainer(model, data).model_profile(
        grid=grid, n_rows=None, n_curves=9, variables="a"
    )
    curves = profile.curves
    rows = data.loc[curves["row"]].assign(a=curves["value"].to_numpy(float))
    expected = predict(rows)[np.arange(len(rows)), curves["output"].to_numpy(int)]
    np.testing.assert_allclose(curves["estimate"], expected, atol=1e-9)


def test_a_new_process_imports_numba_only_once_enough_work_has_come(tmp_path):
    script = """
import sys
import numpy as np
from sklearn.ensemble import RandomForestRegressor
from explainers import Explainer
from explainers.engines.trees import loading
X = np.random.default_rng(0).normal(size=(200, 4))
explainer = Explainer(RandomForestRegressor(10, max_depth=4).fit(X, X[:, 0]), X)
first = explainer.predict_parts(X[0]).result["contribution"]
assert "numba" not in sys.modules
loading.LOADING_WORK = loading.COMPILING_WORK = 200 * 10 * 5 * 30
for _ in range(4):
    assert np.allclose(explainer.predict_parts(X[0]).result["contribution"], first)
assert sys.modules["explainers.engines.trees.kernels"].sum_cases.signatures
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


@pytest.mark.parametrize("method", ["permutation", "apc"])
def test_an_ignored_input_has_no_effect_in_the_call_that_starts_the_kernels(method, monkeypatch):
    data, y = table(0)
    model = xgboost.XGBRegressor(n_estimators=10, max_depth=3).fit(data.assign(m=0.0), y)
    explainer = Explainer(model, data, y)
    # Enough for predicting the rows as they are, and not for altering them.
    monkeypatch.setattr(loading, "_work_so_far", 0)
    monkeypatch.setattr(loading, "COMPILING_WORK", 2 * len(data) * 10 * 4)
    monkeypatch.setattr(sums, "kernels_are_ready", lambda: False)
    monkeypatch.setattr(loading, "LOADING_WORK", 0)
    verb = explainer.model_parts if method == "permutation" else explainer.model_profile
    row = verb(method, variables="m").result.iloc[0]
    assert row["importance" if method == "permutation" else "impact_absolute"] == 0
    assert loading._work_so_far > loading.COMPILING_WORK
