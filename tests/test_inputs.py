"""The model gets the data that it was fitted on, however the user holds or types it."""

import datetime

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
import xgboost
from examples import (
    assert_same_numbers,
    credit,
    every_method,
    mixed_model,
    mixed_table,
    normal_table,
    pipeline,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from explainers import Explainer

PEOPLE = pd.DataFrame(
    {"age": [8, 30, 45, 61, 22, 50], "sex": ["male", "female"] * 3, "fare": [7.5, 70, 20, 9, 33, 1]}
)
OUTCOME = pd.Series([1.0, 9, 2, 5, 3, 4], name="outcome")
BOY = {"age": 8, "sex": "male", "fare": 7.5}


@pytest.fixture(scope="module")
def model():
    return pipeline(LinearRegression(), PEOPLE).fit(PEOPLE, OUTCOME)


def prediction(explainer, observation):
    return explainer.predict_parts(observation).result["prediction"].iloc[0]


@pytest.mark.parametrize(
    "observation",
    [
        BOY,
        dict(reversed(BOY.items())) | {"id": 7, "outcome": 1},
        [BOY],
        {name: [value] for name, value in BOY.items()},
        pd.Series(BOY),
        PEOPLE.iloc[:1, ::-1],
        PEOPLE.iloc[:1].astype({"sex": "category"}),
        PEOPLE.to_numpy()[0],
        [8, "male", 7.5],
        pl.DataFrame(BOY),
        pl.DataFrame(BOY).row(0),
        pa.Table.from_pylist([BOY]),
        {"age": "8", "sex": "Male ", "fare": " 7.5"},
        {"Age": 8.0, "SEX": "MALE", "fare ": np.float32(7.5)},
    ],
)
def test_an_observation_in_any_form_is_the_same_observation(model, observation):
    explainer = Explainer(model, PEOPLE)
    result = explainer.predict_parts(observation)
    assert result.result["prediction"][0] == pytest.approx(model.predict(PEOPLE)[0])
    assert sorted(map(repr, result.result["value"])) == ["'male'", "7.5", "8"]
    assert_same_numbers(result, explainer.predict_parts(PEOPLE.iloc[:1]))


def test_the_model_sees_the_datas_dtypes():
    data, seen = mixed_table().astype({"count": "int8", "size": "float32"}), []
    explainer = Explainer(lambda d: seen.append(d.dtypes) or np.zeros(len(d)), data)
    every_method(explainer, {name: str(value) for name, value in data.dropna().iloc[0].items()})
    assert all(dtypes.equals(data.dtypes) for dtypes in seen)


def test_columns_that_the_model_does_not_take_are_not_explained(model):
    data = PEOPLE.assign(id=range(6), outcome=OUTCOME).iloc[:, ::-1]
    assert Explainer(model, data).variables == list(PEOPLE)
    dropping = make_pipeline(
        make_column_transformer(("passthrough", ["fare", "age"])), LinearRegression()
    )
    explainer = Explainer(dropping.fit(data, OUTCOME), data)
    assert explainer.variables == ["fare", "age"]
    assert prediction(explainer, BOY) == pytest.approx(dropping.predict(data)[0])


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ({"age": 8, "sex": "male", "faer": 1}, r"lack the column 'fare'\. Is it there as 'faer'"),
        (BOY | {"age": "eight"}, "Column 'age' got 'eight', but it holds numbers"),
        (BOY | {"fare": "1,234"}, "Column 'fare' got '1,234'"),
        ([8, "male"], "a row needs 3 values"),
        (PEOPLE.iloc[:0], "no observations"),
        ([BOY, {"age": 1}], "do not all name the same columns"),
    ],
)
def test_a_bad_observation_is_named(model, observation, message):
    with pytest.raises(ValueError, match=message):
        Explainer(model, PEOPLE).predict_parts(observation)


