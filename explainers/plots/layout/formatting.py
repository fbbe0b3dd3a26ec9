"""Numbers, values and names as a reader should see them."""

import datetime
import html
import textwrap
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from explainers.data.cells import is_missing
from explainers.data.names import plain

_NAMED_OUTPUTS = 3


def escape(text: object) -> str:
    """Keep plotly from reading a user's text as tags, MathJax or a template."""
    return html.escape(str(text), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def wrap(text: object, width: int) -> list[str]:
    """Break text into escaped lines of at most ``width`` characters."""
    lines = [line for part in str(text).split("\n") for line in textwrap.wrap(part, max(width, 4))]
    return [escape(line) for line in lines] or [""]


def number(value: float, digits: int = 3, signed: bool = False) -> str:
    """Round to significant digits, but keep every digit before the point."""
    if np.isnan(value):
        return ""
    sign = "+" if signed and value else ""
    if 10**digits - 0.5 <= abs(value) < 1e12:
        return f"{value:{sign},.0f}"
    return f"{value + 0.0:{sign}.{digits}g}"


def value_text(value: Any) -> str:
    """Show a value as it was given: 94107, 1987, False, 2024-01-31."""
    if isinstance(value, tuple):
        return f"({', '.join(map(value_text, value))})"
    if is_missing(value):
        return "missing"
    value = plain(value)
    if isinstance(value, float):
        if 1e5 <= abs(value) < 1e15:
            return f"{value:.2f}".rstrip("0").rstrip(".")
        return f"{value:.7g}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def conditions(step: Any, names: Mapping[str, str]) -> list[str]:
    """Describe a step of a break-down: ``["class = 1st", "fare = 72"]``."""
    if step.variable != ":".join(step.members):
        return [f"{len(step.members)} other variable{'s' * (len(step.members) > 1)}"]
    values = step.value if len(step.members) > 1 else [step.value]
    return [
        f"{names.get(name, name)} = {value_text(value)}"
        for name, value in zip(step.members, values, strict=True)
    ]


def quantity_name(quantity: str, outputs: Iterable[Hashable], target: str | None) -> str:
    """Name what is explained: ``"probability of bad"``, ``"predicted price"``."""
    labels = list(dict.fromkeys(map(plain, outputs)))
    names = list(map(str, labels))
    # A class called 1 or True says little without the name of its target.
    if target and quantity != "prediction" and isinstance(labels[0], int | float):
        names[0] = f"{target} = {names[0]}"
    output = ", ".join(names) if len(names) <= _NAMED_OUTPUTS else f"{len(names)} outputs"
    if output in (quantity, "prediction"):
        return quantity if quantity in (output, "prediction") else f"{quantity} of prediction"
    return f"predicted {output}" if quantity == "prediction" else f"{quantity} of {output}"


def hover(*lines: object) -> str:
    """Join the lines of a hover label; floats are shown to ten digits."""
    shown = (
        f"{line[0]}: {line[1]:.10g}" if isinstance(line, tuple) else line
        for line in lines
        if line and not (isinstance(line, tuple) and is_missing(line[1]))
    )
    return "<br>".join(
        part
        for line in shown
        for part in (wrap(line, 44) if len(str(line)) > 44 else [escape(line)])
    )
