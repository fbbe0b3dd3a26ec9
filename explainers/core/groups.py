"""Reading the options ``groups`` and ``protected``: columns of the data, or a value per row."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.core.named_columns import known_names, resolve_names, source_of
from explainers.data.arrays import Bools, Floats, Ints, Objects, objects, weighted_quantiles
from explainers.data.axes import FEW_VALUES, Axes, Axis
from explainers.data.dataset import Dataset, read_per_row
from explainers.data.grouping import NAME_SEPARATOR, SEPARATOR, Grouping
from explainers.data.names import position_of
from explainers.data.schema import Schema
from explainers.engines.replacements import join
from explainers.plots.layout.formatting import value_text

MAX_GROUPS = 60
_N_RANGES = 4


def read_groups(given: Any, role: str, models: Sequence[BoundModel]) -> list[Grouping]:
    """Return each model's grouping. Models with rows of their own still get the same groups."""
    peers: dict[str, list[Dataset]] = {}
    for model in models:
        peers.setdefault(model.rows_key, []).append(model.dataset)
    firsts = [datasets[0] for datasets in peers.values()]
    weights = np.concatenate([dataset.weights for dataset in firsts])
    names = column_names(given, [model.dataset for model in models], role)
    if names is not None:
        axes = [_axis_of(name, list(peers.values()), weights, role) for name in names]
    elif len(firsts) == 1:
        frame = read_values(given, role, firsts[0])
        axes = Axes(Schema(frame), weights).chosen()
    else:
        raise ValueError(f"These models have rows of their own, so {role} must name a column.")
    name = NAME_SEPARATOR.join(axis.name for axis in axes)
    labels, codes = _crossed([_cut(axis) for axis in axes], weights > 0, f"{role}={name!r}")
    parts = np.split(codes, np.cumsum([len(dataset) for dataset in firsts])[:-1])
    by_key = {key: Grouping(name, labels, part) for key, part in zip(peers, parts, strict=True)}
    return [by_key[model.rows_key] for model in models]


def column_names(given: Any, datasets: Sequence[Dataset], role: str) -> list[str] | None:
    """Return the columns that are named, or None for a value per row."""
    known = known_names(datasets)
    if not pd.api.types.is_list_like(given) or (isinstance(given, tuple) and str(given) in known):
        given = [given]
    elif not isinstance(given, list | tuple | pd.Index):
        return None
    elif not len(given):
        raise ValueError(f"{role} is empty. Name at least one column.")
    elif len(given) > len(known) or (
        len(given) == len(datasets[0])
        and any(not isinstance(x, str) or position_of(x, known) is None for x in given)
    ):
        return None
    return resolve_names(given, datasets, f"{role} column")


def read_values(given: Any, role: str, dataset: Dataset) -> pd.DataFrame:
    """Return values that were given per row, for the rows that a data set has kept."""
    index = dataset.index if dataset.container.kind == "pandas" else None
    # A comparison or a cross-validation may have kept only some of the user's rows.
    positions, n_given = dataset.kept or (np.arange(len(dataset)), len(dataset))
    if not isinstance(given, pd.Series | pd.DataFrame) or index is None:
        is_for_all = isinstance(given, Sized) and len(given) == n_given
    else:
        is_for_all = False
        if len(given) > len(index) and given.index.is_unique and index.isin(given.index).all():
            given = given.loc[index]
    frame = read_per_row(given, role, n_given if is_for_all else len(dataset), index)
    frame = frame.take(positions).reset_index(drop=True) if is_for_all else frame
    unnamed = ["group"] if frame.shape[1] == 1 else [f"group {i}" for i in range(frame.shape[1])]
    is_named = all(isinstance(name, str) for name in frame) and frame.columns.is_unique
    return frame if is_named else frame.set_axis(unnamed, axis=1)


