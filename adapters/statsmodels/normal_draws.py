"""Draws from a normal distribution that have its mean and covariance, not just on average."""

import numpy as np

from explainers.model import Floats


def normal_draws(covariance: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return an even ``count`` of draws around zero, with shape (count, n_parameters).

    They come in opposite pairs and are whitened. With at least two draws per parameter, a linear
    summary then has exactly its true spread, where 100 plain draws would be off by 7%.
    """
    size = len(covariance)
    left, _, right = np.linalg.svd(rng.standard_normal((count // 2, size)), full_matrices=False)
    half = left @ right
    half *= np.sqrt(size * (count - 1) / 2 / np.square(half).sum())
    # Factor the correlations, since the parameters' own scales can be many orders apart.
    scales = np.sqrt(np.maximum(np.diag(covariance), 0))
    divisors = np.where(scales > 0, scales, 1)
    spreads, directions = np.linalg.eigh(covariance / np.outer(divisors, divisors))
    root = (directions * np.sqrt(np.maximum(spreads, 0))) @ directions.T
    return np.asarray(np.vstack([half, -half]) @ root * scales)
