"""A fake of Kingdee Cloud's WebAPI: login, sessions, queries and operations on documents."""

import base64
import hashlib
import hmac
import itertools
import random
import re
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from syncline.base.clock import Clock
from syncline.base.exactjson import Json, JsonObject
from syncline_tools.fakes.kingdee_forms import OPERATIONS, Form, Rejected, Switches, get
from syncline_tools.fakes.kingdee_queries import query
from syncline_tools.fakes.server import FakeServer, Request, Response

_PATH = re.compile(r"/k3cloud/kingdee\.bos\.webapi\.servicesstub\.\w+\.(\w+)\.common\.kdsvc")
_FORMS = ("SAL_SaleOrder", "SAL_OUTSTOCK", "BD_Customer", "BD_MATERIAL", "ORG_Organizations")
# Operations that have a path of their own. The others go through ExcuteOperation.
_OWN_PATHS = ("submit", "audit", "unaudit", "delete", "cancelassign")
_LOGIN_ARGUMENTS = {
    "loginbyappsecret": ("acctid", "username", "appid", "appsecret", "lcid"),
    "loginbysign": ("acctid", "username", "appid", "timestamp", "sign", "lcid"),
}
_INVENTED_SKEW = 300  # How old a signed login may be is not documented.

CRASH = "response_error: 未将对象引用设置到对象的实例".encode()


def refusal(code: int, message: str, *, of_query: bool = False) -> Json:
    """Build an error reply for `fail(body=…)`. 13 is a locked document, and 14 the call limit."""
    body = _result([], [(0, Rejected(code, message))])
    return [[body]] if of_query else body


