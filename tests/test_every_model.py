"""Every predictor, objective and family: explained as itself, or refused with a fix."""

import re

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from examples import assert_same_numbers, expit, quietly
from scipy.special import softmax
from sklearn import linear_model, tree
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from sklearn.utils import all_estimators
from statsmodels.discrete import truncated_model
from statsmodels.gam.api import BSplines, GLMGam
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

from explainers import Explainer

rng, N = np.random.default_rng(0), 150
DATA = pd.DataFrame(
    {
        "x": rng.normal(size=N),
        "flag": rng.random(N) < 0.5,
        "kind": pd.Categorical(rng.choice(list("uvw"), N), list("wuv")),
        "patchy": np.where(rng.random(N) < 0.15, np.nan, rng.normal(size=N)),
        "stamp": 1_700_000_000 + rng.integers(0, 2000, N),
    }
)
SCORE = (
    DATA.x + DATA.flag + (DATA.kind == "u") - DATA.patchy.isna() + (DATA.stamp % 2000 > 900) - 1
).to_numpy()
VALUE = SCORE + rng.normal(size=N)
POSITIVE, RATE, COUNT = np.exp(VALUE / 3), expit(VALUE / 2), rng.poisson(np.exp(SCORE / 2))
BINARY, THREE = (VALUE > 0) * 1, np.digitize(VALUE, [-0.7, 0.7])
LABELS, TWO = np.column_stack([BINARY, DATA.x > 0]), np.column_stack([VALUE, POSITIVE])
QUERIES = np.arange(N) // 10


def assert_explained(model, data, expected, y=None, tolerance=1e-8, **keywords):
    """The predictions are the model's own, and the chosen engine agrees with the black box."""
    explainer = Explainer(model, data, y, **keywords)
    expected = np.asarray(expected, float).reshape(len(data), -1)
    actual = explainer.predict(data).reshape(len(data), -1)
    expected = expected[:, 1:] if (expected.shape[1], actual.shape[1]) == (2, 1) else expected
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    slow = Explainer(model, data, y, engine="black_box", **keywords)
    for call in (
        lambda e: e.predict_parts(data[:2], order=e.variables, n_rows=40),
        lambda e: e.predict_profile(data[:6], grid_points=5),
    ):
        assert_same_numbers(call(explainer), call(slow), tolerance)
    if y is not None:
        assert np.isfinite(explainer.model_performance().result["value"]).any()
        assert np.isfinite(explainer.model_parts(n_repeats=1).result["importance"]).all()
    return explainer


def assert_refused(model, data, message):
    with pytest.raises((TypeError, ValueError), match=message) as error:
        Explainer(model, data)
    assert re.search(r"\b(Pass|pass|Choose|Fit)\b", str(error.value))


PREDICTORS = {
    name: kind
    for name, kind in all_estimators()
    if any(hasattr(kind, method) for method in ("predict", "predict_proba", "decision_function"))
}
#: What is left of each estimator's own arguments, given a base estimator.
ARGUMENTS = {
    "FixedThresholdClassifier": lambda base: (base,),
    "GridSearchCV": lambda base: (base, {"fit_intercept": [True, False]}),
    "RandomizedSearchCV": lambda base: (base, {"fit_intercept": [True, False]}),
    "HalvingGridSearchCV": lambda base: (base, {"fit_intercept": [True, False]}),
    "HalvingRandomSearchCV": lambda base: (base, {"fit_intercept": [True, False]}),
    "Pipeline": lambda base: ([("last", base)],),
    **dict.fromkeys(
        ("StackingClassifier", "StackingRegressor", "VotingClassifier", "VotingRegressor"),
        lambda base: ([("a", base), ("b", _tree_like(base))],),
    ),
}
SETTINGS = {
    "CCA": {"n_components": 1},
    "OrthogonalMatchingPursuitCV": {"max_iter": 5},
    "PLSCanonical": {"n_components": 1},
    "GaussianMixture": {"n_components": 3},
    "RadiusNeighborsClassifier": {"radius": 9, "weights": "distance"},
    "RadiusNeighborsRegressor": {"radius": 9},
    "LocalOutlierFactor": {"novelty": True},
    "QuantileRegressor": {"alpha": 0},
    "VotingClassifier": {"voting": "soft"},
    "CategoricalNB": {"min_categories": 3},
    "QuadraticDiscriminantAnalysis": {"reg_param": 0.1},
    "TheilSenRegressor": {"max_subpopulation": 50},
    "AffinityPropagation": {"random_state": 0},
}
REFUSED = {"OutputCodeClassifier": "only predicted labels"}


