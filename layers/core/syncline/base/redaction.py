"""Masks secrets and tokens in logs, errors and stored history.

The list of secrets is process-wide on purpose: a value that is secret anywhere is secret
everywhere. A server may quote a secret back in an encoding of its own, so text is searched both
as it is and with its percent, backslash and HTML escapes decoded.
"""

import base64
import html
import json
import re
from collections import deque
from collections.abc import Iterator

from syncline.base.exactjson import Json

MASK = "***"
# Masking shorter values would garble ordinary text, and so give them away.
_SHORTEST = 4
# From this length on, a match in another letter case, in hex or in Base64 is no accident.
_DISTINCT = 12
_MOST_ENCODINGS = 3  # one inside another, such as a URL in JSON in a page
_ESCAPE = re.compile(
    r"(?:%|\\x)(?P<byte>[0-9a-f]{2})|%u(?P<unit>[0-9a-f]{4})|(?P<entity>&#?\w{1,8};)"
    r"|(?-i:\\u)(?P<pair>d[89ab][0-9a-f]{2}(?-i:\\u)d[c-f][0-9a-f]{2}|[0-9a-f]{4})"
    r"|\\(?P<escaped>(?-i:[bfnrt])|\W)",
    re.IGNORECASE,
)
_CONTROLS = dict(zip("bfnrt", "\b\f\n\r\t", strict=True))

_exact: set[str] = set()
_any_case: set[str] = set()  # in lower case
_signatures: deque[str] = deque(maxlen=128)  # the latest, in lower case


def register_secret(secret: str) -> None:
    """Make `redact` mask this value from now on."""
    if len(secret) < _SHORTEST:
        return
    raw = secret.encode(errors="replace")
    # A decoded %XX is one byte, so a secret outside ASCII is also looked for byte by byte.
    forms = {secret, raw.decode("latin-1"), secret.encode("gb18030", "replace").decode("latin-1")}
    forms |= {_ESCAPE.sub(_decode, form) for form in forms}
    forms |= {form.replace(*swap) for form in forms for swap in (("+", " "), (" ", "+"))}
    _exact.update(form for form in forms if _SHORTEST <= len(form) < _DISTINCT)
    forms |= {raw.hex(), *_base64_forms(raw)}
    _any_case.update(_lower(form) for form in forms if len(form) >= _DISTINCT)


def register_signature(signature: str) -> None:
    """Mask a value that is new in each call, for as long as its reply may be quoted."""
    if len(signature) >= _DISTINCT and (lower := _lower(signature)) not in tuple(_signatures):
        _signatures.append(lower)


def redact(value: Json) -> Json:
    """Return a copy of a text or a JSON tree with every registered secret masked."""
    # Copied, since other threads may add to them.
    exact, any_case = tuple(_exact), tuple(_any_case) + tuple(_signatures)

    def spans(text: str, encodings: int) -> Iterator[tuple[int, int]]:
        yield from _occurrences(exact, text)
        if len(text) >= _DISTINCT:
            yield from _occurrences(any_case, _lower(text))
        decoded = _ESCAPE.sub(_decode, text) if encodings else text
        if decoded != text and (found := list(spans(decoded, encodings - 1))):
            origins = _origins(text)
            yield from ((origins[start], origins[end]) for start, end in found)

    def masked(part: Json) -> Json:
        if isinstance(part, str):
            return _mask(part, sorted(spans(part, _MOST_ENCODINGS)))
        if isinstance(part, dict):
            return {masked(key): masked(inner) for key, inner in part.items()}
        if isinstance(part, list | tuple):
            return [masked(inner) for inner in part]
        # A secret made of digits may come back as a number.
        is_long_number = isinstance(part, int) and part >= 10**7
        return MASK if is_long_number and (str(part) in _exact or str(part) in _any_case) else part

    return masked(value)


def _base64_forms(raw: bytes) -> Iterator[str]:
    """The Base64 of a value by itself, and the part that is the same inside any longer text."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode()
        for before in range(3):
            text = encode(bytes(before) + raw).decode()
            yield text[(before * 8 + 5) // 6 : (before + len(raw)) * 8 // 6]


def _lower(text: str) -> str:
    return text.replace("İ", "I").lower()  # The only letter whose lower case is longer.


def _occurrences(secrets: tuple[str, ...], text: str) -> Iterator[tuple[int, int]]:
    for secret in filter(text.__contains__, secrets):
        yield from (match.span() for match in re.finditer(re.escape(secret), text))


def _decode(escape: re.Match[str]) -> str:
    if digits := escape["byte"] or escape["unit"]:
        return chr(int(digits, 16))
    if escape["pair"]:
        return str(json.loads(f'"{escape[0]}"'))
    if escape["entity"]:
        return html.unescape(escape[0])
    return _CONTROLS.get(escape["escaped"], escape["escaped"])


def _origins(text: str) -> list[int]:
    """For each position in the decoded text, the position in `text` that it comes from."""
    origins: list[int] = []
    done = 0
    for escape in _ESCAPE.finditer(text):
        origins += range(done, escape.start())
        origins += range(escape.start(), escape.start() + len(_decode(escape)))
        done = escape.end()
    return [*origins, *range(done, len(text) + 1)]


def _mask(text: str, spans: list[tuple[int, int]]) -> str:
    parts, done = [], 0
    for start, end in spans:
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])
