"""From the arguments of `Explainer` to a model that is bound to its data."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from traceback import walk_tb
from types import FunctionType
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, field_validator

from explainers.core.auto_groups import auto_groups
from explainers.core.bound_model import BoundModel
from explainers.data.arrays import Ints
from explainers.data.dataset import Dataset, read_dataset
from explainers.data.names import listing, position_of, resolve
from explainers.data.options import Names, Options, Values
from explainers.data.probe_rows import example_rows, random_probe_rows
from explainers.data.warning_filters import warnings_ignored
from explainers.engines.selection import EngineName
from explainers.model import Adapter, Context, adapter_for
from explainers.model.adapter import NO_COLUMNS
from explainers.model.offsets import Offsets
from explainers.model.prediction_check import INDEX_ADVICE, find_mismatch
from explainers.model.predictor import NonFinitePredictions, Predictor, Scale, as_matrix
from explainers.model.probing import Trial, check_classes, check_repeatable, try_model
from explainers.model.target_transform import transformed_y
from explainers.stats.sampler import ProbedModel, Sampler

_COUNTED_ROWS = 100_000


class Settings(Options):
    """The keywords of `Explainer`, checked."""

    label: str | None
    target_class: Hashable | None
    cutoff: float | None = Field(gt=0, lt=1)
    categorical: Names | None
    scale: Scale
    predict_function: Callable[[Any, Any], Any] | None
    adapter: Any
    exposure: Any
    offset: Any
    random_effects: bool
    variable_groups: dict[str, Names] | Literal["auto"] | None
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
    rows, labels = random_probe_rows(dataset.weights > 0), dataset.labels
    table = dataset.table.copy(deep=False)
    table.columns = pd.Index(list(labels.values()), tupleize_cols=False)
    declared = [position_of(name, list(labels)) for name in settings.categorical or ()]
    context = Context(
        table.take(rows).reset_index(drop=True),
        dataset.container,
        tuple(labels[name] for name in target_columns),
        tuple(labels[name] for name in offsets.columns),
        len(offsets.sources),
        settings.predict_function,
        tuple(table.columns[at] for at in declared if at is not None),
        table,
        labels[offsets.exposure] if isinstance(offsets.exposure, str) else None,
        settings.random_effects,
    )
    try:
        return _bind(model, data, dataset, context, offsets, settings)
    except Exception as error:
        _require_no_index(model, context, dataset.index[rows], settings, error)
        # Where the user wrote the code that failed, its own error says most.
        is_users = settings.predict_function or isinstance(model, FunctionType)
        if is_users or _is_ours(error):
            raise
        raise ValueError(
            f"{type(model).__name__} fails on rows of data, with {type(error).__name__}: {error}\n"
            "Pass data as the model was fitted on it, or say how to call the model with "
            "predict_function=."
        ) from error


def _bind(
    model: Any, data: Any, dataset: Dataset, context: Context, offsets: Offsets, settings: Settings
) -> BoundModel:
    adapter = _adapt(model, context, settings.adapter)
    wanted = list(adapter.columns or context.columns_by_position())
    if not wanted:
        raise ValueError(NO_COLUMNS)
    # An array's columns take the model's names; a frame's already have them.
    names = {
        str(in_data): str(in_model)
        for in_data, in_model in zip(context.locate(wanted), wanted, strict=True)
    }
    places = dataset.table.columns.get_indexer(list(names)).tolist()
    dataset = dataset.renamed(names)
    offsets = Offsets(
        *(names.get(t, t) if isinstance(t, str) else t for t in vars(offsets).values())
    )
    columns = {str(label): label for label in wanted}
    declared = [resolve(n, dataset.table, "categorical column") for n in settings.categorical or ()]
    dataset = replace(
        dataset,
        inputs=tuple(dict.fromkeys([*columns, *offsets.columns])),
        groups=None if settings.variable_groups == "auto" else settings.variable_groups,
        codes=(*map(str, adapter.level_columns), *declared),
        y_is_mean=_y_is_mean(adapter, dataset),
    )
    if settings.variable_groups == "auto":
        (groups,) = auto_groups([dataset], offsets.columns, share_rows=True)
        dataset = replace(dataset, groups=groups, has_auto_groups=True)
    _ = dataset.schema
    positions = dataset.probe_rows
    if not isinstance(dataset.index, pd.RangeIndex):
        # A model may read the index, and then that has levels and extremes too.
        labels = dataset.index.set_names([None] * dataset.index.nlevels).to_frame(index=False)
        positions = np.union1d(positions, example_rows(labels, dataset.weights > 0))

    def trial_of(fit: Adapter, rows: Ints) -> Trial:
        taken = {str(label): label for label in fit.columns} or columns
        if set(taken) != set(columns):
            raise ValueError(f"A draw takes the columns {listing(taken)}, unlike the model.")
        options = settings.target_class, settings.scale, offsets, dataset.y
        return try_model(fit, taken, dataset.rows(rows), *options)

    def checked(fit: Any, trial: Trial) -> Predictor:
        place_of = dict(zip(columns, places, strict=True))
        own_places = [place_of[name] for name in trial.predictor.columns]
        mismatch = find_mismatch(trial, fit, data, positions, own_places)
        # Random predictions also cause a mismatch, so they are reported first.
        precision = check_repeatable(trial)
        if mismatch:
            raise ValueError(mismatch)
        check_classes(trial, None if dataset.y is None else dataset.y.take(positions))
        target = trial.predictor.target.with_cutoff(settings.cutoff)
        return replace(trial.predictor, precision=precision, target=target)

    try:
        trial = trial_of(adapter, positions)
    except NonFinitePredictions:
        # Fail again on many more rows, for a count that the user will recognize.
        trial_of(adapter, np.flatnonzero(dataset.weights)[:_COUNTED_ROWS])
        raise
    if adapter.target_transform is not None and dataset.y is not None:
        y = transformed_y(adapter.target_transform, dataset, positions, trial.raw[:, 0])
        dataset = dataset.with_y(y)
    predictor = checked(model, trial)
    draws = tuple(
        checked(fit, trial_of(_adapt(fit, context, _kind(settings)), positions))
        for fit in settings.draws or ()
    )
    _check_draws(predictor, draws)
    tried = ProbedModel(dataset, trial.frame, trial.raw)
    bound = BoundModel(
        adapter.label if settings.label is None else settings.label,
        predictor,
        dataset,
        draws,
        settings.engine,
        settings.random_state,
        settings.n_jobs,
        settings.progress,
        Sampler([tried], settings.random_state),
        _mean_prediction(trial, positions, dataset),
    )
    if settings.engine != "auto":
        bound.choice()
    return bound


def _y_is_mean(adapter: Adapter, dataset: Dataset) -> bool:
    """Tell from the model whether weights are amounts, as for a claim's mean size or a rate."""
    family, y = adapter.outputs.family, dataset.y
    if adapter.weights_are_counts is not None:
        return not adapter.weights_are_counts
    is_rate = y is not None and (y.select_dtypes("number") % 1 > 0).any(axis=None)
    return family is not None and (family.power > 1 or bool(is_rate))


