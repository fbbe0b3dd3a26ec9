"""Average predictive comparisons (Gelman and Pardoe, 2007)."""

from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.core.strategy import register_strategy
from explainers.data.arrays import Floats, Ints
from explainers.data.axes import MAX_LEVELS, Axis
from explainers.data.names import listing, spelling
from explainers.data.options import Names, Values
from explainers.engines import progress
from explainers.results import APCResult, Result
from explainers.results.joining import in_groups
from explainers.stats.absolute_interval import absolute_interval
from explainers.stats.neighbors import LOW_OVERLAP, Pairs, Verdict
from explainers.stats.ranking import magnitudes, ranked
from explainers.stats.sampler import Request
from explainers.stats.uncertainty import N_CLUSTERS, Estimate, half_width, joint_p_value
from explainers.strategies.apc.estimates import ESTIMATES, Contrasts, Estimates
from explainers.strategies.apc.missingness import Missingness, with_missingness
from explainers.strategies.apc.pairs import (
    COARSER,
    PairEffects,
    PairStrategy,
    PairSumsSize,
    having,
    pair_sums_sizes,
)
from explainers.strategies.apc.transitions import Transition, read_transitions
from explainers.strategies.profiles.base import stacked

#: The estimates that get an interval, and the prefix of that interval's columns.
_WITH_INTERVALS = {"apc": "", "impact": "impact_", "impact_absolute": "impact_absolute_"}
#: Transitions need no neighbors and two predictions per row, so they can afford more rows.
_TRANSITION_ROWS = 20_000


class _Comparison:
    """One row of the table: running sums for the model, and then for its draws if it has any."""

    def __init__(
        self,
        axis: Axis,
        transition: Transition | None,
        sizes: Sequence[PairSumsSize],
        contrast_sizes: Sequence[PairSumsSize],
    ) -> None:
        self.axis = axis
        self.estimates = [Estimates(axis, transition, *size) for size in sizes]
        has_contrasts = axis.has_levels and transition is None and not axis.no_grid_reason
        has_contrasts &= not isinstance(axis, Missingness)
        self.contrasts = [Contrasts(axis, *size) for size in contrast_sizes if has_contrasts]
        self._n_outputs = sizes[0][1]

    def add(self, is_drawn: bool, effects: PairEffects) -> None:
        self.estimates[is_drawn].add(effects)
        if is_drawn and len(effects.change):
            self.estimates[1].add_noise(effects, self._n_outputs)
        if self.contrasts:
            self.contrasts[is_drawn].add(effects)


