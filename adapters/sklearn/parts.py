"""Reading the models inside a wrapper as the parts of a composition."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import (
    IDENTITY,
    Adapter,
    Container,
    Context,
    Encoding,
    Floats,
    Function,
    Ints,
    LinearTerms,
    Member,
    Part,
    UnreadableModel,
    Untraced,
    WeightedSum,
    to_array,
)

from ..codebook import Codebook
from ..conventions import classes_of
from ..estimator import EstimatorAdapter
from .fitted_input import FittedInput
from .members import FORESTS, family_of, members_of, steps_of

#: Members with transformers of their own cannot be merged, and each takes a while to read.
MAX_PIPELINES = 32


class Parts:
    """Builds the parts of one wrapper. Members that encode rows alike share one `Encoding`.

    Parameters
    ----------
    rows : DataFrame
        A sample of the wrapper's input.
    container : Container
        The kind of table that it hands on.
    adapt : callable
        Builds the adapter of a ``model`` in a ``context``, for one ``method``.
    """

    def __init__(
        self, rows: pd.DataFrame, container: Container, adapt: Callable[..., Adapter]
    ) -> None:
        self.rows, self._container, self._adapt = rows, container, adapt
        self._encodings: dict[Hashable, Encoding] = {}
        self._contexts: dict[int, Context] = {}
        self._n_pipelines = 0

    def on_arrays(self) -> "Parts":
        """Return the reader for a wrapper that turns any table into an array."""
        if not self._container.has_names:
            return self
        example = to_array(self.rows.iloc[:0])
        return Parts(self.rows, Container("numpy", example=example), self._adapt)

    def predictions(self, model: Any) -> Any:
        """Return a member's own predictions for the sample."""
        fitted_input = FittedInput(model, Context(self.rows, self._container))
        return model.predict(fitted_input.convert(self.rows.copy()))

    def output(self, model: Any, method: str, columns: Any = None, width: int = 0) -> Part:
        """Read what a member's ``method`` gives; of two classes' probabilities, the second.

        The member gets the wrapper's ``columns``, by default all. A ``width`` saves calling it.
        """
        if not hasattr(model, method) or (method == "predict" and classes_of(model)):
            raise UnreadableModel("the model counts its members' votes")
        positions = np.arange(self.rows.shape[1]) if columns is None else np.asarray(columns)
        context = self._context(model, positions)
        adapter = self._adapt(model, context, method)
        names = list(adapter.columns or context.data)
        positions = positions[context.data.columns.get_indexer(context.locate(names))]
        hand_on = partial(_handed_on, positions, names, isinstance(adapter, EstimatorAdapter))
        sources = dict(zip(names, self.rows.columns[positions], strict=True))
        if (inner := adapter.composition()) is not None:
            part = seen_through(inner, hand_on, sources)
        else:
            part = self._member(adapter, hand_on, sources, positions, width)
        if method == "decision_function":
            factor = getattr(adapter, "margin_factor", 1.0)
            return part if factor == 1 else WeightedSum.of([part], np.eye(part.width) / factor)
        if adapter.link is None or adapter.link == IDENTITY:
            return part
        return Function([part], adapter.link.inverse, part.width)

    def _context(self, model: Any, positions: Ints) -> Context:
        if len(steps_of(model)) > 1:
            self._n_pipelines += 1
            if self._n_pipelines > MAX_PIPELINES:
                raise UnreadableModel(f"more than {MAX_PIPELINES} members are pipelines")
        elif self._is_numeric_array and family_of(model) and not members_of(model):
            # All that such a member learns from its context is the number of columns.
            if len(positions) not in self._contexts:
                rows = _by_position(self.rows.iloc[:2, positions])
                self._contexts[len(positions)] = Context(rows, self._container)
            return self._contexts[len(positions)]
        rows = self.rows.iloc[:, positions]
        return Context(rows if self._container.has_names else _by_position(rows), self._container)

    @cached_property
    def _is_numeric_array(self) -> bool:
        return not self._container.has_names and all(x.kind in "biuf" for x in self.rows.dtypes)

    def _member(
        self,
        adapter: Adapter,
        hand_on: Callable[[Any], Any],
        sources: dict[Hashable, Hashable],
        positions: Ints,
        width: int,
    ) -> Member:
        call = adapter.predict if adapter.link is None else adapter.margin
        predict = partial(chained, hand_on, call)
        width = width or np.size(predict(self.rows.iloc[:1].copy()))
        columns = None
        try:
            encoding: Encoding | str | None = adapter.encoding()
        except UnreadableModel as error:
            encoding = str(error)
        if encoding is None:
            encoding = f"the {adapter.name} adapter offers no structure"
        elif isinstance(encoding, Encoding):
            encoding = encoding_through(encoding, hand_on, sources)
            if isinstance(adapter, EstimatorAdapter) and adapter.codebook.levels:
                encoding = self._encodings.setdefault((adapter.encoding_key, *positions), encoding)
            elif isinstance(adapter, EstimatorAdapter):
                # Without levels, all columns are encoded alike, whichever the member takes.
                encoding, columns = self._shared(adapter.encoding_key, adapter.encode), positions
        return Member(
            adapter.label, width, predict, encoding, adapter.evaluate, adapter.form, columns
        )

    def _shared(self, key: Hashable, encode: Callable[[Any], Floats]) -> Encoding:
        if key not in self._encodings:
            Codebook().require_numbers(self.rows)
            self._encodings[key] = Encoding(list(self.rows), encode)
        return self._encodings[key]

    def inputs(self) -> Member:
        """Return the wrapper's own columns as a part."""
        count, encode = self.rows.shape[1], Codebook().encode
        terms = partial(LinearTerms, np.zeros(count), np.eye(count), [(i,) for i in range(count)])
        return Member("inputs", count, encode, self._shared("inputs", encode), np.asarray, terms)


