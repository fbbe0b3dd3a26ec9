"""Intervals follow a fit's t distribution, and fits to the same rows vary together."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from examples import expit, normal_table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from explainers import Explainer, compare, load
from explainers.data.widening import widening

DATA = normal_table(300, "abce").assign(b=lambda d: d.b + 0.3 * d.a, firm=np.arange(300) % 6)
DATA = DATA.assign(y=lambda d: d.a + 0.5 * d.b + d.e, level=np.repeat(list("pqr"), 100))
DATA = DATA.assign(event=lambda d: 1 * (d.y > 0), n=lambda d: np.exp(d.y / 2).round())
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": DATA.firm}}
FORMULAS = "y ~ a", "y ~ a + b"
ENDS = ["lower", "upper", "p_value"]


def slopes(fits, data=DATA, **options):
    models = compare([Explainer(fit, data, **options) for fit in fits])
    return models.model_profile("apc", transition={"a": "+1"}, intervals="fit")


def influence(fit):
    """Each row's first-order effect on the coefficient of a."""
    design = pd.DataFrame(fit.model.exog, fit.resid.index)
    return (design @ np.linalg.inv(design.T @ design))[1] * fit.resid


@pytest.mark.parametrize(
    "options", [{}, {"cov_type": "HC1"}, CLUSTERED, CLUSTERED | {"use_t": True}]
)
def test_a_coefficient_has_the_interval_and_p_value_of_the_fits_summary(options, tmp_path):
    data = DATA if "cov_kwds" in options else DATA[::20]
    fit = smf.ols("y ~ a + c", data).fit(**options)
    explainer, expected = Explainer(fit, data), [*fit.conf_int().loc["c"], fit.pvalues["c"]]
    effect = explainer.model_profile("apc", transition={"c": "+1"}, intervals="fit")
    profile = explainer.model_profile(variables="c", grid={"c": [0, 1]}, intervals="fit")
    loaded = load(profile.save(tmp_path / "profile.json"))
    for result in (effect, profile.versus("value"), loaded.versus("value")):
        assert result.result[ENDS].iloc[0].tolist() == pytest.approx(expected, rel=1e-4)
        assert ("t distribution" in repr(result)) == fit.use_t
    band = fit.t_test([1, data.a.mean(), 1]).conf_int()[0]
    assert profile.result[ENDS[:2]].iloc[1].tolist() == pytest.approx(band)


def test_an_effect_whose_t_interval_holds_zero_is_no_finding():
    first = smf.ols("y ~ a + c", DATA).fit(**CLUSTERED)
    data = DATA.assign(y=DATA.y + (2.3 * first.bse["c"] - first.params["c"]) * DATA.c)
    for use_t in (False, True):
        fit = smf.ols("y ~ a + c", data).fit(**CLUSTERED, use_t=use_t)
        effect = Explainer(fit, data).model_profile("apc", transition={"c": "+1"}, intervals="fit")
        assert ("rises" in effect.describe()) == (fit.pvalues["c"] < 0.05) == (not use_t)


@pytest.mark.parametrize("freedom", [10, 11, 15, 23, 500])
def test_few_replicates_are_widened_by_students_t(freedom):
    expected = stats.t.ppf(0.975, freedom) / stats.norm.ppf(0.975)
    assert widening(freedom) == pytest.approx(expected, abs=5e-6)


def test_the_levels_of_a_fit_with_few_clusters_get_its_f_test():
    data = DATA.assign(y=DATA.y + (DATA.level == "q"))
    fit = smf.ols("y ~ a + level", data).fit(**CLUSTERED, use_t=True)
    result = Explainer(fit, DATA).model_profile("apc", variables="level", intervals="fit")
    expected = fit.f_test("level[T.q] = 0, level[T.r] = 0").pvalue
    assert result.result["p_value"].item() == pytest.approx(expected, rel=1e-4)


@given(st.integers(0, 1000), st.sampled_from([1e-6, 1, 1e6]))
@settings(max_examples=8)
def test_the_difference_of_two_fits_has_the_error_of_the_stacked_sandwich(seed, unit):
    data = DATA.sample(200, random_state=seed).assign(b=lambda d: d.b * unit)
    fits = [
        smf.ols(formula, rows).fit(cov_type="HC0")
        for formula, rows in zip(FORMULAS, (data, data[10:][::-1]), strict=True)
    ]
    gap = slopes(fits).versus("label")
    expected = np.linalg.norm(influence(fits[1]).sub(influence(fits[0]), fill_value=0))
    assert gap.result["std_error"].item() == pytest.approx(expected, rel=1e-4)
    assert "too wide" not in repr(gap)


def test_clustered_fits_are_paired_by_cluster():
    options = {"groups": DATA.firm, "use_correction": False}
    fits = [
        smf.ols(f, DATA).fit(cov_type="cluster", cov_kwds=options, use_t=True) for f in FORMULAS
    ]
    error = np.linalg.norm((influence(fits[1]) - influence(fits[0])).groupby(DATA.firm).sum())
    (gap,) = slopes(fits).versus("label").result.itertuples()
    assert gap.std_error == pytest.approx(error, rel=1e-4)
    assert gap.upper - gap.estimate == pytest.approx(stats.t.ppf(0.975, 5) * error, rel=1e-4)


