"""Whether an input is missing, as an input of its own."""

from collections.abc import Iterator, Sequence

import numpy as np

from explainers.core.job import Job
from explainers.data.arrays import Floats, Objects, objects
from explainers.data.axes import Axis, Columns
from explainers.data.grouping import MIN_ROWS_TO_TEST
from explainers.plots.charts.apc import MISSING_SUFFIX


class Missingness(Axis):
    """Two levels, "missing" and "present", of the axis ``of``."""

    def __init__(self, of: Axis, job: Job) -> None:
        super().__init__(of.name + MISSING_SUFFIX, of.columns, job.dataset.axes)
        self.of, self.kind = of, "unordered"

    def positions(self, frame: Columns) -> Floats:
        return 1.0 - np.isnan(self.of.positions(frame))

    def labels_at(self, positions: Floats) -> Objects:
        return objects("present" if position else "missing" for position in positions)


def input_of(axis: Axis) -> Axis:
    """Return the input that an axis is about."""
    return axis.of if isinstance(axis, Missingness) else axis


def with_missingness(job: Job, axes: Sequence[Axis]) -> Iterator[Axis]:
    """Yield each axis, and after it its missingness, unless only a stray row lacks a value."""
    for axis in axes:
        yield axis
        if (
            axis.distribution.missing_share
            and axis.name + MISSING_SUFFIX not in job.dataset.axes.names
        ):
            is_missing = np.isnan(axis.positions(job.sample.frame))
            if min(MIN_ROWS_TO_TEST, len(is_missing) / 100) <= is_missing.sum() < len(is_missing):
                yield Missingness(axis, job)
