"""Importance and support on correlated inputs, where the truth is known.

python benchmarks/importance_study.py accuracy [trials]   conditional importance and its intervals
python benchmarks/importance_study.py peer [rows]         its time against hidimstat's CFI
python benchmarks/importance_study.py scale               association on 500 columns
python benchmarks/importance_study.py support             time, and doubts on independent inputs
"""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_squared_error
from workloads import print_table

from explainers import Explainer


class Case(NamedTuple):
    """The model is u + v, so the truth is 2 Var(u | v) where y depends on u as the model does."""

    draw_u: Callable  # (v, standard normal noise) to u
    truth: float
    n_rows: int = 2000
    slope: float = 1.0  # of u in y
    options: tuple = (("loss", "mse"),)


def correlated(v, noise):
    return 0.8 * v + 0.6 * noise


def with_gaps(v, noise):
    return np.where(v > 0.5, np.nan, correlated(v, noise))


CASES = {
    "correlation 0.8": Case(correlated, 0.72),
    "u = v² + 0.3e": Case(lambda v, noise: v**2 + 0.3 * noise, 0.18),
    "independent": Case(lambda v, noise: noise, 2.0),
    "u adds nothing to v": Case(correlated, 0.0, slope=0.0),
    "u missing where v > 0.5": Case(with_gaps, 0.72 * 0.6915),
    "300 rows": Case(correlated, 0.72, 300),
    "sample of 20,000 rows": Case(correlated, 0.72, 20_000),
    "loss as a function": Case(
        correlated, 0.72, options=(("loss", mean_squared_error), ("intervals", True))
    ),
}


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def accuracy(trials=100):
    rows = []
    for name, case in CASES.items():
        tables = []
        for seed in range(int(trials)):
            v, w, noise, error = np.random.default_rng(seed).normal(size=(4, case.n_rows))
            data = pd.DataFrame({"u": case.draw_u(v, noise), "v": v, "w": w})
            y = case.slope * data.u.fillna(0) + v + error
            explainer = Explainer(lambda d: d.u.fillna(0) + d.v, data, y, progress=False)
            result = explainer.model_parts("conditional", variables="u", **dict(case.options))
            tables.append(result.result)
        table = pd.concat(tables)
        covers = (table.lower <= case.truth) & (case.truth <= table.upper)
        rows.append(
            {
                "case": name,
                "truth": f"{case.truth:.3f}",
                "mean": f"{table.importance.mean():.3f}",
                "spread": f"{table.importance.std():.3f}",
                "std_error": f"{table.std_error.mean():.3f}",
                "covered": f"{covers.mean():.0%}",
            }
        )
    print_table(rows)


def chain(n_rows, n_columns, dtype=float):
    """Blocks of five inputs, correlated at 0.8 within a block."""
    rng, columns = np.random.default_rng(0), {}
    for at in range(n_columns):
        if at % 5 == 0:
            common = rng.standard_normal(n_rows, dtype)
        columns[f"x{at}"] = 2 * common + rng.standard_normal(n_rows, dtype)
    return pd.DataFrame(columns, copy=False)


def peer(n_rows=2000):
    """Both with their defaults: we shuffle 2,000 rows 5 times, and CFI all rows 50 times."""
    from hidimstat import CFI

    whole, rows = chain(int(n_rows), 10), []
    target = whole.sum(axis=1) + np.random.default_rng(1).normal(size=len(whole))

    def race(model, data, y):
        explainer = Explainer(model, data, y, progress=False)
        ours = seconds(lambda: explainer.model_parts("conditional"))
        theirs = seconds(lambda: CFI(model).fit_importance(data, y))
        few = seconds(lambda: CFI(model, n_permutations=5).fit_importance(data, y))
        times = {"ours": f"{ours:.2f} s", "CFI": f"{theirs:.2f} s", "ratio": f"{theirs / ours:.1f}"}
        return times | {"CFI, 5 shuffles": f"{few:.2f} s"}

    for model in LinearRegression(), HistGradientBoostingRegressor(), RandomForestRegressor(50):
        model.fit(whole[:2000], target[:2000])
        race(model, whole[:100], target[:100])  # imports and compiles
        rows.append({"model": type(model).__name__} | race(model, whole, target))
    print_table(rows)


def scale():
    numbers = chain(1_000_000, 500, np.float32)
    y = numbers.x0 + numbers.x7

    def model(d):
        return d.x0.astype(float) + d.x7.astype(float)

    def measure(name, data):
        plain = seconds(lambda: Explainer(model, data, y))
        auto = seconds(lambda: Explainer(model, data, y, variable_groups="auto"))
        print(f"{name}: wrapping {plain:.1f} s, with auto groups {auto:.1f} s")

    measure("numbers", numbers)
    explainer = Explainer(model, numbers, y, progress=False)
    for kind in ("permutation", "hierarchy"):
        print(kind, f"{seconds(lambda kind=kind: explainer.model_parts(kind)):.1f} s")
    codes = {n: np.clip(x // 2, -3, 2).astype(np.int8) + 3 for n, x in numbers.items()}
    levels = {n: pd.Categorical.from_codes(x, range(6)) for n, x in codes.items()}
    measure("six levels each", pd.DataFrame(levels))


def support():
    rows = []
    for n_columns in (3, 10):
        data = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, n_columns))).add_prefix("x")
        explainer = Explainer(lambda d: d.sum(axis=1), data, progress=False)
        steps = explainer.predict_parts(data[:400], support=True, n_rows=100).result
        doubted = steps.groupby("observation")["support"].min() < 0.5
        row = {"independent inputs": n_columns, "with a pale step": f"{doubted.mean():.0%}"}
        for verb in (explainer.predict_parts, explainer.predict_profile):
            again = seconds(lambda verb=verb, data=data: verb(data[:1], support=True))
            row[f"{verb.__name__} again"] = f"{again:.2f} s"
        rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (accuracy, peer, scale, support)}
    studies[sys.argv[1] if sys.argv[1:] else "accuracy"](*sys.argv[2:])
