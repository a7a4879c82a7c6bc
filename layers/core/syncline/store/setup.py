"""Creates the template's tables and its bucket at a local endpoint."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from syncline.store.aws import Aws, Names, plain_errors

_SHAPE = ("AttributeDefinitions", "KeySchema", "LocalSecondaryIndexes", "BillingMode")


def create_storage(template: Path, names: Names, aws: Aws) -> dict[str, bool]:
    """Create what is missing. Returns the name of each table and bucket, and whether it is new."""
    resources = _resources(template.read_bytes())
    tables = {names.mirror: "MirrorTable", names.state: "StateTable", names.jobs: "JobsTable"}
    with plain_errors("The AWS endpoint"):
        made = {
            name: _create_table(aws.dynamodb.client, name, resources[resource]["Properties"])
            for name, resource in tables.items()
        }
        return made | {names.bucket: _create_bucket(aws.s3, names.bucket)}


@lru_cache(maxsize=1)
def _resources(template: bytes) -> Any:
    # The base loader ignores CloudFormation's tags, and no table's shape needs one.
    return yaml.load(template, yaml.CBaseLoader)["Resources"]


def _create_table(client: Any, name: str, properties: dict[str, Any]) -> bool:
    try:
        client.create_table(TableName=name, **{k: v for k, v in properties.items() if k in _SHAPE})
    except client.exceptions.ResourceInUseException:
        return False
    client.get_waiter("table_exists").wait(TableName=name)
    return True


def _create_bucket(client: Any, name: str) -> bool:
    if any(bucket["Name"] == name for bucket in client.list_buckets()["Buckets"]):
        return False
    region = client.meta.region_name
    location = {"CreateBucketConfiguration": {"LocationConstraint": region}}
    client.create_bucket(Bucket=name, **({} if region == "us-east-1" else location))
    return True
