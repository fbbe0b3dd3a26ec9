"""The candidates for a break-down's steps, their net effects, and the path through them."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.stats.ranking import magnitudes, ranked
from explainers.strategies.attribution.game import Step, as_sets


class CandidateSteps:
    """The singles, pairs and triples that are weighed for one observation.

    Attributes
    ----------
    steps : list of Step
        By size and then by name, which is the order that breaks ties.
    """

    def __init__(self, candidates: Sequence[Sequence[int]], n_variables: int) -> None:
        self.steps: list[Step] = [
            step
            for size, among in enumerate(candidates, start=1)
            for step in combinations(sorted(among), size)
        ]
        sizes = np.array([len(step) for step in self.steps])
        self._n_variables, self.is_single = n_variables, sizes == 1
        place = {step: position for position, step in enumerate(self.steps)}
        self._subsets = []
        for size in range(2, len(candidates) + 1):
            own = np.flatnonzero(sizes == size)
            proper = [
                [place[part] for k in range(1, size) for part in combinations(self.steps[i], k)]
                for i in own
            ]
            self._subsets.append((own, np.array(proper, dtype=int).reshape(-1, 2**size - 2)))

    @property
    def sets(self) -> Bools:
        """The steps as masks, with shape (n_entries, n_variables)."""
        return as_sets(self.steps, self._n_variables)

    def net_effects(self, joint: Floats, floor: float) -> Floats:
        """Take its subsets' net effects from each joint one; rounding is no interaction."""
        net = joint.copy()
        for own, subsets in self._subsets:
            net[own] -= net[subsets].sum(axis=1)
        net[(np.abs(net) <= floor) & ~self.is_single.reshape(-1, *[1] * (net.ndim - 1))] = 0
        return net

    def choose(self, net: Floats, preference: float, floor: float) -> tuple[Ints, list[int]]:
        """Return the ranking of the entries, and those on the path."""
        scores = magnitudes(np.nan_to_num(net)) * np.where(self.is_single, 1, preference)
        order = ranked(scores, floor)
        eligible = order[(self.is_single | (scores > 0))[order]]
        return order, greedy_path(self.steps, eligible.tolist(), int(self.is_single.sum()))

    def selection_rates(self, nets: Floats, preference: float, floor: float) -> Floats:
        """Return how often each entry is on the path, given (n_entries, n_repeats, n_outputs)."""
        paths = [self.choose(net, preference, floor)[1] for net in nets.swapaxes(0, 1)]
        return np.bincount(np.concatenate(paths), minlength=len(self.steps)) / len(paths)


def greedy_path(entries: Sequence[Step], order: Iterable[int], n_free: int) -> list[int]:
    """Go down the ranking, and take each entry whose variables are all still free."""
    taken: set[int] = set()
    path = []
    for entry in order:
        if taken.isdisjoint(entries[entry]):
            path.append(entry)
            taken.update(entries[entry])
            if len(taken) == n_free:
                break
    return path
