"""Options that are checked on arrival, and refused in a sentence."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Annotated, Any, TypeAlias, get_args

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from explainers.data.names import plain, suggestion, unknown


def as_tuple(given: Any) -> Any:
    """Accept one name for a list of one, and any list-like; inner lists become tuples."""
    items = given if pd.api.types.is_list_like(given) else [given]
    return tuple(tuple(item) if isinstance(item, list) else item for item in items)


Names: TypeAlias = Annotated[Sequence[Hashable], BeforeValidator(as_tuple)]
Values: TypeAlias = Annotated[Sequence[Any], BeforeValidator(as_tuple)]


class Options(BaseModel):
    """A frozen set of options."""

    # Validators are built on first use, which keeps importing the package quick.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __init__(self, **options: Any) -> None:
        fields = type(self).model_fields
        for name in options:
            if name not in fields:
                raise unknown("option", name, sorted(fields))
        try:
            super().__init__(**{name: plain(value) for name, value in options.items()})
        except ValidationError as error:
            raise ValueError(self._in_words(error.errors()[0], options)) from None

    def _in_words(self, problem: Mapping[str, Any], options: dict[str, Any]) -> str:
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        if not problem["loc"]:
            return str(reason)
        name = problem["loc"][0]
        if name not in options:
            return f"{type(self).__name__} needs the option {name!r}."
        choices = get_args(type(self).model_fields[name].annotation)
        hint = suggestion(options[name], [choice for choice in choices if isinstance(choice, str)])
        return f"{name}={options[name]!r} is not valid: {reason}.{hint}"
