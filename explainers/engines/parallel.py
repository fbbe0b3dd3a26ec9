"""Spreading model calls over threads, processes or a cluster, through joblib."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.engines.caller_settings import CallerSettings

Task = TypeVar("Task")
Answer = TypeVar("Answer")

#: A model that was sent to another process must give the caller's answers on this many rows.
_CHECKED_ROWS = 256


class _Model(NamedTuple):
    predict: Callable[[Any], Floats]
    settings: CallerSettings


class _Reply(Enum):
    """What a worker says in place of an answer."""

    SEND_THE_MODEL = 1
    MODEL_DID_NOT_SURVIVE = 2


#: In a worker process: the latest models to arrive, by token.
_delivered: dict[str, _Model] = {}
_KEPT_DELIVERIES = 16


@dataclass(eq=False)
class _Parcel:
    """A model on its way to a worker, or just the token of one sent before.

    It is pickled only if it leaves the process, then only once, and a worker unpacks it once.
    """

    token: str
    model: _Model | None
    rows: Any = None
    is_enclosed: bool = True
    packed: bytes | None = None

    def pack(self) -> None:
        """Pickle the model with its answers for some rows; no bytes if it cannot be pickled."""
        import cloudpickle

        assert self.model is not None
        with self.model.settings.in_thread():
            expected = self.model.predict(self.rows.copy())
        try:
            self.packed = cloudpickle.dumps((self.model, self.rows, expected))
        except Exception:
            self.packed = b""

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_enclosed and self.packed is None:
            self.pack()
        return _Parcel, (self.token, None, None, self.is_enclosed, self.packed)

    def __sizeof__(self) -> int:
        # dask sends an argument that is large by this measure once, not with every task.
        return 2**20 if self.is_enclosed else 0


def _predict_remotely(model: _Model, given: Any) -> Floats:
    # Arrays arrive read-only, and a model may write to its input.
    with model.settings.in_process(), model.settings.in_thread():
        return model.predict(given.copy())


def _unpack(packed: bytes) -> _Model | None:
    import cloudpickle

    try:
        model, rows, expected = cloudpickle.loads(packed)
        answered = _predict_remotely(model, rows)
    except Exception:
        return None
    is_same = np.allclose(answered, expected, rtol=1e-6, atol=1e-6 * np.ptp(expected))
    return _Model(*model) if is_same else None


def _call(parcel: _Parcel, given: Any) -> Floats | _Reply:
    """Run in a worker."""
    if parcel.model is not None:
        with parcel.model.settings.in_thread():
            return parcel.model.predict(given)
    model = _delivered.get(parcel.token)
    if model is None:
        if parcel.packed is None:
            return _Reply.SEND_THE_MODEL
        if (model := _unpack(parcel.packed)) is None:
            return _Reply.MODEL_DID_NOT_SURVIVE
        _delivered[parcel.token] = model
        for token in list(_delivered)[:-_KEPT_DELIVERIES]:
            _delivered.pop(token, None)
    return _predict_remotely(model, given)


@dataclass
class _Run:
    n_jobs: int | None
    #: Tokens last for one public call, since the model may change before the next.
    sent: dict[tuple[int, str], _Parcel] = field(default_factory=dict)
    #: Set once a model has proved to be another one in another process.
    stays_here: bool = False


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
    n_workers = joblib.effective_n_jobs(run.n_jobs) if count > 1 and not run.stays_here else 1
    if n_workers == 1:
        yield from map(method, inputs)
        return
    key, inputs, wave = (id(method.__self__), method.__name__), iter(inputs), []
    with joblib.Parallel(run.n_jobs, prefer="threads", batch_size=1) as pool:
        # Inputs are built a wave at a time, which bounds their memory.
        while wave := list(islice(inputs, 2 * n_workers)):
            if key in run.sent:
                parcel = replace(run.sent[key], is_enclosed=False, packed=None)
            else:
                model = _Model(method, CallerSettings())
                parcel = run.sent[key] = _Parcel(uuid.uuid4().hex, model, _some_rows(wave[0]))
            answers = pool(joblib.delayed(_call)(parcel, given) for given in wave)
            missed = [i for i, answer in enumerate(answers) if answer is _Reply.SEND_THE_MODEL]
            again = pool(joblib.delayed(_call)(run.sent[key], wave[i]) for i in missed)
            for i, answer in zip(missed, again, strict=True):
                answers[i] = answer
            if any(isinstance(answer, _Reply) for answer in answers):
                run.stays_here = True
                break
            yield from answers
    yield from map(method, chain(wave, inputs))


def _some_rows(given: Any) -> Any:
    rows = given.take(np.arange(0, len(given), -(-len(given) // _CHECKED_ROWS)), axis=0)
    return rows.reset_index(drop=True) if isinstance(rows, pd.DataFrame) else rows


@cache
def _n_cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def _n_threads() -> int:
    """Follow ``n_jobs``, or else joblib's configuration; a joblib worker keeps to one core."""
    from joblib.parallel import get_active_backend

    run = _run.get()
    n_jobs = None if run is None else run.n_jobs
    if n_jobs is None:
        backend, n_jobs = get_active_backend()
        if n_jobs is None:
            n_jobs = 1 if backend.nesting_level or backend.effective_n_jobs(2) == 1 else -1
    return min(n_jobs, 4 * _n_cores()) if n_jobs > 0 else _n_cores() + 1 + n_jobs


def on_threads(function: Callable[[Task], Answer], tasks: Sequence[Task]) -> Iterator[Answer]:
    """Run the package's own work, which releases the GIL, on as many threads as are allowed.

    These tasks take milliseconds, and joblib polls for answers only every ten.
    """
    n_threads = min(len(tasks), _n_threads())
    if n_threads <= 1:
        yield from map(function, tasks)
        return
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield from pool.map(function, tasks)
    except BaseException:
        # Ctrl-C does not wait for the tasks that are under way.
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    pool.shutdown()
