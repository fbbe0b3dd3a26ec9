"""Shapley values and interactions of any model, from random orders of the variables.

In a round, each background row gets two independent orders, and is walked to the observation in
both and in their reverses. The difference between its two estimates gives the variance. Every
second round takes the orders of the round before and swaps their halves, so that a variable which
came at the ends now comes in the middle. Against new orders, that saves up to half of the variance
of a probability, which moves fastest midway.

All observations share the orders, so that none depends on which others were asked for.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints, slices
from explainers.data.sample import sampling_variance
from explainers.engines import progress
from explainers.strategies.attribution.game import CELLS_AT_ONCE, Game
from explainers.strategies.attribution.shapley_errors import (
    N_CLUSTERS,
    TINY,
    row_repeats,
    widened,
    with_squares_added,
)
from explainers.strategies.attribution.shapley_terms import Terms

#: An engine that works from structure is fastest on predictions that fit in the cache.
_CACHED_CELLS = 2**18


def sampled(game: Game, terms: Terms, tolerance: float, max_rounds: int) -> tuple[Floats, Floats]:
    """Return values and standard errors, each as (n_observations, n_rows, n_outputs)."""
    # glibc returns freed memory to the system until it has seen a larger block freed (see mallopt,
    # M_MMAP_THRESHOLD). Without this, up to half of the time goes to faulting pages in again.
    np.empty(CELLS_AT_ONCE // 2)
    job, rounds = game.job, _Rounds(game, terms)
    count, kept = len(job.observations), terms.n_rows * len(job.outputs) * 2 * N_CLUSTERS
    batches = progress.each(slices(count, CELLS_AT_ONCE // kept))
    parts = [rounds.run(np.arange(b.start, b.stop), tolerance, max_rounds) for b in batches]
    values, errors, unfinished = map(np.concatenate, zip(*parts, strict=True))
    if len(unfinished):
        job.notes.append(
            f"For {len(unfinished)} of {count} observations, {max_rounds} rounds did not "
            "reach the tolerance. In Python, see std_error."
        )
    return values, errors


class _Block(NamedTuple):
    """Some background rows, with what each weighs."""

    rows: Ints
    replicates: Floats  #: (n_rows, n_replicates)
    #: (2, n_rows) the weights of differences, for all of the orders' error, and for the part of it
    #: that the replicates do not include.
    error_weights: Floats
    cluster_starts: Ints
    clusters: slice  #: the numbers of these clusters among all


class _Walks(NamedTuple):
    """The walks of a block's rows in one round."""

    rows: Ints
    ranks: Ints
    #: Where each variable's change is among all changes, laid out by step and then by walk. The
    #: axes are direction, order, anchor's move, variable and row.
    places: Ints


