import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from examples import (
    assert_same_numbers,
    by_variable,
    credit,
    mixed_model,
    mixed_table,
    normal_table,
    pipeline,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression

from explainers import Explainer, compare, load
from explainers.results.shown import ShownResult
from explainers.strategies.local import local_surrogate

START = pd.Timestamp("2024-01-01", tz="Europe/Paris")
COLOURS = {"red": 0.0, "green": 1.5, "blue": -1.0}


def awkward_table(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    return mixed_table(n_rows, seed).assign(
        skewed=rng.lognormal(0, 2.5, n_rows),
        tiny=1e-10 * rng.normal(size=n_rows),
        mostly_zero=np.where(rng.random(n_rows) < 0.9, 0, rng.integers(1, 10**6, n_rows)),
        day=START + pd.to_timedelta(rng.integers(0, 60, n_rows), "D"),
    )


SLOPES = {"size": 2, "count": -3, "patchy": 0.5, "skewed": 0.01, "tiny": 1e10, "mostly_zero": 1e-6}


def linear(d):
    numbers = sum(slope * d[name].fillna(7) for name, slope in SLOPES.items())
    levels = d.colour.map(COLOURS).fillna(9) + d.grade.cat.codes**2 + 4 * d.flag
    return numbers + levels + 0.1 * ((d.day - START) / pd.Timedelta(days=1))


@settings(max_examples=6)
@given(st.integers(0, 10_000), st.sampled_from([0.05, 0.5, 1]))
def test_a_linear_model_gets_its_coefficients_back_whatever_the_seed(seed, window):
    data = awkward_table(seed=seed)
    rows = data.loc[[data["patchy"].idxmin(), data["patchy"].first_valid_index()]].drop_duplicates()
    result = Explainer(linear, data, random_state=seed).predict_surrogate(rows, window=window)
    for name, table in result.result.groupby("observation"):
        slopes, row = dict(zip(table["variable"], table["slope"], strict=True)), data.loc[name]
        others = data["colour"][data["colour"] != row["colour"]].map(COLOURS)
        expected = SLOPES | {"day": 0.1, "flag": 4 if row["flag"] else -4}
        expected["colour"] = COLOURS[row["colour"]] - others.mean()
        assert {key: slopes[key] for key in expected} == pytest.approx(expected, rel=1e-7)
        assert table["fidelity"].min() > 1 - 1e-9
        assert table["effect"].abs().round(9).is_monotonic_decreasing
    colours = result.contrasts.query("variable == 'colour'")
    differences = colours["value"].map(COLOURS) - colours["other"].map(COLOURS)
    np.testing.assert_allclose(colours["difference"], differences)


def test_a_logistic_pipeline_gets_its_coefficients_back_on_the_link_scale():
    X, y = credit()
    model = pipeline(LogisticRegression(), X).fit(X, y)
    slopes = by_variable(Explainer(model, X, scale="link").predict_surrogate(X.iloc[0]), "slope")
    scales = model[0].transformers_[0][1][-1].scale_
    expected = dict(
        zip(X.select_dtypes("number"), model[-1].coef_[0][: len(scales)] / scales, strict=True)
    )
    assert {name: slopes[name] for name in expected} == pytest.approx(expected, rel=1e-8)


def test_a_missing_value_or_new_level_is_compared_with_the_datas_values():
    data = awkward_table()
    row = data.iloc[[0]].assign(patchy=np.nan, colour="pink")
    with pytest.warns(UserWarning, match="check the spelling"):
        table = Explainer(linear, data).predict_surrogate(row).result.set_index("variable")
    assert table["slope"]["patchy"] == pytest.approx(0.5 * (7 - data["patchy"].mean()), abs=0.02)
    assert table["slope"]["colour"] == pytest.approx(9 - data["colour"].map(COLOURS).mean())
    assert table["slope"]["size"] == pytest.approx(2)
    units = ["against other values", "per day", "per unit"]
    assert list(table["unit"][["patchy", "day", "size"]]) == units


def test_the_model_sees_only_values_and_dtypes_of_the_data():
    data, seen = awkward_table(), []
    explainer = Explainer(lambda d: seen.append(d.copy()) or linear(d), data)
    seen.clear()
    explainer.predict_surrogate(data.iloc[[0]])
    rows = pd.concat(seen)
    assert rows.dtypes.equals(data.dtypes)
    assert all(rows[name].isin(data[name]).all() and rows[name].nunique() > 1 for name in data)


@pytest.mark.parametrize("share", [0.2, 0.5, 0.9, 0.99])
def test_a_skewed_input_gets_its_local_slope_and_not_its_tails(share):
    data = pd.DataFrame({"x": np.random.default_rng(0).lognormal(0, 1.5, 20_000)})
    x = data["x"].quantile(share)
    explainer = Explainer(lambda d: np.log(d.x), data)
    assert explainer.predict_surrogate([x]).result["slope"][0] == pytest.approx(1 / x, rel=0.3)
    narrow = explainer.predict_surrogate([x], window=0.01).result
    assert narrow["slope"][0] == pytest.approx(1 / x, rel=0.02)


def test_fidelity_is_the_r_squared_of_the_rows_that_the_model_was_asked_about(monkeypatch):
    monkeypatch.setattr(local_surrogate, "MAX_ROUNDS", 1)
    data, seen = normal_table(500, "ab"), []
    explainer = Explainer(lambda d: seen.append(d.copy()) or d.a + 5 * d.a * d.b, data)
    seen.clear()
    table = explainer.predict_surrogate([0, 0]).result.set_index("variable")
    rows = pd.concat(seen[1:])[-4096:]
    y, design = rows.a + 5 * rows.a * rows.b, np.column_stack([rows.a * 0 + 1, rows.a, rows.b])
    coefficients, (residual,), *_ = np.linalg.lstsq(design, y, rcond=None)
    assert table["slope"][["a", "b"]].tolist() == pytest.approx(coefficients[1:])
    assert table["fidelity"]["a"] == pytest.approx(1 - residual / (y.var(ddof=0) * len(y)))


def test_slopes_lie_within_two_standard_errors_95_percent_of_the_time(monkeypatch):
    def model(d):
        return np.tanh(d.a * d.b + d.c) * (d.d > d.e) + np.sin(4 * d.f) * d.a + d.c * (d.g == "x")

    data = normal_table(400, "abcdef").assign(g=list("xyyz") * 100)
    row, hits = dict.fromkeys("abcdef", 0.3) | {"g": "y"}, []
    monkeypatch.setattr(local_surrogate, "TOLERANCE", 0)
    precise = Explainer(model, data, random_state=99).predict_surrogate(row)
    monkeypatch.setattr(local_surrogate, "MAX_ROUNDS", 1)
    for seed in range(30):
        table = Explainer(model, data, random_state=seed).predict_surrogate(row).result
        errors = table["slope"] - table["variable"].map(by_variable(precise, "slope"))
        hits += list(errors.abs() <= 1.96 * table["std_error"])
    assert 0.91 <= np.mean(hits) <= 0.99


def test_a_boosters_three_leading_inputs_are_the_same_for_ten_seeds():
    X, y = credit()
    X = X.astype({name: "category" for name in X if X[name].dtype.kind not in "if"})
    model = lightgbm.LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1).fit(X, y)
    results = [
        Explainer(model, X, random_state=seed).predict_surrogate(X[:3]) for seed in range(10)
    ]
    tables = [result.result for result in results]
    assert len({tuple(table.groupby("observation").head(3)["variable"]) for table in tables}) == 1
    assert len({table["slope"][0] for table in tables}) == 10


def test_a_tie_among_the_leading_inputs_is_noted():
    data = pd.DataFrame({name: np.arange(9.0) for name in "abc"})
    explainer = Explainer(lambda d: np.sin(d.a * d.b * d.c / 40), data, label="f")
    assert "tied" in explainer.predict_surrogate([4, 4, 4]).info["f"].notes[0]


def test_results_do_not_depend_on_column_order_other_observations_or_how_counts_are_given():
    data, model, counts = mixed_table(), mixed_model(), np.arange(40) % 3
    first = Explainer(model, data, weights=counts).predict_surrogate(data.iloc[[1]])
    repeated = data.loc[data.index.repeat(counts)].iloc[:, ::-1]
    second = Explainer(model, repeated).predict_surrogate(data[:2])
    assert_same_numbers(first, ShownResult(second, {}).where("observation", 1).result)


def test_slopes_sum_to_zero_over_classes_and_compared_models_keep_their_own():
    data = mixed_table()
    one, two = (Explainer(mixed_model(seed, 3), data, label=str(seed)) for seed in (0, 1))
    result = compare(one, two).predict_surrogate(data.iloc[0])
    assert result.result.groupby(["label", "variable"])["slope"].sum().abs().max() < 1e-9
    own = ShownResult(result, {}).where("label", "1").result
    assert_same_numbers(own, two.predict_surrogate(data.iloc[0]))
    assert set(result.differences()["variable"]) == set(data)
    assert sum(trace.type == "bar" for trace in result.plot().data) == 2 * 3


def test_a_one_hot_group_moves_as_one_and_unnamed_variables_stay():
    data = pd.get_dummies(pd.Series(list("xyyz") * 5), dtype=int).assign(
        a=np.arange(20.0), b=np.arange(20.0)
    )

    def model(d):
        return 5 * d.x + 2 * d.y + 100 * (d.x + d.y + d.z != 1) + d.a * d.b

    explainer = Explainer(model, data, variable_groups={"kind": ["x", "y", "z"]})
    result = explainer.predict_surrogate(data.iloc[4], variables=["kind", "a"])
    assert by_variable(result, "slope") == pytest.approx({"kind": 5 - 4 / 3, "a": 4})


def test_constant_columns_ids_and_many_levels_are_accounted_for():
    steps = np.arange(200)
    data = pd.DataFrame(
        {"a": steps, "same": 1, "id": steps.astype(str), "town": (steps % 50).astype(str)}
    )
    result = Explainer(lambda d: 2 * d.a + d.town.astype(int), data, label="f").predict_surrogate(
        data.iloc[9]
    )
    slopes = by_variable(result, "slope")
    assert slopes["a"] == pytest.approx(2)
    assert np.isnan(slopes["same"])
    assert [note.split()[0] for note in result.info["f"].notes] == ["id", "town:"]
    assert "never varies" in result.plot().layout.yaxis.ticktext[-1]
    flat = Explainer(lambda d: d.same, data[["same"]]).predict_surrogate([1])
    assert "no input moves" in flat.describe()


def test_too_many_terms_are_refused():
    data = pd.DataFrame({f"x{i}": np.arange(21).astype(str) for i in range(51)})
    with pytest.raises(ValueError, match="1,020 terms"):
        Explainer(lambda d: d.x0.astype(int), data).predict_surrogate(data.iloc[0])


def test_findings_say_how_well_the_line_fits_and_claim_nothing_of_noise():
    data = pd.DataFrame({"a": np.arange(-50, 51), "b": np.arange(-50, 51)})
    text = Explainer(lambda d: 2 * d.a, data).predict_surrogate([0, 0]).describe({"a": "Age"})
    assert text.endswith(
        "100% of the variation. By that fit, increasing Age from 0 by 25 raises it by 50."
    )
    assert (
        "no input moves"
        in Explainer(lambda d: d.a * d.b, data).predict_surrogate([0, 0]).describe()
    )
    curved = Explainer(lambda d: d.a**2 + 3 * d.b, data).predict_surrogate([0, 0])
    assert "poorly" in curved.describe()


def test_the_plot_shows_effects_and_fidelity_and_survives_saving(tmp_path):
    data = awkward_table().rename(columns={"size": "<b>size"})
    explainer = Explainer(lambda d: linear(d.rename(columns={"<b>size": "size"})), data)
    result = explainer.predict_surrogate(data.iloc[[0]])
    figure = result.plot()
    (bars,) = (trace for trace in figure.data if trace.type == "bar")
    assert list(bars.x) == list(result.result["effect"])
    assert "fidelity 1.00" in [note.text for note in figure.layout.annotations]
    assert not any("<b>" in text for text in figure.layout.yaxis.ticktext)
    for copy in (load(result.save(tmp_path / "local.json")), pickle.loads(pickle.dumps(result))):
        assert copy.plot().to_json() == figure.to_json()
    assert list(result.tables()) == ["result", "contrasts"]
    assert len(explainer.predict_surrogate(data[:3]).plot().layout.updatemenus[0].buttons) == 3


@pytest.mark.parametrize("variables", [None, ["size", "colour"]])
@pytest.mark.parametrize("engine", ["trees", "encoded"])
def test_encoded_values_give_the_surrogate_that_the_model_itself_does(engine, variables):
    data = mixed_table(200)
    model = pipeline(RandomForestRegressor(5, random_state=0), data).fit(data, mixed_model()(data))
    own, plain = (
        Explainer(model, data, engine=name).predict_surrogate(data[:3], variables=variables)
        for name in (engine, "black_box")
    )
    assert_same_numbers(own, plain)


def test_an_option_without_effect_is_refused():
    explainer = Explainer(lambda d: d.a, normal_table(20, "a"))
    with pytest.raises(ValueError, match="n_rows"):
        explainer.predict_surrogate([0], n_rows=10)
