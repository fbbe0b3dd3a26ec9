import numpy as np
import oracles
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from examples import (
    credit,
    mixed_model,
    mixed_table,
    normal_table,
    pipeline,
    real,
    source_model,
    source_table,
)
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import partial_dependence

from explainers import Explainer

seeds = st.integers(0, 10_000)


@given(seeds, st.booleans())
def test_partial_dependence_and_its_curves_equal_their_definition(seed, is_weighted):
    data, model = mixed_table(20, seed), mixed_model(seed)
    weights = np.random.default_rng(seed).random(len(data)) if is_weighted else None
    result = Explainer(model, data, weights=weights).model_profile(grid_points=4)
    curves = result.curves["estimate"].to_numpy().reshape(-1, len(data))
    for point, curve in zip(result.result.itertuples(), curves, strict=True):
        expected = model(oracles.overwritten(data, {point.variable: point.value}))
        np.testing.assert_allclose(curve, expected)
        assert point.estimate == pytest.approx(np.average(expected, weights=weights))
    assert set(result.result["variable"]) == set(data)


def test_partial_dependence_equals_scikit_learns_brute_method():
    X, y = credit()
    X, y = X.head(500).astype({"Age": float, "Amount": float}), y.head(500)
    model = pipeline(RandomForestClassifier(10, random_state=0), X).fit(X, y)
    for names in (["Age"], ["Age", "Amount"]):
        theirs = partial_dependence(model, X, names, method="brute", grid_resolution=6)
        grid = dict(zip(names, theirs["grid_values"], strict=True))
        asked = [tuple(names) if len(names) > 1 else names[0]]
        ours = Explainer(model, X).model_profile(variables=asked, grid=grid).result
        np.testing.assert_allclose(ours["estimate"], theirs["average"].ravel(), atol=1e-12)


@pytest.mark.parametrize("rare", [0, 2])
def test_on_the_sources_table_the_partial_plot_falls_from_4_to_1_without_support(rare):
    table = (
        Explainer(source_model, source_table(rare))
        .model_profile(variables="u", support=True)
        .result
    )
    assert list(table["estimate"]) == pytest.approx([4, 1])
    assert list(table["support"]) == pytest.approx([0.6, 1], abs=0.01)


def test_support_is_high_for_independent_inputs_and_low_for_correlated_ones():
    data = normal_table(1000, ["u", "v", "free"])
    data["u"] = 0.95 * data.v + 0.3 * data.u
    data["side"] = np.where(data.v > 0, "up", "down")
    grid = {"u": [0, 9], "free": [0, 9]}
    result = Explainer(lambda d: d.u, data).model_profile(
        variables=[*grid, "side"], grid=grid, support=True
    )
    support = result.result["support"]
    assert 0.35 < support[0] < 0.65
    assert support[2] > 0.99
    assert support[1] == support[3] == 0
    assert list(support[4:]) == pytest.approx([0.5, 0.5], abs=0.08)


@pytest.mark.parametrize("kind", ["partial", "accumulated", "conditional"])
def test_a_groups_curve_is_the_profile_of_its_rows(kind):
    data, model = mixed_table(60), mixed_model()
    options = {"variables": "count", "type": kind}
    grouped = Explainer(model, data).model_profile(groups="colour", **options).result
    for colour, rows in grouped.groupby("group"):
        alone = Explainer(model, data[data["colour"] == colour]).model_profile(**options).result
        np.testing.assert_allclose(rows["estimate"], alone["estimate"])
    assert set(grouped["group"]) == {"red", "green", "blue"}


def test_groups_may_be_a_number_or_a_column_that_the_model_does_not_take():
    data = normal_table(100, "ab").assign(y=lambda d: d.a, site=["x", None] * 50)
    explainer = Explainer(smf.ols("y ~ a + b", data).fit(), data)
    assert set(explainer.model_profile(groups="site").result["group"]) == {"x", "missing"}
    assert explainer.model_profile(groups="b").result["group"].nunique() == 4


def test_centred_curves_start_at_zero():
    data = normal_table(30, "uv")
    result = Explainer(lambda d: d.u * d.v + d.v, data).model_profile(
        variables="u", grid={"u": [1, 3]}, center=True
    )
    np.testing.assert_allclose(result.curves["estimate"], [*np.zeros(30), *2 * data.v], atol=1e-12)
    np.testing.assert_allclose(result.result["estimate"], [0, 2 * data.v.mean()])


def test_bands_from_a_linear_fit_are_its_confidence_intervals():
    data = normal_table(80, ["a", "b", "y"])
    fit = smf.ols("y ~ a + b", data).fit()
    table = Explainer(fit, data).model_profile(variables="a", intervals=True).result
    points = pd.DataFrame({"a": table["value"], "b": data.b.mean()})
    expected = fit.get_prediction(points).conf_int()
    np.testing.assert_allclose(table[["lower", "upper"]], expected, atol=1e-7)


