"""Terms that may improve a fit: products, ratios, extremes, bends, steps and dense terms."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, compress, permutations

import numpy as np

from explainers.data.arrays import Floats
from explainers.stats.regression import terms
from explainers.stats.regression.fit import Fit
from explainers.stats.regression.inputs import Inputs, Number
from explainers.stats.regression.terms import Term

_MAX_ATOMS, _FACTORS, _PARENTS, _PRODUCTS, _STEPS = 192, 48, 8, 24, 6
_KNOTS = np.array([0.04, 0.15, 0.32, 0.5, 0.68, 0.85, 0.96])


class Candidates:
    """Proposes terms from all columns but some. Its work does not grow with their number."""

    def __init__(self, inputs: Inputs, excluded: Collection[str]) -> None:
        self.inputs, self.excluded = inputs, excluded
        self._allowed = np.flatnonzero(inputs.other_than(excluded))
        self._numbers = [name for name in inputs.numbers if name not in excluded]
        self._is_allowed = np.array([name not in excluded for name in inputs.numbers], dtype=bool)
        self._measured: tuple[Fit, Floats] | None = None

    def __len__(self) -> int:
        return len(self._allowed)

    def atoms(self, fit: Fit) -> tuple[list[Term], Floats]:
        """Return the atoms and their values; of very many, those that the residuals follow."""
        chosen = self._allowed
        if len(chosen) > _MAX_ATOMS:
            pulls = self.inputs.standardized @ fit.estimate.gradient.T.astype(np.float32)
            chosen = chosen[_largest(np.square(pulls).sum(axis=1)[chosen], _MAX_ATOMS)]
        return [self.inputs.atoms[at] for at in chosen], self.inputs.standardized[chosen]

    def dependence(self, fit: Fit) -> Floats:
        """Measure how the residuals' mean and size vary along each number: (n_numbers, 2)."""
        if self._measured is None or self._measured[0] is not fit:
            sizes, counted = np.abs(fit.residuals).sum(axis=0), np.sqrt(fit.family.weights)
            sizes -= counted * (sizes @ counted) / fit.family.size
            found = self.inputs.dependence(np.vstack([fit.residuals, sizes]))[self._is_allowed]
            self._measured = fit, np.column_stack([found[:, :-1].max(axis=1), found[:, -1]])
        return self._measured[1]

    def relevance(self, fit: Fit) -> dict[str, float]:
        """Rank the columns by what they add to the fit, or may yet add."""
        found = dict(zip(self._numbers, self.dependence(fit).max(axis=1).tolist(), strict=True))
        for term, size in zip(fit.terms, fit.importances, strict=True):
            for name in term.columns if len(term.columns) <= _PARENTS else ():
                found[name] = found.get(name, 0) + 20 + size
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def products(self, fit: Fit, ranking: Sequence[str]) -> list[Term]:
        """Screen all products of two factors, which are leading atoms or terms of the fit."""
        inputs, rows, chosen = self.inputs, fit.rows, self._allowed
        if len(chosen) > _FACTORS:
            places = {name: place for place, name in enumerate(ranking)}
            sources = (inputs.atoms[at].columns[0] for at in chosen)
            order = np.array([places.get(name, _FACTORS // 2) for name in sources])
            chosen = chosen[_largest(-order, _FACTORS)]
        built = [
            at for at in _largest(fit.importances, 2 * _PARENTS) if fit.terms[at].kind != "atom"
        ]
        factors = [*(inputs.atoms[at] for at in chosen), *(fit.terms[at] for at in built)]
        values = np.vstack([inputs.standardized[chosen], fit.design[1:][built]], dtype=np.float32)
        if len(fit.terms) > 1 and len(fit.estimate.scores) == 1:
            factors.append(index_of(fit))
            scores = fit.estimate.scores - fit.estimate.scores.mean()
            values = np.vstack([values, scores / (scores.std() + 1e-150)], dtype=np.float32)
        curvature = fit.estimate.curvature / fit.estimate.curvature.max()
        pulls = (fit.residuals * np.sqrt(curvature)).astype(np.float32)
        squares = np.square(values) * np.sqrt(curvature, dtype=np.float32)
        gains = sum(np.square((values * pull) @ values.T) for pull in pulls)
        gains = np.triu(gains / (squares @ squares.T + 1e-20))
        found = []
        for i, j in zip(*np.divmod(_largest(gains.ravel(), _PRODUCTS), len(values)), strict=True):
            if gains[i, j] > 4:
                first, second = factors[i], factors[j]
                found.append(
                    terms.product(first, second, (rows[first].mean(), rows[second].mean()))
                )
        return found

    def shapes(self, fit: Fit, numbers: Sequence[Number]) -> Iterator[Term]:
        """Yield bends of some numbers and of the fit, and their ratios, products and extremes."""
        for number in numbers:
            values = fit.rows[number.tame][number.order]
            knots = np.unique(values[(_KNOTS * len(values)).astype(int)])
            yield from (terms.hinge(number.tame, knot) for knot in knots)
            yield terms.product(number.tame, number.tame, (values.mean(), values.mean()))
        if len(fit.terms) > 1 and len(fit.estimate.scores) == 1:
            index = index_of(fit)
            yield from (terms.hinge(index, k) for k in np.quantile(fit.rows[index], _KNOTS))
        for first, second in permutations(numbers, 2):
            if second.smallest > 0:
                yield terms.monomial(first.value, second.value, second.smallest / 4)
            if first.value.columns < second.value.columns:
                yield terms.monomial(first.value, second.value)
                yield from self._extremes(first.value, second, ("maximum", "minimum"))
        for term in (fit.terms[at] for at in _largest(fit.importances, 4)):
            for number in numbers:
                if term.kind in ("maximum", "minimum"):
                    yield from self._extremes(term, number, [term.kind])
                elif term.kind == "monomial":
                    yield terms.monomial(term, number.value)
                    if number.smallest > 0:
                        yield terms.monomial(term, number.value, number.smallest / 4)

    def triples(self, fit: Fit, numbers: Sequence[Number]) -> list[Term]:
        """Return the products of three numbers, of which no two may show anything."""
        found = []
        for first, second, third in combinations((number.tame for number in numbers), 3):
            pair = terms.product(first, second, (fit.rows[first].mean(), fit.rows[second].mean()))
            found.append(terms.product(pair, third, (0, fit.rows[third].mean())))
        return found

    def _extremes(self, term: Term, number: Number, kinds: Sequence[terms.Extreme]) -> list[Term]:
        shift = number.exponent - self.inputs.numbers[term.columns[0]].exponent
        is_comparable = abs(shift) <= 4
        return [terms.extreme(k, term, number.value, 2.0**shift) for k in kinds if is_comparable]

    def steps(self, fit: Fit, numbers: Sequence[Number]) -> list[Term]:
        """Find the knots along some numbers at which the level or another's slope jumps most."""
        parents = [n.tame for n in numbers] + [t for t in fit.terms if t.kind == "step"][:3]
        values = fit.rows.matrix(parents)
        values = np.vstack([np.ones(fit.rows.size), values - values.mean(axis=1, keepdims=True)])
        scaled = values * np.sqrt(fit.estimate.curvature)
        leading = fit.residuals[np.square(fit.residuals).sum(axis=1).argmax()]
        pulls, lengths, found = scaled * leading, np.square(scaled), []
        for number in numbers:
            line = fit.rows[number.value][number.order]
            pull, length = (np.cumsum(x[:, number.order], axis=1) for x in (pulls, lengths))
            # Close to a knot that is already there, only the few rows between the two count.
            share = length[:, :-1] / (length[:, -1:] + 1e-200)
            centred = pull[:, :-1] - share * pull[:, -1:]
            gains = np.square(centred) / (
                length[:, :-1] * (1 - share) + 1e-3 * length[:, -1:] + 1e-200
            )
            gains *= line[1:] > line[:-1]
            for parent, at in enumerate(gains.argmax(axis=1)):
                found.append((gains[parent, at], parent, number, (line[at] + line[at + 1]) / 2))
        proposed = []
        for _, parent, number, knot in sorted(found, key=lambda item: -item[0])[:_STEPS]:
            proposed.append(jump := terms.step(number.value, knot))
            if parent:
                factor = parents[parent - 1]
                centre = 0 if factor.kind == "step" else fit.rows[factor].mean()
                proposed.append(terms.product(jump, factor, (0, centre)))
        return proposed

    def level_means(self, fit: Fit) -> Iterator[Term]:
        """Yield the residuals' shrunken means by level, for each column with many levels."""
        for name, column in self.inputs.levels.items():
            if name in self.excluded:
                continue
            levels, codes = np.unique(self.inputs.rows[column], return_inverse=True)
            sizes = np.bincount(codes, fit.estimate.curvature) + 1e-200
            for gradient in fit.estimate.gradient if len(levels) > _PARENTS else ():
                sums = np.bincount(codes, gradient)
                explained = np.square(sums) @ (1 / sizes)
                if explained > 2 * len(levels):
                    noise = max(1 - explained / np.square(fit.residuals[0]).sum(), 0)
                    prior = noise * sizes.sum() / (explained - len(levels))
                    yield terms.lookup(
                        column, levels, sums / (sizes + prior), (sizes / (sizes + prior)).sum()
                    )

    def ridges(self, fit: Fit) -> list[Term]:
        """Return ridge regressions on all tame atoms, for a target that many of them share."""
        if len(self) <= _PARENTS or len(fit.estimate.scores) > 1:
            return []
        atoms, values = self.atoms(fit)
        is_tame = [atom not in self.inputs.untamed for atom in atoms]
        atoms, values = list(compress(atoms, is_tame)), values[is_tame]
        estimate, curvature = fit.estimate, fit.estimate.curvature / fit.estimate.curvature.mean()
        scores = estimate.scores[0] - np.average(estimate.scores[0], weights=curvature)
        goal = (
            curvature * scores
            + estimate.gradient[0] * estimate.units[0] / estimate.curvature.mean()
        )
        scaled = values * np.sqrt(curvature, dtype=np.float32)
        products, pulls = (scaled @ scaled.T).astype(float), values @ goal.astype(np.float32)
        spreads, found = [self.inputs.spreads[atom] for atom in atoms], []
        for penalty in (0.1, 2.0):
            inverse = np.linalg.inv(products + penalty * len(goal) * np.eye(len(atoms)))
            count = max(float(np.vdot(inverse, products)), 1)
            found.append(terms.weighted_sum(atoms, inverse @ pulls / spreads, count))
        return found


def index_of(fit: Fit) -> Term:
    """Return a fit's first score as a term."""
    formula = fit.formula
    return terms.weighted_sum(formula.terms, formula.slopes[0])


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    if len(values) > 8 * count:
        best = np.flatnonzero(values >= np.partition(values, -count)[-count])
        return best[np.argsort(-values[best], kind="stable")[:count]]
    return np.argsort(-values, kind="stable")[:count]
