"""Measures of fit, each with the rows' influences on it, from which its error follows.

A measure is NaN where it is undefined. The losses of single rows, which some average, are here too.
"""

from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.model.outputs import Family

_TOP_SHARE = 0.1
#: The relative precision of a prediction that was computed in float32.
_ROUNDING = 3e-7


class Score(NamedTuple):
    """A measure's value."""

    value: float
    influences: Floats | None = None  #: the derivative by the log of each row's weight
    base: Floats | None = None  #: each row's weight in the denominator, if not all count alike

    def times(self, factor: float, plus: float = 0.0) -> "Score":
        """Return ``plus + factor * score``."""
        influences = None if self.influences is None else factor * self.influences
        return Score(plus + factor * self.value, influences, self.base)


def undefined(weights: Floats) -> Score:
    """Return the score of rows on which a measure has no value."""
    return Score(np.nan, np.full(len(weights), np.nan), 0 * weights)


def ratio(numerators: Floats, denominators: Floats | float, weights: Floats) -> Score:
    """Divide one weighted sum by another. With denominators of 1, that is a mean."""
    base = weights * denominators
    if not (total := base.sum()):
        return undefined(weights)
    value = weights @ numerators / total
    return Score(float(value), (weights * numerators - value * base) / total, base)


def root(score: Score) -> Score:
    """Take a score's square root."""
    value = np.sqrt(score.value)
    return score.times(0.5 / value if value else 0.0)._replace(value=float(value))


def explained(losses: Floats, null_losses: Floats, weights: Floats) -> Score:
    """Return the share of the best constant's loss that the model removes, such as R²."""
    return ratio(losses, null_losses, weights).times(-1, 1)._replace(base=None)


def log_losses(observed: Floats, predicted: Floats) -> Floats:
    """Return each row's log loss, for shares and probabilities in one column or one per class."""
    # Unlike scikit-learn's, this accepts rows whose sum is off from one by float32 rounding.
    if observed.ndim == 1:
        observed, predicted = (np.column_stack([x, 1 - x]) for x in (observed, predicted))
    tiny = np.finfo(float).eps
    return np.asarray(-(observed * np.log(np.clip(predicted, tiny, 1 - tiny))).sum(axis=1))


def pinball_losses(observed: Floats, predicted: Floats, level: float) -> Floats:
    """Return each row's loss for a predicted quantile."""
    return np.asarray(
        np.maximum(level * (observed - predicted), (level - 1) * (observed - predicted))
    )


def deviances(observed: Floats, predicted: Floats, family: Family) -> Floats:
    """Return each row's deviance; NaN for all if any lies outside the family's range."""
    power, y = family.power, observed
    is_outside = (y.min() < 0 and power > 0) or (y.min() == 0 and power >= 2)
    if is_outside or predicted.min() < 0:
        return np.full(len(y), np.nan)
    mean = np.maximum(predicted, np.finfo(float).eps * predicted.max() or 1e-300)
    if power not in (1, 2) and not family.alpha:
        terms = np.maximum(y, 0) ** (2 - power) / (1 - power) / (2 - power)
        terms += mean ** (2 - power) / (2 - power) - y * mean ** (1 - power) / (1 - power)
        return np.asarray(2 * terms)
    logs = np.log(np.where(y > 0, y / mean, 1))
    if family.alpha:
        shape = 1 / family.alpha
        return np.asarray(2 * (y * logs - (y + shape) * np.log1p((y - mean) / (mean + shape))))
    return np.asarray(2 * (y * logs - y + mean if power == 1 else y / mean - 1 - logs))


def _ties(values: Floats) -> Ints:
    """Return the rank of each value among the distinct ones."""
    return np.unique(values, return_inverse=True)[1]


def rates(values: Floats, exposure: Floats | float) -> Floats:
    """Divide by the exposure, so that rows with one rate stay tied despite rounding."""
    if not isinstance(exposure, np.ndarray):
        return values
    distinct, ties = np.unique(values / exposure, return_inverse=True)
    is_new = np.diff(distinct, prepend=-np.inf) > _ROUNDING * np.abs(distinct)
    return np.asarray(distinct[is_new][np.cumsum(is_new) - 1][ties])


def _net_below(ties: Ints, mass: Floats) -> Floats:
    """Return for each row the mass of the rows below it, less that of the rows above it."""
    at = np.bincount(ties, mass)
    return np.asarray((2 * np.cumsum(at) - at - at.sum())[ties])


def _concordance(values: Floats, first: Floats, second: Floats) -> tuple[float, Floats]:
    """Sum ``first[i] * second[j] * sign(values[i] - values[j])``; also give each row's terms."""
    ties = _ties(values)
    leading = first * _net_below(ties, second)
    return float(leading.sum()), leading - second * _net_below(ties, first)


