"""The model that is explained is the user's own, also at the edges of each library."""

import catboost
import glum
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
import xgboost
from examples import by_variable, expit, normal_table, quietly
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, OneHotEncoder
from statsmodels.gam.api import BSplines, GLMGam

from explainers import Adapter, Explainer

N, rng = 300, np.random.default_rng(0)
X, NOISE = normal_table(N, "ab"), rng.normal(size=N)
SMALL = {"iterations": 30, "depth": 3, "verbose": 0, "allow_writing_files": False}


def assert_own(model, data, expected, tolerance=1e-7, **keywords):
    """Predictions, and the ends of a break-down on the chosen engine, are the model's own."""
    explainer, expected = Explainer(model, data, **keywords), np.asarray(expected, float)
    close = {"rtol": tolerance, "atol": tolerance * np.abs(expected).max()}
    np.testing.assert_allclose(explainer.predict(data), expected, **close)
    ends = explainer.predict_parts(data[:3]).result.groupby(["output", "observation"], sort=False)
    np.testing.assert_allclose(ends["prediction"].last(), expected[:3].T.ravel(), **close)
    np.testing.assert_allclose(ends["baseline"].last(), expected.mean(axis=0).repeat(3), **close)
    return explainer


class Rounding(Adapter):
    """An adapter with a fault in its preparation, which shows only on some rows."""

    name = "rounding"

    def __init__(self, model, context):
        super().__init__(model, context)
        self.columns = ["x", "kind"]

    @classmethod
    def accepts(cls, model):
        return False

    def own_predictions(self, model, rows):
        return model(rows)

    def predict(self, frame):
        return self.model(self.spoil(frame))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda d: d.replace({"kind": {"rare": "common"}}),
        lambda d: d.fillna({"x": 0}),
        lambda d: d.assign(x=d.x.clip(upper=50)),
    ],
    ids=["level", "missing value", "extreme"],
)
def test_an_adapter_that_errs_on_one_row_of_50000_is_caught_and_the_row_is_named(spoil):
    data = pd.DataFrame({"x": np.random.default_rng(0).normal(size=50_000), "kind": "common"})
    data.loc[11_111, "kind"], data.loc[22_222, "x"], data.loc[33_333, "x"] = "rare", np.nan, 99
    adapter = type("Spoilt", (Rounding,), {"spoil": staticmethod(spoil)})
    with pytest.raises(ValueError, match=r"own method on 1 of .* For row (11,111|22,222|33,333) "):
        Explainer(lambda d: d.x.fillna(7) + (d.kind == "rare"), data, adapter=adapter)


@pytest.mark.parametrize("dtype", [bool, "boolean", object, "category"])
@pytest.mark.parametrize("one_hot", [1, 4])
def test_catboost_takes_a_bool_category_as_it_does_itself(dtype, one_hot):
    data = X.assign(flag=X.a > 0)
    model = catboost.CatBoostRegressor(cat_features=["flag"], one_hot_max_size=one_hot, **SMALL)
    model.fit(data[["b", "flag"]], 3 * data.flag)
    assert_own(model, data.astype({"flag": dtype}), model.predict(data[["b", "flag"]]))


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMRegressor(objective="poisson", n_estimators=5, verbose=-1),
        xgboost.XGBRegressor(objective="count:poisson", n_estimators=5),
        PoissonRegressor(),
        HistGradientBoostingRegressor(loss="poisson", max_iter=5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_poisson_model_of_tiny_rates_keeps_its_log_link(model):
    rates = 2e-5 * np.exp(X.a / 3)
    expected = model.fit(X, rates).predict(X)
    counts = expected * 1e6
    if isinstance(model, xgboost.XGBRegressor):
        counts = model.predict(X, base_margin=np.full(N, np.log(1e6)))
    explainer = assert_own(model, X.assign(years=1e6), counts, 1e-5, exposure="years")
    assert explainer.outputs == ("prediction",)
    on_link = assert_own(model, X, np.log(expected), 1e-5, scale="link")
    assert on_link.predict_parts(X[:1]).info[on_link.label].quantity == "log"


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["v", "u"])])
def test_a_pipeline_fitted_on_polars_gets_nulls_as_nulls(dtype):
    data = pl.DataFrame({"g": pl.Series(["u", "v", None] * 100, dtype=dtype), "a": X.a})
    y = 5.0 * data["g"].is_null().to_numpy()
    encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["g"]))
    model = make_pipeline(encode, LinearRegression()).fit(data, y)
    for engine in ("linear", "black_box"):
        explainer = assert_own(model, data, y, engine=engine)
        assert explainer.predict({"g": None}) == pytest.approx(5)


