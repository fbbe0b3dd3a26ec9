"""Diagnostics test what they speak of, on every row, and say which inputs have shifted."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, PoissonRegressor

from explainers import Explainer, compare, load

ALL_CLEAR = "is not off by more than chance"


def rows(seed, n=2000, shift=0.0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(shift, size=n), "z": rng.normal(size=n)})
    return data.assign(y=data.x + rng.normal(size=n))


def by_x(data):
    return data.x


def periods(before, after, **options):
    sets = {"before": before, "after": after}
    return compare({k: Explainer(by_x, d, "y", **options) for k, d in sets.items()}, rows="own")


def dated(seed, start, n):
    days = np.random.default_rng(seed).integers(0, 100, n)
    return rows(seed, n).assign(day=pd.Timestamp(start) + pd.to_timedelta(days, "D"))


@pytest.mark.parametrize("order", [1, -1])
def test_own_rows_all_fall_in_bins_whose_centres_are_dates_in_the_data(order):
    sets = [dated(1, "2020-01-01", 900), dated(2, "2020-04-10", 300)][::order]
    table = periods(*sets).model_diagnostics(variables="day").result
    assert table.groupby("label", sort=False)["n"].sum().tolist() == list(map(len, sets))
    assert table.groupby("label").size().min() >= 6
    assert set(table["value"]) <= set(pd.concat(sets)["day"])


@pytest.mark.parametrize("kind", ["partial", "accumulated", "conditional", "apc_curve"])
def test_profiles_on_own_rows_reach_the_later_values(kind):
    before, after = rows(1, 200), rows(2, 200, shift=8)
    table = periods(before, after).model_profile(kind, variables="x").result
    later = table[table["label"] == "after"]
    assert later.dropna(subset="estimate")["value"].max() > after.x.quantile(0.8)
    assert later["share"].sum() == pytest.approx(1)


def test_a_column_that_the_model_does_not_take_gets_shared_bins():
    sets = [rows(1), rows(2).assign(z=lambda d: d.z + 1)]
    fit = LinearRegression().fit(sets[0][["x"]], sets[0].y)
    both = compare([Explainer(fit, data, "y") for data in sets], rows="own")
    result = both.model_diagnostics(variables="z")
    assert result.result["value"].nunique() == 12
    assert result.shift["psi"].item() > 0.5


def test_rows_off_a_given_grid_are_mentioned():
    result = Explainer(by_x, rows(1), "y").model_diagnostics(variables="x", grid={"x": [0, 1]})
    assert "x: rows that are far from every grid point are left out." in result.info["by_x"].notes


def test_a_large_bias_is_found_in_small_data_and_tiny_data_is_not_judged():
    def said(n):
        return Explainer(lambda d: d.x + 100, rows(1, n), "y").model_diagnostics().describe()

    data = rows(1, 100)
    means = f"({data.x.mean() + 100:.3g} against an observed {data.y.mean():.3g})"
    assert f"too high on average {means}" in said(100)
    assert "too few rows to judge" in said(15)


def test_a_bias_without_noise_is_found_and_a_perfect_model_is_clear():
    data = rows(1).assign(x=lambda d: d.x.round(), y=lambda d: d.x + 1)
    assert "too low on average" in Explainer(by_x, data, "y").model_diagnostics().describe()
    assert ALL_CLEAR in Explainer(lambda d: d.x + 1, data, "y").model_diagnostics().describe()


def test_skewed_residuals_are_not_taken_for_a_bias():
    def said(seed):
        data = rows(seed, 600)
        data["y"] = np.exp(data.y - data.x / 2 - 0.5)
        return Explainer(lambda d: np.exp(d.x / 2), data, "y").model_diagnostics().describe()

    assert sum(ALL_CLEAR not in said(seed) for seed in range(40)) <= 3


def test_rare_levels_share_a_bin():
    data, number = rows(1, 1800), np.arange(1800)
    is_rare = number >= 1500
    data["shop"] = np.where(is_rare, 100 + number // 2, number % 60).astype(str)
    result = Explainer(by_x, data.assign(y=data.y + is_rare), "y").model_diagnostics(
        variables="shop"
    )
    last = result.result.iloc[-1]
    assert (last["value"], last["n"]) == ("(other levels)", 300)
    assert last["residual"] == pytest.approx((data.y + 1 - data.x)[is_rare].mean())
    assert "too low where shop is (other levels)" in result.describe()
    assert result.plot().data


def test_a_model_is_checked_along_its_rivals_inputs():
    data = rows(1).assign(y=lambda d: d.y + d.z)
    fits = {"short": ["x"], "full": ["x", "z"]}
    fits = {k: LinearRegression().fit(data[names], data.y) for k, names in fits.items()}
    both = compare({k: Explainer(fit, data, "y") for k, fit in fits.items()})
    short, full = both.model_diagnostics().describe().split("\n\n")
    assert "where z is" in short
    assert full.endswith("on average or along x or z.")


def test_a_bias_that_no_single_bin_shows_is_found_in_all_together():
    data = pd.DataFrame({"x": 0.0, "g": np.arange(1200) // 100, "y": np.tile([-1.0, 1], 600)})
    data["y"] += np.where(data.g % 2, 0.2, -0.2)
    said = Explainer(by_x, data, "y").model_diagnostics(variables="g").describe()
    assert said.endswith("is off along g (all bins taken together).")


def test_the_sentence_on_a_model_does_not_depend_on_its_rivals():
    said = set()
    for bump in np.arange(0.2, 0.5, 0.04):
        data = rows(1).assign(y=lambda d, bump=bump: d.y + bump * (abs(d.z) < 0.1))
        model = Explainer(by_x, data, "y")
        alone = model.model_diagnostics(variables="z").describe()
        many = compare([model] * 6).model_diagnostics(variables="z").describe()
        assert many.split("\n")[0].endswith(alone[1:])
        said.add(ALL_CLEAR in alone)
    assert said == {True, False}


def test_along_the_prediction_the_bins_are_of_the_predicted_rate():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"rate": rng.choice([1.0, 2, 4], 900), "years": rng.uniform(0.1, 3, 900)})
    data["log_rate"] = np.log(data.rate)
    data["claims"] = rng.poisson(2 * data.rate * data.years)
    fit = PoissonRegressor(alpha=0, tol=1e-10).fit(data[["log_rate"]], data.rate)
    model = Explainer(fit, data, "claims", exposure="years")
    sums = data.groupby("rate")[["claims", "years"]].sum()
    table = model.model_diagnostics(variables="prediction").result
    assert table["value"].tolist() == pytest.approx([1, 2, 4])
    assert table["n"].tolist() == data.groupby("rate").size().tolist()
    np.testing.assert_allclose(table["actual_over_expected"], sums.claims / sums.years / sums.index)
    curve = model.model_performance().curves.query("curve == 'calibration'")
    np.testing.assert_allclose(curve[["x", "y"]].T, [sums.index, sums.claims / sums.years])


def test_halved_probabilities_have_a_calibration_of_two():
    data = rows(1)
    data["y"] = 1 * (np.random.default_rng(2).random(len(data)) < expit(data.x))
    model = Explainer(lambda d: expit(d.x) / 2, data, "y")
    row = model.model_performance().result.set_index("metric").loc["calibration"]
    assert row["value"] == pytest.approx(data.y.sum() / (expit(data.x) / 2).sum())
    assert 1.8 < row["lower"] < 2 < row["upper"] < 2.2
    by_side = model.model_diagnostics(variables="prediction", groups=data.z > 0)
    assert by_side.result["value"].nunique() == 12
    assert by_side.describe().count("too low on average") == 2


def test_the_stability_index_is_that_of_the_first_sets_deciles(tmp_path):
    before, after = rows(1), rows(2, 1000, shift=1.5)
    # Rows whose outcome is not yet known still count.
    after.loc[500:, "y"] = np.nan
    result = periods(before, after).model_diagnostics(variables=["x", "z", "prediction"])
    edges = [-np.inf, *np.sort(before.x)[199:1999:200], np.inf]
    first, second = (pd.cut(d.x, edges).value_counts(True, False) for d in (before, after))
    shift = result.shift.set_index("variable")
    index = ((second - first) * np.log(second / first)).sum()
    assert shift.loc[["x", "prediction"], "psi"].tolist() == pytest.approx([index] * 2)
    outside = 1 - after.x.between(before.x.min(), before.x.max()).mean()
    assert shift.loc["x", "outside"] == pytest.approx(outside)
    last = result.describe().split("\n\n")[-1]
    assert last.startswith("In after, the rows differ from those in before in x (stability")
    assert "z (" not in last
    for copy in load(result.save(tmp_path / "r.json")), pickle.loads(pickle.dumps(result)):
        assert copy.describe() == result.describe()
        assert list(copy.tables()) == ["result", "shift"]


def test_new_levels_are_a_shift_and_whole_weights_are_counts():
    before = rows(1, 600).assign(agent=pd.Categorical(list("abc") * 200), w=1)
    after = rows(2, 600).assign(agent=list("abc") * 190 + [f"new {i}" for i in range(30)])
    after["w"] = 1 + np.arange(600) % 2
    weighted = periods(before, after, weights="w").model_diagnostics()
    repeated = periods(before, after.loc[after.index.repeat(after.w)].assign(w=1), weights="w")
    columns = ["variable", "psi", "outside"]
    pd.testing.assert_frame_equal(
        weighted.shift[columns], repeated.model_diagnostics().shift[columns]
    )
    assert "5% of rows beyond the values in before" in weighted.describe()


def test_ordered_levels_shift_as_their_ranks_do():
    sets = [dated(1, "2020-01-01", 300), dated(2, "2020-02-10", 300)]
    both = periods(*(data.assign(period=data.day.dt.to_period("D")) for data in sets))
    by_day, by_period = both.model_diagnostics(variables=["day", "period"]).shift["psi"]
    assert by_period == pytest.approx(by_day)


def test_a_shift_is_measured_within_each_group():
    before, after = (rows(seed).assign(g=["a", "b"] * 1000) for seed in (1, 2))
    after["z"] += 2 * (after.g == "b")
    result = periods(before, after).model_diagnostics(variables="z", groups="g")
    assert (result.shift.set_index("group")["psi"] > 0.1).to_dict() == {"a": False, "b": True}
    assert result.describe().count("the rows differ") == 1


def test_two_samples_of_one_population_show_no_shift():
    def sample(seed, n):
        return rows(seed, n).assign(shop=np.random.default_rng(seed).zipf(1.5, n).astype(str))

    pairs = (periods(sample(seed, 300), sample(seed + 50, 80)) for seed in range(15))
    assert sum("the rows differ" in pair.model_diagnostics().describe() for pair in pairs) <= 1
