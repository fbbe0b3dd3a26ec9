"""Outputs, targets, losses and labels are read as what they are."""

from functools import partial

import catboost
import category_encoders
import glum
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from examples import by_variable, expit, normal_table, quietly, real
from sklearn import cluster, ensemble, metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.svm import LinearSVC

from explainers import Explainer, compare

N, rng = 400, np.random.default_rng(0)
X, NOISE = normal_table(N, "abc"), rng.normal(size=N)
VALUE = 3 * X.a + X.b + NOISE
LABEL = pd.Series(np.where(VALUE > 2, "yes", "no"))
SMALL = {"iterations": 20, "depth": 3, "verbose": 0, "allow_writing_files": False}


def scores(explainer, output=None):
    table = explainer.model_performance().result
    table = table if output is None else table[table["output"] == output]
    return dict(zip(table["metric"], table["value"], strict=True))


def halved(x):
    return x / 2


class TestLeftSide:
    @pytest.mark.parametrize(
        "left",
        [
            "np.log(brain)",
            "np.log1p(brain)",
            "np.sqrt(brain)",
            "standardize(brain)",
            "I(brain / body)",
        ],
    )
    @pytest.mark.parametrize("by_name", [True, False])
    def test_the_raw_column_is_scored_as_the_formula_transforms_it(self, left, by_name):
        mammals = real("MASS", "mammals")
        fit = smf.ols(f"{left} ~ np.log(body)", mammals).fit()
        explainer = Explainer(fit, mammals, "brain" if by_name else mammals["brain"].to_numpy())
        assert scores(explainer)["r2"] == pytest.approx(fit.rsquared)
        assert explainer.outputs == (left,)

    def test_a_transform_keeps_what_it_learnt_at_the_fit(self):
        data = X.assign(y=VALUE)
        fit = smf.ols("standardize(y) ~ a", data[:200]).fit()
        y = (VALUE[200:] - VALUE[:200].mean()) / VALUE[:200].std(ddof=0)
        expected = metrics.r2_score(y, fit.predict(data[200:]))
        assert scores(Explainer(fit, data[200:], "y"))["r2"] == pytest.approx(expected)

    def test_raw_values_without_their_column_are_refused_and_transformed_ones_taken(self):
        mammals = real("MASS", "mammals")
        fit = smf.ols("np.log(brain) ~ np.log(body)", mammals).fit()
        with pytest.raises(ValueError, match="Put 'brain' in data and name it as y"):
            Explainer(fit, mammals[["body"]], mammals["brain"])
        logged = Explainer(fit, mammals[["body"]], np.log(mammals["brain"]))
        assert scores(logged)["r2"] == pytest.approx(0.921, abs=1e-3)

    @pytest.mark.parametrize("left", ["halved(y)", "I(y / y.max())", "I(y - y.mean())"])
    def test_one_that_cannot_be_recovered_for_other_rows_is_refused(self, left):
        data = X.assign(y=VALUE)
        with pytest.raises(ValueError, match=r"predicts .*Transform y"):
            Explainer(smf.ols(f"{left} ~ a", data).fit(), data[:50], "y")

    def test_it_is_read_after_remove_data_and_from_glum(self):
        data = X.assign(y=np.exp(VALUE), label=LABEL)
        fit = smf.ols("np.log(y) ~ a", data).fit()
        r2 = metrics.r2_score(VALUE, fit.predict())
        fit.remove_data()
        with quietly():
            twin = glum.GeneralizedLinearRegressor(formula="log(y) ~ a").fit(data)
        for model in (fit, twin):
            assert scores(Explainer(model, data, "y"))["r2"] == pytest.approx(r2)
        fit = smf.glm("label ~ a", data, family=sm.families.Binomial()).fit()
        fit.remove_data()
        assert Explainer(fit, data, "label").outputs == ("no",)

    def test_catboosts_target_border_makes_classes_of_y(self):
        y = expit(VALUE)
        model = catboost.CatBoostClassifier(target_border=0.8, **SMALL).fit(X, y)
        expected = metrics.log_loss(y > 0.8, model.predict_proba(X))
        for given in (y, y > 0.8):
            assert scores(Explainer(model, X, given))["log_loss"] == pytest.approx(expected)


