"""A regression on chosen terms, and the steps that add terms to it and drop them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Floats
from explainers.stats.regression.families import Classes, Estimate, Family, gram
from explainers.stats.regression.terms import Proposals, Rows, Term, standardize, weighted_sum

_SHORTLIST, _BROAD = 48, 10
#: A term is not taken in the same step as one that gains this much more, whose errors it may fit.
_LEAD = 12
_MAX_TERMS, _MAX_COEFFICIENTS = 60, 150
#: In single precision, a smaller share of a term's squared length may be rounding error.
_ROUNDING = 1e-5
#: A term that is in a fit stays for this share of its cost.
_KEEPING = 0.7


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
        self._centres, self._spreads = standardize(self.design[1:], family.weights / family.size)
        #: The terms that looked needless, and turned out not to be.
        self._needed: frozenset[Term] = frozenset() if start is None else start._needed
        scores = None if start is None else start.estimate.scores
        self.estimate: Estimate = family.estimate(self.design, scores)

    @cached_property
    def formula(self) -> Formula:
        """The fit without its rows."""
        intercepts, slopes = np.hsplit(self.estimate.coefficients, [1])
        slopes = slopes / self._spreads
        return Formula(self.terms, slopes, intercepts - slopes @ self._centres[:, None])

    @cached_property
    def index(self) -> Term:
        """The first score as a term."""
        return weighted_sum(self.terms, self.formula.slopes[0])

    @property
    def n_parameters(self) -> float:
        """How many numbers were fitted for one score."""
        return sum(term.n_parameters for term in self.terms)

    @cached_property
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
    def _gram(self) -> Floats:
        return gram(self.design, self.estimate.curvature)

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(self._gram)

    @cached_property
    def importances(self) -> Floats:
        """How much the deviance would rise without each term."""
        sizes = np.square(self.estimate.coefficients / self.estimate.units[:, None]).sum(axis=0)
        return np.asarray(sizes / np.abs(np.diag(self._inverse)))[1:]

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal rows that span the design, once that is scaled by the curvature's root."""
        sizes, directions = np.linalg.eigh(self._gram)
        real = sizes > 1e-11 * sizes[-1]
        basis = (directions[:, real] / np.sqrt(sizes[real])).T @ self.design
        basis *= np.sqrt(self.estimate.curvature)
        return np.asarray(basis)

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

    @cached_property
    def _probes(self) -> tuple[Floats, Floats, Floats]:
        """The rows' shares of the curvature, and what a term and its square are multiplied by."""
        shares = self.estimate.curvature / self.estimate.curvature.sum()
        is_classes = isinstance(self.family, Classes)
        plain = np.vstack([self.residuals, self.basis], dtype=np.float32)
        plain *= np.sqrt(shares).astype(np.float32)
        squared = [shares, *(np.square(plain[: len(self.residuals)]) if is_classes else ())]
        return shares.astype(np.float32), plain, np.array(squared, np.float32)

    def extended(self, proposals: Proposals, threshold: float) -> "Fit":
        """Add the best of some terms, one by one; return this same fit if none is worth it."""
        terms, values = proposals
        if not len(terms) or self.room <= 0:
            return self
        shares, plain, squared = self._probes
        centres, count = (values @ shares)[:, None], len(self.residuals)
        centred = values - centres
        along = (centred @ plain.T).astype(float)
        sizes = (np.square(centred, out=centred) @ squared.T).astype(float)
        pulls, shadows, lengths = along[:, :count], along[:, count:], sizes[:, 0]
        if isinstance(self.family, Classes):
            # One row of a rare class at a rare level would otherwise look like strong evidence.
            pulls /= np.sqrt(np.maximum(0.75 + 0.25 * sizes[:, 1:] / (sizes[:, :1] + 1e-200), 1))
        floors = _ROUNDING * (lengths + _ROUNDING * np.square(centres[:, 0])) + 1e-200
        gains = _gains(pulls, lengths - np.square(shadows).sum(axis=1), floors)
        if gains.max() <= threshold:
            return self
        best = np.argsort(-gains, kind="stable")[:_SHORTLIST]
        costs = np.array([self.cost(terms[at], threshold) for at in best])
        if (lead := (gains[best] - costs).max()) <= 0:
            return self
        scaled, shadows, pulls = values[best] - centres[best], shadows[best], pulls[best]
        scaled *= np.sqrt(shares)
        products = scaled @ scaled.T - shadows @ shadows.T
        chosen: list[Term] = []
        while len(chosen) < self.room:
            surplus = _gains(pulls, np.diag(products), floors[best]) - costs
            at = int(surplus.argmax())
            if surplus[at] <= 0 or surplus[at] + costs[at] < lead / _LEAD:
                break
            chosen.append(terms[best[at]])
            slopes = products[at] / products[at, at]
            pulls = pulls - slopes[:, None] * pulls[at]
            products = products - slopes[:, None] * products[at]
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
        costs = self._prices(threshold) * [term not in self._needed for term in self.terms]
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
        smaller = Fit(self.family, self.rows, terms, self)
        if smaller.criterion(threshold) <= self.criterion(threshold):
            return smaller
        self._needed |= set(self.terms) - set(terms)
        return self

    def criterion(self, threshold: float) -> float:
        """Return the deviance plus a price for each term; lower is better."""
        return self.estimate.deviance + float(self._prices(threshold).sum())

    def _prices(self, threshold: float) -> Floats:
        return np.array([_KEEPING * self.cost(term, threshold) for term in self.terms])


def _gains(pulls: Floats, lengths: Floats, floors: Floats) -> Floats:
    return np.where(lengths > floors, np.square(pulls).sum(axis=1) / np.maximum(lengths, floors), 0)
