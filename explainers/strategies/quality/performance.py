"""How well a model predicts ``y``."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from explainers.core.job import Job
from explainers.core.scoring import ALL_CLASSES, with_observed
from explainers.core.strategy import Strategy, register_strategy
from explainers.data.arrays import Floats, weighted_quantiles
from explainers.engines import progress
from explainers.model.outputs import Target
from explainers.results import PerformanceResult, Result
from explainers.stats.metrics import are_rates, joint_metrics, metrics_for, unscorable

_ROC_POINTS = 200
_CALIBRATION_BINS = 10


@register_strategy
class Performance(Strategy):
    """Weighted metrics, and ROC, calibration and residual curves, on the response scale.

    Classes are predicted as the model itself predicts them, or from the explainer's ``cutoff``.

    Examples
    --------
    >>> performance = explainer.model_performance()
    >>> round(float(performance.result.set_index("metric").loc["r2", "value"]), 2)
    0.52
    """

    type: ClassVar[str] = "performance"
    method: ClassVar[str] = "model_performance"
    needs_response: ClassVar[bool] = True

    n_rows: PositiveInt | None = 100_000

    def compute(self, job: Job) -> Result:
        scored, observed = with_observed(job)
        with progress.part(0.5 if job.model.predictor.target.are_classes else 1):
            predicted, weights = scored.engine.predict(), scored.sample.weights
        target, values, curves = job.model.predictor.target, [], []
        by_output = [metrics_for(target, at, observed[:, i]) for i, at in enumerate(target.chosen)]
        if not by_output[0]:
            raise unscorable(target, job.model.label)
        joint = joint_metrics(target) if target.are_classes and len(job.outputs) > 1 else {}
        needs_classes = any(m.on_classes for group in (*by_output, joint) for m in group.values())
        answers = {False: predicted, True: scored.classes.predict() if needs_classes else predicted}
        for i, (output, metrics) in enumerate(zip(job.outputs, by_output, strict=True)):
            actual = observed[:, i]
            for name, (compute, _, on_classes) in metrics.items():
                values.append((output, name, compute(actual, answers[on_classes][:, i], weights)))
            for name, x, y in _curves(target, target.chosen[i], actual, predicted[:, i], weights):
                points = {"output": [output] * len(x), "curve": name, "x": x, "y": y}
                curves.append(pd.DataFrame(points))
        for name, (compute, _, on_classes) in joint.items():
            values.append((ALL_CLASSES, name, compute(observed, answers[on_classes], weights)))
        tables = [
            pd.DataFrame(values, columns=["output", "metric", "value"]),
            pd.concat(curves, ignore_index=True),
        ]
        for table in tables:
            table.insert(0, "type", self.type)
            table.insert(0, "label", job.model.label)
        return job.result(tables[0], PerformanceResult, curves=tables[1])


def _curves(
    target: Target, position: int, observed: Floats, predicted: Floats, weights: Floats
) -> Iterator[tuple[str, Floats, Floats]]:
    kind = target.kind.removeprefix("label ")
    if kind in ("probability", "score") and not are_rates(observed) and np.ptp(observed):
        from sklearn.metrics import roc_curve

        fpr, tpr, _ = roc_curve(observed, predicted, sample_weight=weights)
        # Even steps along the curve keep its shape with few points.
        kept = np.unique(np.searchsorted(fpr + tpr, np.linspace(0, 2 - 1e-9, _ROC_POINTS)))
        yield "roc", fpr[kept], tpr[kept]
    shares = np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1]
    bins = np.searchsorted(weighted_quantiles(predicted, weights, shares), predicted)
    mass, *sums = (np.bincount(bins, weights * x) for x in (1, predicted, observed))
    expected, actual = (total[mass > 0] / mass[mass > 0] for total in sums)
    if kind == "quantile":
        level = np.array([target.quantile(position)])
        members = (bins == number for number in np.flatnonzero(mass))
        residuals = observed - predicted
        actual = expected + [
            weighted_quantiles(residuals[m], weights[m], level)[0] for m in members
        ]
    yield "calibration", expected, actual
    if kind not in ("score", "ranking"):
        shares = np.linspace(0, 1, 101)
        sizes = weighted_quantiles(np.abs(observed - predicted), weights, shares)
        yield "residuals", sizes, 1 - shares
