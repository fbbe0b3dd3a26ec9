"""Several explainers as one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from explainers.core.output_alignment import align_outputs
from explainers.core.row_alignment import align_rows
from explainers.data.names import distinct, listing
from explainers.engines.black_box import predict_frame
from explainers.explainer import Explainer
from explainers.verbs import Verbs


class Comparison(Verbs):
    """Models on the same rows, grids and classes. Each method gives one result for all of them.

    Build it with `compare`.
    """

    def __init__(self, explainers: Sequence[Explainer], labels: Sequence[str]) -> None:
        models = [
            replace(explainer._models[0], label=label)
            for explainer, label in zip(explainers, distinct(labels), strict=True)
        ]
        models, self._notes = align_rows(models)
        self._models = align_outputs(models)

    @property
    def labels(self) -> list[str]:
        """The models' names in tables and plots."""
        return [model.label for model in self._models]

    def predict(self, data: Any) -> pd.DataFrame:
        """Return a column of predictions for each model and, if there are several, output."""
        columns = {}
        for model in self._models:
            rows = model.current().read_rows(data)
            predictions = predict_frame(model.predictor.predict, rows.frame)
            columns[model.label] = pd.DataFrame(predictions, rows.ids, model.predictor.outputs)
        table = pd.concat(columns, axis=1)
        return table.droplevel(1, axis=1) if table.shape[1] == len(columns) else table

    def __repr__(self) -> str:
        predictor, n_rows = self._models[0].predictor, len(self._models[0].dataset)
        output = f"{predictor.quantity} of {listing(predictor.outputs)}"
        heading = f"Comparison of {listing(self.labels)} on {n_rows:,} rows: {output}"
        return "\n".join([heading, *self._notes])


def compare(*explainers: Explainer | Sequence[Explainer] | Mapping[str, Explainer]) -> Comparison:
    """Put models side by side.

    Parameters
    ----------
    *explainers : Explainer
        Also as one list, or one dict by label. They may use different columns. Where their rows
        differ, the common ones are used. All follow the first one's ``random_state``, and the
        class that was asked for or else the first one's.

    Returns
    -------
    Comparison
    """
    given: Any = explainers[0] if len(explainers) == 1 else explainers
    if not pd.api.types.is_list_like(given):
        given = [given]
    members = list(given.values() if isinstance(given, Mapping) else given)
    if not members:
        raise ValueError("compare() needs at least one Explainer.")
    for member in members:
        if not isinstance(member, Explainer):
            raise TypeError(
                f"compare() takes explainers, not a {type(member).__name__}. "
                "Wrap each model first: Explainer(model, data, y)."
            )
    labels = map(str, given) if isinstance(given, Mapping) else (m.label for m in members)
    return Comparison(members, list(labels))
