"""Counterfactuals hold in the model itself, keep to their limits, and cost what they must."""

import gc
import itertools
import pickle
import weakref
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xgboost
from counterfactual_oracles import booster_optimum, cost_of, scan
from examples import credit, expit, mixed_model, mixed_table, normal_table, pipeline, quietly
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import explainers
from explainers import Explainer, compare

QUICK = {"support": False}
MIXED = mixed_table(150)


def options_of(result, rows):
    """Yield each option's table, its observation, and that row with the changes made."""
    for (label, name, number), table in result.result.groupby(["label", "observation", "option"]):
        row = rows.loc[[name]]
        changes = result.changes(number, name, label)
        typed = {c: pd.Series([x], row.index, dtype=row[c].dtype) for c, x in changes.items()}
        yield table, row, row.assign(**typed)


def least_costs(result):
    return result.result.groupby("observation", sort=False)["cost"].min()


def assert_sound(result, rows, is_met):
    """Every option meets the goal, and none does without one of its changes."""
    assert len(result.result)
    for table, row, new in options_of(result, rows):
        assert is_met(new, row)
        for name in table["variable"]:
            assert not is_met(new.assign(**{name: row[name]}), row)


def flips(model):
    return lambda new, row: model.predict(new)[0] != model.predict(row)[0]


@cache
def classifier(kind):
    scores = mixed_model(1)(MIXED)
    labels = np.where(scores > np.median(scores), "yes", "no")
    if kind == "three classes":
        labels = pd.qcut(scores, 3, labels=["a", "b", "c"]).astype(str)
    final = {
        "linear": LogisticRegression(),
        "three classes": LogisticRegression(),
        "scores": LinearSVC(),
        "forest": RandomForestClassifier(6, random_state=0),
        "tree": DecisionTreeClassifier(random_state=0),
        "booster": HistGradientBoostingClassifier(max_iter=10),
        "neighbors": KNeighborsClassifier(4),
        "own rule": FixedThresholdClassifier(LogisticRegression(), threshold=0.8),
    }[kind]
    model = pipeline(final, MIXED).fit(MIXED, labels)
    return model, Explainer(model, MIXED)


KINDS = ["linear", "three classes", "scores", "forest", "tree", "booster", "neighbors", "own rule"]
BOUNDS = {
    "size": st.sampled_from([(-0.5, 0.77), (None, 0), (1.234567891, None), "increase"]),
    "count": st.sampled_from([(0.5, 2.5), (3, 3), "decrease"]),
    "colour": st.sampled_from([["red"], ["green", "blue"], []]),
    "patchy": st.sampled_from([(0.3, 9), "decrease"]),
}


def is_within(bounds, old, new):
    if isinstance(bounds, str):
        return pd.isna(old) or (new > old if bounds == "increase" else new < old)
    if isinstance(bounds, list):
        return new in bounds
    return (bounds[0] is None or new >= bounds[0]) and (bounds[1] is None or new <= bounds[1])


@given(
    st.sampled_from(KINDS),
    st.integers(0, len(MIXED) - 1),
    st.sets(st.sampled_from(list(MIXED)), max_size=4),
    st.fixed_dictionaries({}, optional=BOUNDS),
)
def test_every_option_holds_in_the_model_and_keeps_to_its_limits(kind, at, fixed, bounds):
    (model, explainer), rows = classifier(kind), MIXED.iloc[[at]]
    bounds = {name: allowed for name, allowed in bounds.items() if name not in fixed}
    result = explainer.predict_counterfactual(rows, fixed=fixed, bounds=bounds, **QUICK)
    sets = []
    for table, row, new in options_of(result, rows):
        assert flips(model)(new, row)
        sets.append(frozenset(table["variable"]))
        costs = []
        for name in sets[-1]:
            old, value = row[name].iloc[0], new[name].iloc[0]
            assert name not in fixed
            assert name not in bounds or is_within(bounds[name], old, value)
            assert value in set(MIXED[name]) or MIXED[name].min() < value < MIXED[name].max()
            assert not flips(model)(new.assign(**{name: row[name]}), row)
            costs.append(cost_of(MIXED, name, old, [value])[0])
        np.testing.assert_allclose(table["cost"], sum(costs))
    assert len(set(sets)) == len(sets) == result.outcomes["n_options"][0] <= 3
    assert result.result["cost"].is_monotonic_increasing


