"""A scikit-learn model as users hold it: searches around pipelines around an estimator."""

from typing import Any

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
)

from ..catboost import CatBoostAdapter
from ..conventions import not_fitted, predicts_as, snapshot
from ..lightgbm import LightGBMAdapter
from ..xgboost import XGBoostAdapter
from .final_step import FinalStep, FittedInput

_FINAL_STEPS = (XGBoostAdapter, LightGBMAdapter, CatBoostAdapter)
#: A pipeline's output can be very wide, so its last step is shown fewer rows.
_SHOWN_CELLS = 2**21


class SklearnAdapter(Adapter):
    """Holds the model as it was when wrapped, so that a later refit changes nothing."""

    name = "sklearn"
    priority = -20

    def __init__(self, model: Any, context: Context) -> None:
        from .sources import level_columns, used_columns

        super().__init__(model, context)
        *self._steps, last = _flatten(model)
        final_type = next((kind for kind in _FINAL_STEPS if kind.accepts(last)), FinalStep)
        _require_fitted(last)
        self._steps, last = snapshot(self._steps), snapshot(last)
        if self._steps:
            self._input = FittedInput(self._steps[0], context)
            self._all_columns = self._input.names or context.columns_by_position(self._input.count)
            self.columns = used_columns(self._steps[0], self._all_columns)
            self.level_columns = level_columns(self._steps, self._all_columns)
            context = self._context_after_steps(context)
        self._final = final = final_type(last, context)
        if not self._steps:
            self.columns, self.level_columns = final.columns, final.level_columns
        self.label, self.outputs, self.link = final.label, final.outputs, final.link
        self.precision = final.precision

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return cls.comes_from(model, "sklearn")

    def _context_after_steps(self, context: Context) -> Context:
        rows = context.rows_for(self.columns)
        try:
            passed = self._transform(rows.copy())
        except (AttributeError, TypeError, KeyError, ValueError):
            if context.container.kind != "polars":
                raise
            # Steps that the user wrote may need the container that they were written for.
            self._input.names, self._input.count = [], None
            passed = self._transform(rows)
        if isinstance(passed, pd.DataFrame):
            return Context(passed, Container("pandas"), n_offsets=context.n_offsets)
        passed = passed[: max(2, _SHOWN_CELLS // passed.shape[1])]
        frame = pd.DataFrame(passed.toarray() if hasattr(passed, "toarray") else passed)
        frame = frame.infer_objects().add_prefix("x")
        return Context(frame, Container("numpy"), n_offsets=context.n_offsets)

    def _transform(self, frame: pd.DataFrame) -> Any:
        rows = self._input.convert(frame) if self._steps else frame
        for step in self._steps:
            rows = step.transform(rows)
        return rows.to_pandas() if self.comes_from(rows, "polars") else rows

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


def _flatten(model: Any) -> list[Any]:
    """List the steps that a prediction passes through, looking inside searches and pipelines."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    if isinstance(model, FrozenEstimator):
        return _flatten(model.estimator)
    if not predicts_as(model, "sklearn", "imblearn"):
        return [model]
    if hasattr(model, "best_estimator_"):
        return _flatten(model.best_estimator_)
    if hasattr(model, "cv_results_") and getattr(model, "refit", True) is False:
        raise ValueError("This search kept no model. Run it with refit=True.")
    if not isinstance(model, Pipeline):
        return [model]
    *steps, last = (inner for _, step in model.steps for inner in _flatten(step))
    # "passthrough", and a step that only resamples, have no part in a prediction.
    return [*(step for step in steps if hasattr(step, "transform")), last]


def _require_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    # A user's own estimator need not mark itself as fitted in scikit-learn's way.
    if type(model).__module__.startswith("sklearn."):
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise not_fitted(model) from None
