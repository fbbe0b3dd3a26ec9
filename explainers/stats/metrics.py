"""The metrics of each kind of output."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.model.outputs import Target


class Metric(NamedTuple):
    """A measure of how well predictions match ``y``.

    Attributes
    ----------
    compute : callable
        Takes observed values, predictions and weights, and returns a number.
    direction : {-1, 0, 1}
        1 where higher is better and 1 is the best, -1 for a loss, and 0 for neither.
    on_classes : bool
        Whether it takes the predicted classes, as 0 and 1, in place of the predictions.
    """

    compute: Callable[[Floats, Floats, Floats], float]
    direction: int = -1
    on_classes: bool = False


def _from_sklearn(name: str, **options: Any) -> Callable[[Any, Floats, Floats], float]:
    def compute(observed: Any, predicted: Floats, weights: Floats) -> float:
        from sklearn import metrics

        return float(getattr(metrics, name)(observed, predicted, sample_weight=weights, **options))

    return compute


def auc(observed: Floats, predicted: Floats, weights: Floats) -> float:
    """Return the area under the ROC curve, which is undefined for one class alone."""
    if observed.min() == observed.max():
        return np.nan
    # Importance calls this hundreds of times, and scikit-learn's is slow to validate its input.
    ties = np.unique(predicted, return_inverse=True)[1]
    events, others = (np.bincount(ties, weights * share) for share in (observed, 1 - observed))
    return float(events @ (np.cumsum(others) - others / 2) / (events.sum() * others.sum()))


def cross_entropy(observed: Floats, predicted: Floats, weights: Floats) -> float:
    """Return the log loss of shares and probabilities with one column, or one per class."""
    # Unlike scikit-learn's, this accepts rows whose sum is off from one by float32 rounding.
    if observed.ndim == 1:
        observed, predicted = (np.column_stack([x, 1 - x]) for x in (observed, predicted))
    tiny = np.finfo(float).eps
    losses = -(observed * np.log(np.clip(predicted, tiny, 1 - tiny))).sum(axis=1)
    return float(np.average(losses, weights=weights))


def _agreement(observed: Floats, predicted: Floats, weights: Floats) -> float:
    is_right = (observed == predicted).reshape(len(weights), -1).all(axis=1)
    return float(np.average(is_right, weights=weights))


def _coverage(observed: Floats, predicted: Floats, weights: Floats) -> float:
    return float(np.average(observed <= predicted, weights=weights))


def _spearman(observed: Floats, predicted: Floats, weights: Floats) -> float:
    def ranks(values: Floats) -> Floats:
        mass = pd.Series(weights).groupby(values).sum()
        return np.asarray((mass.cumsum() - mass / 2)[values])

    covariance = np.cov(ranks(observed), ranks(predicted), aweights=weights, ddof=0)
    spread = np.sqrt(covariance[0, 0] * covariance[1, 1])
    return float(covariance[0, 1] / spread) if spread else np.nan


def _of_counts(name: str, **options: Any) -> Callable[[Floats, Floats, Floats], float]:
    def compute(observed: Floats, predicted: Floats, weights: Floats) -> float:
        if observed.min() < 0 or predicted.min() < 0:
            return np.nan
        positive = np.maximum(predicted, np.finfo(float).eps * predicted.max() or 1e-300)
        return _from_sklearn(name, **options)(observed, positive, weights)

    return compute


_VALUE = {
    "rmse": Metric(_from_sklearn("root_mean_squared_error")),
    "mse": Metric(_from_sklearn("mean_squared_error")),
    "mae": Metric(_from_sklearn("mean_absolute_error")),
    "r2": Metric(_from_sklearn("r2_score"), 1),
}
_COUNT = {
    "poisson_deviance": Metric(_of_counts("mean_poisson_deviance")),
    "d2": Metric(_of_counts("d2_tweedie_score", power=1), 1),
}
_AUC = {"auc": Metric(auc, 1)}
_LIKELIHOOD = {"log_loss": Metric(cross_entropy), "brier": _VALUE["mse"]}
_ACCURACY = {"accuracy": Metric(_agreement, 1, on_classes=True)}
#: Metrics of the predicted classes.
CLASS_METRICS = _ACCURACY | {
    name: Metric(_from_sklearn(f"{name}_score", zero_division=np.nan), 1, on_classes=True)
    for name in ("precision", "recall", "f1")
}


def are_rates(observed: Floats) -> bool:
    """Tell whether a class's ``y`` holds proportions, and not only 0 and 1."""
    return bool(((observed > 0) & (observed < 1)).any())


def metrics_for(target: Target, position: int, observed: Floats) -> dict[str, Metric]:
    """Return the metrics of one output, the default loss first. A class is scored one-vs-rest."""
    kind = target.kind.removeprefix("label ")
    if kind == "proportion" or (kind == "probability" and are_rates(observed)):
        return _VALUE | _LIKELIHOOD
    if kind == "quantile":
        level = target.quantile(position)
        of_quantile = {
            "pinball_loss": Metric(_from_sklearn("mean_pinball_loss", alpha=level)),
            "coverage": Metric(_coverage, 0),
        }
        return of_quantile | _VALUE
    by_kind = {
        "probability": _AUC | _LIKELIHOOD | CLASS_METRICS,
        "score": _AUC,
        "count": _COUNT | _VALUE,
        "ranking": {"spearman": Metric(_spearman, 1)},
        "hazard": {},
    }
    return by_kind.get(kind, _VALUE)


def joint_metrics(target: Target) -> dict[str, Metric]:
    """Return the metrics of several classes together."""
    likelihood = {"log_loss": Metric(cross_entropy)} if target.kind == "probability" else {}
    return likelihood | _ACCURACY


def unscorable(target: Target, label: str) -> ValueError:
    """Build the error for an output that no metric can compare with ``y``."""
    return ValueError(
        f"{label} predicts a {target.kind}, which is not on the scale of y. Use the methods that "
        "need no y, or model_parts(loss=...) with a function of your own."
    )
