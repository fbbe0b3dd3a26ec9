"""Time our own work where the model costs nearly nothing, and where the table is wide.

python benchmarks/opaque_contest.py
"""

import warnings

import dalex
import lightgbm
import numpy as np
import pandas as pd
from contests import agree, typical
from sklearn.linear_model import Ridge
from workloads import print_table, seconds

from explainers import Explainer


def normal_table(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    signal = X.to_numpy() @ rng.normal(size=n_columns) / np.sqrt(n_columns)
    return X, signal + X["x0"] * X["x1"] + rng.normal(size=n_rows)


class WeightedSum:
    """A model that reads every cell once, and keeps count of its time."""

    def __init__(self, n_columns):
        self.weights, self.spent = np.linspace(-1, 1, n_columns) / np.sqrt(n_columns), 0.0

    def __call__(self, frame):
        spent, answer = seconds(lambda: np.tanh(frame.to_numpy() @ self.weights))
        self.spent += spent
        return answer


def free_function(n_rows):
    X, model = normal_table(n_rows, 100)[0], WeightedSum(100)
    ours = Explainer(model, X, progress=False)
    theirs = dalex.Explainer(model, X, predict_function=lambda m, d: m(d), verbose=False)
    ours.predict_parts(X.iloc[[-1]])
    our_time, _ = typical(lambda i: ours.predict_parts(X.iloc[[i]]))
    their_time, answer = typical(lambda i: theirs.predict_parts(X.iloc[[i]], type="break_down"))
    # dalex ranks by signed effect, so the numbers are compared along its path.
    steps = answer.result.iloc[1:-1]
    along = ours.predict_parts(X.iloc[[0]], order=list(steps["variable_name"]))
    agree(along.result["cumulative"], steps["cumulative"])
    return {
        "job": f"break-down of a nearly free function, {n_rows:,} x 100, against dalex",
        "measured": f"{their_time / our_time:.2f}x ({our_time * 1000:.0f} ms)",
        "target": "1.5x",
    }


def importance_times(engine, n_columns):
    """Return the time of the default importance, and the model's own part of it."""
    X, y = normal_table(2000, n_columns)
    if engine == "black_box":
        model = WeightedSum(n_columns)
    else:
        booster = lightgbm.LGBMRegressor(verbose=-1, max_bin=63)
        model = (Ridge() if engine == "linear" else booster).fit(X, y)
    explainer = Explainer(model, X, y, engine=engine, progress=False)
    explainer.model_parts()
    runs = []
    for _ in range(3):
        before = getattr(model, "spent", 0)
        spent, answer = seconds(explainer.model_parts)
        runs.append((spent, getattr(model, "spent", 0) - before))
    # A job this small is answered from whole rows, by the model itself.
    names = ["x0", "x1", f"x{n_columns - 1}"]
    plain = Explainer(model, X, y, engine="black_box", progress=False).model_parts(variables=names)
    ours, theirs = (r.result.set_index("variable")["importance"][names] for r in (answer, plain))
    agree(ours, theirs)
    return sorted(runs)[1]


def wide_importance(engine):
    (narrow, narrow_model), (wide, wide_model) = (importance_times(engine, n) for n in (100, 600))
    measured = f"{(wide - wide_model) / (narrow - narrow_model):.1f} times as long ({wide:.2f} s)"
    if engine == "black_box":
        shares = f"{narrow_model / narrow:.0%} and {wide_model / wide:.0%}"
        measured += f" outside the model, which itself takes {shares} of the time"
    return {
        "job": f"importance on 600 columns against 100, {engine.replace('_', ' ')}",
        "measured": measured,
        "target": "at most 8",
    }


def figures():
    """Return each job with what was measured, and its target."""
    return [
        *map(free_function, (1000, 10_000)),
        *map(wide_importance, ("linear", "trees", "black_box")),
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(figures())
