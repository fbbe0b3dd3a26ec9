"""Real fits of every supported kind, each with its own predictions and the engine it must get."""

import warnings
from dataclasses import dataclass, field
from functools import cache

import catboost
import lightgbm
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from examples import expit, pipeline
from sklearn import (
    calibration,
    compose,
    decomposition,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    model_selection,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline
from statsmodels.miscmodels.ordinal_model import OrderedModel

rng, N = np.random.default_rng(0), 240
FULL = pd.DataFrame(
    {
        "a": rng.normal(size=N),
        "b": rng.normal(size=N).round(1),
        "k": rng.integers(0, 4, N),
        "g": rng.choice(["u", "v", "w", "x"], N),
        "t": rng.uniform(1, 3, N),
    }
)
score = FULL.a + FULL.b * (FULL.k > 1) + 1.5 * FULL.g.isin(["u", "w"]) - 0.7
VALUE = (score + rng.normal(size=N)).rename("value")
BINARY = (expit(score) > rng.random(N)).astype(int).rename("binary")
LABEL = BINARY.map({0: "no", 1: "yes"}).rename("label")
THREE = pd.qcut(VALUE, 3, labels=False).rename("three")
COUNT = pd.Series(rng.poisson(FULL.t * np.exp(score / 3)), name="count")
TWO_TARGETS = np.column_stack([VALUE, COUNT])

TEXT = FULL[["a", "b", "k", "g"]]
NUMBERS = FULL[["a", "b", "k"]]
GAPS = NUMBERS.assign(a=FULL.a.mask(rng.random(N) < 0.15), b=FULL.b.mask(FULL.b > 1.2))
CATEGORIES = GAPS.assign(g=pd.Categorical(FULL.g, ["w", "u", "x", "v"]))
PATCHY = GAPS.assign(g=FULL.g)
FRAME = FULL.assign(value=VALUE, binary=BINARY, label=LABEL, three=THREE, count=COUNT)


@dataclass
class Case:
    model: object
    data: object
    engine: str
    response: object
    margin: object = None
    keywords: dict = field(default_factory=dict)
    tolerance: float = 1e-9


def last_of_two(predictions):
    predictions = np.asarray(predictions)
    return predictions[:, 1] if predictions.shape[1:] == (2,) else predictions


def estimator(model, X, y, engine, margin=None, tolerance=1e-9, **fit):
    model.fit(X, y, **fit)
    own = (
        last_of_two(model.predict_proba(X)) if hasattr(model, "predict_proba") else model.predict(X)
    )
    return Case(model, X, engine, own, margin and margin(model, X), tolerance=tolerance)


def decision(model, X):
    return model.decision_function(X)


def same(model, X):
    return model.predict(X)


def logged(model, X):
    return np.log(model.predict(X))


def log_odds(model, X):
    chances = model.predict_proba(X).astype(float)
    return np.log(chances[:, 1] / chances[:, 0]) if chances.shape[1] == 2 else np.log(chances)


def many_encoders(final):
    steps = compose.make_column_transformer(
        (impute.SimpleImputer(add_indicator=True), ["a", "b"]),
        (preprocessing.SplineTransformer(n_knots=3), ["k"]),
        (preprocessing.KBinsDiscretizer(2, strategy="uniform", encode="onehot-dense"), ["k"]),
        (preprocessing.TargetEncoder(), ["g"]),
        (preprocessing.OrdinalEncoder(), ["g"]),
        (preprocessing.OneHotEncoder(drop="first", max_categories=3), ["g", "k"]),
        (preprocessing.FunctionTransformer(lambda k: k**2), ["k"]),
    )
    return make_pipeline(
        steps, preprocessing.MinMaxScaler(), feature_selection.SelectKBest(k=14), final
    )


def sparse(final):
    one_hot = (preprocessing.OneHotEncoder(), ["g", "k"])
    steps = compose.make_column_transformer(one_hot, remainder="passthrough", sparse_threshold=1)
    return make_pipeline(steps, final)


def framed(final):
    one_hot = (preprocessing.OneHotEncoder(sparse_output=False), ["g"])
    steps = compose.make_column_transformer(one_hot, remainder="passthrough")
    return make_pipeline(steps.set_output(transform="pandas"), final)


def forest(kind=ensemble.RandomForestClassifier, **options):
    return kind(5, random_state=0, **options)


def boosted(kind, **options):
    return kind(n_estimators=8, random_state=0, **options)


def histogram(kind, **options):
    return kind(max_iter=8, min_samples_leaf=5, **options)


SKLEARN = {
    "linear": lambda: estimator(linear_model.Ridge(), NUMBERS, VALUE, "linear", same),
    "on arrays": lambda: estimator(
        linear_model.Lasso(0.01), NUMBERS.to_numpy(), VALUE, "linear", same
    ),
    "two targets": lambda: estimator(linear_model.Ridge(), NUMBERS, TWO_TARGETS, "linear", same),
    "poisson": lambda: estimator(linear_model.PoissonRegressor(), NUMBERS, COUNT, "linear", logged),
    "logistic": lambda: estimator(
        pipeline(linear_model.LogisticRegression(), PATCHY), PATCHY, LABEL, "linear", decision
    ),
    "softmax": lambda: estimator(
        many_encoders(linear_model.LogisticRegression()), PATCHY, THREE, "linear", decision
    ),
    "scores only": lambda: Case(
        (m := svm.LinearSVC().fit(NUMBERS, LABEL)), NUMBERS, "linear", *[decision(m, NUMBERS)] * 2
    ),
    "tree": lambda: estimator(tree.DecisionTreeRegressor(), GAPS, VALUE, "trees"),
    "forest": lambda: estimator(many_encoders(forest()), PATCHY, LABEL, "trees"),
    "forest of three classes": lambda: estimator(sparse(forest()), TEXT, THREE, "trees"),
    "forest of two targets": lambda: estimator(
        forest(ensemble.ExtraTreesRegressor), GAPS, TWO_TARGETS, "trees"
    ),
    "boosting": lambda: estimator(
        boosted(ensemble.GradientBoostingClassifier), NUMBERS, THREE, "trees", decision
    ),
    "exponential boosting": lambda: estimator(
        boosted(ensemble.GradientBoostingClassifier, loss="exponential"),
        NUMBERS,
        LABEL,
        "trees",
        log_odds,
    ),
    "boosted regression": lambda: estimator(
        framed(boosted(ensemble.GradientBoostingRegressor)), TEXT, VALUE, "trees", same
    ),
    "histogram": lambda: estimator(
        histogram(ensemble.HistGradientBoostingClassifier), CATEGORIES, THREE, "trees", decision
    ),
    "histogram poisson": lambda: estimator(
        histogram(ensemble.HistGradientBoostingRegressor, loss="poisson"),
        CATEGORIES,
        COUNT,
        "trees",
        logged,
    ),
    "network": lambda: estimator(
        pipeline(neural_network.MLPClassifier(5, max_iter=20, random_state=0), PATCHY),
        PATCHY,
        LABEL,
        "encoded",
    ),
    "search": lambda: estimator(
        model_selection.GridSearchCV(
            pipeline(linear_model.Ridge(), TEXT), {"ridge__alpha": [1, 9]}
        ),
        TEXT,
        VALUE,
        "linear",
        same,
    ),
    "calibrated": lambda: estimator(
        calibration.CalibratedClassifierCV(pipeline(svm.LinearSVC(), TEXT), cv=2),
        TEXT,
        LABEL,
        "composed",
    ),
    "transformed target": lambda: estimator(
        compose.TransformedTargetRegressor(func=np.log1p, inverse_func=np.expm1),
        NUMBERS,
        COUNT,
        "composed",
    ),
    "components": lambda: estimator(
        make_pipeline(decomposition.PCA(2), linear_model.LogisticRegression()),
        NUMBERS,
        LABEL,
        "linear",
        decision,
    ),
    "neighbors imputed": lambda: estimator(
        make_pipeline(impute.KNNImputer(), forest()), GAPS, LABEL, "black_box"
    ),
}
if "categorical_features" in ensemble.RandomForestClassifier().get_params():
    for kind in (ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier):
        SKLEARN[f"{kind.__name__} on categories"] = lambda kind=kind: estimator(
            forest(kind, categorical_features="from_dtype"), CATEGORIES, LABEL, "trees"
        )


def xgb(kind, X, y, margin, engine="trees", fit=(), **options):
    model = kind(**{"n_estimators": 8, "max_depth": 3, "enable_categorical": True} | options)
    return estimator(model, X, y, engine, margin, 2e-5, **dict(fit))


def xgb_margin(model, X):
    return model.predict(X, output_margin=True)


def native_xgboost(params, y, exposure=False):
    base = np.log(FULL.t) if exposure else None
    matrix = xgboost.DMatrix(CATEGORIES, y, enable_categorical=True, base_margin=base)
    model = xgboost.train({"max_depth": 3} | params, matrix, 8)
    data = CATEGORIES.assign(t=FULL.t).iloc[:, ::-1]
    own, margin = model.predict(matrix), model.predict(matrix, output_margin=True)
    return Case(model, data, "trees", own, margin, {"exposure": "t"} if exposure else {}, 2e-5)


HELD_OUT = {"eval_set": [(CATEGORIES[:60], VALUE[60:120])]}
XGBOOST = {
    "classifier": lambda: xgb(
        xgboost.XGBClassifier, CATEGORIES, BINARY, xgb_margin, max_cat_to_onehot=1
    ),
    "three classes": lambda: xgb(
        xgboost.XGBClassifier, CATEGORIES, THREE, xgb_margin, objective="multi:softmax"
    ),
    "early stopping": lambda: xgb(
        xgboost.XGBRegressor,
        CATEGORIES,
        VALUE,
        same,
        early_stopping_rounds=2,
        fit=HELD_OUT | {"verbose": False},
    ),
    "dart": lambda: xgb(xgboost.XGBRegressor, GAPS, VALUE, same, booster="dart", rate_drop=0.5),
    "custom missing value": lambda: xgb(xgboost.XGBRegressor, NUMBERS, VALUE, same, missing=0),
    "forest": lambda: xgb(xgboost.XGBRFClassifier, GAPS.to_numpy(), BINARY, xgb_margin),
    "vector leaves": lambda: xgb(
        xgboost.XGBRegressor, GAPS, TWO_TARGETS, same, multi_strategy="multi_output_tree"
    ),
    "linear": lambda: estimator(
        xgboost.XGBRegressor(booster="gblinear", n_estimators=3),
        NUMBERS,
        VALUE,
        "encoded",
        same,
        2e-5,
    ),
    "sparse pipeline": lambda: estimator(
        sparse(xgboost.XGBClassifier(n_estimators=8)), TEXT, BINARY, "trees", xgb_margin, 2e-5
    ),
    "native": lambda: native_xgboost({"objective": "multi:softprob", "num_class": 3}, THREE),
    "native with exposure": lambda: native_xgboost(
        {"objective": "count:poisson"}, COUNT, exposure=True
    ),
}
LIGHT = {"verbose": -1, "min_child_samples": 5, "min_data_per_group": 5, "num_leaves": 8}


def light(kind, X, y, margin, engine="trees", fit=(), **options):
    return estimator(kind(n_estimators=8, **LIGHT | options), X, y, engine, margin, **dict(fit))


def native_lightgbm():
    X = CATEGORIES.rename(columns={"a": "a b"})
    rows = lightgbm.Dataset(X, COUNT, init_score=np.log(FULL.t))
    model = lightgbm.train({"objective": "poisson"} | LIGHT, rows, 8)
    own = model.predict(X) * FULL.t
    return Case(
        model, X.assign(t=FULL.t).iloc[:, ::-1], "trees", own, np.log(own), {"exposure": "t"}
    )


LIGHTGBM = {
    "classifier": lambda: light(lightgbm.LGBMClassifier, CATEGORIES, LABEL, log_odds, sigmoid=0.7),
    "three classes": lambda: light(lightgbm.LGBMClassifier, CATEGORIES, THREE, log_odds),
    "early stopping": lambda: light(
        lightgbm.LGBMRegressor, CATEGORIES, VALUE, same, early_stopping_round=2, fit=HELD_OUT
    ),
    "zero as missing": lambda: light(
        lightgbm.LGBMRegressor, GAPS.to_numpy(), VALUE, same, zero_as_missing=True
    ),
    "ordered levels": lambda: light(
        lightgbm.LGBMRegressor, CATEGORIES.assign(g=CATEGORIES.g.cat.as_ordered()), VALUE, same
    ),
    "forest": lambda: light(
        lightgbm.LGBMClassifier,
        GAPS,
        LABEL,
        log_odds,
        boosting_type="rf",
        subsample=0.7,
        subsample_freq=1,
    ),
    "linear trees": lambda: light(
        lightgbm.LGBMRegressor, NUMBERS, VALUE, same, "encoded", linear_tree=True
    ),
    "pipeline": lambda: estimator(
        pipeline(lightgbm.LGBMClassifier(n_estimators=8, **LIGHT), PATCHY),
        PATCHY,
        LABEL,
        "trees",
        log_odds,
    ),
    "native with exposure": native_lightgbm,
}


def cat(kind, X, y, margin, engine="trees", **options):
    model = kind(
        iterations=8, depth=3, verbose=0, allow_writing_files=False, thread_count=1, **options
    )
    fit = HELD_OUT if "early_stopping_rounds" in options else {}
    return estimator(model, X, y, engine, margin, **fit)


def native_catboost():
    pool = catboost.Pool(GAPS, COUNT, baseline=np.log(FULL.t))
    options = {"iterations": 8, "verbose": 0, "allow_writing_files": False, "learning_rate": 0.1}
    model = catboost.CatBoost({"loss_function": "Poisson"} | options).fit(pool)
    margin = model.predict(pool)
    # CatBoost holds a baseline in float32.
    return Case(
        model, GAPS.assign(t=FULL.t), "trees", np.exp(margin), margin, {"exposure": "t"}, 1e-6
    )


ONE_HOT = {"cat_features": ["g", "k"], "one_hot_max_size": 4}
CATBOOST = {
    "classifier": lambda: cat(catboost.CatBoostClassifier, GAPS, LABEL, log_odds, nan_mode="Max"),
    "three classes": lambda: cat(catboost.CatBoostClassifier, PATCHY, THREE, log_odds, **ONE_HOT),
    "early stopping": lambda: cat(
        catboost.CatBoostRegressor, CATEGORIES, VALUE, same, early_stopping_rounds=2, **ONE_HOT
    ),
    "nested trees": lambda: cat(
        catboost.CatBoostRegressor, PATCHY, VALUE, same, grow_policy="Depthwise", **ONE_HOT
    ),
    "target statistics": lambda: cat(
        catboost.CatBoostClassifier, PATCHY, LABEL, log_odds, "black_box", cat_features=["g"]
    ),
    "on arrays": lambda: cat(catboost.CatBoostRegressor, GAPS.to_numpy(), VALUE, same),
    "native with exposure": native_catboost,
}


def fitted(fit, margin=None, data=FRAME, engine="linear", own=None, **keywords):
    own = fit.predict() if own is None else own
    return Case(fit, data, engine, own, margin and margin(own), keywords)


def logit(p):
    return np.log(p / (1 - p))


def probit():
    fit = smf.probit("binary ~ a + g", FRAME).fit(disp=0)
    return fitted(fit, lambda _: fit.fittedvalues)


def ordered():
    data = FRAME.assign(three=pd.Categorical(THREE, ordered=True))
    fit = OrderedModel.from_formula("three ~ a + g", data, distr="logit").fit(disp=0, method="bfgs")
    return fitted(fit, lambda _: fit.predict(which="linpred"))


def mixed(**options):
    fit = smf.mixedlm("value ~ a + b", FRAME, groups="g", **options).fit()
    return fitted(fit, np.asarray, own=fit.fittedvalues)


def cloglog(p):
    return np.log(-np.log(1 - p))


RICH = "a + I(a**2) + np.log(t) + bs(b, df=4) + center(k) + C(k > 1) * g + a:g + a:b:t"
POISSON, OFFSET = {"family": sm.families.Poisson()}, {"exposure": FULL.t}
STATSMODELS = {
    "rich formula": lambda: fitted(smf.ols(f"value ~ {RICH}", FRAME).fit(), np.asarray),
    "combined factor": lambda: fitted(
        smf.ols("value ~ I(a * b) + g", FRAME).fit(), np.asarray, engine="black_box"
    ),
    "frame with a constant": lambda: fitted(
        sm.WLS(VALUE, sm.add_constant(NUMBERS), FULL.t).fit(), np.asarray, FRAME.iloc[:, ::-1]
    ),
    "array with a constant": lambda: fitted(
        sm.RLM(VALUE.to_numpy(), sm.add_constant(NUMBERS.to_numpy(), prepend=False)).fit(),
        np.asarray,
        NUMBERS,
    ),
    "array that has its constant": lambda: fitted(
        sm.OLS(VALUE, (x := sm.add_constant(NUMBERS.to_numpy()))).fit(), np.asarray, x
    ),
    "quantile": lambda: fitted(smf.quantreg("value ~ a + C(k, Sum)", FRAME).fit(q=0.3), np.asarray),
    "logit": lambda: fitted(sm.Logit(BINARY, NUMBERS).fit(disp=0), logit),
    "probit": probit,
    "binomial on text": lambda: fitted(
        smf.glm(
            "label ~ a + g", FRAME, family=sm.families.Binomial(sm.families.links.CLogLog())
        ).fit(),
        cloglog,
    ),
    "gamma": lambda: fitted(
        smf.glm("t ~ a + g", FRAME, family=sm.families.Gamma()).fit(), np.reciprocal
    ),
    "glm with exposure": lambda: fitted(
        smf.glm("count ~ a + g", FRAME, **POISSON, **OFFSET).fit(), np.log, exposure="t"
    ),
    "poisson with offset": lambda: fitted(
        smf.poisson("count ~ a * t", FRAME, offset=FULL.t).fit(disp=0), np.log, offset="t"
    ),
    "negative binomial": lambda: fitted(
        smf.negativebinomial("count ~ a", FRAME, **OFFSET).fit(disp=0), np.log, exposure="t"
    ),
    "multinomial": lambda: fitted(smf.mnlogit("three ~ a + g", FRAME).fit(disp=0), np.log),
    "ordered": ordered,
    "gee": lambda: fitted(smf.gee("count ~ a + b", "g", FRAME, **POISSON).fit(), np.log),
    "mixed": lambda: mixed(re_formula="~ a + t"),
    "mixed with components": lambda: mixed(re_formula="1", vc_formula={"k": "0 + C(k)"}),
    "zero inflated": lambda: fitted(
        sm.ZeroInflatedPoisson(COUNT, NUMBERS).fit(disp=0), None, engine="black_box"
    ),
}


class Homemade:
    classes_ = ("no", "yes")

    def predict_proba(self, frame):
        chance = expit(frame["a"] * frame["k"])
        return np.column_stack([1 - chance, chance])


OTHERS = {
    "function": lambda: Case(lambda d: d.a * d.k, TEXT, "black_box", FULL.a * FULL.k),
    "object": lambda: Case(Homemade(), TEXT, "black_box", expit(FULL.a * FULL.k)),
}
LIBRARIES = {"sklearn": SKLEARN, "xgboost": XGBOOST, "lightgbm": LIGHTGBM, "catboost": CATBOOST}
LIBRARIES |= {"statsmodels": STATSMODELS, "other": OTHERS}
BUILDERS = {
    f"{library} {name}": build for library, own in LIBRARIES.items() for name, build in own.items()
}


@cache
def case(name):
    # What a library says while fitting is not under test.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return BUILDERS[name]()
