"""Slices: simple sets of rows on which a model's loss is surely higher than on the rest."""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import chain, islice, takewhile
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from explainers.core.intervals import IntervalStrategy
from explainers.core.job import Job
from explainers.core.scoring import ALL_CLASSES, with_observed
from explainers.core.strategy import register_strategy
from explainers.data.arrays import Floats, weighted_quantiles
from explainers.engines import progress
from explainers.results import Result
from explainers.results.slices import SlicesResult
from explainers.stats.row_losses import RowLosses, is_surely_higher, loss_interval, row_losses
from explainers.stats.rules.halves import Half
from explainers.stats.rules.peaks import Peak, peaks
from explainers.strategies.rules.finder import (
    MIN_SHARE,
    Leaf,
    RuleFinder,
    RuleStrategy,
    alpha_per_test,
    conditions_table,
)

_NUMBERS = ("loss", "rest_loss", "lower", "upper", "observed", "predicted", "expected_loss")
#: A slice of more than this share adds nothing if it is only a wider form of an earlier one.
_BROAD = 0.25
_MAX_SLICES = 5


class _Scored(NamedTuple):
    """One output, or all classes together, against ``y``."""

    output: Hashable
    names: tuple[Hashable, ...]  #: of the columns of the two arrays
    observed: Floats
    predicted: Floats
    losses: RowLosses
    quantile: float | None


