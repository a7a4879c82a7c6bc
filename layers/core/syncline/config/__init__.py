"""Reads and validates a project's configuration files."""
