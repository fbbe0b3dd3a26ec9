"""The allowance for a standard error that comes from few replicates."""

from statistics import NormalDist


def widening(freedom: int) -> float:
    """Return the 97.5% quantile of Student's t, divided by the normal one.

    It is needed on import, when scipy is not loaded. This is Fisher's series in ``1 / freedom``,
    which is right to five decimals from ten degrees of freedom.
    """
    square = NormalDist().inv_cdf(0.975) ** 2
    terms = (
        (square + 1) / 4,
        (5 * square**2 + 16 * square + 3) / 96,
        (3 * square**3 + 19 * square**2 + 17 * square - 15) / 384,
        (79 * square**4 + 776 * square**3 + 1482 * square**2 - 1920 * square - 945) / 92160,
    )
    return 1 + float(sum(term / freedom**power for power, term in enumerate(terms, 1)))
