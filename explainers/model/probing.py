"""Trying a model on some rows, to learn what it returns and whether it can be explained."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.data.cells import factorize
from explainers.model.adapter import Adapter
from explainers.model.links import LOG
from explainers.model.observed import check_direction, observed_outputs
from explainers.model.offsets import Offsets
from explainers.model.outputs import Target, decide_target
from explainers.model.predictor import Predictor, Scale, as_matrix, check_finite

_LINK_ROWS = 64
#: Rounding error relative to the size of predictions, after a long sum in float64 or float32.
DOUBLE_PRECISION = 1e-12
SINGLE_PRECISION = 2e-6
_REMEDY = (
    "Fit any scaling, imputation or encoding beforehand, turn off dropout or sampling, and if it "
    "reads the row index, make that a column."
)


class Trial(NamedTuple):
    """A model's predictions for the rows that it was tried on."""

    predictor: Predictor
    frame: pd.DataFrame
    raw: Floats  #: as the adapter returned them
    predictions: Floats  #: as they are explained


def try_model(
    adapter: Adapter,
    columns: Mapping[str, Hashable],
    frame: pd.DataFrame,
    target_class: Hashable | None,
    scale: Scale,
    offsets: Offsets,
    y: pd.DataFrame | None,
) -> Trial:
    """Decide which outputs are explained, by calling the model on the rows of ``frame``."""
    _check_link(adapter, scale, offsets)
    draft = Predictor(adapter, columns, Target(), scale, offsets, 0, 0.0, 0.0)
    raw = check_finite(as_matrix(adapter.predict(draft.model_frame(frame)), len(frame)), frame)
    target = decide_target(adapter.outputs, raw, y, target_class)
    is_float32 = adapter.precision == np.float32 or _looks_like_float32(raw)
    is_raw, n_margins = scale == "response" and not offsets, raw.shape[1]
    if adapter.link is not None:
        first_rows = draft.model_frame(frame.iloc[:_LINK_ROWS])
        margins = as_matrix(adapter.margin(first_rows), min(len(frame), _LINK_ROWS))
        n_margins = margins.shape[1]
        # On the response scale the link is only an optimization, which each engine checks.
        if not is_raw:
            _confirm_link(adapter, adapter.link.inverse(margins), raw[:_LINK_ROWS])
    precision = SINGLE_PRECISION if is_float32 else DOUBLE_PRECISION
    predictor = replace(draft, target=target, n_margins=n_margins, precision=precision)
    predictions = predictor.select(raw) if is_raw else predictor.predict(frame)
    size = float(np.sqrt(np.mean(predictions**2)))
    return Trial(replace(predictor, size=size), frame, raw, predictions)


def _confirm_link(adapter: Adapter, linked: Floats, predictions: Floats) -> None:
    if not np.allclose(linked[:, -1], predictions[:, -1], rtol=1e-4, atol=1e-7):
        raise ValueError(
            f"The margin of {adapter.label} does not give its predictions through the link that "
            "it declares. Use scale='response', and no exposure or offset."
        )


def _check_link(adapter: Adapter, scale: Scale, offsets: Offsets) -> None:
    if adapter.link is None and scale == "link":
        raise ValueError(
            f"scale='link' needs a margin such as log-odds, and {adapter.label} has none. "
            "Use scale='response'."
        )
    if adapter.link is None and offsets:
        raise ValueError(
            f"An exposure or offset is added to a margin, and {adapter.label} has none. "
            "Apply it inside a predict_function instead."
        )
    if adapter.link is not None and offsets.exposure is not None and adapter.link.name != LOG.name:
        raise ValueError(
            f"exposure needs a log link, but the link of {adapter.label} is "
            f"{adapter.link.name}. Use offset= for a term on that scale."
        )


def _looks_like_float32(values: Floats) -> bool:
    """Tell whether values were computed in float32. Round numbers do not count as evidence."""
    digits = np.frexp(values)[0] * 2.0**24
    fits = bool((digits == np.round(digits)).all())
    return fits and bool((digits % 16 != 0).any()) and bool((values % 1 != 0).any())


def _sorted_codes(values: pd.Series) -> Ints:
    codes, levels = factorize(values)
    return np.append(np.argsort(np.argsort([str(level) for level in levels])), -1)[codes]


def _unusual_batches(frame: pd.DataFrame, predictions: Floats) -> list[Ints]:
    """Choose batches whose means, ranks and sets of levels are unlike those of all the rows."""
    ranked, is_missing = np.argsort(-predictions, kind="stable"), frame.isna().to_numpy()
    # A model that recodes levels per batch gives a single row code 0 in every column. That shows
    # best in the row that has the fewest first levels.
    is_first = [
        codes <= 0
        for _, values in frame.select_dtypes(exclude="floating").items()
        for codes in (factorize(values)[0], _sorted_codes(values))
    ]
    unusual = np.argmin(np.sum([np.zeros(len(frame)), *is_first], axis=0))
    with_missing = np.unique(is_missing.argmax(axis=0)[is_missing.any(axis=0)])
    batches = [
        ranked[: min(64, len(ranked) // 2 + 1)],
        np.array([unusual]),
        ranked[-2:],
        with_missing,
    ]
    return [rows for rows in batches if len(rows)]


def check_classes(trial: Trial, y: pd.DataFrame | None) -> None:
    """Refuse a ``y`` that does not hold the model's classes, or that contradicts their names."""
    target = trial.predictor.target
    if y is not None and target.are_classes and target.is_certain:
        observed = observed_outputs(y, target)[:, target.chosen[0]]
        is_declared = trial.predictor.adapter.outputs.names is not None
        is_named = y.isin(target.names).any(axis=None) or (observed % 1 > 0).any()
        if target.is_binary and not (is_declared and is_named):
            check_direction(observed, trial.predictions[:, 0], target.outputs[0])


def check_repeatable(trial: Trial) -> float:
    """Reject a model whose prediction for a row varies, and return its observed precision."""
    predictor, frame, _, predictions = trial
    drift, precision = 0.0, predictor.precision
    for rows in _unusual_batches(frame, predictions[:, 0]):
        try:
            repeated = predictor.predict(frame.take(rows).reset_index(drop=True))
        except Exception as error:
            raise ValueError(
                f"The model fails on {len(rows)} of the rows by themselves, though not among the "
                f"others, so it depends on the other rows. {_REMEDY} It raised: {error}"
            ) from error
        drift = max(drift, np.abs(repeated - predictions[rows]).max())
    size, spread = np.abs(predictions).max(), np.ptp(predictions, axis=0).max()
    if drift <= precision * size:
        return precision
    if drift > min(10 * SINGLE_PRECISION * size, 1e-2 * spread):
        raise ValueError(
            f"The model's prediction for a row changed by {drift:.3g} when it was asked again in "
            f"another batch, so it depends on the other rows or on chance. {_REMEDY}"
        )
    return max(SINGLE_PRECISION, float(drift / size))
