"""From raw columns to a fit's design matrix: for arrays, formulas and smooth terms."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Context, Floats, UnreadableModel

from ..codebook import Codebook
from ..formula_code import columns_in, formulaic_factors, label_columns
from ..formulaic_design import FactorColumns
from .covariates import CovariateFinder, covariate_matrix
from .detached import Portable
from .training import formula_spec, plain_columns, training_frame, unboxed


class Design:
    """How raw columns become the design matrix. The base class has no columns.

    Attributes
    ----------
    columns : list
        The raw columns.
    level_columns : list
        Those that the model uses only as categories.
    """

    def __init__(self) -> None:
        self.columns: list[Hashable] = []
        self.level_columns: list[Hashable] = []
        self._products: list[tuple[int, ...]] = []

    def sources(self) -> list[Hashable | None]:
        """Return the raw column behind each encoded one."""
        return list(self.columns)

    def products(self) -> list[tuple[int, ...]]:
        """Return the encoded columns whose product is each column of the design matrix."""
        return self._products

    def encode(self, frame: pd.DataFrame) -> Floats:
        """Return the encoded columns."""
        return Codebook().encode(frame[self.columns])

    def matrix(self, frame: pd.DataFrame) -> Floats:
        """Return the design matrix."""
        return multiply_out(self.encode(frame), self._products)

    def arguments(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Return what the user would pass to the fit's own ``predict`` for these rows."""
        return {}


def multiply_out(encoded: Floats, factors: Sequence[tuple[int, ...]]) -> Floats:
    """Return the product of each group of encoded columns."""
    matrix = np.ones((len(encoded), len(factors)), order="F")
    for term, columns in enumerate(factors):
        for column in columns:
            matrix[:, term] *= encoded[:, column]
    return matrix


class ArrayDesign(Design):
    """A fit on an array or frame, perhaps with a constant that the data lacks.

    ``reserved`` are columns of the data that the fit uses in another way.
    """

    def __init__(
        self, data: Any, width: int, context: Context, reserved: Sequence[Hashable]
    ) -> None:
        super().__init__()
        if data.exog is None:
            self._constant = [] if data.const_idx is None else [int(data.const_idx)]
            names = list(data._cache.get("xnames") or [])
            names = names if set(names) - {"const"} <= set(context.data) else []
        else:
            exog = np.asarray(data.exog).reshape(-1, width)
            self._constant = np.flatnonzero((exog == 1).all(axis=0))[:1].tolist()
            is_named = isinstance(data.orig_exog, pd.DataFrame | pd.Series)
            names = list(pd.DataFrame(data.orig_exog).columns) if is_named else []
        varying = [position for position in range(width) if position not in self._constant]
        if not (len(names) == width and context.container.has_names):
            if reserved and len(context.columns_by_position()) != len(varying):
                context = replace(context, data=context.data.drop(columns=list(reserved)))
            names = context.columns_by_position()
        has_constant = len(names) == width and all(
            (context.data.get(names[at], pd.Series()) == 1).all() for at in self._constant
        )
        if has_constant or not varying:
            self.columns = [names[position] for position in varying]
        else:
            self.columns = context.columns_by_position(len(varying))
        self._products = [
            () if at in self._constant else (varying.index(at),) for at in range(width)
        ]

    def arguments(self, rows: pd.DataFrame) -> dict[str, Any]:
        return {"exog": np.insert(np.asarray(rows[self.columns], float), self._constant, 1, axis=1)}


class _FormulaDesign(Design):
    def __init__(self, model: Any, context: Context, is_factor: dict[str, bool]) -> None:
        super().__init__()
        self._known = list(training_frame(model)) or list(context.data)
        used = {name for code in is_factor for name in columns_in(code, self._known)}
        self.columns = [name for name in self._known if name in used]
        self.level_columns = label_columns(is_factor, self.columns)

    def arguments(self, rows: pd.DataFrame) -> dict[str, Any]:
        return {"exog": rows}


class FormulaicDesign(_FormulaDesign):
    """A formula that formulaic built, whichever engine statsmodels is now set to."""

    def __init__(self, model: Any, context: Context) -> None:
        self._spec = formula_spec(model)
        super().__init__(model, context, formulaic_factors(self._spec))
        self._example = context.rows_for(self.columns)

    @cached_property
    def _factor_columns(self) -> FactorColumns:
        return FactorColumns(self._spec, self.columns, _materialize, self._example)

    def sources(self) -> list[Hashable | None]:
        return self._factor_columns.sources

    def products(self) -> list[tuple[int, ...]]:
        return self._factor_columns.products

    def encode(self, frame: pd.DataFrame) -> Floats:
        return self._factor_columns.encode(frame[self.columns])

    def matrix(self, frame: pd.DataFrame) -> Floats:
        rows = frame[self.columns].reset_index(drop=True)
        built = _materialize(self._spec, rows)
        return np.asarray(pd.DataFrame(built).reindex(rows.index), dtype=float)


def _materialize(spec: Any, rows: pd.DataFrame) -> Any:
    with np.errstate(all="ignore"):
        return spec.get_model_matrix(plain_columns(rows), output="pandas", na_action="drop")


