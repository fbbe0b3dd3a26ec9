"""Holding a structure to the model's own predictions before it is trusted."""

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
#: The noise floor is for means; one row's rounding can be some times larger.
_ROW_SLACK = 16


def verify(encoder: Encoder, predict: Callable[[Floats], Floats], probe: pd.DataFrame) -> None:
    """Compare ``predict`` with the model on rows of the data and on mixtures of them.

    Mixing after encoding on one side and before it on the other also tests the claim that each
    model column depends on one raw column.
    """
    rng = np.random.default_rng(0)
    examples = example_rows(probe, np.ones(len(probe), dtype=bool))
    rows = np.concatenate([examples, rng.integers(len(probe), size=CHECKED_ROWS)])
    donors = rng.integers(len(probe), size=len(rows))
    masks = rng.random((len(rows), probe.shape[1])) < 0.5
    masks[: len(examples) + CHECKED_ROWS // 4] = False
    picks = np.where(masks, donors[:, None], rows[:, None])
    mixed = pd.DataFrame({name: take(probe[name], picks[:, i]) for i, name in enumerate(probe)})
    try:
        with warnings_ignored():
            expected = encoder.predictor.predict(mixed)
            encoded = encoder.encode(probe)
            answered = predict(np.where(encoder.spread(masks), encoded[donors], encoded[rows]))
            # A step that learns from its batch would encode a lone observation differently.
            alone = encoder.encode(probe.iloc[-1:].reset_index(drop=True))
            if not np.allclose(alone[0], encoded[-1], rtol=1e-6, equal_nan=True):
                raise UnreadableModel("a step encodes a row differently when it is alone")
    except UnreadableModel:
        raise
    except Exception as error:
        raise UnreadableModel(f"checking the model's structure raised {error!r}") from error
    require_agreement(encoder.predictor, answered, expected)


def require_agreement(predictor: Predictor, answered: Floats, expected: Floats) -> None:
    """Refuse a structure whose answers are further from the model's than rounding explains."""
    gap = float(np.abs(answered - expected).max())
    if not gap <= _ROW_SLACK * predictor.noise_floor(expected):
        raise UnreadableModel(f"the structure differs from the model's predictions by {gap:.3g}")