@pytest.mark.parametrize("count", [1, 50, 51, 5000])
@pytest.mark.parametrize(("held", "typed"), [(np.nan, None), (None, np.nan), (np.nan, pd.NA)])
def test_a_missing_value_means_the_same_among_any_number_of_observations(count, held, typed):
    data = pd.DataFrame({"g": pd.Series(["u", "v", held] * 20, dtype=object)})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LinearRegression())
    explainer = Explainer(model.fit(data, 10 * data.g.isna()), data)
    rows = pd.DataFrame({"g": pd.Series([typed] * count, dtype=object)})
    np.testing.assert_allclose(explainer.predict(rows), 10)


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: make_pipeline(FunctionTransformer(), m)])
@pytest.mark.parametrize("engine", ["trees", "black_box"])
def test_lightgbm_rounds_an_integer_array_as_it_does_itself(wrap, engine):
    stamps = 1_700_000_000 + rng.integers(0, 3000, (N, 2))
    with quietly():
        model = wrap(lightgbm.LGBMRegressor(verbose=-1, min_child_samples=3, n_estimators=20))
        model.fit(pd.DataFrame(stamps).astype(float).to_numpy(), np.sin(stamps[:, 0] / 100))
        expected, as_floats = model.predict(stamps), model.predict(stamps.astype(float))
    assert np.abs(expected - as_floats).max() > 0.05
    explainer = assert_own(model, stamps, expected, engine=engine)
    assert explainer.predict(np.array([stamps[0], [0.5, 0.5]]))[0] == pytest.approx(expected[0])


class TestSparse:
    @pytest.fixture
    def matrix(self):
        matrix = sparse.random(N, 4, 0.5, format="csr", random_state=0)
        matrix.data[::7] = 0
        return matrix

    @pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csr_array, sparse.csc_array])
    @pytest.mark.parametrize("engine", ["trees", "black_box"])
    def test_xgboost_takes_absent_cells_as_missing_and_stored_zeros_as_zeros(
        self, matrix, kind, engine
    ):
        is_absent = np.diff(matrix[:, [0]].indptr) == 0
        model = xgboost.XGBRegressor(n_estimators=10).fit(matrix, 5 * is_absent + NOISE)
        assert np.abs(model.predict(matrix) - model.predict(matrix.toarray())).max() > 1
        explainer = assert_own(model, kind(matrix), model.predict(matrix), 1e-5, engine=engine)
        assert explainer.model_profile(grid_points=3).plot().data

    def test_a_frame_of_sparse_columns_reaches_a_pipeline_as_such(self, matrix):
        frame = pd.DataFrame(matrix.toarray()).astype(pd.SparseDtype(float, 0))
        model = make_pipeline(MaxAbsScaler(), xgboost.XGBRegressor(n_estimators=10))
        model.fit(frame, 5 * (matrix.toarray()[:, 0] == 0) + NOISE)
        assert np.abs(model.predict(frame) - model.predict(matrix.toarray())).max() > 1
        assert_own(model, frame, model.predict(frame), 1e-5)

    @pytest.mark.parametrize(
        "model",
        [
            LinearRegression(),
            RandomForestRegressor(5),
            lightgbm.LGBMRegressor(verbose=-1, n_estimators=5),
            catboost.CatBoostRegressor(**SMALL),
        ],
        ids=lambda model: type(model).__name__,
    )
    def test_other_models_take_them_too(self, matrix, model):
        with quietly():
            expected = model.fit(matrix, matrix @ np.arange(4.0)).predict(matrix)
        assert_own(model, matrix, expected)

    @pytest.mark.parametrize("shape", [(10**6, 101), (5, 10_001)])
    def test_one_past_the_limit_is_refused(self, shape):
        with pytest.raises(ValueError, match="limits are 100,000,000 cells and 10,000 columns"):
            Explainer(lambda m: m[:, 0], sparse.csr_array(shape))


