"""The model as the engines call it: returns the explained outputs, checked on every call."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.cells import is_missing
from explainers.data.names import listing, plain, position_of
from explainers.model.adapter import Adapter, ParameterDraws
from explainers.model.links import IDENTITY
from explainers.model.offsets import Offsets
from explainers.model.outputs import Target

Scale = Literal["response", "link"]

_QUANTITIES = {"probability": "probability", "score": "decision function"}


class NonFinitePredictions(ValueError):
    """The model gave NaN or infinity for some rows."""


def as_matrix(returned: Any, n_rows: int) -> Floats:
    """Copy whatever a model returned into a float array of shape (n_rows, n_columns)."""
    if isinstance(returned, pd.Series | pd.DataFrame):
        returned = returned.to_numpy()
    array = np.atleast_1d(returned)
    if array.dtype.kind == "O":
        array = np.array([np.nan if x is pd.NA else x for x in array.flat]).reshape(array.shape)
    if array.dtype.kind not in "biuf":
        example = plain(array.flat[0]) if array.size else None
        raise TypeError(
            f"The model returned text or other values that are not numbers, such as {example!r}. "
            "Return probabilities or scores, not predicted labels."
        )
    if array.ndim not in (1, 2) or len(array) != n_rows:
        raise ValueError(
            f"The model returned shape {array.shape} for {n_rows:,} rows. It must return one "
            "prediction per row, also for rows with missing values."
        )
    return np.array(array, dtype=np.float64).reshape(n_rows, -1)


def check_finite(predictions: Floats, frame: pd.DataFrame) -> Floats:
    """Return the predictions for ``frame`` if all are finite, else name a row that is not."""
    if np.isfinite(predictions).all():
        return predictions
    failed = np.flatnonzero(~np.isfinite(predictions).reshape(len(frame), -1).all(axis=1))
    row = {name: plain(values.iloc[failed[0]]) for name, values in frame.items()}
    missing_first = sorted(row, key=lambda name: not is_missing(row[name]))
    example = ", ".join(f"{name}={row[name]!r}" for name in missing_first[:15])
    raise NonFinitePredictions(
        f"The model gave NaN or infinite predictions for {len(failed):,} of {len(frame):,} rows, "
        f"for example {example}. Drop or fill such rows, or keep to values that the model takes."
    ) from None


@dataclass(frozen=True)
class Predictor:
    """An adapter together with the choice of output, scale and offset.

    Attributes
    ----------
    adapter : Adapter
    columns : dict
        The adapter's label for each schema column that it takes, in its order.
    target : Target
    scale : {"response", "link"}
    offsets : Offsets
    n_margins : int
        The number of columns in the adapter's margin or, without a link, in its prediction.
    precision : float
        The model's rounding error, relative to the size of its predictions.
    size : float
        The typical size of its predictions.
    """

    adapter: Adapter
    columns: Mapping[str, Hashable]
    target: Target
    scale: Scale
    offsets: Offsets
    n_margins: int
    precision: float
    size: float

    @property
    def _shares_one_margin(self) -> bool:
        """Whether the link scale is one latent score for all classes, as in an ordered model."""
        return self.scale == "link" and self.n_margins == 1 and len(self.target.names) > 2

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        """The name of each column that `predict` returns."""
        return ("latent score",) if self._shares_one_margin else self.target.outputs

    @property
    def n_outputs(self) -> int:
        """The number of columns that `predict` returns."""
        return len(self.outputs)

    @property
    def quantity(self) -> str:
        """What a prediction is, in words: ``"probability"``, ``"log-odds"``."""
        link = self.adapter.link
        if self.scale == "link" and link is not None and link != IDENTITY:
            return link.name
        return _QUANTITIES.get(self.target.kind.removeprefix("label "), "prediction")

    @property
    def is_additive(self) -> bool:
        """Whether `to_outputs` is affine, so means and Shapley values can be taken before it."""
        return self.scale == "link" or self.adapter.link in (None, IDENTITY)

    def noise_floor(self, predictions: Floats) -> float:
        """Return the largest difference between such predictions that is only rounding."""
        return self.precision * max(self.size, float(np.abs(predictions).max(initial=0)))

    def model_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return a private copy of the adapter's columns, under the labels that it knows."""
        names = list(self.columns)
        rows = (frame if frame.columns.tolist() == names else frame[names]).copy()
        rows.columns = self._labels
        return rows

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(list(self.columns.values()))

    def predict(self, frame: pd.DataFrame) -> Floats:
        """Predict for a frame in the data's schema, with shape (n_rows, n_outputs)."""
        return self._predict(self.model_frame(frame), frame)

    def predict_without_copy(self, frame: pd.DataFrame) -> Floats:
        """Predict without copying ``frame``, which the model may therefore modify."""
        is_ready = not self.offsets and frame.columns.equals(self._labels)
        return self._predict(frame if is_ready else self.model_frame(frame), frame)

    def _predict(self, rows: pd.DataFrame, frame: pd.DataFrame) -> Floats:
        if self.scale == "response" and not self.offsets:
            predictions = as_matrix(self.adapter.predict(rows), len(frame))
            return check_finite(self.select(predictions), frame)
        margins = as_matrix(self.adapter.margin(rows), len(frame))
        if self.offsets:
            margins += self.offsets.total(frame)[:, None]
        return check_finite(self.to_outputs(margins), frame)

    def to_outputs(self, margins: Floats) -> Floats:
        """Turn margins (..., n_margins), offsets included, into outputs (..., n_outputs)."""
        link = self.adapter.link
        if link is not None and self.scale == "response":
            with np.errstate(over="ignore"):
                return self.select(link.inverse(margins))
        if link is not None and link.centred:
            margins = margins - margins.mean(axis=-1, keepdims=True)
        return self.select(margins)

    def select(self, columns: Floats) -> Floats:
        """Pick the explained outputs from all of the model's, along the last axis."""
        target, width = self.target, columns.shape[-1]
        if width == 1 and self._shares_one_margin:
            return columns
        if width == 1 and target.is_binary:
            total = float(target.kind == "probability" and self.scale == "response")
            per_class = [columns if position else total - columns for position in target.chosen]
            return per_class[0] if len(per_class) == 1 else np.concatenate(per_class, axis=-1)
        if width != len(target.names):
            raise ValueError(
                f"The model returned {width} columns, where before it returned {len(target.names)}."
            )
        return columns if len(target.chosen) == width else columns[..., list(target.chosen)]


