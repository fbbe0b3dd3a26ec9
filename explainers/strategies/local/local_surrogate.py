"""The local surrogate: a linear model that stands in for the model near an observation."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from explainers.core.job import Job
from explainers.core.strategy import Strategy, register_strategy
from explainers.data.arrays import Floats, Ints, objects
from explainers.data.axes import Axis
from explainers.data.options import Names
from explainers.engines import progress
from explainers.results import LocalSurrogateResult, Result
from explainers.stats.neighborhood import MAX_OTHER_LEVELS, Nearby
from explainers.stats.ranking import magnitudes, ranked
from explainers.stats.replicated_fit import N_DESIGNS, ReplicatedFit, standard_errors
from explainers.stats.sampler import Request
from explainers.strategies.attribution.game import ASK_FOR_LESS, CELLS_AT_ONCE
from explainers.strategies.local.rows_nearby import Neighborhoods, SobolPoints, choices_at

MAX_TERMS = 1000
#: Sampling stops once all standard errors are below this share of the largest effect...
TOLERANCE = 0.02
#: ...or after so many rounds.
MAX_ROUNDS = 8
#: The points of each design in the first round. Each further round doubles them.
_FIRST_POINTS = 256
#: This many leading inputs must be in a sure order: each this many errors ahead of the next.
_LEADING, _SEPARATION = 3, 3.0


class _Fit(NamedTuple):
    """One observation's surrogate. Estimates are as `ReplicatedFit.solve` returns them."""

    effects: Floats  #: of one step of each axis
    terms: list[Floats]  #: each axis's coefficients
    fidelity: Floats
    order: Ints
    is_settled: bool


