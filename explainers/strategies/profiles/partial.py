"""Partial dependence: give every row each value in turn, and average."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, field_validator

from explainers.core.job import Job
from explainers.core.strategy import register_strategy
from explainers.data.arrays import Floats, Ints, objects, slices
from explainers.data.curve_inputs import CurveInputs
from explainers.data.grids import Grid, Surface
from explainers.data.options import Names
from explainers.data.random_streams import sample_rows
from explainers.engines import progress
from explainers.strategies.profiles.base import point_keys
from explainers.strategies.profiles.mean import Curve, MeanProfile, require_few_values

_VALUES_AT_ONCE = 2**22
_SURFACE_POINTS = 21


@register_strategy
class PartialDependence(MeanProfile):
    """Partial dependence (PDP): the mean prediction when all rows get the same value of an input.

    Parameters
    ----------
    variables : list, optional
        The variables to show. By default, all. A tuple of two names asks for their two-way
        surface, whose default grid has at most 21 points a side.
    n_curves : int or None
        The number of rows whose individual (ICE) curves are kept in ``.curves``; None keeps all.
    keep_inputs : list
        Variables whose values in those rows stay with the result when it is saved or pickled. In
        the process that computed it, ``plot(color_by=...)`` takes any variable without this.

    Examples
    --------
    >>> profile = explainer.model_profile("partial", variables="bmi", grid={"bmi": [20, 30]})
    >>> profile.result["estimate"].round().tolist()
    [116.0, 172.0]
    """

    type: ClassVar[str] = "partial"

    n_curves: NonNegativeInt | None = 100
    keep_inputs: Names = ()

    @field_validator("keep_inputs", mode="before")
    @classmethod
    def _names_variables(cls, given: object) -> object:
        if isinstance(given, bool):
            raise ValueError("it must list the variables to keep")
        return given

    @property
    def needs_only_means(self) -> bool:
        return self.n_curves is not None and not (self.support or self.intervals)

    def _grids(self, job: Job) -> list[Grid]:
        if not self.variables:
            return super()._grids(job)
        asked = dict.fromkeys(self.variables)
        singles = [item for item in asked if not isinstance(item, tuple)]
        grids = self._grids_along(job, job.axes(singles)) if singles else []
        for pair in (item for item in asked if isinstance(item, tuple)):
            names = [job.variables.name(name) for name in pair]
            if len(pair) != 2 or (names[0] == names[1] and None not in names):
                raise ValueError(f"A surface needs two different variables, not {pair!r}.")
            if None not in names:
                axes = [job.dataset.axes.one(name) for name in names]
                first, second = self._grids_along(job, axes, _SURFACE_POINTS)
                grids.append(Surface.across(first, second, job.sample))
        return grids

    def _ice_rows(self, job: Job) -> Ints:
        return sample_rows(job.sample.weights, self.n_curves, job.rng("curves"))[0]

    def _curves(self, job: Job, grids: Sequence[Grid], by_row: bool) -> Iterator[Curve]:
        is_of_draws = job.engine.n_outputs > len(job.outputs)
        kept = np.arange(0) if is_of_draws else self._ice_rows(job)
        frames = [grid.frame for grid in grids]
        n_values = len(kept) * sum(map(len, grids)) * len(job.outputs)
        require_few_values(n_values, "The ICE curves", "n_curves")
        if not by_row:
            yield from (Curve(mean, None, ice) for mean, ice in job.engine.sweep(frames, kept))
            return
        per_grid = len(job.sample) * max(map(len, grids), default=1) * len(job.outputs)
        for batch in progress.each(slices(len(grids), _VALUES_AT_ONCE // per_grid)):
            for mean, ice in job.engine.sweep(frames[batch], np.arange(len(job.sample))):
                influences = (ice.swapaxes(0, 1) - mean) * job.sample.weights[:, None, None]
                yield Curve(mean, influences, ice[:, kept])

    def _side_tables(
        self, job: Job, grids: Sequence[Grid], individual: Sequence[Floats | None]
    ) -> dict[str, pd.DataFrame]:
        kept, pairs = self._ice_rows(job), zip(grids, individual, strict=True)
        lines = [(g, ice) for g, ice in pairs if ice is not None and not isinstance(g, Surface)]
        if not lines or not len(kept):
            return {}
        curves = np.concatenate([self._centred(ice) for _, ice in lines])
        keys = point_keys([grid.name for grid, _ in lines], [grid.labels for grid, _ in lines])
        by_point = objects(iter(curves.swapaxes(1, 2).reshape(-1, len(kept))))
        numbers = {
            "row": objects([job.sample.positions[kept]]),
            "estimate": by_point.reshape(len(curves), -1),
        }
        return {"curves": job.table(keys, numbers)}

    def _shared_tables(self, job: Job) -> dict[str, pd.DataFrame]:
        """Keep the inputs of the rows that have an ICE curve, so that a plot can colour by them."""
        kept = np.concatenate([rows[self._ice_rows(job.within(rows))] for _, rows in job.groups()])
        if not len(kept):
            return {}
        frame = job.sample.frame.take(kept).set_axis(job.sample.positions[kept])
        axes = job.axes(self.keep_inputs) if self.keep_inputs else []
        inputs = CurveInputs(frame, [name for axis in axes for name in axis.column_names])
        return {"inputs": pd.DataFrame({"label": job.model.label, "frame": objects([inputs])})}