def test_bands_come_unasked_from_the_users_draws():
    data, slopes = normal_table(20, "a"), [1, 2, 3]
    draws = [lambda d, slope=slope: slope * d.a for slope in slopes]
    table = Explainer(draws[1], data, draws=draws).model_profile(grid={"a": [2]}).result
    assert (table["lower"][0], table["upper"][0]) == pytest.approx((4 - 3.919928, 4 + 3.919928))


@given(seeds)
def test_accumulated_effects_equal_their_definition(seed):
    data, model = mixed_table(60, seed), mixed_model(seed)
    weights = np.random.default_rng(seed).uniform(1, 2, len(data))
    explainer = Explainer(model, data, weights=weights)
    table = explainer.model_profile("accumulated", variables="size", grid_points=6).result
    expected = oracles.accumulated(model, data, "size", table["value"].to_numpy(), weights)
    np.testing.assert_allclose(table["estimate"], expected)


def test_accumulated_effects_find_the_slope_where_a_model_is_wild_off_the_data():
    data = normal_table(1000, "uv")
    data["u"] = 0.99 * data.v + np.sqrt(1 - 0.99**2) * data.u

    def model(d):
        return 2 * d.u + 50 * np.maximum(np.abs(d.u - d.v) - 0.9, 0) * np.sign(d.u - d.v)

    slopes = {}
    for kind in ("accumulated", "partial"):
        table = Explainer(model, data).model_profile(kind, variables="u").result.iloc[1:-1]
        slopes[kind] = np.polyfit(table["value"], table["estimate"], 1)[0]
    assert slopes["accumulated"] == pytest.approx(2, rel=0.01)
    assert slopes["partial"] > 15


def test_accumulated_effects_of_levels_and_gaps_are_an_additive_models_terms():
    data, effect = mixed_table(200), {"red": 1.0, "green": 5.0, "blue": -2.0}

    def model(d):
        return d.colour.map(effect).astype(float) + d.patchy.fillna(7) + d["size"]

    table = (
        Explainer(model, data).model_profile("accumulated", variables=["colour", "patchy"]).result
    )
    terms = [effect.get(v, 7 if pd.isna(v) else v) for v in table["value"]]
    means = table["variable"].map(
        {"colour": data.colour.map(effect).mean(), "patchy": data.patchy.fillna(7).mean()}
    )
    np.testing.assert_allclose(table["estimate"], terms - means + model(data).mean())


def test_accumulated_levels_go_by_similarity_not_by_row_order_or_other_requests():
    rng = np.random.default_rng(0)
    place = rng.integers(0, 4, 400)
    data = pd.DataFrame({"level": np.array(list("cadb"))[place], "v": place + rng.random(400)})

    def model(d):
        rank = d.level.map({"c": 0, "a": 1, "d": 2, "b": 3}).astype(float)
        return rank + 100 * (np.abs(rank - np.floor(d.v)) > 1)

    for rows, asked in ((data, "level"), (data[::-1], None)):
        table = Explainer(model, rows).model_profile("accumulated", variables=asked).result
        curve = table[table["variable"] == "level"].set_index("value")["estimate"]
        np.testing.assert_allclose(curve[list("cadb")], np.arange(4), atol=1e-12)


def test_conditional_dependence_follows_the_association_and_says_so():
    data = normal_table(1000, "uv").assign(v=lambda d: d.u, side=lambda d: d.u > 0)
    result = Explainer(lambda d: d.v, data).model_profile("conditional", grid={"u": [-1, 0, 1]})
    curves = result.result.groupby("variable")["estimate"].agg(list)
    assert curves["u"] == pytest.approx([-1, 0, 1], abs=0.04)
    assert curves["side"] == pytest.approx(list(data.groupby("side").v.mean()))
    assert "not held constant" in result.plot().layout.annotations[-1].text


def test_conditional_dependence_has_no_plateau_in_a_long_tail():
    table = (
        Explainer(lambda d: d.u, np.exp(2 * normal_table(3000, "u")))
        .model_profile("conditional")
        .result
    )
    np.testing.assert_allclose(table["estimate"], table["value"], rtol=0.2)


def test_many_independent_levels_are_all_supported():
    data = normal_table(1000, "ab").assign(k=[f"k{i % 40}" for i in range(1000)])
    table = Explainer(lambda d: d.a, data).model_profile(variables="k", support=True).result
    assert table["support"].mean() > 0.6