@register_strategy
class LocalSurrogate(Strategy):
    """A linear model fitted to the predictions for rows near an observation, with its R².

    A number varies in a window about its value, and gets a slope per unit. A level, or a missing
    value, gets the difference between having it and having another. Only values that the data
    holds are used. The neighborhood does not depend on the seed, and ``std_error`` covers the
    sampling of rows from it.

    Parameters
    ----------
    variables : list, optional
        The variables that vary; all others stay at the observation's values.
    window : float
        The width of "near", as a share of the rows: a number's range ends where one side has
        passed half of this share.

    Examples
    --------
    >>> local = explainer.predict_surrogate(X.iloc[0]).result.set_index("variable")
    >>> local.loc["bmi", ["slope", "fidelity"]].astype(float).round(3).tolist()
    [5.603, 1.0]
    """

    type: ClassVar[str] = "local_surrogate"
    method: ClassVar[str] = "predict_surrogate"
    # This is no option here, since the neighborhood is read from all of the data.
    n_rows: ClassVar[None] = None  # type: ignore[misc]

    variables: Names | None = None
    window: float = Field(default=0.5, gt=0, le=1)

    def request(self, cheap_rows: int, n_total: int) -> Request | None:
        return None

    def compute(self, job: Job) -> Result:
        axes = self._axes(job)
        sizes = [min(len(a.distribution.positions), MAX_OTHER_LEVELS) for a in axes if a.has_levels]
        n_observations = len(job.observations)
        job.require_room(n_observations * (len(axes) + sum(sizes)), "These slopes", ASK_FOR_LESS)
        neighborhoods = Neighborhoods(job, axes, self.window)
        points = SobolPoints(len(axes), job.rng("local surrogate"))
        with progress.part(0):
            predictions = job.engine.predict()
        slopes: list[dict[str, Any]] = []
        contrasts: list[dict[str, Any]] = []
        n_unsettled = 0
        for i, name in progress.each(enumerate(job.observations.ids)):
            nearby = neighborhoods.of(i)
            values = neighborhoods.values(i, nearby)
            fit = self._fit(job, neighborhoods, nearby, values, points, predictions[i])
            n_unsettled += not fit.is_settled
            for at in fit.order:
                near, own = nearby[at], neighborhoods.labels[at][i]
                keys = {"observation": name, "variable": axes[at].name, "value": own}
                effect = fit.effects[at] if len(near.positions) else fit.effects[at] * np.nan
                slopes.append(
                    keys
                    | {"unit": _unit(axes[at], near), "step": near.step, "estimate": effect}
                    | {"fidelity": fit.fidelity, "prediction": predictions[i]}
                )
                if near.has_levels:
                    others = neighborhoods.level_labels(values, at)
                    contrasts += [
                        keys | {"other": other, "share": share, "estimate": term}
                        for other, share, term in zip(
                            others, near.mixture, fit.terms[at], strict=True
                        )
                    ]
        if n_unsettled:
            job.notes.append(
                f"For {n_unsettled} of {n_observations} observations, sampling left the effects "
                "imprecise, or the leading inputs tied; see std_error."
            )
        side = {"contrasts": _contrasts_table(job, contrasts)} if contrasts else {}
        return job.result(_slopes_table(job, slopes), LocalSurrogateResult, **side)

    def _axes(self, job: Job) -> list[Axis]:
        """Return the axes that vary, by name, so that column order changes nothing."""
        axes = sorted(job.axes(self.variables), key=lambda axis: axis.name)
        kept = [axis for axis in axes if not axis.no_grid_reason]
        if self.variables is None and kept:
            job.notes.extend(
                f"{axis.name} is held at its value, as it holds ids or dates as text."
                for axis in axes
                if axis not in kept
            )
            axes = kept
        if not axes:
            raise ValueError(
                f"{job.model.label!r} takes none of the variables. Name one of its own."
            )
        job.notes.extend(
            f"{axis.name}: a level is compared with the {MAX_OTHER_LEVELS} most frequent others."
            for axis in axes
            if axis.has_levels
            and len(axis.distribution.positions) + bool(axis.distribution.missing_share)
            > MAX_OTHER_LEVELS + 1
        )
        return axes

    def _fit(
        self,
        job: Job,
        neighborhoods: Neighborhoods,
        nearby: Sequence[Nearby],
        values: dict[str, pd.Series],
        points: SobolPoints,
        prediction: Floats,
    ) -> _Fit:
        ends = np.cumsum([len(near.mixture) for near in nearby])
        if ends[-1] > MAX_TERMS:
            raise ValueError(
                f"The surrogate would have {ends[-1]:,} terms, and the limit is {MAX_TERMS:,}. "
                "Name the variables."
            )
        sums, floor = ReplicatedFit(ends[-1], len(prediction)), job.noise_floor(prediction)
        fitting = CELLS_AT_ONCE // (N_DESIGNS * max(int(ends[-1]), len(values)))
        predict = neighborhoods.predictor(values)
        points.restart()
        for number in range(MAX_ROUNDS):
            count = _FIRST_POINTS << max(number - 1, 0)
            at_once = min(count, 1 << max(fitting.bit_length() - 1, 0))
            with progress.part(0.5):
                for _ in progress.each(range(count // at_once)):
                    choices = choices_at(points.draw(at_once), nearby)
                    predicted = predict(choices.reshape(-1, len(nearby)))
                    design = [near.design[choices[..., at]] for at, near in enumerate(nearby)]
                    changes = (predicted - prediction).reshape(*choices.shape[:2], -1)
                    sums.add(np.concatenate(design, axis=2), changes)
            coefficients, fidelity = sums.solve(floor)
            terms = np.split(coefficients, ends[:-1])
            by_axis = zip(nearby, terms, strict=True)
            effects = np.array([np.tensordot(near.mixture, own, 1) for near, own in by_axis])
            sizes, errors = magnitudes(effects[..., 0]), magnitudes(standard_errors(effects))
            order = ranked(sizes, floor)
            if is_settled := self._is_settled(sizes[order], errors[order], floor):
                break
        return _Fit(effects, terms, fidelity, order, is_settled)

    def _is_settled(self, sizes: Floats, errors: Floats, floor: float) -> bool:
        """Tell whether effects, largest first, are precise and the leading ones in a sure order."""
        allowed = max(TOLERANCE * sizes[0], floor)
        doubt = _SEPARATION * np.hypot(errors[:-1], errors[1:])
        # Inputs that do next to nothing have no order to find.
        is_sure = (-np.diff(sizes) > doubt) | (doubt <= floor) | (sizes[:-1] <= allowed)
        return bool(errors.max() <= allowed and is_sure[:_LEADING].all())


def _unit(axis: Axis, near: Nearby) -> str:
    if near.has_levels:
        return "against other values"
    return "per day" if axis.kind == "date" else "per unit"


def _columns(records: Sequence[dict[str, Any]], *names: str) -> dict[str, Any]:
    return {name: objects(record[name] for record in records) for name in names}


def _slopes_table(job: Job, records: Sequence[dict[str, Any]]) -> pd.DataFrame:
    effects, steps, fidelity, prediction = (
        np.array([record[name] for record in records])
        for name in ("estimate", "step", "fidelity", "prediction")
    )
    numbers = {
        "slope": effects[..., 0] / steps[:, None],
        "std_error": standard_errors(effects) / steps[:, None],
        "step": steps[:, None],
        "effect": effects[..., 0],
        "fidelity": fidelity,
        "prediction": prediction,
    }
    return job.table(_columns(records, "observation", "variable", "value", "unit"), numbers)


def _contrasts_table(job: Job, records: Sequence[dict[str, Any]]) -> pd.DataFrame:
    terms = np.array([record["estimate"] for record in records])
    numbers = {
        "difference": terms[..., 0],
        "std_error": standard_errors(terms),
        "share": np.array([[record["share"]] for record in records]),
    }
    return job.table(_columns(records, "observation", "variable", "value", "other"), numbers)
