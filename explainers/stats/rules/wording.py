"""A rule as text for a reader, and as an expression for ``DataFrame.query``."""

import datetime
import keyword
import math
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from explainers.data.names import plain
from explainers.stats.rules.conditions import COMPARISONS, Condition, Rule, by_variable

ALL_ROWS = "all rows"
_FROM_THE_LEFT = {">": "<", ">=": "<="}
#: A level that could be read as a part of the rule around it is quoted.
_NEEDS_QUOTES = re.compile(r"^$|^\s|\s$|^missing$|^not |, | (and|or|nor|to) ")


def rule_text(rule: Rule) -> str:
    """Write a rule such as "age <= 31 and Home is rent or other"."""
    return " and ".join(clauses(rule, {}))


def clauses(rule: Rule, names: Mapping[str, str]) -> list[str]:
    """Write what a rule says about each input, under its display name."""
    gathered = by_variable(rule).items()
    return [_about_one(names.get(name, name), own) for name, own in gathered] or [ALL_ROWS]


def _listed(items: Sequence[str], conjunction: str) -> str:
    """Join items as "a, b or c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _about_one(name: str, conditions: Sequence[Condition]) -> str:
    first, last = conditions[0], conditions[-1]
    if first.operator in COMPARISONS:
        text = f"{name} {last.operator} {_value_text(last.value)}"
        if len(conditions) == 2:
            text = f"{_value_text(first.value)} {_FROM_THE_LEFT[first.operator]} {text}"
        return text + {True: " (or missing)", False: " (not missing)", None: ""}[first.missing]
    levels = list(map(_value_text, first.value))
    if first.operator == "not in":
        levels += ["missing"] * (first.missing is False)
        text = f"{name} is {'neither' if len(levels) > 1 else 'not'} {_listed(levels, 'nor')}"
        return text + " (or is missing)" * bool(first.missing)
    if first.operator == "in range":
        levels = [f"{levels[0]} to {levels[-1]}"]
    return f"{name} is {_listed(levels + ['missing'] * bool(first.missing), 'or')}"


def _value_text(value: Any) -> str:
    """Write a value in full, so that the text is true as it stands."""
    if isinstance(value, str):
        return f'"{value}"' if _NEEDS_QUOTES.search(value) else value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, datetime.timedelta):
        return str(value).removesuffix(" 00:00:00")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def rule_query(rule: Rule, labels: Mapping[str, Hashable]) -> str | None:
    """Write a rule for ``DataFrame.query``; None if that cannot spell a name or a level."""
    parts = []
    for variable, conditions in by_variable(rule).items():
        label = labels.get(variable, variable)
        if not isinstance(label, str) or not label.isprintable() or set(label) & set("`\\#'\""):
            return None
        is_bare = label.isidentifier() and not keyword.iskeyword(label)
        parts.append(_query_about_one(label if is_bare else f"`{label}`", conditions))
    return None if None in parts else " and ".join(filter(None, parts)) or "index == index"


def _query_about_one(name: str, conditions: Sequence[Condition]) -> str | None:
    tests, missing = [], conditions[0].missing
    for _, relation, value, _ in conditions:
        if relation in COMPARISONS:
            is_time = isinstance(value, datetime.date | datetime.timedelta)
            if is_time and not isinstance(value, pd.Timestamp):
                return None
            tests.append(f"{name} {relation} {str(value) if is_time else value!r}")
        elif not all(map(_is_literal, value)):
            return None
        elif value:
            tests.append(f"{'~' * (relation == 'not in')}{name}.isin({list(map(plain, value))})")
    if missing:
        return f"({' and '.join(tests)} or {name}.isna())" if tests else f"{name}.isna()"
    return " and ".join(tests + [f"{name}.notna()"] * (conditions[0].operator == "not in"))


def _is_literal(level: Any) -> bool:
    level = plain(level)
    return type(level) in (str, int, bool) or (type(level) is float and math.isfinite(level))
