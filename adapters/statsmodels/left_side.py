"""The left side of a formula, where it is more than one column's name."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Floats, TargetTransform

from ..formula_code import columns_in
from .training import Expression, fitted_rows, training_frame


def response_names(model: Any) -> list[str]:
    """Return the name of each column of the response; none after ``remove_data()``."""
    try:
        names = model.endog_names
    except AttributeError:
        return []
    return list(names) if isinstance(names, list) else [names]


def target_transform(model: Any, name: str) -> TargetTransform | None:
    """Rebuild a transformed response, or the rate of ``successes + failures``."""
    codes, known = response_names(model), list(training_frame(model))
    if not known or not codes or (len(codes) == 1 and codes[0] in known):
        return None
    columns = list(dict.fromkeys(column for code in codes for column in columns_in(code, known)))
    try:
        apply = partial(_response, [Expression(code, model, known) for code in codes])
    except ValueError:
        return TargetTransform(name, columns, None)
    rows = training_frame(model) if model.endog is None else fitted_rows(model)
    response = apply(rows) if len(rows) else np.empty(0)
    is_reproduced = len(rows) > 0 and (model.endog is None or _same(response, model.endog))
    # Code such as y / y.max() gives a row a value that depends on the other rows.
    ranked = np.argsort(response)[: np.isfinite(response).sum()]
    is_reproduced = is_reproduced and all(
        _same(apply(rows.iloc[batch]), response[batch]) for batch in (ranked[:2], ranked[-2:])
    )
    return TargetTransform(name, columns, apply if is_reproduced else None)


def _same(rebuilt: Floats, expected: Floats) -> bool:
    return bool(np.allclose(rebuilt, expected, rtol=1e-9, equal_nan=True))


def _response(parts: list[Expression], frame: pd.DataFrame) -> Floats:
    first, *others = (np.asarray(part(frame), dtype=float).ravel() for part in parts)
    with np.errstate(invalid="ignore"):
        return first / (first + others[0]) if others else first
