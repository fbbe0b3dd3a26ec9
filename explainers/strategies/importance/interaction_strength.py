"""Friedman and Popescu's H: how much of a joint effect is due to interaction."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, compress
from math import comb
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from explainers.core.job import Job
from explainers.core.strategy import GroupedStrategy, JointStrategy, register_strategy
from explainers.data.arrays import Floats, slices
from explainers.data.options import Names
from explainers.engines import progress
from explainers.results import InteractionsResult, Result
from explainers.stats.ranking import magnitudes, ranked
from explainers.strategies.attribution.game import left_out, variable_names

MAX_ROWS = 3000
_VALUES_AT_ONCE = 2**22
_FEW_ROWS = 40


@register_strategy
class InteractionStrength(JointStrategy, GroupedStrategy):
    """Friedman's H statistic, for each variable with all the others and for pairs of variables.

    ``h_unnormalized`` is the root mean square of the interaction, in the output's units. ``h``
    divides it by that of the joint effect, and so can be large where both are tiny. ``link_only``
    marks an interaction that vanishes on the scale of the model's link.

    Parameters
    ----------
    variables : list, optional
        The variables to rank and to form pairs from. By default, all but an exposure.
    max_candidates : int
        Pairs are formed among this many variables, those that interact most.
    n_rows : int or None
        The most rows of the data to use. The time grows with its square, so the limit is 3,000.

    Examples
    --------
    >>> strengths = explainer.model_parts("interactions", variables=["bmi", "bp"])
    >>> float(strengths.result["h"].max())  # a linear model has no interactions
    0.0
    """

    type: ClassVar[str] = "interactions"
    method: ClassVar[str] = "model_parts"

    variables: Names | None = None
    max_candidates: int = Field(default=8, ge=2, le=100)
    n_rows: PositiveInt | None = 300

    def compute_together(self, jobs: Sequence[Job]) -> Result:
        if len(jobs[0].sample) > MAX_ROWS:
            raise ValueError(
                f"H combines every two rows, so its limit is {MAX_ROWS:,} rows, not "
                f"{len(jobs[0].sample):,}. Lower n_rows."
            )
        all_names = variable_names(jobs)
        rest = set(left_out(jobs, all_names, self.variables))
        names = [name for position, name in enumerate(all_names) if position not in rest]
        if self.variables is None:
            names = sorted({name for job in jobs for name in job.ranked_variables(None)})
        n_pairs = comb(min(len(names), self.max_candidates), 2)
        with progress.part(len(names) / (len(names) + n_pairs)):
            models = [_Pooled(job, names) for job in progress.each(jobs)]
        scores = magnitudes(np.hstack([model.overall[:, 1] for model in models]))
        order = ranked(scores, max(model.floor for model in models))
        pairs = list(combinations(sorted(names[i] for i in order[: self.max_candidates]), 2))
        strengths = [model.of_pairs(pairs) for model in progress.each(models)]
        scores = magnitudes(np.hstack([by_pair[:, 1] for by_pair in strengths]))
        by_strength = ranked(scores, max(model.floor for model in models))
        members = [*((names[i],) for i in order), *(pairs[i] for i in by_strength)]
        keys = {"variable": list(map(":".join, members)), "members": members}
        results = []
        for job, model, by_pair in zip(jobs, models, strengths, strict=True):
            if len(names) > self.max_candidates:
                job.notes.append(
                    f"Only the {self.max_candidates} variables that interact most are paired."
                )
            values = np.concatenate([model.overall[order], by_pair[by_strength]])
            table = job.table(keys, {"h": values[:, 0], "h_unnormalized": values[:, 1]})
            with progress.part(0):
                from_link = _from_link(job, list(compress(members, map(np.any, values))))
            table["link_only"] = [own in from_link for own in table["members"]]
            results.append(job.result(table, InteractionsResult))
        return InteractionsResult.concat(results)


def _from_link(job: Job, members: Sequence[tuple[str, ...]]) -> set[tuple[str, ...]]:
    """Return those of some interactions that vanish on the link scale, and note the link's part."""
    predictor = job.model.predictor
    if predictor.is_additive or not members:
        if members and predictor.quantity == "probability":
            job.notes.append(
                "A probability must stay within bounds, so it can show some interaction even if "
                "the log-odds have none."
            )
        return set()
    model, left = job.model.changed(scale="link"), set(members)
    # A few rows show most real interactions, and all are needed only to rule out the others.
    few = job.sample.take(np.arange(0, len(job.sample), -(-len(job.sample) // _FEW_ROWS)))
    for sample in (few, job.sample):
        if names := sorted({name for own in left for name in own}):
            on_link = _Pooled(
                replace(job, model=model, engine=model.choice().engine(sample)), names
            )
            real = {name for name, h in zip(names, on_link.overall, strict=True) if h.any()}
            pairs = sorted((own[0], own[1]) for own in left if len(own) == 2 and real >= set(own))
            left -= {
                pair for pair, h in zip(pairs, on_link.of_pairs(pairs), strict=True) if h.any()
            }
            left -= {(name,) for name in real}
    is_all = len(left) == len(members)
    part = "All of this interaction comes" if is_all else "Some of this interaction can come"
    job.notes.append(
        f"{part} from the model's link ({model.predictor.quantity}). In Python, "
        "Explainer(scale='link') leaves that out."
    )
    return left


class _Pooled:
    """The root mean square over a cross-validation's models, or else the values of the one.

    Mixing the folds' predictions would show the differences between their fits as interactions.
    """

    def __init__(self, job: Job, names: Sequence[str]) -> None:
        self._fits = [_PartialDependences(fit, names) for fit in progress.each(job.by_fit())]
        self.floor = max(fit.floor for fit in self._fits)
        self.overall = magnitudes(np.stack([fit.overall for fit in self._fits], axis=-1))

    def of_pairs(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        by_fit = [fit.of_pairs(pairs) for fit in progress.each(self._fits)]
        return magnitudes(np.stack(by_fit, axis=-1))


class _PartialDependences:
    """One model's partial dependence functions, at the values in the sampled rows."""

    def __init__(self, job: Job, names: Sequence[str]) -> None:
        self._job, self._variables = job, job.dataset.schema.variables
        with progress.part(0):
            predictions, rows = job.engine.predict(), np.arange(len(job.sample))
        self.floor = job.noise_floor(predictions)
        self._singles: dict[str, Floats] = {}
        self.overall = np.zeros((len(names), 2, job.engine.n_outputs))
        known = [(position, name) for position, name in enumerate(names) if name in self._variables]
        size = _VALUES_AT_ONCE // (len(rows) ** 2 * job.engine.n_outputs)
        for batch in progress.each(slices(len(known), size)):
            answers = job.engine.sweep([self._values(name) for _, name in known[batch]], rows)
            for (position, name), swept in zip(known[batch], answers, strict=True):
                # The mean of each ICE curve is the partial dependence on all the other variables.
                others = np.tensordot(job.sample.weights, swept.curves, axes=1)
                self._singles[name] = swept.mean
                self.overall[position] = self._strength(predictions, swept.mean + others)

    def _values(self, *names: str) -> pd.DataFrame:
        columns = [column for name in names for column in self._variables[name].columns]
        return self._job.sample.frame[columns]

    def _strength(self, joint: Floats, parts: Floats) -> Floats:
        weights = self._job.sample.weights
        size, excess = (np.sqrt(weights @ (x - weights @ x) ** 2) for x in (joint, joint - parts))
        excess = np.where(excess > self.floor, excess, 0)
        return np.array([excess / np.maximum(size, self.floor or 1.0), excess])

    def of_pairs(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """Return H and its numerator, as (n_pairs, 2, n_outputs)."""
        known = {at: pair for at, pair in enumerate(pairs) if self._singles.keys() >= set(pair)}
        strengths = np.zeros((len(pairs), *self.overall.shape[1:]))
        swept = self._job.engine.sweep([self._values(*pair) for pair in known.values()])
        for (at, (first, second)), joint in zip(known.items(), swept, strict=True):
            parts = self._singles[first] + self._singles[second]
            strengths[at] = self._strength(joint.mean, parts)
        return strengths
