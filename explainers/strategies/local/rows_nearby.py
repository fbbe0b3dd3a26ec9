"""Rows near an observation, spread evenly by scrambled Sobol sequences."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.data.arrays import Floats, Ints, Objects
from explainers.data.axes import Axis
from explainers.data.cells import take
from explainers.data.sample import Sample
from explainers.engines.replacements import join
from explainers.engines.variants import EncodedVariants, Mixer, variants_for
from explainers.stats.neighborhood import Nearby, near_level, near_number
from explainers.stats.replicated_fit import N_DESIGNS

_N_CELLS = 1024
_CELL_STARTS = np.arange(_N_CELLS + 1) / _N_CELLS


class SobolPoints:
    """Independent scramblings of one sequence, which all observations share."""

    def __init__(self, n_dimensions: int, rng: np.random.Generator) -> None:
        from scipy.stats import qmc

        seeds = rng.integers(2**63, size=N_DESIGNS)
        self._sequences = [qmc.Sobol(n_dimensions, seed=int(seed)) for seed in seeds]

    def restart(self) -> None:
        """Go back to the first points, so that no observation depends on those before it."""
        for sequence in self._sequences:
            sequence.reset()

    def draw(self, count: int) -> Floats:
        """Return the next points, as (N_DESIGNS, count, n_dimensions). Count in powers of two."""
        return np.array([sequence.random(count) for sequence in self._sequences])


class Neighborhoods:
    """The neighborhood of each observation. Inputs vary independently; those not named stay.

    Attributes
    ----------
    labels : list of ndarray
        For each axis, the observations' own values.
    """

    def __init__(self, job: Job, axes: Sequence[Axis], window: float) -> None:
        self._job, self._axes, self._window = job, axes, window
        frame = job.observations.frame
        self.labels = [axis.labels(frame) for axis in axes]
        self._positions = [axis.positions(frame) for axis in axes]
        owners = {name: at for at, axis in enumerate(axes) for name in axis.column_names}
        # A column that stays has one more axis, on which the choice is always 0.
        self._owners = [owners.get(name, len(axes)) for name in job.dataset.schema.columns]
        choice = job.model.choice()
        engine = choice.build(Sample.of(frame.iloc[:1]))
        self._variants = variants_for(choice.name, engine, job.model.predictor, axes)

    def of(self, observation: int) -> list[Nearby]:
        """Return the values that each axis takes near one observation."""
        return [
            near_level(axis.distribution, at[observation], pd.isna(labels[observation]) is True)
            if axis.has_levels
            else near_number(axis.distribution, at[observation], self._window)
            for axis, at, labels in zip(self._axes, self._positions, self.labels, strict=True)
        ]

    def values(self, observation: int, nearby: Sequence[Nearby]) -> dict[str, pd.Series]:
        """Return each column's values, in the order of its axis's choices."""
        row = self._job.observations.frame.iloc[[observation]]
        values = {name: row[name] for name in self._job.dataset.schema.columns}
        for axis, near in zip(self._axes, nearby, strict=True):
            if len(near.positions):
                others = axis.frame(near.positions)
                values |= {name: join([row[name], others[name]]) for name in others.columns}
        return values

    def level_labels(self, values: dict[str, pd.Series], number: int) -> Objects:
        """Return the other values of the axis at this position, as a result shows them."""
        axis = self._axes[number]
        return axis.labels(pd.DataFrame({name: values[name] for name in axis.column_names}))[1:]

    def predictor(self, values: dict[str, pd.Series]) -> Mixer:
        """Return a function that predicts the rows that make some choices, (n_rows, n_axes)."""
        if isinstance(self._variants, EncodedVariants):
            mix = self._variants.mixer(values)
        else:
            mix = partial(self._predict_frame, values)
        return lambda choices: mix(np.pad(choices, ((0, 0), (0, 1))).take(self._owners, axis=1))

    def _predict_frame(self, values: dict[str, pd.Series], picks: Ints) -> Floats:
        columns = {name: take(x, at) for (name, x), at in zip(values.items(), picks.T, strict=True)}
        return self._job.on(Sample.of(pd.DataFrame(columns, copy=False))).engine.predict()


def choices_at(points: Floats, nearby: Sequence[Nearby]) -> Ints:
    """Turn uniform points into each axis's choices, along the last axis."""
    chosen = np.empty((len(nearby), points[..., 0].size), dtype=np.intp)
    for own, along, near in zip(
        chosen, points.reshape(-1, len(nearby)).T.copy(), nearby, strict=True
    ):
        # In order of value, so that points which are spread evenly give values that are.
        order = np.arange(len(near.chances)) if near.has_levels else np.argsort(near.design.sum(1))
        own[:] = order[_count_passed(np.cumsum(near.chances[order])[:-1], along)]
    return chosen.T.reshape(points.shape)


def _count_passed(edges: Floats, points: Floats) -> Ints:
    """Count the edges up to each point in [0, 1), searching only in cells that hold an edge."""
    by_cell = np.searchsorted(edges, _CELL_STARTS, "right")
    cells = (points * _N_CELLS).astype(np.intp)
    counts, unsure = by_cell[cells], np.flatnonzero((np.diff(by_cell) > 0)[cells])
    counts[unsure] = np.searchsorted(edges, points[unsure], "right")
    return counts
