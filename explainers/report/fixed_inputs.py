"""The inputs that a report's counterfactuals leave alone: the protected and the unshown."""

import pandas as pd

from explainers.core.groups import column_names, read_values
from explainers.report.scope import Scope


def hidden_inputs(scope: Scope) -> list[str]:
    """Name the columns whose values the report is not to show."""
    columns = dict.fromkeys(name for model in scope.models for name in model.dataset.inputs)
    return [] if (shown := scope.columns) is None else [c for c in columns if c not in shown]


def protected_inputs(scope: Scope) -> list[str]:
    """Name the inputs that are protected, or that restate a protected column in another coding."""
    datasets, given = [model.dataset for model in scope.models], scope.request.protected
    if given is None:
        return []
    named = column_names(given, datasets, "protected")
    found = [name for name in named or () if any(name in data.axes.names for data in datasets)]
    for data in datasets:
        if named is None:
            values = read_values(given, "protected", data)
        else:
            # A column that one model lacks may be in the table of another with the same rows.
            sources = [data] if scope.has_own_rows else datasets
            values = pd.DataFrame({n: d.table[n] for d in sources for n in named if n in d.table})
        for _, protected in values.items():
            found += [name for name in data.inputs if _restates(data.table[name], protected)]
    return list(dict.fromkeys(found))


def _restates(column: pd.Series, protected: pd.Series) -> bool:
    """Tell whether a column is a copy of a protected one, or follows from it as a dummy does."""
    (own, own_values), (codes, values) = (
        pd.factorize(x, use_na_sentinel=False) for x in (column, protected)
    )
    if len(own_values) < 2 or len(pd.unique(codes * len(own_values) + own)) > len(values):
        return False
    # Values that seldom repeat would determine any column.
    is_copy = pd.Index(own_values, dtype=object).equals(pd.Index(values, dtype=object))
    return is_copy or 2 * len(values) <= len(codes)


def check_bounds(scope: Scope) -> None:
    """Refuse bounds for an input that the report would hold fixed."""
    if not (bounds := scope.request.changes["bounds"]):
        return
    reasons = dict.fromkeys(hidden_inputs(scope), "is not among the variables")
    reasons |= dict.fromkeys(protected_inputs(scope), "is protected")
    for name in map(scope.resolved, bounds):
        if name in reasons:
            raise ValueError(f"{name!r} {reasons[name]}, so it stays fixed. Leave out its bounds.")
