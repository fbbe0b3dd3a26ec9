"""Converting the observed ``y`` to one column per model output, so the two can be compared."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.names import listing, position_of
from explainers.model.outputs import Target


def observed_outputs(y: pd.DataFrame, target: Target) -> Floats:
    """Return ``y`` with a column for each of ``target.names``: values, or class indicators.

    A row whose ``y`` is missing is NaN.
    """
    if target.kind == "proportion" and y.shape[1] == 2:
        # Successes and failures.
        counts = _numbers(y)
        y = pd.DataFrame(counts[:, 0] / np.where(counts.any(axis=1), counts.sum(axis=1), np.nan))
    if not target.are_classes:
        return _values(y, target)
    if y.shape[1] != 1:
        raise ValueError(f"y has {y.shape[1]} columns, but a classifier needs one of labels.")
    takes_rates = target.names == (0, 1) and y.dtypes.iloc[0].kind == "f"
    if takes_rates and _within_unit_range(rates := _numbers(y)):
        return np.hstack([1 - rates, rates])
    codes, labels = pd.factorize(y.iloc[:, 0])
    indicators = np.eye(len(target.names))[_classes(list(labels), target)]
    return np.asarray(np.vstack([indicators, np.full(len(target.names), np.nan)])[codes])


def _within_unit_range(values: Floats) -> bool:
    return not ((values < 0) | (values > 1)).any()


def _values(y: pd.DataFrame, target: Target) -> Floats:
    if target.kind in ("quantile", "mean and variance") and y.shape[1] == 1:
        return _numbers(y).repeat(len(target.names), axis=1)
    if y.shape[1] != len(target.names):
        raise ValueError(
            f"y has {y.shape[1]} columns, but the model has {len(target.names)} outputs. "
            "Pass a column for each."
        )
    values = _numbers(y[list(target.names)] if set(y.columns) == set(target.names) else y)
    if (target.kind == "proportion" or target.are_labels) and not _within_unit_range(values):
        raise ValueError(
            f"The model predicts a {target.kind}, but y runs from {np.nanmin(values):g} to "
            f"{np.nanmax(values):g}. Pass y as values from 0 to 1."
        )
    return values


def _numbers(y: pd.DataFrame) -> Floats:
    if not all(pd.api.types.is_numeric_dtype(dtype) for dtype in y.dtypes):
        raise ValueError(
            f"y holds labels ({listing(y.iloc[:, 0].dropna().unique(), 4)}), but the model returns "
            "a number. If that is a class's probability, say which with target_class=."
        )
    return np.asarray(y.to_numpy(dtype=float, na_value=np.nan))


def _classes(labels: list[Hashable], target: Target) -> list[int]:
    """Return the position among the model's classes of each label in ``y``."""
    positions = [position_of(label, target.names) for label in labels]
    if None not in positions:
        return [position for position in positions if position is not None]
    if target.is_binary and target.is_requested:
        chosen = target.chosen[0]
        if set(labels) <= {0, 1}:
            return [chosen if label else 1 - chosen for label in labels]
        if target.names[0] == f"not {target.names[1]}":
            return [int(position == 1) for position in positions]
    if target.is_binary and set(labels) <= {0, 1}:
        fix = "Say which class is true with target_class=, or pass the labels themselves as y."
    elif target.is_certain:
        fix = "Pass y with those labels, or leave it out."
    else:
        fix = "Have the model return a DataFrame whose columns are named by class."
    raise ValueError(
        f"y holds {listing(labels, 6)}, but the model's classes are {listing(target.names)}. {fix}"
    )


def check_direction(observed: Floats, predictions: Floats, name: Hashable) -> None:
    """Raise an error if the predictions clearly contradict the class that the user declared."""
    has_y = ~np.isnan(observed)
    ranks = pd.Series(predictions[has_y]).rank().to_numpy()
    if not has_y.any() or ranks.std() == 0 or observed[has_y].std() == 0:
        return
    # This is the z of a rank-sum test. Even an uninformative model is not this far below chance.
    if np.corrcoef(ranks, observed[has_y])[0, 1] * np.sqrt(has_y.sum() - 1) < -4:
        raise ValueError(
            f"The predictions are clearly lower where y is taken to mean {name!r}, so the two "
            "stand for different classes. Set target_class to the class that the model predicts."
        )
