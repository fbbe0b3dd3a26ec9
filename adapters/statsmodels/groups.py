"""Which column of the data holds a mixed model's groups. statsmodels keeps only their values."""

from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Context

from .covariates import label_text
from .training import fitted_rows, formula_spec


def group_column(model: Any, context: Context) -> Hashable | None:
    """Return the column, or None where all rows are one group."""
    if len(model.group_labels) == 1:
        return None
    # A formula names the random intercept after the groups, if those were given by name.
    is_intercept = (np.asarray(model.exog_re) == 1).all(axis=0) if model.k_re else []
    named = list(compress(model.data.exog_re_names, is_intercept))
    named = [name for name in named if hasattr(model, "formula") and name != "Group"]
    sizes = Counter(map(label_text, model.groups))
    table = context.data if context.all_rows is None else context.all_rows
    fixed = [Counter(map(label_text, column)) for column in np.asarray(model.exog).T]
    declared = [name for name in context.categorical if set(_sizes(table[name])) & set(sizes)]

    def has_the_fitted_rows(name: Hashable) -> bool:
        column_sizes = _sizes(table[name])
        return all(column_sizes[label] == size for label, size in sizes.items())

    def candidates() -> Any:
        yield named
        yield [name for name, x in fitted_rows(model).items() if np.array_equal(x, model.groups)]
        # In a balanced design, a fixed effect may have the very same values.
        yield [] if sizes in fixed else list(filter(has_the_fitted_rows, table))
        yield declared

    for matches in candidates():
        matches = [name for name in matches if name in context.data] or matches
        matches = [name for name in matches if name in declared] or matches
        if len(matches) == 1:
            return matches[0]  # type: ignore[no-any-return]
    raise ValueError(
        "Cannot tell which column of data holds the mixed model's groups. Include it, and name it "
        "alone with categorical=['its name'], or fit from a formula with groups='its name'. "
        "random_effects=False needs no groups."
    )


def unused_group(model: Any, context: Context) -> list[Hashable]:
    """Find the groups' column, if data has it, so that a match by position can pass over it."""
    if formula_spec(model) is None and model.exog is not None:
        # The groups may be absent, so a column that is only declared categorical is no evidence.
        with suppress(ValueError):
            group = group_column(model, replace(context, categorical=()))
            return [group] if group in context.data else []
    return []


def _sizes(values: pd.Series) -> Counter[str]:
    return Counter({label_text(label): size for label, size in values.value_counts().items()})
