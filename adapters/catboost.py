"""The adapter for CatBoost's classifiers, regressors and plain models."""

import json
import tempfile
from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import (
    IDENTITY,
    LOG,
    LOGIT,
    SOFTMAX,
    Context,
    Encoding,
    Floats,
    Link,
    Outputs,
    TargetTransform,
    TreeEnsemble,
    UnreadableModel,
)

from .codebook import Codebook
from .conventions import classes_of, not_fitted, predicts_as, snapshot
from .distributions import POISSON, tweedie
from .estimator import BoosterAdapter, class_outputs, second_of_two
from .tree_readers.catboost import read_levels, read_trees

#: A placeholder for every level that no split mentions.
_OTHER = "\0other"

_KINDS: dict[str, Any] = {
    "Poisson": "count",
    "RMSEWithUncertainty": "mean and variance",
    "Cox": "hazard",
    **dict.fromkeys(("Quantile", "MultiQuantile"), "quantile"),
    **dict.fromkeys(("MultiLogloss", "MultiCrossEntropy"), "label probability"),
    **dict.fromkeys(("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll"), "probability"),
    # These predict the log of the target, and CatBoost does not transform it back.
    **dict.fromkeys(("LogLinQuantile", "SurvivalAft"), "ranking"),
}
_RANKING_LOSSES = ("Pair", "Yeti", "Query", "Stochastic", "Lambda", "Group")


def _mean_and_variance(margins: Floats) -> Floats:
    return np.stack([margins[..., 0], np.exp(2 * margins[..., 1])], axis=-1)


def _above(border: float, y: pd.DataFrame) -> Floats:
    """Turn a number into the classes of ``target_border``, unless it is 0 and 1 already."""
    values = np.asarray(y.to_numpy(dtype=float, na_value=np.nan)[:, 0])
    is_binary_already = np.isin(values[~np.isnan(values)], (0, 1)).all()
    return values if is_binary_already else np.where(np.isnan(values), np.nan, values > border)


def _loss(model: Any) -> tuple[str, dict[str, str]]:
    """Return the loss and its parameters. A model from ``sum_models`` stores them apart."""
    recorded = dict(model.get_metadata())
    loss = json.loads(recorded.get("params", "{}")).get("loss_function")
    loss = loss or json.loads(recorded.get("loss_function", "{}"))
    return loss.get("type", ""), loss.get("params", {})


def _training_positions(model: Any) -> list[int]:
    """List each feature's position in the training data. Unused ones may have been dropped."""
    tabular = [*model._get_float_feature_indices(), *model.get_cat_feature_indices()]
    others = [*model.get_text_feature_indices(), *model.get_embedding_feature_indices()]
    return sorted(tabular + others)


def _as_text(level: Any, name: Hashable) -> str:
    """Write a level as the text that CatBoost hashes: True is "1"."""
    if isinstance(level, str):
        return level
    if isinstance(level, bool | np.bool_ | np.integer | int) or float(level).is_integer():
        return str(int(level))
    raise ValueError(f"CatBoost takes text or whole numbers in {name!r}, and not {level!r}.")


