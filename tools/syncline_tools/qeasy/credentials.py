"""Recognises the tokens and secrets that metadata may carry, so that none is copied."""

import re

from syncline.base.exactjson import digest
from syncline_tools.qeasy.metadata import Node, is_blank
from syncline_tools.qeasy.placeholders import PLACEHOLDER

_WORDS = (
    r"token|secret|passw(?:or)?d|pwd|authorization|cookie|credential|session_?(?:id|key)"
    r"|(?:app|api|access|private|auth|sign)[-_]?key|密码|密钥|秘钥|令牌"
)
_NAME = re.compile(rf"{_WORDS}|^(?:sign|signature|sid|auth|salt|ticket|session)$", re.IGNORECASE)
# These more often name something else, as `key` does a colour, so the value decides.
_AMBIGUOUS_NAME = re.compile(r"(?:key|sign|signature|auth|pass|passphrase|jwt)$", re.IGNORECASE)
_INSIDE = re.compile(
    rf"(?:{_WORDS})\\?[\"']?\s*[=:]\s*\\?[\"']?[\w+/-]"
    r"|\b(?:Bearer |Basic (?=\S*[\d=]))[\w.+/=-]{8}|\beyJ[\w-]{8}|://[^/\s]{1,200}@",
    re.IGNORECASE,
)


def names_a_credential(name: str) -> bool:
    return _NAME.search(name) is not None


def shows_a_credential(text: str) -> bool:
    return _INSIDE.search(text) is not None


def holds_a_credential(node: Node, inside_one: bool) -> bool:
    """Tells whether a field's value is a secret. A value of placeholders alone is not."""
    written = [node.value, node.raw.get("default")]
    text = "".join(
        PLACEHOLDER.sub(_default_in, str(part)) for part in written if not is_blank(part)
    )
    named = inside_one or names_a_credential(node.name) or names_a_credential(node.label)
    if _AMBIGUOUS_NAME.search(node.name) and re.fullmatch(r"(?=.*\d)[\w+/=-]{12,}", text, re.ASCII):
        return True
    return bool(text.strip()) and (named or shows_a_credential(text))


def secret_name(strategy: str, node: Node) -> str:
    """Makes a name for a secret that a shell can set, and that no other field shares."""
    words = re.findall("[A-Z0-9]+", node.name.upper())
    return "_".join(["QEASY", *words, digest([strategy, node.location.path])[:6].upper()])


def _default_in(placeholder: re.Match[str]) -> str:
    return "".join(placeholder[0].strip("{}").split("|")[2:])
