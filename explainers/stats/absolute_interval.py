"""An interval for a mean absolute change, which a model's own noise makes positive."""

import numpy as np

from explainers.data.arrays import Floats


def absolute_interval(
    estimate: Floats, variance: Floats, drawn: Floats, centre: Floats, noise: Floats, reach: float
) -> tuple[Floats, Floats]:
    """Return the true sizes under which the estimate would be no surprise.

    Each draw's change is the mean change plus an error. That error has a size of its own, and a
    part along the mean change, and from those follows what a fit would show for any true size.

    Parameters
    ----------
    estimate, variance : ndarray of shape (1, n_outputs)
        The mean absolute change, and its variance from sampling rows.
    drawn, noise : ndarray of shape (n_draws, n_outputs)
        Each draw's mean absolute change, and that of its error.
    centre : ndarray of shape (1, n_outputs)
        The mean absolute change of the mean over the draws.
    reach : float
        How many standard deviations count as no surprise.
    """
    along = (drawn**2 - centre**2 - noise**2) / np.where(centre > 0, 2 * centre, np.inf)
    relative = variance / np.where(estimate > 0, estimate**2, np.inf)

    def solve(side: int) -> Floats:
        low = np.zeros_like(estimate)
        high = estimate + 3 * reach * (np.sqrt(variance) + noise.max(axis=0))
        for _ in range(50):
            size = (low + high) / 2
            shown = np.sqrt(np.maximum(size**2 + 2 * size * along + noise**2, 0))
            spread = np.sqrt(shown.var(axis=0, ddof=1) + relative * np.minimum(size, estimate) ** 2)
            is_short = shown.mean(axis=0) + side * reach * spread < estimate
            low, high = np.where(is_short, size, low), np.where(is_short, high, size)
        return np.where(np.isnan(estimate), np.nan, low)

    # An estimate below what noise alone gives says that the size is small, not that it is zero.
    least = estimate + reach * np.sqrt(variance)
    return np.minimum(solve(1), estimate), np.maximum(solve(-1), least)
