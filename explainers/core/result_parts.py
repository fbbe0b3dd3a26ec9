"""Building the two parts of a result: its long tables, and the record of how it was made."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.data.arrays import Ints, objects
from explainers.data.sample import Sample
from explainers.results.info import ENGINE_NOTE, Info
from explainers.results.replicates import replicate_columns
from explainers.stats.uncertainty import Estimate


def with_replicates(model: BoundModel, columns: Mapping[str, Any]) -> dict[str, Any]:
    """Replace each `Estimate` by its value, and add its replicates as further columns."""
    estimates = {name: x for name, x in columns.items() if isinstance(x, Estimate)}
    plain = {**columns, **{name: estimate.value for name, estimate in estimates.items()}}
    for name, estimate in estimates.items():
        # To name the fit may take pairing it with others, which only draws need.
        fit_key = "" if estimate.draws is None else model.fit_key
        plain |= replicate_columns(name, estimate, model.rows_key, fit_key)
    return plain


def long_table(
    model: BoundModel, strategy: str, keys: Mapping[str, Any], numbers: Mapping[str, Any]
) -> pd.DataFrame:
    """Build the table that `Job.table` describes."""
    numbers = with_replicates(model, numbers)
    length, outputs = len(next(iter((keys or numbers).values()))), model.predictor.outputs
    shape, rows = (length, len(outputs)), np.tile(np.arange(length), len(outputs))
    output = pd.Index(outputs, tupleize_cols=False).repeat(length)
    columns = {"label": model.label, "type": strategy, "output": output}
    columns |= {name: _key_column(name, values, rows) for name, values in keys.items()}
    columns |= {name: np.broadcast_to(x, shape).T.flatten() for name, x in numbers.items()}
    return pd.DataFrame(columns, copy=False)


def _key_column(name: str, values: Any, rows: Ints) -> Any:
    if isinstance(values, pd.api.extensions.ExtensionArray):
        # Its dtype is settled, which saves a look at each of perhaps millions of cells.
        values = values.take(rows) if len(rows) > len(values) else values
        is_object = values.dtype.type is np.object_
        return pd.Series(values, dtype=object, copy=False) if is_object else values
    tiled = (values if isinstance(values, np.ndarray) else objects(values))[rows]
    if tiled.dtype != object:
        return tiled
    # Values stay as given: beside 8.5, an 8 must not turn into 8.0.
    if name == "value" and len(set(map(type, tiled))) > 1:
        return pd.Series(tiled, dtype=object, copy=False)
    return pd.Series(tiled, copy=False).infer_objects()


def info_for(model: BoundModel, sample: Sample, options: dict[str, Any], notes: list[str]) -> Info:
    """Record how a result was computed, adding notes on the sample and the engine."""
    choice, n_rows, n_total = model.choice(), len(sample), len(model.dataset)
    if not sample.is_random or n_rows > n_total:
        # Count weights may have been expanded into repeated rows, which count once here.
        n_rows = 1 + int(np.count_nonzero(np.diff(sample.positions)))
    if sample.is_random and n_rows < n_total:
        notes = [f"Based on a sample of {n_rows:,} of the {n_total:,} rows.", *notes]
    if choice.reason:
        notes = [*notes, f"{ENGINE_NOTE}{choice.reason}."]
    return Info(
        scale=model.predictor.scale,
        quantity=model.predictor.quantity,
        target=model.dataset.y_name,
        n_rows=n_rows,
        n_rows_total=n_total,
        random_state=model.random_state,
        engine=choice.name,
        options=options,
        notes=tuple(dict.fromkeys(notes)),
    )