def test_ceteris_paribus_changes_one_input_and_passes_through_the_observation():
    data, model = mixed_table(), mixed_model()
    table = Explainer(model, data).predict_profile(data.iloc[:3], grid_points=4).result
    for point in table.itertuples():
        row = oracles.overwritten(data.loc[[point.observation]], {point.variable: point.value})
        assert point.estimate == pytest.approx(model(row)[0])
    own = table[table["observed"]]
    assert len(own) == 3 * 6
    np.testing.assert_allclose(own["estimate"], model(data)[own["observation"]])


def test_one_hot_columns_are_profiled_as_one_variable_and_a_continuous_group_by_column():
    data = pd.get_dummies(mixed_table()[["colour", "size", "patchy"]])
    groups = {"colour": list(data)[2:], "rest": ["size", "patchy"]}
    explainer = Explainer(
        lambda d: 3.0 * d.colour_red - d.colour_blue, data, variable_groups=groups
    )
    table = explainer.model_profile().result
    colour = table[table["variable"] == "colour"].set_index("value")["estimate"]
    assert dict(colour) == pytest.approx({"colour_blue": -1, "colour_green": 0, "colour_red": 3})
    assert set(table["variable"]) == {"colour", "size", "patchy"}
    contrasts = explainer.model_profile("apc").contrasts
    assert list(contrasts["contrast"]) == pytest.approx([1, 4, 3])


class TestGrids:
    @staticmethod
    def grid(values, **options):
        explainer = Explainer(lambda d: np.zeros(len(d)), pd.DataFrame({"x": values}))
        return explainer.model_profile(**options)

    def points(self, values, **options):
        return list(self.grid(values, **options).result["value"])

    def test_gaps_are_a_point_of_their_own(self):
        table = self.grid([1.5, np.nan, 3, 3]).result
        np.testing.assert_array_equal(table["value"], [1.5, 3, np.nan])
        assert list(table["share"]) == [0.25, 0.5, 0.25]

    def test_a_constant_or_empty_column_keeps_one_point(self):
        assert self.points([4, 4, 4]) == [4]
        assert np.isnan(self.points([np.nan, np.nan])).tolist() == [True]

    def test_a_column_that_is_nearly_all_one_value_still_shows_the_others(self):
        points = self.points([0.0] * 9900 + list(np.linspace(1, 2, 100)))
        assert (points[0], points[-1]) == (0, 2)
        assert 40 < len(points) <= 51

    @pytest.mark.parametrize("unit", [1e-10, 1e10])
    def test_no_tolerance_is_absolute(self, unit):
        values = np.random.default_rng(0).normal(size=500)
        np.testing.assert_allclose(self.points(values * unit), np.array(self.points(values)) * unit)

    def test_integers_get_whole_numbers_and_skewed_numbers_quantiles(self):
        assert all(isinstance(point, int) for point in self.points(range(0, 777)))
        skewed = np.exp(2 * np.random.default_rng(0).normal(size=1001))
        assert self.points(skewed, grid_points=3) == pytest.approx(np.quantile(skewed, [0, 0.5, 1]))

    def test_levels_keep_their_own_order(self):
        assert self.points(pd.Categorical(["b", "c", "a"], ["c", "a", "unused", "b"])) == list(
            "cab"
        )

    def test_of_thousands_of_levels_the_most_frequent_are_shown_and_it_says_so(self):
        result = self.grid([f"id{i}" for i in range(3000)] + ["zz"] * 5)
        assert len(result.result) == 60
        assert "zz" in set(result.result["value"])
        assert any("60 most frequent of 3,001" in note for note in result.info["model"].notes)

    def test_a_two_point_grid_on_a_two_class_model_has_two_rows(self):
        X = pd.DataFrame({"x": [0.0, 1.0]})
        model = RandomForestClassifier(3, bootstrap=False).fit(X, ["no", "yes"])
        table = Explainer(model, X).model_profile(grid_points=2).result
        assert table[["output", "value", "estimate"]].to_numpy().tolist() == [
            ["yes", 0, 0],
            ["yes", 1, 1],
        ]

    def test_a_fraction_in_an_integer_column_reaches_the_model(self):
        explainer = Explainer(lambda d: d.x * 1.0, pd.DataFrame({"x": np.array([1, 2, 3], "int8")}))
        table = explainer.model_profile(grid={"x": [2.5, 300, "1"]}).result
        assert list(table["estimate"]) == pytest.approx([1, 2.5, 300])


@pytest.mark.parametrize("n_rows", [800, 30_000])
@pytest.mark.parametrize("grid", [None, {"level": ["k7", "k8"], "v": [0.5, 1]}])
def test_accumulated_and_partial_profiles_of_an_additive_model_agree_on_any_grid(n_rows, grid):
    codes = (200 * np.random.default_rng(0).random(n_rows) ** 2).astype(int)
    data = normal_table(n_rows, "v", 1).assign(level=[f"k{code}" for code in codes])
    explainer = Explainer(lambda d: d.level.str[1:].astype(int) + 3 * d.v, data)
    partial, accumulated = (
        explainer.model_profile(kind, grid={"v": [-1, 1]} | (grid or {})).result["estimate"]
        for kind in ("partial", "accumulated")
    )
    np.testing.assert_allclose(accumulated, partial)


