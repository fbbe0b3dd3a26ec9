"""PairEffects of one input between similar rows, and what they do to the prediction."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from explainers.core.job import Job
from explainers.core.strategy import Strategy
from explainers.data.arrays import Floats, Ints, slices
from explainers.data.axes import Axis
from explainers.data.cells import sorted_positions
from explainers.data.random_streams import sample_rows
from explainers.data.sample import Clusters
from explainers.engines import Assignment, parallel, progress
from explainers.stats.neighbors import Pairs, mahalanobis_pairs
from explainers.stats.sampler import Request
from explainers.strategies.profiles.base import half_width

MAX_ALL_PAIRS_ROWS = 10_000
MAX_NEAREST_ROWS = 50_000
#: The spread over draws needs no more pairs than this for each input.
_PAIRS_FOR_DRAWS = 40_000
_CELLS_AT_ONCE = 2**19
_CLUSTER_CELLS = 2**23
_COARSER = "Use fewer grid_points, variables or groups."

PairSumsSize: TypeAlias = tuple[Clusters | None, int]


class PairEffects(NamedTuple):
    """Pairs, each turned to run from the lower position to the higher."""

    pairs: Pairs
    low: Floats
    high: Floats
    rise: Floats  #: (n_pairs, n_outputs) the prediction at ``high`` less that at ``low``

    def within(self, rows: Ints, n_rows: int) -> "PairEffects":
        """Keep the jumps that start from some rows."""
        if len(rows) == n_rows:
            return self
        chosen = np.isin(self.pairs.starts, rows)
        return PairEffects(
            self.pairs.take(chosen), self.low[chosen], self.high[chosen], self.rise[chosen]
        )


def positions_of(job: Job, axis: Axis) -> Floats:
    """Place the sampled rows on an axis; unordered levels go by label, whatever their dtype."""
    positions = axis.positions(job.sample.frame)
    if axis.kind != "unordered":
        return positions
    held = axis.distribution.positions
    ranks = np.append(np.argsort(by_label(axis)), np.nan)
    return np.asarray(ranks[np.searchsorted(held, positions)])


def by_label(axis: Axis) -> Ints:
    """Order an axis's levels: unordered ones by their labels, and ordered ones as they are."""
    labels = axis.labels_at(axis.distribution.positions)
    if axis.kind == "unordered":
        return np.array(sorted_positions(labels.tolist()), dtype=int)
    return np.arange(len(labels))


