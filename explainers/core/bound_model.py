"""A model bound to its data, which builds engines and caches them."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from explainers.core.fit_draws import PARAMETER_DRAWS, ComparedFits, FitDraws
from explainers.data.arrays import Floats, Ints
from explainers.data.axes import Columns
from explainers.data.cells import is_missing, joint_codes
from explainers.data.columns import LevelColumn
from explainers.data.dataset import Dataset
from explainers.data.observations import Observations, read_observations
from explainers.data.random_streams import random_stream
from explainers.data.sample import Draw, Sample
from explainers.data.warning_filters import warnings_ignored
from explainers.engines import parallel
from explainers.engines.black_box import predict_frame
from explainers.engines.engine import Engine
from explainers.engines.selection import Choice, EngineName, black_box, by_fold, choose
from explainers.engines.side_by_side import SideBySide
from explainers.model.predictor import ClassPredictor, DrawsPredictor, Predictor, shared_fields
from explainers.results.replicates import GIVEN_DRAWS
from explainers.stats.neighbors import ForestCache
from explainers.stats.sampler import Request, Sampler

_KEPT_ENGINES = 4


@dataclass(frozen=True, eq=False)
class BoundModel:
    """Everything that an explainer knows.

    Attributes
    ----------
    draws : tuple of Predictor
        Other fits of the model, given by the user.
    sampler : Sampler
        Shared by compared models.
    mean_prediction : str
        As it was found when the model was wrapped.
    forests : ForestCache
        The neighbors found so far. Compared models all use the first one's.
    folds : tuple of Predictor
        In cross-validation, the model of each fold. ``predictor`` is then the first of them.
    has_own_rows : bool
        Whether it is compared with models on other rows.
    same_fit : str
        In a comparison, the label of the first model that is the same fit.
    compared_fits : ComparedFits, optional
        In a comparison of several fits, what pairs their own draws.
    """

    label: str
    predictor: Predictor
    dataset: Dataset
    draws: tuple[Predictor, ...]
    wanted_engine: EngineName
    random_state: int
    n_jobs: int | None
    progress: bool
    sampler: Sampler
    mean_prediction: str
    folds: tuple[Predictor, ...] = ()
    has_own_rows: bool = False
    same_fit: str = ""
    compared_fits: ComparedFits | None = field(default=None, repr=False)
    forests: ForestCache = field(default_factory=ForestCache, repr=False)
    _kept: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    @property
    def rows_key(self) -> str:
        """A name that is equal for compared models on the same rows."""
        return self.label if self.has_own_rows or not self.same_fit else "all models"

    @property
    def fit_key(self) -> str:
        """A name that is equal for compared models that have paired draws, if as many."""
        if self.draws:
            return GIVEN_DRAWS
        paired = self._paired_draws()
        return f"the fit of {paired.key if paired else self.same_fit or self.label}"

    @property
    def degrees_of_freedom(self) -> float:
        """Those of the t distribution for intervals that cover the fit; infinite for the normal."""
        return np.inf if self.draws else self.predictor.adapter.degrees_of_freedom

    def _paired_draws(self) -> FitDraws | None:
        return self.compared_fits.paired.get(self.label) if self.compared_fits else None

    def current(self) -> "BoundModel":
        """Drop what was cached from data that the user may have edited since."""
        return self if self.dataset.is_snapshot else replace(self, dataset=replace(self.dataset))

    def on(self, dataset: Dataset) -> "BoundModel":
        """Return this model on the same rows with further columns. It keeps its engines."""
        model = replace(self, dataset=dataset)
        fits = self.folds or (self.predictor,)
        model._kept.update({("choice", id(fit)): self.choice_for(fit) for fit in fits})
        return model

    def changed(self, **changes: Any) -> "BoundModel":
        """Explain another class or scale: apply ``changes`` to the predictor and its draws."""
        if all(getattr(self.predictor, name) == value for name, value in changes.items()):
            return self
        key = tuple(changes.items())
        if key not in self._kept:
            fits = [self.predictor], self.draws, self.folds
            (own,), draws, folds = (tuple(replace(f, **changes) for f in each) for each in fits)
            self._kept[key] = replace(self, predictor=own, draws=draws, folds=folds)
        changed: BoundModel = self._kept[key]
        return changed

    def choice(self) -> Choice:
        """Return the kind of engine that serves the model."""
        return self._over_folds(self.choice_for)

    def choice_for(self, fit: Predictor) -> Choice:
        """Return the kind of engine that serves ``predictor``, or one of the draws or folds."""
        key = ("choice", id(fit))
        if key not in self._kept:
            probe = self.dataset.rows(self.dataset.probe_rows)
            self._kept[key] = choose(fit, self.dataset.schema, probe, self.wanted_engine)
        choice: Choice = self._kept[key]
        return choice

    def _over_folds(self, choice_for: Callable[[Predictor], Choice]) -> Choice:
        if self.dataset.folds is None:
            return choice_for(self.predictor)
        return by_fold(list(map(choice_for, self.folds)), self.dataset.folds)

    def engine(self, request: Request) -> Engine:
        """Return an engine on the rows that are drawn for a request."""
        engines: dict[Request, Engine] = self._kept.setdefault("engines", {})
        request = self.sampler.simplified(request)
        engine = engines.pop(request, None)
        if engine is None:
            engine = self.choice().engine(self.dataset.sample(self.sampler.draw(request)))
        engines[request] = engine
        for oldest in list(engines)[:-_KEPT_ENGINES]:
            engines.pop(oldest, None)
        return engine

    def draws_engine(self, sample: Sample) -> Engine | None:
        """Return one engine for all draws, the user's or else the fit's own, if there are any."""
        if self.draws:
            return SideBySide([self.choice_for(draw).engine(sample) for draw in self.draws])
        if self.folds:
            return None
        if paired := self._paired_draws():
            draws, count = paired.predict, paired.n_draws
        else:
            rng, count = random_stream(self.random_state, "draws"), PARAMETER_DRAWS
            draws = self.predictor.adapter.parameter_draws(count, rng)
        if draws is None:
            return None
        shared = shared_fields(self.predictor)
        predictor = DrawsPredictor(**shared, draws=draws, n_draws=count)
        return black_box(predictor, self.dataset.schema).engine(sample)

    def class_engine(self, sample: Sample) -> Engine:
        """Return an engine for the predicted classes: the model's own, so that ties go its way."""
        schema = self.dataset.schema
        choice = self._over_folds(
            lambda fit: black_box(ClassPredictor(**shared_fields(fit)), schema)
        )
        return choice.engine(sample)

    def read_rows(self, given: Any) -> Observations:
        """Read a user's rows. The model must accept any value in them that the data never holds."""
        observations = read_observations(given, self.dataset.schema, list(self.dataset.table))
        self.require_accepted(observations.columns)
        return observations

    def predict(self, given: Any) -> tuple[Observations, Floats]:
        """Read a user's rows, and predict them with the model itself."""
        rows = self.read_rows(given)
        with parallel.workers(self.n_jobs):
            if not self.folds:
                return rows, predict_frame(self.predictor.predict, rows.frame)
            sample = Sample.of(rows.frame, Draw.certain(self._find(rows), np.ones(len(rows))))
            choice = self._over_folds(lambda fit: black_box(fit, self.dataset.schema))
            return rows, choice.engine(sample).predict()

    def _find(self, rows: Observations) -> Ints:
        """Return where given rows stand in the data, which must have their labels and values."""
        index, labels = self.dataset.index, pd.Index(rows.ids)
        found = np.arange(len(index)) if labels.equals(index) else np.full(len(rows), -1)
        found = index.get_indexer(labels) if index.is_unique else found
        own = self.dataset.rows(found)
        same = (np.array_equal(*joint_codes(own[name], rows.frame[name])) for name in own)
        if (found < 0).any() or not all(same):
            raise ValueError(
                "A cross-validation predicts only the rows that its folds held out, under their "
                "own index. For other rows, wrap the model that you will use."
            )
        return np.asarray(found)

    def require_accepted(self, values: Columns) -> None:
        """Try the model itself on values unlike any in the data, whichever engine will serve."""
        for name, given in values.items():
            column = self.dataset.schema.columns[name]
            for unseen_value in column.unseen_values(given):
                is_level = isinstance(column, LevelColumn) and not is_missing(unseen_value)
                if isinstance(column, LevelColumn) and is_level:
                    finding = column.describe_unseen(unseen_value)
                else:
                    finding = (
                        f"Column {name!r} got {unseen_value!r}, which it never holds in the data."
                    )
                row = self.dataset.rows(np.flatnonzero(self.dataset.weights)[:1])
                try:
                    with warnings_ignored():
                        self.predictor.predict(row.assign(**{name: column.conform([unseen_value])}))
                except Exception as error:
                    raise ValueError(f"{finding} The model refuses it: {error}") from error
                if is_level:
                    warnings.warn(
                        f"{finding} The model accepts it; check the spelling.", stacklevel=2
                    )


def with_compared_fits(models: Sequence[BoundModel]) -> list[BoundModel]:
    """Let models that supply their own draws pair them, unless all are the same fit."""
    drawing = [model for model in models if not model.draws and not model.folds]
    if len({model.same_fit for model in drawing}) < 2:
        return list(models)
    adapters = {model.label: model.predictor.adapter for model in drawing}
    fits = ComparedFits(adapters, models[0].random_state)
    return [replace(model, compared_fits=fits) for model in models]
