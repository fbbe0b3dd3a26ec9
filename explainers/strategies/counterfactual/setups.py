"""Keeping what all observations share, so that a call about one row does not work it out again."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from explainers.core.bound_model import BoundModel

Setup = TypeVar("Setup")
_kept: WeakKeyDictionary[BoundModel, dict[str, tuple[Hashable, Any]]] = WeakKeyDictionary()


def kept(model: BoundModel, name: str, key: Hashable, build: Callable[[], Setup]) -> Setup:
    """Return what ``build`` gave last time for this model and name, if ``key`` is the same.

    The answer must not refer to ``model``, which would then never be freed. Nothing is kept of a
    black box, which may change between calls.
    """
    if model.choice().name == "black_box":
        return build()
    own = _kept.setdefault(model, {})
    last = own.get(name)
    if last is None or last[0] != key:
        last = own[name] = key, build()
    setup: Setup = last[1]
    return setup
