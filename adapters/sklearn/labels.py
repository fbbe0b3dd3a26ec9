"""Finding the raw columns that a model treats as categorical, at any depth inside it."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import compose, feature_selection, impute, pipeline, preprocessing

from explainers.model import Adapter

from .. import formula_code
from ..tree_readers.sklearn import read_levels
from .members import booster_adapter, family_of, members_of, steps_of
from .sources import blocks_of, input_positions

_ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)


class _Source(NamedTuple):
    """The raw column that a step's input still holds."""

    column: Hashable
    #: False past a step whose code is unknown, and which may have changed the values.
    is_sure: bool = True


_Sources = list[_Source | None]


def label_columns(
    model: Any, rows: pd.DataFrame, last_step: Any = None, last_labels: Sequence[int] = ()
) -> list[Hashable]:
    """List the columns of ``rows`` that reach encoders or categorical splits, and nothing else.

    In an ensemble, one member that treats a column as categorical is enough. ``last_labels`` are
    the positions of the categorical inputs of a ``last_step`` that has a third-party adapter.
    """
    categorical = _Uses(rows, last_step, last_labels).only_labels(
        model, [_Source(column) for column in rows]
    )
    return [column for column in rows if column in categorical]


class _Uses:
    """Follows raw columns through a model, and notes whether each is used as labels or numbers."""

    def __init__(self, rows: pd.DataFrame, last: Any = None, labels: Sequence[int] = ()) -> None:
        self._rows, self._last_step, self._last_labels = rows, last, labels
        self._labels: set[Hashable] = set()
        self._numbers: set[Hashable] = set()

    def only_labels(self, model: Any, sources: _Sources) -> set[Hashable]:
        self._through(model, sources)
        return self._labels - self._numbers

    def _through(self, step: Any, sources: _Sources) -> _Sources:
        """Return the sources of a step's output, or an empty list where they are lost."""
        steps = [x for _, x in step.steps] if type(step) is pipeline.Pipeline else steps_of(step)
        if len(steps) > 1 or steps[0] is not step:
            for inner in steps:
                sources = self._through(inner, sources)
            return sources
        is_function = type(step) is preprocessing.FunctionTransformer
        if step is None or isinstance(step, str) or (is_function and step.func is None):
            return [] if step == "drop" else sources
        sources = self._input_sources(step, sources)
        if type(step) is compose.ColumnTransformer:
            passed: _Sources = []
            for part, positions, width in blocks_of(step):
                outputs = self._through(part, [sources[position] for position in positions])
                passed += outputs if len(outputs) == width else [None] * width
            return passed
        if type(step) is pipeline.FeatureUnion:
            parts = [self._through(part, sources) for _, part in step.transformer_list]
            return [source for part in parts for source in part]
        if isinstance(step, impute.SimpleImputer | feature_selection.SelectorMixin):
            passed = [sources[position] for position in input_positions(step, len(sources))]
            flags = len(step.indicator_.features_) if getattr(step, "add_indicator", False) else 0
            if isinstance(step, impute.SimpleImputer) or not members_of(step):
                return [*passed[: len(passed) - flags], *[None] * flags]
            self._in_members(step, passed)
            return passed
        if members_of(step):
            self._in_members(step, sources)
            return []
        self._note(sources, labels := self._declared(step))
        is_unknown = is_function or not Adapter.comes_from(step, "sklearn.preprocessing")
        if is_unknown and hasattr(step, "transform"):
            return [s and s._replace(is_sure=False) for s in sources]
        self._numbers |= {
            s.column for i, s in enumerate(sources) if s and s.is_sure and i not in labels
        }
        return []

    def _input_sources(self, step: Any, sources: _Sources) -> _Sources:
        """Match the sources to a step's inputs. If they are uncertain, use its feature names."""
        catboost_names = getattr(step, "feature_names_", None) or []
        names = list(getattr(step, "feature_names_in_", catboost_names))
        count = getattr(step, "n_features_in_", None) or len(names) or len(sources)
        if isinstance(step, feature_selection.SelectorMixin):
            count = len(step.get_support())
        if Adapter.comes_from(step, "glum"):
            return sources
        is_complete = len(sources) == count
        if is_complete and (not names or all(s is None or s.is_sure for s in sources)):
            return sources
        by_name = [_Source(name, False) if name in self._rows else None for name in names]
        return by_name if len(by_name) == count else [None] * count

    def _in_members(self, model: Any, sources: _Sources) -> None:
        members = members_of(model)
        subsets = getattr(model, "estimators_features_", [range(len(sources))] * len(members))
        for number, (member, positions) in enumerate(zip(members, subsets, strict=True)):
            inputs = [sources[position] for position in positions]
            # Each model in a chain also gets the predictions of those before it.
            inputs += [None] * (number if family_of(model).endswith("Chain") else 0)
            self._labels |= _Uses(self._rows).only_labels(member, inputs)

    def _declared(self, step: Any) -> dict[int, Sequence[Hashable] | None]:
        """Read which inputs a step treats as categorical, with their levels if recorded."""
        if step is self._last_step:
            return dict.fromkeys(self._last_labels)
        if isinstance(step, _ENCODERS):
            return dict(enumerate(step.categories_))
        if booster := booster_adapter(step):
            return booster.declared_labels(step)
        for package, attribute in (
            ("category_encoders", "cols"),
            ("feature_engine.encoding", "variables_"),
        ):
            if Adapter.comes_from(step, package):
                names = list(step.feature_names_in_)
                return {names.index(name): None for name in getattr(step, attribute)}
        if hasattr(step, "X_model_spec_"):
            factors = formula_code.formulaic_factors(step.X_model_spec_)
            names = formula_code.label_columns(factors, list(self._rows))
            return {list(self._rows).index(name): None for name in names}
        return dict(read_levels(step))

    def _note(self, sources: _Sources, labels: dict[int, Sequence[Hashable] | None]) -> None:
        for position, levels in labels.items():
            source = sources[position] if position < len(sources) else None
            if source and (source.is_sure or self._confirms(source.column, levels)):
                self._labels.add(source.column)

    def _confirms(self, column: Hashable, levels: Sequence[Hashable] | None) -> bool:
        """Tell whether a raw column's values are the levels, and were not binned on the way."""
        numbers = pd.to_numeric(self._rows[column].astype(object), errors="coerce").dropna()
        if levels is None:
            return bool((numbers % 1 == 0).all())
        known = pd.to_numeric(pd.Series(list(levels), dtype=object), errors="coerce")
        return bool(len(numbers) and np.mean(numbers.isin(known)) > 0.9)
