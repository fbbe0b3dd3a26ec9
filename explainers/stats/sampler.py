"""Drawing the background: a small sample that represents all rows, the rare ones included.

Unusual rows get a higher inclusion probability, and each row is weighted by its inverse. Similar
rows form strata. Drawing two rows from each lowers the variance, and also lets it be estimated.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints, weighted_quantiles
from explainers.data.columns import Column, LevelColumn, column_for
from explainers.data.dataset import Dataset
from explainers.data.grouping import Grouping
from explainers.data.random_streams import random_stream
from explainers.data.sample import N_REPLICATES, Draw
from explainers.stats.calibration import ROWS_PER_CONTROL, calibrated
from explainers.stats.forecast import Forecast
from explainers.stats.rarity import Excess, excesses, positions_of

#: With ``n_rows=None``, frequency weights expand to at most this many rows, or 10 times the data.
_EXPANDED_ROWS = 100_000
#: Of the Z-order curve: the bits of a position, the most inputs, and the rows that set its cells.
_BITS, _SORTED_COLUMNS, _QUANTILE_ROWS = 16, 6, 5000
_CACHE_SIZE = 4
#: Spending this share of a sample on rare targets raises other standard errors by 5% at most.
_CHEAP_SHARE = 0.1


class Request(NamedTuple):
    """What a method needs of its rows."""

    n_rows: int | None
    needs_y: bool = False  #: use only rows with a target, and include its rare values
    as_counts: bool = False  #: repeat each row as often as its frequency weight says
    groups: tuple[Grouping, ...] = ()  #: rare groups must be included too
    is_calibrated: bool = False  #: adjust the weights to match the data's known means
    #: Do not stratify by similarity, which would make neighbors differ more than in the data.
    keeps_neighbors: bool = False


class ProbedModel(NamedTuple):
    """A model's data, with its probe rows and its predictions for them."""

    dataset: Dataset
    rows: pd.DataFrame
    predictions: Floats


class _Plan(NamedTuple):
    order: Ints  #: the rows that may be drawn, similar ones side by side
    scores: Floats  #: in that order; inclusion probability is proportional to score times weight


