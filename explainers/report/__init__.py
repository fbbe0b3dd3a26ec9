"""Several results on one offline page."""

from explainers.report.pages import write_full_report, write_report

__all__ = ["write_full_report", "write_report"]
