"""How well a model predicts ``y``."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from explainers.core.intervals import IntervalStrategy
from explainers.core.job import Job
from explainers.core.scoring import ALL_CLASSES, exposure_of, folds_of, output_table, with_observed
from explainers.core.strategy import JointStrategy, register_strategy
from explainers.data.arrays import Floats, Ints
from explainers.engines import progress
from explainers.results import PerformanceResult, Result
from explainers.results.joining import in_groups
from explainers.stats.curves import default_cutoffs, performance_curves
from explainers.stats.metrics import (
    Measured,
    Metric,
    joint_metrics,
    measured,
    metrics_for,
    unscorable,
)
from explainers.stats.uncertainty import Estimate
from explainers.strategies.quality.cutoffs import cutoff_table, noted_cutoffs


@dataclass
class _Answers:
    """One model's answers for all of its rows, so that it is not called again for each group."""

    job: Job
    observed: Floats

    @cached_property
    def predicted(self) -> Floats:
        return self.job.engine.predict()

    @cached_property
    def classes(self) -> Floats:
        return self.job.classes.predict()

    @cached_property
    def cutoffs(self) -> list[float | None]:
        return noted_cutoffs(self.job, self.predicted, self.classes)


@register_strategy
class Performance(IntervalStrategy, JointStrategy):
    """Weighted metrics with their intervals, and the usual curves, on the response scale.

    Classes are predicted as the model itself predicts them, or from the explainer's ``cutoff``.
    The intervals cover the drawing of the rows, for this fit of the model.

    Examples
    --------
    >>> performance = explainer.model_performance()
    >>> round(float(performance.result.set_index("metric").loc["r2", "value"]), 2)
    0.52
    """

    type: ClassVar[str] = "performance"
    method: ClassVar[str] = "model_performance"
    needs_response: ClassVar[bool] = True
    splits_groups: ClassVar[bool] = True

    n_rows: PositiveInt | None = 100_000

    def compute_together(self, jobs: Sequence[Job]) -> Result:
        ambiguous, by_group = _defined_differently(jobs), defaultdict[int, list[Result]](list)
        for job in progress.each(jobs):
            answers, grouping = _Answers(*with_observed(job)), job.groupings.get("groups")
            positions = answers.job.sample.positions
            split = grouping.split(positions) if grouping else {0: np.arange(len(positions))}
            for code, rows in split.items():
                by_group[code].append(self._scored(answers, rows, ambiguous))
        results = [PerformanceResult.concat(by_group[code]) for code in sorted(by_group)]
        if "groups" not in jobs[0].groupings:
            return results[0]
        labels = [jobs[0].groupings["groups"].labels[code] for code in sorted(by_group)]
        return PerformanceResult.of_groups(results, labels, {j.model.label: j.info for j in jobs})

    def _scored(self, answers: _Answers, rows: Ints, ambiguous: set[str]) -> Result:
        job, observed = answers.job.within(rows), answers.observed[rows]
        target, exposure, weights = job.model.predictor.target, exposure_of(job), job.sample.weights
        folds = folds_of(job)
        by_output = [
            {
                f"{name} ({metric.parameter:g})" if name in ambiguous else name: metric
                for name, metric in metrics_for(target, at, y, exposure, folds).items()
            }
            for at, y in zip(target.chosen, observed.T, strict=True)
        ]
        if not by_output[0]:
            raise unscorable(target, job.model.label)
        joint = joint_metrics(target) if target.are_classes and len(job.outputs) > 1 else {}
        needs_classes = any(m.on_classes for group in (*by_output, joint) for m in group.values())
        with progress.part(0.5 if needs_classes else 1):
            predicted = answers.predicted[rows]
        classes = answers.classes[rows] if needs_classes else predicted
        tables: dict[str, list[pd.DataFrame]] = {"result": [], "curves": [], "cutoffs": []}
        for i, (output, metrics) in enumerate(zip(job.outputs, by_output, strict=True)):
            y, own = observed[:, i], predicted[:, i]
            tables["result"].append(self._metrics(job, output, metrics, y, own, classes[:, i]))
            at = target.chosen[i]
            curves = list(performance_curves(target, at, y, own, weights, exposure, folds))
            tables["curves"].append(output_table(job, output, _long(curves, "curve", "x", "y")))
            if "auc" in metrics:
                cutoffs = default_cutoffs(own, weights, target.kind.endswith("probability"))
                in_use = answers.cutoffs[i] if needs_classes else None
                tables["cutoffs"].append(
                    cutoff_table(job, output, y, own, weights, cutoffs, in_use)
                )
        if joint:
            tables["result"].append(
                self._metrics(job, ALL_CLASSES, joint, observed, predicted, classes)
            )
        if needs_classes:
            tables["confusion"] = list(_confusion(job, observed, classes, bool(joint)))
        whole = {name: in_groups(parts, None) for name, parts in tables.items() if parts}
        if isinstance(name := job.model.predictor.offsets.exposure, str) and not needs_classes:
            job.notes.append(f"Calibration, gains and lift are per unit of {name}.")
        if folds is not None:
            job.notes.append("Metrics and curves that rank rows do so within each fold.")
        self._note_coverage(job, rows=True, fit=False)
        return job.result(whole.pop("result"), PerformanceResult, **whole)

    def _metrics(
        self,
        job: Job,
        output: Hashable,
        metrics: dict[str, Metric],
        observed: Floats,
        predicted: Floats,
        classes: Floats,
    ) -> pd.DataFrame:
        sample, values = job.sample, []
        for compute, _, on_classes, bounds, _ in metrics.values():
            score = compute(observed, classes if on_classes else predicted, sample.weights)
            values.append(measured(score, bounds, sample, self.level))
        columns = {"metric": list(metrics), **_numbers(values)}
        return output_table(job, output, columns | {"n": round(sample.draw.counts.sum())})


