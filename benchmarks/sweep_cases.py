"""What the sweep times: the data, a model for each engine, and every public method."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier

import explainers


class Size(NamedTuple):
    rows: int = 500
    columns: int = 8
    levels: int = 5
    observations: int = 1


#: By the engine that is forced on it. The target is 0 or 1, which a regression can take as well.
MODELS = {
    "trees": lambda: RandomForestClassifier(random_state=0),
    "linear": LogisticRegression,
    "composed": lambda: TransformedTargetRegressor(
        LGBMRegressor(verbose=-1), func=np.log1p, inverse_func=np.expm1
    ),
    "encoded": lambda: MLPClassifier(max_iter=20, random_state=0),
    "black_box": lambda: MLPClassifier(max_iter=20, random_state=0),
}
_TRAINING_ROWS, _FOLDS = 1000, 3


def table(n_rows, n_columns, n_levels, seed):
    """Two columns of levels, and correlated numbers, of which one is whole and one has gaps."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n_rows, n_columns - 2)) + 0.7 * rng.normal(size=(n_rows, 1))
    codes = rng.integers(n_levels, size=(2, n_rows))
    margin = numbers @ (1 / np.arange(1, n_columns - 1)) + numbers[:, 0] * numbers[:, 1]
    y = pd.Series(margin + np.cos(codes[0]) + rng.logistic(size=n_rows) > 0.5, dtype=int)
    X = pd.DataFrame(numbers).add_prefix("x")
    X["x1"] = (40 + 10 * X["x1"]).round().astype(int)
    X["x2"] = X["x2"].mask(rng.random(n_rows) < 0.05)
    return X.assign(region=[f"r{k}" for k in codes[0]], job=[f"j{k}" for k in codes[1]]), y


@cache
def fitted(kind, n_columns, n_levels):
    from workloads import in_pipeline

    X, y = table(_TRAINING_ROWS, n_columns, n_levels, seed=0)
    with warnings.catch_warnings(action="ignore"):
        return in_pipeline(kind(), X).fit(X, y)


@dataclass
class Setting:
    """An engine at a size. What several cases need is made once, outside their time."""

    engine: str
    size: Size
    folder: Path

    def __post_init__(self):
        n_rows, n_columns, n_levels, n_observations = self.size
        self.model = fitted(MODELS[self.engine], n_columns, n_levels)
        self.X, self.y = table(n_rows, n_columns, n_levels, seed=1)
        self.observations = table(10_000, n_columns, n_levels, seed=2)[0][:n_observations]
        self.options = {"engine": self.engine, "progress": False}
        self.explainer = self.wrap()
        # The first call checks the engine against the model.
        self.explainer.predict_parts(self.X[:1])

    def wrap(self):
        return explainers.Explainer(self.model, self.X, self.y, **self.options)

    @cached_property
    def neighbors(self):
        return self.explainer.model_profile("apc", n_rows=None)

    @cached_property
    def rival(self):
        kind = LogisticRegression if is_classifier(self.model) else Ridge
        model = fitted(kind, self.size.columns, self.size.levels)
        return explainers.Explainer(model, self.X, self.y, label="rival", progress=False)

    @cached_property
    def both(self):
        return explainers.compare(self.explainer, self.rival)

    @cached_property
    def splits(self):
        folds = np.arange(len(self.X)) % _FOLDS
        return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(_FOLDS)]

    @cached_property
    def shapley(self):
        return self.explainer.predict_parts(self.observations, "shap")

    @cached_property
    def by_group(self):
        return self.explainer.model_performance(groups="job")

    @cached_property
    def results(self):
        return [self.shapley, self.by_group]

    @cached_property
    def profiles(self):
        return self.both.model_profile()

    @cached_property
    def view(self):
        return self.explainer.explore(self.observations[:1])


class Case(NamedTuple):
    """A call, and the power of each dimension that its job grows with.

    A job is what must be read, predicted or written: pairs grow with the square of the columns,
    and a break-down does not grow with the levels. `None` marks a dimension that the call does not
    see. `needs` names what the `Setting` must have ready, and `once` a call that a cache would
    answer the second time.
    """

    call: Callable
    rows: int | None = 1
    columns: int = 1
    levels: int = 0
    observations: int | None = None
    needs: str | None = None
    once: bool = False


def _of_model(verb, *arguments, n_rows=None, **job):
    return Case(lambda s: getattr(s.explainer, verb)(*arguments, n_rows=n_rows), **job)