def _tree_like(base):
    kind = tree.DecisionTreeClassifier if is_classifier(base) else tree.DecisionTreeRegressor
    return kind(max_depth=3)


def build(name):
    kind = PREDICTORS[name]
    base = linear_model.Ridge() if "Regress" in name else linear_model.LogisticRegression()
    try:
        model = kind(*ARGUMENTS[name](base)) if name in ARGUMENTS else kind()
    except TypeError:
        model = kind(base)
    small = {"n_estimators": 5, "max_iter": 20, "random_state": 0, "estimator": base}
    known = model.get_params(deep=False)
    if (
        "estimator" not in known
        or known["estimator"] is not None
        or name != "SelfTrainingClassifier"
    ):
        del small["estimator"]
    model.set_params(**{k: v for k, v in small.items() if k in known} | SETTINGS.get(name, {}))
    return model


def targets_for(name, model):
    tags = model.__sklearn_tags__().target_tags
    if is_classifier(model) or name in ("RFE", "RFECV"):
        several = [LABELS] if tags.multi_output or name.startswith(("OneVsRest", "MLP")) else []
        if not tags.single_output or "Chain" in name:
            return several or [LABELS]
        return [
            np.array(["no", "yes"], dtype=object)[BINARY],
            *([] if "Threshold" in name else [THREE]),
            *several,
        ]
    if not tags.single_output or name.startswith(("MultiTask", "RegressorChain")):
        return [TWO]
    return [POSITIVE, *([TWO] if tags.multi_output else [])]


def own_method(model):
    return next(
        getattr(model, name)
        for name in ("predict_proba", "decision_function", "predict")
        if hasattr(model, name)
    )


@pytest.mark.parametrize("name", [name for name in PREDICTORS if name != "FrozenEstimator"])
def test_every_predictor_of_scikit_learn(name):
    numbers = (make_pipeline(SimpleImputer(), MinMaxScaler(clip=True)), ["x", "patchy", "stamp"])
    parts = [numbers, (OneHotEncoder(drop="first", sparse_output=False), ["kind", "flag"])]
    parts = [(numbers[0], ["x"])] if name == "IsotonicRegression" else parts
    with quietly():
        targets = targets_for(name, build(name))
    for y in targets:
        with quietly():
            model = make_pipeline(make_column_transformer(*parts), build(name)).fit(DATA, y)
        if name in REFUSED:
            assert_refused(model, DATA, REFUSED[name])
            continue
        expected, last = own_method(model)(DATA), model[-1]
        is_supervised = last.__sklearn_tags__().target_tags.required or is_classifier(last)
        if isinstance(expected, list):
            expected = np.column_stack([chances[:, 1] for chances in expected])
        elif hasattr(last, "labels_"):
            width = len(getattr(last, "cluster_centers_", range(last.labels_.max() + 1)))
            expected = np.eye(width)[expected]
        explainer = assert_explained(model, DATA, expected, y if is_supervised else None, 1e-7)
        assert len(explainer.outputs) == 2 or np.ndim(y) == 1 or not is_supervised
        if is_classifier(last) and np.ndim(y) == 1 and hasattr(model, "predict_proba"):
            scores = explainer.model_performance().result.query("metric == 'accuracy'")
            assert scores["value"].iloc[-1] == pytest.approx(model.score(DATA, y))


def xgboost_objectives():
    with pytest.raises(xgboost.core.XGBoostError) as error:
        xgboost.train({"objective": "?"}, xgboost.DMatrix([[0.0]], [0.0]), 1)
    return re.findall(r"Objective candidate: (\S+)", str(error.value))


@pytest.mark.parametrize("objective", xgboost_objectives())
def test_every_objective_of_xgboost(objective):
    family, _, name = objective.partition(":")
    y = {"binary": BINARY, "multi": THREE, "rank": BINARY, "count": COUNT}.get(family, POSITIVE)
    y = RATE if objective == "reg:logistic" else y
    options = {
        "multi": {"num_class": 3},
        "quantileerror": {"quantile_alpha": np.array([0.4, 0.5, 0.6])},
        "expectileerror": {"expectile_alpha": np.array([0.4, 0.6])},
    }
    options = options.get(family, options.get(name, {}))
    rows = xgboost.DMatrix(DATA, y, enable_categorical=True)
    if family == "rank":
        rows.set_info(qid=QUERIES)
    rows.set_info(label_lower_bound=y, label_upper_bound=y)
    with quietly():
        model = xgboost.train({"objective": objective, "max_depth": 3} | options, rows, 12)
    expected = model.predict(rows, output_margin=name in ("softmax", "hinge"))
    expected = softmax(expected, axis=1) if name == "softmax" else expected
    scored = None if name in ("cox", "expectileerror") else y
    explainer = assert_explained(model, DATA, expected, scored, 3e-5)
    engine = explainer.predict_parts(DATA[:1]).info["XGBoost"].engine
    assert engine == ("encoded" if name == "expectileerror" else "trees")


