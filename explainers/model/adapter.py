"""What the package needs to know about a model, and what it tells an adapter in return."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.containers import Container
from explainers.data.names import listing, misspelling
from explainers.model.forms import Encoding, LinearTerms, TreeEnsemble, UnreadableModel
from explainers.model.links import Link
from explainers.model.outputs import Outputs
from explainers.model.target_transform import TargetTransform

#: A frame and its rows' offsets (or None) to predictions, of shape (n_rows, n_draws, n_outputs),
#: or with ``True`` as the third argument to margins, of shape (n_rows, n_draws, n_margins).
ParameterDraws: TypeAlias = Callable[[pd.DataFrame, Floats | None, bool], Floats]


@dataclass(frozen=True)
class Context:
    """What an adapter may know about the explainer that is being built.

    Attributes
    ----------
    data : DataFrame
        Some rows of the data, with every column under the user's own label.
    container : Container
        The kind of table that the data came in. An array's columns are ``x0``, ``x1``, ...
    target_columns, offset_columns : tuple
        Columns that the user named as ``y`` or ``weights``, and as ``exposure`` or ``offset``.
    n_offsets : int
        How many of ``exposure`` and ``offset`` the explainer will add to the margin.
    predict_function : callable, optional
        The user's own ``(model, data) -> predictions``.
    categorical : tuple
        Columns that the user declared to hold labels.
    all_rows : DataFrame, optional
        The whole of the data, with the columns of ``data``. An adapter must not keep it.
    exposure_column : Hashable, optional
        The one of ``offset_columns`` that was named as ``exposure``.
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

    def columns_by_position(self, count: int | None = None) -> list[Hashable]:
        """Return the inputs of a model that knows no names, and perhaps takes ``count`` columns."""
        with_offsets = [name for name in self.data if name not in self.target_columns]
        without = [name for name in with_offsets if name not in self.offset_columns]
        for columns in (without, with_offsets):
            if count is None or count == len(columns):
                return columns
        raise ValueError(
            f"The model was fitted on {count} columns, matched by position, but data has "
            f"{len(without)}: {listing(without)}. Pass just those it was fitted on, in that order."
        )

    def locate(self, columns: Sequence[Hashable]) -> list[Hashable]:
        """Find a model's ``columns`` in `data`: by name or, in an array, by place."""
        by_text = {str(label): label for label in self.data}
        missing = [column for column in columns if str(column) not in by_text]
        if missing and not self.container.has_names:
            return self.columns_by_position(len(columns))
        if missing:
            spare = sorted(set(by_text) - set(map(str, columns)))
            raise ValueError(
                f"The model takes the column {listing(missing)}, which data lacks."
                f"{misspelling(missing[0], spare)} data has {listing(self.data)}."
            )
        return [by_text[str(column)] for column in columns]

    def rows_for(self, columns: Sequence[Hashable]) -> pd.DataFrame:
        """Return `data` as a model that takes ``columns`` will get it."""
        return self.data[self.locate(columns)].set_axis(list(columns), axis=1)


class Adapter(ABC):
    """Presents one fitted model to the package.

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
        Those that the model takes as labels even if they hold numbers, such as postal codes.
    outputs : Outputs
        What `predict` returns.
    link : Link or None
        Set where the model has a `margin`.
    target_transform : TargetTransform or None
        Set where the model predicts a function of columns of the data, such as ``log(price)``.
    precision : type
        ``numpy.float32`` if the library computes in it.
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

    @classmethod
    @abstractmethod
    def accepts(cls, model: Any) -> bool:
        """Tell whether ``model`` is this adapter's, without importing its library."""

    @staticmethod
    def comes_from(model: Any, package: str) -> bool:
        """Tell whether the class of ``model``, or one of its bases, is defined in ``package``."""
        modules = (f"{base.__module__}." for base in type(model).__mro__)
        return any(module.startswith(f"{package}.") for module in modules)

    @abstractmethod
    def predict(self, frame: pd.DataFrame) -> Any:
        """Predict on the response scale, with shape (n_rows,) or (n_rows, n_outputs).

        ``frame`` is the adapter's to change. For two classes, one column means the second class.
        """

    def own_predictions(self, model: Any, rows: Any) -> Any:
        """Call the public method of the user's ``model`` on the user's own ``rows``, or give None.

        The explainer holds `predict` to this when it is built. So it must not use anything that
        `predict` uses to prepare rows. ``rows`` has `columns`, in the user's container.
        """
        return None

    def decide(self, frame: pd.DataFrame) -> Any:
        """Return the classes that the model itself predicts, or None if it takes the likeliest.

        For labels, return 0 or 1 with shape (n_rows, n_labels).
        """
        return None

    def margin(self, frame: pd.DataFrame) -> Any:
        """Predict on the link scale, leaving out any offset; needed where `link` is set."""
        raise NotImplementedError(f"The {self.name} adapter sets a link but has no margin().")

    def parameter_draws(self, count: int, rng: np.random.Generator) -> ParameterDraws | None:
        """Return ``count`` draws of the fitted model from its own uncertainty, if it knows it."""
        return None

    def encoding(self) -> Encoding:
        """Offer the step from raw to model columns, or raise `UnreadableModel`.

        What is read from it is kept between calls, so an adapter that offers an encoding must
        hold a model that a later refit by the user cannot change.
        """
        raise NotImplementedError

    def evaluate(self, encoded: Floats) -> Any:
        """Return the margin (or without a link, the prediction) for encoded rows."""
        raise UnreadableModel("the model cannot be called on encoded rows")

    def form(self) -> LinearTerms | TreeEnsemble:
        """Offer what `evaluate` computes as plain data, or raise `UnreadableModel`."""
        raise UnreadableModel("the model is neither linear nor a sum of trees")
