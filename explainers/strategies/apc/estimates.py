"""Adding up one input's jumps into its row of comparisons, and its contrasts."""

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.data.arrays import Floats, Ints
from explainers.data.axes import MAX_LEVELS, Axis
from explainers.data.grids import most_frequent
from explainers.data.sample import Clusters
from explainers.stats.pair_sums import PairSums
from explainers.strategies.apc.pairs import PairEffects, by_label, positions_of

ESTIMATES = ("apc", "apc_absolute", "impact", "impact_absolute", "impact_rms")


class Estimates:
    """The comparisons of one input in one group of rows, for the model or for its draws.

    Parameters
    ----------
    axis : Axis
    ends : DataFrame or None
        The two values of a fixed transition.
    clusters, width
        As in `PairSums`.
    """

    def __init__(
        self, axis: Axis, ends: pd.DataFrame | None, clusters: Clusters | None, width: int
    ) -> None:
        self._axis, self._ends = axis, ends
        self._per_unit = PairSums(clusters, 1, 2 * width)
        self._per_jump = PairSums(clusters, 1, 3 * width)
        self._noise: Floats = np.zeros((1, 1))

    def add(self, jumps: PairEffects) -> None:
        """Count a batch of jumps."""
        lengths = jumps.high - jumps.low
        lengths = np.sign(lengths) if self._axis.kind == "unordered" else lengths
        both = np.hstack([jumps.rise, np.abs(jumps.rise)])
        self._per_unit.add(jumps.pairs, both, lengths)
        self._per_jump.add(jumps.pairs, np.hstack([both, jumps.rise**2]), np.ones(len(both)))

    def add_noise(self, jumps: PairEffects, n_outputs: int) -> None:
        """Count how far each draw's changes are from the draws' mean, and that mean's size."""
        by_draw = jumps.rise.reshape(len(jumps.rise), -1, n_outputs)
        centre, count = by_draw.mean(axis=1, keepdims=True), by_draw.shape[1]
        sizes = np.tensordot(jumps.pairs.weights, np.abs(by_draw - centre), axes=1)
        own = np.tensordot(jumps.pairs.weights, np.abs(centre), axes=1)
        self._noise = self._noise + np.vstack([own, sizes * np.sqrt(count / (count - 1))])

    @property
    def noise(self) -> tuple[Floats, Floats]:
        """The means of `add_noise`, with shapes (1, n_outputs) and (n_draws, n_outputs)."""
        means = self._noise / self._per_jump.mass
        return means[:1], means[1:]

    def _named(self, per_unit: Floats, per_jump: Floats) -> dict[str, Floats]:
        parts = [*np.hsplit(per_unit, 2), *np.hsplit(per_jump, 3)]
        columns = dict(zip(ESTIMATES, parts, strict=True))
        if not self.unit:
            for name in ("apc", "apc_absolute", "impact"):
                columns[name] = np.full_like(columns[name], np.nan)
        return columns

    def values(self) -> dict[str, Floats]:
        """Return each of `ESTIMATES`, with shape (1, width)."""
        columns = self._named(self._per_unit.ratio, self._per_jump.ratio)
        if self._ends is not None and self._axis.kind != "unordered":
            # Per unit means per unit of increase, also when the transition runs downwards.
            columns["apc"] = columns["apc"] * np.sign(np.diff(self._axis.positions(self._ends)))
        return columns | {"impact_rms": np.sqrt(columns["impact_rms"])}

    def variances(self) -> dict[str, Floats]:
        """Return the sampling variances of `values`; that of ``impact_rms`` is of its square."""
        return self._named(self._per_unit.variance, self._per_jump.variance)

    @property
    def unit(self) -> str:
        """What the signed and per-unit columns mean; nothing where there are none."""
        axis, levels = self._axis, self._axis.distribution.positions
        if self._ends is not None:
            return " → ".join(map(str, axis.labels(self._ends)))
        if axis.kind == "unordered" and len(levels) == 2:
            return " → ".join(map(str, axis.labels_at(levels[by_label(axis)])))
        return {"number": "per unit", "date": "per day", "ordered": "per level"}.get(axis.kind, "")

    def overlap(self, job: Job, rows: Ints) -> float:
        """Compare the mean jump from ``rows`` with that to any row, whatever its other inputs."""
        positions, weights = positions_of(job, self._axis), job.sample.weights
        present = np.isfinite(positions)
        values, which = np.unique(positions[present], return_inverse=True)
        if self._ends is not None or len(values) < 2 or not self._per_jump.mass.any():
            return np.nan
        is_start = np.isin(np.arange(len(weights)), rows)
        every, own = (np.bincount(which, w[present]) for w in (weights, weights * is_start))
        every, own = every / every.sum(), own / own.sum()
        if self._axis.kind == "unordered":
            regardless = 1 - own @ every
        else:
            below, own_below = np.cumsum(every)[:-1], np.cumsum(own)[:-1]
            regardless = np.diff(values) @ (below * (1 - own_below) + own_below * (1 - below))
        return float((self._per_unit.mass / self._per_jump.mass).item() / regardless)


class Contrasts:
    """The mean change between each two of an input's most frequent levels."""

    def __init__(self, axis: Axis, width: int) -> None:
        held, order = axis.distribution.positions, by_label(axis)
        is_shown = np.isin(held[order], most_frequent(axis.distribution, MAX_LEVELS))
        self._labels = axis.labels_at(held[order][is_shown])
        self._places = (np.arange(len(held)) if axis.kind == "unordered" else held)[is_shown]
        self._tally, self._total = PairSums(None, len(self._labels) ** 2, width), 0.0

    def add(self, jumps: PairEffects) -> None:
        """Count a batch of jumps."""
        low, high = (pd.Index(self._places).get_indexer(end) for end in (jumps.low, jumps.high))
        slots = np.maximum(low * len(self._labels) + high, 0)
        counts = (low >= 0) & (high > low)
        self._tally.add(jumps.pairs, jumps.rise, np.ones(len(slots)), (slots, slots + counts))
        self._total += jumps.pairs.weights.sum()

    def table(self, job: Job, name: str) -> pd.DataFrame:
        """Return a row for each two levels."""
        low, high = np.triu_indices(len(self._labels), 1)
        slots = low * len(self._labels) + high
        keys = {
            "variable": [name] * len(slots),
            "start": self._labels[low],
            "end": self._labels[high],
        }
        weights = self._tally.mass[slots] / (self._total or 1)
        table = job.table(keys, {"contrast": self._tally.ratio[slots], "weight": weights})
        return table.astype({"start": object, "end": object})