@pytest.mark.parametrize("kind", KINDS)
def test_an_option_never_costs_more_than_a_scan_of_one_input_at_a_time(kind):
    (model, explainer), rows = classifier(kind), MIXED.iloc[:4]
    result = explainer.predict_counterfactual(rows, n=1, **QUICK)
    assert_sound(result, rows, flips(model))
    for name in rows.index:
        row = rows.loc[[name]]
        scanned = scan(lambda new, row=row: model.predict(new) != model.predict(row), MIXED, row)
        assert least_costs(result)[name] <= scanned + 2e-6


@pytest.mark.parametrize("engine", ["linear", "encoded", "black_box"])
def test_the_cost_for_a_linear_model_is_the_margin_over_the_steepest_slope(engine):
    X = normal_table(400, "abcd") * [1, 30, 1e-4, 1e6]
    y = (X / X.std()) @ [1, -2, 1.5, 0.5] + normal_table(400, "e", 1)["e"] > 0
    model = pipeline(LogisticRegression(), X).fit(X, y)
    rows = X[np.abs(model.decision_function(X)) < 2].iloc[:5]
    result = Explainer(model, X, engine=engine).predict_counterfactual(rows, **QUICK)
    slopes = np.sort(np.abs(model[-1].coef_[0]))[::-1]
    expected = np.abs(model.decision_function(rows))[:, None] / slopes[:2]
    costs = result.result.groupby(["observation", "option"])["cost"].first().unstack()
    np.testing.assert_allclose(costs[1], expected[:, 0], atol=2e-6)
    assert (costs[2] >= expected[:, 1] - 1e-9).all()
    np.testing.assert_allclose((costs[2] - expected[:, 1]).median(), 0, atol=2e-6)


@pytest.mark.parametrize("link", ["Logit", "Probit", "CLogLog"])
def test_with_bounds_and_levels_a_glms_cost_is_that_of_a_linear_program(link):
    from scipy.optimize import linprog

    X = normal_table(500, "abcd").assign(g=np.tile(["u", "v"], 250))
    margin = X[list("abcd")] @ [1, 0.9, -0.7, 0.3] + 0.8 * (X["g"] == "v")
    y = (np.random.default_rng(1).random(500) < expit(margin)).astype(int)
    family = sm.families.Binomial(getattr(sm.families.links, link)())
    fit = sm.GLM.from_formula("y ~ a + b + c + d + g", X.assign(y=y), family=family).fit()
    row = pd.DataFrame([{"a": -1.0, "b": -1.0, "c": 0.5, "d": 0.0, "g": "u"}])
    bounds = {"a": (-2, -0.7), "b": (-1.5, -0.5), "c": (0.1, 1), "d": (-2, 2)}
    result = Explainer(fit, X).predict_counterfactual(row, to=0.45, bounds=bounds, **QUICK)
    slopes, spreads = fit.params[list("abcd")].abs(), X[list("abcd")].std(ddof=0)
    needed = family.link(0.45) - family.link(fit.predict(row)[0])
    room = [(0, 0.3), (0, 0.5), (0, 0.4), (0, 2)]
    programs = [
        linprog(1 / spreads, [-slopes], [k * fit.params["g[T.v]"] - needed], bounds=room)
        for k in (0, 1)
    ]
    least = min(k + solved.fun for k, solved in enumerate(programs) if solved.success)
    assert len(result.changes()) > 2
    assert least_costs(result)[0] == pytest.approx(least, abs=5e-6)


def test_a_whole_number_is_topped_up_by_another_input_only_where_that_saves_much():
    X = pd.DataFrame({"steps": np.arange(100) % 50, "fine": np.linspace(0, 1, 100)})
    explainer = Explainer(LinearRegression().fit(X, X @ [1, 10]), X)
    near, far = (explainer.predict_counterfactual(X.iloc[0], to=to, **QUICK) for to in (1.1, 40.1))
    assert near.changes() == {"steps": 1, "fine": pytest.approx(0.01, abs=1e-6)}
    assert far.changes() == {"steps": 41}


