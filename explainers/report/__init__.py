"""Several results on one offline page."""

from explainers.report.full import write_full_report
from explainers.report.memo import write_report
from explainers.report.scope import Request

__all__ = ["Request", "write_full_report", "write_report"]
