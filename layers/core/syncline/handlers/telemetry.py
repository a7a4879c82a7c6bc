"""Log lines and metrics for CloudWatch, written by Powertools."""

from collections.abc import Mapping
from typing import Any

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.logging.formatter import RESERVED_LOG_ATTRS, LambdaPowertoolsFormatter
from aws_lambda_powertools.logging.utils import copy_config_to_registered_loggers
from aws_lambda_powertools.metrics import MetricUnit

from syncline.base.logs import LOGGER

# A hook may give a field any name. `_aws` would turn its line into a metric.
_RESERVED = {*RESERVED_LOG_ATTRS, "message", "service", "request_id", "_aws"}


class _Formatter(LambdaPowertoolsFormatter):
    """Puts the fields of a `Log` line at the top level, where Logs Insights finds them."""

    def serialize(self, log: Any) -> str:
        for key, value in log.pop("fields", {}).items():
            log[f"field_{key}" if key in _RESERVED else key] = value
        return super().serialize(log)


logger = Logger(service="syncline-stack", logger_formatter=_Formatter(location=None))
metrics = Metrics(namespace="syncline")


def start_logging(request_id: str | None) -> None:
    """Send the library's log lines to Powertools, marked with this invocation's id."""
    copy_config_to_registered_loggers(logger, include={LOGGER.name})
    logger.append_keys(request_id=request_id, name=None)


def publish(stack: str, counts: Mapping[str, int]) -> None:
    """Publish the counts that are not zero. A metric is billed for the hours that have data."""
    if nonzero := {name: count for name, count in counts.items() if count}:
        metrics.add_dimension("Stack", stack)
        for name, count in nonzero.items():
            metrics.add_metric(name, MetricUnit.Count, count)
        metrics.flush_metrics()
