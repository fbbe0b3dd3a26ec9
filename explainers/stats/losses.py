"""Turning the option ``loss`` into a function that is higher for worse predictions."""

import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.data.names import position_of, unknown
from explainers.data.warning_filters import warnings_ignored
from explainers.model.outputs import Target
from explainers.stats.metrics import Metric, Scorer, are_rates
from explainers.stats.scores import Score

_REPEATED_ROWS = 200_000


class Loss(NamedTuple):
    """A named `Metric` for which lower is better."""

    name: str
    compute: Scorer
    on_classes: bool


def _as_loss(name: str, metric: Metric, best: float = 1.0) -> Loss:
    """Keep a loss as it is; turn a score into 1 - score, or -score if its best is not 1."""
    if metric.direction < 0:
        return Loss(name, metric.compute, metric.on_classes)
    start = float(abs(best - 1) < 1e-9)
    shown = f"1 - {name}" if start else f"-{name}"
    return Loss(shown, lambda *given: metric.compute(*given).times(-1, start), metric.on_classes)


def loss_for(
    given: Any, known: dict[str, Metric], target: Target, observed: Floats, weights: Floats
) -> Loss:
    """Read a name, a scorer or a function; ``observed`` is of one output, or of all classes."""
    if not callable(given):
        losses = {name: metric for name, metric in known.items() if metric.direction}
        wanted = (given or next(iter(losses))).replace(" ", "").removeprefix("1-")
        if (position := position_of(wanted, list(losses))) is not None:
            name, metric = list(losses.items())[position]
            return _as_loss(name, metric, metric.bounds[1])
        from sklearn.metrics import get_scorer, get_scorer_names

        if wanted not in get_scorer_names():
            raise unknown("loss", given, list(losses))
        given = get_scorer(wanted)
    is_scorer = hasattr(given, "_score_func")
    function = given._score_func if is_scorer else given
    name = getattr(getattr(function, "func", function), "__name__", "loss")
    failure: Exception | None = None
    for metric in _ways_to_call(given, is_scorer, target, observed):
        try:
            with warnings_ignored():
                direction, best = _direction_and_best(metric, target, observed, weights)
        except Exception as error:
            failure = failure or error
            continue
        if is_scorer:
            # For a scorer higher is always better; a negative sign means that it negates a loss.
            if given._sign < 0:
                return _as_loss(name, metric._replace(direction=1), 0)._replace(name=name)
            return _as_loss(name, metric._replace(direction=1), best)
        return _as_loss(name, metric._replace(direction=direction), best)
    cause = str(failure).rstrip().removesuffix(".")
    raise ValueError(
        f"Cannot use {name} as the loss: {cause}. It must take (y, predictions), or come from "
        "scikit-learn's make_scorer or get_scorer."
    ) from failure


def _ways_to_call(
    given: Any, is_scorer: bool, target: Target, observed: Floats
) -> Iterator[Metric]:
    """Yield the ways to call the user's loss, the most likely one first."""
    if not (target.are_classes or target.are_labels) or are_rates(observed):
        yield Metric(_caller(given, is_scorer, None, False), 0, False)
        return
    labels = numbered = np.arange(observed.shape[1]) if observed.ndim == 2 else np.array([0.0, 1.0])
    if target.are_classes and (observed.ndim == 2 or target.is_binary):
        labels = np.array(target.names)
        labels = labels[::-1] if observed.ndim == 1 and target.chosen == (0,) else labels
    # Predicted classes go with the model's own labels, and probabilities with 0 and 1.
    ways = [(numbered, False), (labels, True), (numbered, True), (labels, False)]
    if is_scorer:
        ways = [(classes, given._response_method == "predict") for classes in (labels, numbered)]
    elif {"pos_label", "labels"} & set(getattr(given, "keywords", ())):
        ways = [(labels, False), (labels, True)]
    for classes, on_classes in ways:
        yield Metric(_caller(given, is_scorer, classes, on_classes), 0, on_classes)


def takes_weights(loss: Any) -> bool:
    """Tell whether a scorer or a function can be given ``sample_weight``."""
    function = getattr(loss, "_score_func", loss)
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)


def _repeated(weights: Floats) -> Ints:
    """Repeat rows in proportion to their weights, for a loss without ``sample_weight``."""
    total = min(weights.sum() / weights.min(), max(_REPEATED_ROWS, len(weights)))
    ends = np.round(np.cumsum(weights) * (total / weights.sum())).astype(np.intp)
    return np.arange(len(weights)).repeat(np.diff(ends, prepend=0))


def _caller(loss: Any, is_scorer: bool, classes: Any, on_classes: bool) -> Scorer:
    def labels(indicators: Floats) -> Any:
        codes = indicators.argmax(axis=1) if indicators.ndim == 2 else indicators.astype(int)
        return classes[codes]

    def compute(observed: Floats, predicted: Floats, weights: Floats) -> Score:
        options = {}
        if weights.min() < weights.max() and takes_weights(loss):
            options["sample_weight"] = weights
        elif weights.min() < weights.max():
            rows = _repeated(weights)
            observed, predicted = observed[rows], predicted[rows]
        y = observed if classes is None else labels(observed)
        answers = labels(predicted) if on_classes else predicted
        if is_scorer:
            estimator = _stub_estimator(answers, classes)
            return Score(float(loss(estimator, np.empty((len(y), 0)), y, **options)))
        return Score(float(loss(y, answers, **options)))

    return compute


def _stub_estimator(answers: Any, classes: Any) -> Any:
    """Build a stub estimator that gives a scorer the predictions that were already made."""
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

    if classes is None:

        class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
            def predict(self, rows: Any) -> Any:
                return answers

        return Regressor()
    order = np.argsort(classes)

    class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
        classes_ = classes[order]

        def predict(self, rows: Any) -> Any:
            return answers

        def predict_proba(self, rows: Any) -> Any:
            by_class = answers if answers.ndim == 2 else np.column_stack([1 - answers, answers])
            return by_class[:, order]

    return Classifier()


def _direction_and_best(
    metric: Metric, target: Target, observed: Floats, weights: Floats
) -> tuple[int, float]:
    """Return whether a metric is higher (1) or lower (-1) for good predictions, and its best."""
    centre = np.average(observed, axis=0, weights=weights)
    shuffle = np.random.default_rng(0).permutation(len(observed))
    # Not quite perfect, since a log loss or a deviance may be undefined for perfect predictions.
    good = observed if metric.on_classes else 0.98 * observed + 0.02 * centre
    poor = [good[shuffle]]
    if metric.on_classes:
        poor += [np.zeros_like(good), np.ones_like(good)] if good.ndim == 1 else []
    elif not (target.are_classes or target.are_labels):
        # Shuffling does not change a metric of bias, so shifted predictions are tried too.
        poor += [(good + end) / 2 for end in (good.min(), good.max())]
    elif good.ndim == 1:
        poor += [good / 2, (good + 1) / 2]
    near, *far = (metric.compute(observed, x, weights).value for x in (good, *poor))
    try:
        best = metric.compute(observed, observed, weights).value
    except ValueError:
        best = near
    best = best if np.isfinite(best) else near
    size = 1e-9 * np.nanmax(np.abs([best, *far, 1e-300]))
    directions = {np.sign(best - value) for value in far if abs(best - value) > size}
    if len(directions) != 1 or not np.nanmax([0, *np.abs(near - np.array(far))]) > size:
        raise ValueError(
            "It is not always higher, or always lower, for perfect predictions than for poor ones."
        )
    return int(directions.pop()), best
