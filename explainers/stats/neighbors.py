"""Rows that are similar in all inputs v but one, u. They approximate draws from p(u | v)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.axes import Axis
from explainers.data.random_streams import random_stream
from explainers.data.sample import Sample
from explainers.stats.features import Features, frequent_levels, indicators

#: Below this overlap, the other inputs all but determine u, and no comparison is supported.
LOW_OVERLAP = 0.1
N_TREES = 24
#: A level is implausible below this share of a row's neighbors, and a number in tails this large.
_RARE = 0.05
_MIN_SPLIT = 10
_MAX_TARGETS = 12
#: On wide data a tree gets the features that matter most to u, and some others at random.
_BEST_FEATURES, _RANDOM_FEATURES = 24, 6
_PAIRS_AT_ONCE = 2**19
_MAX_CACHED_ROWS = 5000


class Pairs(NamedTuple):
    """Pairs of rows: the starting row gets its partner's value of u, and keeps its other inputs."""

    starts: Ints
    partners: Ints
    weights: Floats

    def take(self, chosen: Bools | Ints | slice) -> "Pairs":
        """Keep some of the pairs."""
        return Pairs(self.starts[chosen], self.partners[chosen], self.weights[chosen])


@dataclass(frozen=True)
class Leaves:
    """Where each row falls in each tree of a forest that predicts u from the other inputs.

    Attributes
    ----------
    ids : ndarray of shape (n_trees, n_rows)
    held_out : ndarray of shape (n_trees, n_rows)
        The rows that a tree was not grown on. Only these are neighbors: among the rows that
        shaped a leaf, u varies less than it truly does.
    """

    ids: Ints
    held_out: Bools

    def pairs(self, sample: Sample, present: Bools, rng: np.random.Generator) -> Pairs:
        """Give each held-out row a partner per tree, drawn by weight from the rest of its leaf.

        An oversampled row is more often a partner too, so its pairs are weighted down to match.
        """
        weights, expansions = sample.weights, sample.expansions
        trees, rows = np.nonzero(self.held_out & present)
        leaves = trees * (self.ids.max() + 1) + self.ids[trees, rows]
        order = np.argsort(leaves, kind="stable")
        leaves, rows = leaves[order], rows[order]
        first, end = np.searchsorted(leaves, leaves), np.searchsorted(leaves, leaves, side="right")
        odds = sample.unexpanded_weights[rows]
        running = np.concatenate([[0], np.cumsum(odds)])
        point = running[first] + rng.random(len(rows)) * (running[end] - running[first] - odds)
        point += odds * (point >= running[:-1])
        partners = rows[np.clip(np.searchsorted(running, point, side="right") - 1, first, end - 1)]
        has_partner = np.flatnonzero(end - first > 1)
        by_start = has_partner[np.argsort(rows[has_partner], kind="stable")]
        starts, partners = rows[by_start], partners[by_start]
        # A row that was often alone in its leaf still counts as much as any other.
        n_pairs = np.bincount(starts)[starts]
        shares = weights[starts] / n_pairs
        if expansions.max() > 1:
            # One leaf is too small to estimate the oversampling, so a row's leaves are averaged.
            expanded = np.concatenate([[0], np.cumsum(weights[rows])])
            represented = (expanded[end] - expanded[first] - weights[rows])[by_start]
            drawn = (running[end] - running[first] - odds)[by_start]
            typical = np.bincount(starts, represented / drawn)[starts] / n_pairs
            factors = expansions[partners] / typical
            # A ratio over few rows understates the heavy ones; this removes the bias's main term.
            masses = self._partner_chances(sample, present, starts, partners) * factors
            usual = np.bincount(starts, masses * factors)[starts] / n_pairs
            shares *= factors * np.maximum(1 + masses - usual, 0.5)
        return Pairs(starts, partners, shares)

    def _partner_chances(
        self, sample: Sample, present: Bools, starts: Ints, partners: Ints
    ) -> Floats:
        """Return how likely each pair's partner is for its starting row, averaged over trees."""
        odds, total = sample.unexpanded_weights, np.zeros(len(starts))
        for ids, is_member in zip(self.ids, self.held_out & present, strict=True):
            together = is_member[starts] & is_member[partners] & (ids[starts] == ids[partners])
            start, partner = starts[together], partners[together]
            others = np.bincount(ids, odds * is_member)[ids[start]] - odds[start]
            total[together] += odds[partner] / np.maximum(others, odds[partner])
        return np.asarray(total / np.bincount(starts)[starts])

    def pooled_shares(self, sample: Sample, cells: Ints, n_cells: int) -> Floats:
        """Return the share of each row's neighbors in each cell, as (n_rows, n_cells)."""
        pooled = np.zeros((len(cells), n_cells))
        for ids, held_out in zip(self.ids, self.held_out, strict=True):
            size = (ids.max() + 1) * n_cells
            weights = sample.weights * held_out
            mass = np.bincount(ids * n_cells + cells, weights, size).reshape(-1, n_cells)
            drawn = np.bincount(ids, sample.unexpanded_weights * held_out)[:, None]
            pooled += (mass / np.maximum(drawn, np.finfo(float).tiny))[ids]
        totals = pooled.sum(axis=1, keepdims=True)
        return np.asarray(pooled / np.maximum(totals, np.finfo(float).tiny))


