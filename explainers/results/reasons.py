"""The few contributions that push each prediction most in one direction."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, objects
from explainers.stats.uncertainty import half_width

_CASE = ["label", "type", "output", "observation"]
#: Below this share of the prediction, a contribution is rounding error.
_ROUNDING = 1e-9


def is_own_row(table: pd.DataFrame) -> Bools:
    """Tell which rows name their variables, unlike the one that sums all others."""
    is_own = np.ones(len(table), dtype=bool)
    rows = np.flatnonzero(table["variable"] == "other variables")
    is_own[rows] = [members == ("other variables",) for members in table["members"].iloc[rows]]
    return is_own


def is_real(table: pd.DataFrame, deviates: float) -> Bools:
    """Tell which contributions exceed rounding error, and so many of their standard errors."""
    baseline, prediction, contribution = (
        np.abs(table[name].to_numpy(float)) for name in ("baseline", "prediction", "contribution")
    )
    errors = np.fmax(table["std_error"].to_numpy(float), 0) if "std_error" in table else 0.0
    return np.asarray(contribution > _ROUNDING * np.fmax(baseline, prediction) + deviates * errors)


def ranked_reasons(
    table: pd.DataFrame, n: int, names: Mapping[str, str], away: bool
) -> pd.DataFrame:
    """Build the table that `AttributionResult.reasons` describes."""
    if isinstance(n, bool) or not isinstance(n, Integral) or n < 1:
        raise ValueError(f"n={n!r} is not valid: it must be a whole number, at least 1.")
    if not isinstance(away, bool | np.bool_):
        raise ValueError(f"away={away!r} is not valid: it must be True or False.")
    push = table["contribution"].to_numpy() * (-1 if away else 1)
    cases = table.groupby(_CASE, sort=False, dropna=False).ngroup().to_numpy()
    rows = np.flatnonzero((push > 0) & is_real(table, half_width(0.95)) & is_own_row(table))
    rows = rows[np.lexsort((-push[rows], cases[rows]))]
    ranks = np.arange(len(rows)) - np.searchsorted(cases[rows], cases[rows]) + 1
    reasons = table.take(rows[ranks <= n]).reset_index(drop=True)
    columns: dict[str, Any] = {"rank": ranks[ranks <= n]}
    if names and len(reasons):
        codes, steps = pd.factorize(reasons["members"])
        shown = objects(":".join(names.get(name, name) for name in step) for step in steps)
        columns["variable"] = pd.Series(shown[codes], dtype=reasons["variable"].dtype)
    extras = [name for name in ("std_error", "support") if name in table]
    return reasons.assign(**columns)[
        [*_CASE, "rank", "variable", "members", "value", "contribution", *extras]
    ]