def auc(observed: Floats, predicted: Floats, weights: Floats) -> Score:
    """Return the area under the ROC curve. Its influences are DeLong's."""
    events, others = weights * observed, weights * (1 - observed)
    if observed.min() == observed.max():
        return undefined(weights)
    total, terms = _concordance(predicted, events, others)
    shares, n_pairs = events / events.sum() + others / others.sum(), events.sum() * others.sum()
    rarer = min(events, others, key=np.sum)
    return Score(0.5 + total / n_pairs / 2, (terms - total * shares) / n_pairs / 2, rarer)


def gini(
    observed: Floats, predicted: Floats, weights: Floats, exposure: Floats | float = 1
) -> Score:
    """Return the Gini index of rows in order of predicted rate, over that of a perfect order."""
    # A constant rate adds nothing to either sum, and taking it out keeps their precision.
    mass = weights * exposure
    excess = weights * observed - mass * (weights @ observed) / mass.sum()
    (ours, terms), (best, best_terms) = (
        _concordance(rates(values, exposure), excess, mass) for values in (predicted, observed)
    )
    if np.ptp(observed / exposure) == 0:
        return undefined(weights)
    return Score(ours / best, (terms - ours / best * best_terms) / best)


def spearman(observed: Floats, predicted: Floats, weights: Floats) -> Score:
    """Return the correlation of the weighted ranks."""
    ties = _ties(observed), _ties(predicted)
    ranks = [_net_below(side, weights) for side in ties]
    if not (ties[0].any() and ties[1].any()):
        return undefined(weights)

    def product(a: int, b: int) -> tuple[float, Floats]:
        as_other = _net_below(ties[a], weights * ranks[b]) + _net_below(ties[b], weights * ranks[a])
        return float(weights @ (ranks[a] * ranks[b])), weights * (ranks[a] * ranks[b] - as_other)

    (both, terms), (first, of_first), (second, of_second) = (
        product(0, 1),
        product(0, 0),
        product(1, 1),
    )
    spread = np.sqrt(first * second)
    influences = (terms - both * (of_first / first + of_second / second) / 2) / spread
    return Score(float(both / spread), influences)


def _at_or_above(ties: Ints, mass: Floats) -> Floats:
    """Return for each distinct value the mass of the rows that reach it."""
    return np.cumsum(np.bincount(ties, mass)[::-1], dtype=float)[::-1]


def average_precision(observed: Floats, predicted: Floats, weights: Floats) -> Score:
    """Return the mean over the events of the precision at their own prediction."""
    ties, events = _ties(predicted), weights * observed
    if not events.any():
        return undefined(weights)
    selected = _at_or_above(ties, weights)
    precision = _at_or_above(ties, events) / selected
    score = ratio(observed * precision[ties], observed, weights)
    # A row also counts in the precision at every cutoff that it reaches.
    shares = np.bincount(ties, events) / events.sum() / selected
    in_precisions = events * np.cumsum(shares)[ties] - weights * np.cumsum(shares * precision)[ties]
    return score._replace(influences=score.influences + in_precisions)


def ks(observed: Floats, predicted: Floats, weights: Floats) -> Score:
    """Return the largest gap between the true and the false positive rate (Kolmogorov-Smirnov)."""
    if observed.min() == observed.max():
        return undefined(weights)
    ties, sides = _ties(predicted), (observed, 1 - observed)
    tpr, fpr = (_at_or_above(ties, weights * side) / (weights @ side) for side in sides)
    best = np.argmax(np.abs(tpr - fpr))
    # The cutoff is at a maximum, so moving it has no first-order effect on the gap.
    reaches, sign = ties >= best, 1 if tpr[best] >= fpr[best] else -1
    first, second = (
        weights * side * (reaches - rate[best]) / (weights @ side)
        for side, rate in zip(sides, (tpr, fpr), strict=True)
    )
    return Score(float(tpr[best] - fpr[best]), first - second, weights * observed).times(sign)


def top_decile_lift(observed: Floats, predicted: Floats, weights: Floats) -> Score:
    """Divide the event rate in the tenth with the highest predictions by that in all rows."""
    ties, shares = _ties(predicted), weights / weights.sum()
    reached, at = _at_or_above(ties, shares), np.bincount(ties, shares)

    def within(top: float) -> Floats:
        """Return how much of each row lies in a top share; tied rows share the boundary."""
        return np.asarray(np.clip((top - reached + at) / at, 0, 1)[ties])

    top, near = within(_TOP_SHARE), within(1.5 * _TOP_SHARE) - within(0.5 * _TOP_SHARE)
    # A row that joins the tenth pushes out one at its edge, which has the event rate found there.
    at_edge = ratio(observed * near, near, weights).value
    gains = observed * top - at_edge * (top - _TOP_SHARE)
    return ratio(gains, observed, weights).times(1 / _TOP_SHARE)
