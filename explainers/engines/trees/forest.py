"""A tree ensemble laid out for the kernels: nodes that point to distinct split conditions."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints
from explainers.engines.encoded import Encoder
from explainers.engines.verification import require_agreement
from explainers.model import TreeEnsemble

#: Bits in a word of the kernels.
WORD = 64
#: The magnitude up to which `TreeEnsemble.zero_is_missing` takes a value for zero.
ZERO = float(np.float32(1e-35))
#: The most memory for one table of which rows go left under each condition.
_TABLE_BYTES = 2**27


class Conditions(NamedTuple):
    """The distinct splits, sorted by feature, then categorical ones first, then by threshold."""

    starts: Ints  #: (n_features + 1,) where each feature's conditions begin
    threshold: Floats
    missing_left: Bools
    zero_is_missing: Bools
    level_set: Ints
    level_sets: Bools


class Nodes(NamedTuple):
    """The trees themselves."""

    roots: Ints
    links: Ints  #: (n_nodes, 4) left child, right child, condition and feature, in one cache line
    values: Floats
    first_margin: Ints


class Forest:
    """One model's trees. What only the kernels need is worked out when they first run."""

    def __init__(self, form: TreeEnsemble, encoder: Encoder) -> None:
        self.form = form
        self.encoder = encoder
        self.n_margins = len(form.intercept)

    @cached_property
    def layout(self) -> tuple[Nodes, Conditions]:
        """The arrays that the kernels read."""
        form = self.form
        splits = np.flatnonzero(form.left >= 0)
        kinds = (form.level_set[splits] + 1).astype(np.int64) * 4
        kinds += form.missing_left[splits] * 2 + form.zero_is_missing[splits]
        kinds = pd.factorize(kinds * len(self.encoder.sources) + form.feature[splits])[0]
        thresholds = pd.factorize(form.threshold[splits], use_na_sentinel=False)[0]
        codes, distinct = pd.factorize(kinds * len(splits) + thresholds)
        examples = np.empty(len(distinct), dtype=np.intp)
        examples[codes] = splits
        order = np.lexsort(
            (form.threshold[examples], form.level_set[examples] < 0, form.feature[examples])
        )
        examples = examples[order]
        links = np.zeros((len(form.left), 4), dtype=np.int32)
        links[:, 0], links[:, 1], links[:, 3] = form.left, form.right, form.feature
        links[splits, 2] = np.argsort(order)[codes]
        conditions = Conditions(
            np.searchsorted(form.feature[examples], np.arange(self.encoder.n_model_columns + 1)),
            form.threshold[examples].astype(np.float64),
            form.missing_left[examples],
            form.zero_is_missing[examples],
            form.level_set[examples].astype(np.int64),
            np.ascontiguousarray(form.level_sets),
        )
        values = np.ascontiguousarray(form.values, dtype=np.float64)
        roots, first_margin = form.roots.astype(np.int64), form.first_margin.astype(np.int64)
        return Nodes(roots, links, values, first_margin), conditions

    @cached_property
    def depth(self) -> int:
        """The number of splits on the longest path."""
        depth, level = 0, self.form.roots
        while len(level := level[self.form.left[level] >= 0]):
            level = np.concatenate([self.form.left[level], self.form.right[level]])
            depth += 1
        return depth

    @property
    def block_rows(self) -> int:
        """The most rows for which the table of left or right at each condition fits in memory."""
        return max(256, _TABLE_BYTES * 8 // max(1, len(self.layout[1].threshold)))

    def leaves(self, encoded: Floats, roots: Ints) -> Ints:
        """Find the leaf that each row reaches in each tree, in numpy, as (n_rows, n_roots)."""
        form = self.form
        reached = np.tile(roots, len(encoded))
        moving = np.arange(len(reached))
        while len(moving := moving[form.left[reached[moving]] >= 0]):
            nodes = reached[moving]
            values = encoded[moving // len(roots), form.feature[nodes]]
            left = values <= form.threshold[nodes]
            by_level = np.flatnonzero((form.level_set[nodes] >= 0) & ~np.isnan(values))
            codes = np.clip(values[by_level], -1, form.level_sets.shape[1] - 1).astype(int)
            left[by_level] = form.level_sets[form.level_set[nodes[by_level]], codes]
            missing = np.isnan(values) | (form.zero_is_missing[nodes] & (np.abs(values) <= ZERO))
            left[missing] = form.missing_left[nodes[missing]]
            reached[moving] = np.where(left, form.left[nodes], form.right[nodes])
        return reached.reshape(len(encoded), -1)

    def check(self, encoded: Floats) -> Floats:
        """Predict in numpy, after comparing with the model on and just above the thresholds."""
        form, rng = self.form, np.random.default_rng(0)
        splits = np.flatnonzero((form.left >= 0) & (form.level_set < 0))
        splits = splits[np.abs(form.threshold[splits]) < 1e38]
        if len(splits):
            edges = encoded[:64].copy()
            for _ in range(8):
                nodes = rng.choice(splits, len(edges))
                past = np.nextafter(form.threshold[nodes], np.inf)
                values = np.where(rng.random(len(edges)) < 0.5, form.threshold[nodes], past)
                edges[np.arange(len(edges)), form.feature[nodes]] = values
            expected = self.encoder.predict(edges.copy())
            require_agreement(self.encoder.predictor, self._predict_in_numpy(edges), expected)
        return self._predict_in_numpy(encoded)

    def _predict_in_numpy(self, encoded: Floats) -> Floats:
        form = self.form
        added = form.values[self.leaves(encoded, form.roots)]
        margins = form.intercept + self.encoder.offsets(encoded)
        for first in np.unique(form.first_margin):
            total = added[:, form.first_margin == first].sum(axis=1)
            margins[:, first : first + added.shape[2]] += total
        return self.encoder.to_outputs(margins)
