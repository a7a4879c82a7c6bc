"""Formats CSV cells so that Excel changes no value and runs no formula."""

import re
import unicodedata
from decimal import Decimal

from syncline.base import exactjson
from syncline.base.exactjson import Json

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
# What Excel would take for a number or a date, and rewrite: 007, 1E5, 3-4, 12:30, (5), MAR1.
_REWRITTEN = re.compile(
    r"[\d.,]+(e[+-]?\d+)?|\d+([-/]\d+|(:\d+)+)|\d\d?[-/]\d\d?[-/]\d+|\(\d+\)"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)[- ]?\d+",
    re.IGNORECASE,
)
_FORMULA_SIGNS = ("=", "+", "-", "@")
_WHOLE_DIGITS, _ALL_DIGITS = 11, 15  # Excel shows no more in full, and keeps no more


def cell(value: Json) -> str:
    """Format a value. A leading apostrophe stops a formula, and a trailing tab keeps digits."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else exactjson.dumps(value).decode()
    if number := _NUMBER.fullmatch(text):
        digits = len(Decimal(text).as_tuple().digits)
        if len(number[1]) <= _WHOLE_DIGITS and digits <= _ALL_DIGITS:
            return text
    plain = unicodedata.normalize("NFKC", text).strip()
    if plain.startswith(_FORMULA_SIGNS) or text.startswith(("\t", "\r")):
        return f"'{text}"
    return f"{text}\t" if _REWRITTEN.fullmatch(plain) else text
