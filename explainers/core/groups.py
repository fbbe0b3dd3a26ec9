"""Splitting a job's rows by the option ``groups``."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.data.arrays import Floats, Ints, Objects, objects, weighted_quantiles
from explainers.data.axes import FEW_VALUES, Axes, Axis
from explainers.data.names import resolve
from explainers.data.schema import Schema

MAX_GROUPS = 60
_N_RANGES = 4


def split_rows(job: Job, groups: Hashable | None) -> list[tuple[Any, Ints]]:
    """Return each group's label and sampled rows. Any column of the data can form the groups."""
    if groups is None:
        return [(None, np.arange(len(job.sample)))]
    sources = {
        name: peer for peer in (*job.peers, job.dataset) for name in (*peer.table, *peer.axes.names)
    }
    name = resolve(groups, sources, "groups column")
    source, axes = sources[name], sources[name].axes
    if name not in axes.names:
        axes = Axes(Schema(source.table[[name]]), source.weights)
    axis = axes.one(name)
    positions = axis.positions(source.table[axis.column_names].take(job.sample.positions))
    values = axis.distribution.positions
    if axis.has_levels or len(values) <= FEW_VALUES:
        if len(values) > MAX_GROUPS:
            raise ValueError(
                f"groups={name!r} has {len(values):,} levels, and the limit is {MAX_GROUPS}. "
                "Add a column with fewer levels to the data, and group by that."
            )
        labels, codes = axis.labels_at(values), np.searchsorted(values, positions)
    else:
        tops, labels = _ranges(axis)
        codes = np.searchsorted(tops[:-1], positions)
    codes[pd.isna(positions)] = len(labels)
    return [
        ([*labels, "missing"][code], np.flatnonzero(codes == code)) for code in np.unique(codes)
    ]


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
            else str(x)
            for x in labels
        ]
        if len(set(texts)) == len(texts):
            break
    return texts