class FakeKingdee(FakeServer):
    """One account. Keywords set `Switches`, which `switches` can change later.

    with FakeKingdee(clock, allow_duplicates=True) as erp:
        erp.form("SAL_OUTSTOCK").add({"FBillNo": "OUT-1", "FEntity": [{"FRealQty": 2}]}, "C")
        erp.fail(path=".Save.", drop=True, after=True)
    """

    prefix = "/K3Cloud"
    account_id = "acct0001"
    user = "api_user"
    app_id = "100001_sandbox"
    app_secret = "kingdee-sandbox-secret"

    def __init__(self, clock: Clock | None = None, *, port: int = 0, **switches: Any) -> None:
        super().__init__(clock, port=port)
        self.switches = Switches(**switches)
        self.issued: list[str] = []  # every session id, none of which may leak
        self.organisations: dict[str, str] = {}  # by session, after SwitchOrg
        self._last_used: dict[str, float] = {}
        self._queues: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._serials = itertools.count(100001)
        self._chance = random.Random(0)
        self._forms: dict[str, Form] = {}
        for name in _FORMS:
            self.form(name)

    @property
    def connection(self) -> JsonObject:
        """This fake's entry for connections.yaml."""
        login = {key: getattr(self, key) for key in ("account_id", "user", "app_id", "app_secret")}
        return {"type": "kingdee", "base_url": self.url, **login}

    @property
    def operations(self) -> list[str]:
        """The name of each call so far, such as `Save`."""
        return [call.path.split(".")[-3] for call in self.calls_to(path=".common.kdsvc")]

    def form(self, name: str) -> Form:
        """Return the form with this name, and create it if it is new."""
        with self.lock:
            new = Form(name, self.clock, self.lock, self.switches, self._serials)
            return self._forms.setdefault(name.lower(), new)

    def end_sessions(self) -> None:
        with self.lock:
            self._last_used.clear()

    def handle(self, request: Request) -> Response | None:
        with self.lock:
            queue = self._queues[request.headers.get("kdservice-sessionid", "")]
        # Only latency queues calls: a scripted hold must not stall a session's later ones.
        if not self.latency:
            return super().handle(request)
        with queue:
            return super().handle(request)

    def answer(self, request: Request) -> Response:
        path = _PATH.fullmatch(request.path.lower())
        if not path or request.method != "POST":
            return Response.html(404)
        operation = path[1]
        if operation in _LOGIN_ARGUMENTS:
            return Response.of(self._log_in(operation, request.json))
        try:
            self._admit(request.headers)
            if operation == "switchorg":
                session = request.headers.get("kdservice-sessionid", "")
                number = get(request.json["data"], "OrgNumber")
                body: Json = self._switch_organisation(session, number)
            else:
                body = self._serve(operation, request.json)
        except Rejected as error:
            body = _result([], [(0, error)])
            body = [[body]] if operation == "executebillquery" else body
        response = Response.of(body)
        if self.switches.string_booleans:
            response.content = re.sub(rb'(?<="IsSuccess":)(\w+)', rb'"\1"', response.content)
        return response

    def _log_in(self, operation: str, arguments: JsonObject) -> JsonObject:
        names = _LOGIN_ARGUMENTS[operation]
        values = arguments.get("parameters") or [get(arguments, name) for name in names]
        given = dict(zip(names, map(str, values), strict=False))
        caller = [self.account_id, self.user, self.app_id]
        if operation == "loginbysign":
            text = "".join(sorted([*caller, self.app_secret, given["timestamp"]]))
            sign = hashlib.new(self.switches.sign_algorithm, text.encode()).hexdigest()
            is_fresh = abs(int(given["timestamp"]) - self.clock.now()) <= _INVENTED_SKEW
            is_right, words = is_fresh and given["sign"] == sign, f"签名{given['sign']}验证失败"
        elif self.switches.signed_logins_only:
            is_right, words = False, "请使用签名方式登录"
        else:
            secret = given["appsecret"]
            is_right, words = secret == self.app_secret, f"应用密钥{secret}错误"
        if not is_right or [given[name] for name in names[:3]] != caller:
            return {"LoginResultType": 0, "Message": words, "Context": None}
        self.issued.append(session := secrets.token_hex(16))
        self._last_used[session] = self.clock.now()
        return {"LoginResultType": 1, "Message": None, "KDSVCSessionId": session}

    def _admit(self, headers: dict[str, str]) -> None:
        session = headers.get("kdservice-sessionid", "")
        now, last = self.clock.now(), self._last_used.get(session)
        if last is not None and now - last <= self.switches.session_seconds:
            self._last_used[session] = now
        elif not self._has_signed_headers(headers):
            raise Rejected(1, "会话信息已丢失，请重新登录")

    def _has_signed_headers(self, headers: dict[str, str]) -> bool:
        """The vendor's SDK never logs in, and signs each call instead."""
        caller = base64.b64decode(headers.get("x-kd-appdata", ""))
        digest = hmac.new(self.app_secret.encode(), self.app_id.encode() + caller, "sha256")
        return (
            caller.decode().split(",")[:2] == [self.account_id, self.user]
            and headers.get("x-kd-appkey") == self.app_id
            and base64.b64decode(headers.get("x-kd-signature", "")) == digest.hexdigest().encode()
        )

    def _switch_organisation(self, session: str, number: str) -> JsonObject:
        if not self.form("ORG_Organizations").numbered(number):
            raise Rejected(2, f"用户没有组织{number}的权限")
        self.organisations[session] = number
        return _result([], [])

    def _serve(self, operation: str, arguments: JsonObject) -> Json:
        data = get(arguments, "data")
        name = get(arguments, "formid") or get(data, "FormId", "")
        if (form := self._forms.get(name.lower())) is None:
            raise Rejected(4, f"业务对象{name}不存在")
        match operation:
            case "executebillquery":
                return query(form, data)
            case "view":
                return {"Result": _result([], [])["Result"] | {"Result": _viewed(form, data)}}
            case "save" | "draft":
                document = form.save(get(data, "Model"), data, "A" if operation == "save" else "Z")
                entity = _entity(form, document)
                return {"Result": _result([entity | {"DIndex": 0}], [])["Result"] | entity}
            case "batchsave":
                return self._each(form, get(data, "Model"), lambda model: form.save(model, data))
            case "allocate":
                users = self.form("ORG_Organizations")
                ids = (str(get(data, key)).split(",") for key in ("PkIds", "TOrgIds"))

                def allocate(pair: tuple[str, str]) -> JsonObject:
                    number = users.one(int(pair[1]))["FNumber"]
                    return form.one(form.allocate(int(pair[0]), number))

                return self._each(form, list(itertools.product(*ids)), allocate)
            case "excuteoperation":
                operation = get(arguments, "opNumber").lower()
                if operation == "cancelassign":
                    raise Rejected(3, f"操作{operation}不存在")
            case _ if operation not in _OWN_PATHS:
                raise Rejected(4, f"服务{operation}不存在")
        return self._each(form, _ids(form, data), lambda own_id: _operate(form, own_id, operation))

    def _each(self, form: Form, items: list[Json], act: Callable[[Json], JsonObject]) -> JsonObject:
        """Commit the good items of a batch. Only `DIndex` says which they were."""
        done, errors = [], []
        for at, item in enumerate(items):
            try:
                done.append(_entity(form, act(item)) | {"DIndex": at})
            except Rejected as error:
                errors.append((at, error))
        self._chance.shuffle(done)
        self._chance.shuffle(errors)
        return _result(done, errors)


def _operate(form: Form, own_id: int, operation: str) -> JsonObject:
    document = form.one(own_id)
    if operation in OPERATIONS:
        form.operate(own_id, operation)
    elif operation == "delete":
        form.unlocked(own_id)
        form.delete(own_id)
    else:
        raise Rejected(3, f"操作{operation}不存在")
    return document


def _ids(form: Form, data: JsonObject) -> list[int]:
    ids = [int(text) for text in str(get(data, "Ids") or get(data, "Id", "")).split(",") if text]
    for number in get(data, "Numbers") or filter(None, [get(data, "Number")]):
        ids += form.numbered(number)
    if not ids:
        raise Rejected(10, "传递的编码或内码不存在")
    return ids


def _viewed(form: Form, data: JsonObject) -> JsonObject:
    """Return a document as View shows it, with other keys than Save takes."""
    return {key.removeprefix("F"): value for key, value in form.one(_ids(form, data)[0]).items()}


def _entity(form: Form, document: JsonObject) -> JsonObject:
    return {"Id": document[form.id_field], "Number": get(document, form.number_field)}


def _result(done: list[JsonObject], errors: list[tuple[int, Rejected]]) -> JsonObject:
    status = {
        "IsSuccess": not errors,
        "Errors": [{"FieldName": e.field, "Message": str(e), "DIndex": at} for at, e in errors],
        "SuccessEntitys": done,
        "SuccessMessages": [],
        "MsgCode": errors[0][1].code if errors else 0,
    }
    return {"Result": {"ResponseStatus": ({"ErrorCode": 500} if errors else {}) | status}}
