"""The option ``transition``: given changes of an input, in place of those between neighbors."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.axes import MAX_LEVELS, Axis
from explainers.data.grids import most_frequent
from explainers.engines import Assignment, progress
from explainers.plots.layout.formatting import number, value_text

_STEP = re.compile(r"[+-](\d+\.?\d*|\.\d+)(e[+-]?\d+)?|sd|iqr")
#: Over a longer span, the time of day at its ends is not worth showing.
_MANY_DAYS = 30
_FORMS = 'two different values, one level, a step such as "+1", "sd" or "iqr", or a list of these'


class Transition(NamedTuple):
    """One change of one input, for each sampled row that can make it."""

    axis: Axis
    unit: str
    length: float  #: signed, along the axis; 1 between unordered levels
    values: pd.DataFrame
    rows: Ints
    starts: Ints  #: for each of ``rows``, the row of ``values`` before the change
    ends: Ints

    def changes(self, job: Job) -> Iterator[tuple[Ints, Floats]]:
        """Yield some of the rows at a time, with the change in their predictions."""
        for part in progress.each(slices(len(self.rows), 2**21 // job.engine.n_outputs)):
            picks = np.concatenate([self.starts[part], self.ends[part]])
            used, picks = np.unique(picks, return_inverse=True)
            asked = Assignment(np.tile(self.rows[part], 2), self.values.take(used), picks)
            before, after = np.split(job.engine.assign([asked])[0], 2)
            yield self.rows[part], after - before


def read_transitions(job: Job, given: Mapping[Any, Sequence[Any]]) -> list[Transition]:
    """Read the option, leaving out the variables that only other compared models take."""
    transitions: dict[tuple[str, str], Transition] = {}
    for variable, items in given.items():
        if (name := job.variables.name(variable)) is None:
            continue
        axis = job.dataset.axes.one(name)
        are_several = all(isinstance(item, tuple) or _is_step(axis, item) for item in items)
        if len(items) == 1 and axis.has_levels and not are_several:
            items, are_several = _from_level(job, axis, items[0]), True
        for item in items if items and are_several else [tuple(items)]:
            one = _fixed(job, axis, item) if isinstance(item, tuple) else _step(job, axis, item)
            transitions[axis.name, one.unit] = one
    return list(transitions.values())


def _from_level(job: Job, axis: Axis, level: Any) -> list[tuple[Any, Any]]:
    """Return the changes from one level to each of the others."""
    positions = most_frequent(axis.distribution, MAX_LEVELS)
    if len(positions) < len(axis.distribution.positions):
        job.notes.append(f"{axis.name}: the {MAX_LEVELS} most frequent levels are compared.")
    others = positions[positions != axis.positions(axis.conform([level]))[0]]
    return [(level, other) for other in axis.labels_at(others)]


def _is_step(axis: Axis, item: Any) -> bool:
    if not isinstance(item, str) or not _STEP.fullmatch(item.strip().lower()):
        return False
    # A level may be called "+1" itself.
    return not axis.has_levels or item not in axis.labels_at(axis.distribution.positions).tolist()


def _fixed(job: Job, axis: Axis, ends: Sequence[Any], name: str = "") -> Transition:
    refusal = ValueError(f"transition[{axis.name!r}] must be {_FORMS}, not {ends!r}.")
    if len(ends) != 2:
        raise refusal
    frame = axis.conform(ends)
    job.model.require_accepted(frame)
    if frame.duplicated().any() or frame.isna().any(axis=None):
        raise refusal
    length = 1.0 if axis.kind == "unordered" else np.diff(axis.positions(frame))[0]
    labels, rows = axis.labels(frame).tolist(), np.arange(len(job.sample))
    if name:
        labels = [number(x, 4) if isinstance(x, float) else x for x in labels]
    if name and axis.kind == "date" and length > _MANY_DAYS:
        labels = [x.date() if isinstance(x, datetime) else x for x in labels]
    texts = (value_text(x) if isinstance(x, datetime) else str(x) for x in labels)
    unit = f"{name}: " * bool(name) + " → ".join(texts)
    return Transition(axis, unit, length, frame, rows, 0 * rows, 0 * rows + 1)


def _step(job: Job, axis: Axis, text: str) -> Transition:
    text = text.strip().lower()
    if axis.kind == "unordered" or (
        axis.kind == "ordered" and (text in ("sd", "iqr") or float(text) % 1)
    ):
        raise ValueError(
            f"transition[{axis.name!r}] cannot be the step {text!r}, since the variable has "
            f"{axis.kind} levels. Give two of them, as (start, end)."
        )
    if text in ("sd", "iqr"):
        shared = job.variables.shared_axis(axis)
        points = _spread(
            shared, text, job.peers[0].weights.sum() if job.dataset.has_counts else None
        )
        if not points[0] < points[1]:
            raise ValueError(f"The {text} of {axis.name!r} is zero. Give a step, or two values.")
        return _fixed(job, axis, shared.labels_at(points).tolist(), text)
    step, positions = float(text), axis.positions(job.sample.frame)
    can_move = np.isfinite(positions)
    if axis.has_levels:
        can_move &= np.isin(positions + step, axis.distribution.positions)
    else:
        can_move &= ~_is_refused(job, axis, positions + step, text)
    rows = np.flatnonzero(can_move)
    if not len(rows) or not step:
        raise ValueError(f"No row can make the step {text!r} in {axis.name!r}.")
    if axis.has_levels:
        job.notes.append(f"{axis.name} {text}: rows that have no such level to go to are left out.")
    places = np.concatenate([positions[rows], positions[rows] + step])
    distinct, picks = np.unique(places, return_inverse=True)
    values = axis.frame(distinct)
    job.model.require_accepted(values)
    starts, ends = picks[: len(rows)], picks[len(rows) :]
    # A column of few digits, such as a float32, may not be able to hold so small a step.
    held = axis.positions(values)
    if not np.allclose(held[ends] - held[starts], step, rtol=1e-3, atol=0):
        raise ValueError(
            f"The column {axis.name!r} cannot hold a step of {text}. Use a larger one."
        )
    unit = text + {"date": " days", "ordered": " level"}.get(axis.kind, "")
    return Transition(axis, unit, step, values, rows, starts, ends)


def _is_refused(job: Job, axis: Axis, ends: Floats, text: str) -> Bools:
    """Tell which steps end past the data, if the model takes no such value, as a spline may not."""
    known = axis.distribution.positions
    low, high = known.min(initial=np.inf), known.max(initial=-np.inf)
    is_past: Bools = np.isfinite(ends) & ((ends < low) | (ends > high))
    if not is_past.any():
        return is_past
    rows = np.flatnonzero(is_past)
    furthest = rows[[np.abs(ends[rows] - low / 2 - high / 2).argmax()]]
    asked = Assignment(furthest, axis.frame(ends[furthest]), np.zeros(1, np.intp))
    try:
        with progress.part(0):
            job.engine.assign([asked])
    except Exception:  # Each library has its own error for this.
        if is_past.sum() == np.isfinite(ends).sum():
            raise
        percent = number(100 * job.sample.weights[rows].sum(), 2)
        job.notes.append(
            f"{axis.name} {text}: the model refuses values beyond the data's range, so the rows "
            f"that would leave it ({percent}%) are left out."
        )
        return is_past
    return np.zeros(len(ends), dtype=bool)


def _spread(axis: Axis, name: str, total: float | None) -> Floats:
    """Return the quartiles, or half a standard deviation to each side of the mean."""
    values, shares, missing_share = axis.distribution
    if not len(values):
        return np.full(2, np.nan)
    n_rows = (total or len(axis.columns[0].values)) * (1 - missing_share)
    if name == "iqr":
        # As numpy's default: between the two nearest rows, where whole weights are repeated rows.
        places, ends = (
            (n_rows - 1) * np.array([0.25, 0.75]),
            np.cumsum(shares / shares.sum()) * n_rows,
        )
        low, high = (values[np.searchsorted(ends[:-1], np.floor(places) + x)] for x in (0.5, 1.5))
        return np.asarray(low + (high - low) * (places % 1))
    mean = np.average(values, weights=shares)
    variance = np.average(np.square(values - mean), weights=shares) * n_rows / max(n_rows - 1, 1)
    return np.asarray(mean + np.sqrt(variance) * np.array([-0.5, 0.5]))
