"""The layers and the template that a stack was deployed with, and putting others in their place."""

import hashlib
import io
import os
import zipfile
from dataclasses import dataclass
from typing import Any, TypeAlias

import botocore.session
import yaml
from botocore.exceptions import WaiterError

from syncline.base import exactjson
from syncline.base.errors import SynclineError

Files: TypeAlias = dict[str, bytes]


@dataclass(frozen=True)
class Layer:
    resource: str
    source: str  # its folder in the project
    prefix: str  # its folder in the layer


CORE = Layer("CoreLayer", "layers/core/syncline", "python/syncline/")


class Deployed:
    def __init__(self, name: str) -> None:
        session, region = botocore.session.get_session(), os.environ.get("AWS_REGION") or None
        self._name = name
        self._cloudformation: Any = session.create_client("cloudformation", region)
        self._s3: Any = session.create_client("s3", region)
        (described,) = self._cloudformation.describe_stacks(StackName=name)["Stacks"]
        self._parameters = {p["ParameterKey"]: p["ParameterValue"] for p in described["Parameters"]}
        self.environment: str | None = self._parameters["Environment"] or None
        reply = self._cloudformation.get_template(StackName=name, TemplateStage="Original")
        body = reply["TemplateBody"]  # botocore decodes one that is JSON
        self.template: str = body if isinstance(body, str) else exactjson.dumps(body).decode()
        self._resources = yaml.load(self.template, yaml.CBaseLoader)["Resources"]

    def download(self, layer: Layer) -> Files:
        bucket, key = self._place(layer)
        content = self._s3.get_object(Bucket=bucket, Key=key)["Body"].read()
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {name: archive.read(name) for name in archive.namelist() if name[-1] != "/"}

    def template_with(self, layers: dict[Layer, Files]) -> str:
        template = self.template
        for layer, files in layers.items():
            old, new = "/".join(self._place(layer)), self._upload(_zipped(files))
            template = template.replace(f"s3://{old}", f"s3://{new}")
        return template

    def update(self, template: str) -> None:
        self._cloudformation.update_stack(
            StackName=self._name,
            TemplateURL=f"{self._s3.meta.endpoint_url}/{self._upload(template.encode())}",
            Parameters=[
                {"ParameterKey": key, "UsePreviousValue": True} for key in self._parameters
            ],
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        )
        waiter = self._cloudformation.get_waiter("stack_update_complete")
        try:
            waiter.wait(StackName=self._name, WaiterConfig={"Delay": 5, "MaxAttempts": 720})
        except WaiterError:
            raise SynclineError(
                "The update did not complete; CloudFormation rolls back one that fails. For the "
                f"cause, run `aws cloudformation describe-stack-events --stack-name {self._name}`."
            ) from None

    def _place(self, layer: Layer) -> tuple[str, str]:
        uri: str = self._resources[layer.resource]["Properties"]["ContentUri"]
        bucket, _, key = uri.removeprefix("s3://").partition("/")
        return bucket, key

    def _upload(self, content: bytes) -> str:
        """Beside what SAM uploaded. Gives the bucket and the key, as one path."""
        bucket, beside = self._place(CORE)
        folder, slash, _ = beside.rpartition("/")
        key = folder + slash + hashlib.sha256(content).hexdigest()
        self._s3.put_object(Bucket=bucket, Key=key, Body=content, ServerSideEncryption="AES256")
        return f"{bucket}/{key}"


def _zipped(files: Files) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100755 << 16  # Lambda reads it as another user.
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()
