"""The `Adapter` base class, which wraps a model, and the `Context` that it is built with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.containers import Container
from explainers.data.names import listing, misspelling
from explainers.model.composition import Part
from explainers.model.forms import Encoding, LinearTerms, TreeEnsemble, UnreadableModel
from explainers.model.links import Link
from explainers.model.outputs import Outputs
from explainers.model.target_transform import TargetTransform

#: Called as ``draws(frame, offsets or None, on_link)``. Returns predictions of shape
#: (n_rows, n_draws, n_outputs), or if ``on_link``, margins of shape (n_rows, n_draws, n_margins).
ParameterDraws: TypeAlias = Callable[[pd.DataFrame, Floats | None, bool], Floats]

NO_COLUMNS = "The model takes no columns of data, so there is nothing to explain."


@dataclass(frozen=True)
class Context:
    """What an adapter may know about the explainer that is being built.

    Attributes
    ----------
    data : DataFrame
        A sample of the background data, with every column under the user's name for it.
    container : Container
        The kind of table that the data came in. An array's columns are ``x0``, ``x1``, ...
    target_columns, offset_columns : tuple
        Columns that the user named as ``y`` or ``weights``, and as ``exposure`` or ``offset``.
    n_offsets : int
        How many of ``exposure`` and ``offset`` the explainer will add to the margin.
    predict_function : callable, optional
        The user's own ``(model, data) -> predictions``.
    categorical : tuple
        Columns that the user declared categorical.
    all_rows : DataFrame, optional
        The whole of the data, with the columns of ``data``. An adapter must not keep it.
    exposure_column : Hashable, optional
        The one of ``offset_columns`` that was named as ``exposure``.
    random_effects : bool
        False asks for a mixed model's fixed effects alone. An adapter that gives those sets
        `Adapter.is_population_level`; with any other, the explainer refuses the request.
    """

    data: pd.DataFrame
    container: Container
    target_columns: tuple[Hashable, ...] = ()
    offset_columns: tuple[Hashable, ...] = ()
    n_offsets: int = 0
    predict_function: Callable[[Any, Any], Any] | None = None
    categorical: tuple[Hashable, ...] = ()
    all_rows: pd.DataFrame | None = None
    exposure_column: Hashable | None = None
    random_effects: bool = True

    def columns_by_position(self, count: int | None = None) -> list[Hashable]:
        """Return the inputs of a model fitted without names, on ``count`` columns if known."""
        with_offsets = [name for name in self.data if name not in self.target_columns]
        inputs = [name for name in with_offsets if name not in self.offset_columns]
        for columns in (inputs, with_offsets):
            if count is None or count == len(columns):
                return columns
        raise ValueError(
            f"The model was fitted on {count} columns, matched by position, but data has "
            f"{len(inputs)}: {listing(inputs)}. Pass just those it was fitted on, in that order."
        )

    def locate(self, columns: Sequence[Hashable]) -> list[Hashable]:
        """Find a model's ``columns`` in `data`: by name or, in an array, by position."""
        by_text = {str(label): label for label in self.data}
        missing = [column for column in columns if str(column) not in by_text]
        if missing and not self.container.has_names:
            return self.columns_by_position(len(columns))
        if missing:
            unused = sorted(set(by_text) - set(map(str, columns)))
            raise ValueError(
                f"The model takes the column {listing(missing)}, which data lacks."
                f"{misspelling(missing[0], unused)} data has {listing(self.data)}."
            )
        return [by_text[str(column)] for column in columns]

    def rows_for(self, columns: Sequence[Hashable]) -> pd.DataFrame:
        """Return `data` as a model that takes ``columns`` will get it."""
        if self.data.columns.tolist() == list(columns):
            return self.data.copy()
        return self.data[self.locate(columns)].set_axis(list(columns), axis=1)


