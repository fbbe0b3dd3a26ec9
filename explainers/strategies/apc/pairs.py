"""Pairs of similar rows, and how the prediction changes between their values of one input."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import PositiveInt, model_validator

from explainers.core.intervals import IntervalStrategy, Sources
from explainers.core.job import NEIGHBOR_ROWS, Job
from explainers.data.arrays import Floats, Ints, slices
from explainers.data.axes import Axis
from explainers.data.cells import sorted_positions
from explainers.data.names import listing
from explainers.data.random_streams import sample_rows
from explainers.data.sample import Clusters
from explainers.engines import Assignment, progress
from explainers.stats.neighbors import Pairs, mahalanobis_pairs
from explainers.stats.sampler import Request
from explainers.stats.uncertainty import N_CLUSTERS, Estimate
from explainers.strategies.apc.missingness import input_of
from explainers.strategies.profiles.few_rows import FEW_ROWS_NOTE, are_few

MAX_ALL_PAIRS_ROWS = 10_000
MAX_NEAREST_ROWS = 50_000
#: This many pairs per input are enough to estimate the spread over the model's draws.
_PAIRS_FOR_DRAWS = 40_000
_CELLS_AT_ONCE = 2**19
_CLUSTER_CELLS = 2**23
COARSER = "Use fewer grid_points, variables or groups."

PairSumsSize: TypeAlias = tuple[Clusters | None, int]


class PairEffects(NamedTuple):
    """Pairs, with the lower and the higher of their two values as positions on the input's axis."""

    pairs: Pairs
    low: Floats
    high: Floats
    change: Floats  #: (n_pairs, n_outputs) the prediction at ``high`` minus that at ``low``

    def within(self, rows: Ints, n_rows: int) -> "PairEffects":
        """Keep the pairs that start from one of ``rows``."""
        if len(rows) == n_rows:
            return self
        chosen = np.isin(self.pairs.starts, rows)
        return PairEffects(self.pairs.take(chosen), *(values[chosen] for values in self[1:]))


def positions_of(job: Job, axis: Axis) -> Floats:
    """Return the sampled rows' positions on an axis; unordered levels are ranked by label."""
    positions = axis.positions(job.sample.frame)
    if axis.kind != "unordered":
        return positions
    levels = axis.distribution.positions
    ranks = np.append(np.argsort(by_label(axis)), np.nan)
    return np.asarray(ranks[np.searchsorted(levels, positions)])


def having(job: Job, axis: Axis, rows: Ints) -> Ints:
    """Keep those of the rows that have a value on an axis, if any do: only they start pairs."""
    if not axis.distribution.missing_share:
        return rows
    kept = rows[np.isfinite(axis.positions(job.sample.frame)[rows])]
    return kept if len(kept) else rows


def by_label(axis: Axis) -> Ints:
    """Order an axis's levels: unordered ones by their labels, and ordered ones as they are."""
    labels = axis.labels_at(axis.distribution.positions)
    if axis.kind == "unordered":
        return np.array(sorted_positions(labels.tolist()), dtype=int)
    return np.arange(len(labels))


