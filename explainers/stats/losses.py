"""Turning the option ``loss`` into something that rises as predictions get worse."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.data.names import position_of, unknown
from explainers.data.warning_filters import warnings_ignored
from explainers.model.outputs import Target
from explainers.stats.metrics import Metric, are_rates

_REPEATED_ROWS = 200_000


class Loss(NamedTuple):
    """A named `Metric` for which lower is better."""

    name: str
    compute: Callable[[Floats, Floats, Floats], float]
    on_classes: bool


def _falling(name: str, metric: Metric, best: float = 1.0) -> Loss:
    if metric.direction < 0:
        return Loss(name, metric.compute, metric.on_classes)
    start = float(abs(best - 1) < 1e-9)
    shown = f"1 - {name}" if start else f"-{name}"
    return Loss(shown, lambda *given: start - metric.compute(*given), metric.on_classes)


def loss_for(
    given: Any, known: dict[str, Metric], target: Target, observed: Floats, weights: Floats
) -> Loss:
    """Read a name, a scorer or a function; ``observed`` is of one output, or of all classes."""
    if not callable(given):
        losses = {name: metric for name, metric in known.items() if metric.direction}
        wanted = (given or next(iter(losses))).replace(" ", "").removeprefix("1-")
        if (position := position_of(wanted, list(losses))) is not None:
            return _falling(*list(losses.items())[position])
        from sklearn.metrics import get_scorer, get_scorer_names

        if wanted not in get_scorer_names():
            raise unknown("loss", given, list(losses))
        given = get_scorer(wanted)
    is_scorer = hasattr(given, "_score_func")
    function = given._score_func if is_scorer else given
    name = getattr(getattr(function, "func", function), "__name__", "loss")
    failure: Exception | None = None
    for metric in _readings(given, is_scorer, target, observed):
        try:
            with warnings_ignored():
                direction, best = _behaviour(metric, target, observed, weights)
        except Exception as error:
            failure = failure or error
            continue
        if is_scorer:
            # A scorer is higher where better, and its own sign says if it negates a loss.
            if given._sign < 0:
                return Loss(name, lambda *x, own=metric: -own.compute(*x), metric.on_classes)
            return _falling(name, metric._replace(direction=1), best)
        return _falling(name, metric._replace(direction=direction), best)
    raise ValueError(
        f"Cannot use {name} as the loss: {failure} It must take (y, predictions), or come from "
        "scikit-learn's make_scorer or get_scorer."
    ) from failure


def _readings(given: Any, is_scorer: bool, target: Target, observed: Floats) -> Iterator[Metric]:
    """Yield the ways to call the user's loss, the likeliest to be meant first."""
    if not (target.are_classes or target.are_labels) or are_rates(observed):
        yield Metric(_caller(given, is_scorer, None, False), 0, False)
        return
    own = numbered = np.arange(observed.shape[1]) if observed.ndim == 2 else np.array([0.0, 1.0])
    if target.are_classes and (observed.ndim == 2 or target.is_binary):
        own = np.array(target.names)
        own = own[::-1] if observed.ndim == 1 and target.chosen == (0,) else own
    # Predicted classes go with the model's own labels, and probabilities with 0 and 1.
    ways = [(numbered, False), (own, True), (numbered, True), (own, False)]
    if is_scorer:
        ways = [(classes, given._response_method == "predict") for classes in (own, numbered)]
    elif {"pos_label", "labels"} & set(getattr(given, "keywords", ())):
        ways = [(own, False), (own, True)]
    for classes, on_classes in ways:
        yield Metric(_caller(given, is_scorer, classes, on_classes), 0, on_classes)


def takes_weights(loss: Any) -> bool:
    """Tell whether a scorer or a function can be given ``sample_weight``."""
    function = getattr(loss, "_score_func", loss)
    parameters = inspect.signature(function).parameters.values()
    return any(own.name == "sample_weight" or own.kind is own.VAR_KEYWORD for own in parameters)


def _repeated(weights: Floats) -> Ints:
    """Repeat rows in proportion to the weights of a sample, for a loss that takes none."""
    total = min(weights.sum() / weights.min(), max(_REPEATED_ROWS, len(weights)))
    ends = np.round(np.cumsum(weights) * (total / weights.sum())).astype(np.intp)
    return np.arange(len(weights)).repeat(np.diff(ends, prepend=0))


def _caller(
    loss: Any, is_scorer: bool, classes: Any, on_classes: bool
) -> Callable[[Floats, Floats, Floats], float]:
    def labels(indicators: Floats) -> Any:
        return classes[
            indicators.argmax(axis=1) if indicators.ndim == 2 else indicators.astype(int)
        ]

    def compute(observed: Floats, predicted: Floats, weights: Floats) -> float:
        options = {}
        if weights.min() < weights.max() and takes_weights(loss):
            options["sample_weight"] = weights
        elif weights.min() < weights.max():
            rows = _repeated(weights)
            observed, predicted = observed[rows], predicted[rows]
        y = observed if classes is None else labels(observed)
        answers = labels(predicted) if on_classes else predicted
        if is_scorer:
            return float(loss(_answering(answers, classes), np.empty((len(y), 0)), y, **options))
        return float(loss(y, answers, **options))

    return compute


def _answering(answers: Any, classes: Any) -> Any:
    """Build an estimator for a scorer to call, which gives predictions that are already made."""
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
            return (answers if answers.ndim == 2 else np.column_stack([1 - answers, answers]))[
                :, order
            ]

    return Classifier()


def _behaviour(
    metric: Metric, target: Target, observed: Floats, weights: Floats
) -> tuple[int, float]:
    """Return whether a metric is higher (1) or lower (-1) for good predictions, and its best."""
    centre, shuffle = (
        np.average(observed, axis=0, weights=weights),
        np.random.default_rng(0).permutation(len(observed)),
    )
    # Nearly perfect predictions stay where a log loss or a deviance is defined.
    good = observed if metric.on_classes else 0.98 * observed + 0.02 * centre
    poor = [good[shuffle]]
    if metric.on_classes:
        poor += [np.zeros_like(good), np.ones_like(good)] if good.ndim == 1 else []
    elif not (target.are_classes or target.are_labels):
        # A metric of bias does not notice a shuffle.
        poor += [(good + end) / 2 for end in (good.min(), good.max())]
    elif good.ndim == 1:
        poor += [good / 2, (good + 1) / 2]
    near, *far = (metric.compute(observed, x, weights) for x in (good, *poor))
    try:
        best = metric.compute(observed, observed, weights)
    except ValueError:
        best = near
    best = best if np.isfinite(best) else near
    size = 1e-9 * np.nanmax(np.abs([best, *far, 1e-300]))
    directions = {np.sign(best - value) for value in far if abs(best - value) > size}
    if len(directions) != 1 or not np.nanmax([0, *np.abs(near - np.array(far))]) > size:
        raise ValueError(
            "It does not put perfect predictions on one side of poor ones, so it has no direction."
        )
    return int(directions.pop()), best
