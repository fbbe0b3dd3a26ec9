"""Numbers, values and names as a reader should see them."""

import datetime
import html
import re
import textwrap
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from explainers.data.cells import is_missing
from explainers.data.names import plain

#: The significant digits of a number, unless the style sets them.
DIGITS = 3
_NAMED_OUTPUTS = 3
#: The characters in a line of a hover label that fits on a phone.
_HOVER_WIDTH = 44
#: Matches the many lines of hover labels that need neither escaping nor wrapping.
_IS_PLAIN = re.compile(rf"[\w =:.,+%()\xa0-]{{1,{_HOVER_WIDTH}}}(?<! )").fullmatch
_IS_COMBINATION = re.compile(r"[^=]+=[^=]*, [^=,]+=").match


def escape(text: object) -> str:
    """Keep plotly from reading a user's text as tags, MathJax or a template."""
    return html.escape(str(text), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def wrap(text: object, width: int) -> list[str]:
    """Break text into escaped lines of at most ``width`` characters."""
    if len(whole := str(text)) <= width and whole.replace("\N{NO-BREAK SPACE}", "").isprintable():
        return [escape(whole.rstrip(" "))]
    lines = [line for part in str(text).split("\n") for line in textwrap.wrap(part, max(width, 4))]
    return [escape(line) for line in lines] or [""]


def number(value: float, digits: int = DIGITS, signed: bool = False) -> str:
    """Round to significant digits, but keep every digit before the point."""
    if value != value:
        return ""
    sign = "+" if signed and value else ""
    if 10**digits - 0.5 <= abs(value) < 1e12:
        return f"{value:{sign},.0f}"
    return f"{value + 0.0:{sign}.{digits}g}"


def value_text(value: Any) -> str:
    """Show a value as it was given: 94107, 1987, False, 2024-01-31."""
    if type(value) is str:
        return value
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


def exact_text(value: Any) -> str:
    """Write a value so that typing it back gives the same one."""
    if not isinstance(value, float) or is_missing(value):
        return value_text(value)
    is_narrow = abs(value) < 1e38 and float(np.float32(value)) == value and not value.is_integer()
    return str(np.float32(value) if is_narrow else value).removesuffix(".0")


def value_in_words(value: Any) -> str:
    """Show a value among other words. A variable group's level, "a=1, b=2", gets brackets."""
    text = value_text(value)
    return f"({text})" if isinstance(value, str) and _IS_COMBINATION(text) else text


def conditions(
    step: Any, names: Mapping[str, str], write: Callable[[Any], str] = value_in_words
) -> list[str]:
    """Describe a step of a break-down: ``["class = 1st", "fare = 72"]``."""
    if step.variable != ":".join(step.members):
        return [f"{len(step.members)} other variable{'s' * (len(step.members) > 1)}"]
    values = step.value if len(step.members) > 1 else [step.value]
    return [
        f"{names.get(name, name)} = {write(value)}"
        for name, value in zip(step.members, values, strict=True)
    ]


def round_step(most: float) -> float:
    """Return the largest of ..., 0.5, 1, 2, 5, 10, ... up to ``most``; 1 if there is none."""
    if not 0 < most < np.inf:
        return 1.0
    lead, exponent = f"{most:.6e}".split("e")
    return float(f"{max(k for k in (1, 2, 5) if k <= float(lead))}e{exponent}")


def step_text(length: float, unit: str) -> str:
    """Name an increase of an input: ``"+500"``, ``"+20 days"``, ``"+1 level"``."""
    text = number(length, 3, signed=True)
    return text if unit == "unit" else f"{text} {unit}{'s' * int(length != 1)}"


def quantity_name(
    quantity: str,
    outputs: Iterable[Hashable],
    target: str | None,
    rename: Callable[[Hashable], str] = value_text,
) -> str:
    """Name what is explained: ``"probability of bad"``, ``"predicted price"``."""
    labels = list(dict.fromkeys(map(plain, outputs)))
    names = list(map(rename, labels))
    # A class called 1 or True says little without the name of its target.
    is_bare = isinstance(labels[0], int | float) and names[0] == value_text(labels[0])
    if is_bare and len(names) == 1 and quantity in ("probability", "log-odds"):
        return f"{quantity} {f'that {target} is' if target else 'of class'} {names[0]}"
    if target and quantity != "prediction" and is_bare:
        names[0] = f"{target} = {names[0]}"
    output = ", ".join(names) if len(names) <= _NAMED_OUTPUTS else f"{len(names)} outputs"
    if output in (quantity, "prediction"):
        return quantity if quantity in (output, "prediction") else f"{quantity} of prediction"
    return f"predicted {output}" if quantity == "prediction" else f"{quantity} of {output}"


class _Hover(str):
    """A hover label that keeps its numbers, so that a chart can round them to its ``digits``."""

    lines: tuple[object, ...]


def hover(*lines: object) -> str:
    """Join the lines of a hover label. A line is text, or a name and a number to be rounded."""
    label = _Hover(hover_text(lines))
    label.lines = lines
    return label


def rounded(labels: list[Any], digits: int) -> list[Any]:
    """Write the labels that `hover` made with the given significant digits, as plain text."""
    return [
        (str(label) if digits == DIGITS else hover_text(label.lines, digits))
        if isinstance(label, _Hover)
        else label
        for label in labels
    ]


def hover_text(lines: Iterable[object], digits: int = DIGITS) -> str:
    """Escape, wrap and join the lines of a hover label."""
    parts = []
    for line in lines:
        if isinstance(line, tuple):
            name, value = line
            if is_missing(value):
                continue
            is_count = isinstance(value, int | np.integer)
            line = f"{name}: {f'{value:,}' if is_count else number(float(value), digits)}"
        if line:
            parts += [text] if _IS_PLAIN(text := str(line)) else wrap(text, _HOVER_WIDTH)
    return "<br>".join(parts)
