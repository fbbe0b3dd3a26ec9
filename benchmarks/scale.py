"""Time and added memory on a million rows, how both grow with `n_rows=None`, and Ctrl-C.

python benchmarks/scale.py    (Linux only)
"""

import ctypes
import os
import signal
import threading
import time
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import psutil
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from workloads import print_table, seconds

from explainers import Explainer


def measured(call):
    """Return the seconds, the most megabytes that the process grew by, and the answer."""
    # Memory that the allocator kept from an earlier call would hide this one's.
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    spent, answer = seconds(call)
    done.set()
    watcher.join()
    return spent, (max(sizes) - sizes[0]) / 1e6, answer


def cell(call):
    spent, megabytes, _ = measured(call)
    return f"{spent:.2f} s, {megabytes:.0f} MB"


def seconds_to_stop(call, after):
    """Press Ctrl-C during a call that takes much longer, and time how long it goes on."""
    start = time.perf_counter()
    threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        call()
    except KeyboardInterrupt:
        return time.perf_counter() - start - after
    raise RuntimeError("The call ended before Ctrl-C.")


def print_time_to_stop():
    X = np.random.default_rng(0).normal(size=(4000, 12))
    explainer = Explainer(
        ExtraTreesRegressor(max_features=1).fit(X, X.prod(axis=1)), X, progress=False
    )
    explainer.predict_parts(X[:1], "shap", n_rows=20)
    call = partial(explainer.predict_parts, X[:2000], "shap")
    worst = max(seconds_to_stop(call, after) for after in (0.5, 1, 2, 3, 5))
    print(f"Ctrl-C stops Shapley values of a deep forest within {worst:.2f} s")


def main():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1_000_000, 100))).add_prefix("x")
    y, row = X.x0 * X.x1 + X.x2 + rng.normal(size=len(X)) > 0, X.iloc[0]
    logistic = LogisticRegression().fit(X[:20_000], y[:20_000])
    models = {
        "trees": lightgbm.LGBMClassifier(verbose=-1).fit(X[:20_000], y[:20_000]),
        "linear": logistic,
        "black box": lambda d: logistic.predict_proba(d)[:, 1],
    }
    calls = {
        "break-down": lambda e: e.predict_parts(row),
        "interaction break-down": lambda e: e.predict_parts(row, "break_down_interactions"),
        "Shapley": lambda e: e.predict_parts(row, "shap"),
        "partial dependence": lambda e: e.model_profile(),
        "APC": lambda e: e.model_profile("apc"),
        "importance": lambda e: e.model_parts(),
        "performance": lambda e: e.model_performance(),
    }
    rows = {name: {"1,000,000 x 100": name} for name in ("construction", *calls)}
    growth = []
    for engine, model in models.items():
        # Loading libraries and kernels is not what is measured.
        Explainer(model, X[:100], y[:100]).model_profile("apc", variables="x0")
        rows["construction"][engine] = cell(lambda m=model: Explainer(m, X, y))
        explainer = Explainer(model, X, y, progress=False)
        for name, call in calls.items():
            rows[name][engine] = cell(lambda c=call, e=explainer: c(e))
        few = {"variables": ["x0", "x1", "x2"], "n_rows": None}
        for name, call in {
            "break-down": lambda e, o=few: e.predict_parts(row, **o),
            "partial dependence": lambda e, o=few: e.model_profile(grid_points=5, **o),
        }.items():
            sized = (Explainer(model, X[:n], progress=False) for n in (100_000, 1_000_000))
            small, large = (measured(partial(call, own)) for own in sized)
            growth.append(
                {
                    "`n_rows=None`, three variables": f"{name}, {engine}",
                    "100,000 rows": f"{small[0]:.2f} s, {small[1]:.0f} MB",
                    "1,000,000 rows": f"{large[0]:.2f} s, {large[1]:.0f} MB",
                    "time grows by": f"{large[0] / small[0]:.1f}",
                }
            )
    print_table(list(rows.values()))
    print_table(growth)
    pairs = Explainer(lambda d: d.x0 * d.x1, X.iloc[:5000, :5], progress=False)
    options = {"variables": "x0", "neighbors": "mahalanobis", "n_rows": None}
    print(
        "\nAll pairs of 5,000 rows, one input:", cell(lambda: pairs.model_profile("apc", **options))
    )


if __name__ == "__main__":
    main()
    print_time_to_stop()
