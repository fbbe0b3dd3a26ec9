"""What a strategy is given: one model, its rows, and the means to build a result."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.data.arrays import Floats, Ints, objects
from explainers.data.axes import Axis
from explainers.data.dataset import Dataset
from explainers.data.names import resolve
from explainers.data.observations import Observations
from explainers.data.random_streams import random_stream
from explainers.data.sample import Sample
from explainers.engines import Engine
from explainers.results import Info, Result
from explainers.results.info import ENGINE_NOTE
from explainers.stats.features import Features
from explainers.stats.neighbors import NeighborForests
from explainers.stats.sampler import Request

MAX_TABLE_ROWS = 5_000_000
_SHARED_ROWS = 5000

ResultType = TypeVar("ResultType", bound=Result)


@dataclass(frozen=True)
class Job:
    """One model's part of one call.

    Attributes
    ----------
    engine : Engine
        Answers questions about the sampled rows.
    name, options
        The strategy's name and fields.
    peers : tuple of Dataset
        The data of all compared models, this one included.
    notes : list of str
        What the result should say; a strategy appends to it.
    """

    model: BoundModel
    engine: Engine
    name: str
    options: dict[str, Any]
    peers: tuple[Dataset, ...]
    given: Observations | None = None
    shared_forests: list[tuple[Features, NeighborForests]] = field(default_factory=list)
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
        if self.given is None:
            raise ValueError(f"{self.name!r} needs observations: call it through predict_parts.")
        return self.given

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        """The name of each output, along the last axis of the engine's answers."""
        return self.model.predictor.outputs

    def noise_floor(self, predictions: Floats) -> float:
        """Return the largest difference between such predictions that is only rounding."""
        return self.model.predictor.noise_floor(predictions)

    def rng(self, *names: object) -> np.random.Generator:
        """Return the random stream for a purpose and, say, a variable's name."""
        return random_stream(self.model.random_state, *names)

    def on(self, sample: Sample) -> "Job":
        """Return this job on other rows. The two share their notes."""
        return replace(self, engine=self.model.choice().engine(sample))

    def within(self, rows: Ints) -> "Job":
        """Return this job on some of its rows."""
        return self if len(rows) == len(self.sample) else self.on(self.sample.take(rows))

    def counted(self) -> "Job":
        """Return this job on rows among which one of weight 3 comes three times."""
        request = Request(self.options["n_rows"], as_counts=True, groups=self.options.get("groups"))
        is_needed = self.model.sampler.simplified(request).as_counts
        return replace(self, engine=self.model.engine(request)) if is_needed else self

    def require_room(self, n_rows: int, what: str, remedy: str) -> None:
        """Refuse a table that would have more rows than anyone can use, before any work."""
        total = n_rows * len(self.outputs) * len(self.peers)
        if total > MAX_TABLE_ROWS:
            raise ValueError(
                f"{what} would make a table of {total:,} rows, and the limit is "
                f"{MAX_TABLE_ROWS:,}. {remedy}"
            )

    @cached_property
    def draws(self) -> "Job | None":
        """The job for all draws of the model at once: the outputs of one, then of the next."""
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
        """The source of each input's default neighbors."""
        # Compared models with the same inputs have the same neighbors, so those are kept.
        is_kept = len(self.peers) > 1 and len(self.sample) <= _SHARED_ROWS
        for other, forests in self.shared_forests if is_kept else ():
            if other.equals(self.features):
                return forests
        forests = NeighborForests(self.features, self.sample, self.model.random_state, is_kept)
        self.shared_forests.append((self.features, forests))
        return forests

    @cached_property
    def _known_names(self) -> list[str]:
        return list(dict.fromkeys(name for peer in self.peers for name in peer.axes.names))

    def own_name(self, given: Hashable) -> str | None:
        """Resolve a variable's name; None if only other compared models take it."""
        name = resolve(given, self._known_names)
        return name if name in self.dataset.axes.names else None

    def own_names(self, given: Iterable[Hashable] | None) -> list[str]:
        """Resolve the option ``variables``, which by default means all."""
        if given is None:
            return list(self.dataset.schema.variables)
        if not given:
            raise ValueError("variables is empty. Name at least one, or leave it out for all.")
        return [name for name in dict.fromkeys(map(self.own_name, given)) if name is not None]

    def axes(self, given: Iterable[Hashable] | None) -> list[Axis]:
        """Return the axes that the option ``variables`` asks for."""
        return self.dataset.axes.chosen(self.own_names(given))

    def guide(self, axis: Axis) -> Axis:
        """Return the axis whose data sets the grid, which compared models then share."""
        first = next(peer for peer in self.peers if axis.name in peer.axes.names)
        return first.axes.named(axis.name)[0]

    def table(self, keys: Mapping[str, Any], numbers: Mapping[str, Any]) -> pd.DataFrame:
        """Build a long table, with all rows of one output before those of the next.

        Parameters
        ----------
        keys : dict of str to sequence of length n
            Columns that are the same for every output.
        numbers : dict of str to ndarray of shape (n, n_outputs)
            Or of shape (n, 1), where the outputs do not differ.
        """
        length = len(next(iter((keys or numbers).values())))
        shape, rows = (length, len(self.outputs)), np.tile(np.arange(length), len(self.outputs))
        columns = {
            "label": self.model.label,
            "type": self.name,
            "output": pd.Index(self.outputs, tupleize_cols=False).repeat(length),
        }
        for name, values in keys.items():
            held = (values if isinstance(values, np.ndarray) else objects(values))[rows]
            # Values stay as given: beside 8.5, an 8 must not turn into 8.0.
            is_mixed = name == "value" and len(set(map(type, held))) > 1
            columns[name] = pd.Series(held, dtype=object if is_mixed else None)
            if not is_mixed and held.dtype == object:
                columns[name] = columns[name].infer_objects()
        columns |= {name: np.broadcast_to(x, shape).T.flatten() for name, x in numbers.items()}
        return pd.DataFrame(columns, copy=False)

    def result(
        self, table: pd.DataFrame, kind: type[ResultType], **parts: pd.DataFrame
    ) -> ResultType:
        """Wrap a `table`, and any further ones, in a result of the class ``kind``."""
        predictor, choice = self.model.predictor, self.model.choice()
        n_rows, n_total = len(self.sample), len(self.dataset)
        if not self.sample.is_random or n_rows > n_total:
            # Counts may have been written out.
            n_rows = 1 + int(np.count_nonzero(np.diff(self.sample.positions)))
        notes = list(self.notes)
        if self.sample.is_random and n_rows < n_total:
            notes.insert(0, f"Based on a sample of {n_rows:,} of the {n_total:,} rows.")
        if choice.reason:
            notes.append(f"{ENGINE_NOTE}{choice.reason}.")
        info = Info(
            scale=predictor.scale,
            quantity=predictor.quantity,
            target=self.dataset.y_name,
            n_rows=n_rows,
            n_rows_total=n_total,
            random_state=self.model.random_state,
            engine=choice.name,
            options=self.options,
            notes=tuple(dict.fromkeys(notes)),
        )
        return kind({"result": table, **parts}, {self.model.label: info})


def jobs_for(
    name: str,
    options: dict[str, Any],
    models: Sequence[BoundModel],
    engines: Sequence[Engine],
    observations: Sequence[Observations | None],
) -> list[Job]:
    """Return one job for each model of a call to the strategy ``name``."""
    peers = tuple(model.dataset for model in models)
    shared: list[tuple[Features, NeighborForests]] = []
    return [
        Job(model, engine, name, options, peers, rows, shared)
        for model, engine, rows in zip(models, engines, observations, strict=True)
    ]
