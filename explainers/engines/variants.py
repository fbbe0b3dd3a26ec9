"""Variants: a few rows, each predicted many times over with other values of several inputs.

A variant is a row's number, and a position on each axis: NaN where the row keeps its own value.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints, slices
from explainers.data.axes import Axis
from explainers.data.cells import take
from explainers.engines.black_box import CALL_CELLS, call_chunks, predict_frame
from explainers.engines.encoded import EncodedEngine
from explainers.engines.engine import Engine
from explainers.engines.linear import LinearEngine
from explainers.engines.replacements import join, pack
from explainers.model.predictor import Predictor

Mixer: TypeAlias = Callable[[Ints], Floats]


class Predicted(NamedTuple):
    """The answer for some variants."""

    outputs: Floats  #: (n_variants, n_outputs)
    margins: Floats | None = None  #: (n_variants,) the one margin of a linear model


class Codebook(NamedTuple):
    """Positions of one axis, and their encoded columns."""

    positions: Floats  #: (n_positions,) in increasing order
    encoded: Floats  #: (n_positions, n_columns)
    is_affine: bool = False  #: whether other positions can be interpolated


class Variants:
    """Builds variants as frames, and calls the model itself."""

    def __init__(self, predictor: Predictor, rows: pd.DataFrame, axes: Sequence[Axis]) -> None:
        self.predictor, self.rows, self.axes = predictor, rows, axes

    @property
    def is_linear(self) -> bool:
        """Whether there are margins, which move in proportion to each number."""
        return False

    def frame(self, rows: Ints, positions: Floats) -> pd.DataFrame:
        """Build the variants in the data's schema."""
        columns = {}
        for axis, along in zip(self.axes, positions.T, strict=True):
            changed = np.flatnonzero(~np.isnan(along))
            if len(changed):
                codes, distinct = pd.factorize(along[changed])
                picks = rows.copy()
                picks[changed] = len(self.rows) + codes
                for name, values in axis.frame(distinct).items():
                    columns[name] = take(join([self.rows[name], values]), picks)
        whole = {n: columns[n] if n in columns else take(self.rows[n], rows) for n in self.rows}
        return pd.DataFrame(whole, copy=False)

    def predict(self, rows: Ints, positions: Floats) -> Predicted:
        """Predict variants, given as (n_variants,) and (n_variants, n_axes)."""
        return Predicted(self.ask(self.predictor, rows, positions))

    def ask(self, predictor: Predictor, rows: Ints, positions: Floats) -> Floats:
        """Give variants to a predictor of the model itself, whatever structure it has."""
        chunks = slices(len(rows), 4 * CALL_CELLS // self.rows.shape[1])
        frames = (self.frame(rows[chunk], positions[chunk]) for chunk in chunks)
        return np.concatenate([predict_frame(predictor.predict, frame) for frame in frames])


class EncodedVariants(Variants):
    """Encodes each position of an axis once, and assembles variants from the model's columns.

    Attributes
    ----------
    columns : list of ndarray
        The encoded columns that each axis moves.
    codebooks : tuple of Codebook
        What has been learnt of each axis. It holds for any rows.
    """

    def __init__(self, engine: EncodedEngine, axes: Sequence[Axis]) -> None:
        super().__init__(engine.predictor, engine.sample.frame, axes)
        self._engine, self._encoder = engine, engine.encoder
        names = pd.Index(list(engine.schema.columns))
        self.columns = [
            np.flatnonzero(np.isin(self._encoder.sources, names.get_indexer(axis.column_names)))
            for axis in axes
        ]
        self.codebooks = tuple(Codebook(np.empty(0), np.empty((0, len(x)))) for x in self.columns)

    def learn(self, wanted: Sequence[Floats]) -> None:
        """Encode the positions of each axis that are new, all in one pass through the pipeline."""
        new, books = {}, list(self.codebooks)
        for at, (positions, (known, _, _)) in enumerate(zip(wanted, books, strict=True)):
            is_new = np.append(known, np.nan)[np.searchsorted(known, positions)] != positions
            if is_new.any():
                new[at] = np.unique(positions[is_new])
        if not new:
            return
        frame = pack([self.axes[at].frame(x) for at, x in new.items()], self.rows).frame
        parts = {at: [books[at].encoded] for at in new}
        for chunk in slices(len(frame), CALL_CELLS // len(self._encoder.sources)):
            encoded = self._encoder.encode(frame.iloc[chunk].reset_index(drop=True))
            for at, positions in new.items():
                parts[at].append(encoded[: max(0, len(positions) - chunk.start), self.columns[at]])
        for at, positions in new.items():
            known = np.append(books[at].positions, positions)
            order = np.argsort(known)
            known, encoded = known[order], np.vstack(parts[at])[order]
            # With this many points on a line, as after a scaler, others are put on it too.
            books[at] = Codebook(known, encoded, len(known) >= 100 and _is_on_line(known, encoded))
        self.codebooks = tuple(books)

    def encoded(self, at: int, positions: Floats) -> Floats:
        """Return the `columns` of axis ``at``, for positions that were learnt."""
        book = self.codebooks[at]
        return book.encoded[np.searchsorted(book.positions, positions)]

    def thresholds(self, at: int) -> list[Floats] | None:
        """Return the increasing split points of each of an axis's `columns`, if it has trees."""
        return None

    def predict(self, rows: Ints, positions: Floats) -> Predicted:
        by_axis = np.ascontiguousarray(positions.T)
        self.learn(
            [x[~np.isnan(x)] if self._is_open(at) else x[:0] for at, x in enumerate(by_axis)]
        )
        chunks = call_chunks(len(rows), len(self._encoder.sources))
        answers = [self._evaluate(self._assemble(rows[c], by_axis[:, c])) for c in chunks]
        margins = [answer.margins for answer in answers if answer.margins is not None]
        outputs = np.concatenate([answer.outputs for answer in answers])
        return Predicted(outputs, np.concatenate(margins) if margins else None)

    def mixer(self, values: Mapping[str, pd.Series]) -> Mixer:
        """Return a function that predicts rows made of some values of every column.

        It takes the number of each row's value in each column, as (n_rows, n_columns).
        """
        places = np.arange(max(map(len, values.values())))
        padded = {name: take(x, np.minimum(places, len(x) - 1)) for name, x in values.items()}
        encoded = self._encoder.encode(pd.DataFrame(padded, copy=False))
        # A constant column is the same in every row, so its source, -1, may stand for any.
        sources, columns = self._encoder.sources, np.arange(encoded.shape[1])

        def predict(picks: Ints) -> Floats:
            chunks = call_chunks(len(picks), len(columns))
            rows = (encoded[picks[chunk].take(sources, axis=1), columns] for chunk in chunks)
            return np.concatenate([self._evaluate(part).outputs for part in rows])

        return predict

    def _is_open(self, at: int) -> bool:
        """Tell whether an axis may be asked for positions that need the pipeline."""
        return not (self.codebooks[at].is_affine or self.axes[at].has_levels)

    def _assemble(self, rows: Ints, by_axis: Floats) -> Floats:
        matrix: Floats = self._engine.matrix.take(rows, axis=0)
        for at, (along, book) in enumerate(zip(by_axis, self.codebooks, strict=True)):
            changed = np.flatnonzero(along == along)
            if not len(changed):
                continue
            if book.is_affine and not self.axes[at].has_levels:
                for column, values in zip(self.columns[at], book.encoded.T, strict=True):
                    matrix[changed, column] = np.interp(along[changed], book.positions, values)
            else:
                matrix[changed[:, None], self.columns[at]] = self.encoded(at, along[changed])
        return matrix

    def _evaluate(self, encoded: Floats) -> Predicted:
        return Predicted(self._encoder.predict(encoded))


def _is_on_line(positions: Floats, encoded: Floats) -> bool:
    if len(positions) < 3 or not np.isfinite(encoded).all():
        return len(positions) < 3
    shares = (positions[:, None] - positions[0]) / (positions[-1] - positions[0])
    line = encoded[0] + shares * (encoded[-1] - encoded[0])
    return bool((np.abs(encoded - line) <= 1e-12 * np.abs(encoded).max(axis=0)).all())


class LinearVariants(EncodedVariants):
    """Predicts from the coefficients."""

    def __init__(self, engine: LinearEngine, axes: Sequence[Axis]) -> None:
        super().__init__(engine, axes)
        self._terms = engine.terms

    @property
    def is_linear(self) -> bool:
        books = zip(self.axes, self.codebooks, strict=True)
        is_straight = all(x.has_levels or _is_on_line(b.positions, b.encoded) for x, b in books)
        return self._slopes is not None and is_straight

    @cached_property
    def _slopes(self) -> Floats | None:
        """The margin's coefficient of each encoded column and then of 1, if it has no products."""
        form = self._terms.form
        if len(form.intercept) > 1 or any(len(term) > 1 for term in form.factors):
            return None
        slopes = np.append(np.zeros(len(self._encoder.sources)), form.intercept)
        np.add.at(slopes, [(*term, -1)[0] for term in form.factors], form.coefficients[:, 0])
        return slopes

    def _evaluate(self, encoded: Floats) -> Predicted:
        if self._slopes is None:
            return Predicted(self._terms.predict(encoded))
        margins = encoded @ self._slopes[:-1] + self._slopes[-1]
        return Predicted(self._encoder.to_outputs(margins[:, None]), margins)


class TreeVariants(EncodedVariants):
    """Predicts from the trees, and knows where they split."""

    def __init__(self, engine: EncodedEngine, axes: Sequence[Axis]) -> None:
        from explainers.engines.trees.engine import TreeEngine

        assert isinstance(engine, TreeEngine)
        super().__init__(engine, axes)
        self._trees = engine

    def thresholds(self, at: int) -> list[Floats] | None:
        from explainers.engines.trees.forest import ZERO

        conditions, found = self._trees.forest.layout[1], []
        if (self.columns[at] >= self._encoder.n_model_columns).any():
            return None  # An offset acts smoothly.
        for column in self.columns[at]:
            own = slice(*conditions.starts[column : column + 2])
            if (conditions.level_set[own] >= 0).any():
                return None
            zeros = [-2 * ZERO, ZERO] if conditions.zero_is_missing[own].any() else []
            found.append(np.union1d(conditions.threshold[own], zeros))
        return found

    def _evaluate(self, encoded: Floats) -> Predicted:
        if self._trees.should_call_model(len(encoded)):
            return super()._evaluate(encoded)
        return Predicted(self._trees.predict_encoded(encoded))


def variants_for(name: str, engine: Engine, predictor: Predictor, axes: Sequence[Axis]) -> Variants:
    """Return variants of an engine's rows, with as much structure as the engine ``name`` has."""
    if isinstance(engine, LinearEngine):
        return LinearVariants(engine, axes)
    if isinstance(engine, EncodedEngine):
        return (TreeVariants if name == "trees" else EncodedVariants)(engine, axes)
    return Variants(predictor, engine.sample.frame, axes)
