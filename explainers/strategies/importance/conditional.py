"""Conditional importance: how much the loss rises once an input is shuffled among similar rows."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from explainers.core.job import Job
from explainers.core.strategy import register_strategy
from explainers.stats.loss_rises import Shuffle
from explainers.stats.sampler import Request
from explainers.strategies.importance.base import ShuffleStrategy
from explainers.strategies.importance.partners import draw_partners


@register_strategy
class ConditionalImportance(ShuffleStrategy):
    """The increase in loss when each row gets a variable's value from a row that is like it.

    It counts only what the other inputs do not tell about the variable, and asks the model only
    about plausible rows. Similar rows are the neighbors that APC pairs.

    Examples
    --------
    >>> conditional = explainer.model_parts("conditional", variables=["bmi", "s1"])
    >>> conditional.result["variable"].tolist()  # s1 all but follows from s2, s3 and s5
    ['bmi', 's1']
    """

    type: ClassVar[str] = "conditional"
    _among_neighbors: ClassVar[bool] = True

    def request(self, cheap_rows: int, n_total: int) -> Request:
        return super().request(cheap_rows, n_total)._replace(keeps_neighbors=True)

    def _shuffles(self, job: Job, name: str) -> Iterator[Shuffle]:
        partners = draw_partners(job, name, self.n_repeats)
        if (partners.origins == np.arange(len(job.sample))).all(axis=0).mean() > 0.01:
            job.notes.append(
                "Some rows have no similar row and keep their own value, so importance is "
                "understated."
            )
        is_drawn = job.sample.expansions.max() > 1
        for sources, factors, origins in zip(*partners, strict=True):
            yield Shuffle(sources, factors if is_drawn else None, origins)
