"""Additive models as sums of terms: glum, pygam and interpret's explainable boosting machines."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import (
    LOG,
    LOGIT,
    SOFTMAX,
    Encoding,
    Floats,
    Function,
    LinearTerms,
    Member,
    Part,
    UnreadableModel,
)

from .codebook import Codebook
from .conventions import predicts_as
from .formulaic_design import FactorColumns
from .tree_readers.tables import read_tables

#: Turns a frame, or what a pipeline passes on, into the model's input.
Convert = Callable[[Any], Any]


def read_additive(model: Any, method: str, rows: pd.DataFrame, convert: Convert) -> Part | None:
    """Read what ``method`` gives, if the model is one of these. ``rows`` has its columns."""
    for package, read in (("glum", _glum), ("pygam", _pygam), ("interpret", _boosted_tables)):
        if predicts_as(model, package) and (package != "interpret" or hasattr(model, "bins_")):
            member, inverse_link = read(model, rows, convert)
            is_margin = inverse_link is None or method == "decision_function"
            return member if is_margin else Function([member], inverse_link, member.width)
    return None


def _member(model: Any, encoding: Encoding, width: int, evaluate: Any, form: Any) -> Member:
    def predict(rows: Any) -> Any:
        return evaluate(encoding.transform(rows))

    return Member(type(model).__name__, width, predict, encoding, evaluate, form)


def _linear(model: Any, encoding: Encoding, intercept: Any, weights: Any, factors: Any) -> Member:
    coefficients = np.asarray(weights, dtype=float)[:, None]
    terms = LinearTerms(np.array([intercept], dtype=float), coefficients, factors)
    return _member(model, encoding, 1, terms.margins, lambda: terms)


def _glum(model: Any, rows: pd.DataFrame, convert: Convert) -> tuple[Member, Any]:
    if hasattr(model, "X_model_spec_"):
        design = FactorColumns(
            model.X_model_spec_, list(rows), lambda spec, x: spec.get_model_matrix(x), rows
        )
        encoding, factors = Encoding(design.sources, design.encode), design.products
    else:
        by_text = {str(name): name for name in rows}
        names = list(map(str, model.term_names_))
        is_by_name = set(names) <= set(by_text) and hasattr(convert(rows), "columns")
        sources = [by_text[name] for name in names] if is_by_name else list(rows)
        encoding = Encoding(sources, lambda given: _glum_matrix(model, convert(given)))
        factors = [(column,) for column in range(len(sources))]
    member, link = (
        _linear(model, encoding, model.intercept_, model.coef_, factors),
        model.link_instance,
    )
    is_identity = type(link).__name__ == "IdentityLink"
    return member, None if is_identity else partial(_cell_by_cell, link.inverse)


def _glum_matrix(model: Any, given: Any) -> Floats:
    if not hasattr(given, "columns"):
        return Codebook().encode(given)
    build = getattr(model, "_convert_from_df", None) or model._convert_from_pandas
    return np.asarray(build(given).toarray(), dtype=float)


def _cell_by_cell(function: Callable[[Floats], Any], margins: Floats) -> Floats:
    return np.reshape(function(margins.flatten()), margins.shape)


def _pygam(model: Any, rows: pd.DataFrame, convert: Convert) -> tuple[Member, Any]:
    """Encode a smooth term as its value, and a tensor as products of its marginal bases."""
    intercept, sources, factors = 0.0, [], []
    blocks: list[Callable[[Floats], Floats]] = []

    def add(feature: int, width: int, block: Callable[[Floats], Floats]) -> range:
        sources.extend([rows.columns[feature]] * width)
        blocks.append(block)
        return range(len(sources) - width, len(sources))

    for number, term in enumerate(model.terms):
        weights = model.coef_[model.terms.get_coef_indices(number)]
        if term.isintercept:
            intercept += weights[0]
            continue
        by, marginals = getattr(term, "by", None), [*term] if term.istensor else [term]
        if term.istensor and any(getattr(each, "by", None) is not None for each in marginals):
            raise UnreadableModel("a marginal of a tensor term has a `by` variable of its own")
        products: list[tuple[int, ...]] = [()]
        for each in marginals[:-1]:
            columns = add(each.feature, each.n_coefs, partial(_basis, each, np.eye(each.n_coefs)))
            products = [(*before, column) for before in products for column in columns]
        last, weights = marginals[-1], weights.reshape(len(products), -1).T
        columns = add(last.feature, len(products), partial(_basis, last, weights))
        times = () if by is None else add(by, 1, partial(np.take, indices=[by], axis=1))
        factors += [(*x, column, *times) for x, column in zip(products, columns, strict=True)]

    def encode(given: Any) -> Floats:
        given = convert(given)
        model.predict_mu(given)  # It refuses missing values, and levels that it has not seen.
        numbers = np.asarray(given, dtype=float)
        return np.hstack([block(numbers) for block in blocks])

    member = _linear(model, Encoding(sources, encode), intercept, np.ones(len(factors)), factors)
    is_identity = type(model.link).__name__ == "IdentityLink"
    return member, None if is_identity else partial(model.link.mu, dist=model.distribution)


def _basis(term: Any, weights: Floats, numbers: Floats) -> Floats:
    if getattr(term, "by", None) is not None:
        # The term multiplies by that column, which is a factor of its own here.
        term = copy.deepcopy(term)
        term.by = None
    return np.asarray(term.build_columns(numbers) @ weights)


_INVERSE_LINKS = {"identity": None, "log": LOG, "logit": LOGIT, "mlogit": SOFTMAX}


def _boosted_tables(model: Any, rows: pd.DataFrame, convert: Convert) -> tuple[Member, Any]:
    """Encode each feature as its bin, at each resolution, and look the terms up in trees."""
    if model.link_ not in _INVERSE_LINKS:
        raise UnreadableModel(f"the link {model.link_!r} is not read")
    intercept = np.atleast_1d(np.asarray(model.intercept_, dtype=float))
    sizes: dict[tuple[int, int], int] = {}
    keys = []
    for features, scores in zip(model.term_features_, model.term_scores_, strict=True):
        # A term of higher order uses coarser bins, where the feature has any.
        keys.append([(min(len(model.bins_[x]), len(features)) - 1, x) for x in features])
        sizes.update(zip(keys[-1], scores.shape, strict=False))
    order = sorted(sizes)
    binners = [
        _binner(model, level, {x: sizes[own, x] for own, x in order if own == level})
        for level in sorted({level for level, _ in order})
    ]
    columns = [[order.index(key) for key in own] for own in keys]
    tables = [
        scores.reshape(*scores.shape[: len(own)], -1)
        for own, scores in zip(keys, model.term_scores_, strict=True)
    ]

    def encode(given: Any) -> Floats:
        given = convert(given)
        return np.hstack([binner.eval_terms(given) for binner in binners])

    encoding = Encoding([rows.columns[feature] for _, feature in order], encode)
    evaluate = partial(_looked_up, tables, columns, intercept)
    form = partial(read_tables, tables, columns, intercept)
    link = _INVERSE_LINKS[model.link_]
    return _member(model, encoding, len(intercept), evaluate, form), link and link.inverse


def _binner(model: Any, level: int, sizes: dict[int, int]) -> Any:
    """Copy the model, with one term for each of some features whose score is the bin's number."""
    binner = copy.copy(model)
    binner.bins_ = [levels[level : level + 1] or levels for levels in model.bins_]
    binner.term_features_ = [(feature,) for feature in sizes]
    binner.term_scores_ = [np.arange(size, dtype=float) for size in sizes.values()]
    binner.intercept_ = 0.0
    return binner


def _looked_up(
    tables: Sequence[Floats], columns: Sequence[list[int]], intercept: Floats, encoded: Floats
) -> Floats:
    # Trees are also checked on their thresholds, which lie halfway between bins.
    bins, margins = np.ceil(encoded.T - 0.5).astype(np.intp), np.tile(intercept, (len(encoded), 1))
    for table, own in zip(tables, columns, strict=True):
        margins += table[tuple(bins[own])]
    return margins
