"""Levers: the inputs that a counterfactual may change, and the values that each can take."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats, Ints, weighted_quantiles
from explainers.data.axes import FEW_VALUES, Axis, GroupAxis
from explainers.data.grids import most_frequent
from explainers.strategies.counterfactual.limits import FIXED, FREE, Limit

#: New values of a continuous input are decimals, at most this many standard deviations apart.
RESOLUTION = 1e-6
MAX_LEVELS = 2000
_INWARD = np.arange(1, 8) * [[1], [-1]]


@dataclass(frozen=True)
class Member:
    """A column of a group, with its position in each of the group's combinations."""

    axis: Axis
    positions: Floats
    limit: Limit


@dataclass(frozen=True)
class Lever:
    """One axis, and the positions that it can move to.

    Attributes
    ----------
    values : ndarray or None
        All of them, in increasing order; or None if they are the multiples of ``10**-digits``
        from ``low`` to ``high``.
    spread, median : float
        The standard deviation and the median of the data.
    """

    axis: Axis
    limit: Limit
    low: float
    high: float
    spread: float
    median: float
    values: Floats | None = None
    digits: int = 0
    members: tuple[Member, ...] = ()

    @property
    def key(self) -> Hashable:
        """What is equal for two levers of one data set that can take the same positions."""
        values = None if self.values is None else self.values.tobytes()
        return tuple(self.axis.column_names), self.low, self.high, self.digits, values

    def snap(self, positions: Any, shift: int | Ints = 0, up: bool | Bools = False) -> Floats:
        """Return the allowed positions at or below (or above) some, moved on by ``shift`` steps."""
        if self.values is not None:
            below = np.searchsorted(self.values, positions, "right") - 1
            ranks = np.where(up, np.searchsorted(self.values, positions), below)
            return np.asarray(self.values.take(ranks + shift, mode="clip"))
        steps = _in_steps(positions, self.digits, up) + shift
        return np.minimum(np.maximum(_from_steps(steps, self.digits), self.low), self.high)

    def permits(self, positions: Floats, own: float, own_members: Floats) -> Bools:
        """Tell which of the lever's positions one row may move to."""
        is_allowed = self.limit.permits(positions, own) & (positions != own)
        for member, kept in zip(self.members, own_members, strict=True):
            assert self.values is not None
            new = member.positions[np.searchsorted(self.values, positions)]
            stays = np.isnan(new) if np.isnan(kept) else new == kept
            is_allowed &= stays | member.limit.permits(new, kept)
        return np.asarray(is_allowed)


def _from_steps(steps: Floats, digits: int) -> Floats:
    # Dividing gives the float that a short decimal reads as; multiplying by 0.001 need not.
    return steps / 10.0**digits if digits > 0 else steps * 10.0**-digits


def _in_steps(positions: Floats, digits: int, up: bool | Bools) -> Floats:
    steps = np.rint(positions * 10.0**digits)
    nearest = _from_steps(steps, digits)
    return np.asarray(steps + np.where(up, nearest < positions, 0.0 - (nearest > positions)))


def levers_of(job: Job, limits: Mapping[tuple[str, ...], Limit]) -> list[Lever]:
    """Return the levers in order of name, so that the order of columns never breaks a tie."""
    levers = []
    for axis in sorted(_axes(job), key=lambda axis: axis.name):
        limit = limits.get(tuple(axis.column_names), FREE)
        if limit is FIXED or not len(axis.distribution.positions):
            continue
        if axis.no_grid_reason and limit.levels is None:
            job.notes.append(f"{axis.name} stays as it is: it holds ids, or dates as text.")
            continue
        lever = _level_lever(job, axis, limit) if axis.has_levels else _number_lever(axis, limit)
        if lever is None:
            continue
        if isinstance(axis, GroupAxis) and lever.values is not None:
            frame = axis.frame(lever.values)
            parts = [Axis(column.name, [column], job.dataset.axes) for column in axis.columns]
            members = (Member(a, a.positions(frame), limits.get((a.name,), FREE)) for a in parts)
            lever = replace(lever, members=tuple(members))
        levers.append(lever)
    return levers


