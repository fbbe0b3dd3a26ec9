"""One progress bar per public call, shown only once the call has run for a while."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

DELAY_SECONDS = 2.0


@dataclass
class _Meter:
    title: str
    started: float = field(default_factory=time.monotonic)
    expected: float = 0
    done: float = 0
    bar: Any = None


_meter: ContextVar[_Meter | None] = ContextVar("meter", default=None)


@contextmanager
def shown(title: str, enabled: bool) -> Iterator[None]:
    """Collect the progress of the work inside the block."""
    meter = _Meter(title) if enabled else None
    token = _meter.set(meter)
    try:
        yield
    finally:
        _meter.reset(token)
        if meter is not None and meter.bar is not None:
            meter.bar.close()


def expect(n_rows: float) -> None:
    """Announce that this many more altered rows will be predicted."""
    if meter := _meter.get():
        meter.expected += n_rows


def advance(n_rows: float) -> None:
    """Report that this many altered rows are done."""
    meter = _meter.get()
    if meter is None:
        return
    meter.done += n_rows
    total = round(max(meter.expected, meter.done))
    if meter.bar is None and time.monotonic() - meter.started >= DELAY_SECONDS:
        from tqdm import tqdm

        meter.bar = tqdm(
            desc=meter.title,
            total=total,
            initial=round(meter.done),
            unit=" rows",
            unit_scale=True,
            leave=False,
        )
    if meter.bar is not None:
        meter.bar.total = total
        meter.bar.update(round(meter.done) - meter.bar.n)