def test_quantiles_follow_xgboost_where_they_would_cross():
    data = X.assign(b=X.a + 0.2 * X.b)
    model = xgboost.XGBRegressor(
        objective="reg:quantileerror", quantile_alpha=np.array([0.1, 0.5, 0.9]), n_estimators=30
    ).fit(data, data.a + NOISE)
    points = np.linspace(-3, 3, 13)
    for row in range(10):
        table = Explainer(model, data, engine="trees").predict_profile(
            data[row : row + 1], variables="b", grid={"b": points}
        )
        curves = table.result.query("not observed")["estimate"].to_numpy().reshape(3, -1).T
        expected = model.predict(pd.DataFrame({"a": data.a[row], "b": points}))
        np.testing.assert_allclose(curves, expected, atol=1e-4)


def test_lightgbm_stops_early_on_each_row_as_it_does_itself():
    options = {"pred_early_stop": True, "pred_early_stop_freq": 1, "pred_early_stop_margin": 1.0}
    model = lightgbm.LGBMClassifier(verbose=-1, **options).fit(X, X.a + NOISE > 0)
    assert np.abs(model.predict_proba(X)[:, 1] - model.booster_.predict(X)).max() > 0.1
    assert_own(model, X, model.predict_proba(X)[:, 1])


def test_catboosts_uncertainty_is_a_variance_and_only_its_mean_is_scored():
    y = X.a + NOISE
    model = catboost.CatBoostRegressor(loss_function="RMSEWithUncertainty", **SMALL).fit(X, y)
    explainer = assert_own(model, X, model.predict(X), y=y)
    assert explainer.outputs == ("mean", "variance")
    scores = explainer.model_performance().result
    assert set(scores["output"]) == set(explainer.model_parts().result["output"]) == {"mean"}
    assert scores["value"][0] == pytest.approx(np.sqrt(np.mean((y - model.predict(X)[:, 0]) ** 2)))


class TestRowIndex:
    @pytest.mark.parametrize(
        "model",
        [
            lambda d: d.a + 10 * (d.index == "p"),
            lambda d: d.a + d.index.str.len(),
            lambda d: d.a + d.index.map({"p": 1, "q": 2}),
            make_pipeline(
                FunctionTransformer(lambda d: d.assign(p=d.index == "p")), LinearRegression()
            ).fit(X.set_axis(["p", "q"] * 150), [10, 0] * 150),
        ],
    )
    def test_a_model_that_reads_it_is_refused_with_the_fix(self, model):
        with pytest.raises(ValueError, match=r"reads the row index.*Make the index a column"):
            Explainer(model, X.set_axis(["p", "q"] * 150))

    def test_also_where_only_one_row_of_many_has_the_label(self):
        data = normal_table(50_000, "a").set_axis(["q"] * 31_000 + ["p"] + ["q"] * 18_999)
        with pytest.raises(ValueError, match="reads the row index"):
            Explainer(lambda d: d.a + 10 * (d.index == "p"), data)

    def test_also_where_it_only_counts_the_rows(self):
        with pytest.raises(ValueError, match="row index, make that a column"):
            Explainer(lambda d: d.a + d.index, X)


