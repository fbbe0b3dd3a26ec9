"""The columns of one sample as the raw material of regressions, prepared once for all of them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.stats.features import MAX_INDICATORS, frequent_levels
from explainers.stats.regression.terms import Proposals, Rows, Term, standardize

#: The cosines of a rank along which `Inputs.dependence` looks.
_N_WAVES = 6
#: The least share of the rows that makes one value a point mass.
_POINT_MASS = 0.1
_PROPOSAL_BYTES = 32 * 2**20
#: The quantiles of a standard normal variable at which a column is mapped to it.
_NORMAL_KNOTS = np.array([-3.1, -2.33, -1.64, -1.04, -0.52, 0, 0.52, 1.04, 1.64, 2.33, 3.1])
_NORMAL_SHARES = np.array([0.001, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.999])


@dataclass(frozen=True, eq=False)
class Number:
    """A column with an order, and more than two values."""

    value: Term  #: divided by ``2**exponent``, and with the median in place of a missing value
    tame: Term  #: the value, or if that is far from normal, its logarithm or normal score
    exponent: int
    smallest: float
    order: Ints  #: the rows by increasing value
    ends: Ints  #: the places in that order after which the value rises
    ranks: Floats  #: between 0 and 1


class Levels(NamedTuple):
    """A column without an order."""

    value: Term  #: the level's position, and -1 for a missing one
    distinct: Floats
    codes: Ints  #: each row's place in ``distinct``


class Inputs:
    """The simplest terms (atoms) of all columns, in an order that does not depend on the data's.

    Attributes
    ----------
    atoms : list of Term
        Numbers, their tame forms, and indicators of levels, point masses and missing values.
    standardized : ndarray of shape (n_atoms, n_rows)
    places, sources
        A serial number for each column, and that of each atom's column.
    numbers : dict of str to Number
    levels : dict of str to Levels
        The unordered columns that have more than two levels.
    """

    def __init__(self, positions: Mapping[str, Floats], unordered: Collection[str]) -> None:
        self.positions = positions
        self.rows = Rows(len(next(iter(positions.values()))), positions.__getitem__)
        self.numbers: dict[str, Number] = {}
        self.levels: dict[str, Levels] = {}
        atoms = [a for name in sorted(positions) for a in self._atoms(name, name in unordered)]
        self.atoms = [atom for atom in atoms if np.ptp(self.rows[atom]) > 0]
        self.untamed = {n.value for n in self.numbers.values() if n.tame is not n.value}
        self.places = {name: place for place, name in enumerate(positions)}
        self.sources = np.array([self.places[atom.columns[0]] for atom in self.atoms], dtype=int)
        values = self.rows.matrix(self.atoms)
        _, spreads = standardize(values, np.full(self.rows.size, 1 / self.rows.size))
        self.spreads = dict(zip(self.atoms, spreads.tolist(), strict=True))
        self.standardized = values.astype(np.float32)
        ranks = np.array([n.ranks for n in self.numbers.values()], np.float32)
        turns = np.pi * np.arange(1, _N_WAVES + 1, dtype=np.float32)[:, None]
        self._waves = np.cos(ranks.reshape(-1, 1, self.rows.size) * turns)
        self._waves -= self._waves.mean(axis=2, keepdims=True)
        self._coordinates: dict[str, Term] = {}
        self._proposed: dict[Hashable, Proposals] = {}
        self._n_bytes = 0

    def proposals(self, rows: Rows, make: Callable[..., Iterable[Term]], *given: Any) -> Proposals:
        """Return the terms ``make(rows, *given)``. Searches often ask for the same ones again."""
        key = make, *given
        if (found := self._proposed.pop(key, None)) is None:
            found = Proposals.of(rows, list(make(rows, *given)))
            self._n_bytes += found.values.nbytes
        self._proposed[key] = found
        while self._n_bytes > _PROPOSAL_BYTES:
            self._n_bytes -= self._proposed.pop(next(iter(self._proposed))).values.nbytes
        return found

    def other_than(self, columns: Collection[str]) -> Bools:
        """Tell which atoms come from other columns."""
        return ~np.isin(
            self.sources, [self.places[name] for name in columns if name in self.places]
        )

    def coordinate(self, name: str) -> Term:
        """Return a column on a scale for distances: a number's rank, or a level's own place."""
        if name not in self._coordinates:
            self._coordinates[name] = self._coordinate(name)
            # Later searches branch from these rows, and so find the values there.
            self.rows[self._coordinates[name]]
        return self._coordinates[name]

    def _coordinate(self, name: str) -> Term:
        if name not in self.numbers:
            levels = np.unique(self.positions[name])
            return Term.of(
                "other", lambda x: np.asarray(np.searchsorted(levels, x), float), Term.column(name)
            )
        number = self.numbers[name]
        at = number.order[np.linspace(0, self.rows.size - 1, 33).astype(int)]
        knots, first = np.unique(self.rows[number.value][at], return_index=True)
        ranks = number.ranks[at[first]]
        return Term.of("other", lambda x: np.asarray(np.interp(x, knots, ranks)), number.value)

    def dependence(self, series: Floats) -> Floats:
        """Measure how each series varies along each number, in any shape: (n_numbers, n_series).

        Without dependence, each measure is about chi-squared with six degrees of freedom.
        """
        waves = self._waves.reshape(-1, self.rows.size)
        sums = np.array([waves @ values for values in series.astype(np.float32)]).T
        squares = np.square(sums).reshape(-1, _N_WAVES, len(series)).sum(axis=1)
        return np.asarray(2 * squares / (series.var(axis=1) * self.rows.size + 1e-30))

    def _atoms(self, name: str, is_unordered: bool) -> list[Term]:
        column, positions = Term.column(name), self.positions[name]
        present = np.isfinite(positions)
        if is_unordered:
            levels = frequent_levels(positions, MAX_INDICATORS)
            if len(levels) > 2:
                filled = Term.of("other", lambda x: np.nan_to_num(x, nan=-1), column)
                self.levels[name] = Levels(
                    filled, *np.unique(self.rows[filled], return_inverse=True)
                )
            return [
                _indicator(column, level) for level in levels[: 1 if len(levels) == 2 else None]
            ]
        if not present.any():
            return []
        # Squares of huge or tiny numbers would leave the range of floats.
        exponent = int(np.frexp(np.abs(positions[present]).max())[1])
        median = np.median(np.ldexp(positions[present], -exponent))

        def scaled(x: Floats) -> Floats:
            with np.errstate(over="ignore"):
                return np.where(np.isfinite(x), np.ldexp(x, -exponent).clip(-1e6, 1e6), median)

        value = Term.of("atom", scaled, column)
        atoms = [value] if present.all() else [value, _indicator(column, np.nan)]
        values = self.rows[value]
        distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(distinct) <= 2:
            return atoms
        atoms += [_indicator(value, level) for level in distinct[point_mass(counts)]]
        taming = taming_of(values)
        tame = value if taming is None else Term.of("atom", taming, value)
        ranks = (np.cumsum(counts) - counts / 2)[codes] / len(values)
        order, ends = np.argsort(codes, kind="stable"), np.cumsum(counts[:-1]) - 1
        self.numbers[name] = Number(value, tame, exponent, distinct[0], order, ends, ranks)
        return atoms if tame is value else [*atoms, tame]


def point_mass(counts: Ints) -> Ints:
    """Return the place of a value that stands out from all others, as zero often does, if any."""
    order = np.argsort(-counts, kind="stable")
    most, second = counts[order[:2]]
    return order[: int(most >= max(_POINT_MASS * counts.sum(), 3 * second))]


def taming_of(values: Floats) -> Callable[[Floats], Floats] | None:
    """Return an increasing function that makes values more nearly normal, if they need one."""
    quantiles = np.quantile(values, _NORMAL_SHARES)
    knots, codes = np.unique(quantiles, return_inverse=True)
    if len(knots) < 3:
        return None
    scores = np.bincount(codes, _NORMAL_KNOTS) / np.bincount(codes)
    low, middle, high = quantiles[[2, 5, 8]]
    if (smallest := values.min()) > 0 and high - middle > 1.15 * (middle - low):
        return lambda x: np.log(np.maximum(x, smallest / 4))
    if np.corrcoef(values, np.interp(values, knots, scores))[0, 1] > 0.96:
        return None
    first, last = (np.diff(knots) / np.diff(scores))[[0, -1]]

    def normal_score(x: Floats) -> Floats:
        # It keeps rising beyond the last knots, so that different values stay different.
        beyond = np.log1p(np.maximum(x - knots[-1], 0) / last)
        beyond -= np.log1p(np.maximum(knots[0] - x, 0) / first)
        return np.asarray(np.interp(x, knots, scores) + beyond)

    return normal_score


def _indicator(column: Term, level: float) -> Term:
    if np.isnan(level):
        return Term.of("atom", lambda x: 1.0 * ~np.isfinite(x), column)
    return Term.of("atom", lambda x: 1.0 * (x == level), column)
