"""A page of the user's own choosing: results, text, tables and figures, in order."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from explainers.data.containers import read_table
from explainers.data.files import require_writable
from explainers.plots import MAX_OBSERVATIONS, Style, colors_for, write_page
from explainers.plots.html.document import (
    Block,
    Choice,
    Exhibit,
    Finding,
    Link,
    Section,
    Table,
    Text,
)
from explainers.plots.layout.formatting import value_text
from explainers.results import Result
from explainers.results.shown import ShownResult, mentions, naming, result_table

_USAGE = (
    "write_report(results, path) takes one or more results, texts, tables or plotly figures, in a "
    "list or a dict by heading, and then a path."
)
#: Once a result's opening findings are this many characters long, no model gets a further one.
_OPENING = 250


def write_report(
    results: Any, path: str | PathLike[str], *, title: str = "Model report", **options: Any
) -> Path:
    """Write results, and your own text, tables and figures, as one page that works offline.

    A page of several results opens with the main findings of each. Your own summary goes above
    them: make it the first item of the list, or the first entry of the dict with the key None.

    Parameters
    ----------
    results : list, or dict by heading
        Of results, strings, data frames and plotly figures; a heading may have a list of them. In
        a string, an empty line starts a paragraph, and nothing is read as HTML or Markdown.
    path : path
        An existing file is replaced only once the new one is whole.
    title : str
    **options
        Plot options for every result, such as ``names`` and ``template``.

    Returns
    -------
    Path
    """
    parts = _parts(results)
    if not isinstance(path, str | PathLike) or not any(items for _, items in parts):
        raise TypeError(_USAGE)
    require_writable(path)
    given = [item for _, items in parts for item in items if isinstance(item, Result)]
    options = _checked(options, given)
    has_several_models = len({label for result in given for label in result.info}) > 1
    lead: list[Block] = []
    sections, findings = list[Section](), list[Finding]()
    for heading, items in parts:
        blocks: list[Block] = []
        for item in items:
            if isinstance(item, Result):
                shown = for_page(item, options)
                section = shown.section(_selector(shown))
                heading = section.title if heading is None else heading
                anchor = f"evidence-{len(sections) + 1}-{len(blocks) + 1}"
                findings += _opening(shown, heading or section.title, anchor, has_several_models)
                blocks += _anchored(section.blocks, anchor)
            else:
                # What the user puts before any result introduces the page.
                opens = not heading and not sections and not blocks and isinstance(item, str)
                (lead if opens else blocks).extend(_own_blocks(item))
        sections.append(Section(heading or "", blocks))
    findings = findings if len(given) > 1 else []
    return write_page(path, title, sections, lead, findings, options.get("template"))


def for_page(result: Result, options: Mapping[str, Any]) -> ShownResult:
    """Give a result those of a page's options that its plot has."""
    foreign = result.foreign_options(options)
    return ShownResult(result, {name: x for name, x in options.items() if name not in foreign})


def _parts(given: Any) -> list[tuple[str | None, list[Any]]]:
    """Return each heading with its items. None leaves the heading to the result."""
    if isinstance(given, Mapping):
        return [(None if key is None else str(key), _items(x)) for key, x in given.items()]
    items = _items(given)
    if all(isinstance(item, Result) for item in items):
        return [(None, [item]) for item in items]
    # Whether a text belongs to the result before it or after it is unknown, so none gets a heading.
    return [("", items)]


def _items(given: Any) -> list[Any]:
    is_one = _is_item(given) or isinstance(given, Mapping) or not isinstance(given, Iterable)
    items = [given] if is_one else list(given)
    for item in items:
        if not _is_item(item):
            raise TypeError(f"{_USAGE} It got a {type(item).__name__}.")
    return items


def _is_item(item: Any) -> bool:
    from narwhals.dependencies import is_into_dataframe
    from plotly.basedatatypes import BaseFigure

    return isinstance(item, Result | str | pd.Series | BaseFigure) or is_into_dataframe(item)


