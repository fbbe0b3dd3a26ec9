"""An engine changes the time, never the answer. The adapter contract has more on real fits."""

import subprocess
import sys
from dataclasses import replace

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from examples import (
    Counting,
    assert_same_numbers,
    every_method,
    mixed_model,
    mixed_table,
    normal_table,
)
from explainers_adapters.sklearn import SklearnAdapter
from hypothesis import given, settings
from hypothesis import strategies as st
from model_zoo import FRAME, case
from sklearn import ensemble
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

from explainers import Explainer

TREE_MODELS = {
    "forest": ensemble.RandomForestRegressor(4),
    "extra trees": ensemble.ExtraTreesRegressor(4),
    "histogram": ensemble.HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=2),
    "xgboost": xgboost.XGBRegressor(n_estimators=5),
    "lightgbm": lightgbm.LGBMRegressor(n_estimators=5, min_child_samples=2, verbose=-1),
    "catboost": catboost.CatBoostRegressor(iterations=5, verbose=0, allow_writing_files=False),
}


def random_fit(name, seed):
    rng = np.random.default_rng(seed)
    data = normal_table(rng.integers(30, 150), "abcde", seed) * 10.0 ** rng.integers(-3, 4, 5)
    data = data.assign(
        e=rng.integers(-1, 2, len(data)) * 1.0, d=data.d.mask(rng.random(len(data)) < 0.2)
    )
    y = np.sign(data.a) * np.sign(data.b) * data.e + data.d.isna() + rng.normal(size=len(data))
    return clone(TREE_MODELS[name]).set_params(random_state=seed).fit(data, y), data


@pytest.mark.parametrize("name", TREE_MODELS)
@settings(max_examples=4)
@given(st.integers(0, 10_000))
def test_rows_on_and_beside_thresholds_go_where_the_model_sends_them(name, seed):
    model, data = random_fit(name, seed)
    explainer = Explainer(model, data, engine="trees")
    form, grid = explainer._models[0].predictor.adapter.form(), {}
    for position, column in enumerate(data):
        at = form.threshold[(form.left >= 0) & (form.feature == position)]
        at = at[np.abs(at) < 1e30][:15]
        near = [
            np.nextafter(x, side * np.inf)
            for x in (at, at.astype(np.float32))
            for side in np.float32([-1, 1])
        ]
        grid[column] = np.concatenate([at, at.astype(np.float32), *near, [0, np.nan]])
    curves = explainer.model_profile(grid=grid, n_curves=None).curves
    rows = data.to_numpy()[curves["row"]]
    rows[np.arange(len(rows)), data.columns.get_indexer(curves["variable"])] = curves["value"]
    expected = model.predict(pd.DataFrame(rows, columns=data.columns))
    np.testing.assert_allclose(
        curves["estimate"], expected, rtol=0, atol=1e-5 if name == "xgboost" else 1e-9
    )


@pytest.mark.parametrize("name", TREE_MODELS)
@settings(max_examples=3)
@given(st.integers(0, 10_000))
def test_random_trees_give_the_black_boxs_triples_resamples_and_shapley_values(name, seed):
    model, data = random_fit(name, seed)
    weights = np.random.default_rng(seed).uniform(1, 2, len(data)) if seed % 2 else None
    fast, slow = (Explainer(model, data, weights=weights, engine=e) for e in ("trees", "black_box"))
    asked = [
        {"type": "break_down_interactions", "max_order": 3, "bootstrap": 3, "max_candidates": 4},
        {"type": "shap"},
        {"type": "shap", "exact": False, "max_rounds": 1},
    ]
    for options in asked:
        results = [explainer.predict_parts(data.iloc[:3], **options) for explainer in (fast, slow)]
        assert_same_numbers(*results, 1e-5 if name == "xgboost" else 1e-9)


def test_unpruned_trees_on_300_variables_give_exact_shapley_values():
    data = normal_table(150, [f"x{i}" for i in range(300)])
    model = ensemble.RandomForestRegressor(3, random_state=0).fit(data, data.x0 * data.x1 + data.x2)
    explainer = Explainer(model, data)
    exact, sampled = (
        explainer.predict_parts(data.iloc[0], "shap", exact=e).result.set_index("variable")
        for e in (None, False)
    )
    assert not exact["std_error"].any()
    assert exact["prediction"].iloc[0] == pytest.approx(model.predict(data)[0])
    differences = (exact["contribution"] - sampled["contribution"]).abs()
    assert (differences <= 4 * sampled["std_error"].reindex(differences.index) + 0.003).all()


def test_a_tree_that_is_one_long_chain_is_served():
    data = pd.DataFrame(np.eye(90)).add_prefix("x")
    model = DecisionTreeRegressor().fit(data, 1.2 ** np.arange(90))
    assert model.get_depth() > 20
    fast, slow = (
        Explainer(model, data, engine=e).predict_parts(data.iloc[0]) for e in ("trees", "black_box")
    )
    assert_same_numbers(fast, slow, 1e-6)


