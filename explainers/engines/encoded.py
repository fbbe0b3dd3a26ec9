"""The engine that encodes rows once, and then alters them as arrays of model columns."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats
from explainers.data.sample import Sample
from explainers.data.schema import Schema
from explainers.engines.altered_rows import AlteredRows
from explainers.engines.black_box import predict_distinct
from explainers.engines.engine import NonFiniteEncodedRows
from explainers.engines.replacements import Altered
from explainers.engines.stacking import StackingEngine
from explainers.model import Encoding, UnreadableModel
from explainers.model.predictor import Predictor, as_matrix

#: Encoded rows are dense, so a very wide (and in practice sparse) encoding is left to the model.
MAX_MODEL_COLUMNS = 2000


class Encoder:
    """Turns rows into the final estimator's numeric columns, with offsets as further columns.

    Attributes
    ----------
    n_model_columns : int
        The columns before the offsets. Each later column is added to every margin.
    sources : ndarray of shape (n_encoded_columns,)
        For each encoded column, the schema position of its raw column, or -1 for a constant.
    """

    def __init__(self, predictor: Predictor, schema: Schema, encoding: Encoding) -> None:
        self.predictor = predictor
        self._transform = encoding.transform
        self.n_model_columns = len(encoding.sources)
        positions = {name: position for position, name in enumerate(schema.columns)}
        sources = [*encoding.sources, *predictor.offsets.sources]
        self.sources = np.array([-1 if name is None else positions[str(name)] for name in sources])
        if len(sources) > MAX_MODEL_COLUMNS:
            raise UnreadableModel(f"the model has more than {MAX_MODEL_COLUMNS:,} encoded columns")

    def encode(self, frame: pd.DataFrame) -> Floats:
        """Encode a conformed frame, with shape (n_rows, n_encoded_columns)."""
        encoded = np.asarray(self._transform(self.predictor.model_frame(frame)), dtype=np.float64)
        if self.predictor.offsets:
            encoded = np.column_stack([encoded, self.predictor.offsets.terms(frame)])
        return np.ascontiguousarray(encoded)

    def encoded_masks(self, masks: Bools) -> Bools:
        """Turn masks over the schema's columns into masks over the encoded ones."""
        return np.asarray(masks[:, self.sources] & (self.sources >= 0))

    def to_outputs(self, margins: Floats) -> Floats:
        """Turn margins into outputs, which must be finite."""
        outputs = self.predictor.to_outputs(margins)
        if not np.isfinite(outputs).all():
            raise NonFiniteEncodedRows("The model gave NaN or infinity for some altered rows.")
        return outputs

    def to_output_changes(self, changes: Floats) -> Floats:
        """Turn changes in the margins of an additive model into changes in its outputs."""
        return self.to_outputs(changes) - self.to_outputs(np.zeros(changes.shape[-1]))

    def offsets(self, encoded: Floats) -> Floats:
        """Return what is added to each encoded row's margins, with shape (n_rows, 1)."""
        return np.asarray(encoded[:, self.n_model_columns :].sum(axis=1, keepdims=True))

    def predict(self, encoded: Floats) -> Floats:
        """Call the final estimator on encoded rows."""
        returned = self.predictor.adapter.evaluate(encoded[:, : self.n_model_columns])
        return self.to_outputs(as_matrix(returned, len(encoded)) + self.offsets(encoded))


@dataclass
class EncodedReplacements:
    """Replacements as model columns."""

    matrix: Floats
    frame: pd.DataFrame
    sample: pd.DataFrame

    @cached_property
    def altered_rows(self) -> AlteredRows:
        """The raw values, in which duplicate rows are found faster than in the encoded ones."""
        return AlteredRows(self.sample, self.frame)


class EncodedEngine(StackingEngine[EncodedReplacements]):
    """Skips a pipeline's preprocessing, and calls its final estimator on arrays.

    An engine that works from structure raises `NonFiniteEncodedRows`; the call is then
    repeated on the black box, whose error shows the rows at fault.
    """

    def __init__(self, encoder: Encoder, schema: Schema, sample: Sample) -> None:
        super().__init__(encoder.predictor, schema, sample)
        self.encoder = encoder

    @cached_property
    def matrix(self) -> Floats:
        """The background rows, encoded."""
        return self.encoder.encode(self.sample.frame)

    def predict(self) -> Floats:
        return self.encoder.predict(self.matrix.copy())

    def prepare(self, replacements: pd.DataFrame) -> EncodedReplacements:
        return EncodedReplacements(
            self.encoder.encode(replacements), replacements, self.sample.frame
        )

    def build(self, replacements: EncodedReplacements, altered: Altered) -> Floats:
        """Build altered rows as model columns."""
        masks = self.encoder.encoded_masks(altered.masks)
        return altered._replace(masks=masks).build(self.matrix, replacements.matrix)

    def predict_altered(self, replacements: EncodedReplacements, altered: Altered) -> Floats:
        build, rows = partial(self.build, replacements), replacements.altered_rows
        width = len(self.encoder.sources)
        return predict_distinct(self.encoder.predict, build, rows, altered, width)
