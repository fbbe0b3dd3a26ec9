"""Tracing each output column of fitted transformers back to the one raw column behind it.

Only transformers that are known to treat columns separately are traced. Testing on rows is not
enough: an imputer that reads other columns does so only in the few rows with missing values.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from sklearn import compose, feature_selection, frozen, impute, pipeline, preprocessing

from explainers.model import UnreadableModel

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
    if step is None or step == "passthrough" or kind in _ONE_TO_ONE:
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
