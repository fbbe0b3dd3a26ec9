"""Reading a formulaic design matrix as products of its factors' columns."""

from collections.abc import Callable, Hashable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Floats, UnreadableModel

from .formula_code import columns_in

#: Builds the model matrix of a ``ModelSpec`` for some rows.
Materialize = Callable[[Any, pd.DataFrame], Any]


class FactorColumns:
    """The columns that a ``ModelSpec`` makes of each factor, before it multiplies them.

    Attributes
    ----------
    sources : list
        The one of the ``known`` columns behind each encoded column.
    products : list of tuple
        The encoded columns whose product is each column of the design matrix.
    """

    def __init__(
        self, spec: Any, known: Sequence[Hashable], materialize: Materialize, rows: pd.DataFrame
    ) -> None:
        self._materialize = materialize
        #: For factors in full, and for those that leave out a level: a spec and its columns.
        self._specs: list[tuple[Any, list[int]]] = []
        self.sources: list[Hashable | None] = []
        #: By a factor's code and whether it leaves out a level, each column's position by name.
        self._places: dict[tuple[str, bool], dict[str, int]] = {}
        try:
            for is_reduced in (False, True):
                self._add_factors(spec, is_reduced, known, rows)
            self.products = [x for term in spec.structure for x in self._products(term)]
        except UnreadableModel:
            raise
        except Exception as error:
            raise UnreadableModel(f"reading the formula raised {error!r}") from error

    def _add_factors(
        self, spec: Any, is_reduced: bool, known: Sequence[Hashable], rows: pd.DataFrame
    ) -> None:
        from formulaic import SimpleFormula
        from formulaic.parser.types import Factor, Term

        used = {
            factor.factor.expr: factor.factor.factor
            for term in spec.structure
            for scoped in term.scoped_terms
            for factor in scoped.factors
            if factor.reduced == is_reduced
        }
        if not used:
            return
        # Beside an intercept, each categorical factor leaves out a level.
        intercept = [Term([Factor("1", eval_method="literal")])] if is_reduced else []
        formula = SimpleFormula([*intercept, *(Term([factor]) for factor in used.values())])
        alone = spec.update(formula=formula, structure=None, ensure_full_rank=is_reduced)
        alone, kept = self._materialize(alone, rows).model_spec, []
        for term, _, names in alone.structure:
            if (code := term.factors[0].expr) not in used:
                continue
            if len(read := columns_in(code, known)) > 1:
                raise UnreadableModel(f"one factor of the formula combines {read}")
            self._places[code, is_reduced] = {x: i for i, x in enumerate(names, len(self.sources))}
            self.sources += [next(iter(read), None)] * len(names)
            kept += alone.term_indices[term]
        self._specs.append((alone, kept))

    def _products(self, term: Any) -> list[tuple[int, ...]]:
        by_name: dict[str, tuple[int, ...]] = {}
        for scoped in term.scoped_terms:
            if scoped.scale != 1:
                raise UnreadableModel("a term of the formula is multiplied by a number")
            if not scoped.factors:
                return [()] * len(term.columns)
            factors = (self._places[x.factor.expr, x.reduced].items() for x in scoped.factors)
            for columns in product(*factors):
                by_name[":".join(name for name, _ in columns)] = tuple(at for _, at in columns)
        return [by_name[name] for name in term.columns]

    def encode(self, frame: pd.DataFrame) -> Floats:
        """Return the encoded columns, with NaN in a row that formulaic drops."""
        blocks, frame = [np.empty((len(frame), 0))], frame.reset_index(drop=True)
        for spec, kept in self._specs:
            built = self._materialize(spec, frame)
            built = built.toarray() if hasattr(built, "toarray") else built.reindex(frame.index)
            blocks.append(np.asarray(built, dtype=float)[:, kept])
        return np.hstack(blocks)
