"""The inputs as plain numbers, for judging which rows are alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, weighted_quantiles
from explainers.data.axes import Axis
from explainers.data.columns import Column, LevelColumn
from explainers.data.sample import Sample
from explainers.data.schema import Schema

_MAX_INDICATORS = 50


@dataclass(frozen=True)
class _Coding:
    """How one column becomes features: indicators of ``levels``, or else a value and a flag."""

    column: Column
    levels: Floats | None = None
    exponent: int = 0
    median: float = 0.0

    @classmethod
    def of(cls, column: Column, sample: Sample) -> "_Coding":
        numbers = column.to_numbers(sample.frame[column.name])
        if isinstance(column, LevelColumn) and not column.ordered:
            levels = frequent_levels(numbers, _MAX_INDICATORS)
            return cls(column, levels[:1] if len(levels) == 2 else levels)
        present = np.isfinite(numbers)
        if not present.any():
            return cls(column, np.empty(0))
        # Squares of huge or tiny numbers would leave the range of floats.
        exponent = -int(np.frexp(np.abs(numbers[present]).max())[1])
        values, weights = np.ldexp(numbers[present], exponent), sample.weights[present]
        return cls(column, None, exponent, weighted_quantiles(values, weights, np.array([0.5]))[0])

    def apply(self, frame: pd.DataFrame) -> Floats:
        numbers = self.column.to_numbers(frame[self.column.name])
        if self.levels is not None:
            return indicators(numbers, self.levels)
        missing = ~np.isfinite(numbers)
        with np.errstate(over="ignore"):
            values = np.clip(np.ldexp(numbers, self.exponent), -1e6, 1e6)
        return np.column_stack([np.where(missing, self.median, values), missing])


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
    _codings: Sequence[_Coding]
    _varies: Bools
    _means: Floats
    _spreads: Floats

    @classmethod
    def of(cls, schema: Schema, sample: Sample) -> "Features":
        """Describe the rows of a sample."""
        names = sorted(schema.columns)
        codings = [_Coding.of(schema.columns[name], sample) for name in names]
        blocks = [coding.apply(sample.frame) for coding in codings]
        matrix = np.hstack(blocks)
        varies = np.ptp(matrix, axis=0) > 0
        means = sample.weights @ matrix[:, varies]
        centred = matrix[:, varies] - means
        spreads = np.sqrt(sample.weights @ centred**2)
        sources = pd.Index(names).repeat([block.shape[1] for block in blocks])
        return cls(centred / spreads, sources[varies], codings, varies, means, spreads)

    def encode(self, frame: pd.DataFrame) -> Floats:
        """Describe other rows as `matrix` describes the sample's."""
        matrix = np.hstack([coding.apply(frame) for coding in self._codings])
        return np.asarray((matrix[:, self._varies] - self._means) / self._spreads)

    def equals(self, other: "Features") -> bool:
        """Tell whether two models have the same inputs in the same rows."""
        same_columns = bool(self.sources.equals(other.sources))
        return same_columns and np.array_equal(self.matrix, other.matrix)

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
