"""A model bound to its data, which builds engines and caches them."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.cells import is_missing
from explainers.data.columns import LevelColumn
from explainers.data.dataset import Dataset
from explainers.data.observations import Observations, read_observations
from explainers.data.random_streams import random_stream
from explainers.data.sample import Sample
from explainers.data.warning_filters import warnings_ignored
from explainers.engines.engine import Engine
from explainers.engines.selection import Choice, EngineName, black_box, choose
from explainers.engines.side_by_side import SideBySide
from explainers.model.predictor import ClassPredictor, DrawsPredictor, Predictor, shared_fields
from explainers.stats.sampler import Request, Sampler

PARAMETER_DRAWS = 100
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
    _kept: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    def current(self) -> "BoundModel":
        """Drop what was cached from data that the user may have edited since."""
        return self if self.dataset.is_snapshot else replace(self, dataset=replace(self.dataset))

    def changed(self, **changes: Any) -> "BoundModel":
        """Explain another class or scale: apply ``changes`` to the predictor and its draws."""
        if all(getattr(self.predictor, name) == value for name, value in changes.items()):
            return self
        key = tuple(changes.items())
        if key not in self._kept:
            fits = [replace(fit, **changes) for fit in (self.predictor, *self.draws)]
            self._kept[key] = replace(self, predictor=fits[0], draws=tuple(fits[1:]))
        changed: BoundModel = self._kept[key]
        return changed

    def choice(self, draw: int | None = None) -> Choice:
        """Return the kind of engine that serves the model, or one of its draws."""
        if ("choice", draw) not in self._kept:
            predictor = self.predictor if draw is None else self.draws[draw]
            probe = self.dataset.rows(self.dataset.probe_rows)
            self._kept["choice", draw] = choose(
                predictor, self.dataset.schema, probe, self.wanted_engine
            )
        choice: Choice = self._kept["choice", draw]
        return choice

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
            return SideBySide([self.choice(i).engine(sample) for i in range(len(self.draws))])
        rng = random_stream(self.random_state, "draws")
        draws = self.predictor.adapter.parameter_draws(PARAMETER_DRAWS, rng)
        if draws is None:
            return None
        shared = shared_fields(self.predictor)
        predictor = DrawsPredictor(**shared, draws=draws, n_draws=PARAMETER_DRAWS)
        return black_box(predictor, self.dataset.schema).engine(sample)

    def class_engine(self, sample: Sample) -> Engine:
        """Return an engine for the predicted classes: the model's own, so that ties go its way."""
        predictor = ClassPredictor(**shared_fields(self.predictor))
        return black_box(predictor, self.dataset.schema).engine(sample)

    def read_rows(self, given: Any) -> Observations:
        """Read a user's rows. The model must accept any value in them that the data never holds."""
        observations = read_observations(given, self.dataset.schema, list(self.dataset.table))
        self.require_accepted(observations.frame)
        return observations

    def require_accepted(self, values: pd.DataFrame) -> None:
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
                    warnings.warn(f"{finding} The model takes it as a new level.", stacklevel=2)
