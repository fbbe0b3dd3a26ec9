"""Reading a fit's formula and training rows, and evaluating formula code as the fit did."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import warnings_ignored, with_plain_numbers

from ..formula_code import columns_in, label_columns, with_quotes
from .detached import Portable


def formula_spec(model: Any) -> Any:
    """Return the formula engine's description of the design, which 0.15 renamed; or None."""
    specs = (
        *(getattr(model.data, name, None) for name in ("model_spec", "design_info")),
        *(getattr(model, f"{name}_linear", None) for name in ("model_spec", "design_info")),
    )
    return next((spec for spec in specs if spec is not None), None)


def training_frame(model: Any) -> pd.DataFrame:
    """Return the table that a formula was given; without a formula, an empty one."""
    frame = getattr(model.data, "frame", None)
    return frame.to_pandas() if hasattr(frame, "to_pandas") else pd.DataFrame(frame)  # type: ignore[union-attr]


def fitted_rows(model: Any) -> pd.DataFrame:
    """Return the raw columns of just the rows that were fitted, or an empty table."""
    frame, dropped = training_frame(model), getattr(model.data, "missing_row_idx", [])
    if model.endog is not None and len(frame) != len(model.endog):
        frame = frame[~np.isin(np.arange(len(frame)), dropped)]
    return frame if model.endog is not None and len(frame) == len(model.endog) else pd.DataFrame()


def plain_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Use numpy dtypes: patsy refuses nullable ones, and levels in another order than at fit."""
    columns = {}
    for name, values in with_plain_numbers(frame).items():
        if not isinstance(values.dtype, np.dtype) and values.dtype.kind != "M":
            if values.hasnans:
                is_number = values.dtype.kind in "iuf"
                array = values.to_numpy(dtype=float if is_number else object, na_value=np.nan)
            else:
                array = np.asarray(values)
            values = pd.Series(array, index=frame.index, dtype=array.dtype)
        columns[name] = values
    return pd.DataFrame(columns, index=frame.index)


def unboxed(values: Any) -> Any:
    """Take the values out of what patsy's ``C()`` returns."""
    return values.data if hasattr(values, "contrast") else values


class Expression:
    """Code from a part of a formula that statsmodels keeps only the text of.

    Its names are looked up as on the formula's right side and else in numpy, so the caller must
    check the result against the values that were fitted. Bad code raises a ValueError.

    Attributes
    ----------
    columns : list
        The raw columns that it reads.
    label_columns : list
        Those whose values are its levels, if it is categorical.
    """

    def __init__(self, code: str, model: Any, known: list[Hashable]) -> None:
        import patsy

        self._code, self._factor = code, None
        try:
            self.columns = columns_in(code, known)
            self.label_columns = label_columns({code: True}, known)
            if code not in known:
                terms = [patsy.Term([patsy.EvalFactor(with_quotes(code))])]
                rows = plain_columns(training_frame(model)[self.columns])
                with warnings_ignored():
                    (design,) = patsy.design_matrix_builders(
                        [terms], lambda: iter([rows]), patsy.EvalEnvironment(_namespaces(model))
                    )
                self._factor = Portable(next(iter(design.factor_infos.values())))
        except (patsy.PatsyError, SyntaxError, KeyError) as error:
            raise ValueError(f"Cannot evaluate {code}: {error}") from error

    def __call__(self, frame: pd.DataFrame) -> Any:
        """Return the values, with a column for each if there are several."""
        rows = plain_columns(frame[self.columns])
        if self._factor is None:
            return rows[self._code].to_numpy()
        info = self._factor.value
        with np.errstate(all="ignore"):
            return np.asarray(unboxed(info.factor.eval(info.state, rows)))


def _namespaces(model: Any) -> list[Any]:
    infos = getattr(formula_spec(model), "factor_infos", {}).values()
    captured = [info.state["eval_env"].namespace for info in infos if "eval_env" in info.state]
    functions = {name: value for name, value in vars(np).items() if isinstance(value, np.ufunc)}
    is_checkable = model.endog is not None
    return [*captured, {"np": np, "numpy": np, "pd": pd}, functions if is_checkable else {}]
