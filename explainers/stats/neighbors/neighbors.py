"""One input's neighbors: the values of u that they offer a row, as pairs or as shares.

Neighbors agree only roughly in the law of u, so the law makes up for the difference. A number
keeps its standardized residual, is carried to the row's own location and spread, and is rounded to
the nearest value in the sample. A class is weighted by its chance in the row over that in the leaf.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, slices, weighted_quantiles
from explainers.data.axes import Axis
from explainers.data.sample import Sample
from explainers.stats.neighbors.law import Scores
from explainers.stats.neighbors.matching import Matching
from explainers.stats.neighbors.pairs import Leaves, Pairs
from explainers.stats.regression.terms import Rows

#: A level is implausible below this share of a row's neighbors, and a number in tails this large.
_RARE = 0.05
_CELLS_AT_ONCE = 2**18
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


class _Rest(NamedTuple):
    """The rows whose values have no class of their own."""

    rows: Ints
    values: Floats  #: distinct and increasing
    holders: Ints  #: a row for each value
    edges: Floats  #: around the values on the law's scale, from minus to plus infinity
    residuals: Floats  #: of all rows, and zero outside the rest


@dataclass(frozen=True)
class Neighbors:
    """The neighbors of a sample's rows for one input, which can also be asked about other rows."""

    matching: Matching
    axis: Axis
    positions: Floats
    sample: Sample
    rows_of: Callable[[pd.DataFrame], Rows]

    def pairs(self, sample: Sample, present: Bools, rng: np.random.Generator) -> Pairs:
        """Give each row that is ``present`` some partners, of those that are present too."""
        law, scores, ids = self.matching.law, self.matching.scores, self.matching.ids
        starts, origins, weights, _ = Leaves(ids).pairs(sample, present, rng)
        if law.odds is not None and law.odds.terms and len(starts):
            weights = weights * self._tilts(present)[self._classes[origins], starts]
        if law.location is None or not (law.location.terms or np.ptp(scores.spreads)):
            return Pairs(starts, origins, weights)
        rest, is_rest = self._rest, self._classes == len(law.coding.special)
        residuals, own = rest.residuals[origins], rest.residuals[starts]
        # The fit has absorbed part of the residuals, which shortens pairs. Making up for all of
        # that would carry values too far from the true location, so half is made up for.
        residuals += (residuals - own) * (law.optimism / 4)
        moved = scores.locations[starts] + scores.spreads[starts] * residuals
        at = np.searchsorted(rest.edges[1:-1], moved)
        is_moved = is_rest[origins] & (rest.values[at] != self.positions[origins])
        return Pairs(starts, np.where(is_moved, rest.holders[at], origins), weights, origins)

    def plausible(self, frame: pd.DataFrame, n_looks: int = 1) -> Bools:
        """Tell for each row whether its value of the input is plausible, given its other inputs.

        Where ``n_looks`` values of one row are judged, each must be that much rarer to fail.
        """
        asked, (scores, ids) = self.axis.positions(frame), self.matching.place(self.rows_of(frame))
        is_missing = frame[self.axis.column_names].isna().all(axis=1).to_numpy()[:, None]
        verdicts = self._judge(scores, ids, asked[:, None], is_missing, _RARE / n_looks)[:, 0]
        if n_looks == 1 or self.axis.has_levels:
            return verdicts
        return verdicts | self._has_usual_residual(scores, asked, _RARE / n_looks)

    def _has_usual_residual(self, scores: Scores, asked: Floats, rare: float) -> Bools:
        """Judge far tails by the residuals of all rows, since a row has too few neighbors."""
        rest, special = self._rest, self.matching.law.coding.special
        if not len(rest.rows):
            return np.zeros(len(asked), dtype=bool)
        tails = np.array([rare / 2, 1 - rare / 2])
        low, high = weighted_quantiles(
            rest.residuals[rest.rows], self.sample.weights[rest.rows], tails
        )
        below, above = (
            (rest.edges[np.searchsorted(rest.values, asked, side)] - scores.locations)
            / scores.spreads
            for side in _SIDES
        )
        is_inside = (
            (rest.values[0] <= asked) & (asked <= rest.values[-1]) & ~np.isin(asked, special)
        )
        return np.asarray(
            is_inside & (scores.chances[-1] >= rare) & (above >= low) & (below <= high)
        )

    def plausible_points(self, points: Floats, is_missing: Bools) -> Bools:
        """Tell which points are plausible for each of the sample's rows, as (n_rows, n_points)."""
        return self._judge(self.matching.scores, self.matching.ids, points[None], is_missing)

    def _judge(
        self, scores: Scores, ids: Ints, asked: Floats, is_missing: Bools, rare: float = _RARE
    ) -> Bools:
        below, equal, present = self._shares(scores, ids, asked)
        # With many equally common levels none would reach a fixed share, so the threshold is lower.
        n_levels = len(self.axis.distribution.positions) if self.axis.has_levels else 1
        is_common = equal >= rare * min(1, 1 / (4 * _RARE * max(n_levels, 1)))
        is_central = np.minimum(below + equal, present - below) > rare / 2 * present
        verdicts = is_common if self.axis.has_levels else is_central
        return np.where(np.isnan(asked), is_missing & is_common, verdicts)

    def _shares(self, scores: Scores, ids: Ints, asked: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the shares of rows' neighbors below and at values, and with any value at all.

        ``asked`` has shape (n_rows or 1, n_values). A missing value lies above all others.
        """
        special, rest = self.matching.law.coding.special, self._rest
        masses, expected = self._class_masses()
        shares = sum(masses[:, leaves] for leaves in ids) * scores.chances
        shares /= np.maximum(sum(expected[:, leaves] for leaves in ids), 1e-300)
        shares /= np.maximum(shares.sum(axis=0), 1e-300)
        passed = np.vstack([np.zeros((1, ids.shape[1])), np.cumsum(shares[:-1], axis=0)]).T
        order = np.argsort(rest.residuals[rest.rows], kind="stable")
        residuals, members = rest.residuals[rest.rows][order], rest.rows[order]
        stride = len(members) + 1
        keys = (self.matching.ids[:, members] * stride + np.arange(len(members))).ravel()
        by_key = np.argsort(keys)
        keys = keys[by_key]
        counted = (
            self.sample.weights[members] / self._drawn[self.matching.ids[:, members]]
        ).ravel()
        running = np.append(0, np.cumsum(counted[by_key]))
        bounds = running[np.searchsorted(keys, np.arange(len(self._drawn) + 1) * stride)]
        found = np.empty((2, ids.shape[1], asked.shape[1]))
        # In order of their leaves, successive rows look up nearby keys, which is much faster.
        by_leaf = np.argsort(ids[0], kind="stable")
        for batch in slices(ids.shape[1], _CELLS_AT_ONCE // max(asked.shape[1], 1)):
            rows = by_leaf[batch]
            own, leaves = asked if len(asked) == 1 else asked[rows], ids[:, rows, None]
            before = bounds[leaves].sum(axis=0)
            total = np.maximum(bounds[leaves + 1].sum(axis=0) - before, 1e-300)
            for reached, side in zip(found, _SIDES, strict=True):
                edges = rest.edges[np.searchsorted(rest.values, own, side)]
                limits = (edges - scores.locations[rows, None]) / scores.spreads[rows, None]
                ranks = np.searchsorted(residuals, limits)
                mass = running[np.searchsorted(keys, leaves * stride + ranks)].sum(axis=0) - before
                classes = np.searchsorted(special, own, side)
                reached[rows] = (
                    passed[rows[:, None], classes] + shares[-1, rows, None] * mass / total
                )
        return (
            found[0],
            found[1] - found[0],
            1 - shares[:-1][np.isnan(special)].sum(axis=0)[:, None],
        )

    def _tilts(self, present: Bools) -> Floats:
        """Return each class's chance in a row over that among its neighbors, given ``present``."""
        ids, weights = self.matching.ids, self.sample.weights * present
        is_possible = np.bincount(self._classes, present, len(self.matching.scores.chances)) > 0
        chances = self.matching.scores.chances * is_possible[:, None]
        chances /= chances.sum(axis=0)
        sums = np.zeros(chances.shape)
        for leaves in ids:
            for total, own in zip(sums, chances * weights, strict=True):
                total += np.maximum(np.bincount(leaves, own)[leaves] - own, 0) / self._drawn[leaves]
        tilts = chances / np.maximum(sums / np.maximum(sums.sum(axis=0), 1e-300), 1e-300)
        return np.asarray(np.minimum(tilts, 20))

    def _class_masses(self) -> tuple[Floats, Floats]:
        """Return the observed and the expected weight of each class in each leaf."""
        ids, chances = self.matching.ids, self.matching.scores.chances
        observed = self._classes == np.arange(len(chances))[:, None]
        weights = self.sample.weights / self._drawn[ids]
        masses, expected = (
            np.array([np.bincount(ids.ravel(), (weights * own).ravel()) for own in classes], float)
            for classes in (observed, chances)
        )
        return masses, expected

    @cached_property
    def _drawn(self) -> Floats:
        """The weight of each leaf, as its rows were drawn."""
        ids = self.matching.ids
        weights = np.tile(self.sample.unexpanded_weights, len(ids))
        return np.asarray(np.bincount(ids.ravel(), weights), float)

    @cached_property
    def _classes(self) -> Ints:
        return self.matching.law.coding.classes(self.positions)

    @cached_property
    def _rest(self) -> _Rest:
        law, scores = self.matching.law, self.matching.scores
        rows = np.flatnonzero(self._classes == len(law.coding.special))
        values, first, codes = np.unique(
            self.positions[rows], return_index=True, return_inverse=True
        )
        line = law.transform(values) if law.coding.has_order else np.arange(len(values))
        residuals = np.zeros(len(self.positions))
        residuals[rows] = (line[codes] - scores.locations[rows]) / scores.spreads[rows]
        edges = np.concatenate([[-np.inf], (line[1:] + line[:-1]) / 2, [np.inf]])
        return _Rest(rows, values, rows[first], edges, residuals)
