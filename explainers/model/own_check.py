"""Holding an adapter to the model's own public method, on the user's own rows.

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
    """Say how a trial's answers differ from the model's own for ``data[rows, columns]``, if so.

    Where the model refuses the rows as the user holds them, they are offered in the forms that
    the user would try next. If it takes none, there is nothing to compare with.
    """
    names = list(trial.predictor.columns.values())

    def own(convert: Callable[[Any, list[Any]], Any]) -> Floats | None:
        with suppress(Exception), warnings_ignored():
            given = convert(_untouched(data, rows, list(columns)), names)
            answer = trial.predictor.adapter.own_predictions(model, given)
            return None if answer is None else np.array(answer, float).reshape(len(rows), -1)
        return None

    for convert in (lambda given, _: given, _as_pandas, _with_categories, _as_array):
        if (expected := own(convert)) is None:
            continue
        if (mismatch := _describe(trial, expected, rows)) and isinstance(data, pd.DataFrame):
            unlabelled = own(lambda given, _: given.reset_index(drop=True))
            if unlabelled is not None and not _describe(trial, unlabelled, rows):
                raise ValueError(INDEX_ADVICE)
        return mismatch
    return None


def _untouched(data: Any, rows: Ints, columns: list[int]) -> Any:
    if isinstance(data, pd.DataFrame):
        return data.take(rows).take(columns, axis=1)
    if hasattr(data, "tocsr"):
        return data.tocsr()[rows][:, columns]
    if isinstance(data, list | tuple):
        return np.array([data[row] for row in rows])[:, columns]
    if isinstance(data, np.ndarray):
        return (
            pd.DataFrame(data[rows]).iloc[:, columns]
            if data.dtype.names
            else data[rows][:, columns]
        )
    import narwhals as nw

    return nw.from_native(data, eager_only=True)[rows.tolist(), columns].to_native()


def _as_pandas(given: Any, names: list[Any]) -> pd.DataFrame:
    frame = given.to_pandas() if hasattr(given, "to_pandas") else pd.DataFrame(given)
    frame = frame.set_axis(names, axis=1)
    for name, values in frame.items():
        if not isinstance(values.dtype, np.dtype) or values.dtype == object:
            cells = [float(x) if isinstance(x, Decimal) else x for x in values.tolist()]
            is_category = isinstance(values.dtype, pd.CategoricalDtype)
            frame[name] = values if is_category else [np.nan if x is pd.NA else x for x in cells]
    return frame


def _with_categories(given: Any, names: list[Any]) -> pd.DataFrame:
    frame = _as_pandas(given, names)
    labelled = frame.select_dtypes(exclude=["number", "bool"])
    return frame.astype(dict.fromkeys(labelled, object)).astype(dict.fromkeys(labelled, "category"))


def _as_array(given: Any, names: list[Any]) -> Any:
    return _as_pandas(given, names).to_numpy()


def _describe(trial: Trial, expected: Floats, rows: Ints) -> str | None:
    predictor, frame, answers, _ = trial
    if predictor.target.is_binary and {answers.shape[1], expected.shape[1]} == {1, 2}:
        answers, expected = (
            np.hstack([1 - x, x]) if x.shape[1] == 1 else x for x in (answers, expected)
        )
    advice = (
        "Pass data with the container, dtypes and levels that the model was fitted on, or say how "
        "to call the model with predict_function=."
    )
    if answers.shape != expected.shape:
        return (
            f"The model's own method gives {expected.shape[1]} outputs, but the "
            f"{predictor.adapter.name} adapter {answers.shape[1]}. {advice}"
        )
    # A row of extreme values must not set the tolerance for all the others.
    sizes = np.maximum(np.abs(answers), np.quantile(np.abs(answers), 0.9))
    tolerance = 1e-7 if predictor.precision <= DOUBLE_PRECISION else 1e-4
    differs = ~(np.abs(answers - expected) <= tolerance * sizes)
    if not differs.any():
        return None
    row, output = np.argwhere(differs)[0]
    cells = ", ".join(f"{name}={plain(x.iloc[row])!r}" for name, x in frame.iloc[:, :15].items())
    return (
        f"The {predictor.adapter.name} adapter differs from the model's own method on "
        f"{differs.any(axis=1).sum():,} of {len(rows):,} rows tried. For row {rows[row]:,} of data "
        f"({cells}) it gives {answers[row, output]:.7g}, and the model "
        f"{expected[row, output]:.7g}. {advice}"
    )
