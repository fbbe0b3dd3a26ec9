"""A rough additive surrogate for a model, fitted to its predictions for the probe rows.

The sampler uses it to stratify and to calibrate. A poor fit costs only precision.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints, slices
from explainers.data.columns import Column, LevelColumn
from explainers.data.schema import Schema
from explainers.stats.features import frequent_levels

_COLUMNS, _FIXED_COLUMNS, _LEVELS = 12, 6, 12
_ROWS_AT_ONCE = 2**13


def _terms(column: Column, probe: pd.Series) -> Callable[[pd.Series], Floats]:
    """Return the function that gives a column's terms, as (n_rows, n_terms)."""
    positions = column.to_numbers(probe)
    if isinstance(column, LevelColumn):
        common = frequent_levels(positions[~np.isnan(positions)], _LEVELS)
        return lambda values: (column.to_numbers(values)[:, None] == common).astype(float)
    present = positions[np.isfinite(positions)]
    low, middle, high = np.quantile(present, [0, 0.5, 1]) if len(present) else (0, 0, 0)
    distances = np.abs(present - middle)
    unit = np.median(distances[distances > 0]) if distances.any() else 1.0

    def terms(values: pd.Series) -> Floats:
        numbers = column.to_numbers(values)
        scaled = np.nan_to_num((np.clip(numbers, low, high) - middle) / unit)
        return np.column_stack([scaled, np.arcsinh(scaled), np.isnan(numbers)])

    return terms


def _ridge(terms: Floats, target: Floats) -> tuple[Floats, float, float]:
    """Return slopes, an intercept, and the share of the target's variance that they explain."""
    means, scales = terms.mean(axis=0), terms.std(axis=0)
    scales[scales == 0] = 1
    design, centred = (terms - means) / scales, target - target.mean()
    slopes = np.linalg.solve(design.T @ design + np.eye(len(means)), design.T @ centred)
    explained = 1 - np.var(centred - design @ slopes) / (centred.var() or 1)
    return slopes / scales, float(target.mean() - means @ (slopes / scales)), float(explained)


def _scales(predictions: Floats) -> list[tuple[Floats, Callable[[Floats], Floats]]]:
    """List the scales on which the model may be additive, each with its inverse link."""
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


class Forecast:
    """Approximates a model on any row of the data, from its predictions for the probe rows.

    Attributes
    ----------
    columns : list of str
        The columns that the surrogate uses, the most important first.
    """

    def __init__(self, schema: Schema, probe: pd.DataFrame, predictions: Floats) -> None:
        names, self._schema = sorted(schema.columns), schema
        makers = {name: _terms(schema.columns[name], probe[name]) for name in names}
        blocks = {name: makers[name](probe[name]) for name in names}
        # Of many outputs, the smallest are the likeliest to be rare classes.
        outputs = predictions.T[np.argsort(np.abs(predictions).mean(axis=0), kind="stable")[:2]]
        ranks = pd.DataFrame(outputs.T).rank().to_numpy().T
        relevance = {name: max(_ridge(blocks[name], rank)[2] for rank in ranks) for name in names}
        self.columns = sorted(names, key=lambda name: -round(relevance[name], 6))[:_COLUMNS]
        self._makers = [makers[name] for name in self.columns]
        design = np.hstack([blocks[name] for name in self.columns])
        widths = [blocks[name].shape[1] for name in self.columns]
        self._owners = np.repeat(range(len(widths)), widths)
        self._centres = design.mean(axis=0)
        self._fits = []
        for output in outputs:
            fits = [(*_ridge(design, target), invert) for target, invert in _scales(output)]
            self._fits.append(max(fits, key=lambda fit: round(fit[2], 6)))

    def _design(self, rows: slice | Ints) -> Floats:
        values = (self._schema.columns[name].values.iloc[rows] for name in self.columns)
        return np.hstack([make(column) for make, column in zip(self._makers, values, strict=True)])

    def _blocks(self) -> list[slice]:
        return slices(len(self._schema.columns[self.columns[0]].values), _ROWS_AT_ONCE)

    def _predict(self, design: Floats) -> list[Floats]:
        return [invert(design @ slopes + intercept) for slopes, intercept, _, invert in self._fits]

    def predict_all(self) -> Floats:
        """Return the forecast for all rows, as (n_outputs, n_rows), of at most two outputs."""
        return np.hstack([self._predict(self._design(block)) for block in self._blocks()])

    def controls(self, rows: slice | Ints) -> Floats:
        """Return control variates, which should correlate with altered predictions; best first."""
        design = self._design(rows)
        is_first = np.diff(self._owners, prepend=-1) > 0
        slopes, intercept, _, invert = self._fits[0]
        # The forecast with each of the leading columns fixed at its mean.
        leading = self._owners[:, None] == np.unique(self._owners)[:_FIXED_COLUMNS]
        shifts = (design - self._centres) @ (slopes[:, None] * leading)
        with_fixed = invert((design @ slopes + intercept)[:, None] - shifts)
        parts = *self._predict(design), design[:, is_first], with_fixed, design[:, ~is_first]
        return np.column_stack(parts)

    def control_means(self, weights: Floats) -> Floats:
        """Return the means of `controls` over all rows."""
        sums = sum(weights[block] @ self.controls(block) for block in self._blocks())
        return np.asarray(sums / weights.sum())
