"""What every result can do."""

import html
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, Unpack, cast

import pandas as pd

from explainers.data.files import require_writable
from explainers.data.names import distinct, listing
from explainers.data.option_docs import option_entries, with_entries
from explainers.plots import Chart, ResultSummary, Section, Style
from explainers.results.contrasts import Margins, Question, compared
from explainers.results.differences import ranked_differences
from explainers.results.images import write_image
from explainers.results.info import Info
from explainers.results.joining import joined
from explainers.results.plain_tables import plain_table
from explainers.results.plot_options import PlotOptions
from explainers.results.replicates import REPLICATES, compacted
from explainers.results.saved_file import SavedResult, write_result
from explainers.results.shown import ShownResult

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from explainers.results.versus import VersusResult

_SPECIAL_OPTIONS = ("kind", "curves", "color_by")
#: Every subclass, by its name in saved files.
RESULT_CLASSES: dict[str, type["Result"]] = {}


def _without_index(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Make row labels columns, since joining and exporting tables keep only those."""
    has_labels = any(table.index.names) or table.index.dtype.kind != "i"
    table = table.reset_index(allow_duplicates=True) if has_labels and len(table) else table
    if len(set(table.columns.tolist())) < table.shape[1]:
        raise ValueError(f"The table {name!r} has two columns of the same name. Rename one.")
    return table


class Result:
    """A long table, with a record of how each model's rows were computed.

    A result holds neither model nor data, and the tables that it returns are copies. To keep it,
    use `save`: pickles are only for transport between processes.

    Parameters
    ----------
    tables : dict of str to DataFrame
        ``"result"`` and any further tables, each with the columns ``label``, ``type``, ``output``.
    info : dict of str to Info
    """

    #: Results of one family can be overlaid. By default, a new class is a family of its own.
    family: ClassVar[str] = "tables"
    #: How to read the plot, in a sentence.
    guide: ClassVar[str] = ""
    #: The column that a report's selector goes over.
    selector: ClassVar[str | None] = None
    #: The properties that `tables` returns. By default it returns every stored table.
    public_tables: ClassVar[tuple[str, ...] | None] = None
    #: Which of ``kind``, ``curves`` and ``color_by`` its chart takes.
    plot_options: ClassVar[tuple[str, ...]] = _SPECIAL_OPTIONS
    #: What `versus` compares by default.
    estimate_column: ClassVar[str | None] = None
    #: For `differences`: the column to compare, and the columns that say which rows correspond.
    _compared: ClassVar[tuple[str, tuple[str, ...]] | None] = None

    def __init_subclass__(cls) -> None:
        RESULT_CLASSES[cls._saved_name()] = cls
        # One class's chart would leave the other's rows blank.
        if cls.family == Result.family:
            cls.family = f"{cls.__name__} results"

    @classmethod
    def _saved_name(cls) -> str:
        # The package's own names leave out the module, so that files survive a move.
        is_ours = cls.__module__.startswith("explainers.")
        return cls.__name__ if is_ours else f"{cls.__module__}.{cls.__qualname__}"

    def __init__(self, tables: Mapping[str, pd.DataFrame], info: Mapping[str, Info]) -> None:
        self._tables = {name: _without_index(name, table) for name, table in tables.items()}
        self._info = dict(info)

    @property
    def result(self) -> pd.DataFrame:
        """The table, at full precision."""
        return self._tables["result"].copy()

    @property
    def info(self) -> dict[str, Info]:
        """How each model's rows were computed, by label."""
        return {label: info.model_copy(deep=True) for label, info in self._info.items()}

    def table(self, name: str, how_to_get: str = "") -> pd.DataFrame:
        """Return a copy of a stored table; if there is none, the error ends with ``how_to_get``."""
        if name not in self._tables:
            raise AttributeError(f"This result has no {name}. {how_to_get}".strip())
        return self._tables[name].copy()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables by name, with one plain dtype per column, for Parquet, CSV or Excel.

        A column that mixes kinds of value, as ``value`` does across variables, becomes text at
        full precision. So do tuples, and dates with a time zone.
        """
        if self.public_tables is None:
            return {name: plain_table(t) for name, t in self._tables.items() if name != REPLICATES}
        names = [name for name in self.public_tables if name in self._tables]
        return {name: plain_table(getattr(self, name)) for name in names}

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the result as one JSON file, which `explainers.load` opens without the model.

        An existing file is replaced only once the new one is whole. Returns the path.
        """
        classes = [cls._saved_name() for cls in type(self).__mro__ if issubclass(cls, Result)]
        return write_result(path, SavedResult(classes, self._tables, self._info))

    @classmethod
    def concat(cls, results: Sequence["Result"]) -> Self:
        """Join results whose labels differ."""
        if len(results) == 1 and type(only := results[0]) is cls:
            return only
        tables = joined([result._tables for result in results])
        return cls(tables, {label: i for result in results for label, i in result._info.items()})

    @classmethod
    def of_groups(
        cls, results: Sequence["Result"], groups: Sequence[Any], info: Mapping[str, Info]
    ) -> Self:
        """Join the results of some groups of rows, with a column that names the group."""
        return cls(joined([result._tables for result in results], groups), info)

    def finished(self) -> Self:
        """Return the result as a call hands it over, with no replicates that could reveal rows."""
        return (
            type(self)(compacted(self._tables), self._info) if REPLICATES in self._tables else self
        )

    def _relabelled(self, labels: Iterator[str]) -> "Result":
        new = {label: next(labels) for label in self._info}
        tables = {name: t.assign(label=t["label"].map(new)) for name, t in self._tables.items()}
        return type(self)(tables, {new[label]: info for label, info in self._info.items()})

    def _overlaid(self, others: Sequence[Any]) -> Self:
        lists = (other if isinstance(other, list | tuple) else [other] for other in others)
        results = [self, *(result for group in lists for result in group)]
        for other in results:
            if getattr(other, "family", None) != self.family:
                what = getattr(other, "family", f"a {type(other).__name__}")
                raise ValueError(f"Cannot overlay {what} on {self.family}. Plot them separately.")
        infos = [info for result in results for info in result._info.values()]
        scales = {info.quantity if info.scale == "link" else info.scale for info in infos}
        if len(scales) > 1:
            raise ValueError(
                f"Cannot overlay results on different scales: {listing(sorted(scales))}."
            )
        if len(results) == 1:
            return self
        mixed = len({result._type for result in results}) > 1
        wanted = [
            f"{label} ({result._type})" if mixed else label
            for result in results
            for label in result._info
        ]
        labels = iter(distinct(wanted))
        return self.concat([result._relabelled(labels) for result in results])

    @property
    def _type(self) -> str:
        return ", ".join(self._tables["result"]["type"].unique())

    @property
    def _options(self) -> dict[str, Any]:
        return next(iter(self._info.values())).options

    @property
    def _level(self) -> float:
        return float(self._options.get("level", 0.95))

    @property
    def _notes(self) -> list[str]:
        """Each remark once, with the labels that it is about unless it is about all."""
        about: dict[str, list[str]] = {}
        for label, info in self._info.items():
            for note in info.remarks:
                about.setdefault(note, []).append(label)
        return [
            note if len(labels) == len(self._info) else f"{', '.join(labels)}: {note}"
            for note, labels in about.items()
        ]

    def foreign_options(self, options: Mapping[str, Any]) -> set[str]:
        """Name those of the given plot options that belong to other kinds of result."""
        special = (name for name in _SPECIAL_OPTIONS if name not in self.plot_options)
        return {name for name in special if options.get(name) not in (None, False)}

    def _style(self, options: Mapping[str, Any]) -> Style:
        for name in sorted(self.foreign_options(options)):
            raise ValueError(f"A plot of {self.family} has no option {name!r}. Leave it out.")
        quantities = {label: info.quantity for label, info in self._info.items()}
        first = next(iter(self._info.values()))
        table = self._tables["result"]
        variables = set(map(str, table["variable"].unique() if "variable" in table else ()))
        groups = first.options.get("groups")
        about = ResultSummary(quantities, self._notes, first.target, groups, variables)
        return Style(**options).for_result(about)

    def chart(self, style: Style) -> Chart:
        """Describe the plot. A subclass overrides this to get `plot`, pages and images."""
        raise NotImplementedError(
            f"A {self._type} result has no plot, as its class does not define chart(). Its table "
            "is in .result."
        )

    def findings(self, style: Style) -> list[str]:
        """Return the main findings as plain sentences. A subclass overrides this for `describe`."""
        return [f"This {self._type} result has {len(self._tables['result']):,} rows; see .result."]

    def describe(self, names: Mapping[Any, str] | None = None, digits: int = 3) -> str:
        """Say the main findings in a few plain sentences.

        Parameters
        ----------
        names : dict, optional
            Display names, by variable or class.
        digits : int
            Significant digits.
        """
        return "\n\n".join(self.findings(self._style({"names": names or {}, "digits": digits})))

    def page_table(self) -> pd.DataFrame:
        """Return the table that a page shows under the plot."""
        return self._tables["result"]

    def plot(
        self, *others: "Result | Sequence[Result]", **options: Unpack[PlotOptions]
    ) -> "Figure":
        """Return a plotly figure, without showing it.

        Parameters
        ----------
        *others : Result or list of Result
            Results of other models, or of another type in the same family, to draw as well.
        """
        merged = self._overlaid(others)
        return merged.chart(merged._style(options)).figure()

    plot.__doc__ = with_entries(plot.__doc__, "Other Parameters", option_entries(Style))

    def to_html(
        self,
        path: str | PathLike[str],
        *others: "Result | Sequence[Result]",
        **options: Unpack[PlotOptions],
    ) -> Path:
        """Write the plot and its table as one page that works offline, and return its path.

        ``others`` and ``options`` are as in `plot`.
        """
        require_writable(path)
        return ShownResult(self._overlaid(others), options).write(path)

    def to_image(
        self,
        path: str | PathLike[str],
        *others: "Result | Sequence[Result]",
        **options: Unpack[PlotOptions],
    ) -> Path:
        """Write the plot as PNG, SVG or PDF, by the path's suffix, and return the path.

        It needs the extra ``explainers[images]``, and Chrome or Chromium. ``others`` and
        ``options`` are as in `plot`.
        """
        return write_image(path, self.plot(*others, **options))

    def section(self, select: str | None = None, **options: Any) -> Section:
        """Prepare this result for a page, with a selector over the column ``select`` if given."""
        return ShownResult(self, options).section(select)

    def versus(
        self,
        over: Literal["label", "group", "value"],
        reference: Any = None,
        ratio: bool = False,
        *,
        column: str | None = None,
    ) -> "VersusResult":
        """Compare each model, group or value with a reference, and say whether that may be chance.

        The intervals cover what this result's do, and respect what the two sides share: models
        share the rows and any paired draws, and groups and values share the model's draws. A
        result without intervals gives the estimate alone.

        Parameters
        ----------
        over : {"label", "group", "value"}
            Compare the models, the groups, or the values along each input.
        reference : optional
            The one to compare the others with; by default the first. For values, also
            ``{variable: value}``. It must be a point of the grid.
        ratio : bool
            Divide by the reference, in place of subtracting it.
        column : str, optional
            The quantity to compare, where the result has several.

        Returns
        -------
        VersusResult

        Examples
        --------
        >>> profile = explainer.model_profile(variables="bmi", grid={"bmi": [20, 30]})
        >>> profile.versus("value", reference=20).result["estimate"].round().tolist()
        [56.0]
        """
        question = Question(over, reference, ratio, column)
        tables, info = compared(
            self._tables, self._info, self.estimate_column, question, self._margins()
        )
        return cast("VersusResult", RESULT_CLASSES["VersusResult"](tables, info))

    def _margins(self) -> Margins:
        """Give the rows' own intervals, where groups and values rest on separate rows."""
        return {}

    def differences(self) -> pd.DataFrame:
        """Rank the variables on which the compared models disagree most.

        Returns
        -------
        DataFrame
            ``variable`` and ``difference``: the range over the models, as a
            root mean square over observations, outputs and points. Profiles are centred first
            and weighted by the data, so a constant shift is no disagreement.
        """
        if self._compared is None:
            raise ValueError(f"A {self._type} result has no variables to rank. See its .result.")
        if len(self._info) < 2:
            raise ValueError("differences() needs a result of several models, from compare(...).")
        return ranked_differences(self._comparable(), *self._compared, len(self._info))

    def _comparable(self) -> pd.DataFrame:
        return self._tables["result"]

    def _heading(self) -> str:
        quantities = ", ".join(dict.fromkeys(info.quantity for info in self._info.values()))
        outputs = listing(self._tables["result"]["output"].unique(), 5)
        return f"{self._type} of {', '.join(self._info)}: {quantities}, output {outputs}"

    def _brief(self) -> pd.DataFrame:
        """Leave out what the heading says."""
        table = self._tables["result"]
        same = [name for name in ("label", "type", "output") if table[name].nunique() == 1]
        return table.drop(columns=[*same, "members"], errors="ignore")

    def __repr__(self) -> str:
        return "\n".join([self._heading(), self._brief().to_string(max_rows=30), *self._notes])

    def _repr_html_(self) -> str:
        heading, *notes = (
            f"<p>{html.escape(line)}</p>" for line in (self._heading(), *self._notes)
        )
        table = self._brief().to_html(max_rows=30, border=0)
        # These classes keep a notebook from reading "$x$" as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{table}{"".join(notes)}</div>'