def _mean_prediction(trial: Trial, positions: Ints, dataset: Dataset) -> str:
    """Describe the mean prediction over those probe rows that form a simple random sample."""
    sampled = random_probe_rows(dataset.weights > 0)
    predictions = trial.predictions[np.searchsorted(positions, sampled)]
    means = np.average(predictions, axis=0, weights=dataset.weights[sampled])
    is_all = len(sampled) == np.count_nonzero(dataset.weights)
    return ", ".join(f"{mean:.4g}" for mean in means) + f" (of {len(sampled):,} rows)" * (
        not is_all
    )


def _is_ours(error: Exception) -> bool:
    """Tell the package's own refusals from whatever a model or a library raised."""
    *_, (frame, _) = walk_tb(error.__traceback__)
    is_here = frame.f_globals.get("__name__", "").startswith("explainers")
    return is_here and isinstance(error, ValueError | TypeError)


def _require_no_index(
    model: Any, context: Context, index: pd.Index, settings: Settings, error: Exception
) -> None:
    """Name the cause if a model fails only because its rows have lost their labels."""
    if context.container.kind != "pandas" or index.equals(context.data.index):
        return

    def works_on(rows: pd.DataFrame) -> bool:
        with suppress(Exception), warnings_ignored():
            given = replace(context, data=rows)
            adapter = _adapt(model, given, settings.adapter)
            answer = adapter.predict(given.rows_for(adapter.columns).copy())
            return bool(np.isfinite(as_matrix(answer, len(rows))).all())
        return False

    if works_on(context.data.set_axis(index)) and not works_on(context.data):
        raise ValueError(INDEX_ADVICE) from error


def _kind(settings: Settings) -> Any:
    """Return what builds the adapter of a draw: an instance holds the model, so its class."""
    return type(settings.adapter) if isinstance(settings.adapter, Adapter) else settings.adapter


def _adapt(model: Any, context: Context, given: Any) -> Adapter:
    adapter = _build_adapter(model, context, given)
    if not context.random_effects and not adapter.is_population_level:
        raise ValueError(
            f"random_effects=False is for a mixed model, but the {adapter.name} adapter finds no "
            f"random effects to leave out of {adapter.label}. Drop the keyword. If the model has "
            "any, predict without them in a predict_function."
        )
    return adapter


def _build_adapter(model: Any, context: Context, given: Any) -> Adapter:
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