class TestCatBoost:
    DATA = X.assign(dull=1, lone="z", g=rng.choice(list("uvw"), N))[["dull", "lone", "a", "g", "b"]]
    Y = X.a + 2 * (DATA.g == "u") + X.b

    @pytest.mark.parametrize("one_hot", [1, 4])
    def test_unused_features_may_be_dropped(self, one_hot):
        model = catboost.CatBoostRegressor(
            cat_features=["lone", "g"], one_hot_max_size=one_hot, **SMALL
        )
        expected = model.fit(self.DATA, self.Y).predict(self.DATA)
        model.drop_unused_features()
        explainer = assert_own(
            model, self.DATA, expected, engine="trees" if one_hot > 1 else "auto"
        )
        assert explainer.variables == ["a", "g", "b"]

    def test_also_from_a_model_of_an_array(self):
        array = self.DATA[["dull", "a", "b", "dull"]].to_numpy()
        model = catboost.CatBoostRegressor(**SMALL).fit(array, self.Y)
        expected = model.predict(array)
        model.drop_unused_features()
        assert_own(model, array, expected, engine="trees")

    def test_models_may_be_summed(self):
        parts = [catboost.CatBoostRegressor(random_seed=s, **SMALL).fit(X, self.Y) for s in (0, 1)]
        expected = 0.3 * parts[0].predict(X) + 0.7 * parts[1].predict(X)
        assert_own(catboost.sum_models(parts, [0.3, 0.7]), X, expected, engine="trees")
        labels = np.where(self.Y > 0, "up", "down")
        part = catboost.CatBoostClassifier(**SMALL).fit(X, labels)
        summed = catboost.sum_models([part, part], [0.5, 0.5])
        assert assert_own(summed, X, part.predict_proba(X)[:, 1]).outputs == ("up",)


GROUPS = np.arange(N) % 15 + 1
PANEL = X.assign(
    site=GROUPS,
    arm=np.arange(N) // 15 % 2 + 1,
    batch=np.arange(N) // 30 % 3,
    x=rng.uniform(1, 5, N),
    y=X.a + 3 * rng.normal(size=16)[GROUPS] + NOISE,
)
PANEL["y"] += rng.normal(size=(16, 3))[GROUPS, PANEL.batch] + GROUPS % 4 * np.log(PANEL.x)


def mixed(formula="y ~ a + arm", data=PANEL, **options):
    with quietly():
        return smf.mixedlm(formula, data, **{"groups": "site"} | options).fit()


