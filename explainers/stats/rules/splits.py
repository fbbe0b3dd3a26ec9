"""The best way to split some rows on each input, under any score of the rows on one side."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.stats.rules.conditions import Condition
from explainers.stats.rules.halves import Half
from explainers.stats.rules.inputs import MISSING, RARE, BinnedInput

#: Takes sums over rows, laid out along the first axis as `row_terms` are, and returns a
#: chi-square statistic; minus infinity where those rows will not do.
SplitScorer: TypeAlias = Callable[[Floats], Floats]

MAX_LISTED_LEVELS = 15
#: Nearby thresholds give nearly the same split, so a number offers about this many distinct ones.
_DISTINCT_THRESHOLDS = 6
_BLOCK_CELLS = 1_000_000


class Split(NamedTuple):
    """The rows whose value of one input lies in some bins."""

    score: float
    cost: float  #: the score that chance would reach, given how many such splits there are
    input: int
    bins: Bools


def row_terms(half: Half, targets: Floats) -> Floats:
    """Return each row's weight, its squared weight, and its weighted targets."""
    return np.column_stack([half.weights, half.squares, half.weights[:, None] * targets])


def is_enough(sums: Floats, min_weight: float, min_rows: float) -> Bools:
    """Tell where sums of `row_terms` have that weight, and that effective number of rows."""
    return np.asarray((sums[0] >= min_weight) & (sums[0] ** 2 >= (min_rows - 1e-6) * sums[1]))


class Splitter:
    """Scans the histograms of all inputs at once."""

    def __init__(self, inputs: Sequence[BinnedInput]) -> None:
        self.inputs = inputs
        self._blocks = []
        for is_ordered in (True, False):
            at = [i for i, one in enumerate(inputs) if one.is_ordered == is_ordered]
            if at:
                codes = np.column_stack([inputs[i].codes for i in at])
                self._blocks.append((at, codes, max(inputs[i].n_bins for i in at), is_ordered))

    def splits(
        self, rows: Ints, terms: Floats, score: SplitScorer, with_intervals: bool = False
    ) -> list[Split]:
        """Return the best splits of each input, the best first; ``terms`` are those of ``rows``."""
        found, choice = [], 2 * np.log(max(len(self.inputs), 1))
        for at, codes, width, is_ordered in self._blocks:
            sums = _histograms(codes, rows, terms, width)
            scans = _runs(sums, score, with_intervals) if is_ordered else _subsets(sums, score)
            for scores, costs, bins in scans:
                found += [
                    Split(float(scores[j]), float(costs[j] + choice), at[j], bins[j])
                    for j in np.flatnonzero(np.isfinite(scores))
                ]
        return sorted(found, key=lambda split: split.cost - split.score)

    def inside(self, split: Split, rows: Ints) -> Bools:
        """Tell which of the rows lie in a split's bins."""
        return np.asarray(split.bins[self.inputs[split.input].codes[rows]])

    def conditions(
        self, split: Split, rows: Ints, terms: Floats, score: SplitScorer, slack: float
    ) -> list[Condition]:
        """Put a split in the user's values.

        A threshold is set among the rows, not the bins, at the roundest value whose score is
        within ``slack`` of the best.
        """
        one = self.inputs[split.input]
        if one.column.kind == "levels":
            return [one.among(split.bins)]
        positions = one.positions(rows)
        order = np.argsort(positions)[: np.count_nonzero(~np.isnan(positions))]
        inside = np.flatnonzero(self.inside(split, rows[order]))
        if len(inside) in (0, len(order)):
            return [Condition(one.name, "not in" if len(inside) else "in", (), not len(inside))]
        below = np.vstack([np.zeros(terms.shape[1]), np.cumsum(terms[order], axis=0)])
        extra = terms[np.isnan(positions)].sum(axis=0) * split.bins[MISSING]
        gaps = 1 + np.flatnonzero(positions[order[1:]] > positions[order[:-1]])
        ends, conditions = [inside[0], inside[-1] + 1], []
        for is_upper in (False, True):
            if ends[is_upper] in (0, len(order)):
                continue
            other = ends[not is_upper]
            cuts = gaps[gaps > other] if is_upper else gaps[gaps < other]
            sums = extra + (below[cuts] - below[other]) * (1 if is_upper else -1)
            first, last = cuts[_plateau(score(sums.T), slack)]
            ends[is_upper] = first if is_upper else last
            conditions.append(one.bound(split.bins, rows[order[[first - 1, last]]], is_upper))
        return conditions


def _plateau(scores: Floats, slack: float) -> list[int]:
    """Return the first and last position of the run of nearly best scores around the best."""
    best = int(scores.argmax())
    poor = np.flatnonzero(scores < scores[best] - slack)
    return [poor[poor < best].max(initial=-1) + 1, poor[poor > best].min(initial=len(scores)) - 1]


