"""Regional effects: regions of the other inputs within which an input's ICE curves are alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from explainers.core.job import Job
from explainers.core.strategy import register_strategy
from explainers.data.arrays import Floats, objects, slices
from explainers.data.grids import Grid
from explainers.data.options import Names
from explainers.engines import progress
from explainers.model import IDENTITY
from explainers.results import Result
from explainers.results.regions import RegionsResult
from explainers.stats.rules.tree import Limits
from explainers.strategies.profiles.base import GridStrategy, point_keys, stacked
from explainers.strategies.profiles.mean import require_few_values
from explainers.strategies.rules.finder import (
    Depth,
    Leaf,
    RuleFinder,
    SplittingStrategy,
    conditions_table,
)

_VALUES_AT_ONCE = 2**21
#: A region holds this share of the rows at least, as its curve needs more of them than a mean does.
_MIN_SHARE = 0.02
#: Each split must remove this share of the curves' spread...
_MIN_EXPLAINED = 0.1
#: ...and move them by so many standard deviations of the predictions.
_MIN_SIZE = 0.03


class _Region(NamedTuple):
    grid: Grid
    leaf: Leaf
    curve: Floats
    shares: Floats  #: of its rows, at each point
    explained: float
    spread: float


@register_strategy
class RegionalEffects(GridStrategy, SplittingStrategy):
    """Partial dependence within regions of the other inputs, where an input acts differently.

    A small tree finds the regions from the centred ICE curves of half of the rows. ``explained``
    is the share of the other half's spread that they remove. If the model has a link, they are
    found on its scale, since the link alone bends the curves without any interaction.

    Parameters
    ----------
    split_on : list, optional
        The columns that regions may use, also ones that the model does not take. By default, the
        model's other inputs.

    Examples
    --------
    >>> crossed = Explainer(lambda rows: rows.bmi * (rows.age > 50), X)
    >>> crossed.model_profile("regions", variables="bmi").result["group"].unique().tolist()
    ['age <= 50', 'age > 50']
    """

    type: ClassVar[str] = "regions"

    split_on: Names | None = None
    depth: Depth = 2
    grid_points: int = Field(default=21, ge=2, le=10_000)
    n_rows: PositiveInt | None = 1000

    def compute(self, job: Job) -> Result:
        grids = self._grids(job)
        self._require_room(job, grids)
        finder, searched = RuleFinder([job], self.split_on, "split_on"), _on_link_scale(job)
        predicted, weights = searched.engine.predict(), job.sample.weights
        size, back = _spread(predicted, weights), _way_back(job, searched, predicted)
        regions = []
        for grid, searched_curves, curves in _curves(job, searched, back, grids):
            leaves, explained, spread = self._regions(searched, finder, grid, searched_curves, size)
            cells = grid.nearest(grid.axis.positions(job.sample.frame))
            for leaf in leaves:
                own = weights * leaf.inside / (weights @ leaf.inside)
                curve = np.tensordot(own, curves, 1)
                shares = np.bincount(cells + 1, own, len(grid) + 1)[1:].astype(float)
                regions.append(_Region(grid, leaf, curve, shares, explained, spread / (size or 1)))
        return _result(job, finder, regions, self._axes_table(job, grids))

    def _require_room(self, job: Job, grids: Sequence[Grid]) -> None:
        n_points = sum(map(len, grids))
        job.require_room(n_points * 2**self.depth, "These profiles", "Use fewer points.")
        n_values = len(job.sample) * max(map(len, grids), default=0) * len(job.outputs)
        require_few_values(n_values, "One input's ICE curves", "n_rows or grid_points")

    def _regions(
        self, job: Job, finder: RuleFinder, grid: Grid, curves: Floats, size: float
    ) -> tuple[list[Leaf], float, float]:
        """Return the regions, the share of the spread that they remove, and that spread."""
        # Each point counts as much as the data near it; a user's grid may lie outside the data.
        shares = grid.shares + (1e-3 / len(grid))
        shares = (shares / shares.sum())[:, None]
        centred = (curves - (curves * shares).sum(axis=1, keepdims=True)) * np.sqrt(shares)
        targets = centred.reshape(len(curves), -1)
        spread, noise = _spread(targets, job.sample.weights), job.noise_floor(curves)
        whole = [finder.leaf(())]
        if spread <= noise:
            return whole, 0.0, 0.0
        if job.model.predictor.quantity == "probability" and _parallel_as_log_odds(curves, noise):
            job.notes.append("An input that only adds to the log-odds has no regions.")
            return whole, 0.0, 0.0
        least, own = max(noise, _MIN_SIZE * size), grid.axis.column_names
        limits = Limits(self.depth, _MIN_SHARE, _MIN_EXPLAINED, least, own, look_ahead=1)
        leaves = finder.tree(targets, limits)
        explained = finder.halves.r_squared(targets, [leaf.inside for leaf in leaves])
        if len(leaves) > 1 and explained >= _MIN_EXPLAINED:
            return leaves, explained, spread
        return whole, 0.0, spread


def _result(job: Job, finder: RuleFinder, found: list[_Region], axes: pd.DataFrame) -> Result:
    names, leaves = [region.grid.name for region in found], [region.leaf for region in found]
    rules, sizes = finder.keys(leaves), [len(region.grid) for region in found]
    explained = np.array([region.explained for region in found])
    points = point_keys(names, [region.grid.labels for region in found])
    keys = {"variable": points["variable"], "group": objects(rules["rule"]).repeat(sizes), **points}
    numbers = {
        "estimate": stacked([region.curve for region in found], len(job.outputs)),
        "share": stacked([region.shares for region in found]),
        "explained": explained.repeat(sizes)[:, None],
    }
    regions = {"label": job.model.label, "variable": names, **rules, "explained": explained}
    regions |= {"spread": [region.spread for region in found], "query": finder.queries(leaves)}
    sides = {"regions": pd.DataFrame(regions), "conditions": conditions_table(job, leaves)}
    return job.result(job.table(keys, numbers), RegionsResult, axes=axes, **sides)


def _spread(values: Floats, weights: Floats) -> float:
    """Return the root mean squared distance of the rows from their mean."""
    return float(np.sqrt(weights @ np.square(values - weights @ values).sum(axis=1)))


def _way_back(job: Job, searched: Job, margins: Floats) -> Callable[[Floats], Floats] | None:
    """Return what turns the searched curves into the shown ones, if that needs no model call."""
    link = job.model.predictor.adapter.link
    if searched is job or link is None:
        return np.asarray
    predicted = job.engine.predict()
    # One class of many, say, does not follow from its own margin.
    if len(job.outputs) != searched.model.predictor.n_margins:
        return None
    undone = link.inverse(margins)
    is_same = undone.shape == predicted.shape and np.abs(
        undone - predicted
    ).max() <= job.noise_floor(predicted)
    return link.inverse if is_same and searched.outputs == job.outputs else None


def _on_link_scale(job: Job) -> Job:
    link = job.model.predictor.adapter.link
    if link is None or link == IDENTITY or job.model.predictor.scale == "link":
        return job
    job.notes.append(f"Regions are found on the model's {link.name} scale.")
    return replace(job, model=job.model.changed(scale="link")).on(job.sample)


def _curves(
    job: Job, searched: Job, back: Callable[[Floats], Floats] | None, grids: Sequence[Grid]
) -> Iterator[tuple[Grid, Floats, Floats]]:
    """Yield each grid with its searched and its shown curves.

    Many grids go in one sweep, since each sweep builds and encodes rows with all of the columns.
    """
    largest = len(job.sample) * max(map(len, grids), default=1) * len(job.outputs)
    for batch in progress.each(slices(len(grids), _VALUES_AT_ONCE // largest)):
        with progress.part(0.8 if back else 0.4):
            found = _ice_curves(searched, grids[batch])
        shown = map(back, found) if back else _ice_curves(job, grids[batch])
        yield from zip(grids[batch], found, shown, strict=True)


def _ice_curves(job: Job, grids: Sequence[Grid]) -> list[Floats]:
    """Return every row's curve along each grid, with shape (n_rows, n_points, n_outputs)."""
    swept = job.engine.sweep([grid.frame for grid in grids], np.arange(len(job.sample)))
    return [one.curves.swapaxes(0, 1) for one in swept]


def _parallel_as_log_odds(curves: Floats, noise: float) -> bool:
    """Tell whether each step along the grid adds the same to all rows' log-odds, up to rounding.

    So it is for a logistic model inside a function, which declares no link.
    """
    if np.mean((curves > 0) & (curves < 1)) < 0.9:
        return False
    chances = np.clip(curves, noise, 1 - noise)
    steps = np.diff(np.log(chances / (1 - chances)), axis=1)
    errors = np.where(chances == curves, 2 * noise / (chances * (1 - chances)), np.inf)
    errors = errors[:, 1:] + errors[:, :-1]
    return bool(((steps - errors).max(axis=0) <= (steps + errors).min(axis=0)).all())
