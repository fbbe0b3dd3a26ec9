"""Saying each thing once, and keeping advice for programmers out of the reader's way."""

from collections.abc import Iterable
from typing import NamedTuple

#: From these words on, a note is advice on options and calls. A page moves that to its end.
FOR_PROGRAMMERS = "In Python, "


class Remark(NamedTuple):
    """A sentence to show. One that an earlier view of the same choice has is left off paper."""

    text: str
    is_repeat: bool


class Remarks:
    """Follows a page from top to bottom, and tells which guides, notes and findings are new.

    Attributes
    ----------
    advice : dict of str to None
        The whole of each note that has a part for programmers, in order.
    """

    def __init__(self) -> None:
        self.advice: dict[str, None] = {}
        self._summary = ""
        self._said: set[str] = set()
        self._in_other_views: set[str] = set()
        self._in_this_view: set[str] = set()

    def new(self, texts: Iterable[str], may_repeat: bool = False) -> list[Remark]:
        """Return the reader's part of each text, unless the reader has met it already."""
        remarks = []
        for whole in texts:
            text, marker, _ = whole.partition(FOR_PROGRAMMERS)
            if marker:
                self.advice[whole] = None
            text = text.strip()
            is_met = text in self._said or f" {text}" in self._summary
            if text and (may_repeat or not is_met):
                self._said.add(text)
                self._in_this_view.add(text)
                remarks.append(Remark(text, text in self._in_other_views))
        return remarks

    def summarize(self, text: str) -> None:
        """Record an opening finding, which may join several that the sections would give."""
        self._summary += f" {text}"

    def begin_view(self) -> None:
        """Start a view. A reader may open it alone, so it cannot lean on the others."""
        self._in_this_view = set()

    def end_view(self) -> None:
        """Forget what the view said, except on paper."""
        self._said -= self._in_this_view
        self._in_other_views |= self._in_this_view
