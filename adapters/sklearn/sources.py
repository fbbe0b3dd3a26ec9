"""Tracing each output column of fitted transformers back to the one raw column behind it.

Only transformers that are known to treat columns separately are traced. The others are left to a
trial, which is weaker: an imputer that reads other columns does so only where values are missing.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd
from sklearn import compose, feature_selection, frozen, impute, pipeline, preprocessing

from explainers.model import UnreadableModel, Untraced

_ONE_TO_ONE = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


#: Their code treats all data alike, so what it does in unusual rows shows in a trial.
_LIBRARIES = {"sklearn", "category_encoders", "feature_engine", "skrub", "formulaic"}
_LIBRARIES |= {"builtins", "numpy", "pandas", "scipy"}


def used_columns(first_step: Any, columns: Sequence[Hashable]) -> list[Hashable]:
    """Leave out the columns that a leading ``ColumnTransformer`` drops by name."""
    has_names = hasattr(first_step, "feature_names_in_")
    if type(first_step) is not compose.ColumnTransformer or not has_names:
        return list(columns)
    used = {position for _, positions, _ in blocks_of(first_step) for position in positions}
    return [column for position, column in enumerate(columns) if position in used]


def trace(steps: Sequence[Any], sources: Sequence[Hashable]) -> list[Hashable]:
    """Follow the ``sources`` of the input's columns through the steps."""
    for step in steps:
        sources = _through(step, list(sources))
    return list(sources)


def untraced(steps: Sequence[Any]) -> Untraced | None:
    """Say which of these unknown steps keep `trace` from working, if there are any."""
    users = [step for step in steps if _holds_users_code(step, set())]
    names = list(dict.fromkeys(type(step).__name__ for step in users or steps))
    subject = f"{'the step' if len(names) == 1 else 'one of the steps'} {', '.join(names)}"
    return Untraced(subject, bool(users)) if steps else None


def unknown_steps(step: Any) -> list[Any]:
    """List the transformers in a step that take several columns, and may combine them."""
    kind = type(step)
    if kind is frozen.FrozenEstimator:
        inner = [step.estimator]
    elif kind in (pipeline.Pipeline, pipeline.FeatureUnion):
        inner = [x for _, x in (step.steps if kind is pipeline.Pipeline else step.transformer_list)]
    elif kind is compose.ColumnTransformer:
        inner = [part for part, positions, _ in blocks_of(step) if len(positions) > 1]
    elif isinstance(step, feature_selection.SelectorMixin):
        # A user's own need not record how many columns it takes.
        return []
    else:
        try:
            _through(step, list(range(getattr(step, "n_features_in_", 0) or 1)))
        except UnreadableModel:
            return [step]
        return []
    return [unknown for each in inner for unknown in unknown_steps(each)]


def _holds_users_code(value: Any, seen: set[int]) -> bool:
    """Look through a step and its settings for code that no known library defines."""
    if id(value) in seen or isinstance(value, np.ufunc):
        return False
    seen.add(id(value))
    if isinstance(value, dict | list | tuple):
        inner = list(value.values() if isinstance(value, dict) else value)
    elif isinstance(value, partial):
        inner = [value.func, value.args, value.keywords]
    elif type(value) is preprocessing.FunctionTransformer:
        # Even a library's function may be given code to run, as ``DataFrame.eval`` is.
        return not (value.func is None or isinstance(value.func, np.ufunc))
    else:
        is_code = callable(value) or hasattr(value, "transform") or hasattr(value, "predict")
        package = (getattr(value, "__module__", None) or type(value).__module__).partition(".")[0]
        if package not in _LIBRARIES:
            return is_code
        is_plain = isinstance(value, type | FunctionType | pd.DataFrame | pd.Series | pd.Index)
        inner = [] if is_plain else list(getattr(value, "__dict__", {}).values())
        inner += [value.__self__] if isinstance(value, MethodType) else []
    return any(_holds_users_code(each, seen) for each in inner)


def blocks_of(step: Any) -> list[tuple[Any, list[int], int]]:
    """List each part of a ``ColumnTransformer`` with its input columns and its output's width."""
    spans = step.output_indices_
    return [
        (part, step._transformer_to_input_indices[name], spans[name].stop - spans[name].start)
        for name, part, _ in step.transformers_
        if spans[name].stop > spans[name].start
    ]


def _through(step: Any, sources: list[Hashable]) -> list[Hashable]:
    kind = type(step)
    if step is None or isinstance(step, str) or kind in _ONE_TO_ONE:
        return sources
    if kind is frozen.FrozenEstimator:
        return _through(step.estimator, sources)
    if kind is pipeline.Pipeline:
        return trace([inner for _, inner in step.steps], sources)
    if kind is pipeline.FeatureUnion:
        parts = [part for _, part in step.transformer_list if part != "drop"]
        return [source for part in parts for source in _through(part, sources)]
    if kind is compose.ColumnTransformer:
        traced: list[Hashable] = []
        for part, positions, width in blocks_of(step):
            part_sources = [sources[position] for position in positions]
            traced += (
                part_sources[:1] * width
                if len(set(part_sources)) == 1
                else _through(part, part_sources)
            )
        return traced
    if kind is preprocessing.FunctionTransformer and (
        step.func is None or isinstance(step.func, np.ufunc)
    ):
        return sources
    return [sources[position] for position in input_positions(step, len(sources))]


def input_positions(step: Any, count: int) -> Any:
    """Return the input column behind each output column of a single transformer."""
    kind, inputs = type(step), np.arange(count)
    if isinstance(step, feature_selection.SelectorMixin):
        return step.get_support(indices=True)
    if kind is impute.MissingIndicator:
        return step.features_
    if kind is impute.SimpleImputer:
        # A column that was empty in the fit is dropped, and its statistic is NaN.
        kept = inputs[step.statistics_ == step.statistics_]
        return [*kept, *(step.indicator_.features_ if step.add_indicator else [])]
    if kind is preprocessing.OneHotEncoder:
        return inputs.repeat(step._n_features_outs)
    if kind is preprocessing.KBinsDiscretizer:
        return inputs if step.encode == "ordinal" else inputs.repeat(step.n_bins_)
    if kind in (preprocessing.SplineTransformer, preprocessing.TargetEncoder):
        return inputs.repeat(len(step.get_feature_names_out()) // count)
    raise UnreadableModel(f"the step {kind.__name__} may combine columns")
