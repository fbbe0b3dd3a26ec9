"""Hover labels that show every model at the place that is pointed at."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from explainers.plots.charts import marks
from explainers.plots.layout.formatting import hover_text
from explainers.plots.layout.style import Style

#: With more series than this at one place, a label shows only the one that is pointed at.
_MAX_SERIES = 12
_SERIES = ("label", "output", *marks.GROUPS, "observation")
_INDENT = "\N{NO-BREAK SPACE}" * 3


def hover_texts(
    table: pd.DataFrame,
    places: Iterable[str],
    column: str,
    quantity: str,
    style: Style,
    *,
    signed: bool = False,
    interval: Sequence[str] | None = None,
    details: Mapping[str, str] | None = None,
    series: Sequence[str] = _SERIES,
) -> NDArray[np.object_]:
    """Return a label for each row, which lists all rows at the same place.

    Parameters
    ----------
    table : DataFrame
    places : list of str
        The first lines of each row's label, such as ``"age = 40"``.
    column, quantity : str
        The number that is drawn, and what it is, with its unit.
    style : Style
    signed : bool
        Whether positive numbers get a plus sign.
    interval : pair of str, optional
        The columns with the ends of an interval.
    details : dict, optional
        Further columns of numbers or text, by the name to show. Absent ones are passed over, and
        one that is the same for all series is shown once.
    series : list of str
        The columns that tell the rows at one place apart.
    """
    readings = _texts(table[column], style, signed)
    if interval and interval[0] in table:
        ends = zip(
            readings, *(_texts(table[name], style, signed) for name in interval), strict=True
        )
        readings = [f"{mid} ({low} to {high})" if low and high else mid for mid, low, high in ends]
    extras = [
        [text and f"{name}: {text}" for text in _texts(table[source], style)]
        for name, source in (details or {}).items()
        if source in table
    ]
    keys = marks.varying(table, series)
    cells = list(zip(*(table[name].tolist() for name in keys), strict=True)) or [()] * len(table)
    names = {cell: marks.caption(dict(zip(keys, cell, strict=True)), style) for cell in set(cells)}
    at: dict[str, list[int]] = {}
    for position, place in enumerate(places):
        at.setdefault(place, []).append(position)
    texts = np.empty(len(table), dtype=object)
    for place, rows in at.items():
        for part in [rows] if len(rows) <= _MAX_SERIES else [[row] for row in rows]:
            lines = [*place.split("\n"), quantity if keys else ""]
            own = [extra for extra in extras if len({extra[row] for row in part}) > 1]
            for row in part:
                lines.append(f"{names[cells[row]] or quantity}: {readings[row] or 'none'}")
                lines += [_INDENT + extra[row] for extra in own if extra[row]]
            lines += [extra[part[0]] for extra in extras if not any(extra is one for one in own)]
            texts[part] = hover_text(lines)
    return texts


def _texts(values: pd.Series, style: Style, signed: bool = False) -> list[str]:
    def text(value: Any) -> str:
        if isinstance(value, float):
            return style.number(value, signed)
        return "" if value is None or value is pd.NA else str(value)

    return list(map(text, values.tolist()))


def percentages(shares: pd.Series, style: Style) -> list[str]:
    """Write shares as percentages, for the ``details`` of `hover_texts`."""
    return [text and f"{text}%" for text in _texts(100.0 * shares, style)]
