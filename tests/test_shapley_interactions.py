import pickle
from itertools import combinations
from math import factorial

import lightgbm
import numpy as np
import oracles
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from examples import by_variable, mixed_model, mixed_table, normal_table, pipeline
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from explainers import Explainer, compare, load
from explainers.data.sample import Sample
from explainers.engines import selection
from explainers.engines.in_parts import in_folds
from explainers.engines.trees import sums

TYPE = "shap_interactions"


@pytest.fixture
def kernels(monkeypatch):
    """Use the tree kernels however small the work is."""
    monkeypatch.setattr(sums, "kernels_are_ready", lambda: True)


def by_definition(v, names):
    """Grabisch and Roubens' index for pairs, and for a variable its Shapley value less half."""
    n, rows = len(names), {}
    for pair in combinations(sorted(names), 2):
        others = [name for name in names if name not in pair]
        rows[pair] = sum(
            factorial(k) * factorial(n - k - 2) / factorial(n - 1)
            * (v([*S, *pair]) - v([*S, pair[0]]) - v([*S, pair[1]]) + v(S))
            for k in range(n - 1)
            for S in combinations(others, k)
        )  # fmt: skip
    return rows | {
        (name,): value - sum(x for pair, x in rows.items() if name in pair) / 2
        for name, value in oracles.shapley(v, names).items()
    }


def by_members(table, column="contribution"):
    return dict(zip(table["members"], table[column], strict=True))


def assert_as_defined(explainer, predict, data, weights=None, groups=None, rows=(0, 1)):
    table = explainer.predict_parts(data.iloc[list(rows)], TYPE).result
    groups = groups or {}
    grouped = {column for columns in groups.values() for column in columns}
    names = [*groups, *(name for name in data if name not in grouped)]
    for row in rows:
        v = oracles.game(predict, data, data.iloc[row], weights)
        expected = by_definition(
            lambda S, v=v: v([c for n in S for c in groups.get(n, [n])]), names
        )
        for k, (_, part) in enumerate(
            table[table["observation"] == row].groupby("output", sort=False)
        ):
            own = {members: np.atleast_1d(x)[k] for members, x in expected.items()}
            assert by_members(part) == pytest.approx(own, abs=1e-9)
            change = np.atleast_1d(v(list(data)) - v([]))[k]
            assert part["contribution"].sum() == pytest.approx(change, abs=1e-9)
    assert not table["std_error"].any()


@settings(max_examples=4)
@given(st.integers(0, 10_000), st.sampled_from([0, 3]))
def test_enumerated_pairs_are_as_defined_also_with_three_way_interactions(seed, n_classes):
    data, model = mixed_table(12, seed), mixed_model(seed, n_classes)
    weights = np.random.default_rng(seed).random(len(data))
    assert_as_defined(Explainer(model, data, weights=weights), model, data, weights, rows=[0])


@pytest.mark.parametrize("groups", [None, {"bulk": ["size", "count"]}])
@pytest.mark.parametrize("kind", ["regression", "three classes", "booster"])
def test_pairs_from_trees_are_as_defined(kind, groups, kernels, monkeypatch):
    monkeypatch.setattr("explainers.strategies.attribution.shapley.enumerated", None)
    data = mixed_table(150)
    y, weights = mixed_model()(data), np.random.default_rng(1).random(len(data))
    if kind == "three classes":
        final, y = RandomForestClassifier(3, random_state=0), pd.qcut(y, 3, labels=False)
    elif kind == "booster":
        final = lightgbm.LGBMRegressor(n_estimators=6, min_child_samples=3, verbose=-1, n_jobs=1)
    else:
        final = RandomForestRegressor(3, random_state=0)
    model = pipeline(final, data).fit(data, y)
    explainer = Explainer(model, data, weights=weights, variable_groups=groups, engine="trees")
    predict = getattr(model, "predict_proba", model.predict)
    assert_as_defined(explainer, predict, data, weights, groups, rows=[3])