class TestMixedModels:
    @pytest.fixture
    def with_new_sites(self):
        return pd.concat([PANEL, PANEL[:20].assign(site=99)], ignore_index=True)

    def test_a_fit_from_arrays_finds_its_group_among_new_ones(self, with_new_sites):
        fit = sm.MixedLM(PANEL.y, sm.add_constant(PANEL[["a", "arm"]]), PANEL.site).fit()
        data = sm.add_constant(with_new_sites)
        expected = [*fit.fittedvalues, *fit.predict(data[["const", "a", "arm"]])[N:]]
        assert assert_own(fit, data, expected).variables == ["a", "arm", "site"]

    def test_on_other_rows_it_asks_for_the_group_and_never_takes_a_column_that_fits(self):
        fit = sm.MixedLM(PANEL.y, sm.add_constant(PANEL[["a", "arm"]]), PANEL.site).fit()
        with pytest.raises(ValueError, match=r"which column .* categorical=\['its name'\]"):
            Explainer(fit, PANEL[:40])
        assert_own(fit, PANEL[:40], fit.fittedvalues[:40], categorical=["site"])

    def test_a_fit_on_unnamed_arrays_leaves_the_group_out_of_its_design(self):
        design = sm.add_constant(PANEL[["a", "b"]].to_numpy())
        fit = sm.MixedLM(PANEL.y.to_numpy(), design, GROUPS).fit()
        assert_own(fit, PANEL[["site", "a", "b"]], fit.fittedvalues)

    @pytest.mark.parametrize("by_name", [True, False])
    def test_a_formula_that_dropped_rows_finds_its_group(self, with_new_sites, by_name):
        patchy = PANEL.assign(a=PANEL.a.mask(PANEL.index < 9))
        fit = mixed(data=patchy, missing="drop", groups="site" if by_name else patchy.site)
        data = with_new_sites[9:]
        assert_own(fit, data, [*fit.fittedvalues, *fit.predict(data)[N - 9 :]])

    @pytest.mark.parametrize(("fitted", "given"), [(int, float), (float, int), (int, "Int64")])
    def test_a_variance_component_takes_2_and_2_point_0_as_one_level(self, fitted, given):
        data = PANEL.astype({"batch": fitted, "site": fitted})
        fit = mixed(data=data, re_formula="1", vc_formula={"batch": "0 + C(batch)"})
        explainer = assert_own(fit, data.astype({"batch": given, "site": given}), fit.fittedvalues)
        assert np.isnan(by_variable(explainer.model_profile("apc"), "apc")["batch"])

    @pytest.mark.parametrize("term", ["np.log(x)", "center(x)", "C(batch)", "x:b"])
    def test_a_random_slope_may_be_any_term(self, term):
        fit = mixed(re_formula=f"~ {term}")
        assert_own(fit, PANEL, fit.fittedvalues)

    def test_crossed_effects_need_no_group(self):
        parts = {"site": "0 + C(site)", "batch": "0 + C(batch)"}
        fit = mixed(groups=np.ones(N), vc_formula=parts, re_formula="0")
        explainer = assert_own(fit, PANEL, fit.fittedvalues, engine="linear")
        assert set(explainer.variables) == {"a", "arm", "site", "batch"}
        assert by_variable(explainer.model_profile("apc"), "std_error")["a"] > 0


COUNTS = X.assign(years=rng.uniform(1, 3, N), g=rng.choice(list("uvw"), N))
COUNTS["n"] = rng.poisson(COUNTS.years * np.exp(X.a / 2 + 1)) * (rng.random(N) > expit(X.b - 1))


