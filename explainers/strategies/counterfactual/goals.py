"""What ``to`` asks of each row, and how near a prediction is to it."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explainers.core.bound_model import BoundModel
from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.names import listing, position_of, unknown
from explainers.data.warning_filters import warnings_ignored
from explainers.engines.black_box import predict_frame
from explainers.model.predictor import ClassPredictor, Predictor, shared_fields
from explainers.strategies.counterfactual.setups import kept


@dataclass(frozen=True)
class Goal:
    """For each row, take one output above or below a threshold, or else the other outputs.

    Attributes
    ----------
    model : BoundModel
        With the outputs and the scale that the goal is about.
    columns, signs : ndarray of shape (n_rows,)
        The output, and 1 if it is to rise or -1 if it is to fall.
    threshold : float or None
        None where the largest output wins.
    rule : Predictor or None
        Gives the predicted classes, if the goal is a class.
    answers : ndarray
        What `judge` says of the rows as they are.
    has_own_rule : bool
        Whether the model picks classes by a rule that only it knows. ``threshold`` is then a guess.
    """

    model: BoundModel
    columns: Ints
    signs: Floats
    threshold: float | None
    rule: Predictor | None
    answers: Floats
    has_own_rule: bool = False

    def gaps(self, rows: Ints, outputs: Floats) -> Floats:
        """Return how far outputs are past the goal; negative where they fall short of it."""
        return self._lead(rows, outputs, self.threshold)

    def scores(self, rows: Ints, outputs: Floats) -> Floats:
        """Return `gaps` on the scale on which the effects of changes come nearest to adding up."""
        threshold = None if self.threshold is None else self._straightened(np.array(self.threshold))
        return self._lead(rows, self._straightened(outputs), threshold)

    def _lead(self, rows: Ints, outputs: Floats, threshold: Any) -> Floats:
        if threshold is not None:
            return np.asarray(self.signs[rows] * (outputs[:, 0] - threshold))
        is_own = self.columns[rows, None] == np.arange(outputs.shape[1])
        rivals = np.where(is_own, -np.inf, outputs).max(axis=1)
        return np.asarray(self.signs[rows] * (outputs[is_own] - rivals))

    def _straightened(self, outputs: Floats) -> Floats:
        predictor = self.model.predictor
        is_vote = self.model.choice().name == "trees" and predictor.is_additive
        if predictor.quantity != "probability" or is_vote:
            return outputs
        logs: Floats = np.log(np.maximum(outputs, 1e-300))
        return logs if self.threshold is None else logs - np.log(np.maximum(1 - outputs, 1e-17))

    def crossing(self) -> tuple[float, float] | None:
        """Return the margin at which the output is at the threshold, and 1 if it rises there."""
        predictor = self.model.predictor
        if self.threshold is None or predictor.n_margins > 1 or len(predictor.target.names) > 2:
            return None
        sizes = 2.0 ** np.arange(-200, 200)
        margins = np.concatenate([-sizes[::-1], sizes])
        # Each round narrows the bracket by 8 bits, so the last one leaves no digit open.
        for _ in range(8):
            with np.errstate(all="ignore"), warnings_ignored():
                gaps = predictor.to_outputs(margins[:, None])[:, 0] - self.threshold
            # A link such as the inverse square holds only for positive margins, so take the last.
            is_below, is_above = gaps < 0, gaps >= 0
            crossed = np.flatnonzero(is_below[:-1] & is_above[1:] | is_above[:-1] & is_below[1:])
            if not len(crossed):
                return None
            at = crossed[-1]
            margins = np.linspace(margins[at], margins[at + 1], 257)
            slope = 1.0 if gaps[at] < 0 else -1.0
        return float(margins[0]), slope

    @property
    def judge(self) -> Predictor:
        """The predictor of the model itself that has the last word."""
        return self.rule or self.model.predictor

    def holds(self, rows: Ints, answers: Floats) -> Bools:
        """Tell from the answers of `judge` whether the goal is met."""
        if self.rule is None:
            return self.gaps(rows, answers) >= 0
        is_predicted = answers[np.arange(len(rows)), self.columns[rows]] > 0
        return np.asarray(is_predicted == (self.signs[rows] > 0))


def read_goal(job: Job, to: Any) -> Goal:
    """Work out what ``to`` means for this model and each observation."""
    predictor, target = job.model.predictor, job.model.predictor.target
    position = _class_named(predictor, to)
    if predictor.n_outputs > 1 and not (
        target.are_classes and (to is None or position is not None)
    ):
        raise ValueError(
            f"The model has the outputs {listing(predictor.outputs)}, and a value is about one of "
            "them. Choose it with Explainer(..., target_class=)."
        )
    if position is not None or (to is None and (target.are_classes or target.are_labels)):
        return _class_goal(job, position)
    if to is None:
        raise ValueError(
            "The model predicts a number, so say which value it is to reach: to=. For a function "
            "that returns a class's probability, name the class with Explainer(..., target_class=)."
        )
    is_number = isinstance(to, numbers.Real) and not isinstance(to, bool)
    if target.are_classes and not is_number:
        raise unknown("class", to, target.shown or target.names)
    if not is_number or not np.isfinite(to):
        raise ValueError(f"to must be a finite number, the prediction to reach, not {to!r}.")
    if predictor.quantity == "probability" and not 0 <= to <= 1:
        classes = f", or one of the classes {listing(target.names)}" * target.are_classes
        raise ValueError(f"to={to!r} must be a probability, from 0 to 1{classes}.")
    predictions = predict_frame(predictor.predict, job.observations.frame)
    signs = np.where(predictions[:, 0] > to, -1.0, 1.0)
    return Goal(job.model, np.zeros(len(signs), np.intp), signs, float(to), None, predictions)


def _class_named(predictor: Predictor, to: Any) -> int | None:
    """Return the position of the class that ``to`` names: 1 may be a class, but 1.0 is a value."""
    names = predictor.target.shown or predictor.target.names
    if to is None or not predictor.target.are_classes:
        return None
    if isinstance(to, float) and not isinstance(names[0], float):
        return None
    return position_of(to, names)


def _class_goal(job: Job, wanted: int | None) -> Goal:
    target = job.model.predictor.target
    largest_wins = target.are_classes and not target.is_binary and not target.cutoffs
    if not largest_wins and not target.is_binary and wanted not in (None, target.chosen[0]):
        raise ValueError(
            f"The cutoff is for {target.outputs[0]!r}, so it does not say when another class is "
            "predicted. Leave out to=, or the explainer's cutoff."
        )
    every = replace(target, chosen=tuple(range(len(target.names))))
    model = job.model.changed(scale="response", target=every if largest_wins else target)
    rule = ClassPredictor(**shared_fields(model.predictor))
    decided = predict_frame(rule.predict, job.observations.frame) > 0
    n_rows, threshold = len(decided), None
    if not largest_wins:
        columns, threshold = np.zeros(n_rows, np.intp), _cutoff(model.predictor)
        rises = ~decided[:, 0] if wanted is None else np.full(n_rows, wanted == target.chosen[0])
    elif wanted is not None:
        columns, rises = np.full(n_rows, wanted), np.ones(n_rows, bool)
    elif len(target.chosen) == 1:
        columns, rises = np.full(n_rows, target.chosen[0]), ~decided[:, target.chosen[0]]
    else:
        columns, rises = decided.argmax(axis=1), np.zeros(n_rows, bool)
    goal = Goal(model, columns, np.where(rises, 1.0, -1.0), threshold, rule, 1.0 * decided)
    if target.cutoffs:
        return goal
    key = job.sample.positions.tobytes()
    has_own_rule, threshold = kept(model, "rule", key, lambda: _rule_in_use(goal, job))
    return replace(goal, threshold=threshold, has_own_rule=has_own_rule)


def _cutoff(predictor: Predictor) -> float:
    cutoffs, (own,) = dict(predictor.target.cutoffs), predictor.target.chosen
    if cutoffs:
        # A comparison may explain the other class than the one that the cutoff was given for.
        return cutoffs[own] if own in cutoffs else 1 - next(iter(cutoffs.values()))
    return 0.5 if predictor.quantity == "probability" else 0.0


def _rule_in_use(goal: Goal, job: Job) -> tuple[bool, float | None]:
    """Tell from the data whether the model has a rule of its own for classes, and its threshold."""
    outputs = predict_frame(goal.model.predictor.predict, job.sample.frame)
    decided = predict_frame(goal.judge.predict, job.sample.frame) > 0
    needed = outputs.max(axis=1, keepdims=True) if goal.threshold is None else goal.threshold
    if not ((decided & (outputs < needed)) | (~decided & (outputs > needed))).any():
        return False, goal.threshold
    guess = None if goal.threshold is None else float(np.quantile(outputs, 1 - decided.mean()))
    return True, guess