def pair_sums_sizes(job: Job, draws: Job | None, n_groups: int, n_slots: int) -> list[PairSumsSize]:
    """Return the clusters and width of a `PairSums` for the model, and of one for any draws."""
    # Putting several rows in a cluster does not bias the standard error, and bounds the memory.
    affordable = _CLUSTER_CELLS // max(1, n_groups * n_slots * job.engine.n_outputs)
    most = min(max(N_CLUSTERS, min(2 * len(job.sample), 4096 // n_groups)), max(32, affordable))
    clusters = job.sample.clusters(2 ** int(np.log2(most)))
    sizes: list[PairSumsSize] = [(clusters, job.engine.n_outputs)]
    return [*sizes, (None, draws.engine.n_outputs)] if draws else sizes


class PairStrategy(IntervalStrategy):
    """A method that predicts each row with its own value of an input, and with a neighbor's.

    Parameters
    ----------
    neighbors : {"forest", "mahalanobis"}
        How similar rows are paired. "forest" pairs rows that agree in what the other inputs
        predict of this one. "mahalanobis" takes all pairs of at most 10,000 rows, with Gelman and
        Pardoe's weights ``1 / (1 + d**2)``.
    normalize : bool
        With "mahalanobis": scale each row's weights to sum to one, leaving out the row itself.
    n_neighbors : int, optional
        With "mahalanobis": keep only this many nearest neighbors, which allows 50,000 rows.
    intervals : bool, "rows", "fit" or "both"
        What the intervals cover: the drawing of the rows, the model's fit (from its draws, with
        the rows held fixed), or both. True is both where there are draws; False uses no draws.
    """

    splits_groups: ClassVar[bool] = True

    neighbors: Literal["forest", "mahalanobis"] = "forest"
    normalize: bool = False
    n_neighbors: PositiveInt | None = None
    intervals: bool | Sources = True
    n_rows: PositiveInt | None = NEIGHBOR_ROWS

    @model_validator(mode="after")
    def _check_neighbors(self) -> Self:
        if self.neighbors == "forest" and (self.normalize or self.n_neighbors):
            raise ValueError("normalize and n_neighbors need neighbors='mahalanobis'.")
        return self

    def request(self, cheap_rows: int, n_total: int) -> Request:
        return Request(self.n_rows, as_counts=True, keeps_neighbors=True)

    def _draws(self, job: Job) -> Job | None:
        draws = self._draws_for(job, self.intervals)
        self._note_coverage(job, rows=self.intervals != "fit", fit=draws is not None)
        return draws

    def _covered(self, job: Job, estimate: Estimate, drawn: Floats | None, rows: Ints) -> Estimate:
        """Give an estimate over the pairs of some rows the replicates that are asked for."""
        if self.intervals != "fit" and are_few(
            job.sample.weights[rows], job.sample.draw.counts[rows]
        ):
            job.notes.append(FEW_ROWS_NOTE)
            estimate = replace(estimate, deviations=estimate.map(lambda x: x * np.nan).deviations)
        # The error of drawing a sample remains with the rows held fixed, and pairs mix the two.
        holds_rows = self.intervals == "fit" and not job.sample.is_random
        estimate = Estimate(estimate.value) if holds_rows else estimate
        return estimate.with_draws(drawn, job.model.degrees_of_freedom)

    def _note_poor(self, job: Job, names: Iterable[str]) -> None:
        if poor := list(dict.fromkeys(names)):
            job.notes.append(
                f"Rows are poorly matched for {listing(poor, 6)}: the other inputs still predict "
                "how paired rows differ, so the estimates may be biased. More rows may help."
            )

    def _pairs(self, job: Job, axes: Sequence[Axis]) -> Iterator[tuple[int, Pairs]]:
        """Yield batches of pairs, each with the number of its axis."""
        weights, n_rows = job.sample.weights, len(job.sample)
        if not axes:
            return
        if self.neighbors == "forest":
            # One input at a time: threads only slow down the many small steps of a fit.
            for number, axis in enumerate(axes):
                present = np.isfinite(axis.positions(job.sample.frame))
                rng = job.rng("pairs", axis.name)
                yield number, job.forests.grow(input_of(axis)).pairs(job.sample, present, rng)
            return
        limit = MAX_NEAREST_ROWS if self.n_neighbors else MAX_ALL_PAIRS_ROWS
        if n_rows > limit:
            raise ValueError(
                f"neighbors='mahalanobis' uses all pairs, so its limit is {limit:,} rows, "
                f"not {n_rows:,}. Lower n_rows, or use neighbors='forest'."
            )
        for number, axis in enumerate(axes):
            others = job.features.matrix[:, job.features.other_than(axis)]
            present = np.isfinite(axis.positions(job.sample.frame))
            batches = mahalanobis_pairs(others, weights, present, self.normalize, self.n_neighbors)
            yield from ((number, pairs) for pairs in batches)

    def _pair_effects(
        self, job: Job, draws: Job | None, axes: Sequence[Axis]
    ) -> Iterator[tuple[str, bool, PairEffects]]:
        """Yield batches as (the input's name, whether they are for the draws, the effects)."""
        with progress.part(0):
            plain = _Predictions(job, axes)
            drawn = None if draws is None else _Predictions(draws, axes)
        left, n_draws = len(axes) * len(job.sample), 0 if draws is None else len(job.model.draws)
        for batch in _batched(self._pairs(job, axes), _CELLS_AT_ONCE // job.engine.n_outputs):
            # Pairs come in order of their axis, and of their starting row.
            later = (len(axes) - batch[-1][0]) * len(job.sample) - batch[-1][1].starts[-1] - 1
            with progress.part(1 - later / max(left, 1)):
                with progress.part(1 / (1 + (drawn is not None) * max(n_draws, 1))):
                    yield from ((name, False, effects) for name, effects in plain.effects(batch))
                if drawn is not None:
                    subsampled = [(n, _subsampled(job, axes[n], pairs)) for n, pairs in batch]
                    size = 4 * _CELLS_AT_ONCE // drawn.width
                    for part in progress.each(_batched(subsampled, size)):
                        yield from ((name, True, effects) for name, effects in drawn.effects(part))
            left = later


class _Predictions:
    """Computes the effects of pairs with one engine."""

    def __init__(self, job: Job, axes: Sequence[Axis]) -> None:
        self._job, self._axes, self.width = job, axes, job.engine.n_outputs
        self._unaltered = job.engine.predict()
        self._positions = [positions_of(job, axis) for axis in axes]

    def effects(self, batch: Sequence[tuple[int, Pairs]]) -> Iterator[tuple[str, PairEffects]]:
        ends = [(self._positions[n][p.starts], self._positions[n][p.partners]) for n, p in batch]
        frame, moved = self._job.sample.frame, [np.flatnonzero(a != b) for a, b in ends]
        assignments = [
            Assignment(pairs.starts[kept], frame[self._axes[n].column_names], pairs.partners[kept])
            for (n, pairs), kept in zip(batch, moved, strict=True)
        ]
        answers = self._job.engine.assign(assignments)
        for (n, pairs), (start, end), kept, answer in zip(batch, ends, moved, answers, strict=True):
            answer -= self._unaltered[pairs.starts[kept]]
            answer *= np.sign(end - start)[kept, None]
            change = np.zeros((len(start), self.width))
            change[kept] = answer
            low, high = np.minimum(start, end), np.maximum(start, end)
            yield self._axes[n].name, PairEffects(pairs, low, high, change)


def _batched(batches: Iterable[tuple[int, Pairs]], size: int) -> Iterator[list[tuple[int, Pairs]]]:
    """Regroup pairs into batches of about ``size``, so that each model call gets many rows."""
    pending: list[tuple[int, Pairs]] = []
    for number, pairs in batches:
        for part in slices(len(pairs.starts), size):
            if pending and sum(len(p.starts) for _, p in pending) + part.stop - part.start > size:
                yield pending
                pending = []
            pending.append((number, pairs.take(part)))
    if pending:
        yield pending


def _subsampled(job: Job, axis: Axis, pairs: Pairs) -> Pairs:
    """Subsample a batch of pairs, for the draws."""
    share = len(np.unique(pairs.starts)) / len(job.sample)
    rng = job.rng("thinning", axis.name, pairs.starts[0])
    chosen, weights = sample_rows(pairs.weights, int(np.ceil(_PAIRS_FOR_DRAWS * share)), rng)
    return Pairs(pairs.starts[chosen], pairs.partners[chosen], weights)
