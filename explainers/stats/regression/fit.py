"""A regression on chosen terms, and the steps that add terms to it and drop them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats
from explainers.stats.regression.families import Classes, Estimate, Family, gram
from explainers.stats.regression.terms import Rows, Term

_SHORTLIST, _BROAD = 48, 10
#: A term is not taken in the same step as one that gains this much more, whose errors it may fit.
_LEAD = 12
_MAX_TERMS, _MAX_COEFFICIENTS = 60, 150


class Formula(NamedTuple):
    """What is needed to compute a fit's scores on any rows."""

    terms: tuple[Term, ...]
    slopes: Floats  #: (n_scores, n_terms)
    intercepts: Floats  #: (n_scores, 1)

    def __call__(self, rows: Rows) -> Floats:
        """Return the scores, as (n_scores, n_rows)."""
        return np.asarray(self.intercepts + self.slopes @ rows.matrix(self.terms))


class Fit:
    """One family fitted on some terms."""

    def __init__(
        self, family: Family, rows: Rows, terms: Sequence[Term] = (), start: "Fit | None" = None
    ) -> None:
        self.family, self.rows, self.terms = family, rows, tuple(terms)
        self.design = np.array([np.ones(rows.size), *(rows[term] for term in terms)])
        shares, varying = family.weights / family.size, self.design[1:]
        self._centres = varying @ shares
        varying -= self._centres[:, None]
        self._spreads = np.sqrt(np.square(varying) @ shares) + 1e-150
        varying /= self._spreads[:, None]
        scores = None if start is None else start.estimate.scores
        self.estimate: Estimate = family.estimate(self.design, scores)

    @property
    def formula(self) -> Formula:
        """The fit without its rows."""
        intercepts, slopes = np.hsplit(self.estimate.coefficients, [1])
        slopes = slopes / self._spreads
        return Formula(self.terms, slopes, intercepts - slopes @ self._centres[:, None])

    @property
    def n_parameters(self) -> float:
        """How many numbers were fitted for one score."""
        return sum(term.n_parameters for term in self.terms)

    @property
    def is_broad(self) -> bool:
        """Whether it uses so many columns that a longer search would find no simple shape."""
        return len({c for t in self.terms if t.kind != "dense" for c in t.columns}) > _BROAD

    @property
    def room(self) -> int:
        """How many more terms the fit can take."""
        most = min(
            _MAX_TERMS, _MAX_COEFFICIENTS // len(self.estimate.scores), self.family.size // 5
        )
        return 0 if self.estimate.is_exact else int(most) - len(self.terms)

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(gram(self.design, self.estimate.curvature))

    @cached_property
    def importances(self) -> Floats:
        """How much the deviance would rise without each term."""
        sizes = np.square(self.estimate.coefficients / self.estimate.units[:, None]).sum(axis=0)
        return np.asarray(sizes / np.abs(np.diag(self._inverse)))[1:]

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal rows that span the design, once that is scaled by the curvature's root."""
        scaled = self.design * np.sqrt(self.estimate.curvature)
        sizes, directions = np.linalg.eigh(scaled @ scaled.T)
        real = sizes > 1e-13 * sizes[-1]
        return np.asarray((directions[:, real] / np.sqrt(sizes[real])).T @ scaled)

    @cached_property
    def residuals(self) -> Floats:
        """The gradient on the scale of `basis`, and orthogonal to it."""
        scaled = self.estimate.gradient / np.sqrt(self.estimate.curvature + 1e-300)
        return np.asarray(scaled - (scaled @ self.basis.T) @ self.basis)

    def cost(self, term: Term, threshold: float) -> float:
        """Return the gain in deviance that a term needs, so that noise rarely brings it in."""
        n_scores = len(self.estimate.scores)
        extra = term.n_parameters - 1 + (n_scores - 1) * 1.25
        # A network's parameters find more noise than as many coefficients do.
        price = 3 if term.kind == "network" else 2
        return threshold * (1 if term.kind == "atom" else 1.4) + price * extra

    def extended(self, terms: Sequence[Term], values: Floats, threshold: float) -> "Fit":
        """Add the best of some terms, one by one; return this same fit if none is worth it."""
        if not len(terms) or self.room <= 0:
            return self
        curvature = self.estimate.curvature
        scaled = values - (values @ (curvature / curvature.sum()).astype(values.dtype))[:, None]
        scaled *= np.sqrt(curvature).astype(values.dtype)
        lengths = np.einsum("ij,ij->i", scaled, scaled).astype(float)
        shadows = scaled @ self.basis.T.astype(values.dtype)
        pulls = scaled @ self.residuals.T.astype(values.dtype)
        if isinstance(self.family, Classes):
            # One row of a rare class at a rare level would otherwise look like strong evidence.
            seen = np.square(scaled) @ np.square(self.residuals.T).astype(values.dtype)
            pulls /= np.sqrt(np.maximum(0.75 + 0.25 * seen / (lengths[:, None] + 1e-200), 1))
        floors = lengths * np.finfo(values.dtype).eps ** 0.7 + 1e-200
        costs = np.array([self.cost(term, threshold) for term in terms])
        gains = _gains(pulls, lengths - np.square(shadows).sum(axis=1), floors) - costs
        if gains.max() <= 0:
            return self
        best = np.argsort(-gains, kind="stable")[:_SHORTLIST]
        scaled, shadows, pulls = scaled[best], shadows[best], pulls[best].astype(float)
        products = (scaled @ scaled.T - shadows @ shadows.T).astype(float)
        chosen: list[Term] = []
        while len(chosen) < self.room:
            surplus = _gains(pulls, np.diag(products), floors[best]) - costs[best]
            at = int(surplus.argmax())
            if surplus[at] <= 0 or surplus[at] + costs[best[at]] < gains.max() / _LEAD:
                break
            chosen.append(terms[best[at]])
            slopes = products[at] / products[at, at]
            pulls, products = (
                pulls - np.outer(slopes, pulls[at]),
                products - np.outer(slopes, products[at]),
            )
        # The gains are only approximate, so if the terms disappoint, the best is tried alone.
        for added in (chosen, chosen[:1])[: len(chosen)]:
            grown = Fit(self.family, self.rows, [*self.terms, *added], self).pruned(threshold)
            if grown.criterion(threshold) < self.criterion(threshold) - 1:
                return grown
        return self

    def pruned(self, threshold: float) -> "Fit":
        """Drop the terms that others have made needless."""
        inverse, kept = self._inverse, np.ones(len(self.terms), dtype=bool)
        sizes = self.estimate.coefficients / self.estimate.units[:, None]
        costs = np.array([0.7 * self.cost(term, threshold) for term in self.terms])
        while kept.any():
            rises = np.square(sizes).sum(axis=0) / (np.abs(np.diag(inverse)) + 1e-300)
            surplus = np.where(kept, rises[1:] - costs, np.inf)
            if surplus[at := int(surplus.argmin())] >= 0:
                break
            kept[at], slopes = False, inverse[at + 1] / inverse[at + 1, at + 1]
            sizes = sizes - np.outer(sizes[:, at + 1], slopes)
            inverse = inverse - np.outer(slopes, inverse[at + 1])
        if kept.all():
            return self
        terms = [term for term, stays in zip(self.terms, kept, strict=True) if stays]
        # A term that separates classes looks needless by its standard error, so this is checked.
        return min(
            Fit(self.family, self.rows, terms, self), self, key=lambda f: f.criterion(threshold)
        )

    def criterion(self, threshold: float) -> float:
        """Return the deviance plus a price for each term; lower is better."""
        return self.estimate.deviance + sum(0.7 * self.cost(t, threshold) for t in self.terms)


def _gains(pulls: Floats, lengths: Floats, floors: Floats) -> Floats:
    return np.where(lengths > floors, np.square(pulls).sum(axis=1) / np.maximum(lengths, floors), 0)
