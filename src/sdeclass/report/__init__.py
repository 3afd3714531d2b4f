"""One self-contained page on whether, how well and by what the classes can be told apart."""

from sdeclass.report.page import write_report

__all__ = ["write_report"]