@settings(max_examples=5)
@given(st.integers(0, 10_000))
def test_deep_trees_agree_with_enumeration_for_many_observations(seed):
    data = normal_table(200, "abcdefg", seed).round(1)
    forest = RandomForestRegressor(2, random_state=seed).fit(data, np.sin(data.prod(axis=1) * 9))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sums, "kernels_are_ready", lambda: True)
        fast, slow = (
            Explainer(forest, data[:70], engine=engine).predict_parts(data[50:90], TYPE).result
            for engine in ("trees", "black_box")
        )
    both = fast.merge(slow, on=["observation", "variable"])
    assert len(both) == 40 * 28
    np.testing.assert_allclose(both["contribution_x"], both["contribution_y"], atol=1e-9)


@pytest.mark.parametrize("groups", [None, {"ab": ["a", "b"]}])
def test_pairs_from_terms_are_as_defined(groups, monkeypatch):
    monkeypatch.setattr("explainers.strategies.attribution.shapley.enumerated", None)
    data = normal_table(60, "abcd").assign(e=list("xyz") * 20)
    y, weights = np.random.default_rng(0).normal(size=60), np.arange(60) % 3 + 0.5
    fit = smf.ols("y ~ a * b * c + e * d + I(d**2) + a:b:c:d", data.assign(y=y)).fit()
    explainer = Explainer(fit, data, weights=weights, variable_groups=groups, engine="linear")
    assert_as_defined(explainer, fit.predict, data, weights, groups, rows=[1])


def test_a_background_in_blocks_gives_the_same_pairs(kernels, monkeypatch):
    data = normal_table(90, "abcd")
    forest = RandomForestRegressor(3, random_state=0).fit(data, data.a * data.b * data.c)
    monkeypatch.setattr(selection, "BLOCK_ROWS", 32)
    monkeypatch.setattr("explainers.strategies.attribution.shapley.enumerated", None)
    assert_as_defined(Explainer(forest, data), forest.predict, data)


def test_folds_give_the_pairs_of_each_folds_model_on_its_own_rows(kernels):
    data, folds = normal_table(60, "abc"), np.arange(60) % 2
    y = data.a * data.b * data.c
    forests = [RandomForestRegressor(2, random_state=seed).fit(data, y) for seed in (0, 1)]
    models = [Explainer(forest, data)._models[0] for forest in forests]
    engine = in_folds([model.choice().build for model in models], folds, Sample.of(data))
    weights, pairs = np.full((60, 1), 1 / 60), np.array([[0, 2], [1, 2]])
    answer = engine.shapley(models[0].read_rows(data[:1]), weights, pairs)

    def predict(rows):
        return np.choose(folds, [forest.predict(rows) for forest in forests])

    expected = by_definition(oracles.game(predict, data, data.iloc[0]), list(data))
    assert answer[0, 3:, 0, 0] == pytest.approx([expected["a", "c"], expected["b", "c"]], abs=1e-9)


def wide_model(d):
    return np.tanh(d.a * d.b * d.c + d.d * d.e - d.f) + np.maximum(d.a, d.g) * d.b * d.e


@pytest.mark.parametrize("options", [{}, {"variables": ["a", "b", "e"]}])
def test_sampled_pairs_lie_within_two_standard_errors_95_percent_of_the_time(options):
    data, observation = normal_table(40, "abcdefg"), dict.fromkeys("abcdefg", 1.0)
    truth = Explainer(wide_model, data).predict_parts(observation, TYPE, **options)
    truth, hits = by_variable(truth, "contribution"), []
    for seed in range(30):
        explainer = Explainer(wide_model, data, random_state=seed)
        table = explainer.predict_parts(observation, TYPE, exact=False, **options).result
        assert table["contribution"].sum() == pytest.approx(sum(truth.values()))
        table = table[table["std_error"] > 1e-12]
        errors = table["contribution"] - table["variable"].map(truth)
        hits += list(errors.abs() <= 2 * table["std_error"])
    assert 0.91 <= np.mean(hits) <= 0.99


