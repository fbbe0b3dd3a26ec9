"""Turning every request into a list of altered rows, predicted in windows of bounded size."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.observations import Observations
from explainers.data.sample import Sample
from explainers.data.schema import Schema
from explainers.engines import progress
from explainers.engines.engine import Assignment, Engine, Swept
from explainers.engines.replacements import Altered, pack
from explainers.model.predictor import Predictor

#: The most altered rows, and the most numbers about them, that are held at once.
WINDOW_ROWS = 2**20
WINDOW_CELLS = 2**23

Replacements = TypeVar("Replacements")


class StackingEngine(Engine, Generic[Replacements]):
    """An engine that needs only to predict a list of altered rows.

    A subclass implements `prepare` and `predict_altered`, and overrides `predict_cases`
    or `predict_means` where the model's structure allows a faster way.
    """

    def __init__(self, predictor: Predictor, schema: Schema, sample: Sample) -> None:
        self.predictor = predictor
        self.schema = schema
        self.sample = sample
        self.n_outputs = predictor.n_outputs
        self._window = min(WINDOW_ROWS, WINDOW_CELLS // self.n_outputs)
        self._cached: tuple[Observations, Replacements] | None = None

    @abstractmethod
    def prepare(self, replacements: pd.DataFrame) -> Replacements:
        """Do the work that is needed once per frame of replacements."""

    @abstractmethod
    def predict_altered(self, replacements: Replacements, altered: Altered) -> Floats:
        """Predict one window of altered rows, with shape (len(altered.rows), n_outputs)."""

    def prepared(self, observations: Observations) -> Replacements:
        """Return `prepare` of the observations, cached because one call asks several times."""
        cached = self._cached
        if cached is None or cached[0] is not observations:
            cached = self._cached = (observations, self.prepare(observations.frame))
        return cached[1]

    def predict_means(
        self, replacements: Replacements, picks: Ints, masks: Bools, keep: Ints
    ) -> Swept:
        """Return the mean prediction over the background for each case, and the rows ``keep``.

        Case ``i`` overwrites the columns ``masks[i]`` of every row with replacement ``picks[i]``.
        """
        mean = np.empty((len(picks), self.n_outputs))
        curves = np.empty((len(picks), len(keep), self.n_outputs))
        for window in progress.each(slices(len(picks), self._window // len(self.sample))):
            block = self.predict_cases(replacements, picks[window], masks[window])
            mean[window], curves[window] = self.sample.weights @ block, block[:, keep]
        return Swept(mean, curves)

    def predict_cases(self, replacements: Replacements, picks: Ints, masks: Bools) -> Floats:
        """Predict every row under each case, with shape (n_cases, n_rows, n_outputs)."""
        n_rows = len(self.sample)
        cases = np.repeat(np.arange(len(picks)), n_rows)
        altered = Altered(np.tile(np.arange(n_rows), len(picks)), picks[cases], cases, masks)
        return self.predict_altered(replacements, altered).reshape(len(picks), n_rows, -1)

    def fix(self, observations: Observations, obs_index: Ints, coalitions: Bools) -> Floats:
        masks = coalitions[:, self.schema.owners]
        return self.predict_means(self.prepared(observations), obs_index, masks, np.arange(0)).mean

    def fix_rows(self, observations: Observations, obs_index: Ints, coalitions: Bools) -> Floats:
        masks, every_row = coalitions[:, self.schema.owners], np.arange(len(self.sample))
        return self.predict_means(self.prepared(observations), obs_index, masks, every_row).curves

    def walk(self, observations: Observations, obs_index: Ints, rows: Ints, ranks: Ints) -> Floats:
        replacements, owners = self.prepared(observations), self.schema.owners
        steps = np.arange(ranks.shape[1] + 1)
        walks = np.empty((len(rows), len(steps), self.n_outputs))
        stride = min(self._window, 4 * WINDOW_CELLS // len(owners)) // len(steps)
        for window in progress.each(slices(len(rows), stride)):
            masks = (ranks[window][:, None, owners] < steps[:, None]).reshape(-1, len(owners))
            starts, ends = (
                np.repeat(rows[window], len(steps)),
                np.repeat(obs_index[window], len(steps)),
            )
            altered = Altered(starts, ends, np.arange(len(masks)), masks)
            predictions = self.predict_altered(replacements, altered)
            walks[window] = predictions.reshape(-1, *walks.shape[1:])
        return walks

    def sweep(self, grids: Sequence[pd.DataFrame], keep: Ints | None = None) -> list[Swept]:
        if not grids:
            return []
        packed = pack(grids, self.sample.frame)
        sizes = [len(grid) for grid in grids]
        picks = np.repeat(packed.starts, sizes) + np.concatenate(list(map(np.arange, sizes)))
        masks = np.repeat(packed.masks, sizes, axis=0)
        keep = np.arange(0) if keep is None else keep
        mean, curves = self.predict_means(self.prepare(packed.frame), picks, masks, keep)
        cuts = np.cumsum(sizes)[:-1]
        return list(map(Swept, np.split(mean, cuts), np.split(curves, cuts)))

    def assign(self, assignments: Sequence[Assignment]) -> list[Floats]:
        if not assignments:
            return []
        packed = pack([assignment.values for assignment in assignments], self.sample.frame)
        replacements = self.prepare(packed.frame)
        sizes = [len(assignment.rows) for assignment in assignments]
        cases = np.repeat(np.arange(len(sizes)), sizes)
        rows = np.concatenate([assignment.rows for assignment in assignments])
        picks = np.concatenate([assignment.picks for assignment in assignments])
        altered = Altered(rows, picks + packed.starts[cases], cases, packed.masks)
        predictions = np.empty((len(rows), self.n_outputs))
        for window in progress.each(slices(len(rows), self._window)):
            predictions[window] = self.predict_altered(replacements, altered.take(window))
        return np.split(predictions, np.cumsum(sizes)[:-1])
