import decimal
import os
import threading
import time
import uuid
from contextlib import ExitStack
from functools import partial

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.formula.api as smf
from distributed import Client, LocalCluster
from examples import every_method, normal_table
from model_zoo import case
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from explainers import Explainer
from explainers.engines import parallel


@pytest.fixture(autouse=True)
def many_chunks(monkeypatch):
    monkeypatch.setattr("explainers.engines.black_box.CALL_ROWS", 400)


@pytest.mark.parametrize("name", ["other function", "sklearn network", "sklearn forest"])
def test_the_number_of_jobs_changes_no_digit(name):
    example = case(name)
    alone, shared = (
        every_method(Explainer(example.model, example.data[:80], n_jobs=n), example.data[:3])
        for n in (1, 3)
    )
    for method, result in shared.items():
        pd.testing.assert_frame_equal(result.result, alone[method].result, check_exact=True)


def traced_model(folder):
    """A model that leaves a file for each process that unpacks it, and for each call."""

    class Traced:
        def __init__(self):
            self.slope = 2

        def __setstate__(self, state):
            vars(self).update(state)
            (folder / f"unpacked-{os.getpid()}-{uuid.uuid4().hex}").touch()

        def __call__(self, d):
            (folder / f"called-{os.getpid()}").touch()
            return np.sin(self.slope * d.a * d.b) + d.c

    return Traced()


@pytest.mark.parametrize("backend", ["dask", "loky"])
def test_a_cluster_gives_equal_numbers_and_gets_the_model_once_per_worker(backend, tmp_path):
    data = normal_table(200, "abc")
    explainer = Explainer(traced_model(tmp_path), data)
    expected = explainer.predict_parts(data.iloc[:8], "break_down_interactions").result
    with ExitStack() as stack:
        if backend == "dask":
            cluster = LocalCluster(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
            )
            stack.enter_context(Client(stack.enter_context(cluster)))
        stack.enter_context(
            joblib.parallel_config(backend, n_jobs=None if backend == "dask" else 2)
        )
        result = explainer.predict_parts(data.iloc[:8], "break_down_interactions").result
    pd.testing.assert_frame_equal(result, expected, check_exact=True)
    unpacked = [path.name.split("-")[1] for path in tmp_path.glob("unpacked-*")]
    workers = {path.name.split("-")[1] for path in tmp_path.glob("called-*")} - {str(os.getpid())}
    assert workers
    assert sorted(unpacked) == sorted(workers)


def twice(x):
    return 2 * x


def in_workers(backend, call):
    with joblib.parallel_config(backend, n_jobs=2):
        return call()


@pytest.mark.parametrize("formula", ["y ~ center(a) * b", "y ~ twice(a) + bs(b, df=4)"])
def test_a_formula_gives_workers_the_fit_and_not_its_edited_frame(formula):
    data = normal_table(300, "aby")
    frame = data.copy()
    fit = smf.ols(formula, frame).fit()
    frame["a"] += 5
    frame["b"] *= 2
    for explainer in (
        Explainer(fit, data, engine="black_box"),
        Explainer(fit, data[["a", "b"]], predict_function=lambda model, rows: model.predict(rows)),
    ):
        expected = explainer.model_profile(grid_points=5).result
        result = in_workers("loky", partial(explainer.model_profile, grid_points=5)).result
        pd.testing.assert_frame_equal(result, expected, check_exact=True)
    sent = cloudpickle.loads(cloudpickle.dumps(Explainer(fit, data)))
    np.testing.assert_allclose(sent.predict(data), fit.predict())


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_have_the_callers_settings(backend):
    data = normal_table(300, "ab")

    def model(d):
        assert np.geterr()["divide"] == "ignore"
        assert decimal.getcontext().prec == 5
        assert not pd.get_option("compute.use_numexpr")
        return pipeline.predict(d)

    with ExitStack() as stack:
        stack.enter_context(sklearn.config_context(transform_output="pandas"))
        stack.enter_context(np.errstate(divide="ignore"))
        stack.enter_context(decimal.localcontext(prec=5))
        stack.enter_context(pd.option_context("compute.use_numexpr", False))
        by_name = make_column_transformer(("passthrough", ["a"]))
        pipeline = make_pipeline(StandardScaler(), by_name, LinearRegression()).fit(data, data.a)
        explainer = Explainer(model, data)
        expected = explainer.model_profile(grid_points=5).result
        result = in_workers(backend, partial(explainer.model_profile, grid_points=5)).result
    pd.testing.assert_frame_equal(result, expected, check_exact=True)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_a_function_may_edit_its_input_in_another_process(container, monkeypatch, tmp_path):
    monkeypatch.setattr("explainers.engines.black_box.CALL_ROWS", 40_000)
    data = container(normal_table(1000, "abcdef"))

    def model(rows):
        (tmp_path / str(os.getpid())).touch()
        rows *= 2
        return np.asarray(rows)[:, 0]

    table = in_workers("loky", Explainer(model, data).model_profile).result[:51]
    np.testing.assert_allclose(table["estimate"], 2 * table["value"].astype(float), atol=1e-12)
    assert len(list(tmp_path.iterdir())) > 1


def test_the_kernels_keep_to_joblibs_limits():
    def threads_of_the_kernels(_=None):
        return len(
            set(parallel.on_threads(lambda _: time.sleep(0.05) or threading.get_ident(), range(8)))
        )

    assert threads_of_the_kernels() == min(8, joblib.cpu_count())
    for limit in ({"n_jobs": 1}, {"backend": "sequential"}):
        with joblib.parallel_config(**limit):
            assert threads_of_the_kernels() == 1
    with joblib.parallel_config(n_jobs=3):
        assert threads_of_the_kernels() == 3
    for backend in ("threading", "loky"):
        tasks = map(joblib.delayed(threads_of_the_kernels), range(2))
        assert joblib.Parallel(2, backend)(tasks) == [1, 1]
