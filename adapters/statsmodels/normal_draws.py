"""Normal draws whose mean and covariance are exact, and predictions that are linear in them."""

import numpy as np
import pandas as pd

from explainers.model import Floats, ParameterDraws

#: The model is evaluated this share of the way to each draw, and followed on in a straight line.
DELTA_STEP = 1e-3


def normal_draws(covariance: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return an even ``count`` of draws around zero, with shape (count, n_parameters).

    They come in antithetic pairs and are whitened. With at least two draws per parameter, a linear
    summary then has exactly its true standard deviation, which 100 plain draws miss by 7%.
    """
    size = len(covariance)
    left, _, right = np.linalg.svd(rng.standard_normal((count // 2, size)), full_matrices=False)
    half = left @ right
    half *= np.sqrt(size * (count - 1) / 2 / np.square(half).sum())
    # Factor the correlations, since the parameters' own scales can be many orders apart.
    scales = np.sqrt(np.maximum(np.diag(covariance), 0))
    divisors = np.where(scales > 0, scales, 1)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance / np.outer(divisors, divisors))
    root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))) @ eigenvectors.T
    return np.asarray(np.vstack([half, -half]) @ root * scales)


def linearized(
    predict: ParameterDraws, frame: pd.DataFrame, offsets: Floats | None, on_link: bool
) -> Floats:
    """Extend predictions at the fit, and a small step toward each draw, to the draws themselves.

    The spread over the draws is then the delta method's standard error. Without this, a small
    logit's draws reach where its curve is flat, which overstates the error of an effect.
    """
    near = predict(frame, offsets, on_link)
    return near[:, :1] + (near[:, 1:] - near[:, :1]) / DELTA_STEP
