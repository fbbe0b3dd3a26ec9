"""The positions of panels in a figure of a given width.

plotly neither wraps text nor makes room between subplots, so room is worked out here, in pixels,
from the length of each text.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from explainers.plots.layout.formatting import wrap
from explainers.plots.layout.panels import CHARACTER, LINE, NUMBERS, Cell, Panel

_EDGE = 14


@dataclass
class Slot:
    """One position in the figure, and the panel that each view shows there."""

    index: int
    panels: Sequence[Panel]
    figure_width: int
    gutter: float  #: the room for a column of numbers between the labels and the plot
    shows_labels: bool = True
    x: tuple[float, float] = (0, 0)
    y: tuple[float, float] = (0, 0)
    heading_at: float | None = None  #: the top of the heading, if this slot opens one

    @property
    def cell(self) -> Cell | None:
        return self.panels[0].cell

    @cached_property
    def _label_width(self) -> int:
        room = min(0.4 * self.figure_width, 0.56 * self.figure_width - self.gutter)
        return min(30, int(room / CHARACTER))

    @cached_property
    def labels(self) -> list[list[list[str]]]:
        """The lines of each row's label, in each view."""
        return [[wrap(row, self._label_width) for row in panel.rows] for panel in self.panels]

    @property
    def left(self) -> float:
        first = self.panels[0]
        if not self.shows_labels:
            return 2 * _EDGE if not self.gutter else _EDGE + self.gutter
        if not first.rows:
            return 62 + LINE * len(self.y_title(first)) * bool(first.y_title)
        rows = (row for panel in self.panels for row in panel.rows)
        longest = max(len(line) for row in rows for line in row.split("\n"))
        return _EDGE + CHARACTER * min(longest, self._label_width) + 6 + self.gutter

    @property
    def height(self) -> float:
        heights = [
            len(panel.rows) * max(panel.row_height, 8 + LINE * max(map(len, labels)))
            for panel, labels in zip(self.panels, self.labels, strict=True)
            if panel.rows
        ]
        return max(heights, default=self.panels[0].height)

    def y_title(self, panel: Panel) -> list[str]:
        return wrap(panel.y_title, int((panel.height + 30) / CHARACTER))

    def heading(self, panel: Panel) -> list[str]:
        return wrap(panel.cell.heading if panel.cell else "", int((self.figure_width - 20) / 8.6))

    def wrapped(self, text: str) -> list[str]:
        """Wrap a text that stands above or below the panel."""
        return wrap(text, int((self.x[1] - self.x[0] + _EDGE + self.gutter / 2) / CHARACTER))

    def n_lines(self, attribute: str) -> int:
        texts = [getattr(panel, attribute) for panel in self.panels]
        return max(len(self.wrapped(text)) if text else 0 for text in texts)

    def repeats_labels_of(self, other: "Slot") -> bool:
        if self.panels[0].rows:
            return [p.rows for p in self.panels] == [p.rows for p in other.panels]
        own, theirs = self.panels[0], other.panels[0]
        is_same = (own.y_title, own.rows) == (theirs.y_title, theirs.rows) and own.y == theirs.y
        return is_same and "range" in own.y


#: The slots of one line of the figure, with None for an empty place.
Line = list[Slot | None]


def place(
    views: Sequence[Sequence[Panel]], width: int, right: int, columns: int, limit: int | None
) -> tuple[list[Slot], float]:
    """Give each panel its position, leaving a margin of ``right``; also return the height.

    Loose panels fill lines of ``columns``. No line of a grid is longer than ``limit``.
    """
    by_slot = list(zip(*views, strict=True))
    digits = [_longest_number(panels) for panels in by_slot]
    gutter = 8 + 6.4 * max(digits, default=0)
    slots = [Slot(i, panels, width, gutter * bool(digits[i])) for i, panels in enumerate(by_slot)]
    lines: list[Line] = []
    for n_columns, run in groupby(slots, lambda slot: slot.cell and slot.cell.n_columns):
        if n_columns:
            lines += _grid_lines(list(run), n_columns, limit or n_columns, width - right)
        else:
            lines += _loose_lines(list(run), limit or columns)
    height, heading = 0.0, ""
    for line in lines:
        first = next(filter(None, line))
        previous, heading = heading, first.cell.heading if first.cell else ""
        if heading and heading != previous:
            first.heading_at = height + 4
            height += 6 + 18 * max(len(first.heading(panel)) for panel in first.panels)
        height = _place_line(line, height, width - right)
    return slots, height


def _longest_number(panels: Sequence[Panel]) -> int:
    traces = (trace for panel in panels for trace in panel.traces_of(NUMBERS))
    return max((len(text) for trace in traces for text in trace["text"]), default=0)


def _loose_lines(slots: list[Slot], columns: int) -> list[Line]:
    lines: list[list[Slot]] = []
    for slot in slots:
        last = lines[-1][-1] if lines and len(lines[-1]) < columns else None
        if (
            last
            and not (slot.panels[0].alone or last.panels[0].alone)
            and [p.rows for p in last.panels] == [p.rows for p in slot.panels]
        ):
            lines[-1].append(slot)
        else:
            lines.append([slot])
    return [list(line) for line in lines]


def _grid_lines(slots: list[Slot], n_columns: int, limit: int, room: float) -> list[Line]:
    """Keep each line of a grid whole. If there is no room, break all of them in the same places."""
    blocks: list[Line] = []
    previous = None
    for slot in slots:
        assert slot.cell
        if not previous or slot.cell.column <= previous.column or slot.cell[0] != previous.heading:
            blocks.append([None] * n_columns)
        blocks[-1][slot.cell.column], previous = slot, slot.cell
    needed = max(panel.min_width for slot in slots for panel in slot.panels)
    for across in range(min(n_columns, limit), 0, -1):
        # Three columns as two and one would look like a grid of two.
        if across > 1 and (n_columns, across) == (3, 2) and len(blocks) > 1:
            continue
        parts = (block[at : at + across] for block in blocks for at in range(0, n_columns, across))
        lines = [part + [None] * (across - len(part)) for part in parts if any(part)]
        if all(room - sum(_margins(line)) >= across * needed for line in lines):
            break
    return lines


def _margins(line: Line) -> list[float]:
    """Hide the labels that repeat those to their left, and return the room before each plot."""
    present = list(filter(None, line))
    for before, slot in zip([None, *present], present, strict=False):
        slot.shows_labels = not (before and slot.repeats_labels_of(before))
    gap = max(2 * _EDGE, _EDGE + present[0].gutter)
    # Labels that belong after an empty place are written in it, so that the columns stay aligned.
    return [present[0].left, *(s.left if s and s is not present[0] else gap for s in line[1:])]


def _place_line(line: Line, top: float, right: float) -> float:
    """Give a line's panels equal widths below ``top``, and return where the line ends."""
    margins, slots = _margins(line), list(filter(None, line))
    width, cursor = (right - sum(margins)) / len(line), 0.0
    for slot, margin in zip(line, margins, strict=True):
        cursor += margin + width
        if slot:
            slot.x = (cursor - width, cursor)
    top += 8 + LINE * max(slot.n_lines("title") for slot in slots)
    bottom = top + max(slot.height for slot in slots)
    for slot in slots:
        slot.y = (top, bottom)
    has_dates = any(slot.panels[0].x.get("type") == "date" for slot in slots)
    return bottom + 38 + LINE * (has_dates + max(slot.n_lines("x_title") for slot in slots))