def _histograms(codes: Ints, rows: Ints, terms: Floats, width: int) -> Floats:
    """Sum the terms by bin, with shape (n_terms, n_inputs, width)."""
    from scipy.sparse import csc_array

    n_inputs = codes.shape[1]
    sums = np.zeros((n_inputs * width, terms.shape[1]))
    offsets = np.arange(n_inputs, dtype=np.int32) * np.int32(width)
    for part in slices(len(rows), _BLOCK_CELLS // n_inputs):
        cells = (codes[rows[part]] + offsets).ravel()
        starts = np.arange(0, len(cells) + 1, n_inputs, dtype=np.int32)
        shape = (len(sums), len(starts) - 1)
        sums += csc_array((np.ones(len(cells)), cells, starts), shape) @ terms[part]
    return np.ascontiguousarray(sums.T).reshape(-1, n_inputs, width)


@cache
def _run_ends(n_bins: int, is_interval: bool) -> tuple[Ints, Ints]:
    """Return the starts and stops of the runs of bins that reach no end, or of those that do."""
    starts, stops = np.triu_indices(n_bins + 1, 1)
    is_kept = ((starts > 0) & (stops < n_bins)) == is_interval
    # The empty run stands for "is missing".
    return np.append(starts[is_kept], 0), np.append(stops[is_kept], 0)


def _runs(
    sums: Floats, score: SplitScorer, with_intervals: bool
) -> Iterator[tuple[Floats, Floats, Bools]]:
    """Yield each ordered input's best threshold, and its best interval: score, cost and bins."""
    n_inputs, width = sums.shape[1:]
    missing, each, ranks = sums[..., :1], np.arange(n_inputs), np.arange(width - 1)
    below = np.concatenate([np.zeros_like(missing), np.cumsum(sums[..., 1:], axis=-1)], axis=-1)
    n_thresholds = np.count_nonzero(sums[0], axis=-1) - 1
    cost = 2 * np.log(np.clip(n_thresholds, 1, _DISTINCT_THRESHOLDS))
    gappy = np.flatnonzero(missing[0])
    for is_interval in (False, True)[: 1 + with_intervals]:
        starts, stops = _run_ends(width - 1, is_interval)
        inside = below.take(stops, axis=-1) - below.take(starts, axis=-1)
        # Whether a value is missing is one question, with no threshold to choose.
        costs = (cost[:, None] * (1 + is_interval) + is_interval) * (
            (stops - starts) % len(ranks) > 0
        )
        scores = score(inside)
        takes_missing = np.zeros(scores.shape, dtype=bool)
        if len(gappy):
            with_missing = score(inside[:, gappy] + missing[:, gappy])
            takes_missing[gappy] = with_missing > scores[gappy]
            scores[gappy] = np.maximum(with_missing, scores[gappy])
        best = (scores - costs).argmax(axis=1)
        in_run = (starts[best, None] <= ranks) & (ranks < stops[best, None])
        bins = np.column_stack([takes_missing[each, best], in_run])
        yield scores[each, best], costs[each, best], bins


def _subsets(sums: Floats, score: SplitScorer) -> Iterator[tuple[Floats, Floats, Bools]]:
    """Yield each unordered input's best set of levels: score, cost and bins.

    With levels sorted by their mean, the best set for one target is a run from either end.
    """
    total, each = sums.sum(axis=-1, keepdims=True), np.arange(sums.shape[1])
    centred = sums[2:] - sums[0] * total[2:] / total[0]
    if len(centred) > 1:
        main = np.linalg.svd(centred.transpose(1, 0, 2), full_matrices=False)[0][..., 0]
        centred = np.einsum("til,it->il", centred, main)[None]
    # One more row at the overall mean keeps the smallest levels from always sorting to the ends.
    means = centred[0] / (sums[0] + total[1] / total[0])
    is_named = sums[0] > 0
    is_named[:, RARE] = False
    keys = np.where(is_named, np.stack([means, -means]), np.inf)
    order = np.argsort(keys, axis=-1, kind="stable")[..., :MAX_LISTED_LEVELS]
    listed = np.cumsum(sums[:, each[:, None], order], axis=-1)
    sizes, n_levels = np.arange(1, order.shape[-1] + 1), np.count_nonzero(sums[0], axis=1)[:, None]
    # Twice the logarithm of the number of sets of each size.
    costs = 2 * np.cumsum(np.log(np.maximum(n_levels - sizes + 1, 1) / sizes), axis=1)
    scores = score(np.concatenate([listed, total[:, None] - listed], axis=1))
    scores = np.where(sizes <= is_named.sum(axis=1)[:, None], scores, -np.inf)
    by_input = (scores - costs).transpose(1, 0, 2).reshape(len(each), -1)
    way, last = np.divmod(by_input.argmax(axis=1), len(sizes))
    bins = np.zeros(sums.shape[1:], dtype=bool)
    bins[each[:, None], order[way % 2, each]] = sizes <= last[:, None] + 1
    yield scores[way, each, last], costs[each, last], bins ^ (way >= 2)[:, None]
