"""Average predictive comparisons, and their curves."""

import tracemalloc

import numpy as np
import oracles
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from examples import (
    Counting,
    by_variable,
    expit,
    mixed_model,
    mixed_table,
    normal_table,
    source_model,
    source_table,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from explainers import Explainer


def comparisons(model, data, **options):
    return Explainer(model, data).model_profile("apc", **options).result.set_index("variable")


@pytest.mark.parametrize("n_noise", [0, 8])
def test_on_the_sources_table_the_default_comparison_is_1(n_noise):
    data = source_table().join(normal_table(1000, "abcdefgh"[:n_noise]))
    assert comparisons(source_model, data, variables="u")["apc"]["u"] == pytest.approx(1)


@pytest.mark.parametrize("neighbors", ["forest", "mahalanobis"])
def test_on_a_linear_model_comparisons_and_partial_slopes_are_the_coefficients(neighbors):
    data = normal_table(200, "abc").assign(b=lambda d: d.a + d.b, c=lambda d: (d.c > 0) * 10)
    explainer, slopes = (
        Explainer(lambda d: 2 * d.a - 3 * d.b + d.c / 2, data),
        {"a": 2, "b": -3, "c": 0.5},
    )
    result = explainer.model_profile("apc", neighbors=neighbors)
    assert by_variable(result, "apc") == pytest.approx(slopes)
    assert result.result["std_error"].max() < 1e-9
    for name, rows in explainer.model_profile().result.groupby("variable"):
        assert np.polyfit(rows["value"].astype(float), rows["estimate"], 1)[0] == pytest.approx(
            slopes[name]
        )


@settings(max_examples=8)
@given(st.integers(0, 10_000), st.sampled_from(["size", "count", "flag"]))
def test_the_papers_estimate_equals_its_definition(seed, name):
    data, model = mixed_table(25, seed), mixed_model(seed)
    weights = np.random.default_rng(seed).uniform(1, 3, len(data))
    data["patchy"] = data["patchy"].fillna(0)
    others = pd.get_dummies(data.assign(grade=data["grade"].cat.codes).drop(columns=name))
    expected = oracles.all_pairs_comparison(
        model, data, name, others.to_numpy(dtype=float), weights
    )
    explainer = Explainer(model, data, weights=weights)
    row = explainer.model_profile("apc", variables=name, neighbors="mahalanobis").result.iloc[0]
    assert dict(row[list(expected)]) == pytest.approx(expected)


def test_collinear_and_constant_columns_do_not_change_mahalanobis_weights():
    data, options = normal_table(60, "uv"), {"variables": "u", "neighbors": "mahalanobis"}
    tables = [
        comparisons(lambda d: d.u**3 * d.v, rows, **options)
        for rows in (data, data.assign(w=2 * data.v, c=1))
    ]
    assert tables[0]["apc"]["u"] == pytest.approx(tables[1]["apc"]["u"])


def test_the_nearest_neighbor_alone_can_be_asked_for():
    data = pd.DataFrame({"u": [0.0, 1, 10, 13], "v": [0, 0.1, 5, 5.1]})
    table = comparisons(
        lambda d: d.u**2, data, variables="u", neighbors="mahalanobis", n_neighbors=1
    )
    assert table["apc"]["u"] == pytest.approx((1 + 69) / (1 + 3))


def test_on_a_ridge_the_default_finds_the_closed_form():
    data = normal_table(2000, "uv")
    data["u"] = 0.9 * data.v + np.sqrt(0.19) * data.u
    row = comparisons(lambda d: d.u + (d.u - 0.9 * d.v) ** 3, data).loc["u"]
    assert row["apc"] == pytest.approx(1.475, rel=0.05)
    assert row["impact"] == pytest.approx(1.475 * 2 * np.sqrt(0.19 / np.pi), rel=0.1)
    assert row["overlap"] == pytest.approx(np.sqrt(0.19), rel=0.1)


def test_each_kind_of_input_has_its_own_unit():
    rng, n = np.random.default_rng(0), 400
    data = mixed_table(n).assign(
        sex=pd.Categorical(rng.choice(["m", "f"], n), ["m", "f"]),
        day=pd.Timestamp("2020-01-01", tz="Europe/Oslo")
        + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        dose=rng.choice([0, 50], n),
    )

    def model(d):
        days = (d.day - data.day.min()) / pd.Timedelta(days=1)
        levels = d.colour.map({"red": 4, "green": 1, "blue": 0}).astype(float)
        return (
            2 * (d.sex == "m")
            + 3 * d.grade.cat.codes
            + days / 10
            + d.dose
            + 5 * d.patchy.fillna(99)
            + levels
        )

    result = Explainer(model, data).model_profile("apc")
    table = result.result.set_index("variable")
    expected = {"sex": 2, "grade": 3, "day": 0.1, "dose": 1, "patchy": 5, "flag": 0}
    assert dict(table["apc"][list(expected)]) == pytest.approx(expected)
    assert list(table["unit"][["sex", "grade", "day", "dose"]]) == [
        "f → m",
        "per level",
        "per day",
        "per unit",
    ]
    assert table.loc["colour", ["apc", "apc_absolute", "impact"]].isna().all()
    assert table["impact_absolute"]["colour"] == pytest.approx(16 / 9, rel=0.1)
    assert table["impact_absolute"].round(9).is_monotonic_decreasing
    contrasts = result.contrasts.set_index(["variable", "start", "end"])["contrast"]
    assert list(contrasts["colour"]) == pytest.approx([1, 4, 3])
    assert contrasts["grade", "low", "high"] == pytest.approx(6)


def test_an_input_that_the_others_pin_down_is_said_to_have_no_comparison():
    data = normal_table(1000, "abc").assign(total=lambda d: d.a + d.b, constant=1)
    result = Explainer(lambda d: d.total + d.c, data).model_profile("apc")
    overlap, notes = by_variable(result, "overlap"), " ".join(result.info["model"].notes)
    assert overlap["total"] < 0.1
    assert overlap["c"] == pytest.approx(1, abs=0.05)
    assert all(f"'{name}'" in notes for name in ("total", "constant"))
    assert "sampling error only" in notes
    assert "total<br>not supported" in result.plot().layout.yaxis.ticktext


def test_groups_give_the_comparison_within_each_level():
    data = mixed_table(200)
    result = Explainer(lambda d: d["size"] * (1 + 2 * d.flag), data).model_profile(
        "apc", variables="size", groups="flag"
    )
    assert dict(zip(result.result["group"], result.result["apc"], strict=True)) == pytest.approx(
        {False: 1, True: 3}
    )


def test_a_transition_compares_the_same_two_values_in_every_row():
    data, model = mixed_table(), mixed_model()
    asked = {"colour": ("red", "BLUE"), "size": (1, -1)}
    table = comparisons(model, data, transition=asked)
    for name, ends in {"colour": ("red", "blue"), "size": (1, -1)}.items():
        before, after = (model(oracles.overwritten(data, {name: end})) for end in ends)
        assert table["impact"][name] == pytest.approx((after - before).mean())
        assert table["impact_std_error"][name] == pytest.approx(
            (after - before).std() / np.sqrt(40)
        )
    assert table["apc"]["size"] == pytest.approx(table["impact"]["size"] / -2)
    assert set(table.index) == set(asked)


def test_weights_count_as_repeated_rows_do():
    data = normal_table(1500, "uv").assign(v=lambda d: (d.v > 0) * 1.0)
    weights = 1 + 3 * data.v.to_numpy() + 4 * (data.u > 0).to_numpy()
    tables = [
        explainer.model_profile("apc", variables="u", n_rows=None).result
        for explainer in (
            Explainer(lambda d: d.u**2 + 3 * d.u * d.v, data, weights=weights),
            Explainer(
                lambda d: d.u**2 + 3 * d.u * d.v, data.loc[data.index.repeat(weights.astype(int))]
            ),
        )
    ]
    assert tables[0]["apc"][0] == pytest.approx(tables[1]["apc"][0], rel=0.04)


def test_the_standard_error_is_the_spread_over_fresh_data():
    rows = [
        comparisons(lambda d: d.u**2 + d.u * d.v, normal_table(200, "uv", seed), variables="u")
        for seed in range(60)
    ]
    table = pd.concat(rows)
    assert table["std_error"].mean() == pytest.approx(table["apc"].std(), rel=0.2)


def test_a_linear_fits_standard_error_comes_unasked_and_is_its_coefficients():
    data = normal_table(150, ["a", "b", "y"])
    fit = smf.ols("y ~ a + b", data).fit()
    for neighbors in ("forest", "mahalanobis"):
        errors = by_variable(
            Explainer(fit, data).model_profile("apc", neighbors=neighbors), "std_error"
        )
        assert errors == pytest.approx(dict(fit.bse[["a", "b"]]))


class TestCost:
    def test_the_default_predicts_a_fixed_number_of_rows_per_row(self):
        for n_rows in (200, 2000):
            model = Counting(lambda d: expit(d.u + d.v))
            explainer = Explainer(model, normal_table(n_rows, "uv"))
            model.sizes.clear()
            explainer.model_profile("apc", variables="u")
            assert sum(model.sizes) <= 13 * n_rows

    def test_all_pairs_never_hold_a_square_array(self):
        explainer = Explainer(lambda d: d.u * d.v, normal_table(5000, "uv").round(1))
        tracemalloc.start()
        explainer.model_profile("apc", variables="u", neighbors="mahalanobis", n_rows=None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 5000 * 5000 * 8

    def test_all_pairs_past_the_limit_are_refused_with_the_alternative(self):
        with pytest.raises(ValueError, match=r"limit is 10,000 rows.*neighbors='forest'"):
            comparisons(
                lambda d: d.u, normal_table(10_001, "uv"), neighbors="mahalanobis", n_rows=None
            )


class TestCurves:
    @pytest.fixture
    def square(self):
        data = pd.DataFrame(np.random.default_rng(0).random((2000, 2)), columns=["u", "v"])
        return Explainer(lambda d: d.u**2, data)

    @pytest.mark.parametrize(
        ("locate", "slope"),
        [
            ("through", lambda u: u + 0.5),
            ("midpoint", lambda u: 2 * u),
            ("start", lambda u: u + 0.5),
            ("within", lambda u: 2 * u),
        ],
    )
    def test_the_slope_of_a_square_depends_on_how_a_pair_is_located(self, square, locate, slope):
        table = square.model_profile(
            "apc_curve", variables="u", locate=locate, grid_points=11
        ).result
        np.testing.assert_allclose(table["estimate"], slope(table["value"]), atol=0.045)
        assert (table["lower"] < table["estimate"]).all()

    def test_pairs_through_a_point_differ_from_those_that_start_there(self):
        data = pd.DataFrame({"u": np.linspace(0, 1, 500)})
        explainer, options = (
            Explainer(lambda d: d.u**3, data),
            {"neighbors": "mahalanobis", "grid": {"u": [0.4, 0.5, 0.6]}},
        )
        at_half = [
            explainer.model_profile("apc_curve", locate=way, **options).result["estimate"][1]
            for way in ("through", "start")
        ]
        assert at_half == pytest.approx([1 / 12 + 3 / 16 + 7 / 12, 5 / 6], abs=0.004)

    def test_averaging_the_through_curve_gives_back_the_comparison(self):
        data, model = mixed_table(300), mixed_model()
        explainer = Explainer(model, data)
        curves = explainer.model_profile("apc_curve", variables=["count", "grade", "flag"]).result
        expected = by_variable(explainer.model_profile("apc"), "apc")
        for name, rows in curves.groupby("variable"):
            assert np.average(rows["estimate"], weights=rows["weight"]) == pytest.approx(
                expected[name]
            )
        assert list(curves["value"][3:]) == ["low → mid", "mid → high", "False → True"]

    def test_unordered_levels_have_no_curve(self):
        with pytest.raises(ValueError, match="No range for 'colour'"):
            Explainer(mixed_model(), mixed_table()).model_profile("apc_curve", variables="colour")


def test_the_rows_of_a_transition_do_not_depend_on_how_its_input_is_spelt():
    explainer = Explainer(lambda rows: rows.a * rows.b, normal_table(2500, "ab"))
    result = explainer.model_profile("apc", variables="A", transition={"a": (0, 1)})
    assert next(iter(result.info.values())).n_rows == 2500
