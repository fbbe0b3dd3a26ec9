"""Keeping the error of sampled orders trustworthy where a few rows would decide it."""

from weakref import WeakKeyDictionary

import numpy as np

from explainers.core.job import Job
from explainers.data.arrays import Floats, Ints
from explainers.data.columns import LevelColumn
from explainers.engines import Engine

#: So many independent differences make a standard error stable. A smaller background is repeated,
#: and the rows of a larger one are summed in clusters, which bounds what is kept between rounds.
N_CLUSTERS = 256
TINY = 1e-300

#: An engine keeps its sample from call to call, and reading the columns would slow a small call.
_repeats: WeakKeyDictionary[Engine, Ints] = WeakKeyDictionary()


def row_repeats(job: Job) -> Ints:
    """Return how often each background row is walked; at most `N_CLUSTERS` more than once each.

    A heavy row or an outlier may hold most of a variance, which one difference cannot measure. So
    rows are repeated by their largest share of any column's weighted squares.
    """
    if job.engine not in _repeats:
        weights = job.sample.weights
        shares = _shares_of_squares(weights)
        for name, column in job.dataset.schema.columns.items():
            if not isinstance(column, LevelColumn):
                numbers = column.to_numbers(job.sample.frame[name])
                if (is_known := np.isfinite(numbers)).any():
                    distances = np.where(is_known, numbers - np.median(numbers[is_known]), 0)
                    shares = np.maximum(shares, _shares_of_squares(weights * distances))
        wanted = np.round(N_CLUSTERS * shares / shares.sum(), 9)
        _repeats[job.engine] = np.maximum(np.ceil(wanted), 1).astype(np.intp)
    return _repeats[job.engine]


def _shares_of_squares(numbers: Floats) -> Floats:
    squares = np.square(numbers / max(np.abs(numbers).max(), TINY))
    return np.asarray(squares / max(squares.sum(), 1))


def with_squares_added(spreads: Floats, differences: Floats) -> Floats:
    """Add to a variance, and to the root of the sum of the squares of its parts."""
    squares = np.square(differences)
    variance = squares.sum(axis=-1)
    squares /= np.maximum(variance, TINY)[..., None]
    root = variance * np.sqrt(np.einsum("...c,...c", squares, squares))
    return np.stack([spreads[0] + variance, np.hypot(spreads[1], root)])


def widened(spreads: Floats) -> Floats:
    """Widen a variance that rests on a few rows, such as outliers, so that 1.96 errors cover 95%.

    The degrees of freedom are Satterthwaite's, corrected for parts that have one each. The series
    is Fisher's for the quantile of Student's t.
    """
    variance, root = spreads
    freedom = np.maximum(3 * np.square(variance / np.maximum(root, TINY)) - 2, 1)
    return np.asarray(variance * np.square(np.polyval([1.30, 1.44, 1.21, 1], 1 / freedom)))