def test_a_wrapper_of_boosters_keeps_each_of_its_targets():
    y = expit(np.column_stack([VALUE, X.c]))
    model = MultiOutputRegressor(xgboost.XGBRegressor(objective="binary:logistic", n_estimators=3))
    np.testing.assert_allclose(Explainer(model.fit(X, y), X, y).predict(X), model.predict(X))
    model = TransformedTargetRegressor(catboost.CatBoostRegressor(**SMALL)).fit(X, VALUE)
    np.testing.assert_allclose(Explainer(model, X).predict(X), model.predict(X))


def test_a_proportion_becomes_a_class_once_that_is_named():
    model = xgboost.XGBRegressor(objective="reg:logistic", n_estimators=3).fit(X, VALUE > 2)
    actual = scores(Explainer(model, X, VALUE > 2, target_class=1))["auc"]
    assert actual == pytest.approx(metrics.roc_auc_score(VALUE > 2, model.predict(X)))


def test_an_exposure_that_is_passed_as_the_offset_is_refused():
    data = X.assign(years=np.exp(X.c / 3), logged=X.c / 3, n=rng.poisson(2, N))
    fit = smf.poisson("n ~ a", data, exposure=data.years).fit(disp=0)
    with pytest.raises(ValueError, match="Pass it as exposure='years'"):
        Explainer(fit, data, offset="years")
    np.testing.assert_allclose(Explainer(fit, data, offset="logged").predict(data), fit.predict())


@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(LogisticRegression()),
        MLPClassifier(5, solver="lbfgs", max_iter=30, random_state=0),
        xgboost.XGBClassifier(n_estimators=5),
        catboost.CatBoostClassifier(loss_function="MultiLogloss", **SMALL),
        ensemble.RandomForestClassifier(5, max_depth=3, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_two_independent_labels_are_an_output_each(model):
    y = pd.DataFrame({"p": X.a + NOISE > 0, "q": X.b - NOISE > 0}).astype(int)
    with quietly():
        expected = model.fit(X, y).predict_proba(X)
    expected = np.array(expected)[:, :, 1].T if isinstance(expected, list) else expected
    assert Explainer(model, X).predict(X) == pytest.approx(expected, abs=1e-6)
    explainer = Explainer(model, X, y)
    assert explainer.outputs == ("p", "q")
    actual = scores(explainer, "q")
    assert actual["auc"] == pytest.approx(metrics.roc_auc_score(y.q, expected[:, 1]), abs=1e-3)
    assert actual["accuracy"] == pytest.approx(np.mean(model.predict(X)[:, 1] == y.q))
    leaders = explainer.model_parts().result.sort_values("importance").groupby("output").last()
    assert list(leaders["variable"]) == ["a", "b"]
    assert Explainer(model, X, y, target_class="q").predict(X) == pytest.approx(
        expected[:, 1], abs=1e-6
    )


def test_least_squares_with_two_responses_has_two_outputs():
    y = pd.DataFrame({"up": VALUE, "down": -X.c + NOISE})
    fit = sm.OLS(y, sm.add_constant(X)).fit()
    explainer = Explainer(fit, X, y)
    np.testing.assert_allclose(explainer.predict(X), fit.predict())
    table = explainer.model_profile("apc", variables="c").result
    assert list(table["output"]) == ["up", "down"]
    np.testing.assert_allclose(table["apc"], np.asarray(fit.params)[3])


@pytest.mark.parametrize("y", ["won", ["won", "lost"], "rate"])
def test_successes_and_failures_are_a_rate(y):
    data = X.assign(won=rng.binomial(20, expit(X.a)))
    data = data.assign(lost=20 - data.won, rate=data.won / 20)
    fit = smf.glm("won + lost ~ a", data, family=sm.families.Binomial()).fit()
    explainer = Explainer(fit, data, y)
    assert explainer.outputs == ("rate of won",)
    assert scores(explainer)["r2"] == pytest.approx(metrics.r2_score(data.rate, fit.fittedvalues))


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMRegressor(objective="cross_entropy", n_estimators=9, verbose=-1),
        xgboost.XGBRegressor(objective="binary:logistic", n_estimators=9),
        catboost.CatBoostClassifier(loss_function="CrossEntropy", **SMALL),
    ],
    ids=lambda model: type(model).__name__,
)
def test_proportions_are_scored_as_such(model):
    y = expit(VALUE / 2)
    model.fit(X, y)
    expected = model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)
    explainer = Explainer(model, X, y)
    actual = scores(explainer)
    assert actual["r2"] == pytest.approx(metrics.r2_score(y, expected), rel=1e-5)
    assert actual["log_loss"] == pytest.approx(
        -np.mean(y * np.log(expected) + (1 - y) * np.log(1 - expected)), rel=1e-5
    )
    assert "accuracy" not in actual
    assert explainer.model_parts().result["variable"][0] == "a"


