"""Reads the template and layers that a stack was deployed with, and replaces the layers."""

import hashlib
import io
import zipfile
from typing import NamedTuple

import yaml
from botocore.exceptions import WaiterError

from syncline.base import exactjson
from syncline.base.errors import SynclineError, UsageError
from syncline.base.folders import Files
from syncline_tools.cli.stack import DEPLOY, Stack


class Layer(NamedTuple):
    resource: str
    source: str  # its folder in the project
    prefix: str  # its folder in the layer


CORE = Layer("CoreLayer", "layers/core/syncline/", "python/syncline/")
CONFIG = Layer("ConfigLayer", "layers/config/", "python/syncline_config/")
HOOKS = Layer("HooksLayer", "hooks/", "python/syncline_hooks/")


class StackTemplate:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._cloudformation, self._s3 = stack.client("cloudformation"), stack.client("s3")
        reply = self._cloudformation.get_template(StackName=stack.name, TemplateStage="Original")
        body = reply["TemplateBody"]  # botocore decodes a template that is JSON
        self.text: str = body if isinstance(body, str) else exactjson.dumps(body).decode()
        resources = yaml.load(self.text, yaml.CBaseLoader)["Resources"]
        self._paths: dict[Layer, str] = {}  # the bucket and key of each layer's zip
        for layer in (CORE, CONFIG, HOOKS):
            uri = exactjson.get_path(resources, f"{layer.resource}.Properties.ContentUri")
            if not (isinstance(uri, str) and uri.startswith("s3://") and uri in self.text):
                raise UsageError(
                    f"The template of {stack.name} has no S3 address for {layer.resource}, so "
                    "`ship` cannot edit it. This happens when a stack is updated with its "
                    f"processed template, as the AWS console can do. Nothing was shipped. "
                    f"Run {DEPLOY} once; after that, `ship` works again."
                )
            self._paths[layer] = uri.removeprefix("s3://")

    def download(self, layer: Layer) -> Files:
        bucket, _, key = self._paths[layer].partition("/")
        content = self._s3.get_object(Bucket=bucket, Key=key)["Body"].read()
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {name: archive.read(name) for name in archive.namelist() if name[-1] != "/"}

    def with_layers(self, layers: dict[Layer, Files]) -> str:
        """Upload the layers, and return the template that names them."""
        text = self.text
        for layer, files in layers.items():
            text = text.replace(f"s3://{self._paths[layer]}", f"s3://{self._upload(_zip(files))}")
        return text

    def deploy(self, text: str) -> None:
        """Update the stack with this template and its current parameters, and wait."""
        name, parameters = self._stack.name, self._stack.parameters
        self._cloudformation.update_stack(
            StackName=name,
            TemplateURL=f"{self._s3.meta.endpoint_url}/{self._upload(text.encode())}",
            Parameters=[{"ParameterKey": key, "UsePreviousValue": True} for key in parameters],
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        )
        waiter = self._cloudformation.get_waiter("stack_update_complete")
        try:
            waiter.wait(StackName=name, WaiterConfig={"Delay": 5, "MaxAttempts": 720})
        except WaiterError:
            raise SynclineError(
                "The update did not complete. CloudFormation rolls back an update that fails. For "
                f"the cause, run `aws cloudformation describe-stack-events --stack-name {name}`."
            ) from None

    def _upload(self, content: bytes) -> str:
        """Store it in the folder that SAM uploads to. Returns the bucket and key as one path."""
        path = f"{self._paths[CORE].rpartition('/')[0]}/{hashlib.sha256(content).hexdigest()}"
        bucket, _, key = path.partition("/")
        self._s3.put_object(Bucket=bucket, Key=key, Body=content, ServerSideEncryption="AES256")
        return path


def _zip(files: Files) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100755 << 16  # Lambda reads it as another user.
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()