@pytest.mark.parametrize(
    "name",
    ["other function", "sklearn forest", "lightgbm native with exposure", "statsmodels mixed"],
)
def test_blocks_windows_and_chunks_change_no_answer(name, monkeypatch):
    example = case(name)
    keywords = example.keywords | {
        "weights": FRAME.t.to_numpy(),
        "scale": "response" if example.margin is None else "link",
    }
    whole = every_method(Explainer(example.model, example.data, **keywords), example.data.iloc[:2])
    monkeypatch.setattr("explainers.engines.selection.Choice.engine", in_small_blocks)
    monkeypatch.setattr("explainers.engines.stacking.WINDOW_ROWS", 700)
    monkeypatch.setattr("explainers.engines.black_box.CALL_ROWS", 300)
    for method, result in every_method(
        Explainer(example.model, example.data, **keywords), example.data.iloc[:2]
    ).items():
        assert_same_numbers(result, whole[method])


def in_small_blocks(choice, sample):
    from explainers.engines.in_parts import in_blocks

    return in_blocks(choice.build, sample, 100)


class TestBlackBox:
    def test_altered_rows_are_stacked_into_few_calls(self):
        model = Counting(mixed_model())
        explainer = Explainer(model, mixed_table(500))
        model.sizes.clear()
        explainer.predict_parts(mixed_table().dropna().iloc[0], "break_down_interactions")
        assert len(model.sizes) <= 3

    def test_equal_rows_are_predicted_once(self):
        data, model = (
            pd.DataFrame({"a": [0, 1] * 500, "b": [0, 0, 1, 1] * 250}),
            Counting(lambda d: d.a * d.b),
        )
        explainer = Explainer(model, data)
        model.sizes.clear()
        explainer.model_profile()
        assert model.sizes == [4]

    def test_none_and_nan_are_not_taken_for_equal(self):
        data = pd.DataFrame({"x": pd.Series([None, np.nan, "a", "a"], dtype=object)})
        explainer = Explainer(lambda d: [4.0 * (x is None) for x in d.x], data)
        assert explainer.predict_parts({"x": None}).result[["baseline", "prediction"]].iloc[
            0
        ].tolist() == [1, 4]

    @pytest.mark.parametrize(("cheap_seconds", "fewest"), [(-1, 5000), (np.inf, 999)])
    def test_a_call_is_capped_in_cells(self, cheap_seconds, fewest, monkeypatch):
        monkeypatch.setattr("explainers.engines.black_box.CHEAP_SECONDS_PER_ROW", cheap_seconds)
        data, model = normal_table(1000, [f"x{i}" for i in range(300)]), Counting(lambda d: d.x0)
        Explainer(model, data).model_profile(variables="x0")
        assert fewest < max(model.sizes) <= 2**22 / 300


class Misread(SklearnAdapter):
    def form(self):
        form = super().form()
        return replace(form, threshold=np.nextafter(form.threshold, np.inf))


def test_a_structure_that_is_wrong_only_on_thresholds_is_refused_and_the_reason_recorded():
    data = normal_table(50, "ab")
    model = DecisionTreeRegressor().fit(data, data.a)
    info = (
        Explainer(model, data, adapter=Misread)
        .predict_parts(data.iloc[0])
        .info["DecisionTreeRegressor"]
    )
    assert info.engine == "encoded"
    assert "differs from the model's predictions" in info.notes[0]
    with pytest.raises(ValueError, match="engine='trees' cannot serve: the structure differs"):
        Explainer(model, data, adapter=Misread, engine="trees")


@pytest.mark.parametrize(
    ("base", "arguments"),
    [
        (LinearRegression, []),
        (Pipeline, [[("last", LinearRegression())]]),
        (xgboost.XGBRegressor, []),
    ],
)
def test_a_subclass_that_predicts_differently_is_explained_as_it_predicts(base, arguments):
    class Clipped(base):
        def predict(self, X):
            return np.where(np.asarray(X)[:, 0] < -9, -9, super().predict(X))

    data = normal_table(50, "ab")
    table = (
        Explainer(Clipped(*arguments).fit(data, data.a), data)
        .predict_parts({"a": -20, "b": 0})
        .result
    )
    assert table["prediction"][0] == pytest.approx(-9)


def test_a_small_first_job_does_not_wait_for_the_compiler(tmp_path, monkeypatch):
    script = """
import numpy as np
from sklearn.ensemble import RandomForestRegressor
from explainers import Explainer
from explainers.engines.trees.kernels import sum_cases, mark_left
X = np.random.default_rng(0).normal(size=(200, 4))
model = RandomForestRegressor(10).fit(X, X[:, 0])
result = Explainer(model, X).predict_parts(X[0], "break_down_interactions")
assert np.isclose(result.result["prediction"][0], model.predict(X)[0])
assert not sum_cases.signatures and not mark_left.signatures
"""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


@pytest.mark.parametrize(("n_numbers", "engine"), [(2100, "linear"), (2, "black_box")])
def test_only_an_encoding_that_is_much_wider_than_the_data_is_left_to_the_model(n_numbers, engine):
    data = normal_table(2100, [f"x{i}" for i in range(n_numbers)]).assign(shop=range(2100))
    encode = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = make_pipeline(encode, Ridge(max_iter=2, solver="lsqr")).fit(data, data.x0)
    result = Explainer(model, data[:20]).predict_parts(data[:1])
    assert next(iter(result.info.values())).engine == engine
    assert result.result["prediction"][0] == pytest.approx(model.predict(data[:1])[0])
