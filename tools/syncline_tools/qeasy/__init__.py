"""Translates a Qeasy strategy's metadata into a strategy file."""

from syncline_tools.qeasy.importing import import_strategy
from syncline_tools.qeasy.report import Finding, Report

__all__ = ["Finding", "Report", "import_strategy"]
