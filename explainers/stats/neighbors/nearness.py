"""Which rows are near each other in the inputs themselves, whatever a law says of them."""

from collections.abc import Mapping, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.stats.regression.fit import Fit
from explainers.stats.regression.inputs import Inputs
from explainers.stats.regression.search import NOTABLE_DEPENDENCE, Search
from explainers.stats.regression.terms import Rows, Term

_NEAREST, _DIMENSIONS, _SCANNED = 6, 6, 10


class Space(NamedTuple):
    """The columns in which rows are judged to be near, each with its weight."""

    terms: tuple[Term, ...]
    weights: Floats

    @classmethod
    def of(cls, inputs: Inputs, weights: Mapping[str, float]) -> "Space":
        """Take the first few of some columns. In many dimensions, no rows are near."""
        names = list(islice(weights, _DIMENSIONS))
        return cls(tuple(map(inputs.coordinate, names)), np.array([weights[n] for n in names]))

    def points(self, rows: Rows) -> Floats:
        """Return the rows' coordinates, as (n_dimensions, n_rows)."""
        return rows.matrix(self.terms) * self.weights[:, None]


def spaces_for(search: Search, fits: Sequence[Fit]) -> list[Space]:
    """Return where to look for what some fits have missed.

    That is in the columns that they use or their residuals follow, and of a few numbers in all.
    Two columns that show something only together get a space of their own.
    """
    inputs, relevance = search.inputs, search.candidates.relevance(fits[0])
    names = [name for name, size in relevance.items() if size > NOTABLE_DEPENDENCE]
    names += [name for fit in fits[1:] for term in fit.terms for name in term.columns]
    chosen = dict.fromkeys(names, 1.0)
    rest = [name for name in inputs.numbers if name not in {*chosen, *search.candidates.excluded}]
    if len(chosen) + len(rest) <= _DIMENSIONS:
        chosen |= dict.fromkeys(rest, 0.3 if chosen else 1.0)
    # Within one level of several columns, few rows are near in the numbers.
    without_levels = {name: weight for name, weight in chosen.items() if name not in inputs.levels}
    spaces = [chosen] if without_levels == chosen else [chosen, without_levels]
    pair: tuple[str, ...] = ()
    if search.is_thorough or len(inputs.numbers) <= _SCANNED + 1:
        numbers = [name for name in relevance if name in inputs.numbers]
        pair = _joint_dependence(inputs, numbers[:_SCANNED], fits[0].residuals[0])
    spaces.append(dict.fromkeys(pair, 1.0))
    return [Space.of(inputs, weights) for weights in spaces if weights]


def _joint_dependence(inputs: Inputs, names: Sequence[str], residuals: Floats) -> tuple[str, ...]:
    """Return the two numbers over whose grid the residuals vary most, if that is beyond chance."""
    count, squared = max(int(np.sqrt(inputs.rows.size / 12)), 2), np.square(residuals)
    bins = {name: (inputs.numbers[name].ranks * count).astype(int) for name in names}

    def surprise(pair: tuple[str, ...]) -> float:
        cells = bins[pair[0]] * count + bins[pair[1]]
        sums, squares = np.bincount(cells, residuals), np.bincount(cells, squared)
        return float((sums**2 / (squares + 1e-300) - (squares > 0)).sum() / (np.sqrt(2) * count))

    best = max(combinations(names, 2), key=surprise, default=())
    return best if best and surprise(best) > 4 else ()


def nearest_rows(points: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return the distinct pairs of a row and one of its nearest; ties are broken at random."""
    from scipy.spatial import KDTree

    count = points.shape[1]
    jittered = np.vstack([points, 1e-6 * rng.random((1, count))]).T
    found = KDTree(jittered, balanced_tree=False).query(jittered, _NEAREST + 1, eps=0.7)[1]
    own = np.arange(count)[:, None]
    codes = np.sort((np.minimum(own, found) * count + np.maximum(own, found))[own != found])
    first, second = np.divmod(codes[np.append(True, codes[1:] > codes[:-1])], count)
    return first, second
