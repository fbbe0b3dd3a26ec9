"""The live view of one prediction. Only `notebook` needs the extra ``widgets``."""

from explainers.widget.session import Session

__all__ = ["Session"]
