"""Holding predictions to ``y``: the rows that have one, and scikit-learn's metrics on them."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from explainers.data.arrays import Floats
from explainers.model.observed import observed_outputs
from explainers.strategies.job import Job

#: Observed values, predictions and weights to a number.
Metric: TypeAlias = Callable[[Any, Floats, Floats], float]


def with_observed(job: Job) -> tuple[Job, Floats]:
    """Return the job on the rows that have a ``y``, and that with shape (n_rows, n_outputs)."""
    y, target = job.dataset.y, job.model.predictor.target
    if y is None:
        raise ValueError(
            f"{job.name!r} compares predictions with y, and the explainer of {job.model.label} "
            "has none. Pass it: Explainer(model, data, y)."
        )
    observed = observed_outputs(y.take(job.sample.positions), target)[:, list(target.chosen)]
    known = np.flatnonzero(np.isfinite(observed).all(axis=1))
    if not len(known):
        raise ValueError("y is missing in every row.")
    if len(known) < len(observed):
        job.notes.append(f"{len(observed) - len(known):,} rows without y are left out.")
    return job.within(known), observed[known]


def _from_sklearn(name: str, **options: Any) -> Metric:
    def metric(observed: Any, predicted: Floats, weights: Floats) -> float:
        from sklearn import metrics

        return float(getattr(metrics, name)(observed, predicted, sample_weight=weights, **options))

    return metric


def _on_labels(name: str, **options: Any) -> Metric:
    metric = _from_sklearn(name, **options)
    return lambda observed, predicted, weights: metric(observed, (predicted > 0.5) * 1.0, weights)


def auc(observed: Floats, predicted: Floats, weights: Floats) -> float:
    """Return the area under the ROC curve, which is undefined for one class alone."""
    if observed.min() == observed.max():
        return np.nan
    return _from_sklearn("roc_auc_score")(observed, predicted, weights)


def cross_entropy(observed: Floats, predicted: Floats, weights: Floats) -> float:
    """Return the log loss of indicators and probabilities with one column, or one per class."""
    # Unlike scikit-learn's, this takes rows that miss summing to one by float32 rounding.
    chance = (
        (observed * predicted).sum(axis=1)
        if observed.ndim == 2
        else np.abs(1 - observed - predicted)
    )
    tiny = np.finfo(float).eps
    return float(np.average(-np.log(np.clip(chance, tiny, 1 - tiny)), weights=weights))


def top_accuracy(observed: Floats, predicted: Floats, weights: Floats) -> float:
    """Return how often the likeliest of several classes is the observed one."""
    return _from_sklearn("accuracy_score")(
        observed.argmax(axis=1), predicted.argmax(axis=1), weights
    )


VALUE_METRICS: dict[str, Metric] = {
    "rmse": _from_sklearn("root_mean_squared_error"),
    "mse": _from_sklearn("mean_squared_error"),
    "mae": _from_sklearn("mean_absolute_error"),
    "r2": _from_sklearn("r2_score"),
}
COUNT_METRICS: dict[str, Metric] = {
    "poisson_deviance": _from_sklearn("mean_poisson_deviance"),
    "d2": _from_sklearn("d2_tweedie_score", power=1),
}
PROBABILITY_METRICS: dict[str, Metric] = {
    "auc": auc,
    "log_loss": cross_entropy,
    "brier": _from_sklearn("mean_squared_error"),
    "accuracy": _on_labels("accuracy_score"),
    "precision": _on_labels("precision_score", zero_division=np.nan),
    "recall": _on_labels("recall_score", zero_division=np.nan),
    "f1": _on_labels("f1_score", zero_division=np.nan),
}
#: The output that a number about all classes together is listed under.
ALL_CLASSES = "all classes"


def metrics_for(kind: str) -> dict[str, Metric]:
    """Return the metrics of one output; a class is scored against all the others."""
    by_kind: dict[str, dict[str, Metric]] = {
        "probability": PROBABILITY_METRICS,
        "score": {"auc": auc},
    }
    return by_kind.get(kind, (COUNT_METRICS if kind == "count" else {}) | VALUE_METRICS)


def joint_metrics(kind: str) -> dict[str, Metric]:
    """Return the metrics of several classes together."""
    likelihood = {"log_loss": cross_entropy} if kind == "probability" else {}
    return {**likelihood, "accuracy": top_accuracy}
