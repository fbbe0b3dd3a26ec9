"""A result as a page shows it: its chart, table, sentences and the record of how it was made."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from explainers.plots import Chart, Style, write_page
from explainers.plots.charts.marks import compact
from explainers.plots.html.document import (
    Block,
    Choice,
    Exhibit,
    Notes,
    Run,
    Section,
    Table,
    Text,
    View,
    walk,
)
from explainers.plots.layout.chart import notes_for
from explainers.plots.layout.formatting import value_text
from explainers.results.findings.sentences import sentence
from explainers.results.info import Info
from explainers.results.replicates import REPLICATES

if TYPE_CHECKING:
    from explainers.results.result import Result

#: These columns hold the user's own values, which are not rounded, and may be missing.
_DATA_COLUMNS = ("value", "output", "group", "stratum", "observation")
#: A table of at most this many rows and columns is on show under its chart.
_SHORT_TABLE = 8
#: A longer list in an option is only counted.
_LISTED_VALUES = 6
_SAMPLE_NOTE = "Based on a sample of "


@dataclass(frozen=True, eq=False)
class ShownResult:
    """A result together with the plot options of its page."""

    result: "Result"
    options: Mapping[str, Any]

    @cached_property
    def style(self) -> Style:
        """The options, checked against the result."""
        return self.result._style(self.options)

    @cached_property
    def chart(self) -> Chart | None:
        """The chart, if the result's class defines one."""
        return self.result.chart(self.style) if self._defines("chart") else None

    @cached_property
    def findings(self) -> list[str]:
        """The findings, if the result's class defines them."""
        return self.result.findings(self.style) if self._defines("findings") else []

    def _defines(self, hook: str) -> bool:
        # Only `Result` itself has the default.
        return sum(hook in vars(base) for base in type(self.result).__mro__) > 1

    @property
    def method(self) -> str:
        """The method's name, as a heading."""
        return self.chart.method if self.chart else self.result._type

    @property
    def title(self) -> str:
        """The method, and what it explains."""
        return self.style.title or self.method + (f": {self.chart.subject}" if self.chart else "")

    def values(self, column: str | None) -> list[Any]:
        """Return the distinct values of a column of the main table, if it has that column."""
        return list(self.table[column].unique()) if column in self.table else []

    def where(self, column: str | None, *values: Any) -> "ShownResult":
        """Keep to the rows that have one of these values."""
        tables = dict(self._tables_to_split)
        # A rule's conditions say what it means, and so are all needed wherever it is kept.
        for name in tables.keys() - {"conditions"}:
            if column in (table := tables[name]):
                tables[name] = table[table[column].isin(values)]
        return replace(self, result=type(self.result)(tables, self.result._info))

    @cached_property
    def _tables_to_split(self) -> dict[str, pd.DataFrame]:
        return {name: compact(table) for name, table in self.tables.items() if name != REPLICATES}

    def findings_about(self, label: str) -> list[str]:
        """Return one model's findings, which name it if there are others."""
        own = self.where("label", label).findings
        return own if len(self.style.labels) == 1 else [naming(text, label) for text in own]

    def without(self, column: str) -> "ShownResult":
        """Leave a column out of the main table."""
        tables = {**self.tables, "result": self.table.drop(columns=column, errors="ignore")}
        return replace(self, result=type(self.result)(tables, self.result._info))

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        """The result's own tables, which must not be changed."""
        return self.result._tables

    @property
    def table(self) -> pd.DataFrame:
        """The main table."""
        return self.tables["result"]

    @property
    def notes(self) -> list[str]:
        """The result's own notes. Those on its sample give way to the closing section."""
        return [note for note in self.style.notes if _SAMPLE_NOTE not in note]

    def exhibit(self, caption: str | None = None, anchor: str = "") -> Exhibit:
        """Return the chart over its table, which is closed."""
        notes = self.chart.footnotes(self.notes) if self.chart else self.notes
        caption = self.title if caption is None else caption
        table = result_table(self.result.page_table(), self.style.display_names)
        return Exhibit(caption, self.chart, table, self.result.guide, notes, self.runs, anchor)

    def exhibit_in_view(self, caption: str) -> Exhibit:
        """Return the exhibit without the result's `notes`, which are about all views together."""
        return replace(self.exhibit(caption), notes=self.chart.notes if self.chart else ())

    @property
    def runs(self) -> list[Run]:
        """How each model's part was computed, and by which engine."""
        infos = self.result._info.items()
        return [Run(self.method, f"{x} ({i.engine})", _rows(i), _settings(i)) for x, i in infos]

    def blocks(self, select: str | None = None, caption: str | None = None) -> list[Block]:
        """Return the findings and the exhibit, in a view for each value of the column ``select``.

        A chart that has views of its own always gets the page's selector in place of plotly's, so
        that the table, the axes and the keyboard follow the choice.
        """
        if select is None and self.chart and len(self.chart.views) > 1:
            select = self.result.selector
            if len(self.values(select)) != len(self.chart.views):
                return [*self._sentences(), self._own_views(self.chart, caption)]
        values = self.values(select)
        if select is None or len(values) < 2:
            return [*self._sentences(), _opened_if_short(self.exhibit(caption))]
        views = [self._view(select, value, caption) for value in values]
        choice = Choice(select, views)
        charts = [x.chart for x in walk([choice]) if isinstance(x, Exhibit) and x.chart]
        return [choice, Notes(notes_for(charts, self.notes) if charts else self.notes)]

    def _view(self, column: str, value: Any, caption: str | None) -> View:
        part = self.where(column, value)
        name = self.style.name(value) if column == "variable" else value_text(value)
        if part.chart and len(part.chart.views) > 1:
            return View(name, [part._own_views(part.chart, caption)])
        # The view's own heading says which one it is.
        title = part.title.removesuffix(f", {column} {name}")
        exhibit = part.exhibit_in_view(title if caption is None else caption)
        return View(name, [*part._sentences(), exhibit])

    def _sentences(self) -> list[Block]:
        return [Text(text, "finding", may_repeat=True) for text in self.findings]

    def _own_views(self, chart: Chart, caption: str | None) -> Choice:
        whole = self.exhibit(caption)
        views = [
            View(name, [replace(whole, chart=replace(chart, views={"": panels}))])
            for name, panels in chart.views.items()
        ]
        return Choice("view", views)

    def section(self, select: str | None = None) -> Section:
        """Return the blocks under the method's name."""
        # The heading needs no chart of all the views together.
        first = self.where(select, self.values(select)[0]) if self.values(select) else self
        return Section(first.method, self.blocks(select))

    def write(self, path: str | PathLike[str]) -> Path:
        """Write a page of this result alone."""
        section = Section("", self.blocks(caption=""))
        return write_page(path, self.title, [section], template=self.style.template)


