"""The group robots of DingTalk, WeCom and Feishu: how a text is signed, posted and answered."""

import base64
import hmac
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from enum import Enum, auto
from urllib.parse import urlencode

from syncline.base import exactjson
from syncline.base.errors import LimitExceededError, SynclineError
from syncline.base.exactjson import JsonObject, as_key, get_path
from syncline.base.redaction import redact, register_signature
from syncline.config.alerts import RobotSpec
from syncline.connectors.connection_pool import ConnectionPool, NoReply, Response
from syncline.domain.alerts import Message

_TIMEOUT = 10
_HEADERS = {"Content-Type": "application/json; charset=utf-8", "User-Agent": "syncline"}
_MAYBE_PROCESSED = (500, 502, 504)


class Failure(Enum):
    REFUSED = auto()  # the message was not posted
    IN_DOUBT = auto()
    TOO_FAST = auto()
    CONTENT = auto()  # a filter refuses this text, and may take another


class RobotError(SynclineError):
    def __init__(self, message: str, failure: Failure) -> None:
        super().__init__(redact(message))
        self.failure = failure


def dingtalk_signature(secret: str, milliseconds: int) -> str:
    return _signature(key=secret, text=f"{milliseconds}\n{secret}")


def feishu_signature(secret: str, seconds: int) -> str:
    return _signature(key=f"{seconds}\n{secret}", text="")


def _signature(key: str, text: str) -> str:
    signature = base64.b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()
    register_signature(signature)  # It is good for an hour.
    return signature


def _wecom(robot: RobotSpec, message: Message, now: float) -> tuple[str, JsonObject]:
    return robot.url, {"msgtype": "text", "text": {"content": message.text}}


def _dingtalk(robot: RobotSpec, message: Message, now: float) -> tuple[str, JsonObject]:
    url, body = _wecom(robot, message, now)
    if robot.secret:
        at = int(now * 1000)
        query = urlencode({"timestamp": at, "sign": dingtalk_signature(robot.secret, at)})
        url += ("&" if "?" in url else "?") + query
    return url, body | {"msgUuid": message.id}


def _feishu(robot: RobotSpec, message: Message, now: float) -> tuple[str, JsonObject]:
    body: JsonObject = {"msg_type": "text", "content": {"text": message.text}}
    if robot.secret:
        body |= {"timestamp": str(int(now)), "sign": feishu_signature(robot.secret, int(now))}
    return robot.url, body


@dataclass(frozen=True)
class Vendor:
    request: Callable[[RobotSpec, Message, float], tuple[str, JsonObject]]
    code_key: str
    text_bytes: int
    too_fast: tuple[str, ...]
    bad_content: tuple[str, ...] = ()
    quiet_seconds: int = 60  # after it has said "too fast"
    gap_seconds: float = 0  # between two messages


VENDORS = {
    # DingTalk states no size. This one is still readable on a phone.
    "dingtalk": Vendor(
        _dingtalk,
        "errcode",
        text_bytes=4000,
        too_fast=("410100", "660026", "130101"),
        bad_content=("430101", "430102", "430103", "430104"),
        quiet_seconds=600,
    ),
    "wecom": Vendor(_wecom, "errcode", text_bytes=2048, too_fast=("45009",)),
    "feishu": Vendor(_feishu, "code", text_bytes=4000, too_fast=("11232",), gap_seconds=0.3),
}


def post(robot: RobotSpec, message: Message, now: float) -> None:
    """Send one message, once. Raises `RobotError` unless the robot says that it took it."""
    vendor = VENDORS[robot.type]
    url, body = vendor.request(robot, message, now)
    try:
        with closing(ConnectionPool()) as pool:
            content = exactjson.dumps(body)
            response = pool.exchange(
                "POST", url, _HEADERS, content, timeout=_TIMEOUT, time_left=_TIMEOUT, writes=True
            )
    except NoReply as error:
        failure = Failure.IN_DOUBT if error.sent else Failure.REFUSED
        raise RobotError(f"no answer: {error}", failure) from None
    except LimitExceededError:
        raise RobotError("the reply is not a robot's", Failure.REFUSED) from None
    code = as_key(get_path(response.body, vendor.code_key))
    if not (response.ok and code == "0"):
        raise RobotError(response.error, _failure(vendor, response, code))


def _failure(vendor: Vendor, response: Response, code: str | None) -> Failure:
    if code in vendor.too_fast or response.status == 429:
        return Failure.TOO_FAST
    if code in vendor.bad_content:
        return Failure.CONTENT
    is_unclear = response.status in _MAYBE_PROCESSED or (response.ok and code is None)
    return Failure.IN_DOUBT if is_unclear else Failure.REFUSED
