"""How far ``y`` varies around each prediction, if the model is right."""

import numpy as np

from explainers.data.arrays import Floats, weighted_quantiles
from explainers.data.sample import Sample

_ROWS_PER_BIN, _MAX_BINS = 100, 10


def implied_variance(
    kind: str, observed: Floats, predicted: Floats, sample: Sample
) -> Floats | None:
    """Return each row's binomial or Poisson variance, or None if ``y`` fits neither."""
    counts = sample.draw.counts
    if kind.endswith(("probability", "proportion")):
        # A rate whose weight is a count is the mean of that many binary outcomes.
        are_outcomes = np.allclose(observed * counts, np.round(observed * counts), atol=1e-6)
        return np.clip(predicted * (1 - predicted), 0, None) if are_outcomes else None
    if kind != "count" or (observed % 1).any() or predicted.min() <= 0:
        return None
    excess = sample.weights * ((observed - predicted) ** 2 - predicted)
    if excess.sum() < 3 * np.sqrt(np.square(excess).sum()):
        return predicted
    # The counts are overdispersed, so the Poisson variance would make noise look like misfit.
    pearson_residuals = (observed - predicted) / np.sqrt(predicted)
    return predicted * pooled_squares(pearson_residuals, predicted, sample)


def pooled_squares(residuals: Floats, predicted: Floats, sample: Sample) -> Floats:
    """Return for each row the mean squared residual among rows with a similar prediction."""
    count = min(_MAX_BINS, max(1, len(predicted) // _ROWS_PER_BIN))
    edges = weighted_quantiles(predicted, np.ones(len(predicted)), np.arange(1, count) / count)
    bins = np.searchsorted(edges, predicted)
    sums, mass = (np.bincount(bins, sample.weights * x)[bins] for x in (residuals**2, 1))
    return np.asarray(sums / mass)
