"""Permutation importance: how much the loss rises once an input is shuffled."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from explainers.core.job import Job
from explainers.core.strategy import register_strategy
from explainers.stats.loss_rises import Shuffle
from explainers.strategies.importance.base import ShuffleStrategy


class Permuting(ShuffleStrategy):
    """A method that shuffles among all rows."""

    def _shuffles(self, job: Job, name: str) -> Iterator[Shuffle]:
        """Draw, by weight, the row that each row gets its value from. Equal weights permute."""
        odds, expansions = job.sample.unexpanded_weights, job.sample.expansions
        edges = np.cumsum(odds / odds.sum())[:-1]
        is_even, is_expanded = odds.min() == odds.max(), expansions.max() > 1
        for repeat in range(self.n_repeats):
            rng = job.rng("shuffle", name, repeat)
            points = (np.arange(len(odds)) + rng.uniform(0.001, 0.999)) / len(odds)
            sources = rng.permutation(len(odds) if is_even else np.searchsorted(edges, points))
            # The sample has too many rare values, so a row that gets one is weighted down.
            yield Shuffle(sources, expansions[sources] if is_expanded else None)


@register_strategy
class PermutationImportance(Permuting):
    """The increase in loss when a variable's values are shuffled, on the response scale.

    The columns of a variable group are shuffled together.

    Examples
    --------
    >>> importance = explainer.model_parts("permutation", variables=["age", "bmi"])
    >>> importance.result["variable"].tolist()
    ['bmi', 'age']
    """

    type: ClassVar[str] = "permutation"
