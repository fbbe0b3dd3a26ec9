"""The adapter for a scikit-learn estimator, alone or inside pipelines and parameter searches."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import (
    Adapter,
    Container,
    Context,
    Encoding,
    Floats,
    LinearTerms,
    ParameterDraws,
    Part,
    TreeEnsemble,
    UnreadableModel,
    Untraced,
    adapter_for,
    read_table,
)

from ..callable import CallableAdapter, GenericAdapter
from ..conventions import first_accepted, not_fitted, snapshot
from ..estimator import EstimatorAdapter
from .declarations import is_linear, linear_terms
from .final_step import FinalStep
from .fitted_input import FittedInput
from .members import booster_adapter, steps_of
from .parts import encoding_through, seen_through

#: A pipeline's output can be very wide, so the last step's `Context` gets at most this many cells.
_CONTEXT_CELLS = 2**21


class SklearnAdapter(Adapter):
    """Applies the transformers, and leaves the last step to the adapter that is registered for it.

    It holds a copy of the model, so that a later refit changes nothing. Inside a wrapper, it gives
    the ``method`` that the wrapper calls.
    """

    name = "sklearn"
    priority = -20

    def __init__(self, model: Any, context: Context, method: str | None = None) -> None:
        from .labels import label_columns
        from .sources import used_columns

        super().__init__(model, context)
        *steps, last = steps_of(model)
        _require_fitted(last)
        self._steps, final_context = snapshot(steps), context
        if steps:
            self._input = FittedInput(self._steps[0], context)
            self._all_columns = self._input.names or context.columns_by_position(self._input.count)
            self.columns = used_columns(self._steps[0], self._all_columns)
            final_context = self._context_after_steps(context)
        kind = _last_step_adapter(model, last)
        self._final = final = _build(kind, snapshot(last), final_context, method)
        inputs = list(final.columns or final_context.columns_by_position())
        if not steps:
            self.columns = self._all_columns = inputs
        # Built-in adapters take the transformers' output as it is. Others need their own columns.
        self._is_builtin = isinstance(final, EstimatorAdapter)
        located = final_context.locate(inputs)
        received = list(final_context.data) if steps and not self._is_builtin else located
        self._n_received, position_of = len(received), {x: i for i, x in enumerate(received)}
        #: For each input of the last step, its position among the columns that reach that step.
        self._positions = {x: position_of[label] for x, label in zip(inputs, located, strict=True)}
        rows = context.rows_for(self.columns).reindex(columns=self._all_columns)
        labels = [self._positions[name] for name in final.level_columns]
        self.level_columns = label_columns(model, rows, None if self._is_builtin else last, labels)
        self.label, self.outputs, self.link = final.label, final.outputs, final.link
        self.precision, self.target_transform = final.precision, final.target_transform
        self.is_population_level = final.is_population_level
        self.margin_factor = getattr(final, "margin_factor", 1.0)
        self._example = context.rows_for(self.columns).iloc[:2].copy()

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return cls.comes_from(model, "sklearn")

    def _context_after_steps(self, context: Context) -> Context:
        def attempt(container: Container) -> Any:
            self._input.container = container
            return self._through_steps(context.rows_for(self.columns).copy())

        output = first_accepted(partial(attempt, container) for container in self._input.containers)
        if hasattr(output, "columns"):
            frame, container = read_table(output, "the pipeline's output")
        else:
            frame = _as_frame(output[: max(2, _CONTEXT_CELLS // output.shape[1])]).add_prefix("x")
            container = Container("numpy", example=np.empty(0, output.dtype))
        return Context(
            frame, container, n_offsets=context.n_offsets, random_effects=context.random_effects
        )

    def _through_steps(self, frame: pd.DataFrame) -> Any:
        rows = self._input.convert(frame)
        for step in self._steps:
            rows = step.transform(rows)
        return rows

    def _transform(self, frame: pd.DataFrame) -> Any:
        """Turn raw rows into the input of the last step's adapter."""
        if not self._steps:
            return frame
        rows = self._through_steps(frame)
        if hasattr(rows, "columns") and not isinstance(rows, pd.DataFrame):
            rows = read_table(rows, "the pipeline's output")[0]
        if self._is_builtin:
            return rows
        selected = _as_frame(rows).take(list(self._positions.values()), axis=1)
        return selected.set_axis(list(self._positions), axis=1)

    def _call_final(self, function: Callable[..., Any], frame: pd.DataFrame, *others: Any) -> Any:
        return function(self._transform(frame), *others)

    def own_predictions(self, model: Any, rows: Any) -> Any:
        if not self._is_builtin:
            # A third-party adapter can call only the last step, and not the whole pipeline.
            *steps, model = steps_of(model)
            for step in steps:
                rows = step.transform(rows)
            rows = getattr(rows, "iloc", rows)[:, list(self._positions.values())]
        return self._final.own_predictions(model, rows)

    def decide(self, frame: pd.DataFrame) -> Any:
        return self._final.decide(self._transform(frame))

    def predict(self, frame: pd.DataFrame) -> Any:
        return self._final.predict(self._transform(frame))

    def margin(self, frame: pd.DataFrame) -> Any:
        return self._final.margin(self._transform(frame))

    def parameter_draws(self, count: int, rng: np.random.Generator) -> ParameterDraws | None:
        draws = self._final.parameter_draws(count, rng)
        return None if draws is None else partial(self._call_final, draws)

    def _sources(self) -> dict[Hashable, Hashable] | Untraced:
        """Return the raw column behind each input of the last step."""
        from .sources import trace, unknown_steps, untraced

        try:
            traced = trace(self._steps, self._all_columns)
        except UnreadableModel:
            if doubt := untraced([x for step in self._steps for x in unknown_steps(step)]):
                return doubt
            raise
        if len(traced) != self._n_received:
            raise UnreadableModel("the pipeline's columns could not be traced to their sources")
        return {name: traced[position] for name, position in self._positions.items()}

    @cached_property
    def _multiplied_out(self) -> tuple[Encoding, LinearTerms] | None:
        """The model as a polynomial, if it is linear behind steps that combine columns."""
        is_read = isinstance(self._final, FinalStep) and self.link is not None
        if not (self._steps and is_read and is_linear(self._final.model)):
            return None
        if not isinstance(self._sources(), Untraced):
            return None
        from .polynomials import multiply_out

        terms = linear_terms(self._final.model)
        return multiply_out(
            self._steps, self._all_columns, self._input.convert, self._example, terms
        )

    def encoding(self) -> Encoding | None:
        if self._multiplied_out is not None:
            return self._multiplied_out[0]
        final = self._final.encoding()
        if final is None or not self._steps:
            return final
        return encoding_through(final, self._transform, self._sources())

    def evaluate(self, encoded: Floats) -> Any:
        if self._multiplied_out is None:
            return self._final.evaluate(encoded)
        return self._multiplied_out[1].margins(encoded)

    def form(self) -> LinearTerms | TreeEnsemble:
        return self._final.form() if self._multiplied_out is None else self._multiplied_out[1]

    def composition(self) -> Part | None:
        final = self._final.composition()
        if final is None or not self._steps:
            return final
        return seen_through(final, self._transform, self._sources())


