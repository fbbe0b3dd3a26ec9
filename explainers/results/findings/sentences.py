"""What the findings share: lists, intervals, and who a sentence is about."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from explainers.plots import Style
from explainers.plots.charts import marks
from explainers.plots.layout.formatting import value_in_words, value_text
from explainers.stats.uncertainty import alpha_per_look, half_width

#: The most models, outputs and groups that get sentences of their own.
MAX_CASES = 6
#: How many inputs or differences are spelt out.
FEW = 3


def in_words(items: Iterable[str], most: int = 6, joint: str = "and") -> str:
    """Join items as a sentence does: "a, b and c", or with semicolons if they hold commas."""
    texts = list(items)
    texts = [*texts[:most], f"{len(texts) - most} more"] if len(texts) > most + 1 else texts
    if len(texts) < 3:
        return f" {joint} ".join(texts)
    if any(", " in text for text in texts):
        return f"{'; '.join(texts[:-1])}; {joint} {texts[-1]}"
    return f"{', '.join(texts[:-1])} {joint} {texts[-1]}"


def interval(lower: float, upper: float, level: float, style: Style) -> str:
    """Return " (95% interval 1.2 to 3.4)", or nothing if there is none."""
    ends = style.number(lower), style.number(upper)
    if np.isnan(lower + upper) or ends[0] == ends[1]:
        return ""
    span = f"{ends[0]} to {ends[1]}" if np.isfinite(upper) else f"from {ends[0]} up"
    return f" ({100 * level:g}% interval {span})"


def rounded_value(value: Any, style: Style) -> str:
    """Show a value as it is, but round a grid point or a bin's centre that has many decimals."""
    if isinstance(value, tuple):
        return f"({', '.join(rounded_value(part, style) for part in value)})"
    is_long = isinstance(value, float) and value % 1 > 0 and len(value_text(value)) > 6
    return style.number(value) if is_long else value_in_words(value)


def threshold(level: float, n_looks: int) -> float:
    """Return how many standard errors are beyond chance after several looks (Bonferroni)."""
    return half_width(1 - alpha_per_look(level, n_looks))


def model_name(label: str) -> str:
    """Name a model within a sentence. One without a name has the label "model"."""
    return "the model" if label == "model" else label


def setting(key: dict[str, Any], style: Style, protected: str | None = None) -> str:
    """Say which model and rows a sentence is about: " in forest, where sex is male"."""
    parts = [f"in {key['label']}"] if "label" in key else []
    parts += [f"for observation {value_text(key['observation'])}"] if "observation" in key else []
    for name, column in (("stratum", None), ("group", protected)):
        parts += [f"in the group {style.group_name(key[name], column)}"] if name in key else []
    return ", ".join(parts)


def cases(
    table: pd.DataFrame, style: Style, columns: Sequence[str] = ("label", "group", "output")
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the first few cases of a table, each with the start of a sentence about it."""
    for key, rows in marks.split_by(table, marks.varying(table, columns))[:MAX_CASES]:
        yield setting(key, style), rows


def sentence(where: str, text: str) -> str:
    """Put a `setting` before a sentence, which must not start with a user's name for something."""
    whole = f"{where}, {text}" if where else text
    return whole[0].upper() + whole[1:]


def the_rest(
    table: pd.DataFrame, columns: Sequence[str] = ("label", "group", "output")
) -> list[str]:
    """Say how many cases `cases` left out, if any."""
    count = len(marks.split_by(table, marks.varying(table, columns))) - MAX_CASES
    return [f"{count:,} more {'case is' if count == 1 else 'cases are'} in the table."] * (
        count > 0
    )
