"""The plot options as an editor sees them. A test holds them in step with `Style`."""

from collections.abc import Hashable, Mapping
from typing import Any, TypedDict


class PlotOptions(TypedDict, total=False):
    """The fields of `explainers.plots.Style`."""

    title: str | None
    names: Mapping[Any, str]
    digits: int
    max_vars: int | None
    kind: str | None
    curves: bool
    color_by: Hashable | None
    share_y: bool
    colors: Mapping[str, str]
    columns: int | None
    width: int | None
    template: Any
