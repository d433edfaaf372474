"""A fit as one HTML file that needs no network."""

from bellmix.report.page import write_report

__all__ = ["write_report"]