def test_a_curved_boundary_is_met_near_its_closest_point():
    X = normal_table(400, "ab").abs() * 2
    explainer = Explainer(lambda rows: rows["a"] * rows["b"], X)
    result = explainer.predict_counterfactual({"a": 0.5, "b": 0.5}, to=4, **QUICK)
    a, b = X.std(ddof=0)
    assert least_costs(result)[0] == pytest.approx(4 / np.sqrt(a * b) - 0.5 / a - 0.5 / b, rel=0.01)


def test_on_a_booster_the_median_cost_is_within_five_percent_of_the_optimum():
    X, status = credit()
    X = X.select_dtypes("number").astype(float)
    model = xgboost.XGBClassifier(n_estimators=40, max_depth=5).fit(X, status == "good")
    rows = X[model.predict(X) == 0].iloc[:9]
    explainer = Explainer(model, X)
    result = explainer.predict_counterfactual(rows, n=1, **QUICK)
    assert_sound(result, rows, flips(model))
    assert (result.result.groupby("observation").size() > 1).sum() > 4
    ratios = [
        cost / booster_optimum(model.get_booster(), X, rows.loc[[name]], 1, cost)
        for name, cost in least_costs(result).items()
    ]
    assert min(ratios) > 1 - 1e-6
    assert np.median(ratios) <= 1.05


def test_a_tree_is_crossed_just_past_its_threshold_also_behind_a_transform():
    X = pd.DataFrame({"x": np.exp(np.linspace(-3, 3, 50)), "z": np.arange(50) % 2})
    steps = FunctionTransformer(np.log1p), DecisionTreeClassifier()
    model = make_pipeline(*steps).fit(X, X["x"] > 2)
    result = Explainer(model, X).predict_counterfactual(X.iloc[[0]], **QUICK)
    assert 0 < result.changes()["x"] - np.expm1(model[-1].tree_.threshold[0]) < 1e-5


def test_changes_that_only_work_together_are_found_where_the_model_is_flat():
    X = pd.DataFrame(itertools.product(range(4), repeat=5), columns=list("abcde"))
    explainer = Explainer(lambda rows: (rows[list("abcd")] >= 2).all(axis=1) * 1.0, X)
    result = explainer.predict_counterfactual(X.iloc[0], to=1, **QUICK)
    assert result.changes() == dict.fromkeys("abcd", 2)
    assert result.outcomes["n_options"].tolist() == [1]


@pytest.mark.parametrize("scale", ["response", "link"])
@pytest.mark.parametrize("target_class", ["yes", "no"])
def test_the_default_goal_is_across_the_explainers_cutoff(scale, target_class):
    (model, _), rows = classifier("linear"), MIXED.iloc[:6]
    explainer = Explainer(model, MIXED, cutoff=0.2, target_class=target_class, scale=scale)
    result = explainer.predict_counterfactual(rows, n=1, **QUICK)

    def is_predicted(frame):
        return model.predict_proba(frame)[0, int(target_class == "yes")] >= 0.2

    assert_sound(result, rows, lambda new, row: is_predicted(new) != is_predicted(row))
    for table, row, new in options_of(result, rows):
        np.testing.assert_allclose(table["prediction"], explainer.predict(row)[0])
        np.testing.assert_allclose(table["new_prediction"], explainer.predict(new)[0])
    cutoff = 0.2 if scale == "response" else np.log(0.25)
    np.testing.assert_allclose(result.outcomes["threshold"], cutoff)


@pytest.mark.parametrize("target_class", [None, "a"])
def test_of_several_classes_the_one_asked_for_is_reached(target_class):
    (model, _), rows = classifier("three classes"), MIXED.iloc[:6]
    explainer = Explainer(model, MIXED, target_class=target_class)
    result = explainer.predict_counterfactual(rows, to="c", n=1, **QUICK)
    assert_sound(result, rows, lambda new, _: model.predict(new)[0] == "c")
    statuses = np.where(model.predict(rows) == "c", "already met", "found")
    assert result.outcomes["status"].tolist() == statuses.tolist()
    assert set(result.result["output"]) == {target_class or "c"}


