import numpy as np
import oracles
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from examples import (
    Counting,
    assert_same_numbers,
    by_variable,
    mixed_model,
    mixed_table,
    normal_table,
    pipeline,
    real,
)
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingRegressor

from explainers import BreakDown, Explainer

seeds = st.integers(0, 10_000)
INTERACTIONS = "break_down_interactions"


@given(
    seeds, st.sampled_from([0, 3]), st.booleans(), st.integers(1, 3), st.sampled_from([1.0, 4.0])
)
def test_break_downs_equal_their_definition(seed, n_classes, is_weighted, max_order, preference):
    data, model = mixed_table(25, seed), mixed_model(seed, n_classes)
    weights = np.random.default_rng(seed).integers(1, 5, len(data)) if is_weighted else None
    observation, explainer = (
        mixed_table(25, seed + 1).iloc[0],
        Explainer(model, data, weights=weights),
    )
    options = {"type": INTERACTIONS, "max_order": max_order, "interaction_preference": preference}
    table = explainer.predict_parts(observation, **(options if max_order > 1 else {})).result
    v = oracles.game(model, data, observation, weights)
    path = oracles.break_down(v, list(data), max_order, preference)
    for number, (_, rows) in enumerate(table.groupby("output", sort=False)):
        assert list(rows["members"]) == [members for members, _ in path]
        expected = [np.ravel(change)[number] for _, change in path]
        np.testing.assert_allclose(rows["contribution"], expected, atol=1e-10)


