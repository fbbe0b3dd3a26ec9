"""One column of the data: its kind, and how values that a user typed are converted to it."""

import pandas as pd

from explainers.data.cells import holds_numbers
from explainers.data.columns.column import Column
from explainers.data.columns.levels import CodeColumn, CompoundColumn, LevelColumn
from explainers.data.columns.numbers import NumberColumn
from explainers.data.columns.times import DateColumn, DurationColumn

__all__ = ["Column", "LevelColumn", "column_for"]


def column_for(name: str, values: pd.Series, is_code: bool = False) -> Column:
    """Describe a column of the data; ``is_code`` if the model treats it as categorical."""
    kind = values.dtype.kind
    if isinstance(values.dtype, pd.CategoricalDtype) or kind == "b":
        return LevelColumn(name, values)
    if holds_numbers(values):
        numbers = NumberColumn(name, values)
        return CodeColumn(numbers) if is_code or not numbers.has_distinct_positions else numbers
    inferred = pd.api.types.infer_dtype(values) if values.dtype == object else None
    if kind == "m" or inferred == "timedelta":
        durations = DurationColumn(name, values)
        return CodeColumn(durations) if is_code else durations
    if kind == "M" or inferred in ("date", "datetime"):
        dates = DateColumn(name, values)
        return CodeColumn(dates) if is_code else dates
    is_compound = inferred != "string" and CompoundColumn.accepts(values)
    return (CompoundColumn if is_compound else LevelColumn)(name, values)
