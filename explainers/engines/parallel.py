"""Spreading model calls over threads, processes or a cluster, through joblib."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from explainers.data.arrays import Floats

Task = TypeVar("Task")
Answer = TypeVar("Answer")

#: In a worker process: the latest functions to arrive, by token.
_delivered: dict[str, Callable[[Any], Floats]] = {}
_KEPT_DELIVERIES = 16


@dataclass(eq=False)
class _Parcel:
    """A model's predict function on its way to a worker, or just the token of one sent before.

    It is pickled only if it leaves the process, then only once, and a worker unpacks it once.
    """

    token: str
    function: Callable[[Any], Floats] | None
    is_enclosed: bool = True
    packed: bytes | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_enclosed and self.packed is None:
            import cloudpickle

            self.packed = cloudpickle.dumps(self.function)
        return _Parcel, (self.token, None, self.is_enclosed, self.packed)

    def __sizeof__(self) -> int:
        # dask sends an argument that is large by this measure once, not with every task.
        return 2**20 if self.is_enclosed else 0


def _call(parcel: _Parcel, given: Any) -> Floats | None:
    """Run in a worker. None asks for the task again, with the function enclosed."""
    function = parcel.function or _delivered.get(parcel.token)
    if function is None and parcel.packed is not None:
        import cloudpickle

        function = _delivered[parcel.token] = cloudpickle.loads(parcel.packed)
        for token in list(_delivered)[:-_KEPT_DELIVERIES]:
            _delivered.pop(token, None)
    return None if function is None else function(given)


@dataclass
class _Run:
    n_jobs: int | None
    #: Tokens last for one public call, since the model may change before the next.
    sent: dict[tuple[int, str], _Parcel] = field(default_factory=dict)


_run: ContextVar[_Run | None] = ContextVar("run", default=None)


@contextmanager
def workers(n_jobs: int | None) -> Iterator[None]:
    """Use ``n_jobs`` workers inside the block; None leaves it to `joblib.parallel_config`."""
    token = _run.set(_Run(n_jobs))
    try:
        yield
    finally:
        _run.reset(token)


def apply(method: Any, inputs: Iterable[Any], count: int) -> Iterator[Floats]:
    """Yield a bound ``method``'s answer to each of the ``count`` inputs, in order."""
    import joblib

    run = _run.get() or _Run(None)
    n_workers = joblib.effective_n_jobs(run.n_jobs) if count > 1 else 1
    if n_workers == 1:
        yield from map(method, inputs)
        return
    key, inputs = (id(method.__self__), method.__name__), iter(inputs)
    with joblib.Parallel(run.n_jobs, prefer="threads", batch_size=1) as pool:
        # Inputs are built a wave at a time, which bounds their memory.
        while wave := list(islice(inputs, 2 * n_workers)):
            if key in run.sent:
                parcel = replace(run.sent[key], is_enclosed=False, packed=None)
            else:
                parcel = run.sent[key] = _Parcel(uuid.uuid4().hex, method)
            answers = pool(joblib.delayed(_call)(parcel, given) for given in wave)
            missed = [given for given, answer in zip(wave, answers, strict=True) if answer is None]
            if missed:
                again = iter(pool(joblib.delayed(_call)(run.sent[key], given) for given in missed))
                answers = [next(again) if answer is None else answer for answer in answers]
            yield from answers


@cache
def _n_cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def on_threads(function: Callable[[Task], Answer], tasks: Sequence[Task]) -> Iterator[Answer]:
    """Run the package's own work, which releases the GIL, on all cores or ``n_jobs`` of them.

    These tasks take milliseconds, and joblib polls for answers only every ten.
    """
    run = _run.get()
    n_jobs = -1 if run is None or run.n_jobs is None else run.n_jobs
    n_threads = min(len(tasks), n_jobs if n_jobs > 0 else _n_cores() + 1 + n_jobs)
    if n_threads <= 1:
        yield from map(function, tasks)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        yield from pool.map(function, tasks)
