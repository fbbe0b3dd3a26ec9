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
from explainers.engines.engine import MAX_ENUMERATED_VARIABLES
from explainers.results import Result, ShapleyResult
from explainers.stats.ranking import magnitudes, ranked
from explainers.strategies.attribution.game import (
    ASK_FOR_LESS,
    CELLS_AT_ONCE,
    Game,
    Step,
    as_coalitions,
    left_out,
    step_columns,
    variable_names,
)

MAX_ENUMERATED = 16
#: A small background is repeated up to this many rows, so that the standard errors are stable.
_MIN_ROWS = 256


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
        games, rest = [Game(job, names) for job in jobs], left_out(jobs, names, self.variables)
        steps: list[Step] = [(i,) for i in range(len(names)) if i not in rest]
        n_single, steps = len(steps), [*steps, rest] if rest else steps
        to_steps = as_coalitions(steps, len(names)).astype(float)
        jobs[0].require_room(len(jobs[0].observations) * len(steps), "These values", ASK_FOR_LESS)
        estimates = [
            self._estimate(game, to_steps[:, game.positions]) for game in progress.each(games)
        ]
        scores = magnitudes(np.concatenate([values for values, _ in estimates], axis=-1))
        floor = max(job.noise_floor(scores) for job in jobs)
        last = range(n_single, len(steps))
        order = np.concatenate([[*ranked(row[:n_single], floor), *last] for row in scores])
        obs_index = np.arange(len(scores)).repeat(len(steps))
        keys = step_columns(games, obs_index, [steps[i] for i in order], rest)
        results = []
        for job, game, (values, errors) in zip(jobs, games, estimates, strict=True):
            baseline = job.sample.weights @ game.predictions
            # A calibrated sample can be exact, which leaves only rounding error.
            errors = np.hypot(errors, job.noise_floor(values) * job.sample.is_random)
            numbers = {
                "contribution": values[obs_index, order],
                "std_error": errors[obs_index, order],
                "baseline": baseline,
                "prediction": (baseline + values.sum(axis=1))[obs_index],
            }
            results.append(job.result(job.table(keys, numbers), ShapleyResult))
        return ShapleyResult.concat(results)

    def _estimate(self, game: Game, to_steps: Floats) -> tuple[Floats, Floats]:
        """Return values and standard errors, each as (n_observations, n_steps, n_outputs)."""
        size = len(game.positions)
        exact = None if self.exact is False else game.shapley_from_structure()
        if exact is None and (
            self.exact or (self.exact is None and size <= MAX_ENUMERATED_VARIABLES)
        ):
            exact = _enumerate(game)
        if exact is None:
            return self._sample(game, to_steps)
        values = np.einsum("sv,ovkw->oskw", to_steps, exact, optimize=True)
        return values[..., 0], np.sqrt(sampling_variance(values))

    def _sample(self, game: Game, to_steps: Floats) -> tuple[Floats, Floats]:
        job, count = game.job, len(game.job.observations)
        sums = np.zeros((count, len(to_steps), len(job.outputs), job.sample.replicates.shape[1]))
        variances, rounds = np.zeros((*sums.shape[:3], 2)), np.zeros((count, 1, 1))
        active, rounds_left = np.arange(count), np.full(count, float(self.max_rounds))
        for number in range(self.max_rounds):
            with progress.part(len(active) / rounds_left.sum()):
                mean, variance = _round(game, active, number, to_steps)
            sums[active] += mean
            variances[active] += variance
            rounds[active] += 1
            allowed = self.tolerance * np.ptp(sums[active, :, :, 0], axis=1, keepdims=True)
            allowed = np.maximum(allowed, job.noise_floor(mean) * (number + 1))
            excess = (np.sqrt(variances[active, :, :, 0]) / (allowed + 1e-300)).max(axis=(1, 2))
            active = active[excess > 1]
            if not len(active):
                break
            # Errors fall with the square root of the rounds, so the remaining ones can be forecast.
            needed = np.ceil(np.minimum(excess[excess > 1], 1e6) ** 2 * (number + 1))
            rounds_left = np.maximum(np.minimum(needed, self.max_rounds) - number - 1, 1)
        else:
            job.notes.append(
                f"For {len(active)} of {count} observations, {self.max_rounds} rounds did not "
                "reach the tolerance; see std_error."
            )
        # For rows that were drawn at random, the replicates already include the orders' error.
        return sums[..., 0] / rounds, np.sqrt(sampling_variance(sums) + variances[..., 1]) / rounds


