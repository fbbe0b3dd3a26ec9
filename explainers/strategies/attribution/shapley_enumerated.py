"""Shapley values and interactions of any model, from the values of all coalitions."""

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.engines import progress
from explainers.stats.coalitions import order_chances
from explainers.strategies.attribution.game import CELLS_AT_ONCE, Game
from explainers.strategies.attribution.shapley_terms import Terms

MAX_ENUMERATED = 16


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
