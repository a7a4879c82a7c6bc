from decimal import Decimal

import pytest

from syncline.base import exactjson
from syncline.base.keys import key_spellings, match_key

SMALL = b'{"a":0.00000001,"b":0.0000000000,"c":-1.5e3,"d":"1E-8 \\" 2E+3"}'


def test_numbers_are_written_in_plain_digits_and_text_is_left_alone():
    assert exactjson.dumps(exactjson.loads(SMALL)) == SMALL.replace(b"-1.5e3", b"-1500")


def test_digests_keep_the_spelling_that_stored_ones_were_made_from():
    stored = b'{"a":1E-8,"b":0E-10,"c":-1.5E+3,"d":"1E-8 \\" 2E+3"}'
    value = exactjson.copy(exactjson.loads(SMALL))
    assert exactjson.digest(value) == exactjson.fingerprint(stored)


def test_a_huge_exponent_is_not_written_out():
    assert exactjson.dumps(Decimal("1e999999999")) == b"1E+999999999"


@pytest.mark.parametrize("value", [70, Decimal("70.0"), Decimal("7E+1"), "70.00", "\u200e70\xa0"])
def test_spellings_of_one_key_match(value):
    assert match_key(value) == "70"
    assert {"70", "70.0"} <= set(key_spellings(value))


@pytest.mark.parametrize("text", ["070", "1.10", "7E1", "A 1"])
def test_other_text_is_a_key_of_its_own(text):
    assert match_key(text) == text
