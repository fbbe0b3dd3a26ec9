"""The time of the default report against that of the release, and how it grows.

python benchmarks/report_contest.py           the figure for docs/speed.md
python benchmarks/report_contest.py others    another pair of models, and 200 columns
python benchmarks/report_contest.py growth    ten times the rows, columns, levels and observations

The release comes from the repository's history. Each side runs in a process of its own, on the
same fitted models, and first writes a report that is not timed, which compiles its kernels.
"""

import os
import pickle
import subprocess
import sys
import tarfile
import tomllib
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from workloads import in_pipeline, print_table, seconds, workload

import explainers

RELEASE = "ecf2766"
SECTIONS = ("accuracy", "importance", "inputs", "related-inputs", "interactions", "observations")


def compared(models, X, y):
    own = {name: explainers.Explainer(m, X, y, progress=False) for name, m in models.items()}
    return explainers.compare(own)


def time_here(folder, warm_rows):
    """Time the report on the models in a folder, with whichever version this process imports."""
    models, X, y = pickle.loads((folder / "models").read_bytes())
    page, few = folder / "report.html", {"variables": list(X)[:3]} if warm_rows else {}
    compared(models, X[:warm_rows], y[:warm_rows]).report(page, **few)
    source = compared(models, X, y)
    spent, _ = seconds(lambda: source.report(page))
    scores = source.model_performance().result.query("metric == 'rmse'")["value"].tolist()
    (folder / "answer").write_bytes(pickle.dumps((spent, scores, explainers.__file__)))


def unpack_release(folder):
    root = Path(__file__).parents[1]
    archive = subprocess.run(["git", "archive", RELEASE], cwd=root, capture_output=True, check=True)
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    (folder / "adapters").rename(folder / "explainers_adapters")
    # The release must find its own adapters, and not those that are installed.
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    lines = [f"{k} = {v}" for k, v in project["entry-points"]["explainers.adapters"].items()]
    (record := folder / "explainers-0.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: explainers\nVersion: 0\n")
    (record / "entry_points.txt").write_text("\n".join(["[explainers.adapters]", *lines]))


def contest(job, models, X, y, target=""):
    def run(folder, warm_rows, **environment):
        command = [sys.executable, __file__, "time", str(folder), warm_rows]
        subprocess.run(command, env=os.environ | environment, check=True)
        return pickle.loads((folder / "answer").read_bytes())

    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "models").write_bytes(pickle.dumps((models, X, y)))
        unpack_release(folder / "release")
        before, their_scores, origin = run(folder, "100", PYTHONPATH=str(folder / "release"))
        # On few rows, today's code would not load its kernels at all.
        now, scores, _ = run(folder, "0")
        page = (folder / "report.html").read_text(encoding="utf-8")
        assert Path(origin).is_relative_to(folder), origin
    np.testing.assert_allclose(scores, their_scores, rtol=1e-5)
    assert not (lacking := [name for name in SECTIONS if f'id="{name}"' not in page]), lacking
    measured = f"{now:.1f} s, {now / before:.2f} of the release's {before:.1f} s"
    return {"job": job, "measured": measured, "target": target}


def on_ames(*kinds):
    works = {kind: workload("ames", kind) for kind in kinds}
    return {kind: work.model for kind, work in works.items()}, works[kinds[0]].X, works[kinds[0]].y


def simulated(n_rows=2000, n_columns=20, n_levels=10):
    """Fit a booster and a linear model to a chain of correlated numbers and one factor."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, n_columns - 1))
    for at in range(1, n_columns - 1):
        values[:, at] = 0.9 * values[:, at - 1] + np.sqrt(0.19) * values[:, at]
    X, town = pd.DataFrame(values).add_prefix("x"), rng.integers(n_levels, size=n_rows)
    X["town"] = pd.Categorical(town).rename_categories("town {}".format)
    y = X.x0 + X.x5 * X.x10 + np.sin(town) + rng.normal(size=n_rows)
    booster = HistGradientBoostingRegressor(max_iter=50, max_bins=127, max_depth=3, random_state=0)
    return {"booster": booster.fit(X, y), "linear": in_pipeline(Ridge(), X).fit(X, y)}, X, y


def figures():
    job = "the default report of a forest and a linear model on ames"
    return [contest(job, *on_ames("forest", "linear"), target="a quarter")]


def others():
    return [
        contest("LightGBM and XGBoost on ames", *on_ames("lightgbm", "xgboost")),
        contest("a booster and a linear model on 200 columns", *simulated(n_columns=200)),
    ]


def growth():
    def timed(n_observations=3, **sizes):
        models, X, y = simulated(**sizes)
        source = compared(models, X, y)
        with TemporaryDirectory() as folder:
            return seconds(lambda: source.report(Path(folder, "x.html"), X[:n_observations]))[0]

    timed()
    times = {
        "2,000 rows, 20 columns, 10 levels, 3 observations": timed(),
        "20,000 rows": timed(n_rows=20_000),
        "200 columns": timed(n_columns=200),
        # With the levels, that is the most encoded columns that the linear engine takes.
        "1,990 columns": timed(n_columns=1990),
        "100 levels": timed(n_levels=100),
        "30 observations": timed(30),
    }
    return [{"report": name, "time": f"{spent:.1f} s"} for name, spent in times.items()]


if __name__ == "__main__":
    if sys.argv[1:2] == ["time"]:
        time_here(Path(sys.argv[2]), int(sys.argv[3]) or None)
    else:
        print_table({"others": others, "growth": growth}.get("".join(sys.argv[1:]), figures)())