def is_plausible(axis: Axis, below: Floats, equal: Floats, above: Floats) -> Bools:
    """Judge values by the shares of a row's neighbors below them, at them and above them."""
    if axis.has_levels:
        return is_common(axis, equal)
    return np.minimum(below, above) + equal > _RARE / 2 * (below + equal + above)


def is_common(axis: Axis, shares: Floats) -> Bools:
    """Judge levels, or the lack of a value, by their shares of a row's neighbors."""
    # With many equally common levels none would reach a fixed share, so the threshold is lower.
    n_levels = len(axis.distribution.positions) if axis.has_levels else 1
    return shares >= min(_RARE, 1 / (4 * max(n_levels, 1)))


@dataclass(frozen=True)
class Neighbors(Leaves):
    """The leaves of one input's forest, which also takes rows that are not in the sample."""

    axis: Axis
    sample: Sample
    place: Callable[[pd.DataFrame], Ints]  #: gives `ids` for other rows

    def plausible(self, frame: pd.DataFrame) -> Bools:
        """Tell for each row whether its value of the input is plausible, given its other inputs."""
        known, asked = self.axis.positions(self.sample.frame), self.axis.positions(frame)
        values = np.unique(known[~np.isnan(known)])
        stride = len(values) + 1
        # NaN sorts last, so it is one more value.
        ranks, first = np.searchsorted(values, known), np.searchsorted(values, asked)
        end = np.searchsorted(values, asked, side="right")
        sums = np.zeros((4, len(frame)))
        for ids, held_out, leaves in zip(self.ids, self.held_out, self.place(frame), strict=True):
            keys = (ids * stride + ranks)[held_out]
            order = np.argsort(keys)
            running = np.append(0, np.cumsum(self.sample.weights[held_out][order]))
            edges = leaves * stride + np.array(
                np.broadcast_arrays(0, first, end, stride - 1, stride)
            )
            drawn = np.bincount(
                ids, self.sample.unexpanded_weights * held_out, leaves.max(initial=0) + 1
            )
            mass = np.diff(running[np.searchsorted(keys[order], edges)], axis=0)
            sums += mass / np.maximum(drawn[leaves], np.finfo(float).tiny)
        below, equal, above, missing = sums / np.maximum(sums.sum(axis=0), np.finfo(float).tiny)
        is_missing = frame[self.axis.column_names].isna().all(axis=1).to_numpy()
        return np.where(
            np.isnan(asked),
            is_missing & is_common(self.axis, missing),
            is_plausible(self.axis, below, equal, above),
        )


