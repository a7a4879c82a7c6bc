"""Translates a Qeasy strategy's metadata into a strategy file."""

from syncline_tools.qeasy.importing import import_strategy
from syncline_tools.qeasy.report import Finding, ImportReport

__all__ = ["Finding", "ImportReport", "import_strategy"]
