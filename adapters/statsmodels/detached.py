"""Copies of a fit's parts that later edits do not affect, and that can be pickled.

statsmodels unpickles a formula by running it again on the training frame, which may have been
edited, and without the user's functions. patsy refuses to pickle at all.
"""

import copy
import io
import pickle
from typing import Any

import cloudpickle

_FORMULA_PARTS = ("formula", "frame", "model_spec", "design_info")


def without_formula(fit: Any) -> Any:
    """Copy a fit so that it takes only design matrices. Its arrays are shared."""
    results = _shallow(getattr(fit, "_results", fit))
    results.model = _shallow(results.model)
    for name in ("data", "data_linear"):
        if hasattr(results.model, name):
            setattr(results.model, name, _shallow(getattr(results.model, name)))
    return results


def _shallow(original: Any) -> Any:
    # copy.copy would run the formula again.
    copied = object.__new__(type(original))
    for name, value in vars(original).items():
        if not name.startswith(_FORMULA_PARTS):
            vars(copied)[name] = copy.copy(value) if name in ("_cache", "params") else value
    return copied


class Portable:
    """Holds patsy's objects, and pickles them with all that they have learnt from the data."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getstate__(self) -> bytes:
        buffer = io.BytesIO()
        _Pickler(buffer).dump(self.value)
        return buffer.getvalue()

    def __setstate__(self, state: bytes) -> None:
        self.value = pickle.loads(state)


def _rebuilt(kind: type, attributes: dict[str, Any]) -> Any:
    instance: Any = object.__new__(kind)
    vars(instance).update(attributes)
    return instance


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        is_from_patsy = type(value).__module__.startswith("patsy.")
        if is_from_patsy and hasattr(value, "__dict__") and not isinstance(value, dict | tuple):
            return _rebuilt, (type(value), vars(value))
        return super().reducer_override(value)
