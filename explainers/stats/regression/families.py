"""What a regression predicts: a location, a spread, or the chances of classes."""

from operator import itemgetter
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats

#: Beyond this many standard deviations, a residual pulls no harder (the pseudo-Huber loss).
_ROBUST = 2.0
#: The same, for an absolute residual over its mean.
_ROBUST_SPREAD = 4.0
#: A fit whose residuals are this small, relative to the target, has only rounding error.
_EXACT = 1e-7


class Estimate(NamedTuple):
    """Coefficients for a design of centred and scaled terms, of which the first is constant.

    A new term ``x``, orthogonal to the design, would lower the deviance by about
    ``sum((gradient @ x)**2) / (curvature @ x**2)``.
    """

    coefficients: Floats  #: (n_scores, n_terms)
    scores: Floats  #: (n_scores, n_rows)
    gradient: Floats  #: (n_scores, n_rows)
    curvature: Floats  #: (n_rows,)
    units: Floats  #: (n_scores,) a step of ``gradient / curvature`` is in these units of the scores
    deviance: float  #: on the scale of a chi-squared statistic
    is_exact: bool = False


class Family:
    """A target with its loss. Rows that take no part have a weight of zero."""

    def __init__(self, weights: Floats) -> None:
        #: They sum to the effective number of rows.
        self.weights = weights * (weights.sum() / (weights @ weights))
        self.size = float(self.weights.sum())

    def estimate(self, design: Floats, start: Floats | None) -> Estimate:
        """Fit a design of shape (n_terms, n_rows), starting from an earlier fit's scores."""
        raise NotImplementedError


class Location(Family):
    """A robust regression, whose errors have the given relative scales."""

    def __init__(self, target: Floats, weights: Floats, scales: Floats | float = 1.0) -> None:
        super().__init__(weights)
        self._target, self._precisions = target, self.weights / np.square(scales)
        self._log_scales = 2 * float((self.weights * np.log(scales)).sum())
        centred = target - np.average(target, weights=self._precisions)
        self._floor = _EXACT**2 * (self._precisions @ centred**2) / self.size + 1e-300
        self._scales = scales

    def estimate(self, design: Floats, start: Floats | None) -> Estimate:
        """Fit by iteratively reweighted least squares."""
        pulls = self._precisions
        for _ in range(3):
            coefficients = least_squares(design, self._target[None], pulls)
            scores = coefficients @ design
            residuals = self._target - scores[0]
            variance = max(pulls @ residuals**2 / self.size, self._floor)
            lengths = np.sqrt(1 + np.square(residuals / self._scales) / (variance * _ROBUST**2))
            pulls = self._precisions / lengths
        loss = self.size * np.log(variance) + 2 * _ROBUST**2 * (self.weights @ (lengths - 1))
        gradient = pulls * residuals
        unit = np.sqrt(
            max(np.square(gradient) @ _inverse(self._precisions) / self.size, self._floor)
        )
        is_exact = variance <= self._floor
        return Estimate(
            coefficients,
            scores,
            gradient[None] / unit,
            self._precisions,
            np.array([unit]),
            loss + self._log_scales,
            is_exact,
        )


class Spread(Family):
    """A robust regression for the logarithm of the mean absolute residual."""

    #: The variance of a normal variable's absolute value over its squared mean is 0.57.
    _DISPERSION = 0.65

    def __init__(self, residuals: Floats, weights: Floats) -> None:
        super().__init__(weights)
        sizes = np.abs(residuals)
        # Residuals of zero would draw the logarithm down without end.
        self._logs = np.log(sizes + 0.01 * (self.weights @ sizes) / self.size + 1e-300)

    def estimate(self, design: Floats, start: Floats | None) -> Estimate:
        """Fit by Fisher scoring, from a fit to the logarithms."""
        solver = np.linalg.inv(gram(design, self.weights)) @ (design * self.weights)
        coefficients = solver @ (self._logs + 0.4)
        for _ in range(5):
            excess = self._logs - coefficients @ design
            ratios = np.exp(np.minimum(excess, np.log(_ROBUST_SPREAD)))
            coefficients += solver @ (ratios - 1)
        loss = ratios + _ROBUST_SPREAD * np.maximum(excess - np.log(_ROBUST_SPREAD), 0) - excess
        unit = np.sqrt(self._DISPERSION)
        return Estimate(
            coefficients[None],
            coefficients[None] @ design,
            self.weights[None] * (ratios - 1) / unit,
            self.weights,
            np.array([unit]),
            2 * float(self.weights @ loss) / self._DISPERSION,
        )


