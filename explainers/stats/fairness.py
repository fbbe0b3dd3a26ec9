"""A group's measures, and intervals for their ratios that hold for small groups."""

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.data.sample import Sample
from explainers.stats import scores
from explainers.stats.metrics import POSITIVE, RATES, Measured, measured
from explainers.stats.uncertainty import half_width

_ANY = (-np.inf, np.inf)


def group_measures(
    kind: str,
    observed: Floats | None,
    predicted: Floats,
    classes: Floats | None,
    sample: Sample,
    rows: Ints,
    level: float,
) -> dict[str, Measured]:
    """Measure one output in some rows: rates if there are predicted ``classes``, else means."""
    # Only the weights are needed, so the inputs are not copied.
    sample = Sample.of(sample.frame.iloc[:0], sample.draw.take(rows))
    weights, predicted, measures = sample.weights, predicted[rows], {}
    y = 0 * predicted if observed is None else observed[rows]

    def of_means(score: scores.Score, bounds: tuple[float, float]) -> Measured:
        return measured(score, bounds, sample, _student_level(level, sample))

    if classes is None:
        bounds = POSITIVE if predicted.min() > 0 else _ANY
        measures["mean_prediction"] = of_means(scores.ratio(predicted, 1, weights), bounds)
    else:
        rates = RATES if observed is not None else {"selection_rate": RATES["selection_rate"]}
        for name, rate in rates.items():
            score = rate.compute(y, classes[rows], weights)
            measures[name] = measured(score, rate.bounds, sample, level)
    if observed is not None and classes is None:
        measures["mean_residual"] = of_means(scores.ratio(y - predicted, 1, weights), _ANY)
        squares = scores.ratio(np.square(y - predicted), 1, weights)
        measures["rmse"] = of_means(scores.root(squares), POSITIVE)
    is_mean = not kind.endswith(("score", "quantile"))
    if observed is not None and is_mean and observed.min() >= 0:
        calibration = of_means(scores.ratio(y, predicted, weights), POSITIVE)
        if np.isin(observed, (0, 1)).all() or kind == "count":
            calibration = _for_few_events(calibration, y, predicted, sample, level)
        measures["calibration"] = calibration._replace(n=sample.draw.counts.sum())
    return measures


def _student_level(level: float, sample: Sample) -> float:
    """Return the level at which a normal interval is as wide as Student's for this sample."""
    from scipy.special import ndtr

    size = 1 / np.sum(sample.weights**2 / sample.draw.counts)
    return float(min(2 * ndtr(half_width(level, max(size - 1, 1))) - 1, 1 - 1e-15))


def _for_few_events(
    calibration: Measured, observed: Floats, predicted: Floats, sample: Sample, level: float
) -> Measured:
    """Give observed over expected events a score interval, which holds even with no event.

    The variance at a true ratio r is taken as proportional to r, as for a Poisson count.
    """
    value, expected = calibration.estimate.value.item(), sample.weights @ predicted
    if not expected > 0:
        return calibration
    if value > 0:
        per_unit = calibration.estimate.std_error.item() ** 2 / value
    else:
        per_unit = float(np.sum(sample.weights**2 * predicted / sample.draw.counts) / expected**2)
    shift = half_width(level) ** 2 * per_unit / 2
    margin = np.sqrt(shift * (2 * value + shift))
    return calibration._replace(lower=max(0, value + shift - margin), upper=value + shift + margin)


def ratio_interval(own: Measured, privileged: Measured | None) -> tuple[float, float, float]:
    """Return a ratio of two independent estimates, and its interval from theirs.

    This is Donner and Zou's recovery of variances (MOVER): Fieller's interval, with each side's
    variance taken at the end of its own interval that matters. An end is NaN where there is none.
    """
    top = own.estimate.value.item()
    bottom = np.nan if privileged is None else privileged.estimate.value.item()
    if privileged is None or not np.isfinite(top + bottom):
        return np.nan, np.nan, np.nan
    if own is privileged:
        return (1.0, 1.0, 1.0) if bottom else (np.nan, np.nan, np.nan)
    ratio = top / bottom if bottom else np.nan
    # Solve for positive estimates, and put the signs back afterwards.
    (top_low, top_high), (bottom_low, bottom_high) = (
        (m.lower, m.upper) if x >= 0 else (-m.upper, -m.lower)
        for m, x in ((own, top), (privileged, bottom))
    )
    if not bottom_low >= 0 or np.isnan(top_low):
        return ratio, np.nan, np.nan

    def quadratic(top_end: float, bottom_end: float) -> tuple[float, float, float]:
        """Return a, c and b + sqrt(b**2 - a * c) of the equation a * r**2 - 2 * b * r + c = 0."""
        a, c = bottom_end * (2 * abs(bottom) - bottom_end), top_end * (2 * abs(top) - top_end)
        return a, c, abs(top * bottom) + float(np.sqrt(max((top * bottom) ** 2 - a * c, 0)))

    _, constant, total = quadratic(top_low, bottom_high)
    lower = constant / total if total > 0 else 0.0
    leading, _, total = quadratic(top_high, bottom_low)
    upper = total / leading if leading > 0 else np.inf
    return (ratio, lower, upper) if (top >= 0) == (bottom >= 0) else (ratio, -upper, -lower)


def verdict(lower: float, upper: float, epsilon: float) -> str:
    """Say where an interval lies in relation to the band from ``epsilon`` to its inverse."""
    if upper < epsilon or lower > 1 / epsilon:
        return "outside"
    return "within" if epsilon <= lower and upper <= 1 / epsilon else "undecided"
