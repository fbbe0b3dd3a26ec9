"""The adapter for XGBoost's scikit-learn wrappers and its native boosters."""

import json
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import SOFTMAX, Context, Floats, TreeEnsemble, UnreadableModel

from .codebook import Codebook
from .conventions import classes_of, not_fitted, predicts_as, snapshot
from .estimator import EstimatorAdapter
from .tree_readers.xgboost import read_dump, read_levels, read_trees


class XGBoostAdapter(EstimatorAdapter):
    """A wrapper stops at its best iteration and a ``Booster`` does not, as in their own predict.

    An exposure or offset is the base margin, which in XGBoost replaces the intercept.
    """

    name = "xgboost"
    priority = -10

    def __init__(self, model: Any, context: Context) -> None:
        super().__init__(model, context)
        self._is_wrapper = hasattr(model, "get_booster")
        if not (model.__sklearn_is_fitted__() if self._is_wrapper else model.num_boosted_rounds()):
            raise not_fitted(model)
        self.model = snapshot(model) if self._is_wrapper else model.copy()
        self._booster = self.model.get_booster() if self._is_wrapper else self.model
        if not self._is_wrapper:
            self.label = "XGBoost"
        self.precision = np.float32
        self.take_columns(context, self._booster.feature_names or [], self._booster.num_features())
        learner = json.loads(self._booster.save_config())["learner"]
        self._objective = learner["objective"]["name"]
        self._is_linear = learner["gradient_booster"]["name"] == "gblinear"
        sizes = learner["learner_model_param"]
        self._n_margins = max(int(sizes["num_class"]), int(sizes["num_target"]))
        stops_early = self._is_wrapper and not self._is_linear
        self._n_rounds = getattr(model, "best_iteration", -1) + 1 if stops_early else 0
        self._missing = getattr(model, "missing", np.nan)
        has_levels = "c" in (self._booster.feature_types or [])
        levels = read_levels(self._dump, context.rows_for(self.columns)) if has_levels else {}
        self.codebook = Codebook(levels, absent=np.nan)
        self.level_columns = [self.columns[position] for position in self.codebook.levels]
        self._has_offset = False
        self.describe_booster(classes_of(model), self._objective)
        self._has_offset = context.n_offsets > 0

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return predicts_as(model, "xgboost")

    @cached_property
    def _dump(self) -> dict[str, Any]:
        return read_dump(self._booster)

    def decode(self, encoded: Floats) -> Floats:
        return encoded

    def encode(self, rows: Any) -> Floats:
        encoded = self.codebook.encode(rows)
        for position in self.codebook.levels if isinstance(rows, pd.DataFrame) else ():
            values = rows.iloc[:, position]
            unknown = values[np.isnan(encoded[:, position]) & values.notna()]
            if len(unknown):
                raise ValueError(f"XGBoost was not fitted on {values.name}={unknown.iloc[0]!r}.")
        return np.where(encoded.astype(np.float32) == np.float32(self._missing), np.nan, encoded)

    def _ask(self, rows: Any, margin: bool) -> Any:
        import xgboost

        # Codes, not labels: XGBoost's own recoding of frames can crash (3.1) or mix levels up.
        rows = self.encode(rows) if isinstance(rows, pd.DataFrame) else rows
        base = np.zeros((rows.shape[0], self._n_margins), np.float32) if self._has_offset else None
        options = {"validate_features": False, "iteration_range": (0, self._n_rounds)}
        if self._is_linear:
            matrix = xgboost.DMatrix(rows, missing=self._missing, base_margin=base)
            return self._booster.predict(matrix, output_margin=margin, **options)
        kind = "margin" if margin else "value"
        return self._booster.inplace_predict(
            rows, predict_type=kind, missing=self._missing, base_margin=base, **options
        )

    def predict(self, frame: Any) -> Any:
        if self._objective == "multi:softmax":
            return SOFTMAX.inverse(self.margin(frame))
        # These return labels or scores where probabilities would be; the margin says more.
        is_score = self._objective in ("binary:hinge", "binary:logitraw")
        return self._ask(frame, margin=is_score)

    def raw_margin(self, rows: Any) -> Any:
        return self._ask(rows, margin=True)

    def form(self) -> TreeEnsemble:
        if self._is_linear:
            raise UnreadableModel("gblinear boosters are not read")
        # The stored intercept is on the response scale, so ask for it as a margin instead.
        gaps = np.full((1, len(self.columns)), np.nan)
        return read_trees(self._dump, self._n_rounds, self.margin(gaps).ravel())