def pair_sums_sizes(job: Job, draws: Job | None, n_groups: int, n_slots: int) -> list[PairSumsSize]:
    """Return the clusters and width of a `PairSums` for the model, and of one for any draws."""
    job.require_room(8 * n_groups * n_slots, "The errors of these comparisons", _COARSER)
    # Rows can share clusters without harm to the error, which keeps the memory bounded.
    affordable = _CLUSTER_CELLS // max(1, n_groups * n_slots * job.engine.n_outputs)
    n_clusters = min(len(job.sample), max(256, 4096 // n_groups), max(32, affordable))
    sizes: list[PairSumsSize] = [(job.sample.clusters(n_clusters), job.engine.n_outputs)]
    return [*sizes, (None, draws.engine.n_outputs)] if draws else sizes


class PairStrategy(Strategy):
    """A method that predicts each row with its own value of an input, and with a neighbor's.

    Parameters
    ----------
    neighbors : {"forest", "mahalanobis"}
        How similar rows are paired. "forest" pairs rows that share a leaf in a forest which
        predicts the input from the others. "mahalanobis" takes all pairs of at most 10,000 rows,
        with Gelman and Pardoe's weights ``1 / (1 + d**2)``.
    normalize : bool
        With "mahalanobis": scale each row's weights to sum to one, leaving out the row itself.
    n_neighbors : int, optional
        With "mahalanobis": keep only this many nearest neighbors, which allows 50,000 rows.
    groups : str, optional
        A column of the data: estimate within each of its levels, or of its quartiles.
    level : float
        The confidence level of the intervals.
    intervals : bool
        Whether the intervals add the spread over the model's draws to the sampling error.
    """

    neighbors: Literal["forest", "mahalanobis"] = "forest"
    normalize: bool = False
    n_neighbors: PositiveInt | None = None
    groups: Hashable | None = None
    level: float = Field(default=0.95, gt=0, lt=1)
    intervals: bool = True
    n_rows: PositiveInt | None = 2000

    @model_validator(mode="after")
    def _check_neighbors(self) -> Self:
        if self.neighbors == "forest" and (self.normalize or self.n_neighbors):
            raise ValueError("normalize and n_neighbors need neighbors='mahalanobis'.")
        return self

    def request(self, cheap_rows: int, n_total: int) -> Request:
        return Request(self.n_rows, as_counts=True, groups=self.groups, keeps_neighbors=True)

    def _draws(self, job: Job) -> Job | None:
        draws = job.draws if self.intervals else None
        if draws is None:
            job.notes.append("Intervals show sampling error only, not the model's uncertainty.")
        return draws

    def _interval(
        self, job: Job, estimate: Floats, variance: Floats, drawn: Floats | None
    ) -> dict[str, Floats]:
        error = np.sqrt(variance + (0 if drawn is None else np.square(job.spread(drawn))))
        reach = half_width(self.level) * error
        return {"std_error": error, "lower": estimate - reach, "upper": estimate + reach}

    def _pairs(self, job: Job, axes: Sequence[Axis]) -> Iterator[tuple[int, Pairs]]:
        """Yield batches of pairs, each with the number of its axis."""
        weights, n_rows = job.sample.weights, len(job.sample)
        if not axes:
            return
        if self.neighbors == "forest":
            forests = job.forests

            def paired(axis: Axis) -> Pairs:
                present = np.isfinite(axis.positions(job.sample.frame))
                return forests.grow(axis).pairs(job.sample, present, job.rng("pairs", axis.name))

            # A few at a time, so that the pairs of a long sample are never all held.
            for first in range(0, len(axes), 16):
                yield from enumerate(parallel.on_threads(paired, axes[first : first + 16]), first)
            return
        limit = MAX_NEAREST_ROWS if self.n_neighbors else MAX_ALL_PAIRS_ROWS
        if n_rows > limit:
            raise ValueError(
                f"neighbors='mahalanobis' weighs all pairs, so its limit is {limit:,} rows, "
                f"not {n_rows:,}. Lower n_rows, or use neighbors='forest'."
            )
        for number, axis in enumerate(axes):
            others = job.features.matrix[:, job.features.besides(axis)]
            present = np.isfinite(axis.positions(job.sample.frame))
            for pairs in mahalanobis_pairs(
                others, weights, present, self.normalize, self.n_neighbors
            ):
                yield number, pairs

    def _jumps(
        self, job: Job, draws: Job | None, axes: Sequence[Axis]
    ) -> Iterator[tuple[str, bool, PairEffects]]:
        """Yield batches of jumps: the input's name, whether they are the draws', and them."""
        with progress.part(0):
            plain = _Predictions(job, axes)
            drawn = None if draws is None else _Predictions(draws, axes)
        left, n_draws = len(axes) * len(job.sample), 0 if draws is None else len(job.model.draws)
        for batch in _gathered(self._pairs(job, axes), _CELLS_AT_ONCE // job.engine.n_outputs):
            # Pairs come in order of their axis, and of their starting row.
            later = (len(axes) - batch[-1][0]) * len(job.sample) - batch[-1][1].starts[-1] - 1
            with progress.part(1 - later / max(left, 1)):
                with progress.part(1 / (1 + (drawn is not None) * max(n_draws, 1))):
                    yield from ((name, False, jumps) for name, jumps in plain.jumps(batch))
                if drawn is not None:
                    thinned = [(n, _thinned(job, axes[n], pairs)) for n, pairs in batch]
                    for part in progress.each(
                        _gathered(thinned, 4 * _CELLS_AT_ONCE // drawn.width)
                    ):
                        yield from ((name, True, jumps) for name, jumps in drawn.jumps(part))
            left = later


class _Predictions:
    """Turns pairs into jumps for one engine."""

    def __init__(self, job: Job, axes: Sequence[Axis]) -> None:
        self._job, self._axes, self.width = job, axes, job.engine.n_outputs
        self._unaltered = job.engine.predict()
        self._positions = [positions_of(job, axis) for axis in axes]

    def jumps(self, batch: Sequence[tuple[int, Pairs]]) -> Iterator[tuple[str, PairEffects]]:
        ends = [(self._positions[n][p.starts], self._positions[n][p.partners]) for n, p in batch]
        frame, moved = self._job.sample.frame, [np.flatnonzero(a != b) for a, b in ends]
        assignments = [
            Assignment(pairs.starts[own], frame[self._axes[n].column_names], pairs.partners[own])
            for (n, pairs), own in zip(batch, moved, strict=True)
        ]
        answers = self._job.engine.assign(assignments)
        for (number, pairs), (start, end), own, answer in zip(
            batch, ends, moved, answers, strict=True
        ):
            answer -= self._unaltered[pairs.starts[own]]
            answer *= np.sign(end - start)[own, None]
            rise = np.zeros((len(start), self.width))
            rise[own] = answer
            low, high = np.minimum(start, end), np.maximum(start, end)
            yield self._axes[number].name, PairEffects(pairs, low, high, rise)


def _gathered(batches: Iterable[tuple[int, Pairs]], most: int) -> Iterator[list[tuple[int, Pairs]]]:
    """Regroup pairs into lists of about ``most``, so that the model is called on long stacks."""
    waiting: list[tuple[int, Pairs]] = []
    for number, pairs in batches:
        for some in slices(len(pairs.starts), most):
            if waiting and sum(len(p.starts) for _, p in waiting) + some.stop - some.start > most:
                yield waiting
                waiting = []
            waiting.append((number, pairs.take(some)))
    if waiting:
        yield waiting


def _thinned(job: Job, axis: Axis, pairs: Pairs) -> Pairs:
    share = len(np.unique(pairs.starts)) / len(job.sample)
    rng = job.rng("thinning", axis.name, pairs.starts[0])
    chosen, weights = sample_rows(pairs.weights, int(np.ceil(_PAIRS_FOR_DRAWS * share)), rng)
    return Pairs(pairs.starts[chosen], pairs.partners[chosen], weights)