@given(
    seeds,
    st.sampled_from(["break_down", INTERACTIONS, "shap"]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([0, 2, 3]),
)
def test_baseline_plus_contributions_is_the_prediction(
    seed, kind, is_weighted, is_grouped, n_classes
):
    data, model = mixed_table(20, seed), mixed_model(seed, n_classes)
    weights = np.random.default_rng(seed).random(len(data)) if is_weighted else None
    groups = {"look": ["colour", "size"]} if is_grouped else None
    explainer = Explainer(model, data, weights=weights, variable_groups=groups)
    options = {"exact": seed % 2 == 0, "max_rounds": 1} if kind == "shap" else {}
    table = explainer.predict_parts(data.iloc[:3], kind, **options).result
    for (output, row), steps in table.groupby(["output", "observation"]):
        own = model(data)[:, output] if n_classes else model(data)
        assert steps["baseline"].iloc[0] == pytest.approx(np.average(own, weights=weights))
        assert steps["baseline"].iloc[0] + steps["contribution"].sum() == pytest.approx(own[row])
        assert steps["prediction"].iloc[0] == pytest.approx(own[row])


def test_variables_go_by_absolute_effect_and_ties_by_name():
    data = pd.DataFrame(0.0, range(3), ["d", "c", "b", "a"])
    explainer = Explainer(lambda d: d.d + d.a + 2 * d.b - 5 * d.c, data)
    result = explainer.predict_parts(dict.fromkeys("abcd", 1))
    assert list(result.result["variable"]) == ["c", "b", "a", "d"]


@pytest.mark.parametrize("kind", ["break_down", INTERACTIONS])
def test_order_gives_the_first_steps_and_a_tuple_is_one_step(kind):
    data, model = mixed_table(), mixed_model()
    table = (
        Explainer(model, data)
        .predict_parts(data.iloc[0], kind, order=["flag", ("size", "grade")])
        .result
    )
    assert list(table["variable"][:2]) == ["flag", "grade:size"]
    assert table["value"][1] == (data["grade"][0], data["size"][0])
    v = oracles.game(model, data, data.iloc[0])
    assert table["contribution"][1] == pytest.approx(v(["flag", "size", "grade"]) - v(["flag"]))


def test_a_strategy_object_equals_its_options():
    data = mixed_table()
    explainer, order = Explainer(mixed_model(), data), list(data)
    by_object = explainer.predict_parts(data.iloc[0], BreakDown(order=order))
    assert list(by_object.result["variable"]) == order
    assert_same_numbers(by_object, explainer.predict_parts(data.iloc[0], order=order))


@pytest.mark.parametrize("kind", ["break_down", INTERACTIONS, "shap"])
def test_unasked_variables_share_the_last_step(kind):
    data, model = mixed_table(), mixed_model()
    table = Explainer(model, data).predict_parts(data.iloc[0], kind, variables=["flag"]).result
    assert list(table["variable"]) == ["flag", "other variables"]
    assert table["contribution"].sum() == pytest.approx(model(data)[0] - model(data).mean())


@pytest.mark.parametrize("scale", [1e-9, 1e-4, 1, 1e4, 1e9])
@pytest.mark.parametrize("width", [np.float32, np.float64])
def test_an_additive_model_never_gets_a_pair(scale, width):
    data = normal_table(300, "abcdef")

    def model(d):
        return (scale * (7 + np.sin(d.a) + d.b**2 - 3 * d.c + 1e-7 * d.d)).astype(width)

    options = {"interaction_preference": 1e6, "max_order": 3}
    result = Explainer(model, data).predict_parts(data.iloc[:5], INTERACTIONS, **options)
    assert set(result.result["members"].map(len)) == {1}


def test_a_pair_without_single_effects_is_found_among_200_variables():
    data = normal_table(80, [f"x{i}" for i in range(200)])
    data["x150"], data["x199"] = np.tile([1, -1], 40), np.repeat([1, -1], 40)

    def model(d):
        return d["x150"] * d["x199"] + 0.2 * d.iloc[:, :100].sum(axis=1)

    result = Explainer(model, data).predict_parts(dict.fromkeys(data, 1), INTERACTIONS)
    effects = result.effects.set_index("variable")["net_effect"]
    assert result.result["variable"][0] == "x150:x199"
    assert list(effects[["x150", "x199", "x150:x199"]]) == pytest.approx([0, 0, 1])
    assert any("60 of 200" in note for note in result.info["model"].notes)


def test_a_planted_triple_is_found():
    data = normal_table(200, [f"x{i:02}" for i in range(30)])
    explainer = Explainer(lambda d: d.x03 * d.x11 * d.x27 + 0.3 * d.sum(axis=1), data)
    result = explainer.predict_parts(dict.fromkeys(data, 1.5), INTERACTIONS, max_order=3)
    assert result.result["members"][0] == ("x03", "x11", "x27")


@pytest.mark.parametrize("kind", ["break_down", INTERACTIONS, "shap"])
def test_many_observations_equal_each_alone_and_share_their_calls(kind):
    data, model = mixed_table(), Counting(mixed_model())
    explainer, options = Explainer(model, data), {"exact": False} if kind == "shap" else {}
    model.sizes.clear()
    together = explainer.predict_parts(data.iloc[:6], kind, **options).result
    n_calls = len(model.sizes)
    alone = [explainer.predict_parts(data.iloc[i], kind, **options).result for i in range(6)]
    alone = pd.concat(alone)
    assert list(together["variable"]) == list(alone["variable"])
    np.testing.assert_allclose(together["contribution"], alone["contribution"], atol=1e-12)
    assert n_calls < (len(model.sizes) - n_calls) / 2


def test_a_group_is_attributed_as_one_variable():
    data, model = mixed_table(), mixed_model()
    explainer = Explainer(model, data, variable_groups={"look": ["colour", "size"]})
    result = explainer.predict_parts(data.iloc[0], order=["look"])
    v = oracles.game(model, data, data.iloc[0])
    assert by_variable(result, "contribution")["look"] == pytest.approx(
        v(["colour", "size"]) - v([])
    )
    assert len(result.result) == 5


def test_matching_refuses_an_observation_that_no_row_matches():
    data = mixed_table()
    with pytest.raises(ValueError, match=r"No row matches observation 0 on 'size'"):
        Explainer(mixed_model(), data).predict_parts(
            dict(data.iloc[0], size=9), reference="matching"
        )


def test_distributions_are_the_percentiles_of_the_rows_after_each_step():
    data, model = mixed_table(), mixed_model()
    result = Explainer(model, data).predict_parts(data.iloc[0], keep_distributions=True)
    fixed = list(result.result["variable"])
    for step, rows in result.distributions.groupby("step"):
        predictions = model(oracles.overwritten(data, data.iloc[0][fixed[:step]]))
        expected = np.quantile(predictions, rows["quantile"] * (1 - 1e-12), method="inverted_cdf")
        np.testing.assert_allclose(rows["prediction"], expected)
    assert step == 6


class TestCredibility:
    def test_the_standard_error_is_that_of_a_mean_over_rows(self):
        data = normal_table(400, "abc")
        explainer = Explainer(lambda d: d.a * d.b + d.c, data)
        effects = explainer.predict_parts(
            {"a": 2, "b": 3, "c": 1}, INTERACTIONS, bootstrap=1000
        ).effects
        errors = effects.set_index("variable")["std_error"]
        assert errors["a:b"] == pytest.approx(((2 - data.a) * (3 - data.b)).std() / 20, rel=0.08)
        assert errors["c"] == pytest.approx(data.c.std() / 20, rel=0.08)
        assert errors["a:c"] == 0

    def test_a_clear_pair_is_always_selected_and_a_borderline_one_sometimes(self):
        data = normal_table(100, "abcd")
        data -= data.mean()
        explainer = Explainer(lambda d: 9 * d.a * d.b + d.c * d.d + d.c, data)
        result = explainer.predict_parts(dict.fromkeys("abcd", 1), INTERACTIONS, bootstrap=200)
        rates = result.effects.set_index("variable")["selection_rate"]
        assert (rates["a:b"], rates["a:c"]) == (1, 0)
        assert 0.1 < rates["c:d"] < 0.9
        assert rates["c"] == pytest.approx(1 - rates["c:d"])

    def test_resampling_asks_the_model_nothing_new_and_changes_no_estimate(self):
        data, model = mixed_table(), Counting(mixed_model())
        explainer, results, counts = Explainer(model, data), [], []
        for bootstrap in (0, 200):
            model.sizes.clear()
            results.append(explainer.predict_parts(data.iloc[0], INTERACTIONS, bootstrap=bootstrap))
            counts.append(sum(model.sizes))
        assert counts[0] == counts[1]
        assert_same_numbers(*results)

    def test_draws_give_the_models_own_uncertainty(self):
        data = normal_table(200, "ab")
        data["y"] = data.a * data.b + normal_table(200, "e", 1).e
        fit = smf.ols("y ~ a * b", data).fit()
        effects = (
            Explainer(fit, data).predict_parts({"a": 2, "b": 3}, INTERACTIONS, bootstrap=20).effects
        )
        pair = effects.set_index("variable").loc["a:b"]
        expected = fit.bse["a:b"] * ((2 - data.a) * (3 - data.b)).mean()
        assert pair["draws_std_error"] == pytest.approx(expected)
        assert pair["draws_selection_rate"] == 1


def test_a_description_names_the_output_and_the_largest_steps():
    data = pd.DataFrame({"age": [0, 2], "town": ["a", "b"]})
    explainer = Explainer(
        lambda d: 10 * d.age - 4 * (d.town == "b"), data, pd.Series([1, 5], name="cost")
    )
    assert explainer.predict_parts({"age": 3, "town": "b"}).describe() == (
        "For observation 0, the model puts the predicted cost at 26, against an average of 8. "
        "It is raised most by age = 3 (+20). It is lowered most by town = b (-2)."
    )


def test_ames_gives_a_readable_interaction_break_down_by_default():
    X = real("modeldata", "ames")
    y = X.pop("Sale_Price")
    model = pipeline(HistGradientBoostingRegressor(max_iter=40), X).fit(X, y)
    result = Explainer(model, X, y).predict_parts(X.iloc[0], INTERACTIONS)
    labels = result.plot().layout.yaxis.ticktext
    assert 13 <= len(labels) <= 16
    assert labels[-2].endswith("other variables")
    assert result.result["members"].map(len).sum() == 73
    assert result.result["cumulative"].iloc[-1] == pytest.approx(model.predict(X.iloc[:1])[0])