def _defined_differently(jobs: Sequence[Job]) -> set[str]:
    """Name the metrics that compared models define differently, as for two quantiles."""
    parameters: defaultdict[tuple[str, Hashable], set[float | None]] = defaultdict(set)
    for job in jobs:
        target = job.model.predictor.target
        for output, at in zip(job.outputs, target.chosen, strict=True):
            for name, metric in metrics_for(target, at, np.zeros(1)).items():
                parameters[name, output].add(metric.parameter)
    return {name for (name, _), found in parameters.items() if len(found) > 1}


def _numbers(values: Sequence[Measured]) -> dict[str, Any]:
    estimate = Estimate.stacked([value.estimate for value in values], 1)
    lower, upper = np.array([(value.lower, value.upper) for value in values]).T
    return {
        "value": estimate,
        "std_error": estimate.std_error[:, 0],
        "lower": lower,
        "upper": upper,
    }


def _long(curves: Sequence[tuple[str, Floats, Floats]], *columns: str) -> dict[str, Any]:
    """Put named curves one after the other, under three column names."""
    names, xs, ys = zip(*curves, strict=True)
    cells = np.repeat(names, list(map(len, xs))), np.concatenate(xs), np.concatenate(ys)
    return dict(zip(columns, cells, strict=True))


def _confusion(
    job: Job, observed: Floats, classes: Floats, is_joint: bool
) -> Iterator[pd.DataFrame]:
    """Yield the matrix of all classes, or else that of each output against the rest."""
    target = job.model.predictor.target
    problems: list[tuple[Hashable, Sequence[Hashable], Floats, Floats]] = []
    if is_joint:
        problems.append((ALL_CLASSES, job.outputs, observed, classes))
    for i, output in enumerate(() if is_joint else job.outputs):
        others = [name for name in target.shown or target.names if name != output]
        actual, chosen = (np.column_stack([1 - x[:, i], x[:, i]]) for x in (observed, classes))
        other = others[0] if target.is_binary else f"not {output}"
        problems.append((output, [other, output], actual, chosen))
    for output, names, actual, chosen in problems:
        sums = (actual.T * job.sample.draw.weights) @ chosen
        cells = {
            "observed": [name for name in names for _ in names],
            "predicted": list(names) * len(names),
        }
        yield output_table(job, output, cells | {"n": sums.ravel()})
