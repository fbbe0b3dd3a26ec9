"""A fitted outline of p(u | v): the chances of u's classes, and its location and spread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.stats.regression.families import Classes, Location, Spread, chances_of
from explainers.stats.regression.fit import Fit, Formula
from explainers.stats.regression.inputs import point_mass, taming_of
from explainers.stats.regression.search import NOTABLE_DEPENDENCE, Search, is_linear
from explainers.stats.regression.terms import Rows, Term

_MAX_CLASSES = 12
#: A number with at most this many values is treated as classes.
_FEW_VALUES = 6
#: The spread is kept within this logarithmic distance of its median.
_SPREAD_RANGE = 5.0


class Coding(NamedTuple):
    """Divides u's values into classes. Those without one of their own form the last, the rest."""

    special: Floats  #: increasing, and possibly ending in NaN
    has_order: bool  #: whether the rest has a location and a spread

    @classmethod
    def of(cls, positions: Floats, is_unordered: bool, has_missing: bool) -> "Coding":
        """Give a class to frequent levels, to a value that dominates, and to missing values."""
        values, counts = np.unique(positions[~np.isnan(positions)], return_counts=True)
        order = np.argsort(-counts, kind="stable")
        has_order = not is_unordered and len(values) > _FEW_VALUES
        if has_order:
            special = values[point_mass(counts)]
        else:
            special = values[order[: min(len(values), _MAX_CLASSES) - 1]]
        return cls(np.sort(np.append(special, [np.nan] * has_missing)), has_order)

    def classes(self, positions: Floats) -> Ints:
        """Return each position's class."""
        at = np.searchsorted(self.special, positions)
        is_special = np.searchsorted(self.special, positions, side="right") > at
        return np.where(is_special, at, len(self.special))


class Scores(NamedTuple):
    """What the law says of some rows."""

    chances: Floats  #: (n_classes, n_rows)
    locations: Floats
    spreads: Floats


@dataclass(frozen=True)
class Law:
    """The formulas for `Scores`. Location and spread are those of ``transform(u)`` in the rest."""

    coding: Coding
    odds: Formula | None
    transform: Callable[[Floats], Floats]
    location: Formula | None
    log_spread: Formula | None
    spread_limits: tuple[float, float]
    #: Of the location, as a share of the rows: how much of u's variance its fit has absorbed.
    optimism: float

    def scores(self, rows: Rows) -> Scores:
        """Evaluate the law on any rows."""
        zeros = np.zeros(rows.size)
        chances = (
            chances_of(self.odds(rows))
            if self.odds
            else np.ones((len(self.coding.special) + 1, rows.size))
        )
        logs = self.log_spread(rows)[0].clip(*self.spread_limits) if self.log_spread else zeros
        return Scores(chances, self.location(rows)[0] if self.location else zeros, np.exp(logs))


class _Shape(NamedTuple):
    """The location and spread of u on one scale."""

    transform: Callable[[Floats], Floats]
    target: Floats
    stretching: float  #: the transform's part of the deviance, by which scales can be compared
    location: Fit
    spread: Fit | None = None

    @property
    def is_plain(self) -> bool:
        """Whether the location is a plain sum of inputs, and the spread constant."""
        return is_linear(self.location) and not (self.spread and self.spread.terms)

    def criterion(self, threshold: float) -> float:
        return self.location.criterion(threshold) + self.stretching + _price(self.spread, threshold)


class LawFit(NamedTuple):
    """A law with the fits that it comes from, where a more thorough search can go on."""

    law: Law
    classes: Fit | None
    shapes: Sequence[_Shape]  #: the chosen one first

    @property
    def fits(self) -> list[Fit]:
        """The fits of the location, the classes and the spread, as far as u has them."""
        chosen = self.shapes[0] if self.shapes else None
        location, spread = (chosen.location, chosen.spread) if chosen else (None, None)
        return [fit for fit in (location, self.classes, spread) if fit is not None]


def fit_law(
    search: Search,
    positions: Floats,
    weights: Floats,
    coding: Coding,
    rng: np.random.Generator,
    start: LawFit | None = None,
) -> LawFit:
    """Fit the law of u, from nothing or from an earlier fit."""
    classes, fit = coding.classes(positions), start.classes if start else None
    indicators = 1.0 * (classes == np.arange(len(coding.special) + 1)[:, None])
    if np.ptp(classes) > 0:
        fit = fit or search.dense(search.linear(search.fit(Classes(indicators, weights))))
        fit = _smoothed(search, search.nonlinear(fit), rng)
    odds = fit.formula if fit else None
    if not coding.has_order:
        return LawFit(Law(coding, odds, np.asarray, None, None, (0, 0), 0), fit, ())
    is_rest = indicators[-1] > 0
    weights = weights * is_rest
    shapes = start.shapes if start else ()
    # Around a sum that has missed its shape, the spread is misleading, so a new start does better.
    if not shapes or is_linear(shapes[0].location):
        shapes = _linear_shapes(search, positions, is_rest, weights)
    shapes = _searched(search, shapes, weights, rng)
    transform, _, _, location, spread = shapes[0]
    assert spread is not None
    optimism = min(location.n_parameters / location.family.size, 0.5)
    law = Law(coding, odds, transform, location.formula, spread.formula, _limits(spread), optimism)
    return LawFit(law, fit, shapes)


