"""Summing the effects of one input's pairs into its APC estimates, and its contrasts."""

from operator import itemgetter

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.data.arrays import Floats, Ints
from explainers.data.axes import MAX_LEVELS, Axis
from explainers.data.grids import most_frequent
from explainers.data.sample import Clusters
from explainers.stats.pair_sums import PairSums
from explainers.stats.uncertainty import Estimate
from explainers.strategies.apc.pairs import PairEffects, by_label, positions_of
from explainers.strategies.apc.transitions import Transition

ESTIMATES = ("apc", "apc_absolute", "impact", "impact_absolute", "impact_rms")


class Estimates:
    """The comparisons of one input in one group of rows, for the model or for its draws.

    The pairs are neighbors, or those of a ``transition``. `PairSums` has the other arguments.
    """

    def __init__(
        self, axis: Axis, transition: Transition | None, clusters: Clusters | None, width: int
    ) -> None:
        self.axis, self.transition = axis, transition
        self._per_unit = PairSums(clusters, 1, 2 * width)
        self._per_pair = PairSums(clusters, 1, 3 * width)
        self._noise: Floats = np.zeros((1, 1))

    def add(self, effects: PairEffects) -> None:
        """Add a batch of pairs to the sums."""
        lengths = effects.high - effects.low
        lengths = np.sign(lengths) if self.axis.kind == "unordered" else lengths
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

    def estimates(self, doubt: float = 0) -> dict[str, Estimate]:
        """Return each of `ESTIMATES`, with shape (1, width); only the first four have errors.

        These include the bias that may come if the pairs' lengths are off by the share ``doubt``.
        """
        # To change the mean length by some share, the pairs' weights must change by twice that.
        sums = self._per_unit.widened(2 * doubt), self._per_pair.widened(2 * doubt)
        width = sums[0].value.shape[1] // 2
        parts = [
            whole.map(itemgetter((slice(None), slice(start, start + width))))
            for whole in sums
            for start in range(0, whole.value.shape[1], width)
        ]
        named = dict(zip(ESTIMATES, parts, strict=True))
        if not self.unit:
            named |= {
                n: named[n].map(lambda x: x * np.nan) for n in ("apc", "apc_absolute", "impact")
            }
        if self.transition is not None and self.transition.length < 0:
            # Per unit means per unit of increase, also when the transition runs downwards.
            named["apc"] = named["apc"].map(np.negative)
        return named | {"impact_rms": Estimate(np.sqrt(named["impact_rms"].value))}

    @property
    def unit(self) -> str:
        """The unit of the signed and per-unit columns; empty if the input has no such columns."""
        axis, levels = self.axis, self.axis.distribution.positions
        if self.transition is not None:
            return self.transition.unit
        if axis.kind == "unordered" and len(levels) == 2:
            return " → ".join(map(str, axis.labels_at(levels[by_label(axis)])))
        return {"number": "per unit", "date": "per day", "ordered": "per level"}.get(axis.kind, "")

    def overlap(self, job: Job, rows: Ints) -> float:
        """Divide the input's mean distance within pairs by that from ``rows`` to a random row."""
        positions, weights = positions_of(job, self.axis), job.sample.weights
        present = np.isfinite(positions)
        values, codes = np.unique(positions[present], return_inverse=True)
        if self.transition is not None or len(values) < 2 or not self._per_pair.mass.any():
            return np.nan
        is_start = np.isin(np.arange(len(weights)), rows)
        overall, starts = (np.bincount(codes, w[present]) for w in (weights, weights * is_start))
        overall, starts = overall / overall.sum(), starts / starts.sum()
        if self.axis.kind == "unordered":
            at_random = 1 - starts @ overall
        else:
            below, starts_below = np.cumsum(overall)[:-1], np.cumsum(starts)[:-1]
            at_random = np.diff(values) @ (below * (1 - starts_below) + starts_below * (1 - below))
        return float((self._per_unit.mass / self._per_pair.mass).item() / at_random)


class Contrasts:
    """The mean change between every two of an input's most frequent levels."""

    def __init__(self, axis: Axis, clusters: Clusters | None, width: int) -> None:
        levels, order = axis.distribution.positions, by_label(axis)
        is_shown = np.isin(levels[order], most_frequent(axis.distribution, MAX_LEVELS))
        self._labels = axis.labels_at(levels[order][is_shown])
        self._places = (np.arange(len(levels)) if axis.kind == "unordered" else levels)[is_shown]
        self._low, self._high = np.triu_indices(len(self._labels), 1)
        self._slots = np.zeros((len(self._labels) + 1,) * 2, dtype=np.intp)
        self._slots[self._low, self._high] = np.arange(len(self._low))
        self.sums, self._total = PairSums(clusters, len(self._low), width), 0.0
        commonest = axis.distribution.shares[order][is_shown].argmax() if len(levels) else 0
        #: The contrasts with the most frequent level. If they are zero, then so are all.
        self.basis = (self._low == commonest) | (self._high == commonest)

    def add(self, effects: PairEffects) -> None:
        """Add a batch of pairs to the sums."""
        low, high = (pd.Index(self._places).get_indexer(end) for end in (effects.low, effects.high))
        slots, counts = self._slots[low, high], (low >= 0) & (high > low)
        self.sums.add(effects.pairs, effects.change, np.ones(len(slots)), (slots, slots + counts))
        self._total += effects.pairs.weights.sum()

    def table(self, job: Job, name: str, estimate: Estimate, level: float) -> pd.DataFrame:
        """Return a row for every two levels."""
        keys = {
            "variable": [name] * len(self._low),
            "start": self._labels[self._low],
            "end": self._labels[self._high],
        }
        numbers = {"contrast": estimate.value, "weight": self.sums.mass / (self._total or 1)}
        table = job.table(keys, numbers | estimate.interval(level))
        return table.astype({"start": object, "end": object})
