"""Whether pairs are really alike: what the other inputs still say about u after matching.

Each row in turn is held out, and its residual is compared with those of the rows nearest to it in
the other inputs. If the law has missed nothing, they are no more alike than any two partners.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.stats.regression.fit import Fit
from explainers.stats.regression.search import NOTABLE_DEPENDENCE, Search
from explainers.stats.regression.terms import Rows, Term

#: Below this overlap, the other inputs all but determine u, and no comparison is supported.
LOW_OVERLAP = 0.1
#: Pairs are poor if the other inputs predict this share of the variance between partners.
POOR_SHARE = 0.06
_SURE = 3.0
_NEAREST, _DIMENSIONS, _MIN_ROWS = 6, 6, 20


class Leftover(NamedTuple):
    """The share of u's variance between partners that their other inputs still predict."""

    share: float = 0.0
    std_error: float = 0.0

    @property
    def is_real(self) -> bool:
        """Whether the share is more than chance."""
        return self.share > _SURE * self.std_error

    @property
    def is_poor(self) -> bool:
        """Whether the share is both real and large enough to bias comparisons."""
        return self.is_real and self.share > POOR_SHARE


class Space(NamedTuple):
    """The columns in which rows are judged to be near, each with its weight."""

    terms: tuple[Term, ...]
    weights: Floats

    @classmethod
    def of(cls, search: Search, fits: Sequence[Fit]) -> "Space":
        """Take the columns that the fits use or the residuals follow; of a few columns, all."""
        inputs, relevance = search.inputs, search.candidates.relevance(fits[0])
        for fit in fits[1:]:
            for name in (n for term in fit.terms for n in term.columns[:_DIMENSIONS]):
                relevance[name] = max(relevance.get(name, 0), NOTABLE_DEPENDENCE + 1)
        chosen = {name: 1.0 for name, size in relevance.items() if size > NOTABLE_DEPENDENCE}
        rest = sorted(set(inputs.positions) - {*chosen, *search.candidates.excluded})
        if len(chosen) + len(rest) <= _DIMENSIONS:
            chosen |= dict.fromkeys(rest, 0.3 if chosen else 1.0)
        coordinates = [
            (inputs.coordinate(name), chosen[name]) for name in list(chosen)[:_DIMENSIONS]
        ]
        return cls(tuple(term for term, _ in coordinates), np.array([w for _, w in coordinates]))

    def points(self, rows: Rows) -> Floats:
        """Return the rows' coordinates, as (n_dimensions, n_rows)."""
        return rows.matrix(self.terms) * self.weights[:, None]


def nearest_rows(points: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return the distinct pairs of a row and one of its nearest; ties are broken at random."""
    from scipy.spatial import KDTree

    count = points.shape[1]
    if count < _MIN_ROWS or not len(points):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    jittered = np.vstack([points, 1e-6 * rng.random((1, count))]).T
    found = KDTree(jittered, balanced_tree=False).query(jittered, _NEAREST + 1, eps=0.7)[1]
    own = np.arange(count)[:, None]
    codes = np.sort((np.minimum(own, found) * count + np.maximum(own, found))[own != found])
    return np.divmod(codes[np.append(True, codes[1:] > codes[:-1])], count)


def likeness(
    residuals: Floats, near: tuple[Ints, Ints], weights: Floats, basis: Floats
) -> Leftover:
    """Return the correlation of residuals, of shape (n_series, n_rows), between near rows.

    Fitting takes from the residuals what lies along ``basis``, so that much is added back.
    """
    first, second = near
    centred = (residuals - (residuals @ weights / weights.sum())[:, None]) * np.sqrt(weights)
    squares = np.square(centred).sum(axis=0)
    if not len(first) or not squares.any():
        return Leftover()
    products = np.einsum("ij,ij->j", centred[:, first], centred[:, second])
    mass = np.sqrt(weights[first] * weights[second])
    total = mass.sum() * squares.sum() / weights.sum()
    taken = mass[::4] @ np.einsum("ij,ij->j", basis[:, first[::4]], basis[:, second[::4]])
    share = products.sum() / total + taken / mass[::4].sum()
    return Leftover(float(share), float(np.sqrt(products @ products) / total))
