"""Checking a fast engine against the model's own predictions before it is used."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.probe_rows import example_rows
from explainers.data.warning_filters import warnings_ignored
from explainers.engines.encoded import Encoder
from explainers.engines.mixtures import Mixtures
from explainers.model import UnreadableModel
from explainers.model.predictor import Predictor

CHECKED_ROWS = 256
#: The noise floor applies to means; a single row's rounding error can be several times larger.
_ROW_SLACK = 16

#: Predicts mixtures of the probe rows in the way that an engine will.
Imitation: TypeAlias = Callable[[pd.DataFrame, Mixtures], Floats]


def verify(predictor: Predictor, imitate: Imitation, probe: pd.DataFrame) -> None:
    """Compare ``imitate`` with the model on the probe rows and on random mixtures of them."""
    rng = np.random.default_rng(0)
    examples = example_rows(probe, np.ones(len(probe), dtype=bool))
    rows = np.concatenate([examples, rng.integers(len(probe), size=CHECKED_ROWS)])
    partners = rng.integers(len(probe), size=len(rows))
    masks = rng.random((len(rows), probe.shape[1])) < 0.5
    masks[: len(examples) + CHECKED_ROWS // 4] = False
    mixtures = Mixtures(rows, partners, masks)
    try:
        with warnings_ignored():
            expected = predictor.predict(mixtures.of_frame(probe))
            predicted = imitate(probe, mixtures)
    except UnreadableModel:
        raise
    except Exception as error:
        raise UnreadableModel(f"checking the model's structure raised {error!r}") from error
    require_agreement(predictor, predicted, expected)


def mixed_after_encoding(
    encoder: Encoder, predict: Callable[[Floats], Floats], probe: pd.DataFrame, mixtures: Mixtures
) -> Floats:
    """Imitate an engine that encodes rows once.

    The model gets rows that were mixed before encoding, so `verify` then also checks that each
    encoded column depends on only one raw column.
    """
    encoded = encoder.encode(probe)
    # A step that learns from its batch would encode a lone observation differently.
    alone = encoder.encode_unchecked(probe.iloc[-1:].reset_index(drop=True))
    if not np.allclose(alone[0], encoded[-1], rtol=1e-6, equal_nan=True):
        raise UnreadableModel("a step encodes a row differently when it is alone")
    return predict(mixtures.of_encoded(encoded, encoder.sources))


def require_agreement(predictor: Predictor, predicted: Floats, expected: Floats) -> None:
    """Raise if the predictions differ from the model's by more than rounding error."""
    difference = float(np.abs(predicted - expected).max())
    if not difference <= _ROW_SLACK * predictor.noise_floor(expected):
        message = f"the structure differs from the model's predictions by {difference:.3g}"
        raise UnreadableModel(message)
