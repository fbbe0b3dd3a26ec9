"""Pairs of rows, drawn from the leaves of a forest."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.sample import Sample

#: A row gets this many partners from each tree; in a wide table one, to save predictions.
_DRAWS, _WIDE = 3, 40


class Pairs(NamedTuple):
    """Pairs of rows: the starting row gets its partner's value of u, and keeps its other inputs."""

    starts: Ints
    partners: Ints
    weights: Floats
    #: Where a neighbor's value was adjusted, the partner only holds the result, and this is the
    #: neighbor. None means that the partners themselves were drawn.
    origins: Ints | None = None

    @property
    def neighbors(self) -> Ints:
        """The rows that were drawn, and so bring the sampling error."""
        return self.partners if self.origins is None else self.origins

    def take(self, chosen: Bools | Ints | slice) -> "Pairs":
        """Keep some of the pairs."""
        origins = None if self.origins is None else self.origins[chosen]
        return Pairs(self.starts[chosen], self.partners[chosen], self.weights[chosen], origins)


@dataclass(frozen=True)
class Leaves:
    """Where each row falls in each tree: ``ids`` has shape (n_trees, n_rows).

    No two trees have a leaf of the same number.
    """

    ids: Ints

    def pairs(self, sample: Sample, present: Bools, rng: np.random.Generator) -> Pairs:
        """Give each row some partners per tree, drawn by weight from the rest of its leaf.

        An oversampled row is more often a partner too, so its pairs are weighted down to match.
        """
        weights, expansions, members = sample.weights, sample.expansions, np.flatnonzero(present)
        is_wide = sample.frame.shape[1] > _WIDE
        n_trees, draws = len(self.ids), 1 if is_wide else _DRAWS
        leaves = self.ids[:, members].T.ravel()
        # Entries are by row and then tree. `order` sorts them by leaf, and `places` undoes that.
        order = np.argsort(leaves.astype(np.min_scalar_type(leaves.max(initial=0))), kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        sizes, rows = np.bincount(leaves), members[order // n_trees]
        end = np.cumsum(sizes)[leaves[order]]
        first, odds = end - sizes[leaves[order]], sample.unexpanded_weights[rows]
        running = np.concatenate([[0], np.cumsum(odds)])
        drawn = running[end] - running[first] - odds
        shares = (rng.random((draws, len(rows))) + np.arange(draws)[:, None]) / draws
        if len(rows) and np.ptp(odds) <= 1e-12 * odds[0]:
            found = first + (shares * (end - first - 1)).astype(np.intp)
            found += found >= np.arange(len(rows))
        else:
            point = running[first] + shares * drawn
            point += odds * (point >= running[:-1])
            found = np.searchsorted(running, point, side="right") - 1
        by_start = places[(end - first > 1)[places]]
        partners = rows[np.clip(found, first, end - 1)].T[by_start].ravel()
        starts = rows[by_start].repeat(draws)
        # A row that was often alone in its leaf still counts as much as any other.
        n_pairs = np.bincount(starts)[starts]
        shares = weights[starts] / n_pairs
        if expansions.max() > 1:
            # One leaf is too small to estimate the oversampling, so a row's leaves are averaged.
            expanded = np.concatenate([[0], np.cumsum(weights[rows])])
            represented = (expanded[end] - expanded[first] - weights[rows])[by_start]
            ratios = (represented / np.maximum(drawn[by_start], 1e-300)).repeat(draws)
            factors = expansions[partners] / (np.bincount(starts, ratios)[starts] / n_pairs)
            # A ratio over few rows understates the heavy ones; this removes the bias's main term.
            masses = draws * self._partner_chances(sample, present, starts, partners) * factors
            usual = np.bincount(starts, masses * factors)[starts] / n_pairs
            shares *= factors * np.maximum(1 + masses - usual, 0.5)
        return Pairs(starts, partners, shares)

    def _partner_chances(
        self, sample: Sample, present: Bools, starts: Ints, partners: Ints
    ) -> Floats:
        """Sum over trees how likely each pair's partner is, and divide by the row's pairs."""
        odds, total = sample.unexpanded_weights, np.zeros(len(starts))
        for ids in self.ids:
            together = ids[starts] == ids[partners]
            start, partner = starts[together], partners[together]
            others = np.bincount(ids, odds * present)[ids[start]] - odds[start]
            total[together] += odds[partner] / np.maximum(others, odds[partner])
        return np.asarray(total / np.bincount(starts)[starts])
