"""A small neural network, for a smooth function of a few inputs that has no short formula."""

from collections.abc import Sequence

import numpy as np

from explainers.data.arrays import Floats
from explainers.stats.regression.fit import Fit
from explainers.stats.regression.terms import Term

_STEPS = 50
_DECAY = 0.05


def network_term(
    fit: Fit, kept: Sequence[Term], inputs: Sequence[Term], n_units: int, rng: np.random.Generator
) -> Term:
    """Fit one hidden layer to a fit's target, beside the ``kept`` terms, by Levenberg-Marquardt."""
    estimate, values = fit.estimate, fit.rows.matrix([*inputs, *kept])
    centres, spreads = values.mean(axis=1)[:, None], values.std(axis=1)[:, None] + 1e-150
    linear = np.vstack([np.ones(fit.rows.size), (values - centres) / spreads], dtype=np.float32)
    seen, roots = linear[: len(inputs) + 1], np.sqrt(estimate.curvature)
    scores = estimate.scores[0] - estimate.scores[0].mean()
    goal = roots * scores / estimate.units[0] + estimate.gradient[0] / (roots + 1e-150)
    # In these units the noise has variance one, and the weights are of the order of one.
    size = np.sqrt(goal @ goal / (roots @ roots))
    goal, roots = goal.astype(np.float32), (roots * size).astype(np.float32)
    first = rng.normal(size=(n_units, len(seen))) * np.append(
        1, np.full(len(inputs), 1.2 / np.sqrt(len(inputs)))
    )
    weights = np.concatenate(
        [first.ravel(), rng.normal(size=n_units) * 0.05, np.zeros(len(linear))]
    )
    layers = slice(first.size), slice(first.size, -len(linear)), slice(-len(linear), None)
    jacobian = np.empty((len(weights), len(goal)), np.float32)
    by_inner, by_outer, by_direct = (jacobian[layer] for layer in layers)
    by_direct[:] = linear * roots

    def forward(weights: Floats) -> tuple[float, Floats, Floats, Floats]:
        inner, outer, direct = map(weights.astype(np.float32).__getitem__, layers)
        units, slopes = _activations(inner.reshape(first.shape) @ seen)
        residuals = goal - roots * (outer @ units + direct @ linear)
        loss = float(residuals @ residuals) + _DECAY * float(weights @ weights)
        slopes *= outer[:, None]
        return loss, residuals, units, slopes

    state, damping, losses = forward(weights), 1.0, []
    for _ in range(_STEPS):
        loss, residuals, units, slopes = state
        losses.append(loss)
        if len(losses) > 6 and losses[-6] - loss < 2 * loss / fit.family.size:
            break
        np.multiply(slopes[:, None], by_direct[: len(seen)], out=by_inner.reshape(*first.shape, -1))
        np.multiply(units, roots, out=by_outer)
        products = (jacobian @ jacobian.T).astype(float)
        pull = jacobian @ residuals - _DECAY * weights
        for _ in range(8):
            ridge = damping * loss / fit.family.size * 30 + 1e-6 * products.diagonal()
            move = np.linalg.solve(products + np.diag(ridge + _DECAY), pull)
            if (tried := forward(weights + move))[0] < loss:
                # Damping falls only as far as the gain was foreseen (Nielsen), so few steps fail.
                share = min((loss - tried[0]) / (move @ (pull + ridge * move)), 1)
                weights, state = weights + move, tried
                damping *= max(1 - (2 * share - 1) ** 3, 1 / 3)
                break
            damping *= 4
        else:
            break
    inner, outer, direct = (weights[layer] for layer in layers)
    inner, direct = inner.reshape(first.shape), direct[1 : len(seen)]
    centres, spreads = centres[: len(inputs)], spreads[: len(inputs)]

    def function(*columns: Floats) -> Floats:
        scaled = (np.array(columns) - centres) / spreads
        return np.asarray(
            outer @ _activations(inner[:, :1] + inner[:, 1:] @ scaled)[0] + direct @ scaled
        )

    # Weights that the decay holds in place have not been spent on the data.
    shrunk = np.linalg.solve(products + np.diag(_DECAY + 1e-6 * np.diag(products)), products)
    return Term.of("network", function, *inputs, n_parameters=max(np.trace(shrunk) - len(kept), 1))


def _activations(sums: Floats) -> tuple[Floats, Floats]:
    """Return the units and their slopes: rounded absolute values, and every other one a sigmoid."""
    units = np.sqrt(1 + np.square(sums))
    slopes = sums / units
    sigmoids, inverse = slopes[1::2].copy(), 1 / units[1::2]
    slopes[1::2], units[1::2] = inverse * inverse * inverse, sigmoids
    return units, slopes
