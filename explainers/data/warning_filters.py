"""Silencing warnings in one thread, which `warnings.catch_warnings` cannot do."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

_is_silenced = ContextVar("is_silenced", default=False)


class _MatchesWhileSilenced(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _is_silenced.get()


class _Silenced(Warning, metaclass=_MatchesWhileSilenced):
    """A category that covers every warning of a silenced thread, and none of any other."""


@contextmanager
def warnings_ignored() -> Iterator[None]:
    """Ignore this thread's warnings inside the block, and leave all other filters as they are."""
    entry = ("ignore", None, _Silenced, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, entry)
    token = _is_silenced.set(True)
    try:
        yield
    finally:
        _is_silenced.reset(token)
        with suppress(ValueError):
            filters.remove(entry)
