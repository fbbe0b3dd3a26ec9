"""The object that a user wraps a model in."""

import secrets
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from explainers.core.wrapping import Settings, bind
from explainers.data.arrays import Floats
from explainers.data.names import listing
from explainers.engines.selection import EngineName
from explainers.model import Adapter
from explainers.model.predictor import Scale
from explainers.verbs import Verbs


class Explainer(Verbs):
    """A fitted model together with the data to explain it on.

    Parameters
    ----------
    model : object
        A fitted model, or a function of the data.
    data : pandas, polars or Arrow table, 2-D array or sparse matrix
        The background: the rows that means are taken over.
        Columns that the model does not take are ignored.
    y : array or column name, optional
        The target, for performance, diagnostics and importance.
    label : str, optional
        The name in tables and plots; by default that of the model, or of a pipeline's last step.
    weights : array or column name, optional
        Whole numbers are counts: weight 2 equals the row twice. Others weight only the means, as
        do any for a model of rates or mean amounts, or one that was fitted with variance weights.
    target_class : label, optional
        The class to explain. By default the one that a two-class model predicts, or all of more.
    cutoff : float, optional
        The probability from which that class is predicted. By default, the model's own rule.
    categorical : list, optional
        Columns of numbers that are labels, such as postal codes, where the model cannot say so.
    scale : {"response", "link"}
        ``"link"`` explains the margin, such as log-odds, of a model that has one.
    predict_function : callable, optional
        ``(model, data) -> predictions``, in place of the model's own method.
    adapter : str or Adapter, optional
        An adapter's name, class or instance, where detection is not wanted.
    exposure, offset : column name or number, optional
        Added to the margin, the exposure as its log. A column is then an input like any other.
    random_effects : bool
        False explains a mixed model at the population level, by its fixed effects alone.
    variable_groups : dict or "auto", optional
        ``{name: [columns]}``, each treated as one variable. ``"auto"`` groups inputs of which
        every two have an association, such as a rank correlation, of at least 0.7.
    draws : list of models, optional
        Other fits of the same model, from a bootstrap or a posterior: its uncertainty. Compared
        models with as many draws have them paired, so use the same resamples in the same order.
    engine : {"auto", "black_box", "encoded", "linear", "trees", "composed"}
        On the same rows, an engine changes the time and never the answer. Forcing one that
        cannot serve the model is an error. Forcing a fast one also declares that any pipeline
        step of your own treats columns one by one, which is then checked by trial.
    random_state : int or None
        The seed of samples, shuffles and draws. None picks one now, which each result records in
        ``.info``. Grids and groups of variables do not depend on it.
    n_jobs : int, optional
        Workers for calls to the model, through joblib: by default one. The package's own
        kernels use all cores unless this says otherwise.
    progress : bool
        Whether to show a bar once a call has run for two seconds.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> explainer = Explainer(LinearRegression().fit(X, y), X, y)
    >>> explainer.variables[:3]
    ['age', 'sex', 'bmi']
    """

    def __init__(
        self,
        model: Any,
        data: Any,
        y: Any = None,
        *,
        label: str | None = None,
        weights: Any = None,
        target_class: Hashable | None = None,
        cutoff: float | None = None,
        categorical: Sequence[Hashable] | None = None,
        scale: Scale = "response",
        predict_function: Callable[[Any, Any], Any] | None = None,
        adapter: str | Adapter | type[Adapter] | None = None,
        exposure: str | float | None = None,
        offset: str | float | None = None,
        random_effects: bool = True,
        variable_groups: Mapping[str, Sequence[Hashable]] | Literal["auto"] | None = None,
        draws: Sequence[Any] | None = None,
        engine: EngineName = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        settings: dict[str, Any] = {
            "label": label,
            "target_class": target_class,
            "cutoff": cutoff,
            "categorical": categorical,
            "scale": scale,
            "predict_function": predict_function,
            "adapter": adapter,
            "exposure": exposure,
            "offset": offset,
            "random_effects": random_effects,
            "variable_groups": variable_groups,
            "draws": draws,
            "engine": engine,
            "random_state": secrets.randbits(32) if random_state is None else random_state,
            "n_jobs": n_jobs,
            "progress": progress,
        }
        self._models = (bind(model, data, y, weights, Settings(**settings)),)
        self._given_model = model

    def __getstate__(self) -> dict[str, Any]:
        # The adapter's copy is made to pickle, which the original may not do.
        model = self._models[0]
        copies = [fit.adapter.model for fit in model.folds] or model.predictor.adapter.model
        return vars(self) | {"_given_model": copies}

    @property
    def model(self) -> Any:
        """The model that was passed. Refitting it does not change this explainer."""
        return self._given_model

    @property
    def data(self) -> pd.DataFrame:
        """A pandas copy of the data, with its own row and column labels."""
        dataset = self._models[0].dataset
        labels = pd.Index(list(dataset.labels.values()))
        return dataset.table.set_axis(dataset.index).set_axis(labels, axis=1).copy()

    @property
    def y(self) -> pd.Series | pd.DataFrame | None:
        """A copy of the target that predictions are scored against; a table if it has columns."""
        dataset = self._models[0].dataset
        if dataset.y is None:
            return None
        y = dataset.y.set_axis(dataset.index).copy()
        return y.iloc[:, 0].rename(dataset.y_name) if y.shape[1] == 1 else y

    @property
    def label(self) -> str:
        """The model's name in tables and plots."""
        return self._models[0].label

    @property
    def variables(self) -> list[str]:
        """The names that explanations attribute to."""
        return list(self._models[0].dataset.schema.variables)

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        """The explained classes or targets."""
        return self._models[0].predictor.outputs

    def predict(self, data: Any) -> Floats:
        """Predict the explained quantity with the model itself.

        Parameters
        ----------
        data : dict, Series, array or table

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_outputs) for several `outputs`
        """
        _, predictions = self._models[0].current().predict(data)
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions

    def __repr__(self) -> str:
        model = self._models[0]
        predictor, dataset = model.predictor, model.dataset
        rows = "weighted rows" if dataset.weights.min() < dataset.weights.max() else "rows"
        groups = [v for v in dataset.schema.variables.values() if len(v.columns) > 1]
        shown = [f"{group.name}: {listing(group.columns, 8)}" for group in groups[:8]]
        shown += [f"and {len(groups) - 8:,} more"] * (len(groups) > 8)
        lines = {
            "model": predictor.adapter.label + f", in {len(model.folds)} folds" * bool(model.folds),
            "adapter": predictor.adapter.name,
            "data": f"{len(dataset):,} {rows}, {len(self.variables)} variables",
            "variables": listing(self.variables, 8),
            "variable groups": f"\n{'':19}".join(shown) or "none found" * dataset.has_auto_groups,
            "output": f"{predictor.quantity} of {listing(self.outputs)}",
            "scale": predictor.scale,
            "mean prediction": model.mean_prediction,
        }
        body = (f"  {name:<16} {text}" for name, text in lines.items() if text)
        return "\n".join([f"Explainer {self.label!r}", *body])
