"""Base classes of the built-in adapters, which take a pipeline's output without conversion."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from explainers.model import Adapter, Context, Encoding, Floats, Outputs, UnreadableModel

from .codebook import Codebook


class EstimatorAdapter(Adapter):
    """A single estimator, without the transformers before it.

    Besides frames, its methods take the arrays and sparse matrices that a pipeline passes on, and
    `own_predictions` accepts the whole pipeline as its ``model``.
    """

    codebook = Codebook()
    #: The raw score times this factor is the margin.
    margin_factor = 1.0

    def take_columns(self, context: Context, names: Sequence[Hashable], count: int | None) -> None:
        """Take the columns ``names`` or, if the model has none, ``count`` of them by position."""
        self.columns = list(names) or context.columns_by_position(count)
        self._rows = context.rows_for(self.columns)

    @property
    def encoding_key(self) -> Hashable:
        """Equal for members of one ensemble whose `encode` does the same."""
        levels = tuple((at, tuple(own)) for at, own in self.codebook.levels.items())
        return type(self), levels

    @abstractmethod
    def raw_margin(self, rows: Any) -> Any:
        """Return the library's own raw score."""

    def margin(self, frame: Any) -> Any:
        return self.margin_factor * np.asarray(self.raw_margin(frame), dtype=np.float64)

    def encoding(self) -> Encoding:
        self.codebook.require_numbers(self._rows)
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


class BoosterAdapter(EstimatorAdapter):
    """A booster, whose metadata can also be read when it is a member of an ensemble."""

    @classmethod
    @abstractmethod
    def declared_outputs(cls, model: Any) -> Outputs:
        """Read what a fitted model predicts, without calling it."""

    @classmethod
    @abstractmethod
    def declared_labels(cls, model: Any) -> dict[int, Sequence[Hashable] | None]:
        """Read the positions of a model's categorical columns, with their levels if recorded."""

    def require_link(self) -> None:
        """Refuse to read the trees if no known link turns their sum into the prediction."""
        if self.link is None:
            raise UnreadableModel("the model's objective has no known link")


def class_outputs(kind: Any, classes: Sequence[Hashable] | None, n_margins: int) -> Outputs:
    """Describe class outputs. If the booster stores no labels, they are 0, 1, and so on."""
    return Outputs(kind, tuple(classes or range(max(2, n_margins))))


def second_of_two(predictions: Any) -> Any:
    """Keep one of two classes' probabilities: the other adds nothing, and would double the work."""
    array = np.asarray(predictions)
    return array[:, 1] if array.ndim == 2 and array.shape[1] == 2 else array
