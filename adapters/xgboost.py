"""The adapter for XGBoost's scikit-learn wrappers and its native boosters."""

import json
from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import (
    IDENTITY,
    LOG,
    LOGIT,
    SOFTMAX,
    Context,
    Family,
    Floats,
    Link,
    Outputs,
    TreeEnsemble,
    UnreadableModel,
)

from .codebook import Codebook
from .conventions import classes_of, not_fitted, predicts_as, snapshot
from .distributions import GAMMA, POISSON, from_float32, tweedie
from .estimator import BoosterAdapter, class_outputs
from .tree_readers.xgboost import read_dump, read_levels, read_trees

_OBJECTIVES: dict[str, tuple[Link, Any]] = {
    **dict.fromkeys(("reg:squarederror", "reg:linear", "reg:squaredlogerror"), (IDENTITY, "value")),
    **dict.fromkeys(("reg:pseudohubererror", "reg:absoluteerror"), (IDENTITY, "value")),
    "reg:quantileerror": (IDENTITY, "quantile"),
    "reg:expectileerror": (IDENTITY, "value"),
    "reg:logistic": (LOGIT, "proportion"),
    **dict.fromkeys(("reg:gamma", "reg:tweedie", "survival:aft"), (LOG, "value")),
    "count:poisson": (LOG, "count"),
    "survival:cox": (LOG, "hazard"),
    **dict.fromkeys(("rank:ndcg", "rank:map", "rank:pairwise"), (IDENTITY, "ranking")),
    "binary:logistic": (LOGIT, "probability"),
    # These predict labels or scores and not probabilities, so the margin is explained.
    **dict.fromkeys(("binary:logitraw", "binary:hinge"), (IDENTITY, "score")),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), (SOFTMAX, "probability")),
}
#: From 3.4, XGBoost sorts each row's quantiles, so that they never cross.
_SORTED = Link("unsorted quantile", partial(np.sort, axis=-1))


def _booster_of(model: Any) -> Any:
    return model.get_booster() if hasattr(model, "get_booster") else model


def _learner(model: Any) -> dict[str, Any]:
    return dict(json.loads(_booster_of(model).save_config())["learner"])


def _n_margins(learner: dict[str, Any]) -> int:
    return max(int(learner["learner_model_param"][size]) for size in ("num_class", "num_target"))


def _link(objective: str, n_margins: int) -> Link | None:
    import xgboost

    if n_margins > 1 and objective == "reg:expectileerror":
        # Each expectile is built on the one before, in a way that is not documented.
        return None
    sorts = tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4)
    if n_margins > 1 and objective == "reg:quantileerror" and sorts:
        return _SORTED
    return _OBJECTIVES.get(objective, (None,))[0]


def _family(objective: dict[str, Any]) -> Family | None:
    if objective["name"] == "reg:tweedie":
        power = objective["tweedie_regression_param"]["tweedie_variance_power"]
        return tweedie(from_float32(power))
    return {"count:poisson": POISSON, "reg:gamma": GAMMA}.get(objective["name"])