def test_errors_cover_the_sampling_of_background_rows(kernels):
    data = normal_table(3000, "abcd")
    forest = RandomForestRegressor(3, max_depth=6, random_state=0).fit(
        data, data.a * data.b + data.c
    )
    truth = by_variable(Explainer(forest, data).predict_parts(data.iloc[2], TYPE), "contribution")
    hits = []
    for seed in range(25):
        explainer = Explainer(forest, data, random_state=seed)
        table = explainer.predict_parts(data.iloc[2], TYPE, n_rows=300).result
        table = table[table["std_error"] > 1e-9]
        errors = table["contribution"] - table["variable"].map(truth)
        hits += list(errors.abs() <= 2 * table["std_error"])
    assert 0.88 <= np.mean(hits) < 1


def test_antithetic_orders_give_exact_pairs_for_three_way_interactions():
    data = normal_table(20, "abcde")
    explainer = Explainer(lambda d: d.a * d.b * d.c + np.sin(d.c - d.d), data)
    tables = (explainer.predict_parts(data.iloc[0], TYPE, exact=e).result for e in (False, True))
    sampled, exact = (by_members(t[t["members"].map(len) == 2]) for t in tables)
    assert sampled == pytest.approx(exact)


def test_sampled_pairs_do_not_depend_on_column_order_or_other_observations():
    data = normal_table(20, "abcdefg")
    first = Explainer(wide_model, data).predict_parts(data.iloc[[1]], TYPE, exact=False).result
    second = Explainer(wide_model, data.iloc[:, ::-1]).predict_parts(data[:2], TYPE, exact=False)
    assert by_members(first) == pytest.approx(by_members(second.result.query("observation == 1")))


def test_named_variables_keep_their_numbers_and_the_rest_share_one_row():
    data = mixed_table()
    explainer = Explainer(mixed_model(), data)
    whole = by_variable(explainer.predict_parts(data.iloc[0], TYPE), "contribution")
    part = explainer.predict_parts(data.iloc[0], TYPE, variables=["size", "grade", "flag"])
    rows = by_variable(part, "contribution")
    assert list(rows)[-1] == "other variables"
    assert sum(rows.values()) == pytest.approx(sum(whole.values()))
    del rows["other variables"]
    assert len(rows) == 6
    assert rows == pytest.approx({name: whole[name] for name in rows})
    assert by_variable(part, "value")["grade:size"] == (data["grade"][0], data["size"][0])


def test_a_model_has_zero_for_pairs_with_a_variable_that_it_does_not_take():
    data = normal_table(30, "abc")
    models = compare(
        Explainer(lambda d: d.a * d.b * d.c, data, label="three"),
        Explainer(lambda d: d.a * d.c, data[["c", "a"]], label="two"),
    )
    table = models.predict_parts(data.iloc[0], TYPE).result
    expected = by_definition(oracles.game(lambda d: d.a * d.c, data, data.iloc[0]), list("abc"))
    assert by_members(table[table["label"] == "two"]) == pytest.approx(expected)


def test_too_large_a_table_or_enumeration_is_refused():
    data = normal_table(700, [f"x{i}" for i in range(120)])
    explainer = Explainer(lambda d: d.x0, data)
    with pytest.raises(ValueError, match="5,082,000 rows"):
        explainer.predict_parts(data, TYPE)
    with pytest.raises(ValueError, match="limit is 16"):
        explainer.predict_parts(data.iloc[0], TYPE, exact=True)


def product_model(d):
    return d["size"] * np.where(d.colour == "red", 3, 1) + np.sin(d["count"]) + d.grade.cat.codes


@pytest.fixture(scope="module")
def explained():
    data = mixed_table(200)
    explainer = Explainer(product_model, data[:40], label="f")
    return data, {kind: explainer.predict_parts(data, kind) for kind in ("shap", TYPE)}


def test_many_observations_are_plotted_as_a_matrix_of_mean_sizes(explained):
    result = explained[1][TYPE]
    figure, table = result.plot(), result.result
    sizes = table["contribution"].abs().groupby(table["variable"]).mean()
    alone, pairs = (np.array(trace.z, dtype=float) for trace in figure.data)
    assert list(figure.layout.yaxis.ticktext[:2]) == ["colour (1)", "size (2)"]
    assert pairs[1, 0] == pytest.approx(sizes["colour:size"]) == np.nansum(pairs)
    assert alone[1, 1] == pytest.approx(sizes["size"])


