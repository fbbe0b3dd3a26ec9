"""Multiplying out the steps that combine columns by sums and products, before a linear model.

Such steps leave the model a polynomial in the columns that reach them.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import (
    compose,
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    feature_selection,
    frozen,
    pipeline,
    preprocessing,
    random_projection,
)
from sklearn.utils import _safe_indexing

from explainers.model import Encoding, Floats, LinearTerms, UnreadableModel

from ..codebook import Codebook
from .parts import chained
from .sources import blocks_of, trace, unknown_steps, untraced

SCALERS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
_PROJECTIONS = (
    cross_decomposition.PLSRegression,
    decomposition.FactorAnalysis,
    decomposition.FastICA,
    decomposition.IncrementalPCA,
    decomposition.PCA,
    decomposition.TruncatedSVD,
    discriminant_analysis.LinearDiscriminantAnalysis,
    random_projection.GaussianRandomProjection,
    random_projection.SparseRandomProjection,
)
_COMBINING = (preprocessing.PolynomialFeatures, *_PROJECTIONS)
#: The most products of two terms that are worked out for one step.
_MAX_PRODUCTS = 300_000

_Term = tuple[int, ...]


def affine_map(transform: Callable[[Floats], Any], count: int) -> tuple[Floats, Floats]:
    """Return the matrix and the shift of a function that is known to be affine."""
    # Beside so large a step, the shift costs the slopes no digits.
    far = 2.0**100
    images = Codebook().encode(transform(np.vstack([np.zeros(count), far * np.eye(count)])))
    return (images[1:] - images[0]) / far, images[0]


class Polynomials(NamedTuple):
    """Some steps' output columns, as polynomials in encoded columns.

    Attributes
    ----------
    sources : list
        The input column behind each encoded one; None for each, if some step is unknown.
    encode : callable
        Turns the steps' input into the encoded columns.
    terms : list of tuple
        The encoded columns whose product is each term.
    weights : sparse array of shape (n_terms, n_output_columns)
    """

    sources: list[Any]
    encode: Callable[[Any], Floats]
    terms: list[_Term]
    weights: Any

    def times(self, model: LinearTerms) -> LinearTerms:
        """Put these polynomials into a linear model of the output columns."""
        coefficients = self.weights[:, [column for (column,) in model.factors]] @ model.coefficients
        is_constant = np.array([not term for term in self.terms])
        intercept = model.intercept + coefficients[is_constant].sum(axis=0)
        return LinearTerms(intercept, coefficients[~is_constant], [t for t in self.terms if t])


def multiply_out(
    steps: Sequence[Any],
    columns: Sequence[Hashable],
    convert: Callable[[pd.DataFrame], Any],
    example: pd.DataFrame,
    model: LinearTerms,
) -> tuple[Encoding, LinearTerms] | None:
    """Read steps and a linear model as one polynomial, or give None if no step calls for that.

    The steps take ``columns``, from a frame such as ``example`` that has been through ``convert``.
    """
    unknown = [inner for step in steps for inner in unknown_steps(step)]
    others = [step for step in unknown if type(step) not in _COMBINING]
    if len(others) == len(unknown):
        return None
    try:
        whole = _expand(steps, list(columns), convert(example.copy()))
    except UnreadableModel:
        raise
    except Exception as error:
        raise UnreadableModel(f"multiplying out the pipeline raised {error!r}") from error
    encode = partial(chained, convert, whole.encode)
    return Encoding(untraced(others) or whole.sources, encode), whole.times(model)


def _combines(step: Any) -> bool:
    return any(type(inner) in _COMBINING for inner in unknown_steps(step))


def _expand(steps: Sequence[Any], sources: list[Any], rows: Any) -> Polynomials:
    """Multiply out the steps from the first that combines columns; ``rows`` is a sample input."""
    steps = [inner for step in steps for inner in _flattened(step)]
    first = next((i for i, step in enumerate(steps) if _combines(step)), len(steps))
    before, after = partial(_apply, steps[:first]), steps[first:]
    rows = before(rows)
    is_known = None not in sources and not any(map(unknown_steps, steps[:first]))
    sources = trace(steps[:first], sources) if is_known else [None] * np.shape(rows)[1]
    if after and type(after[0]) in (compose.ColumnTransformer, pipeline.FeatureUnion):
        whole = _side_by_side(after.pop(0), sources, rows)
    else:
        whole = _uncombined(sources, _as_floats)
    for step in after:
        whole = _through(step, whole)
    return whole._replace(encode=partial(chained, before, whole.encode))


def _flattened(step: Any) -> list[Any]:
    if type(step) is frozen.FrozenEstimator:
        return _flattened(step.estimator)
    if type(step) is pipeline.Pipeline:
        return [inner for _, each in step.steps for inner in _flattened(each)]
    return [] if step is None or isinstance(step, str) else [step]


def _apply(steps: Sequence[Any], rows: Any) -> Any:
    for step in steps:
        rows = step.transform(rows)
    return rows


def _as_floats(rows: Any) -> Floats:
    return Codebook().encode(rows)


def _uncombined(sources: list[Any], encode: Callable[[Any], Floats]) -> Polynomials:
    """Describe output columns that are the encoded columns themselves."""
    terms: list[_Term] = [(column,) for column in range(len(sources))]
    return Polynomials(sources, encode, terms, sparse.eye_array(len(terms), format="csc"))


def _side_by_side(step: Any, sources: list[Any], rows: Any) -> Polynomials:
    if step.transformer_weights:
        raise UnreadableModel(f"the weights of the step {type(step).__name__} are not read")
    if type(step) is pipeline.FeatureUnion:
        parts = [(part, None) for _, part in step.transformer_list if part != "drop"]
    else:
        parts = [(part, positions) for part, positions, _ in blocks_of(step)]  # type: ignore[misc]
    blocks: list[Polynomials] = []
    encoders, terms = [], []
    for part, positions in parts:
        select = partial(_columns, step, positions)
        own = sources if positions is None else [sources[at] for at in positions]
        shift = sum(len(block.sources) for block in blocks)
        blocks.append(block := _block(part, own, select(rows), positions))
        encoders.append(partial(chained, select, block.encode))
        terms += [tuple(shift + column for column in term) for term in block.terms]
    weights = sparse.block_diag([block.weights for block in blocks], format="csc")
    sources = [source for block in blocks for source in block.sources]
    return Polynomials(sources, partial(_encode_each, encoders), terms, sparse.csc_array(weights))


def _block(part: Any, sources: list[Any], rows: Any, positions: Any) -> Polynomials:
    if positions is None or len(positions) > 1:
        return _expand([part], sources, rows)
    # Whatever a step makes of one column depends on that alone.
    encode = partial(chained, partial(_apply, _flattened(part)), _as_floats)
    return _uncombined(sources * encode(rows).shape[1], encode)


def _columns(step: Any, positions: list[int] | None, rows: Any) -> Any:
    if positions is None:
        return rows
    if hasattr(rows, "columns") and hasattr(step, "feature_names_in_"):
        # The rows may lack the columns that the step drops.
        return _safe_indexing(rows, list(step.feature_names_in_[positions]), axis=1)
    return _safe_indexing(rows, positions, axis=1)


def _encode_each(encoders: Sequence[Callable[[Any], Floats]], rows: Any) -> Floats:
    return np.hstack([encode(rows) for encode in encoders])


def _through(step: Any, given: Polynomials) -> Polynomials:
    kind = type(step)
    if kind is preprocessing.PolynomialFeatures:
        return _powers(given, step.powers_)
    if isinstance(step, feature_selection.SelectorMixin):
        return given._replace(weights=given.weights[:, step.get_support(indices=True)])
    if kind not in (*SCALERS, *_PROJECTIONS) or getattr(step, "clip", False):
        raise UnreadableModel(
            f"the step {kind.__name__} is not linear in columns that were combined"
        )

    def transform(matrix: Floats) -> Any:
        names = getattr(step, "feature_names_in_", None)
        return step.transform(matrix if names is None else pd.DataFrame(matrix, columns=names))

    if given.weights.shape[1] ** 2 > 20 * _MAX_PRODUCTS:
        raise UnreadableModel(f"the step {kind.__name__} takes too many columns")
    matrix, shift = affine_map(transform, given.weights.shape[1])
    weights = sparse.vstack([given.weights @ sparse.csc_array(matrix), sparse.csc_array([shift])])
    return given._replace(terms=[*given.terms, ()], weights=sparse.csc_array(weights))


def _powers(given: Polynomials, powers: Any) -> Polynomials:
    by_input: list[list[tuple[_Term, float]]] = [[] for _ in range(given.weights.shape[1])]
    cells = given.weights.tocoo()
    for term, column, weight in zip(cells.row, cells.col, cells.data.tolist(), strict=True):
        by_input[column].append((given.terms[term], weight))
    sizes = np.maximum(1.0, list(map(len, by_input)))
    if np.exp(powers @ np.log(sizes)).sum() > _MAX_PRODUCTS:
        raise UnreadableModel("the model has too many terms of high order")
    places: dict[_Term, int] = {}
    weights: list[float] = []
    rows, columns = [], []
    for output, exponents in enumerate(powers):
        product = {(): 1.0}
        for column in np.arange(len(exponents)).repeat(exponents):
            product = _product(product, by_input[column])
        rows += [places.setdefault(term, len(places)) for term in product]
        columns += [output] * len(product)
        weights += product.values()
    matrix = sparse.csc_array((weights, (rows, columns)), shape=(len(places), len(powers)))
    return given._replace(terms=list(places), weights=matrix)


def _product(first: dict[Any, float], second: list[tuple[_Term, float]]) -> dict[Any, float]:
    product: dict[_Term, float] = defaultdict(float)
    for term, weight in first.items():
        for other, factor in second:
            product[tuple(sorted(term + other))] += weight * factor
    return product