class TestTails:
    @pytest.fixture
    def mortgages(self):
        data = real("AER", "HMDA")[["deny", "hirat", "pirat", "lvrat"]]
        data = data.assign(deny=1 * (data.deny == "yes"))
        fit = smf.logit("deny ~ hirat + pirat + lvrat", data).fit(disp=0)
        return data, fit, Explainer(fit, data)

    def test_a_line_through_a_default_grid_follows_the_model_out_to_the_last_row(self, mortgages):
        data, fit, explainer = mortgages
        for name in ("hirat", "pirat"):
            table = explainer.predict_profile(data[:1], variables=name).result
            between = np.linspace(data[name].min(), data[name].max(), 500)
            own = fit.predict(data.iloc[[0] * 500].assign(**{name: between}))
            drawn = np.interp(between, table["value"], table["estimate"])
            assert np.abs(drawn - own).max() < 0.02

    def test_one_extreme_value_does_not_squeeze_a_plot_unless_it_is_asked_about(self, mortgages):
        data, _, explainer = mortgages
        result = explainer.model_profile(variables="hirat")
        assert result.result["value"].max() == data.hirat.max() == 3
        assert result.plot().layout.xaxis.range[1] < 1
        assert "not drawn" in result.plot().layout.annotations[-1].text
        for asked in (
            explainer.predict_profile(data.nlargest(1, "hirat"), variables="hirat"),
            explainer.model_profile(variables="hirat", grid={"hirat": [0, 3]}),
        ):
            assert asked.plot().layout.xaxis.range[1] > 3

    def test_the_grid_of_a_long_table_reaches_its_extremes_and_one_missing_value(self):
        data = np.exp(2 * normal_table(400_000, "a"))
        data.loc[5, "a"] = np.nan
        points = Explainer(lambda d: d.a.fillna(0), data).model_profile().result["value"]
        assert (points.max(), points.isna().sum()) == (data.a.max(), 1)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.date_range("2020", periods=100).strftime("%d/%m/%Y").repeat(3), "holds dates as text"),
        ([f"id{i}" for i in range(300)], "a level for nearly every row"),
    ],
)
def test_dates_as_text_and_ids_get_a_message_and_no_arbitrary_levels(column, message, tmp_path):
    data = normal_table(300, "a").assign(x=column)
    explainer = Explainer(lambda d: d.a + d.x.str.len(), data)
    for result in (explainer.model_profile(), explainer.predict_profile(data[:1])):
        assert set(result.result["variable"]) == {"a"}
        assert any(message in note for note in result.info["model"].notes)
    with pytest.raises(ValueError, match=message):
        explainer.model_profile(variables="x")
    assert len(explainer.model_profile(variables="x", grid={"x": data.x[:1]}).result) == 1
    assert message in explainer.report(tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["partial", "accumulated", "apc_curve"])
def test_a_groups_shares_are_of_its_own_rows(kind):
    data = normal_table(200, "v").assign(k=np.arange(200) % 4, side=lambda d: d.k > 1)
    result = Explainer(lambda d: d.k * d.v, data).model_profile(kind, variables="k", groups="side")
    expected = [0.5, 0.5, 0, 0, 0, 1] if kind == "apc_curve" else [0.5, 0.5, 0, 0, 0, 0, 0.5, 0.5]
    np.testing.assert_allclose(result.result["share"], expected)
    assert kind == "apc_curve" or "that group's rows alone" in result.info["model"].notes[0]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0] * 170 + list(range(1, 31)), ["0", "1 to 10", "10 to 20", "20 to 30"]),
        (
            np.linspace(59.908, 59.912, 201)[1:],
            ["59.908 to 59.909", "59.909 to 59.91", "59.91 to 59.911", "59.911 to 59.912"],
        ),
    ],
)
def test_groups_of_a_number_are_distinct(values, labels):
    data = normal_table(200, "v").assign(x=values)
    table = Explainer(lambda d: d.v, data).model_profile(variables="v", groups="x").result
    assert list(table["group"].unique()) == labels


def test_a_centred_curve_starts_at_its_first_point_that_has_rows():
    data = pd.DataFrame({"k": [0, 1, 2, 3] * 5, "side": [0, 1, 1, 0] * 5})
    result = Explainer(lambda d: d.k**2, data).model_profile(
        "conditional", variables="k", groups="side", center=True
    )
    np.testing.assert_array_equal(
        result.result["estimate"], [0, np.nan, np.nan, 9, np.nan, 0, 3, np.nan]
    )
