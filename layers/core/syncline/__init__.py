"""Mirror records out of business systems, and deliver them to others exactly once."""

__version__ = "0.2.0"