def _linear_shapes(
    search: Search, positions: Floats, is_rest: Bools, weights: Floats
) -> list[_Shape]:
    """Try u as it is and tamed, which turns products into sums. The likelier one comes first."""
    exponent = -np.frexp(np.abs(positions[is_rest]).max())[1]

    def plain(x: Floats) -> Floats:
        return np.asarray(np.ldexp(x, exponent))

    known = np.where(is_rest, positions, positions[is_rest][0])
    values, shapes = plain(known), []
    taming = taming_of(values[is_rest])
    transforms = [plain] if taming is None else [plain, lambda x: taming(plain(x))]
    for transform in transforms:
        target = transform(known)
        fit = search.linear(search.fit(Location(target, weights)))
        stretching = 0.0
        if transform is not plain:
            assert taming is not None
            small = 1e-6 * (np.abs(values) + np.median(np.abs(values[values != 0])))
            slopes = np.maximum(taming(values + small) - target, 1e-300) / small
            stretching = -2 * float(fit.family.weights @ np.log(slopes))
        shapes.append(_Shape(transform, target, stretching, fit))
    return sorted(shapes, key=lambda shape: shape.criterion(search.threshold))


def _searched(
    search: Search, shapes: Sequence[_Shape], weights: Floats, rng: np.random.Generator
) -> list[_Shape]:
    """Refine the shapes, and put the best first."""
    refined: list[_Shape] = []
    for shape in shapes:
        shape = _refined(search, shape, weights)
        is_behind = any(
            x.criterion(search.threshold) < shape.criterion(search.threshold) for x in refined
        )
        # Networks can change which scale is better, but a second round of them seldom does.
        may_smooth = not (is_behind if search.is_thorough else shape.is_plain)
        if may_smooth and not shape.location.is_broad:
            fit = _smoothed(search, _reweighted(search, shape, weights), rng)
            shape = _with_location(search, shape, fit, weights)
        refined.append(shape)
        if is_linear(shape.location) or shape.location.is_broad:
            break
    refined.sort(key=lambda shape: shape.criterion(search.threshold))
    return [*refined, *shapes[len(refined) :]]


def _refined(search: Search, shape: _Shape, weights: Floats) -> _Shape:
    """Take turns at the location and the spread, since each is found better given the other."""
    fit = search.nonlinear(shape.location if shape.spread else search.dense(shape.location), 4)
    if shape.spread and fit is shape.location:
        return shape
    shape = _with_location(search, shape, fit, weights)
    if shape.is_plain:
        return shape
    fit = search.linear(weighted := _reweighted(search, shape, weights))
    return _with_location(
        search, shape, fit if weighted.is_broad else search.nonlinear(fit), weights
    )


def _reweighted(search: Search, shape: _Shape, weights: Floats) -> Fit:
    """Fit the location's terms again, with each row weighted by the spread."""
    assert shape.spread is not None
    scales = np.exp(shape.spread.estimate.scores[0].clip(*_limits(shape.spread)))
    return search.fit(Location(shape.target, weights, scales), shape.location.terms)


def _with_location(search: Search, shape: _Shape, location: Fit, weights: Floats) -> _Shape:
    """Give a shape a new location, and the spread around it."""
    family = Spread(shape.target - location.estimate.scores[0], weights)
    if shape.spread and location.terms == shape.location.terms:
        spread = search.fit(family, shape.spread.terms)
    else:
        spread = _spread(search, location, family)
    return shape._replace(location=location, spread=spread)


def _smoothed(search: Search, fit: Fit, rng: np.random.Generator) -> Fit:
    """Try a network where several nonlinear terms suggest that none of them is the right one."""
    n_nonlinear = sum(term.kind not in ("atom", "dense") for term in fit.terms)
    return search.smooth(fit, rng) if n_nonlinear > 2 or search.is_thorough else fit


def _spread(search: Search, location: Fit, family: Spread) -> Fit:
    """Search for the terms of the spread around a location."""
    fit = search.fit(family)
    if location.estimate.is_exact:
        return fit
    extra = []
    if location.terms:
        # Noise often grows with the location, in proportion or less.
        index = location.index
        level = search.rows[index] + (offset := float(location.formula.intercepts[0, 0]))
        floor = 0.05 * float(np.median(np.abs(level))) + 1e-150
        extra = [Term.of("atom", lambda x: np.log(np.hypot(x + offset, floor)), index)]
    fit = search.linear(fit, extra)
    is_flat = search.candidates.dependence(location).max(initial=0) < NOTABLE_DEPENDENCE
    return (
        fit if (is_flat and not fit.terms) or location.is_broad else search.nonlinear(fit, rounds=2)
    )


def _limits(spread: Fit) -> tuple[float, float]:
    logs = spread.estimate.scores[0][spread.family.weights > 0]
    middle = float(np.median(logs))
    return max(logs.min(), middle - _SPREAD_RANGE), min(logs.max(), middle + _SPREAD_RANGE)


def _price(fit: Fit | None, threshold: float) -> float:
    """Return what the criterion charges for the terms of a fit."""
    return 0 if fit is None else fit.criterion(threshold) - fit.estimate.deviance
