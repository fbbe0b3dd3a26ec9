"""Calls leave nothing behind, and results are closed values."""

import pickle

import numpy as np
import pandas as pd
import pytest
from examples import assert_same_numbers, every_method, mixed_model, mixed_table, normal_table
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import SGDRegressor

from explainers import Explainer, Result


def test_an_interrupted_call_leaves_the_explainer_and_the_global_seed_as_they_were():
    data, fails = mixed_table(), []

    def model(frame):
        if fails:
            raise KeyboardInterrupt
        return mixed_model()(frame)

    state, explainer = pickle.dumps(np.random.get_state()), Explainer(model, data)  # noqa: NPY002
    before = every_method(explainer, data.iloc[0])
    fails.append(True)
    with pytest.raises(KeyboardInterrupt):
        explainer.model_profile("apc")
    fails.clear()
    for method, result in every_method(explainer, data.iloc[0]).items():
        pd.testing.assert_frame_equal(result.result, before[method].result)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


@pytest.mark.parametrize(
    ("model", "refit"),
    [
        (RandomForestRegressor(3, random_state=0), lambda m, X: m.fit(X, X.b)),
        (
            RandomForestRegressor(3, warm_start=True),
            lambda m, X: m.set_params(n_estimators=9).fit(X, X.b),
        ),
        (SGDRegressor(), lambda m, X: m.partial_fit(X, 9 * X.b)),
    ],
)
def test_a_refit_or_an_edit_after_wrapping_changes_nothing(model, refit):
    data = normal_table(50, "ab")
    old = model.fit(data, data.a).predict(data)
    explainer, original = Explainer(model, data), data.copy()
    explainer.predict_parts(data.iloc[0], n_rows=10)
    refit(model, data)
    data.iloc[:, :] = 0.0
    table = explainer.predict_parts(original.iloc[0]).result
    assert (table["baseline"][0], table["prediction"][0]) == pytest.approx((old.mean(), old[0]))
    np.testing.assert_allclose(explainer.predict(original), old)


def test_a_function_that_changes_is_explained_wholly_as_it_now_is():
    data, slope = normal_table(20, "a"), [1]
    explainer = Explainer(lambda d: slope[0] * d.a, data)
    explainer.predict_parts({"a": 1})
    slope[0] = 5
    row = explainer.predict_parts({"a": 1}).result.iloc[0]
    assert (row["baseline"], row["prediction"]) == pytest.approx((5 * data.a.mean(), 5))


def test_a_table_too_large_to_copy_is_read_afresh_at_each_call(monkeypatch):
    monkeypatch.setattr("explainers.data.dataset.SNAPSHOT_BYTES", 0)
    data = np.ones((20, 1))
    explainer = Explainer(lambda a: a[:, 0], data)
    explainer.model_profile(n_rows=5)
    data[:] = 3
    assert explainer.predict_parts([0], n_rows=5).result["baseline"][0] == pytest.approx(3)
    assert list(explainer.model_profile(n_rows=5).result["value"]) == [3]


def test_another_seed_gives_another_sample():
    data = normal_table(100, "a")
    baselines = {
        Explainer(lambda d: d.a, data, random_state=seed)
        .predict_parts([0], n_rows=10)
        .result["baseline"][0]
        for seed in (0, 0, 1)
    }
    assert len(baselines) == 2


@pytest.fixture(scope="module")
def results():
    data, model = mixed_table(2000), mixed_model()
    explainer = Explainer(model, data, model(data) + data["size"], label="<b>mine")
    return every_method(explainer, data.iloc[0]) | {
        "performance": explainer.model_performance(),
        "diagnostics": explainer.model_diagnostics(),
        "permutation": explainer.model_parts(loss=lambda y, p: np.abs(y - p).max()),
    }


def test_every_result_is_a_small_immutable_long_table(results, tmp_path):
    for name, result in results.items():
        assert isinstance(result, Result)
        table, info = result.result, result.info["<b>mine"]
        assert list(table.columns[:3]) == ["label", "type", "output"]
        assert set(table["type"]) == {name}
        assert (info.scale, info.engine, info.random_state) == ("response", "black_box", 0)
        table.iloc[:, -1] = table.iloc[0, -1]
        del table["label"]
        info.options.clear()
        assert "label" in result.result
        assert result.info["<b>mine"].options
        pickled = pickle.dumps(result)
        assert len(pickled) < 60_000
        pd.testing.assert_frame_equal(pickle.loads(pickled).result, result.result)
        assert name in repr(result)
        assert "&lt;b&gt;mine" in result._repr_html_()


def test_a_progress_bar_appears_only_on_long_work_and_only_if_wanted(monkeypatch, capsys):
    data = mixed_table()
    quick = Explainer(mixed_model(), data).model_profile()
    monkeypatch.setattr("explainers.engines.progress.DELAY_SECONDS", 0)
    Explainer(mixed_model(), data, progress=False).model_profile()
    assert capsys.readouterr().err == ""
    assert_same_numbers(Explainer(mixed_model(), data).model_profile(), quick)
    assert "partial" in capsys.readouterr().err