@pytest.mark.parametrize(
    ("model", "levels"),
    [
        (
            xgboost.XGBRegressor(
                objective="reg:quantileerror", quantile_alpha=np.array([0.1, 0.9]), n_estimators=9
            ),
            (0.1, 0.9),
        ),
        (
            catboost.CatBoostRegressor(loss_function="MultiQuantile:alpha=0.1,0.9", **SMALL),
            (0.1, 0.9),
        ),
        (
            lightgbm.LGBMRegressor(objective="quantile", alpha=0.8, verbose=-1, n_estimators=9),
            (0.8,),
        ),
        (ensemble.GradientBoostingRegressor(loss="quantile", alpha=0.8, n_estimators=9), (0.8,)),
        (
            TransformedTargetRegressor(
                QuantileRegressor(quantile=0.8, alpha=0), func=np.negative, inverse_func=np.negative
            ),
            (0.2,),
        ),
    ],
)
def test_quantiles_are_scored_by_pinball_loss_and_coverage(model, levels):
    expected = model.fit(X, VALUE).predict(X).reshape(N, -1)
    explainer = Explainer(model, X, VALUE)
    for output, level, predicted in zip(explainer.outputs, levels, expected.T, strict=True):
        actual, residuals = scores(explainer, output), VALUE - predicted
        assert actual["pinball_loss"] == pytest.approx(
            np.maximum(level * residuals, (level - 1) * residuals).mean(), rel=1e-5
        )
        assert actual["coverage"] == pytest.approx(np.mean(residuals <= 0), abs=0.011)
    assert set(explainer.model_parts().result["loss"]) == {"pinball_loss"}


def test_diagnostics_hold_a_quantile_to_the_observed_quantile():
    data = normal_table(20_000, "ae")
    fit = smf.quantreg("y ~ a", data.assign(y=data.a + data.e)).fit(q=0.9)
    table = Explainer(fit, data, data.a + data.e).model_diagnostics().result
    assert (table["residual"].abs() < 3.5 * table["std_error"]).all()
    assert table["std_error"].median() == pytest.approx(1.71 / np.sqrt(20_000 / 11), rel=0.25)


@pytest.mark.parametrize("model", [cluster.KMeans(4, random_state=0), cluster.Birch(n_clusters=4)])
def test_clusters_are_explained_by_membership(model):
    explainer = Explainer(model.fit(X), X)
    assert explainer.outputs == tuple(f"cluster {i}" for i in range(4))
    np.testing.assert_array_equal(explainer.predict(X), np.eye(4)[model.predict(X)])


def rmse_score(y, p):
    return np.sqrt(np.mean((y - p) ** 2))


def loss(y, p):
    return np.corrcoef(y, p)[0, 1]


