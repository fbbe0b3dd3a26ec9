"""Drawing few rows that stand for all of them, the rare ones included.

A row's chance grows with how unusual it is, and its weight is one over that chance. Similar rows
form strata, from each of which two are drawn: that evens the sample out, and shows its error.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints, weighted_quantiles
from explainers.data.columns import Column, LevelColumn, column_for
from explainers.data.dataset import Dataset
from explainers.data.names import position_of
from explainers.data.random_streams import random_stream
from explainers.data.sample import N_REPLICATES, Draw
from explainers.stats.calibration import ROWS_PER_CONTROL, calibrated
from explainers.stats.forecast import Forecast
from explainers.stats.rarity import Excess, excesses, line_of

#: With ``n_rows=None``, counts are written out to this many rows, or ten times the data's.
_EXPANDED_ROWS = 100_000
_BITS, _SORTED_COLUMNS, _QUANTILE_ROWS = 16, 6, 5000
_KEPT = 4


class Request(NamedTuple):
    """What a method needs of its rows."""

    n_rows: int | None
    needs_y: bool = False  #: only rows that have one, and its rare values among them
    as_counts: bool = False  #: a row with a whole weight comes that many times
    groups: Hashable | None = None  #: a column whose rare levels must be seen too
    is_calibrated: bool = False  #: with weights that match the data's means, for taking means
    #: Strata spread rows out evenly, so that neighbors would differ more than they truly do.
    keeps_neighbors: bool = False


class Tried(NamedTuple):
    """A model's data, with the rows that it was tried on and its predictions for them."""

    dataset: Dataset
    rows: pd.DataFrame
    predictions: Floats


class _Plan(NamedTuple):
    order: Ints  #: the rows that may be drawn, similar ones side by side
    scores: Floats  #: in that order, what their chances are in proportion to, apart from weights


