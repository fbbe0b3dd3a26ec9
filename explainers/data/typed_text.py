"""Parsing text that stands for a number, a boolean, a date or a duration.

The text is parsed under every convention that the user may have meant, and is accepted only if all
the results agree. Otherwise each function raises a ValueError, whose message completes the sentence
"Column 'x' got 'text', ...".
"""

import datetime
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import product
from typing import Any

import pandas as pd
from dateutil import parser
from pydantic import TypeAdapter

#: Text is parsed with both defaults, so that a missing year, month or day makes it ambiguous.
_DEFAULT_DAYS = (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 3))


def _unambiguous(readers: Iterable[Callable[[], Any]], expected: str) -> Any:
    readings = []
    for read in readers:
        with suppress(ValueError, ArithmeticError):
            readings.append(read())
    if not readings:
        raise ValueError(f"but it holds {expected}.")
    for other in readings[1:]:
        if other != readings[0]:
            raise ValueError(
                f"which is ambiguous: it may be {readings[0]} or {other}. It holds {expected}."
            )
    return readings[0]


def read_number(text: str) -> Decimal:
    """Read a number exactly. A comma is refused, since it may mark decimals or thousands."""
    readers = [] if "snan" in text.lower() else [partial(Decimal, text)]
    number: Decimal = _unambiguous(readers, "numbers, written like 1234.5")
    return number


def read_boolean(text: str) -> bool:
    """Read "true", "yes", "1" and their like."""
    read = partial(TypeAdapter(bool).validate_python, text.strip().removesuffix(".0"))
    return bool(_unambiguous([read], "True and False"))


def read_duration(text: str) -> pd.Timedelta:
    """Read a length of time that names its unit."""
    text = text.strip()
    expected = "durations, written like '3 days' or '01:30:00'"
    if re.match(r"-?P", text):
        # pandas misreads fractions in ISO 8601, and months and years have no one length.
        read = partial(TypeAdapter(datetime.timedelta).validate_python, text)
        return pd.Timedelta(_unambiguous([] if re.match(r"[^T]*[MY]", text) else [read], expected))

    def in_words() -> pd.Timedelta:
        # pandas skips whatever stands between digits, and reads a bare number as nanoseconds.
        for number in re.findall(r"\d[^A-Za-z:]*\d", text):
            Decimal(number)
        return pd.Timedelta(text)

    return _unambiguous([in_words] if re.search(r"[A-Za-z:]", text) else [], expected)


def read_time(text: str) -> datetime.time:
    """Read a time of day."""
    read = partial(datetime.time.fromisoformat, text.strip())
    time: datetime.time = _unambiguous([read] * (":" in text), "times of day, written like '10:30'")
    return time


class _Century(parser.parserinfo):  # type: ignore[misc]
    """Puts a year of two digits in a given century."""

    def __init__(self, century: int) -> None:
        super().__init__()
        self._start = century

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year + self._start if year < 100 and not century_specified else year


def _zone(name: str | None, offset: int | None) -> int | None:
    if name is not None and offset is None:
        # "EST" and "IST" each stand for several zones.
        raise ValueError(name)
    return offset


def _drop_zone_name(word: re.Match[str]) -> str:
    info = parser.parserinfo()
    is_known = any(read(word[1]) is not None for read in (info.month, info.weekday, info.ampm))
    return word[0] if is_known or word[1] in ("st", "nd", "rd", "th") else ""


def read_timestamp(text: str) -> pd.Timestamp:
    """Read a whole date, perhaps with a time and an offset from UTC."""
    text = text.strip()
    year_first = {"yearfirst": True}
    # Nobody writes year, day, month, which the parser would otherwise offer.
    orders = [year_first] if text[:4].isdigit() else [{}, {"dayfirst": True}, year_first]
    # "GMT+2" is ahead of UTC in common use, and behind it to POSIX and the parser.
    spellings = dict.fromkeys([text, re.sub(r"([A-Za-z]+)\s*(?=[+-]\d)", _drop_zone_name, text)])
    conventions = product(map(_Century, (2000, 1900)), spellings, _DEFAULT_DAYS, orders)
    timestamp = _unambiguous(
        (
            partial(parser.parser(century).parse, spelling, default, tzinfos=_zone, **order)
            for century, spelling, default, order in conventions
        ),
        "dates, written like '2024-01-31' or '2024-01-31 10:00+02:00', which leave no doubt "
        "about the day or the month first",
    )
    named = {parser.parserinfo().weekday(word) for word in re.findall(r"[A-Za-z]+", text)}
    if named - {None, timestamp.weekday()}:
        raise ValueError(f"but {timestamp.date()} is a {timestamp:%A}.")
    # The parser stops at microseconds.
    finer = re.search(r":\d\d[.,]\d{6}(\d{1,3})", text)
    nanoseconds = int(finer[1].ljust(3, "0")) if finer else 0
    timestamp = pd.Timestamp(timestamp)
    return timestamp + pd.Timedelta(nanoseconds) if nanoseconds else timestamp


def looks_like_a_date(text: object) -> bool:
    """Tell whether text names a year and a month, in whatever order."""
    if not isinstance(text, str) or (text.isdigit() and len(text) != 8):
        return False
    try:
        first, second = (parser.parse(text, default=day, ignoretz=True) for day in _DEFAULT_DAYS)
    except (ValueError, ArithmeticError):
        return False
    return (first.year, first.month) == (second.year, second.month) and first.year > 1800