class TestLosses:
    REGRESSION = Explainer(lambda d: 3 * d.a + d.b, X, VALUE)
    FIT = LogisticRegression().fit(X, LABEL)
    CLASSES = Explainer(FIT, X, LABEL)

    def importances(self, explainer, loss):
        return explainer.model_parts(loss=loss, n_repeats=2).result

    @pytest.mark.parametrize(
        ("explainer", "given", "same_as"),
        [
            (REGRESSION, rmse_score, "rmse"),
            (REGRESSION, lambda y, p: -rmse_score(y, p), "rmse"),
            (REGRESSION, metrics.get_scorer("neg_mean_absolute_error"), "mae"),
            (REGRESSION, "neg_mean_squared_error", "mse"),
            (REGRESSION, metrics.make_scorer(metrics.r2_score), "r2"),
            (CLASSES, metrics.brier_score_loss, "brier"),
            (CLASSES, metrics.log_loss, "log_loss"),
            (CLASSES, metrics.roc_auc_score, "auc"),
            (CLASSES, metrics.accuracy_score, "accuracy"),
            (CLASSES, metrics.f1_score, "f1"),
            (CLASSES, partial(metrics.f1_score, pos_label="yes"), "f1"),
            (CLASSES, lambda y, p: np.mean(y == p), "accuracy"),
            (CLASSES, lambda y, p: np.mean(y != p), "accuracy"),
            (CLASSES, lambda y, p: np.mean(y != (p > 0.5)), "accuracy"),
            (CLASSES, metrics.get_scorer("accuracy"), "accuracy"),
            (CLASSES, metrics.get_scorer("f1"), "f1"),
            (CLASSES, metrics.get_scorer("roc_auc"), "auc"),
            (CLASSES, metrics.get_scorer("neg_log_loss"), "log_loss"),
        ],
    )
    def test_a_function_or_scorer_gives_what_its_metric_does(self, explainer, given, same_as):
        by_function, named = (
            self.importances(explainer, expected) for expected in (given, same_as)
        )
        np.testing.assert_allclose(by_function["importance"], named["importance"], atol=1e-12)
        np.testing.assert_allclose(by_function["baseline_loss"], named["baseline_loss"])
        assert by_function["variable"][0] == "a"

    def test_a_score_is_turned_around_whatever_its_name(self):
        table = self.importances(self.REGRESSION, loss)
        assert (table["loss"][0], table["variable"][0]) == ("1 - loss", "a")

    def test_a_metric_of_classes_gets_the_models_own(self):
        scorer = metrics.make_scorer(metrics.recall_score, pos_label="no")
        for target_class in ("no", "yes"):
            explainer = Explainer(self.FIT, X, LABEL, target_class=target_class)
            baseline = self.importances(explainer, scorer)["baseline_loss"][0]
            assert 1 - baseline == pytest.approx(scorer(self.FIT, X, LABEL))
        for labels, given in (
            (1 + (VALUE > 2), partial(metrics.recall_score, pos_label=1)),
            (np.array([1, 2, 10])[np.digitize(VALUE, [-1, 1])], metrics.mean_absolute_error),
        ):
            model = LogisticRegression().fit(X, labels)
            baseline = self.importances(Explainer(model, X, labels), given)["baseline_loss"][0]
            expected = given(labels, model.predict(X))
            assert baseline == pytest.approx(
                expected if given is metrics.mean_absolute_error else 1 - expected
            )
        y = pd.qcut(VALUE, 3, labels=list("lmh")).astype(str)
        model = LogisticRegression().fit(X, y)
        for given in (metrics.accuracy_score, "accuracy", metrics.get_scorer("accuracy")):
            baseline = self.importances(Explainer(model, X, y), given)["baseline_loss"][0]
            assert 1 - baseline == pytest.approx(model.score(X, y))

    @pytest.mark.parametrize(
        "given",
        [lambda y, p: np.mean(p - y), lambda y, p: 0, metrics.accuracy_score, lambda m, X, y: 1],
    )
    def test_one_without_a_direction_is_refused(self, given):
        with pytest.raises(ValueError, match=r"(?s)Cannot use .* as the loss: .*[^.]\. It must"):
            self.importances(self.REGRESSION, given)


