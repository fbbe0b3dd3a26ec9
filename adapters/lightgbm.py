"""The adapter for LightGBM's scikit-learn wrappers and its native boosters."""

import re
from collections.abc import Hashable
from itertools import compress
from typing import Any

import pandas as pd

from explainers.model import Context, TreeEnsemble

from .codebook import Codebook
from .conventions import classes_of, not_fitted, predicts_as
from .estimator import EstimatorAdapter
from .tree_readers.lightgbm import read_fields, read_trees


class LightGBMAdapter(EstimatorAdapter):
    """Stops at the best iteration, as LightGBM does. An exposure or offset is the initial score."""

    name = "lightgbm"
    priority = -10

    def __init__(self, model: Any, context: Context) -> None:
        import lightgbm

        super().__init__(model, context)
        is_wrapper = not isinstance(model, lightgbm.Booster)
        if is_wrapper and not model.__sklearn_is_fitted__():
            raise not_fitted(model)
        booster = model.booster_ if is_wrapper else model
        self._dump = booster.model_to_string()
        # A wrapper's refit makes a new booster, but a native one can be trained further in place.
        self.model = booster if is_wrapper else lightgbm.Booster(model_str=self._dump)
        if not is_wrapper:
            self.label = "LightGBM"
        header = read_fields(self._dump.partition("\nTree=")[0])
        self.take_columns(
            context, _own_names(booster.feature_name(), context), booster.num_feature()
        )
        # A numeric feature's info is its range in brackets, and an unused one's is "none".
        coded = [not info.startswith(("[", "none")) for info in header["feature_infos"].split()]
        self.codebook = Codebook(self._trained_levels(coded))
        self.level_columns = list(compress(self.columns, coded))
        objective = header.get("objective", "")
        if steepness := re.search(r"sigmoid:(\S+)", objective):
            self.margin_factor = float(steepness[1])
        if "average_output" in header:
            self.margin_factor /= self.model.current_iteration()
        self.describe_booster(classes_of(model), objective)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return predicts_as(model, "lightgbm")

    def _trained_levels(self, coded: list[bool]) -> dict[int, list[Hashable]]:
        """Pair the stored lists of levels, which have no names, with their columns."""
        stored, rows = self.model.pandas_categorical or [], self.examples()
        labelled = [not pd.api.types.is_numeric_dtype(dtype) for dtype in rows.dtypes]
        for is_category in (
            labelled,
            [a or b for a, b in zip(labelled, coded, strict=True)],
            coded,
        ):
            positions = [position for position, flag in enumerate(is_category) if flag]
            if len(positions) == len(stored):
                return dict(zip(positions, stored, strict=True))
        if stored:
            raise ValueError(
                f"The model was fitted on {len(stored)} category columns, but data has "
                f"{sum(labelled)}. Give the same columns the dtype 'category'."
            )
        return {}

    def _prepare(self, rows: Any) -> Any:
        return self.codebook.align(rows) if isinstance(rows, pd.DataFrame) else rows

    def predict(self, frame: Any) -> Any:
        return self.model.predict(self._prepare(frame))

    def raw_margin(self, rows: Any) -> Any:
        return self.model.predict(self._prepare(rows), raw_score=True)

    def decode(self, encoded: Any) -> Any:
        return encoded

    def form(self) -> TreeEnsemble:
        return read_trees(self._dump, self.margin_factor)


def _own_names(stored: list[str], context: Context) -> list[Hashable]:
    """Undo LightGBM's renaming: it writes spaces as underscores, and numbers an array's columns."""
    labels = {str(label).replace(" ", "_"): label for label in context.data}
    if stored[0] not in labels and stored == [f"Column_{i}" for i in range(len(stored))]:
        return []
    return [name if name in context.data else labels.get(name, name) for name in stored]
