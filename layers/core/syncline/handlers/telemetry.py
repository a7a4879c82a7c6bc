"""The library's log lines and a few metrics, written as CloudWatch reads them.

Powertools is imported on first use, since a tick with nothing due writes nothing.
"""

import json
import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TextIO

from syncline.base.logs import LOGGER
from syncline.handlers.wiring import Deployment

if TYPE_CHECKING:
    from aws_lambda_powertools import Logger

NAMESPACE = "syncline"
_SERVICE = "syncline-stack"
# A hook may give a field any name. `_aws` would turn its line into a metric.
_OUR_KEYS = ("message", "service", "request_id", "_aws")

_output = logging.StreamHandler(sys.stdout)


@cache
def _powertools() -> "Logger":
    from aws_lambda_powertools import Logger

    logging.getLogger(_SERVICE).propagate = False
    return Logger(service=_SERVICE, logger_handler=_output, location=None)


class _ToPowertools(logging.Handler):
    def __init__(self, stream: TextIO, request_id: str | None) -> None:
        super().__init__()
        self._stream, self._request_id = stream, request_id

    def emit(self, record: logging.LogRecord) -> None:
        from aws_lambda_powertools.logging.formatter import RESERVED_LOG_ATTRS

        extra = {
            f"field_{key}" if key in RESERVED_LOG_ATTRS or key in _OUR_KEYS else key: value
            for key, value in getattr(record, "fields", {}).items()
        }
        _output.stream = self._stream
        write = getattr(_powertools(), record.levelname.lower())
        write(record.getMessage(), extra=extra | {"request_id": self._request_id})


@contextmanager
def logging_for(here: Deployment, request_id: str | None) -> Iterator[None]:
    """One invocation's lines. No key is kept in the logger, so none is left for the next."""
    before = LOGGER.handlers, LOGGER.propagate, LOGGER.level
    LOGGER.handlers = [_ToPowertools(here.output or sys.stdout, request_id)]
    LOGGER.propagate = False
    LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        LOGGER.handlers, LOGGER.propagate, level = before
        LOGGER.setLevel(level)


def publish(here: Deployment, counts: Mapping[str, int]) -> None:
    """Zeros are left out: a metric is billed only for the hours in which it has data."""
    from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

    metrics = EphemeralMetrics(namespace=NAMESPACE)
    metrics.add_dimension("Stack", here.variables.get("SYNCLINE_STACK", "syncline"))
    for name, count in counts.items():
        if count:
            metrics.add_metric(name, MetricUnit.Count, count)
    if metrics.metric_set:
        line = json.dumps(metrics.serialize_metric_set(), separators=(",", ":"))
        print(line, file=here.output, flush=True)
