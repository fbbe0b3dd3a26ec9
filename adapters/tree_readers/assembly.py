"""Joining single trees into a `TreeEnsemble`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explainers.model import Floats, Ints, TreeEnsemble, UnreadableModel


@dataclass(frozen=True)
class Tree:
    """One tree with its root at node 0. See `TreeEnsemble` for the fields.

    Attributes
    ----------
    levels : dict
        For each categorical split, the codes that go left. Any other code goes right.
    """

    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    missing_left: Any
    values: Floats
    first_margin: int = 0
    zero_is_missing: Any = False
    levels: Mapping[int, Iterable[int]] = field(default_factory=dict)


def assemble(trees: Sequence[Tree], intercept: Any, in_float32: bool = False) -> TreeEnsemble:
    """Join the trees; ``in_float32`` if inputs are rounded before comparing."""
    if not trees:
        raise UnreadableModel("the model has no trees")
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(name: str, dtype: type) -> Any:
        column: Any = np.empty(sum(sizes), dtype)
        for tree, root, size in zip(trees, roots, sizes, strict=True):
            column[root : root + size] = getattr(tree, name)
        return column

    left, right = joined("left", np.int32), joined("right", np.int32)
    shift = np.repeat(roots.astype(np.int32), sizes)
    distinct: dict[tuple[int, ...], int] = {}
    level_set = np.full(len(left), -1, dtype=np.int32)
    for tree, root in zip(trees, roots, strict=True):
        for node, codes in tree.levels.items():
            level_set[root + node] = distinct.setdefault(tuple(codes), len(distinct))
    n_codes = 1 + max((max(codes, default=0) for codes in distinct), default=0)
    level_sets = np.zeros((len(distinct), n_codes + 1), dtype=bool)
    for row, codes in enumerate(distinct):
        level_sets[row, list(codes)] = True
    is_split, threshold = left >= 0, joined("threshold", np.float64)
    if in_float32:
        threshold[is_split] = _before_rounding(threshold[is_split])
    threshold[level_set >= 0] = 0
    return TreeEnsemble(
        roots=roots,
        left=np.where(is_split, left + shift, -1),
        right=np.where(is_split, right + shift, -1),
        feature=np.where(is_split, joined("feature", np.int32), 0),
        threshold=threshold,
        missing_left=joined("missing_left", bool),
        zero_is_missing=joined("zero_is_missing", bool),
        level_set=level_set,
        level_sets=level_sets,
        values=np.concatenate([tree.values.reshape(len(tree.left), -1) for tree in trees]),
        first_margin=np.array([tree.first_margin for tree in trees]),
        intercept=np.atleast_1d(np.asarray(intercept, dtype=np.float64)),
    )


def _before_rounding(thresholds: Floats) -> Floats:
    """Return the largest float64 that is at most each threshold once rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = thresholds.astype(np.float32)
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        last = np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))
    return np.where(np.isfinite(middle), last, thresholds)


def set_bits(words: Any) -> list[int]:
    """List the members of a bitset held as 32-bit words."""
    bits = np.unpackbits(np.asarray(words, dtype="<u4").view(np.uint8), bitorder="little")
    return list(np.flatnonzero(bits).tolist())
