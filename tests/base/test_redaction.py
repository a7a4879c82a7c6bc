import base64
import html
import json
import re
from urllib.parse import quote, quote_plus

import pytest

from syncline.base.redaction import redact, register_secret

SECRETS = ["k3Y/with+sign=&<'\"\\ end", "密钥/Abc+😀-0123456", "p%41ss/W+rd", "a/B+"]


def lower_hex(text):
    return re.sub(r"%[0-9A-F]{2}", lambda escape: escape[0].lower(), text)


ENCODINGS = {
    "plain": lambda secret: secret,
    "percent": lambda secret: quote(secret, safe=""),
    "lower-case hex, / kept": lambda secret: lower_hex(quote(secret)),
    "form": quote_plus,
    "every byte": lambda secret: "".join(f"%{byte:02x}" for byte in secret.encode()),
    "twice": lambda secret: quote(quote(secret, safe="")),
    "GBK": lambda secret: quote(secret, encoding="gb18030"),
    "plus read as a space": lambda secret: secret.replace("+", " "),
    "JSON": lambda secret: json.dumps(secret)[1:-1],
    "PHP JSON": lambda secret: json.dumps(secret)[1:-1].replace("/", "\\/"),
    ".NET JSON": lambda secret: json.dumps(secret)[1:-1].replace("+", "\\u002B"),
    "JSON in JSON": lambda secret: json.dumps(json.dumps(secret)[1:-1])[1:-1],
    "HTML": html.escape,
    "HTML numbers": lambda secret: "".join(f"&#x{ord(letter):X};" for letter in secret),
    "a URL in JSON": lambda secret: quote(secret).replace("/", "\\/"),
    "Python bytes": lambda secret: repr(secret.encode())[2:-1],
    "read as Latin-1": lambda secret: secret.encode().decode("latin-1"),
}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_a_secret_is_masked_however_it_is_quoted_back(encode):
    for secret in SECRETS:
        register_secret(secret)
        text = f"100%25 İ &amp; bad key: {encode(secret)} (%E4, {encode(secret)})"
        assert redact(text) == "100%25 İ &amp; bad key: *** (%E4, ***)"


def test_a_long_secret_is_masked_in_any_case_in_hex_and_in_base64():
    secret = "Long-Secret-0123?>"
    register_secret(secret)
    raw = secret.encode()
    for text in secret.upper(), raw.hex(), base64.b64encode(raw).decode():
        assert redact(text) == "***"
    for user in b"a:", b"ab:", b"abc:":
        shown = redact(base64.urlsafe_b64encode(user + raw).decode())
        assert len(shown.replace("***", "").rstrip("=")) <= 7


def test_other_text_stays_as_it_is():
    register_secret("abc")
    register_secret("Tea-Shop")
    tree = {"abc": ["tea-shop", "50%2F50 &nosuch; \\u4e2d C:\\Users", 7, None]}
    assert redact(tree) == tree


def test_a_secret_of_digits_is_masked_as_a_number_too():
    register_secret("80417263")
    assert redact({"key": 80417263, "id": 80417264}) == {"key": "***", "id": 80417264}
