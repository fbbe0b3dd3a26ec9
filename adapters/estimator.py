"""The base of the adapters whose models can also be the last step of a pipeline."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import (
    IDENTITY,
    LOG,
    LOGIT,
    SOFTMAX,
    Adapter,
    Context,
    Encoding,
    Floats,
    Link,
    Outputs,
)

from .codebook import Codebook

_LINK_ROWS = 64


class EstimatorAdapter(Adapter):
    """A model on its own columns.

    Besides frames, its methods take the arrays and sparse matrices that a pipeline hands on.
    """

    codebook = Codebook()
    #: What turns the raw score into the margin.
    margin_factor = 1.0

    def take_columns(self, context: Context, names: Sequence[Hashable], count: int | None) -> None:
        """Take the columns ``names`` or, if the model has none, ``count`` of them by position."""
        self.columns = list(names) or context.columns_by_position(count)
        self._examples = context.rows_for(self.columns).iloc[:_LINK_ROWS]

    def examples(self) -> pd.DataFrame:
        """Return a few rows of the model's columns."""
        return self._examples.copy()

    @abstractmethod
    def raw_margin(self, rows: Any) -> Any:
        """Return the library's own raw score."""

    def margin(self, frame: Any) -> Any:
        return self.margin_factor * np.asarray(self.raw_margin(frame), dtype=np.float64)

    def find_link(self) -> Link | None:
        """Return the link that takes the margin to the prediction, as the model itself shows.

        Trying them is surer than a table of objectives, which every release extends.
        """
        rows = self.examples()
        margins = self.margin(rows.copy()).reshape(len(rows), -1)
        predictions = np.asarray(self.predict(rows)).reshape(len(rows), -1)
        for link in (IDENTITY, LOGIT, SOFTMAX, LOG) if margins.shape == predictions.shape else ():
            with np.errstate(over="ignore"):
                if np.allclose(link.inverse(margins), predictions, rtol=1e-4, atol=1e-12):
                    return link
        return None

    def describe_booster(self, classes: tuple[Hashable, ...] | None, objective: str) -> None:
        """Set `link` and `outputs`; a booster without labels numbers its classes."""
        self.link = self.find_link()
        if classes or self.link == SOFTMAX or (self.link == LOGIT and "reg:" not in objective):
            width = np.size(self.predict(self.examples().iloc[:1]))
            if classes or self.link == SOFTMAX or width == 1:
                kind: Any = "score" if self.link == IDENTITY else "probability"
                self.outputs = Outputs(kind, classes or tuple(range(max(2, width))))
                return
        self.outputs = Outputs("count" if "poisson" in objective.lower() else "value")

    def encoding(self) -> Encoding:
        self.codebook.require_numbers(self.examples())
        return Encoding(self.columns, self.encode)

    def encode(self, rows: Any) -> Floats:
        """Turn the model's columns into a float matrix."""
        return self.codebook.encode(rows)

    def decode(self, encoded: Floats) -> Any:
        """Turn a float matrix into what the model takes."""
        return self.codebook.decode(encoded, self.columns) if self.codebook.levels else encoded

    def evaluate(self, encoded: Floats) -> Any:
        rows = self.decode(encoded)
        return self.predict(rows) if self.link is None else self.margin(rows)


def second_of_two(predictions: Any) -> Any:
    """Keep one of two classes' probabilities: the other adds nothing, and would double the work."""
    array = np.asarray(predictions)
    return array[:, 1] if array.ndim == 2 and array.shape[1] == 2 else array
