import importlib
import os
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from stand_ins import stand_in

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

# pip does not install OpenMP, which LightGBM takes from the system, as XGBoost does on macOS.
for library in ("lightgbm", "xgboost"):
    try:
        importlib.import_module(library)
    except (OSError, ValueError) as error:  # XGBoost's own error is a ValueError
        reason = f"{library} needs OpenMP (libgomp1 on Debian, libomp on macOS): {error}"
        sys.modules[library] = stand_in(library, reason)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI nothing is optional, so a skip is a failure."""
    report = yield
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip. {report.longrepr[-1]}"
    return report


pytest_make_collect_report = pytest_runtest_makereport


def pytest_configure(config):
    # LightGBM 4.6 makes up names for an array's columns, and then misses them in every array.
    if version("lightgbm").startswith("4.6."):
        missed = "ignore:X does not have valid feature names, but LGBM"
        config.addinivalue_line("filterwarnings", missed)


@pytest.fixture(scope="session")
def reference():
    """The folder of outside results, which lies beside the project."""
    folder = Path(__file__).parents[2] / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("The reference results are not beside this checkout.")
    return folder


@pytest.fixture(autouse=True)
def kernels_always_run(monkeypatch):
    """Without this, small jobs in a fresh install would never reach the tree kernels."""
    monkeypatch.setattr("explainers.engines.trees.loading._work_so_far", float("inf"))
