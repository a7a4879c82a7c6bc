import re

import pytest

from syncline_tools.stack.template import Template
from syncline_tools.starter import template_path

TEMPLATE = Template(template_path(), "syncline", {})


def resources(*kinds):
    return [resource for resource in TEMPLATE.resources.values() if resource["Type"] in kinds]


@pytest.mark.parametrize(
    ("value", "allowed"),
    [
        ("*", True),
        ("customers,orders-2.b,crm_*", True),
        ("客户", False),
        ("customers,订单", False),
        ("customers，orders", False),
        ("customers, orders", False),
        ("a/b", False),
        ("a,b,c,d,e,f", False),
    ],
)
def test_consumer_strategies_takes_only_what_a_policy_can_hold(value, allowed):
    pattern = TEMPLATE.data["Parameters"]["ConsumerStrategies"]["AllowedPattern"]
    assert bool(re.fullmatch(pattern, value)) is allowed


def test_storage_outlives_the_stack_but_not_a_failed_creation():
    stores = resources("AWS::DynamoDB::Table", "AWS::S3::Bucket", "AWS::SecretsManager::Secret")
    policies = {(store["DeletionPolicy"], store["UpdateReplacePolicy"]) for store in stores}
    assert policies == {("RetainExceptOnCreate", "Retain")}


def test_throttles_and_the_read_apis_errors_have_alarms():
    alarms = [TEMPLATE.resolve(one["Properties"]) for one in resources("AWS::CloudWatch::Alarm")]
    watched = {
        (alarm["Namespace"], alarm["MetricName"], *alarm["Dimensions"][0].values())
        for alarm in alarms
        if "MetricName" in alarm
    }
    assert ("AWS/Lambda", "Throttles", "FunctionName", "syncline-pull") in watched
    assert ("AWS/ApiGateway", "5xx", "ApiId", TEMPLATE.value_of("ReadApi")) in watched
