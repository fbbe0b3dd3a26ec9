"""Matching what a user typed to the names that exist, and saying what was probably meant."""

import difflib
import re
from collections.abc import Iterable, Sequence

import numpy as np


def plain(value: object) -> object:
    """Unwrap a numpy scalar, so that it prints as the user would type it."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def spelling(value: object) -> str:
    """Normalize a name or level, ignoring letter case, outer spaces and ``8.0`` versus ``8``."""
    value = plain(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(value).strip().casefold())


def listing(values: Iterable[object], limit: int = 12) -> str:
    """Quote the first few values for a message."""
    quoted = [repr(plain(value)) for value in values]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def _nearest(given: object, known: Iterable[object]) -> list[str]:
    by_spelling = {spelling(name): name for name in known}
    matches = difflib.get_close_matches(spelling(given), by_spelling, n=1, cutoff=0.5)
    return [repr(plain(by_spelling[match])) for match in matches]


def suggestion(given: object, known: Iterable[object]) -> str:
    """Return `` Did you mean ...?`` with the nearest known name, or nothing if none is near."""
    return "".join(f" Did you mean {name}?" for name in _nearest(given, known))


def misspelling(wanted: object, unused: Iterable[object]) -> str:
    """Return `` Is it there as ...?`` if an unused name is close to ``wanted``."""
    return "".join(f" Is it there as {name}?" for name in _nearest(wanted, unused))


def unknown(what: str, given: object, known: Sequence[object]) -> ValueError:
    """Build the error for a name that does not exist."""
    return ValueError(
        f"Unknown {what} {plain(given)!r}.{suggestion(given, known)} Choose from {listing(known)}."
    )


def position_of(given: object, known: Sequence[object]) -> int | None:
    """Find ``given`` exactly or, failing that, as the only name with the same `spelling`."""
    if given in known:
        return known.index(given)
    wanted = spelling(given)
    matches = [position for position, name in enumerate(known) if spelling(name) == wanted]
    return matches[0] if len(matches) == 1 else None


def resolve(given: object, known: Iterable[str], what: str = "variable") -> str:
    """Return the name among ``known`` that ``given`` means; ``2`` also means an array's ``x2``."""
    names = list(known)
    position = position_of(given, names)
    if position is None and isinstance(given, int | np.integer):
        position = position_of(f"x{given}", names)
    if position is None:
        raise unknown(what, given, names)
    return names[position]


def distinct(labels: Iterable[str]) -> list[str]:
    """Make labels unique by numbering the repeats: "lm", "lm (2)"."""
    wanted = list(labels)
    result: list[str] = []
    for label in wanted:
        candidate, number = label, 1
        while candidate in result or (number > 1 and candidate in wanted):
            number += 1
            candidate = f"{label} ({number})"
        result.append(candidate)
    return result
