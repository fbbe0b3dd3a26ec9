"""How well a model predicts ``y``."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from explainers.data.arrays import Floats, weighted_quantiles
from explainers.results import PerformanceResult, Result
from explainers.strategies.job import Job
from explainers.strategies.scoring import ALL_CLASSES, joint_metrics, metrics_for, with_observed
from explainers.strategies.strategy import Strategy, register_strategy

_ROC_POINTS = 200
_CALIBRATION_BINS = 10


@register_strategy
class Performance(Strategy):
    """Weighted metrics and curves, on the response scale. Labels are predicted at 0.5.

    Parameters
    ----------
    n_rows : int or None
    """

    type: ClassVar[str] = "performance"
    method: ClassVar[str] = "model_performance"
    needs_response: ClassVar[bool] = True

    n_rows: PositiveInt | None = 100_000

    def compute(self, job: Job) -> Result:
        scored, observed = with_observed(job)
        predicted, weights = scored.engine.predict(), scored.sample.weights
        target, values, curves = job.model.predictor.target, [], []
        for output, own, guess in zip(job.outputs, observed.T, predicted.T, strict=True):
            metrics = metrics_for(target.kind)
            values += [
                (output, name, score(own, guess, weights)) for name, score in metrics.items()
            ]
            for name, x, y in _curves(target.kind, own, guess, weights):
                curves.append(
                    pd.DataFrame({"output": [output] * len(x), "curve": name, "x": x, "y": y})
                )
        if target.are_classes and len(job.outputs) > 1:
            metrics = joint_metrics(target.kind)
            values += [
                (ALL_CLASSES, name, f(observed, predicted, weights)) for name, f in metrics.items()
            ]
        tables = [
            pd.DataFrame(values, columns=["output", "metric", "value"]),
            pd.concat(curves, ignore_index=True),
        ]
        for table in tables:
            table.insert(0, "type", self.type)
            table.insert(0, "label", job.model.label)
        return job.result(tables[0], PerformanceResult, curves=tables[1])


def _curves(
    kind: str, observed: Floats, predicted: Floats, weights: Floats
) -> Iterator[tuple[str, Floats, Floats]]:
    if kind in ("probability", "score") and observed.min() < observed.max():
        from sklearn.metrics import roc_curve

        false, true, _ = roc_curve(observed, predicted, sample_weight=weights)
        # Even steps along the curve keep its shape with few points.
        kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2 - 1e-9, _ROC_POINTS)))
        yield "roc", false[kept], true[kept]
    shares = np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1]
    bins = np.searchsorted(weighted_quantiles(predicted, weights, shares), predicted)
    mass, guessed, seen = (np.bincount(bins, weights * x) for x in (1, predicted, observed))
    yield "calibration", guessed[mass > 0] / mass[mass > 0], seen[mass > 0] / mass[mass > 0]
    if kind != "score":
        shares = np.linspace(0, 1, 101)
        yield (
            "residuals",
            weighted_quantiles(np.abs(observed - predicted), weights, shares),
            1 - shares,
        )
