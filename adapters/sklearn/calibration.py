"""A calibrated classifier as a mean over its folds, each a function of one member's scores."""

import copy
from functools import partial
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin

from explainers.model import LOGIT, Floats, Function, Part, UnreadableModel, WeightedSum

from ..estimator import second_of_two
from .members import precision_of
from .parts import Parts, by_rows, with_exact_ends

#: From 1.10, probabilities are preferred to scores, and a sigmoid is fitted to their log-odds.
_CALIBRATES_LOG_ODDS = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)
#: By precision, the largest error that a calibrator may make of one rounding error in a score.
_TOLERANCE = {np.float64: 1e-10, np.float32: 1e-5}


def read_calibrated(model: Any, parts: Parts, method: str) -> Part:
    """Read ``CalibratedClassifierCV``."""
    return WeightedSum.mean([_fold(fold, parts) for fold in model.calibrated_classifiers_])


def _fold(fold: Any, parts: Parts) -> Part:
    member, is_binary = fold.estimator, len(fold.classes) == 2
    has_scores, precision = hasattr(member, "decision_function"), precision_of(member)
    has_scores &= not (_CALIBRATES_LOG_ODDS and hasattr(member, "predict_proba"))
    scores = parts.output(member, "decision_function" if has_scores else "predict_proba")
    # The usual cases take a fraction of the time that the calibrators themselves do.
    if fold.method == "sigmoid" and is_binary:
        if not has_scores and _CALIBRATES_LOG_ODDS:
            scores = Function([with_exact_ends(scores)], partial(_log_odds, precision), 1)
        (sigmoid,) = fold.calibrators
        return Function([WeightedSum.of([scores], [[-sigmoid.a_]], -sigmoid.b_)], LOGIT.inverse, 1)
    if fold.method == "isotonic":
        _require_gentle(fold.calibrators, precision, is_binary or has_scores)
        if is_binary:
            (curve,) = fold.calibrators
            return Function([scores], partial(_on_curve, curve), 1)
    # What a calibrator is given differs between versions, so the fold's own code works that out.
    fold = copy.copy(fold)
    fold.estimator = (_Scores if has_scores else _Probabilities)(member.classes_, precision)
    inputs = scores if has_scores else with_exact_ends(scores)
    return by_rows([inputs], partial(_calibrated, fold), 1 if is_binary else len(fold.classes))


def _log_odds(precision: Any, chances: Floats) -> Floats:
    least = np.finfo(precision).eps
    odds = np.clip(chances.astype(precision, copy=False), least, 1 - least)
    odds /= 1 - odds
    return np.asarray(np.log(odds, out=odds), dtype=np.float64)


def _on_curve(curve: Any, scores: Floats) -> Floats:
    return np.asarray(np.interp(scores, curve.X_thresholds_, curve.y_thresholds_))


def _calibrated(fold: Any, scores: Floats) -> Any:
    return second_of_two(fold.predict_proba(scores))


def _require_gentle(calibrators: list[Any], precision: Any, has_no_ties: bool) -> None:
    """Refuse isotonic curves that would turn a member's rounding error into a real difference."""
    zero_up_to = 0.0
    for calibrator in calibrators:
        x, y = calibrator.X_thresholds_.astype(float), calibrator.y_thresholds_
        slope = (np.diff(y) / np.diff(x)).max(initial=0)
        if slope * np.abs(x).max() * np.finfo(precision).eps > _TOLERANCE[precision]:
            raise UnreadableModel("the isotonic calibration is steep enough to magnify rounding")
        zero_up_to += x[y == 0].max(initial=-np.inf)
    # Where every class gets zero they are made equal, and just beside that one takes all.
    if not has_no_ties and zero_up_to > 1 - 1e-9:
        raise UnreadableModel("the isotonic calibration can give every class a probability of 0")


class _StandIn(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Takes the place of a member, and returns its input as the member's output."""

    def __init__(self, classes: Any, precision: Any) -> None:
        self.classes = self.classes_ = classes
        self.precision = precision


class _Scores(_StandIn):
    def decision_function(self, scores: Floats) -> Any:
        return (scores[:, 0] if scores.shape[1] == 1 else scores).astype(self.precision, copy=False)


class _Probabilities(_StandIn):
    def predict_proba(self, chances: Floats) -> Any:
        rounded = chances.astype(self.precision, copy=False)
        is_second = rounded.shape[1] < len(self.classes_)
        return np.hstack([1 - rounded, rounded]) if is_second else rounded
