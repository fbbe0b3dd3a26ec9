"""Bringing several models onto the same rows, the same classes and the same scale."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.data.arrays import Ints
from explainers.data.cells import factorize, holds_numbers
from explainers.data.dataset import Dataset
from explainers.data.names import listing, position_of
from explainers.model.observed import observed_outputs
from explainers.model.outputs import Target
from explainers.stats.sampler import Sampler

#: The share of rows that may have a twin where rows are matched by their values.
_REPEATS = 0.05


def align_rows(models: Sequence[BoundModel]) -> tuple[list[BoundModel], list[str]]:
    """Keep the rows that all models have, in the first one's order; also return what to note."""
    first = models[0]
    matches = [_match(first, model) for model in models]
    common = np.flatnonzero(reduce(np.logical_and, (match >= 0 for match in matches)))
    if not len(common):
        raise ValueError(f"{listing(model.label for model in models)} have no row in common.")
    aligned = [
        replace(model, dataset=model.dataset.take(match[common]), random_state=first.random_state)
        for model, match in zip(models, matches, strict=True)
    ]
    sampler = Sampler(
        [model.sampler.models[0]._replace(dataset=model.dataset) for model in aligned],
        first.random_state,
    )
    aligned = [replace(model, sampler=sampler) for model in aligned]
    shares = [model.dataset.weights / model.dataset.weights.sum() for model in aligned]
    for model, own in zip(aligned, shares, strict=True):
        if not np.allclose(own, shares[0], atol=0):
            raise ValueError(
                f"{first.label!r} and {model.label!r} weight their rows differently. "
                "Give both explainers the same weights."
            )
    if all(len(model.dataset) == len(common) for model in models):
        return aligned, []
    sizes = ", ".join(f"{model.label} has {len(model.dataset):,}" for model in models)
    return aligned, [f"Compared on the {len(common):,} rows that all models share ({sizes})."]


def _match(first: BoundModel, other: BoundModel) -> Ints:
    """Return where each of the first model's rows stands in the other's data, or -1."""
    ours, theirs = first.dataset, other.dataset
    if other is first:
        return np.arange(len(ours))
    shared = [name for name in ours.inputs if name in theirs.inputs]
    match, differing = _by_index(ours, theirs, shared)
    match = _by_values(ours, theirs, shared) if match is None else match
    if match is not None:
        return match
    cause = f"they differ in {listing(differing)}" if differing else "their indexes do not match"
    raise ValueError(
        f"Cannot match the rows of {first.label!r} and {other.label!r}: {cause}, and their values "
        "do not show which rows are the same. Give both explainers the same rows under the same "
        "index, with any scaling or recoding inside the model. To set different rows side by "
        "side, overlay the results: first.plot(second)."
    )


def _by_index(ours: Dataset, theirs: Dataset, shared: list[str]) -> tuple[Ints | None, list[str]]:
    """Match row labels if the inputs bear that out; also return those that do not."""
    match = _by_keys(*_joint_codes(*(pd.Series(d.index.to_flat_index()) for d in (ours, theirs))))
    found = np.flatnonzero(match >= 0)
    differing = [
        name
        for name in shared
        if _differ(ours.table[name].take(found), theirs.table[name].take(match[found]))
    ]
    is_checked = shared or ours.index.equals(theirs.index) or _keeps_labels(ours, theirs)
    is_sure = len(found) and not differing and is_checked
    return (match if is_sure else None), differing


def _by_values(ours: Dataset, theirs: Dataset, shared: list[str]) -> Ints | None:
    """Match equal rows, for an index that was reset or is absent, where that is certain."""
    keys = np.zeros(len(ours) + len(theirs), dtype=np.int64)
    for name in (name for name in ours.table if name in theirs.table):
        left, right = _joint_codes(ours.table[name], theirs.table[name])
        # A column that was recoded, as a target often is, says nothing about the rows.
        if name in shared or np.isin(left, right).mean() > 0.9 or np.isin(right, left).mean() > 0.9:
            keys = pd.factorize(keys * (len(keys) + 1) + np.concatenate([left, right]))[0]
    sides = keys[: len(ours)], keys[len(ours) :]
    match = _by_keys(*sides)
    n_matched = (match >= 0).sum()
    # Where rows often repeat, different rows are often equal too.
    are_distinct = all(pd.Series(side).duplicated(keep=False).mean() <= _REPEATS for side in sides)
    is_certain = are_distinct or n_matched == len(ours) == len(theirs)
    is_most = keys.any() and n_matched >= min(len(ours), len(theirs)) / 2
    return match if is_most and is_certain and _agree_on_y(ours, theirs, match) else None


def _agree_on_y(ours: Dataset, theirs: Dataset, match: Ints) -> bool:
    """Tell whether matched rows have the same ``y``, perhaps recoded or in other columns."""
    if ours.y is None or theirs.y is None or ours.y.shape[1] + theirs.y.shape[1] > 2:
        return True
    found = np.flatnonzero(match >= 0)
    pairs = pd.DataFrame(
        {"ours": ours.y.iloc[found, 0].array, "theirs": theirs.y.iloc[match[found], 0].array}
    )
    pairs = pairs.dropna().drop_duplicates()
    # One may be coarser than the other; whether they are the same target is settled later.
    return bool(pairs["ours"].is_unique or pairs["theirs"].is_unique)


