"""Choosing the fastest engine whose answers agree with the model's own."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.data.sample import Sample
from explainers.data.schema import Schema
from explainers.engines.black_box import BlackBoxEngine
from explainers.engines.encoded import EncodedEngine, Encoder
from explainers.engines.engine import Engine
from explainers.engines.in_parts import BLOCK_ROWS, in_blocks, in_folds
from explainers.engines.linear import LinearEngine, SplitTerms
from explainers.engines.trees.engine import TreeEngine
from explainers.engines.trees.forest import Forest
from explainers.engines.verification import verify
from explainers.model import LinearTerms, UnreadableModel
from explainers.model.predictor import Predictor

EngineName: TypeAlias = Literal["auto", "black_box", "encoded", "linear", "trees"]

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
    try:
        encoding = predictor.adapter.encoding()
        if encoding is None:
            if wanted == "auto":
                return black_box(predictor, schema)
            raise UnreadableModel(f"the {predictor.adapter.name} adapter offers no structure")
        encoder = Encoder(predictor, schema, encoding)
    except UnreadableModel as error:
        reasons.append(str(error))
    else:
        readers = {"auto": [_structured, _encoded], "encoded": [_encoded]}.get(
            wanted, [_structured]
        )
        for read in readers:
            try:
                choice, predict = read(encoder, schema)
                if wanted not in ("auto", choice.name):
                    raise UnreadableModel(f"the model's structure is for the {choice.name} engine")
                verify(encoder, predict, probe)
                return replace(choice, reason=reasons[0] if reasons else None)
            except UnreadableModel as error:
                reasons.append(str(error))
    if wanted != "auto":
        raise ValueError(f"engine={wanted!r} cannot serve: {reasons[0]}. Use engine='auto'.")
    return black_box(predictor, schema, reasons[0])


def _encoded(encoder: Encoder, schema: Schema) -> tuple[Choice, Callable[[Floats], Floats]]:
    return Choice("encoded", partial(EncodedEngine, encoder, schema)), encoder.predict


def _structured(encoder: Encoder, schema: Schema) -> tuple[Choice, Callable[[Floats], Floats]]:
    form = encoder.predictor.adapter.form()
    cheap_rows = _CHEAP_CELLS // max(10, len(encoder.sources)) * encoder.predictor.is_additive
    if isinstance(form, LinearTerms):
        terms = SplitTerms(form, encoder)
        build = partial(LinearEngine, terms, schema)
        return Choice("linear", build, cheap_rows=cheap_rows), terms.predict
    forest = Forest(form, encoder)
    cheap_rows = min(cheap_rows, _CHEAP_NODE_ROWS // len(form.left))
    block_rows = min(BLOCK_ROWS, forest.block_rows)
    choice = Choice("trees", partial(TreeEngine, forest, schema), block_rows, None, cheap_rows)
    return choice, forest.check
