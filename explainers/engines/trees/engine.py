"""The engine for sums of trees. It imports the kernels, and so numba, only once that pays."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.observations import Observations
from explainers.data.sample import Sample
from explainers.data.schema import Schema
from explainers.engines import progress
from explainers.engines.encoded import EncodedEngine, EncodedReplacements
from explainers.engines.engine import MAX_ENUMERATED_VARIABLES, Swept
from explainers.engines.replacements import Altered, Change
from explainers.engines.trees.forest import WORD, Forest
from explainers.engines.trees.loading import kernels_pay

if TYPE_CHECKING:
    from explainers.engines.trees.background import Background
    from explainers.engines.trees.changed_paths import ChangedPaths
    from explainers.engines.trees.walks import TreeWalks

_CHUNK_CELLS, _CHUNK_ROWS = 2**21, 2**15
#: Where a row's versions have fewer cells than this, it is faster to build and predict them whole.
FEWEST_CELLS_PER_ROW = 3000
_OBSERVATIONS_AT_ONCE = 2048


class TreeEngine(EncodedEngine):
    """Sends sets of rows down each tree at once; an additive output needs only leaf counts."""

    def __init__(self, forest: Forest, schema: Schema, sample: Sample) -> None:
        super().__init__(forest.encoder, schema, sample)
        self.forest = forest

    def should_call_model(self, n_rows: float) -> bool:
        """Tell whether the kernels have yet to start, and this work is too small to wait."""
        return not kernels_pay(n_rows * len(self.forest.form.roots) * (1 + self.forest.depth))

    @cached_property
    def background(self) -> "Background":
        """The sample as the kernels take it."""
        from explainers.engines.trees.background import Background

        return Background(self.forest, self.matrix, self.sample.weights)

    def predict_encoded(self, encoded: Floats) -> Floats:
        """Predict encoded rows with the kernels."""
        from explainers.engines.trees.background import predict_rows

        return predict_rows(self.forest, encoded)

    def predict(self) -> Floats:
        if self.should_call_model(len(self.sample)):
            return super().predict()
        return self._predictions.copy()

    @cached_property
    def _predictions(self) -> Floats:
        return self.predict_encoded(self.matrix)

    def predict_altered(self, replacements: EncodedReplacements, altered: Altered) -> Floats:
        if self.should_call_model(len(altered.rows)):
            return super().predict_altered(replacements, altered)
        examples, groups = replacements.altered_rows.distinct(altered)
        predictions = np.empty((len(examples), self.n_outputs))
        chunk_rows = min(_CHUNK_ROWS, _CHUNK_CELLS // len(self.encoder.sources))
        for chunk in progress.each(slices(len(examples), chunk_rows)):
            encoded = self.build(replacements, altered.take(examples[chunk]))
            predictions[chunk] = self.predict_encoded(encoded)
        return predictions[groups]

    @cached_property
    def _changed(self) -> "ChangedPaths":
        from explainers.engines.trees.changed_paths import ChangedPaths

        return ChangedPaths(self.matrix, self.forest, len(self.schema.columns))

    def predict_changes(
        self, replacements: EncodedReplacements, changes: list[Change]
    ) -> list[Floats]:
        n_rows = sum(len(change.rows) for change in changes)
        is_wide = n_rows * len(self.schema.columns) >= FEWEST_CELLS_PER_ROW * len(self.sample)
        if not is_wide or self.should_call_model(n_rows):
            return super().predict_changes(replacements, changes)
        return self._changed.predict(replacements.matrix, changes, self.predict)

    def predict_means(
        self, replacements: EncodedReplacements, picks: Ints, masks: Bools, keep: Ints
    ) -> Swept:
        if self.should_call_model(len(picks) * len(self.sample)):
            plain = EncodedEngine(self.encoder, self.schema, self.sample)
            return plain.predict_means(replacements, picks, masks, keep)
        return self.background.predict_means(replacements.matrix, picks, masks, keep)

    def predict_cases(self, replacements: EncodedReplacements, picks: Ints, masks: Bools) -> Floats:
        return self.predict_means(replacements, picks, masks, np.arange(len(self.sample))).curves

    @cached_property
    def _walks(self) -> "TreeWalks":
        from explainers.engines.trees.walks import TreeWalks

        return TreeWalks(self.forest, self.schema, self.matrix)

    def walk(self, observations: Observations, obs_index: Ints, rows: Ints, ranks: Ints) -> Floats:
        if self.should_call_model(ranks.size):
            plain = EncodedEngine(self.encoder, self.schema, self.sample)
            return plain.walk(observations, obs_index, rows, ranks)
        return self._walks.predict(self.prepared(observations).matrix, obs_index, rows, ranks)

    def shapley(self, observations: Observations, weights: Floats, pairs: Ints) -> Floats | None:
        n_variables, forest = len(self.schema.variables), self.forest
        if not self.predictor.is_additive or min(n_variables + 1, forest.depth) > WORD:
            return None
        # With more variables, the model would give sampled values in place of exact ones.
        is_enumerated = n_variables <= MAX_ENUMERATED_VARIABLES
        n_coalitions = 2**n_variables * len(observations) if is_enumerated else np.inf
        if self.should_call_model(n_coalitions * len(self.sample)):
            return None
        from explainers.engines.trees import sums

        encoded = self.prepared(observations).matrix
        # A constant column belongs to no variable; it gets an extra position, which stays zero.
        owners = np.append(self.schema.owners, n_variables)[self.encoder.sources]
        background = forest, self.background.rows, weights[self.background.order]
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
