"""The engine for sums of trees."""

from functools import cached_property

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.observations import Observations
from explainers.data.sample import Sample
from explainers.data.schema import Schema
from explainers.engines import progress
from explainers.engines.encoded import EncodedEngine, EncodedReplacements
from explainers.engines.engine import MAX_ENUMERATED_VARIABLES, Swept
from explainers.engines.replacements import Altered
from explainers.engines.trees import sums
from explainers.engines.trees.forest import Forest

#: Up to this much work (rows times trees), calling the model is faster than compiling the kernels.
MAX_UNCOMPILED_WORK = 6e7
_CHUNK_CELLS = 2**21
_OBSERVATIONS_AT_ONCE = 2048


class TreeEngine(EncodedEngine):
    """Sends sets of rows down each tree at once; an additive output needs only leaf counts."""

    def __init__(self, forest: Forest, schema: Schema, sample: Sample) -> None:
        super().__init__(forest.encoder, schema, sample)
        self.forest = forest

    def should_call_model(self, n_rows: int) -> bool:
        """Tell whether the kernels are not compiled, and the work is too small to wait for that."""
        if not sums.CAN_COMPILE:
            return True
        if sums.kernels_are_ready():
            return False
        self.forest.work_uncompiled += n_rows * len(self.forest.form.roots)
        return self.forest.work_uncompiled <= MAX_UNCOMPILED_WORK

    @cached_property
    def _order(self) -> Ints:
        """A row order that groups rows with the same leaves, so that bit sets stay compact."""
        return np.lexsort(self.forest.leaves(self.matrix, self.forest.form.roots[:2]).T[::-1])

    @cached_property
    def _rows(self) -> sums.Rows:
        return sums.as_rows(self.forest, self.matrix[self._order])

    def _finish(
        self, tree_sums: Floats, rows: Floats, replacements: Floats, masks: Bools
    ) -> Floats:
        """Add the intercept and offsets to sums of shape (n_cases, len(rows), n_margins)."""
        tree_sums += self.forest.form.intercept
        for column in range(self.encoder.n_model_columns, rows.shape[1]):
            is_replaced, values = masks[:, column, None], replacements[:, column, None]
            tree_sums += np.where(is_replaced, values, rows[:, column])[:, :, None]
        return self.encoder.to_outputs(tree_sums)

    def _by_row(self, encoded: Floats, replacements: Floats, masks: Bools) -> Floats:
        rows = sums.as_rows(self.forest, encoded)
        tree_sums = sums.row_sums(self.forest, rows, replacements, masks)
        return self._finish(tree_sums, encoded, replacements, masks)

    def predict_encoded(self, encoded: Floats) -> Floats:
        unaltered = np.zeros_like(encoded[:1], dtype=bool)
        return self._by_row(encoded, encoded[:1], unaltered).reshape(len(encoded), -1)

    def predict(self) -> Floats:
        if self.should_call_model(len(self.sample)):
            return super().predict()
        return self.predict_encoded(self.matrix)

    def predict_altered(self, replacements: EncodedReplacements, altered: Altered) -> Floats:
        if self.should_call_model(len(altered.rows)):
            return super().predict_altered(replacements, altered)
        examples, groups = replacements.altered_rows.distinct(altered)
        predictions = np.empty((len(examples), self.n_outputs))
        chunk_rows = min(self.forest.block_rows, _CHUNK_CELLS // len(self.encoder.sources))
        for chunk in progress.each(slices(len(examples), chunk_rows)):
            encoded = self.build(replacements, altered.take(examples[chunk]))
            predictions[chunk] = self.predict_encoded(encoded)
        return predictions[groups]

    def predict_means(
        self, replacements: EncodedReplacements, picks: Ints, masks: Bools, keep: Ints
    ) -> Swept:
        n_rows = len(self.sample)
        if self.should_call_model(len(picks) * n_rows):
            plain = EncodedEngine(self.encoder, self.schema, self.sample)
            return plain.predict_means(replacements, picks, masks, keep)
        mean = np.empty((len(picks), self.n_outputs))
        curves = np.empty((len(picks), len(keep), self.n_outputs))
        weights, kept_positions = self.sample.weights[self._order], np.argsort(self._order)[keep]
        needs_only_means = self.predictor.is_additive and len(keep) < n_rows
        offsets = self.matrix[self._order] if self.predictor.offsets else self.matrix[:, :0]
        width = max(n_rows * self.forest.n_margins, len(self.encoder.sources))
        stride = max(1, _CHUNK_CELLS // width // sums.WORD) * sums.WORD
        firsts = range(0, len(picks), stride)
        for first in progress.each(firsts, [min(stride, len(picks) - at) for at in firsts]):
            chunk = slice(first, first + stride)
            cases = replacements.matrix[picks[chunk]], self.encoder.encoded_masks(masks[chunk])
            if needs_only_means:
                tree_sums = sums.mean_sums(self.forest, self._rows, weights, *cases)
                mean_offsets = (weights @ offsets)[None]
                mean[chunk] = self._finish(tree_sums[:, None], mean_offsets, *cases)[:, 0]
                if len(keep):
                    curves[chunk] = self._by_row(self.matrix[keep], *cases)
            else:
                tree_sums = sums.row_sums(self.forest, self._rows, *cases)
                block = self._finish(tree_sums, offsets, *cases)
                mean[chunk], curves[chunk] = weights @ block, block[:, kept_positions]
        return Swept(mean, curves)

    def shapley(self, observations: Observations, weights: Floats, pairs: Ints) -> Floats | None:
        n_variables, forest = len(self.schema.variables), self.forest
        if not self.predictor.is_additive or min(n_variables + 1, forest.depth) > sums.WORD:
            return None
        n_altered = (
            2 ** min(n_variables, MAX_ENUMERATED_VARIABLES) * len(observations) * len(self.sample)
        )
        can_do_without = n_variables <= MAX_ENUMERATED_VARIABLES or not sums.CAN_COMPILE
        if can_do_without and self.should_call_model(n_altered):
            return None
        encoded = self.prepared(observations).matrix
        # A constant column belongs to no variable; it gets an extra position, which stays zero.
        owners = np.append(self.schema.owners, n_variables)[self.encoder.sources]
        background = forest, self._rows, weights[self._order]
        fitting = _CHUNK_CELLS // max(1, len(pairs) * weights.shape[1] * forest.n_margins)
        blocks = slices(len(encoded), min(_OBSERVATIONS_AT_ONCE, forest.block_rows, fitting))
        chunks = (encoded[block] for block in progress.each(blocks))
        asked = owners, n_variables + 1, pairs
        margins = np.concatenate([sums.shapley_sums(*background, rows, *asked) for rows in chunks])
        for column in range(self.encoder.n_model_columns, len(owners)):
            shift = encoded[:, column, None] - self.matrix[:, column] @ weights
            margins[:, owners[column]] += shift[:, :, None]
        return self.encoder.to_output_changes(np.delete(margins, n_variables, axis=1)).swapaxes(
            2, 3
        )
