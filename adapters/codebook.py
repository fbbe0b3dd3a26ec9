"""Converting between a model's columns and a float matrix in which categories are codes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Floats, UnreadableModel, holds_numbers


@dataclass(frozen=True)
class Codebook:
    """The levels that a model was fitted on, by the position of their column.

    Attributes
    ----------
    levels : dict
    absent : float
        The value that the model assumes for a cell that a sparse matrix does not store.
    """

    levels: Mapping[int, Sequence[Hashable]] = field(default_factory=dict)
    absent: float = 0.0

    def require_numbers(self, frame: pd.DataFrame) -> None:
        """Refuse columns that are neither numbers nor known categories."""
        for position, (name, dtype) in enumerate(frame.dtypes.items()):
            is_known = position in self.levels or (
                isinstance(dtype, np.dtype) and dtype.kind in "iuf"
            )
            if not is_known and not holds_numbers(frame.iloc[:, position]):
                raise UnreadableModel(f"the model encodes the column {name!r} in its own way")

    def codes(self, position: int, values: Any) -> Floats:
        """Return each value's level code. A missing value or an unknown level gives NaN."""
        codes, distinct = pd.factorize(values)
        code_of = {level: code for code, level in enumerate(self.levels[position])}
        return np.asarray(
            np.take([*(code_of.get(level, np.nan) for level in distinct), np.nan], codes)
        )

    def encode(self, rows: Any) -> Floats:
        """Encode a frame, or the array or sparse matrix that a pipeline passes on."""
        if hasattr(rows, "tocoo"):
            cells, dense = rows.tocoo(), np.full(rows.shape, self.absent)
            dense[cells.row, cells.col] = cells.data
            rows = dense
        if not self.levels and not isinstance(rows, pd.DataFrame):
            return np.asarray(rows, dtype=np.float64)
        encoded = np.empty(rows.shape)
        for position, (_, values) in enumerate(pd.DataFrame(rows).items()):
            if position in self.levels:
                encoded[:, position] = self.codes(position, values)
            else:
                encoded[:, position] = values.to_numpy(dtype=np.float64, na_value=np.nan)
        return encoded

    def decode(self, encoded: Floats, names: Sequence[Hashable]) -> pd.DataFrame:
        """Invert `encode`."""
        frame = pd.DataFrame(encoded, columns=list(names))
        for position, levels in self.levels.items():
            codes = np.nan_to_num(encoded[:, position], nan=-1).astype(int)
            frame.isetitem(position, pd.Categorical.from_codes(codes, pd.Index(levels)))
        return frame
