"""Profiles, APC and interaction strength say what is true in the cases that users meet."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from examples import expit, normal_table
from report_text import Page

from explainers import Explainer, compare, load


def notes(result):
    return " ".join(note for info in result.info.values() for note in info.notes)


def footer(figure):
    return " ".join(note.text for note in figure.layout.annotations).replace("<br>", " ")


def near_copies(n_rows=400, noise=0.01):
    data = normal_table(n_rows, "ab")
    return data.assign(b=data.a + noise * data.b)


def test_an_accumulated_effect_may_leave_the_unit_range_and_its_band_goes_with_it():
    data = near_copies(noise=0.2)
    data["y"] = 1 * (np.random.default_rng(0).random(400) < expit(3 * (data.a - data.b)))
    explainer = Explainer(smf.logit("y ~ a + b", data).fit(disp=0), data)
    profile = explainer.model_profile("accumulated", variables="a", intervals=True)
    table = profile.result
    assert table["estimate"].min() < 0 < 1 < table["estimate"].max()
    for end, sign in (("lower", -1), ("upper", 1)):
        np.testing.assert_allclose(
            table[end] - table["estimate"], sign * 1.96 * table["std_error"], 1e-3
        )
    assert profile.describe().startswith("The accumulated effect on the probability")
    assert "can leave the range of a probability" in notes(profile)
    assert "accumulated effect" in profile.plot().to_json()


class TestMissingness:
    @staticmethod
    def patchy(chance, n_rows=1500):
        data = normal_table(n_rows, ["income", "z"])
        is_missing = np.random.default_rng(1).random(n_rows) < chance(data)
        data["income"] = data.income.mask(is_missing)
        return Explainer(lambda d: 10 * d.income.isna() + 0.1 * d.z, data), chance(data)

    @pytest.mark.parametrize("chance", [lambda d: 0.3 + 0 * d.z, lambda d: expit(2 * d.z - 1)])
    def test_being_missing_is_compared_among_similar_rows(self, chance):
        explainer, p = self.patchy(chance)
        apc = explainer.model_profile("apc")
        table = apc.result.set_index("variable")
        assert list(table.index) == ["income (missing)", "z", "income"]
        row = table.iloc[0]
        assert (row["unit"], row["apc"]) == ("missing → present", pytest.approx(-10))
        assert row["impact_absolute"] == pytest.approx(10 * np.mean(2 * p * (1 - p)), rel=0.08)
        assert "falls by 10 as pay goes from missing to present" in apc.describe({"income": "pay"})

    def test_it_is_not_judged_where_other_inputs_settle_it(self):
        text = self.patchy(lambda d: 1.0 * (d.z > 0))[0].model_profile("apc").describe()
        assert "The effect of missing income cannot be told" in text

    def test_a_report_without_y_leads_with_it(self, tmp_path):
        page = Page(self.patchy(lambda d: 0.3 + 0 * d.z, 300)[0].report(tmp_path / "page.html"))
        assert "rely most on income" in page.findings["Main inputs"]
        assert "lower where income is present rather than missing" in page.reading


class TestFewRows:
    data = normal_table(300, "xz").assign(g=["a"] * 280 + ["b"] * 10 + ["c"] * 9 + ["d"])
    explainer = Explainer(lambda d: d.x * d.z + d.x + 3 * (d.g == "d"), data)

    def test_a_rare_level_of_a_conditional_profile_has_no_error(self):
        profile = self.explainer.model_profile("conditional", variables="g", intervals="rows")
        errors = pd.Series(self.explainer.predict(self.data)).groupby(self.data.g).sem()
        np.testing.assert_allclose(profile.result["std_error"], [*errors[:2], np.nan, np.nan], 0.06)
        assert profile.versus("value").result["p_value"].isna().tolist() == [False, True, True]
        assert "fewer than 10 rows" in notes(profile)

    def test_the_ends_of_a_conditional_curve_have_no_band(self):
        profile = self.explainer.model_profile("conditional", variables="x", intervals="rows")
        errors = profile.result["std_error"]
        assert errors.iloc[[0, -1]].isna().all()
        assert errors.min() > 0.01
        (band,) = [trace for trace in profile.plot().data if getattr(trace, "fill", None)]
        assert len(band.y) == 2 * errors.notna().sum()

    @pytest.mark.parametrize(
        ("kind", "options"),
        [
            ("apc", {"variables": "x"}),
            ("apc", {"transition": {"x": "+1"}}),
            ("apc_curve", {"variables": "x", "grid": {"x": [0]}}),
            ("partial", {"variables": "x", "grid": {"x": [0, 1]}, "intervals": True}),
        ],
    )
    def test_a_small_group_has_no_error_and_no_verdict(self, kind, options):
        result = self.explainer.model_profile(kind, groups="g", **options)
        has_error = result.result["std_error"].notna().groupby(result.result["group"]).all()
        assert has_error.tolist() == [True, True, False, False]
        assert "too few rows" in result.describe().split("\n\n")[2]


def test_no_effect_is_denied_where_none_could_be_judged():
    data = near_copies()
    assert "chance" not in Explainer(lambda d: 5 * d.a + d.b, data).model_profile("apc").describe()
    data["c"] = normal_table(400, "c", 5).c
    text = Explainer(lambda d: 5 * d.a + d.b, data).model_profile("apc").describe()
    assert text.startswith("Among the inputs that can be judged, none")


@pytest.mark.parametrize("kind", ["partial", "accumulated", "conditional"])
def test_only_partial_dependence_is_distrusted_for_low_support(kind):
    profile = Explainer(lambda d: 5 * d.a + d.b, near_copies()).model_profile(kind, support=True)
    assert (
        ("Do not trust" in profile.describe())
        == ("prefer" in notes(profile))
        == (kind == "partial")
    )


class TestInteractions:
    data = normal_table(200, "abc")

    @pytest.mark.parametrize(
        ("model", "variables"),
        [
            (lambda d: d.a * d.b, "a"),
            (lambda d: d.a * d.b, ["a", "c"]),
            (lambda d: d.a * d.b * d.c, None),
        ],
    )
    def test_one_that_no_pair_accounts_for_is_named_so(self, model, variables):
        text = (
            Explainer(model, self.data).model_parts("interactions", variables=variables).describe()
        )
        assert text.startswith("The interactions of ")
        assert "several at once" in text

    def test_a_pair_that_accounts_for_it_is_all_that_is_named(self):
        text = Explainer(lambda d: d.a * d.b, self.data).model_parts("interactions").describe()
        assert "a with b" in text
        assert "several" not in text

    @pytest.mark.parametrize("family", [smf.poisson, smf.logit])
    @pytest.mark.parametrize("terms", ["a + b + c", "a + b * c"])
    def test_one_from_the_link_alone_is_said_to_be(self, family, terms, tmp_path):
        data = self.data.assign(
            y=1 * (np.random.default_rng(0).random(200) < expit(self.data.a * 2 + self.data.b))
        )
        result = Explainer(family(f"y ~ {terms}", data).fit(disp=0), data).model_parts(
            "interactions"
        )
        result, is_additive = load(result.save(tmp_path / "h.json")), "*" not in terms
        assert result.result["h"].max() > 0.05
        real = set(result.result["variable"][~result.result["link_only"]])
        assert real == (set() if is_additive else {"b", "c", "b:c"})
        assert "from the model's link alone" in result.describe()
        assert "is that of a" not in result.describe()
        assert ("All of this" if is_additive else "Some of this") in notes(result)


def test_an_exposure_has_a_curve_but_no_relativities_unless_it_is_named():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"site": rng.choice(["a", "b"], 300), "years": rng.uniform(0.1, 3, 300)})
    data["n"] = rng.poisson(data.years * np.where(data.site == "a", 1, 2))
    fit = smf.poisson("n ~ site", data, exposure=data.years).fit(disp=0)
    explainer = Explainer(fit, data, "n", exposure="years")
    profile = explainer.model_profile(intervals=True)
    assert set(profile.result["variable"]) == {"site", "years"}
    assert "years" not in profile.describe()
    table = profile.versus("value", ratio=True).result
    assert set(table["variable"]) == {"site"}
    np.testing.assert_allclose(
        table[["lower", "upper"]].iloc[-1], np.exp(fit.conf_int().iloc[1]), 0.01
    )
    named = explainer.model_profile(variables=["site", "years"]).versus("value")
    assert "years" in set(named.result["variable"])
    assert "intervals=True" in notes(named)


def test_a_flat_curve_is_said_to_be_flat_only_where_it_was_judged():
    explainer = Explainer(lambda d: d.b + 50 * (d.a > 10), normal_table(300, "ab"))
    text = explainer.model_profile(variables="a", grid={"a": [-1, 0, 1, 5, 11]}).describe()
    assert text.endswith("no clear change along a, where most of the data lies.")


class TestTransitions:
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.integers(20, 41, 300), "site": rng.choice(list("nesw"), 300)})
    data["y"] = np.sqrt(data.age) + (data.site == "w") + rng.normal(size=300)

    @pytest.mark.parametrize("step", [1, -2])
    @pytest.mark.parametrize("term", ["bs(age, df=4)", "I(age**2)"])
    def test_rows_step_past_the_data_unless_the_model_refuses(self, term, step):
        fit = smf.ols(f"y ~ {term} + site", self.data).fit()
        apc = Explainer(fit, self.data).model_profile("apc", transition={"age": f"{step:+}"})
        rows = self.data[(self.data.age + step).between(20, 40)] if "bs" in term else self.data
        change = fit.predict(rows.assign(age=rows.age + step)) - fit.predict(rows)
        assert apc.result["impact"].item() == pytest.approx(change.mean())
        assert ("left out" in notes(apc)) == ("bs" in term)

    def test_one_level_is_compared_with_each_other(self):
        fit = smf.ols("y ~ age + site", self.data).fit()
        apc = Explainer(fit, self.data).model_profile("apc", transition={"site": "e"})
        table = apc.result.set_index("unit").sort_index()
        assert list(table.index) == ["e → n", "e → s", "e → w"]
        np.testing.assert_allclose(table["impact"], fit.params.filter(like="site"))
        np.testing.assert_allclose(table["p_value"], fit.pvalues.filter(like="site"), atol=0.01)
        text = footer(apc.plot())
        assert "How much" not in text
        assert "similar row" not in text

    def test_a_pair_with_a_short_side_is_drawn_as_lines_with_bands(self):
        fit = smf.ols("y ~ age * site", self.data).fit()
        profile = Explainer(fit, self.data).model_profile(
            variables=[("site", "age")], intervals=True
        )
        traces = [t for t in profile.plot().data if t.legendgroup == "site = w"]
        (line,) = [t for t in traces if t.type == "scatter" and t.hovertext is not None]
        np.testing.assert_allclose(
            line.y, fit.predict(pd.DataFrame({"age": line.x, "site": "w"})), 1e-5
        )
        assert sum(getattr(t, "fill", None) == "toself" for t in traces) == 1


def test_max_vars_keeps_the_most_frequent_levels():
    data = pd.DataFrame({"shop": [f"shop {i}" for i in range(30) for _ in range(i + 1)]})
    profile = Explainer(lambda d: d.shop.str.len(), data).model_profile()
    figure = profile.plot(max_vars=12)
    assert set(figure.layout.yaxis.ticktext) == {f"shop {i}" for i in range(18, 30)}
    assert "12 most frequent levels of 'shop'" in footer(figure)


@pytest.mark.parametrize("shift", [0, 3])
def test_each_model_with_its_own_rows_has_its_own_strip(shift):
    data = normal_table(200, "a")
    pair = [
        Explainer(lambda d: d.a, rows, label=str(i)) for i, rows in enumerate([data, data + shift])
    ]
    figure = compare(*pair, rows="own").model_profile(grid={"a": range(-3, 7)}).plot()
    peaks = [trace.x[np.argmax(trace.y)] for trace in figure.data if trace.type == "bar"]
    assert peaks == sorted({0, shift})


def test_intervals_of_the_rows_are_asked_for_in_the_same_way_on_every_method():
    data = normal_table(100, "ab")
    explainer = Explainer(lambda d: d.a * d.b, data, data.a * data.b + data.b)
    for method in (explainer.model_parts, explainer.model_profile):
        table = method(intervals="rows").result
        assert (table["std_error"] > 0).any()
        pd.testing.assert_frame_equal(table, method(intervals=True).result)
    with pytest.raises(ValueError, match="cover 'rows'"):
        explainer.model_parts(intervals="fit")


def test_two_types_of_profile_of_one_model_show_its_data_once():
    explainer = Explainer(lambda rows: rows.a, np.exp(normal_table(300, "ab")))
    figure = explainer.model_profile("accumulated").plot(explainer.model_profile())
    assert "Grey bars show where the data lies" in figure.to_json()
