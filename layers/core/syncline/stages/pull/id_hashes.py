"""Ids as 8-byte hashes, so that a read can remember a million of them in a checkpoint."""

import base64
import hashlib
from array import array
from collections.abc import Iterable


def id_hash(key: str) -> int:
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), signed=True)


def pack(numbers: Iterable[int]) -> str:
    return base64.b64encode(array("q", numbers).tobytes()).decode()


def unpack(packed: str) -> "array[int]":
    return array("q", base64.b64decode(packed))
