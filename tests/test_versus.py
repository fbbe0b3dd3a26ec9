"""Differences and ratios have the errors that closed forms and outside results give."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from examples import expit, normal_table, real
from hypothesis import given
from hypothesis import strategies as st
from saved_results import FOLDER
from scipy import stats

from explainers import Explainer, compare, load


def one(result, **where):
    table = result.result
    for name, value in where.items():
        table = table[table[name] == value]
    assert len(table) == 1
    return table.iloc[0]


@pytest.fixture(scope="module")
def arrests():
    data = real("carData", "Arrests")
    data["released"] = 1 * (data["released"] == "Yes")
    fit = smf.logit("released ~ colour + age + sex + employed + citizen + checks", data).fit(disp=0)
    return Explainer(fit, data, "released")


@pytest.fixture(scope="module")
def insurance():
    data = real("MASS", "Insurance")
    model = smf.glm(
        "Claims ~ C(District) + Group + Age",
        data,
        family=sm.families.Poisson(),
        exposure=data["Holders"],
    )
    fit = model.fit()
    return fit, Explainer(fit, data, "Claims", exposure="Holders")


def test_mean_slopes_of_mtcars_are_statsmodels_marginal_effects():
    data = real("datasets", "mtcars")
    explainer = Explainer(smf.logit("am ~ hp + wt", data).fit(disp=0), data)
    result = explainer.model_profile(
        "apc", transition=dict.fromkeys(["hp", "wt"], "+1e-7"), intervals="fit"
    )
    for name, slope, error in (("hp", 0.001613, 0.000572), ("wt", -0.359596, 0.057146)):
        assert one(result, variable=name)["apc"] == pytest.approx(slope, abs=1e-6)
        assert one(result, variable=name)["std_error"] == pytest.approx(error, rel=0.15)


@pytest.mark.parametrize("intervals", ["fit", True])
def test_the_effect_of_employment_differs_by_colour_as_the_delta_method_has_it(arrests, intervals):
    result = arrests.model_profile(
        "apc", transition={"employed": ("No", "Yes")}, groups="colour", intervals=intervals
    )
    for group, change, error in (("Black", 0.141104, 0.016859), ("White", 0.098631, 0.012581)):
        assert one(result, group=group)["impact"] == pytest.approx(change, abs=1e-6)
        assert one(result, group=group)["std_error"] == pytest.approx(error, rel=0.05)
    gap = one(result.versus("group", reference="white"))
    assert (gap["group"], gap["reference"]) == ("Black", "White")
    assert gap["estimate"] == pytest.approx(0.042473, abs=1e-6)
    assert gap["std_error"] == pytest.approx(0.006216, rel=0.07)
    assert gap["p_value"] == pytest.approx(2 * stats.norm.sf(gap["estimate"] / gap["std_error"]))


def test_two_aucs_and_their_difference_have_delongs_errors():
    data = real("MASS", "Pima.te")
    models = {
        name: Explainer(lambda d, name=name: d[name] / 200, data, "type", target_class="Yes")
        for name in ("bmi", "glu")
    }
    result = compare(models).model_performance()
    for name, auc, error in (("glu", 0.797054, 0.026675), ("bmi", 0.683980, 0.029548)):
        assert one(result, label=name, metric="auc")["value"] == pytest.approx(auc, abs=1e-6)
        assert one(result, label=name, metric="auc")["std_error"] == pytest.approx(error, rel=0.01)
    gap = one(result.versus("label"), metric="auc")
    assert gap["estimate"] == pytest.approx(0.113074, abs=1e-6)
    assert gap["std_error"] == pytest.approx(0.037884, rel=0.05)
    assert "so glu is better" in result.versus("label").describe()


def test_relativities_of_a_log_link_are_its_coefficients_with_their_intervals(insurance):
    fit, explainer = insurance
    profile = explainer.model_profile(variables=["District", "Age"], intervals="both")
    table = profile.versus("value", ratio=True).result.query("variable == 'District'")
    base, table = table.iloc[0], table[1:]
    assert base[["value", "estimate", "lower", "upper", "std_error"]].tolist() == [1, 1, 1, 1, 0]
    assert np.isnan(base["p_value"])
    assert "Of 6 comparisons" in profile.versus("value", ratio=True).describe()
    names = [f"C(District)[T.{level}]" for level in table["value"]]
    np.testing.assert_allclose(table["estimate"], np.exp(fit.params[names]))
    np.testing.assert_allclose(
        table[["lower", "upper"]], np.exp(fit.conf_int().loc[names]), rtol=1e-6
    )
    np.testing.assert_allclose(table["p_value"], fit.pvalues[names], rtol=1e-4)
    rebased = profile.versus("value", reference={"district": 4}, ratio=True)
    assert one(rebased, variable="District", value=1)["estimate"] == pytest.approx(
        np.exp(-fit.params[names[-1]])
    )


def test_a_result_without_intervals_gives_the_estimate_alone(insurance):
    table = insurance[1].model_profile(variables="District").versus("value", 2, ratio=True).result
    assert list(table["value"]) == [1, 2, 3, 4]
    assert table["estimate"].notna().all()
    assert table[["std_error", "lower", "upper", "p_value"]].isna().all(axis=None)


@given(st.integers(0, 1000), st.integers(20, 200))
def test_a_difference_in_squared_error_has_the_error_of_a_paired_mean(seed, n_rows):
    data = normal_table(n_rows, "abe", seed)
    y = data.a + data.b + data.e
    models = compare(
        {"a": Explainer(lambda d: d.a, data, y), "b": Explainer(lambda d: d.b, data, y)}
    )
    gaps, row = (
        (y - data.b) ** 2 - (y - data.a) ** 2,
        one(models.model_performance().versus("label"), metric="mse"),
    )
    assert (row["estimate"], row["std_error"]) == pytest.approx((gaps.mean(), gaps.sem()))


def test_own_rows_are_independent_samples_and_one_fit_is_shared():
    data = normal_table(400, "ae").assign(y=lambda d: 2 * d.a + d.e)
    train, test = data[:250], data[250:]
    fit = smf.ols("y ~ a", train).fit()
    models = compare(
        {"train": Explainer(fit, train, "y"), "test": Explainer(fit, test, "y")}, rows="own"
    )
    result = models.model_performance()
    squares = [(part.y - fit.predict(part)) ** 2 for part in (train, test)]
    row = one(result.versus("label"), metric="mse")
    assert list(result.result.query("metric == 'mse'")["n"]) == [250, 150]
    assert row["estimate"] == pytest.approx(squares[1].mean() - squares[0].mean())
    assert row["std_error"] == pytest.approx(np.hypot(squares[0].sem(), squares[1].sem()))
    slopes = one(models.model_profile("apc").versus("label"))
    assert (slopes["estimate"], slopes["std_error"], slopes["p_value"]) == pytest.approx(
        (0, 0, 1), abs=1e-6
    )


def test_other_rows_are_predicted_better_and_no_model_is_better():
    data = normal_table(200, "ae")
    parts = {name: (data, data.a + k * data.e) for name, k in (("train", 1), ("test", 3))}
    models = compare({n: Explainer(lambda d: d.a, *x) for n, x in parts.items()}, rows="own")
    scores = models.model_performance()
    assert "so train is predicted better" in scores.versus("label").describe()
    assert "take the rows as independent" in repr(scores)


def test_a_lone_extreme_value_is_not_the_headline():
    data = normal_table(1000, "ab")
    data.loc[0, "a"] = 1e9
    said = Explainer(lambda d: d.a, data).model_profile(variables="a").versus("value").describe()
    point = float(said.partition("at a = ")[2].split()[0].replace(",", ""))
    assert data.a.quantile(0.5) < point < data.a.quantile(0.99)


@pytest.mark.parametrize("kind", ["partial", "accumulated", "conditional"])
def test_a_profiles_error_from_the_rows_is_that_of_a_jackknife(kind):
    data = normal_table(60, "ab").assign(a=np.arange(60) % 3)

    def profile(rows, **options):
        explainer = Explainer(lambda d: d.a * d.b + d.a**2, rows)
        return explainer.model_profile(kind, variables="a", **options).result

    left_out = np.array([profile(data.drop(index=row))["estimate"] for row in data.index])
    expected = np.sqrt(59 * left_out.var(axis=0))
    np.testing.assert_allclose(profile(data, intervals="rows")["std_error"], expected, rtol=0.06)


def test_the_importance_of_a_linear_term_has_the_error_of_twice_a_variance():
    data = normal_table(1500, "ab")
    explainer = Explainer(lambda d: d.a, data, data.a)
    expected = 2 * ((data.a - data.a.mean()) ** 2).sem()
    own = explainer.model_parts(loss="mse", n_repeats=20)
    assert one(own, variable="a")["std_error"] == pytest.approx(expected, rel=0.08)
    assert one(own, variable="b")["std_error"] == 0

    def squared(y, predicted):
        return np.mean((y - predicted) ** 2)

    assert explainer.model_parts(loss=squared).result["std_error"].isna().all()
    asked = explainer.model_parts(loss=squared, n_repeats=20, intervals=True)
    assert one(asked, variable="a")["std_error"] == pytest.approx(expected, rel=0.35)


def test_the_joint_test_of_an_inputs_levels_is_walds():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"g": rng.choice(list("abcd"), 400), "x": rng.normal(size=400)})
    data["y"] = data.x + 0.25 * (data.g == "b") + rng.normal(size=400)
    fit = smf.ols("y ~ g + x", data).fit()
    result = Explainer(fit, data).model_profile("apc")
    wald = fit.wald_test_terms(scalar=True).table.loc["g", "statistic"] * 3
    assert one(result, variable="g")["p_value"] == pytest.approx(
        stats.f.sf(wald * 48 / 150, 3, 48), rel=1e-4
    )
    contrast = result.contrasts.query("start == 'a' and end == 'b'").iloc[0]
    assert contrast["std_error"] == pytest.approx(fit.bse["g[T.b]"])


def test_intervals_cost_no_further_calls_to_the_model():
    data, sizes = normal_table(200, "ab"), []

    def model(rows):
        sizes.append(len(rows))
        return expit(rows.a)

    def rows_predicted(call):
        sizes.clear()
        call()
        return sum(sizes)

    explainer = Explainer(model, data, data.a + data.b > 0)
    for verb, wanted in ((explainer.model_profile, "rows"), (explainer.model_parts, True)):
        costs = [rows_predicted(lambda verb=verb, x=x: verb(intervals=x)) for x in (False, wanted)]
        assert costs[0] == costs[1]
    assert rows_predicted(explainer.model_performance) == 2 * 200


def test_a_saved_result_still_knows_the_errors_of_its_differences(arrests, tmp_path):
    result = arrests.model_parts(groups="sex", variables=["checks", "age"])
    loaded = load(result.save(tmp_path / "importance.json"))
    pd.testing.assert_frame_equal(loaded.versus("group").result, result.versus("group").result)
    assert list(result.tables()) == ["result"]
    kept = load(FOLDER / "version-1" / "apc_with_replicates.json").versus("group").result
    assert kept["estimate"].tolist() == pytest.approx([1, 0.5])
    assert kept["p_value"].tolist() == [0, 0]
    before = load(FOLDER / "version-1" / "performance.json")
    assert before.versus("label").result["p_value"].isna().all()
    assert "RMSE" in before.describe()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.versus("label"), "several models"),
        (lambda r: r.versus("group"), "groups="),
        (lambda r: r.versus("values"), "Did you mean 'value'"),
        (lambda r: r.versus("value", column="estimat"), "Did you mean 'estimate'"),
        (lambda r: r.versus("value", reference=41), "nearest points are 40 and 50"),
        (lambda r: r.versus("value", reference={"aeg": 40}), "Did you mean 'age'"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(arrests, ask, message):
    with pytest.raises(ValueError, match=message):
        ask(arrests.model_profile(variables="age", grid={"age": [20, 40, 50]}))


def test_the_fit_cannot_be_covered_without_draws():
    with pytest.raises(ValueError, match="needs draws"):
        Explainer(lambda d: d.a, normal_table(30, "a")).model_profile("apc", intervals="fit")


class TestSteps:
    DATA = normal_table(101, "ab").assign(
        n=np.arange(101) % 7, day=pd.date_range("2024-01-01", periods=101)
    )
    DATA = DATA.assign(
        size=pd.Categorical.from_codes(np.arange(101) % 3, list("SML"), ordered=True)
    )

    @staticmethod
    def model(d):
        return d.a**3 * d.b + d.n**2 + d.day.dt.day_of_year / 10 + d["size"].cat.codes ** 2

    def changes(self, transition, data=DATA, **options):
        table = (
            Explainer(self.model, data, **options)
            .model_profile("apc", transition=transition)
            .result
        )
        return dict(zip(table["unit"].str.partition(":")[0], table["impact"], strict=True))

    def test_each_is_the_mean_change_that_the_model_itself_gives(self):
        data, a = self.DATA, self.DATA.a

        def mean(start, end):
            return (self.model(data.assign(a=end)) - self.model(data.assign(a=start))).mean()

        assert self.changes({"a": ["+1", "-0.5", "SD", "iqr", (0, 2)]}) == pytest.approx(
            {
                "+1": mean(a, a + 1),
                "-0.5": mean(a, a - 0.5),
                "sd": mean(a.mean() - a.std() / 2, a.mean() + a.std() / 2),
                "iqr": mean(*a.quantile([0.25, 0.75])),
                "0.0 → 2.0": mean(0.0, 2.0),
            }
        )

    def test_whole_numbers_dates_and_ordered_levels_step_in_their_own_units(self):
        assert self.changes({"n": "+0.5", "day": "+7", "size": "+1"}) == pytest.approx(
            {"+0.5": self.DATA.n.mean() + 0.25, "+7 days": 0.7, "+1 level": 2}
        )

    def test_counts_act_as_repeated_rows(self):
        counts, asked = np.arange(101) % 4, {"a": ["sd", "iqr", "+1"]}
        repeated = self.DATA.loc[self.DATA.index.repeat(counts)]
        assert self.changes(asked, weights=counts) == pytest.approx(self.changes(asked, repeated))

    @pytest.mark.parametrize(
        "asked", [{"size": "sd"}, {"a": "+0"}, {"a": ["+1", 2, 3]}, {"a": []}, {"a": 1}]
    )
    def test_one_that_cannot_be_made_is_refused(self, asked):
        with pytest.raises(ValueError, match="step"):
            self.changes(asked)


def test_an_exposure_is_ranked_only_on_request(insurance):
    explainer = insurance[1]
    for result in (
        explainer.model_profile("apc"),
        explainer.model_parts(),
        explainer.model_parts("interactions"),
    ):
        assert not result.result["variable"].str.contains("Holders").any()
        assert "Not ranked: 'Holders'" in repr(result)
    assert list(explainer.model_parts(variables="Holders").result["variable"]) == ["Holders"]


def test_a_result_keeps_covariances_and_nothing_about_single_rows():
    data = normal_table(200, "ab")
    models = compare([Explainer(lambda d, u=u: expit(d[u]), data, data.a > 0) for u in "ab"])
    cells = models.model_performance().table("_replicates").iloc[:, 1]
    assert set(cells.map(len)) == {1, 2}


def test_curves_that_agree_everywhere_have_no_largest_difference():
    data = pd.DataFrame({"x": np.arange(20.0), "z": np.arange(20.0) % 3})
    twins = compare({label: Explainer(lambda d: d.x + d.z, data) for label in "ab"})
    assert "none shows a difference" in twins.predict_profile(data[:1]).versus("label").describe()
    assert set(twins.model_profile("regions").versus("label").result["estimate"]) == {0}


def test_regions_are_named_by_their_rules_and_groups_by_their_column():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=400), "z": rng.choice(["a", "b"], 400)})
    explainer = Explainer(lambda d: d.x * (d.z == "a"), data.assign(old=np.arange(400) % 2))
    regions = explainer.model_profile("regions", variables="x", groups="old")
    assert "In the model, in the group old = 0, x interacts with z" in regions.describe()
    assert "where z is b than where z is a" in regions.versus("group", "z is a").describe()
