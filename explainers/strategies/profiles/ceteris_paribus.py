"""Ceteris paribus profiles: the ICE curves of given observations."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from explainers.core.job import Job
from explainers.core.strategy import register_strategy
from explainers.data.arrays import objects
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
        keys: dict[str, list[object]] = {"observation": [], "variable": [], "value": []}
        estimates, observed, shares, support = [], [], [], []
        for number, (grid, (_, curves)) in progress.each(enumerate(zip(grids, swept, strict=True))):
            labels, grid_shares = grid.axis.labels(observations.frame), grid.shares
            positions = grid.axis.positions(observations.frame)
            texts = np.array([str(label) for label in grid.labels])
            for i, name in enumerate(observations.ids):
                is_observed = (grid.positions == positions[i]) | (texts == str(labels[i]))
                at = np.searchsorted(grid.positions, positions[i])
                new = [] if is_observed.any() else [len(grid) if grid.axis.has_levels else at]
                values = np.insert(grid.labels, new, objects([labels[i]]))
                keys["observation"] += [name] * len(values)
                keys["variable"] += [grid.name] * len(values)
                keys["value"] += list(values)
                estimates.append(np.insert(curves[:, i], new, predictions[i], axis=0))
                observed.append(np.insert(is_observed, new, True))
                shares.append(np.insert(grid_shares, new, 0))
                if self.support:
                    own = plausible[number][i]
                    support.append(np.insert(own[:-1], new, own[-1]))
        numbers = {
            "estimate": stacked(estimates, len(job.outputs)),
            "observed": stacked(observed).astype(bool),
            "share": stacked(shares),
        }
        if self.support:
            numbers["support"] = stacked(support).astype(float)
            job.notes.append(
                "A curve is thin where that value is implausible, given the observation's other "
                "inputs."
            )
        axes = self._axes_table(job, grids)
        return job.result(job.table(keys, numbers), ProfileResult, axes=axes)
