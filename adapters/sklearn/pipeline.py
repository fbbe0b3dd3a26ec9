"""A scikit-learn model as users hold it: searches around pipelines around an estimator."""

from functools import partial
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
    TreeEnsemble,
    UnreadableModel,
    read_table,
)

from ..conventions import first_accepted, not_fitted, snapshot
from .final_step import FinalStep
from .fitted_input import FittedInput
from .members import booster_adapter, steps_of

#: A pipeline's output can be very wide, so its last step is shown fewer rows.
_SHOWN_CELLS = 2**21


class SklearnAdapter(Adapter):
    """Holds the model as it was when wrapped, so that a later refit changes nothing."""

    name = "sklearn"
    priority = -20

    def __init__(self, model: Any, context: Context) -> None:
        from .labels import label_columns
        from .sources import used_columns

        super().__init__(model, context)
        *self._steps, last = steps_of(model)
        final_type = booster_adapter(last) or FinalStep
        _require_fitted(last)
        self._steps, last = snapshot(self._steps), snapshot(last)
        if self._steps:
            self._input = FittedInput(self._steps[0], context)
            self._all_columns = self._input.names or context.columns_by_position(self._input.count)
            self.columns = used_columns(self._steps[0], self._all_columns)
            self._final = final = final_type(last, self._context_after_steps(context))
        else:
            self._final = final = final_type(last, context)
            self.columns = self._all_columns = list(final.columns)
        rows = context.rows_for(self.columns).reindex(columns=self._all_columns)
        self.level_columns = label_columns(model, rows)
        self.label, self.outputs, self.link = final.label, final.outputs, final.link
        self.precision, self.target_transform = final.precision, final.target_transform

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return cls.comes_from(model, "sklearn")

    def _context_after_steps(self, context: Context) -> Context:
        def attempt(container: Container) -> Any:
            self._input.container = container
            return self._through_steps(context.rows_for(self.columns).copy())

        passed = first_accepted(partial(attempt, own) for own in self._input.containers)
        if hasattr(passed, "columns"):
            return Context(
                *read_table(passed, "the pipeline's output"), n_offsets=context.n_offsets
            )
        passed = passed[: max(2, _SHOWN_CELLS // passed.shape[1])]
        frame = pd.DataFrame(passed.toarray() if hasattr(passed, "toarray") else passed)
        container = Container("numpy", example=np.empty(0, passed.dtype))
        return Context(
            frame.infer_objects().add_prefix("x"), container, n_offsets=context.n_offsets
        )

    def _through_steps(self, frame: pd.DataFrame) -> Any:
        rows = self._input.convert(frame)
        for step in self._steps:
            rows = step.transform(rows)
        return rows

    def _transform(self, frame: pd.DataFrame) -> Any:
        rows = self._through_steps(frame) if self._steps else frame
        is_foreign = hasattr(rows, "columns") and not isinstance(rows, pd.DataFrame)
        return read_table(rows, "the pipeline's output")[0] if is_foreign else rows

    def own_predictions(self, model: Any, rows: Any) -> Any:
        return self._final.own_predictions(model, rows)

    def decide(self, frame: pd.DataFrame) -> Any:
        return self._final.decide(self._transform(frame))

    def predict(self, frame: pd.DataFrame) -> Any:
        return self._final.predict(self._transform(frame))

    def margin(self, frame: pd.DataFrame) -> Any:
        return self._final.margin(self._transform(frame))

    def encoding(self) -> Encoding:
        from .sources import trace

        final = self._final.encoding()
        if not self._steps:
            return final
        sources = trace(self._steps, self._all_columns)
        if len(sources) != len(final.sources):
            raise UnreadableModel("the pipeline's columns could not be traced to their sources")
        return Encoding(sources, self._encode)

    def _encode(self, frame: pd.DataFrame) -> Floats:
        return self._final.encode(self._transform(frame))

    def evaluate(self, encoded: Floats) -> Any:
        return self._final.evaluate(encoded)

    def form(self) -> LinearTerms | TreeEnsemble:
        return self._final.form()


def _require_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    # A user's own estimator need not mark itself as fitted in scikit-learn's way.
    if type(model).__module__.startswith("sklearn."):
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise not_fitted(model) from None
