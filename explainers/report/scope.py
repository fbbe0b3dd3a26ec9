"""What a report is about: its models and variables, and what the user asked of it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.core.variables import Variables
from explainers.data.names import resolve
from explainers.data.options import as_tuple
from explainers.plots import Style, colors_for
from explainers.plots.html.remarks import FOR_PROGRAMMERS
from explainers.results import Result
from explainers.results.shown import ShownResult

#: The plot options that suit only one of a report's charts.
_NARROW_OPTIONS = ("title", "kind", "curves", "color_by")


class Request(NamedTuple):
    """The arguments of ``report``."""

    observations: Any
    protected: Any
    privileged: Any
    variables: Sequence[Hashable] | None
    changes: Mapping[str, Any]  #: the options of ``predict_counterfactual``
    options: Mapping[str, Any]

    @property
    def asks_for_changes(self) -> bool:
        """Whether any option of the counterfactuals was given."""
        to, fixed, bounds = (self.changes[name] for name in ("to", "fixed", "bounds"))
        return to is not None or bool(bounds) or len(as_tuple(fixed)) > 0


class Scope:
    """The models of ``source``, an explainer or a comparison, and the request for their report.

    Attributes
    ----------
    left_out : list of str
        What the report lacks, and why.
    """

    def __init__(self, source: Any, models: Sequence[BoundModel], request: Request) -> None:
        self.source, self.models, self.request = source, models, request
        self.labels = [model.label for model in models]
        self.style, self.left_out = Style(**request.options), list[str]()
        self._options = {k: v for k, v in request.options.items() if k not in _NARROW_OPTIONS}
        self._options["colors"] = colors_for(self.labels) | self.style.colors
        self.has_y = all(model.dataset.y is not None for model in models)
        self.has_own_rows = len(models) > 1 and models[0].has_own_rows
        #: Whether the labels name several models, and not just one model's sets of rows.
        self.has_rivals = len({m.same_fit if self.has_own_rows else m.label for m in models}) > 1
        self.kinds = {model.predictor.target.kind for model in models}
        self.is_scored = self.has_y and "hazard" not in self.kinds

    def shown(self, result: Result, *narrow_options: str) -> ShownResult:
        """Give a result the page's plot options, and the narrow ones that are named."""
        own = {name: x for name, x in self.request.options.items() if name in narrow_options}
        return ShownResult(result, self._options | own)

    def _optional(self, what: str, compute: Callable[[], Result]) -> ShownResult | None:
        """Run a method that some models and tables do not allow. The page then gives the reason."""
        try:
            return self.shown(compute())
        except ValueError as error:
            self.left_out.append(f"{what} could not be computed. {self.reason(error)}")
            return None

    def reason(self, error: Exception) -> str:
        """Pass on an error's message, unless it could quote a value that is not to be shown."""
        if self.request.variables is not None:
            return f"{FOR_PROGRAMMERS}a report without variables= says why."
        return f"{FOR_PROGRAMMERS}it said: {error}"

    def resolved(self, given: Hashable) -> str:
        """Return the name of a variable or column of any model."""
        known = (name for model in self.models for name in model.dataset.axes.names)
        return resolve(given, list(dict.fromkeys(known)))

    @cached_property
    def variables(self) -> list[str]:
        """The variables that were asked for, of all models."""
        datasets, given = [model.dataset for model in self.models], self.request.variables
        given = given if given is None or pd.api.types.is_list_like(given) else [given]
        given = None if given is None else list(given)
        names = (name for data in datasets for name in Variables(data, datasets).names(given))
        variables = list(dict.fromkeys(names))
        # A group is shown with all of its values, so no column can be had without the others.
        for group, own in (item for data in datasets for item in data.schema.variables.items()):
            if group not in variables and (inside := [x for x in own.columns if x in variables]):
                raise ValueError(
                    f"{inside[0]!r} is inside the variable group {group!r}. Name the group."
                )
        return variables

    def axes(self, variables: Sequence[str]) -> list[str]:
        """Name the inputs that some variables are varied along. An id has no curve."""
        axes = [
            axis
            for name in variables
            for model in self.models
            if name in model.dataset.axes.names
            for axis in model.dataset.axes.named(name)
        ]
        unshown = {axis.name for axis in axes if axis.no_grid_reason}
        return list(dict.fromkeys(axis.name for axis in axes if axis.name not in unshown))

    @property
    def columns(self) -> list[str] | None:
        """The columns that a rule may name, where the report keeps to some variables."""
        if self.request.variables is None:
            return None
        schemas = [model.dataset.schema.variables for model in self.models]
        columns = (
            column
            for name in self.variables
            for schema in schemas
            for column in (schema[name].columns if name in schema else ())
        )
        return list(dict.fromkeys(columns)) or self.variables
