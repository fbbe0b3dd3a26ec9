"""The engine for any model: stack the altered rows, and call the model on the distinct ones."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, slices
from explainers.engines import parallel, progress
from explainers.engines.altered_rows import AlteredRows
from explainers.engines.replacements import Altered
from explainers.engines.stacking import StackingEngine

#: The most rows and cells in one call. A model's own memory can be many times its input's.
CALL_ROWS = 2**15
CALL_CELLS = 2**22


def _chunks(n_rows: int, width: int) -> list[slice]:
    return slices(n_rows, min(CALL_ROWS, CALL_CELLS // width))


def _predict_all(predict: Callable[[Any], Floats], inputs: Iterable[Any], count: int) -> Floats:
    return np.concatenate(list(progress.each(parallel.apply(predict, inputs, count), [1] * count)))


def predict_frame(predict: Callable[[pd.DataFrame], Floats], frame: pd.DataFrame) -> Floats:
    """Predict a frame of any length, a chunk at a time."""
    chunks = _chunks(*frame.shape)
    frames = (frame.iloc[chunk].reset_index(drop=True) for chunk in chunks)
    return _predict_all(predict, frames, len(chunks))


def predict_distinct(
    predict: Callable[[Any], Floats],
    build: Callable[[Altered], Any],
    altered_rows: AlteredRows,
    altered: Altered,
    width: int,
) -> Floats:
    """Predict each distinct altered row only once; ``build`` makes the input for ``predict``."""
    examples, groups = altered_rows.distinct(altered)
    chunks = _chunks(len(examples), width)
    inputs = (build(altered.take(examples[chunk])) for chunk in chunks)
    return _predict_all(predict, inputs, len(chunks))[groups]


class BlackBoxEngine(StackingEngine[AlteredRows]):
    """Calls the model on frames. It keeps no predictions, so the model may change between calls."""

    def predict(self) -> Floats:
        return predict_frame(self.predictor.predict, self.sample.frame)

    def prepare(self, replacements: pd.DataFrame) -> AlteredRows:
        return AlteredRows(self.sample.frame, replacements)

    def predict_altered(self, replacements: AlteredRows, altered: Altered) -> Floats:
        width = max(len(self.schema.columns), self.n_outputs)
        predict, build = self.predictor.predict_without_copy, replacements.frame
        return predict_distinct(predict, build, replacements, altered, width)