def _axis_of(name: str, peers: Sequence[Sequence[Dataset]], weights: Floats, role: str) -> Axis:
    """Return a column's axis over all sets of rows, one after the other."""
    sources = []
    for datasets in peers:
        if (source := source_of(name, datasets)) is None:
            raise ValueError(f"{role}={name!r} must be a column of every compared model's data.")
        sources.append(source)
    first = sources[0]
    is_input = name in first.axes.names
    if is_input and len(sources) == 1:
        return first.axes.one(name)
    columns = first.axes.one(name).column_names if is_input else [name]
    frame = pd.DataFrame({c: join([source.table[c] for source in sources]) for c in columns})
    return Axes(Schema(frame, {name: columns}, first.codes), weights).one(name)


def _cut(axis: Axis) -> tuple[list[Any], Ints]:
    """Return the labels of an axis's levels or quartiles, and each row's position among them."""
    data = pd.DataFrame({column.name: column.values for column in axis.columns}, copy=False)
    positions, values = axis.positions(data), axis.distribution.positions
    if axis.has_levels or len(values) <= FEW_VALUES:
        labels, tops = axis.labels_at(values), values
    else:
        tops, labels = _ranges(axis)
    codes = np.searchsorted(tops[:-1], positions)
    codes[np.isnan(positions)] = len(labels)
    return [*labels, "missing (no value)" if "missing" in list(labels) else "missing"], codes


def _crossed(
    parts: Sequence[tuple[list[Any], Ints]], is_used: Bools, what: str
) -> tuple[list[Any], Ints]:
    """Return the combinations of labels that occur, and each row's position among them."""
    codes = np.zeros(len(is_used), dtype=np.int64)
    for labels, part in parts:
        codes = codes * len(labels) + part
        distinct = np.sort(pd.unique(codes[is_used]))
        if len(distinct) > MAX_GROUPS:
            raise ValueError(
                f"{what} has {len(distinct):,} levels, and the limit is {MAX_GROUPS}. "
                "Add a column with fewer levels to the data, and group by that."
            )
        codes = np.searchsorted(distinct[:-1], codes)
    examples = np.zeros(codes.max() + 1, dtype=np.intp)
    examples[codes[is_used]] = np.flatnonzero(is_used)
    members = [[labels[part[row]] for labels, part in parts] for row in examples]
    return [m[0] if len(m) == 1 else SEPARATOR.join(map(value_text, m)) for m in members], codes


def _ranges(axis: Axis) -> tuple[Floats, Objects]:
    """Cut a numeric variable into quartiles; return each one's largest value, and its label.

    A value that a quarter of the rows have is a group of its own; the rest form the other groups.
    """
    values, shares, _ = axis.distribution
    is_common = shares >= shares.sum() / _N_RANGES
    rest = shares * ~is_common
    count = max(2, _N_RANGES - is_common.sum())
    cuts = weighted_quantiles(np.arange(len(values)), rest, np.arange(1, count) / count)  # type: ignore[arg-type]
    common = np.flatnonzero(is_common)
    lasts = np.unique(np.concatenate([cuts, common, common[common > 0] - 1, [len(values) - 1]]))
    # Next to a group of one value, a range's label starts at its first value, not at the cut.
    before = lasts[:-1] + (is_common[lasts[:-1]] | is_common[lasts[1:]])
    firsts = np.concatenate([[0], before])
    ends = np.union1d(firsts, lasts)
    shown = dict(zip(ends, _distinct_texts(axis.labels_at(values[ends])), strict=True))
    return values[lasts], objects(
        shown[low] if low == high else f"{shown[low]} to {shown[high]}"
        for low, high in zip(firsts, lasts, strict=True)
    )


def _distinct_texts(labels: Objects) -> list[str]:
    """Write numbers with four digits, or as many more as it takes to tell them apart."""
    for digits in range(4, 18):
        texts = [
            np.format_float_positional(x, digits, trim="-", fractional=bool(abs(x) >= 1000))
            if isinstance(x, float)
            else value_text(x)
            for x in labels
        ]
        if len(set(texts)) == len(texts):
            break
    return texts