def with_threshold(model):
    model.set_probability_threshold(0.15)
    return model


class TestDecisions:
    @pytest.mark.parametrize(
        "fit",
        [
            lambda: FixedThresholdClassifier(LogisticRegression(), threshold=0.15).fit(X, LABEL),
            lambda: FixedThresholdClassifier(
                LogisticRegression(), threshold=0.15, pos_label="no"
            ).fit(X, LABEL),
            lambda: make_pipeline(
                SimpleImputer(), TunedThresholdClassifierCV(LogisticRegression())
            ).fit(X, LABEL),
            lambda: with_threshold(catboost.CatBoostClassifier(**SMALL).fit(X, LABEL)),
            lambda: KNeighborsClassifier(4).fit(X, LABEL),
            lambda: ensemble.RandomForestClassifier(10, random_state=0).fit(X[:30], LABEL[:30]),
        ],
    )
    @pytest.mark.parametrize("target_class", ["no", "yes"])
    def test_accuracy_is_the_models_own(self, fit, target_class):
        model = fit()
        assert ((model.predict_proba(X)[:, 1] >= 0.5) != (model.predict(X) == "yes")).any()
        for given in (model, model.predict_proba):
            actual = scores(Explainer(given, X, LABEL, target_class=target_class))
            assert actual["accuracy"] == pytest.approx(np.mean(model.predict(X) == LABEL))

    @pytest.mark.parametrize("target_class", ["no", "yes"])
    def test_a_cutoff_predicts_the_explained_class_from_that_probability_up(self, target_class):
        model = KNeighborsClassifier(10).fit(X, LABEL)
        votes = np.round(10 * model.predict_proba(X)[:, int(target_class == "yes")])
        explainer = Explainer(model, X, LABEL, target_class=target_class, cutoff=0.1)
        expected = np.mean((votes >= 1) == (target_class == LABEL))
        assert scores(explainer)["accuracy"] == pytest.approx(expected)
        baseline = explainer.model_parts(loss="accuracy", n_repeats=1).result["baseline_loss"][0]
        assert baseline == pytest.approx(1 - expected)

    def test_a_compared_model_keeps_its_cutoff_on_its_own_class(self):
        model = LogisticRegression().fit(X, LABEL)
        strict = Explainer(model, X, LABEL, cutoff=0.9, label="strict")
        table = compare(Explainer(model, X, LABEL, target_class="no"), strict).model_performance()
        actual = table.result.query("label == 'strict' and metric == 'accuracy'")["value"].item()
        assert actual == pytest.approx(scores(strict)["accuracy"])

    @pytest.mark.parametrize(
        ("model", "cutoff", "message"),
        [
            (Ridge().fit(X, VALUE), 0.5, "gives none"),
            (LinearSVC().fit(X, LABEL), 0.5, "gives none"),
            (LogisticRegression().fit(X, np.arange(N) % 3), 0.5, "Choose one with target_class"),
            (LogisticRegression().fit(X, LABEL), 20, "cutoff=20 is not valid"),
        ],
    )
    def test_a_cutoff_that_means_nothing_is_refused(self, model, cutoff, message):
        with pytest.raises(ValueError, match=message):
            Explainer(model, X, cutoff=cutoff)


CODES = pd.DataFrame({"zip": 10_000 + 17 * (np.arange(N) % 8), "a": X.a})
BY_CODE = CODES.zip % 5 + CODES.a


def one_hot(last, encoder=None, *before):
    encoder = make_pipeline(*before, encoder or OneHotEncoder())
    return make_pipeline(make_column_transformer((encoder, ["zip"]), remainder="passthrough"), last)


def histogram(**options):
    return ensemble.HistGradientBoostingRegressor(max_iter=3, **options)


def as_category(frame):
    return frame.astype({"zip": pd.CategoricalDtype(sorted(set(CODES.zip)))})


