"""The `Counterfactual` strategy: its options, and its tables."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from explainers.core.job import NEIGHBOR_ROWS, Job
from explainers.core.strategy import Strategy, register_strategy
from explainers.data.arrays import Bools, Ints, Objects, objects
from explainers.data.names import listing
from explainers.data.options import Names
from explainers.data.sample import Sample
from explainers.engines import progress
from explainers.engines.black_box import predict_frame
from explainers.model.predictor import Predictor
from explainers.results import Result
from explainers.results.counterfactuals import CounterfactualResult
from explainers.stats.sampler import Request
from explainers.strategies.counterfactual.finder import Finder, Options
from explainers.strategies.counterfactual.goals import Goal, read_goal
from explainers.strategies.counterfactual.levers import Lever, levers_of
from explainers.strategies.counterfactual.limits import read_limits


@register_strategy
class Counterfactual(Strategy):
    """The cheapest changes to an observation that take its prediction across a threshold.

    A number costs its change over its standard deviation; a new level, or filling in a missing
    value, costs one. New values lie in the data's range, and are whole where the data's are. The
    model itself confirms each option, and that it needs each of its changes. This describes the
    model: it does not promise that making the changes would alter a real outcome.

    Parameters
    ----------
    to : class or float, optional
        The class to be predicted, or the value for the prediction to rise or fall to. By default
        the predicted class is to change, by the explainer's cutoff or else the model's own rule.
    fixed : list
        The variables, or columns of a group, that must stay as they are. So does an exposure or
        offset, unless it has bounds.
    bounds : dict, optional
        The new values allowed, by variable: ``(low, high)`` with None for an open end,
        ``"increase"``, ``"decrease"``, or a list of levels.
    n : int
        The most options for each observation. They differ in which inputs they change.
    support : bool
        Whether to judge if each new value is plausible, given the option's other values.
    n_rows : int or None
        The most rows of the data to judge that by, and to start from where the model is flat.

    Examples
    --------
    >>> options = explainer.predict_counterfactual(X.iloc[0], to=180, fixed=["s1", "s5"], n=1)
    >>> options.result[["variable", "value", "new_value"]].round(1).values.tolist()
    [['bmi', 32.1, 27.4]]
    """

    type: ClassVar[str] = "counterfactual"
    method: ClassVar[str] = "predict_counterfactual"

    to: Any = None
    fixed: Names = ()
    bounds: Mapping[Any, Any] | None = None
    n: PositiveInt = 3
    support: bool = True
    n_rows: PositiveInt | None = NEIGHBOR_ROWS

    def request(self, cheap_rows: int, n_total: int) -> Request | None:
        # The rows that APC draws, so that the two find the same neighbors.
        return Request(self.n_rows, as_counts=True, keeps_neighbors=True)

    def compute(self, job: Job) -> Result:
        frame, everyone = job.observations.frame, np.arange(len(job.observations))
        n_options = min(self.n, len(job.dataset.schema.columns))
        job.require_room(len(frame) * n_options, "These options", "Explain fewer observations.")
        levers = levers_of(job, read_limits(job, self.fixed, self.bounds or {}))
        with progress.part(0):
            goal = read_goal(job, self.to)
        is_met = goal.holds(everyone, goal.answers)
        finder = Finder(job, goal, levers)
        with progress.part(0.9):
            options = finder.find(np.flatnonzero(~is_met), self.n)
        # The observations come first, then the options.
        unchanged = np.full((len(frame), len(levers)), np.nan)
        rows = np.append(everyone, options.rows)
        both = finder.variants.frame(rows, np.vstack([unchanged, options.positions]))
        shown = _Shown(job, goal, rows, both)
        changes, columns = self._changes(job, levers, options, shown)
        outcomes = _outcomes(job, goal, shown, is_met, options)
        # Only support rests on the sample, so the result must not say that it is based on one.
        job = job.on(Sample.of(frame))
        return job.result(changes, CounterfactualResult, outcomes=outcomes, columns=columns)

    def _changes(
        self, job: Job, levers: Sequence[Lever], options: Options, shown: "_Shown"
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return a row for each change, and one for each column that it sets."""
        option, lever = np.nonzero(~np.isnan(options.positions))
        order = np.lexsort((-options.costs[option, lever], option))
        option, lever = option[order], lever[order]
        old, new = options.rows[option], len(job.observations) + option
        values, new_values = objects([None] * len(option)), objects([None] * len(option))
        support, cells = np.full(len(option), np.nan), []
        for at in progress.each(np.unique(lever).tolist()):
            axis, own = levers[at].axis, np.flatnonzero(lever == at)
            labels = axis.labels(shown.frame)
            values[own], new_values[own] = labels[old[own]], labels[new[own]]
            changed = shown.frame.take(new[own]).reset_index(drop=True)
            if self.support:
                support[own] = job.forests.grow(axis).plausible(changed)
            for column in axis.columns:
                cell_values = column.labels(changed[column.name])
                cells += [(i, column.name, x) for i, x in zip(own, cell_values, strict=True)]
        numbers = np.arange(len(options.rows)) - np.searchsorted(options.rows, options.rows) + 1
        keys = {"observation": objects(job.observations.ids)[old], "option": numbers[option]}
        columns = keys | {
            "variable": objects(levers[at].axis.name for at in lever.tolist()),
            "value": values,
            "new_value": new_values,
            "cost": options.costs.sum(axis=1)[option],
            "prediction": shown.outputs[old, shown.columns[new]],
            "new_prediction": shown.outputs[new, shown.columns[new]],
            "support": support,
            "change_cost": options.costs[option, lever],
        }
        cells.sort(key=lambda cell: cell[0])
        change = np.array([cell[0] for cell in cells], dtype=np.intp)
        by_column = {name: x[change] for name, x in keys.items()} | {
            "column": objects(cell[1] for cell in cells),
            "new_value": objects(cell[2] for cell in cells),
        }
        return shown.table(new, columns), shown.table(new[change], by_column)


