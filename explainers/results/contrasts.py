"""The differences and ratios behind `Result.versus`."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, objects
from explainers.data.grouping import MIN_ROWS_TO_TEST, SEPARATOR
from explainers.data.names import listing, position_of, resolve, unknown
from explainers.plots.charts.marks import axis_kinds
from explainers.plots.charts.versus import is_base
from explainers.plots.layout.formatting import value_text
from explainers.results.contrast_errors import Errors, tested
from explainers.results.info import Info
from explainers.results.replicates import GIVEN_DRAWS, KEYS, REPLICATES, carried_on, comparable_sets

_HOW_TO_GET = {
    "label": "several models. Ask compare(first, second)",
    "group": "groups. Ask with groups=",
    "value": "values along an input. Ask for a profile",
}
_ASK = "In Python, compute the result with intervals=True to judge chance."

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
) -> tuple[dict[str, pd.DataFrame], dict[str, Info]]:
    """Return the tables and the records of a `VersusResult`."""
    table, options = tables["result"], next(iter(info.values())).options
    replicates = tables.get(REPLICATES, table[["label"]])
    if options.get("over") == "value" and question.over != "value":
        # The base of relativities is 1 on both sides, which is no comparison.
        is_kept = ~is_base(table)
        table, replicates = table[is_kept], replicates[is_kept]
    table = table.reset_index(drop=True)
    keys = [name for name in table if name in KEYS and name != default_column]
    over = resolve(question.over, _HOW_TO_GET, "column to compare over")
    if over not in keys or table[over].map(repr).nunique() < 2:
        raise ValueError(f"versus({over!r}) needs a result with {_HOW_TO_GET[over]}.")
    numbers = [name for name in table.select_dtypes("number") if name not in keys]
    if question.column is None and default_column is None:
        raise ValueError(f"Say what to compare with column=: one of {listing(numbers)}.")
    column = resolve(question.column or default_column, numbers, "column")
    keeps_base = over == "value" and bool(question.ratio)
    rows, bases = _matched(table, keys, over, question.reference, keeps_base)
    values, level = table[column].to_numpy(dtype=float), options.get("level", 0.95)
    errors = Errors.of(replicates, column, None if over == "label" else margins.get(column))
    outcome, factor = tested(values, errors, rows, bases, question.ratio, level)
    is_small = _has_few_rows(table, options)
    is_small = (is_small[rows] | is_small[bases]) & ~np.isnan(outcome["p_value"])
    # A result's own intervals allow for few rows, and replicates do not.
    is_untested, factor[is_small] = is_small & (errors.margins is None), np.nan
    for name in ("std_error", "lower", "upper", "p_value"):
        outcome[name][is_untested] = np.nan
    result = table[keys].take(rows).reset_index(drop=True)
    result.insert(1, "type", "versus")
    result["reference"] = table[over].take(bases).array
    result = result.assign(**outcome)
    if "share" in table and "value" in keys:
        shares = table["share"].to_numpy(dtype=float)
        result["share"] = np.minimum(shares[rows], shares[rows if over == "value" else bases])
    is_unknown = np.isnan(values[rows] + values[bases])
    notes = _notes(result, over, is_unknown, is_untested, len(table) - len({*rows, *bases}))
    if result["p_value"].isna().all() and _could_have_intervals(table, options):
        notes += [_ASK] * (column in (default_column, "impact", "impact_absolute"))
    if over == "label" and result["p_value"].notna().any():
        notes += _notes_on_draws(replicates, rows, bases)
    kept = np.flatnonzero(~is_unknown) if "variable" in result else np.arange(len(result))
    result = result.take(kept).reset_index(drop=True)
    about: dict[str, Any] = {"over": over, "ratio": bool(question.ratio), "level": level}
    about["varying"] = [name for name in keys if table[name].map(repr).nunique() > 1]
    about |= _quantity(table, tables.get("axes"), options, column)
    return carried_on(result, factor[kept], replicates, rows[kept], bases[kept]), {
        label: own.model_copy(
            update={"options": own.options | about, "notes": (*own.notes, *notes)}
        )
        for label, own in info.items()
    }


def _quantity(
    table: pd.DataFrame, axes: pd.DataFrame | None, options: Mapping[str, Any], column: str
) -> dict[str, Any]:
    """Record what is compared, for the chart and the findings."""
    if "over" in options and column == "estimate":
        # It is itself a comparison, whose record names the quantity.
        base = value_text(table["reference"].iloc[0])
        base = "the base value" if options["over"] == "value" else base
        step = f"{'ratio to' if options['ratio'] else 'difference from'} {base}"
        return {"earlier": [*options.get("earlier", ()), step]}
    about: dict[str, Any] = {"column": column, "of": ", ".join(table["type"].unique())}
    if "apc" in table:
        # The transitions by other than one unit, whose ``apc`` is not the change that they make.
        is_other = table["overlap"].isna() & ~np.isclose(table["apc"], table["impact"], atol=0)
        about["other_steps"] = table["unit"][is_other & table["apc"].notna()].unique().tolist()
    about["kinds"] = {} if axes is None else axis_kinds(axes)
    ordered = [name for name, kind in about["kinds"].items() if kind == "ordered"]
    about["levels"] = {
        name: table["value"][table["variable"] == name].unique().tolist() for name in ordered
    }
    return about


def _could_have_intervals(table: pd.DataFrame, options: Mapping[str, Any]) -> bool:
    """Tell whether the method has the option ``intervals``, and a model went without them."""
    if options.get("intervals", True):
        return False
    return "std_error" not in table or not table.groupby("label")["std_error"].count().all()


def _has_few_rows(table: pd.DataFrame, options: Mapping[str, Any]) -> Bools:
    """Tell which estimates rest on too few rows for their errors to be trusted."""
    if "n" in table:
        return np.asarray(table["n"] < MIN_ROWS_TO_TEST)
    if "small_groups" not in options or options.get("intervals") == "fit":
        return np.zeros(len(table), dtype=bool)
    return np.asarray(table.get("stratum", table["group"]).isin(options["small_groups"]))


def _matched(
    table: pd.DataFrame, keys: list[str], over: str, given: Any, keeps_base: bool
) -> tuple[Ints, Ints]:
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
    is_other = (bases >= 0) & (bases != np.arange(len(table)))
    if not is_other.any():
        raise ValueError(f"No row of this result has a counterpart with another {over}.")
    rows = np.flatnonzero(bases >= 0 if keeps_base else is_other)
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


def _notes(
    result: pd.DataFrame,
    over: str,
    is_unknown: Bools,
    is_untested: Bools,
    n_left_out: int,
) -> list[str]:
    notes = []
    if "variable" in result and is_unknown.any():
        names = pd.unique(objects(result["variable"][is_unknown]))
        verb = "is" if len(names) == 1 else "are"
        notes.append(f"{listing(names, 6)} {verb} left out where one side has no estimate.")
    if n_left_out:
        notes.append(f"Rows that have no counterpart with another {over} are left out.")
    if is_untested.any():
        notes.append(f"Chance is not judged where a side has fewer than {MIN_ROWS_TO_TEST} rows.")
    elif result["p_value"].isna().all():
        notes.append("This quantity has no intervals, so chance is not judged.")
    return notes


def _notes_on_draws(replicates: pd.DataFrame, rows: Ints, bases: Ints) -> list[str]:
    """Say where chance in one side's fit may go together with the other's, unseen."""
    if "draws" not in replicates:
        return []
    keys, labels = replicates["draws"].fillna("").tolist(), replicates["label"].tolist()
    sides = [(row, base) for row, base in zip(rows, bases, strict=True) if keys[row] and keys[base]]
    apart = {labels[row]: labels[base] for row, base in sides if keys[row] != keys[base]}
    notes = []
    if apart:
        notes.append(
            f"The fit of {listing(apart, 6)} could not be paired with that of "
            f"{listing(dict.fromkeys(apart.values()))}. If they were fitted to the same data, the "
            "intervals are too wide. In Python, give each explainer draws= from the same resamples."
        )
    if any(keys[row] == keys[base] and keys[row].startswith(GIVEN_DRAWS) for row, base in sides):
        notes.append(
            "The models' draws are paired in their order. For fits to the same rows, the intervals "
            "are too wide unless the draws come from the same resamples."
        )
    return notes
