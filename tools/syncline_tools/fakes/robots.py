"""Fake DingTalk, WeCom and Feishu robots. They check tokens, signatures, sizes and rates."""

import base64
import hashlib
import hmac
from dataclasses import dataclass, field

from syncline.base.clock import Clock
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline_tools.fakes.server import FakeServer, Request, Response

_PATHS = {
    "dingtalk": "/robot/send?access_token=",
    "wecom": "/cgi-bin/webhook/send?key=",
    "feishu": "/open-apis/bot/v2/hook/",
}
_BAD_TOKEN = {"dingtalk": 300005, "wecom": 93000, "feishu": 19001}
_HOUR = 3600


@dataclass
class FakeRobot:
    type: str
    url: str
    secret: str | None
    messages: list[str] = field(default_factory=list)  # what its group has seen
    refusals: list[int] = field(default_factory=list)
    banned_word: str | None = None  # for DingTalk's content filter
    times: list[float] = field(default_factory=list)
    message_ids: set[str] = field(default_factory=set)
    blocked_until: float = 0

    @property
    def entry(self) -> JsonObject:
        """This robot's entry for alerts.yaml."""
        return {"type": self.type, "url": self.url} | (
            {"secret": self.secret} if self.secret else {}
        )


class FakeRobots(FakeServer):
    """Any number of robots. As with the real ones, a refusal comes inside HTTP 200."""

    def __init__(self, clock: Clock | None = None, *, port: int = 0) -> None:
        super().__init__(clock, port=port)
        self.robots: dict[tuple[str, str], FakeRobot] = {}  # by name and type
        self._by_token: dict[str, FakeRobot] = {}

    def robot(self, name: str, kind: str) -> FakeRobot:
        """The robot of this name and type. It is made on first use."""
        with self.lock:
            if (name, kind) not in self.robots:
                token = hashlib.sha256(f"{name} {kind}".encode()).hexdigest()[:32]
                secret = None if kind == "wecom" else f"SEC{token[::-1]}"
                made = FakeRobot(kind, f"{self.url}{_PATHS[kind]}{token}", secret)
                self.robots[name, kind] = self._by_token[token] = made
            return self.robots[name, kind]

    def answer(self, request: Request) -> Response:
        kind = next((k for k, path in _PATHS.items() if request.target.startswith(path)), None)
        if kind is None or request.method != "POST":
            return Response.html(404)
        token = request.target.removeprefix(_PATHS[kind]).partition("&")[0]
        robot = self._by_token.get(token)
        if robot is None or robot.type != kind:
            code, words = _BAD_TOKEN[kind], f"token {token} is not exist"
        else:
            code, words = {"dingtalk": _dingtalk, "wecom": _wecom, "feishu": _feishu}[kind](
                robot, request
            )
            robot.refusals += [code] if code else []
        keys = ("code", "msg") if kind == "feishu" else ("errcode", "errmsg")
        return Response.of(dict(zip(keys, (code, words), strict=True)))


def _dingtalk(robot: FakeRobot, request: Request) -> tuple[int, str]:
    stamp, text = request.query.get("timestamp", "0"), get_path(request.json, "text.content")
    signature = _signature(str(robot.secret), f"{stamp}\n{robot.secret}")
    is_signed = request.query.get("sign") == signature and _is_recent(int(stamp) / 1000, request)
    if robot.secret and not is_signed:
        return 310000, "sign not match"
    if request.at >= robot.blocked_until and _is_over(robot, request, 20, 60):
        robot.blocked_until = request.at + 600
    if request.at < robot.blocked_until:
        return 410100, "send too fast"
    if request.json.get("msgtype") != "text" or not _fits(text, 20_000):
        return 40035, "bad message"
    if robot.banned_word and robot.banned_word in text:
        return 430102, "unsuitable text"
    if (message_id := request.json.get("msgUuid")) in robot.message_ids:
        return 0, "ok"
    robot.message_ids |= {message_id} if message_id else set()
    return _post(robot, request, text)


def _wecom(robot: FakeRobot, request: Request) -> tuple[int, str]:
    text = get_path(request.json, "text.content")
    if _is_over(robot, request, 20, 60):
        return 45009, "api freq out of limit"
    if request.json.get("msgtype") != "text" or not _fits(text, 2048):
        return 40058, "text.content exceed max length 2048"
    return _post(robot, request, text)


def _feishu(robot: FakeRobot, request: Request) -> tuple[int, str]:
    stamp, text = request.json.get("timestamp", "0"), get_path(request.json, "content.text")
    signature = _signature(f"{stamp}\n{robot.secret}", "")
    is_signed = request.json.get("sign") == signature and _is_recent(int(stamp), request)
    if robot.secret and not is_signed:
        return 19021, "sign match fail or timestamp is not within one hour from current time"
    if _is_over(robot, request, 100, 60) or _is_over(robot, request, 5, 1):
        return 11232, "frequency limited"
    if request.json.get("msg_type") != "text" or not text or len(request.content) > 20_000:
        return 9499, "Bad Request"
    return _post(robot, request, text)


def _post(robot: FakeRobot, request: Request, text: str) -> tuple[int, str]:
    robot.times.append(request.at)
    robot.messages.append(text)
    return 0, "ok"


def _signature(key: str, text: str) -> str:
    return base64.b64encode(hmac.new(key.encode(), text.encode(), "sha256").digest()).decode()


def _is_recent(at: float, request: Request) -> bool:
    return abs(request.at - at) <= _HOUR


def _is_over(robot: FakeRobot, request: Request, most: int, seconds: int) -> bool:
    return sum(at > request.at - seconds for at in robot.times) >= most


def _fits(text: Json, most_bytes: int) -> bool:
    return isinstance(text, str) and 0 < len(text.encode()) <= most_bytes