class _Shown:
    """The observations and their options, with the output that the tables give for each."""

    def __init__(self, job: Job, goal: Goal, rows: Ints, frame: pd.DataFrame) -> None:
        self._job, self.frame, predictor = job, frame, job.model.predictor
        self.columns: Ints = np.zeros(len(rows), np.intp)
        with progress.part(0):
            self.outputs = predict_frame(predictor.predict, frame)
            if predictor.n_outputs > 1:
                # Of several classes: the one asked for or else, for each option, its new one.
                decided = predict_frame(goal.judge.predict, frame).argmax(axis=1)
                self.columns = np.where(goal.signs[rows] > 0, goal.columns[rows], decided)

    def table(self, rows: Ints, columns: Mapping[str, Any]) -> pd.DataFrame:
        """Build a table about some rows of `frame`. Values stay as given: 8 does not become 8.0."""
        job, outputs = self._job, objects(self._job.outputs)[self.columns[rows]]
        every = {"output": outputs, **columns}
        series = {name: pd.Series(x, dtype=x.dtype) for name, x in every.items()}
        for name, x in every.items():
            if x.dtype == object and len(set(map(type, x))) == 1:
                series[name] = series[name].infer_objects()
        return pd.DataFrame({"label": job.model.label, "type": job.name} | series)


def _outcomes(job: Job, goal: Goal, shown: _Shown, is_met: Bools, options: Options) -> pd.DataFrame:
    """Return a row for each observation: what was asked of it, and whether that was found."""
    ids, everyone = objects(job.observations.ids), np.arange(len(is_met))
    counts = np.bincount(options.rows, minlength=len(ids))
    statuses = np.select([is_met, counts > 0], ["already met", "found"], "none found")
    for status, note in (
        ("none found", "No option was found for"),
        ("already met", "No change is needed for"),
    ):
        if len(these := ids[statuses == status]):
            job.notes.append(f"{note} observation{'s' * (len(these) > 1)} {listing(these, 5)}.")
    kinds, targets = _asked(goal)
    columns = {
        "observation": ids,
        "prediction": shown.outputs[everyone, shown.columns[everyone]],
        "goal": kinds,
        "to": targets,
        "threshold": np.full(len(ids), _threshold(goal, job.model.predictor)),
        "status": statuses.astype(object),
        "n_options": counts,
    }
    return shown.table(everyone, columns)


def _asked(goal: Goal) -> tuple[Objects, Objects]:
    """Name each row's goal: "at least" or "at most" a value, or "class" or "not class" one."""
    rises, target = goal.signs > 0, goal.model.predictor.target
    if goal.rule is None:
        kinds = np.where(rises, "at least", "at most")
        return kinds.astype(object), objects([goal.threshold] * len(rises))
    positions = np.array(target.chosen)[goal.columns]
    if target.is_binary:
        positions, rises = np.where(rises, positions, 1 - positions), np.ones_like(rises)
    names = objects(target.shown or target.names)[positions]
    return np.where(rises, "class", "not class").astype(object), names


def _threshold(goal: Goal, shown: Predictor) -> float:
    """Return the threshold on the explainer's scale, or NaN if no one number is that."""
    if goal.threshold is None or goal.has_own_rule:
        return np.nan
    if shown.scale == goal.model.predictor.scale:
        return goal.threshold
    is_logit = shown.quantity == "log-odds" and 0 < goal.threshold < 1
    return float(np.log(goal.threshold / (1 - goal.threshold))) if is_logit else np.nan
