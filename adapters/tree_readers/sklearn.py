"""Reading scikit-learn's trees, forests and both kinds of gradient boosting."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Floats, TreeEnsemble, UnreadableModel

from .assembly import Tree, assemble, set_bits

_BY_BITSET, _BY_HASH = 1, 2


def read_levels(model: Any) -> dict[int, list[Hashable]]:
    """Return the levels of the columns that a tree model treats as categories."""
    is_category = getattr(model, "is_categorical_", None)
    if is_category is None or getattr(model, "_preprocessor", None) is None:
        return {}
    encoder = model._preprocessor.transformers_[0][1]
    return {
        int(position): [level for level in levels if level is None or not pd.isna(level)]
        for position, levels in zip(np.flatnonzero(is_category), encoder.categories_, strict=True)
    }


def read_forest(model: Any) -> TreeEnsemble:
    """Read a single tree, or a forest that averages them."""
    members, trees = getattr(model, "estimators_", [model]), []
    for member in members:
        values = member.tree_.value
        if hasattr(model, "classes_"):
            # The axes are nodes, targets and classes.
            values = values / values.sum(axis=2, keepdims=True)
            values = values[:, :, 1] if values.shape[2] == 2 else values[:, 0]
        trees.append(_tree(member.tree_, values / len(members)))
    return assemble(trees, np.zeros(trees[0].values[0].size), in_float32=True)


def read_gradient_boosting(model: Any, factor: float) -> TreeEnsemble:
    """Read ``GradientBoosting*``, whose leaves lack the learning rate."""
    if model.init not in (None, "zero"):
        raise UnreadableModel("a custom init estimator varies by row")
    trees = [
        _tree(member.tree_, member.tree_.value * (model.learning_rate * factor), margin)
        for stage in model.estimators_
        for margin, member in enumerate(stage)
    ]
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))
    return assemble(trees, start[0] * factor, in_float32=True)


def _tree(tree: Any, values: Floats, first_margin: int = 0) -> Tree:
    levels = {}
    # Categorical splits came with scikit-learn 1.10.
    kinds = getattr(tree, "split_kind", np.zeros(0))
    for node in np.flatnonzero(kinds > 0).tolist():
        words = tree._left_cat_bitset[node]
        if kinds[node] == _BY_BITSET:
            levels[node] = set_bits(words)
        elif kinds[node] == _BY_HASH:
            codes = np.arange(tree._n_categories[tree.feature[node]], dtype=np.uint32)
            levels[node] = np.flatnonzero(_lowbias32(words[0] ^ codes) & 1).tolist()
        else:
            raise UnreadableModel(f"splits of kind {kinds[node]} are not read")
    return Tree(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        values,
        first_margin,
        levels=levels,
    )


def _lowbias32(words: Any) -> Any:
    """Apply the integer hash by which extremely randomized trees send a level one way."""
    for shift, multiplier in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        words = (words ^ (words >> shift)) * np.uint32(multiplier)
    return words ^ (words >> 16)


def read_histogram_boosting(model: Any) -> TreeEnsemble:
    """Read ``HistGradientBoosting*``, which moves its categorical columns to the front."""
    is_category = model.is_categorical_
    positions = np.arange(model.n_features_in_)
    if is_category is not None:
        positions = np.argsort(~is_category, kind="stable")
    trees = []
    for stage in model._predictors:
        for margin, member in enumerate(stage):
            nodes = member.nodes
            levels = {
                int(node): set_bits(member.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
                for node in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"])
            }
            tree = Tree(
                np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
                nodes["right"],
                positions[nodes["feature_idx"]],
                nodes["num_threshold"],
                nodes["missing_go_to_left"],
                nodes["value"],
                margin,
                levels=levels,
            )
            trees.append(tree)
    return assemble(trees, model._baseline_prediction.ravel())
