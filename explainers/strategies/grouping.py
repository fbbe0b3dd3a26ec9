"""Splitting a job's rows by the option ``groups``."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Ints, objects, weighted_quantiles
from explainers.data.axes import FEW_VALUES, Axes
from explainers.data.names import resolve
from explainers.data.schema import Schema
from explainers.strategies.job import Job

MAX_GROUPS = 60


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
    values, shares, _ = axis.distribution
    if axis.has_levels or len(values) <= FEW_VALUES:
        if len(values) > MAX_GROUPS:
            raise ValueError(
                f"groups={name!r} has {len(values):,} levels, and the limit is {MAX_GROUPS}. "
                "Add a coarser column to the data, and name that."
            )
        labels, codes = axis.labels_at(values), np.searchsorted(values, positions)
    else:
        edges = np.unique(weighted_quantiles(values, shares, np.linspace(0, 1, 5)))
        shown = [
            np.format_float_positional(x, 4, trim="-", fractional=bool(abs(x) >= 1000))
            if isinstance(x, float)
            else str(x)
            for x in axis.labels_at(edges)
        ]
        labels = objects(f"{low} to {high}" for low, high in pairwise(shown))
        codes = np.searchsorted(edges[1:-1], positions)
    codes[pd.isna(positions)] = len(labels)
    return [
        ([*labels, "missing"][code], np.flatnonzero(codes == code)) for code in np.unique(codes)
    ]