class _Rounds:
    """The rounds of sampling for one model."""

    def __init__(self, game: Game, terms: Terms) -> None:
        self._game, self._terms = game, terms
        self._n_walks = 4 * (1 + 2 * len(terms.anchors))
        self._cells_per_row = self._n_walks * (terms.n_variables + 1) * len(game.job.outputs)
        # Where the model itself is called, observations gain from the rows that they share.
        calls_model = game.job.model.choice().name in ("black_box", "encoded")
        self._cells_at_once = CELLS_AT_ONCE if calls_model else _CACHED_CELLS
        self._blocks = list(self._split_background())

    def _split_background(self) -> Iterator[_Block]:
        sample, first = self._game.job.sample, 0
        repeats = row_repeats(self._game.job)
        background = np.arange(len(sample)).repeat(repeats)
        for block in slices(len(background), CELLS_AT_ONCE // self._cells_per_row):
            rows = background[block]
            replicates = sample.replicates[rows] / repeats[rows, None]
            chances = np.vstack([np.ones(len(rows)), sample.draw.chances[rows]])
            count = -(-N_CLUSTERS * len(rows) // len(background))
            starts, clusters = np.arange(count) * len(rows) // count, slice(first, first + count)
            yield _Block(rows, replicates, replicates[:, 0] * np.sqrt(chances), starts, clusters)
            first += count

    def run(self, asked: Ints, tolerance: float, max_rounds: int) -> tuple[Floats, Floats, Ints]:
        """Return some observations' values and errors, and those that missed the tolerance."""
        job = self._game.job
        shape = len(asked), self._terms.n_rows, len(job.outputs)
        sums = np.zeros((*shape, job.sample.replicates.shape[1]))
        variances, rounds = np.zeros((*shape, 2)), np.zeros((len(asked), 1, 1))
        spreads, settled = np.zeros((2, 2, *shape, 2))
        active, rounds_left = np.arange(len(asked)), np.full(len(asked), float(max_rounds))
        for number in range(max_rounds):
            if number % 2 == 0:
                # A round and the one that swaps its halves are not independent: they add up first.
                differences = np.zeros((len(active), *shape[1:], 2, self._blocks[-1].clusters.stop))
                settled[:] = spreads
            with progress.part(len(active) / rounds_left.sum()):
                mean = self._round(asked[active], number, differences)
            sums[active] += mean
            spreads[:, active] = with_squares_added(settled[:, active], differences)
            variances[active] = widened(spreads[:, active])
            rounds[active] += 1
            allowed = tolerance * np.ptp(sums[active, :, :, 0], axis=1, keepdims=True)
            allowed = np.maximum(allowed, job.noise_floors(mean)[:, None, None] * (number + 1))
            excess = (np.sqrt(variances[active, :, :, 0]) / (allowed + TINY)).max(axis=(1, 2))
            active, differences = active[excess > 1], differences[excess > 1]
            if not len(active):
                break
            # Errors fall with the square root of the rounds, so the remaining ones can be forecast.
            needed = np.ceil(np.minimum(excess[excess > 1], 1e6) ** 2 * (number + 1))
            rounds_left = np.maximum(np.minimum(needed, max_rounds) - number - 1, 1)
        # For rows that were drawn at random, the replicates already include the orders' error.
        errors = np.sqrt(sampling_variance(sums) + variances[..., 1])
        return sums[..., 0] / rounds, errors / rounds, active

    def _round(self, asked: Ints, number: int, differences: Floats) -> Floats:
        """Return a round's estimate under each replicate, and add to the clusters' differences."""
        job, terms = self._game.job, self._terms
        rng = job.rng("shapley", number // 2)
        mean = np.zeros((*differences.shape[:3], job.sample.replicates.shape[1]))
        for block in progress.each(self._blocks):
            walks = self._walks(block.rows, rng, swaps_halves=number % 2 == 1)
            n_cells = self._cells_per_row * len(block.rows)
            for batch in progress.each(slices(len(asked), self._cells_at_once // n_cells)):
                first, second = self._changes(asked[batch], walks)
                total = terms.to_rows(_terms_of((first + second) @ block.replicates, terms))
                mean[batch] += total.swapaxes(0, 1) / 4
                spread = terms.to_rows(_terms_of(first - second, terms)).swapaxes(0, 1)
                for kind, weights in enumerate(block.error_weights / 4):
                    clustered = np.add.reduceat(spread * weights, block.cluster_starts, axis=-1)
                    differences[batch, :, :, kind, block.clusters] += clustered
        return mean

    def _walks(self, rows: Ints, rng: np.random.Generator, swaps_halves: bool) -> _Walks:
        """Draw two orders for each row, and list the walks that they need."""
        size, by_name = self._terms.n_variables, np.argsort(np.argsort(self._game.positions))
        steps = np.arange(size, dtype=np.min_scalar_type(-size - 1))
        drawn = rng.random((len(rows), 2, size)).argsort(axis=2)
        orders = np.roll(steps, swaps_halves * (size // 2)).take(drawn)[:, :, by_name]
        ranks = np.concatenate([orders, size - 1 - orders], axis=1).reshape(-1, size)
        ranks = _with_anchors_moved(ranks, self._terms.anchors).reshape(-1, size)
        shape, axes = (len(rows), 2, 2, self._n_walks // 4, -1), (1, 2, 3, 4, 0)
        places = ranks.reshape(shape).transpose(axes).astype(np.intp, order="C")
        places *= len(ranks)
        places += np.arange(len(ranks)).reshape(shape).transpose(axes)
        return _Walks(rows.repeat(self._n_walks), np.asfortranarray(ranks), places)

    def _changes(self, asked: Ints, walks: _Walks) -> Floats:
        """Return what each variable changes, summed over an order and its reverse.

        The axes are order, anchor's move, variable, observation, output and row.
        """
        # One name for all stages, so that each large array is freed for the next to reuse.
        cells = self._game.walks(asked, walks.rows, walks.ranks).transpose(0, 3, 2, 1)
        cells = np.subtract(cells[:, :, 1:], cells[:, :, :-1], order="C")
        cells = cells.reshape(*cells.shape[:2], -1).take(walks.places, axis=2)
        return np.asarray((cells[:, :, 0] + cells[:, :, 1]).transpose(2, 3, 4, 0, 1, 5))


def _with_anchors_moved(ranks: Ints, anchors: Ints) -> Ints:
    """Follow each order by copies with each anchor moved to the front, and then to the back."""
    given, own = ranks[:, None], ranks[:, anchors, None]
    front = np.where(given == own, 0, given + (given < own))
    back = np.where(given == own, ranks.shape[1] - 1, given - (given > own))
    return np.concatenate([given, front, back], axis=1)


def _terms_of(changes: Floats, terms: Terms) -> Floats:
    """Estimate the terms from marginal contributions, whose first axes are walk and variable.

    A pair's index is what one variable adds with the other fixed first, less what it adds with the
    other fixed last. Where both are anchors, the two estimates are averaged.
    """
    if not len(terms.pairs):
        return np.asarray(changes[0])
    differences = np.subtract(*np.split(changes[1:], 2))
    total = np.zeros((len(terms.pairs), *changes.shape[2:]))
    is_anchor = np.isin(terms.pairs, terms.anchors)
    for side, usable in enumerate(is_anchor.T):
        anchors, others = terms.pairs[usable, side], terms.pairs[usable, 1 - side]
        total[usable] += differences[np.searchsorted(terms.anchors, anchors), others]
    total[is_anchor.all(axis=1)] /= 2
    return np.concatenate([changes[0], total])
