"""Docstrings that list every option, though each option is described only once."""

import inspect
import re
from collections.abc import Mapping

from pydantic import BaseModel

_PARAMETERS = re.compile(r"^Parameters\n-+\n(.*?)(?=\n\n\S[^\n]*\n-{3,}\n|\Z)", re.M | re.S)
_ENTRY = re.compile(r"^(\w+) : (.*)((?:\n    .*)*)", re.M)
_LATER_SECTION = re.compile(r"\n\n(?:Returns|Attributes|Examples)\n-+\n|\Z")


def option_entries(options: type[BaseModel]) -> dict[str, str]:
    """Return each field's numpydoc entry with its default, the class's own fields first."""
    entries: dict[str, str] = {}
    for base in options.__mro__:
        section = _PARAMETERS.search(inspect.cleandoc(vars(base).get("__doc__") or ""))
        for name, kind, text in _ENTRY.findall(section[1] if section else ""):
            if name in entries or name not in options.model_fields:
                continue
            field, kind = options.model_fields[name], kind.partition(", default ")[0]
            default = None if field.is_required() else field.get_default(call_default_factory=True)
            shown = "" if repr(default) in ("None", "()", "{}") else f", default {default!r}"
            entries[name] = f"{name} : {kind}{shown}{text}"
    return entries | {name: name for name in options.model_fields if name not in entries}


def with_entries(docstring: str | None, heading: str, entries: Mapping[str, str]) -> str:
    """Add a numpydoc section before "Returns" or "Examples". "Parameters" replaces the old."""
    text = inspect.cleandoc(docstring or "")
    if heading == "Parameters":
        text = re.sub(r"\n{3,}", "\n\n", _PARAMETERS.sub("", text)).rstrip()
    later = _LATER_SECTION.search(text)
    assert later is not None
    section = "\n".join(["\n", heading, "-" * len(heading), *entries.values()])
    return text[: later.start()] + section + text[later.start() :]
