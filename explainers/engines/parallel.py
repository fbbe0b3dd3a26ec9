"""Spreading model calls over threads, processes or a cluster, through joblib."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache
from itertools import chain, islice
from threading import Thread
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
    """What a worker returns when it cannot predict."""

    SEND_THE_MODEL = 1
    MODEL_IS_BROKEN = 2


#: In a worker process: the latest models to arrive, by token.
_received: dict[str, _Model] = {}
_MAX_RECEIVED = 16


@dataclass(eq=False)
class _Payload:
    """A model on its way to a worker, or just the token of one sent before.

    It is pickled only if it leaves the process, then only once, and a worker unpacks it once.
    """

    token: str
    model: _Model | None
    rows: Any = None
    includes_model: bool = True
    pickled: bytes | None = None

    def pack(self) -> None:
        """Pickle the model with its predictions for some rows; empty if it cannot be pickled."""
        import cloudpickle

        assert self.model is not None
        with self.model.settings.in_thread():
            expected = self.model.predict(self.rows.copy())
        try:
            self.pickled = cloudpickle.dumps((self.model, self.rows, expected))
        except Exception:
            self.pickled = b""

    def __reduce__(self) -> tuple[Any, ...]:
        if self.includes_model and self.pickled is None:
            self.pack()
        return _Payload, (self.token, None, None, self.includes_model, self.pickled)

    def __sizeof__(self) -> int:
        # dask sends an argument that is large by this measure once, not with every task.
        return 2**20 if self.includes_model else 0


def _predict_remotely(model: _Model, batch: Any) -> Floats:
    # Arrays arrive read-only, and a model may write to its input.
    with model.settings.in_process(), model.settings.in_thread():
        return model.predict(batch.copy())


def _unpack(pickled: bytes) -> _Model | None:
    import cloudpickle

    try:
        model, rows, expected = cloudpickle.loads(pickled)
        predicted = _predict_remotely(model, rows)
    except Exception:
        return None
    is_same = np.allclose(predicted, expected, rtol=1e-6, atol=1e-6 * np.ptp(expected))
    return _Model(*model) if is_same else None


def _call(payload: _Payload, batch: Any) -> Floats | _Reply:
    """Run in a worker."""
    if payload.model is not None:
        with payload.model.settings.in_thread():
            return payload.model.predict(batch)
    model = _received.get(payload.token)
    if model is None:
        if payload.pickled is None:
            return _Reply.SEND_THE_MODEL
        if (model := _unpack(payload.pickled)) is None:
            return _Reply.MODEL_IS_BROKEN
        _received[payload.token] = model
        for token in list(_received)[:-_MAX_RECEIVED]:
            _received.pop(token, None)
    return _predict_remotely(model, batch)


@dataclass
class _Run:
    n_jobs: int | None
    #: Tokens last for one public call, since the model may change before the next.
    sent: dict[tuple[int, str], _Payload] = field(default_factory=dict)
    #: Set once a model fails to load in another process, or predicts differently there.
    is_serial: bool = False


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
    """Call the bound ``method`` on each of the ``count`` inputs, and yield the results in order."""
    import joblib

    run = _run.get() or _Run(None)
    n_workers = joblib.effective_n_jobs(run.n_jobs) if count > 1 and not run.is_serial else 1
    if n_workers == 1:
        yield from map(method, inputs)
        return
    key, inputs, batches = (id(method.__self__), method.__name__), iter(inputs), []
    with joblib.Parallel(run.n_jobs, prefer="threads", batch_size=1) as pool:
        # Only a few inputs are built at a time, which bounds their memory.
        while batches := list(islice(inputs, 2 * n_workers)):
            if key in run.sent:
                payload = replace(run.sent[key], includes_model=False, pickled=None)
            else:
                model = _Model(method, CallerSettings())
                payload = run.sent[key] = _Payload(
                    uuid.uuid4().hex, model, _rows_to_check(batches[0])
                )
            answers = pool(joblib.delayed(_call)(payload, batch) for batch in batches)
            missed = [i for i, answer in enumerate(answers) if answer is _Reply.SEND_THE_MODEL]
            retried = pool(joblib.delayed(_call)(run.sent[key], batches[i]) for i in missed)
            for i, answer in zip(missed, retried, strict=True):
                answers[i] = answer
            if any(isinstance(answer, _Reply) for answer in answers):
                run.is_serial = True
                break
            yield from answers
    yield from map(method, chain(batches, inputs))


def _rows_to_check(batch: Any) -> Any:
    rows = batch.take(np.arange(0, len(batch), -(-len(batch) // _CHECKED_ROWS)), axis=0)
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

    These tasks take milliseconds. joblib checks for results only every 10 ms, and even a thread
    pool would add a third to a small call, so the calling thread takes tasks as well.
    """
    n_threads = min(len(tasks), _n_threads()) if len(tasks) > 1 else 1
    if n_threads <= 1:
        yield from map(function, tasks)
        return
    answers = deque(Future[Answer]() for _ in tasks)
    waiting = deque(zip(answers, tasks, strict=True))

    def work(until: Callable[[], bool]) -> None:
        while not until():
            try:
                answer, task = waiting.popleft()
            except IndexError:
                return
            try:
                answer.set_result(function(task))
            except Exception as error:
                answer.set_exception(error)

    threads = [Thread(target=work, args=[lambda: False]) for _ in range(n_threads - 1)]
    try:
        for thread in threads:
            thread.start()
        while answers:
            work(until=answers[0].done)
            yield answers.popleft().result()
    finally:
        # Ctrl-C does not wait for the other threads' tasks that are under way.
        waiting.clear()
    for thread in threads:
        thread.join()
