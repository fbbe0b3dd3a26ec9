"""How a result keeps the replicates of its estimates, for `Result.versus`.

They form a table with a row for each row of the main one, and an array in each cell. A column is
named "estimate|rows|key" or "estimate|draws|key". Rows of the table share the replicates of one
column, and do not vary with those of a column in which they have none. Saved files depend on this.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Objects, objects
from explainers.stats.uncertainty import Estimate

REPLICATES = "_replicates"
_MARK = f"{REPLICATES} "


def replicate_columns(
    name: str, estimate: Estimate, rows_key: str, fit_key: str
) -> dict[str, Objects]:
    """Return an estimate's replicates as columns of its shape, to travel in the main table."""
    parts = {("rows", rows_key): estimate.deviations, ("draws", fit_key): estimate.draws}
    return {
        # Replicates that differ in number cannot be paired, so the key includes it.
        f"{_MARK}{name}|{kind}|{part.shape[-1]} of {key}": objects(
            iter(part.reshape(estimate.value.size, part.shape[-1]))
        ).reshape(estimate.value.shape)
        for (kind, key), part in parts.items()
        if part is not None
    }


def split_off_replicates(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the main table and, if it carries `replicate_columns`, a table of those."""
    names = [name for name in table if isinstance(name, str) and name.startswith(_MARK)]
    if not names:
        return {"result": table}
    replicates = table[["label", *names]].rename(columns=lambda name: name.removeprefix(_MARK))
    return {"result": table.drop(columns=names), REPLICATES: replicates}


def replicates_of(replicates: pd.DataFrame, column: str) -> Iterator[tuple[bool, Floats, Floats]]:
    """Yield each independent set: whether of draws, which rows have it, and (n_rows, count)."""
    for name, cells in replicates.items():
        if name.startswith((f"{column}|rows|", f"{column}|draws|")):
            has_any = np.array([isinstance(cell, np.ndarray) for cell in cells], dtype=bool)
            if has_any.any():
                present = np.stack(cells[has_any].tolist())
                values = np.zeros((len(cells), present.shape[1]))
                values[has_any] = present
                yield name.startswith(f"{column}|draws|"), has_any, values
