"""Keeps secrets and tokens out of logs, errors and stored history.

The register is process-wide on purpose: a value that is secret anywhere is secret everywhere.
"""

import json
from urllib.parse import quote, quote_plus

from syncline.base.exactjson import Json

MASK = "***"
# Masking shorter values would garble ordinary text, and so give them away.
_SHORTEST = 4
_spellings: set[str] = set()


def register_secret(secret: str) -> None:
    """From now on `redact` masks this value, also as a URL or JSON spells it."""
    if len(secret) >= _SHORTEST:
        escaped = json.dumps(secret)[1:-1]
        _spellings.update((secret, quote(secret, safe=""), quote_plus(secret), escaped))


def redact(value: Json) -> Json:
    """A copy of a text or a JSON tree with every protected value masked."""
    longest_first = sorted(_spellings.copy(), key=len, reverse=True)

    def masked(part: Json) -> Json:
        if isinstance(part, str):
            for spelling in longest_first:
                part = part.replace(spelling, MASK)
            return part
        if isinstance(part, dict):
            return {masked(key): masked(inner) for key, inner in part.items()}
        if isinstance(part, list | tuple):
            return [masked(inner) for inner in part]
        return part

    return masked(value)
