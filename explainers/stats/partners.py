"""Finding the variable that changes another's contributions, from a table of them alone."""

import numpy as np

from explainers.data.arrays import Floats, Ints

_ROWS_PER_BIN, _MAX_BINS = 25, 10
#: Normal deviates by which a partner must beat chance; high, as many candidates are tried.
_EVIDENCE = 4.5


def partner_scores(
    positions: Floats, levels: Ints, contributions: Floats, candidates: Floats
) -> tuple[Floats, Floats]:
    """Measure how much of the scatter about a variable's own effect each candidate explains.

    Observations are sorted by the variable, and each is compared with the next. That cancels the
    variable's own effect whatever its shape, so a candidate gains nothing from being correlated
    with it. The differences are regressed on the candidate's within bins, since an interaction
    changes sign along the variable.

    Parameters
    ----------
    positions, levels : ndarray of shape (n,)
        The variable's values in any increasing code, and a code within which they are compared.
    contributions : ndarray of shape (n,)
    candidates : ndarray of shape (n, n_candidates)

    Returns
    -------
    explained, evidence : ndarray of shape (n_candidates,)
        A sum of squares beyond chance, and a test statistic in normal deviates.
    """
    # Ties are shuffled, as the rows may have come sorted by a candidate.
    order = np.lexsort((np.random.default_rng(0).random(len(levels)), positions, levels))
    n_bins = np.clip(len(order) // _ROWS_PER_BIN, 2, _MAX_BINS)
    bins = np.searchsorted(np.sort(positions), positions) * n_bins // len(order) + n_bins * levels
    is_kept = np.diff(levels[order]) == 0
    changes = np.diff(contributions[order])[is_kept, None]
    moves = np.diff(candidates[order], axis=0)[is_kept]
    if not len(changes):
        return np.zeros(candidates.shape[1]), np.zeros(candidates.shape[1])
    starts = np.flatnonzero(np.diff(bins[order][1:][is_kept], prepend=-1))
    products, chance, spread = (
        np.add.reduceat(x, starts) for x in (changes * moves, (changes * moves) ** 2, moves**2)
    )
    explained = ((products**2 - chance) / np.where(spread > 0, spread, 1)).sum(axis=0)
    # Successive differences share a row, which raises the variance of their sum by up to a half.
    squares = (products**2 / np.where(chance > 0, 1.5 * chance, np.inf)).sum(axis=0)
    degrees = np.maximum((chance > 0).sum(axis=0), 1)
    # Wilson and Hilferty's normal approximation of chi-squared.
    variance = 2 / (9 * degrees)
    return explained, (np.cbrt(squares / degrees) - 1 + variance) / np.sqrt(variance)


def strongest(explained: Floats, evidence: Floats) -> int | None:
    """Return the candidate that explains most among those that beat chance, if any does."""
    is_real = evidence > _EVIDENCE
    return int(np.argmax(np.where(is_real, explained, -np.inf))) if is_real.any() else None