class Adapter(ABC):
    """Gives one fitted model the interface that the rest of the package uses.

    A subclass gives a `name` and implements `accepts` and `predict`. Its constructor sets the
    attributes below where the defaults do not fit, and raises a ValueError for a model that is
    not fitted. The other methods are optional.

    Parameters
    ----------
    model : object
    context : Context, optional

    Attributes
    ----------
    name : str
        What ``Explainer(adapter=...)`` calls this adapter.
    priority : int
        Of the adapters that accept a model, the highest is used. Built-in ones are below zero.
    label : str
        The default name of the model in tables and plots.
    columns : sequence
        The columns that the model takes, in its order. Every frame passed in has exactly these.
        If the data is an array of that many columns, they take these names. By default, all.
    level_columns : sequence
        Columns that the model treats as categorical even if numeric, such as postal codes.
    outputs : Outputs
        What `predict` returns.
    link : Link or None
        Set if the model has a `margin`: a raw score on the link scale, such as log-odds.
    target_transform : TargetTransform or None
        Set where the model predicts a function of columns of the data, such as ``log(price)``.
    precision : type
        ``numpy.float32`` if the library computes in it.
    is_population_level : bool
        Whether the model has random effects, and its predictions and draws leave them out.
    weights_are_counts : bool or None
        Whether the fit's weights were frequencies or, if False, precisions. None if not recorded.
    degrees_of_freedom : float
        Of the t distribution for intervals from `parameter_draws`. Infinite for the normal one.
    """

    name: ClassVar[str]
    priority: ClassVar[int] = 0

    def __init__(self, model: Any, context: Context | None = None) -> None:
        self.model = model
        self.label: str = type(model).__name__
        self.columns: Sequence[Hashable] = ()
        self.level_columns: Sequence[Hashable] = ()
        self.outputs = Outputs()
        self.link: Link | None = None
        self.target_transform: TargetTransform | None = None
        self.precision: type[np.floating[Any]] = np.float64
        self.is_population_level = False
        self.weights_are_counts: bool | None = None
        self.degrees_of_freedom = np.inf

    @classmethod
    @abstractmethod
    def accepts(cls, model: Any) -> bool:
        """Tell whether ``model`` is this adapter's, without importing its library."""

    @staticmethod
    def comes_from(model: Any, package: str) -> bool:
        """Tell whether the class of ``model``, or one of its bases, is defined in ``package``."""
        modules = (f"{base.__module__}." for base in type(model).__mro__)
        return any(module.startswith(f"{package}.") for module in modules)

    def require_columns(self) -> None:
        """Refuse a model that was found to take no `columns`, which would be read as all."""
        if not self.columns:
            raise ValueError(NO_COLUMNS)

    @abstractmethod
    def predict(self, frame: pd.DataFrame) -> Any:
        """Predict on the response scale, with shape (n_rows,) or (n_rows, n_outputs).

        The adapter may modify ``frame``. For two classes, a single column is the second class.
        """

    def own_predictions(self, model: Any, rows: Any) -> Any:
        """Call the public method of the user's ``model`` on the user's own ``rows``, or give None.

        A new explainer checks `predict` against this, so it must share no code with `predict`
        for preparing rows. ``rows`` has `columns`, in the user's container.
        """
        return None

    def decide(self, frame: pd.DataFrame) -> Any:
        """Return the classes that the model itself predicts, or None for the most probable.

        For a multilabel model, return 0 or 1 with shape (n_rows, n_labels).
        """
        return None

    def margin(self, frame: pd.DataFrame) -> Any:
        """Predict on the link scale, leaving out any offset; needed where `link` is set."""
        raise NotImplementedError(f"The {self.name} adapter sets a link but has no margin().")

    def parameter_draws(self, count: int, rng: np.random.Generator) -> ParameterDraws | None:
        """Return a function that predicts with ``count`` draws of the parameters, or None."""
        return None

    def paired_draws(
        self, others: Sequence["Adapter"], count: int, rng: np.random.Generator
    ) -> tuple[int, dict[int, ParameterDraws]]:
        """Draw jointly with those of ``others`` that were fitted to the same rows, if any were.

        Return the number of draws, which is at least ``count``, and the `parameter_draws` of the
        paired fits by their position in ``[self, *others]``.
        """
        return count, {}

    def encoding(self) -> Encoding | None:
        """Return the transform from raw columns to model columns; by default there is none.

        Raise `UnreadableModel` with the reason if a model of this kind usually has one.
        Its results are cached between calls, so an adapter with an encoding must hold a copy of
        the model that a later refit by the user cannot change.
        """
        return None

    def evaluate(self, encoded: Floats) -> Any:
        """Return the margin (or without a link, the prediction) for encoded rows."""
        raise UnreadableModel("the model cannot be called on encoded rows")

    def form(self) -> LinearTerms | TreeEnsemble:
        """Return the linear terms or trees behind `evaluate`, or raise `UnreadableModel`."""
        raise UnreadableModel("the model is neither linear nor a sum of trees")

    def composition(self) -> Part | None:
        """Return the model as a function of other models, or None if it is not made of any.

        Raise `UnreadableModel` with the reason if a model of this kind usually is.
        """
        return None