TAKE_LABELS = {
    "transformed target": TransformedTargetRegressor(one_hot(Ridge())),
    "calibrated": CalibratedClassifierCV(one_hot(LogisticRegression()), cv=2),
    "searched": GridSearchCV(TransformedTargetRegressor(one_hot(Ridge())), {}, cv=2),
    "voting": ensemble.VotingRegressor([("a", one_hot(Ridge())), ("b", Ridge())]),
    "stacking": ensemble.StackingRegressor([("a", one_hot(Ridge()))], cv=2),
    "bagging": ensemble.BaggingRegressor(histogram(categorical_features=[0]), 2),
    "histogram": histogram(categorical_features=["zip"]),
    "histogram behind an imputer": make_pipeline(
        SimpleImputer(), histogram(categorical_features=[0])
    ),
    "ordinal": one_hot(Ridge(), OrdinalEncoder()),
    "made text": one_hot(Ridge(), None, FunctionTransformer(lambda d: d.astype(str))),
    "made a category": make_pipeline(
        FunctionTransformer(as_category), lightgbm.LGBMRegressor(verbose=-1, n_estimators=3)
    ),
    "category_encoders": make_pipeline(category_encoders.TargetEncoder(cols=["zip"]), Ridge()),
    "catboost in a pipeline": make_pipeline(
        FunctionTransformer(), catboost.CatBoostRegressor(cat_features=["zip"], **SMALL)
    ),
}


def units(explainer):
    return by_variable(explainer.model_profile("apc", n_rows=100), "unit")


class TestCodes:
    @pytest.mark.parametrize("name", TAKE_LABELS)
    def test_numbers_that_any_part_of_a_model_takes_as_labels_are_levels(self, name):
        model = TAKE_LABELS[name].fit(CODES, BY_CODE > 2 if name == "calibrated" else BY_CODE)
        assert units(Explainer(model, CODES)) == {"zip": "", "a": "per unit"}

    @pytest.mark.parametrize(
        "term", ['C(Q("zip code"))', "C(Q('zip code'), Sum)", 'Q("zip code").astype(str)']
    )
    def test_so_are_those_of_a_formula(self, term):
        data = CODES.rename(columns={"zip": "zip code"}).assign(y=BY_CODE)
        assert units(Explainer(smf.ols(f"y ~ {term} + a", data).fit(), data))["zip code"] == ""

    def test_a_function_needs_them_declared_and_a_bound_method_does_not(self):
        model = one_hot(LinearRegression()).fit(CODES, BY_CODE)
        assert units(Explainer(lambda d: model.predict(d), CODES, categorical="ZIP"))["zip"] == ""
        assert units(Explainer(model.predict, CODES))["zip"] == ""
        with pytest.raises(ValueError, match=r"Unknown categorical column 'zap'.*'zip'"):
            Explainer(model, CODES, categorical=["zap"])

    def test_numbers_that_are_binned_first_stay_numbers(self):
        binned = one_hot(Ridge(), None, FunctionTransformer(lambda d: d // 50))
        fit = smf.ols("y ~ C(zip > 10050) + a", CODES.assign(y=BY_CODE)).fit()
        for model in (binned.fit(CODES, BY_CODE), fit):
            assert units(Explainer(model, CODES))["zip"] == "per unit"


@pytest.mark.parametrize("reset", [True, False])
@pytest.mark.parametrize("has_y", [True, False])
def test_train_and_test_rows_are_never_taken_for_shared_because_they_are_equal(reset, has_y):
    table = pd.DataFrame(rng.integers(0, 2, (1000, 3)), columns=["a", "b", "y"])
    parts = [part.reset_index(drop=reset) if reset else part for part in (table[:700], table[700:])]
    explainers = [
        Explainer(lambda d: d.a + d.b, part[["a", "b"]], part["y"] if has_y else None)
        for part in parts
    ]
    with pytest.raises(ValueError, match="Cannot match the rows"):
        compare(explainers)
