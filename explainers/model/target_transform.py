"""Transforming ``y`` for a model that predicts a function of it, such as its logarithm."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.data.containers import with_plain_numbers
from explainers.data.dataset import Dataset
from explainers.data.names import listing


@dataclass(frozen=True)
class TargetTransform:
    """What a model predicts, as a function of raw columns: the left side of a formula.

    Attributes
    ----------
    name : str
        Such as ``"np.log(price)"``.
    columns : sequence
        The raw columns that it reads; none if it reads ``y`` itself, whatever that is called.
    apply : callable or None
        Turns a frame of ``columns`` into one number per row. None if it cannot be recovered.
    """

    name: str
    columns: Sequence[Hashable]
    apply: Callable[[pd.DataFrame], Floats] | None


def transformed_y(
    transform: TargetTransform, dataset: Dataset, rows: Ints, predictions: Floats
) -> pd.DataFrame:
    """Return the dataset's ``y``, transformed if it is the raw column.

    ``predictions`` are the model's predictions for the dataset's ``rows``.
    """
    y, names = dataset.y, [str(column) for column in transform.columns]
    assert y is not None
    if y.shape[1] != 1:
        return y
    observed = y.iloc[:, 0]
    if not names and transform.apply is not None:
        return pd.DataFrame({y.columns[0]: transform.apply(y)})
    is_raw = any(_equal(observed, dataset.table[name]) for name in names if name in dataset.table)
    if is_raw and transform.apply is not None and set(names) <= set(dataset.table):
        raw = dataset.table[names].set_axis(list(transform.columns), axis=1)
        return pd.DataFrame({transform.name: transform.apply(raw)})
    if is_raw or _looks_raw(transform, observed.take(rows), predictions):
        by_name = f"Put {listing(names)} in data and name it as y, or transform"
        raise ValueError(
            f"The model predicts {transform.name}, but y is not on that scale. "
            f"{'Transform' if transform.apply is None else by_name} y in the same way."
        )
    return y


def _equal(observed: pd.Series, column: pd.Series) -> bool:
    raw = with_plain_numbers(column.to_frame()).iloc[:, 0]
    both_present = observed.notna() & raw.notna()
    return bool(
        both_present.any()
        and np.array_equal(observed[both_present].to_numpy(), raw[both_present].to_numpy())
    )


def _looks_raw(transform: TargetTransform, observed: pd.Series, predictions: Floats) -> bool:
    """Tell whether the predictions show that ``y`` has not been transformed to their scale."""
    if not pd.api.types.is_numeric_dtype(observed) or not observed.notna().any():
        return False
    values = observed.to_numpy(dtype=float, na_value=np.nan)
    values, predictions = values[np.isfinite(values)], predictions[np.isfinite(values)]
    error = np.mean(np.square(values - predictions))
    if transform.apply is None or len(transform.columns) > 1:
        return bool(
            abs(values.mean() - predictions.mean()) > 0.5 * predictions.std()
            and error > values.var()
        )
    transformed = transform.apply(pd.DataFrame({transform.columns[0]: values}))
    # Compare each error relative to its target's variance, since a transform may shrink both.
    return bool(
        np.mean(np.square(transformed - predictions)) * values.var()
        < 0.95 * error * transformed.var()
    )