@dataclass(eq=False)
class Sampler:
    """Draws the rows that one model, or several compared ones, are explained on."""

    models: Sequence[Tried]
    random_state: int
    _kept: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    def _remembered(self, key: Any, make: Any) -> Any:
        # A stale plan, of data that was edited since, still gives an unbiased sample.
        kept = self._kept.setdefault(key[0], {})
        found = kept[key] = kept.pop(key, None) or make()
        for oldest in list(kept)[:-_KEPT]:
            kept.pop(oldest, None)
        return found

    def _weights(self, needs_y: bool) -> Floats:
        weights = self.models[0].dataset.weights
        known = [own.dataset.has_y for own in self.models if needs_y and own.dataset.y is not None]
        with_y = weights * np.any(known, axis=0)
        return np.asarray(with_y) if with_y.any() else weights

    def simplified(self, request: Request) -> Request:
        """Leave out what makes no difference on this data, so that requests share their rows."""
        datasets = [own.dataset for own in self.models]
        as_counts = request.as_counts and datasets[0].has_counts and datasets[0].weights.max() > 1
        if as_counts or len(datasets[0]) > (request.n_rows or np.inf):
            return request._replace(as_counts=bool(as_counts))
        return Request(None, request.needs_y and not all(own.has_y.all() for own in datasets))

    def draw(self, request: Request) -> Draw:
        """Choose the rows. Those of weight zero are never among them."""
        draw: Draw = self._remembered(("draw", request), lambda: self._draw(request))
        return draw

    def _draw(self, request: Request) -> Draw:
        weights, are_counts = self._weights(request.needs_y), self.models[0].dataset.has_counts
        counts = weights if are_counts else np.ones(len(weights))
        copies = (counts if request.as_counts else 1.0) * (weights > 0)
        size = request.n_rows or max(_EXPANDED_ROWS, 10 * len(weights))
        if copies.sum() <= size:
            rows = np.arange(len(weights)).repeat(copies.astype(np.intp))
            return Draw.certain(rows, weights[rows] / copies[rows], counts[rows] / copies[rows])
        key = ("plan", request.needs_y, request.groups, request.keeps_neighbors)
        order, scores = self._remembered(key, lambda: self._plan(request, weights / weights.sum()))
        hits = _expected_hits(scores * weights[order], copies[order], size)
        rng = random_stream(self.random_state, "rows")
        picks, halves = _pick(hits, copies[order], rng)
        by_position = np.argsort(order[picks], kind="stable")
        picks, halves = picks[by_position], halves[by_position]
        rows = order[picks]
        chances = hits[picks] / copies[rows]
        # In each stratum, one row gains what the other loses.
        signs = rng.choice([-1.0, 1.0], (size // 2 + 2, N_REPLICATES))[halves // 2]
        swings = signs * (np.sqrt(1 - chances) * np.where(halves % 2, 1, -1))[:, None]
        # Strata even out which rows are drawn, but not which rows the data happens to hold.
        halves = np.where(rng.random(size // 2 + 2)[halves // 2] < chances, -1, halves)
        own = weights[rows] / hits[picks], chances, counts[rows] / copies[rows]
        draw = Draw(rows, *own, swings, halves)
        return self._calibrated(draw) if request.is_calibrated else draw

    def _forecasts(self) -> list[Forecast]:
        def fit() -> list[Forecast]:
            return [Forecast(own.dataset.schema, own.rows, own.predictions) for own in self.models]

        return list(self._remembered(("forecasts",), fit))

    def _calibrated(self, draw: Draw) -> Draw:
        dataset, forecasts = self.models[0].dataset, self._forecasts()
        count = np.count_nonzero(draw.chances < 1) // (ROWS_PER_CONTROL * len(forecasts))
        if not count:
            return draw

        def means() -> list[Floats]:
            return [own.control_means(dataset.weights) for own in forecasts]

        is_fixed = all(own.dataset.is_snapshot for own in self.models)
        known = self._remembered(("means",), means) if is_fixed else means()
        controls = np.hstack([own.controls(draw.positions)[:, :count] for own in forecasts])
        targets = np.concatenate([own[:count] for own in known])
        return calibrated(draw, controls, targets, dataset.weights.sum())

    def _plan(self, request: Request, weights: Floats) -> _Plan:
        forecasts, asked = self._forecasts(), self._asked_columns(request)
        inputs = {n: c for m in reversed(self.models) for n, c in m.dataset.schema.columns.items()}
        predicted = [values for own in forecasts for values in own.everywhere()]
        # A loss or a curve follows the prediction closely, so its whole range is worth rows.
        in_forecasts = (
            Excess(rows, sizes / len(predicted))
            for own in predicted
            for rows, sizes in excesses(own, weights, usual=1)
        )
        in_inputs = _of_columns([inputs[name] for name in sorted(inputs)], weights)
        scores, kinds = _scores([in_inputs, in_forecasts, _of_columns(asked, weights)], weights)
        places: Ints
        if request.keeps_neighbors:
            places = random_stream(self.random_state, "order").integers(2**_BITS, size=len(scores))
        else:
            ranked = zip_longest(*(own.columns for own in forecasts))
            names = list(dict.fromkeys(name for own in ranked for name in own if name is not None))
            columns = [*asked[:2], *(inputs[name] for name in names[:_SORTED_COLUMNS])]
            places = _interleaved(predicted[0], list(map(line_of, columns)), weights * scores)
        rows = np.flatnonzero(weights)
        # Rows that are unusual in the same way stand together, so that they get their exact share.
        order = rows[np.argsort(((kinds << _BITS) + places)[rows], kind="stable")]
        return _Plan(order, scores[order])

    def _asked_columns(self, request: Request) -> list[Column]:
        datasets, columns = [own.dataset for own in self.models], []
        tables = {name: own.table for own in datasets for name in own.table}
        at = None if request.groups is None else position_of(request.groups, list(tables))
        if at is not None:
            name = list(tables)[at]
            columns.append(column_for(name, tables[name][name]))
        y = next((own.y for own in datasets if request.needs_y and own.y is not None), None)
        return [*columns, *(column_for("y", x) for _, x in (() if y is None else y.items()))]


def _of_columns(columns: Sequence[Column], weights: Floats) -> Iterator[Excess]:
    for column in columns:
        yield from excesses(line_of(column), weights, isinstance(column, LevelColumn))


def _scores(parts: Sequence[Iterable[Excess]], weights: Floats) -> tuple[Floats, Ints]:
    """Return what each row's chance is in proportion to, and a number for how it is unusual."""
    scores, largest = np.ones(len(weights)), np.zeros(len(weights))
    causes, cause = np.zeros(len(weights), dtype=np.int64), 0
    for part in parts:
        added = np.zeros(len(weights))
        for rows, sizes in part:
            added[rows] += sizes
            leads, cause = sizes > largest[rows], cause + 1
            largest[rows[leads]], causes[rows[leads]] = sizes[leads], cause
        # No part takes more rows than all alike do.
        scores += added / max(1.0, float(weights @ added))
    degrees = (np.log2(scores) // 2).astype(np.int64)
    return scores, degrees * (cause + 1) + np.where(degrees > 0, causes, 0)


def _interleaved(predicted: Floats, lines: Sequence[Floats], mass: Floats) -> Ints:
    """Return each row's place on a Z-shaped curve through the quantiles of some lines."""
    # Every third bit halves the prediction, and the others the columns in turn.
    others = iter(np.arange(_BITS) % len(lines) + 1)
    owners = [0 if bit % 3 == 0 else int(next(others)) for bit in range(_BITS)]
    some = np.searchsorted(np.cumsum(mass), np.linspace(0, mass.sum(), _QUANTILE_ROWS + 2)[1:-1])
    keys = np.zeros(len(mass), dtype=np.int64)
    for number, line in enumerate([predicted, *lines]):
        bits = [_BITS - 1 - bit for bit, owner in enumerate(owners) if owner == number]
        cells = np.arange(2 ** len(bits))
        edges = weighted_quantiles(line[some], np.ones(len(some)), cells[1:] / len(cells))
        spread = sum((cells >> at & 1) << bit for at, bit in enumerate(reversed(bits)))
        keys += np.broadcast_to(spread, len(cells))[np.searchsorted(edges, line)]
    return keys


def _expected_hits(sizes: Floats, most: Floats, total: int) -> Floats:
    """Scale ``sizes`` to sum to ``total``, with none above its ``most``."""
    is_full = np.zeros(len(sizes), dtype=bool)
    while True:
        scale = (total - most[is_full].sum()) / sizes[~is_full].sum()
        overflows = is_full | (sizes * scale >= most)
        # Rounding must not leave the other rows without any chance.
        if overflows.sum() == is_full.sum() or most[overflows].sum() >= total:
            return np.where(is_full, most, np.minimum(sizes * scale, np.nextafter(most, 0)))
        is_full = overflows


def _pick(hits: Floats, most: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Take the certain rows, and two from each stretch of the others that expects two.

    Also return the drawn ones' numbers, of which 0 and 1 share a stratum, and so on.
    """
    certain = np.flatnonzero(hits == most)
    certain = certain.repeat(most[certain].astype(np.intp))
    others = np.flatnonzero(hits < most)
    count = round(hits[others].sum())
    strata = ((np.cumsum(hits[others]) - hits[others] / 2) // 2).astype(np.min_scalar_type(count))
    shuffle = rng.permutation(len(others))
    others = others[shuffle[np.argsort(strata[shuffle], kind="stable")]]
    halves = np.arange(count)
    points = halves + rng.random(count // 2 + 1)[halves // 2]
    drawn = others.take(np.searchsorted(np.cumsum(hits[others]), points), mode="clip")
    return np.concatenate([certain, drawn]), np.concatenate([np.full(len(certain), -1), halves])
