"""Bringing compared models onto the same classes and the same scale."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from explainers.core.bound_model import BoundModel
from explainers.data.cells import joint_codes
from explainers.data.names import listing, position_of
from explainers.model.observed import observed_outputs
from explainers.model.outputs import Target


def align_outputs(models: Sequence[BoundModel]) -> list[BoundModel]:
    """Have all models explain the same outputs: those asked for, or else the first model's."""
    requested = [model for model in models if model.predictor.target.is_requested]
    named = [model for model in models if model.predictor.target.is_certain]
    leader = (requested or named or models)[0]
    return [model.changed(target=_target_like(leader, model)) for model in models]


def require_one_scale(models: Sequence[BoundModel]) -> None:
    """Raise unless the models' predictions are the same quantity."""
    first = models[0]
    for model in models[1:]:
        scales = [(m.predictor.scale, m.predictor.quantity) for m in (first, model)]
        if scales[0] != scales[1]:
            remedy = (
                "Calibrate the classifier that gives only scores, or compare the two by "
                "model_performance() and model_parts()."
                if "score" in (first.predictor.target.kind, model.predictor.target.kind)
                else "Give both the same scale=."
            )
            raise ValueError(
                f"{first.label!r} and {model.label!r} are on different scales: {scales[0]} against "
                f"{scales[1]}. {remedy}"
            )


def _target_like(leader: BoundModel, model: BoundModel) -> Target:
    wanted, target = leader.predictor.target, model.predictor.target
    both = f"{leader.label!r} and {model.label!r}"
    names = f"{listing(wanted.names)} against {listing(target.names)}"
    if wanted.are_classes != target.are_classes or len(wanted.names) != len(target.names):
        raise ValueError(
            f"{both} have different outputs: {names}. For a function that returns one class's "
            "probability, name it with target_class=."
        )
    # Scores rank rows as probabilities do, so the two can still be scored against y together.
    if {wanted.kind, target.kind} != {"score", "probability"}:
        require_one_scale([leader, model])
    positions = [position_of(name, target.names) for name in wanted.names]
    if target.are_classes and None not in (by_y := _classes_by_y(leader, model)):
        # The rows are more reliable than the labels: one model's 1 may be the other's 0.
        positions = by_y
    elif not target.are_classes and None in positions:
        # The same target may go by another name, or by none.
        positions = list(range(len(target.names)))
    if not target.are_classes and len(target.names) == 1:
        _require_same_y(leader, model)
    if None in positions:
        raise ValueError(
            f"{both} have different classes: {names}. Give both a y and the same rows, so that the "
            "classes can be matched row by row."
        )
    chosen = tuple(int(positions[i] or 0) for i in wanted.chosen)
    if target.is_requested and chosen != target.chosen:
        raise ValueError(
            f"{both} were asked for different classes: {listing(wanted.outputs)} against "
            f"{listing(target.outputs)}. Give them the same target_class."
        )
    shown: dict[int | None, Hashable] = dict(zip(positions, wanted.names, strict=True))
    return replace(target, chosen=chosen, shown=tuple(shown[i] for i in range(len(target.names))))


def _require_same_y(leader: BoundModel, model: BoundModel) -> None:
    first, second = leader.dataset.y, model.dataset.y
    if first is None or second is None or model.has_own_rows:
        names = [model.predictor.adapter.outputs.names for model in (leader, model)]
        if names[0] and names[1] and names[0] != names[1]:
            raise ValueError(
                f"{leader.label!r} predicts {listing(names[0])} and {model.label!r} "
                f"{listing(names[1])}. If those are the same, give both explainers that y."
            )
    elif not np.array_equal(*joint_codes(first.iloc[:, 0], second.iloc[:, 0])):
        raise ValueError(
            f"{leader.label!r} and {model.label!r} have different y, so their predictions are on "
            "different scales. Transform one back inside a predict_function."
        )


def _classes_by_y(leader: BoundModel, model: BoundModel) -> list[int | None]:
    """For each of the leader's classes, find the model's class that the same rows have."""
    first, second = leader.dataset.y, model.dataset.y
    if first is None or second is None or model.has_own_rows:
        return [None]
    wanted = observed_outputs(first, leader.predictor.target)
    held = observed_outputs(second, model.predictor.target)
    known = ~np.isnan(wanted + held).any(axis=1)
    same = (wanted[known][:, :, None] == held[known][:, None, :]).all(axis=0)
    return [int(row.argmax()) if row.sum() == 1 else None for row in same]
