"""The engine for linear models and GLMs: sum the terms, then apply the link."""

from collections import defaultdict
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.observations import Observations
from explainers.data.sample import Sample
from explainers.data.schema import Schema
from explainers.engines import progress
from explainers.engines.changed_terms import MANY_TERMS, ChangedTerms
from explainers.engines.encoded import EncodedEngine, EncodedReplacements, Encoder
from explainers.engines.engine import Swept
from explainers.engines.linear_walks import LinearWalks
from explainers.engines.replacements import Altered, Change
from explainers.model import LinearTerms, UnreadableModel
from explainers.stats.coalitions import share_of

MAX_PIECES = 8000
_CHUNK_CELLS = 2**20
_CACHED_CELLS, _MIN_CASES = 2**18, 16


class SplitTerms:
    """A linear model, with each term split by which of its columns are replaced.

    A term over k raw columns becomes 2**k pieces. Each piece is the product of a part that depends
    only on the background row and a part that depends only on the replacement. Each case uses
    exactly one piece of each term, so the margins of all rows and cases are one matrix product.

    Attributes
    ----------
    form : LinearTerms
        The model's terms, and then one for each offset, with a coefficient of 1 in every margin.
    coefficients : ndarray of shape (n_pieces, n_margins)
    """

    def __init__(self, form: LinearTerms, encoder: Encoder) -> None:
        offsets = range(encoder.n_model_columns, len(encoder.sources))
        factors = [*form.factors, *((column,) for column in offsets)]
        weights = np.vstack([form.coefficients, np.ones((len(offsets), len(form.intercept)))])
        self.form, self.encoder = LinearTerms(form.intercept, weights, factors), encoder
        self.intercept = form.intercept
        self._factors = _padded(factors)
        sources = encoder.sources.tolist()
        raw = [sorted({sources[column] for column in term} - {-1}) for term in factors]
        if sum(2 ** len(columns) for columns in raw) > max(MAX_PIECES, 3 * len(sources)):
            raise UnreadableModel("the model has too many terms of high order")
        pieces = [
            (term, replaced, tuple(column for column in raw[term] if column not in replaced))
            for term in range(len(factors))
            for size in range(len(raw[term]) + 1)
            for replaced in combinations(raw[term], size)
        ]
        row_factors, replacement_factors = [], []
        for term, replaced, _ in pieces:
            row_factors.append(tuple(c for c in factors[term] if sources[c] not in replaced))
            replacement_factors.append(tuple(c for c in factors[term] if sources[c] in replaced))
        self._replacement_factors = _padded(replacement_factors)
        self._row_factors = _padded([columns for columns in row_factors if columns])
        self._reads_row = np.array([bool(columns) for columns in row_factors])
        self._replaced = _padded([replaced for _, replaced, _ in pieces])
        self._kept = _padded([kept for _, _, kept in pieces])
        self.coefficients = weights[[term for term, _, _ in pieces]]

    def predict(self, encoded: Floats) -> Floats:
        """Predict encoded rows."""
        margins = self.intercept + _products(encoded, self._factors) @ self.form.coefficients
        return self.encoder.to_outputs(margins)

    def changed(self, encoded: Floats) -> ChangedTerms:
        """Prepare to change a few columns of encoded rows."""
        return ChangedTerms(encoded, self.encoder, self.form, self._factors)

    def walks(self, encoded: Floats, schema: Schema) -> LinearWalks:
        """Prepare for walks that start at encoded rows."""
        return LinearWalks(encoded, self.encoder, self.form, self._factors, schema)

    def row_parts(self, encoded: Floats) -> Floats:
        """Return the part of each piece that depends on the background row, where there is one."""
        return _products(encoded, self._row_factors)

    def margins(self, row_parts: Floats, replacements: Floats, masks: Bools) -> Floats:
        """Return each row's margins under each case, as (n_cases, n_rows, n_margins)."""
        is_active = _products(masks, self._replaced) & _products(~masks, self._kept)
        parts = np.where(is_active, _products(replacements, self._replacement_factors), 0.0)
        reads_row = self._reads_row
        constant = self.intercept + parts[:, ~reads_row] @ self.coefficients[~reads_row]
        scaled = parts[:, None, reads_row] * self.coefficients[reads_row].T
        varying = scaled.reshape(-1, reads_row.sum()) @ row_parts.T
        return np.asarray(varying.reshape(*constant.shape, -1).swapaxes(1, 2) + constant[:, None])

    def shapley(self, means: Floats, observations: Floats, owners: Ints, pairs: Ints) -> Floats:
        """Return the margins' Shapley values and interactions, as sums of those of each piece.

        ``means`` holds the mean row parts under each weighting. The answer has shape
        (n_weightings, n_observations, n_variables + n_pairs, n_margins).
        """
        players = [*((i,) for i in range(owners.max() + 1)), *map(tuple, pairs.tolist())]
        numbers = {members: number for number, members in enumerate(players)}
        # Most pairs share no term, and get no column here.
        columns: dict[int, Floats] = defaultdict(lambda: np.zeros(len(self._replaced)))
        for piece, sides in enumerate(zip(self._replaced, self._kept, strict=True)):
            replaced, kept = (set(owners[side[side >= 0]].tolist()) for side in sides)
            involved = [] if replaced & kept else sorted(replaced | kept)
            for members in (*combinations(involved, 1), *combinations(involved, 2)):
                if members in numbers:
                    columns[numbers[members]][piece] = share_of(set(members), replaced, kept)
        shares = np.array(list(columns.values())).reshape(-1, len(self._replaced)).T
        parts = _products(observations, self._replacement_factors)
        answer = np.zeros((len(means), len(observations), len(players), len(self.intercept)))
        for weighting, mean in zip(answer, means, strict=True):
            values = parts.copy()
            values[:, self._reads_row] *= mean
            for margin, coefficients in enumerate(self.coefficients.T):
                weighting[:, list(columns), margin] = (values * coefficients) @ shares
        return answer


