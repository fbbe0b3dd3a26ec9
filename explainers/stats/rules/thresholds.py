"""The roundest threshold between two of a column's values."""

import datetime
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal, localcontext
from typing import Any

import pandas as pd

_STARTS = {"month": 1, "day": 1, "hour": 0, "minute": 0, "second": 0, "microsecond": 0}


def round_number(low: Any, high: Any) -> int | float:
    """Return the roundest number that is at least ``low`` and below ``high``."""
    with localcontext(Context(prec=60)):
        # Through text, a float32 counts as the short decimal that it prints as.
        start, end = (Decimal(str(x)) for x in (low, high))
        if start <= 0 < end:
            return 0
        start = 2 * end - 1 if start.is_infinite() else start
        end = 2 * start if end.is_infinite() else end
        unit = Decimal(10) ** (max(abs(start), abs(end)).adjusted() + 1)
        while True:
            for step in (unit, unit / 2):
                first, stop = ((x / step).to_integral(ROUND_CEILING) for x in (start, end))
                if first < stop or first * step == start:
                    found = max(first, ((first + stop - 1) / 2).to_integral(ROUND_FLOOR)) * step
                    is_whole = found == int(found) and abs(found) < 2**64
                    return int(found) if is_whole else float(found)
            unit /= 10


def round_time(low: Any, high: Any) -> Any:
    """Return the roundest date or duration that is above ``low`` and at most ``high``."""
    if not isinstance(high, datetime.date):
        start, end = pd.Timedelta(low), pd.Timedelta(high)
        floors = (end.floor(unit) for unit in ("100D", "10D", "D", "h", "min", "s"))
        return next((floor for floor in floors if floor > start), end)
    start, end = pd.Timestamp(low), pd.Timestamp(high)
    clock = end.tz_localize(None).replace(nanosecond=0)
    # The start of its year, of its month, of its day, and so on.
    floors = (
        clock.replace(**dict(list(_STARTS.items())[kept:])).tz_localize(end.tz, "NaT", "NaT")
        for kept in range(len(_STARTS))
    )
    found = next((floor for floor in floors if start < floor <= end), end)
    return found.date() if type(high) is datetime.date else found