def _differ(ours: pd.Series, theirs: pd.Series) -> bool:
    """Tell whether two columns disagree anywhere; a gap on one side may be filled on the other."""
    if ours.array.equals(theirs.array):
        return False
    left, right = _joint_codes(ours, theirs)
    return bool(((left != right) & (left >= 0) & (right >= 0)).any())


def _keeps_labels(*datasets: Dataset) -> bool:
    """Tell whether the shorter data still has its rows' labels, and was not numbered afresh."""
    shorter = min(datasets, key=len)
    return not shorter.index.equals(pd.RangeIndex(len(shorter)))


def _joint_codes(ours: pd.Series, theirs: pd.Series) -> tuple[Ints, Ints]:
    """Code two columns alike whatever their dtypes, with -1 for gaps."""
    sides = [ours, theirs]
    if all(side.dtype.kind in "iu" for side in sides):
        sides = sides if ours.dtype == theirs.dtype else [side.astype(object) for side in sides]
    elif all(map(holds_numbers, sides)):
        is_single = any(
            getattr(side.dtype, "itemsize", 8) == 4 and side.dtype.kind == "f" for side in sides
        )
        width = np.float32 if is_single else np.float64
        sides = [pd.Series(side.to_numpy(dtype=width, na_value=np.nan)) for side in sides]
    elif ours.dtype != theirs.dtype:
        sides = [side.astype(object) for side in sides]
    codes = factorize(pd.concat(sides, ignore_index=True))[0]
    return codes[: len(ours)], codes[len(ours) :]


def _by_keys(ours: Ints, theirs: Ints) -> Ints:
    """Match equal keys; the second of a repeated key goes with the second."""
    sides = [
        pd.MultiIndex.from_arrays([k, pd.Series(k).groupby(k).cumcount()]) for k in (ours, theirs)
    ]
    return np.asarray(sides[1].get_indexer(sides[0]))


def align_outputs(models: Sequence[BoundModel]) -> list[BoundModel]:
    """Have all models explain the same outputs: those asked for, or else the first model's."""
    requested = [model for model in models if model.predictor.target.is_requested]
    named = [model for model in models if model.predictor.target.is_certain]
    leader = (requested or named or models)[0]
    return [model.changed(target=_target_like(leader, model)) for model in models]


def _target_like(leader: BoundModel, model: BoundModel) -> Target:
    wanted, own = leader.predictor.target, model.predictor.target
    both = f"{leader.label!r} and {model.label!r}"
    if wanted.are_classes != own.are_classes or len(wanted.names) != len(own.names):
        raise ValueError(
            f"{both} have different outputs: {listing(wanted.names)} against {listing(own.names)}. "
            "For a function that returns one class's probability, name it with target_class=."
        )
    scales = [(m.predictor.scale, m.predictor.quantity) for m in (leader, model)]
    if scales[0] != scales[1]:
        raise ValueError(f"{both} are on different scales: {scales[0]} against {scales[1]}.")
    positions = [position_of(name, own.names) for name in wanted.names]
    if own.are_classes and None not in (by_y := _classes_by_y(leader, model)):
        # The rows are surer than the labels: one model's 1 may be the other's 0.
        positions = by_y
    elif not own.are_classes and None in positions:
        # The same target may go by another name, or by none.
        positions = list(range(len(own.names)))
    if not own.are_classes and len(own.names) == 1:
        _require_same_y(leader, model)
    if None in positions:
        raise ValueError(
            f"{both} have different classes: {listing(wanted.names)} against {listing(own.names)}. "
            "Give both a y, so that the classes can be matched row by row."
        )
    chosen = tuple(int(positions[i] or 0) for i in wanted.chosen)
    if own.is_requested and chosen != own.chosen:
        raise ValueError(
            f"{both} were asked for different classes: {listing(wanted.outputs)} against "
            f"{listing(own.outputs)}. Give them the same target_class."
        )
    shown: dict[int | None, Hashable] = dict(zip(positions, wanted.names, strict=True))
    return replace(own, chosen=chosen, shown=tuple(shown[i] for i in range(len(own.names))))


def _require_same_y(leader: BoundModel, model: BoundModel) -> None:
    ours, theirs = leader.dataset.y, model.dataset.y
    if ours is None or theirs is None:
        names = [model.predictor.adapter.outputs.names for model in (leader, model)]
        if names[0] and names[1] and names[0] != names[1]:
            raise ValueError(
                f"{leader.label!r} predicts {listing(names[0])} and {model.label!r} "
                f"{listing(names[1])}. If those are the same, give both explainers that y."
            )
    elif not np.array_equal(*_joint_codes(ours.iloc[:, 0], theirs.iloc[:, 0])):
        raise ValueError(
            f"{leader.label!r} and {model.label!r} have different y, so their predictions are on "
            "different scales. Transform one back inside a predict_function."
        )


def _classes_by_y(leader: BoundModel, model: BoundModel) -> list[int | None]:
    """For each of the leader's classes, find the model's class that the same rows have."""
    ours, theirs = leader.dataset.y, model.dataset.y
    if ours is None or theirs is None:
        return [None]
    wanted = observed_outputs(ours, leader.predictor.target)
    own = observed_outputs(theirs, model.predictor.target)
    known = ~np.isnan(wanted + own).any(axis=1)
    same = (wanted[known][:, :, None] == own[known][:, None, :]).all(axis=0)
    return [int(row.argmax()) if row.sum() == 1 else None for row in same]
