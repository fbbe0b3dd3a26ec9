"""A model's outputs for rows under many cases, from the kernels' sums of trees."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.engines import parallel
from explainers.engines.engine import Swept
from explainers.engines.trees import sums
from explainers.engines.trees.cases import AnyCases, Cases, in_chunks
from explainers.engines.trees.forest import Forest

#: Which way this many rows go under each condition stays in a core's cache.
_ROWS_AT_ONCE = 2048


class _Offsets(NamedTuple):
    """What some cases do to the offset columns, each with shape (n_cases, n_offsets)."""

    is_replaced: Bools
    values: Floats

    def total(self, own: Floats, chunk: slice) -> Floats:
        """Return what is added to rows with the offsets ``own``, as (n_cases, n_rows, 1)."""
        by_column = np.where(self.is_replaced[chunk, None], self.values[chunk, None], own)
        return np.asarray(by_column.sum(axis=2, keepdims=True))


class _Rows:
    """Encoded rows, as the kernels take them."""

    def __init__(self, forest: Forest, encoded: Floats) -> None:
        self.forest, self.rows = forest, sums.as_rows(forest, encoded)
        self.offsets = encoded[:, forest.encoder.n_model_columns :].copy()

    def to_outputs(self, tree_sums: Floats, own: Floats, offsets: _Offsets, chunk: slice) -> Floats:
        """Turn sums of shape (n_cases, len(own), n_margins) into outputs."""
        tree_sums += self.forest.form.intercept
        if own.size:
            tree_sums += offsets.total(own, chunk)
        return self.forest.encoder.to_outputs(tree_sums)

    def blocks(self, cases: Cases, offsets: _Offsets) -> Iterator[tuple[slice, slice, Floats]]:
        """Yield some cases, some rows, and their outputs."""

        def finish(tree_sums: Floats, chunk: slice, span: slice) -> Floats:
            return self.to_outputs(tree_sums, self.offsets[span], offsets, chunk)

        return sums.row_sums(self.forest, self.rows, cases, finish)

    def by_row(self, cases: Cases, offsets: _Offsets) -> Floats:
        """Return the outputs, with shape (n_cases, n_rows, n_outputs)."""
        outputs = np.empty((cases.size, self.rows.size, self.forest.encoder.predictor.n_outputs))
        for chunk, span, block in self.blocks(cases, offsets):
            outputs[chunk, span] = block
        return outputs


def predict_rows(forest: Forest, encoded: Floats) -> Floats:
    """Predict encoded rows as they are."""
    row, unaltered = encoded[:1], np.zeros_like(encoded[:1], dtype=bool)
    first_offset = forest.encoder.n_model_columns
    offsets = _Offsets(unaltered[:, first_offset:], row[:, first_offset:])
    case, chunks = AnyCases.of(forest, row, unaltered), slices(len(encoded), _ROWS_AT_ONCE)

    def predict(chunk: slice) -> Floats:
        return np.asarray(_Rows(forest, encoded[chunk]).by_row(case, offsets)[0])

    return np.concatenate(list(parallel.on_threads(predict, chunks)))


class Background(_Rows):
    """The rows that means are taken over, in an ``order`` that keeps their bit sets compact."""

    def __init__(self, forest: Forest, encoded: Floats, weights: Floats) -> None:
        self.order = np.lexsort(forest.leaves(encoded, forest.form.roots[:2]).T[::-1])
        super().__init__(forest, encoded[self.order])
        self._encoded, self._weights = encoded, weights[self.order]

    def predict_means(self, replacements: Floats, picks: Ints, masks: Bools, keep: Ints) -> Swept:
        """Do as `StackingEngine.predict_means`, with encoded replacements."""
        forest, encoder, weights = self.forest, self.forest.encoder, self._weights
        mean = np.zeros((len(picks), encoder.predictor.n_outputs))
        curves = np.empty((len(picks), len(keep), encoder.predictor.n_outputs))
        needs_only_means = encoder.predictor.is_additive and len(keep) < len(weights)
        kept = _Rows(forest, self._encoded[keep]) if needs_only_means and len(keep) else None
        places = np.full(len(weights), -1)
        places[keep] = np.arange(len(keep))
        offset_sources = encoder.sources[encoder.n_model_columns :]
        is_replaced = masks[:, offset_sources] & (offset_sources >= 0)
        for positions, cases in in_chunks(forest, replacements, picks, masks):
            values = replacements[picks[positions], encoder.n_model_columns :]
            offsets = _Offsets(is_replaced[positions], values)
            if kept is not None:
                curves[positions] = kept.by_row(cases, offsets)
            if needs_only_means:
                tree_sums = sums.mean_sums(forest, self.rows, weights, cases)[:, None]
                own = (weights @ self.offsets)[None]
                mean[positions] = self.to_outputs(tree_sums, own, offsets, slice(None))[:, 0]
                continue
            for chunk, span, block in self.blocks(cases, offsets):
                mean[positions[chunk]] += weights[span] @ block
                if len(keep):
                    wanted = places[self.order[span]]
                    curves[positions[chunk, None], wanted[wanted >= 0]] = block[:, wanted >= 0]
        return Swept(mean, curves)
