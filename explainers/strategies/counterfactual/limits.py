"""Reading ``fixed`` and ``bounds``: which new values each input may take."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats
from explainers.data.axes import Axis
from explainers.data.cells import is_missing
from explainers.data.names import unknown

_DIRECTIONS = {"increase": 1, "decrease": -1}


@dataclass(frozen=True)
class Limit:
    """The positions that an input may move to. It may always stay where it is."""

    low: float = -np.inf
    high: float = np.inf
    levels: Floats | None = None
    direction: int = 0

    def permits(self, positions: Floats, own: float = np.nan) -> Bools:
        """Tell which positions are allowed for a row at ``own``. A missing value never is."""
        is_allowed = (positions >= self.low) & (positions <= self.high)
        if self.levels is not None:
            is_allowed &= np.isin(positions, self.levels)
        if self.direction:
            is_allowed &= ~(positions < own if self.direction > 0 else positions > own)
        return is_allowed


FREE, FIXED = Limit(), Limit(levels=np.empty(0))


def read_limits(
    job: Job, fixed: Iterable[Hashable], bounds: Mapping[Any, Any]
) -> dict[tuple[str, ...], Limit]:
    """Return the limits that were given, by the columns that each is about."""
    limits, schema = {}, job.dataset.schema
    for given, allowed in bounds.items():
        if (name := job.variables.name(given)) is not None:
            axis = job.dataset.axes.one(name)
            limits[tuple(axis.column_names)] = _read(axis, allowed)
    for name in filter(None, map(job.variables.name, fixed)):
        columns = schema.variables[name].columns if name in schema.variables else (name,)
        if limits.get(columns, FIXED) is not FIXED:
            raise ValueError(f"{name!r} is both fixed and given bounds. Leave out one of them.")
        limits |= {(column,): FIXED for column in columns}
    # Being observed for less time lowers an expected count, but is no way to lower a risk.
    return {(column,): FIXED for column in job.model.predictor.offsets.columns} | limits


def _read(axis: Axis, allowed: Any) -> Limit:
    is_list = pd.api.types.is_list_like(allowed)
    if isinstance(allowed, str) and allowed in _DIRECTIONS and axis.kind != "unordered":
        return Limit(direction=_DIRECTIONS[allowed])
    if axis.has_levels:
        return _read_levels(axis, list(allowed) if is_list else [allowed])
    if not is_list or isinstance(allowed, set | Mapping) or len(allowed := list(allowed)) != 2:
        raise ValueError(
            f"bounds[{axis.name!r}] must be a pair (low, high), with None for an open end, or "
            f"'increase' or 'decrease', not {allowed!r}."
        )
    low, high = (_position(axis, *end) for end in zip(allowed, (-np.inf, np.inf), strict=True))
    if low > high:
        raise ValueError(f"bounds[{axis.name!r}] is {tuple(allowed)!r}. Put the lower end first.")
    return Limit(low, high)


def _position(axis: Axis, value: Any, open_end: float) -> float:
    if is_missing(value):
        return open_end
    frame = axis.conform([value])
    # A narrow float would round the bound, perhaps outward.
    if frame[axis.name].dtype.kind == "f" and isinstance(value, int | float):
        frame = pd.DataFrame({axis.name: [float(value)]})
    return float(axis.positions(frame)[0])


def _read_levels(axis: Axis, levels: list[Any]) -> Limit:
    if not levels:
        return Limit(levels=np.empty(0))
    positions = axis.positions(axis.conform(levels))
    for at in np.flatnonzero(np.isnan(positions)):
        known = list(axis.labels_at(axis.distribution.positions))
        error = unknown(f"level of {axis.name!r}", levels[at], known)
        raise ValueError(f"{error} For levels, bounds lists those that are allowed.")
    return Limit(levels=positions)
