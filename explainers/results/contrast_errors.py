"""The error, interval and p-value of a difference or a ratio."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints
from explainers.results.replicates import factor_of, freedom_of
from explainers.stats.uncertainty import half_width, two_sided_p

#: Two estimates that agree to this share of their size may differ only by rounding.
_ROUNDING = 1e-7
#: At this share they surely do, and a further comparison must not take that for a difference.
_EQUAL = 1e-14


class Errors(NamedTuple):
    """What is known about the errors of a column's estimates."""

    are_known: Bools
    factor: Floats  #: the dot products of its rows are the covariances
    freedom: Floats  #: of each row's t distribution; infinite for the normal one
    margins: Floats | None  #: how far each row's own interval reaches, if rows are separate

    @classmethod
    def of(cls, replicates: pd.DataFrame, column: str, margins: Floats | None) -> "Errors":
        """Read them from a result's replicates."""
        return cls(*factor_of(replicates, column), freedom_of(replicates), margins)


def tested(
    values: Floats, errors: Errors, rows: Ints, bases: Ints, ratio: bool, level: float
) -> tuple[dict[str, Floats], Floats]:
    """Return the columns from ``estimate`` to ``p_value``, and the estimates' `Errors.factor`."""
    first, second = values[rows], values[bases]
    freedom = np.minimum(errors.freedom[rows], errors.freedom[bases])
    distinct, places = np.unique(freedom, return_inverse=True)
    width = np.array([half_width(level, own) for own in distinct])[places]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # A ratio is a difference of logs, so it has an interval only if its sides share a sign.
        change = np.log(first / second) if ratio else first - second
        size = 1 if ratio else np.maximum(np.abs(first), np.abs(second))
        change[~np.isfinite(change)] = np.nan
        change[np.abs(change) < _EQUAL * size] = 0
        factor = errors.factor / values[:, None] if ratio else errors.factor
        factor, is_known = factor[rows] - factor[bases], errors.are_known[rows]
        is_known &= errors.are_known[bases]
        error = np.where(is_known, np.linalg.norm(factor, axis=1), np.nan)
        factor[~is_known] = np.nan
        below = above = width * error
        if errors.margins is not None:
            # Newcombe's interval, from those of the two sides. It holds where a rate is zero.
            margins = _on_log_scale(errors.margins, values) if ratio else errors.margins
            below, above = np.hypot(margins[rows], margins[bases, ::-1]).T
        rounding = np.maximum(width * _ROUNDING * size, np.finfo(float).tiny)
        below, above = np.hypot(below, rounding), np.hypot(above, rounding)
        z = width * change / np.where(change > 0, below, above)
        # A base is its own reference, without any error and with nothing to test.
        is_base = (rows == bases) & ~np.isnan(z)
        below[is_base], above[is_base], z[is_base] = 0, 0, np.nan
        estimate, lower, upper = change, change - below, change + above
        if ratio:
            estimate = np.where(second == 0, np.nan, first / second)
            error, factor = error * np.exp(change), factor * np.exp(change)[:, None]
            lower, upper = np.exp(lower), np.exp(upper)
    interval = {"std_error": error, "lower": lower, "upper": upper}
    return {"estimate": estimate, **interval, "p_value": two_sided_p(z, freedom)}, factor


def _on_log_scale(margins: Floats, values: Floats) -> Floats:
    """Return the margins of the logs of the values' sizes; infinite where one reaches zero."""
    shares = np.where(values[:, None] < 0, margins[:, ::-1], margins) / np.abs(values[:, None])
    return np.asarray(np.abs(np.log1p(np.maximum(shares * [-1, 1], -1))))