def member_adapter(model: Any, context: Context, method: str) -> Adapter:
    """Build the adapter for one ``method`` of a model inside a wrapper."""
    *steps, last = steps_of(model)
    if steps:
        return SklearnAdapter(model, context, method)
    return _build(_last_step_adapter(None, last), last, context, method)


def _build(kind: type[Adapter], model: Any, context: Context, method: str | None) -> Adapter:
    return kind(model, context, method) if issubclass(kind, FinalStep) else kind(model, context)


def _last_step_adapter(model: Any, last: Any) -> type[Adapter]:
    """Look the last step up in the registry. `FinalStep` replaces the general-purpose adapters."""
    # A bare estimator has been through the registry already, and asking again could recurse.
    if last is not model:
        with suppress(TypeError):
            adapter = adapter_for(last)
            if adapter not in (SklearnAdapter, GenericAdapter, CallableAdapter):
                return adapter
    return booster_adapter(last) or FinalStep


def _as_frame(rows: Any) -> pd.DataFrame:
    return pd.DataFrame(rows.toarray() if hasattr(rows, "toarray") else rows).infer_objects()


def _require_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    # A user's own estimator need not mark itself as fitted in scikit-learn's way.
    if type(model).__module__.startswith("sklearn."):
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise not_fitted(model) from None
