"""Import, construction and one break-down in a new process, which holds only the model so far."""

import compileall
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import dalex
import explainers_adapters
from contests import INTERACTIONS, agree
from workloads import workload

import explainers

KINDS = ("xgboost", "lightgbm", "forest", "linear", "network")
SCRIPT = """
import pickle, sys, time, warnings
warnings.simplefilter("ignore")
path, package, kind = sys.argv[1:]
model, X = pickle.load(open(path, "rb"))
start = time.perf_counter()
options = {"verbose": False} if package == "dalex" else {}
explainer = __import__(package).Explainer(model, X, **options)
steps = explainer.predict_parts(X.iloc[[0]], type=kind).result
print(time.perf_counter() - start, steps["cumulative"].iloc[-1])
"""


def in_new_process(*arguments):
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT, *arguments], capture_output=True, check=True
    )
    return tuple(map(float, run.stdout.split()))


def race(path, kind, repeats):
    """Return the median time of each package; they take turns, and must reach one prediction."""
    runs = [
        [in_new_process(path, p, kind) for p in ("explainers", "dalex")] for _ in range(repeats)
    ]
    agree(*(prediction for _, prediction in runs[0]))
    return [median(spent for spent, _ in own) for own in zip(*runs, strict=True)]


def figures():
    # pip compiles what it installs, but not an editable install.
    for package in (explainers, explainers_adapters, dalex):
        compileall.compile_dir(package.__path__[0], quiet=1)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        paths = {kind: Path(folder, kind) for kind in KINDS}
        for kind, path in paths.items():
            work = workload("credit", kind)
            path.write_bytes(pickle.dumps((work.model, work.X)))
        for job, kind, repeats in (("a", "break_down", 5), ("an interaction", INTERACTIONS, 1)):
            times = {name: race(path, kind, repeats) for name, path in paths.items()}
            measured = (f"{name} {t / own:.1f}x ({own:.2f} s)" for name, (own, t) in times.items())
            rows.append(
                {
                    "job": f"new process: import, construction and {job} break-down, against dalex",
                    "measured": ", ".join(measured),
                    "target": "1.2x",
                }
            )
    return rows
