"""The adapter for LightGBM's scikit-learn wrappers and its native boosters."""

import re
from collections.abc import Hashable, Sequence
from functools import partial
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
    holds_numbers,
)

from .codebook import Codebook
from .conventions import classes_of, not_fitted, predicts_as
from .distributions import GAMMA, POISSON, tweedie
from .estimator import BoosterAdapter, class_outputs
from .tree_readers.lightgbm import read_fields, read_trees


def _signed_square(margins: Floats) -> Floats:
    return np.asarray(margins * np.abs(margins))


_OBJECTIVES: dict[str, tuple[Link, Any]] = {
    # With a custom objective, none is recorded and the raw score is predicted.
    **dict.fromkeys(("", "custom"), (IDENTITY, "value")),
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "mape"), (IDENTITY, "value")),
    **dict.fromkeys(("gamma", "tweedie"), (LOG, "value")),
    **dict.fromkeys(("binary", "cross_entropy", "multiclassova"), (LOGIT, "probability")),
    **dict.fromkeys(("lambdarank", "rank_xendcg"), (IDENTITY, "ranking")),
    "quantile": (IDENTITY, "quantile"),
    "poisson": (LOG, "count"),
    "multiclass": (SOFTMAX, "probability"),
    "cross_entropy_lambda": (Link("raw score", partial(np.logaddexp, 0)), "value"),
}


class _Metadata:
    """The objective, features and parameters in a booster's text dump."""

    def __init__(self, dump: str) -> None:
        self.header = read_fields(dump.partition("\nTree=")[0])
        self.objective, *self.flags = self.header.get("objective", "").split(" ")
        tail = dump[dump.rfind("\nparameters:") :]
        self.parameters = dict(re.findall(r"^\[(\w+): (.*)\]$", tail, re.MULTILINE))

    @classmethod
    def of(cls, model: Any) -> "_Metadata":
        return cls(getattr(model, "booster_", model).model_to_string(num_iteration=1))

    @property
    def link(self) -> Link | None:
        if "sqrt" in self.flags:
            return Link("square root", _signed_square)
        return _OBJECTIVES.get(self.objective, (None,))[0]

    @property
    def family(self) -> Family | None:
        # The dump has each objective's and parameter's main name, whichever alias was given.
        # A model file whose parameters were cut off no longer records the power.
        if self.objective == "tweedie" and "tweedie_variance_power" in self.parameters:
            return tweedie(float(self.parameters["tweedie_variance_power"]))
        return {"poisson": POISSON, "gamma": GAMMA}.get(self.objective)

    @property
    def categories(self) -> list[int]:
        # A numeric feature's info is its range in brackets, and an unused one's is "none".
        infos = self.header["feature_infos"].split()
        used = [i for i, info in enumerate(infos) if not info.startswith(("[", "none"))]
        listed = self.parameters.get("categorical_feature", "").split(",")
        return sorted({*used, *(int(i) for i in listed if i.isdigit())})


class LightGBMAdapter(BoosterAdapter):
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
        metadata = _Metadata(self._dump)
        names = _original_names(booster.feature_name(), context)
        self.take_columns(context, names, booster.num_feature())
        self.codebook = Codebook(self._trained_levels(metadata.categories))
        self.level_columns = [self.columns[position] for position in metadata.categories]
        self.link, self.outputs = metadata.link, self.declared_outputs(model)
        for flag in metadata.flags:
            if flag.startswith("sigmoid:"):
                self.margin_factor = float(flag.partition(":")[2])
        if "average_output" in metadata.header:
            self.margin_factor /= self.model.current_iteration()
        # A wrapper passes its parameters on at each prediction.
        parameters = model.get_params() if is_wrapper else {}
        self._options = {k: v for k, v in parameters.items() if k.startswith("pred_early_stop")}
        # LightGBM rounds an array to float32 unless it holds floats; a wrapper first converts
        # an object array to floats.
        kind = getattr(context.container.example, "dtype", np.dtype(float)).kind
        self._rounds_inputs = kind in "biu" or (kind == "O" and not is_wrapper)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return predicts_as(model, "lightgbm")

    @classmethod
    def declared_outputs(cls, model: Any) -> Outputs:
        metadata, classes = _Metadata.of(model), classes_of(model)
        kind: Any = _OBJECTIVES.get(metadata.objective, (None, "value"))[1]
        if classes:
            kind = "score" if metadata.objective in ("", "custom") else "probability"
        if kind in ("probability", "score"):
            return class_outputs(kind, classes, int(metadata.header["num_tree_per_iteration"]))
        if kind == "quantile":
            return Outputs.of_quantiles([float(metadata.parameters["alpha"])])
        return Outputs(kind, family=metadata.family)

    @classmethod
    def declared_labels(cls, model: Any) -> dict[int, Sequence[Hashable] | None]:
        return dict.fromkeys(_Metadata.of(model).categories)

    def own_predictions(self, model: Any, rows: Any) -> Any:
        if not isinstance(rows, pd.DataFrame) and self.codebook.levels:
            raise TypeError("LightGBM takes categories only from pandas.")
        if self.outputs.kind == "score":
            return model.predict(rows, raw_score=True)
        return model.predict_proba(rows) if hasattr(model, "predict_proba") else model.predict(rows)

    def _trained_levels(self, coded: list[int]) -> dict[int, list[Hashable]]:
        """Pair the stored lists of levels, which have no names, with their columns."""
        stored = self.model.pandas_categorical or []
        non_numeric = [i for i, (_, x) in enumerate(self._rows.items()) if not holds_numbers(x)]
        for positions in (non_numeric, sorted({*non_numeric, *coded}), coded):
            if len(positions) == len(stored):
                return dict(zip(positions, stored, strict=True))
        if stored:
            raise ValueError(
                f"The model was fitted on {len(stored)} category columns, but data has "
                f"{len(non_numeric)}. Give the same columns the dtype 'category'."
            )
        return {}

    def encode(self, rows: Any) -> Floats:
        encoded = super().encode(rows)
        return encoded.astype(np.float32).astype(np.float64) if self._rounds_inputs else encoded

    def _call_model(self, rows: Any, raw_score: bool) -> Any:
        rows = rows if hasattr(rows, "tocoo") else self.encode(rows)
        return self.model.predict(rows, raw_score=raw_score, **self._options)

    def predict(self, frame: Any) -> Any:
        return self._call_model(frame, raw_score=False)

    def raw_margin(self, rows: Any) -> Any:
        return self._call_model(rows, raw_score=True)

    def evaluate(self, encoded: Floats) -> Any:
        is_margin = self.link is not None
        predictions = self.model.predict(encoded, raw_score=is_margin, **self._options)
        return self.margin_factor * predictions if is_margin else predictions

    def form(self) -> TreeEnsemble:
        self.require_link()
        if self._options.get("pred_early_stop"):
            raise UnreadableModel("with pred_early_stop, the number of trees varies by row")
        return read_trees(self._dump, self.margin_factor)


def _original_names(stored: list[str], context: Context) -> list[Hashable]:
    """Undo LightGBM's renaming: it writes spaces as underscores, and numbers an array's columns."""
    labels = {str(label).replace(" ", "_"): label for label in context.data}
    if stored[0] not in labels and stored == [f"Column_{i}" for i in range(len(stored))]:
        return []
    return [name if name in context.data else labels.get(name, name) for name in stored]
