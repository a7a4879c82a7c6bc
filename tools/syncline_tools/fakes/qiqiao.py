"""A fake of Qiqiao's open API: login, lists, records by id, sub-forms and writes."""

import random
import secrets
from collections import deque
from dataclasses import dataclass
from typing import Any

from syncline.base.clock import Clock
from syncline.base.exactjson import Json, JsonObject
from syncline_tools.fakes.qiqiao_forms import Application, Form, Record, Switches
from syncline_tools.fakes.qiqiao_lists import Rejected, encode, page_of
from syncline_tools.fakes.server import FakeServer, Request, Response

# Bodies for `fail(body=…)`.
BUSY = {"code": -1, "msg": "系统繁忙，请稍后再试", "data": None}
THROTTLED = {"code": 429001, "msg": "超出请求频率限制", "data": None}


@dataclass
class _Token:
    issued: float
    calls: int = 0


class FakeQiqiao(FakeServer):
    """One application. Keywords set `Switches`, which `switches` can change later.

    with FakeQiqiao(clock, page_cap=50) as qiqiao:
        record_id = qiqiao.form("customers").add({"客户名称": "晨光便利店"})
    """

    corp_id = "ww-sandbox"
    account = "admin"
    secret = "qiqiao-sandbox-secret"

    def __init__(
        self,
        clock: Clock | None = None,
        *,
        application_id: str = "crm",
        port: int = 0,
        seed: int = 0,
        **switches: Any,
    ) -> None:
        super().__init__(clock, port=port)
        self.application_id = application_id
        self.switches = Switches(**switches)
        self.prefix = self.switches.prefix
        self.issued: list[str] = []  # every access key and token, none of which may leak
        self._application = Application(self.clock, self.lock, self.switches)
        self._chance = random.Random(seed)
        self._access_keys: dict[str, tuple[str, str]] = {}
        self._tokens: dict[str, _Token] = {}
        self._recent_logins: deque[float] = deque()
        self._recent_calls: deque[float] = deque()

    @property
    def connection(self) -> JsonObject:
        """This fake's entry for connections.yaml."""
        login = {"corp_id": self.corp_id, "account": self.account, "secret": self.secret}
        return {"type": "qiqiao", "base_url": self.url, **login}

    @property
    def logins(self) -> int:
        return len(self.calls_to(path="/securities/qiqiao_token"))

    @property
    def data_calls(self) -> list[Request]:
        return self.calls_to(path="/open/")

    def form(self, form_id: str) -> Form:
        """Return the form with this id, and create it if it is new."""
        with self.lock:
            return self._application.forms.setdefault(form_id, Form(form_id, self._application))

    def end_tokens(self) -> None:
        with self.lock:
            self._tokens.clear()

    def answer(self, request: Request) -> Response:
        if self.switches.needs_browser and "Mozilla" not in request.headers.get("user-agent", ""):
            return Response.html(403)
        if not request.path.startswith(self.prefix + "/"):
            return Response.html(404)
        try:
            match request.segments[self.prefix.count("/") :]:
                case ["securities", "access_key" | "qiqiao_token" as step]:
                    value = self._log_in(step, request.query)
                    if self.switches.bare_login:
                        return Response(200, value.encode(), {"Content-Type": "text/plain"})
                    return self._envelope(0, "执行成功", value)
                case ["open", "applications", application_id, "forms", *rest]:
                    self._admit(request, application_id)
                    data = self._serve(request, rest)
                    if len(rest) == 3 and self.switches.bare_children and request.method == "GET":
                        return Response.of(data)
                    return self._envelope(0, "执行成功", data)
        except Rejected as error:
            return self._envelope(error.code, str(error))
        except (KeyError, TypeError, ValueError):
            return self._envelope(400000, "参数错误")
        return Response.of(BUSY)

    def _envelope(self, code: int, message: str, data: Json = None) -> Response:
        shown = str(code) if self.switches.code_as_text else code
        body = {"msg": message, "traceId": None, "code": shown, "data": data}
        return Response.of(body, headers={"Content-Type": self.switches.content_type})

    def _limit(self, recent: deque[float], most: int | None, seconds: float) -> None:
        now = self.clock.now()
        while recent and recent[0] <= now - seconds:
            recent.popleft()
        if most is not None and len(recent) >= most:
            raise Rejected(self.switches.throttle_code, "超出请求频率限制")
        recent.append(now)

    def _log_in(self, step: str, query: dict[str, str]) -> str:
        given = (query["corpId"], query["account"], query["secret"])
        if given != (self.corp_id, self.account, self.secret):
            raise Rejected(400101, f"corpId或secret错误: {query['secret']}")
        value, salt = secrets.token_hex(16), (query["timestamp"], query["random"])
        if step == "access_key":
            self._limit(self._recent_logins, self.switches.logins_a_minute, 60)
            self._access_keys[value] = salt
        elif self._access_keys.get(query["accessKey"]) != salt:
            raise Rejected(400102, "accessKey无效")
        else:
            if self.switches.login_ends_tokens:
                self._tokens.clear()
            self._tokens[value] = _Token(self.clock.now())
        self.issued.append(value)
        return value

    def _admit(self, request: Request, application_id: str) -> None:
        token = self._tokens.get(request.headers.get("x-auth0-token", ""))
        most = self.switches.token_calls
        if (
            token is None
            or self.clock.now() - token.issued >= self.switches.token_seconds
            or (most is not None and token.calls >= most)
        ):
            raise Rejected(-401, "token无效")
        self._limit(self._recent_calls, self.switches.calls_a_second, 1)
        token.calls += 1
        if application_id != self.application_id:
            raise Rejected(5500001, "应用不存在")

    def _serve(self, request: Request, rest: list[str]) -> Json:
        form = self._application.forms.get(rest[-1] if len(rest) == 3 else rest[0])
        if form is None:
            raise Rejected(5500031, "表单不存在")
        match [request.method, *rest]:
            case ["GET", _]:
                return page_of(form, request.query, None, self.switches, self._chance)
            case ["POST", _, "query"] if isinstance(request.json, list):
                return page_of(form, request.query, request.json, self.switches, self._chance)
            case ["GET", _, record_id]:
                return self._by_id(form, record_id)
            case ["GET", parent_id, key, _]:
                children = _children(form, key, parent_id)
                if self.switches.shuffle_ties:
                    self._chance.shuffle(children)
                return [encode(child, form, "children", self.switches) for child in children]
        return self._write(request, form, rest)

    def _write(self, request: Request, form: Form, rest: list[str]) -> Json:
        match [request.method, *rest]:
            case ["POST", _]:
                return self._create(form, request.json)
            case ["PUT", _]:
                return self._update(form, request.json, ahead=0)
            case ["POST", _, "batch_save"]:
                return [self._create(form, body) for body in request.json]
            case ["POST", _, "batch_update"]:
                ahead = 1 if self.switches.batch_needs_next_version else None
                return [self._update(form, body, ahead) for body in request.json]
            case ["POST", _, "batch_delete"]:
                to_delete = request.json
            case ["DELETE", _, record_id]:
                to_delete = [record_id]
            case ["DELETE", parent_id, key, _]:
                to_delete = [child.id for child in _children(form, key, parent_id)]
            case _:
                raise Rejected(-1, "系统繁忙，请稍后再试")
        for record_id in to_delete:
            form.delete(_existing(form, record_id).id)
        return None

    def _by_id(self, form: Form, record_id: str) -> Json:
        if record_id in form.records or self.switches.missing_record == "error":
            return encode(_existing(form, record_id), form, "id", self.switches)
        stub = {"id": record_id, "version": 0, "variables": {}}
        return stub if self.switches.missing_record == "stub" else None

    def _create(self, form: Form, body: JsonObject) -> Json:
        if body.get("id") not in form.records:
            return self._by_id(form, form.add(body["variables"], id=body.get("id")))
        if self.switches.known_id_on_post == "fails":
            raise Rejected(5500041, "数据已存在")
        return self._update(form, body, ahead=0 if "version" in body else None)

    def _update(self, form: Form, body: JsonObject, ahead: int | None) -> Json:
        """Update a record. Its version must be `ahead` above the current one, unless None."""
        record = _existing(form, body["id"])
        checked = self.switches.stale_version == "fails"
        if checked and ahead is not None and body.get("version") != record.version + ahead:
            raise Rejected(5500042, "数据已被他人修改，请刷新后重试")
        form.edit(record.id, body["variables"])
        return self._by_id(form, record.id)


def _existing(form: Form, record_id: str) -> Record:
    if record_id not in form.records:
        raise Rejected(5500040, "数据不存在")
    return form.records[record_id]


def _children(form: Form, key: str, parent_id: str) -> list[Record]:
    return [record for record in form.records.values() if record.variables.get(key) == parent_id]
