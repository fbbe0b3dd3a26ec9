import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Test workers already fill the cores, and OpenMP threads that outnumber them spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=20,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference():
    """The folder of outside results, which lies beside the project."""
    folder = Path(__file__).parents[2] / "shared" / "reference"
    if not folder.is_dir():
        if os.environ.get("CI"):
            pytest.fail("The reference results are required in CI.")
        pytest.skip("The reference results are not beside this checkout.")
    return folder


@pytest.fixture(autouse=True)
def kernels_always_run(monkeypatch):
    """Without this, small jobs in a fresh install would never reach the tree kernels."""
    monkeypatch.setattr("explainers.engines.trees.loading._work_so_far", float("inf"))