class TestStatsmodels:
    @pytest.mark.parametrize(
        ("make", "keywords"),
        [
            (lambda: smf.ols("n ~ center(a) + g", COUNTS).fit(), {}),
            (lambda: smf.negativebinomial("n ~ a", COUNTS).fit(disp=0), {}),
            (lambda: smf.mnlogit("g ~ a", COUNTS.assign(g=COUNTS.n % 3)).fit(disp=0), {}),
            (
                lambda: smf.poisson("n ~ a", COUNTS, exposure=COUNTS.years).fit(disp=0),
                {"exposure": "years"},
            ),
            (lambda: sm.OLS(COUNTS.n, sm.add_constant(X)).fit(), None),
            (lambda: sm.Logit(X.a + NOISE > 0, X).fit(disp=0), None),
            (
                lambda: sm.GLM(
                    COUNTS.n.to_numpy(), sm.add_constant(X.to_numpy(), prepend=False)
                ).fit(),
                None,
            ),
        ],
    )
    def test_its_data_may_be_removed_before_or_after_wrapping(self, make, keywords):
        fit, data = make(), X if keywords is None else COUNTS
        expected, before = fit.predict(), Explainer(fit, data, **keywords or {})
        fit.remove_data()
        np.testing.assert_allclose(before.predict(data), expected)
        assert len(assert_own(fit, data, expected, **keywords or {}).model_profile("apc").result)

    @pytest.mark.parametrize("from_formula", [True, False])
    def test_a_zero_inflated_fit_has_its_exposure_its_own_inputs_and_intervals(self, from_formula):
        options = {"exog_infl": sm.add_constant(X[["b"]]), "exposure": COUNTS.years}
        if from_formula:
            model = sm.ZeroInflatedPoisson.from_formula("n ~ a", COUNTS, **options)
        else:
            model = sm.ZeroInflatedPoisson(COUNTS.n, sm.add_constant(X[["a"]]), **options)
        fit = model.fit(disp=0, maxiter=200)
        explainer = assert_own(fit, COUNTS, fit.predict(), exposure="years")
        assert explainer.variables == ["a", "b", "years"]

        def change(params):
            means = [
                model.predict(params, model.exog, np.tile([1, b], (N, 1)), COUNTS.years.to_numpy())
                for b in (0, 1)
            ]
            return np.mean(means[1] - means[0])

        params, covariance = np.asarray(fit.params), np.asarray(fit.cov_params())
        slopes = np.array([change(params + 1e-6 * e) - change(params) for e in np.eye(4)]) / 1e-6
        row = explainer.model_profile("apc", transition={"b": (0, 1)}).result.iloc[0]
        assert row["impact"] == pytest.approx(change(params))
        assert row["std_error"] == pytest.approx(np.sqrt(slopes @ covariance @ slopes), rel=0.15)

    @pytest.mark.parametrize("linear", ["formula", "frame", "none"])
    def test_an_additive_model_is_explained_by_its_smooth_and_linear_inputs(self, linear):
        options = {"smoother": BSplines(X[["b"]], [6], [3]), "family": sm.families.Poisson()}
        model = {
            "formula": lambda: GLMGam.from_formula("n ~ a + g", COUNTS, **options),
            "frame": lambda: GLMGam(COUNTS.n, sm.add_constant(X[["a"]]), **options),
            "none": lambda: GLMGam(COUNTS.n, **options),
        }[linear]()
        fit = model.fit()
        explainer = assert_own(fit, COUNTS[:100], fit.fittedvalues[:100], engine="linear")
        with pytest.raises(ValueError, match="smooth term of 'b'"):
            explainer.predict(COUNTS[:1].assign(b=99))

    def test_a_cox_model_gives_its_log_hazard_ratio_and_is_not_scored_on_durations(self, tmp_path):
        fit = smf.phreg("years ~ a + g", COUNTS, status=X.b < 1).fit()
        explainer = assert_own(fit, COUNTS, fit.predict().predicted_values, y="years")
        assert explainer.outputs == ("log hazard ratio",)
        slope = explainer.model_profile("apc", variables="a").result.iloc[0]
        assert (slope["apc"], slope["std_error"]) == pytest.approx((fit.params[-1], fit.bse[-1]))
        with pytest.raises(ValueError, match="not on the scale of y"):
            explainer.model_performance()
        assert explainer.report(tmp_path / "cox.html").exists()

    def test_a_formulaic_fit_outlives_the_global_engine(self, monkeypatch):
        pytest.importorskip("statsmodels", minversion="0.15", reason="formulaic came with 0.15")
        with monkeypatch.context() as patched:
            patched.setattr(statsmodels.formula.options, "formula_engine", "formulaic")
            fit = smf.ols("y ~ center(a) + C(site)", PANEL).fit()
        explainer = assert_own(fit, PANEL[:50], fit.fittedvalues[:50])
        assert np.isnan(by_variable(explainer.model_profile("apc"), "apc")["site"])


@pytest.mark.parametrize("formula", [None, "y ~ a + C(site)"])
def test_glum_takes_categories(formula):
    data = PANEL if formula else PANEL[["a", "site"]].astype({"site": "category"})
    with quietly():
        model = glum.GeneralizedLinearRegressor(alpha=0.01, formula=formula)
        model.fit(data, None if formula else PANEL.y)
    explainer = assert_own(model, data, model.predict(data))
    assert explainer.variables == ["a", "site"]
    assert np.isnan(by_variable(explainer.model_profile("apc"), "apc")["site"])
