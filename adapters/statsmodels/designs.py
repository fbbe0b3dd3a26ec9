"""From raw columns to a fit's design matrix, for array fits and for formulas."""

import ast
import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Context, Floats, UnreadableModel

from ..codebook import Codebook


class Design:
    """A fit on an array or frame, perhaps with a constant that the data lacks.

    Attributes
    ----------
    columns : list
        The raw columns.
    factors : list of tuple
        The encoded columns whose product is each column of the design matrix.
    """

    def __init__(self, fit: Any, context: Context) -> None:
        exog = np.asarray(fit.model.exog)
        constant = np.flatnonzero((exog == 1).all(axis=0))[:1].tolist()
        varying = [position for position in range(exog.shape[1]) if position not in constant]
        given = fit.model.data.orig_exog
        if isinstance(given, pd.DataFrame | pd.Series) and context.container.kind != "numpy":
            names = list(pd.DataFrame(given).columns)
        else:
            names = context.columns_by_position()
        self.columns: list[Hashable]
        has_all = len(names) == exog.shape[1]
        if has_all and all(
            (context.data.get(names[at], pd.Series()) == 1).all() for at in constant
        ):
            self.columns = [names[position] for position in varying]
        else:
            self.columns = context.columns_by_position(len(varying))
        self.factors: list[tuple[int, ...]] = [
            () if position in constant else (varying.index(position),)
            for position in range(exog.shape[1])
        ]

    def level_columns(self) -> list[Hashable]:
        """Return the raw columns that enter only as factors."""
        return []

    def sources(self) -> list[Hashable | None]:
        """Return the raw column behind each encoded one."""
        return list(self.columns)

    def encode(self, frame: pd.DataFrame) -> Floats:
        """Return the encoded columns."""
        return Codebook().encode(frame[self.columns])

    def matrix(self, frame: pd.DataFrame) -> Floats:
        """Return the design matrix."""
        return multiply_out(self.encode(frame), self.factors)

    def own_matrix(self, frame: pd.DataFrame) -> Floats:
        """Return the design matrix as statsmodels itself builds it."""
        return self.matrix(frame)


def multiply_out(encoded: Floats, factors: Sequence[tuple[int, ...]]) -> Floats:
    """Return the product of each group of encoded columns."""
    matrix = np.ones((len(encoded), len(factors)), order="F")
    for term, columns in enumerate(factors):
        for column in columns:
            matrix[:, term] *= encoded[:, column]
    return matrix


def formula_spec(fit: Any) -> Any:
    """Return the formula engine's description of the design, which 0.15 renamed; or None."""
    data = fit.model.data
    return getattr(data, "model_spec", None) or getattr(data, "design_info", None)


class FormulaDesign(Design):
    """A fit from a formula, of any engine. It keeps no spec, since patsy's cannot be pickled."""

    def __init__(self, fit: Any, context: Context) -> None:
        self._fit = fit
        training = getattr(fit.model.data, "frame", None)
        self._known = list(context.data if training is None else training)
        codes = [_code(factor) for term in formula_spec(fit).terms for factor in term.factors]
        used = {name for code in codes for name in self._names_in(code)}
        self.columns = [name for name in self._known if name in used]

    def _names_in(self, code: str) -> set[str]:
        """Find the raw columns that a factor's Python code reads."""
        if code in self._known:
            return {code}
        nodes = list(ast.walk(ast.parse(re.sub(r"`([^`]*)`", r"Q('\1')", code))))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        called = {id(call.func) for call in calls}
        names = {node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in called}
        quoted = [call.args[0] for call in calls if getattr(call.func, "id", "") == "Q"]
        return (names | {ast.literal_eval(name) for name in quoted}) & set(self._known)

    def sources(self) -> list[Hashable | None]:
        raise UnreadableModel("only formulas that patsy built are read")

    def matrix(self, frame: pd.DataFrame) -> Floats:
        return self.own_matrix(frame)

    def own_matrix(self, frame: pd.DataFrame) -> Floats:
        rows = plain_columns(frame[self.columns])
        try:
            return np.asarray(self._fit._transform_predict_exog(rows)[0], dtype=float)
        except Exception as error:
            # statsmodels words every failure as "use a DataFrame"; the cause says what it was.
            raise ValueError(
                f"The formula cannot be evaluated: {error.__cause__ or error}"
            ) from error