def test_without_a_class_to_reach_each_option_names_its_new_one():
    (model, explainer), rows = classifier("three classes"), MIXED.iloc[:4]
    result = explainer.predict_counterfactual(rows, **QUICK)
    for table, _, new in options_of(result, rows):
        assert set(table["output"]) == set(model.predict(new))
        np.testing.assert_allclose(table["new_prediction"], model.predict_proba(new).max())
    assert f"anything but {model.predict(rows)[0]}" in result.describe()


def test_an_integer_names_a_class_and_a_float_a_value():
    X = normal_table(100, "ab")
    model = LogisticRegression().fit(X, (X["a"] > 0).astype(int))
    explainer, row = Explainer(model, X), {"a": -1, "b": 0}
    reached = [explainer.predict_counterfactual(row, to=to, **QUICK) for to in (1, 0.9, 1.0)]
    assert [r.result["new_prediction"][0].round(4) for r in reached[:2]] == [0.5, 0.9]
    assert reached[2].outcomes["status"].tolist() == ["none found"]


def test_a_regression_rises_or_falls_to_the_value():
    function, rows = mixed_model(2), MIXED.iloc[:6]
    to = np.median(function(rows))
    result = Explainer(function, MIXED).predict_counterfactual(rows, to=to, **QUICK)
    assert_sound(result, rows, lambda new, row: (function(new) - to) * (function(row) - to) <= 0)
    assert result.outcomes["goal"].value_counts().to_dict() == {"at least": 3, "at most": 3}


def test_whole_weights_are_counts():
    X, weights = normal_table(60, "ab"), np.arange(60) % 4
    model = LinearRegression().fit(X, X @ [1, 1.1])
    weighted, repeated = (
        explainer.predict_counterfactual(X.iloc[:2], to=1).result
        for explainer in (
            Explainer(model, X, weights=weights),
            Explainer(model, X.loc[X.index.repeat(weights)]),
        )
    )
    pd.testing.assert_frame_equal(weighted, repeated)


def test_a_one_hot_group_stays_valid_even_beside_a_continuous_column():
    rng = np.random.default_rng(0)
    X = pd.get_dummies(rng.choice(list("pqrs"), 200), dtype=int).assign(x=rng.random(200))
    model = LinearRegression().fit(X, X @ [0, 3, 4, 5, 1])
    row = X[X["p"] == 1].iloc[:1]
    for columns in ("pqrs", "pqrsx"):
        explainer = Explainer(model, X, variable_groups={"letter": list(columns)})
        ask = lambda e=explainer, **limits: e.predict_counterfactual(row, to=2.9, **limits)  # noqa: E731
        assert ask().changes() == {"p": 0, "q": 0, "r": 0, "s": 1}
        assert ask().result[["value", "new_value", "cost"]].values.tolist() == [["p", "s", 1]]
        assert ask(fixed="s", bounds={"r": (0, 0)}).changes()["q"] == 1
        assert ask(fixed="letter").result.empty
    assert ask(fixed="p").result.empty


