"""Finding the adapter for a model."""

import warnings
from functools import cache
from importlib.metadata import entry_points
from typing import Any, TypeVar

from explainers.data.names import unknown
from explainers.model.adapter import Adapter

ENTRY_POINT_GROUP = "explainers.adapters"

AdapterType = TypeVar("AdapterType", bound=type[Adapter])
_registered: dict[str, type[Adapter]] = {}


def register_adapter(adapter: AdapterType) -> AdapterType:
    """Make an adapter class known to this process. Works as a class decorator.

    An installed package uses the entry-point group ``explainers.adapters`` instead.
    """
    _registered[adapter.name] = adapter
    return adapter


@cache
def _installed() -> dict[str, type[Adapter]]:
    adapters = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            adapters[entry.name] = entry.load()
        except Exception as error:
            # One broken plug-in must not stop the other adapters from loading.
            warnings.warn(f"The adapter {entry.name!r} failed to load: {error!r}", stacklevel=2)
    return adapters


def adapter_for(model: Any, name: str | None = None) -> type[Adapter]:
    """Return the adapter called ``name``, or else the one of highest priority for ``model``."""
    known = _installed() | _registered
    if name is not None:
        if name not in known:
            raise unknown("adapter", name, sorted(known))
        return known[name]
    if isinstance(model, type):
        raise TypeError(f"{model.__name__} is a class. Pass a fitted instance of it.")
    for adapter in sorted(known.values(), key=lambda adapter: (-adapter.priority, adapter.name)):
        if adapter.accepts(model):
            return adapter
    raise TypeError(
        f"Cannot predict with a {type(model).__name__}: it has no predict or predict_proba method "
        "and is not callable. Pass predict_function=lambda model, data: ..."
    )
