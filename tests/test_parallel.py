import os
import uuid
from contextlib import ExitStack

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from examples import every_method, normal_table
from model_zoo import case

from explainers import Explainer


@pytest.fixture(autouse=True)
def many_chunks(monkeypatch):
    monkeypatch.setattr("explainers.engines.black_box.CALL_ROWS", 400)


@pytest.mark.parametrize("name", ["other function", "sklearn network", "sklearn forest"])
def test_the_number_of_jobs_changes_no_digit(name):
    own = case(name)
    alone, shared = (
        every_method(Explainer(own.model, own.data[:80], n_jobs=n), own.data[:3]) for n in (1, 3)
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
