"""The candidates for a break-down's steps, their net effects, and the path through them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.stats.ranking import magnitudes, ranked
from explainers.strategies.attribution.game import Step, as_coalitions


class CandidateSteps:
    """The single variables, pairs and triples that could be steps for one observation.

    ``steps`` lists them by size and then by name, which is the order that breaks ties.
    """

    def __init__(self, candidates: Sequence[Sequence[int]], n_variables: int) -> None:
        self.steps: list[Step] = [
            step
            for size, variables in enumerate(candidates, start=1)
            for step in combinations(sorted(variables), size)
        ]
        sizes = np.array([len(step) for step in self.steps])
        self._n_variables, self.is_single = n_variables, sizes == 1
        place = {step: position for position, step in enumerate(self.steps)}
        self._subsets = []
        for size in range(2, len(candidates) + 1):
            of_size = np.flatnonzero(sizes == size)
            proper = [
                [place[part] for k in range(1, size) for part in combinations(self.steps[i], k)]
                for i in of_size
            ]
            self._subsets.append((of_size, np.array(proper, dtype=int).reshape(-1, 2**size - 2)))

    @cached_property
    def coalitions(self) -> Bools:
        """The steps as coalitions, with shape (n_steps, n_variables)."""
        return as_coalitions(self.steps, self._n_variables)

    def net_effects(self, joint: Floats, floor: float) -> Floats:
        """Subtract the subsets' net effects from each joint effect; within ``floor`` is zero."""
        net = joint.copy()
        for of_size, subsets in self._subsets:
            net[of_size] -= net[subsets].sum(axis=1)
        net[(np.abs(net) <= floor) & ~self.is_single.reshape(-1, *[1] * (net.ndim - 1))] = 0
        return net

    def choose(self, net: Floats, preference: float, floor: float) -> tuple[Ints, list[int]]:
        """Return the ranking of the candidate steps, and those chosen for the path."""
        scores = magnitudes(np.nan_to_num(net)) * np.where(self.is_single, 1, preference)
        order = ranked(scores, floor)
        eligible = order[(self.is_single | (scores > 0))[order]]
        return order, greedy_path(self.steps, eligible.tolist(), int(self.is_single.sum()))

    def selection_rates(self, nets: Floats, preference: float, floor: float) -> Floats:
        """Return how often each step is on the path, given (n_steps, n_repeats, n_outputs)."""
        paths = [self.choose(net, preference, floor)[1] for net in nets.swapaxes(0, 1)]
        return np.bincount(np.concatenate(paths), minlength=len(self.steps)) / len(paths)


def greedy_path(steps: Sequence[Step], order: Iterable[int], n_free: int) -> list[int]:
    """Go down the ranking, and take each candidate step whose variables are all still unused."""
    taken: set[int] = set()
    path = []
    for candidate in order:
        if taken.isdisjoint(steps[candidate]):
            path.append(candidate)
            taken.update(steps[candidate])
            if len(taken) == n_free:
                break
    return path
