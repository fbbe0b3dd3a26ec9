"""How a result keeps the covariance of its estimates, for `Result.versus`.

While a call runs, each estimate carries its replicates. They could reveal single rows, so in the
end only a Cholesky factor of their covariance is kept, among the estimates that can be compared.
It is a table with a row for each row of the main one, and columns named "estimate|models". A cell
is an array, read as followed by zeros; a covariance is the sum over the columns of the dot products
of two cells. Where the fit is covered, the column "draws" is equal for rows whose draws were
paired, and "freedom" holds any degrees of freedom. Saved files depend on this.
"""

from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, objects
from explainers.stats.uncertainty import Estimate

REPLICATES = "_replicates"
#: The columns that can identify a row of a result.
KEYS = {"label", "output", "observation", "stratum", "group", "variable", "unit", "metric", "loss"}
KEYS |= {"rule", "value"}
#: Stands for the fit wherever the user gave the draws. As many of them are paired in their order.
GIVEN_DRAWS = "given draws"
_MARK = f"{REPLICATES} "


def replicate_columns(name: str, estimate: Estimate, rows_key: str, fit_key: str) -> dict[str, Any]:
    """Return an estimate's deviations as columns of its shape, to travel in the main table.

    Estimates covary through the columns that they share: those of the same rows or paired draws.
    """
    parts = {("rows", rows_key): estimate.deviations, ("draws", fit_key): estimate.draw_deviations}
    about: dict[str, Any] = {}
    if estimate.draws is not None:
        about[f"{_MARK}draws"] = objects([f"{fit_key} ({estimate.draws.shape[-1]})"])
    if estimate.freedom < np.inf:
        about[f"{_MARK}freedom"] = np.array([estimate.freedom])
    return {key: np.broadcast_to(x, estimate.value.shape) for key, x in about.items()} | {
        # Replicates that differ in number cannot be paired, so the key includes it.
        f"{_MARK}{name}|{kind}|{part.shape[-1]} of {key}": objects(
            iter(part.reshape(estimate.value.size, part.shape[-1]))
        ).reshape(estimate.value.shape)
        for (kind, key), part in parts.items()
        if part is not None
    }


def split_off_replicates(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the main table and, if it carries `replicate_columns`, a table of those."""
    names = table.columns.tolist()
    is_marked = np.array([isinstance(name, str) and name.startswith(_MARK) for name in names])
    if not is_marked.any():
        return {"result": table}
    marked = {name.removeprefix(_MARK): table[name] for name in compress(names, is_marked)}
    replicates = pd.DataFrame({"label": table["label"], **marked}, copy=False)
    return {"result": table.take(np.flatnonzero(~is_marked), axis=1), REPLICATES: replicates}


def factor_of(replicates: pd.DataFrame, column: str) -> tuple[Bools, Floats]:
    """Return which rows have errors, and a matrix whose rows' dot products are covariances."""
    blocks, has_any = [np.empty((len(replicates), 0))], np.zeros(len(replicates), dtype=bool)
    for name, cells in replicates.items():
        if name.startswith(f"{column}|"):
            arrays = {row: x for row, x in enumerate(cells) if isinstance(x, np.ndarray)}
            blocks.append(np.zeros((len(cells), max(map(len, arrays.values()), default=0))))
            for row, array in arrays.items():
                blocks[-1][row, : len(array)], has_any[row] = array, True
    factor = np.hstack(blocks)
    return has_any & np.isfinite(factor).all(axis=1), factor


def freedom_of(replicates: pd.DataFrame) -> Floats:
    """Return the degrees of freedom of each row's t distribution; infinite for the normal one."""
    if "freedom" not in replicates:
        return np.full(len(replicates), np.inf)
    return np.asarray(replicates["freedom"].to_numpy(dtype=float, na_value=np.inf))


def comparable_sets(table: pd.DataFrame, keys: Iterable[str]) -> list[Ints]:
    """Return the positions of the rows that agree in ``keys``, which may mix kinds of value."""
    sets: dict[tuple[str, ...], list[int]] = {}
    for row, cells in enumerate(zip(*(table[key].tolist() for key in keys), strict=True)):
        sets.setdefault(tuple(map(repr, cells)), []).append(row)
    return [np.array(rows) for rows in sets.values()]


def compacted(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Replace the replicates of a finished call by the factors of their covariances."""
    tables = dict(tables)
    table, replicates = tables["result"], tables.pop(REPLICATES)
    keys = [name for name in table if name in KEYS - {"label", "stratum", "group", "value"}]
    sets = [rows for rows in comparable_sets(table, keys) if len(rows) > 1]
    columns, models = {}, ", ".join(table["label"].unique())
    for column in dict.fromkeys(name.partition("|")[0] for name in replicates if "|" in name):
        has_errors, deviations = factor_of(replicates, column)
        cells = columns[f"{column}|{models}"] = np.full(len(table), None)
        for rows in (rows[has_errors[rows]] for rows in sets):
            triangle = np.asarray(np.linalg.qr(deviations[rows].T, mode="r")).T if len(rows) else ()
            for place, (row, factor) in enumerate(zip(rows, triangle, strict=True)):
                cells[row] = factor[: place + 1].copy()
    if "draws" in replicates:
        # The draws of two calls are not paired, should their results be joined.
        keys = replicates["draws"].tolist()
        columns["draws"] = objects(f"{x} in {models}" if isinstance(x, str) else None for x in keys)
    if "freedom" in replicates:
        columns["freedom"] = replicates["freedom"].to_numpy(dtype=float)
    return tables | ({REPLICATES: table[["label"]].assign(**columns)} if sets else {})


def carried_on(
    table: pd.DataFrame, factor: Floats, source: pd.DataFrame, rows: Ints, bases: Ints
) -> dict[str, pd.DataFrame]:
    """Return the tables of comparisons between rows of ``source``, to be compared in turn."""
    if not factor.size:
        return {"result": table}
    columns = {"estimate|": objects(iter(factor))}
    if "draws" in source:
        columns["draws"] = objects(source["draws"])[rows]
    if "freedom" in source:
        freedom = np.minimum(freedom_of(source)[rows], freedom_of(source)[bases])
        columns["freedom"] = np.where(freedom < np.inf, freedom, np.nan)
    return compacted({"result": table, REPLICATES: pd.DataFrame(columns)})
