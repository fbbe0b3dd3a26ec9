"""Which of a profile's points are drawn. With ``keeps_observed``, an observation's own all are."""

from collections.abc import Mapping
from itertools import compress

import numpy as np
import pandas as pd

from explainers.data.cells import is_missing
from explainers.data.names import listing
from explainers.plots.layout.formatting import value_text
from explainers.plots.layout.style import Style

#: This many levels are drawn whatever ``max_vars`` is.
_FEW_LEVELS = 10


def frequent_levels(
    table: pd.DataFrame,
    kinds: Mapping[str, str],
    style: Style,
    keeps_observed: bool,
    notes: list[str],
) -> pd.DataFrame:
    """Keep ``max_vars`` of each variable's unordered levels, but not very few, and add a note."""
    most, is_kept, cut = max(style.max_vars or 0, _FEW_LEVELS), np.ones(len(table), bool), []
    for name, rows in table.groupby("variable", sort=False).indices.items():
        if kinds[name] == "unordered" and len(rows) > most:
            levels = table["value"].iloc[rows].map(value_text).to_numpy(object)
            shares = table["share"].iloc[rows].groupby(levels, sort=False).sum()
            is_kept[rows] = np.isin(levels, shares.nlargest(most).index)
            if keeps_observed:
                actual = table["observed"].iloc[rows].isin([True]).to_numpy(bool)
                is_kept[rows] |= np.isin(levels, levels[actual])
            cut += [style.name(name)] * (not is_kept[rows].all())
    if cut:
        notes.append(
            f"The {most} most frequent levels of {listing(cut, 4)} are drawn. In Python, max_vars "
            "sets how many."
        )
    return table[is_kept]


def without_outliers(
    table: pd.DataFrame, axes: pd.DataFrame, style: Style, keeps_observed: bool, notes: list[str]
) -> pd.DataFrame:
    """Leave out grid points so extreme that they would squeeze the rest, and add a note."""
    is_kept, trimmed = np.ones(len(table), dtype=bool), []
    rows_of, cells = table.groupby("variable", sort=False).indices, table["value"].to_numpy(object)
    for axis in axes.drop_duplicates("variable").itertuples():
        is_surface = isinstance(axis.kind, tuple)
        rows = rows_of.get(axis.variable, np.empty(0, np.intp))
        for side, (low, high) in enumerate(axis.bulk if is_surface else [axis.bulk]):
            if low is None and high is None:
                continue
            values = [value[side] if is_surface else value for value in cells[rows]]
            if keeps_observed:
                actual = list(compress(values, table["observed"].iloc[rows].isin([True])))
                actual = [value for value in actual if not is_missing(value)]
                low = None if low is None else min([low, *actual])
                high = None if high is None else max([high, *actual])
            is_outlier = [
                not is_missing(x)
                and ((low is not None and x < low) or (high is not None and x > high))
                for x in values
            ]
            is_kept[rows[is_outlier]] = False
            if any(is_outlier):
                trimmed.append(style.name(axis.kind[side][0] if is_surface else axis.variable))
    if trimmed:
        notes.append(
            f"The few most extreme values of {listing(dict.fromkeys(trimmed), 4)} are in the "
            "table, but not drawn."
        )
    return table[is_kept]
