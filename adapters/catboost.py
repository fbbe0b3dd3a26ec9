"""The adapter for CatBoost's classifiers, regressors and plain models."""

import json
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from explainers.model import Context, Encoding, Floats, TreeEnsemble, UnreadableModel

from .codebook import Codebook
from .conventions import classes_of, not_fitted, predicts_as, snapshot
from .estimator import EstimatorAdapter, second_of_two
from .tree_readers.catboost import read_levels, read_trees

#: Stands for every level that no split names.
_OTHER = "\0other"


class CatBoostAdapter(EstimatorAdapter):
    """An exposure or offset is the baseline, which CatBoost adds to the margin."""

    name = "catboost"
    priority = -10

    def __init__(self, model: Any, context: Context) -> None:
        super().__init__(model, context)
        if not model.is_fitted():
            raise not_fitted(model)
        self.model = snapshot(model)
        names = list(model.feature_names_)
        is_numbered = names == [str(i) for i in range(len(names))]
        has_names = not is_numbered or set(names) <= set(map(str, context.data))
        self.take_columns(context, names if has_names else [], len(names))
        self._rows = context.rows_for(self.columns)
        self._categories = model.get_cat_feature_indices()
        self.level_columns = [self.columns[position] for position in self._categories]
        self._numbers = set(range(len(names))) - {
            *self._categories,
            *model.get_text_feature_indices(),
        }
        loss = model.get_all_params().get("loss_function", "").partition(":")[0]
        self._classes = None if loss in ("MultiLogloss", "MultiCrossEntropy") else classes_of(model)
        self._response = "Exponent" if loss in ("Poisson", "Tweedie") else "RawFormulaVal"
        if self._classes or loss.endswith(("Logloss", "CrossEntropy")):
            self._response = "Probability"
            self._classes = self._classes or ((0, 1) if loss == "CrossEntropy" else None)
        self.describe_booster(self._classes, loss)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return predicts_as(model, "catboost")

    def _prepare(self, rows: Any) -> Any:
        """Give CatBoost plain floats, and each level as the text that it hashes."""
        if not isinstance(rows, pd.DataFrame):
            return rows
        columns = {}
        for position, (name, (_, values)) in enumerate(
            zip(self.model.feature_names_, rows.items(), strict=True)
        ):
            if position in self._numbers:
                columns[name] = values.to_numpy(dtype=float, na_value=np.nan)
            elif values.hasnans:
                raise ValueError(f"CatBoost takes no gaps in the category column {name!r}.")
            else:
                codes, held = pd.factorize(values)
                text = [str(int(level) if isinstance(level, float) else level) for level in held]
                columns[name] = pd.Series(np.array(text, dtype=object)[codes], dtype=object)
        return pd.DataFrame(columns)

    def predict(self, frame: Any) -> Any:
        predictions = self.model.predict(self._prepare(frame), prediction_type=self._response)
        has_one_margin = self._classes and np.size(self.model.get_scale_and_bias()[1]) == 1
        return second_of_two(predictions) if has_one_margin else predictions

    def raw_margin(self, rows: Any) -> Any:
        return self.model.predict(self._prepare(rows), prediction_type="RawFormulaVal")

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
        if len(self._numbers) + len(self._categories) < len(self.columns):
            raise UnreadableModel("CatBoost's text features are not read")
        named = read_levels(self._dump) if self._categories else {}
        self.codebook = Codebook({i: [*named.get(i, []), _OTHER] for i in self._categories})
        return super().encoding()

    def encode(self, rows: Any) -> Floats:
        if not self._categories:
            return super().encode(rows)
        encoded = super().encode(self._prepare(pd.DataFrame(rows)))
        for position, levels in self.codebook.levels.items():
            encoded[np.isnan(encoded[:, position]), position] = len(levels) - 1
        return encoded

    def form(self) -> TreeEnsemble:
        return read_trees(self._dump)
