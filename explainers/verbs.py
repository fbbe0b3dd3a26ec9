"""The methods that one explainer and a comparison of several have alike."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, cast, overload

import explainers.results as results
import explainers.strategies as strategies
import explainers.verb_options as typed
from explainers.core.bound_model import BoundModel
from explainers.core.run import NO_OBSERVATIONS, run
from explainers.core.strategy import Strategy, options_of, strategy_for
from explainers.data.option_docs import with_entries
from explainers.report import Request, write_full_report
from explainers.results import Result
from explainers.results.plot_options import PlotOptions
from explainers.widget import Session

if TYPE_CHECKING:
    from explainers.widget.notebook import Explorer

_Verb = TypeVar("_Verb", bound=Callable[..., Any])


def _lists_options(verb: _Verb) -> _Verb:
    verb.__doc__ = with_entries(verb.__doc__, "Other Parameters", options_of(verb.__name__))
    return verb


class Verbs:
    """Runs a strategy on one or more models that share their rows."""

    _models: Sequence[BoundModel]
    _notes: Sequence[str] = ()

    @overload
    def predict_parts(
        self,
        observations: Any,
        type: Literal["break_down"] | strategies.BreakDown = ...,
        **options: Unpack[typed.BreakDownOptions],
    ) -> results.BreakDownResult: ...
    @overload
    def predict_parts(
        self,
        observations: Any,
        type: Literal["break_down_interactions"] | strategies.InteractionBreakDown,
        **options: Unpack[typed.InteractionBreakDownOptions],
    ) -> results.BreakDownResult: ...
    @overload
    def predict_parts(
        self,
        observations: Any,
        type: Literal["shap_interactions"] | strategies.ShapleyInteractions,
        **options: Unpack[typed.ShapleyOptions],
    ) -> results.ShapleyInteractionsResult: ...
    @overload
    def predict_parts(
        self,
        observations: Any,
        type: Literal["shap"] | strategies.Shapley,
        **options: Unpack[typed.ShapleyOptions],
    ) -> results.ShapleyResult: ...
    @overload
    def predict_parts(self, observations: Any, type: str | Strategy, **options: Any) -> Result: ...
    @_lists_options
    def predict_parts(
        self, observations: Any, type: str | Strategy = "break_down", **options: Any
    ) -> Result:
        """Split predictions among the variables.

        Parameters
        ----------
        observations : dict, Series, array or table
            One row or many, matched to the data by name.
        type : {"break_down", "break_down_interactions", "shap", "shap_interactions"} or Strategy

        Returns
        -------
        BreakDownResult, ShapleyResult or ShapleyInteractionsResult

        Examples
        --------
        >>> parts = explainer.predict_parts(X.iloc[0], order=["bmi"])
        >>> parts.result["variable"][0]
        'bmi'
        """
        return self._run("predict_parts", type, options, observations)

    @_lists_options
    def predict_surrogate(
        self, observations: Any, **options: Unpack[typed.LocalSurrogateOptions]
    ) -> results.LocalSurrogateResult:
        """Fit a linear model to the predictions near each observation, and say how well it fits.

        Parameters
        ----------
        observations : dict, Series, array or table

        Examples
        --------
        >>> explainer.predict_surrogate(X.iloc[0], variables="sex").result["slope"].round().tolist()
        [-23.0]
        """
        result = self._run("predict_surrogate", "local_surrogate", options, observations)
        return cast(results.LocalSurrogateResult, result)

    @overload
    def model_profile(
        self,
        type: Literal["partial"] | strategies.PartialDependence = ...,
        **options: Unpack[typed.PartialOptions],
    ) -> results.ProfileResult: ...
    @overload
    def model_profile(
        self,
        type: Literal["accumulated"] | strategies.AccumulatedLocalEffects,
        **options: Unpack[typed.ProfileOptions],
    ) -> results.ProfileResult: ...
    @overload
    def model_profile(
        self,
        type: Literal["conditional"] | strategies.ConditionalDependence,
        **options: Unpack[typed.ConditionalOptions],
    ) -> results.ProfileResult: ...
    @overload
    def model_profile(
        self,
        type: Literal["apc"] | strategies.AveragePredictiveComparison,
        **options: Unpack[typed.APCOptions],
    ) -> results.APCResult: ...
    @overload
    def model_profile(
        self,
        type: Literal["apc_curve"] | strategies.ComparisonCurve,
        **options: Unpack[typed.APCCurveOptions],
    ) -> results.APCCurveResult: ...
    @overload
    def model_profile(
        self,
        type: Literal["regions"] | strategies.RegionalEffects,
        **options: Unpack[typed.RegionsOptions],
    ) -> results.RegionsResult: ...
    @overload
    def model_profile(self, type: str | Strategy, **options: Any) -> Result: ...
    @_lists_options
    def model_profile(self, type: str | Strategy = "partial", **options: Any) -> Result:
        """Show how each input moves the predictions.

        Parameters
        ----------
        type : {"partial", "accumulated", "conditional", "apc", "apc_curve", "regions"} or Strategy

        Returns
        -------
        ProfileResult, APCResult, APCCurveResult or RegionsResult

        Examples
        --------
        >>> profile = explainer.model_profile(variables="bmi", grid={"bmi": [20, 30]})
        >>> profile.result["estimate"].round().tolist()
        [116.0, 172.0]
        """
        return self._run("model_profile", type, options)

    @overload
    def predict_profile(
        self,
        observations: Any,
        type: Literal["ceteris_paribus"] | strategies.CeterisParibus = ...,
        **options: Unpack[typed.CeterisParibusOptions],
    ) -> results.ProfileResult: ...
    @overload
    def predict_profile(
        self, observations: Any, type: str | Strategy, **options: Any
    ) -> Result: ...
    @_lists_options
    def predict_profile(
        self, observations: Any, type: str | Strategy = "ceteris_paribus", **options: Any
    ) -> Result:
        """Follow each observation's prediction along each input, with all else as it is.

        Parameters
        ----------
        observations : dict, Series, array or table
        type : "ceteris_paribus" or Strategy

        Returns
        -------
        ProfileResult

        Examples
        --------
        >>> explainer.predict_profile(X.iloc[0], variables="sex").result["observed"].tolist()
        [False, True]
        """
        return self._run("predict_profile", type, options, observations)

    @_lists_options
    def predict_counterfactual(
        self, observations: Any, **options: Unpack[typed.CounterfactualOptions]
    ) -> results.CounterfactualResult:
        """Find the cheapest changes that make the model predict another class, or a given value.

        This describes the model, and promises no real outcome.

        Parameters
        ----------
        observations : dict, Series, array or table

        Examples
        --------
        >>> explainer.predict_counterfactual(X.iloc[0], to=180).result["variable"].tolist()
        ['s1', 's5', 'bmi']
        """
        result = self._run("predict_counterfactual", "counterfactual", options, observations)
        return cast(results.CounterfactualResult, result)

    @overload
    def model_parts(
        self,
        type: Literal["permutation"] | strategies.PermutationImportance = ...,
        **options: Unpack[typed.ImportanceOptions],
    ) -> results.ImportanceResult: ...
    @overload
    def model_parts(
        self,
        type: Literal["conditional"] | strategies.ConditionalImportance,
        **options: Unpack[typed.ImportanceOptions],
    ) -> results.ImportanceResult: ...
    @overload
    def model_parts(
        self,
        type: Literal["hierarchy"] | strategies.HierarchicalImportance,
        **options: Unpack[typed.ImportanceOptions],
    ) -> results.HierarchyResult: ...
    @overload
    def model_parts(
        self,
        type: Literal["interactions"] | strategies.InteractionStrength,
        **options: Unpack[typed.InteractionStrengthOptions],
    ) -> results.InteractionsResult: ...
    @overload
    def model_parts(self, type: str | Strategy, **options: Any) -> Result: ...
    @_lists_options
    def model_parts(self, type: str | Strategy = "permutation", **options: Any) -> Result:
        """Rank the variables by importance, or by how much they interact.

        Parameters
        ----------
        type : {"permutation", "conditional", "hierarchy", "interactions"} or Strategy

        Returns
        -------
        ImportanceResult, HierarchyResult or InteractionsResult

        Examples
        --------
        >>> explainer.model_parts(variables=["age", "bmi"]).result["variable"].tolist()
        ['bmi', 'age']
        """
        return self._run("model_parts", type, options)

    @_lists_options
    def model_performance(
        self, **options: Unpack[typed.IntervalOptions]
    ) -> results.PerformanceResult:
        """Score the predictions against ``y``.

        Examples
        --------
        >>> explainer.model_performance().result["metric"][0]
        'rmse'
        """
        return cast(
            results.PerformanceResult, self._run("model_performance", "performance", options)
        )

    @overload
    def model_diagnostics(
        self,
        type: Literal["diagnostics"] | strategies.Diagnostics = ...,
        **options: Unpack[typed.DiagnosticsOptions],
    ) -> results.DiagnosticsResult: ...
    @overload
    def model_diagnostics(
        self,
        type: Literal["slices"] | strategies.WeakSlices,
        **options: Unpack[typed.SureRuleOptions],
    ) -> results.SlicesResult: ...
    @overload
    def model_diagnostics(
        self,
        type: Literal["disagreement"] | strategies.Disagreement,
        **options: Unpack[typed.SureRuleOptions],
    ) -> results.DisagreementResult: ...
    @overload
    def model_diagnostics(self, type: str | Strategy, **options: Any) -> Result: ...
    @_lists_options
    def model_diagnostics(self, type: str | Strategy = "diagnostics", **options: Any) -> Result:
        """Show where a model is off: along each input, in slices of rows, or against other models.

        Parameters
        ----------
        type : {"diagnostics", "slices", "disagreement"} or Strategy

        Returns
        -------
        DiagnosticsResult, SlicesResult or DisagreementResult

        Examples
        --------
        >>> explainer.model_diagnostics(variables="sex").result["n"].tolist()
        [235, 207]
        """
        return self._run("model_diagnostics", type, options)

    @_lists_options
    def model_surrogate(self, **options: Unpack[typed.SurrogateOptions]) -> results.SurrogateResult:
        """Imitate the model with a few rules, and say how well they do.

        Examples
        --------
        >>> len(explainer.model_surrogate(depth=2).result)
        4
        """
        return cast(results.SurrogateResult, self._run("model_surrogate", "surrogate", options))

    @_lists_options
    def model_fairness(
        self, protected: Any, **options: Unpack[typed.FairnessOptions]
    ) -> results.FairnessResult:
        """Compare each group's rates with those of a privileged group.

        Examples
        --------
        >>> explainer.model_fairness("sex").result["group"].unique().tolist()
        [1.0, 2.0]
        """
        given = {"protected": protected, **options}
        return cast(results.FairnessResult, self._run("model_fairness", "fairness", given))

    def explore(
        self,
        observation: Any,
        *,
        variables: Iterable[Hashable] | None = None,
        names: Mapping[Any, str] | None = None,
        digits: int = 3,
        max_vars: int | None = None,
    ) -> "Explorer":
        """Return a notebook widget with a control for each input of one observation.

        The prediction, its break-down and the what-if curves follow each change, and implausible
        values are marked. It needs the extra ``explainers[widgets]``.

        Parameters
        ----------
        observation : dict, Series, array or table of one row
        variables : list, optional
            The inputs that get a control, in order. By default all, by the size of their step.
        names, digits, max_vars
            As in `Result.plot`.

        Examples
        --------
        >>> view = explainer.explore(X.iloc[0], variables=["bmi", "bp"])
        >>> view.assign({"bmi": 25})
        >>> view.row["bmi"].tolist()
        [25.0]
        """
        from explainers.widget.notebook import Explorer

        style = {"names": names or {}, "digits": digits, "max_vars": max_vars}
        # A bar for each slow update would pile up under the widget.
        quiet = copy.copy(self)
        quiet._models = [replace(model, progress=False) for model in self._models]
        return Explorer(Session(quiet, quiet._models, observation, variables, style))

    def report(
        self,
        path: str | PathLike[str],
        observations: Any = None,
        *,
        protected: Any = None,
        privileged: Any = None,
        variables: Sequence[Hashable] | None = None,
        to: Any = None,
        fixed: Sequence[Hashable] = (),
        bounds: Mapping[Any, Any] | None = None,
        **options: Unpack[PlotOptions],
    ) -> Path:
        """Write one offline page for a reader: findings in plain sentences, then the evidence.

        Parameters
        ----------
        path : path
            An existing file is replaced only once the new one is whole.
        observations : dict, Series, array or table, optional
            At most 100 rows to break down. By default, the data's first three.
        protected, privileged : optional
            As in `model_fairness`. With ``protected``, the report has a section on fairness.
        variables : list, optional
            Keep to these, which on wide data is much faster.
        to, fixed, bounds : optional
            As in `predict_counterfactual`, for what it would take to change each observation's
            prediction. A regression needs ``to``. Protected columns are always fixed.
        **options
            ``title``, and plot options such as ``names`` and ``template``.

        Returns
        -------
        Path

        Examples
        --------
        >>> explainer.report("report.html", X.iloc[:2], variables=["bmi", "bp"]).name
        'report.html'
        """
        changes = {"to": to, "fixed": fixed, "bounds": bounds}
        request = Request(observations, protected, privileged, variables, changes, dict(options))
        return write_full_report(self, self._models, path, request)

    def _run(
        self, verb: str, type: Any, options: Mapping[str, Any], observations: Any = NO_OBSERVATIONS
    ) -> Result:
        return run(strategy_for(verb, type, dict(options)), self._models, observations, self._notes)