@dataclass(eq=False)
class Sampler:
    """Draws the background for one model, or a shared one for several compared models."""

    models: Sequence[ProbedModel]
    random_state: int
    _cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}}

    def _cached(self, key: Any, make: Any) -> Any:
        """Keep the latest few values of each kind, ``key[0]``. A falsy one is made again."""
        # A plan for data that has since been edited still gives an unbiased sample.
        cache = self._cache.setdefault(key[0], {})
        value = cache[key] = cache.pop(key, None) or make()
        for oldest in list(cache)[:-_CACHE_SIZE]:
            cache.pop(oldest, None)
        return value

    def _weights(self, needs_y: bool) -> Floats:
        weights = self.models[0].dataset.weights
        known = [m.dataset.has_y for m in self.models if needs_y and m.dataset.y is not None]
        with_y = weights * np.any(known, axis=0)
        return np.asarray(with_y) if with_y.any() else weights

    def simplified(self, request: Request) -> Request:
        """Drop the options that make no difference on this data, so that samples are shared."""
        datasets = [model.dataset for model in self.models]
        as_counts = request.as_counts and datasets[0].has_counts and datasets[0].weights.max() > 1
        if as_counts or len(datasets[0]) > (request.n_rows or np.inf):
            # Neighbors are costly, so methods with and without y find them among the same rows.
            needs_y = request.needs_y or (request.keeps_neighbors and self._is_y_cheap())
            return request._replace(as_counts=bool(as_counts), needs_y=needs_y)
        return Request(None, request.needs_y and not all(data.has_y.all() for data in datasets))

    def _is_y_cheap(self) -> bool:
        """Tell whether every row has a target, whose rare values take little of a sample."""
        datasets = [model.dataset for model in self.models]
        if not all(data.y is not None and data.has_y.all() for data in datasets):
            return False

        def share() -> list[float]:
            weights = datasets[0].weights / datasets[0].weights.sum()
            found = _column_excesses(self._requested_columns(Request(None, True)), weights)
            return [sum(weights[rows] @ sizes for rows, sizes in found)]

        return bool(self._cached(("share of y",), share)[0] <= _CHEAP_SHARE)

    def draw(self, request: Request) -> Draw:
        """Choose the rows. Those of weight zero are never among them."""
        draw: Draw = self._cached(("draw", request), lambda: self._draw(request))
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
        order, scores = self._cached(key, lambda: self._plan(request, weights / weights.sum()))
        hits = _expected_hits(scores * weights[order], copies[order], size)
        rng = random_stream(self.random_state, "rows")
        picks, halves = _pick(hits, copies[order], rng)
        by_position = np.argsort(order[picks], kind="stable")
        picks, halves = picks[by_position], halves[by_position]
        rows = order[picks]
        chances = hits[picks] / copies[rows]
        # In each replicate, one row of a stratum gains the weight that the other loses.
        signs = rng.choice([-1.0, 1.0], (size // 2 + 2, N_REPLICATES))[halves // 2]
        replicate_changes = signs * (np.sqrt(1 - chances) * np.where(halves % 2, 1, -1))[:, None]
        # Strata reduce the error of drawing from the data, but not the data's own sampling error.
        halves = np.where(rng.random(size // 2 + 2)[halves // 2] < chances, -1, halves)
        row_weights, row_counts = weights[rows] / hits[picks], counts[rows] / copies[rows]
        serials = np.arange(len(rows))
        draw = Draw(rows, row_weights, chances, row_counts, replicate_changes, halves, serials)
        return self._calibrated(draw) if request.is_calibrated else draw

    def _forecasts(self) -> list[Forecast]:
        fits = (Forecast(m.dataset.schema, m.rows, m.predictions) for m in self.models)
        return list(self._cached(("forecasts",), lambda: list(fits)))

    def _calibrated(self, draw: Draw) -> Draw:
        dataset, forecasts = self.models[0].dataset, self._forecasts()
        count = np.count_nonzero(draw.chances < 1) // (ROWS_PER_CONTROL * len(forecasts))
        if not count:
            return draw

        def means() -> list[Floats]:
            return [forecast.control_means(dataset.weights) for forecast in forecasts]

        is_fixed = all(model.dataset.is_snapshot for model in self.models)
        known = self._cached(("means",), means) if is_fixed else means()
        controls = np.hstack([f.controls(draw.positions)[:, :count] for f in forecasts])
        targets = np.concatenate([model_means[:count] for model_means in known])
        return calibrated(draw, controls, targets, dataset.weights.sum())

    def _plan(self, request: Request, weights: Floats) -> _Plan:
        forecasts, requested = self._forecasts(), self._requested_columns(request)
        inputs = {n: c for m in reversed(self.models) for n, c in m.dataset.schema.columns.items()}
        predicted = [values for forecast in forecasts for values in forecast.predict_all()]
        # A loss or a curve follows the prediction closely, so sample its whole range.
        in_forecasts = (
            Excess(rows, sizes / len(predicted))
            for output in predicted
            for rows, sizes in excesses(output, weights, usual=1)
        )
        in_inputs = _column_excesses([inputs[name] for name in sorted(inputs)], weights)
        in_requested = _column_excesses(requested, weights)
        scores, kinds = _scores([in_inputs, in_forecasts, in_requested], weights)
        keys: Ints
        if request.keeps_neighbors:
            keys = random_stream(self.random_state, "order").integers(2**_BITS, size=len(scores))
        else:
            ranked = zip_longest(*(forecast.columns for forecast in forecasts))
            names = [name for name in dict.fromkeys(chain(*ranked)) if name is not None]
            columns = [*requested[:2], *(inputs[name] for name in names[:_SORTED_COLUMNS])]
            keys = _z_order(predicted[0], list(map(positions_of, columns)), weights * scores)
        rows = np.flatnonzero(weights)
        # Rows that are unusual in the same way stand together, so that they get their exact share.
        order = rows[np.argsort(((kinds << _BITS) + keys)[rows], kind="stable")]
        return _Plan(order, scores[order])

    def _requested_columns(self, request: Request) -> list[Column]:
        datasets = [model.dataset for model in self.models]
        columns = [column_for(g.name, pd.Series(g.codes), is_code=True) for g in request.groups]
        y = next((data.y for data in datasets if request.needs_y and data.y is not None), None)
        return [*columns, *(column_for("y", x) for _, x in (() if y is None else y.items()))]


def _column_excesses(columns: Sequence[Column], weights: Floats) -> Iterator[Excess]:
    for column in columns:
        yield from excesses(positions_of(column), weights, isinstance(column, LevelColumn))


def _scores(parts: Sequence[Iterable[Excess]], weights: Floats) -> tuple[Floats, Ints]:
    """Return each row's sampling score, and a code for the way in which it is unusual."""
    scores, largest = np.ones(len(weights)), np.zeros(len(weights))
    causes, cause = np.zeros(len(weights), dtype=np.int64), 0
    for part in parts:
        added = np.zeros(len(weights))
        for rows, sizes in part:
            added[rows] += sizes
            leads, cause = sizes > largest[rows], cause + 1
            largest[rows[leads]], causes[rows[leads]] = sizes[leads], cause
        # No source of rarity gets more of the sample than the uniform base score does.
        scores += added / max(1.0, float(weights @ added))
    degrees = (np.log2(scores) // 2).astype(np.int64)
    return scores, degrees * (cause + 1) + np.where(degrees > 0, causes, 0)


def _z_order(predicted: Floats, axes: Sequence[Floats], mass: Floats) -> Ints:
    """Return each row's position on a Z-order (Morton) curve through the columns' quantiles."""
    # Every third bit halves the prediction, and the others the columns in turn.
    others = iter(np.arange(_BITS) % len(axes) + 1)
    owners = [0 if bit % 3 == 0 else int(next(others)) for bit in range(_BITS)]
    rows = np.searchsorted(np.cumsum(mass), np.linspace(0, mass.sum(), _QUANTILE_ROWS + 2)[1:-1])
    keys = np.zeros(len(mass), dtype=np.int64)
    for number, positions in enumerate([predicted, *axes]):
        bits = [_BITS - 1 - bit for bit, owner in enumerate(owners) if owner == number]
        cells = np.arange(2 ** len(bits))
        edges = weighted_quantiles(positions[rows], np.ones(len(rows)), cells[1:] / len(cells))
        spread = sum((cells >> at & 1) << bit for at, bit in enumerate(reversed(bits)))
        keys += np.broadcast_to(spread, len(cells))[np.searchsorted(edges, positions)]
    return keys


def _expected_hits(sizes: Floats, limits: Floats, total: int) -> Floats:
    """Scale ``sizes`` to sum to ``total``, with none above its limit."""
    is_full = np.zeros(len(sizes), dtype=bool)
    while True:
        scale = (total - limits[is_full].sum()) / sizes[~is_full].sum()
        overflows = is_full | (sizes * scale >= limits)
        # Rounding must not leave the other rows without any chance.
        if overflows.sum() == is_full.sum() or limits[overflows].sum() >= total:
            return np.where(is_full, limits, np.minimum(sizes * scale, np.nextafter(limits, 0)))
        is_full = overflows


def _pick(hits: Floats, limits: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Take the rows that are certain, and draw two from each stratum of the others.

    A stratum is a run of rows whose expected hits sum to two. Also returns `Draw.halves`.
    """
    certain = np.flatnonzero(hits == limits)
    certain = certain.repeat(limits[certain].astype(np.intp))
    others = np.flatnonzero(hits < limits)
    count = round(hits[others].sum())
    strata = ((np.cumsum(hits[others]) - hits[others] / 2) // 2).astype(np.min_scalar_type(count))
    shuffle = rng.permutation(len(others))
    others = others[shuffle[np.argsort(strata[shuffle], kind="stable")]]
    halves = np.arange(count)
    points = halves + rng.random(count // 2 + 1)[halves // 2]
    drawn = others.take(np.searchsorted(np.cumsum(hits[others]), points), mode="clip")
    return np.concatenate([certain, drawn]), np.concatenate([np.full(len(certain), -1), halves])