class PatsyDesign(FormulaDesign):
    """A patsy formula, whose design columns are products of its factors' columns."""

    def __init__(self, fit: Any, context: Context) -> None:
        super().__init__(fit, context)
        self.factors = []
        self._reads: list[set[str]] = []
        for coding in formula_spec(fit).term_codings.values():
            for subterm in coding:
                ranges = []
                for factor, info, contrast in _parts(formula_spec(fit), subterm):
                    width = info.num_columns if contrast is None else contrast.shape[1]
                    ranges.append(range(len(self._reads), len(self._reads) + width))
                    self._reads += [self._names_in(factor.code)] * width
                # patsy lets the first factor's columns vary fastest.
                self.factors += [columns[::-1] for columns in product(*ranges[::-1])]

    def level_columns(self) -> list[Hashable]:
        codes = [factor.code for factor in formula_spec(self._fit).factor_infos]
        return [
            name
            for name in self.columns
            if all(
                re.fullmatch(rf"C\({re.escape(str(name))}(,.*)?\)", code)
                for code in codes
                if name in self._names_in(code)
            )
        ]

    def sources(self) -> list[Hashable | None]:
        for names in self._reads:
            if len(names) > 1:
                raise UnreadableModel(f"one factor of the formula combines {sorted(names)}")
        return [min(names, default=None) for names in self._reads]

    def encode(self, frame: pd.DataFrame) -> Floats:
        spec, rows = formula_spec(self._fit), plain_columns(frame[self.columns])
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
                        with_gap = np.vstack([contrast, np.full(contrast.shape[1], np.nan)])
                        blocks.append(with_gap[values[factor]])
        return np.hstack(blocks)

    def matrix(self, frame: pd.DataFrame) -> Floats:
        return multiply_out(self.encode(frame), self.factors)


def _code(factor: Any) -> str:
    return str(factor.code if hasattr(factor, "code") else factor.expr)


def _parts(spec: Any, subterm: Any) -> Iterator[tuple[Any, Any, Floats | None]]:
    for factor in subterm.factors:
        contrast = subterm.contrast_matrices.get(factor)
        yield factor, spec.factor_infos[factor], None if contrast is None else contrast.matrix


def _evaluate(factor: Any, info: Any, rows: pd.DataFrame) -> Any:
    """Return a factor's numeric columns, or its level codes with -1 for a gap."""
    values = rows[factor.code] if factor.code in rows else factor.eval(info.state, rows)
    if info.type == "numerical":
        return np.asarray(values, dtype=float).reshape(len(rows), -1)
    # C(x) boxes its argument.
    labels = pd.Series(values.data if hasattr(values, "contrast") else values)
    codes = Codebook({0: info.categories}).codes(0, labels)
    unknown = labels[np.isnan(codes) & labels.notna()]
    if len(unknown):
        raise ValueError(f"The formula was not fitted on {factor.code}={unknown.iloc[0]!r}.")
    return np.nan_to_num(codes, nan=-1).astype(int)


def plain_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Use numpy dtypes: patsy refuses nullable ones, and levels in another order than at fit."""
    columns = {}
    for name, values in frame.items():
        if not isinstance(values.dtype, np.dtype) and values.dtype.kind != "M":
            if values.hasnans:
                is_number = values.dtype.kind in "iuf"
                array = values.to_numpy(dtype=float if is_number else object, na_value=np.nan)
            else:
                array = np.asarray(values)
            values = pd.Series(array, index=frame.index, dtype=array.dtype)
        columns[name] = values
    return pd.DataFrame(columns)


def design_for(fit: Any, context: Context) -> Design:
    """Choose the design by how the fit was made."""
    spec = formula_spec(fit)
    if spec is None:
        return Design(fit, context)
    return (PatsyDesign if hasattr(spec, "factor_infos") else FormulaDesign)(fit, context)
