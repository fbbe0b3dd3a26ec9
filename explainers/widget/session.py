"""The row being explored, and what the models say about it. It knows nothing of notebooks."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.data.axes import Axis
from explainers.data.cells import is_missing
from explainers.data.names import resolve
from explainers.data.options import as_tuple
from explainers.plots import ResultSummary, Style
from explainers.plots.layout.formatting import exact_text
from explainers.results import Result
from explainers.widget import views
from explainers.widget.controls import Control

#: Until the browser says which controls are in sight, this many get their curves.
_FIRST_IN_SIGHT = 14
#: Judging plausibility is slow, so it goes a few inputs at a time, between changes.
_JUDGED_AT_ONCE = 4


class Explaining(Protocol):
    """The public methods of an explainer or a comparison that a session calls."""

    @property
    def predict_parts(self) -> Callable[..., Result]: ...
    @property
    def predict_profile(self) -> Callable[..., Result]: ...


class Session:
    """Holds one row, and explains it again whenever it changes.

    Attributes
    ----------
    controls : dict of str to Control
        The inputs that move the first prediction most come first.
    break_down : BreakDownResult
        Of the row as it is now.
    """

    def __init__(
        self,
        explaining: Explaining,
        models: Sequence[BoundModel],
        observation: Any,
        variables: Iterable[Hashable] | None,
        options: Mapping[str, Any],
    ) -> None:
        self._explaining, self._models = explaining, [model.current() for model in models]
        style = Style(**options)
        self._first = self._row = self._read(observation)
        self.break_down, self._notes = self._explained(self._row)
        first, table = next(iter(self.break_down.info.values())), self.break_down.result
        axes = self._axes(variables, table)
        quantities = {label: info.quantity for label, info in self.break_down.info.items()}
        self._style = style.for_result(
            ResultSummary(quantities, (), first.target, None, list(axes))
        )
        self.controls = {n: Control(a, self._style.name(n), self._row) for n, a in axes.items()}
        self._outputs = table["output"].drop_duplicates().tolist()
        is_likeliest = len(self._outputs) > 1 and self._models[0].predictor.target.are_classes
        self._output = table["output"][table["prediction"].idxmax() if is_likeliest else 0]
        self._first_table, self._first_values = table, self._values()
        self._in_sight = list(self.controls)[:_FIRST_IN_SIGHT]
        self._curves: dict[str, Any] = {}
        self._judged: dict[str, Any] = {}

    def _read(self, observation: Any) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore"):
            read = [model.read_rows(observation) for model in self._models]
        if len(read[0]) != 1:
            raise ValueError(f"explore takes one observation, not {len(read[0]):,}. Pick a row.")
        columns = {name: x for rows in reversed(read) for name, x in rows.frame.items()}
        order = dict.fromkeys(name for rows in read for name in rows.frame)
        self._index = pd.Index(read[0].ids, tupleize_cols=False)
        return pd.DataFrame({name: columns[name] for name in order})

    def _axes(self, variables: Iterable[Hashable] | None, table: pd.DataFrame) -> dict[str, Axis]:
        datasets = [model.dataset for model in self._models]
        sizes = table["contribution"].abs().groupby(table["variable"].to_numpy()).sum()
        names = list(sizes.sort_values(ascending=False, kind="stable").index)
        if variables is not None:
            known = dict.fromkeys(name for dataset in datasets for name in dataset.axes.names)
            names = [resolve(name, known) for name in as_tuple(variables)]
        if not names:
            raise ValueError("variables is empty. Name at least one, or leave it out for all.")
        owners = (next(d for d in datasets if name in d.axes.names) for name in names)
        axes = (owner.axes.named(name) for owner, name in zip(owners, names, strict=True))
        return {axis.name: axis for own in axes for axis in own}

    @property
    def row(self) -> pd.DataFrame:
        """The row as it is now, under the data's own column labels."""
        labels = {k: v for model in self._models for k, v in model.dataset.labels.items()}
        return self._row.rename(columns=labels).set_axis(self._index).copy()

    def _explained(self, row: pd.DataFrame) -> tuple[Result, list[str]]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            result = self._explaining.predict_parts(row.set_axis(self._index))
        notes = [note for info in result.info.values() for note in info.remarks]
        return result, list(dict.fromkeys([*(str(w.message) for w in caught), *notes]))

    def change(self, parts: Iterable[pd.DataFrame]) -> None:
        """Overwrite some columns. If a model refuses the new row, this raises and the row stays."""
        row = self._row.copy()
        for part in parts:
            for name, values in part.items():
                row[name] = values
        self.break_down, self._notes = self._explained(row)
        self._row, self._curves, self._judged = row, {}, {}

    def assign(self, values: Mapping[Any, Any]) -> None:
        """Do as `change`, with values by column or by variable, as a user types them."""
        columns = {n: c for model in self._models for n, c in model.dataset.schema.columns.items()}
        named = {
            resolve(n, dict.fromkeys([*columns, *self.controls])): x for n, x in values.items()
        }
        self.change(
            columns[name].conform([x]).to_frame(name)
            if name in columns
            else self.controls[name].axis.conform([x])
            for name, x in named.items()
        )

    def reset(self) -> None:
        """Return to the first row."""
        self.change([self._first])

    def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Do what the browser asks, and return the `view`, with any ``error`` in it."""
        names, error = list(self.controls), None
        if "sight" in request:
            self._in_sight = [names[at] for at in request["sight"]]
        changes = {names[change["control"]]: change for change in request.get("changes", ())}
        try:
            if "output" in request:
                self._output, self._curves = self._outputs[request["output"]], {}
            if request.get("reset"):
                self.reset()
            if changes:
                self.change(self.controls[name].read(own) for name, own in changes.items())
        except Exception as refusal:  # A model may raise anything, and the view must go on.
            error = {
                "controls": list(map(names.index, changes)),
                "text": str(refusal) or type(refusal).__name__,
            }
        if request.get("judge"):
            waiting = [n for n in [*self._in_sight, *self.controls] if n not in self._judged]
            self._judged |= self._profiles(list(dict.fromkeys(waiting))[:_JUDGED_AT_ONCE], True)
        return self.view() | {"error": error}

    def _profiles(self, names: Sequence[str], support: bool) -> dict[str, Any]:
        """Return some inputs' curves, or their plausibility; None for one that has none."""
        found, controls = dict.fromkeys(names), [self.controls[n] for n in names]
        controls = [control for control in controls if control.grid]
        if not controls:
            return found
        grid = {control.name: control.grid for control in controls}
        try:
            with warnings.catch_warnings(action="ignore"):
                result = self._explaining.predict_profile(
                    self._row, variables=list(grid), grid=grid, support=support
                )
        except Exception:  # The model refuses a point of some curve, but may take the others.
            if len(controls) > 1:
                halves = names[: len(names) // 2], names[len(names) // 2 :]
                found = self._profiles(halves[0], support) | self._profiles(halves[1], support)
            return found
        table = views.of_output(result.result, self._output)
        if support:
            return found | views.plausibility(table, controls)
        return found | views.curves(table, controls, self._style)

    def _values(self) -> dict[str, Any]:
        return {name: c.axis.labels(self._row)[0] for name, c in self.controls.items()}

    def layout(self) -> dict[str, Any]:
        """Return what stays the same in the browser."""
        style, first = self._style, self._first_values
        return {
            "controls": [
                control.described() | {"first": exact_text(first[name])}
                for name, control in self.controls.items()
            ],
            "models": [{"label": label, "color": style.color(label)} for label in style.labels],
            "outputs": [style.output_name(output) for output in self._outputs],
        }

    def view(self) -> dict[str, Any]:
        """Return what the browser shows for the row as it is now.

        Lists follow the controls or the models, since a name may be no safe key in JavaScript.
        A curve or a judgement is False until it is asked for, and None if there is none.
        """
        style = self._style
        table = views.of_output(self.break_down.result, self._output)
        self._curves |= self._profiles([n for n in self._in_sight if n not in self._curves], False)
        bars, before = (
            views.waterfalls(table, style),
            views.of_output(self._first_table, self._output),
        )
        firsts = dict(zip(before["label"].tolist(), before["prediction"].tolist(), strict=True))
        return {
            "quantity": style.quantity(table),
            "output": self._outputs.index(self._output),
            "models": [
                {"bars": bars[model.label], "first": style.number(firsts[model.label])}
                | self._cutoff(model)
                for model in self._models
            ],
            "values": [
                [exact_text(value), self.controls[name].place(value), is_missing(value)]
                for name, value in self._values().items()
            ],
            "curves": [self._curves.get(name, False) for name in self.controls],
            "judged": [self._judged.get(name, False) for name in self.controls],
            "notes": self._notes,
            "error": None,
        }

    def _cutoff(self, model: BoundModel) -> dict[str, Any]:
        predictor = model.predictor
        position = predictor.target.chosen[predictor.outputs.index(self._output)]
        cutoff = dict(predictor.target.cutoffs).get(position)
        if cutoff is None or predictor.scale != "response":
            return {"cutoff": None}
        return {"cutoff": cutoff, "cutoffText": self._style.number(cutoff)}
