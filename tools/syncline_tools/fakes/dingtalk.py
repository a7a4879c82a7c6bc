"""A fake of DingTalk's approvals: a list of ids by time of creation, and a monthly quota."""

import itertools
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from syncline.base import exactjson
from syncline.base.clock import Clock
from syncline.base.exactjson import Json, JsonObject
from syncline_tools.fakes.call_limits import CallLimit
from syncline_tools.fakes.server import FakeServer, Request, Response

_DAY = 86400
_TOKEN_SECONDS = 7200
_LARGEST_PAGE, _MOST_IDS = 20, 10_000
_BEIJING = timezone(timedelta(hours=8))


class _Rejected(Exception):
    """Its arguments are the HTTP status, the code and the message."""


@dataclass
class _Approval:
    process_code: str
    started: float
    form: JsonObject
    detail: JsonObject


class FakeDingtalk(FakeServer):
    """One company's app. `true_utc=False` writes Beijing time before the Z, as DingTalk may."""

    app_key = "ding-sandbox"
    app_secret = "dingtalk-sandbox-secret"
    process_code = "PROC-EXPENSE"

    def __init__(self, clock: Clock | None = None, *, port: int = 0, true_utc: bool = True) -> None:
        super().__init__(clock, port=port)
        self.approvals: dict[str, _Approval] = {}
        self.process_codes = {self.process_code}
        self.per_second, self.per_month = CallLimit(20, 1), CallLimit(5000, 30 * _DAY)
        self._zone: tzinfo = UTC if true_utc else _BEIJING
        self._serials = itertools.count(1)
        self._token, self._token_ends = "", 0.0

    @property
    def connection(self) -> JsonObject:
        """This fake's entry for connections.yaml."""
        login = {"app_key": self.app_key, "app_secret": self.app_secret}
        return {"type": "dingtalk", "base_url": self.url, **login}

    def submit(self, form: JsonObject, *, at: float | None = None, process_code: str = "") -> str:
        """Start an approval, and return its id. A list of objects in `form` is a table."""
        with self.lock:
            serial, started = next(self._serials), self.clock.now() if at is None else at
            detail = {
                "title": "林晓提交的审批",
                "businessId": f"{datetime.fromtimestamp(started, _BEIJING):%Y%m%d}{serial:04}",
                "originatorUserId": "E001",
                "originatorDeptId": "1",
                "status": "RUNNING",
                "result": "",
                "createTime": self._time(started),
                "formComponentValues": [_component(*field) for field in form.items()],
            }
            self.process_codes.add(code := process_code or self.process_code)
            self.approvals[name := f"inst-{serial}"] = _Approval(code, started, form, detail)
            return name

    def decide(self, approval: str, result: str = "agree", status: str = "COMPLETED") -> None:
        with self.lock:
            finished = self._time(self.clock.now())
            detail = self.approvals[approval].detail
            detail.update(status=status, result=result, finishTime=finished)

    def expire_token(self) -> None:
        self._token_ends = 0

    def answer(self, request: Request) -> Response:
        try:
            return Response.of(self._result(request))
        except _Rejected as refusal:
            status, code, message = refusal.args
            return Response.of({"code": code, "message": message, "requestid": "R-1"}, status)

    def _result(self, request: Request) -> Json:
        if (request.method, request.path) == ("POST", "/v1.0/oauth2/accessToken"):
            return self._log_in(request.json or {})
        token = request.headers.get("x-acs-dingtalk-access-token")
        if token != self._token or self.clock.now() >= self._token_ends:
            raise _Rejected(400, "InvalidAuthentication", "不合法的access_token")
        if self.per_second.refuses(self.clock.now()):
            raise _Rejected(403, "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi", "调用频率超限")
        if self.per_month.refuses(self.clock.now()):
            raise _Rejected(403, "Forbidden.AccessDenied.ApiCountLimitForOrg", "本月调用量已用完")
        match request.method, request.path:
            case "POST", "/v1.0/workflow/processes/instanceIds/query":
                return {"success": True, "result": self._list(request.json or {})}
            case "GET", "/v1.0/workflow/processInstances":
                if approval := self.approvals.get(request.query.get("processInstanceId", "")):
                    return {"success": "true", "result": approval.detail}
                raise _Rejected(400, "processInstanceNotExist", "审批实例不存在")
        raise _Rejected(404, "InvalidAction.NotFound", "Specified api is not found")

    def _log_in(self, body: JsonObject) -> JsonObject:
        if (body.get("appKey"), body.get("appSecret")) != (self.app_key, self.app_secret):
            raise _Rejected(400, "invalidClientIdOrSecret", "无效的clientId或者clientSecret")
        if self.clock.now() >= self._token_ends:
            self._token = f"dingtalk-token-{next(self._serials):08}"
        self._token_ends = self.clock.now() + _TOKEN_SECONDS
        return {"accessToken": self._token, "expireIn": _TOKEN_SECONDS}

    def _list(self, body: JsonObject) -> JsonObject:
        now = int(self.clock.now() * 1000)
        asked = {"endTime": now} | body
        for name in ("startTime", "endTime", "nextToken", "maxResults"):
            if type(asked.get(name)) is not int:
                raise _Rejected(400, f"Invalid{name}", f"{name} must be a number")
        start, end = asked["startTime"], asked["endTime"]
        offset, size = asked["nextToken"], asked["maxResults"]
        if asked.get("processCode") not in self.process_codes:
            raise _Rejected(400, "invalidProcessCode", "审批模板不存在")
        if not 0 <= end - start <= 120 * _DAY * 1000 or start < now - 365 * _DAY * 1000:
            raise _Rejected(400, "invalidParameter", "时间范围超出限制")
        if not 0 < size <= _LARGEST_PAGE:
            raise _Rejected(400, "invalidMaxResults", "分页大小不能超过20")
        statuses = body.get("statuses")
        ids = [
            name
            for name, one in self.approvals.items()
            if one.process_code == asked["processCode"]
            and start <= one.started * 1000 <= end
            and (not statuses or one.detail["status"] in statuses)
        ][:_MOST_IDS]
        following = {"nextToken": str(offset + size)} if offset + size < len(ids) else {}
        return {"list": ids[offset : offset + size]} | following

    def _time(self, at: float) -> str:
        return f"{datetime.fromtimestamp(at, self._zone):%Y-%m-%dT%H:%MZ}"


def _component(name: str, value: Json) -> JsonObject:
    if not isinstance(value, list):
        filled = {} if value is None else {"value": str(value)}
        return {"name": name, "componentType": "TextField"} | filled
    rows = [{"rowValue": [{"label": k, "value": str(v)} for k, v in row.items()]} for row in value]
    return {"name": name, "componentType": "TableField", "value": exactjson.dumps(rows).decode()}
