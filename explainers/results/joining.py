"""Joining the tables of several models, or of several groups of rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from explainers.data.arrays import objects
from explainers.results.replicates import REPLICATES


def in_groups(tables: Sequence[pd.DataFrame], groups: Sequence[Any] | None) -> pd.DataFrame:
    """Join tables, with a column ``group`` unless the groups are None or a single None.

    In a table that has groups of its own, the new column is ``stratum``.
    """
    filled = [table for table in tables if len(table)] or tables[:1]
    if groups is None or groups[0] is None:
        return filled[0] if len(filled) == 1 else pd.concat(filled, ignore_index=True)
    table = pd.concat(filled, ignore_index=True)
    labels = pd.Series(objects(groups).repeat(list(map(len, tables)))).infer_objects()
    after = next(name for name in ("variable", "output", "label") if name in table)
    table.insert(
        table.columns.get_loc(after) + 1, "stratum" if "group" in table else "group", labels
    )
    return table


def joined(
    parts: Sequence[Mapping[str, pd.DataFrame]], groups: Sequence[Any] | None = None
) -> dict[str, pd.DataFrame]:
    """Join the tables of each name. With ``groups``, each part is that of one group."""
    if any(REPLICATES in part for part in parts):
        # The replicates must stay in line with the main table's rows.
        parts = [
            part if REPLICATES in part else {REPLICATES: part["result"][["label"]], **part}
            for part in parts
        ]
    tables = {}
    for name in dict.fromkeys(["result", *(name for part in parts for name in part)]):
        having = [number for number, part in enumerate(parts) if name in part]
        own_groups = None if groups is None else [groups[number] for number in having]
        tables[name] = in_groups([parts[number][name] for number in having], own_groups)
    return tables
