"""On a machine that lacks something, only the tests that need it skip, and in CI they fail."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import lightgbm
import pytest
from browser import chromium

@pytest.mark.parametrize("model", [lightgbm.LGBMRegressor(), [1]], ids=["booster", "list"])
def test_model(model):
    assert model.count(1)

def test_training():
    lightgbm.train({})

def test_page():
    with chromium():
        pass
"""


@pytest.mark.parametrize(("ci", "outcome"), [("", "SKIPPED"), ("true", "FAILED")])
def test_what_is_missing_is_named_and_costs_only_its_own_tests(ci, outcome, tmp_path):
    for name in ("conftest.py", "stand_ins.py", "browser.py"):
        shutil.copy(Path(__file__).with_name(name), tmp_path)
    (tmp_path / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open')")
    (tmp_path / "xgboost.py").write_text("raise ValueError('libxgboost could not be loaded')")
    (tmp_path / "test_some.py").write_text(TESTS)
    own = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    command = [sys.executable, "-m", "pytest", "-v", "-rs"]
    environment = own | {"PATH": str(tmp_path), "CI": ci}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert dict(re.findall(r"::test_(\S+) ([A-Z]+)", run.stdout)) == {
        "model[booster]": outcome,
        "model[list]": "PASSED",
        "training": outcome,
        "page": outcome,
    }
    assert "lightgbm needs OpenMP" in run.stdout
    assert "Chromium is not on PATH" in run.stdout
    assert run.returncode == bool(ci)
