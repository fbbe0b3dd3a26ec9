"""Whether pairs are really alike: what the other inputs still say about u after matching.

Each row in turn is held out, and its residual is compared with those of the rows nearest to it in
the other inputs. If the law has missed nothing, they are no more alike than any two partners.
"""

from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.stats.features import frequent_levels, indicators
from explainers.stats.neighbors.law import Coding, LawFit, Scores, fit_law
from explainers.stats.neighbors.nearness import Space, nearest_rows, spaces_for
from explainers.stats.regression.search import Search

#: Below this overlap, the other inputs all but determine u, and no comparison is supported.
LOW_OVERLAP = 0.1
#: Pairs are poor if the other inputs predict this share of the variance between partners.
POOR_SHARE = 0.06
#: A leftover is real beyond this many standard errors, and beyond this share.
_SURE, _NEGLIGIBLE = 3.0, 0.01
#: About this much of what a fit absorbs is the same for near rows.
_SMOOTH = 0.7
#: With fewer rows, each one's nearest are much of the sample, and the check is skipped.
_MIN_ROWS = 20
_CHECKED_LEVELS = 60


class _Series(NamedTuple):
    """Residuals, with what their fit took from them: all along a basis, and a further share."""

    residuals: Floats  #: (n_series, n_rows)
    basis: Floats
    hidden: float


class Leftover(NamedTuple):
    """What the other inputs still predict of u, as shares of the variance of its residuals."""

    share: float = 0.0
    std_error: float = 0.0
    matched: float = 0.0  #: the part of it that partners have in common

    @property
    def is_real(self) -> bool:
        """Whether the share is more than chance, and than a rare class gives by itself."""
        return self.share > max(_SURE * self.std_error, _NEGLIGIBLE)

    @property
    def is_poor(self) -> bool:
        """Whether the share is both real and large enough to bias comparisons."""
        return self.is_real and self.share > POOR_SHARE


class Verdict(NamedTuple):
    """What the check says of one input's pairs."""

    is_poor: bool = False
    #: How much farther apart their values are than those of truly alike rows, as a ratio.
    excess: float = 1.0
    #: The relative error that their mean distance may have, on the scale of a standard error.
    doubt: float = 0.0

    @classmethod
    def of(cls, leftover: Leftover, spent: float, is_number: bool) -> "Verdict":
        """Judge by a leftover, and by the share of the rows that the law spent on parameters."""
        # The distance between numbers grows as the root of their variance; between classes, as it.
        power = 0.5 if is_number else 1.0
        excess = max((1 - leftover.matched) / max(1 - leftover.share, 0.01), 1) ** power
        doubt = power * spent / 2
        if leftover.is_poor:
            # Even the nearest rows differ, so they show only part of what was missed.
            doubt += 1 - max(1 - leftover.share, 0) ** power
        elif leftover.share > 2 * leftover.std_error:
            doubt += power * leftover.share
        return cls(leftover.is_poor, excess if leftover.is_real else 1.0, doubt)


class Check:
    """Finds the `leftover` of a law, and the `space` that it shows in.

    It is sought in u's location and spread, or else in its classes.
    """

    def __init__(
        self,
        search: Search,
        positions: Floats,
        weights: Floats,
        coding: Coding,
        rng: np.random.Generator,
        earlier: "Check | None" = None,
    ) -> None:
        start, suspect = (earlier.fitted, earlier.space) if earlier else (None, None)
        self.fitted: LawFit = fit_law(search, positions, weights, coding, rng, start)
        self.law, fits = self.fitted.law, self.fitted.fits
        self.space: Space | None = suspect
        self.leftover = Leftover()
        # A network also misses some of the shape that it approximates, so it counts five times.
        counts = [
            t.n_parameters * (1 + 4 * (t.kind == "network")) for f in fits[:1] for t in f.terms
        ]
        # Where some terms were found, others may have been just too weak for that.
        counts += [2 * search.threshold] * bool(counts)
        #: The share of the rows that went into parameters, or may have been missed.
        self.spent = sum(counts) / fits[0].family.size if fits else 0.0
        is_rest = coding.classes(positions) == len(coding.special)
        kept = self._kept = np.flatnonzero(is_rest if coding.has_order else ~np.isnan(positions))
        self.is_broad = any(fit.is_broad for fit in fits[:1])
        if not fits or fits[0].estimate.is_exact or len(kept) < _MIN_ROWS:
            return
        self._weights, fit = weights[kept], fits[0]
        scores = Scores(*(part[..., kept] for part in self.law.scores(search.rows)))
        # The parameters inside terms have absorbed noise too, which makes near residuals unlike.
        hidden = _SMOOTH * (fit.n_parameters - len(fit.terms)) / fit.family.size
        if coding.has_order:
            values = (self.law.transform(positions[kept]) - scores.locations) / scores.spreads
            series = [_Series(values[None].clip(-5, 5), fit.basis[:, kept], hidden)]
            series.append(_Series(np.abs(values[None]).clip(0, 4), fits[-1].basis[:, kept], 0))
        else:
            by_level = _level_residuals(coding, scores.chances, positions[kept], self._weights)
            series = [_Series(by_level, fit.basis[:, kept], hidden)]
        found = []
        for space in [*spaces_for(search, fits), *([suspect] if suspect else [])]:
            near = nearest_rows(space.points(search.rows)[:, kept], rng)
            found += [(_likeness(one, near, self._weights), one, space) for one in series]
        if found:
            self.leftover, self._series, self.space = max(
                found, key=lambda one: (one[0].is_real, one[0].share)
            )

    def within(self, ids: Ints) -> float:
        """Return the share of the residuals' variance that rows of one leaf have in common."""
        ids = ids[:, self._kept].ravel()
        order = np.argsort(ids, kind="stable")
        is_same, rows = np.diff(ids[order]) == 0, order % len(self._kept)
        pairs = rows[:-1][is_same], rows[1:][is_same]
        return _likeness(self._series, pairs, self._weights).share


def _level_residuals(coding: Coding, chances: Floats, positions: Floats, weights: Floats) -> Floats:
    """Subtract each level's chance from its indicator; a class's is divided by frequency."""
    levels, classes = frequent_levels(positions, _CHECKED_LEVELS), coding.classes(positions)
    observed, of_level = indicators(positions, levels).T, coding.classes(levels)
    within_class = (observed @ weights) / np.bincount(classes, weights)[of_level]
    present = chances[np.unique(classes)].sum(axis=0)
    return np.asarray(observed - chances[of_level] * within_class[:, None] / present)


def _likeness(series: _Series, pairs: tuple[Ints, Ints], weights: Floats) -> Leftover:
    """Return the correlation of the residuals within pairs, before the fit took its part."""
    (first, second), (residuals, basis, hidden) = pairs, series
    centred = residuals - (residuals @ weights / weights.sum())[:, None]
    if not len(first) or not centred.any():
        return Leftover()
    mass = weights[first] * weights[second]
    products = mass * np.einsum("ij,ij->j", centred[:, first], centred[:, second])
    total = mass.sum() * (np.square(centred) @ weights).sum() / weights.sum()
    some = slice(None, None, 4)
    taken = np.einsum("ij,ij->j", basis[:, first[some]], basis[:, second[some]])
    share = products.sum() / total + np.average(taken, weights=mass[some]) + hidden
    return Leftover(float(share), float(np.sqrt(products @ products) / total))
