"""Bringing compared models onto the same rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.data.arrays import Ints
from explainers.data.cells import joint_codes
from explainers.data.dataset import Dataset
from explainers.data.names import listing
from explainers.stats.sampler import Sampler

#: The share of rows that may be duplicates where rows are matched by their values.
_REPEATS = 0.05


def align_rows(models: Sequence[BoundModel]) -> tuple[list[BoundModel], list[str]]:
    """Keep the rows that all models have, in the first one's order; also return what to note."""
    first = models[0]
    matches = [_match(first, model) for model in models]
    common = np.flatnonzero(reduce(np.logical_and, (match >= 0 for match in matches)))
    if not len(common):
        raise ValueError(
            f"{listing(model.label for model in models)} have no row in common. To set different "
            "rows side by side, pass rows='own'."
        )
    aligned, y_is_mean = [], any(model.dataset.y_is_mean for model in models)
    for model, match in zip(models, matches, strict=True):
        dataset = model.dataset.take(match[common])
        dataset = dataset if dataset.y_is_mean == y_is_mean else replace(dataset, y_is_mean=True)
        aligned.append(replace(model, dataset=dataset, random_state=first.random_state))
    sampler = Sampler(
        [model.sampler.models[0]._replace(dataset=model.dataset) for model in aligned],
        first.random_state,
    )
    aligned = [replace(model, sampler=sampler) for model in aligned]
    shares = [model.dataset.weights / model.dataset.weights.sum() for model in aligned]
    for model, model_shares in zip(aligned, shares, strict=True):
        if not np.allclose(model_shares, shares[0], atol=0):
            raise ValueError(
                f"{first.label!r} and {model.label!r} weight their rows differently. "
                "Give both explainers the same weights. Beside a model with an exposure, wrap a "
                "model of rates with the counts as y and exposure= too."
            )
    if all(len(model.dataset) == len(common) for model in models):
        return aligned, []
    sizes = ", ".join(f"{model.label} has {len(model.dataset):,}" for model in models)
    return aligned, [f"Compared on the {len(common):,} rows that all models share ({sizes})."]


def _match(leader: BoundModel, other: BoundModel) -> Ints:
    """Return where each of the leader's rows stands in the other's data, or -1."""
    first, second = leader.dataset, other.dataset
    if other is leader:
        return np.arange(len(first))
    shared = [name for name in first.inputs if name in second.inputs]
    match, differing = _by_index(first, second, shared)
    match = _by_values(first, second, shared) if match is None else match
    if match is not None:
        return match
    cause = f"they differ in {listing(differing)}" if differing else "their indexes do not match"
    raise ValueError(
        f"Cannot match the rows of {leader.label!r} and {other.label!r}: {cause}, and their values "
        "do not show which rows are the same. Give both explainers the same rows under the same "
        "index, with any scaling or recoding inside the model. To set different rows side by "
        "side, pass rows='own'."
    )


def _by_index(first: Dataset, second: Dataset, shared: list[str]) -> tuple[Ints | None, list[str]]:
    """Match row labels if the inputs agree on them; also name the inputs that do not."""
    match = _by_keys(*joint_codes(*(pd.Series(d.index.to_flat_index()) for d in (first, second))))
    matched = np.flatnonzero(match >= 0)
    differing = [
        name
        for name in shared
        if _differ(first.table[name].take(matched), second.table[name].take(match[matched]))
    ]
    is_checked = shared or first.index.equals(second.index) or _keeps_labels(first, second)
    is_sure = len(matched) and not differing and is_checked
    return (match if is_sure else None), differing


def _by_values(first: Dataset, second: Dataset, shared: list[str]) -> Ints | None:
    """Match equal rows, for an index that was reset or is absent, where that is certain."""
    keys = np.zeros(len(first) + len(second), dtype=np.int64)
    for name in (name for name in first.table if name in second.table):
        left, right = joint_codes(first.table[name], second.table[name])
        # A column that was recoded, as a target often is, says nothing about the rows.
        if name in shared or np.isin(left, right).mean() > 0.9 or np.isin(right, left).mean() > 0.9:
            keys = pd.factorize(keys * (len(keys) + 1) + np.concatenate([left, right]))[0]
    sides = keys[: len(first)], keys[len(first) :]
    match = _by_keys(*sides)
    n_matched = (match >= 0).sum()
    # Where rows often repeat, different rows are often equal too.
    are_distinct = all(pd.Series(side).duplicated(keep=False).mean() <= _REPEATS for side in sides)
    is_certain = are_distinct or n_matched == len(first) == len(second)
    is_most = keys.any() and n_matched >= min(len(first), len(second)) / 2
    return match if is_most and is_certain and _agree_on_y(first, second, match) else None


def _agree_on_y(first: Dataset, second: Dataset, match: Ints) -> bool:
    """Tell whether matched rows have the same ``y``, perhaps recoded or in other columns."""
    if first.y is None or second.y is None or first.y.shape[1] + second.y.shape[1] > 2:
        return True
    matched = np.flatnonzero(match >= 0)
    pairs = pd.DataFrame(
        {"first": first.y.iloc[matched, 0].array, "second": second.y.iloc[match[matched], 0].array}
    )
    pairs = pairs.dropna().drop_duplicates()
    # One may be coarser than the other; whether they are the same target is settled later.
    return bool(pairs["first"].is_unique or pairs["second"].is_unique)


def _differ(first: pd.Series, second: pd.Series) -> bool:
    """Tell whether two columns disagree. A missing value may be filled in on the other side."""
    if first.array.equals(second.array):
        return False
    left, right = joint_codes(first, second)
    return bool(((left != right) & (left >= 0) & (right >= 0)).any())


def _keeps_labels(*datasets: Dataset) -> bool:
    """Tell whether the shorter data still has its rows' labels, and was not numbered afresh."""
    shorter = min(datasets, key=len)
    return not shorter.index.equals(pd.RangeIndex(len(shorter)))


def _by_keys(first: Ints, second: Ints) -> Ints:
    """Match equal keys; the second of a repeated key goes with the second."""
    sides = [
        pd.MultiIndex.from_arrays([k, pd.Series(k).groupby(k).cumcount()]) for k in (first, second)
    ]
    return np.asarray(sides[1].get_indexer(sides[0]))