def test_one_observation_is_plotted_as_bars_that_sum_to_the_change():
    data = mixed_table()
    result = Explainer(mixed_model(), data).predict_parts(data.iloc[0], TYPE)
    figure, first = result.plot(max_vars=5), result.result.iloc[0]
    (bars,) = (trace for trace in figure.data if trace.type == "bar")
    assert sum(bars.x) == pytest.approx(first.prediction - first.baseline)
    assert figure.layout.yaxis.ticktext[-1] == "16 other terms"


def texts_of(figure):
    return [note.text for note in figure.layout.annotations]


@pytest.mark.parametrize("kind", ["shap", TYPE])
def test_a_dependence_plot_draws_shapley_values_and_finds_the_partner(explained, kind):
    data, results = explained
    figure = results[kind].plot(kind="dependence", max_vars=1)
    (dots,) = (trace for trace in figure.data if trace.hovertext is not None)
    shapley = results["shap"].result.query("variable == 'size'")
    np.testing.assert_allclose(
        sorted(zip(dots.x, dots.y, strict=True)),
        sorted(zip(data["size"], shapley["contribution"], strict=True)),
    )
    assert "coloured by colour = red" in texts_of(figure)
    is_red = dict(zip(data["size"], data["colour"] == "red", strict=True))
    assert [code > 0 for code in dots.marker.color] == [is_red[x] for x in dots.x]


@pytest.mark.parametrize("kind", ["shap", TYPE])
def test_an_additive_model_gets_no_partner_even_among_correlated_inputs(kind):
    data = normal_table(400, "abc")
    data["b"] = data.a + 0.2 * data.b
    result = Explainer(lambda d: np.floor(2 * d.a) + d.b**3 + d.c, data[:20]).predict_parts(
        data, kind
    )
    assert not any("coloured by" in text for text in texts_of(result.plot(kind="dependence")))
    assert "coloured by c" in texts_of(result.plot(kind="dependence", color_by="c"))
    assert (kind == TYPE) == ("no pair of variables" in result.describe())


def test_a_saved_result_keeps_its_plots_and_the_order_of_levels(explained, tmp_path):
    result = explained[1][TYPE]
    figure = result.plot(kind="dependence")
    axes = [axis.ticktext for axis in figure.select_xaxes() if axis.ticktext]
    assert ("low", "mid", "high") in map(tuple, axes)
    for copy in (load(result.save(tmp_path / "pairs.json")), pickle.loads(pickle.dumps(result))):
        assert copy.plot(kind="dependence").to_json() == figure.to_json()
        assert copy.describe() == result.describe()
    assert "The strongest is colour with size" in result.describe()
    assert list(result.tables()) == ["result"]


def test_a_dependence_plot_takes_dates_groups_classes_and_hostile_names():
    data = mixed_table(30).assign(day=pd.date_range("2024-01-01", periods=30, tz="Europe/Paris"))
    data["<b>id</b>"] = [f"%{{y}} {i % 25}" for i in range(30)]
    model = mixed_model(n_classes=3)
    groups = {"bulk": ["size", "count"], "look": ["colour", "flag"]}
    result = Explainer(model, data, variable_groups=groups).predict_parts(data, "shap")
    figure = result.plot(kind="dependence")
    assert sum(trace.hovertext is not None for trace in figure.data) == 5 * 3
    assert "<b>id" not in figure.to_json().replace("\\u003c", "<").replace("\\u003e", ">")
    assert "no single value to draw: bulk" in texts_of(figure)[-1]


def test_plot_options_that_do_not_apply_are_refused(explained):
    result = explained[1]["shap"]
    with pytest.raises(ValueError, match="type='shap_interactions'"):
        result.plot(kind="matrix")
    with pytest.raises(ValueError, match="no option 'color_by'"):
        result.plot(color_by="size")
    with pytest.raises(ValueError, match="'size'"):
        result.plot(kind="dependence", color_by="sise")
