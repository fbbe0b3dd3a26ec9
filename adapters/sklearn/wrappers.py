"""Each of scikit-learn's wrappers and ensembles as a function of its members' outputs.

A reader takes the wrapper, the `Parts` that read its members, and the name of the method to mimic.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from explainers.model import (
    IDENTITY,
    SOFTMAX,
    Encoding,
    Floats,
    Function,
    Member,
    Part,
    TreeEnsemble,
    UnreadableModel,
    WeightedSum,
    warnings_ignored,
)

from ..estimator import second_of_two
from ..tree_readers.sklearn import read_levels
from .calibration import read_calibrated
from .declarations import declared_link, is_linear, linear_terms
from .members import FORESTS, family_of, members_of, precision_of, steps_of
from .parts import Parts, by_rows, with_exact_ends
from .polynomials import SCALERS, affine_map

#: Final estimators that are continuous, or that round their input far more coarsely than an engine.
_STEADY = (*FORESTS, "GradientBoosting", "MLP", "SVR", "SVC")


def _delegating(model: Any, parts: Parts, method: str) -> Part:
    columns = model.get_support(indices=True) if family_of(model).startswith("RFE") else None
    return parts.output(members_of(model)[0], method, columns)


def _voting(model: Any, parts: Parts, method: str) -> Part:
    weights = model.weights
    if weights is not None:
        weights = [w for (_, x), w in zip(model.estimators, weights, strict=True) if x != "drop"]
    return WeightedSum.mean([parts.output(member, method) for member in model.estimators_], weights)


def _bagging(model: Any, parts: Parts, method: str) -> Part:
    parts, members, width = parts.on_arrays(), [], 0
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        is_partial = method == "predict_proba" and len(member.classes_) < model.n_classes_
        part = parts.output(member, method, columns, 0 if is_partial else width)
        members.append(
            _in_all_classes(part, member.classes_, model.n_classes_) if is_partial else part
        )
        width = members[-1].width
    return WeightedSum.mean(members)


def _in_all_classes(part: Part, seen: Any, n_classes: int) -> Part:
    """Place the probabilities of a member whose sample lacked some of the classes."""
    rows = np.eye(n_classes)[seen, int(n_classes == 2) :]
    if len(seen) == 2:
        return WeightedSum.of([part], rows[1:] - rows[:1], rows[0])
    return WeightedSum.of([part], rows)


def _boosted_classes(model: Any, parts: Parts, method: str) -> Part:
    parts, count = parts.on_arrays(), model.n_classes_
    votes = [_votes(tree, parts, model.classes_) for tree in model.estimators_]
    share = WeightedSum.mean(votes, model.estimator_weights_[: len(votes)])
    if count == 2:
        scores = WeightedSum.of([share], [[4.0]], -2.0)
    else:
        scores = WeightedSum.of([share], np.eye(count) * count / (count - 1), -1 / (count - 1))
    if method == "decision_function":
        return scores
    return Function([WeightedSum.of([scores], np.eye(count) / (count - 1))], SOFTMAX.inverse, count)


def _votes(tree: Any, parts: Parts, classes: Any) -> Part:
    """Turn each leaf of a tree into a vote for its class."""
    if not family_of(tree).endswith("TreeClassifier") or read_levels(tree) or len(classes) < 2:
        raise UnreadableModel("the model counts the votes of members other than single trees")
    counted = classes[1:] if len(classes) == 2 else classes
    member = parts.output(tree, "predict_proba", width=len(counted))
    assert isinstance(member, Member)
    if not isinstance(member.encoding, Encoding):
        raise UnreadableModel(member.encoding)
    encode, read = member.encoding.transform, member.form

    def evaluate(encoded: Floats) -> Any:
        return tree.predict(encoded)[:, None] == counted

    def form() -> Any:
        trees, winners = read(), tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)]
        assert isinstance(trees, TreeEnsemble)
        votes = (winners[:, None] == counted).astype(float)
        return replace(trees, values=votes, intercept=np.zeros(len(counted)))

    return replace(
        member, predict=lambda rows: evaluate(encode(rows)), evaluate=evaluate, form=form
    )


def _boosted_median(model: Any, parts: Parts, method: str) -> Part:
    parts = parts.on_arrays()
    members = [parts.output(member, method, width=1) for member in model.estimators_]
    return Function(members, partial(_median, model.estimator_weights_[: len(members)]), 1)


def _median(weights: Floats, outputs: Floats) -> Floats:
    """Return the lowest output at which half of the weight is reached."""
    outputs = np.ascontiguousarray(outputs)
    order = outputs.argsort(axis=-1)
    reached = weights[order].cumsum(axis=-1)
    middle = (reached >= reached[..., -1:] / 2).argmax(axis=-1, keepdims=True)
    return np.take_along_axis(outputs, np.take_along_axis(order, middle, axis=-1), axis=-1)


def _one_each(model: Any, parts: Parts, method: str) -> Part:
    """Read a model with one member for each target, label or class."""
    members = [parts.output(member, method, width=1) for member in model.estimators_]
    is_shared_out = not getattr(model, "multilabel_", True) and len(members) > 1
    if method == "predict_proba" and is_shared_out:
        return Function(list(map(with_exact_ends, members)), _shares, len(members))
    return WeightedSum.of(members, np.eye(len(members)))


def _shares(chances: Floats) -> Floats:
    totals = chances.sum(axis=-1, keepdims=True)
    return np.asarray(chances / np.where(totals == 0, 1, totals))


def _stacking(model: Any, parts: Parts, method: str) -> Part:
    members = [
        parts.output(member, own)
        for member, own in zip(model.estimators_, model.stack_method_, strict=True)
    ]
    *steps, final = steps_of(model.final_estimator_)
    if isinstance(getattr(model, "_label_encoder", None), list):
        raise UnreadableModel("a stack for several labels is not read")
    is_score = method == "decision_function" or declared_link(final) == IDENTITY
    if is_linear(final) and is_score and not steps:
        terms = linear_terms(final)
        inputs = [parts.inputs()] if model.passthrough else []
        return WeightedSum.of([*members, *inputs], terms.coefficients, terms.intercept)
    is_steady = is_linear(final) or family_of(final).startswith(_STEADY)
    is_steady &= all(type(step) in SCALERS for step in steps) and precision_of(model) == np.float64
    if model.passthrough or not is_steady:
        raise UnreadableModel("the stack's final estimator may magnify its members' rounding")
    finish = partial(_final_output, getattr(model.final_estimator_, method), method)
    example = np.zeros((1, sum(member.width for member in members)))
    return by_rows(members, finish, np.size(finish(example)))


def _final_output(call: Callable[[Floats], Any], method: str, outputs: Floats) -> Any:
    return second_of_two(call(outputs)) if method == "predict_proba" else call(outputs)


def _transformed_target(model: Any, parts: Parts, method: str) -> Part:
    member, transformer = parts.output(model.regressor_, method), model.transformer_
    if type(transformer) in SCALERS or (model.transformer is None and model.func is None):
        return WeightedSum.of([member], *affine_map(transformer.inverse_transform, member.width))
    whole = by_rows([member], transformer.inverse_transform, member.width)
    inner = np.reshape(parts.predictions(model.regressor_), (-1, member.width))
    if _has_step(whole.function, inner.min(axis=0), inner.max(axis=0)):
        raise UnreadableModel("the target's inverse transform has steps, which magnify rounding")
    return whole


def _has_step(function: Callable[[Floats], Floats], low: Floats, high: Floats) -> bool:
    """Close in on the sharpest bend of a function, and see whether it is still a jump."""
    rises = []
    for _ in range(4):
        points = np.linspace(low, high, 2**10, dtype=float)
        with warnings_ignored():
            steps = np.nan_to_num(np.diff(function(points), axis=0), posinf=0, neginf=0)
        rises.append(np.abs(steps).sum())
        at = np.abs(np.diff(steps, axis=0)).max(axis=1).argmax()
        low, high = points[at], points[at + 2]
    return bool(np.abs(steps).max() > 1e-7 * rises[0])


READERS: dict[str, Callable[[Any, Parts, str], Part]] = {
    "AdaBoostClassifier": _boosted_classes,
    "AdaBoostRegressor": _boosted_median,
    "CalibratedClassifierCV": read_calibrated,
    "TransformedTargetRegressor": _transformed_target,
    **dict.fromkeys(("BaggingClassifier", "BaggingRegressor"), _bagging),
    **dict.fromkeys(("StackingClassifier", "StackingRegressor"), _stacking),
    **dict.fromkeys(("VotingClassifier", "VotingRegressor"), _voting),
    **dict.fromkeys(("MultiOutputClassifier", "MultiOutputRegressor"), _one_each),
    "OneVsRestClassifier": _one_each,
    **dict.fromkeys(("FixedThresholdClassifier", "TunedThresholdClassifierCV"), _delegating),
    **dict.fromkeys(("RFE", "RFECV", "RANSACRegressor", "SelfTrainingClassifier"), _delegating),
}
