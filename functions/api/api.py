"""The read API's function. It takes an HTTP API's request."""

from syncline.handlers import api
from syncline.handlers.invocation import entry_point

handler = entry_point(api.handler)
