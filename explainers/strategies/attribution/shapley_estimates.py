"""Shapley values and interactions of any model: from all coalitions, or from random orders."""

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.engines import progress
from explainers.stats.coalitions import order_chances
from explainers.strategies.attribution.game import CELLS_AT_ONCE, Game
from explainers.strategies.attribution.shapley_terms import Terms

MAX_ENUMERATED = 16
#: A small background is repeated up to this many rows, so that the standard errors are stable.
_MIN_ROWS = 256


def enumerated(game: Game, terms: Terms) -> Floats:
    """Return the exact terms from v of every coalition, in the shape of `Engine.shapley`."""
    job, size = game.job, terms.n_variables
    if size > MAX_ENUMERATED:
        raise ValueError(
            f"exact=True would try all coalitions of {size} variables, and the limit is "
            f"{MAX_ENUMERATED}. Leave it out to sample, or use scale='link' on a sum of trees."
        )
    members = (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(bool)
    weights = np.vstack(
        [_weights(members, np.arange(size)[:, None]), _weights(members, terms.pairs)]
    )
    coalitions = np.zeros((2**size, len(game.names)), dtype=bool)
    coalitions[:, game.positions] = members
    values, width = [], max(size, job.sample.is_random * len(job.sample) * len(job.outputs))
    for batch in progress.each(slices(len(job.observations), CELLS_AT_ONCE // (2**size * width))):
        count = batch.stop - batch.start
        asked = np.arange(batch.start, batch.stop).repeat(2**size), np.tile(coalitions, (count, 1))
        means = _replicate_values(game, *asked).reshape(count, 2**size, -1)
        values.append(weights @ (means - means[:, :1]))
    return np.concatenate(values).reshape(len(job.observations), len(terms), len(job.outputs), -1)


def _weights(coalitions: Bools, players: Ints) -> Floats:
    """Return each coalition's weight in the index of each row of ``players``."""
    size, order = coalitions.shape[1], players.shape[1]
    inside = coalitions[:, players].sum(axis=2).T
    others = coalitions.sum(axis=1) - inside
    return np.asarray((-1) ** (order - inside) * order_chances(size)[others, size - order - others])


def _replicate_values(game: Game, obs_index: Ints, coalitions: Bools) -> Floats:
    """Return v of each coalition under each of the sample's replicate weights."""
    if not game.job.sample.is_random:
        return game.values(obs_index, coalitions)
    batches, replicates = game.by_row(obs_index, coalitions), game.job.sample.replicates
    return np.concatenate([rows.swapaxes(1, 2) @ replicates for rows, _ in batches])


def sampled_round(game: Game, terms: Terms, active: Ints, number: int) -> tuple[Floats, Floats]:
    """Return one round's estimate under each replicate, and its variance due to the orders.

    Each row gets two random orders and their antithetic (reversed) orders. All observations share
    them, so that none depends on which others were asked for. The difference between a row's two
    estimates gives the variance: in full, and the part that the replicates do not include.
    """
    job, size = game.job, terms.n_variables
    repeats = -(-_MIN_ROWS // len(job.sample))
    background = np.tile(np.arange(len(job.sample)), repeats)
    by_name, rng = np.argsort(np.argsort(game.positions)), job.rng("shapley", number)
    mean = np.zeros((len(active), terms.n_rows, len(job.outputs), job.sample.replicates.shape[1]))
    variance, n_walks = np.zeros((*mean.shape[:3], 2)), 4 * (1 + 2 * len(terms.anchors))
    per_row = n_walks * (size + 1) * len(job.outputs)
    for block in progress.each(slices(len(background), CELLS_AT_ONCE // per_row)):
        rows = background[block]
        orders = rng.random((len(rows), 2, size)).argsort(axis=2)[:, :, by_name]
        ranks = np.concatenate([orders, size - 1 - orders], axis=1).reshape(-1, size)
        ranks = _with_anchors_moved(ranks, terms.anchors).reshape(-1, size)
        weights = job.sample.replicates[rows] / repeats
        chances = job.sample.draw.chances[rows]
        squares = weights[:, :1] ** 2 * np.column_stack([np.ones(len(rows)), chances])
        for batch in progress.each(slices(len(active), CELLS_AT_ONCE // (per_row * len(rows)))):
            count = batch.stop - batch.start
            starts, obs_index = (
                np.tile(rows.repeat(n_walks), count),
                active[batch].repeat(len(ranks)),
            )
            changes = game.marginal_contributions(obs_index, starts, np.tile(ranks, (count, 1)))
            antithetic = changes.reshape(count, len(rows), 2, 2, n_walks // 4, size, -1).mean(
                axis=2
            )
            by_row = terms.to_rows(_terms_of(np.einsum("orwavk->avwokr", antithetic), terms))
            first, second = np.einsum("swokr->woskr", by_row)
            mean[batch] += (first + second) / 2 @ weights
            variance[batch] += np.square(first - second) / 4 @ squares
    return mean, variance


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
