"""The terms of a regression: functions of the columns, which can be built on one another."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from explainers.data.arrays import Floats

Extreme = Literal["maximum", "minimum"]
Kind = Literal["column", "atom", "monomial", "step", "dense", "network", "other"] | Extreme
#: A ratio or a new row can be huge, and its square must stay within single precision.
_LARGEST = 1e15


@dataclass(frozen=True, eq=False)
class Term:
    """A function of other terms, or else one column's positions.

    Attributes
    ----------
    columns : tuple of str
        The columns that it depends on.
    n_parameters : float
        How many numbers were fitted to make it, its coefficient included.
    """

    kind: Kind
    function: Callable[..., Floats]
    parents: tuple["Term", ...]
    columns: tuple[str, ...]
    n_parameters: float = 1.0

    @classmethod
    def column(cls, name: str) -> "Term":
        """Stand for a column's positions."""
        return cls("column", np.asarray, (), (name,))

    @classmethod
    def of(
        cls, kind: Kind, function: Callable[..., Floats], *parents: "Term", n_parameters: float = 1
    ) -> "Term":
        """Apply a function to the values of other terms."""
        columns = tuple(dict.fromkeys(name for parent in parents for name in parent.columns))
        return cls(kind, function, parents, columns, n_parameters)


class Rows:
    """Evaluates terms on some rows. What a term is built on is computed only once."""

    def __init__(self, size: int, read: Callable[[str], Floats]) -> None:
        self.size, self._read = size, read
        self._known: dict[Term, Floats] = {}
        self._means: dict[Term, float] = {}

    def __getitem__(self, term: Term) -> Floats:
        if term not in self._known:
            self._known[term] = self.compute(term)
        return self._known[term]

    def mean(self, term: Term) -> float:
        """Return the mean of a term's values."""
        if term not in self._means:
            self._means[term] = float(self[term].mean())
        return self._means[term]

    def compute(self, term: Term) -> Floats:
        """Return a term's values without keeping them."""
        if term.kind == "column":
            return self._read(term.columns[0])
        return term.function(*(self[parent] for parent in term.parents))

    def matrix(self, terms: Sequence[Term]) -> Floats:
        """Return the values as (n_terms, n_rows)."""
        matrix = np.empty((len(terms), self.size))
        for row, term in zip(matrix, terms, strict=True):
            row[:] = self._known[term] if term in self._known else self.compute(term)
        return matrix

    def branch(self) -> "Rows":
        """Return the same rows, for work whose terms need not be kept."""
        rows = Rows(self.size, self._read)
        rows._known, rows._means = dict(self._known), dict(self._means)
        return rows


class Proposals(NamedTuple):
    """Terms to be screened. Single precision is enough for that, once they are standardized."""

    terms: Sequence[Term]
    values: Floats  #: (n_terms, n_rows)

    @classmethod
    def of(cls, rows: Rows, terms: Sequence[Term]) -> "Proposals":
        """Evaluate some terms."""
        values = rows.matrix(terms)
        standardize(values, np.full(rows.size, 1 / rows.size))
        return cls(terms, values.astype(np.float32))

    @classmethod
    def joined(cls, parts: Iterable["Proposals"]) -> "Proposals":
        """Put at least one set of proposals together."""
        terms, values = zip(*parts, strict=True)
        return cls([term for own in terms for term in own], np.concatenate(values))


def standardize(values: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Centre and scale (n_terms, n_rows) in place, and return the centres and the spreads."""
    centres = values @ shares
    values -= centres[:, None]
    spreads = np.sqrt(np.square(values) @ shares) + 1e-150
    values *= 1 / spreads[:, None]
    return centres, spreads


def weighted_sum(terms: Sequence[Term], slopes: Floats, n_parameters: float = 1) -> Term:
    """Combine terms linearly."""
    return Term.of("dense", lambda *x: slopes @ np.array(x), *terms, n_parameters=n_parameters)


def product(first: Term, second: Term, centres: tuple[float, float]) -> Term:
    """Multiply two terms' distances from their centres."""
    a, b = centres
    return Term.of("other", lambda x, y: _bounded((x - a) * (y - b)), first, second)


def monomial(first: Term, second: Term, floor: float | None = None) -> Term:
    """Multiply two terms, or with a ``floor`` for the second one, divide them."""
    if floor is None:
        return Term.of("monomial", lambda x, y: _bounded(x * y), first, second)
    return Term.of("monomial", lambda x, y: _bounded(x / np.maximum(y, floor)), first, second)


def extreme(kind: Extreme, first: Term, second: Term, ratio: float) -> Term:
    """Take the larger or smaller of two terms; ``ratio`` gives the second the first one's unit."""
    pick = np.maximum if kind == "maximum" else np.minimum
    return Term.of(kind, lambda x, y: pick(x, ratio * y), first, second)


def hinge(term: Term, knot: float) -> Term:
    """Bend a term at a knot."""
    return Term.of("other", lambda x: np.maximum(x - knot, 0), term, n_parameters=2)


def step(term: Term, knot: float) -> Term:
    """Indicate where a term exceeds a knot."""
    return Term.of("step", lambda x: (x > knot).astype(float), term, n_parameters=2)


def lookup(column: Term, levels: Floats, values: Floats, n_parameters: float) -> Term:
    """Give each of some increasing levels its own value, and any other level zero."""

    def function(codes: Floats) -> Floats:
        at = np.minimum(np.searchsorted(levels, codes), len(levels) - 1)
        return np.where(levels[at] == codes, values[at], 0.0)

    return Term.of("dense", function, column, n_parameters=n_parameters)


def _bounded(values: Floats) -> Floats:
    return np.asarray(values.clip(-_LARGEST, _LARGEST))
