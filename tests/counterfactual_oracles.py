"""The least cost of a counterfactual, found without the package."""

import numpy as np
import pandas as pd
from scipy import optimize, sparse


def is_number(values):
    return values.dtype.kind in "iuf"


def cost_of(X, name, old, new):
    if not is_number(X[name]) or pd.isna(old):
        return np.asarray(pd.Series(new) != old, dtype=float)
    return np.abs(np.asarray(new, dtype=float) - old) / X[name].std(ddof=0)


def values_of(values, points=400):
    """Every level; every whole number in the range; or else the data's values and even steps."""
    seen = values.dropna().unique()
    if not is_number(values):
        return list(seen)
    if (seen == seen.round()).all():
        return np.arange(seen.min(), seen.max() + 1).astype(values.dtype)
    return np.union1d(seen, np.linspace(seen.min(), seen.max(), points))


def with_values(row, name, values):
    rows = row.iloc[[0] * len(values)].reset_index(drop=True)
    return rows.assign(**{name: pd.Series(values, dtype=row[name].dtype)})


def scan(is_met, X, row, free=None):
    """The least cost of changing one input of a one-row table."""
    least = np.inf
    for name in free or X:
        values = values_of(X[name])
        costs = cost_of(X, name, row[name].iloc[0], values)
        least = min(least, costs[is_met(with_values(row, name, values))].min(initial=np.inf))
    return least


def booster_optimum(booster, X, row, sign, at_most, seconds=60):
    """The least cost of taking an XGBoost margin across zero, by mixed-integer programming.

    The inputs are whole numbers. The program picks one value of each input, and one leaf of each
    tree that those values lead to. Only costs up to `at_most` are looked at.
    """
    nodes = booster.trees_to_dataframe().set_index("ID")
    choices, costs, n_columns = {}, [], 0
    for name in X:
        own, values = row[name].iloc[0], values_of(X[name]).astype(float)
        splits = np.unique(nodes["Split"][nodes["Feature"] == name].to_numpy(np.float32))
        values = np.append(own, values[values != own])
        price = np.append(0, cost_of(X, name, own, values[1:]))
        order = np.argsort(price, kind="stable")
        order = order[price[order] <= at_most + 1e-9]
        cells = np.where(np.isnan(values), -1, np.searchsorted(splits, values, side="right"))
        kept = order[np.unique(cells[order], return_index=True)[1]]
        choices[name] = values[kept], n_columns + np.arange(len(kept))
        costs, n_columns = [*costs, *price[kept]], n_columns + len(kept)
    rules = [(columns, [], 1, 1) for _, columns in choices.values()]
    table, leaves = nodes.to_dict("index"), []

    def descend(key, possible):
        node = table[key]
        if node["Feature"] == "Leaf":
            leaves.append(node["Gain"])
            return [n_columns + len(leaves) - 1]
        name = node["Feature"]
        values, columns = choices[name]
        is_yes = np.where(
            np.isnan(values), node["Missing"] == node["Yes"], values < np.float32(node["Split"])
        )
        sides = [(node["Yes"], is_yes), (node["No"], ~is_yes)]
        sides = [(child, mask) for child, mask in sides if (mask & possible[name]).any()]
        below = []
        for child, mask in sides:
            reached = descend(child, possible | {name: mask & possible[name]})
            rules.extend([(reached, columns[mask], -1, 0)] * (len(sides) - 1))
            below += reached
        return below

    everything = {name: np.ones(len(values), bool) for name, (values, _) in choices.items()}
    for tree in nodes["Tree"].unique():
        rules.append((descend(f"{tree}-0", everything), [], 1, 1))
    matrix = sparse.lil_array((len(rules) + 1, n_columns + len(leaves)))
    for number, (plus, minus, _, _) in enumerate(rules):
        matrix[number, list(plus)] = 1
        matrix[number, list(minus)] = -1
    matrix[-1, n_columns:] = sign * np.array(leaves)
    import xgboost

    data = xgboost.DMatrix(row)
    reached = booster.predict(data, pred_leaf=True).ravel().astype(int)
    total = sum(table[f"{tree}-{leaf}"]["Gain"] for tree, leaf in enumerate(reached))
    base = booster.predict(data, output_margin=True)[0] - total
    lows, highs = [rule[2] for rule in rules], [rule[3] for rule in rules]
    solved = optimize.milp(
        np.append(costs, np.zeros(len(leaves))),
        constraints=(matrix.tocsr(), [*lows, -sign * base], [*highs, np.inf]),
        integrality=np.arange(matrix.shape[1]) < n_columns,
        bounds=(0, 1),
        options={"time_limit": seconds},
    )
    # If time runs out, the proven lower bound errs against the search.
    return solved.fun if solved.status == 0 else solved.mip_dual_bound
