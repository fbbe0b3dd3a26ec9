"""Checks that a model gets an engine, and that this gives its own predictions."""

import numpy as np
from examples import assert_same_numbers
from model_zoo import last_of_two

from explainers import Explainer


def own_output(model, X):
    methods = ("predict_proba", "decision_function", "predict")
    output = next(getattr(model, name) for name in methods if hasattr(model, name))(X)
    if isinstance(output, list):
        return np.column_stack([pair[:, 1] for pair in output])
    is_binary = len(getattr(model, "classes_", ())) == 2 and not getattr(model, "multilabel_", 0)
    return last_of_two(output) if is_binary else np.asarray(output)


def info_of(explainer, data):
    return explainer.predict_parts(data[:1]).info[explainer.label]


def each_question(explainer, rows):
    """Make small calls that together ask an engine for means, rows, walks, sweeps and cells."""
    return [
        explainer.predict_parts(rows, order=explainer.variables, keep_distributions=True),
        explainer.predict_parts(rows[:1], "shap"),
        explainer.predict_parts(rows[:1], "shap", exact=False, max_rounds=1),
        explainer.model_profile(grid_points=4, n_curves=3),
        explainer.model_profile("accumulated", grid_points=4),
    ]


def assert_served(model, X, name, expected=None, tolerance=1e-9, **keywords):
    """The engine is the one named, ends at the model's own predictions, and agrees on the way."""
    data, rows = X[:40], X[100:102]
    keywords = {"weights": np.random.default_rng(0).uniform(1, 3, 40)} | keywords
    fast = each_question(Explainer(model, data, **keywords), rows)
    (info,) = fast[0].info.values()
    assert {each.info[label].engine for each in fast for label in each.info} == {name}, info.notes
    own = own_output(model, rows) if expected is None else np.asarray(expected)[100:102]
    ends = fast[0].result.groupby(["output", "observation"], sort=False)["cumulative"].last()
    np.testing.assert_allclose(ends, own.T.ravel(), tolerance, tolerance)
    slow = each_question(Explainer(model, data, **keywords | {"engine": "black_box"}), rows)
    for actual, from_black_box in zip(fast, slow, strict=True):
        assert_same_numbers(actual, from_black_box, tolerance)
    return info