def _enumerate(game: Game) -> Floats:
    """Return exact Shapley values from v of every coalition of the model's variables."""
    job, size = game.job, len(game.positions)
    if size > MAX_ENUMERATED:
        raise ValueError(
            f"exact=True would try all coalitions of {size} variables, and the limit is "
            f"{MAX_ENUMERATED}. Leave it out to sample, or use scale='link' on a sum of trees."
        )
    members = (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(bool)
    chances = np.array([*(1 / (size * comb(size - 1, k)) for k in range(size)), 0])
    sizes = members.sum(axis=1, keepdims=True)
    weights = np.where(members, chances[sizes - 1], -chances[sizes]).T
    coalitions = np.zeros((2**size, len(game.names)), dtype=bool)
    coalitions[:, game.positions] = members
    values, width = [], max(size, job.sample.is_random * len(job.sample) * len(job.outputs))
    for batch in progress.each(slices(len(job.observations), CELLS_AT_ONCE // (2**size * width))):
        count = batch.stop - batch.start
        asked = np.arange(batch.start, batch.stop).repeat(2**size), np.tile(coalitions, (count, 1))
        means = _replicate_values(game, *asked).reshape(count, 2**size, -1)
        values.append(weights @ (means - means[:, :1]))
    return np.concatenate(values).reshape(len(job.observations), size, len(job.outputs), -1)


def _replicate_values(game: Game, obs_index: Ints, coalitions: Bools) -> Floats:
    """Return v of each coalition under each of the sample's replicate weights."""
    if not game.job.sample.is_random:
        return game.values(obs_index, coalitions)
    batches, replicates = game.by_row(obs_index, coalitions), game.job.sample.replicates
    return np.concatenate([rows.swapaxes(1, 2) @ replicates for rows, _ in batches])


def _round(game: Game, active: Ints, number: int, to_steps: Floats) -> tuple[Floats, Floats]:
    """Return one round's estimate under each replicate, and its variance due to the orders.

    Each row gets two random orders and their antithetic (reversed) orders. All observations share
    them, so that none depends on which others were asked for. The difference between a row's two
    estimates gives the variance: in full, and the part that the replicates do not include.
    """
    job, size = game.job, len(game.positions)
    repeats = -(-_MIN_ROWS // len(job.sample))
    background = np.tile(np.arange(len(job.sample)), repeats)
    by_name, rng = np.argsort(np.argsort(game.positions)), job.rng("shapley", number)
    mean = np.zeros((len(active), len(to_steps), len(job.outputs), job.sample.replicates.shape[1]))
    variance, per_row = np.zeros((*mean.shape[:3], 2)), 4 * (size + 1) * len(job.outputs)
    for block in progress.each(slices(len(background), CELLS_AT_ONCE // per_row)):
        rows = background[block]
        orders = rng.random((len(rows), 2, size)).argsort(axis=2)[:, :, by_name]
        ranks = np.concatenate([orders, size - 1 - orders], axis=1).reshape(-1, size)
        weights = job.sample.replicates[rows] / repeats
        chances = job.sample.draw.chances[rows]
        squares = weights[:, :1] ** 2 * np.column_stack([np.ones(len(rows)), chances])
        for batch in progress.each(slices(len(active), CELLS_AT_ONCE // (per_row * len(rows)))):
            count = batch.stop - batch.start
            tiled, obs_index = np.tile(ranks, (count, 1)), active[batch].repeat(len(ranks))
            changes = game.marginal_contributions(obs_index, np.tile(rows.repeat(4), count), tiled)
            antithetic = changes.reshape(count, len(rows), 2, 2, size, -1).mean(axis=2)
            first, second = np.einsum("sv,orwvk->woskr", to_steps, antithetic, optimize=True)
            mean[batch] += (first + second) / 2 @ weights
            variance[batch] += np.square(first - second) / 4 @ squares
    return mean, variance