DAYS = pd.date_range("2024-03-01", periods=60)
COLUMNS = {
    "dates": (DAYS, DAYS[41]),
    "zoned": (DAYS.tz_localize("Europe/Paris"), DAYS.tz_localize("Europe/Paris")[41]),
    "days": (list(DAYS.date), DAYS.date[41]),
    "durations": (DAYS - DAYS[0], pd.Timedelta(41, "D")),
    "nullable": (pd.array([*range(59), None], "Int64"), 41),
    "huge": (2**60 + np.arange(60), 2**60 + 41),
    "decimals": ([Decimal(k) / 4 for k in range(60)], 10.01),
    "float32": (np.arange(60, dtype="float32") / 8, pytest.approx(5, abs=1e-5)),
    "tiny": (np.arange(60) * 1e-10, pytest.approx(40e-10, rel=1e-5, abs=0)),
    "ordered": (pd.Categorical(range(60), ordered=True), 41),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_new_value_is_the_nearest_that_the_column_can_hold(kind):
    values, expected = COLUMNS[kind]
    X = pd.DataFrame({"x": values})
    edge = X["x"][40]
    explainer = Explainer(lambda rows: (rows["x"] > edge).fillna(False).astype(float), X)
    result = explainer.predict_counterfactual(X.iloc[[3]], to=1, bounds={"x": "increase"})
    assert result.changes() == {"x": expected}
    assert explainer.predict(result.changes()) == [1]
    assert "from" in result.describe()
    result.plot()


def test_a_missing_value_is_filled_for_the_cost_of_a_level_and_none_is_made_missing():
    X = pd.DataFrame({"x": [np.nan, *range(21)]})
    explainer = Explainer(lambda rows: rows["x"].fillna(-5), X)
    filled = explainer.predict_counterfactual(X.iloc[0], to=3).result
    assert filled[["new_value", "cost"]].values.tolist() == [[10, 1]]
    assert explainer.predict_counterfactual(X.iloc[0], to=14.5).changes() == {"x": 15}
    assert explainer.predict_counterfactual(X.iloc[5], to=-1).result.empty


def test_an_infinite_value_is_replaced_for_the_cost_of_a_level():
    X = pd.DataFrame({"x": [np.inf, *range(21)]})
    result = Explainer(lambda rows: rows["x"].clip(0, 30), X).predict_counterfactual(X[:1], to=4)
    assert result.result[["new_value", "cost"]].values.tolist() == [[4, 1]]


def test_support_marks_a_value_that_such_rows_never_have():
    X = normal_table(600, "abc")
    X["b"] = X["a"] + 0.1 * X["b"]
    explainer = Explainer(lambda rows: rows["a"] + rows["c"], X)
    result = explainer.predict_counterfactual(dict.fromkeys("abc", 0), to=1)
    assert dict(result.result[["variable", "support"]].values) == {"a": 0, "c": 1}
    assert result.describe().count("unusual") == 1


def test_compared_models_each_get_their_own_options():
    X = normal_table(80, "abc")
    first, second = LinearRegression().fit(X[["a", "b"]], X["a"]), lambda rows: 2 * rows["c"]
    both = compare(Explainer(first, X, label="one"), Explainer(second, X, label="two"))
    result = both.predict_counterfactual(dict.fromkeys("abc", 0.0), to=1, fixed="b", **QUICK)
    assert result.changes(label="one") == {"a": pytest.approx(1, abs=2e-6)}
    assert result.changes(label="two") == {"c": pytest.approx(0.5, abs=2e-6)}
    with pytest.raises(ValueError, match="which label"):
        result.changes()


def test_an_option_does_not_depend_on_the_other_rows_or_the_order_of_columns():
    model, explainer = classifier("booster")
    together = explainer.predict_counterfactual(MIXED.iloc[:3], **QUICK).result
    turned = Explainer(model, MIXED.iloc[:, ::-1])
    alone = turned.predict_counterfactual(MIXED.iloc[[2]], **QUICK).result
    own = together[together["observation"] == 2]
    assert alone[["variable", "new_value"]].values.tolist() == (
        own[["variable", "new_value"]].values.tolist()
    )


def test_a_rule_that_the_data_does_not_reveal_is_still_obeyed():
    X = pd.DataFrame({"x": [-3.0, -2.5, -2, 2, 2.5, 3]})
    with quietly():
        model = FixedThresholdClassifier(LogisticRegression(), threshold=0.7).fit(X, X["x"] > 0)
    result = Explainer(model, X).predict_counterfactual(X.iloc[[0]], **QUICK)
    assert result.result["new_prediction"].tolist() == [pytest.approx(0.7, abs=1e-5)]


@pytest.mark.parametrize("fixed", [[], list(MIXED)])
def test_a_result_says_where_there_is_no_option_and_survives_saving(fixed, tmp_path):
    rows = MIXED.iloc[:4].set_axis(["<b>p</b>", "$q$", "r", "s"])
    explainer = classifier("linear")[1]
    result = explainer.predict_counterfactual(rows, to="yes", fixed=fixed)
    assert set(result.outcomes["status"]) == {"already met", "none found" if fixed else "found"}
    for copy in (
        explainers.load(result.save(tmp_path / "r.json")),
        pickle.loads(pickle.dumps(result)),
    ):
        assert copy.describe() == result.describe()
        assert copy.plot().to_json() == result.plot().to_json()
        pd.testing.assert_frame_equal(copy.tables()["result"], result.tables()["result"])
    assert ("No allowed changes were found" in result.describe()) == bool(fixed)
    assert ("No option was found" in repr(result)) == bool(fixed)
    assert ("no option found" in result.plot().to_json()) == bool(fixed)
    assert "<b>p" not in result.to_html(tmp_path / "r.html").read_text(encoding="utf-8")


def test_the_sentence_and_the_plot_round_a_new_value_so_that_it_suffices():
    X = normal_table(50, "x") * 10
    explainer = Explainer(lambda rows: 3 * rows["x"], X, label="f")
    up, down = (explainer.predict_counterfactual({"x": 0.5}, to=to, **QUICK) for to in (10, -10))
    assert "at least 10, change Size from 0.5 to 3.34, giving 10." in up.describe({"x": "Size"})
    assert down.plot().layout.yaxis.ticktext[1:] == ("x: 0.5 \N{RIGHTWARDS ARROW} -3.34",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"to": "yse"}, "Did you mean 'yes'"),
        ({"to": 70}, "a probability, from 0 to 1"),
        ({"fixed": ["sise"]}, "Did you mean 'size'"),
        ({"bounds": {"size": 3}}, r"a pair \(low, high\)"),
        ({"bounds": {"size": (3, 1)}}, "lower end first"),
        ({"bounds": {"size": ("few", 1)}}, "Column 'size' got 'few'"),
        ({"bounds": {"colour": ["gren"]}}, "Did you mean 'green'"),
        ({"bounds": {"size": (0, 1)}, "fixed": "size"}, "both fixed and given bounds"),
        ({"n": 0}, "n=0 is not valid"),
    ],
)
def test_a_mistaken_option_is_refused_with_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        classifier("linear")[1].predict_counterfactual(MIXED.iloc[0], **options)