@register_strategy
class WeakSlices(RuleStrategy, IntervalStrategy):
    """Up to five sets of rows, each with a short rule, whose loss is surely higher than the rest's.

    The loss is the model's own: log loss, the deviance of its family, pinball loss or squared
    error. Rules are found on half of the rows, and tested and measured on the other half.

    Parameters
    ----------
    level : float
        The probability that all intervals hold at once. Where no slice is worse than the rest,
        one is reported with a probability below ``1 - level``.

    Examples
    --------
    >>> noisy = Explainer(lambda rows: rows.bmi, X, X.bmi + (X.age > 60) * (X.bp - 95))
    >>> slices = noisy.model_diagnostics("slices", variables="age")
    >>> slices.result["rule"].tolist(), len(slices.select(0, X))
    (['age > 60'], 86)
    """

    type: ClassVar[str] = "slices"
    method: ClassVar[str] = "model_diagnostics"
    needs_response: ClassVar[bool] = True

    def compute(self, job: Job) -> Result:
        if job.model.predictor.target.are_scores:
            raise ValueError(
                f"Slices need each row's loss, and {job.model.label} gives only scores. Wrap a "
                "model that gives probabilities, or predictions on the scale of y."
            )
        job, observed = with_observed(job)
        with progress.part(0.3):
            outputs = list(_scored_outputs(job, observed))
        finder, tables, totals, kept = RuleFinder([job], self.variables), [], [], []
        for scored in progress.each(outputs):
            candidates = self._candidates(job, finder, scored)
            alpha = alpha_per_test(job, self.level, max(len(candidates), 1) * len(outputs))
            leaves = _confirmed(candidates, finder.halves.held_out, scored.losses.values, alpha)
            records = [_measured(leaf, finder.halves.held_out, scored, alpha) for leaf in leaves]
            names = [*_NUMBERS, "cause", *["class"] * (len(scored.names) > 1)]
            table = pd.DataFrame(records, columns=names).astype(dict.fromkeys(_NUMBERS, float))
            about = {"label": job.model.label, "type": self.type}
            keys = about | {"output": [scored.output] * len(leaves)} | finder.keys(leaves)
            tables.append(pd.DataFrame(keys).join(table).assign(query=finder.queries(leaves)))
            everywhere = float(job.sample.weights @ scored.losses.values)
            total = {"output": scored.output, "metric": scored.losses.name, "loss": everywhere}
            totals.append(about | total | {"quantile": scored.quantile or np.nan})
            kept += leaves
        table = pd.concat([part for part in tables if len(part)] or tables[:1], ignore_index=True)
        if outputs[0].losses.expected is None:
            table = table.drop(columns="expected_loss")
        parts = {"conditions": conditions_table(job, kept), "overall": pd.DataFrame(totals)}
        return job.result(table, SlicesResult, **parts)

    def _candidates(self, job: Job, finder: RuleFinder, scored: _Scored) -> list[Leaf]:
        growing, errors = finder.halves.growing, scored.observed - scored.predicted
        if not len(growing.rows) or np.abs(errors).max() <= job.noise_floor(scored.predicted):
            return []
        search = partial(peaks, finder.splitter, growing, depth=self.depth, min_share=MIN_SHARE)
        # On raw losses the search would chase the few largest. They are still what is tested.
        roots, found = np.sqrt(scored.losses.values), list[Peak]()
        if scored.losses.expected_root is not None:
            # Hard cases have the highest losses, and would hide the rows that the model gets wrong.
            faults = takewhile(_is_promising, search(roots - scored.losses.expected_root))
            found += islice(faults, (_MAX_SLICES + 1) // 2)
        top = weighted_quantiles(roots[growing.rows], growing.weights, np.array([0.998]))[0]
        highest = search(np.minimum(roots, top) if top > roots.min() else roots)
        # The first is worth a test in any case; each further one makes all tests stricter.
        for peak in chain(islice(highest, 1), takewhile(_is_promising, highest)):
            found.append(peak)
            if len(found) >= _MAX_SLICES:
                break
        rules = dict.fromkeys(peak.rule for peak in found[:_MAX_SLICES])
        return list(map(finder.leaf, rules))


def _is_promising(peak: Peak) -> bool:
    # On pure noise the best of all paths is often worth a little.
    return peak.worth > 4


def _scored_outputs(job: Job, observed: Floats) -> Iterator[_Scored]:
    target, predicted = job.model.predictor.target, job.engine.predict()
    if target.are_classes and len(job.outputs) == len(target.names):
        losses = row_losses(target, 0, observed, predicted)
        yield _Scored(ALL_CLASSES, job.outputs, observed, predicted, losses, None)
        return
    for i, (output, position) in enumerate(zip(job.outputs, target.chosen, strict=True)):
        pair = observed[:, [i]], predicted[:, [i]]
        quantile = target.quantile(position) if target.kind == "quantile" else None
        yield _Scored(output, (output,), *pair, row_losses(target, position, *pair), quantile)


def _confirmed(candidates: list[Leaf], held_out: Half, losses: Floats, alpha: float) -> list[Leaf]:
    """Keep those that are worse than the rest, and not merely by overlapping an earlier one.

    The highest loss comes first.
    """
    kept, left = list[Leaf](), held_out
    for leaf in candidates:
        if leaf.share > _BROAD and any(leaf.inside[other.inside].mean() > 0.8 for other in kept):
            continue
        sides = ((rows.where(leaf.inside), rows.where(~leaf.inside)) for rows in (held_out, left))
        if all(is_surely_higher(losses, *pair, alpha) for pair in sides):
            kept.append(leaf)
            left = left.where(~leaf.inside)
    return sorted(kept, key=lambda leaf: -held_out.where(leaf.inside).mean(losses).value)


def _measured(leaf: Leaf, held_out: Half, scored: _Scored, alpha: float) -> dict[str, Any]:
    rows, (_, losses, expected, _) = held_out.where(leaf.inside), scored.losses
    loss, rest = rows.mean(losses), held_out.where(~leaf.inside).mean(losses)
    residuals, predicted = scored.observed - scored.predicted, rows.mean(scored.predicted).value
    if scored.quantile is None:
        bias = rows.mean(residuals)
        observed = predicted + bias.value
    else:
        bias = rows.mean((residuals <= 0) - scored.quantile)
        level = np.array([scored.quantile])
        observed = predicted + weighted_quantiles(residuals[rows.rows, 0], rows.weights, level)
    if expected is not None:
        # Where an event is rare the rows may hold none, and so show too little variance.
        implied = rows.mean(scored.predicted * (1 - scored.predicted)).value / max(bias.size, 1)
        bias = bias._replace(variance=np.fmax(bias.variance, implied))
    beyond = np.abs(bias.value) - bias.margin(alpha / len(scored.names))
    worst, cause = int(beyond.argmax()), "bias" if beyond.max() > 0 else "spread"
    lower, upper = loss_interval(loss, rest, alpha)
    record: dict[str, Any] = {"lower": lower, "upper": upper}
    if expected is not None:
        excess = rows.mean(losses - expected)
        if cause != "bias":
            cause = "overconfidence" if excess.value > excess.margin(2 * alpha) else "hard cases"
        record["expected_loss"] = float(loss.value - excess.value)
    record |= {"loss": float(loss.value), "rest_loss": float(rest.value), "cause": cause}
    worst = worst if cause == "bias" else int(np.abs(bias.value).argmax())
    means = {"observed": observed[worst], "predicted": predicted[worst]}
    return record | means | {"class": scored.names[worst]}
