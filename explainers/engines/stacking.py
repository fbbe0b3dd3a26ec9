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
from explainers.engines.replacements import Altered, Change, Packed, is_part_of, masks_of, pack
from explainers.model.predictor import Predictor

#: The most altered rows, and the most numbers about them, that are held at once.
WINDOW_ROWS = 2**20
WINDOW_CELLS = 2**23

Replacements = TypeVar("Replacements")


class StackingEngine(Engine, Generic[Replacements]):
    """An engine that needs only to predict a list of altered rows.

    A subclass implements `predict`, `prepare` and `predict_altered`, and overrides the other
    ``predict_`` methods where the model's structure allows a faster way.
    """

    def __init__(self, predictor: Predictor, schema: Schema, sample: Sample) -> None:
        self.predictor = predictor
        self.schema = schema
        self.sample = sample
        self.n_outputs = predictor.n_outputs
        self._window = min(WINDOW_ROWS, WINDOW_CELLS // self.n_outputs)
        self._cached: tuple[pd.DataFrame, Replacements] | None = None

    @abstractmethod
    def prepare(self, replacements: pd.DataFrame) -> Replacements:
        """Do the work that is needed once per frame of replacements."""

    @abstractmethod
    def predict_altered(self, replacements: Replacements, altered: Altered) -> Floats:
        """Predict one window of altered rows, with shape (len(altered.rows), n_outputs)."""

    def prepared(self, observations: Observations) -> Replacements:
        """Return `prepare` of the observations, cached because one call asks several times."""
        return self._prepared_once(observations.frame)

    def _prepared_once(self, frame: pd.DataFrame) -> Replacements:
        cached = self._cached
        if cached is None or cached[0] is not frame:
            cached = self._cached = (frame, self.prepare(frame))
        return cached[1]

    def _packed(self, tables: Sequence[pd.DataFrame]) -> tuple[Replacements, Packed]:
        """Combine tables and prepare them. The sample's own columns are prepared only once."""
        frame = self.sample.frame
        if all(is_part_of(table, frame) for table in tables):
            place = frame.columns.get_loc
            columns = [np.array([place(name) for name in t.columns.tolist()]) for t in tables]
            return self._prepared_once(frame), Packed(frame, np.zeros(len(tables), int), columns)
        packed = pack(tables, frame)
        return self.prepare(packed.frame), packed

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
        n_rows, n_cases = len(self.sample), len(picks)
        rows, cases = np.arange(n_rows).repeat(n_cases), np.tile(np.arange(n_cases), n_rows)
        altered = Altered(rows, np.tile(picks, n_rows), cases, masks)
        by_row = self.predict_altered(replacements, altered).reshape(n_rows, n_cases, -1)
        return np.ascontiguousarray(by_row.swapaxes(0, 1))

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
        replacements, packed = self._packed(grids)
        ends = zip(packed.starts.tolist(), map(len, grids), strict=True)
        points = [np.arange(start, start + size) for start, size in ends]
        keep = np.arange(0) if keep is None else keep
        return self.predict_sweeps(replacements, packed.columns, points, keep)

    def predict_sweeps(
        self, replacements: Replacements, columns: list[Ints], points: list[Ints], keep: Ints
    ) -> list[Swept]:
        """Do as `sweep`, for grids given by their columns and their rows of the replacements."""
        width, sizes = len(self.schema.columns), list(map(len, points))
        picks, grids = np.concatenate(points), np.arange(len(sizes)).repeat(sizes)
        mean = np.empty((len(picks), self.n_outputs))
        curves = np.empty((len(picks), len(keep), self.n_outputs))
        for part in progress.each(slices(len(picks), WINDOW_CELLS // width)):
            first, last = grids[part][[0, -1]]
            masks = masks_of(columns[first : last + 1], width)[grids[part] - first]
            mean[part], curves[part] = self.predict_means(replacements, picks[part], masks, keep)
        cuts = np.cumsum(sizes)[:-1]
        return list(map(Swept, np.split(mean, cuts), np.split(curves, cuts)))

    def assign(self, assignments: Sequence[Assignment]) -> list[Floats]:
        if not assignments:
            return []
        replacements, packed = self._packed([assignment.values for assignment in assignments])
        placed = zip(assignments, packed.starts, packed.columns, strict=True)
        changes = [Change(a.rows, a.picks + start, columns) for a, start, columns in placed]
        return self.predict_changes(replacements, changes)

    def predict_changes(self, replacements: Replacements, changes: list[Change]) -> list[Floats]:
        """Do as `assign`, once its values are among the replacements."""
        altered = Altered.of(changes, len(self.schema.columns))
        predictions = np.empty((len(altered.rows), self.n_outputs))
        for window in progress.each(slices(len(predictions), self._window)):
            predictions[window] = self.predict_altered(replacements, altered.take(window))
        return np.split(predictions, np.cumsum([len(change.rows) for change in changes])[:-1])
