"""A panel: one subplot's traces, axes and titles, and its place in a grid."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

Trace = dict[str, Any]
#: The width of a character and the height of a line, at the size of a tick's label.
CHARACTER, LINE = 7.3, 16
#: As a trace's ``meta``: its texts form a column of numbers before the plot, so it has no ``x``.
NUMBERS = "numbers"
#: As a trace's ``meta``: it shows where the data lies, on a narrow axis of its own from 0 to 1.
STRIP = "strip"


class Cell(NamedTuple):
    """A place in a grid. A line of the grid has a ``heading``, and each column a ``title``."""

    heading: str
    title: str
    column: int
    n_columns: int


@dataclass
class Panel:
    """One subplot. Its titles and ``rows`` are plain text; plotly reads the rest as it is.

    Parameters
    ----------
    title, x_title, y_title : str
    traces : list of dict
        plotly traces, by default of the type ``"scatter"``.
    x, y : dict
        plotly axis properties, such as ``range``.
    rows : list of str
        For a horizontal chart: the label at y = 0, 1, ..., from the top.
    row_height, height : int
        In pixels: the least height of a row, and the height of a panel without rows.
    alone : bool
        Whether the panel takes the full width of the figure, unless it is in a grid.
    cell : Cell, optional
        Its place in a grid. Without one, panels fill each line in turn.
    min_width : int
        The columns of a grid stand side by side only if each plot gets this many pixels.
    """

    title: str = ""
    traces: list[Trace] = field(default_factory=list)
    x_title: str = ""
    y_title: str = ""
    x: dict[str, Any] = field(default_factory=dict)
    y: dict[str, Any] = field(default_factory=dict)
    rows: list[str] = field(default_factory=list)
    row_height: int = 26
    height: int = 190
    alone: bool = False
    cell: Cell | None = None
    min_width: int = 100

    def at(self, cell: Cell) -> "Panel":
        """Return this panel at a place in a grid, under that column's title if it has one."""
        is_grid = cell.n_columns > 1 or cell.heading
        return replace(self, title=cell.title or self.title, cell=cell if is_grid else None)

    def traces_of(self, role: str) -> list[Trace]:
        """Return the traces that are marked as `NUMBERS` or `STRIP`."""
        return [trace for trace in self.traces if trace.get("meta") == role]

    def coordinates(self, trace: Trace) -> Trace:
        """Return those of a trace's coordinates that depend on the axes, as plotly needs them."""
        if trace.get("meta") == NUMBERS:
            return {"x": np.full(len(trace["y"]), self.x["range"][0])}
        axes = {"x": self.x, "y": self.y}
        return {name: as_dates(trace[name]) for name in axes if axes[name].get("type") == "date"}


def as_dates(positions: Any) -> list[str | None]:
    """Write dates as text, since plotly.js would shift numbers to the reader's time zone."""
    milliseconds = np.array(positions, dtype=float)
    texts = np.datetime_as_string(np.nan_to_num(milliseconds).round().astype("M8[ms]"))
    return [
        None if np.isnan(at) else str(text) for at, text in zip(milliseconds, texts, strict=True)
    ]