class NeighborForests:
    """Grows the forest for any input of one sample. It depends on the data alone."""

    def __init__(self, features: Features, sample: Sample, random_state: int, keeps: bool) -> None:
        self._kept: dict[tuple[str, str], Neighbors] | None = {} if keeps else None
        self.features, self._sample, self._random_state = features, sample, random_state
        self._weights = sample.weights * len(sample)
        # Trees split on ranks, so that random thresholds divide even a skewed input evenly.
        self._ranks = pd.DataFrame(features.matrix).rank().to_numpy(dtype=np.float32)
        rng = random_stream(random_state, "halves")
        halves = [rng.permutation(len(sample)) % 2 == 0 for _ in range(N_TREES // 2)]
        self._halves = np.array([side for half in halves for side in (half, ~half)])
        self._design = np.column_stack([features.matrix, np.ones(len(sample))])
        self._grams = [self._gram(half) for half in self._halves]

    def _gram(self, rows: Bools) -> Floats:
        scaled = self._design[rows] * np.sqrt(self._weights[rows, None])
        return np.asarray(scaled.T @ scaled)

    def grow(self, axis: Axis) -> Neighbors:
        """Grow extremely randomized trees, each on half of the rows."""
        if self._kept is None:
            return self._grow(axis)
        if (axis.name, axis.kind) not in self._kept:
            self._kept[axis.name, axis.kind] = self._grow(axis)
        return self._kept[axis.name, axis.kind]

    def _grow(self, axis: Axis) -> Neighbors:
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        positions = axis.positions(self._sample.frame)
        present, others = np.isfinite(positions), self.features.other_than(axis)
        ids = np.zeros(self._halves.shape, dtype=np.intp)
        trees = {}

        def place(frame: pd.DataFrame) -> Ints:
            matrix = self.features.encode(frame)
            design = np.column_stack([matrix, np.ones(len(frame))])
            ranks = np.empty(matrix.shape, dtype=np.float32)
            for at, column in enumerate(np.sort(self.features.matrix, axis=0).T):
                ends = (np.searchsorted(column, matrix[:, at], side) for side in ("left", "right"))
                ranks[:, at] = (sum(ends) + 1) / 2
            placed = np.zeros((N_TREES, len(frame)), dtype=np.intp)
            for number, (tree, chosen, slopes) in trees.items():
                inputs = np.hstack([ranks[:, chosen], design @ slopes], dtype=np.float32)
                placed[number] = tree.apply(inputs, check_input=False)
            return placed

        if not others.any() or len(np.unique(positions[present])) < 2:
            return Neighbors(ids, ~self._halves, axis, self._sample, place)
        targets, has_spread = _targets(axis, positions, present), axis.kind != "unordered"
        rng = random_stream(self._random_state, "forest", axis.name)
        splits = np.random.RandomState(rng.integers(2**31))
        for number, half in enumerate(self._halves):
            rows = half & present
            if rows.sum() < _MIN_SPLIT:
                continue
            gram = self._grams[number] - self._gram(half & ~present)
            chosen, slopes, goals = self._problem(gram, rows, others, targets, has_spread, rng)
            inputs = np.hstack([self._ranks[:, chosen], self._design @ slopes], dtype=np.float32)
            tree = ExtraTreeRegressor(min_samples_split=_MIN_SPLIT, random_state=splits)
            with config_context(skip_parameter_validation=True, assume_finite=True):
                tree.fit(inputs[rows], goals[rows], self._weights[rows], check_input=False)
            ids[number] = tree.apply(inputs, check_input=False)
            trees[number] = tree, chosen, slopes
        return Neighbors(ids, ~self._halves, axis, self._sample, place)

    def _problem(
        self,
        gram: Floats,
        rows: Bools,
        others: Bools,
        targets: Floats,
        has_spread: bool,
        rng: np.random.Generator,
    ) -> tuple[Ints, Floats, Floats]:
        """Return what one tree splits on, and what it predicts.

        Trees are poor at sums of many inputs, so they also get a ridge regression's predictions.
        Neighbors must agree in the spread of u as well as in its mean, so both are predicted.
        """
        used, weights = np.append(others, True), (self._weights * rows)[:, None]
        penalized = gram[np.ix_(used, used)] + np.eye(used.sum()) * (1 + 0.1 * used.sum())

        def ridge(goals: Floats) -> Floats:
            slopes = np.zeros((len(used), goals.shape[1]))
            slopes[used] = np.linalg.solve(penalized, (self._design.T @ (goals * weights))[used])
            return slopes

        slopes = ridge(targets)
        if has_spread:
            spread = np.abs(targets - self._design @ slopes)
            targets, slopes = np.hstack([targets, spread]), np.hstack([slopes, ridge(spread)])
        chosen = np.flatnonzero(others)
        if len(chosen) > _BEST_FEATURES + _RANDOM_FEATURES:
            covariances = self._design.T @ (targets * weights) / rows.sum()
            chosen = chosen[np.argsort(-(np.abs(slopes) + np.abs(covariances))[chosen].max(axis=1))]
            chosen[_BEST_FEATURES:] = rng.permutation(chosen[_BEST_FEATURES:])
            chosen = chosen[: _BEST_FEATURES + _RANDOM_FEATURES]
        return chosen, slopes, targets


class ForestCache:
    """Shares forests between compared models: the same inputs give the same neighbors."""

    def __init__(self, n_models: int) -> None:
        self._is_shared = n_models > 1
        self._cached: list[NeighborForests] = []

    def get(self, features: Features, sample: Sample, random_state: int) -> NeighborForests:
        """Return the forests for these rows; those of a large sample are too big to keep."""
        if not self._is_shared or len(sample) > _MAX_CACHED_ROWS:
            return NeighborForests(features, sample, random_state, keeps=False)
        for forests in self._cached:
            if forests.features.equals(features):
                return forests
        self._cached.append(NeighborForests(features, sample, random_state, keeps=True))
        return self._cached[-1]


def _targets(axis: Axis, positions: Floats, present: Bools) -> Floats:
    if axis.kind == "unordered":
        targets = indicators(positions, frequent_levels(positions, _MAX_TARGETS))
        targets = targets[:, :1] if targets.shape[1] == 2 else targets
    else:
        targets = np.where(present, positions, 0)[:, None]
        targets = np.ldexp(targets, -np.frexp(np.abs(targets).max())[1])
    targets = targets - targets[present].mean(axis=0)
    return np.asarray(targets / targets[present].std())


def mahalanobis_pairs(
    others: Floats, weights: Floats, present: Bools, normalize: bool, n_neighbors: int | None
) -> Iterator[Pairs]:
    """Yield Gelman and Pardoe's pairs, a few starting rows at a time."""
    rows = np.flatnonzero(present)
    if len(rows) < 2:
        return
    weights, count = weights[rows], len(rows)
    shares = weights / weights.sum()
    centred = (others[rows] - shares @ others[rows]) * np.sqrt(count / (count - 1))
    spreads, directions = np.linalg.eigh(centred.T @ (centred * shares[:, None]))
    # Collinear and constant columns have directions without spread, which carry no distance.
    real = spreads > 1e-10 * spreads.max(initial=0)
    points = others[rows] @ (directions[:, real] / np.sqrt(spreads[real]))
    lengths = np.square(points).sum(axis=1)
    for batch in slices(count, _PAIRS_AT_ONCE // count):
        distances = lengths[batch, None] + lengths - 2 * points[batch] @ points.T
        closeness = 1 / (1 + np.maximum(distances, 0))
        if normalize or n_neighbors:
            np.fill_diagonal(closeness[:, batch], 0)
        partners = np.broadcast_to(np.arange(count), closeness.shape)
        if n_neighbors and n_neighbors < count:
            partners = np.argpartition(-closeness, n_neighbors - 1)[:, :n_neighbors]
            closeness = np.take_along_axis(closeness, partners, axis=1)
        mass = closeness * weights[partners]
        if normalize:
            mass /= mass.sum(axis=1, keepdims=True)
        starts = rows[batch].repeat(mass.shape[1])
        yield Pairs(starts, rows[partners].ravel(), (mass * weights[batch, None]).ravel())
