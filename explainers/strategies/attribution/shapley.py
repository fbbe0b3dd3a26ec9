"""Shapley values: each variable's contribution, averaged over all orders."""

from collections.abc import Sequence
from math import comb
from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat

from explainers.core.job import Job
from explainers.core.strategy import JointStrategy, register_strategy
from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.options import Names
from explainers.data.sample import sampling_variance
from explainers.engines import progress
from explainers.engines.engine import ENUMERATED
from explainers.results import Result, ShapleyResult
from explainers.stats.ranking import magnitudes, ranked
from explainers.strategies.attribution.game import (
    FEWER,
    Game,
    Step,
    as_sets,
    step_columns,
    unasked,
    variable_names,
)

MAX_ENUMERATED = 16
#: With few rows each walks several times a round, so that a standard error has enough behind it.
_MIN_WALKERS = 256
_CELLS_AT_ONCE = 2**22


@register_strategy
class Shapley(JointStrategy):
    """Shapley (SHAP) values: each variable's contribution, averaged over all orders.

    The values are exact if the output is a sum of trees or terms, or if there are at most eight
    variables. Otherwise each background row gets its own random orders, in antithetic pairs (an
    order and its reverse). ``std_error`` covers the sampling of orders and of background rows.

    Parameters
    ----------
    exact : bool, optional
        True always gives exact values, if need be by evaluating every coalition of up to 16
        variables. False always samples orders.
    tolerance : float
        Sampling stops once the standard errors due to the orders are below this share of the
        range of the contributions.
    max_rounds : int
        The most rounds of sampling. A round takes two orders per row, and their reverses.
    variables : list, optional
        The variables that get a row of their own; all others are summed in one row.

    Examples
    --------
    >>> shap = explainer.predict_parts(X.head(3), "shap")
    >>> len(shap.result)  # 3 observations by 10 variables
    30
    """

    type: ClassVar[str] = "shap"
    method: ClassVar[str] = "predict_parts"

    exact: bool | None = None
    tolerance: NonNegativeFloat = 0.01
    max_rounds: int = Field(default=25, ge=1, le=10_000)
    variables: Names | None = None

    @property
    def needs_only_means(self) -> bool:
        return self.exact is not False

    def compute_together(self, jobs: Sequence[Job]) -> Result:
        names = variable_names(jobs)
        games, rest = [Game(job, names) for job in jobs], unasked(jobs, names, self.variables)
        steps: list[Step] = [(i,) for i in range(len(names)) if i not in rest]
        n_single, steps = len(steps), [*steps, rest] if rest else steps
        folding = as_sets(steps, len(names)).astype(float)
        jobs[0].require_room(len(jobs[0].observations) * len(steps), "These values", FEWER)
        estimates = [self._estimate(game, folding[:, game.own]) for game in progress.each(games)]
        scores = magnitudes(np.concatenate([values for values, _ in estimates], axis=-1))
        floor = max(job.noise_floor(scores) for job in jobs)
        order = np.concatenate(
            [[*ranked(own[:n_single], floor), *range(n_single, len(steps))] for own in scores]
        )
        which = np.arange(len(scores)).repeat(len(steps))
        keys = step_columns(games, which, [steps[i] for i in order], rest)
        results = []
        for job, (values, errors) in zip(jobs, estimates, strict=True):
            baseline = job.sample.weights @ job.engine.predict()
            # A calibrated sample can be exact, and then its error is that of rounding.
            errors = np.hypot(errors, job.noise_floor(values) * job.sample.is_random)
            numbers = {
                "contribution": values[which, order],
                "std_error": errors[which, order],
                "baseline": baseline,
                "prediction": (baseline + values.sum(axis=1))[which],
            }
            results.append(job.result(job.table(keys, numbers), ShapleyResult))
        return ShapleyResult.concat(results)

    def _estimate(self, game: Game, folding: Floats) -> tuple[Floats, Floats]:
        """Return values and standard errors, each as (n_observations, n_steps, n_outputs)."""
        job, size = game.job, len(game.own)
        exact = (
            None
            if self.exact is False
            else job.engine.shapley(job.observations, job.sample.replicates)
        )
        if exact is None and (self.exact or (self.exact is None and size <= ENUMERATED)):
            exact = _enumerate(job, size)
        if exact is None:
            return self._sample(game, folding)
        values = np.einsum("sv,ovkw->oskw", folding, exact, optimize=True)
        return values[..., 0], np.sqrt(sampling_variance(values))

    def _sample(self, game: Game, folding: Floats) -> tuple[Floats, Floats]:
        job, count = game.job, len(game.job.observations)
        sums = np.zeros((count, len(folding), job.engine.n_outputs, job.sample.replicates.shape[1]))
        variances, rounds = np.zeros((*sums.shape[:3], 2)), np.zeros((count, 1, 1))
        active, ahead = np.arange(count), np.full(count, float(self.max_rounds))
        for number in range(self.max_rounds):
            with progress.part(len(active) / ahead.sum()):
                mean, variance = _round(game, active, number, folding)
            sums[active] += mean
            variances[active] += variance
            rounds[active] += 1
            allowed = self.tolerance * np.ptp(sums[active, :, :, 0], axis=1, keepdims=True)
            allowed = np.maximum(allowed, job.noise_floor(mean) * (number + 1))
            excess = (np.sqrt(variances[active, :, :, 0]) / (allowed + 1e-300)).max(axis=(1, 2))
            active = active[excess > 1]
            if not len(active):
                break
            # Errors fall with the root of the rounds, which says how many are still to come.
            needed = np.ceil(np.minimum(excess[excess > 1], 1e6) ** 2 * (number + 1))
            ahead = np.maximum(np.minimum(needed, self.max_rounds) - number - 1, 1)
        else:
            job.notes.append(
                f"For {len(active)} of {count} observations, {self.max_rounds} rounds did not "
                "reach the tolerance; see std_error."
            )
        # The replicates see the orders' error too, as far as rows were left to chance.
        return sums[..., 0] / rounds, np.sqrt(sampling_variance(sums) + variances[..., 1]) / rounds


