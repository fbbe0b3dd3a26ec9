"""Reading an XGBoost booster's JSON dump."""

import json
from collections.abc import Hashable
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Floats, TreeEnsemble

from .assembly import Tree, assemble


def read_dump(booster: Any) -> dict[str, Any]:
    """Return the trees' part of the dump, with dart's weights; 3.4 moved both up a level."""
    part = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    return {"weight_drop": part.get("weight_drop"), **part.get("gbtree", part)["model"]}


def read_levels(model: dict[str, Any], rows: pd.DataFrame) -> dict[int, list[Hashable]]:
    """Return the levels of each category column, in the order of their codes."""
    # A model from before 3.1 stores none, and takes the codes of whatever it is given.
    levels: dict[int, list[Hashable]] = {
        position: list(dtype.categories)
        for position, dtype in enumerate(rows.dtypes)
        if isinstance(dtype, pd.CategoricalDtype) and not model.get("cats", {}).get("enc")
    }
    for position, column in enumerate(model.get("cats", {}).get("enc", [])):
        if column.get("offsets"):
            stored = bytes(byte % 256 for byte in column["values"])
            levels[position] = _names(stored, column["offsets"], rows.iloc[:, position])
        elif column["values"]:
            levels[position] = column["values"]
    return levels


def _names(stored: bytes, offsets: list[int], cells: pd.Series) -> list[Hashable]:
    names: list[Hashable] = [stored[a:b].decode(errors="replace") for a, b in pairwise(offsets)]
    if stored.isascii() or cells.dropna().isin(names).all():
        return names
    # Before 3.4, XGBoost counts characters for bytes, and so garbles names that are not ASCII.
    # Use the order of levels in the data only if it would be garbled into the same bytes.
    levels = [str(level) for level in cells.astype("category").cat.categories]
    if [0, *accumulate(map(len, levels))] == offsets and "".join(levels).encode().startswith(
        stored
    ):
        return list(levels)
    raise ValueError(
        f"This XGBoost model garbled the levels of {cells.name!r}, which are not all ASCII. Give "
        "the column the category dtype that it was fitted with, or refit with XGBoost 3.4 or later."
    )


def read_trees(model: dict[str, Any], n_rounds: int, all_missing_margins: Floats) -> TreeEnsemble:
    """Read the first ``n_rounds`` rounds (0 for all), given an all-missing row's margins."""
    weights = model["weight_drop"]
    n_trees = model["iteration_indptr"][n_rounds or -1]
    trees, intercept = [], all_missing_margins.copy()
    for number, dumped in enumerate(model["trees"][:n_trees]):
        tree = _tree(dumped, model["tree_info"][number])
        tree = replace(tree, values=tree.values * (weights[number] if weights else 1))
        node = 0
        while tree.left[node] >= 0:
            node = tree.left[node] if tree.missing_left[node] else tree.right[node]
        intercept[tree.first_margin : tree.first_margin + tree.values.shape[1]] -= tree.values[node]
        trees.append(tree)
    return assemble(trees, intercept, in_float32=True)


def _tree(dumped: dict[str, Any], first_margin: int) -> Tree:
    left, right = np.array(dumped["left_children"]), np.array(dumped["right_children"])
    conditions = np.array(dumped["split_conditions"], dtype=np.float32)
    missing_left = np.array(dumped["default_left"], dtype=bool)
    values = conditions[:, None]
    if (width := int(dumped["tree_param"]["size_leaf_vector"])) > 1:
        values = np.array(dumped["base_weights"], dtype=np.float32).reshape(-1, width)
        if "leaf_weights" in dumped:
            # Since 3.2, a leaf's right child is its row in a table of its own.
            leaves = np.array(dumped["leaf_weights"], dtype=np.float32).reshape(-1, width)
            values = leaves[np.where(left < 0, right, 0)]
    # The listed levels go right, so at those splits the two children are swapped.
    nodes = dumped["categories_nodes"]
    left[nodes], right[nodes], missing_left[nodes] = right[nodes], left[nodes], ~missing_left[nodes]
    spans = zip(nodes, dumped["categories_segments"], dumped["categories_sizes"], strict=True)
    return Tree(
        left,
        right,
        np.array(dumped["split_indices"]),
        # XGBoost tests x < t, which in float32 is x <= the next value below t.
        np.nextafter(conditions, np.float32(-np.inf)),
        missing_left,
        values.astype(np.float64),
        first_margin,
        levels={node: dumped["categories"][start : start + size] for node, start, size in spans},
    )
