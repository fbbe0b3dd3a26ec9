"""The differences and ratios behind `Result.versus`."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, objects
from explainers.data.grouping import MIN_ROWS_TO_TEST, SEPARATOR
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

#: By column, how far each row's own interval reaches below and above it, with shape (n_rows, 2).
Margins: TypeAlias = Mapping[str, Floats]


class Question(NamedTuple):
    """The arguments of `Result.versus`."""

    over: str
    reference: Any
    ratio: bool
    column: str | None


def margins_of(table: pd.DataFrame, column: str, lower: str, upper: str) -> Margins:
    """Return the margins of a column from the ends of its intervals, if the table has them."""
    if lower not in table:
        return {}
    return {column: table[[lower, upper]].sub(table[column], axis=0).abs().to_numpy(dtype=float)}


def compared(
    tables: Mapping[str, pd.DataFrame],
    info: Mapping[str, Info],
    default_column: str | None,
    question: Question,
    margins: Margins,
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
    options = next(iter(info.values())).options
    level, is_small = options.get("level", 0.95), _has_few_rows(table, options)
    has_errors, factor = factor_of(tables.get(REPLICATES, table[[]]), column)
    errors = _Errors(has_errors, factor, None if over == "label" else margins.get(column))
    tested = _tested(values, errors, rows, bases, question.ratio, level)
    # A result's own intervals allow for few rows, and replicates do not.
    is_small = is_small & (errors.margins is None)
    is_untested = (is_small[rows] | is_small[bases]) & ~np.isnan(tested["p_value"])
    for name in ("std_error", "lower", "upper", "p_value"):
        tested[name][is_untested] = np.nan
    result = table[keys].take(rows).reset_index(drop=True)
    result.insert(1, "type", "versus")
    result["reference"] = table[over].take(bases).array
    result = result.assign(**tested)
    if "share" in table and "value" in keys:
        shares = table["share"].to_numpy(dtype=float)
        result["share"] = np.minimum(shares[rows], shares[rows if over == "value" else bases])
    is_unknown = np.isnan(values[rows] + values[bases])
    notes = _notes(table, result, over, is_unknown, is_untested, len(set(bases)))
    if "variable" in result:
        result = result[~is_unknown].reset_index(drop=True)
    about: dict[str, Any] = {"over": over, "ratio": bool(question.ratio), "column": column}
    about |= {"of": ", ".join(table["type"].unique()), "level": level}
    about["varying"] = [name for name in keys if table[name].map(repr).nunique() > 1]
    if "apc" in table:
        # The transitions by other than one unit, whose ``apc`` is not the change that they make.
        is_other = table["overlap"].isna() & ~np.isclose(table["apc"], table["impact"], atol=0)
        about["other_steps"] = table["unit"][is_other & table["apc"].notna()].unique().tolist()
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


def _has_few_rows(table: pd.DataFrame, options: Mapping[str, Any]) -> Bools:
    """Tell which estimates rest on too few rows for their errors to be trusted."""
    if "n" in table:
        return np.asarray(table["n"] < MIN_ROWS_TO_TEST)
    if "small_groups" not in options or options.get("intervals") == "fit":
        return np.zeros(len(table), dtype=bool)
    return np.asarray(table.get("stratum", table["group"]).isin(options["small_groups"]))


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


class _Errors(NamedTuple):
    """What is known about the errors of a column's estimates."""

    are_known: Bools
    factor: Floats  #: the dot products of its rows are the covariances
    margins: Floats | None  #: as in `Margins`, if the two sides rest on separate rows


def _tested(
    values: Floats, errors: _Errors, rows: Ints, bases: Ints, ratio: bool, level: float
) -> dict[str, Floats]:
    """Return the columns from ``estimate`` to ``p_value``."""
    first, second = values[rows], values[bases]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # A ratio is a difference of logs, so it has an interval only if its sides share a sign.
        change = np.log(first / second) if ratio else first - second
        change[~np.isfinite(change)] = np.nan
        factor = errors.factor / values[:, None] if ratio else errors.factor
        error = np.linalg.norm(factor[rows] - factor[bases], axis=1)
        error[~(errors.are_known[rows] & errors.are_known[bases])] = np.nan
        below = above = half_width(level) * error
        if errors.margins is not None:
            # Newcombe's interval, from those of the two sides. It holds where a rate is zero.
            margins = _on_log_scale(errors.margins, values) if ratio else errors.margins
            below, above = np.hypot(margins[rows], margins[bases, ::-1]).T
        size = 1 if ratio else np.maximum(np.abs(first), np.abs(second))
        rounding = np.maximum(half_width(level) * _ROUNDING * size, np.finfo(float).tiny)
        below, above = np.hypot(below, rounding), np.hypot(above, rounding)
        z = half_width(level) * change / np.where(change > 0, below, above)
        estimate, lower, upper = change, change - below, change + above
        if ratio:
            estimate = np.where(second == 0, np.nan, first / second)
            error, lower, upper = error * np.exp(change), np.exp(lower), np.exp(upper)
    interval = {"std_error": error, "lower": lower, "upper": upper}
    return {"estimate": estimate, **interval, "p_value": two_sided_p(z)}


def _on_log_scale(margins: Floats, values: Floats) -> Floats:
    """Return the margins of the logs of the values' sizes; infinite where one reaches zero."""
    shares = np.where(values[:, None] < 0, margins[:, ::-1], margins) / np.abs(values[:, None])
    return np.asarray(np.abs(np.log1p(np.maximum(shares * [-1, 1], -1))))


def _notes(
    table: pd.DataFrame,
    result: pd.DataFrame,
    over: str,
    is_unknown: Bools,
    is_untested: Bools,
    n_references: int,
) -> list[str]:
    notes = []
    if "variable" in result and is_unknown.any():
        names = listing(pd.unique(objects(result["variable"][is_unknown])), 6)
        notes.append(f"Left out for {names}: rows that have no such estimate on both sides.")
    if len(result) + n_references < len(table):
        notes.append(f"Rows that have no counterpart with another {over} are left out.")
    if is_untested.any():
        notes.append(f"Chance is not judged where a side has fewer than {MIN_ROWS_TO_TEST} rows.")
    elif result["p_value"].isna().all():
        notes.append("This quantity has no intervals, so chance is not judged.")
    return notes
