"""Seeded random streams, and weighted samples of rows."""

import hashlib

import numpy as np

from explainers.data.arrays import Floats, Ints


def random_stream(random_state: int, *names: object) -> np.random.Generator:
    """Return a generator that depends on the seed and on ``names``, and on nothing else."""
    digest = hashlib.sha256(repr([str(name) for name in names]).encode()).digest()
    return np.random.default_rng([random_state, int.from_bytes(digest[:8])])


def sample_rows(weights: Floats, size: int | None, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Choose at most ``size`` rows, and weights under which their means estimate the data's.

    This is priority sampling (Duffield, Lund and Thorup): a heavy row is kept with its own weight
    and a light one, if drawn, stands for several. Equal weights give a simple random sample.
    """
    positions = np.flatnonzero(weights > 0)
    if size is None or size >= len(positions):
        return positions, weights[positions]
    priorities = weights[positions] / (1 - rng.random(len(positions)))
    ranked = np.argpartition(-priorities, size)
    chosen = np.sort(positions[ranked[:size]])
    return chosen, np.maximum(weights[chosen], priorities[ranked[size]])