def _axes(job: Job) -> Iterator[Axis]:
    """Yield each variable's axes. A group's discrete columns move together, even beside others."""
    axes = job.dataset.axes
    for name in job.dataset.schema.variables:
        parts = axes.named(name)
        discrete = [a for a in parts if a.has_levels or len(a.distribution.positions) <= FEW_VALUES]
        if len(discrete) > 1:
            parts = [part for part in parts if part not in discrete]
            title = f"{name} (levels)" if any(part.name == name for part in parts) else name
            yield GroupAxis(title, [part.columns[0] for part in discrete], axes)
        yield from parts


def _level_lever(job: Job, axis: Axis, limit: Limit) -> Lever | None:
    positions, shares, _ = axis.distribution
    values = positions[limit.permits(positions)]
    if len(values) > MAX_LEVELS and limit.levels is None:
        job.notes.append(f"{axis.name}: the {MAX_LEVELS:,} most frequent levels were tried.")
        values = most_frequent(axis.distribution, MAX_LEVELS)
    if not len(values):
        return None
    median = weighted_quantiles(positions, shares, np.array([0.5]))[0]
    return Lever(axis, limit, values[0], values[-1], 1.0, median, values)


def _number_lever(axis: Axis, limit: Limit) -> Lever | None:
    positions, shares, _ = axis.distribution
    low, high = max(positions[0], limit.low), min(positions[-1], limit.high)
    span = positions[-1] - positions[0]
    if low > high or not span:
        return None
    scaled = (positions - positions[0]) / span
    centred = scaled - np.average(scaled, weights=shares)
    spread = span * np.sqrt(np.average(centred**2, weights=shares))
    median = weighted_quantiles(positions, shares, np.array([0.5]))[0]
    is_whole = bool((positions == positions.round()).all())
    # Times of day, and midnights in a zone, lie on no decimal scale of days.
    if is_whole or axis.kind != "date":
        finest = max(spread * RESOLUTION, 100 * np.spacing(np.abs(positions).max()), is_whole)
        digits = _digits_kept(axis, -int(np.floor(np.log10(finest))), low, high)
        ends = _ends(axis, digits, low, high)
        if ends[0] <= ends[1]:
            return Lever(axis, limit, *ends, spread, median, None, digits)
    values = positions[limit.permits(positions)]
    return (
        Lever(axis, limit, values[0], values[-1], spread, median, values) if len(values) else None
    )


def _is_plain(axis: Axis) -> bool:
    """Tell whether the column's dtype keeps every position that the data's own values suggest."""
    dtype = axis.columns[0].dtype
    return bool(dtype == np.float64 or dtype.kind in "iuMm")


def _digits_kept(axis: Axis, digits: int, low: float, high: float) -> int:
    """Drop the digits that the column's dtype, such as float32 or a decimal, would not keep."""
    while not _is_plain(axis) and 10.0**-digits < high - low:
        steps = _in_steps(np.array([[low], [high]]), digits, False) + _INWARD
        probes = _from_steps(steps.ravel(), digits)
        if (np.abs(axis.positions(axis.frame(probes)) - probes) <= 10.0**-digits / 4).all():
            break
        digits -= 1
    return digits


def _ends(axis: Axis, digits: int, low: float, high: float) -> tuple[float, float]:
    """Return the first and last step that lie in the range, also once the dtype has rounded."""
    steps = _in_steps(np.array([low, high]), digits, np.array([True, False]))
    if not _is_plain(axis):
        stored = axis.positions(axis.frame(_from_steps(steps, digits)))
        steps += [int(stored[0] < low), -int(stored[1] > high)]
    first, last = _from_steps(steps, digits)
    return float(first), float(last)