@dataclass(frozen=True)
class DrawsPredictor(Predictor):
    """Predicts under each parameter draw. Columns hold all outputs of a draw, then the next's."""

    draws: ParameterDraws
    n_draws: int

    @property
    def n_outputs(self) -> int:
        return self.n_draws * len(self.outputs)

    def _predict(self, rows: pd.DataFrame, frame: pd.DataFrame) -> Floats:
        offsets = self.offsets.total(frame) if self.offsets else None
        on_link = self.scale == "link"
        drawn = self.draws(rows, offsets, on_link)
        outputs = self.to_outputs(drawn) if on_link else self.select(drawn)
        return check_finite(outputs.reshape(len(frame), -1), frame)


@dataclass(frozen=True)
class ClassPredictor(Predictor):
    """Returns 1 where the model predicts the explained class or label, and 0 elsewhere."""

    def _predict(self, rows: pd.DataFrame, frame: pd.DataFrame) -> Floats:
        target = self.target
        decided = None if target.cutoffs or self.offsets else self.adapter.decide(rows.copy())
        if decided is not None:
            is_predicted = self._indicators(decided, len(frame))
        else:
            all_classes = replace(target, chosen=tuple(range(len(target.names))))
            unselected = replace(
                Predictor(**shared_fields(self)), target=all_classes, scale="response"
            )
            is_predicted = self._by_threshold_or_maximum(unselected._predict(rows, frame))
        return np.asarray(is_predicted[:, list(target.chosen)], dtype=float)

    def _indicators(self, decided: Any, n_rows: int) -> Any:
        names = self.target.names
        if self.target.are_labels:
            return as_matrix(decided, n_rows) > 0
        codes, labels = pd.factorize(np.asarray(decided).ravel())
        positions = [position_of(plain(label), names) for label in labels]
        if None in positions or len(codes) != n_rows:
            raise ValueError(
                f"The model's predict method gives {listing(labels, 4)}, and not its classes "
                f"{listing(names)}. Say from which probability a class is predicted with cutoff=."
            )
        return np.array(positions)[codes, None] == np.arange(len(names))

    def _by_threshold_or_maximum(self, outputs: Floats) -> Any:
        target = self.target
        if not target.cutoffs and target.are_labels:
            return outputs > (0.5 if target.kind == "label probability" else 0)
        if not target.cutoffs:
            return outputs.argmax(axis=1)[:, None] == np.arange(len(target.names))
        is_predicted = np.zeros(outputs.shape, dtype=bool)
        for position, cutoff in target.cutoffs:
            # Allow for rounding: in floating point, 1 - 0.9 is just under 0.1.
            is_predicted[:, position] = outputs[:, position] >= cutoff - 1e-12
            if target.is_binary:
                is_predicted[:, 1 - position] = ~is_predicted[:, position]
        return is_predicted


def shared_fields(predictor: Predictor) -> dict[str, Any]:
    """Return what is needed to build another kind of predictor for the same model."""
    return {item.name: getattr(predictor, item.name) for item in fields(Predictor)}