class PatsyDesign(_FormulaDesign):
    """A patsy formula, whose design columns are products of its factors' columns."""

    def __init__(self, model: Any, context: Context) -> None:
        spec = formula_spec(model)
        self._spec, infos = Portable(spec), spec.factor_infos.items()
        super().__init__(model, context, {f.code: info.type == "categorical" for f, info in infos})
        self._raw_columns: list[list[Hashable]] = []
        for coding in spec.term_codings.values():
            for subterm in coding:
                ranges = []
                for factor, info, contrast in _parts(spec, subterm):
                    width = info.num_columns if contrast is None else contrast.shape[1]
                    ranges.append(range(len(self._raw_columns), len(self._raw_columns) + width))
                    self._raw_columns += [columns_in(factor.code, self._known)] * width
                # patsy lets the first factor's columns vary fastest.
                self._products += [columns[::-1] for columns in product(*ranges[::-1])]

    def sources(self) -> list[Hashable | None]:
        for names in self._raw_columns:
            if len(names) > 1:
                raise UnreadableModel(f"one factor of the formula combines {names}")
        return [next(iter(names), None) for names in self._raw_columns]

    def encode(self, frame: pd.DataFrame) -> Floats:
        spec, rows = self._spec.value, plain_columns(frame[self.columns])
        values = {
            factor: _evaluate(factor, info, rows) for factor, info in spec.factor_infos.items()
        }
        blocks = [np.empty((len(frame), 0))]
        for coding in spec.term_codings.values():
            for subterm in coding:
                for factor, _, contrast in _parts(spec, subterm):
                    if contrast is None:
                        blocks.append(values[factor])
                    else:
                        with_missing = np.vstack([contrast, np.full(contrast.shape[1], np.nan)])
                        blocks.append(with_missing[values[factor]])
        return np.hstack(blocks)


def _parts(spec: Any, subterm: Any) -> Iterator[tuple[Any, Any, Floats | None]]:
    for factor in subterm.factors:
        contrast = subterm.contrast_matrices.get(factor)
        yield factor, spec.factor_infos[factor], None if contrast is None else contrast.matrix


def _evaluate(factor: Any, info: Any, rows: pd.DataFrame) -> Any:
    """Return a factor's numeric columns, or its level codes with -1 for a missing value."""
    try:
        with np.errstate(all="ignore"):
            values = rows[factor.code] if factor.code in rows else factor.eval(info.state, rows)
    except Exception as error:
        cause = error.__cause__ or error
        raise ValueError(f"The formula's {factor.code} fails: {cause}") from error
    if len(unboxed(values)) != len(rows):
        raise ValueError(
            f"The formula's {factor.code} reads a variable from outside the data. Make that a "
            "column of data, and fit again."
        )
    if info.type == "numerical":
        return np.asarray(values, dtype=float).reshape(len(rows), -1)
    labels = pd.Series(unboxed(values))
    codes = Codebook({0: info.categories}).codes(0, labels)
    unknown = labels[np.isnan(codes) & labels.notna()]
    if len(unknown):
        raise ValueError(f"The formula was not fitted on {factor.code}={unknown.iloc[0]!r}.")
    return np.nan_to_num(codes, nan=-1).astype(int)


class SmoothDesign(Design):
    """A generalized additive model: its linear part, then each smooth term's basis."""

    def __init__(self, model: Any, context: Context) -> None:
        super().__init__()
        self._smoothers, finder = model.smoother.smoothers, CovariateFinder(model, context)
        self._inputs = [
            finder.find(str(name), np.asarray(x, float), "smooth term", in_design=False)
            for name, x in zip(model.smoother.variable_names, model.smoother.x.T, strict=True)
        ]
        self._smoothed = [covariate.columns[0] for covariate in self._inputs]
        self._linear, width = Design(), model.k_exog_linear
        if width:
            self._linear = _plain_design(model, model.data_linear, width, context, self._smoothed)
        self.columns = list(dict.fromkeys([*self._linear.columns, *self._smoothed]))
        self.level_columns = [x for x in self._linear.level_columns if x not in self._smoothed]

    def products(self) -> list[tuple[int, ...]]:
        bases = range(len(self._linear.sources()), len(self.sources()))
        return [*self._linear.products(), *((at,) for at in bases)]

    def sources(self) -> list[Hashable | None]:
        widths = [smoother.dim_basis for smoother in self._smoothers]
        return [*self._linear.sources(), *pd.Index(self._smoothed).repeat(widths)]

    def _bases(self, frame: pd.DataFrame) -> list[Floats]:
        inputs, bases = covariate_matrix(self._inputs, frame, None).T, []
        for name, smoother, x in zip(self._smoothed, self._smoothers, inputs, strict=True):
            try:
                basis = smoother.transform(np.where(np.isnan(x), smoother.x[0], x))
            except NotImplementedError as error:
                raise ValueError(f"The smooth term of {name!r} fails: {error}") from error
            bases.append(np.where(np.isnan(x)[:, None], np.nan, basis))
        return bases

    def encode(self, frame: pd.DataFrame) -> Floats:
        return np.hstack([self._linear.encode(frame), *self._bases(frame)])

    def matrix(self, frame: pd.DataFrame) -> Floats:
        return np.hstack([self._linear.matrix(frame), *self._bases(frame)])

    def arguments(self, rows: pd.DataFrame) -> dict[str, Any]:
        return self._linear.arguments(rows) | {"exog_smooth": rows[self._smoothed]}


def _plain_design(
    model: Any, data: Any, width: int, context: Context, reserved: Sequence[Hashable]
) -> Design:
    spec = formula_spec(model)
    if spec is None:
        return ArrayDesign(data, width, context, reserved)
    return (PatsyDesign if hasattr(spec, "factor_infos") else FormulaicDesign)(model, context)


def design_for(model: Any, width: int, context: Context, reserved: Sequence[Hashable]) -> Design:
    """Choose the design by how the model was built; its matrix has ``width`` columns."""
    if hasattr(model, "smoother"):
        return SmoothDesign(model, context)
    return _plain_design(model, model.data, width, context, reserved)
