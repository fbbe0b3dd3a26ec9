"""The engine for linear models and GLMs: sum the terms, then apply the link."""

from functools import cached_property
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.observations import Observations
from explainers.data.sample import Sample
from explainers.data.schema import Schema
from explainers.engines.encoded import EncodedEngine, EncodedReplacements, Encoder
from explainers.engines.engine import Swept
from explainers.engines.replacements import Altered
from explainers.model import LinearTerms, UnreadableModel

MAX_PIECES = 8000
_CHUNK_CELLS = 2**20


class SplitTerms:
    """A linear form, with each term split by which of its columns come from a donor.

    A term over k raw columns becomes 2**k pieces, each the product of a part that depends only
    on the row and a part that depends only on the donor. For any case exactly one piece of each
    term is live, so the margins of all rows under all cases are one matrix product.
    """

    def __init__(self, form: LinearTerms, encoder: Encoder) -> None:
        self.encoder = encoder
        self.intercept = form.intercept
        offsets = range(encoder.n_model_columns, len(encoder.sources))
        factors = [*form.factors, *((column,) for column in offsets)]
        self._weights = np.vstack([form.coefficients, np.ones((len(offsets), len(form.intercept)))])
        self._factors = _padded(factors)
        sources = encoder.sources.tolist()
        raw = [sorted({sources[column] for column in term} - {-1}) for term in factors]
        if sum(2 ** len(columns) for columns in raw) > MAX_PIECES:
            raise UnreadableModel("the model has too many terms of high order")
        pieces = [
            (term, given, tuple(column for column in raw[term] if column not in given))
            for term in range(len(factors))
            for size in range(len(raw[term]) + 1)
            for given in combinations(raw[term], size)
        ]
        row_factors = [
            tuple(column for column in factors[term] if sources[column] not in given)
            for term, given, _ in pieces
        ]
        self._donor_factors = _padded(
            [tuple(c for c in factors[term] if sources[c] in given) for term, given, _ in pieces]
        )
        self._row_factors = _padded([columns for columns in row_factors if columns])
        self._reads_row = np.array([bool(columns) for columns in row_factors])
        self._given = _padded([given for _, given, _ in pieces])
        self._kept = _padded([kept for _, _, kept in pieces])
        self.coefficients = self._weights[[term for term, _, _ in pieces]]

    def predict(self, encoded: Floats) -> Floats:
        """Predict encoded rows."""
        return self.encoder.finish(
            self.intercept + _products(encoded, self._factors) @ self._weights
        )

    def row_parts(self, encoded: Floats) -> Floats:
        """Return each row's part of the pieces that have one."""
        return _products(encoded, self._row_factors)

    def margins(self, row_parts: Floats, donors: Floats, masks: Bools) -> Floats:
        """Return each row's margins under each case, as (n_cases, n_rows, n_margins)."""
        live = _products(masks, self._given) & _products(~masks, self._kept)
        parts = np.where(live, _products(donors, self._donor_factors), 0.0)
        reads_row = self._reads_row
        constant = self.intercept + parts[:, ~reads_row] @ self.coefficients[~reads_row]
        scaled = parts[:, None, reads_row] * self.coefficients[reads_row].T
        varying = scaled.reshape(-1, reads_row.sum()) @ row_parts.T
        return np.asarray(varying.reshape(*constant.shape, -1).swapaxes(1, 2) + constant[:, None])

    def shapley(self, mean_row_parts: Floats, observations: Floats, owners: Ints) -> Floats:
        """Return exact Shapley values of the margins: each term is a small game of its own."""
        shares = np.zeros((len(self._given), owners.max() + 1))
        for piece, sides in enumerate(zip(self._given, self._kept, strict=True)):
            given, kept = (sorted(set(owners[side[side >= 0]])) for side in sides)
            if not set(given) & set(kept):
                orders = comb(len(given) + len(kept), len(given))
                shares[piece, given] = 1 / (orders * max(len(given), 1))
                shares[piece, kept] = -1 / (orders * max(len(kept), 1))
        worth = _products(observations, self._donor_factors)
        worth[:, self._reads_row] *= mean_row_parts
        return np.stack([(worth * column) @ shares for column in self.coefficients.T], axis=-1)


def _padded(groups: list[tuple[int, ...]]) -> Ints:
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
    """Never calls the model: on the link scale a mean does not even visit the rows."""

    def __init__(self, terms: SplitTerms, schema: Schema, sample: Sample) -> None:
        super().__init__(terms.encoder, schema, sample)
        self._terms = terms

    @cached_property
    def _row_parts(self) -> Floats:
        return self._terms.row_parts(self.matrix)

    @cached_property
    def _mean_row_parts(self) -> Floats:
        return self.sample.weights @ self._row_parts

    def _outputs(
        self, parts: Floats, donors: EncodedReplacements, picks: Ints, masks: Bools
    ) -> Floats:
        with np.errstate(invalid="ignore"):
            return self.encoder.finish(self._terms.margins(parts, donors.matrix[picks], masks))

    def predict(self) -> Floats:
        return self._terms.predict(self.matrix)

    def predict_altered(self, donors: EncodedReplacements, altered: Altered) -> Floats:
        chunks = slices(len(altered.rows), _CHUNK_CELLS // len(self._terms.coefficients))
        outputs = [self._terms.predict(self.build(donors, altered.take(some))) for some in chunks]
        return np.concatenate(outputs)

    def predict_cases(self, donors: EncodedReplacements, picks: Ints, masks: Bools) -> Floats:
        return self._outputs(self._row_parts, donors, picks, masks)

    def cross(self, donors: EncodedReplacements, picks: Ints, masks: Bools, keep: Ints) -> Swept:
        if not self.predictor.is_additive:
            return super().cross(donors, picks, masks, keep)
        parts = np.vstack([self._mean_row_parts, self._row_parts[keep]])
        chunks = slices(len(picks), _CHUNK_CELLS // len(self._terms.coefficients))
        outputs = np.concatenate(
            [self._outputs(parts, donors, picks[some], masks[some]) for some in chunks]
        )
        return Swept(outputs[:, 0], outputs[:, 1:])

    def shapley(self, observations: Observations, weights: Floats) -> Floats | None:
        if not self.predictor.is_additive:
            return None
        encoded, owners = self.prepared(observations).matrix, self.schema.owners
        margins = [self._terms.shapley(own, encoded, owners) for own in weights.T @ self._row_parts]
        return np.moveaxis(self.encoder.finish_changes(np.array(margins)), 0, -1)
