from zoneinfo import ZoneInfo

import pytest

from syncline.base.errors import UsageError
from syncline.base.times import format_time, parse_duration, parse_time, read_time

SHANGHAI = ZoneInfo("Asia/Shanghai")
MIDNIGHT = 1_767_283_200  # 2026-01-02 in Shanghai


@pytest.mark.parametrize(
    "text",
    ["2026-01-02", " 2026/1/2 ", "2026.1.2", "2026年1月2日", "20260102", "１７６７２８３２００"],
)
def test_a_date_is_its_midnight_in_the_zone(text):
    assert parse_time(text, SHANGHAI) == MIDNIGHT


@pytest.mark.parametrize(
    "text",
    [
        *("2026-01-02 08:30", "2026-01-02T08:30:00.537", "2026/1/2 8：30：00", "20260102083000"),
        *("2026-01-02T00:30:00Z", "2026-01-02 09:30:00+09:00", "2026年1月2日8时30分"),
    ],
)
def test_a_time_is_read_in_its_usual_spellings(text):
    assert format_time(parse_time(text, SHANGHAI), SHANGHAI) == "2026-01-02 08:30:00"


@pytest.mark.parametrize("text", ["0", "1970-01-01"])
def test_the_beginning_is_zero(text):
    assert parse_time(text, SHANGHAI) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1767283200000", "milliseconds"),
        ("2026", "1970"),
        ("20261340", "1970"),
        ("01/02/2026", "year first"),
        ("2026-02-30", "not a time"),
        ("-5", "not a time"),
        ("", "not a time"),
    ],
)
def test_a_time_that_could_be_misread_is_refused(text, message):
    with pytest.raises(UsageError, match=message):
        parse_time(text, SHANGHAI)


@pytest.mark.parametrize(
    "value",
    [
        *("Tue, 14 May 2024 08:00:00 +0000", "Tue, 14 May 2024 08:00:00 GMT"),
        *("Tue May 14 2024 16:00:00 GMT+0800 (中国标准时间)", "Tue May 14 16:00:00 CST 2024"),
        "Tue May 14 2024 03:00:00 GMT-0500 (Central Daylight Time)",
        *("/Date(1715673600000)/", "/Date(1715673600000+0800)/", "\\/Date(1715673600000)\\/"),
        *("2024-05-14T16:00:00.0000000+08:00", "2024-05-14 16:00:00 +0800 CST"),
        *("5/14/2024 4:00:00 PM", "14.05.2024 16:00", "May 14, 2024, 4:00:00\u202fPM"),
        *("2024/5/14 下午 4:00:00", "2024/5/14 星期二 16:00:00", "2024-05-14 4:00 pm"),
        *(1715673600, "1715673600000", 1715673600 * 10**6, 1715673600 * 10**9, "20240514160000"),
    ],
)
def test_a_time_means_the_same_however_a_system_writes_it(value):
    assert read_time(value, SHANGHAI).timestamp() == 1715673600


@pytest.mark.parametrize(
    "value",
    [
        *("5/6/2024 8:00", "May 2024", "14 May", "14-MAY-24", "14 May 2024 08:00 EST", "SO-2024"),
        *("2024-13-05", "0000-00-00 00:00:00", 638512704000000000, "1e99", "", None, True, []),
    ],
)
def test_a_time_that_needs_a_guess_is_not_read(value):
    assert read_time(value, SHANGHAI) is None


def test_durations_take_a_unit_or_are_seconds():
    texts = ["120", "120s", "120 s", "5m", "1.5H", "30d", "2天"]
    assert list(map(parse_duration, texts)) == [120, 120, 120, 300, 5400, 2592000, 172800]


@pytest.mark.parametrize("text", ["", "-1", "5 months", "500ms", "0.5s"])
def test_anything_else_is_no_duration(text):
    with pytest.raises(UsageError, match="not a duration"):
        parse_duration(text)
