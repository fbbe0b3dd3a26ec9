"""An explainer in which each fold's model answers for the rows that it did not see."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.data.arrays import Ints
from explainers.data.names import listing
from explainers.explainer import Explainer
from explainers.stats.sampler import Sampler

MAX_FOLDS = 100


def cross_validated(
    estimators: Sequence[Any], data: Any, y: Any, splits: Any, **options: Any
) -> Explainer:
    """Explain a way of fitting, on rows that each fit did not see.

    Every ``model_*`` method works on the result, and so does `compare`. Metrics are those of all
    held-out predictions together, but predictions are ranked only within their fold, so the AUC is
    the mean over the folds. Intervals cover the rows, and not the training of the models.

    Parameters
    ----------
    estimators : list of models
        One fitted model for each fold, at most 100.
    data, y
        All rows, as they were split. Those that no fold held out are left out.
    splits : dict or list
        The ``"indices"`` that scikit-learn's ``cross_validate`` returns, or a pair
        ``(train, test)`` of row positions for each fold. A row may be held out only once.
    **options
        As for `Explainer`, without ``draws``.

    Returns
    -------
    Explainer
        Its ``model`` is the list of models, and its ``predict`` takes only rows of ``data``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import cross_validate
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> folds = cross_validate(Ridge(), X, y, return_estimator=True, return_indices=True)
    >>> explainer = cross_validated(folds["estimator"], X, y, folds["indices"])
    >>> round(float(explainer.model_performance().result["value"][0]))
    55
    """
    if options.get("draws") is not None:
        raise ValueError(
            "A cross-validation takes no draws: they would have seen its held-out rows."
        )
    if isinstance(estimators, Mapping) or not isinstance(estimators, Sequence | np.ndarray):
        raise TypeError(
            "estimators must be a list with a fitted model for each fold, such as "
            'cross_validate(..., return_estimator=True)["estimator"].'
        )
    pairs = _pairs(splits)
    if len(pairs) != len(estimators) or not 1 <= len(pairs) <= MAX_FOLDS:
        raise ValueError(
            f"There are {len(estimators):,} estimators and {len(pairs):,} splits. Pass one of each "
            f"for every fold, and at most {MAX_FOLDS} folds."
        )
    explainer = Explainer(estimators[0], data, y, **options)
    first = explainer._models[0]
    folds = _held_out_by(pairs, len(first.dataset))
    # The groups are the first fold's, so they need not be found again.
    options = options | {"variable_groups": None}
    others = (Explainer(fit, data, y, **options)._models[0] for fit in estimators[1:])
    fits = (first.predictor, *(_like(first, other).predictor for other in others))
    dataset = replace(first.dataset, folds=folds).take(np.flatnonzero(folds >= 0))
    sampler = Sampler([first.sampler.models[0]._replace(dataset=dataset)], first.random_state)
    model = replace(first, dataset=dataset, folds=fits, sampler=sampler)
    explainer._models = (
        replace(model, mean_prediction=f"{first.mean_prediction}, in the first fold"),
    )
    explainer._given_model = list(estimators)
    return explainer


def _pairs(splits: Any) -> list[tuple[Any, Any]]:
    if isinstance(splits, Mapping) and {"train", "test"} <= set(splits):
        return list(zip(splits["train"], splits["test"], strict=True))
    pairs = list(splits) if isinstance(splits, Iterable) else [splits]
    if not all(pd.api.types.is_list_like(pair) and len(pair) == 2 for pair in pairs):
        raise TypeError(
            "splits must be the rows that each model was fitted and tested on: "
            'cross_validate(..., return_indices=True)["indices"], or a list of (train, test).'
        )
    return [tuple(pair) for pair in pairs]


def _held_out_by(pairs: Sequence[tuple[Any, Any]], n_rows: int) -> Ints:
    """Return the fold that holds each row out, or -1."""
    folds = np.full(n_rows, -1)
    for number, pair in enumerate(pairs):
        train, test = (_positions(side, n_rows) for side in pair)
        if np.isin(test, train).any():
            raise ValueError(f"Split {number} tests on rows that it also trains on.")
        if (folds[test] >= 0).any():
            raise ValueError(
                f"Split {number} holds out rows that an earlier one does too, and they would count "
                "as new evidence. Of a repeated cross-validation, pass one repeat."
            )
        folds[test] = number
    if (folds < 0).all():
        raise ValueError("splits holds out no rows.")
    return folds


def _positions(given: Any, n_rows: int) -> Ints:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    is_whole = rows.ndim == 1 and (rows.dtype.kind in "iu" or not len(rows))
    if not is_whole or ((rows < 0) | (rows >= n_rows)).any():
        raise ValueError(
            f"A split must hold row positions from 0 to {n_rows - 1:,}, and not index labels. "
            "Pass the same data that was split."
        )
    return rows.astype(np.intp)


def _like(first: BoundModel, other: BoundModel) -> BoundModel:
    """Return a fold's model, if it takes and gives what the first does."""
    described: list[dict[str, list[Any]]] = [
        {
            "columns": list(model.dataset.inputs),
            "outputs": list(model.predictor.target.names),
            "quantity": [model.predictor.quantity],
        }
        for model in (first, other)
    ]
    for what, names in described[0].items():
        if names != described[1][what]:
            raise ValueError(
                f"The folds' models differ in their {what}: {listing(names)} against "
                f"{listing(described[1][what])}. Select columns inside a pipeline, and stratify "
                "the folds so that each has every class."
            )
    return other
