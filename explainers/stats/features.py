"""The inputs as plain numbers, for judging which rows are alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, weighted_quantiles
from explainers.data.axes import Axis
from explainers.data.columns import Column, LevelColumn
from explainers.data.sample import Sample
from explainers.data.schema import Schema

#: Only this many of a column's levels, the most frequent ones, get an indicator.
MAX_INDICATORS = 50


@dataclass(frozen=True)
class Features:
    """Standardized columns, in an order that does not depend on the data's.

    Attributes
    ----------
    matrix : ndarray of shape (n_rows, n_features)
        Unordered levels are one-hot coded, missing values get an indicator; constants are dropped.
    sources : ndarray of shape (n_features,)
        The name of the column that each feature comes from.
    """

    matrix: Floats
    sources: pd.Index

    @classmethod
    def of(cls, schema: Schema, sample: Sample) -> "Features":
        """Describe the rows of a sample."""
        names = sorted(schema.columns)
        frame, weights = sample.frame, sample.weights
        blocks = [_column_features(schema.columns[name], frame[name], weights) for name in names]
        matrix = np.hstack(blocks)
        varies = np.ptp(matrix, axis=0) > 0
        centred = matrix[:, varies] - sample.weights @ matrix[:, varies]
        sources = pd.Index(names).repeat([block.shape[1] for block in blocks])
        return cls(centred / np.sqrt(sample.weights @ centred**2), sources[varies])

    def other_than(self, axis: Axis) -> Bools:
        """Tell which features come from columns other than those of ``axis``."""
        return np.asarray(~self.sources.isin(axis.column_names))


def frequent_levels(numbers: Floats, most: int) -> Floats:
    """Return the most frequent values, NaN included; the order depends only on the rows."""
    codes, levels = pd.factorize(numbers, use_na_sentinel=False)
    return np.asarray(levels[np.argsort(-np.bincount(codes), kind="stable")[:most]])


def indicators(numbers: Floats, levels: Floats) -> Floats:
    """One-hot code some levels, of which NaN may be one."""
    both_missing = np.isnan(numbers)[:, None] & np.isnan(levels)
    return np.asarray((numbers[:, None] == levels) | both_missing, dtype=float)


def _column_features(column: Column, values: pd.Series, weights: Floats) -> Floats:
    numbers = column.to_numbers(values)
    if isinstance(column, LevelColumn) and not column.ordered:
        block = indicators(numbers, frequent_levels(numbers, MAX_INDICATORS))
        return block[:, :1] if block.shape[1] == 2 else block
    missing = ~np.isfinite(numbers)
    if missing.all():
        return np.empty((len(numbers), 0))
    # Squares of huge or tiny numbers would leave the range of floats.
    numbers = np.ldexp(numbers, -np.frexp(np.abs(numbers[~missing]).max())[1])
    median = weighted_quantiles(numbers[~missing], weights[~missing], np.array([0.5]))
    return np.column_stack([np.where(missing, median, numbers), missing])
