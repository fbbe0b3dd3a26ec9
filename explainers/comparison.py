"""Several explainers as one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias, get_args

import pandas as pd

from explainers.core.auto_groups import align_groups
from explainers.core.bound_model import BoundModel, with_compared_fits
from explainers.core.output_alignment import align_outputs
from explainers.core.row_alignment import align_rows
from explainers.data.names import distinct, listing, resolve
from explainers.explainer import Explainer
from explainers.verbs import Verbs

Rows: TypeAlias = Literal["shared", "own"]


class Comparison(Verbs):
    """Models on the same grids and classes. Each method gives one result for all of them.

    Build it with `compare`.
    """

    def __init__(
        self, explainers: Sequence[Explainer], labels: Sequence[str], rows: Rows = "shared"
    ) -> None:
        has_own_rows = resolve(rows, get_args(Rows), "rows") == "own"
        models: list[BoundModel] = []
        for explainer, label in zip(explainers, distinct(labels), strict=True):
            alike = (
                m.label for m, e in zip(models, explainers, strict=False) if _same_fit(e, explainer)
            )
            own: dict[str, Any] = {
                "label": label,
                "has_own_rows": has_own_rows,
                "same_fit": next(alike, label),
            }
            models.append(replace(explainer._models[0], **own))
        if has_own_rows:
            self._notes = ["The sets of rows are taken to be separate samples."]
        else:
            models, self._notes = align_rows(models)
        self._models = align_outputs(align_groups(with_compared_fits(models)))

    @property
    def labels(self) -> list[str]:
        """The models' names in tables and plots."""
        return [model.label for model in self._models]

    def predict(self, data: Any) -> pd.DataFrame:
        """Return a column of predictions for each model and, if there are several, output."""
        columns = {}
        for model in self._models:
            rows, predictions = model.current().predict(data)
            columns[model.label] = pd.DataFrame(predictions, rows.ids, model.predictor.outputs)
        table = pd.concat(columns, axis=1)
        return table.droplevel(1, axis=1) if table.shape[1] == len(columns) else table

    def __repr__(self) -> str:
        predictor, sizes = (
            self._models[0].predictor,
            {m.rows_key: len(m.dataset) for m in self._models},
        )
        n_rows = " and ".join(f"{size:,}" for size in sizes.values())
        output = f"{predictor.quantity} of {listing(predictor.outputs)}"
        heading = f"Comparison of {listing(self.labels)} on {n_rows} rows: {output}"
        return "\n".join([heading, *self._notes])


def _same_fit(first: Explainer, second: Explainer) -> bool:
    """Tell whether two explainers have the same draws, as for one model on two sets of rows."""
    models = first._models[0], second._models[0]
    if first.model is not second.model or len(models[0].draws) != len(models[1].draws):
        return False
    return models[0].random_state == models[1].random_state


def compare(
    *explainers: Explainer | Sequence[Explainer] | Mapping[str, Explainer], rows: Rows = "shared"
) -> Comparison:
    """Put models side by side.

    Parameters
    ----------
    *explainers : Explainer
        Also as one list, or one dict by label. They may use different columns. All follow the
        class that was asked for, or else the first one's.
    rows : {"shared", "own"}
        ``"shared"`` uses the rows that all have, and the first one's ``random_state``. With
        ``"own"`` each keeps its rows: train against test, or this year against last.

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
    return Comparison(members, list(labels), rows)
