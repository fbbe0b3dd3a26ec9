"""One progress bar per public call, shown only once the call has run for a while.

The whole call is a span from 0 to 1. A loop or a stage takes a part of what is left of the span
that it runs in, and whatever it calls divides that part further.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

DELAY_SECONDS = 2.0
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"

Item = TypeVar("Item")


@dataclass
class _Meter:
    title: str
    started: float = field(default_factory=time.monotonic)
    done: float = 0
    end: float = 1  #: where the innermost span ends
    bar: Any = None

    def reach(self, share: float) -> None:
        self.done = max(self.done, share)
        elapsed = time.monotonic() - self.started
        if self.bar is None and elapsed >= DELAY_SECONDS and self.done > 0:
            from tqdm import tqdm

            # tqdm's watchdog thread would outlive the call.
            kind = type("Bar", (tqdm,), {"monitor_interval": 0})
            options = {"leave": False, "delay": 1e-9, "smoothing": 0, "miniters": 0}
            self.bar = kind(desc=self.title, total=1.0, bar_format=_FORMAT, **options)
            # Estimate the time left from the start of the call, not from when the bar appeared.
            self.bar.start_t -= elapsed
            self.bar.last_print_t -= 1
        if self.bar is not None:
            self.bar.update(min(self.done, 1 - 1e-9) - self.bar.n)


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


@contextmanager
def part(share: float) -> Iterator[None]:
    """Count the block as this share of the work that is left in the current span."""
    meter = _meter.get()
    if meter is None:
        yield
        return
    outer, end = meter.end, meter.done + share * max(0.0, meter.end - meter.done)
    meter.end = end
    try:
        yield
    finally:
        meter.end = outer
    meter.reach(end)


def each(items: Iterable[Item], sizes: Sequence[float] | None = None) -> Iterator[Item]:
    """Give each pass of a loop its part of the current span; without ``sizes``, equal parts."""
    if sizes is None:
        items = list(items)
        sizes = [1] * len(items)
    left, remaining = float(sum(sizes)), iter(items)
    for size in sizes:
        # A lazy item is computed here, and so within its own part.
        with part(size / left if left > size else 1):
            yield next(remaining)
        left -= size
    # Exhaust a generator, so that its clean-up code runs.
    yield from remaining
