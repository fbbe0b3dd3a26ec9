"""The single leaves, of any small tree, where a target is most surely high.

A greedy tree misses a small corner of two inputs, since neither stands out alone. So paths are
grown side by side (a beam search), and a number may be limited on both sides in one step.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.grouping import MIN_ROWS_TO_TEST
from explainers.stats.rules.conditions import Condition, Rule
from explainers.stats.rules.halves import Half
from explainers.stats.rules.inputs import merged_rule
from explainers.stats.rules.splits import Split, Splitter, is_enough, row_terms

#: The paths that are extended after one step, and after two.
_BEAM = (16, 3)
#: How many of the best paths are polished, and kept, after each step.
_POLISHED = 3
#: A rule that holds more than this share is narrowed, if a part of it is higher by this much score.
_BROAD, _NARROWING = 0.1, 7.0
#: In standard errors.
_SURELY_HIGH = 2.5


class Peak(NamedTuple):
    """A rule, and by how much its score exceeds what chance would reach."""

    rule: Rule
    worth: float


def peaks(
    splitter: Splitter, half: Half, target: Floats, depth: int, min_share: float
) -> Iterator[Peak]:
    """Yield rules on at most ``depth`` inputs, each the best on the rows that are left."""
    total = half.weights.sum()

    def search_in(rows: Ints) -> _Search | None:
        if not len(rows) or not np.ptp(target[half.rows[rows]]):
            return None
        return _Search(splitter, half.take(rows), rows, target, max(min_share, 1e-9) * total)

    left = np.arange(len(half.rows))
    while (search := search_in(left)) and (best := search.best(depth)):
        conditions, rows = search.conditions(best)
        while half.weights[rows].sum() > _BROAD * total and (search := search_in(rows)):
            if not (step := search.step({c.variable for c in conditions}, depth)):
                break
            more, rows = search.conditions(step)
            conditions += more
        if not len(rows):
            return
        yield Peak(merged_rule(conditions, splitter.inputs), best.worth)
        left = np.setdiff1d(left, rows, assume_unique=True)


class _Path(NamedTuple):
    worth: float  #: the score of its rows, less the cost of its splits
    splits: tuple[Split, ...]


def _key(splits: tuple[Split, ...]) -> frozenset[tuple[int, bytes]]:
    return frozenset((split.input, split.bins.tobytes()) for split in splits)


def _leaders(paths: list[_Path], count: int) -> list[_Path]:
    distinct = {_key(path.splits): path for path in paths}
    return sorted(distinct.values(), key=lambda path: -path.worth)[:count]


class _Search:
    """A search among ``rows`` of the growing half, of which ``half`` holds the weights."""

    def __init__(
        self, splitter: Splitter, half: Half, rows: Ints, target: Floats, min_weight: float
    ) -> None:
        self._splitter, self._rows, self._min_weight = splitter, rows, min_weight
        centred = target[half.rows] - half.mean(target).value
        centred /= np.sqrt(np.average(centred**2, weights=half.weights))
        self._terms = row_terms(half, centred[:, None])
        self._total = self._terms.sum(axis=0)
        self._extended: dict[frozenset[tuple[int, bytes]], list[_Path]] = {}

    def _score(self, sums: Floats) -> Floats:
        """Return the squared z of the rows' mean against that of the rest, with its sign."""
        share = sums[0] / self._total[0]
        variance = sums[1] * (1 - 2 * share) + self._total[1] * share**2
        is_allowed = is_enough(sums, self._min_weight, MIN_ROWS_TO_TEST) & (share <= 0.9)
        scores = np.full(share.shape, -np.inf)
        return np.asarray(np.divide(sums[2] * abs(sums[2]), variance, out=scores, where=is_allowed))

    def _inside(self, splits: tuple[Split, ...]) -> Bools:
        inside = np.ones(len(self._rows), dtype=bool)
        for split in splits:
            inside &= self._splitter.inside(split, self._rows)
        return inside

    def _extensions(self, splits: tuple[Split, ...]) -> list[_Path]:
        """Return the best paths that add a split on another input."""
        if (key := _key(splits)) not in self._extended:
            at, used = np.flatnonzero(self._inside(splits)), {split.input for split in splits}
            found = self._splitter.splits(self._rows[at], self._terms[at], self._score, True)
            cost = sum(split.cost for split in splits)
            self._extended[key] = [
                _Path(split.score - split.cost - cost, (*splits, split))
                for split in found
                if split.input not in used
            ]
        return self._extended[key]

    def _polished(self, path: _Path) -> _Path:
        """Drop or replace one split at a time, while that helps."""
        while True:
            options = [path]
            for i in range(len(path.splits)):
                others = path.splits[:i] + path.splits[i + 1 :]
                score = self._score(self._terms[self._inside(others)].sum(axis=0))
                options.append(_Path(float(score) - sum(split.cost for split in others), others))
                options += self._extensions(others)[:1]
            best = max(options, key=lambda option: option.worth)
            if best.worth <= path.worth + 1e-6:
                return path
            path = best

    def best(self, depth: int) -> _Path | None:
        paths = found = self._extensions(())
        for width in _BEAM[: depth - 1]:
            longer = [new for path in paths[:width] for new in self._extensions(path.splits)[:2]]
            paths = _leaders(list(map(self._polished, _leaders(longer, _POLISHED))), _POLISHED)
            found = found + paths
        return self._pruned(max(found, key=lambda path: path.worth)) if found else None

    def _variance(self, rows: Ints) -> float:
        """Return the target's variance in some rows, but at least that in all, which is one."""
        weights, _, weighted = self._terms[rows].T
        return max(float(np.cov(weighted / weights, aweights=weights, ddof=0)), 1.0)

    def _pruned(self, path: _Path) -> _Path:
        """Drop or loosen the splits that only follow chance.

        Where losses are high they also vary more, so chance reaches a higher score there.
        """
        splits = path.splits
        for i in reversed(range(len(splits))):
            others = splits[:i] + splits[i + 1 :]
            at = np.flatnonzero(self._inside(others))
            if others and self._goes_on(others, splits[i]):
                splits = others
                continue
            variance, own = self._variance(at), splits[i].input
            options = [(float(self._score(self._terms[at].sum(axis=0))), others)]
            for split in (longer.splits[-1] for longer in self._extensions(others)):
                if split.input == own:
                    changed = (*others[:i], split, *others[i:])
                    options.append((split.score - variance * split.cost, changed))
            splits = max(options, key=lambda option: option[0])[1] if options[1:] else splits
        return path._replace(splits=splits)

    def _goes_on(self, others: tuple[Split, ...], split: Split) -> bool:
        """Tell whether the rows that a split leaves out of a small rule are surely high too.

        A model that is wrong in a slice loses most where it is confident, and the rule for the
        slice should not be cut down to those rows.
        """
        inside = self._inside(others)
        is_small = self._terms[inside, 0].sum() <= _BROAD * self._total[0]
        beyond = self._terms[inside & ~self._inside((split,))].sum(axis=0)
        return bool(is_small and beyond[2] > _SURELY_HIGH * np.sqrt(beyond[1]))

    def step(self, used: set[str], depth: int) -> _Path | None:
        """Return a clear split that keeps a rule on the inputs ``used`` within ``depth`` inputs."""
        for path in self._extensions(()):
            name = self._splitter.inputs[path.splits[0].input].name
            if path.worth > _NARROWING and len(used | {name}) <= depth:
                return path
        return None

    def conditions(self, path: _Path) -> tuple[list[Condition], Ints]:
        """Set each threshold given the other conditions; also return the rows that meet all."""
        passes = [self._inside((split,)) for split in path.splits]
        conditions = []
        variance = self._variance(np.flatnonzero(self._inside(path.splits)))
        slack = 1.5 * variance + 0.005 * max(path.worth, 0)
        for i, split in enumerate(path.splits):
            passes[i] = self._inside(())
            at = np.flatnonzero(np.all(passes, axis=0))
            values = self._splitter.inputs[split.input].values(self._rows)
            for condition in self._splitter.conditions(
                split, self._rows[at], self._terms[at], self._score, slack
            ):
                passes[i] &= condition.holds(values)
                conditions.append(condition)
        return conditions, self._rows[np.all(passes, axis=0)]
