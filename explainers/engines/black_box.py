"""The engine for any model: stack the altered rows, and call the model on the distinct ones."""

import time
from collections.abc import Callable, Iterable
from itertools import compress
from math import isqrt
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.engines import parallel, progress
from explainers.engines.altered_rows import AlteredRows
from explainers.engines.in_place import InputNotReturned, Layer, predict_in_place
from explainers.engines.replacements import Altered, Change, masks_of
from explainers.engines.stacking import StackingEngine

#: The most rows and cells in one call. A model's own memory can be many times its input's.
CALL_ROWS = 2**15
CALL_CELLS = 2**22
#: A model is cheap if it takes no longer than finding the distinct rows and building them would.
CHEAP_SECONDS_PER_ROW, CHEAP_SECONDS_PER_CELL = 4e-8, 2e-9
_CHEAP_SECONDS_PER_CALL = 3e-4
#: A job with fewer cells or layers than this is not worth timing the model for.
FEWEST_CELLS_IN_PLACE, _FEWEST_LAYERS = 2**22, 16
#: Holding this many more cells in place takes about as long as the least that a call costs.
_CELLS_PER_CALL = 2**14
_TIMED_CELLS = 2**18


def call_chunks(n_rows: int, width: int) -> list[slice]:
    """Cut rows of ``width`` cells into those of single calls to a model."""
    return slices(n_rows, min(CALL_ROWS, CALL_CELLS // width))


def _predict_all(predict: Callable[[Any], Floats], inputs: Iterable[Any], count: int) -> Floats:
    return np.concatenate(list(progress.each(parallel.apply(predict, inputs, count), [1] * count)))


def predict_frame(predict: Callable[[pd.DataFrame], Floats], frame: pd.DataFrame) -> Floats:
    """Predict a frame of any length, a chunk at a time."""
    chunks = call_chunks(*frame.shape)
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
    chunks = call_chunks(len(examples), width)
    inputs = (build(altered.take(examples[chunk])) for chunk in chunks)
    return _predict_all(predict, inputs, len(chunks))[groups]


class BlackBoxEngine(StackingEngine[AlteredRows]):
    """Calls the model on frames. It keeps no predictions, so the model may change between calls."""

    #: Whether the model is cheap and leaves its input alone; None until a large job asks.
    _works_in_place: bool | None = None

    def predict(self) -> Floats:
        return predict_frame(self.predictor.predict, self.sample.frame)

    def prepare(self, replacements: pd.DataFrame) -> AlteredRows:
        return AlteredRows(self.sample.frame, replacements)

    def predict_altered(self, replacements: AlteredRows, altered: Altered) -> Floats:
        width = max(len(self.schema.columns), self.n_outputs)
        predict, build = self.predictor.predict_without_copy, replacements.frame
        return predict_distinct(predict, build, replacements, altered, width)

    def predict_cases(self, replacements: AlteredRows, picks: Ints, masks: Bools) -> Floats:
        answers = self._in_place(replacements, list(map(Layer, masks, picks[:, None])))
        return super().predict_cases(replacements, picks, masks) if answers is None else answers

    def predict_changes(self, replacements: AlteredRows, changes: list[Change]) -> list[Floats]:
        every_row = np.arange(len(self.sample))
        is_whole = [
            len(rows) > 0
            and len(rows) % len(every_row) == 0
            and bool((rows.reshape(-1, len(every_row)) == every_row).all())
            for rows, _, _ in changes
        ]
        whole, rest = (list(compress(changes, at)) for at in (is_whole, np.logical_not(is_whole)))
        masks = masks_of([change.columns for change in whole], len(self.schema.columns))
        layers = [
            Layer(mask, picks)
            for mask, change in zip(masks, whole, strict=True)
            for picks in change.picks.reshape(-1, len(every_row))
        ]
        if (answers := self._in_place(replacements, layers)) is None:
            return super().predict_changes(replacements, changes)
        cuts = np.cumsum([len(change.rows) for change in whole])[:-1]
        of_whole = iter(np.split(answers.reshape(-1, self.n_outputs), cuts))
        of_rest = iter(super().predict_changes(replacements, rest) if rest else ())
        return [next(of_whole if own else of_rest) for own in is_whole]

    def _in_place(self, replacements: AlteredRows, layers: list[Layer]) -> Floats | None:
        """Predict whole layers without copying them, if that is both faster and safe."""
        n_rows, width = len(self.sample), max(len(self.schema.columns), self.n_outputs)
        if len(layers) < _FEWEST_LAYERS or len(layers) * n_rows * width < FEWEST_CELLS_IN_PLACE:
            return None
        if self._works_in_place is None:
            self._works_in_place = self._is_cheap(replacements, len(layers) * n_rows)
        if not self._works_in_place:
            return None
        # More copies of the background cost more to fill, and fewer make more calls.
        balanced = isqrt(len(layers) * _CELLS_PER_CALL // (n_rows * width))
        per_call = min(balanced, min(CALL_ROWS, CALL_CELLS // width) // n_rows)
        try:
            return predict_in_place(
                self.predictor.predict_without_copy, replacements, layers, per_call
            )
        except InputNotReturned:
            self._works_in_place = False
            return None

    def _is_cheap(self, source: AlteredRows, job_rows: int) -> bool:
        """Time the model on the background. The clock is the wall's, since a model may wait."""
        width = len(self.schema.columns)
        rows = np.arange(min(CALL_ROWS, _TIMED_CELLS // max(width, 64) + 1)) % len(self.sample)
        per_row = CHEAP_SECONDS_PER_ROW + width * CHEAP_SECONDS_PER_CELL
        allowed = _CHEAP_SECONDS_PER_CALL + len(rows) * per_row
        for tries in range(1, 6):
            frame, started = source.background(rows), time.perf_counter()
            self.predictor.predict_without_copy(frame)
            if (spent := time.perf_counter() - started) <= allowed:
                return True
            # A miss may be due to a cold cache or a busy machine. It gets another try if it was
            # near, or if that adds less than a hundredth to the job.
            if spent * tries > 8 * allowed and 100 * tries * len(rows) > job_rows:
                break
        return False
