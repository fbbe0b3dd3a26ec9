"""Checking an adapter's predictions against the model's public method, on the user's rows.

Nothing here may use the code that reads the data or prepares it for a model: that is what is
being checked.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.data.names import plain
from explainers.data.warning_filters import warnings_ignored
from explainers.model.probing import DOUBLE_PRECISION, Trial

INDEX_ADVICE = (
    "The model reads the row index, which the altered rows of an explanation do not have. "
    "Make the index a column with data.reset_index(), and have the model read that."
)


def find_mismatch(
    trial: Trial, model: Any, data: Any, rows: Ints, columns: Sequence[int]
) -> str | None:
    """Say how a trial's predictions differ from the model's for ``data[rows, columns]``, or None.

    If the model rejects the rows in the user's container, they are tried as pandas, with category
    dtypes, and as an array. If it rejects all of those, the check is skipped.
    """
    names = list(trial.predictor.columns.values())

    def predict_directly(convert: Callable[[Any, list[Any]], Any]) -> Floats | None:
        with suppress(Exception), warnings_ignored():
            table = convert(_original_rows(data, rows, list(columns)), names)
            predictions = trial.predictor.adapter.own_predictions(model, table)
            return (
                None if predictions is None else np.array(predictions, float).reshape(len(rows), -1)
            )
        return None

    for convert in (lambda table, _: table, _as_pandas, _with_categories, _as_array):
        if (expected := predict_directly(convert)) is None:
            continue
        if (mismatch := _difference(trial, expected, rows)) and isinstance(data, pd.DataFrame):
            without_index = predict_directly(lambda table, _: table.reset_index(drop=True))
            if without_index is not None and not _difference(trial, without_index, rows):
                raise ValueError(INDEX_ADVICE)
        return mismatch
    return None


def _original_rows(data: Any, rows: Ints, columns: list[int]) -> Any:
    if isinstance(data, pd.DataFrame):
        # pandas 3 takes all rows without a copy, and a model can make its input writable.
        return data.take(rows).take(columns, axis=1).copy()
    if hasattr(data, "tocsr"):
        return data.tocsr()[rows][:, columns]
    if isinstance(data, list | tuple):
        return np.array([data[row] for row in rows])[:, columns]
    if isinstance(data, np.ndarray):
        return (pd.DataFrame(data[rows]).iloc if data.dtype.names else data[rows])[:, columns]
    import narwhals as nw

    return nw.from_native(data, eager_only=True)[rows.tolist(), columns].to_native()


def _as_pandas(table: Any, names: list[Any]) -> pd.DataFrame:
    frame = table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
    frame = frame.set_axis(names, axis=1)
    for name, values in frame.items():
        if not isinstance(values.dtype, np.dtype) or values.dtype == object:
            cells = [float(x) if isinstance(x, Decimal) else x for x in values.tolist()]
            is_category = isinstance(values.dtype, pd.CategoricalDtype)
            frame[name] = values if is_category else [np.nan if x is pd.NA else x for x in cells]
    return frame


def _with_categories(table: Any, names: list[Any]) -> pd.DataFrame:
    frame = _as_pandas(table, names)
    non_numeric = frame.select_dtypes(exclude=["number", "bool"])
    return frame.astype(dict.fromkeys(non_numeric, object)).astype(
        dict.fromkeys(non_numeric, "category")
    )


def _as_array(table: Any, names: list[Any]) -> Any:
    return _as_pandas(table, names).to_numpy()


def _difference(trial: Trial, expected: Floats, rows: Ints) -> str | None:
    predictor, frame, actual, _ = trial
    if predictor.target.is_binary and {actual.shape[1], expected.shape[1]} == {1, 2}:
        actual, expected = (
            np.hstack([1 - x, x]) if x.shape[1] == 1 else x for x in (actual, expected)
        )
    advice = (
        "Pass data with the container, dtypes and levels that the model was fitted on, or say how "
        "to call the model with predict_function=."
    )
    if actual.shape != expected.shape:
        return (
            f"The model's own method gives {expected.shape[1]} outputs, but the "
            f"{predictor.adapter.name} adapter {actual.shape[1]}. {advice}"
        )
    # A row of extreme values must not set the tolerance for all the others.
    sizes = np.maximum(np.abs(actual), np.quantile(np.abs(actual), 0.9))
    tolerance = 1e-7 if predictor.precision <= DOUBLE_PRECISION else 1e-4
    differs = ~(np.abs(actual - expected) <= tolerance * sizes)
    if not differs.any():
        return None
    row, output = np.argwhere(differs)[0]
    cells = ", ".join(f"{name}={plain(x.iloc[row])!r}" for name, x in frame.iloc[:, :15].items())
    return (
        f"The {predictor.adapter.name} adapter differs from the model's own method on "
        f"{differs.any(axis=1).sum():,} of {len(rows):,} rows tried. For row {rows[row]:,} of data "
        f"({cells}) it gives {actual[row, output]:.7g}, and the model "
        f"{expected[row, output]:.7g}. {advice}"
    )
