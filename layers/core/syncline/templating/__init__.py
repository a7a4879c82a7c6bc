"""Sandboxed Jinja over JSON trees. A missing field is an error, and numbers keep every digit."""

from syncline.templating.renderer import Renderer
from syncline.templating.values import OMIT, as_text

__all__ = ["OMIT", "Renderer", "as_text"]
