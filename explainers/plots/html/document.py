"""What a page is made of. Every string here is plain text, and is escaped when it is written."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import pandas as pd


class Link(NamedTuple):
    """A link to the section, exhibit or view that has this ``anchor``."""

    text: str
    anchor: str


class Finding(NamedTuple):
    """One entry of the summary that opens a page."""

    topic: str
    text: str
    links: Sequence[Link]


class Run(NamedTuple):
    """How a result was computed, for the section that closes a page."""

    method: str
    models: str
    rows: str
    settings: str


@dataclass(frozen=True)
class Text:
    """A paragraph. The user's ``"prose"`` is always shown, and the other roles only once.

    A finding that ``may_repeat`` is shown even if the opening, or another result, has its words.
    """

    text: str
    role: Literal["prose", "finding", "guide"] = "prose"
    links: Sequence[Link] = ()
    may_repeat: bool = False
    anchor: str = ""


@dataclass(frozen=True)
class Notes:
    """Small print. A page shows each note once."""

    texts: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Names with their values, such as an observation's inputs. A ``summary`` folds them away."""

    pairs: Sequence[tuple[str, str]]
    is_prominent: bool = False
    summary: str = ""


@dataclass(frozen=True, eq=False)
class Table:
    """A table that can be searched and downloaded.

    Attributes
    ----------
    estimates : sequence of str
        The columns to round for reading. Others hold values of the data, and are shown as given.
    is_open : bool
        Whether it is on show from the start, under a chart. Without a chart it always is.
    download : DataFrame, optional
        The numbers behind a ``frame`` that holds them as formatted text.
    """

    frame: pd.DataFrame
    estimates: Sequence[str] = ()
    is_open: bool = False
    download: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A `Chart` or a plotly figure, a table, or both, with what a reader needs to read them."""

    caption: str = ""
    chart: Any = None
    table: Table | None = None
    guide: str = ""
    notes: Sequence[str] = ()
    runs: Sequence[Run] = ()
    anchor: str = ""


@dataclass(frozen=True)
class View:
    """One option of a `Choice`. A search looks in its ``name`` and its ``keywords``."""

    name: str
    blocks: Sequence["Block"]
    anchor: str = ""
    keywords: str = ""


@dataclass(frozen=True)
class Choice:
    """Views of which a screen shows one at a time, and paper all. ``noun`` says what they are."""

    noun: str
    views: Sequence[View]


Block: TypeAlias = Text | Notes | Facts | Exhibit | Choice


@dataclass(frozen=True)
class Section:
    """Blocks under a heading, if it has one. ``short_title`` stands for it in the contents."""

    title: str
    blocks: Sequence[Block]
    anchor: str = ""
    short_title: str = ""


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield the blocks in reading order, with those inside views."""
    for block in blocks:
        yield block
        for view in block.views if isinstance(block, Choice) else ():
            yield from walk(view.blocks)
