"""Columns that a fit uses beside its design: for random effects, inflation and smooth terms."""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Context, Floats, holds_numbers

from .training import Expression, fitted_rows, training_frame


def label_text(label: Any) -> str:
    """Write a level so that 2, 2.0 and "2.0" are the same."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(label))


@dataclass(frozen=True)
class Covariate:
    """A column of the design matrix, or a product of expressions; with neither, a constant.

    Attributes
    ----------
    parts : sequence of (Expression, str or None)
        Each expression, with the level that it indicates or the number of the column to use.
    """

    design_column: int | None = None
    parts: Sequence[tuple[Expression, str | None]] = ()

    @property
    def columns(self) -> list[Hashable]:
        """The raw columns that the parts read."""
        return list(dict.fromkeys(name for part, _ in self.parts for name in part.columns))


def covariate_matrix(
    covariates: Sequence[Covariate], frame: pd.DataFrame, design: Floats | None
) -> Floats:
    """Return a column for each covariate; without a ``design``, its columns count as 1."""
    matrix = np.ones((len(frame), len(covariates)), order="F")
    values: dict[Expression, Any] = {}
    levels: dict[Expression, tuple[Any, dict[str, int]]] = {}
    for column, covariate in zip(matrix.T, covariates, strict=True):
        if covariate.design_column is not None and design is not None:
            column[:] = design[:, covariate.design_column]
        for part, level in covariate.parts:
            evaluated = values[part] = values[part] if part in values else part(frame)
            if level is None or evaluated.ndim == 2:
                column *= evaluated.reshape(len(frame), -1)[:, int(level or 0)].astype(float)
                continue
            if part not in levels:
                codes, distinct = pd.factorize(evaluated)
                levels[part] = codes, {label_text(label): i for i, label in enumerate(distinct)}
            column *= levels[part][0] == levels[part][1].get(label_text(level), -2)
    return matrix


class CovariateFinder:
    """Works out how to compute a fit's covariates from the data, or raises a ValueError."""

    def __init__(self, model: Any, context: Context) -> None:
        self._model, self._context = model, context
        self._known = list(dict.fromkeys([*training_frame(model), *context.data]))
        self._expressions: dict[str, Expression] = {}

    def _expression(self, code: str) -> Expression:
        if code not in self._expressions:
            self._expressions[code] = Expression(code, self._model, self._known)
        return self._expressions[code]

    def term(self, name: str) -> Covariate:
        """Read the name of a design column, such as ``C(batch)[T.2]:np.log(x)``."""
        if name == "Intercept":
            return Covariate()
        return Covariate(parts=[(self._expression(code), level) for code, level in _split(name)])

    def find(self, name: str, values: Floats, what: str, in_design: bool = True) -> Covariate:
        """Find the covariate that reproduces the training ``values`` of the term ``name``."""
        model, rows = self._model, fitted_rows(self._model)
        if (values == 1).all():
            return Covariate()
        same = (model.exog == values[:, None]).all(axis=0) if model.exog is not None else []
        if in_design and np.any(same):
            return Covariate(design_column=int(np.argmax(same)))
        with suppress(ValueError, KeyError, TypeError):
            term = self.term(name)
            if len(rows) and np.allclose(covariate_matrix([term], rows, None)[:, 0], values):
                return term
        matches = [
            column
            for table in (rows, self._context.all_rows)
            if table is not None and len(table) == len(values)
            for column, cells in table.items()
            if holds_numbers(cells)
            and np.array_equal(cells.to_numpy(float, na_value=np.nan), values)
        ]
        # statsmodels itself names the columns of an array x1, x2, ...
        is_named = name in self._context.data and not re.fullmatch(r"x\d+", name)
        if is_named and (name in matches or not matches):
            matches = [name]
        if len(set(matches)) != 1:
            raise ValueError(
                f"Cannot rebuild the {what} {name!r} from data. Make it a column of data, and fit "
                "with a DataFrame or a formula that names it."
            )
        return Covariate(parts=[(self._expression(matches[0]), None)])


def _split(name: str) -> Iterator[tuple[str, str | None]]:
    """Yield each factor's code and level. Colons and brackets inside a call are ignored."""
    depth, start, opened = 0, 0, None
    for at, character in enumerate(f"{name}:"):
        if character == ":" and not depth:
            level = None if opened is None else name[opened + 1 : at - 1].removeprefix("T.")
            yield name[start : at if opened is None else opened], level
            start, opened = at + 1, None
        elif character == "[" and not depth and opened is None:
            opened = at
        depth += (character in "([") - (character in ")]")
