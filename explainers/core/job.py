"""What a strategy is given: one model's view of one call."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.core.result_parts import info_for, long_table
from explainers.core.variables import Variables
from explainers.data.arrays import Floats, Ints
from explainers.data.axes import Axis
from explainers.data.dataset import Dataset
from explainers.data.observations import Observations
from explainers.data.random_streams import random_stream
from explainers.data.sample import Sample
from explainers.engines import Engine
from explainers.results import Result
from explainers.stats.features import Features
from explainers.stats.neighbors import ForestCache, NeighborForests
from explainers.stats.sampler import Request

MAX_TABLE_ROWS = 5_000_000

ResultType = TypeVar("ResultType", bound=Result)


@dataclass(frozen=True)
class Job:
    """One model's view of one call: its rows, its engine, and the way to a result.

    Attributes
    ----------
    engine : Engine
        Predicts the sampled (background) rows, with whatever changes a strategy asks for.
    name, options
        The strategy's name and fields.
    peers : tuple of Dataset
        The data of all compared models, this one included.
    notes : list of str
        Remarks to show with the result; a strategy appends to it.
    """

    model: BoundModel
    engine: Engine
    name: str
    options: dict[str, Any]
    peers: tuple[Dataset, ...]
    _observations: Observations | None
    _forest_cache: ForestCache
    notes: list[str] = field(default_factory=list)

    @property
    def dataset(self) -> Dataset:
        """All of the model's data."""
        return self.model.dataset

    @property
    def sample(self) -> Sample:
        """The rows that the engine works on."""
        return self.engine.sample

    @property
    def observations(self) -> Observations:
        """The rows to explain, in a method that takes any."""
        if self._observations is None:
            raise ValueError(f"{self.name!r} needs observations: call it through predict_parts.")
        return self._observations

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        """The name of each output, along the last axis of the engine's answers."""
        return self.model.predictor.outputs

    def noise_floor(self, predictions: Floats) -> float:
        """Return the largest difference between such predictions that may be rounding error."""
        return self.model.predictor.noise_floor(predictions)

    def rng(self, *names: object) -> np.random.Generator:
        """Return the random stream for a purpose and, say, a variable's name."""
        return random_stream(self.model.random_state, *names)

    def on(self, sample: Sample) -> "Job":
        """Return this job on other rows. The two share their notes."""
        return replace(self, engine=self.model.choice().engine(sample))

    def within(self, rows: Ints) -> "Job":
        """Return this job on a subset of its rows."""
        return self if len(rows) == len(self.sample) else self.on(self.sample.take(rows))

    def counted(self) -> "Job":
        """Return this job with count weights expanded: a row of weight 3 appears three times."""
        request = Request(self.options["n_rows"], as_counts=True, groups=self.options.get("groups"))
        is_needed = self.model.sampler.simplified(request).as_counts
        return replace(self, engine=self.model.engine(request)) if is_needed else self

    def require_room(self, n_rows: int, what: str, remedy: str) -> None:
        """Raise before any work is done if the table would have too many rows."""
        total = n_rows * len(self.outputs) * len(self.peers)
        if total > MAX_TABLE_ROWS:
            raise ValueError(
                f"{what} would make a table of {total:,} rows, and the limit is "
                f"{MAX_TABLE_ROWS:,}. {remedy}"
            )

    @cached_property
    def draws(self) -> "Job | None":
        """The job for all draws of the model at once, with their outputs side by side."""
        engine = self.model.draws_engine(self.sample)
        return None if engine is None else replace(self, engine=engine)

    @cached_property
    def classes(self) -> Engine:
        """An engine that answers 1 where an output's class is the predicted one, and else 0."""
        return self.model.class_engine(self.sample)

    def spread(self, drawn: Floats) -> Floats:
        """Return the standard deviation over draws of what `draws` answered."""
        return np.asarray(drawn.reshape(*drawn.shape[:-1], -1, len(self.outputs)).std(-2, ddof=1))

    @cached_property
    def features(self) -> Features:
        """The sampled rows as plain numbers."""
        return Features.of(self.dataset.schema, self.sample)

    @cached_property
    def forests(self) -> NeighborForests:
        """The forests that find each input's default neighbors."""
        return self._forest_cache.get(self.features, self.sample, self.model.random_state)

    @cached_property
    def variables(self) -> Variables:
        """Resolves the variable names that a user gives."""
        return Variables(self.dataset, self.peers)

    def axes(self, given: Iterable[Hashable] | None) -> list[Axis]:
        """Return the axes that the option ``variables`` asks for."""
        return self.dataset.axes.chosen(self.variables.names(given))

    def table(self, keys: Mapping[str, Any], numbers: Mapping[str, Any]) -> pd.DataFrame:
        """Build a long table, with all rows of one output before those of the next.

        Parameters
        ----------
        keys : dict of str to sequence of length n
            Columns that are the same for every output.
        numbers : dict of str to ndarray of shape (n, n_outputs)
            Or of shape (n, 1), where the outputs do not differ.
        """
        return long_table(self.model, self.name, keys, numbers)

    def result(
        self, table: pd.DataFrame, kind: type[ResultType], **parts: pd.DataFrame
    ) -> ResultType:
        """Wrap a `table`, and any side tables, in a result of the class ``kind``."""
        info = info_for(self.model, self.sample, self.options, self.notes)
        return kind({"result": table, **parts}, {self.model.label: info})


def jobs_for(
    name: str,
    options: dict[str, Any],
    models: Sequence[BoundModel],
    engines: Sequence[Engine],
    observations: Sequence[Observations | None],
) -> list[Job]:
    """Return one job for each model of a call to the strategy ``name``."""
    peers, forests = tuple(model.dataset for model in models), ForestCache(len(models))
    return [
        Job(model, engine, name, options, peers, rows, forests)
        for model, engine, rows in zip(models, engines, observations, strict=True)
    ]
