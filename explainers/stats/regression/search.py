"""The forward search for a regression's terms. Simple dependence ends it after a few steps."""

from collections.abc import Collection, Sequence
from copy import copy

import numpy as np

from explainers.stats.regression.candidates import Candidates
from explainers.stats.regression.families import Family
from explainers.stats.regression.fit import Fit
from explainers.stats.regression.inputs import Inputs
from explainers.stats.regression.network import network_term
from explainers.stats.regression.terms import Proposals, Term

#: A broad fit is searched further only after a step that lowers its deviance this much per row.
_NOTABLE_GAIN = 0.25
_ROUNDS, _POOL, _NETWORK_COLUMNS = 12, 6, 8
#: `Inputs.dependence` exceeds this by chance about once in 10,000 times.
NOTABLE_DEPENDENCE = 28


class Search:
    """Finds the terms that predict something from all columns but some."""

    def __init__(self, inputs: Inputs, excluded: Collection[str]) -> None:
        self.inputs, self.rows = inputs, inputs.rows.branch()
        self.candidates, self.is_thorough = Candidates(inputs, excluded), False
        #: The largest gain among this many useless atoms is about twice the logarithm.
        self.threshold = 2 * np.log(len(self.candidates) + 1) + 6
        self._missed = 0.0

    def thorough(self, missed: float) -> "Search":
        """Return a search that goes on without any sign, for a ``missed`` share of the variance."""
        search = copy(self)
        search.is_thorough, search._missed = True, missed
        return search

    def fit(self, family: Family, terms: Sequence[Term] = ()) -> Fit:
        """Fit given terms, less those that are needless."""
        return Fit(family, self.rows, terms).pruned(self.threshold)

    def linear(self, fit: Fit, extra: Sequence[Term] = ()) -> Fit:
        """Add atoms, and any ``extra`` terms, until none is worth it."""
        others = Proposals.of(self.rows, extra)
        for _ in range(_ROUNDS):
            atoms = self.candidates.atoms(fit)
            proposed = Proposals.joined([atoms, others]) if extra else atoms
            if (grown := fit.extended(proposed, self.threshold)) is fit:
                break
            fit = grown
        return fit

    def dense(self, fit: Fit) -> Fit:
        """Add terms that pool many weak effects: of levels, and of atoms."""
        fit = self._extended(fit, list(self.candidates.level_means(fit)))
        return self._extended(fit, self.candidates.ridges(fit)) if fit.room > 0 else fit

    def nonlinear(self, fit: Fit, rounds: int = _ROUNDS) -> Fit:
        """Add products, ratios, extremes, bends and steps."""
        candidates, numbers = self.candidates, self.inputs.numbers
        for _ in range(rounds if len(candidates) else 0):
            if fit.room <= 0:
                break
            ranking = list(candidates.relevance(fit))
            products = candidates.products(fit, ranking)
            # Nearly any shape shows in a product or along one number, so look no further if not.
            if not self.is_thorough and is_linear(fit) and not self._is_promising(fit, products):
                break
            leading = [
                *(name for term in products.terms[:1] for name in term.columns[:2]),
                *ranking,
            ]
            pool = [numbers[name] for name in dict.fromkeys(leading) if name in numbers][:_POOL]
            shapes = candidates.shapes(fit, pool, triples=self.is_thorough)
            proposed = Proposals.joined([products, *shapes, candidates.steps(fit, pool)])
            if (grown := fit.extended(proposed, self.threshold)) is fit:
                break
            gain, fit = fit.estimate.deviance - grown.estimate.deviance, grown
            if fit.is_broad and gain < _NOTABLE_GAIN * fit.family.size:
                break
            fit = self.linear(fit)
        return fit

    def smooth(self, fit: Fit, rng: np.random.Generator) -> Fit:
        """Replace the nonlinear terms by a network of the leading columns, if that is better."""
        ranking = self.candidates.relevance(fit)
        names = [name for name in ranking if name in self.inputs.numbers]
        if not self.is_thorough or len(names) > _NETWORK_COLUMNS:
            names = [name for name in names if ranking[name] > NOTABLE_DEPENDENCE]
        numbers = [self.inputs.numbers[name] for name in names[:_NETWORK_COLUMNS]]
        if not numbers or len(fit.estimate.scores) > 1 or fit.estimate.is_exact or fit.is_broad:
            return fit
        seen = [number.tame for number in numbers]
        replaced = {term.columns[0] for term in seen}
        kept = [
            t
            for t in fit.terms
            if t not in seen and (t.kind == "atom" or not replaced.issuperset(t.columns))
        ]
        best, shortfall = fit, 0.0
        for n_units in (3, 6, 6, 12, 24) if self.is_thorough else (3, 6, 12):
            n_weights, size = n_units * (len(seen) + 2), fit.family.size
            # A large network must make up for the last one's loss, and earn about one per weight.
            is_futile = shortfall > 0 and shortfall + n_weights > self._missed * size
            if n_weights > size / 5 or (self.is_thorough and n_units > 6 and is_futile):
                break
            term = network_term(best, kept, seen, n_units, rng)
            tried = Fit(fit.family, self.rows, [*kept, term], fit).pruned(self.threshold)
            shortfall = tried.criterion(self.threshold) - best.criterion(self.threshold)
            if shortfall < 0:
                best = tried
            elif best is not fit and not self.is_thorough:
                break
        return fit if best is fit else self.nonlinear(self.linear(best), 3)

    def _is_promising(self, fit: Fit, products: Proposals) -> bool:
        if self.candidates.dependence(fit)[:, 0].max(initial=0) > NOTABLE_DEPENDENCE:
            return True
        return (
            fit.extended(Proposals(products.terms[:6], products.values[:6]), self.threshold)
            is not fit
        )

    def _extended(self, fit: Fit, terms: Sequence[Term]) -> Fit:
        return fit.extended(Proposals.of(self.rows, terms), self.threshold)


def is_linear(fit: Fit) -> bool:
    """Tell whether a fit is a plain sum of its inputs."""
    return all(term.kind in ("atom", "dense") for term in fit.terms)