@register_strategy
class AveragePredictiveComparison(PairStrategy):
    """How the prediction changes with each input, among changes that the data supports (APC).

    ``p_value`` tests that the signed comparison is zero or, for more than two levels, that all of
    the contrasts are. ``match`` is "poor" where an input's pairs are not really alike. An
    input with missing values has a second row, such as "age (missing)", for being missing.

    Parameters
    ----------
    variables : list, optional
        The inputs to compare. By default those in ``transition``, or else all but an exposure.
    transition : dict, optional
        By variable, a change that every row makes, in place of taking a neighbor's value:
        ``(start, end)``; a step from its own value, such as ``"+1"``; ``"sd"``, one standard
        deviation around the mean; ``"iqr"``, from the lower quartile to the upper; or a list of
        these. One level alone means from it to each other level. ``impact`` is then the mean change
        in the prediction.
    n_rows : int or None
        The most rows to use: a seeded sample beyond that, and None for all. If it is not given
        and there are only transitions, 20,000.

    Examples
    --------
    >>> apc = explainer.model_profile("apc", transition={"bmi": ["+1", (20, 30)]})
    >>> apc.result["impact"].round(1).tolist()  # multiples of a linear model's coefficient
    [56.0, 5.6]
    """

    type: ClassVar[str] = "apc"
    method: ClassVar[str] = "model_profile"

    variables: Names | None = None
    transition: Mapping[Any, Values] | None = None

    def request(self, cheap_rows: int, n_total: int) -> Request:
        request = super().request(cheap_rows, n_total)
        stepped = set(map(spelling, self.transition or ()))
        needs_pairs = not stepped or set(map(spelling, self.variables or ())) - stepped
        is_given = "n_rows" in self.model_fields_set
        return request if needs_pairs or is_given else request._replace(n_rows=_TRANSITION_ROWS)

    def compute(self, job: Job) -> Result:
        transitions, draws = read_transitions(job, self.transition or {}), self._draws(job)
        named = (*(self.variables or ()), *(self.transition or ()))
        axes = job.dataset.axes.chosen(job.ranked_variables(named or self.variables))
        given = {transition.axis.name for transition in transitions}
        free = sorted((axis for axis in axes if axis.name not in given), key=lambda axis: axis.name)
        job.notes.extend(
            f"No contrasts: {axis.no_grid_reason}" for axis in free if axis.no_grid_reason
        )
        labels, members = zip(*job.groups(), strict=True)
        n_levels = (len(axis.distribution.positions) for axis in free if axis.has_levels)
        n_contrasts = sum(min(n, MAX_LEVELS) ** 2 // 2 for n in n_levels)
        job.require_room(len(labels) * n_contrasts, "The contrasts", "Use fewer groups.")
        free = list(with_missingness(job, free))
        asked = [*((axis, None) for axis in free), *((t.axis, t) for t in transitions)]
        job.require_room(8 * len(labels) * len(asked), "The errors of these comparisons", COARSER)
        sizes = [pair_sums_sizes(job, draws, len(labels), n) for n in (len(asked), n_contrasts)]
        groups = [[_Comparison(*one, *sizes) for one in asked] for _ in labels]
        numbers = {axis.name: number for number, axis in enumerate(free)}
        sources = [_effects(job, draws, t, n) for n, t in enumerate(transitions, len(free))]
        of_pairs = ((numbers[n], drawn, x) for n, drawn, x in self._pair_effects(job, draws, free))
        work = [*[2] * len(sources), 12 * len(free)]
        for source in progress.each([*sources, of_pairs], work):
            for number, is_drawn, effects in source:
                for group, rows in zip(groups, members, strict=True):
                    group[number].add(is_drawn, effects.within(rows, len(job.sample)))
        tables = [self._table(job, *pair) for pair in zip(groups, members, strict=True)]
        table, side_tables = in_groups(tables, labels), {}
        if any(comparison.contrasts for comparison in groups[0]):
            by_group = [
                self._contrasts_table(job, *pair) for pair in zip(groups, members, strict=True)
            ]
            side_tables["contrasts"] = in_groups(by_group, labels)
        lacks_overlap = ~table["variable"].isin(given) & ~(table["overlap"] >= LOW_OVERLAP)
        if lacks_overlap.any():
            names = listing(table["variable"][lacks_overlap].unique(), 6)
            job.notes.append(
                f"No comparison is supported for {names}: given the other inputs, there is almost "
                "no variation left."
            )
        self._note_poor(job, table["variable"][table["match"].eq("poor") & ~lacks_overlap])
        return job.result(table, APCResult, **side_tables)

    def _contrasts(self, job: Job, comparison: _Comparison, rows: Ints) -> Estimate:
        fitted, *drawn = (contrasts.sums for contrasts in comparison.contrasts)
        return self._covered(job, fitted.estimate, drawn[0].ratio if drawn else None, rows)

    def _contrasts_table(self, job: Job, group: Sequence[_Comparison], rows: Ints) -> pd.DataFrame:
        tables = [
            c.contrasts[0].table(
                job, c.axis.name, self._contrasts(job, c, having(job, c.axis, rows)), self.level
            )
            for c in group
            if c.contrasts
        ]
        return in_groups(tables, None)

    def _table(self, job: Job, group: Sequence[_Comparison], rows: Ints) -> pd.DataFrame:
        width, group = job.engine.n_outputs, sorted(group, key=lambda c: c.axis.name)
        records = [self._record(job, rows, comparison) for comparison in group]
        sizes = stacked([record["impact_absolute"].value for record in records], width)
        scores = np.nan_to_num(magnitudes(sizes))
        order = ranked(scores, job.noise_floor(scores)).tolist()
        numbers = {
            name: Estimate.stacked([records[position][name] for position in order], width)
            for name in (records[0] if records else (*ESTIMATES, "overlap"))
        }
        fitted = [group[position].estimates[0] for position in order]
        keys = {
            "variable": [own.axis.name for own in fitted],
            "unit": [own.unit for own in fitted],
        }
        table = job.table(keys, numbers)
        verdicts = [self._verdict(job, own) for own in fitted] * width
        # Where paired values hardly ever differ, there is nothing that could match well.
        differ = (table["overlap"] >= LOW_OVERLAP / 10).tolist()
        matches = [
            "" if verdict is None else "good" if has_pairs and not verdict.is_poor else "poor"
            for verdict, has_pairs in zip(verdicts, differ, strict=True)
        ]
        table.insert(
            list(table).index("overlap") + 1, "match", pd.array(matches, table["unit"].dtype)
        )
        return table

    def _verdict(self, job: Job, fitted: Estimates) -> Verdict | None:
        is_checked = self.neighbors == "forest" and fitted.transition is None
        is_checked &= not isinstance(fitted.axis, Missingness)
        return job.forests.verdict(fitted.axis) if is_checked else None

    def _record(self, job: Job, rows: Ints, comparison: _Comparison) -> dict[str, Estimate]:
        fitted, *drawn = comparison.estimates
        verdict = self._verdict(job, fitted) or Verdict()
        record = fitted.estimates(verdict.doubt)
        over_draws = drawn[0].estimates() if drawn else {}
        numbers: dict[str, Floats] = {
            "overlap": np.full(
                (1, job.engine.n_outputs), fitted.overlap(job, rows) / verdict.excess
            )
        }
        record["apc_absolute"] = Estimate(record["apc_absolute"].value)
        starts = (
            having(job, fitted.axis, rows)
            if fitted.transition is None
            else np.intersect1d(rows, fitted.transition.rows, assume_unique=True)
        )
        for name, prefix in _WITH_INTERVALS.items():
            record[name] = self._covered(
                job, record[name], over_draws[name].value if drawn else None, starts
            )
            numbers |= {prefix + key: x for key, x in record[name].interval(self.level).items()}
        size = record["impact_absolute"]
        ends = np.maximum(numbers["impact_absolute_lower"], 0), numbers["impact_absolute_upper"]
        if size.draws is not None and np.isfinite(size.std_error).all():
            spread = size.row_variance, size.draws[0].T, *drawn[0].noise
            ends = absolute_interval(size.value, *spread, half_width(self.level, size.freedom))
        numbers["impact_absolute_lower"], numbers["impact_absolute_upper"] = ends
        numbers["p_value"] = self._p_values(job, comparison, record["impact"], starts)
        return record | {name: Estimate(values) for name, values in numbers.items()}

    def _p_values(self, job: Job, comparison: _Comparison, signed: Estimate, rows: Ints) -> Floats:
        if comparison.contrasts and (basis := comparison.contrasts[0].basis).sum() > 1:
            signed = self._contrasts(job, comparison, rows).map(itemgetter(basis))
        freedom = N_CLUSTERS if signed.deviations is None else signed.deviations.shape[-1]
        if signed.draws is not None:
            # A fit's own draws come in antithetic pairs, so only half of them are independent.
            count = signed.draws.shape[-1]
            freedom = count - 1 if job.model.draws else count // 2
        floor = job.noise_floor(np.zeros(0))
        by_output = (signed.map(itemgetter((slice(None), i))) for i in range(len(job.outputs)))
        return np.array(
            [
                [
                    1.0 if (np.abs(e.value) <= floor).all() else joint_p_value(e, freedom)
                    for e in by_output
                ]
            ]
        )


def _effects(
    job: Job, draws: Job | None, transition: Transition, number: int
) -> Iterator[tuple[int, bool, PairEffects]]:
    """Yield the effects of a transition, as pairs in which each row is its own partner."""
    sources = [job, draws] if draws else [job]
    for source in progress.each(sources, [each.engine.n_outputs for each in sources]):
        for rows, changes in transition.changes(source):
            pairs, low = Pairs(rows, rows, job.sample.weights[rows]), np.zeros(len(rows))
            yield (
                number,
                source is draws,
                PairEffects(pairs, low, low + abs(transition.length), changes),
            )
