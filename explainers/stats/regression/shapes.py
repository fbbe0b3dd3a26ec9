"""Terms that follow from a few numbers alone, so that all searches can share their values."""

from collections.abc import Iterator

import numpy as np

from explainers.stats.regression import terms
from explainers.stats.regression.inputs import Number
from explainers.stats.regression.terms import Rows, Term

#: The quantiles at which a term may bend.
KNOTS = np.array([0.04, 0.15, 0.32, 0.5, 0.68, 0.85, 0.96])


def of_number(rows: Rows, number: Number) -> Iterator[Term]:
    """Yield a number's bends, its square, and itself."""
    knots = np.unique(rows[number.tame][number.order[(KNOTS * rows.size).astype(int)]])
    yield from (terms.hinge(number.tame, knot) for knot in knots)
    yield centred_product(rows, number.tame, number.tame)
    yield from dict.fromkeys([number.value, number.tame])


def of_pair(_: Rows, first: Number, second: Number) -> Iterator[Term]:
    """Yield the ratios, the product and the extremes of two numbers."""
    yield from _ratio(second.value, first)
    yield from _ratio(first.value, second)
    yield terms.monomial(first.value, second.value)
    yield from _extreme("maximum", first.value, first.exponent, second)
    yield from _extreme("minimum", first.value, first.exponent, second)


def of_triple(rows: Rows, first: Number, second: Number, third: Number) -> Iterator[Term]:
    """Yield the product of three numbers, of which no two may show anything."""
    pair = centred_product(rows, first.tame, second.tame)
    yield terms.product(pair, third.tame, (0, rows.mean(third.tame)))


def continued(_: Rows, term: Term, exponent: int, number: Number) -> Iterator[Term]:
    """Yield an extreme, whose unit is ``2**exponent``, or a monomial, with one more number."""
    if term.kind in ("maximum", "minimum"):
        yield from _extreme(term.kind, term, exponent, number)
    else:
        yield terms.monomial(term, number.value)
        yield from _ratio(term, number)


def centred_product(rows: Rows, first: Term, second: Term) -> Term:
    """Multiply two terms' distances from their means."""
    return terms.product(first, second, (rows.mean(first), rows.mean(second)))


def _ratio(term: Term, number: Number) -> Iterator[Term]:
    if number.smallest > 0:
        yield terms.monomial(term, number.value, number.smallest / 4)


def _extreme(kind: terms.Extreme, term: Term, exponent: int, number: Number) -> Iterator[Term]:
    # Numbers of very different sizes are not in the same unit.
    if abs(shift := number.exponent - exponent) <= 4:
        yield terms.extreme(kind, term, number.value, 2.0**shift)
