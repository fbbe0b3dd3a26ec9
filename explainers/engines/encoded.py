"""The engine that encodes rows once, and then alters them as arrays of model columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.sample import Sample
from explainers.data.schema import Schema
from explainers.engines.altered_rows import AlteredRows
from explainers.engines.black_box import predict_distinct
from explainers.engines.engine import require_finite
from explainers.engines.replacements import Altered
from explainers.engines.stacking import StackingEngine
from explainers.engines.trial import Trial, tried
from explainers.model import Encoding, UnreadableModel, Untraced
from explainers.model.predictor import Predictor, as_matrix

#: Encoded rows are dense. So an encoding is left to the model if it is wider than this and than
#: twice the data, which in practice means that it is sparse.
MAX_MODEL_COLUMNS = 2000


def _encode(predictor: Predictor, transform: Callable[..., Floats], frame: pd.DataFrame) -> Floats:
    encoded = np.asarray(transform(predictor.model_frame(frame)), dtype=np.float64)
    if predictor.offsets:
        encoded = np.column_stack([encoded, predictor.offsets.terms(frame)])
    return np.ascontiguousarray(encoded)


class Encoder:
    """Turns rows into the final estimator's numeric columns, with offsets as further columns.

    Attributes
    ----------
    n_model_columns : int
        The columns before the offsets. Each later column is added to every margin.
    sources : ndarray of shape (n_encoded_columns,)
        For each encoded column, the schema position of its raw column, or -1 for a constant.
    """

    def __init__(
        self, predictor: Predictor, encoding: Encoding, sources: Ints, trial: Trial | None
    ) -> None:
        self.predictor, self.sources = predictor, sources
        self._transform, self._trial = encoding.transform, trial
        self.n_model_columns = len(sources) - len(predictor.offsets.sources)

    def encode(self, frame: pd.DataFrame, background: pd.DataFrame | None = None) -> Floats:
        """Encode a conformed frame, with shape (n_rows, n_encoded_columns).

        Sources that were found by trial are checked on these rows, also in mixtures with the
        ``background`` that they will alter. `UnreadableModel` is raised if they do not hold.
        """
        encoded = self.encode_unchecked(frame)
        if self._trial is not None:
            self._trial.check(frame, encoded, background)
        return encoded

    def encode_unchecked(self, frame: pd.DataFrame) -> Floats:
        """Do as `encode`, for rows that will not be mixed."""
        return _encode(self.predictor, self._transform, frame)

    def encoded_masks(self, masks: Bools) -> Bools:
        """Turn masks over the schema's columns into masks over the encoded ones."""
        return np.asarray(masks[:, self.sources] & (self.sources >= 0))

    def to_outputs(self, margins: Floats) -> Floats:
        """Turn margins into outputs, which must be finite."""
        return require_finite(self.predictor.to_outputs(margins))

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


class Encoders:
    """Builds the encoders of a model and of its parts, with one trial for each encoding."""

    def __init__(self, schema: Schema, probe: pd.DataFrame, trusts_users_code: bool) -> None:
        self.schema, self.probe, self._trusts_users_code = schema, probe, trusts_users_code
        self._trials: dict[int, tuple[Encoding, Trial | UnreadableModel]] = {}

    def build(self, predictor: Predictor, encoding: Encoding) -> Encoder:
        """Raise `UnreadableModel` unless each encoded column depends on only one raw column."""
        if not isinstance(encoding.sources, Untraced):
            positions = {name: position for position, name in enumerate(self.schema.columns)}
            names = [*encoding.sources, *predictor.offsets.sources]
            self._require_narrow(len(names))
            sources = np.array([-1 if name is None else positions[str(name)] for name in names])
            return Encoder(predictor, encoding, sources, None)
        if id(encoding) not in self._trials:
            try:
                self._trials[id(encoding)] = encoding, self._try(predictor, encoding)
            except UnreadableModel as error:
                self._trials[id(encoding)] = encoding, error
        trial = self._trials[id(encoding)][1]
        if isinstance(trial, UnreadableModel):
            raise trial
        return Encoder(predictor, encoding, trial.sources, trial)

    def _try(self, predictor: Predictor, encoding: Encoding) -> Trial:
        untraced, encode = encoding.sources, partial(_encode, predictor, encoding.transform)
        assert isinstance(untraced, Untraced)
        if untraced.is_users_code and not self._trusts_users_code:
            raise UnreadableModel(
                f"{untraced.subject} runs code of your own, which may combine columns in rare "
                "rows. If it never does, name the engine with engine="
            )
        self._require_narrow(tried(encode, untraced.subject, self.probe.iloc[:2]).shape[1])
        return Trial(encode, untraced.subject, self.probe)

    def _require_narrow(self, n_columns: int) -> None:
        if n_columns > (limit := max(MAX_MODEL_COLUMNS, 2 * len(self.schema.columns))):
            raise UnreadableModel(f"the model has more than {limit:,} encoded columns")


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
        encoded = self.encoder.encode(replacements, self.sample.frame)
        return EncodedReplacements(encoded, replacements, self.sample.frame)

    def build(self, replacements: EncodedReplacements, altered: Altered) -> Floats:
        """Build altered rows as model columns."""
        masks = self.encoder.encoded_masks(altered.masks)
        return altered._replace(masks=masks).build(self.matrix, replacements.matrix)

    def predict_altered(self, replacements: EncodedReplacements, altered: Altered) -> Floats:
        build, rows = partial(self.build, replacements), replacements.altered_rows
        width = len(self.encoder.sources)
        return predict_distinct(self.encoder.predict, build, rows, altered, width)
