"""Presenting merged members as a model, so that the engines for single models serve them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from explainers.data.arrays import Floats
from explainers.engines.merging import Merged
from explainers.model import Adapter, LinearTerms, Link, TreeEnsemble
from explainers.model.outputs import Target
from explainers.model.predictor import Predictor


class _MergedAdapter(Adapter):
    name = "merged"

    def __init__(self, merged: Merged, link: Link | None, predict: Callable[[Any], Any]) -> None:
        super().__init__(merged)
        self._merged, self._predict, self.link = merged, predict, link

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return False

    def predict(self, frame: pd.DataFrame) -> Any:
        return self._predict(frame)

    def margin(self, frame: pd.DataFrame) -> Any:
        return self._merged.predict(frame)

    def evaluate(self, encoded: Floats) -> Floats:
        return self._merged.evaluate(encoded)

    def form(self) -> LinearTerms | TreeEnsemble:
        return self._merged.form()


def part_predictor(merged: Merged, model: Predictor) -> Predictor:
    """Return a predictor of all outputs of one part of the model."""
    return _of_values(merged, model, merged.predict, size=0.0)


def whole_predictor(merged: Merged, model: Predictor) -> Predictor:
    """Return a predictor of the model's explained outputs, where all its members have merged."""
    if merged.link is None:
        adapter = _MergedAdapter(merged, model.adapter.link, model.adapter.predict)
        return replace(model, adapter=adapter, n_margins=merged.width)
    link = partial(chained, merged.link, model.to_outputs)
    merged = replace(merged, link=link, width=model.n_outputs)
    return _of_values(merged, model, model.predict_without_copy, model.size)


def chained(first: Callable[[Any], Floats], then: Callable[[Floats], Floats], given: Any) -> Floats:
    """Apply one function, and then another."""
    return then(first(given))


def _of_values(
    merged: Merged, model: Predictor, predict: Callable[[Any], Any], size: float
) -> Predictor:
    link = None if merged.link is None else Link("members' scores", merged.link)
    columns = tuple(range(merged.width))
    return replace(
        model,
        adapter=_MergedAdapter(merged, link, predict),
        target=Target("value", columns, chosen=columns),
        scale="response",
        n_margins=len(merged.intercept),
        size=size,
    )
