import numpy as np
import oracles
import pandas as pd
import pytest
from examples import Counting, by_variable, mixed_model, mixed_table, normal_table
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from explainers import Explainer


@settings(max_examples=6)
@given(st.integers(0, 10_000))
def test_enumerated_values_are_the_mean_over_all_orders(seed):
    data, model = mixed_table(15, seed), mixed_model(seed)
    weights = np.random.default_rng(seed).random(len(data))
    result = Explainer(model, data, weights=weights).predict_parts(data.iloc[0], "shap")
    expected = oracles.shapley(oracles.game(model, data, data.iloc[0], weights), list(data))
    assert by_variable(result, "contribution") == pytest.approx(expected)
    assert not result.result["std_error"].any()
    assert "cumulative" not in result.result


def wide_model(d):
    return np.tanh(d.a * d.b * d.c + d.d * d.e - d.f) + np.maximum(d.g, d.h) * d.i * d.j


@pytest.mark.parametrize("n_rows", [8, 300])
def test_sampled_values_lie_within_two_standard_errors_95_percent_of_the_time(n_rows):
    data, observation = normal_table(n_rows, "abcdefghij"), dict.fromkeys("abcdefghij", 1.0)
    weights = np.random.default_rng(0).uniform(1, 3, n_rows)
    exact = Explainer(wide_model, data, weights=weights).predict_parts(
        observation, "shap", exact=True
    )
    truth, hits = by_variable(exact, "contribution"), []
    for seed in range(40):
        explainer = Explainer(wide_model, data, weights=weights, random_state=seed)
        table = explainer.predict_parts(observation, "shap").result
        hits += list(
            (table["contribution"] - table["variable"].map(truth)).abs() <= 2 * table["std_error"]
        )
        assert table["std_error"].max() <= 0.01 * np.ptp(table["contribution"])
    assert 0.92 <= np.mean(hits) <= 0.98


@pytest.mark.parametrize("n_rounds", [1, 2, 3])
def test_the_standard_error_is_the_spread_over_seeds_after_any_round(n_rounds, monkeypatch):
    # The rows come in several blocks.
    monkeypatch.setattr("explainers.strategies.attribution.shapley_sampled.CELLS_AT_ONCE", 2**14)
    data, tables = normal_table(600, "abcdefghij"), []
    model = LogisticRegression(C=100).fit(data, data.sum(axis=1) > 0)
    for seed in range(40):
        explainer = Explainer(model, data, random_state=seed)
        options = {"tolerance": 0, "max_rounds": n_rounds}
        tables.append(explainer.predict_parts(data[:2], "shap", **options).result)
    truth = explainer.predict_parts(data[:2], "shap", exact=True).result
    table = pd.concat(tables).merge(truth, on=["observation", "variable"], suffixes=("", "_true"))
    scores = (table["contribution"] - table["contribution_true"]) / table["std_error"]
    assert np.sqrt(np.mean(scores**2)) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("dominant", ["outlier", "weight"])
def test_errors_cover_where_one_row_holds_most_of_the_variance(dominant):
    data, weights = normal_table(300, "abcdefghi"), np.ones(300)
    model = LogisticRegression().fit(data, data.sum(axis=1) > 0)
    if dominant == "outlier":
        data["a"] = np.append(6, data.a[1:] / 1000)
    else:
        weights[0] = 300
    observation, tables = data[1:2], []
    for seed in range(60):
        explainer = Explainer(model, data, weights=weights, random_state=seed)
        tables.append(explainer.predict_parts(observation, "shap", max_rounds=1).result)
    truth = by_variable(explainer.predict_parts(observation, "shap", exact=True), "contribution")
    own = pd.concat(tables).query("variable == 'a'")
    # One difference would give errors that vary as much as their mean, and often near zero.
    assert own["std_error"].std() < 0.3 * own["std_error"].mean()
    assert np.mean((own["contribution"] - truth["a"]).abs() <= 1.96 * own["std_error"]) >= 0.88


def test_a_second_round_removes_more_than_half_of_the_variance_of_a_probability():
    data = normal_table(300, [f"x{i}" for i in range(20)])
    explainer = Explainer(lambda d: 1 / (1 + np.exp(-d.sum(axis=1))), data)
    first, second = (
        explainer.predict_parts(data[:3], "shap", tolerance=0, max_rounds=n).result["std_error"]
        for n in (1, 2)
    )
    assert (second**2).sum() < 0.47 * (first**2).sum()


def test_antithetic_orders_are_exact_for_two_way_interactions():
    data = normal_table(50, "abcdefghij")
    explainer = Explainer(lambda d: d.a * d.b + np.sin(d.c - d.d) + d.e, data)
    sampled, exact = (explainer.predict_parts(data.iloc[0], "shap", exact=e) for e in (False, True))
    assert by_variable(sampled, "contribution") == pytest.approx(by_variable(exact, "contribution"))


def test_orders_by_row_beat_shared_orders_for_the_same_number_of_predictions():
    data, model = normal_table(300, "abcdefghij"), Counting(wide_model)
    explainer, observation = Explainer(model, data), data.iloc[0]
    truth = by_variable(explainer.predict_parts(observation, "shap", exact=True), "contribution")
    model.sizes.clear()
    ours = by_variable(
        explainer.predict_parts(observation, "shap", tolerance=0, max_rounds=3), "contribution"
    )
    v, rng = oracles.game(wide_model, data, observation), np.random.default_rng(0)
    orders = [list(rng.permutation(list(data))) for _ in range(sum(model.sizes) // 3000 + 1)]
    shared = {
        n: np.mean([v(o[: o.index(n) + 1]) - v(o[: o.index(n)]) for o in orders]) for n in data
    }
    errors = [oracles.size([values[n] - truth[n] for n in data]) for values in (ours, shared)]
    assert errors[0] < errors[1] / 2


def test_a_huge_observation_changes_neither_the_rounds_nor_the_order_of_another():
    data = normal_table(300, "abcdefghijk")
    explainer = Explainer(lambda d: wide_model(d) + d.k, data, random_state=0)
    asked = data[:2].assign(k=[0.0, 1e18])
    alone, both = (
        explainer.predict_parts(rows, "shap", tolerance=0.002, n_rows=100).result[:11]
        for rows in (asked[:1], asked)
    )
    assert list(both["variable"]) == list(alone["variable"])
    for column in ("contribution", "std_error"):
        np.testing.assert_allclose(both[column], alone[column])


def test_a_spent_budget_is_noted():
    data = normal_table(50, "abcdefghij")
    result = Explainer(wide_model, data).predict_parts(
        data.iloc[0], "shap", tolerance=1e-6, max_rounds=2
    )
    assert "did not reach the tolerance" in result.info["wide_model"].notes[0]


def test_enumerating_too_many_variables_is_refused():
    data = normal_table(5, "abcdefghijklmnopq")
    with pytest.raises(ValueError, match="17 variables, and the limit is 16"):
        Explainer(wide_model, data).predict_parts(data.iloc[0], "shap", exact=True)
