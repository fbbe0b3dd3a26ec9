"""Changes to a linear model's rows, from only the terms that read the changed columns."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.engines import progress
from explainers.engines.changed_sums import ChangedSums, splitter
from explainers.engines.encoded import Encoder
from explainers.engines.engine import Swept
from explainers.engines.replacements import Change
from explainers.model import LinearTerms

#: With fewer terms, one matrix product over all of them sweeps faster.
MANY_TERMS = 100
_CHUNK_CELLS = 2**17


class ChangedTerms(ChangedSums):
    """A weighted sum of products of encoded columns, on the rows ``matrix``.

    Parameters
    ----------
    form : LinearTerms
        With offsets among its terms.
    factors : ndarray of shape (n_terms, highest_order)
        The form's factors, padded with -1.
    """

    def __init__(self, matrix: Floats, encoder: Encoder, form: LinearTerms, factors: Ints) -> None:
        super().__init__(matrix)
        self._encoder, self._intercept = encoder, form.intercept
        self._factors, self._weights = factors, form.coefficients
        self._sources = np.append(encoder.sources, -1)[factors]
        self._readers: dict[int, list[int]] = {}
        for term, sources in enumerate(self._sources.tolist()):
            for source in sources:
                self._readers.setdefault(source, []).append(term)

    def _terms(self, columns: Ints) -> tuple[Ints, Bools, Bools]:
        """Return the terms that read some columns, and their factors that do and that do not."""
        found = {term for column in columns.tolist() for term in self._readers.get(column, ())}
        terms = np.array(sorted(found), dtype=np.intp)
        is_replaced = np.isin(self._sources[terms], columns)
        return terms, is_replaced, ~is_replaced & (self._factors[terms] >= 0)

    def _cells(self, matrix: Floats, rows: Ints | slice, terms: Ints, is_used: Bools) -> Floats:
        """Return some terms' factors in some rows, as (n_rows, n_terms, order); 1 if not used."""
        factors = self._factors[terms]
        at = rows if isinstance(rows, slice) else rows[:, None, None]
        return np.where(is_used, matrix[at, factors], 1.0)

    def _chunks(self, n_rows: int, terms: Ints) -> list[slice]:
        width = len(terms) * max(self._factors.shape[1], len(self._intercept))
        return slices(n_rows, _CHUNK_CELLS // max(1, width))

    @cached_property
    def _splitter(self) -> float:
        largest = np.append(np.maximum(self.matrix.max(axis=0), -self.matrix.min(axis=0)), 1)
        return splitter((largest[self._factors].prod(axis=1) @ np.abs(self._weights)).max())

    def _halves(self, cells: Floats, terms: Ints) -> Floats:
        """Sum terms, as (n_rows, 2, n_margins): the coarse half, and the remainder."""
        parts = cells.prod(axis=2)[:, None] * self._weights[terms].T
        coarse = (parts + self._splitter) - self._splitter
        ones = np.ones(len(terms))
        sums = [
            half.reshape(len(cells) * len(self._intercept), -1) @ ones
            for half in (coarse, parts - coarse)
        ]
        return np.stack([half.reshape(len(cells), -1) for half in sums], axis=1)

    def _sums(self, matrix: Floats, terms: Ints) -> Floats:
        """Return `_halves` of some terms in every row of a matrix."""
        is_used = self._factors[terms] >= 0
        chunks = self._chunks(len(matrix), terms)
        parts = [self._halves(self._cells(matrix, c, terms, is_used), terms) for c in chunks]
        return np.concatenate(parts)

    @cached_property
    def _all_terms(self) -> Floats:
        return self._sums(self.matrix, np.arange(len(self._factors)))

    def _without(self, terms: Ints) -> Floats:
        """Return `_halves` of all other terms, in each background row."""
        return self._all_terms - self._sums(self.matrix, terms) if len(terms) else self._all_terms

    def _outputs(self, replacements: Floats, changes: Sequence[Change]) -> list[Floats]:
        sizes = [len(change.rows) for change in changes]
        with np.errstate(invalid="ignore", over="ignore"):
            return [self._changed(replacements, one) for one in progress.each(changes, sizes)]

    def _changed(self, replacements: Floats, change: Change) -> Floats:
        (rows, picks, columns), n_outputs = change, self._encoder.predictor.n_outputs
        terms, is_replaced, is_kept = self._terms(columns)
        outputs, rest = np.empty((len(rows), n_outputs)), self._without(terms)
        by_pick = None
        if len(rows) and len(terms) and not is_kept.any() and np.ptp(picks) < len(picks):
            # These terms read nothing of the row, so each replacement is summed just once.
            by_pick = self._sums(replacements[picks.min() : picks.max() + 1], terms)
            picks = picks - picks.min()
        for chunk in self._chunks(len(rows), terms if by_pick is None else terms[:1]):
            halves = rest.take(rows[chunk], axis=0)
            if by_pick is not None:
                halves += by_pick.take(picks[chunk], axis=0)
            elif len(terms):
                cells = self._cells(replacements, picks[chunk], terms, is_replaced)
                cells *= self._cells(self.matrix, rows[chunk], terms, is_kept)
                halves += self._halves(cells, terms)
            outputs[chunk] = self._encoder.to_outputs(halves[:, 0] + halves[:, 1] + self._intercept)
        return outputs

    def sweep(
        self, replacements: Floats, columns: Ints, points: Ints, keep: Ints, weights: Floats
    ) -> Swept:
        """Give every row each of some replacements; ``weights`` are those of the rows."""
        terms, is_replaced, is_kept = self._terms(columns)
        with np.errstate(invalid="ignore", over="ignore"):
            rest = self._without(terms).sum(axis=1) + self._intercept
            of_rows = self._cells(self.matrix, slice(None), terms, is_kept).prod(axis=2)
            if self._encoder.predictor.is_additive:
                # The mean row, which then has all the weight, stands for those that are not kept.
                rest, of_rows = (np.vstack([weights @ x, x[keep]]) for x in (rest, of_rows))
                weights, keep = np.eye(1, len(rest))[0], np.arange(1, len(rest))
            means, curves = [], []
            for chunk in slices(len(points), 8 * _CHUNK_CELLS // max(rest.size, len(terms))):
                cells = self._cells(replacements, points[chunk], terms, is_replaced)
                of_points = cells.prod(axis=2)
                margins = rest + of_rows @ (of_points[:, :, None] * self._weights[terms])
                outputs = self._encoder.to_outputs(margins)
                means.append(weights @ outputs)
                curves.append(outputs[:, keep])
        return Swept(np.concatenate(means), np.concatenate(curves))