def _by_position(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.set_axis([f"x{i}" for i in range(rows.shape[1])], axis=1)


def _handed_on(positions: Ints, names: list[Hashable], takes_arrays: bool, rows: Any) -> Any:
    if not isinstance(rows, pd.DataFrame):
        is_sparse = hasattr(rows, "tocsr")
        rows = (rows.tocsr() if is_sparse else rows)[:, positions]
        if takes_arrays or is_sparse:
            return rows
        return pd.DataFrame(rows, columns=names).infer_objects()
    return rows.take(positions, axis=1).set_axis(names, axis=1)


def chained(first: Callable[[Any], Any], then: Callable[[Any], Any], rows: Any) -> Any:
    """Apply one function, and then another."""
    return then(first(rows))


def encoding_through(
    encoding: Encoding, convert: Callable[[Any], Any], sources: dict[Hashable, Any] | Untraced
) -> Encoding:
    """Encode rows after ``convert``; ``sources`` has the raw column behind each that it gives."""
    inner, transform = encoding.sources, partial(chained, convert, encoding.transform)
    if isinstance(sources, Untraced):
        is_inner_worse = isinstance(inner, Untraced) and inner.is_users_code
        return Encoding(inner if is_inner_worse else sources, transform)
    if isinstance(inner, Untraced):
        return Encoding(inner, transform)
    return Encoding([None if name is None else sources[name] for name in inner], transform)


def seen_through(
    whole: Part, convert: Callable[[Any], Any], sources: dict[Hashable, Any] | Untraced
) -> Part:
    """Give each member its rows through ``convert``, as `encoding_through` does."""
    encodings: dict[int, Encoding] = {}

    def moved(part: Part) -> Part:
        if not isinstance(part, Member):
            return replace(part, parts=list(map(moved, part.parts)))
        encoding = part.encoding
        if isinstance(encoding, Encoding):
            if id(encoding) not in encodings:
                encodings[id(encoding)] = encoding_through(encoding, convert, sources)
            encoding = encodings[id(encoding)]
        return replace(part, predict=partial(chained, convert, part.predict), encoding=encoding)

    return moved(whole)


def members_in(part: Part) -> Iterator[Member]:
    """Yield the members at any depth."""
    if isinstance(part, Member):
        yield part
    else:
        for inner in part.parts:
            yield from members_in(inner)


def with_exact_ends(part: Part) -> Part:
    """Restore the probabilities 0 and 1 of forests, for a function that magnifies errors there.

    A forest adds whole votes and then divides, but an engine adds fractions, which are rounded.
    """
    if all(member.label.startswith(FORESTS) for member in members_in(part)):
        return Function([part], _snapped, part.width)
    if isinstance(part, Member):
        return part
    return replace(part, parts=list(map(with_exact_ends, part.parts)))


def _snapped(probabilities: Floats) -> Floats:
    ends = np.rint(probabilities)
    return np.where(np.abs(probabilities - ends) < 1e-12, ends, probabilities)


def by_rows(parts: Sequence[Part], function: Callable[[Floats], Any], width: int) -> Function:
    """Apply a function that takes a matrix, as scikit-learn's do, and may modify it."""
    return Function(parts, partial(_on_matrix, function, width), width)


def _on_matrix(function: Callable[[Floats], Any], width: int, outputs: Floats) -> Floats:
    matrix = np.array(outputs, order="C").reshape(-1, outputs.shape[-1])
    # scikit-learn would refuse these with a message about its own input, which is no user's.
    if not len(matrix) or not np.isfinite(matrix).all():
        return np.full((*outputs.shape[:-1], width), np.nan)
    return np.asarray(function(matrix), dtype=np.float64).reshape(*outputs.shape[:-1], width)