LIGHTGBM = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile"), VALUE),
    **dict.fromkeys(("mape", "gamma", "tweedie"), POSITIVE),
    **dict.fromkeys(("binary", "lambdarank", "rank_xendcg"), BINARY),
    **dict.fromkeys(("multiclass", "multiclassova"), THREE),
    **dict.fromkeys(("cross_entropy", "cross_entropy_lambda"), RATE),
    "poisson": COUNT,
    "regression with reg_sqrt": VALUE,
    "custom": VALUE,
}


@pytest.mark.parametrize("name", LIGHTGBM)
def test_every_objective_of_lightgbm(name):
    objective, y = name.split()[0], LIGHTGBM[name]
    if name == "custom":

        def objective(scores, rows):
            return scores - rows.get_label(), np.ones(len(scores))

    options = {"verbose": -1, "min_data_in_leaf": 5, "min_data_per_group": 5, "sigmoid": 0.7}
    options |= {"num_class": 3 if y is THREE else 1, "reg_sqrt": "sqrt" in name}
    rows = lightgbm.Dataset(DATA, y, group=np.bincount(QUERIES))
    model = lightgbm.train({"objective": objective} | options, rows, 8)
    explainer = assert_explained(model, DATA, model.predict(DATA), y)
    assert explainer.predict_parts(DATA[:1]).info["LightGBM"].engine == "trees"


CATBOOST = {
    **dict.fromkeys(("RMSE", "MAE", "Quantile:alpha=0.3", "Lq:q=3", "Huber:delta=1"), VALUE),
    **dict.fromkeys(("Expectile:alpha=0.3", "LogCosh", "RMSEWithUncertainty"), VALUE),
    **dict.fromkeys(("MultiQuantile:alpha=0.2,0.8", "QueryRMSE", "GroupQuantile"), VALUE),
    **dict.fromkeys(("MAPE", "Tweedie:variance_power=1.5", "LogLinQuantile", "Cox"), POSITIVE),
    **dict.fromkeys(("Logloss", "Focal:focal_alpha=0.3;focal_gamma=2", "PairLogit"), BINARY),
    **dict.fromkeys(("PairLogitPairwise", "YetiRank", "YetiRankPairwise", "LambdaMart"), BINARY),
    **dict.fromkeys(("QuerySoftMax", "StochasticFilter", "StochasticRank:metric=NDCG"), BINARY),
    **dict.fromkeys(("MultiClass", "MultiClassOneVsAll"), THREE),
    **dict.fromkeys(("MultiLogloss", "MultiCrossEntropy"), LABELS),
    **dict.fromkeys(("MultiRMSE", "MultiRMSEWithMissingValues"), TWO),
    "SurvivalAft": np.column_stack([POSITIVE, POSITIVE + 1]),
    "CrossEntropy": RATE,
    "Poisson": COUNT,
}


@pytest.mark.parametrize("loss", CATBOOST)
def test_every_objective_of_catboost(loss):
    y, is_ranker = CATBOOST[loss], re.match("Pair|Yeti|Query|Stoch|Lambda|Group", loss)
    classifies = re.search("Logloss|CrossEntropy|MultiClass|Focal", loss)
    kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
    options = {"iterations": 6, "depth": 3, "verbose": 0, "allow_writing_files": False}
    options |= {"cat_features": ["flag", "kind"], "thread_count": 1}
    options |= {} if "Pairwise" in loss else {"one_hot_max_size": 4}
    model = (catboost.CatBoostRanker if is_ranker else kind)(loss_function=loss, **options)
    model.fit(DATA, y, **({"group_id": QUERIES} if is_ranker else {}))
    expected = model.predict_proba(DATA) if classifies else model.predict(DATA)
    assert_explained(model, DATA, expected, None if loss in ("Cox", "SurvivalAft") else y, 1e-6)


