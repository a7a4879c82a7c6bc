"""Compares keys (ids, numbers and codes) that are the same but are written differently."""

import re
import unicodedata
from decimal import Decimal
from typing import TypeAlias

from syncline.base.exactjson import Json, as_key, get_path

IdPath: TypeAlias = str | list[str]  # the path of an id, or those of its parts

_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)(\.0+)?")
# Besides format characters: blank fillers, and selectors that only choose a glyph.
_BLANKS = re.compile("[\u034f\u115f\u1160\u2800\u3164\uffa0\ufe00-\ufe0f]")


def row_id(row: Json, path: IdPath) -> str | None:
    """Gives a row's id as text, or None if it lacks the id or a part of it."""
    if isinstance(path, str):
        return as_key(get_path(row, path))
    return compound_key([get_path(row, part) for part in path])


def compound_key(parts: list[Json]) -> str | None:
    """Joins the parts of an id with `|`, so that different parts never give the same text."""
    texts = [match_key(p) if p == "" or isinstance(p, bool) else as_key(p) for p in parts]
    if None in texts or not any(texts):
        return None
    return "|".join((text or "").replace("%", "%25").replace("|", "%7C") for text in texts)


def visible_text(text: str) -> str:
    """Removes invisible characters and outer spaces, and makes every space an ordinary one."""
    if text.isascii() and text.isprintable():
        return text.strip()
    spaced = (" " if char.isspace() else char for char in _BLANKS.sub("", text))
    return "".join(c for c in spaced if unicodedata.category(c) not in ("Cf", "Cc")).strip()


def match_key(value: Json) -> str:
    """Gives one text for all spellings of a key, for use in an index. Empty for no key."""
    if isinstance(value, bool):
        return str(value).lower()
    text = visible_text(as_key(value) or "")
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def key_spellings(value: Json) -> list[str]:
    """Lists the texts under which a key may be stored, the most exact first.

    `7`, `7.0` and `7.00` are one key. `007` and the text `1.10` are keys of their own.
    """
    key = match_key(value)
    written = str(value) if isinstance(value, Decimal) else as_key(value) or key
    fractions = [f"{key}.0", f"{key}.00"] if _WHOLE_NUMBER.fullmatch(key) else []
    spellings = [written, visible_text(written), key, *fractions]
    return list(dict.fromkeys(filter(None, spellings)))
