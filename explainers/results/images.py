"""A figure as a PNG, SVG or PDF file."""

from os import PathLike
from pathlib import Path
from typing import Any

from explainers.data.files import require_writable, write_file

_FORMATS = ("png", "svg", "pdf")
_WIDTH = 900


def write_image(path: str | PathLike[str], figure: Any) -> Path:
    """Render a plotly figure with kaleido, in the format that the path's suffix names."""
    target = require_writable(path)
    image_format = target.suffix[1:].lower()
    if image_format not in _FORMATS:
        raise ValueError(f"{target.name!r} must end in .png, .svg or .pdf.")
    try:
        import kaleido
    except ImportError as error:
        raise ImportError('to_image needs kaleido: pip install "explainers[images]".') from error

    size = {"width": figure.layout.width or _WIDTH, "height": figure.layout.height}
    options = {"format": image_format, "scale": 2 if image_format == "png" else 1, **size}
    # By default kaleido fetches MathJax from the network, which no chart here uses.
    return write_file(target, kaleido.calc_fig_sync(figure, opts=options, kopts={"mathjax": False}))
