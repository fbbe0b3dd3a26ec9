"""Permutation importance: how much the loss rises once an input is shuffled."""

import inspect
from collections.abc import Callable
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from explainers.data.arrays import Floats, Ints, slices
from explainers.data.names import resolve
from explainers.data.options import Names
from explainers.engines import Assignment
from explainers.results import ImportanceResult, Result
from explainers.strategies.job import Job
from explainers.strategies.ranking import ranked
from explainers.strategies.scoring import (
    ALL_CLASSES,
    Metric,
    joint_metrics,
    metrics_for,
    with_observed,
)
from explainers.strategies.strategy import Strategy, register_strategy

_HIGHER_IS_BETTER = {"auc", "accuracy", "precision", "recall", "f1", "r2", "d2"}
_ROWS_AT_ONCE = 2**21


@register_strategy
class PermutationImportance(Strategy):
    """The rise in loss when a variable's values are dealt to other rows, on the response scale.

    A variable group is shuffled as one.

    Parameters
    ----------
    variables : list, optional
    loss : str or callable, optional
        A metric of ``model_performance``, or ``loss(y, predictions)``, which with unequal weights
        also gets ``sample_weight``. A score, such as ``"auc"`` or ``r2_score``, is taken from one.
        By default 1 - AUC for a class, log loss for several, deviance for counts, and else RMSE.
    n_repeats : int
    n_rows : int or None
    """

    type: ClassVar[str] = "permutation"
    method: ClassVar[str] = "model_parts"
    needs_response: ClassVar[bool] = True

    variables: Names | None = None
    loss: str | Callable[..., Any] | None = None
    n_repeats: PositiveInt = 5
    n_rows: PositiveInt | None = 2000

    def compute(self, job: Job) -> Result:
        scored, observed = with_observed(job)
        is_joint = job.model.predictor.target.are_classes and len(job.outputs) > 1
        loss_name, metric = self._metric(job, is_joint)
        weights, schema = scored.sample.weights, job.dataset.schema

        def losses(predicted: Floats) -> list[float]:
            parts = (
                [(observed, predicted)] if is_joint else zip(observed.T, predicted.T, strict=True)
            )
            return [metric(own, guess, weights) for own, guess in parts]

        names, n_rows = sorted(job.own_names(self.variables)), len(weights)
        tasks = [(name, repeat) for name in names for repeat in range(self.n_repeats)]
        columns = {name: [name] for name in schema.columns}
        columns |= {name: list(variable.columns) for name, variable in schema.variables.items()}
        shuffled: list[list[float]] = []
        for some in slices(len(tasks), _ROWS_AT_ONCE // n_rows):
            assignments = []
            for name, group in groupby(tasks[some], key=lambda task: task[0]):
                picks = np.concatenate(
                    [_deal(weights, job.rng("shuffle", *task)) for task in group]
                )
                rows = np.arange(len(picks)) % n_rows
                assignments.append(Assignment(rows, scored.sample.frame[columns[name]], picks))
            answers = np.concatenate(scored.engine.assign(assignments))
            shuffled += map(losses, answers.reshape(-1, *observed.shape))
        baseline = np.array(losses(scored.engine.predict()))
        rises = np.reshape(shuffled, (len(names), self.n_repeats, len(baseline))) - baseline
        importance = rises.mean(axis=1)
        order = ranked(importance.mean(axis=1), 1e-12 * np.abs(baseline).max())
        spread = rises.std(axis=1, ddof=1) if self.n_repeats > 1 else importance * np.nan
        numbers = {"importance": importance[order], "std": spread[order], "baseline_loss": baseline}
        table = job.table(
            {"variable": [names[i] for i in order], "loss": [loss_name] * len(names)}, numbers
        )
        if is_joint:
            table = table.iloc[: len(names)].assign(output=ALL_CLASSES)
        return job.result(table, ImportanceResult)

    def _metric(self, job: Job, is_joint: bool) -> tuple[str, Metric]:
        if callable(self.loss):
            name = getattr(getattr(self.loss, "func", self.loss), "__name__", "loss")
            metric = _users_metric(self.loss)
        else:
            kind = job.model.predictor.target.kind
            metrics = joint_metrics(kind) if is_joint else metrics_for(kind)
            wanted = (self.loss or next(iter(metrics))).replace(" ", "").removeprefix("1-")
            name = resolve(wanted, metrics, "loss")
            metric = metrics[name]
        # In scikit-learn, a name that ends in _score means that higher is better.
        if name in _HIGHER_IS_BETTER or name.endswith("_score"):
            return f"1 - {name}", lambda *given: 1 - metric(*given)
        return name, metric


def _users_metric(loss: Callable[..., Any]) -> Metric:
    def metric(observed: Floats, predicted: Floats, weights: Floats) -> float:
        y = observed.argmax(axis=1) if observed.ndim == 2 else observed
        if weights.min() == weights.max():
            return float(loss(y, predicted))
        if not {"sample_weight", "kwargs"} & set(inspect.signature(loss).parameters):
            raise ValueError("The explainer has weights, so loss must take sample_weight.")
        return float(loss(y, predicted, sample_weight=weights))

    return metric


def _deal(weights: Floats, rng: np.random.Generator) -> Ints:
    """Draw a donor for each row by weight. With equal weights this is a permutation."""
    points = (np.arange(len(weights)) + rng.uniform(0.001, 0.999)) / len(weights)
    return rng.permutation(
        np.minimum(np.searchsorted(np.cumsum(weights), points), len(weights) - 1)
    )
