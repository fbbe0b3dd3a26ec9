"""The one style of all plots: its options and its colours."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import pandas as pd
from pydantic import Field, PositiveInt, PrivateAttr

from explainers.data.grouping import NAME_SEPARATOR, SEPARATOR
from explainers.data.names import resolve
from explainers.data.options import Options
from explainers.plots.layout import formatting

#: Paul Tol's bright and muted schemes, which colour-blind readers can tell apart.
PALETTE = (
    *("#4477AA", "#EE6677", "#228833", "#CCBB44", "#66CCEE"),
    *("#AA3377", "#44AA99", "#999933", "#CC6677", "#8877CC"),
)
UP, DOWN = "#2B9AA0", "#E58B22"
#: The mean curve, over ICE curves in the colours of `RAMP` or `PALETTE`.
BOLD = "#D62728"
#: Translucent greys suit light and dark templates alike.
NEUTRAL, FAINT = "rgba(128,128,128,0.9)", "rgba(128,128,128,0.3)"
#: The opacity of a bar that is not to be relied on.
PALE = 0.4
#: From low values to high, avoiding the ends that vanish on white or black.
RAMP = ("#7562CC", "#3A7CB8", "#21A08C", "#7CC04B", "#E6B422")
_BARE = re.compile(r"(yes|no|true|false|missing|to|[\W\d])+|.", re.IGNORECASE)


def colors_for(labels: Iterable[Hashable]) -> dict[Any, str]:
    """Give each label its colour, in order of first appearance."""
    return dict(zip(dict.fromkeys(labels), cycle(PALETTE)))


class ResultSummary(NamedTuple):
    """What a chart needs from a result besides its tables, for titles and notes."""

    quantities: Mapping[str, str]  #: by model label
    notes: Sequence[str]
    target: str | None = None
    groups: Hashable | None = None
    variables: Collection[str] = ()


class Style(Options):
    """The options of every ``plot`` and ``to_html``.

    Parameters
    ----------
    title : str, optional
        By default, the method and what is explained. ``""`` gives a bare figure for print, with
        neither title nor notes.
    names : dict, optional
        Display names, by variable or class.
    digits : int
        Significant digits, beside the bars and on hovering.
    max_vars : int, optional
        The most variables to draw: by default 10 in break-downs, whose smaller steps are summed,
        20 in rankings, and all in profiles. There it also caps an input's levels, at 10 or more.
    kind : str, optional
        For ``predict_parts``: ``"waterfall"``, ``"bars"``, ``"violins"``, ``"effects"``,
        ``"beeswarm"`` or ``"importance"``; for Shapley values also ``"dependence"``, and for their
        interactions ``"matrix"``. For performance: a curve such as ``"roc"`` or
        ``"gains"``, or ``"metrics"``, ``"confusion"`` or ``"cutoffs"``. For diagnostics:
        ``"means"`` or ``"ratio"``. For fairness: ``"ratios"`` or ``"cutoffs"``.
    curves : bool
        Draw the ICE curves of a partial dependence profile, at most 100 of them.
    color_by : str, optional
        Draw the ICE curves, or a dependence plot's dots, coloured by this variable.
    share_y : bool
        Whether the panels of a profile have one range, so that effects can be compared by eye.
    colors : dict, optional
        Colours, by model label.
    columns : int, optional
        The most panels side by side.
    width : int, optional
        In pixels. By default the figure fills its container and is laid out for 720 or more.
    template : str or plotly template, optional
        By default ``plotly.io.templates.default`` if that was changed, else ``"plotly_white"``.
    """

    title: str | None = None
    names: dict[Any, str] = Field(default_factory=dict)
    digits: int = Field(default=formatting.DIGITS, ge=1, le=15)
    max_vars: PositiveInt | None = None
    kind: str | None = None
    curves: bool = False
    color_by: Hashable | None = None
    share_y: bool = True
    colors: dict[str, str] = Field(default_factory=dict)
    columns: PositiveInt | None = None
    width: int | None = Field(default=None, ge=280)
    template: Any = None

    _about: ResultSummary = PrivateAttr(default=ResultSummary({}, ()))

    def for_result(self, about: ResultSummary) -> "Style":
        """Return these options together with a result's labels, notes and target."""
        style = self.model_copy()
        style._about = about
        return style

    @property
    def notes(self) -> list[str]:
        """The result's notes, which are printed under the figure."""
        return list(self._about.notes)

    @property
    def grouping(self) -> str:
        """What a title says about the option ``groups``."""
        return "" if self._about.groups is None else f", by {self.name(str(self._about.groups))}"

    @property
    def labels(self) -> list[str]:
        """The models, in order."""
        return list(self._about.quantities)

    def color(self, label: str) -> str:
        """Return a model's colour."""
        return self.colors.get(label) or colors_for(self._about.quantities)[label]

    def name(self, variable: str) -> str:
        """Return a variable's display name."""
        return self.display_names.get(variable, variable)

    def output_name(self, output: Hashable) -> str:
        """Return the display name of a class or another output."""
        text = formatting.value_text(output)
        # Where columns are numbered, names={1: "age"} is not about the class 1.
        if text in self._about.variables:
            return text
        return self.names.get(output) or self.display_names.get(text, text)

    def group_name(self, group: object, column: Hashable | None = None) -> str:
        """Name a group of ``column``, or of ``groups``. A bare "yes" also gets its column."""
        text, column = formatting.value_text(group), column or self._about.groups
        if column is None:
            return text
        columns, levels = str(column).split(NAME_SEPARATOR), text.split(SEPARATOR)
        if len(columns) != len(levels):
            columns, levels = [str(column)], [text]
        shown = (level if level.strip() else f'"{level}"' for level in levels)
        return SEPARATOR.join(
            f"{self.name(name)} = {level}" if _BARE.fullmatch(level) else level
            for name, level in zip(columns, shown, strict=True)
        )

    @property
    def display_names(self) -> dict[str, str]:
        """The option ``names``, with its keys as text, like the variables in result tables."""
        return {str(variable): name for variable, name in self.names.items()}

    def number(self, value: float, signed: bool = False) -> str:
        """Format a number beside a bar."""
        return formatting.number(value, self.digits, signed)

    def quantity(self, table: pd.DataFrame) -> str:
        """Name the output and scale of the given rows of a result, for a title."""
        target = self._about.target and self.name(self._about.target)
        outputs = table["output"].unique()
        return formatting.quantity_name(self.scale(table), outputs, target, self.output_name)

    def scale(self, table: pd.DataFrame) -> str:
        """Name the scale alone, such as "probability", for an axis that several outputs share."""
        quantities = [self._about.quantities[label] for label in table["label"].unique()]
        return " or ".join(dict.fromkeys(quantities))

    def mixes_units(self, table: pd.DataFrame) -> bool:
        """Tell whether the outputs cannot share an axis, as a regression's several targets."""
        return "prediction" in self._about.quantities.values() and table["output"].nunique() > 1

    def axis_title(self, table: pd.DataFrame) -> str:
        """Name what an axis holds. Several outputs are told apart by titles or colours."""
        return self.quantity(table) if table["output"].nunique() <= 1 else self.scale(table)

    def choose_kind(self, kinds: Sequence[str], default: str) -> str:
        """Return the option ``kind``, which must be one of ``kinds``."""
        return default if self.kind is None else resolve(self.kind, kinds, "kind of plot")

    def resolved_template(self) -> Any:
        """Return the plotly template as an object."""
        import plotly.io as pio

        default = pio.templates.default or "none"
        chosen = self.template or ("plotly_white" if default == "plotly" else default)
        if isinstance(chosen, str):
            for part in chosen.split("+"):
                resolve(part, pio.templates, "template")
            return pio.templates[chosen]
        return pio.templates.merge_templates(chosen)
