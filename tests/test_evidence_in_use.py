"""Comparisons stay right with small groups, exposures, several outputs and rows of their own."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from examples import expit, normal_table
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit, cross_validate
from statsmodels.stats.proportion import confint_proportions_2indep

from explainers import Explainer, compare, cross_validated

RNG = np.random.default_rng(0)
DATA = normal_table(600, "abe").assign(
    rare=RNG.random(600) < 0.1, side=RNG.choice(["left", "right"], 600), odd=np.arange(600) % 2
)
DATA["y"] = DATA.a + DATA.e


def test_a_change_between_two_levels_is_stated_in_full_however_rare_one_is():
    explainer = Explainer(lambda d: 5.0 * d.rare, DATA[["rare", "a"]])
    assert "rises by 5 as rare goes from False to True" in explainer.model_profile("apc").describe()


def test_compared_effects_of_a_long_step_are_said_to_be_per_unit():
    explainer = Explainer(lambda d: d.a * (1 + 2 * d.odd), DATA[["a", "odd"]])
    effects = explainer.model_profile("apc", transition={"a": ["+1", "+10"]}, groups="odd")
    said = effects.versus("group").describe()
    assert "a (per unit, over +10) is 2 higher" in said
    assert "a (+1) is 2 higher" in said
    assert "a (+10) is 20 higher" in effects.versus("group", column="impact").describe()


@pytest.mark.parametrize("family", [sm.families.Poisson(), sm.families.Tweedie(var_power=1.5)])
def test_d2_is_measured_against_a_constant_rate_where_there_is_an_exposure(family):
    data = DATA.assign(years=np.exp(DATA.b))
    data["n"] = np.random.default_rng(1).poisson(data.years * np.exp(data.a / 2))
    fit, null = (
        smf.glm(formula, data, family=family, exposure=data.years).fit()
        for formula in ("n ~ a", "n ~ 1")
    )
    table = Explainer(fit, data, "n", exposure="years").model_performance().result
    d2 = table.set_index("metric")["value"]["d2"]
    assert d2 == pytest.approx(1 - fit.deviance / null.deviance, rel=1e-6)


def test_losses_of_different_quantiles_are_not_set_against_each_other():
    fits = {str(q): smf.quantreg("y ~ a", DATA).fit(q=q) for q in (0.5, 0.9)}
    scores = compare({q: Explainer(f, DATA, "y") for q, f in fits.items()}).model_performance()
    assert {"pinball_loss (0.5)", "pinball_loss (0.9)"} < set(scores.result["metric"])
    assert not scores.versus("label").result["metric"].str.contains("pinball").any()
    assert re.search(r"RMSE is \S+ for 0.5 .* for 0.9", scores.describe())


def test_a_rate_of_zero_in_a_small_group_has_newcombes_interval():
    data = pd.DataFrame({"p": [0.9, 0.1, 0.1], "who": ["many", "many", "few"]})
    explainer = Explainer(lambda d: d.p, data, [1, 0, 0], weights=[50, 950, 20])
    gaps = explainer.model_fairness("who").versus("group").result.set_index("metric")
    expected = confint_proportions_2indep(0, 20, 50, 1000, method="newcomb")
    found = gaps.loc["selection_rate"]
    np.testing.assert_allclose([found.lower, found.upper], expected, atol=1e-3)
    assert found.p_value > 0.3


def test_the_bins_of_a_true_model_do_not_differ_though_many_have_no_event():
    claims = 0
    for seed in range(10):
        y = np.random.default_rng([seed, 7]).random(600) < expit(2 * DATA.a - 3)
        bins = Explainer(lambda d: expit(2 * d.a - 3), DATA[["a"]], y).model_diagnostics()
        claims += "none is beyond" not in bins.versus("value").describe()
    assert claims <= 1
    wrong = Explainer(lambda d: expit(0 * d.a - 2), DATA[["a"]], y).model_diagnostics()
    assert "none is beyond" not in wrong.versus("value").describe()


def test_a_group_of_one_row_is_not_tested():
    explainer = Explainer(lambda d: d.a * d.b, DATA[["a", "b"]])
    groups = np.where(DATA.index == 3, "solo", DATA.side)
    gaps = explainer.model_profile("apc", transition={"a": "+1"}, groups=groups).versus("group")
    assert gaps.result.set_index("group")["p_value"].isna().to_dict() == {
        "right": False,
        "solo": True,
    }
    assert "fewer than 10 rows" in repr(gaps)


def test_a_difference_that_is_only_rounding_has_an_interval_around_zero():
    explainer = Explainer(lambda d: 0.1 * d.a + 1000.1 * d.odd, DATA[["a", "odd"]])
    effects = explainer.model_profile("apc", transition={"a": "+1"}, groups="odd")
    (gap,) = effects.versus("group").result.itertuples()
    assert gap.lower < 0 < gap.upper < 1e-6


def test_a_sentence_names_its_output_and_its_group():
    y = pd.DataFrame({"up": DATA.y, "down": -DATA.y})
    model = LinearRegression().fit(DATA[["a"]], y)
    said = Explainer(model, DATA, y).model_performance(groups="side").versus("group").describe()
    assert "For the predicted up, the RMSE" in said
    assert "For the predicted down, the RMSE" in said
    events = (DATA.y > 0) & (DATA.side == "left")
    good, bad = (Explainer(f, DATA, events) for f in (lambda d: expit(d.a), lambda d: expit(d.b)))
    scores = compare(good, bad).model_performance(groups="side")
    assert scores.versus("label").describe().startswith("In the group left, the AUC")
    assert "not defined for right" in good.model_performance(groups="side").describe()
    importance = good.model_parts(variables="a", groups="side").describe()
    assert "In the group right, the loss (1 - AUC) is not defined" in importance


def test_crossed_groups_and_dates_are_named_as_a_reader_would():
    data = DATA.assign(day=pd.date_range("2020-01-01", periods=600))
    explainer = Explainer(lambda d: d.a + 0 * d.day.dt.day, data, "y")
    said = explainer.model_performance(groups=["side", "odd"]).describe({"odd": "shift"})
    assert "for left, shift = 1" in said
    groups = explainer.model_performance(groups="day").result["group"]
    assert groups[0] == f"2020-01-01 to {data.day[149].date()}"
    steps = {"day": ["sd", ("2020-02-01", "2020-03-01")]}
    units = explainer.model_profile("apc", transition=steps).result["unit"]
    assert set(units) == {"2020-02-01 → 2020-03-01", "sd: 2020-07-31 → 2021-01-21"}


def test_a_curve_is_described_where_it_has_data():
    data = DATA.assign(a=np.where(DATA.index == 0, 100, DATA.a))[["a"]]
    models = compare(Explainer(lambda d: d.a, data), Explainer(lambda d: d.a**2, data))
    profile = models.model_profile(grid={"a": [-1, 0, 1000]})
    assert "at a = -1 is 2 higher" in profile.versus("label").describe()


def test_a_value_for_each_of_the_users_rows_can_group_the_rows_that_folds_held_out():
    x = DATA[["a"]]
    folds = cross_validate(
        LinearRegression(),
        x,
        DATA.y,
        cv=TimeSeriesSplit(3),
        return_estimator=True,
        return_indices=True,
    )
    held_out = cross_validated(folds["estimator"], DATA, "y", folds["indices"])
    for explainer in (held_out, compare(Explainer(lambda d: d.a, DATA, "y"), held_out)):
        by_name = explainer.model_performance(groups="side").result
        by_value = explainer.model_performance(groups=DATA.side.to_numpy()).result
        pd.testing.assert_series_equal(by_value["value"], by_name["value"])


@pytest.mark.parametrize("column", ["a", "day"])
def test_diagnostics_on_separate_rows_are_compared_bin_by_bin(column):
    data = DATA.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta((99 * DATA.b) // 1, "D"))
    parts = {"train": data[:300], "test": data[300:].assign(y=data.y + 3)}
    models = {k: Explainer(lambda d: d.a, d[["a", "day"]], d.y) for k, d in parts.items()}
    bins = compare(models, rows="own").model_diagnostics(variables=column, grid_points=4)
    gaps = bins.versus("label").result
    assert len(gaps) == len(bins.result) / 2
    assert np.average(gaps["estimate"], weights=gaps["share"]) == pytest.approx(3, abs=0.3)
