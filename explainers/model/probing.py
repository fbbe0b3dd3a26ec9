"""Trying a model on some rows, to learn what it returns and to refuse what cannot be explained."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.data.dataset import Dataset
from explainers.data.sampling import random_stream, sample_rows
from explainers.model.adapter import Adapter
from explainers.model.links import LOG
from explainers.model.observed import check_direction, check_scale, observed_outputs
from explainers.model.offsets import Offsets
from explainers.model.outputs import Target, decide_target
from explainers.model.predictor import Predictor, Scale, as_matrix, check_finite

PROBE_ROWS = 1000
#: Rounding error relative to the size of predictions, after a long sum in each float width.
DOUBLE_PRECISION = 1e-12
SINGLE_PRECISION = 2e-6
_REMEDY = "Fit any scaling, filling or coding beforehand, and turn off dropout or sampling."


def probe_positions(dataset: Dataset) -> Ints:
    """Choose rows to try a model on: a sample, and a gap from each column that has one."""
    counts = dataset.weights > 0
    positions, _ = sample_rows(counts.astype(float), PROBE_ROWS, random_stream(0, "probe"))
    if len(positions) == counts.sum():
        return positions
    gaps = [
        np.flatnonzero(values.isna().to_numpy() & counts)[:1] for _, values in dataset.table.items()
    ]
    return np.unique(np.concatenate([positions, *gaps]))


def build_predictor(
    adapter: Adapter,
    columns: Mapping[str, Hashable],
    probe: Dataset,
    target_class: Hashable | None,
    scale: Scale,
    offsets: Offsets,
    y: pd.DataFrame | None,
) -> Predictor:
    """Settle what is explained, by calling the model on the rows of ``probe``."""
    _check_link(adapter, scale, offsets)
    frame = probe.table
    draft = Predictor(adapter, columns, Target("value", (), ()), scale, offsets, 0, 0.0, 0.0)
    raw = check_finite(as_matrix(adapter.predict(draft.model_frame(frame)), len(frame)), frame)
    target = decide_target(adapter.outputs, raw, y, target_class)
    n_margins = raw.shape[1]
    if adapter.link is not None:
        few = draft.model_frame(frame.iloc[:2])
        n_margins = as_matrix(adapter.margin(few), len(few)).shape[1]
    predictor = replace(draft, target=target, n_margins=n_margins)
    is_raw = scale == "response" and not offsets
    predictions = predictor.select(raw) if is_raw else predictor.predict(frame)
    if probe.y is not None and target.are_classes and target.is_certain:
        observed = observed_outputs(probe.y, target)
        on_users_word = adapter.outputs.names is None or not probe.y.isin(target.names).any(
            axis=None
        )
        if target.is_binary and on_users_word:
            check_direction(observed[:, target.chosen[0]], predictions[:, 0], target.outputs[0])
    if probe.y is not None and not target.are_classes and adapter.outputs.names:
        check_scale(probe.y, predictions, adapter.outputs.names)
    size = float(np.sqrt(np.mean(predictions**2)))
    is_single = adapter.precision == np.float32 or _looks_single(raw)
    precision = SINGLE_PRECISION if is_single else DOUBLE_PRECISION
    precision = _check_repeatable(predictor, frame, predictions, precision)
    return replace(predictor, precision=precision, size=size)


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


def _looks_single(values: Floats) -> bool:
    """Tell whether values fill the digits of a float32 and no more; short ones prove nothing."""
    digits = np.frexp(values)[0] * 2.0**24
    fits = bool((digits == np.round(digits)).all())
    return fits and bool((digits % 16 != 0).any()) and bool((values % 1 != 0).any())


def _telling_batches(frame: pd.DataFrame, predictions: Floats) -> list[Ints]:
    """Choose batches whose means, ranks and sets of levels are unlike those of all the rows."""
    ranked, gaps = np.argsort(-predictions, kind="stable"), frame.isna().to_numpy()
    # Alone, a row gets code 0 in each column, so take the one with fewest first levels.
    is_first = [
        codes <= 0
        for _, values in frame.select_dtypes(exclude="floating").items()
        for codes in (pd.factorize(values)[0], pd.factorize(values.astype(str), sort=True)[0])
    ]
    unusual = np.argmin(np.sum([np.zeros(len(frame)), *is_first], axis=0))
    with_gaps = np.unique(gaps.argmax(axis=0)[gaps.any(axis=0)])
    batches = [ranked[: min(64, len(ranked) // 2 + 1)], np.array([unusual]), ranked[-2:], with_gaps]
    return [rows for rows in batches if len(rows)]


def _check_repeatable(
    predictor: Predictor, frame: pd.DataFrame, predictions: Floats, precision: float
) -> float:
    """Refuse a model whose answer for a row varies; return its precision as observed."""
    drift = 0.0
    for rows in _telling_batches(frame, predictions[:, 0]):
        try:
            again = predictor.predict(frame.take(rows).reset_index(drop=True))
        except Exception as error:
            raise ValueError(
                f"The model fails on {len(rows)} of the rows by themselves, though not among the "
                f"others, so it depends on the other rows. {_REMEDY} It raised: {error}"
            ) from error
        drift = max(drift, np.abs(again - predictions[rows]).max())
    size, spread = np.abs(predictions).max(), np.ptp(predictions, axis=0).max()
    if drift <= precision * size:
        return precision
    if drift > min(10 * SINGLE_PRECISION * size, 1e-2 * spread):
        raise ValueError(
            f"The model's prediction for a row changed by {drift:.3g} when it was asked again in "
            f"another batch, so it depends on the other rows or on chance. {_REMEDY}"
        )
    return max(SINGLE_PRECISION, float(drift / size))
