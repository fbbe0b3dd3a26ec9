"""Resolving variable names when compared models may take different variables."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from explainers.data.axes import Axes, Axis
from explainers.data.columns import Column, column_for
from explainers.data.columns.levels import CodeColumn
from explainers.data.dataset import Dataset
from explainers.data.names import resolve
from explainers.data.schema import Schema
from explainers.engines.replacements import join


class Variables:
    """One model's variables, among those of all compared models (``peers``)."""

    def __init__(
        self, dataset: Dataset, peers: Sequence[Dataset], has_own_rows: bool = False
    ) -> None:
        self._dataset, self._peers, self._has_own_rows = dataset, peers, has_own_rows
        self._pooled: dict[str, Axis] = {}
        self._known = list(dict.fromkeys(name for peer in peers for name in peer.axes.names))

    def name(self, given: Hashable) -> str | None:
        """Resolve a variable's name; None if only other compared models take it."""
        name = resolve(given, self._known)
        return name if name in self._dataset.axes.names else None

    def names(self, given: Iterable[Hashable] | None) -> list[str]:
        """Resolve the option ``variables``, which by default means all."""
        if given is None:
            return list(self._dataset.schema.variables)
        if not given:
            raise ValueError("variables is empty. Name at least one, or leave it out for all.")
        return [name for name in dict.fromkeys(map(self.name, given)) if name is not None]

    def shared_axis(self, axis: Axis) -> Axis:
        """Return the axis from which all models get one grid.

        That is the first model's or, where each has its own rows, that of all rows together.
        """
        if not self._has_own_rows:
            first = next(peer for peer in self._peers if axis.name in peer.axes.names)
            return first.axes.named(axis.name)[0]
        if axis.name not in self._pooled:
            # A data set with further columns is the same rows again.
            sets = {id(peer.weights): peer for peer in self._peers if has_axis(peer, axis)}
            self._pooled[axis.name] = pooled_axis(axis, list(sets.values()))
        return self._pooled[axis.name]


def has_axis(dataset: Dataset, axis: Axis) -> bool:
    """Tell whether a data set has an axis's columns, with the same kind of value in each."""

    def is_alike(own: Column) -> bool:
        other = column_for(own.name, dataset.table[own.name], isinstance(own, CodeColumn))
        return type(other) is type(own)

    return all(column.name in dataset.table and is_alike(column) for column in axis.columns)


def _joined(parts: Sequence[pd.Series]) -> pd.Series:
    is_mixed = len({isinstance(part.dtype, pd.CategoricalDtype) for part in parts}) > 1
    return join([part.astype(object) for part in parts] if is_mixed else parts)


def pooled_axis(axis: Axis, datasets: Sequence[Dataset]) -> Axis:
    """Return an axis over the rows of several data sets, one after the other.

    Each set has the same total weight, so that a small one gets its share of a grid.
    """
    names = axis.column_names
    frame = pd.DataFrame({name: _joined([data.table[name] for data in datasets]) for name in names})
    codes = tuple(column.name for column in axis.columns if isinstance(column, CodeColumn))
    weights = np.concatenate([data.weights / data.weights.sum() for data in datasets])
    axes = Axes(Schema(frame, None, codes), weights)
    return type(axis)(axis.name, [axes.one(name).columns[0] for name in names], axes)
