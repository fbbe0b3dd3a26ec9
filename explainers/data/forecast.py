"""A rough additive stand-in for a model, fitted to predictions that were already made.

It only says where a sample should look. However poor it is, the sample stays unbiased.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, slices
from explainers.data.columns import Column, LevelColumn
from explainers.data.schema import Schema

_COLUMNS, _LEVELS = 12, 12
_ROWS_AT_ONCE = 2**16


class Forecast(NamedTuple):
    """What a model would roughly predict for every row of the data."""

    values: list[Floats]  #: one array for each of a few outputs
    columns: list[str]  #: those that matter most, in that order


def _terms(column: Column, tried: pd.Series) -> Callable[[pd.Series], Floats]:
    """Return the function that gives a column's terms, as (n_rows, n_terms)."""
    positions = column.to_numbers(tried)
    if isinstance(column, LevelColumn):
        codes, levels = pd.factorize(positions)
        common = levels[np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_LEVELS]]
        return lambda values: (column.to_numbers(values)[:, None] == common).astype(float)
    present = positions[np.isfinite(positions)]
    low, middle, high = np.quantile(present, [0, 0.5, 1]) if len(present) else (0, 0, 0)
    distances = np.abs(present - middle)
    unit = np.median(distances[distances > 0]) if distances.any() else 1.0

    def terms(values: pd.Series) -> Floats:
        own = column.to_numbers(values)
        scaled = np.nan_to_num((np.clip(own, low, high) - middle) / unit)
        return np.column_stack([scaled, np.arcsinh(scaled), np.isnan(own)])

    return terms


def _ridge(terms: Floats, goal: Floats) -> tuple[Floats, float, float]:
    """Return slopes, an intercept, and the share of the goal's variance that they explain."""
    means, scales = terms.mean(axis=0), terms.std(axis=0)
    scales[scales == 0] = 1
    design, centred = (terms - means) / scales, goal - goal.mean()
    slopes = np.linalg.solve(design.T @ design + np.eye(len(means)), design.T @ centred)
    explained = 1 - np.var(centred - design @ slopes) / (centred.var() or 1)
    return slopes / scales, float(goal.mean() - means @ (slopes / scales)), float(explained)


def _scales(predictions: Floats) -> list[tuple[Floats, Callable[[Floats], Floats]]]:
    """List the scales on which a model may be additive, each with its way back."""
    low, high = predictions.min(), predictions.max()
    scales: list[tuple[Floats, Callable[[Floats], Floats]]] = [(predictions, np.asarray)]
    if low >= 0 and high > 0:
        floor = low or predictions.mean() / 20
        logs = np.log(np.maximum(predictions, floor))
        scales.append((logs, lambda x: np.exp(np.minimum(x, logs.max() + 2))))
    if low > 0 and high < 1:
        odds = np.log(predictions / (1 - predictions))
        scales.append((odds, lambda x: (1 + np.tanh(x / 2)) / 2))
    return scales


def forecast(schema: Schema, tried: pd.DataFrame, predictions: Floats) -> Forecast:
    """Extend the ``predictions`` for the rows ``tried`` to all of the data."""
    names = sorted(schema.columns)
    makers = {name: _terms(schema.columns[name], tried[name]) for name in names}
    blocks = {name: makers[name](tried[name]) for name in names}
    # Of many outputs, the smallest are the likeliest to be rare classes.
    outputs = predictions.T[np.argsort(np.abs(predictions).mean(axis=0), kind="stable")[:2]]
    ranks = pd.DataFrame(outputs.T).rank().to_numpy().T
    relevance = {name: max(_ridge(blocks[name], own)[2] for own in ranks) for name in names}
    chosen = sorted(names, key=lambda name: -round(relevance[name], 6))[:_COLUMNS]
    design, fits = np.hstack([blocks[name] for name in chosen]), []
    for own in outputs:
        tries = [(_ridge(design, goal), back) for goal, back in _scales(own)]
        fits.append(max(tries, key=lambda fit: round(fit[0][2], 6)))
    n_rows = len(schema.columns[names[0]].values)
    values = [np.empty(n_rows) for _ in fits]
    for some in slices(n_rows, _ROWS_AT_ONCE):
        terms = np.hstack([makers[name](schema.columns[name].values.iloc[some]) for name in chosen])
        for own, ((slopes, intercept, _), back) in zip(values, fits, strict=True):
            own[some] = back(terms @ slopes + intercept)
    return Forecast(values, chosen)