class XGBoostAdapter(BoosterAdapter):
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
        self._booster = _booster_of(self.model)
        if not self._is_wrapper:
            self.label = "XGBoost"
        self.precision = np.float32
        self.take_columns(context, self._booster.feature_names or [], self._booster.num_features())
        learner = _learner(model)
        self._objective = learner["objective"]["name"]
        self._is_linear = learner["gradient_booster"]["name"] == "gblinear"
        self._n_margins = _n_margins(learner)
        stops_early = self._is_wrapper and not self._is_linear
        self._n_rounds = getattr(model, "best_iteration", -1) + 1 if stops_early else 0
        self._missing = getattr(model, "missing", np.nan)
        has_levels = "c" in (self._booster.feature_types or [])
        levels = read_levels(self._dump, self._rows) if has_levels else {}
        self.codebook = Codebook(levels, absent=np.nan)
        self.level_columns = [self.columns[position] for position in self.declared_labels(model)]
        self.link = _link(self._objective, self._n_margins)
        self.outputs = self.declared_outputs(model)
        self._is_score = self.outputs.kind.endswith("score")
        self._has_offset = context.n_offsets > 0
        self._sparse = context.container if context.container.kind == "sparse" else None

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return predicts_as(model, "xgboost")

    @classmethod
    def declared_outputs(cls, model: Any) -> Outputs:
        learner = _learner(model)
        objective, n_margins = learner["objective"], _n_margins(learner)
        kind: Any
        link, kind = _OBJECTIVES.get(objective["name"], (None, "value"))
        if hasattr(model, "predict_proba") and kind != "score":
            kind = "probability"
        if kind == "quantile":
            levels = objective["quantile_loss_param"]["quantile_alpha"].strip("[]()").split(",")
            return Outputs.of_quantiles(round(float(level), 6) for level in levels)
        if kind not in ("probability", "score"):
            return Outputs(kind, family=_family(objective))
        if n_margins > 1 and link != SOFTMAX:
            return Outputs("label probability" if kind == "probability" else "label score")
        return class_outputs(kind, classes_of(model), n_margins)

    @classmethod
    def declared_labels(cls, model: Any) -> dict[int, Sequence[Hashable] | None]:
        types = _booster_of(model).feature_types or []
        return {position: None for position, kind in enumerate(types) if kind == "c"}

    def own_predictions(self, model: Any, rows: Any) -> Any:
        import xgboost
        from scipy.special import softmax

        base = np.zeros((rows.shape[0], self._n_margins)) if self._has_offset else None
        if self._is_wrapper:
            options: dict[str, Any] = {} if base is None else {"base_margin": base}
            if hasattr(model, "predict_proba") and not self._is_score:
                return model.predict_proba(rows, **options)
            is_raw = self._is_score or self._objective == "multi:softmax"
            output = model.predict(rows, **options, **({"output_margin": True} if is_raw else {}))
        else:
            matrix = xgboost.DMatrix(rows, enable_categorical=True, base_margin=base)
            output = model.predict(matrix, self._is_score or self._objective == "multi:softmax")
        return softmax(output, axis=1) if self._objective == "multi:softmax" else output

    @cached_property
    def _dump(self) -> dict[str, Any]:
        return read_dump(self._booster)

    @property
    def encoding_key(self) -> Hashable:
        return super().encoding_key, repr(self._missing)

    def decode(self, encoded: Floats) -> Floats:
        return encoded

    def encode(self, rows: Any) -> Floats:
        if self._sparse and isinstance(rows, pd.DataFrame):
            rows = self._sparse.restore(rows)
        encoded = self.codebook.encode(rows)
        for position in self.codebook.levels if isinstance(rows, pd.DataFrame) else ():
            values = rows.iloc[:, position]
            unknown = values[np.isnan(encoded[:, position]) & values.notna()]
            if len(unknown):
                raise ValueError(f"XGBoost was not fitted on {values.name}={unknown.iloc[0]!r}.")
        return np.where(encoded.astype(np.float32) == np.float32(self._missing), np.nan, encoded)

    def _call_model(self, rows: Any, margin: bool) -> Any:
        import xgboost

        # Pass level codes: XGBoost's own recoding of frames can crash (3.1) or mix levels up.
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
        return self._call_model(frame, margin=self._is_score)

    def raw_margin(self, rows: Any) -> Any:
        return self._call_model(rows, margin=True)

    def form(self) -> TreeEnsemble:
        self.require_link()
        if self._is_linear:
            raise UnreadableModel("gblinear boosters are not read")
        # The stored intercept is on the response scale, so derive it from a row's margin instead.
        all_missing = np.full((1, len(self.columns)), np.nan)
        return read_trees(self._dump, self._n_rounds, self.margin(all_missing).ravel())
