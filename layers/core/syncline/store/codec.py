"""Stores a JSON value in an item: as text when small, compressed when large, or else in S3."""

import hashlib
import zlib
from typing import Any

from syncline.base import exactjson
from syncline.base.exactjson import Json
from syncline.store.aws import Aws, plain_errors
from syncline.store.models import Item

# With its keys, a plain body of this size still costs one write unit.
_PLAIN_BYTES = 800
_INLINE_BYTES = 300_000


class Codec:
    def __init__(self, aws: Aws, bucket: str, folder: str) -> None:
        self._aws, self._bucket, self._folder = aws, bucket, folder

    def body(self, value: Json) -> dict[str, Any]:
        """The attributes that hold `value`."""
        data = exactjson.serialize(value)
        if len(data) <= _PLAIN_BYTES:
            return {"text": data.decode()}
        packed = zlib.compress(data)
        if len(packed) <= _INLINE_BYTES:
            return {"packed": packed}
        # Named by content, so that no write can change what an item already points to.
        file = f"{self._folder}/{hashlib.sha256(data).hexdigest()}"
        with plain_errors(f"Bucket {self._bucket}"):
            self._aws.s3.put_object(Bucket=self._bucket, Key=file, Body=packed)
        return {"file": file}

    def value(self, item: Item) -> Json:
        if item.text is not None:
            return exactjson.loads(item.text)
        if item.packed is not None:
            return exactjson.loads(zlib.decompress(item.packed))
        with plain_errors(f"Bucket {self._bucket}"):
            packed = self._aws.s3.get_object(Bucket=self._bucket, Key=item.file)["Body"].read()
        return exactjson.loads(zlib.decompress(packed))
