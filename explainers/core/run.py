"""Running a strategy on one or more models that share their rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from explainers.core.bound_model import BoundModel
from explainers.core.groups import read_groups
from explainers.core.job import jobs_for
from explainers.core.output_alignment import require_one_scale
from explainers.core.strategy import GroupedStrategy, Strategy
from explainers.data.dataset import Dataset
from explainers.data.grouping import MIN_ROWS_TO_TEST, Grouping
from explainers.data.observations import Observations
from explainers.data.sample import Sample
from explainers.engines import Engine, NonFiniteEncodedRows, parallel, progress
from explainers.engines.trees.loading import in_one_way
from explainers.model import UnreadableModel
from explainers.results import Result
from explainers.results.info import ENGINE_NOTE
from explainers.stats.sampler import Request

NO_OBSERVATIONS: Any = object()


def run(
    strategy: Strategy, models: Sequence[BoundModel], observations: Any, notes: Sequence[str]
) -> Result:
    """Read the observations, choose the background rows and the engines, and compute."""
    models = [model.current() for model in models]
    if observations is not NO_OBSERVATIONS and any(model.folds for model in models):
        raise ValueError(
            "A cross-validation has a model for each fold, and no single prediction to explain. "
            "Wrap the model that you will use: Explainer(model, data)."
        )
    if strategy.needs_response:
        models = [
            model.changed(scale="response", target=model.predictor.target.scored())
            for model in models
        ]
    else:
        require_one_scale(models)
    rows = [None if observations is NO_OBSERVATIONS else m.read_rows(observations) for m in models]
    # A result must pickle, and a user's function may not.
    options = {k: getattr(v, "__name__", repr(v)) if callable(v) else v for k, v in strategy}
    groupings: list[dict[str, Grouping]] = [{} for _ in models]
    for option, given in strategy.grouped_by.items():
        for own, grouping in zip(groupings, read_groups(given, option, models), strict=True):
            # The record names the groups, since a result holds no value of each row.
            own[option], options[option] = grouping, grouping.name

    def compute(models: Sequence[BoundModel]) -> Result:
        cheap_rows = min(model.choice().cheap_rows for model in models)
        engines = [
            _engine(model, strategy.request(cheap_rows, len(model.dataset)), given, groups)
            for model, given, groups in zip(models, rows, groupings, strict=True)
        ]
        recorded = options | _for_versus(models, engines, groupings)
        jobs = jobs_for(strategy.type, recorded, models, engines, rows, groupings)
        for job in jobs:
            job.notes.extend([*notes, *_notes_on_weights(job.dataset) * strategy.needs_response])
        if isinstance(strategy, GroupedStrategy):
            return strategy.compute_by_group(jobs).finished()
        return strategy.compute_together(jobs).finished()

    shows_progress = all(model.progress for model in models)
    with parallel.workers(models[0].n_jobs), progress.shown(strategy.type, shows_progress):
        try:
            return in_one_way(lambda: compute(models))
        except NonFiniteEncodedRows:
            # Only the black box sees the raw rows, and so can show which of them failed.
            pass
        except UnreadableModel as error:
            notes = [*notes, f"{ENGINE_NOTE}{error}."]
        return compute([replace(model, wanted_engine="black_box") for model in models])


def _notes_on_weights(dataset: Dataset) -> list[str]:
    if dataset.y is None or not dataset.has_counts or dataset.weights.max() <= 1:
        return []
    return [
        f"The weights count as repeated rows, {dataset.weights.sum():,.0f} in all. In Python, "
        "divide exposures or survey weights by their mean, or intervals will be too narrow."
    ]


def _for_versus(
    models: Sequence[BoundModel],
    engines: Sequence[Engine],
    groupings: Sequence[Mapping[str, Grouping]],
) -> dict[str, Any]:
    """Record the groups that are too small to test, and whether the models have their own rows."""
    small = dict.fromkeys(
        own["groups"].labels[code]
        for engine, own in zip(engines, groupings, strict=True)
        if "groups" in own
        for code, rows in own["groups"].split(engine.sample.positions).items()
        if engine.sample.draw.counts[rows].sum() < MIN_ROWS_TO_TEST
    )
    record = {"small_groups": list(small), "own_rows": models[0].has_own_rows}
    return {name: value for name, value in record.items() if value}


def _engine(
    model: BoundModel,
    request: Request | None,
    rows: Observations | None,
    groupings: Mapping[str, Grouping],
) -> Engine:
    if request is not None:
        return model.engine(request._replace(groups=tuple(groupings.values())))
    assert rows is not None
    return model.choice().engine(Sample.of(rows.frame))
