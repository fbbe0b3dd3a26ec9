"""A forest of random k-d trees, whose leaves hold rows with similar scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints

N_TREES = 4


class _Level(NamedTuple):
    """One level of all trees. A node that is not split has an infinite threshold and one child."""

    dimensions: Ints
    thresholds: Floats
    children: Ints

    def descend(self, nodes: Ints, points: Floats) -> Ints:
        return np.asarray(self.children[nodes] + self.is_above(nodes, points))

    def is_above(self, nodes: Ints, points: Floats) -> Bools:
        size = nodes.shape[1]
        own = points.take((self.dimensions * size)[nodes] + np.arange(size))
        return np.asarray(own > self.thresholds[nodes])


@dataclass(frozen=True)
class Partition:
    """Trees that split near the mean of a node's widest dimension. Equal points stay together."""

    levels: tuple[_Level, ...]

    @classmethod
    def grow(cls, points: Floats, leaf_size: float, rng: np.random.Generator) -> "Partition":
        """Split points of shape (n_dimensions, n_rows) into leaves of about ``leaf_size`` rows."""
        from scipy.sparse import csc_array

        nodes, levels = _roots(points), []
        moments = np.vstack([points, np.square(points)]).T.copy()
        ones, starts = np.ones(nodes.size), np.arange(0, nodes.size + 1, N_TREES)
        for _ in range(points.shape[1].bit_length() + 4 if len(points) else 0):
            flat = nodes.ravel()
            counts = np.bincount(flat)
            members = csc_array((ones, nodes.T.ravel(), starts), (len(counts), len(moments)))
            means, squares = np.vsplit((members @ moments).T / counts, 2)
            spreads = np.sqrt(np.maximum(squares - means**2, 0))
            widest = (spreads * rng.uniform(0.7, 1, spreads.shape)).argmax(axis=0)
            at = widest, np.arange(len(counts))
            is_split = (counts > 1.5 * leaf_size) & (spreads[at] > 1e-6)
            if not is_split.any():
                break
            thresholds = means[at] + spreads[at] * rng.uniform(-0.4, 0.4, len(counts))
            above = _Level(widest, thresholds, widest).is_above(nodes, points)
            n_above = np.bincount(flat, above.ravel())
            is_split &= np.minimum(n_above, counts - n_above) >= max(leaf_size / 4, 2)
            children = np.cumsum(1 + is_split) - 1 - is_split
            levels.append(_Level(widest, np.where(is_split, thresholds, np.inf), children))
            nodes = children[nodes] + above * is_split[nodes]
        return cls(tuple(levels))

    def leaves(self, points: Floats) -> Ints:
        """Return each point's leaf in each tree, as (n_trees, n_rows)."""
        nodes = _roots(points)
        for level in self.levels:
            nodes = level.descend(nodes, points)
        return nodes


def _roots(points: Floats) -> Ints:
    return np.arange(N_TREES)[:, None].repeat(points.shape[1], axis=1)
