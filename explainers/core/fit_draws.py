"""The draws that fits supply themselves, paired where compared fits rest on the same rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from explainers.data.random_streams import random_stream
from explainers.model.adapter import Adapter, ParameterDraws

PARAMETER_DRAWS = 100


class FitDraws(NamedTuple):
    """One fit's draws. Those with the same ``key`` go together, draw by draw."""

    key: str
    predict: ParameterDraws | None
    n_draws: int


@dataclass(frozen=True, eq=False)
class ComparedFits:
    """The adapters of compared models, by label. They are paired when draws are first needed."""

    adapters: dict[str, Adapter]
    random_state: int

    @cached_property
    def paired(self) -> dict[str, FitDraws]:
        """The draws of those fits that could be paired with another."""
        paired: dict[str, FitDraws] = {}
        for place, (label, adapter) in enumerate(self.adapters.items()):
            others = [other for other in list(self.adapters)[place + 1 :] if other not in paired]
            if label in paired or not others:
                continue
            rng = random_stream(self.random_state, "paired draws", label)
            count, draws = adapter.paired_draws(
                [self.adapters[other] for other in others], PARAMETER_DRAWS, rng
            )
            labels = [label, *others]
            paired |= {labels[i]: FitDraws(label, own, count) for i, own in draws.items()}
        return paired
