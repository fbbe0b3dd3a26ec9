"""Curves of performance: what happens as a cutoff moves, and calibration and residuals."""

from collections.abc import Iterator

import numpy as np

from explainers.data.arrays import Floats, Ints, weighted_quantiles
from explainers.model.outputs import Target
from explainers.stats.folds import fold_ranks, has_ranks
from explainers.stats.metrics import are_rates
from explainers.stats.scores import rates

_POINTS, _CALIBRATION_BINS, _CUTOFFS = 200, 10, 50


def default_cutoffs(predicted: Floats, weights: Floats, are_probabilities: bool) -> Floats:
    """Return round cutoffs, also where the predictions crowd together, as for rare events."""
    quantiles = weighted_quantiles(predicted, weights, np.arange(1, _CUTOFFS) / _CUTOFFS)
    if not are_probabilities:
        digits = 2 - int(np.floor(np.log10(np.ptp(quantiles) or 1)))
        return np.unique(quantiles.round(digits))
    tails = np.minimum(quantiles, 1 - quantiles)
    digits_needed = np.clip(1 - np.floor(np.log10(np.maximum(tails, 1e-9))), 2, 10).astype(int)
    rounded = [round(float(x), int(n)) for x, n in zip(quantiles, digits_needed, strict=True)]
    return np.union1d(np.arange(1, 100) / 100, rounded)


def rates_by_cutoff(
    observed: Floats, predicted: Floats, weights: Floats, cutoffs: Floats
) -> dict[str, Floats]:
    """Return the rates of predicting the class from each of some increasing cutoffs."""
    # As for the explainer's own cutoff, allow for rounding: 1 - 0.9 is just under 0.1.
    reached = np.searchsorted(cutoffs - 1e-12, predicted, side="right")
    true, false = (
        np.cumsum(np.bincount(reached, weights * side, len(cutoffs) + 1)[::-1])[::-1]
        for side in (observed, 1 - observed)
    )
    (events, others), true, false = (true[0], false[0]), true[1:], false[1:]
    with np.errstate(invalid="ignore"):
        return {
            "selection_rate": (true + false) / (events + others),
            "tpr": true / events,
            "fpr": false / others,
            "precision": true / (true + false),
            "accuracy": (true + others - false) / (events + others),
            "f1": 2 * true / (true + false + events),
        }


def _cumulated(values: Floats, *masses: Floats) -> list[Floats]:
    """Sum each mass from the highest value down, starting at zero."""
    ties = np.unique(-values, return_inverse=True)[1]
    return [np.append(0, np.cumsum(np.bincount(ties, mass))) for mass in masses]


def _thinned(name: str, x: Floats, y: Floats, along: Floats) -> tuple[str, Floats, Floats]:
    """Keep points at even steps of ``along``, which keeps a curve's shape with few of them."""
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1] - 1e-9, _POINTS)))
    kept = kept[np.isfinite(y[kept])]
    return name, x[kept], y[kept]


def _ranked_curves(
    observed: Floats, order: Floats, weights: Floats, exposure: Floats | float, is_class: bool
) -> Iterator[tuple[str, Floats, Floats]]:
    events, rows = _cumulated(order, weights * observed, weights * exposure)
    found, taken = events / events[-1], rows / rows[-1]
    if is_class:
        others = np.maximum.accumulate(rows - events)
        yield _thinned("roc", others / others[-1], found, others / others[-1] + found)
        precision = events / np.where(rows > 0, rows, np.nan)
        yield _thinned("precision_recall", found, precision, found + taken)
    yield _thinned("gains", taken, found, found + taken)
    shares = np.arange(1, 101) / 100
    yield "lift", shares, np.interp(shares, taken, found) / shares


def performance_curves(
    target: Target,
    position: int,
    observed: Floats,
    predicted: Floats,
    weights: Floats,
    exposure: Floats | float,
    folds: Ints | None = None,
) -> Iterator[tuple[str, Floats, Floats]]:
    """Yield the name and the points of each curve that suits an output."""
    kind = target.kind.removeprefix("label ")
    is_class = kind in ("probability", "score") and not are_rates(observed)
    exposure = 1 if is_class or kind == "quantile" else exposure
    rate, amounts = rates(predicted, exposure), weights * exposure
    can_rank = np.ptp(observed) and (folds is None or has_ranks(folds))
    if can_rank and observed.min() >= 0 and kind not in ("quantile", "ranking"):
        order = rate if folds is None else fold_ranks(rate, amounts, folds)
        yield from _ranked_curves(observed, order, weights, exposure, is_class)
    shares = np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1]
    bins = np.searchsorted(weighted_quantiles(rate, amounts, shares), rate)
    mass, *sums = (np.bincount(bins, weights * x) for x in (exposure, predicted, observed))
    expected, actual = (total[mass > 0] / mass[mass > 0] for total in sums)
    if kind == "quantile":
        level = np.array([target.quantile(position)])
        members = (bins == number for number in np.flatnonzero(mass))
        residuals = observed - predicted
        actual = expected + [
            weighted_quantiles(residuals[m], weights[m], level)[0] for m in members
        ]
    yield "calibration", expected, actual
    if kind not in ("score", "ranking"):
        shares = np.linspace(0, 1, 101)
        sizes = weighted_quantiles(np.abs(observed - predicted), weights, shares)
        yield "residuals", sizes, 1 - shares
