"""What a strategy is given: one model's view of one call."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.core.named_columns import resolve_names, source_of
from explainers.core.result_parts import info_for, long_table
from explainers.core.variables import Variables
from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.axes import Axis
from explainers.data.dataset import Dataset
from explainers.data.grouping import Grouping
from explainers.data.names import listing
from explainers.data.observations import Observations
from explainers.data.random_streams import random_stream
from explainers.data.sample import Sample
from explainers.engines import Engine
from explainers.results import Info, Result
from explainers.results.replicates import split_off_replicates
from explainers.stats.features import Features
from explainers.stats.neighbors import ForestCache, NeighborForests
from explainers.stats.sampler import Request

MAX_TABLE_ROWS = 5_000_000
#: The number of rows among which neighbors are found by default.
NEIGHBOR_ROWS = 2000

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
    groupings : dict of str to Grouping
        The groups of the data's rows, by the option that asked for them.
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
    groupings: Mapping[str, Grouping] = field(default_factory=dict)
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

    def noise_floors(self, predictions: Floats) -> Floats:
        """Return `noise_floor` for each entry along the first axis."""
        largest = np.abs(predictions).reshape(len(predictions), -1).max(axis=1)
        predictor = self.model.predictor
        return np.asarray(predictor.precision * np.maximum(predictor.size, largest))

    def rng(self, *names: object) -> np.random.Generator:
        """Return the random stream for a purpose and, say, a variable's name."""
        return random_stream(self.model.random_state, *names)

    def on(self, sample: Sample) -> "Job":
        """Return this job on other rows. The two share their notes."""
        return replace(self, engine=self.model.choice().engine(sample))

    def within(self, rows: Ints) -> "Job":
        """Return this job on a subset of its rows."""
        return self if len(rows) == len(self.sample) else self.on(self.sample.take(rows))

    def with_columns(self, given: Iterable[Hashable]) -> "Job":
        """Return this job with columns that the model does not take as further variables.

        They have axes and grids, but the engine and its sample are as before.
        """
        dataset = self.dataset
        peers, added = () if self.model.has_own_rows else self.peers, {}
        for name in resolve_names(given, self.peers):
            source = source_of(name, [dataset]) or source_of(name, peers)
            if source is not None and name in source.table and name not in dataset.axes.names:
                added[name] = source.table[name]
        if not added:
            return self
        table = pd.DataFrame({**dict(dataset.table.items()), **added}, copy=False)
        dataset = replace(dataset, table=table, inputs=(*dataset.inputs, *added))
        return replace(self, model=self.model.on(dataset), peers=(*self.peers, dataset))

    def groups(self, option: str = "groups") -> list[tuple[Any, Ints]]:
        """Return each group's label and sampled rows; without groups, None and all rows."""
        if option not in self.groupings:
            return [(None, np.arange(len(self.sample)))]
        grouping = self.groupings[option]
        split = grouping.split(self.sample.positions)
        return [(grouping.labels[code], rows) for code, rows in split.items()]

    def group_mask(self) -> Bools:
        """Mark the data's rows in the group that this job was split off for; else all rows."""
        grouping = self.groupings.get("groups")
        if grouping is None:
            return np.ones(len(self.dataset), dtype=bool)
        return np.asarray(grouping.codes == grouping.codes[self.sample.positions[0]])

    def by_fit(self) -> list["Job"]:
        """Return this job for each fold's model, on all of the rows; without folds, itself."""
        engines = (self.model.choice_for(fit).engine(self.sample) for fit in self.model.folds)
        return [replace(self, engine=engine) for engine in engines] or [self]

    def on_neighbors(self, n_rows: int | None = NEIGHBOR_ROWS) -> "Job":
        """Return this job on at least `NEIGHBOR_ROWS` rows, drawn as APC's to share its forests."""
        n_rows, groups = n_rows and max(n_rows, NEIGHBOR_ROWS), tuple(self.groupings.values())
        request = Request(n_rows, as_counts=True, groups=groups, keeps_neighbors=True)
        return replace(self, engine=self.model.engine(request))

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

    def ranked_variables(self, given: Iterable[Hashable] | None) -> list[str]:
        """Resolve ``variables`` for a ranking, which by default has no exposure or offset."""
        names, predictor = self.variables.names(given), self.model.predictor
        terms = [name for name in predictor.offsets.columns if name not in predictor.columns]
        if given is not None or not (left_out := [name for name in names if name in terms]):
            return names
        self.notes.append(f"Not ranked: {listing(left_out)}, the exposure or offset.")
        return [name for name in names if name not in left_out]

    @cached_property
    def classes(self) -> Engine:
        """An engine that answers 1 where an output's class is the predicted one, and else 0."""
        return self.model.class_engine(self.sample)

    @cached_property
    def features(self) -> Features:
        """The sampled rows as plain numbers."""
        return Features.of(self.dataset.schema, self.sample)

    @cached_property
    def forests(self) -> NeighborForests:
        """The forests that find each input's default neighbors."""
        schema, seed = self.dataset.schema, self.model.random_state
        return NeighborForests(schema, self.sample, seed, self._forest_cache)

    @cached_property
    def variables(self) -> Variables:
        """Resolves the variable names that a user gives."""
        return Variables(self.dataset, self.peers, self.model.has_own_rows)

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
            Or of shape (n, 1), where the outputs do not differ. An `Estimate` brings its
            replicates, which give `Result.versus` its intervals.
        """
        return long_table(self.model, self.name, keys, numbers)

    def result(
        self, table: pd.DataFrame, kind: type[ResultType], **parts: pd.DataFrame
    ) -> ResultType:
        """Wrap a `table`, and any side tables, in a result of the class ``kind``."""
        return kind(split_off_replicates(table) | parts, {self.model.label: self.info})

    @property
    def info(self) -> Info:
        """The record of how this job's result is made, with the notes so far."""
        return info_for(self.model, self.sample, self.options, self.notes)


def jobs_for(
    name: str,
    options: dict[str, Any],
    models: Sequence[BoundModel],
    engines: Sequence[Engine],
    observations: Sequence[Observations | None],
    groupings: Sequence[Mapping[str, Grouping]],
) -> list[Job]:
    """Return one job for each model of a call to the strategy ``name``."""
    peers, forests = tuple(model.dataset for model in models), models[0].forests
    return [
        Job(model, engine, name, options, peers, rows, forests, groups)
        for model, engine, rows, groups in zip(
            models, engines, observations, groupings, strict=True
        )
    ]
