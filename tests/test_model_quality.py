"""Performance, diagnostics, importance and interaction strength."""

import numpy as np
import oracles
import pandas as pd
import pytest
from examples import by_variable, mixed_model, mixed_table, normal_table
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from explainers import Explainer

X, NOISE = normal_table(2000, "abc"), normal_table(2000, "e", 1).e
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 2000)


def values_of(explainer, output=None):
    table = explainer.model_performance().result
    table = table if output is None else table[table["output"] == output]
    return dict(zip(table["metric"], table["value"], strict=True))


def test_regression_metrics_are_scikit_learns_weighted():
    y = X.a + NOISE
    names = {
        "rmse": "root_mean_squared_error",
        "mse": "mean_squared_error",
        "mae": "mean_absolute_error",
        "r2": "r2_score",
    }
    expected = {
        ours: getattr(metrics, name)(y, X.a, sample_weight=WEIGHTS) for ours, name in names.items()
    }
    values = values_of(Explainer(lambda d: d.a, X, y, weights=WEIGHTS))
    assert {name: values[name] for name in expected} == pytest.approx(expected)


def test_class_metrics_are_scikit_learns_on_the_response_scale():
    y = X.a + NOISE > 0
    model = LogisticRegression().fit(X, y)
    chance, label, weighted = (
        model.predict_proba(X)[:, 1],
        model.predict(X),
        {"sample_weight": WEIGHTS},
    )
    expected = {
        name: getattr(metrics, f"{name}_score")(y, label, **weighted)
        for name in ("accuracy", "precision", "recall", "f1")
    }
    expected["auc"] = metrics.roc_auc_score(y, chance, **weighted)
    expected["log_loss"] = metrics.log_loss(y, chance, **weighted)
    expected["brier"] = metrics.brier_score_loss(y, chance, **weighted)
    expected["average_precision"] = metrics.average_precision_score(y, chance, **weighted)
    expected["gini"] = 2 * expected["auc"] - 1
    fpr, tpr, _ = metrics.roc_curve(y, chance, **weighted)
    expected["ks"] = (tpr - fpr).max()
    explainer = Explainer(model, X, y, weights=WEIGHTS, scale="link")
    values = values_of(explainer)
    assert {name: values[name] for name in expected} == pytest.approx(expected)
    curves = dict(list(explainer.model_performance().curves.groupby("curve")))
    assert metrics.auc(curves["roc"]["x"], curves["roc"]["y"]) == pytest.approx(
        expected["auc"], abs=1e-3
    )
    np.testing.assert_allclose(curves["calibration"]["x"], curves["calibration"]["y"], atol=0.08)


def test_several_classes_are_also_scored_together():
    y = pd.qcut(X.a + NOISE, 3, labels=["low", "mid", "high"]).astype(str)
    model = LogisticRegression().fit(X, y)
    expected = {
        "log_loss": metrics.log_loss(y, model.predict_proba(X)),
        "accuracy": model.score(X, y),
    }
    explainer = Explainer(model, X, y)
    assert values_of(explainer, "all classes") == pytest.approx(expected)
    importance = explainer.model_parts().result
    assert importance.iloc[0][["output", "variable", "loss"]].tolist() == [
        "all classes",
        "a",
        "log_loss",
    ]
    assert len(importance) == 3


def test_rows_without_y_are_left_out_and_counted():
    result = Explainer(lambda d: d.a, X, X.a.mask(X.index < 7)).model_performance()
    assert result.result["value"][0] == 0
    assert result.info["model"].notes[0] == "7 rows without y are left out."


def test_diagnostics_are_the_means_within_each_level_and_show_what_a_model_misses():
    data = X.assign(side=np.where(X.b > 0, "up", "down"))
    y = data.a + 2 * (data.side == "up") + NOISE
    table = Explainer(lambda d: d.a, data, y).model_diagnostics().result
    rows = table[table["variable"] == "side"]
    np.testing.assert_allclose(rows["observed"], y.groupby(data.side).mean())
    np.testing.assert_allclose(rows["estimate"], data.a.groupby(data.side).mean())
    np.testing.assert_allclose(rows["std_error"], (y - data.a).groupby(data.side).sem(), rtol=1e-3)
    assert table.groupby("variable")["share"].sum().tolist() == pytest.approx([1] * 4)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_shuffling_a_linear_term_adds_twice_its_variance_to_the_squared_error(weights):
    explainer = Explainer(lambda d: 3 * d.a + d.b, X, 3 * X.a + X.b, weights=weights)
    result = explainer.model_parts(loss="mse", n_repeats=10)
    assert by_variable(result, "importance") == pytest.approx(
        {"a": 18 * X.a.var(), "b": 2 * X.b.var(), "c": 0}, rel=0.04
    )
    assert list(result.result["variable"]) == ["a", "b", "c"]
    assert 0 < result.result["std"][0] < 1
    own = explainer.model_parts(loss=metrics.mean_squared_error, n_repeats=10)
    np.testing.assert_allclose(own.result["importance"], result.result["importance"])


def test_a_group_is_shuffled_as_one():
    data = X.assign(b=X.a)
    explainer = Explainer(
        lambda d: d.a - d.b, data, np.zeros(2000), variable_groups={"both": ["a", "b"]}
    )
    assert by_variable(explainer.model_parts(), "importance") == {"both": 0, "c": 0}


def test_a_loss_that_ignores_weights_is_refused():
    with pytest.raises(ValueError, match="must take sample_weight"):
        Explainer(lambda d: d.a, X, X.a, weights=WEIGHTS).model_parts(loss=lambda y, p: 0)


def test_h_equals_its_definition():
    data, model = mixed_table(12), mixed_model()
    result = Explainer(model, data).model_parts("interactions").result.set_index("variable")

    def dependence(names):
        means = np.array(
            [oracles.mean_prediction(model, data, row[names]) for _, row in data.iterrows()]
        )
        return means - means.mean()

    for name, first, second in (
        ("colour:size", ["colour"], ["size"]),
        ("size", ["size"], list(data)[1:]),
    ):
        joint = dependence(first + second)
        excess = oracles.size(joint - dependence(first) - dependence(second))
        assert list(result.loc[name, ["h", "h_unnormalized"]]) == pytest.approx(
            [excess / oracles.size(joint), excess]
        )
    assert result["h"]["count:size"] == 0


def test_h_on_too_many_rows_is_refused():
    with pytest.raises(ValueError, match="limit is 3,000 rows"):
        Explainer(lambda d: d.a, normal_table(3001, "a")).model_parts("interactions", n_rows=None)


def test_a_score_given_as_the_loss_ranks_as_its_name_does():
    explainer = Explainer(lambda d: 3 * d.a + d.b, X, 3 * X.a + X.b + NOISE)
    by_function, by_name = (explainer.model_parts(loss=s) for s in (metrics.r2_score, "r2"))
    assert by_variable(by_function, "importance") == pytest.approx(
        by_variable(by_name, "importance")
    )
    assert list(by_function.result["variable"]) == ["a", "b", "c"]


def test_diagnostics_place_each_point_at_its_rows_mean():
    data = np.exp(2 * X[["a"]])
    table = Explainer(lambda d: d.a, data, data.a).model_diagnostics().result
    np.testing.assert_allclose(table["value"], table["observed"])
