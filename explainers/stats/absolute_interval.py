"""A confidence interval for a mean absolute change, which noise in the fit biases upward."""

import numpy as np

from explainers.data.arrays import Floats


def absolute_interval(
    estimate: Floats, variance: Floats, drawn: Floats, centre: Floats, noise: Floats, z: float
) -> tuple[Floats, Floats]:
    """Return the range of true values that are consistent with the estimate (test inversion).

    Each draw's change is the mean change plus an error. The error's size, and its component along
    the mean change, give the distribution of the estimate for any true value.

    Parameters
    ----------
    estimate, variance : ndarray of shape (1, n_outputs)
        The mean absolute change, and its variance from sampling rows.
    drawn, noise : ndarray of shape (n_draws, n_outputs)
        Each draw's mean absolute change, and that of its error.
    centre : ndarray of shape (1, n_outputs)
        The mean absolute change of the mean over the draws.
    z : float
        The half-width of the interval, in standard deviations.
    """
    along = (drawn**2 - centre**2 - noise**2) / np.where(centre > 0, 2 * centre, np.inf)
    relative = variance / np.where(estimate > 0, estimate**2, np.inf)

    def solve(side: int) -> Floats:
        low = np.zeros_like(estimate)
        high = estimate + 3 * z * (np.sqrt(variance) + noise.max(axis=0))
        for _ in range(50):
            size = (low + high) / 2
            simulated = np.sqrt(np.maximum(size**2 + 2 * size * along + noise**2, 0))
            spread = np.sqrt(simulated.var(0, ddof=1) + relative * np.minimum(size, estimate) ** 2)
            is_below = simulated.mean(axis=0) + side * z * spread < estimate
            low, high = np.where(is_below, size, low), np.where(is_below, high, size)
        return np.where(np.isnan(estimate), np.nan, low)

    # An estimate below the level of noise shows that the true value is small, not that it is zero.
    min_upper = estimate + z * np.sqrt(variance)
    return np.minimum(solve(1), estimate), np.maximum(solve(-1), min_upper)
