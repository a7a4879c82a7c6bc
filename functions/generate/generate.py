"""The generate function. It takes the schedule's tick, or {"strategy": …} to run that one now."""

from syncline.handlers.stage import stage_handler

handler = stage_handler("generate")