def mentions(finding: str, label: str) -> bool:
    """Tell whether a finding has a model's label, other than as part of a word."""
    return re.search(rf"(?<!\w){re.escape(label)}(?!\w)", finding) is not None


def naming(finding: str, label: str) -> str:
    """Make a finding say which model it is about, if it does not yet."""
    if mentions(finding, label):
        return finding
    return sentence(f"in {label}", finding[0].lower() + finding[1:])


def result_table(frame: pd.DataFrame, names: Mapping[str, str]) -> Table:
    """Prepare a result's table for reading, with display ``names`` and rounded estimates."""
    is_one_type = "type" in frame and frame["type"].nunique() < 2
    frame = frame.drop(columns=["members", *["type"] * is_one_type], errors="ignore")
    # In a table of metrics, "value" is an estimate like any other.
    given = [name for name in _DATA_COLUMNS if name in frame and name != "value"]
    if "value" in frame and "variable" in frame:
        given.append("value")
        frame = frame.assign(
            value=frame["value"].astype(object).where(frame["value"].notna(), "missing")
        )
    if "variable" in frame and names:
        frame = frame.assign(variable=[names.get(name, name) for name in frame["variable"]])
    return Table(frame, [name for name in frame if name not in given])


def _opened_if_short(exhibit: Exhibit) -> Exhibit:
    table = exhibit.table
    is_short = table and len(table.frame) <= _SHORT_TABLE and table.frame.shape[1] <= _SHORT_TABLE
    return replace(exhibit, table=replace(table, is_open=True)) if table and is_short else exhibit


def _rows(info: Info) -> str:
    if any(note.startswith(_SAMPLE_NOTE) for note in info.notes):
        return f"a sample of {info.n_rows:,} of the {info.n_rows_total:,} rows"
    return f"{info.n_rows:,} row{'s' * (info.n_rows != 1)}"


def _settings(info: Info) -> str:
    settings = {name: value for name, value in info.options.items() if name != "n_rows"}
    settings |= {"scale": info.scale, "random_state": info.random_state}
    return ", ".join(f"{name}={_setting(x)}" for name, x in settings.items() if x is not None)


def _setting(value: Any) -> str:
    """Write an option briefly. Of a grid or a transition, only the variables are named."""
    if not pd.api.types.is_list_like(value):
        return value_text(value)
    names = isinstance(value, Mapping | list | tuple) and len(value) <= _LISTED_VALUES
    return f"[{', '.join(map(_setting, value))}]" if names else f"({len(value):,} values)"
