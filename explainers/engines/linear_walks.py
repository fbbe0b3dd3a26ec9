"""Walks through a linear model: the margin is a cumulative sum of what each variable changes."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints, slices
from explainers.data.schema import Schema
from explainers.engines.encoded import Encoder
from explainers.model import LinearTerms

#: A cumulative sum keeps the rounding error of its largest value, even once that is taken back.
_LARGEST_MARGIN = 1e6
_TERMS_AT_ONCE = 16


class _Terms(NamedTuple):
    """Terms that read the same variables."""

    variables: tuple[int, ...]
    columns: Ints  #: (n_variables, n_terms, width) each variable's factors; -1 stands for a one
    coefficients: Floats  #: (n_margins, n_terms)

    def parts(self, encoded: Floats) -> Floats:
        """Return each variable's factor in each term, as (n_variables, n_terms, n_rows)."""
        factors = np.where(self.columns[..., None] >= 0, encoded.T[self.columns], 1.0)
        return np.asarray(factors.prod(axis=2))


class LinearWalks:
    """Answers `Engine.walk` for one encoded background, without building the rows on the way.

    ``form`` has the offsets among its terms, and ``factors`` are its own, padded with -1.
    """

    def __init__(
        self, background: Floats, encoder: Encoder, form: LinearTerms, factors: Ints, schema: Schema
    ) -> None:
        self._encoder, self._background = encoder, background
        self._shape = len(form.intercept), len(schema.variables)
        # A constant never changes, so any variable can own it.
        groups = _by_variables(form, factors, np.append(schema.owners, 0)[encoder.sources])
        self._main_effects = [terms for terms in groups if len(terms.variables) == 1]
        self._interactions = [terms for terms in groups if len(terms.variables) > 1]
        self._row_effects = self._effects(background)
        self._starts = form.intercept[:, None] + self._row_effects.sum(axis=1)
        for terms in self._interactions:
            self._starts += terms.coefficients @ terms.parts(background).prod(axis=0)

    def _effects(self, encoded: Floats) -> Floats:
        """Sum the terms that read one variable alone, as (n_margins, n_variables, n_rows)."""
        effects = np.zeros((*self._shape, len(encoded)))
        for terms in self._main_effects:
            effects[:, terms.variables[0]] += terms.coefficients @ terms.parts(encoded)[0]
        return effects

    def predict(
        self, observations: Floats, obs_index: Ints, rows: Ints, ranks: Ints
    ) -> Floats | None:
        """Return the outputs along each walk, or None where the margins are too large to sum."""
        (n_margins, n_variables), n_walks = self._shape, len(rows)
        is_new = np.diff(obs_index, prepend=-1) != 0
        observations, ends = observations[obs_index[is_new]], is_new.cumsum() - 1
        margins = np.empty((n_margins, n_variables + 1, n_walks))
        margins[:, 0], walk_numbers = self._starts[:, rows], np.arange(n_walks)
        with np.errstate(invalid="ignore", over="ignore"):
            changes = self._effects(observations).take(ends, axis=2)
            changes -= self._row_effects.take(rows, axis=2)
            for terms in self._interactions:
                before = terms.parts(self._background).take(rows, axis=2)
                after = terms.parts(observations).take(ends, axis=2)
                _add_interaction(terms, before, after, ranks, changes)
            places = (np.multiply(ranks.T, n_walks, dtype=np.intp) + walk_numbers).ravel()
            for margin, own in zip(margins, changes, strict=True):
                margin[1:].ravel()[places] = own.ravel()
            # Several times as fast as cumsum, which takes one walk at a time.
            for step in range(n_variables):
                margins[:, step + 1] += margins[:, step]
        if not max(margins.max(), -margins.min()) <= _LARGEST_MARGIN:
            return None
        return self._encoder.to_outputs(margins.T)


def _by_variables(form: LinearTerms, factors: Ints, owners: Ints) -> list[_Terms]:
    """Group the terms by the variables that they read; ``owners`` has each encoded column's."""
    numbers, groups = defaultdict(list), []
    for term, own in enumerate(form.factors):
        numbers[tuple(sorted({int(owners[column]) for column in own})) or (0,)].append(term)
    for variables, terms in numbers.items():
        for chunk in slices(len(terms), _TERMS_AT_ONCE):
            read, coefficients = factors[terms[chunk]], form.coefficients[terms[chunk]]
            is_own = owners[read] == np.array(variables)[:, None, None]
            groups.append(_Terms(variables, np.where(is_own, read, -1), coefficients.T))
    return groups


def _add_interaction(
    terms: _Terms, before: Floats, after: Floats, ranks: Ints, changes: Floats
) -> None:
    """Add what each variable changes in products, given which others have switched by then."""
    for own, variable in enumerate(terms.variables):
        change = after[own] - before[own]
        for at, other in enumerate(terms.variables):
            if other != variable:
                change *= np.where(ranks[:, other] < ranks[:, variable], after[at], before[at])
        changes[:, variable] += terms.coefficients @ change