def _enumerate(job: Job, size: int) -> Floats:
    if size > MAX_ENUMERATED:
        raise ValueError(
            f"exact=True would try all subsets of {size} variables, and the limit is "
            f"{MAX_ENUMERATED}. Leave it out to sample, or use scale='link' on a sum of trees."
        )
    sets = (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(bool)
    chances = np.array([*(1 / (size * comb(size - 1, k)) for k in range(size)), 0])
    before = sets.sum(axis=1, keepdims=True)
    weights = np.where(sets, chances[before - 1], -chances[before]).T
    values, width = [], sets.size
    if job.sample.is_random:
        width = max(width, len(sets) * len(job.sample) * job.engine.n_outputs)
    for some in progress.each(slices(len(job.observations), _CELLS_AT_ONCE // width)):
        count = some.stop - some.start
        which = np.arange(some.start, some.stop).repeat(len(sets))
        means = _means(job, which, np.tile(sets, (count, 1))).reshape(count, len(sets), -1)
        values.append(weights @ (means - means[:, :1]))
    return np.concatenate(values).reshape(len(job.observations), size, job.engine.n_outputs, -1)


def _means(job: Job, which: Ints, sets: Bools) -> Floats:
    """Return the mean prediction under each set, and under each of the replicates."""
    if not job.sample.is_random:
        return job.engine.fix(job.observations, which, sets)
    blocks = slices(len(sets), _CELLS_AT_ONCE // (len(job.sample) * job.engine.n_outputs))
    return np.concatenate(
        [
            job.engine.fix_rows(job.observations, which[some], sets[some]).swapaxes(1, 2)
            @ job.sample.replicates
            for some in progress.each(blocks)
        ]
    )


def _round(game: Game, active: Ints, number: int, folding: Floats) -> tuple[Floats, Floats]:
    """Return one round's estimate under each replicate, for the active observations.

    All observations share the orders, so none depends on which others were asked for. What two
    walks of the same row disagree on gives the orders' variance, which is returned in full and
    for the part that the replicates do not see.
    """
    job, size = game.job, len(game.own)
    repeats = -(-_MIN_WALKERS // len(job.sample))
    walkers = np.tile(np.arange(len(job.sample)), repeats)
    by_name, rng = np.argsort(np.argsort(game.own)), job.rng("shapley", number)
    mean = np.zeros(
        (len(active), len(folding), job.engine.n_outputs, job.sample.replicates.shape[1])
    )
    variance, per_walker = np.zeros((*mean.shape[:3], 2)), 4 * (size + 1) * job.engine.n_outputs
    for block in progress.each(slices(len(walkers), _CELLS_AT_ONCE // per_walker)):
        rows = walkers[block]
        orders = rng.random((len(rows), 2, size)).argsort(axis=2)[:, :, by_name]
        ranks = np.concatenate([orders, size - 1 - orders], axis=1).reshape(-1, size)
        weights = job.sample.replicates[rows] / repeats
        squares = weights[:, :1] ** 2 * np.column_stack(
            [np.ones(len(rows)), job.sample.draw.chances[rows]]
        )
        for some in progress.each(slices(len(active), _CELLS_AT_ONCE // (per_walker * len(rows)))):
            count = some.stop - some.start
            tiled, which = np.tile(ranks, (count, 1)), active[some].repeat(len(ranks))
            walks = job.engine.walk(job.observations, which, np.tile(rows.repeat(4), count), tiled)
            changes = np.take_along_axis(np.diff(walks, axis=1), tiled[:, :, None], axis=1)
            both_ways = changes.reshape(count, len(rows), 2, 2, size, -1).mean(axis=2)
            first, second = np.einsum("sv,orwvk->woskr", folding, both_ways, optimize=True)
            mean[some] += (first + second) / 2 @ weights
            variance[some] += np.square(first - second) / 4 @ squares
    return mean, variance