@pytest.mark.parametrize(
    "fitted",
    [
        lambda terms: smf.ols(f"y ~ {terms}", DATA).fit(),
        lambda terms: smf.wls(f"y ~ {terms}", DATA, weights=1 + DATA.firm).fit(cov_type="HC3"),
        lambda terms: smf.ols(f"y ~ {terms} + C(firm) * level * c", DATA).fit(),
        lambda terms: smf.logit(f"event ~ {terms}", DATA).fit(disp=0),
        lambda terms: smf.poisson(f"n ~ {terms}", DATA).fit(disp=0, **CLUSTERED),
        lambda terms: smf.glm(
            f"n ~ {terms}", DATA, family=sm.families.Poisson(), freq_weights=1 + DATA.firm
        ).fit(scale="X2"),
    ],
)
def test_pairing_leaves_each_fit_its_own_error(fitted):
    fits = [fitted("a"), fitted("a + b")]
    result = slopes(fits, scale="link")
    own = [fit.bse["a"] for fit in fits]
    assert result.result["std_error"].tolist() == pytest.approx(own, rel=1e-5)
    assert result.versus("label").result["std_error"].item() < np.hypot(*own) / 2


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (DATA.set_axis(range(300, 600)), {}),
        (DATA[::-1].reset_index(drop=True), {}),
        (DATA, CLUSTERED),
        (DATA, {"cov_type": "HAC", "cov_kwds": {"maxlags": 2}}),
    ],
)
def test_fits_that_cannot_be_paired_count_as_independent_and_say_so(rows, options, tmp_path):
    fits = [smf.ols(FORMULAS[0], DATA).fit(), smf.ols(FORMULAS[1], rows).fit(**options)]
    gap = load(slopes(fits).save(tmp_path / "slopes.json")).versus("label")
    expected = np.hypot(*(fit.bse["a"] for fit in fits))
    assert gap.result["std_error"].item() == pytest.approx(expected)
    assert "could not be paired" in repr(gap)


def test_fits_are_paired_past_other_models_and_after_pickling():
    short, full = (Explainer(smf.ols(formula, DATA).fit(), DATA) for formula in FORMULAS)
    robust = Explainer(smf.rlm("y ~ a", DATA).fit(), DATA)
    models = compare({"robust": robust, "short": short, "full": full})
    asked = {"transition": {"a": "+1"}, "intervals": "fit"}
    alone = compare(short, full).model_profile("apc", **asked).versus("label").result
    for _ in range(2):
        gaps = models.model_profile("apc", **asked).versus("label", "short")
        assert gaps.result["std_error"][1] == pytest.approx(alone["std_error"].item())
        assert "The fit of 'robust' could not be paired with that of 'short'" in repr(gaps)
        models = pickle.loads(pickle.dumps(models))


@pytest.mark.parametrize("count", [12, 11])
def test_given_draws_are_paired_in_their_order_if_there_are_as_many(count):
    first = np.random.default_rng(0).normal(size=12)
    second = (first + np.arange(12) / 50)[:count]
    models = compare(
        [
            Explainer(lambda d: d.a, DATA, draws=[lambda d, s=s: s * d.a for s in drawn])
            for drawn in (first, second)
        ]
    )
    gap = models.model_profile("apc", transition={"a": "+1"}).versus("label")
    apart = np.hypot(first.std(ddof=1), second.std(ddof=1))
    expected = (second - first).std(ddof=1) if count == 12 else apart
    assert gap.result["std_error"].item() == pytest.approx(expected)
    assert ("paired in their order" if count == 12 else "could not be paired") in repr(gap)


def test_a_ratio_of_ratios_is_an_interactions_coefficient(tmp_path):
    data = DATA.assign(side=np.where(DATA.c > 0, "left", "right"))
    fit = smf.glm("n ~ level * side", data, family=sm.families.Poisson()).fit(use_t=True)
    profile = Explainer(fit, data).model_profile(variables="level", groups="side", intervals="fit")
    ratios = load(profile.versus("value", ratio=True).save(tmp_path / "ratios.json"))
    twice, names = ratios.versus("group", ratio=True), fit.params.index[-2:]
    expected = np.column_stack(
        [np.exp(fit.params[names]), np.exp(fit.conf_int().loc[names]), fit.pvalues[names]]
    )
    np.testing.assert_allclose(twice.result[["estimate", *ENDS]], expected, rtol=1e-4)
    assert "ratio to the base value" in twice.plot().to_json()
    assert "Of 2 comparisons" in twice.describe()


def test_equal_differences_do_not_differ():
    explainer = Explainer(lambda d: expit(d.b) + 0.1 * d.a + 0 * d.c, DATA)
    profile = explainer.model_profile(variables=["a", "c"], groups="level", intervals="rows")
    assert profile.versus("value").versus("group").result["p_value"].min() > 0.5
