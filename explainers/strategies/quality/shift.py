"""How the inputs differ between models that have rows of their own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.core.variables import has_axis, pooled_axis
from explainers.data.arrays import Floats
from explainers.data.axes import Axis
from explainers.stats.stability import Rows, Shift, shift_between


def shift_table(job: Job, first: Job, axes: Sequence[Axis]) -> pd.DataFrame:
    """Compare all of a job's rows, with or without ``y``, with the first's along each axis."""
    shifts = {}
    for axis in axes:
        if has_axis(first.dataset, axis):
            pooled = pooled_axis(axis, [first.dataset, job.dataset])
            positions = pooled.positions({column.name: column.values for column in pooled.columns})
            sides = zip((first, job), np.split(positions, [len(first.dataset)]), strict=True)
            before, after = (_rows(*side) for side in sides)
            shifts[axis.name] = shift_between(before, after, pooled.kind == "unordered")
    keys = {"label": job.model.label, "reference": first.model.label, "variable": list(shifts)}
    numbers = np.reshape(list(shifts.values()), (-1, len(Shift._fields))).T
    return pd.DataFrame(keys | dict(zip(Shift._fields, numbers, strict=True)))


def _rows(job: Job, positions: Floats) -> Rows:
    is_kept = (job.dataset.weights > 0) & job.group_mask()
    weights = job.dataset.weights[is_kept]
    size = weights.sum() if job.dataset.has_counts else weights.sum() ** 2 / (weights @ weights)
    return Rows(positions[is_kept], weights / weights.sum(), size)
