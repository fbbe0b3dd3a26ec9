"""Engines that redo only what a change touches give the model's own answers, ties included."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from examples import Counting, assert_same_numbers, normal_table
from hypothesis import given, settings
from hypothesis import strategies as st
from model_zoo import case
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor

from explainers import Explainer
from explainers.engines import Assignment
from explainers.stats.sampler import Request


@pytest.fixture(autouse=True)
def small_jobs_count_as_wide(monkeypatch):
    monkeypatch.setattr("explainers.engines.trees.engine.FEWEST_CELLS_PER_ROW", 0)
    monkeypatch.setattr("explainers.engines.linear.MANY_TERMS", 0)
    monkeypatch.setattr("explainers.engines.black_box.FEWEST_CELLS_IN_PLACE", 0)
    monkeypatch.setattr("explainers.engines.black_box.CHEAP_SECONDS_PER_ROW", np.inf)


def engine_of(explainer):
    return explainer._models[0].engine(Request(None))


def overwritten(frame, assignment):
    rows, values, picks = assignment
    altered = frame.take(rows).reset_index(drop=True)
    return altered.assign(**dict(values.take(picks).reset_index(drop=True).items()))


def random_assignments(frame, rng):
    """Overlapping sets of columns, on any rows and on all rows in order, and on none."""
    assignments = []
    for rows in (
        np.tile(np.arange(len(frame)), 9),
        rng.integers(len(frame), size=500),
        np.arange(0),
        np.tile(np.arange(len(frame)), 8),
        rng.integers(len(frame), size=3),
    ):
        names = rng.choice(frame.columns, rng.integers(1, frame.shape[1] + 1), replace=False)
        values = frame[list(names)].take(rng.integers(len(frame), size=20))
        assignments.append(Assignment(rows, values, rng.integers(20, size=len(rows))))
    return assignments


def with_levels_and_gaps(rng, n_rows=200):
    data = normal_table(n_rows, "abc", rng.integers(1000))
    return data.assign(
        c=data.c.mask(rng.random(n_rows) < 0.2),
        z=rng.integers(-1, 2, n_rows) * 1.0,
        g=pd.Categorical(rng.choice(list("pqrst"), n_rows)),
    )


def fitted(name, rng):
    data = with_levels_and_gaps(rng)
    y = data.a * data.b + data.c.isna() + data.z**2 + data.g.isin(["p", "s"])
    options = {"n_estimators": 8, "min_child_samples": 3, "min_data_per_group": 3, "verbose": -1}
    if name == "booster":
        return Explainer(lightgbm.LGBMRegressor(zero_as_missing=True, **options).fit(data, y), data)
    if name == "booster of classes":
        return Explainer(lightgbm.LGBMClassifier(**options).fit(data, y.rank() // 70), data)
    if name == "forest of classes":
        data = data.drop(columns="g")
        return Explainer(RandomForestClassifier(5).fit(data, y.rank() // 70), data)
    if name == "products":
        data = data.dropna()
        return Explainer(smf.ols("y ~ a * b * g + c + I(z**2)", data.assign(y=y)).fit(), data)
    if name == "logistic":
        data = data[["a", "b", "z"]]
        return Explainer(LogisticRegression().fit(data, y.rank() // 70), data)
    if name == "function":
        data = data.assign(
            text=pd.Series(rng.choice(["u", "v", None], len(data)), dtype=object),
            day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(9, size=len(data)), "D"),
            count=rng.integers(5, size=len(data)),
        )
        return Explainer(
            lambda d: d.a * d.day.dt.day + d.c.isna() * d["count"] + (d.text == "u") * (d.g == "p"),
            data,
        )
    example = case(name)
    return Explainer(example.model, example.data, **example.keywords)


MODELS = {
    "booster": "trees",
    "booster of classes": "trees",
    "forest of classes": "trees",
    "lightgbm native with exposure": "trees",
    "products": "linear",
    "logistic": "linear",
    "function": "black_box",
}


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=3)
@given(st.integers(0, 10_000))
def test_assignments_and_sweeps_are_the_models_predictions_of_the_whole_rows(name, seed):
    rng = np.random.default_rng(seed)
    explainer = fitted(name, rng)
    engine, predict = engine_of(explainer), explainer._models[0].predictor.predict
    assert explainer._models[0].choice().name == MODELS[name]
    frame, keep = engine.sample.frame, np.array([2, 7])
    assignments = random_assignments(frame, rng)
    for asked, answer in zip(assignments, engine.assign(assignments), strict=True):
        assert answer.shape == (len(asked.rows), engine.n_outputs)
        if len(answer):
            np.testing.assert_allclose(answer, predict(overwritten(frame, asked)), 1e-6, 1e-9)
    grids = [asked.values for asked in assignments[:2]]
    for grid, (mean, curves) in zip(grids, engine.sweep(grids, keep), strict=True):
        picks, rows = np.divmod(np.arange(len(grid) * len(frame)), len(frame))
        whole = predict(overwritten(frame, (rows, grid, picks))).reshape(len(grid), len(frame), -1)
        np.testing.assert_allclose(mean, engine.sample.weights @ whole, 1e-6, 1e-9)
        np.testing.assert_allclose(curves, whole[:, keep], 1e-6, 1e-9)


@pytest.mark.parametrize("model", [LinearRegression(), DecisionTreeRegressor(random_state=0)])
def test_rows_that_become_equal_get_equal_predictions_to_the_last_digit(model):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.choice([0.1, 0.7, 3.3], size=(600, 4)), columns=list("abcd"))
    engine = engine_of(Explainer(model.fit(data, data @ rng.normal(size=4) ** 3), data))
    asked = Assignment(np.arange(600), data[["b"]], rng.permutation(600))
    rows = overwritten(data, asked).assign(answer=engine.assign([asked])[0][:, 0])
    assert (rows.groupby(list("abcd"))["answer"].nunique() == 1).all()


def test_taking_a_huge_value_out_of_a_row_leaves_no_trace_of_it():
    data = normal_table(50, "ab")
    model = LinearRegression().fit(data, data.a / 3 + data.b)
    data.loc[0, "a"] = 1e15
    asked = Assignment(np.array([0]), data[["a"]], np.array([1]))
    (answer,) = engine_of(Explainer(model, data, engine="linear")).assign([asked])
    assert answer[0, 0] == pytest.approx(data.a[1] / 3 + data.b[0], abs=1e-12)


@pytest.mark.parametrize("model", [Lasso(0.2), lightgbm.LGBMRegressor(verbose=-1)])
def test_a_variable_that_the_model_never_reads_has_an_importance_of_exactly_zero(model):
    data = normal_table(300, "abcdefg")
    y = data.iloc[:, :6].sum(axis=1)
    table = Explainer(model.fit(data.assign(g=0.0), y), data, y).model_parts().result
    assert table.set_index("variable").loc["g", ["importance", "std_error"]].tolist() == [0, 0]


def test_a_table_with_the_samples_length_but_other_values_is_not_taken_for_its_own():
    data = pd.DataFrame({"a": [0.0, 1.0], "b": pd.Series([None, "u"], dtype=object)})
    model = lambda d: np.signbit(d.a) + 2.0 * np.array([x is None for x in d.b])  # noqa: E731
    engine, rows = engine_of(Explainer(model, data)), np.arange(2)
    other = pd.DataFrame({"a": [-0.0, 1.0], "b": pd.Series([np.nan, "u"], dtype=object)})
    answers = [engine.assign([Assignment(rows, other[[name]], rows)])[0][0, 0] for name in "ab"]
    assert answers == [3, 0]


class TestCheapBlackBox:
    DATA = normal_table(300, [f"x{i}" for i in range(20)])

    @staticmethod
    def plain(rows):
        cells = np.asarray(rows)
        return cells[:, 0] * cells[:, 1] + np.sin(cells).sum(axis=1)

    def results(self, function, data):
        explainer = Explainer(function, data, self.plain(data) + 1)
        return [
            explainer.predict_parts(data[:1]),
            explainer.model_parts(),
            explainer.model_profile("accumulated"),
            explainer.model_profile(grid_points=5),
        ]

    def assert_is_served(self, function, container, monkeypatch):
        data = self.DATA.copy() if container == "frame" else self.DATA.to_numpy(copy=True)
        results = self.results(function, data)
        assert np.array_equal(data, self.DATA)
        monkeypatch.setattr("explainers.engines.black_box.FEWEST_CELLS_IN_PLACE", np.inf)
        for result, expected in zip(results, self.results(self.plain, data), strict=True):
            assert_same_numbers(result, expected)

    def test_every_call_gets_the_same_copy_of_the_rows(self, monkeypatch):
        places = []

        def function(rows):
            places.append(rows["x0"].to_numpy().ctypes.data)
            return self.plain(rows)

        explainer = Explainer(function, self.DATA, self.DATA.x0)
        monkeypatch.setattr("explainers.engines.black_box.predict_distinct", None)
        explainer.model_parts(n_repeats=20)
        assert len(set(places[-5:])) == 1

    @pytest.mark.parametrize("container", ["frame", "array"])
    @pytest.mark.parametrize("how", ["always", "signs", "now and then", "and then fails"])
    def test_a_model_may_write_to_its_input(self, how, container, monkeypatch):
        calls = []

        def function(rows):
            cells = np.asarray(rows)
            if how == "and then fails" and np.isinf(cells).any():
                raise ValueError("infinite input")
            answer, cells.flags.writeable = self.plain(rows), True
            calls.append(None)
            if how == "always":
                cells[:] = 7
            elif how == "signs":
                cells *= -1
            elif len(calls) % 7 == 0:
                cells[0, len(calls) % 20] = 99 if how == "now and then" else np.inf
            return answer

        self.assert_is_served(function, container, monkeypatch)

    def test_a_model_may_drop_and_replace_the_columns_of_its_input(self, monkeypatch):
        def function(rows):
            answer = self.plain(rows)
            rows["x1"] = 0.0
            del rows["x0"]
            return answer

        self.assert_is_served(function, "frame", monkeypatch)

    @pytest.mark.parametrize("container", ["frame", "array"])
    @pytest.mark.parametrize("part", [lambda rows: rows, lambda rows: np.asarray(rows)[:, 3]])
    def test_what_a_model_keeps_of_its_input_stays_as_it_was(self, part, container, monkeypatch):
        kept = []

        def function(rows):
            kept.append((part(rows), np.array(part(rows))))
            return self.plain(rows)

        self.assert_is_served(function, container, monkeypatch)
        assert all(np.array_equal(*both) for both in kept)

    def test_a_costly_model_gets_each_distinct_row_once(self, monkeypatch):
        monkeypatch.setattr("explainers.engines.black_box.CHEAP_SECONDS_PER_ROW", -1)
        model = Counting(self.plain)
        Explainer(model, self.DATA.iloc[[0, 1] * 150]).model_profile(variables=list(self.DATA)[:9])
        assert model.sizes[-1] == 2 + 9 * 2


def test_levels_are_stepped_through_in_the_same_order_with_more_columns_than_rows():
    rng = np.random.default_rng(0)
    level = rng.permutation(np.arange(30) % 5)
    data = pd.DataFrame({"g": np.array(list("caebd"))[level], "x": level + rng.random(30) / 9})
    wide = data.join(pd.DataFrame({f"copy {i}": data.x for i in range(40)}))
    narrow_profile, wide_profile = (
        Explainer(lambda d: d.x**2 * d.g.map(ord), rows).model_profile("accumulated", variables="g")
        for rows in (data, wide)
    )
    steps = [
        (data.x[(level == at) | (level == at + 1)] ** 2).mean() * (ord(second) - ord(first))
        for at, (first, second) in enumerate(["ca", "ae", "eb", "bd"])
    ]
    for profile in (narrow_profile, wide_profile):
        curve = profile.result.set_index("value")["estimate"][list("caebd")]
        np.testing.assert_allclose(np.diff(curve), steps)
