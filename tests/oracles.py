"""Each method's definition, written as slowly and plainly as it can be."""

from itertools import combinations, permutations

import numpy as np


def overwritten(data, values):
    return data.assign(**{name: [value] * len(data) for name, value in values.items()})


def mean_prediction(model, data, values, weights=None):
    return np.average(model(overwritten(data, values)), axis=0, weights=weights)


def game(model, data, observation, weights=None):
    known = {}

    def v(names):
        key = frozenset(names)
        if key not in known:
            known[key] = mean_prediction(model, data, {n: observation[n] for n in key}, weights)
        return known[key]

    return v


def size(effect):
    return np.sqrt(np.mean(np.square(effect)))


def net_effect(v, names):
    subsets = (part for k in range(len(names) + 1) for part in combinations(names, k))
    return sum((-1) ** (len(names) - len(part)) * v(part) for part in subsets)


def break_down(v, names, max_order=1, preference=1.0):
    """Return the path as a list of (members, contribution)."""
    scores = {
        step: size(net_effect(v, step)) * (preference if k > 1 else 1)
        for k in range(1, max_order + 1)
        for step in combinations(sorted(names), k)
    }
    fixed, path = [], []
    for step in sorted(scores, key=lambda step: (-round(scores[step], 10), len(step), step)):
        if not set(step) & set(fixed) and (len(step) == 1 or scores[step] > 1e-10):
            path.append((step, v([*fixed, *step]) - v(fixed)))
            fixed += step
    return path


def shapley(v, names):
    orders = list(permutations(names))
    values = dict.fromkeys(names, 0.0)
    for order in orders:
        for position, name in enumerate(order):
            values[name] += (v(order[: position + 1]) - v(order[:position])) / len(orders)
    return values


def all_pairs_comparison(model, data, name, others, weights=None):
    """Gelman and Pardoe's estimate; `others` is the other inputs as a numeric matrix."""
    weights = np.ones(len(data)) if weights is None else weights
    covariance = np.cov(others.T, aweights=weights, ddof=0) * len(data) / (len(data) - 1)
    inverse, u = np.linalg.pinv(np.atleast_2d(covariance)), data[name].to_numpy(dtype=float)
    own, sums = model(data), np.zeros(5)
    for j in range(len(data)):
        change, jump = model(overwritten(data, {name: data[name].iloc[j]})) - own, u[j] - u
        for i in range(len(data)):
            gap = others[i] - others[j]
            weight = weights[i] * weights[j] / (1 + gap @ inverse @ gap)
            terms = [change[i] * np.sign(jump[i]), abs(change[i]), change[i] ** 2, abs(jump[i]), 1]
            sums += weight * np.array(terms)
    signed, absolute, square, length, total = sums
    return {
        "apc": signed / length,
        "apc_absolute": absolute / length,
        "impact": signed / total,
        "impact_absolute": absolute / total,
        "impact_rms": np.sqrt(square / total),
    }


def accumulated(model, data, name, edges, weights):
    u, steps = data[name].to_numpy(dtype=float), [0.0]
    for k in range(1, len(edges)):
        inside = (u <= edges[k]) & ((u > edges[k - 1]) | (k == 1))
        ends = [
            mean_prediction(model, data[inside], {name: e}, weights[inside])
            for e in edges[k - 1 : k + 1]
        ]
        steps.append(ends[1] - ends[0])
    curve = np.cumsum(steps)
    shift = np.average(model(data) - np.interp(u, edges, curve), weights=weights)
    return curve + shift
