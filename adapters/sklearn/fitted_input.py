"""Converting rows to the container that an estimator expects."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Adapter, Container, Context, to_array

from ..formula_code import columns_in, formulaic_factors


class FittedInput:
    """Uses the data's container, unless the estimator would warn that it was fitted on another.

    Attributes
    ----------
    names : list
        The columns that the estimator was fitted on, if it knows them.
    count : int or None
    containers : list of Container
        The data's container, then a fallback to try if the estimator fails on that.
    """

    def __init__(self, model: Any, context: Context) -> None:
        self.names = _names(model, context)
        self.count: int | None = getattr(model, "n_features_in_", None) or None
        container = context.container
        if self.names and not container.has_names:
            container = Container("pandas")
        self.containers = [container, container.converted("pandas")]
        self.container = container

    def convert(self, rows: Any) -> Any:
        """Convert a frame; anything else comes from the step before, and needs no change."""
        if not isinstance(rows, pd.DataFrame):
            return rows
        restored = self.container.restore(rows)
        is_named = hasattr(restored, "columns") and isinstance(rows.columns[0], str)
        if self.names or self.count is None or not is_named:
            return restored
        if not isinstance(restored, pd.DataFrame):
            return np.asarray(restored)
        is_sparse = all(isinstance(dtype, pd.SparseDtype) for dtype in restored.dtypes)
        return restored.sparse.to_coo().tocsr() if is_sparse else to_array(rows)


def _names(model: Any, context: Context) -> list[Hashable]:
    if not Adapter.comes_from(model, "glum"):
        # Boosters give numpy's strings, which scikit-learn 1.6 does not take for names.
        return [*np.asarray(getattr(model, "feature_names_in_", [])).tolist()]
    # glum counts the columns of its design matrix, and keeps the raw ones elsewhere.
    if hasattr(model, "X_model_spec_"):
        known = [*context.data, *model.X_model_spec_.required_variables]
        codes = formulaic_factors(model.X_model_spec_)
        return list(dict.fromkeys(name for code in codes for name in columns_in(code, known)))
    return list(vars(model).get("_feature_dtypes_") or vars(model).get("feature_dtypes_") or [])
