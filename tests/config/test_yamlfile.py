from decimal import Decimal

import pytest

from syncline.base import limits
from syncline.base.errors import ConfigError
from syncline.config.yamlfile import read_yaml


@pytest.fixture
def read(folder):
    return lambda text: read_yaml(folder.write("a.yaml", text))


@pytest.mark.parametrize("text", ["no", "on", "0123", "1:30", "2026-01-01", "1e5", "1_0", "+86"])
def test_what_yaml_would_reinterpret_stays_as_typed(read, text):
    assert read(f"{text}: {text}").data == {text: text}


def test_numbers_keep_every_digit(read):
    values = read("a: [9007199254740993001, 12345678901234567.890, '1', !!str 2, True, ~]").data
    exact = [9007199254740993001, Decimal("12345678901234567.890"), "1", "2", True, None]
    assert repr(values["a"]) == repr(exact)


def test_a_file_from_windows_reads_the_same(read):
    file = read("\ufeff---\r\n# 客户\r\na:\r\n  名称: |\r\n    店\r\n")
    assert file.data == {"a": {"名称": "店\n"}}
    assert file.locate(("a", "名称", "absent")) == "a.yaml:4"


def test_a_keys_own_value_wins_over_a_merged_one(read):
    assert read("a: &x {p: 1, q: 2}\nb: {p: 3, <<: *x}").data["b"] == {"p": 3, "q": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n  b: 1\n  b: 2", ":3: a.b: .*duplicate of line 2"),
        ("a:\n\tb: 1", ":2: .*not tabs"),
        ("a:\n\u3000\u3000b: 1", ":2: .*full-width"),
        ("a: 1\nb：2\nc: 3", ":2: .*full-width colon"),
        ("type：SYNC\nb: 1", ":1: .*full-width colon"),
        ("a:\xa01\nb: 1", ":1: .*plain space"),
        ("a: 1\nb:2\nc: 3", ":2: .*space after the colon"),
        ("a: 1\nb: {{ record.id }}", ":2: .*quotes around a template"),
        ("a: {{LAST_SYNC_TIME}}000", ":1: .*quotes around a template"),
        ("schedule: */5 * * * *", r":1: .*starts with \*"),
        ("```yaml\na: 1\n```", ":1: .*Remove the ```"),
        ("a: 1\nb: 客户".encode("gbk"), ":2: .*not UTF-8"),
        ("a: 1".encode("utf-16"), ":1: .*not UTF-8"),
        ("a: \0", ": .*control character"),
        ("a: 1\n---\nb: 2", ":3: .*second document"),
        ("a: {b: 1, c：2}", ":1: c：2 has no value"),
        ("a: “{{ record.id }}”", ":1: Curly quotes"),
        ("- a", ":1: .*no keys"),
        ("a: !!python/name:os.getcwd x", ":1: The tag"),
        ("a: &x [*x]", ":1: No &x"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, text, message):
    with pytest.raises(ConfigError, match=f"^a.yaml{message}"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)),
        "a: " + "[" * 500 + "]" * 500,
        "#" * (limits.YAML_BYTES + 1),
    ],
    ids=["aliases", "nested aliases", "nesting", "size"],
)
def test_a_file_past_a_limit_is_refused(read, text):
    with pytest.raises(ConfigError, match="over the limit"):
        read(text)
