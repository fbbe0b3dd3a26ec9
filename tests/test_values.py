"""Values reach the model as the user gave them, and typed text is read only where it is certain."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from examples import by_variable, every_method, normal_table
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from explainers import Explainer

FLOATS = st.floats(-1e100, 1e100) | st.just(float("nan"))
TEXT = st.text("aAé 0", max_size=3)
MOMENTS = st.datetimes() | st.just(datetime.datetime(9999, 12, 31))
ARROW = {
    "float64": (pa.float64(), FLOATS),
    "float32": (pa.float32(), st.floats(width=32)),
    "int64": (pa.int64(), st.integers(-(2**63), 2**63 - 1) | st.just(2**53 + 1)),
    "uint64": (pa.uint64(), st.integers(0, 2**64 - 1)),
    "uint8": (pa.uint8(), st.integers(0, 255)),
    "bool": (pa.bool_(), st.booleans()),
    "text": (pa.large_string(), TEXT),
    "bytes": (pa.large_binary(), st.binary(max_size=2)),
    "category": (pa.dictionary(pa.int32(), pa.string()), TEXT),
    "decimal": (pa.decimal128(30, 4), st.decimals(-(10**20), 10**20, places=4)),
    "date": (pa.date32(), st.dates()),
    "moment": (pa.timestamp("us"), MOMENTS),
    "zoned": (
        pa.timestamp("ns", "Europe/Oslo"),
        st.integers(0, 2 * 10**18),
    ),
    "duration": (pa.duration("us"), st.integers(-(10**15), 10**15)),
    "time": (pa.time64("ns"), st.times()),
    "list": (pa.large_list(pa.int64()), st.lists(st.none() | st.integers(0, 2**62), max_size=2)),
    "record": (pa.struct({"p": pa.int8()}), st.fixed_dictionaries({"p": st.integers(0, 3)})),
}
CONTAINERS = {
    "arrow": lambda table: table,
    "polars": pl.from_arrow,
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas": lambda table: table.to_pandas(),
    "objects": lambda table: pd.DataFrame(table.to_pydict(), dtype=object),
}


def cells(table, name):
    """Each cell in a form that tells null from NaN, and 1 from 1.0."""
    column = table[name]
    if isinstance(column, pl.Series):
        column = column.to_arrow()
    return [repr(x) for x in (column.tolist() if isinstance(column, pd.Series) else column)]


def dtype_of(table, name):
    return str(table[name].type if isinstance(table, pa.Table) else table[name].dtype)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", ARROW)
@settings(max_examples=5)
@given(st.data())
def test_a_frame_of_any_dtype_reaches_the_model_unchanged(container, name, drawn):
    kind, values = ARROW[name]
    column = drawn.draw(st.lists(values, min_size=2, max_size=5))
    column += [None] * drawn.draw(st.integers(0, 1))
    rows = np.arange(len(column))
    data = CONTAINERS[container](pa.table({"row": rows, "x": pa.array(column, kind)}))
    original, calls = cells(data, "x"), []

    def model(frame):
        calls.append((np.asarray(frame["row"]).tolist(), cells(frame, "x"), dtype_of(frame, "x")))
        return np.asarray(frame["row"], dtype=float)

    explainer = Explainer(model, data)
    explainer.predict(data)
    explainer.model_profile(variables="row", grid={"row": [99]})
    assert all(
        cell == original[row]
        for numbers, seen, _ in calls[:-1]
        for row, cell in zip(numbers, seen, strict=True)
    )
    assert set(calls[-1][1]) == set(original)
    explainer.predict_parts(data[:2], "shap")
    explainer.model_profile("apc")
    assert {cell for _, seen, _ in calls for cell in seen} == set(original)
    assert {dtype for *_, dtype in calls} == {dtype_of(data, "x")}


class TestPolars:
    def test_a_function_tells_nan_from_null_also_where_they_are_typed(self):
        data = pl.DataFrame({"x": [1.0, None, float("nan"), 2.0]})
        explainer = Explainer(lambda d: d["x"].fill_nan(10).fill_null(20), data)
        assert list(explainer.predict(data)) == [1, 20, 10, 2]
        assert list(explainer.predict({"x": [None, float("nan")]})) == [20, 10]
        assert explainer.predict_parts(data[0]).result["baseline"][0] == 33 / 4

    @pytest.mark.parametrize("other", [None, 2.5, 2**63])
    def test_a_large_integer_stays_odd_beside_any_other_value(self, other):
        data = pd.DataFrame({"n": [2**53 + 1, 2**53 + 3]})
        explainer = Explainer(lambda d: [0 if pd.isna(n) else int(n) % 2 for n in d["n"]], data)
        assert explainer.predict({"n": [2**53 + 1, other]})[0] == 1
        assert explainer.predict_parts({"n": other}).result["baseline"][0] == 1

    @pytest.mark.parametrize("typed", [300, -1, 2.5])
    def test_a_value_that_the_dtype_cannot_hold_widens_it(self, typed):
        data = pl.DataFrame({"n": pl.Series([1, None, 3], dtype=pl.UInt8)})
        result = Explainer(lambda d: d["n"].fill_null(0), data).predict_parts({"n": typed}).result
        assert (result["baseline"][0], result["prediction"][0]) == pytest.approx((4 / 3, typed))


def test_polars_objects_survive_and_what_arrow_cannot_hold_is_refused():
    cells = [frozenset("a"), frozenset("ab")]
    data = pl.DataFrame({"x": pl.Series(cells, dtype=pl.Object), "t": [datetime.time(1)] * 2})
    explainer = Explainer(lambda d: [len(cell) for cell in d["x"]], data)
    assert explainer.predict_parts(data[1]).result["baseline"][0] == 1.5
    with pytest.raises(ValueError, match="Column 't' got 'noon'"):
        explainer.predict({"x": cells[0], "t": "noon"})
    with pytest.raises(TypeError, match="128-bit integers in 'n'"):
        Explainer(lambda d: d["n"], pl.DataFrame({"n": pl.Series([1], dtype=pl.Int128)}))


@pytest.mark.parametrize(
    ("model", "engine"), [(SVR(), "encoded"), (DecisionTreeRegressor(), "trees")]
)
def test_no_engine_rounds_a_value_to_a_polars_dtype(model, engine):
    prices = pl.Series([Decimal(i) / 10 for i in range(24)], dtype=pl.Decimal(10, 1))
    data = pl.DataFrame({"price": prices, "flag": np.arange(24) % 2 == 0})
    explainer = Explainer(model.fit(data, np.sin(np.arange(24))), data, engine=engine)
    table = explainer.predict_profile(data[0], variables="price", grid={"price": [1.04]}).result
    expected = model.predict(pl.DataFrame({"price": [0.0, 1.04], "flag": True}))
    np.testing.assert_allclose(table["estimate"], expected)


@pytest.mark.parametrize("container", ["arrow", "polars", "pandas on arrow", "objects"])
def test_decimals_are_numbers(container):
    prices = [Decimal(i) / 100 for i in range(1000, 1200)]
    data = CONTAINERS[container](pa.table({"price": pa.array(prices, pa.decimal128(6, 2))}))
    explainer = Explainer(lambda d: [float(3 * x) for x in pa.array(d["price"]).to_pylist()], data)
    assert by_variable(explainer.model_profile("apc"), "apc") == pytest.approx({"price": 3})
    profile = explainer.model_profile()
    np.testing.assert_allclose(profile.result["estimate"], 3 * profile.result["value"])
    assert profile.plot().data
    assert explainer.predict({"price": "10.555"}) == pytest.approx(31.665)


STEPS = np.arange(24)
ODD = {
    "far dates": pd.Series(
        np.array([*np.datetime64("2020-01-01") + STEPS[1:], "9999-12-31"], "M8[s]")
    ),
    "far date objects": [datetime.date(2020, 1, 1 + i) for i in range(23)] + [datetime.date.max],
    "the last nanosecond": pd.Series(
        [*pd.date_range("1900", periods=23, unit="ns"), pd.Timestamp.max]
    ),
    "microseconds": pd.to_timedelta(STEPS, "us"),
    "nanoseconds apart": pd.Timestamp("2024-01-01") + pd.to_timedelta(STEPS, "ns"),
    "ids": 2**60 + STEPS,
    "ids far apart": np.append(2**63 + STEPS[1:].astype("uint64"), np.uint64(5)),
    "tuples": [(i % 3, "a" if i % 2 else None) for i in STEPS.tolist()],
    "tuple categories": pd.Series([(i % 3, i % 2) for i in STEPS.tolist()]).astype("category"),
    "lists": [["a"] * (i % 4) for i in STEPS],
    "vectors": list(np.random.default_rng(0).normal(size=(6, 3))[STEPS % 6]),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_values_are_profiled_at_the_datas_own(name):
    data = normal_table(24, "v").assign(x=ODD[name])
    worth = {repr(value): rank for rank, value in enumerate(data["x"].tolist())}

    def model(d):
        return np.array([worth.get(repr(x), -1) for x in d["x"].tolist()]) + d["v"]

    explainer = Explainer(model, data, model(data))
    results = every_method(explainer, data.iloc[:2])
    results |= {"importance": explainer.model_parts(), "diagnostics": explainer.model_diagnostics()}
    for result in results.values():
        assert result.plot().data
        assert "<table" in result._repr_html_()
    estimates = explainer.model_profile(variables="x").result["estimate"] - data["v"].mean()
    assert sorted(estimates.round(6)) == sorted(worth.values())
    for row in (data.iloc[[23]], {"v": data["v"][23], "x": data["x"][23]}):
        assert explainer.predict(row) == pytest.approx(model(data)[23])


def test_an_integer_that_a_series_rounded_is_restored_or_refused():
    for step in (10**6, 1):
        data = pd.DataFrame({"v": 0.5, "id": 2**60 + 1 + step * STEPS})
        explainer = Explainer(lambda d: d["id"] % 2, data)
        if step > 1:
            assert explainer.predict(data.iloc[3]) == [1]
        else:
            with pytest.raises(ValueError, match=r"any of 24 of its integers.*data\.iloc\[\[0"):
                explainer.predict(data.iloc[3])


TYPED = pd.DataFrame(
    {
        "day": pd.date_range("2021-01-01", periods=4, unit="us"),
        "zoned": pd.date_range("2021-01-01", periods=4, tz="Europe/Oslo", unit="ns"),
        "wait": pd.to_timedelta(np.arange(4), "D").as_unit("ns"),
        "id": np.arange(4),
        "flag": [True, False] * 2,
        "grade": pd.Categorical([1, 2] * 2),
        "month": pd.period_range("2021-01", periods=4, freq="M"),
        "band": pd.cut(np.arange(4), [-1, 1, 3]),
    }
)


def as_read(column, text):
    seen = []
    explainer = Explainer(lambda d: seen.append(d[column]) or np.zeros(len(d)), TYPED[[column]])
    explainer.predict({column: text})
    return seen[-1].iloc[0]


@pytest.mark.parametrize(
    ("column", "text", "meant"),
    [
        ("day", "13/04/2021", pd.Timestamp(2021, 4, 13)),
        ("day", "2021-04-03", pd.Timestamp(2021, 4, 3)),
        ("day", "2021/04/03 10:30", pd.Timestamp(2021, 4, 3, 10, 30)),
        ("day", "20210403", pd.Timestamp(2021, 4, 3)),
        ("day", "Sat 3 April 2021", pd.Timestamp(2021, 4, 3)),
        ("day", "April 3rd, 2021", pd.Timestamp(2021, 4, 3)),
        ("day", "05.05.2021", pd.Timestamp(2021, 5, 5)),
        ("day", "9999-12-31", pd.Timestamp("9999-12-31")),
        ("zoned", "2021-04-13 10:00 +02:00", pd.Timestamp("2021-04-13 08:00Z")),
        ("zoned", "2021-04-13 10:00 UTC", pd.Timestamp("2021-04-13 10:00Z")),
        ("zoned", "2021-04-13T10:00:00.123456789Z", pd.Timestamp("2021-04-13 10:00:00.123456789Z")),
        ("wait", "1.5 days", pd.Timedelta(hours=36)),
        ("wait", "PT1.5H", pd.Timedelta(minutes=90)),
        ("day", "3-Apr-2021 1:30 pm", pd.Timestamp(2021, 4, 3, 13, 30)),
        ("wait", "1 day, 2:00:00", pd.Timedelta(hours=26)),
        ("id", "1152921504606846977", 2**60 + 1),
        ("id", "1152921504606846977.0", 2**60 + 1),
        ("id", "1e3", 1000),
        *(("flag", text, True) for text in ("yes", "1", "TRUE", " y", "1.0")),
        *(("flag", text, False) for text in ("no", "0", "false")),
        *(("grade", text, 2) for text in ("2.0", "2.00", "02")),
        ("month", "2021-02-13", pd.Period("2021-02")),
        ("band", "2.5", pd.Interval(1, 3)),
    ],
)
def test_text_with_one_meaning_is_read_as_meant(column, text, meant):
    parsed = as_read(column, text)
    assert (parsed.item() if isinstance(parsed, np.generic) else parsed) == meant


@pytest.mark.parametrize(
    ("column", "text"),
    [
        *(("day", text) for text in ("21-04-13", "Mon 01/02/2021", "01 02 2021", "10:30", "2021")),
        *(("day", text) for text in ("April", "April 2021", "13 April", "13/04/68", "today")),
        ("day", "Mon 13/04/2021"),
        ("day", "2021-02-30"),
        *(
            ("zoned", f"2021-04-13 10:00 {zone}")
            for zone in ("GMT+2", "UTC-5", "UT+2", "CET+1", "EST", "CET")
        ),
        *(("zoned", text) for text in ("2021-03-28 02:30", "2021-10-31 02:30", "9999-12-31")),
        *(
            ("wait", text)
            for text in (
                "1,5 days",
                "1 5 days",
                "1-2 days",
                "1.5.2 days",
                "3 months",
                "P1M",
                "1:30",
                "5",
            )
        ),
        *(("id", text) for text in ("1,5", "1 000", "0x10", "sNaN")),
        *(("flag", text) for text in ("maybe", "2")),
        ("month", "01/02/2021"),
    ],
)
def test_any_other_is_refused_under_its_columns_name(column, text):
    with pytest.raises(ValueError, match=f"^Column '{column}' got"):
        as_read(column, text)
