"""Predicting a change from only those parts of a sum that read the changed columns.

Taking parts out of a sum and putting others in would round differently for each row, and so break
the ties between equal predictions, on which a loss such as 1 - AUC depends. So each part is split
into a coarse half, whose sums are exact, and a remainder too small for its rounding to show.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from explainers.data.arrays import Floats
from explainers.engines.replacements import Change


def splitter(bound: float) -> float:
    """Return ``s`` such that sums of ``(x + s) - s`` are exact up to several times ``bound``."""
    return float(1.5 * 2.0 ** min(np.frexp(bound)[1] + 3, 1020))


class ChangedSums(ABC):
    """Answers `Engine.assign` for a model that is a sum, in time that follows the changed cells.

    Parameters
    ----------
    matrix : ndarray of shape (n_rows, n_encoded_columns)
        The background rows.
    """

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        self._predictions: Floats | None = None

    @abstractmethod
    def _outputs(self, replacements: Floats, changes: Sequence[Change]) -> list[Floats]:
        """Predict each change's rows."""

    @cached_property
    def _unchanged(self) -> Floats:
        rows = np.arange(len(self.matrix))
        return self._outputs(self.matrix, [Change(rows, rows, rows[:0])])[0]

    def predict(
        self, replacements: Floats, changes: Sequence[Change], unaltered: Callable[[], Floats]
    ) -> list[Floats]:
        """Predict each change's rows; one without effect repeats ``unaltered()`` to the digit."""
        answers = self._outputs(replacements, changes)
        for answer, (rows, _, _) in zip(answers, changes, strict=True):
            if np.array_equal(answer, self._unchanged.take(rows, axis=0)):
                if self._predictions is None:
                    self._predictions = unaltered()
                answer[:] = self._predictions[rows]
        return answers
