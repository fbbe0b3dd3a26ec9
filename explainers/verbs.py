"""The questions that one explainer and a comparison of several answer alike."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from explainers.core.bound_model import BoundModel
from explainers.core.job import Job
from explainers.core.strategy import Strategy, strategy_for
from explainers.data.observations import Observations, read_observations
from explainers.data.sample import Sample
from explainers.engines import Engine, parallel, progress
from explainers.model.predictor import NonFinitePredictions
from explainers.results import Result
from explainers.stats.sampler import Request

_NO_OBSERVATIONS: Any = object()


class Verbs:
    """Runs a strategy on one or more models that share their rows."""

    _models: Sequence[BoundModel]
    _notes: Sequence[str] = ()

    def predict_parts(
        self, observations: Any, type: str | Strategy = "break_down", **options: Any
    ) -> Any:
        """Split predictions among the variables.

        Parameters
        ----------
        observations : dict, Series, array or table
            One row or many, matched to the data by name.
        type : {"break_down", "break_down_interactions", "shap"} or Strategy
        **options
            The fields of `BreakDown`, `InteractionBreakDown` or `Shapley`.

        Returns
        -------
        BreakDownResult or ShapleyResult
        """
        return self._run("predict_parts", type, options, observations)

    def model_profile(self, type: str | Strategy = "partial", **options: Any) -> Any:
        """Show how each input moves the predictions.

        Parameters
        ----------
        type : {"partial", "apc", "apc_curve", "accumulated", "conditional"} or Strategy
        **options
            The fields of `PartialDependence`, `AveragePredictiveComparison`, `ComparisonCurve`,
            `AccumulatedLocalEffects` or `ConditionalDependence`.

        Returns
        -------
        ProfileResult or APCResult
        """
        return self._run("model_profile", type, options)

    def predict_profile(
        self, observations: Any, type: str | Strategy = "ceteris_paribus", **options: Any
    ) -> Any:
        """Follow each observation's prediction along each input, with all else as it is.

        Parameters
        ----------
        observations : dict, Series, array or table
        type : "ceteris_paribus" or Strategy
        **options
            The fields of `CeterisParibus`.

        Returns
        -------
        ProfileResult
        """
        return self._run("predict_profile", type, options, observations)

    def model_parts(self, type: str | Strategy = "permutation", **options: Any) -> Any:
        """Rank the variables by importance, or by how much they interact.

        Parameters
        ----------
        type : {"permutation", "interactions"} or Strategy
        **options
            The fields of `PermutationImportance` or `InteractionStrength`.

        Returns
        -------
        ImportanceResult or InteractionsResult
        """
        return self._run("model_parts", type, options)

    def model_performance(self, **options: Any) -> Any:
        """Score the predictions against ``y``; the options are the fields of `Performance`.

        Returns
        -------
        PerformanceResult
        """
        return self._run("model_performance", "performance", options)

    def model_diagnostics(self, **options: Any) -> Any:
        """Set observed against predicted means; the options are the fields of `Diagnostics`.

        Returns
        -------
        DiagnosticsResult
        """
        return self._run("model_diagnostics", "diagnostics", options)

    def report(
        self,
        path: str | PathLike[str],
        observations: Any = None,
        *,
        variables: Sequence[Hashable] | None = None,
        **options: Any,
    ) -> Path:
        """Write one offline page with performance, importance, APC, profiles and break-downs.

        Parameters
        ----------
        path : path
            An existing file is replaced only once the new one is whole.
        observations : dict, Series, array or table, optional
            At most 100 rows to break down. By default, the data's first three.
        variables : list, optional
            Keep to these, which on wide data is much faster.
        **options
            ``title``, and plot options such as ``names`` and ``template``.

        Returns
        -------
        Path
        """
        from explainers.report import write_full_report

        return write_full_report(self, self._models, path, observations, variables, options)

    def _run(
        self, method: str, type: Any, options: dict[str, Any], given: Any = _NO_OBSERVATIONS
    ) -> Result:
        strategy = strategy_for(method, type, options)
        models = [model.current() for model in self._models]
        if strategy.needs_response:
            models = [
                model.changed(scale="response", target=model.predictor.target.scored())
                for model in models
            ]
        peers = tuple(model.dataset for model in models)
        # A result must pickle, and a user's function may not.
        record = {k: getattr(v, "__name__", repr(v)) if callable(v) else v for k, v in strategy}
        n_total = len(peers[0])
        shows_progress = all(model.progress for model in models)
        rows = [None if given is _NO_OBSERVATIONS else read_rows(model, given) for model in models]

        def compute(models: Sequence[BoundModel]) -> Result:
            shared: list[Any] = []
            request = strategy.request(min(model.choice().cheap_rows for model in models), n_total)
            jobs = [
                Job(model, _engine(model, request, own), strategy.type, record, peers, own, shared)
                for model, own in zip(models, rows, strict=True)
            ]
            for job in jobs:
                job.notes.extend(self._notes)
            return strategy.compute_together(jobs)

        with parallel.workers(models[0].n_jobs), progress.shown(strategy.type, shows_progress):
            try:
                return compute(models)
            except NonFinitePredictions as error:
                if error.args:
                    raise
            # Only the black box sees the raw rows, and so can show which of them failed.
            return compute([replace(model, wanted_engine="black_box") for model in models])


def _engine(model: BoundModel, request: Request | None, rows: Observations | None) -> Engine:
    if request is not None:
        return model.engine(request)
    assert rows is not None
    return model.choice().engine(Sample.of(rows.frame))


def read_rows(model: BoundModel, given: Any) -> Observations:
    """Read rows for a model, which must take any value in them that its data never holds."""
    observations = read_observations(given, model.dataset.schema, list(model.dataset.table))
    model.require_known_values(observations.frame)
    return observations