def test_a_model_of_numbers_needs_one_output_and_a_value():
    X = normal_table(20, "ab")
    with pytest.raises(ValueError, match="which value it is to reach"):
        Explainer(lambda rows: 5 * rows["a"], X).predict_counterfactual(X.iloc[0])
    with pytest.raises(ValueError, match="target_class="):
        Explainer(lambda rows: 5 * rows, X).predict_counterfactual(X.iloc[0], to=1)


def test_an_exposure_changes_only_if_it_is_given_bounds():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.normal(size=200), "years": rng.uniform(0.1, 10, 200)})
    fit = PoissonRegressor(alpha=0).fit(data[["age"]], np.exp(0.5 * data.age))
    explainer, row = Explainer(fit, data, exposure="years"), {"age": 0.0, "years": 1.0}
    (change,) = explainer.predict_counterfactual(row, to=2.0).result.itertuples()
    assert (change.variable, change.new_value) == ("age", pytest.approx(np.log(4), abs=0.01))
    longer = explainer.predict_counterfactual(row, to=2.0, bounds={"years": "increase"})
    assert longer.changes() == {"years": pytest.approx(2, abs=0.01)}
    with pytest.raises(ValueError, match="options of its own"):
        longer.versus("label")


def test_a_margin_that_barely_crosses_zero_is_not_written_as_a_tiny_number():
    data = normal_table(100, ["x"])
    explainer = Explainer(LogisticRegression().fit(data, data.x > 0), data, scale="link")
    assert "giving just above 0." in explainer.predict_counterfactual({"x": -1.0}).describe()


@pytest.mark.parametrize("kind", ["linear", "booster", "own rule"])
def test_earlier_calls_do_not_change_the_options(kind):
    model, _ = classifier(kind)
    used, row = Explainer(model, MIXED), MIXED.iloc[[3]]
    for options in ({}, {"bounds": {"size": (-0.5, 0.5)}}, {"fixed": ["size"], "n_rows": 40}, {}):
        used.predict_counterfactual(MIXED.iloc[5:8], **options, **QUICK)
        again, fresh = (
            explainer.predict_counterfactual(row, **options, **QUICK)
            for explainer in (used, Explainer(model, MIXED))
        )
        pd.testing.assert_frame_equal(again.result, fresh.result, check_exact=True)
    assert len(fresh.result)


def test_what_is_kept_between_calls_goes_with_the_explainer():
    explainer = Explainer(classifier("booster")[0], MIXED)
    explainer.predict_counterfactual(MIXED.iloc[[3]], **QUICK)
    model = weakref.ref(explainer._models[0])
    del explainer
    gc.collect()
    assert model() is None
