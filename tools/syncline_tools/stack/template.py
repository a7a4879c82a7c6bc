"""template.yaml as CloudFormation would resolve it, for a stack that lives in this process."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from syncline.base.exactjson import Json, JsonObject
from syncline.store.aws import Names
from syncline_tools.aws import REGION

ACCOUNT = "123456789012"
# The names that `--local` uses, so that it sees the same data.
_STORAGE = {
    "MirrorTable": Names.mirror,
    "StateTable": Names.state,
    "JobsTable": Names.jobs,
    "Bucket": Names.bucket,
}
_ARNS = {
    "AWS::DynamoDB::Table": f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{{}}",
    "AWS::S3::Bucket": "arn:aws:s3:::{}",
    "AWS::Serverless::Function": f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:{{}}",
}


class _Loader(yaml.CSafeLoader):
    def intrinsic(self, name: str, node: Any) -> JsonObject:
        is_list = isinstance(node, yaml.SequenceNode)
        value = self.construct_sequence(node, deep=True) if is_list else node.value
        return {name if name == "Ref" else f"Fn::{name}": value}


_Loader.add_multi_constructor("!", _Loader.intrinsic)


def parse_template(text: str) -> JsonObject:
    template: JsonObject = yaml.load(text, _Loader)
    return template


class Template:
    def __init__(self, path: Path, stack: str, parameters: Mapping[str, str]) -> None:
        self.folder, self.stack = path.parent, stack
        self.data = parse_template(path.read_text("utf-8"))
        self.resources: JsonObject = self.data["Resources"]
        defaults = {name: spec["Default"] for name, spec in self.data["Parameters"].items()}
        self.parameters = defaults | dict(parameters)
        self._pseudo = {
            "AWS::StackName": stack,
            "AWS::Region": REGION,
            "AWS::AccountId": ACCOUNT,
            "AWS::Partition": "aws",
            "AWS::URLSuffix": "amazonaws.com",
        }

    @property
    def functions(self) -> dict[str, JsonObject]:
        """Each function's properties, with the global ones, by a short name such as `pull`."""
        shared = self.data["Globals"]["Function"]
        found = {}
        for name, resource in self.resources.items():
            if resource["Type"] == "AWS::Serverless::Function":
                own = resource["Properties"]
                variables = own.get("Environment", {}).get("Variables", {})
                merged = {"Variables": self.resolve(shared["Environment"]["Variables"] | variables)}
                found[name.removesuffix("Function").lower()] = shared | own | merged
        return found

    @property
    def outputs(self) -> dict[str, str]:
        return {name: self.resolve(spec["Value"]) for name, spec in self.data["Outputs"].items()}

    def resolve(self, value: Json) -> Json:
        match value:
            case {"Ref": name} | {"Fn::GetAtt": name}:
                return self.value_of(name)
            case {"Fn::Sub": str(text)}:
                return re.sub(r"\$\{(.+?)\}", lambda found: self.value_of(found[1]), text)
            case dict():
                return {key: self.resolve(inner) for key, inner in value.items()}
            case list():
                return [self.resolve(inner) for inner in value]
        return value

    def value_of(self, reference: str) -> str:
        """The value of a parameter, of a resource, or of a resource's `.Arn`."""
        name, _, attribute = reference.partition(".")
        if name not in self.resources:
            return str((self._pseudo | self.parameters)[name])
        resource = self.resources[name]
        given = resource.get("Properties", {}).get("FunctionName", f"{self.stack}-{name.lower()}")
        physical: str = _STORAGE.get(name) or self.resolve(given)
        return _ARNS.get(resource["Type"], "{}").format(physical) if attribute else physical