def _checked(options: dict[str, Any], results: Sequence[Result]) -> dict[str, Any]:
    """Refuse an option that nothing takes, and give each model one colour throughout."""
    Style(**options)
    foreign = [result.foreign_options(options) for result in results]
    for name in sorted(set.intersection(*foreign) if foreign else ()):
        raise ValueError(f"None of these results takes the option {name!r}. Leave it out.")
    colors = colors_for(label for result in results for label in result.info)
    return options | {"colors": colors | dict(options.get("colors") or {})}


def _selector(shown: ShownResult) -> str | None:
    """Choose what a result's views go over. A ``kind`` such as a beeswarm decides for itself."""
    column = shown.result.selector
    if column == "observation" and (
        shown.style.kind or len(shown.values(column)) > MAX_OBSERVATIONS
    ):
        return None
    return column


def _opening(shown: ShownResult, topic: str, anchor: str, must_name: bool) -> list[Finding]:
    """Sum up a result, unless it is about many single predictions, of which none leads."""
    if len(shown.values("observation")) > 1 or not shown.findings:
        return []
    labels = shown.style.labels
    texts = _taking_turns(shown.findings, labels)
    link = Link("Evidence" if texts == shown.findings else "More findings", anchor)
    text = "\n".join(texts)
    return [
        Finding(topic, naming(text, *labels) if must_name and len(labels) == 1 else text, [link])
    ]


def _taking_turns(findings: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Keep each model's first finding, and those of further turns while the whole is short."""
    counts, turns = Counter[tuple[str, ...]](), []
    for text in findings:
        about = tuple(label for label in labels if mentions(text, label))
        counts[about] += 1
        turns.append(counts[about])
    kept: list[str] = []
    for last in range(1, max(turns) + 1):
        if sum(map(len, kept)) < _OPENING:
            kept = [text for text, turn in zip(findings, turns, strict=True) if turn <= last]
    return kept


def _anchored(blocks: Sequence[Block], anchor: str) -> list[Block]:
    """Put an anchor where a result begins."""
    first, *others = blocks
    if isinstance(first, Choice):
        view, *views = first.views
        return [replace(first, views=[replace(view, anchor=anchor), *views]), *others]
    assert isinstance(first, Text | Exhibit)
    return [replace(first, anchor=anchor), *others]


def _own_blocks(item: Any) -> list[Block]:
    from plotly.basedatatypes import BaseFigure

    if isinstance(item, str):
        paragraphs = re.split(r"\n\s*\n", textwrap.dedent(item).strip())
        return [Text(paragraph) for paragraph in paragraphs if paragraph]
    if isinstance(item, BaseFigure):
        return [Exhibit(chart=item)]
    frame = _flat(item)
    # A table from a result, such as `reasons`, is shown as it would be under that result's chart.
    if list(frame.columns[:3]) == ["label", "type", "output"] and frame.columns.is_unique:
        return [Exhibit(table=replace(result_table(frame, {}), download=frame))]
    return [Exhibit(table=Table(frame))]


def _flat(table: Any) -> pd.DataFrame:
    """Make row labels that say something into columns, and give each column one name."""
    if isinstance(table, pd.Series):
        table = table.to_frame("value" if table.name is None else table.name)
    frame = table if isinstance(table, pd.DataFrame) else read_table(table, "A table")[0]
    names = [
        ", ".join(filter(None, map(value_text, name if isinstance(name, tuple) else [name])))
        for name in frame.columns
    ]
    if frame.index.names == [None] and frame.index.equals(pd.RangeIndex(len(frame))):
        return frame.set_axis(names, axis=1)
    labels = frame.index.set_names([None] * frame.index.nlevels).to_frame(index=False)
    row_names = ["" if name is None else value_text(name) for name in frame.index.names]
    whole = pd.concat([labels, frame.reset_index(drop=True)], axis=1, ignore_index=True)
    return whole.set_axis([*row_names, *names], axis=1)