def test_an_ambiguous_spelling_names_the_levels():
    explainer = Explainer(lambda d: d.x.str.len(), pd.DataFrame({"x": ["Male", "male "]}))
    with pytest.raises(ValueError, match="'x' got 'MALE', which could be any of its levels 'Male'"):
        explainer.predict({"x": "MALE"})


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("engine", ["auto", "black_box"])
class TestNewLevels:
    def test_one_that_the_model_takes_is_explained_with_a_warning(self, model, dtype, engine):
        explainer, stranger = (
            Explainer(model, PEOPLE.astype({"sex": dtype}), engine=engine),
            BOY | {"sex": "mael"},
        )
        with pytest.warns(UserWarning, match=r"never held 'mael'\. Did you mean 'male'"):
            assert prediction(explainer, stranger) == pytest.approx(
                model.predict(pd.DataFrame([stranger]))[0]
            )

    def test_one_that_it_refuses_is_an_error_listing_the_levels(self, dtype, engine):
        strict = make_pipeline(OneHotEncoder(), LinearRegression()).fit(PEOPLE[["sex"]], OUTCOME)
        explainer = Explainer(strict, PEOPLE.astype({"sex": dtype}), engine=engine)
        with pytest.raises(
            ValueError, match=r"Its levels are 'female', 'male'\. The model refuses"
        ):
            explainer.model_profile(grid={"sex": ["other"]})


def test_a_missing_value_that_the_model_refuses_is_refused_by_every_engine():
    numbers = PEOPLE[["age", "fare"]]
    explainer = Explainer(LinearRegression().fit(numbers, OUTCOME), numbers)
    with pytest.raises(ValueError, match="Column 'age' got nan, which it never holds"):
        explainer.predict_parts({"age": None, "fare": 1})


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "statsmodels"])
@pytest.mark.parametrize("dtype", [object, pd.CategoricalDtype(["e", "b", "z", "a"])])
def test_levels_in_another_order_than_at_fit_are_recoded_by_label(library, dtype):
    data = pd.DataFrame(
        {"g": pd.Categorical(list("abe") * 40, list("bea")), "x": np.arange(120.0) % 7}
    )
    y = data.g.cat.codes * 3 + data.x
    fit = {
        "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(data, y),
        "xgboost": lambda: xgboost.XGBRegressor(n_estimators=5, enable_categorical=True).fit(
            data, y
        ),
        "statsmodels": lambda: smf.ols("y ~ g + x", data.assign(y=y)).fit(),
    }[library]()
    held = data.assign(g=data.g.astype(object).astype(dtype))
    table = Explainer(fit, held).predict_parts(held.iloc[:3]).result
    np.testing.assert_allclose(
        table["prediction"][::2], fit.predict(data)[:3], rtol=1e-5, atol=1e-9
    )


def test_many_rows_with_levels_in_another_order_reach_a_function_in_the_datas_order():
    data = pd.DataFrame({"g": pd.Categorical(list("abc") * 30, list("cab"))})
    reordered = data.assign(g=data.g.cat.reorder_categories(list("abc")))
    assert list(Explainer(lambda d: d.g.cat.codes, data).predict(reordered)) == [1, 2, 0] * 30


def test_a_fraction_for_an_integer_column_is_never_rounded(model):
    expected = model.predict(pd.DataFrame([BOY | {"age": 2.5}]))[0]
    for engine in ("auto", "black_box"):
        assert prediction(
            Explainer(model, PEOPLE, engine=engine), BOY | {"age": 2.5}
        ) == pytest.approx(expected)


