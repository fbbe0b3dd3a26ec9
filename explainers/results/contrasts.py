"""The differences and ratios behind `Result.versus`."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints, objects
from explainers.data.grouping import SEPARATOR
from explainers.data.names import listing, position_of, resolve, unknown
from explainers.plots.layout.formatting import value_text
from explainers.results.info import Info
from explainers.results.replicates import KEYS, REPLICATES, comparable_sets, factor_of
from explainers.stats.uncertainty import half_width, two_sided_p

#: Two estimates that agree to this share of their size differ only by rounding.
_ROUNDING = 1e-7
_HOW_TO_GET = {
    "label": "several models. Ask compare(first, second)",
    "group": "groups. Ask with groups=",
    "value": "values along an input. Ask for a profile",
}


class Question(NamedTuple):
    """The arguments of `Result.versus`."""

    over: str
    reference: Any
    ratio: bool
    column: str | None


def compared(
    tables: Mapping[str, pd.DataFrame],
    info: Mapping[str, Info],
    default_column: str | None,
    question: Question,
) -> tuple[pd.DataFrame, dict[str, Info]]:
    """Return the table and the records of a `VersusResult`."""
    table = tables["result"].reset_index(drop=True)
    keys = [name for name in table if name in KEYS and name != default_column]
    over = resolve(question.over, _HOW_TO_GET, "column to compare over")
    if over not in keys or table[over].map(repr).nunique() < 2:
        raise ValueError(f"versus({over!r}) needs a result with {_HOW_TO_GET[over]}.")
    numbers = [name for name in table.select_dtypes("number") if name not in keys]
    if question.column is None and default_column is None:
        raise ValueError(f"Say what to compare with column=: one of {listing(numbers)}.")
    column = resolve(question.column or default_column, numbers, "column")
    rows, bases = _matched(table, keys, over, question.reference)
    values = table[column].to_numpy(dtype=float)
    replicates = tables.get(REPLICATES, table[[]])
    level = next(iter(info.values())).options.get("level", 0.95)
    tested = _tested(values, replicates, column, rows, bases, question.ratio, level)
    result = table[keys].take(rows).reset_index(drop=True)
    result.insert(1, "type", "versus")
    result["reference"] = table[over].take(bases).array
    result = result.assign(**tested)
    notes = _notes(table, result, over, np.isnan(values[rows] + values[bases]), len(set(bases)))
    if "variable" in result:
        result = result[~np.isnan(values[rows] + values[bases])].reset_index(drop=True)
    about: dict[str, Any] = {"over": over, "ratio": bool(question.ratio), "column": column}
    about |= {"of": ", ".join(table["type"].unique()), "level": level}
    axes = tables.get("axes", pd.DataFrame(columns=["variable", "kind"]))
    about["kinds"] = dict(zip(axes["variable"], axes["kind"], strict=True))
    ordered = [name for name, kind in about["kinds"].items() if kind == "ordered"]
    about["levels"] = {
        name: table["value"][table["variable"] == name].unique().tolist() for name in ordered
    }
    return result, {
        label: own.model_copy(
            update={"options": own.options | about, "notes": (*own.notes, *notes)}
        )
        for label, own in info.items()
    }


def _matched(table: pd.DataFrame, keys: list[str], over: str, given: Any) -> tuple[Ints, Ints]:
    """Return the rows that have a reference, and the row of each one's reference."""
    sets = comparable_sets(table, [name for name in keys if name != over])
    cells, bases = table[over].tolist(), np.full(len(table), -1)
    if over == "value":
        variables = table["variable"].tolist()
        if isinstance(given, Mapping):
            given = {resolve(name, dict.fromkeys(variables)): at for name, at in given.items()}
        for rows in sets:
            name = variables[rows[0]]
            wanted = given.get(name) if isinstance(given, Mapping) else given
            bases[rows] = rows[_grid_position(wanted, [cells[row] for row in rows], name)]
    else:
        known = list(dict.fromkeys(cells))
        wanted = known[0 if given is None else group_position(given, known, "reference")]
        for rows in sets:
            bases[rows] = next((row for row in rows if cells[row] == wanted), -1)
    rows = np.flatnonzero((bases >= 0) & (bases != np.arange(len(table))))
    if not len(rows):
        raise ValueError(f"No row of this result has a counterpart with another {over}.")
    return rows, bases[rows]


def group_position(given: Any, known: list[Any], what: str) -> int:
    """Find a label or a group as a user would type it, also a crossed one as a tuple."""
    text = SEPARATOR.join(map(value_text, given if isinstance(given, tuple | list) else [given]))
    position = None if isinstance(given, list) else position_of(given, known)
    position = position_of(text, list(map(value_text, known))) if position is None else position
    if position is None:
        raise unknown(what, given, known)
    return position


def _grid_position(given: Any, points: list[Any], variable: str) -> int:
    if given is None:
        return 0
    try:
        return group_position(given, points, f"value of {variable!r}")
    except ValueError:
        numbers = [x for x in points if isinstance(x, Real) and x == x]
        if len(numbers) < 3 or not isinstance(given, Real):
            raise
    nearest = sorted(sorted(map(float, numbers), key=lambda x: abs(x - float(given)))[:2])
    raise ValueError(
        f"The reference {given!r} is not on the grid of {variable!r}; the nearest points are "
        f"{' and '.join(map(value_text, nearest))}. Choose one, or compute the profile with "
        f"grid={{{variable!r}: [{given!r}, ...]}}. For several variables, pass "
        "reference={variable: value}."
    )


def _tested(
    values: Floats,
    replicates: pd.DataFrame,
    column: str,
    rows: Ints,
    bases: Ints,
    ratio: bool,
    level: float,
) -> dict[str, Floats]:
    """Return the columns from ``estimate`` to ``p_value``."""
    first, second = values[rows], values[bases]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # A ratio is a difference of logs, so it has an interval only if its sides share a sign.
        change = np.log(first / second) if ratio else first - second
        change[~np.isfinite(change)] = np.nan
        has_errors, factor = factor_of(replicates, column)
        factor = factor / values[:, None] if ratio else factor
        error = np.linalg.norm(factor[rows] - factor[bases], axis=1)
        error[~(has_errors[rows] & has_errors[bases])] = np.nan
        size = 1 if ratio else np.maximum(np.abs(first), np.abs(second))
        z = change / np.maximum(np.hypot(error, _ROUNDING * size), np.finfo(float).tiny)
        lower, upper = (change + side * half_width(level) * error for side in (-1, 1))
        estimate = np.where(second == 0, np.nan, first / second) if ratio else change
        if ratio:
            error, lower, upper = error * np.exp(change), np.exp(lower), np.exp(upper)
    interval = {"std_error": error, "lower": lower, "upper": upper}
    return {"estimate": estimate, **interval, "p_value": two_sided_p(z)}


def _notes(
    table: pd.DataFrame, result: pd.DataFrame, over: str, is_unknown: Any, n_references: int
) -> list[str]:
    notes = []
    if "variable" in result and is_unknown.any():
        names = listing(pd.unique(objects(result["variable"][is_unknown])), 6)
        notes.append(f"Left out for {names}: rows that have no such estimate on both sides.")
    if len(result) + n_references < len(table):
        notes.append(f"Rows that have no counterpart with another {over} are left out.")
    if result["std_error"].isna().all():
        notes.append("This quantity has no intervals, so chance is not judged.")
    return notes