FRAME = DATA.drop(columns="patchy").assign(
    value=VALUE,
    positive=POSITIVE,
    rate=RATE,
    count=COUNT,
    more=COUNT + 1,
    wide=rng.poisson(4 * POSITIVE**2) * (rng.random(N) < 0.7),
    binary=BINARY,
    three=THREE,
    ranked=pd.Categorical(THREE, ordered=True),
    query=QUERIES,
)
RIGHT = "~ x + flag + kind + I((stamp - 1700000000) / 1000)"
FAMILIES, LINKS = sm.families, sm.families.links
STATSMODELS = {
    "OLS": (smf.ols, "value", {}),
    "WLS": (smf.wls, "value", {"weights": POSITIVE}),
    "GLS": (smf.gls, "value", {}),
    "GLSAR": (smf.glsar, "value", {}),
    "RLM": (smf.rlm, "value", {}),
    "QuantReg": (smf.quantreg, "value", {}),
    "Logit": (smf.logit, "binary", {}),
    "Logit of a rate": (smf.logit, "rate", {}),
    "Probit": (smf.probit, "binary", {}),
    "MNLogit": (smf.mnlogit, "three", {}),
    "OrderedModel": (OrderedModel.from_formula, "ranked", {}),
    "Poisson": (smf.poisson, "count", {}),
    "NegativeBinomial": (smf.negativebinomial, "count", {}),
    "NegativeBinomialP": (sm.NegativeBinomialP.from_formula, "count", {}),
    "GeneralizedPoisson": (sm.GeneralizedPoisson.from_formula, "count", {}),
    "ZeroInflatedPoisson": (sm.ZeroInflatedPoisson.from_formula, "count", {}),
    "ZeroInflatedNegativeBinomialP": (sm.ZeroInflatedNegativeBinomialP.from_formula, "wide", {}),
    "ZeroInflatedGeneralizedPoisson": (
        sm.ZeroInflatedGeneralizedPoisson.from_formula,
        "count",
        {"inflation": "probit"},
    ),
    "Hurdle": (truncated_model.HurdleCountModel.from_formula, "count", {}),
    "TruncatedPoisson": (truncated_model.TruncatedLFPoisson.from_formula, "more", {}),
    "BetaModel": (BetaModel.from_formula, "rate", {}),
    "PHReg": (smf.phreg, "positive", {}),
    "GEE": (lambda f, d, **k: smf.gee(f, "query", d, **k), "count", {"family": FAMILIES.Poisson()}),
    "MixedLM": (smf.mixedlm, "value", {"groups": "query"}),
    "GLMGam": (GLMGam.from_formula, "value", {"smoother": BSplines(FRAME[["rate"]], [5], [3])}),
    **{
        f"GLM {type(family).__name__} {type(family.link).__name__}": (
            smf.glm,
            y,
            {"family": family},
        )
        for y, family in [
            ("value", FAMILIES.Gaussian()),
            ("positive", FAMILIES.Gaussian(LINKS.Log())),
            ("positive", FAMILIES.Gamma(LINKS.Log())),
            ("positive", FAMILIES.InverseGaussian(LINKS.Log())),
            ("positive", FAMILIES.Tweedie(var_power=1.5)),
            ("count", FAMILIES.Poisson()),
            ("count", FAMILIES.Poisson(LINKS.Sqrt(), check_link=False)),
            ("count", FAMILIES.NegativeBinomial(alpha=0.5)),
            *(
                ("binary", FAMILIES.Binomial(link()))
                for link in (LINKS.Logit, LINKS.Probit, LINKS.CLogLog, LINKS.LogLog, LINKS.Cauchy)
            ),
        ]
    },
}


@pytest.mark.parametrize("name", STATSMODELS)
def test_every_family_of_statsmodels(name):
    make, y, options = STATSMODELS[name]
    with quietly():
        method = {"method": "nm", "maxiter": 2000} if y == "wide" else {}
        fit = make(f"{y} {RIGHT}", FRAME, **options).fit(**method)
        expected = fit.fittedvalues if name == "MixedLM" else fit.predict()
    expected = getattr(expected, "predicted_values", expected)
    assert_explained(fit, FRAME, expected, None if name == "PHReg" else y)


@pytest.mark.parametrize(
    "make",
    [
        lambda: sm.tsa.ARIMA(VALUE).fit(),
        lambda: sm.RecursiveLS(VALUE, FRAME[["x"]]).fit(),
        lambda: sm.ConditionalLogit(BINARY, FRAME[["x"]], groups=QUERIES).fit(disp=0),
    ],
)
def test_a_fit_that_needs_more_than_a_row_is_refused(make):
    with quietly():
        fit = make()
    assert_refused(fit, FRAME, "does not predict from rows alone")
