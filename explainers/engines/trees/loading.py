"""Deciding when the tree kernels are worth their start-up time.

Small jobs are left to the model itself until, together with the job at hand, they would have
taken as long as the kernels take to start. So a process never loses more than that time again.
"""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

#: Work, in rows times trees times depth, that takes a model about as long as it takes to load the
#: kernels from disk (a second), and to compile them.
LOADING_WORK, COMPILING_WORK = 5e8, 2e9
_SUMS = "explainers.engines.trees.sums"

Answer = TypeVar("Answer")

_work_so_far = 0.0
#: The answers of `kernels_pay` so far in the current `in_one_way`.
_answers: ContextVar[set[bool] | None] = ContextVar("answers", default=None)


class KernelsStartedMidway(Exception):
    """A computation that began with the model has come to work that the kernels should do."""


def kernels_pay(work: float) -> bool:
    """Tell whether a job should use the kernels. Until then, numba is not even imported."""
    global _work_so_far
    _work_so_far += work
    pays = _work_so_far >= LOADING_WORK or _SUMS in sys.modules
    if pays:
        from explainers.engines.trees import sums

        pays = sums.CAN_COMPILE and (_work_so_far >= COMPILING_WORK or sums.kernels_are_ready())
    if (answers := _answers.get()) is not None:
        if pays and False in answers:
            raise KernelsStartedMidway(f"after {_work_so_far:.2g} steps of work")
        answers.add(pays)
    return pays


def in_one_way(compute: Callable[[], Answer]) -> Answer:
    """Compute with the model or with the kernels, and start again sooner than mix the two.

    They round differently, so an input that the model ignores would seem to have an effect.
    """
    token = _answers.set(set())
    try:
        return compute()
    except KernelsStartedMidway:
        pass
    finally:
        _answers.reset(token)
    return compute()
