"""What actually happened to the observations of a report, where that is certain."""

from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Ints
from explainers.data.cells import is_missing, joint_codes
from explainers.data.dataset import Dataset
from explainers.data.observations import Observations, named_columns

#: Rows that repeat in the data are its own only if other rows would match this rarely.
_COINCIDENCE = 1e-6


def outcomes_at(dataset: Dataset, positions: Ints) -> list[Any]:
    """Return ``y`` of the data's own rows; a tuple if it has columns. None is not known."""
    if dataset.y is None:
        return [None] * len(positions)
    rows = dataset.y.take(positions).itertuples(index=False, name=None)
    return [_outcome(row) if at >= 0 else None for at, row in zip(positions, rows, strict=True)]


def outcomes_of(given: Any, rows: Observations, dataset: Dataset) -> list[Any]:
    """Return ``y`` for rows that carry its column, or that are certainly the data's own."""
    own = outcomes_at(dataset, _own_positions(given, rows, dataset))
    carried = _carried(given, dataset)
    if carried is None:
        return own
    # The column may have the name of y and another meaning, as a price has to its log.
    if any(a is not None and b is not None and a != b for a, b in zip(own, carried, strict=True)):
        return own
    return [b if a is None else a for a, b in zip(own, carried, strict=True)]


def _outcome(row: tuple[Any, ...]) -> Any:
    return None if any(map(is_missing, row)) else row if len(row) > 1 else row[0]


def _carried(given: Any, dataset: Dataset) -> list[Any] | None:
    named, y = named_columns(given, dataset.schema), dataset.y
    if named is None or y is None or not all(name in named[0] for name in y):
        return None
    for name in (name for name in y if name in dataset.table):
        if not np.array_equal(*joint_codes(y[name], dataset.table[name])):
            return None
    return [_outcome(row) for row in zip(*(named[0][name] for name in y), strict=True)]


def _own_positions(given: Any, rows: Observations, dataset: Dataset) -> Ints:
    """Return where each row stands in the data, or -1 where that is not certain."""
    equal, positions = _equal_rows(rows.frame, dataset), np.full(len(rows), -1)
    if dataset.container.kind != "pandas":
        # Without labels, values identify a row only where no two rows are alike.
        is_alone = np.array([len(found) == 1 for found in equal])
        if is_alone.any() and _are_distinct(dataset):
            positions[is_alone] = [found[0] for found in equal if len(found) == 1]
        return positions
    if not isinstance(given, pd.DataFrame | pd.Series):
        return positions
    labels = [given.name] if isinstance(given, pd.Series) else given.index
    for at, (label, found) in enumerate(zip(labels, equal, strict=True)):
        labelled = found[dataset.index[found].to_flat_index().isin([label])]
        positions[at] = labelled[0] if len(labelled) == 1 else -1
    # Another table that is also numbered 0, 1, ... has the same labels, and may repeat values.
    counts = np.array([len(found) for found in equal])
    if (positions >= 0).all() and np.prod(counts / len(dataset)) < _COINCIDENCE:
        return positions
    return np.where(counts == 1, positions, -1)


def _equal_rows(frame: pd.DataFrame, dataset: Dataset) -> list[Ints]:
    """Return, for each row of ``frame``, the data's rows that have the same inputs."""
    candidates = np.arange(len(dataset))
    keys = np.zeros(len(frame) + len(dataset), dtype=np.int64)
    for name, values in frame.items():
        codes = np.concatenate(joint_codes(values, dataset.table[name].take(candidates))) + 1
        keys = pd.factorize(keys * (len(keys) + 1) + codes)[0]
        stays = np.isin(keys, keys[: len(frame)])
        keys, candidates = keys[stays], candidates[stays[len(frame) :]]
    return [candidates[keys[len(frame) :] == key] for key in keys[: len(frame)]]


def _are_distinct(dataset: Dataset) -> bool:
    keys = np.zeros(len(dataset), dtype=np.int64)
    for name in dataset.inputs:
        codes = joint_codes(dataset.table[name], dataset.table[name][:0])[0] + 1
        keys = pd.factorize(keys * (len(keys) + 1) + codes)[0]
        if keys.max() == len(keys) - 1:
            return True
    return False
