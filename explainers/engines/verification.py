"""Checking a fast engine against the model's own predictions before it is used."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.cells import take
from explainers.data.probe_rows import example_rows
from explainers.data.warning_filters import warnings_ignored
from explainers.engines.encoded import Encoder
from explainers.model import UnreadableModel
from explainers.model.predictor import Predictor

CHECKED_ROWS = 256
#: The noise floor applies to means; a single row's rounding error can be several times larger.
_ROW_SLACK = 16


def verify(encoder: Encoder, predict: Callable[[Floats], Floats], probe: pd.DataFrame) -> None:
    """Compare ``predict`` with the model on the probe rows and on random mixtures of them.

    The model gets rows that were mixed before encoding, and ``predict`` rows that were mixed after
    it. So this also checks that each encoded column depends on only one raw column.
    """
    rng = np.random.default_rng(0)
    examples = example_rows(probe, np.ones(len(probe), dtype=bool))
    rows = np.concatenate([examples, rng.integers(len(probe), size=CHECKED_ROWS)])
    partners = rng.integers(len(probe), size=len(rows))
    masks = rng.random((len(rows), probe.shape[1])) < 0.5
    masks[: len(examples) + CHECKED_ROWS // 4] = False
    picks = np.where(masks, partners[:, None], rows[:, None])
    mixed = pd.DataFrame({name: take(probe[name], picks[:, i]) for i, name in enumerate(probe)})
    try:
        with warnings_ignored():
            expected = encoder.predictor.predict(mixed)
            encoded = encoder.encode(probe)
            is_replaced = encoder.encoded_masks(masks)
            predicted = predict(np.where(is_replaced, encoded[partners], encoded[rows]))
            # A step that learns from its batch would encode a lone observation differently.
            alone = encoder.encode(probe.iloc[-1:].reset_index(drop=True))
            if not np.allclose(alone[0], encoded[-1], rtol=1e-6, equal_nan=True):
                raise UnreadableModel("a step encodes a row differently when it is alone")
    except UnreadableModel:
        raise
    except Exception as error:
        raise UnreadableModel(f"checking the model's structure raised {error!r}") from error
    require_agreement(encoder.predictor, predicted, expected)


def require_agreement(predictor: Predictor, predicted: Floats, expected: Floats) -> None:
    """Raise if the predictions differ from the model's by more than rounding error."""
    difference = float(np.abs(predicted - expected).max())
    if not difference <= _ROW_SLACK * predictor.noise_floor(expected):
        message = f"the structure differs from the model's predictions by {difference:.3g}"
        raise UnreadableModel(message)
