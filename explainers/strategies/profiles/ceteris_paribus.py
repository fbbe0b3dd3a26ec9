"""Ceteris paribus profiles: the ICE curves of given observations."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explainers.core.job import Job
from explainers.core.strategy import register_strategy
from explainers.data.arrays import Ints, objects
from explainers.data.grids import Grid
from explainers.engines import progress
from explainers.results import ProfileResult, Result
from explainers.stats.sampler import Request
from explainers.strategies.attribution.game import ASK_FOR_LESS
from explainers.strategies.local_support import curve_support
from explainers.strategies.profiles.base import GridStrategy, stacked


@register_strategy
class CeterisParibus(GridStrategy):
    """Each observation's ICE curves: its prediction as one input varies and the others stay.

    A curve also passes through the observation's own value, marked in the column ``observed``.

    Parameters
    ----------
    support : bool
        Also give 1 where a point is plausible given the observation's other inputs, and else 0.
    n_rows : int or None
        Has no effect, since only the observations are predicted.

    Examples
    --------
    >>> curves = explainer.predict_profile(X.iloc[0], "ceteris_paribus", variables="bmi")
    >>> float(curves.result.query("observed")["value"].iloc[0])
    32.1
    """

    type: ClassVar[str] = "ceteris_paribus"
    method: ClassVar[str] = "predict_profile"

    support: bool = False

    def request(self, cheap_rows: int, n_total: int) -> Request | None:
        return None

    def compute(self, job: Job) -> Result:
        grids, observations = self._grids(job), job.observations
        n_points = sum(len(grid) + 1 for grid in grids)
        job.require_room(len(observations) * n_points, "These profiles", ASK_FOR_LESS)
        job = replace(job, options=job.options | {"n_rows": None})
        with progress.part(0.8 * self.support):
            plausible = curve_support(job, grids) if self.support else []
        with progress.part(0.5):
            swept = job.engine.sweep([grid.frame for grid in grids], np.arange(len(observations)))
        with progress.part(0):
            predictions = job.engine.predict()
        curves = [_Curves(grid, observations.frame) for grid in grids]
        estimates = (np.concatenate([ice, predictions[None]]).swapaxes(0, 1) for _, ice in swept)
        numbers = {
            "estimate": stacked(list(map(_Curves.pick, curves, estimates)), len(job.outputs)),
            "observed": stacked([own.is_observed for own in curves]).astype(bool),
            "share": stacked([np.append(own.grid.shares, 0)[own.points] for own in curves]),
        }
        if self.support:
            numbers["support"] = stacked(list(map(_Curves.pick, curves, plausible))).astype(float)
            job.notes.append(
                "A curve is thin where that value is implausible, given the observation's other "
                "inputs."
            )
        keys, axes = _keys(curves, observations.ids), self._axes_table(job, grids)
        return job.result(job.table(keys, numbers), ProfileResult, axes=axes)


class _Curves:
    """The points of all observations' curves along one grid, one curve after another.

    Attributes
    ----------
    owners, points : ndarray of shape (n,)
        Each point's observation, and its place in the grid; ``len(grid)`` for a value off the grid.
    is_observed : ndarray of shape (n,)
    labels : ndarray
        Those of the grid, and then each value that is off it.
    """

    def __init__(self, grid: Grid, observations: pd.DataFrame) -> None:
        self.grid, size = grid, len(grid)
        labels, positions = grid.axis.labels(observations), grid.axis.positions(observations)
        matches = positions[:, None] == grid.positions
        # Missing values and new levels have no position, and are matched by how they read.
        if len(unplaced := np.flatnonzero(np.isnan(positions))):
            own, texts = (objects(map(str, x)) for x in (labels[unplaced], grid.labels))
            matches[unplaced] = own[:, None] == texts
        is_off = ~matches.any(axis=1)
        at = np.full(len(positions), size)
        if not grid.axis.has_levels:
            at[is_off] = np.searchsorted(grid.positions, positions[is_off])
        slots, at = np.arange(size + 1), at[:, None]
        points = np.where(slots == at, size, slots - (slots > at))
        self.points = points[slots < size + is_off[:, None]]
        self.owners = np.arange(len(positions)).repeat(size + is_off)
        self.is_observed = self.pick(np.column_stack([matches, is_off]))
        self.labels = np.concatenate([grid.labels, labels[is_off]])

    def pick(self, values: NDArray[Any]) -> NDArray[Any]:
        """Pick each point's from (n_observations, n_points + 1, ...), with the own value's last."""
        return np.asarray(values[self.owners, self.points])

    def label_numbers(self) -> Ints:
        """Return where each point's label stands in ``labels``."""
        numbers: Ints = self.points.copy()
        numbers[numbers == len(self.grid)] = np.arange(len(self.grid), len(self.labels))
        return numbers


def _keys(curves: Sequence[_Curves], ids: Sequence[Hashable]) -> dict[str, Any]:
    """Return the table's keys. Their dtypes are settled before they are repeated, which is fast."""
    labels, none = np.concatenate([objects([]), *(own.labels for own in curves)]), np.arange(0)
    starts = np.cumsum([0, *(len(own.labels) for own in curves)])
    picks = [own.label_numbers() + start for own, start in zip(curves, starts[:-1], strict=True)]
    # Values stay as given: beside 8.5, an 8 must not turn into 8.0.
    values = pd.Series(labels, dtype=object)
    values = values if len(set(map(type, labels))) > 1 else values.infer_objects()
    names, owners = objects(own.grid.name for own in curves), [own.owners for own in curves]
    return {
        "observation": pd.Series(objects(ids))
        .infer_objects()
        .array.take(np.hstack([none, *owners])),
        "variable": pd.Series(names).array.repeat(np.array(list(map(len, owners)), dtype=int)),
        "value": values.array.take(np.hstack([none, *picks])),
    }
