"""Reading a LightGBM booster's text dump, which parses several times faster than its JSON."""

from typing import Any

import numpy as np

from explainers.model import TreeEnsemble, UnreadableModel

from .assembly import Tree, assemble, set_bits

_MISSING_NONE, _MISSING_ZERO = 0, 1
#: LightGBM reads any value up to this magnitude as zero.
_ZERO = float(np.float32(1e-35))


def read_fields(block: str) -> dict[str, str]:
    """Split a block of ``name=value`` lines."""
    return dict(line.partition("=")[::2] for line in block.splitlines())


def read_trees(dump: str, factor: float) -> TreeEnsemble:
    """Read the trees, with their leaves multiplied by ``factor``."""
    header, *blocks = dump.partition("\nend of trees")[0].split("\nTree=")
    n_margins = int(read_fields(header)["num_tree_per_iteration"])
    trees = [_tree(read_fields(block), factor, i % n_margins) for i, block in enumerate(blocks)]
    return assemble(trees, np.zeros(n_margins))


def _tree(fields: dict[str, str], factor: float, first_margin: int) -> Tree:
    if fields.get("is_linear") == "1":
        raise UnreadableModel("LightGBM's linear trees are not read")
    leaves = np.array(fields["leaf_value"].split(), dtype=float)
    n_splits = len(leaves) - 1

    def numbers(name: str, dtype: type = int) -> Any:
        return np.array(fields.get(name, "").split(), dtype=dtype)

    def by_node(splits: Any, at_leaves: float = 0) -> Any:
        return np.concatenate([splits, np.full(len(leaves), at_leaves, dtype=splits.dtype)])

    def children(name: str) -> Any:
        child = numbers(name)
        return by_node(np.where(child < 0, n_splits + ~child, child), -1)

    flags, threshold = numbers("decision_type"), numbers("threshold", float)
    is_category, default_left, missing = flags & 1 > 0, flags & 2 > 0, flags >> 2 & 3
    bounds, words = numbers("cat_boundaries"), numbers("cat_threshold", np.uint32)
    levels = {
        int(node): set_bits(words[bounds[int(threshold[node])] : bounds[int(threshold[node]) + 1]])
        for node in np.flatnonzero(is_category)
    }
    # A split fitted without missing values treats them as zero. Categorical ones send them right.
    missing_left = np.where(missing == _MISSING_NONE, threshold >= 0, default_left) & ~is_category
    threshold[threshold == -_ZERO] = np.nextafter(-_ZERO, -1)
    return Tree(
        children("left_child"),
        children("right_child"),
        by_node(numbers("split_feature")),
        by_node(threshold),
        by_node(missing_left),
        np.concatenate([np.zeros(n_splits), leaves * factor]),
        first_margin,
        by_node((missing == _MISSING_ZERO) & ~is_category),
        levels,
    )