def _padded(groups: list[tuple[int, ...]]) -> Ints:
    """Stack groups of columns as rows, filled up with -1."""
    width = max(1, *map(len, groups), 0)
    return np.array([(*group, *[-1] * (width - len(group))) for group in groups]).reshape(-1, width)


def _products(matrix: NDArray[Any], groups: Ints) -> NDArray[Any]:
    """Multiply groups of columns; the padding -1 picks a column of ones."""
    padded = np.column_stack([matrix, np.ones(len(matrix), dtype=matrix.dtype)])
    product: NDArray[Any] = padded.take(groups[:, 0], axis=1)
    for columns in groups.T[1:]:
        product *= padded.take(columns, axis=1)
    return product


class LinearEngine(EncodedEngine):
    """Predicts from the coefficients. On the link scale, means need only the column means."""

    def __init__(self, terms: SplitTerms, schema: Schema, sample: Sample) -> None:
        super().__init__(terms.encoder, schema, sample)
        self.terms = terms

    @cached_property
    def _row_parts(self) -> Floats:
        return self.terms.row_parts(self.matrix)

    @cached_property
    def _mean_row_parts(self) -> Floats:
        return self.sample.weights @ self._row_parts

    @cached_property
    def _changed(self) -> ChangedTerms:
        return self.terms.changed(self.matrix)

    def _outputs(
        self, parts: Floats, replacements: EncodedReplacements, picks: Ints, masks: Bools
    ) -> Floats:
        with np.errstate(invalid="ignore"):
            margins = self.terms.margins(parts, replacements.matrix[picks], masks)
            return self.encoder.to_outputs(margins)

    def predict(self) -> Floats:
        return self.terms.predict(self.matrix)

    def predict_altered(self, replacements: EncodedReplacements, altered: Altered) -> Floats:
        chunks = slices(len(altered.rows), _CHUNK_CELLS // max(self.terms.coefficients.shape))
        encoded = (self.build(replacements, altered.take(chunk)) for chunk in chunks)
        return np.concatenate([self.terms.predict(rows) for rows in encoded])

    def predict_cases(self, replacements: EncodedReplacements, picks: Ints, masks: Bools) -> Floats:
        # A link makes several passes over the margins, which are faster while those are in cache.
        cells = len(self.sample) * len(self.terms.intercept)
        outputs = np.empty((len(picks), len(self.sample), self.n_outputs))
        for at in slices(len(picks), max(_CACHED_CELLS // cells, _MIN_CASES)):
            outputs[at] = self._outputs(self._row_parts, replacements, picks[at], masks[at])
        return outputs

    def predict_means(
        self, replacements: EncodedReplacements, picks: Ints, masks: Bools, keep: Ints
    ) -> Swept:
        if not self.predictor.is_additive:
            return super().predict_means(replacements, picks, masks, keep)
        parts = np.vstack([self._mean_row_parts, self._row_parts[keep]])
        chunks = slices(len(picks), _CHUNK_CELLS // len(self.terms.coefficients))
        by_chunk = [self._outputs(parts, replacements, picks[c], masks[c]) for c in chunks]
        outputs = np.concatenate(by_chunk)
        return Swept(outputs[:, 0], outputs[:, 1:])

    @cached_property
    def _walks(self) -> LinearWalks:
        return self.terms.walks(self.matrix, self.schema)

    def walk(self, observations: Observations, obs_index: Ints, rows: Ints, ranks: Ints) -> Floats:
        summed = self._walks.predict(self.prepared(observations).matrix, obs_index, rows, ranks)
        return super().walk(observations, obs_index, rows, ranks) if summed is None else summed

    def predict_changes(
        self, replacements: EncodedReplacements, changes: list[Change]
    ) -> list[Floats]:
        return self._changed.predict(replacements.matrix, changes, self.predict)

    def predict_sweeps(
        self, replacements: EncodedReplacements, columns: list[Ints], points: list[Ints], keep: Ints
    ) -> list[Swept]:
        if len(self.terms.coefficients) < 2 * MANY_TERMS:
            return super().predict_sweeps(replacements, columns, points, keep)
        grids, weights = progress.each(zip(columns, points, strict=True)), self.sample.weights
        return [self._changed.sweep(replacements.matrix, *grid, keep, weights) for grid in grids]

    def shapley(self, observations: Observations, weights: Floats, pairs: Ints) -> Floats | None:
        if not self.predictor.is_additive:
            return None
        encoded, owners = self.prepared(observations).matrix, self.schema.owners
        margins = self.terms.shapley(weights.T @ self._row_parts, encoded, owners, pairs)
        return np.moveaxis(self.encoder.to_output_changes(margins), 0, -1)
