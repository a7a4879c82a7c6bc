"""The Lambda handlers, which translate between events and the library."""
