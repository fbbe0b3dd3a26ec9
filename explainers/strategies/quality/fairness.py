"""Whether a model treats groups of people alike, and how sure that is."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt, field_validator

from explainers.core.intervals import IntervalStrategy
from explainers.core.job import Job
from explainers.core.scoring import output_table, with_observed
from explainers.core.strategy import register_strategy
from explainers.data.arrays import Floats, Ints, objects
from explainers.engines import progress
from explainers.results import FairnessResult, Result
from explainers.results.contrasts import group_position
from explainers.results.joining import in_groups
from explainers.stats.curves import default_cutoffs
from explainers.stats.fairness import group_measures, ratio_interval, verdict
from explainers.stats.metrics import RATES, Measured, are_rates
from explainers.stats.uncertainty import Estimate
from explainers.strategies.quality.cutoffs import cutoff_table, noted_cutoffs


@register_strategy
class Fairness(IntervalStrategy):
    """Each group's rates, as ratios to those of the privileged group, with a verdict.

    The verdict is ``"outside"`` only if the ratio's whole interval lies outside the band from
    ``epsilon`` to ``1 / epsilon``, ``"within"`` only if it lies inside, and else ``"undecided"``.
    Without ``y``, only the selection rate or the mean prediction is compared.

    Parameters
    ----------
    protected : str, list of str or array
        What forms the groups, given as for ``groups``.
    privileged : optional
        The group that the others are compared with; a crossed one as a tuple. By default the
        largest.
    epsilon : float
        The lower end of the band. The default is the four-fifths rule.

    Examples
    --------
    >>> fairness = explainer.model_fairness("sex", privileged=1)
    >>> fairness.result.query("group == 2 and metric == 'mean_prediction'")["verdict"].item()
    'within'
    """

    type: ClassVar[str] = "fairness"
    method: ClassVar[str] = "model_fairness"
    needs_response: ClassVar[bool] = True

    protected: Any
    privileged: Any = None
    epsilon: float = Field(default=0.8, gt=0, lt=1)
    n_rows: PositiveInt | None = 100_000

    @field_validator("protected")
    @classmethod
    def _is_given(cls, given: object) -> object:
        if given is None:
            raise ValueError("it must name the column that forms the groups")
        return given

    @property
    def grouped_by(self) -> dict[str, Any]:
        return super().grouped_by | {"protected": self.protected}

    def compute_together(self, jobs: Sequence[Job]) -> Result:
        grouping, weights = jobs[0].groupings["protected"], jobs[0].dataset.weights
        if len(grouping.labels) < 2:
            raise ValueError(f"protected={grouping.name!r} has one value, so no groups to compare.")
        if self.privileged is None:
            position = int(np.bincount(grouping.codes, weights).argmax())
        else:
            position = group_position(self.privileged, grouping.labels, "privileged group")
        # The jobs share their options, so that each result records which group that was.
        jobs[0].options["privileged"] = grouping.labels[position]
        return super().compute_together(jobs)

    def compute(self, job: Job) -> Result:
        target, observed = job.model.predictor.target, None
        if target.kind in ("ranking", "hazard"):
            raise ValueError(
                f"{job.model.label} predicts a {target.kind}, which has no rates to compare. Use "
                "model_profile('conditional') or groups= to see how it differs between groups."
            )
        if job.dataset.y is None:
            job.notes.append("There is no y, so error rates and calibration are not compared.")
        else:
            job, observed = with_observed(job)
        is_class = target.are_classes or target.are_labels
        is_class &= observed is None or not are_rates(observed)
        with progress.part(0.5 if is_class else 1):
            predicted = job.engine.predict()
        classes = job.classes.predict() if is_class else None
        groups, privileged = dict(job.groups("protected")), job.options["privileged"]
        # With the privileged group first, it is also the default reference of `versus`.
        groups = {privileged: groups.pop(privileged, np.arange(0)), **groups}
        tables, curves = [], []
        in_use = [] if classes is None else noted_cutoffs(job, predicted, classes)
        for i, output in enumerate(job.outputs):
            y, own, chosen = (x if x is None else x[:, i] for x in (observed, predicted, classes))
            assert own is not None
            measures = {
                label: group_measures(target.kind, y, own, chosen, job.sample, rows, self.level)
                for label, rows in groups.items()
                if len(rows)
            }
            tables.append(self._table(job, output, measures, measures.get(privileged, {})))
            curves += [self._curves(job, output, y, own, groups, in_use[i])] if is_class else []
        self._note_coverage(job, rows=True, fit=False)
        side_tables = {"curves": in_groups(curves, None)} if curves else {}
        return job.result(in_groups(tables, None), FairnessResult, **side_tables)

    def _table(
        self,
        job: Job,
        output: Hashable,
        measures: dict[Any, dict[str, Measured]],
        privileged: dict[str, Measured],
    ) -> pd.DataFrame:
        cells = [(group, *item) for group, own in measures.items() for item in own.items()]
        ratios = np.array(
            [
                ratio_interval(own, None if name == "mean_residual" else privileged.get(name))
                for _, name, own in cells
            ]
        )
        columns = {
            "group": pd.Series(objects(group for group, _, _ in cells)).infer_objects(),
            "metric": [name for _, name, _ in cells],
            "value": Estimate.stacked([own.estimate for *_, own in cells], 1),
            "value_lower": [own.lower for *_, own in cells],
            "value_upper": [own.upper for *_, own in cells],
            "n": [round(own.n) for *_, own in cells],
            **dict(zip(("ratio", "lower", "upper"), ratios.T, strict=True)),
            "verdict": [
                "" if name == "mean_residual" else verdict(lower, upper, self.epsilon)
                for (_, name, _), (_, lower, upper) in zip(cells, ratios, strict=True)
            ],
        }
        return output_table(job, output, columns)

    def _curves(
        self,
        job: Job,
        output: Hashable,
        y: Floats | None,
        predicted: Floats,
        groups: dict[Any, Ints],
        in_use: float | None,
    ) -> pd.DataFrame:
        weights = job.sample.weights
        are_probabilities = job.model.predictor.quantity == "probability"
        cutoffs, tables = default_cutoffs(predicted, weights, are_probabilities), {}
        observed, shown = (0 * weights, ["selection_rate"]) if y is None else (y, list(RATES))
        for label, rows in groups.items():
            if len(rows):
                table = cutoff_table(
                    job, output, observed[rows], predicted[rows], weights[rows], cutoffs, in_use
                )
                tables[label] = table[table["metric"].isin(shown)]
        return in_groups(list(tables.values()), list(tables))
