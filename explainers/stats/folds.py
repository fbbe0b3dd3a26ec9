"""Rank metrics of a cross-validation.

A fold that holds many events leaves few to its model, which then predicts less for all of its
rows. Ranking predictions across folds would count that against the model.
"""

from collections.abc import Callable, Mapping

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.stats.scores import Score, undefined


def _members(folds: Ints) -> list[Ints]:
    order = np.argsort(folds, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(folds[order])) + 1)


def has_ranks(folds: Ints) -> bool:
    """Tell whether any two rows share a fold, as they do not when one is left out at a time."""
    return bool(np.bincount(folds).max() > 1)


def fold_ranks(values: Floats, weights: Floats, folds: Ints) -> Floats:
    """Return for each row the share of its fold that is below it, with half of its ties."""
    ranks = np.empty(len(values))
    for rows in _members(folds):
        ties = np.unique(values[rows], return_inverse=True)[1]
        mass = np.bincount(ties, weights[rows])
        ranks[rows] = ((np.cumsum(mass) - mass / 2) / mass.sum())[ties]
    # Equal ranks in different folds must stay tied despite rounding.
    return ranks.round(12)


def mean_over_folds(
    compute: Callable[..., Score], folds: Ints, by_row: Mapping[str, Floats]
) -> Callable[..., Score]:
    """Average a metric of pairs of rows over the folds in which it is defined, by their weight.

    ``by_row`` has the metric's further arguments that have a value for each row.
    """
    members = _members(folds)

    def averaged(observed: Floats, predicted: Floats, weights: Floats) -> Score:
        total, mass, (influences, base) = 0.0, 0.0, np.zeros((2, len(weights)))
        for rows in members:
            more = {name: values[rows] for name, values in by_row.items()}
            score = compute(observed[rows], predicted[rows], weights[rows], **more)
            if not np.isnan(score.value):
                size = weights[rows].sum()
                total, mass = total + size * score.value, mass + size
                base[rows] = weights[rows] if score.base is None else score.base
                # Each fold's influences are centred on its own value, which uses up one row.
                n_rows = max(int(np.count_nonzero(base[rows])), 2)
                influences[rows] = size * score.influences * np.sqrt(n_rows / (n_rows - 1))
        return Score(total / mass, influences / mass, base) if mass else undefined(weights)

    return averaged


def by_fold_ranks(compute: Callable[..., Score], folds: Ints) -> Callable[..., Score]:
    """Take a metric of cutoffs on `fold_ranks`, since within a small fold it would be too high."""

    def of_ranks(observed: Floats, predicted: Floats, weights: Floats) -> Score:
        if not has_ranks(folds):
            return undefined(weights)
        return compute(observed, fold_ranks(predicted, weights, folds), weights)

    return of_ranks
