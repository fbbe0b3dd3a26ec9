"""The engine for sums of trees."""

from functools import cached_property

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.observations import Observations
from explainers.data.sample import Sample
from explainers.data.schema import Schema
from explainers.engines import progress
from explainers.engines.encoded import EncodedEngine, EncodedReplacements
from explainers.engines.engine import ENUMERATED, Swept
from explainers.engines.replacements import Altered
from explainers.engines.trees import sums
from explainers.engines.trees.forest import Forest

#: Rows times trees that the model itself may be asked for before compiling is the shorter wait.
PATIENCE = 6e7
_CHUNK_CELLS = 2**21
_OBSERVATIONS_AT_ONCE = 2048


class TreeEngine(EncodedEngine):
    """Sends whole sets of rows down each tree; for an additive output, it only counts them."""

    def __init__(self, forest: Forest, schema: Schema, sample: Sample) -> None:
        super().__init__(forest.encoder, schema, sample)
        self._forest = forest

    def _spares_compiler(self, n_rows: int) -> bool:
        """Tell whether to leave a small job to the model, since the kernels are not compiled."""
        if not sums.CAN_COMPILE:
            return True
        if sums.kernels_are_ready():
            return False
        self._forest.work_uncompiled += n_rows * len(self._forest.form.roots)
        return self._forest.work_uncompiled <= PATIENCE

    @cached_property
    def _order(self) -> Ints:
        """Rows that share leaves sit together, so that a set of rows fills few words."""
        return np.lexsort(self._forest.leaves(self.matrix, self._forest.form.roots[:2]).T[::-1])

    @cached_property
    def _rows(self) -> sums.Rows:
        return sums.as_rows(self._forest, self.matrix[self._order])

    def _finish(self, tree_sums: Floats, rows: Floats, donors: Floats, masks: Bools) -> Floats:
        """Add the intercept and offsets to sums of shape (n_cases, len(rows), n_margins)."""
        tree_sums += self._forest.form.intercept
        for column in range(self.encoder.n_model_columns, rows.shape[1]):
            offset = np.where(masks[:, column, None], donors[:, column, None], rows[:, column])
            tree_sums += offset[:, :, None]
        return self.encoder.finish(tree_sums)

    def _by_row(self, encoded: Floats, donors: Floats, masks: Bools) -> Floats:
        tree_sums = sums.row_sums(self._forest, sums.as_rows(self._forest, encoded), donors, masks)
        return self._finish(tree_sums, encoded, donors, masks)

    def _predict_encoded(self, encoded: Floats) -> Floats:
        unaltered = np.zeros_like(encoded[:1], dtype=bool)
        return self._by_row(encoded, encoded[:1], unaltered).reshape(len(encoded), -1)

    def predict(self) -> Floats:
        if self._spares_compiler(len(self.sample)):
            return super().predict()
        return self._predict_encoded(self.matrix)

    def predict_altered(self, donors: EncodedReplacements, altered: Altered) -> Floats:
        if self._spares_compiler(len(altered.rows)):
            return super().predict_altered(donors, altered)
        examples, groups = donors.pools.distinct(altered)
        predictions = np.empty((len(examples), self.n_outputs))
        most = min(self._forest.block_rows, _CHUNK_CELLS // len(self.encoder.sources))
        for some in progress.each(slices(len(examples), most)):
            encoded = self.build(donors, altered.take(examples[some]))
            predictions[some] = self._predict_encoded(encoded)
        return predictions[groups]

    def cross(self, donors: EncodedReplacements, picks: Ints, masks: Bools, keep: Ints) -> Swept:
        n_rows = len(self.sample)
        if self._spares_compiler(len(picks) * n_rows):
            plain = EncodedEngine(self.encoder, self.schema, self.sample)
            return plain.cross(donors, picks, masks, keep)
        mean = np.empty((len(picks), self.n_outputs))
        curves = np.empty((len(picks), len(keep), self.n_outputs))
        weights, places = self.sample.weights[self._order], np.argsort(self._order)[keep]
        counts_suffice = self.predictor.is_additive and len(keep) < n_rows
        offsets = self.matrix[self._order] if self.predictor.offsets else self.matrix[:, :0]
        width = max(n_rows * self._forest.n_margins, len(self.encoder.sources))
        stride = max(1, _CHUNK_CELLS // width // sums.WORD) * sums.WORD
        firsts = range(0, len(picks), stride)
        for first in progress.each(firsts, [min(stride, len(picks) - at) for at in firsts]):
            some = slice(first, first + stride)
            cases = donors.matrix[picks[some]], self.encoder.spread(masks[some])
            if counts_suffice:
                tree_sums = sums.mean_sums(self._forest, self._rows, weights, *cases)
                mean[some] = self._finish(tree_sums[:, None], (weights @ offsets)[None], *cases)[
                    :, 0
                ]
                if len(keep):
                    curves[some] = self._by_row(self.matrix[keep], *cases)
            else:
                block = self._finish(
                    sums.row_sums(self._forest, self._rows, *cases), offsets, *cases
                )
                mean[some], curves[some] = weights @ block, block[:, places]
        return Swept(mean, curves)

    def shapley(self, observations: Observations, weights: Floats) -> Floats | None:
        n_variables, forest = len(self.schema.variables), self._forest
        if not self.predictor.is_additive or min(n_variables + 1, forest.depth) > sums.WORD:
            return None
        n_altered = 2 ** min(n_variables, ENUMERATED) * len(observations) * len(self.sample)
        if (n_variables <= ENUMERATED or not sums.CAN_COMPILE) and self._spares_compiler(n_altered):
            return None
        encoded = self.prepared(observations).matrix
        # A constant column belongs to no variable; it gets a place of its own, which stays zero.
        owners = np.append(self.schema.owners, n_variables)[self.encoder.sources]
        given = forest, self._rows, weights[self._order]
        blocks = slices(len(encoded), min(_OBSERVATIONS_AT_ONCE, forest.block_rows))
        margins = np.concatenate(
            [
                sums.shapley_sums(*given, encoded[some], owners, n_variables + 1)
                for some in progress.each(blocks)
            ]
        )
        for column in range(self.encoder.n_model_columns, len(owners)):
            shift = encoded[:, column, None] - self.matrix[:, column] @ weights
            margins[:, owners[column]] += shift[:, :, None]
        return self.encoder.finish_changes(margins[:, :n_variables]).swapaxes(2, 3)