def _of_observations(verb, *arguments, options=None, **job):
    options = ({} if verb == "predict_surrogate" else {"n_rows": None}) | (options or {})
    return Case(
        lambda s: getattr(s.explainer, verb)(s.observations, *arguments, **options),
        **{"observations": 1} | job,
    )


_TO = {"to": 0.5}
CASES = {
    "Explainer": Case(lambda s: s.wrap(), levels=1),
    "predict": Case(lambda s: s.explainer.predict(s.X)),
    "break_down": _of_observations("predict_parts", "break_down"),
    "break_down_interactions": _of_observations(
        "predict_parts", "break_down_interactions", columns=2
    ),
    "shap": _of_observations("predict_parts", "shap"),
    "shap_interactions": _of_observations("predict_parts", "shap_interactions", columns=2),
    # Least squares needs the product of every two terms.
    "local_surrogate": _of_observations("predict_surrogate", columns=2, levels=1),
    "ceteris_paribus": _of_observations("predict_profile", levels=1),
    "partial": _of_model("model_profile", "partial", levels=1),
    "accumulated": _of_model("model_profile", "accumulated", levels=1),
    "conditional profile": _of_model("model_profile", "conditional", levels=1),
    # Each column's neighbors are found from all the others.
    "apc, finding neighbors": Case(lambda s: s.neighbors, columns=2, levels=1, once=True),
    "apc": _of_model("model_profile", "apc", levels=2, needs="neighbors"),
    "apc_curve": _of_model("model_profile", "apc_curve", levels=1, needs="neighbors"),
    "regions": _of_model("model_profile", "regions", columns=2, levels=1),
    "counterfactual": _of_observations(
        "predict_counterfactual", options=_TO, columns=2, levels=1, needs="neighbors"
    ),
    "permutation": _of_model("model_parts", "permutation"),
    "conditional importance": _of_model("model_parts", "conditional", needs="neighbors"),
    "hierarchy": _of_model("model_parts", "hierarchy", columns=2, levels=1),
    # It is refused beyond 3,000 rows, so it keeps its sample.
    "interactions": _of_model("model_parts", "interactions", n_rows=300, rows=0),
    "performance": _of_model("model_performance"),
    "performance by group": Case(lambda s: s.explainer.model_performance(groups="job"), levels=1),
    "fairness": _of_model("model_fairness", "job", levels=1),
    "diagnostics": _of_model("model_diagnostics", "diagnostics", levels=1),
    "slices": _of_model("model_diagnostics", "slices", levels=1),
    "surrogate": _of_model("model_surrogate", levels=1),
    "compare": Case(lambda s: explainers.compare(s.explainer, s.rival), needs="rival"),
    "disagreement": Case(
        lambda s: s.both.model_diagnostics("disagreement"), levels=1, needs="both"
    ),
    "cross_validated, performance": Case(
        lambda s: explainers.cross_validated(
            [s.model] * _FOLDS, s.X, s.y, s.splits, **s.options
        ).model_performance(),
        levels=1,
    ),
    "versus": Case(lambda s: s.by_group.versus("group"), 0, 0, levels=2, needs="by_group"),
    "differences": Case(lambda s: s.profiles.differences(), 0, levels=1, needs="profiles"),
    "reasons": Case(lambda s: s.shapley.reasons(), 0, observations=1, needs="shapley"),
    "explore": Case(lambda s: s.explainer.explore(s.observations[:1]), levels=1),
    "explore, an update": Case(lambda s: s.view.assign({"x0": 1.0}), levels=1, needs="view"),
    "write_report": Case(
        lambda s: explainers.write_report(s.results, s.folder / "report.html"),
        rows=0,
        levels=1,
        observations=1,
        needs="results",
    ),
    "report": Case(
        lambda s: s.explainer.report(s.folder / "report.html", s.observations, **_TO),
        columns=2,
        levels=2,
        observations=1,
        once=True,
    ),
}
#: What is done with each result. Its job is the result's tables.
USES = {
    "plot": lambda result, folder: result.plot(),
    "to_html": lambda result, folder: result.to_html(folder / "page.html"),
    "save": lambda result, folder: result.save(folder / "result.json"),
    "load": lambda result, folder: explainers.load(folder / "result.json"),
    "describe": lambda result, folder: result.describe(),
    "tables": lambda result, folder: result.tables(),
}
