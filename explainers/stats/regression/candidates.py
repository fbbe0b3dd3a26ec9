"""Terms that may improve a fit: products, ratios, extremes, bends, steps and dense terms."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import combinations, compress

import numpy as np

from explainers.data.arrays import Floats
from explainers.stats.regression import shapes, terms
from explainers.stats.regression.fit import Fit
from explainers.stats.regression.inputs import Inputs, Number
from explainers.stats.regression.terms import Proposals, Term

_MAX_ATOMS, _FACTORS, _PARENTS, _PRODUCTS, _STEPS = 192, 48, 8, 24, 6


class Candidates:
    """Proposes terms from all columns but some. Its work does not grow with their number."""

    def __init__(self, inputs: Inputs, excluded: Collection[str]) -> None:
        self.inputs, self.excluded = inputs, excluded
        self._allowed = np.flatnonzero(inputs.other_than(excluded))
        self._numbers = [name for name in inputs.numbers if name not in excluded]
        self._is_allowed = np.array([name not in excluded for name in inputs.numbers], dtype=bool)
        self._measured: tuple[Fit, Floats] | None = None
        self._every: Proposals | None = None

    def __len__(self) -> int:
        return len(self._allowed)

    def atoms(self, fit: Fit) -> Proposals:
        """Return the atoms; of very many, those that the residuals follow."""
        if self._every is not None:
            return self._every
        chosen = self._allowed
        if len(chosen) > _MAX_ATOMS:
            pulls = self.inputs.standardized @ fit.estimate.gradient.T.astype(np.float32)
            chosen = chosen[_largest(np.square(pulls).sum(axis=1)[chosen], _MAX_ATOMS)]
        atoms = [self.inputs.atoms[at] for at in chosen.tolist()]
        found = Proposals(atoms, self.inputs.standardized[chosen])
        self._every = found if len(chosen) == len(self) else None
        return found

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

    def products(self, fit: Fit, ranking: Sequence[str]) -> Proposals:
        """Screen all products of two factors, which are leading atoms or terms of the fit."""
        inputs, rows, chosen = self.inputs, fit.rows, self._allowed
        if len(chosen) > _FACTORS:
            order = np.full(len(inputs.places), _FACTORS // 2)
            order[[inputs.places[name] for name in ranking]] = np.arange(len(ranking))
            chosen = chosen[_largest(-order[inputs.sources[chosen]], _FACTORS)]
        built = [
            at for at in _largest(fit.importances, 2 * _PARENTS) if fit.terms[at].kind != "atom"
        ]
        factors = [*(inputs.atoms[at] for at in chosen), *(fit.terms[at] for at in built)]
        values = np.vstack([inputs.standardized[chosen], fit.design[1:][built]], dtype=np.float32)
        if len(fit.terms) > 1 and len(fit.estimate.scores) == 1:
            factors.append(fit.index)
            scores = fit.estimate.scores - fit.estimate.scores.mean()
            values = np.vstack([values, scores / (scores.std() + 1e-150)], dtype=np.float32)
        roots = np.sqrt(fit.estimate.curvature / fit.estimate.curvature.max())
        pulls = (fit.residuals * roots).astype(np.float32)
        squares = np.square(values) * roots.astype(np.float32)
        gains = sum(np.square((values * pull) @ values.T) for pull in pulls)
        gains = np.triu(gains / (squares @ squares.T + 1e-20)).ravel()
        best = _largest(gains, _PRODUCTS)
        first, second = np.divmod(best[gains[best] > 4], len(values))
        values -= values.mean(axis=1, keepdims=True)
        pairs = zip(first.tolist(), second.tolist(), strict=True)
        found = [shapes.centred_product(rows, factors[i], factors[j]) for i, j in pairs]
        return Proposals(found, values[first] * values[second])

    def shapes(self, fit: Fit, numbers: Sequence[Number], triples: bool) -> Iterator[Proposals]:
        """Yield bends of some numbers and of the fit, and their ratios, products and extremes."""
        shared = partial(self.inputs.proposals, fit.rows)
        by_name = sorted(numbers, key=lambda number: number.value.columns)
        yield from (shared(shapes.of_number, number) for number in numbers)
        yield from (shared(shapes.of_pair, *pair) for pair in combinations(by_name, 2))
        if triples:
            yield from (shared(shapes.of_triple, *three) for three in combinations(by_name, 3))
        for term in (fit.terms[at] for at in _largest(fit.importances, 4)):
            if term.kind in ("maximum", "minimum", "monomial"):
                exponent = self.inputs.numbers[term.columns[0]].exponent
                yield from (shared(shapes.continued, term, exponent, x) for x in numbers)
        if len(fit.terms) > 1 and len(fit.estimate.scores) == 1:
            knots = np.sort(fit.rows[fit.index])[(shapes.KNOTS * fit.rows.size).astype(int)]
            yield Proposals.of(fit.rows, [terms.hinge(fit.index, knot) for knot in knots])

    def steps(self, fit: Fit, numbers: Sequence[Number]) -> Proposals:
        """Find the knots along some numbers at which the level or another's slope jumps most."""
        parents = [n.tame for n in numbers] + [t for t in fit.terms if t.kind == "step"][:3]
        roots = np.sqrt(fit.estimate.curvature / fit.estimate.curvature.sum()).astype(np.float32)
        scaled = np.vstack([roots, Proposals.of(fit.rows, parents).values * roots])
        leading = fit.residuals[np.square(fit.residuals).sum(axis=1).argmax()]
        # As the two parts of complex numbers, pulls and lengths are sorted and summed together.
        sums, found = np.empty(scaled.shape, np.complex64), []
        sums.real, sums.imag = scaled * leading.astype(np.float32), np.square(scaled)
        for number in numbers:
            running = sums.take(number.order, axis=1).cumsum(axis=1)
            total, running = running[:, -1:], running.take(number.ends, axis=1)
            # Close to a knot that is already there, only the few rows between the two count.
            share = running.imag / (total.imag + 1e-30)
            gains = np.square(running.real - share * total.real) / (share * (1 - share) + 1e-3)
            for parent, at in enumerate(gains.argmax(axis=1).tolist()):
                gain = float(gains[parent, at]) / (float(total[parent, 0].imag) + 1e-30)
                found.append((gain, parent, number, number.ends[at]))
        proposed = []
        for _, parent, number, end in sorted(found, key=lambda item: -item[0])[:_STEPS]:
            below, above = fit.rows[number.value][number.order[end : end + 2]]
            proposed.append(jump := terms.step(number.value, (below + above) / 2))
            if parent:
                factor = parents[parent - 1]
                centre = 0 if factor.kind == "step" else fit.rows.mean(factor)
                proposed.append(terms.product(jump, factor, (0, centre)))
        return Proposals.of(fit.rows, proposed)

    def level_means(self, fit: Fit) -> Iterator[Term]:
        """Yield the residuals' shrunken means by level, for each column with many levels."""
        for name, (column, levels, codes) in self.inputs.levels.items():
            if name in self.excluded or len(levels) <= _PARENTS:
                continue
            sizes = np.bincount(codes, fit.estimate.curvature) + 1e-200
            for gradient in fit.estimate.gradient:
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


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the places of the largest values, the largest first; ties keep their order."""
    if len(values) > 8 * count:
        best = np.flatnonzero(values >= np.partition(values, -count)[-count])
        return best[np.argsort(-values[best], kind="stable")[:count]]
    return np.argsort(-values, kind="stable")[:count]
