"""The alarms function. It takes CloudWatch's event for an alarm that has changed its state."""

from syncline.handlers.alarms import handler

__all__ = ["handler"]
