"""Detects the system that metadata is for, and translates what sources and targets share."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import urlsplit

from syncline.base.exactjson import Json, JsonObject
from syncline.templating import as_text
from syncline_tools.qeasy.credentials import names_a_credential, shows_a_credential
from syncline_tools.qeasy.expression import Expr, Precedence, constant, infix, template
from syncline_tools.qeasy.metadata import Metadata, Node, is_blank
from syncline_tools.qeasy.report import ImportReport, MetadataPath

NO_OP = "写入空操作"
_FORM_PATH = re.compile(r"/open/applications/[^/?]+/forms/[^/?]+(?:/query)?")
_API_PATTERNS = {
    "qiqiao": _FORM_PATH,
    "kingdee": re.compile("^(executebillquery|batchsave|save)$", re.IGNORECASE),
    "wangdiantong": re.compile(r"^wdt\.|openapi2/"),
    "jushuitan": re.compile(r"jushuitan[./]|orders[./](single|out[./]simple)[./]query"),
    "dingtalk": re.compile(r"topapi/processinstance/|v1\.0/workflow/process"),
    "feishu": re.compile(r"bitable/v1/apps/.*/records"),
}
_WANGDIANTONG = re.compile(r"shop|[a-z_]*(query|push)[a-z_]*(\.php)?")
_LOGIN = ("corpid", "account", "timestamp")
_VERBS = ("GET", "POST", "PUT", "PATCH")
# These describe the API, or ask for what is always so here.
_IGNORED_KEYS = frozenset({
    "api", "type", "effect", "method", "id", "number", "name", "idCheck", "autoFillResponse",
    "buildModel", "request", "otherRequest", "response", "otherResponse", "operation", "pagination",
    "beatFlat", "groupCalculate",
})  # fmt: skip
_UNPUBLISHED = "the key is not in Qeasy's published format"
_NO_COUNTERPART = {
    "formatResponse": "records are kept as they came; format the field where the target uses it",
    "callBackStrategy": "import again, with the second strategy's target as --callback-target",
    "primaryWriteback": "a receipt is kept by itself, for delivered(); note other fields in a hook",
    "delay": "its meaning is not published; remove this line if the delay is not needed",
    "autoCheck": "its meaning is not published; for Kingdee, `then: [submit, audit]` audits",
}


_OPERATION_KEYS = {
    "none": (),
    "splitArray": ("arrayKey",),
    "batchArraySave": ("rows", "rowsKey"),
    "merge": ("field", "header", "body", "bodyName"),
}
WRITE_BACK = ("callBackStrategy", "primaryWriteback")


def system_of(side: Metadata, named_type: object) -> str:
    """Detects the system from the `api`, since metadata does not name its connector."""
    for system, pattern in _API_PATTERNS.items():
        if pattern.search(side.api):
            return system
    if named_type in (*_API_PATTERNS, "http"):
        return str(named_type)
    return "wangdiantong" if _WANGDIANTONG.fullmatch(side.api) else "http"


def route(side: Metadata, system: str, report: ImportReport) -> str:
    """Gives the verb and the path. A host belongs to the connection; a query may hold a token."""
    verb = str(side.raw.get("method")).upper()
    if verb not in _VERBS:
        return report.marker(side.location / "method", f"it is not one of {', '.join(_VERBS)}")
    try:
        url = urlsplit(side.api)
    except ValueError:
        return report.marker(side.location / "api", "it is not a URL")
    if url.query or "{{" in url.path or shows_a_credential(url.path):
        reason = "its query or placeholder is not copied; put the parameters in `request`"
        return report.marker(side.location / "api", reason)
    if system == "qiqiao":
        form = _FORM_PATH.search(url.path)
        if form and url.path.rstrip("/").endswith(form[0]):
            return f"{verb} {form[0]}"
    elif "/" in url.path and str(side.raw.get("type")) not in ("SQL", "WebService"):
        return f"{verb} /{url.path.lstrip('/')}"
    return report.marker(side.location / "api", "no connector is known to have this call")


def without_login(nodes: list[Node], report: ImportReport) -> list[Node]:
    login = [n for n in nodes if names_a_credential(n.name) or n.name.lower() in _LOGIN]
    for node in login:
        report.differs(node.location, f"{node.name} is not copied: the connection logs in.")
    return [node for node in nodes if node not in login]


def other_keys(side: Metadata, translated: Collection[str], report: ImportReport) -> JsonObject:
    """Makes a marker for each key that nothing has translated."""
    markers: JsonObject = {}
    for key, value in side.raw.items():
        is_off = key in _NO_COUNTERPART and (is_blank(value) or value in (0, "0", "false"))
        if key not in _IGNORED_KEYS and key not in translated and not is_off:
            reason = _NO_COUNTERPART.get(key, _UNPUBLISHED)
            markers |= report.marker_key(side.location / key, reason)
    operation = operation_of(side)
    for key in sorted(operation.keys() - {"method"}):
        # A method that is not known has a marker of its own.
        known = _OPERATION_KEYS.get(str(operation["method"]), operation)
        if key not in known and not is_blank(operation[key]):
            markers |= report.marker_key(side.location / "operation" / key, _UNPUBLISHED)
    for location, reason in _response_findings(
        [node for node in side.nodes("response") if node.name not in translated]
    ):
        markers |= report.marker_key(location, reason)
    return markers


def _response_findings(nodes: list[Node]) -> Iterator[tuple[MetadataPath, str]]:
    """Finds the parts of `response` that do more than describe a field of the reply."""
    for node in nodes:
        if node.name in WRITE_BACK:
            yield node.location, _NO_COUNTERPART[node.name]
            continue
        for key in node.unknown_keys:
            yield node.location / key, _NO_COUNTERPART.get(key, _UNPUBLISHED)
        for key in ("parser", "mapping", "default"):
            if node.has(key):
                yield node.location / key, _NO_COUNTERPART["formatResponse"]
        if re.search(r"\{\{|_function|_findCollection|_mongoQuery", str(node.value)):
            yield node.location / "value", _NO_COUNTERPART["formatResponse"]
        yield from _response_findings(node.children)


def form_id(node: Node | None, side: Metadata, report: ImportReport) -> str:
    if node and re.fullmatch(r"\w+", str(node.value or "").strip()):
        return str(node.value).strip()
    location = node.location / "value" if node else side.location / "otherRequest"
    return report.marker(location, "it gives no FormId, which Qeasy may keep in the API asset")


def reply_test(side: Metadata, report: ImportReport) -> Json:
    """`otherResponse` starts with the path of the status, and the value that means success."""
    path, wanted, *_ = [*side.reply_settings, None, None]
    if not isinstance(path, str) or not path or is_blank(wanted):
        return report.marker(side.location / "otherResponse", "it does not say what a success is")
    status = Expr("response").at(path.split(".")).pipe("string")
    return template(infix(status, "==", constant(as_text(wanted)), Precedence.COMPARISON))


def operation_of(side: Metadata) -> JsonObject:
    written = side.raw.get("operation")
    operation = written if isinstance(written, dict) else {"method": written}
    return operation | {"method": operation.get("method") or "none"}
