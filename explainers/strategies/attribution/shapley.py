"""Shapley values and interactions: contributions that are averaged over all orders."""

from collections.abc import Sequence
from itertools import combinations
from math import comb
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat

from explainers.core.job import Job
from explainers.core.strategy import JointStrategy, register_strategy
from explainers.data.arrays import Floats
from explainers.data.options import Names
from explainers.data.sample import sampling_variance
from explainers.engines import progress
from explainers.engines.engine import MAX_ENUMERATED_VARIABLES
from explainers.results import Result, ShapleyInteractionsResult, ShapleyResult
from explainers.stats.ranking import magnitudes, ranked
from explainers.strategies.attribution.game import (
    ASK_FOR_LESS,
    Game,
    Step,
    left_out,
    step_columns,
    variable_names,
)
from explainers.strategies.attribution.shapley_enumerated import enumerated
from explainers.strategies.attribution.shapley_sampled import sampled
from explainers.strategies.attribution.shapley_terms import Terms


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
        The most rounds of sampling. A round takes two orders per row, and their reverses. Every
        second one swaps the halves of the orders before it, which lowers the variance.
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
    _with_pairs: ClassVar[bool] = False
    #: The most variables whose coalitions are all tried by default: any model; trees or terms.
    _max_enumerated: ClassVar[tuple[int, int]] = MAX_ENUMERATED_VARIABLES, MAX_ENUMERATED_VARIABLES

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
        asked = sorted(set(range(len(names))) - set(rest))
        n_ranked = len(asked) + comb(len(asked), 2) * self._with_pairs
        n_table_rows = len(jobs[0].observations) * (n_ranked + bool(rest))
        jobs[0].require_room(n_table_rows, "These values", ASK_FOR_LESS)
        steps: list[Step] = [(i,) for i in asked]
        steps += combinations(asked, 2) if self._with_pairs else []
        estimates = [
            self._estimate(game, Terms(game, steps, rest, self._with_pairs))
            for game in progress.each(games)
        ]
        steps += [rest] if rest else []
        scores = magnitudes(np.concatenate([values for values, _ in estimates], axis=-1))
        floors = np.max([job.noise_floors(scores) for job in jobs], axis=0)[:, None]
        last = np.tile(np.arange(n_ranked, len(steps)), (len(scores), 1))
        order = np.hstack([ranked(scores[:, :n_ranked], floors), last]).ravel()
        obs_index = np.arange(len(scores)).repeat(len(steps))
        keys = step_columns(games, obs_index, steps, rest, order)
        kind, results = ShapleyInteractionsResult if self._with_pairs else ShapleyResult, []
        for job, game, (values, errors) in zip(jobs, games, estimates, strict=True):
            baseline = job.sample.weights @ game.predictions
            # A calibrated sample can be exact, which leaves only rounding error.
            errors = np.hypot(
                errors, job.noise_floors(values)[:, None, None] * job.sample.is_random
            )
            numbers = {
                "contribution": values[obs_index, order],
                "std_error": errors[obs_index, order],
                "baseline": baseline,
                "prediction": (baseline + values.sum(axis=1))[obs_index],
            }
            levels = _ordered_levels(job, [names[i] for i in asked])
            results.append(job.result(job.table(keys, numbers), kind, **levels))
        return kind.concat(results)

    def _estimate(self, game: Game, terms: Terms) -> tuple[Floats, Floats]:
        """Return values and standard errors, each as (n_observations, n_rows, n_outputs)."""
        exact = None if self.exact is False else game.shapley_from_structure(terms.pairs)
        has_structure = game.job.model.choice().name in ("linear", "trees")
        is_small = terms.n_variables <= self._max_enumerated[has_structure]
        if exact is None and (is_small if self.exact is None else self.exact):
            exact = enumerated(game, terms)
        if exact is None:
            return sampled(game, terms, self.tolerance, self.max_rounds)
        values = terms.to_rows(exact.swapaxes(0, 1)).swapaxes(0, 1)
        return values[..., 0], np.sqrt(sampling_variance(values))


def _ordered_levels(job: Job, asked: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Return a side table that tells a plot the order of the observations' ordered levels."""
    variables: list[str] = []
    values: list[object] = []
    for name in filter(job.dataset.schema.variables.__contains__, asked):
        axis, *others = job.dataset.axes.named(name)
        if axis.kind == "ordered" and not others:
            positions = np.unique(axis.positions(job.observations.frame))
            values += list(axis.labels_at(positions[~np.isnan(positions)]))
            variables += [name] * (len(values) - len(variables))
    return {"levels": job.table({"variable": variables, "value": values}, {})} if values else {}


@register_strategy
class ShapleyInteractions(Shapley):
    """Shapley values, split into what each variable does alone and what each pair adds.

    A pair's row holds its whole Shapley interaction index. A variable's row holds its Shapley value
    less half of each of its pairs, so the rows still sum to the prediction less the baseline. They
    are exact if the output is a sum of trees or terms, or if there are at most ten variables (14
    for the probabilities of trees or terms). Otherwise orders are sampled as for `Shapley`, with
    each variable also moved to either end.

    Parameters
    ----------
    variables : list, optional
        The variables that get a row of their own, as do their pairs with each other. All other
        variables and pairs are summed in one row.

    Examples
    --------
    >>> pairs = explainer.predict_parts(X.iloc[0], "shap_interactions")
    >>> len(pairs.result)  # 10 variables and their 45 pairs
    55
    """

    type: ClassVar[str] = "shap_interactions"
    _with_pairs: ClassVar[bool] = True
    # A round of sampling takes about 4 * n * n coalitions, so trying all pays for longer. Trees and
    # terms predict a coalition that all rows share much faster than one for each row.
    _max_enumerated: ClassVar[tuple[int, int]] = 10, 14