class Classes(Family):
    """A multinomial logit. The scores are the log odds of each class against the first."""

    def __init__(self, indicators: Floats, weights: Floats) -> None:
        super().__init__(weights)
        self._indicators, shares = indicators, indicators @ self.weights / self.size + 1e-12
        self._odds = np.log(shares[1:] / shares[0])[:, None]
        # Oversampled rows of a rare class say more than their small weights suggest.
        squares = np.square(indicators - shares[:, None]).sum(axis=0)
        self._dispersion = (self.weights**2 @ squares) / (self.weights @ squares)

    def estimate(self, design: Floats, start: Floats | None) -> Estimate:
        """Fit by Newton's method. A weak ridge penalty keeps separated classes finite."""
        count, width = len(self._odds), len(design)
        ridge = np.tile(np.append(1e-9, np.full(width - 1, 2e-3)), count) * self._dispersion
        plain = np.hstack([self._odds, np.zeros((count, width - 1))])
        starts = [plain] if start is None else [plain, least_squares(design, start, self.weights)]

        def state(coefficients: Floats) -> tuple[float, Floats, Floats]:
            chances = chances_of(coefficients @ design)
            own = np.einsum("ij,ij->j", chances, self._indicators)
            loss = ridge @ np.square(coefficients).ravel() - 2 * self.weights @ np.log(own + 1e-300)
            return float(loss / self._dispersion), coefficients, chances

        loss, coefficients, chances = min(map(state, starts), key=itemgetter(0))
        scaled = (design * np.sqrt(self.weights)).astype(np.float32)
        for _ in range(25):
            slope = ((self._indicators[1:] - chances[1:]) * self.weights) @ design.T
            hessian = _hessian(scaled, chances[1:]) + np.diag(ridge)
            move = np.linalg.solve(hessian, slope.ravel() - ridge * coefficients.ravel())
            before = loss
            for length in (1, 0.3, 0.1, 0.01):
                if (tried := state(coefficients + length * move.reshape(count, -1)))[0] < loss:
                    loss, coefficients, chances = tried
                    break
            # After a full step, the next one would gain a third as much at most.
            if before - loss < (1.5 if length == 1 else 0.3):
                break
        scores = coefficients @ design
        variances = (chances * (1 - chances) + 1e-9)[1:] * self.weights
        curvature = variances.sum(axis=0)
        shares = variances.sum(axis=1) / curvature.sum()
        gradient = (self._indicators - chances)[1:] * self.weights
        gradient /= np.sqrt(shares * self._dispersion)[:, None]
        units = np.sqrt(self._dispersion / shares)
        return Estimate(coefficients, scores, gradient, curvature, units, loss, loss < 10)


def _hessian(scaled: Floats, chances: Floats) -> Floats:
    """Return a logit's Hessian. It only steers the steps, so single precision is enough."""
    count, width = len(chances), len(scaled)
    # Products of smaller chances would be subnormal numbers, which are slow.
    chances = np.maximum(chances, 1e-12)
    hessian = np.zeros((count * width, count * width))
    if count > 1:
        stacked = (chances.astype(np.float32)[:, None] * scaled).reshape(count * width, -1)
        hessian -= stacked @ stacked.T
    for at, root in enumerate(np.sqrt(chances * (1 - chances)).astype(np.float32)):
        block, own = slice(at * width, (at + 1) * width), scaled * root
        hessian[block, block] = own @ own.T
    hessian.flat[:: len(hessian) + 1] *= 1 + 1e-6
    return hessian


def chances_of(scores: Floats) -> Floats:
    """Turn log odds against the first class into the chances of all classes."""
    odds = np.vstack([np.zeros((1, scores.shape[1])), scores])
    odds -= odds.max(axis=0)
    np.exp(np.maximum(odds, -50, out=odds), out=odds)
    odds *= 1 / odds.sum(axis=0)
    return odds


def gram(design: Floats, weights: Floats) -> Floats:
    """Return the terms' weighted inner products, nudged so that they can always be inverted."""
    scaled = design * np.sqrt(weights)
    products = scaled @ scaled.T
    products.flat[:: len(design) + 1] *= 1 + 1e-12
    products.flat[:: len(design) + 1] += 1e-200
    return np.asarray(products)


def least_squares(design: Floats, targets: Floats, weights: Floats) -> Floats:
    """Return coefficients of shape (n_targets, n_terms)."""
    return np.linalg.solve(gram(design, weights), design @ (targets * weights).T).T


def _inverse(weights: Floats) -> Floats:
    return np.asarray(np.divide(1, weights, out=np.zeros(len(weights)), where=weights > 0))
