"""Deciding when the tree kernels are worth their start-up time.

Small jobs are left to the model itself until, together with the job at hand, they would have
taken as long as the kernels take to start. So a process never loses more than that time again.
"""

import sys

#: Work, in rows times trees times depth, that takes a model about as long as it takes to load the
#: kernels from disk (a second), and to compile them.
LOADING_WORK, COMPILING_WORK = 5e8, 2e9
_SUMS = "explainers.engines.trees.sums"

_work_so_far = 0.0


def kernels_pay(work: float) -> bool:
    """Tell whether a job should use the kernels. Until then, numba is not even imported."""
    global _work_so_far
    _work_so_far += work
    if _work_so_far < LOADING_WORK and _SUMS not in sys.modules:
        return False
    from explainers.engines.trees import sums

    return sums.CAN_COMPILE and (_work_so_far >= COMPILING_WORK or sums.kernels_are_ready())