class CatBoostAdapter(BoosterAdapter):
    """An exposure or offset is the baseline, which CatBoost adds to the margin."""

    name = "catboost"
    priority = -10

    def __init__(self, model: Any, context: Context) -> None:
        super().__init__(model, context)
        if not model.is_fitted():
            raise not_fitted(model)
        self.model = snapshot(model)
        places = _training_positions(model)
        self._names = dict(zip(places, model.feature_names_, strict=True))
        names = list(self._names.values())
        if names != list(map(str, places)) or set(names) <= set(map(str, context.data)):
            self.take_columns(context, names, None)
        else:
            # A model that was loaded or summed does not know how many columns it was fitted on.
            count = getattr(model, "n_features_in_", 0) or len(context.columns_by_position())
            self.take_columns(context, [], max(count, places[-1] + 1))
            places = list(range(len(self.columns)))
        #: Maps a feature's position in the training data to its position in `columns`.
        self._positions = {place: position for position, place in enumerate(places)}
        self._categories = model.get_cat_feature_indices()
        self._numbers = set(model._get_float_feature_indices())
        self.level_columns = [self.columns[self._positions[place]] for place in self._categories]
        self.outputs, loss = self.declared_outputs(model), _loss(model)[0]
        params = json.loads(dict(model.get_metadata()).get("params", "{}"))
        if (border := params.get("data_processing_options", {}).get("target_border")) is not None:
            self.target_transform = TargetTransform(f"y > {border:g}", (), partial(_above, border))
        self._has_one_margin = np.size(model.get_scale_and_bias()[1]) == 1
        self.link, self._response = IDENTITY, "RawFormulaVal"
        if self.outputs.kind.endswith("probability"):
            is_joint = self.outputs.are_classes and loss != "MultiClassOneVsAll"
            self.link = SOFTMAX if is_joint and not self._has_one_margin else LOGIT
            self._response = "Probability"
        elif loss in ("Poisson", "Tweedie"):
            self.link, self._response = LOG, "Exponent"
        elif loss == "RMSEWithUncertainty":
            self.link, self._response = Link("raw score", _mean_and_variance), loss

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return predicts_as(model, "catboost")

    @classmethod
    def declared_outputs(cls, model: Any) -> Outputs:
        loss, parameters = _loss(model)
        kind = _KINDS.get(loss, "ranking" if loss.startswith(_RANKING_LOSSES) else "value")
        if kind == "probability" or (kind == "value" and classes_of(model)):
            n_margins = int(np.size(model.get_scale_and_bias()[1]))
            return class_outputs("probability", classes_of(model), n_margins)
        if kind == "quantile":
            return Outputs.of_quantiles(map(float, parameters.get("alpha", "0.5").split(",")))
        if loss == "Tweedie":
            return Outputs(kind, family=tweedie(float(parameters["variance_power"])))
        names = ("mean", "variance") if kind == "mean and variance" else None
        return Outputs(kind, names, family=POISSON if loss == "Poisson" else None)

    @classmethod
    def declared_labels(cls, model: Any) -> dict[int, Sequence[Hashable] | None]:
        return dict.fromkeys(model.get_cat_feature_indices())

    def own_predictions(self, model: Any, rows: Any) -> Any:
        if hasattr(model, "predict_proba"):
            return model.predict_proba(rows)
        is_plain = type(self.model).__name__ == "CatBoost"
        return model.predict(rows, **({"prediction_type": self._response} if is_plain else {}))

    def _column(self, rows: pd.DataFrame, place: int) -> Any:
        """Give CatBoost plain floats, and each level as text."""
        if place not in self._names:
            return np.zeros(len(rows))
        values, name = rows.iloc[:, self._positions[place]], self._names[place]
        if place in self._numbers:
            return values.to_numpy(dtype=float, na_value=np.nan)
        if values.hasnans:
            raise ValueError(f"CatBoost takes no missing values in the column {name!r}.")
        if place not in self._categories:
            return pd.Series(values.tolist(), dtype=object)
        codes, distinct = pd.factorize(values)
        text = np.array([_as_text(level, name) for level in distinct], dtype=object)
        return pd.Series(text[codes], dtype=object)

    def _prepare(self, rows: Any) -> Any:
        if len(self._positions) <= max(self._positions):
            rows = pd.DataFrame(rows)
        if not isinstance(rows, pd.DataFrame):
            return rows
        places = range(max(self._names) + 1)
        return pd.DataFrame({self._names.get(i, f"\1{i}"): self._column(rows, i) for i in places})

    def _call_model(self, rows: Any, kind: str) -> Any:
        import catboost

        # A ranker's own method has no prediction_type.
        return catboost.CatBoost.predict(self.model, self._prepare(rows), prediction_type=kind)

    def predict(self, frame: Any) -> Any:
        predictions = self._call_model(frame, self._response)
        is_binary = self.outputs.are_classes and self._has_one_margin
        return second_of_two(predictions) if is_binary else predictions

    def decide(self, frame: Any) -> Any:
        return self._call_model(frame, "Class")

    def raw_margin(self, rows: Any) -> Any:
        return self._call_model(rows, "RawFormulaVal")

    @cached_property
    def _dump(self) -> dict[str, Any]:
        import catboost

        # Given rows, the dump also says which level each hash stands for.
        rows = self._prepare(self._rows)
        pool = catboost.Pool(rows, cat_features=self._categories) if self._categories else None
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.json")
            self.model.save_model(str(path), format="json", pool=pool)
            return dict(json.loads(path.read_bytes()))

    def encoding(self) -> Encoding:
        if len(self._numbers) + len(self._categories) < len(self._names):
            raise UnreadableModel("CatBoost's text and embedding features are not read")
        split_levels = read_levels(self._dump) if self._categories else {}
        self.codebook = Codebook(
            {self._positions[i]: [*split_levels.get(i, []), _OTHER] for i in self._categories}
        )
        return super().encoding()

    def encode(self, rows: Any) -> Floats:
        if not self._categories:
            return super().encode(rows)
        frame = pd.DataFrame(rows).reset_index(drop=True)
        encoded = super().encode(pd.DataFrame({i: self._column(frame, i) for i in self._positions}))
        for position, levels in self.codebook.levels.items():
            encoded[np.isnan(encoded[:, position]), position] = len(levels) - 1
        return encoded

    def form(self) -> TreeEnsemble:
        return read_trees(self._dump, self._positions)
