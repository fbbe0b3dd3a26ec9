"""Choosing the fastest engine whose answers agree with the model's own."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.data.sample import Sample
from explainers.data.schema import Schema
from explainers.engines.black_box import BlackBoxEngine
from explainers.engines.composed import ComposedEngine
from explainers.engines.encoded import EncodedEngine, Encoder, Encoders
from explainers.engines.engine import Engine
from explainers.engines.in_parts import BLOCK_ROWS, in_blocks, in_folds
from explainers.engines.linear import LinearEngine, SplitTerms
from explainers.engines.merging import Apart, Merged, merge
from explainers.engines.mixtures import Mixtures
from explainers.engines.part_predictors import chained, part_predictor, whole_predictor
from explainers.engines.trees.engine import TreeEngine
from explainers.engines.trees.forest import Forest
from explainers.engines.verification import Imitation, mixed_after_encoding, verify
from explainers.model import LinearTerms, UnreadableModel
from explainers.model.predictor import Predictor

EngineName: TypeAlias = Literal["auto", "black_box", "encoded", "linear", "trees", "composed"]

#: The most engines that serve one model; each encodes rows for itself, and has to be checked.
MAX_PARTS = 32
_BLOCK_OUTPUTS = 2**18
_CHEAP_CELLS, _CHEAP_NODE_ROWS = 5_000_000, 100_000_000


@dataclass(frozen=True)
class Choice:
    """How to build engines for one model, and the reason if a faster engine could not be used."""

    name: str
    build: Callable[[Sample], Engine]
    block_rows: int = BLOCK_ROWS
    reason: str | None = None
    #: Up to this many rows, means over all of them cost about what drawing a sample does.
    cheap_rows: int = 0

    def engine(self, sample: Sample) -> Engine:
        """Build an engine on a sample of any size."""
        if len(sample) <= self.block_rows:
            return self.build(sample)
        return in_blocks(self.build, sample, self.block_rows)


_Unverified: TypeAlias = tuple[Choice, Imitation]
_Read: TypeAlias = Callable[[Encoder, Schema], tuple[Choice, Callable[[Floats], Floats]]]


def black_box(predictor: Predictor, schema: Schema, reason: str | None = None) -> Choice:
    """Choose the engine that works for every model."""
    return Choice("black_box", partial(BlackBoxEngine, predictor, schema), reason=reason)


def by_fold(choices: Sequence[Choice], folds: Ints) -> Choice:
    """Combine the choices of the folds' models; ``folds`` has the fold of each row of the data."""
    build = partial(in_folds, [choice.engine for choice in choices], folds)
    cheap_rows = min(choice.cheap_rows for choice in choices)
    return replace(choices[0], build=build, block_rows=sys.maxsize, cheap_rows=cheap_rows)


def choose(predictor: Predictor, schema: Schema, probe: pd.DataFrame, wanted: EngineName) -> Choice:
    """Choose an engine and check it on the probe rows; raise if the one asked for is unusable."""
    if wanted == "black_box":
        return black_box(predictor, schema)
    reasons: list[str] = []
    for read in _readers(predictor, Encoders(schema, probe, wanted != "auto"), wanted, reasons):
        try:
            choice, imitate = read()
            if wanted not in ("auto", choice.name):
                raise UnreadableModel(f"the model's structure is for the {choice.name} engine")
            verify(predictor, imitate, probe)
            return replace(choice, reason=reasons[0] if reasons else choice.reason)
        except UnreadableModel as error:
            reasons.append(str(error))
    if wanted != "auto":
        reasons.append(f"the {predictor.adapter.name} adapter offers no structure")
        raise ValueError(f"engine={wanted!r} cannot serve: {reasons[0]}. Use engine='auto'.")
    return black_box(predictor, schema, next(iter(reasons), None))


def _readers(
    predictor: Predictor, encoders: Encoders, wanted: EngineName, reasons: list[str]
) -> Iterator[Callable[[], _Unverified]]:
    """Yield the ways to serve the model, fastest first, and note why there are not more."""
    whole = None
    try:
        composition = None if wanted == "encoded" else predictor.adapter.composition()
        if composition is not None and predictor.offsets:
            raise UnreadableModel("an exposure or offset is added to a model made of others")
        whole = None if composition is None else merge(composition)
    except UnreadableModel as error:
        reasons.append(str(error))
    except Exception as error:
        reasons.append(f"reading the model's parts raised {error!r}")
    if whole is not None:
        yield partial(_composed, whole, predictor, encoders, _structured)
    try:
        encoding = predictor.adapter.encoding()
        encoder = None if encoding is None else encoders.build(predictor, encoding)
    except UnreadableModel as error:
        reasons.append(str(error))
        encoder = None
    if encoder is None:
        if whole is not None:
            yield partial(_composed, whole, predictor, encoders, _encoded)
        return
    if wanted != "encoded" and not reasons:
        yield partial(_single, _structured, encoder, encoders.schema)
    if wanted in ("auto", "encoded"):
        yield partial(_single, _encoded, encoder, encoders.schema)


