"""Summing the effects of one input's pairs into its APC estimates, and its contrasts."""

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

    ``ends`` holds the two values of a fixed transition. `PairSums` has ``clusters`` and ``width``.
    """

    def __init__(
        self, axis: Axis, ends: pd.DataFrame | None, clusters: Clusters | None, width: int
    ) -> None:
        self._axis, self._ends = axis, ends
        self._per_unit = PairSums(clusters, 1, 2 * width)
        self._per_pair = PairSums(clusters, 1, 3 * width)
        self._noise: Floats = np.zeros((1, 1))

    def add(self, effects: PairEffects) -> None:
        """Add a batch of pairs to the sums."""
        lengths = effects.high - effects.low
        lengths = np.sign(lengths) if self._axis.kind == "unordered" else lengths
        both = np.hstack([effects.change, np.abs(effects.change)])
        self._per_unit.add(effects.pairs, both, lengths)
        self._per_pair.add(effects.pairs, np.hstack([both, effects.change**2]), np.ones(len(both)))

    def add_noise(self, effects: PairEffects, n_outputs: int) -> None:
        """Sum the absolute mean change over the draws, and each draw's distance from it."""
        by_draw = effects.change.reshape(len(effects.change), -1, n_outputs)
        centre, count = by_draw.mean(axis=1, keepdims=True), by_draw.shape[1]
        errors = np.tensordot(effects.pairs.weights, np.abs(by_draw - centre), axes=1)
        mean_size = np.tensordot(effects.pairs.weights, np.abs(centre), axes=1)
        self._noise = self._noise + np.vstack([mean_size, errors * np.sqrt(count / (count - 1))])

    @property
    def noise(self) -> tuple[Floats, Floats]:
        """The means of `add_noise`, with shapes (1, n_outputs) and (n_draws, n_outputs)."""
        means = self._noise / self._per_pair.mass
        return means[:1], means[1:]

    def _named(self, per_unit: Floats, per_pair: Floats) -> dict[str, Floats]:
        parts = [*np.hsplit(per_unit, 2), *np.hsplit(per_pair, 3)]
        columns = dict(zip(ESTIMATES, parts, strict=True))
        if not self.unit:
            for name in ("apc", "apc_absolute", "impact"):
                columns[name] = np.full_like(columns[name], np.nan)
        return columns

    def values(self) -> dict[str, Floats]:
        """Return each of `ESTIMATES`, with shape (1, width)."""
        columns = self._named(self._per_unit.ratio, self._per_pair.ratio)
        if self._ends is not None and self._axis.kind != "unordered":
            # Per unit means per unit of increase, also when the transition runs downwards.
            columns["apc"] = columns["apc"] * np.sign(np.diff(self._axis.positions(self._ends)))
        return columns | {"impact_rms": np.sqrt(columns["impact_rms"])}

    def variances(self) -> dict[str, Floats]:
        """Return the sampling variances of `values`; that of ``impact_rms`` is of its square."""
        return self._named(self._per_unit.variance, self._per_pair.variance)

    @property
    def unit(self) -> str:
        """The unit of the signed and per-unit columns; empty if the input has no such columns."""
        axis, levels = self._axis, self._axis.distribution.positions
        if self._ends is not None:
            return " → ".join(map(str, axis.labels(self._ends)))
        if axis.kind == "unordered" and len(levels) == 2:
            return " → ".join(map(str, axis.labels_at(levels[by_label(axis)])))
        return {"number": "per unit", "date": "per day", "ordered": "per level"}.get(axis.kind, "")

    def overlap(self, job: Job, rows: Ints) -> float:
        """Divide the input's mean distance within pairs by that from ``rows`` to a random row."""
        positions, weights = positions_of(job, self._axis), job.sample.weights
        present = np.isfinite(positions)
        values, codes = np.unique(positions[present], return_inverse=True)
        if self._ends is not None or len(values) < 2 or not self._per_pair.mass.any():
            return np.nan
        is_start = np.isin(np.arange(len(weights)), rows)
        overall, starts = (np.bincount(codes, w[present]) for w in (weights, weights * is_start))
        overall, starts = overall / overall.sum(), starts / starts.sum()
        if self._axis.kind == "unordered":
            at_random = 1 - starts @ overall
        else:
            below, starts_below = np.cumsum(overall)[:-1], np.cumsum(starts)[:-1]
            at_random = np.diff(values) @ (below * (1 - starts_below) + starts_below * (1 - below))
        return float((self._per_unit.mass / self._per_pair.mass).item() / at_random)


class Contrasts:
    """The mean change between every two of an input's most frequent levels."""

    def __init__(self, axis: Axis, width: int) -> None:
        levels, order = axis.distribution.positions, by_label(axis)
        is_shown = np.isin(levels[order], most_frequent(axis.distribution, MAX_LEVELS))
        self._labels = axis.labels_at(levels[order][is_shown])
        self._places = (np.arange(len(levels)) if axis.kind == "unordered" else levels)[is_shown]
        self._sums, self._total = PairSums(None, len(self._labels) ** 2, width), 0.0

    def add(self, effects: PairEffects) -> None:
        """Add a batch of pairs to the sums."""
        low, high = (pd.Index(self._places).get_indexer(end) for end in (effects.low, effects.high))
        slots = np.maximum(low * len(self._labels) + high, 0)
        counts = (low >= 0) & (high > low)
        self._sums.add(effects.pairs, effects.change, np.ones(len(slots)), (slots, slots + counts))
        self._total += effects.pairs.weights.sum()

    def table(self, job: Job, name: str) -> pd.DataFrame:
        """Return a row for every two levels."""
        low, high = np.triu_indices(len(self._labels), 1)
        slots = low * len(self._labels) + high
        keys = {
            "variable": [name] * len(slots),
            "start": self._labels[low],
            "end": self._labels[high],
        }
        weights = self._sums.mass[slots] / (self._total or 1)
        table = job.table(keys, {"contrast": self._sums.ratio[slots], "weight": weights})
        return table.astype({"start": object, "end": object})
