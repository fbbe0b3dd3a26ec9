"""Bad input gets one sentence that names the cause and the fix."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
import xgboost
from examples import credit, mixed_table, normal_table
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from explainers import BreakDown, Explainer, PartialDependence, compare

X = normal_table(30, ["age", "fare"])
Y = pd.Series(np.where(X.age > 0, "churn", "stay"))
FIT = LogisticRegression().fit(X, Y)
ROW = X.iloc[0]


def assert_plain(error):
    assert "pydantic" not in str(error.value)
    assert "validation error" not in str(error.value)


@pytest.mark.parametrize(
    ("model", "data", "keywords", "message"),
    [
        (
            FIT,
            X.rename(columns={"fare": "fares"}),
            {},
            r"takes the column 'fare'.* there as 'fares'",
        ),
        (lambda d: d["fair"], X, {}, "asks for 'fair', which data lacks"),
        (FIT, X.iloc[:0], {}, "data is empty"),
        (FIT, X.set_axis(["age", "age"], axis=1), {}, "more than one column named 'age'"),
        (FIT, X["age"].to_numpy(), {}, "must have rows and columns"),
        (FIT, "train.csv", {}, "must be a pandas, polars or Arrow table"),
        (FIT, pl.from_pandas(X).lazy(), {}, "Collect it first"),
        (FIT, np.ones((5, 3)), {}, "fitted on 2 columns, matched by position, but data has 3"),
        (FIT, X, {"y": Y[:5]}, "y has 5 values but data has 30 rows"),
        (FIT, X, {"y": Y[::-1]}, "index of y differs"),
        (FIT, X, {"y": "fair"}, r"Unknown y column 'fair'\. Did you mean 'fare'"),
        (FIT, X, {"weights": -np.ones(30)}, "not negative, but 30 are not"),
        (FIT, X, {"weights": np.zeros(30)}, "all zero"),
        (FIT, X, {"target_class": "chrun"}, r"Unknown target_class 'chrun'\. Did you mean 'churn'"),
        (FIT, X, {"scale": "lnk"}, r"scale='lnk' is not valid.*Did you mean 'link'"),
        (FIT, X, {"engine": "trees"}, "engine='trees' cannot serve"),
        (FIT, X, {"adapter": "sklern"}, "Did you mean 'sklearn'"),
        (FIT, X, {"exposure": 2}, "exposure needs a log link"),
        (FIT, X, {"offset": np.ones(30)}, "Add it to data as a column"),
        (FIT, X, {"variable_groups": {"a": ["age"], "b": ["age"]}}, "can be in only one"),
        (FIT, X, {"variable_groups": {"a": ["aeg"]}}, "Did you mean 'age'"),
        (FIT, X, {"draws": [FIT]}, "at least two"),
        (FIT, X, {"n_jobs": 0}, "n_jobs=0 is not valid"),
        (
            LinearRegression().fit(X, X.age),
            X,
            {"target_class": 1},
            "predicts a number, not classes",
        ),
        (LogisticRegression(), X, {}, "LogisticRegression is not fitted"),
        (make_pipeline(StandardScaler(), LinearRegression()), X, {}, "not fitted"),
        (xgboost.XGBRegressor(), X, {}, "not fitted"),
        (lightgbm.LGBMRegressor(), X, {}, "not fitted"),
        (catboost.CatBoostRegressor(), X, {}, "not fitted"),
        (smf.ols("age ~ fare", X), X, {}, "OLS is not fitted"),
        (LogisticRegression, X, {}, "is a class"),
        (StandardScaler().fit(X), X, {}, "has no predict method"),
        (KNeighborsClassifier().fit(X, X.round()), X, {}, "several targets at once"),
        ("model.pkl", X, {}, "Cannot predict with a str"),
        (FIT.predict, X, {}, "returned text"),
        (lambda d: np.zeros(7), X, {}, r"returned shape \(7,\) for 30 rows"),
        (lambda d: d.age - d.age.mean(), X, {}, "depends on the other rows or on chance"),
        (lambda d: 1e9 + d.age.rank(), X, {}, "depends on the other rows or on chance"),
        (lambda d: np.random.default_rng().random(len(d)), X, {}, "or on chance"),
        (
            lambda d: d.age.where(d.age < X.age.max()),
            X,
            {},
            "NaN or infinite predictions for 1 of 30 rows, for example age=",
        ),
    ],
)
def test_wrapping_refuses(model, data, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message) as error:
        Explainer(model, data, **keywords)
    assert_plain(error)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.predict_parts(ROW, "breakdown"), "Did you mean 'break_down'"),
        (lambda e: e.predict_parts(ROW, "partial"), r"belongs to model_profile\(\)"),
        (lambda e: e.predict_parts(ROW, PartialDependence()), r"belongs to model_profile\(\)"),
        (lambda e: e.predict_parts(ROW, oder=["age"]), r"option 'oder'\. Did you mean 'order'"),
        (lambda e: e.predict_parts(ROW, order=["aeg"]), r"variable 'aeg'\. Did you mean 'age'"),
        (lambda e: e.predict_parts(ROW, order=["age", "age"]), "'age' more than once"),
        (lambda e: e.predict_parts(ROW, n_rows=0), "n_rows=0 is not valid"),
        (lambda e: e.predict_parts(ROW, "break_down_interactions", max_order=4), "max_order=4"),
        (lambda e: e.predict_parts(ROW, "break_down_interactions", bootstrap=True), "try 200"),
        (lambda e: e.predict_parts(ROW).effects, "break_down_interactions"),
        (lambda e: e.predict_parts(ROW).plot(maxvars=3), "Did you mean 'max_vars'"),
        (lambda e: e.predict_parts(ROW).plot(kind="violins"), "keep_distributions=True"),
        (lambda e: e.predict_parts(ROW).plot(template="dark"), "Unknown template 'dark'"),
        (lambda e: e.predict_parts(ROW).differences(), r"compare\("),
        (lambda e: e.model_profile(variables=[]), "variables is empty"),
        (lambda e: e.model_profile(grid={"fair": [1]}), "Did you mean 'fare'"),
        (lambda e: e.model_profile(grid={"age": []}), "grid for 'age' is empty"),
        (lambda e: e.model_profile(variables=[("age", "age")]), "two different variables"),
        (lambda e: e.model_profile(variables=[("age", "Age")]), "two different variables"),
        (lambda e: e.model_profile("regions", split_on=[]), "split_on is empty"),
        (lambda e: e.model_profile("accumulated", variables=[("age", "fare")]), "Unknown variable"),
        (lambda e: e.model_profile("apc", neighbors="forrest"), "Did you mean 'forest'"),
        (lambda e: e.model_profile("apc", normalize=True), "need neighbors='mahalanobis'"),
        (lambda e: e.model_profile("apc", transition={"age": (1, 1)}), "two different values"),
        (lambda e: e.model_performance(), r"Pass it: Explainer\(model, data, y\)"),
        (lambda e: e.model_diagnostics(), r"Pass it: Explainer\(model, data, y\)"),
        (lambda e: e.model_parts(), r"Pass it: Explainer\(model, data, y\)"),
        (lambda _: BreakDown(refrence="data"), "Did you mean 'reference'"),
    ],
)
def test_a_method_refuses(call, message):
    with pytest.raises((ValueError, AttributeError), match=message) as error:
        call(Explainer(FIT, X))
    assert_plain(error)


def test_rows_that_a_formula_drops_are_counted_with_an_example():
    data, _ = credit()
    with pytest.raises(ValueError, match=r"for 381 of 4,454 rows, for example Income=nan"):
        Explainer(smf.ols("Age ~ Income + Time", data).fit(), data)


@pytest.mark.parametrize("engine", ["black_box", "linear"])
def test_predictions_that_fail_only_for_altered_rows_are_an_error_too(engine):
    data = X.assign(y=1.0, fare=X.fare.abs())
    fit = smf.ols("y ~ age + I(fare ** 0.5)", data).fit()
    with pytest.raises(ValueError, match=r"for 30 of 60 rows, for example .*fare=-1"):
        Explainer(fit, data, engine=engine).model_profile(variables="fare", grid={"fare": [-1, 1]})


def test_output_is_checked_on_every_call():
    explainer = Explainer(lambda d: np.zeros(min(len(d), 40)), X)
    with pytest.raises(ValueError, match=r"returned shape \(40,\)"):
        explainer.model_profile()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "model",
    [
        lambda d: d.patchy.fillna(d.patchy.median()) + d["size"],
        lambda d: d.colour.astype("category").cat.codes / 100 + d["size"],
        lambda d: pd.factorize(d.colour)[0] / 100 + d["size"],
    ],
)
def test_a_model_that_fills_or_codes_from_its_batch_is_refused(model, seed):
    with pytest.raises(ValueError, match="depends on the other rows"):
        Explainer(model, mixed_table(500, seed))


def test_a_model_of_log_y_is_neither_scored_on_raw_y_nor_compared_with_a_model_of_y():
    data = X.assign(price=np.exp(5 + X.age))
    logged, plain = (smf.ols(f"{left} ~ age", data).fit() for left in ("np.log(price)", "price"))
    with pytest.raises(ValueError, match=r"predicts np\.log\(price\).*transform y"):
        Explainer(logged, X, data.price)
    with pytest.raises(ValueError, match=r"predicts 'np\.log\(price\)' and .* 'price'"):
        compare(Explainer(logged, data), Explainer(plain, data))
    scores = Explainer(logged, data, np.log(data.price)).model_performance().result
    assert scores["value"][0] == pytest.approx(0, abs=1e-9)