STEPS = np.arange(24)
DAYS = pd.Timestamp("2021-03-20") + pd.to_timedelta(STEPS * 9, "D")
AWKWARD = {
    "bool": STEPS % 2 == 0,
    "nullable integer": pd.array([None, *STEPS[1:]], "Int64"),
    "nullable float": pd.array([None, *STEPS[1:] / 7], "Float64"),
    "nullable boolean": pd.array([True, False, None] * 8, "boolean"),
    "objects that are booleans": pd.Series([True, False, None] * 8, dtype=object),
    "objects that are numbers": pd.Series([1, 2.5, None] * 8, dtype=object),
    "string": pd.array(["a", "b", None] * 8, "string"),
    "text with None": pd.Series(["a", "b", None] * 8, dtype=object),
    "arrow text": pd.array(["a", "b", None] * 8, pd.ArrowDtype(pa.string())),
    "arrow integer": pd.array([None, *STEPS[1:]], "int64[pyarrow]"),
    "arrow boolean": pd.array([True, False, None] * 8, "bool[pyarrow]"),
    "arrow date": pd.array(DAYS.date, pd.ArrowDtype(pa.date32())),
    "arrow timestamp": pd.array(DAYS, pd.ArrowDtype(pa.timestamp("us"))),
    "arrow dictionary": pd.arrays.ArrowExtensionArray(
        pa.array(["a", "b", None] * 8).dictionary_encode()
    ),
    "dates": DAYS.where(STEPS != 3),
    "dates with a zone": DAYS.tz_localize("Europe/Oslo"),
    "date objects": DAYS.date,
    "durations": DAYS - DAYS[0],
    "months": DAYS.to_period("M"),
    "intervals": pd.cut(STEPS, 3),
    "integer categories": pd.Categorical([5, 7, None] * 8),
    "unsigned": STEPS.astype("uint8"),
    "sparse": pd.arrays.SparseArray(STEPS % 3),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_dtype_works_in_every_method(name):
    data = normal_table(24, "v").assign(x=AWKWARD[name])
    worth = {value: rank for rank, value in enumerate(data["x"].dropna().tolist())}

    def model(d):
        return np.array([-1 if pd.isna(x) else worth.get(x, 0.5) for x in d["x"].tolist()]) * (
            1 + d["v"]
        )

    explainer = Explainer(model, data, model(data) + STEPS)
    results = every_method(explainer, data.iloc[:4])
    results |= {"importance": explainer.model_parts(), "diagnostics": explainer.model_diagnostics()}
    results["support"] = explainer.model_profile(support=True, groups="x")
    for method, result in results.items():
        assert result.plot().data
        assert "x" in set(result.result["variable"]) or method in (
            "break_down_interactions",
            "apc_curve",
        )
    for row in range(4):
        assert prediction(explainer, data.iloc[row]) == pytest.approx(model(data)[row])
    for point in results["partial"].result.query("variable == 'x'").itertuples():
        assert point.estimate == pytest.approx(model(data.assign(x=[point.value] * 24)).mean())


class TestDates:
    DATA = pd.DataFrame({"day": DAYS.tz_localize("Europe/Oslo")})

    @pytest.mark.parametrize(
        "day",
        [
            "2021-04-13",
            "13/04/2021",
            "04/13/2021",
            "13 April 2021",
            datetime.date(2021, 4, 13),
            "2021-04-12T22:00Z",
        ],
    )
    def test_any_plain_spelling_is_the_same_day(self, day):
        assert Explainer(lambda d: d.day.dt.day_of_year, self.DATA).predict({"day": day}) == [103]

    @pytest.mark.parametrize(
        ("day", "message"), [("01/02/2021", "day or the month first"), (5, "holds dates")]
    )
    def test_an_ambiguous_one_is_refused(self, day, message):
        with pytest.raises(ValueError, match=message):
            Explainer(lambda d: d.day.dt.day_of_year, self.DATA).predict({"day": day})


EQUIVALENT = {
    "size": ["Float64", "float64[pyarrow]", object],
    "count": ["Int64", "int8", float, "int64[pyarrow]"],
    "colour": [
        object,
        "string",
        "category",
        pd.CategoricalDtype(["blue", "green", "red", "unused"]),
    ],
    "flag": ["boolean", object],
    "patchy": ["Float64"],
}


@settings(max_examples=12)
@given(
    st.permutations(list(mixed_table())),
    st.fixed_dictionaries({n: st.sampled_from(d) for n, d in EQUIVALENT.items()}),
    st.integers(0, 2),
)
def test_column_order_index_and_equivalent_dtypes_never_change_a_result(columns, dtypes, index):
    clean = mixed_table(30)
    indexes = [np.random.default_rng(0).permutation(30), [f"r{i}" for i in range(30)], [7] * 30]
    messy = clean[columns].astype(dtypes).set_axis(indexes[index])
    results = []
    for data in (clean, messy):
        explainer = Explainer(mixed_model(), data, np.arange(30.0))
        results.append(every_method(explainer, data.iloc[:2]))
        results[-1]["sampled"] = explainer.predict_parts(
            data.iloc[0], "shap", exact=False, max_rounds=1
        )
        results[-1]["importance"] = explainer.model_parts(n_rows=20)
    for method, expected in results[0].items():
        assert_same_numbers(results[1][method], expected)


@pytest.mark.parametrize(
    "names",
    [[0, 1, 2], ["label", "value", "intercept"], ["a:b", "a", "b"], ["variable", "type", "name"]],
)
def test_any_column_names_give_the_same_results(names):
    clean = normal_table(30, "pqr")
    data = clean.set_axis(names, axis=1)
    explainers = [
        Explainer(lambda d, n=n: d[n[0]] * d[n[1]] + d[n[2]], rows)
        for n, rows in (("pqr", clean), (names, data))
    ]
    reference, actual = (
        every_method(e, rows.iloc[0]) for e, rows in zip(explainers, (clean, data), strict=True)
    )
    for method, result in actual.items():
        assert result.plot().data
        if not method.startswith("apc"):
            sums = [
                r.result.select_dtypes("float").abs().sum() for r in (result, reference[method])
            ]
            np.testing.assert_allclose(*sums)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_tables_give_the_same_results(convert):
    X, y = credit()
    X, y = X.dropna().head(300).reset_index(drop=True), y.head(300)
    model = pipeline(LogisticRegression(), X).fit(X, y)
    reference, actual = (
        Explainer(model, X, y),
        Explainer(model, convert(X.assign(Status=y)), "Status"),
    )
    expected = every_method(reference, X.head(2))
    for method, result in every_method(actual, convert(X.head(2))).items():
        assert_same_numbers(result, expected[method])
    assert_same_numbers(actual.model_parts(), reference.model_parts())


FUNCTIONS = {
    "numpy": lambda a: a[:, 0] * a[:, 1],
    "pandas": lambda d: d.loc[:, "a"] * d.loc[:, "b"],
    "polars": lambda d: d.select(pl.col("a") * pl.col("b")),
    "list": lambda d: [a * b for a, b in zip(d["a"], d["b"], strict=True)],
    "column": lambda d: np.asarray(d["a"] * d["b"])[:, None],
}


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("written_for", FUNCTIONS)
def test_a_function_gets_the_container_it_was_written_for(written_for, container):
    data = normal_table(10, "ab")
    assert prediction(
        Explainer(FUNCTIONS[written_for], container(data)), {"b": 3, "a": 2}
    ) == pytest.approx(6)


def test_a_polars_function_sees_its_own_dtypes():
    data = pl.DataFrame(
        {
            "day": DAYS.date.tolist(),
            "n": [None, *range(23)],
            "g": pl.Series(["a", "b"] * 12, dtype=pl.Enum(["b", "a"])),
        }
    )
    seen = []
    Explainer(lambda d: seen.append(d.schema) or np.zeros(len(d)), data).predict_parts(data[1])
    assert all(schema == data.schema for schema in seen)


def test_a_pipeline_with_a_polars_step_gets_polars():
    data = pl.from_pandas(normal_table(10, "ab"))
    step = FunctionTransformer(lambda d: d.with_columns(c=pl.col("a") * pl.col("b")))
    model = make_pipeline(step, LinearRegression()).fit(data, data["a"] * data["b"])
    assert prediction(Explainer(model, data), {"a": 2, "b": 3}) == pytest.approx(6)


@pytest.mark.parametrize("fit_on", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("explain_on", [np.asarray, pd.DataFrame])
def test_arrays_and_frames_mix_without_a_feature_name_warning(fit_on, explain_on):
    data = normal_table(10, "ab")
    explainer = Explainer(LinearRegression().fit(fit_on(data), data.a - data.b), explain_on(data))
    assert prediction(explainer, [5, 3]) == pytest.approx(2)
    assert explainer.variables == (
        ["x0", "x1"] if fit_on is explain_on is np.asarray else ["a", "b"]
    )


@pytest.mark.parametrize("container", [np.array, pd.DataFrame.copy])
def test_a_function_may_change_its_input_and_reuse_its_buffer(container):
    data, buffer = container(normal_table(50, "ab")), np.empty(100_000)
    original = data.copy()

    def careless(rows):
        buffer[: len(rows)] = np.asarray(rows).prod(axis=1)
        rows[:] = 0.0
        return buffer[: len(rows)]

    careful = every_method(Explainer(lambda rows: np.asarray(rows).prod(axis=1), data), [1, 2])
    for method, result in every_method(Explainer(careless, data), [1, 2]).items():
        assert_same_numbers(result, careful[method])
    np.testing.assert_array_equal(data, original)


@pytest.mark.parametrize("library", ["sklearn", "statsmodels", "lightgbm"])
def test_numbers_that_the_model_takes_as_labels_get_no_values_between_them(library):
    data = pd.DataFrame({"zip": np.arange(580) % 58 * 17 + 10_000, "x": np.arange(580.0)})
    y = data.zip % 5
    encode = make_column_transformer((OneHotEncoder(), ["zip"]), remainder="passthrough")
    fit = {
        "sklearn": lambda: make_pipeline(encode, LinearRegression()).fit(data, y),
        "statsmodels": lambda: smf.ols("y ~ C(zip) + x", data.assign(y=y)).fit(),
        "lightgbm": lambda: lightgbm.LGBMRegressor(verbose=-1).fit(
            data, y, categorical_feature=[0]
        ),
    }[library]()
    explainer = Explainer(fit, data)
    assert list(explainer.model_profile(variables="zip").result["value"]) == sorted(set(data.zip))
    assert explainer.predict({"zip": "10017", "x": 1}) == pytest.approx(fit.predict(data)[1])


def test_levels_that_are_not_ascii_are_never_mixed_up_by_xgboost():
    data = pd.DataFrame({"g": pd.Categorical(list("abé") * 40, list("béa"))})
    fit = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True).fit(data, data.g.cat.codes)
    result = Explainer(fit, data, engine="trees").predict_parts(data.iloc[:3]).result
    np.testing.assert_allclose(result["prediction"], fit.predict(data)[:3], rtol=1e-5)
    if Version(xgboost.__version__) < Version("3.4"):
        with pytest.raises(ValueError, match="garbled the levels of 'g'"):
            Explainer(fit, data.astype(object))
    else:
        np.testing.assert_allclose(
            Explainer(fit, data.astype(object)).predict(data), fit.predict(data)
        )


def test_an_xgboost_model_that_stores_no_levels_gets_the_datas_codes():
    data = pd.DataFrame({"g": pd.Categorical([7, 3, 5] * 40, [5, 7, 3])})
    codes = data.g.cat.codes.to_numpy()[:, None]
    options = {"feature_types": ["c"], "feature_names": ["g"], "enable_categorical": True}
    rows = xgboost.DMatrix(codes, codes, **options)
    fit = xgboost.train({}, rows, 5)
    np.testing.assert_allclose(Explainer(fit, data).predict(data), fit.predict(rows))


def test_nested_pipelines_and_passthrough_steps_are_seen_through():
    data = normal_table(20, "ab")
    inner = make_pipeline(FunctionTransformer(np.exp), "passthrough")
    model = make_pipeline("passthrough", inner, LinearRegression()).fit(data, np.exp(data.a))
    explainer = Explainer(model, data[["b", "a"]], engine="linear")
    assert prediction(explainer, {"a": 1, "b": 0}) == pytest.approx(np.e)