def _single(read: _Read, encoder: Encoder, schema: Schema) -> _Unverified:
    choice, predict = read(encoder, schema)
    return choice, partial(mixed_after_encoding, encoder, predict)


def _merged(read: _Read, encoders: Encoders, predictor: Predictor, merged: Merged) -> _Unverified:
    if isinstance(merged.encoding, str):
        raise UnreadableModel(merged.encoding)
    choice, imitate = _single(read, encoders.build(predictor, merged.encoding), encoders.schema)
    block_rows = min(choice.block_rows, _block_rows(predictor.n_margins))
    return replace(choice, block_rows=block_rows), imitate


def _block_rows(width: int) -> int:
    """Bound the memory for many members' outputs, which are held for 64 cases or more at once."""
    return max(256, _BLOCK_OUTPUTS // width)


def _composed(
    whole: Merged | Apart, model: Predictor, encoders: Encoders, read: _Read
) -> _Unverified:
    """Give each part its engine. At least one must get what ``read`` offers, or nothing is won."""
    if isinstance(whole, Merged):
        choice, imitate = _merged(read, encoders, whole_predictor(whole, model), whole)
        return choice if whole.link is None else replace(choice, name="composed"), imitate
    if whole.n_engines > MAX_PARTS:
        raise UnreadableModel(f"the model's members need more than {MAX_PARTS} engines")
    reasons: list[str] = []

    def serve(part: Merged | Apart) -> _Unverified:
        if isinstance(part, Apart):
            return _from_parts(part, list(map(serve, part.parts)))
        predictor = part_predictor(part, model)
        try:
            return _merged(read, encoders, predictor, part)
        except UnreadableModel as error:
            reasons.append(f"for the member {part.terms[0].member.label}, {error}")
        with suppress(UnreadableModel):
            return _merged(_encoded, encoders, predictor, part)
        return black_box(predictor, encoders.schema), partial(_on_raw_rows, predictor)

    combine = partial(chained, whole.combine, model.to_outputs)
    is_affine = whole.is_affine and model.is_additive
    choice, imitate = serve(Apart(whole.parts, combine, model.n_outputs, is_affine))
    if len(reasons) == whole.n_engines:
        raise UnreadableModel(reasons[0])
    return replace(choice, reason=next(iter(reasons), None)), imitate


def _on_raw_rows(predictor: Predictor, probe: pd.DataFrame, mixtures: Mixtures) -> Floats:
    return predictor.predict(mixtures.of_frame(probe))


def _from_parts(whole: Apart, served: Sequence[_Unverified]) -> _Unverified:
    choices = [choice for choice, _ in served]

    def build(sample: Sample) -> Engine:
        return ComposedEngine(whole, [choice.build(sample) for choice in choices])

    def imitate(probe: pd.DataFrame, mixtures: Mixtures) -> Floats:
        return whole.combine(each(probe, mixtures) for _, each in served)

    most_rows = _block_rows(sum(part.width for part in whole.parts))
    block_rows = min(most_rows, *(choice.block_rows for choice in choices))
    cheap_rows = min(choice.cheap_rows for choice in choices) // len(choices) * whole.is_affine
    return Choice("composed", build, block_rows, None, cheap_rows), imitate


def _encoded(encoder: Encoder, schema: Schema) -> tuple[Choice, Callable[[Floats], Floats]]:
    return Choice("encoded", partial(EncodedEngine, encoder, schema)), encoder.predict


def _structured(encoder: Encoder, schema: Schema) -> tuple[Choice, Callable[[Floats], Floats]]:
    form = encoder.predictor.adapter.form()
    cheap_rows = _CHEAP_CELLS // max(10, len(encoder.sources)) * encoder.predictor.is_additive
    if isinstance(form, LinearTerms):
        terms = SplitTerms(form, encoder)
        build = partial(LinearEngine, terms, schema)
        # Blocks are encoded anew for each question, which would cost more than the answers.
        block_rows = max(BLOCK_ROWS, cheap_rows * len(encoder.sources) // len(terms.coefficients))
        return Choice("linear", build, block_rows, cheap_rows=cheap_rows), terms.predict
    forest = Forest(form, encoder)
    cheap_rows = min(cheap_rows, _CHEAP_NODE_ROWS // len(form.left))
    block_rows = min(BLOCK_ROWS, forest.block_rows)
    choice = Choice("trees", partial(TreeEngine, forest, schema), block_rows, None, cheap_rows)
    return choice, forest.check
