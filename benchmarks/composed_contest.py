"""Interaction break-downs of models inside scikit-learn's wrappers, against dalex."""

import warnings
from statistics import geometric_mean

import lightgbm
import numpy as np
import xgboost
from contests import INTERACTIONS, agree, explainers_of, typical
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from workloads import Workload, in_pipeline, print_table, seconds, table

from explainers import Explainer

ROWS = 4000


def forest(kind=RandomForestRegressor):
    # A fifth of the usual trees keeps the run short.
    return kind(20, random_state=0)


def logged(member):
    return TransformedTargetRegressor(member, func=np.log, inverse_func=np.exp)


def vote(*members):
    return VotingRegressor([(type(member).__name__, member) for member in members])


def light():
    return lightgbm.LGBMRegressor(verbose=-1)


#: By wrapper and member: the data, and the model. Some have the pipeline inside, and some outside.
MODELS = {
    "TransformedTargetRegressor": {
        "forest": ("diamonds", lambda X: logged(in_pipeline(forest(), X))),
        "lightgbm": ("diamonds", lambda X: in_pipeline(logged(light()), X)),
        "ridge": ("diamonds", lambda X: logged(in_pipeline(Ridge(), X))),
    },
    "CalibratedClassifierCV": {
        "forest": (
            "credit",
            lambda X: in_pipeline(CalibratedClassifierCV(forest(RandomForestClassifier)), X),
        ),
        "xgboost": (
            "credit",
            lambda X: in_pipeline(CalibratedClassifierCV(xgboost.XGBClassifier()), X),
        ),
        "logistic": (
            "credit",
            lambda X: CalibratedClassifierCV(in_pipeline(LogisticRegression(), X)),
        ),
    },
    "VotingRegressor": {
        "forest, lightgbm and ridge": (
            "diamonds",
            lambda X: in_pipeline(vote(forest(), light(), Ridge()), X),
        ),
    },
}


def fitted(data, build):
    X, y = table(data)
    X = X.sample(ROWS, random_state=0)
    y = y[X.index] if data == "credit" else np.exp(y[X.index])
    with warnings.catch_warnings(action="ignore"):
        return Workload(build(X).fit(X, y), X, y)


def contest(work):
    """Return our time and dalex's, once the answers have been compared."""
    with warnings.catch_warnings(action="ignore"):
        rows, ours, theirs = explainers_of(work, ROWS, opaque=False)
        rows = rows.dropna()
        # dalex tries every pair, so we do too.
        options = {"max_candidates": rows.shape[1]}
        our_time, _ = typical(
            lambda i: ours.predict_parts(rows.iloc[[i]], INTERACTIONS, **options), budget=1.0
        )
        their_time, answer = seconds(lambda: theirs.predict_parts(rows.iloc[[0]], INTERACTIONS))
    steps = answer.result.iloc[1:-1]
    order = [tuple(name.split(":")) for name in steps["variable_name"]]
    along_their_path = ours.predict_parts(rows.iloc[[0]], order=order)
    assert along_their_path.info[ours.label].n_rows == ROWS
    agree(along_their_path.result["cumulative"], steps["cumulative"])
    return our_time, their_time


def load_kernels():
    """A new process leaves its first small jobs to the model, which is not what is timed here."""
    X = np.random.default_rng(0).normal(size=(50, 12))
    Explainer(forest().fit(X, X[:, 0]), X, progress=False).predict_parts(X[0], "shap")


def figures():
    load_kernels()
    found = []
    for wrapper, members in MODELS.items():
        times = {name: contest(fitted(*model)) for name, model in members.items()}
        ratios = {name: theirs / ours for name, (ours, theirs) in times.items()}
        each = ", ".join(f"{name} {ratio:.0f}x" for name, ratio in ratios.items())
        found.append(
            {
                "job": f"interaction break-down inside {wrapper}, against dalex",
                "measured": f"{geometric_mean(ratios.values()):.0f}x ({each})",
                "target": "20x",
            }
        )
    return found


if __name__ == "__main__":
    print_table(figures())
