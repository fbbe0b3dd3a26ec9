"""From the arguments of `Explainer` to a model that is bound to its data."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, field_validator

from explainers.data.dataset import Dataset, read_dataset
from explainers.data.names import listing, resolve
from explainers.data.options import Names, Options, Values
from explainers.engines.bound import BoundModel
from explainers.engines.selection import EngineName
from explainers.model import Adapter, Context, adapter_for
from explainers.model.offsets import Offsets
from explainers.model.predictor import NonFinitePredictions, Predictor, Scale
from explainers.model.probing import build_predictor, probe_positions

_COUNTED_ROWS = 100_000


class Settings(Options):
    """The keywords of `Explainer`, checked."""

    label: str | None
    target_class: Hashable | None
    scale: Scale
    predict_function: Callable[[Any, Any], Any] | None
    adapter: Any
    exposure: Any
    offset: Any
    variable_groups: dict[str, Names] | None
    draws: Values | None
    engine: EngineName
    random_state: NonNegativeInt
    n_jobs: int | None
    progress: bool

    @field_validator("n_jobs")
    @classmethod
    def _not_zero(cls, n_jobs: int | None) -> int | None:
        if n_jobs == 0:
            raise ValueError("it must be positive, or -1 for all cores")
        return n_jobs


def bind(model: Any, data: Any, y: Any, weights: Any, settings: Settings) -> BoundModel:
    """Check everything that can be checked now, so that a method does not fail later."""
    dataset, target_columns = read_dataset(data, y, weights)
    offsets = Offsets(*(_term(settings, role, dataset) for role in ("exposure", "offset")))
    probe = dataset.take(probe_positions(dataset))
    context = Context(
        probe.table.set_axis(list(dataset.labels.values()), axis=1),
        dataset.container,
        tuple(dataset.labels[name] for name in target_columns),
        tuple(dataset.labels[name] for name in offsets.columns),
        len(offsets.sources),
        settings.predict_function,
    )
    adapter = _adapt(model, context, settings.adapter)
    wanted = list(adapter.columns or context.columns_by_position())
    if not wanted:
        raise ValueError("The model takes no columns of data, so there is nothing to explain.")
    # An array's columns take the model's names; a frame's already have them.
    names = {
        str(found): str(own) for found, own in zip(context.locate(wanted), wanted, strict=True)
    }
    dataset, probe = dataset.renamed(names), probe.renamed(names)
    offsets = Offsets(
        *(names.get(t, t) if isinstance(t, str) else t for t in vars(offsets).values())
    )
    columns = {str(label): label for label in wanted}
    inputs = tuple(dict.fromkeys([*columns, *offsets.columns]))
    codes = tuple(map(str, adapter.level_columns))
    dataset = replace(dataset, inputs=inputs, groups=settings.variable_groups, codes=codes)
    _ = dataset.schema

    def predictor_of(fit: Adapter, rows: Dataset) -> Predictor:
        own = {str(label): label for label in fit.columns} or columns
        if set(own) != set(columns):
            raise ValueError(f"A draw takes the columns {listing(own)}, unlike the model.")
        rows = replace(rows, table=rows.table[list(inputs)])
        return build_predictor(
            fit, own, rows, settings.target_class, settings.scale, offsets, dataset.y
        )

    try:
        predictor = predictor_of(adapter, probe)
    except NonFinitePredictions:
        # Fail again on many more rows, for a count that the user will recognize.
        predictor_of(adapter, dataset.take(np.flatnonzero(dataset.weights)[:_COUNTED_ROWS]))
        raise
    draws = tuple(
        predictor_of(_adapt(fit, context, _kind(settings)), probe) for fit in settings.draws or ()
    )
    _check_draws(predictor, draws)
    bound = BoundModel(
        adapter.label if settings.label is None else settings.label,
        predictor,
        dataset,
        draws,
        settings.engine,
        settings.random_state,
        settings.n_jobs,
        settings.progress,
    )
    if settings.engine != "auto":
        bound.choice()
    return bound


def _kind(settings: Settings) -> Any:
    """Return what builds the adapter of a draw: an instance holds the model, so its class."""
    return type(settings.adapter) if isinstance(settings.adapter, Adapter) else settings.adapter


def _adapt(model: Any, context: Context, given: Any) -> Adapter:
    if isinstance(given, Adapter):
        return given
    if isinstance(given, type) and issubclass(given, Adapter):
        return given(model, context)
    if context.predict_function is not None and given not in (None, "callable"):
        raise ValueError("Pass either adapter= or predict_function=, not both.")
    return adapter_for(model, "callable" if context.predict_function else given)(model, context)


def _term(settings: Settings, role: str, dataset: Dataset) -> str | float | None:
    given = getattr(settings, role)
    if given is None:
        return None
    if isinstance(given, str):
        name = resolve(given, dataset.table.columns, f"{role} column")
        if not pd.api.types.is_numeric_dtype(dataset.table[name]):
            raise ValueError(f"{role}={given!r} must be a column of numbers.")
        return name
    if not isinstance(given, int | float) or not np.isfinite(given):
        raise TypeError(
            f"{role} must be a number or the name of a column of data, since each observation "
            "needs one too. Add it to data as a column."
        )
    return float(given)


def _check_draws(predictor: Predictor, draws: tuple[Predictor, ...]) -> None:
    if len(draws) == 1:
        raise ValueError("draws needs at least two other fits to show a spread.")
    for draw in draws:
        if (draw.target.names, draw.quantity) != (predictor.target.names, predictor.quantity):
            raise ValueError(
                f"A draw predicts the {draw.quantity} of {listing(draw.target.names)}, and the "
                f"model the {predictor.quantity} of {listing(predictor.target.names)}."
            )
