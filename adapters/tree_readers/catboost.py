"""Reading a CatBoost model's JSON dump."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from explainers.model import Floats, TreeEnsemble, UnreadableModel

from .assembly import Tree, assemble


class _Split(NamedTuple):
    feature: int = 0
    threshold: float = 0.0
    missing_left: bool = True
    code: int = -1  #: of the level that passes a one-hot split


def read_levels(dump: dict[str, Any]) -> dict[int, list[str]]:
    """Return the levels that one-hot splits name, by the position of their column."""
    features = dump["features_info"]
    if features.get("ctrs"):
        raise UnreadableModel("CatBoost's splits on target statistics are not read")
    names = {item["hash"] % 2**32: item["value"] for item in features.get("cat_features_hash", [])}
    try:
        return {
            feature["flat_feature_index"]: [names[key % 2**32] for key in feature.get("values", [])]
            for feature in features["categorical_features"]
        }
    except KeyError:
        raise UnreadableModel("a one-hot split names a level that is rare in the data") from None


def read_trees(dump: dict[str, Any], positions: Mapping[int, int]) -> TreeEnsemble:
    """Read symmetric trees or nested ones. A row that passes a split goes right.

    ``positions`` gives the model column for each of CatBoost's flat feature indexes.
    """
    scale, bias = dump["scale_and_bias"]
    # Once unused features are dropped, a feature's index is no longer its position in the list.
    features = {
        kind: {
            feature["feature_index"]: feature | {"column": positions[feature["flat_feature_index"]]}
            for feature in dump["features_info"].get(kind, [])
        }
        for kind in ("float_features", "categorical_features")
    }
    if "oblivious_trees" in dump:
        trees = [_symmetric(tree, features, scale) for tree in dump["oblivious_trees"]]
    else:
        trees = [_nested(tree, features, scale) for tree in dump["trees"]]
    return assemble(trees, np.broadcast_to(bias or 0, trees[0].values.shape[1]), in_float32=True)


def _split(split: dict[str, Any], features: dict[str, Any]) -> _Split:
    if split["split_type"] == "FloatFeature":
        feature = features["float_features"][split["float_feature_index"]]
        missing_left = feature["nan_value_treatment"] != "AsTrue"
        return _Split(feature["column"], np.float32(split["border"]).item(), missing_left)
    if split["split_type"] == "OneHotFeature":
        feature = features["categorical_features"][split["cat_feature_index"]]
        return _Split(feature["column"], code=feature["values"].index(split["value"]))
    raise UnreadableModel(f"CatBoost's {split['split_type']} splits are not read")


def _tree(failing: Any, passing: Any, splits: Floats, values: Floats) -> Tree:
    """Build a tree from a `_Split` per node. Listed levels go left, so the children swap."""
    feature, threshold, missing_left, code = splits.T
    left, right = np.where(code < 0, failing, passing), np.where(code < 0, passing, failing)
    levels = {int(node): [int(code[node])] for node in np.flatnonzero(code >= 0)}
    return Tree(left, right, feature.astype(int), threshold, missing_left, values, levels=levels)


def _symmetric(tree: dict[str, Any], features: dict[str, Any], scale: float) -> Tree:
    # The last split is the highest bit of a leaf's number, so it becomes the root.
    by_level = [*(_split(split, features) for split in reversed(tree["splits"] or [])), _Split()]
    widths = 2 ** np.arange(len(by_level))
    nodes, n_leaves = np.arange(widths.sum()), widths[-1]
    leaves = np.reshape(tree["leaf_values"], (n_leaves, -1)) * scale
    values = np.vstack([np.zeros((n_leaves - 1, leaves.shape[1])), leaves])
    failing = np.where(nodes < n_leaves - 1, 2 * nodes + 1, -1)
    return _tree(failing, failing + 1, np.repeat(np.array(by_level, float), widths, axis=0), values)


def _nested(root: dict[str, Any], features: dict[str, Any], scale: float) -> Tree:
    nodes, failing = [root], []
    for node in nodes:
        failing.append(len(nodes) if "split" in node else -1)
        nodes.extend([node["left"], node["right"]] if "split" in node else [])
    splits = [_split(node["split"], features) if "split" in node else _Split() for node in nodes]
    width = np.size(nodes[-1]["value"])
    values = np.array([np.broadcast_to(node.get("value", 0), width) for node in nodes]) * scale
    return _tree(np.array(failing), np.array(failing) + 1, np.array(splits, float), values)
