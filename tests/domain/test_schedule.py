from zoneinfo import ZoneInfo

import pytest

from syncline.base.times import format_time, parse_time
from syncline.domain.schedule import first_due, next_runs

SHANGHAI = ZoneInfo("Asia/Shanghai")
DAYTIME = "1-59/4 8-23 * * *"


def test_a_schedule_rests_at_night_in_its_own_zone():
    runs = next_runs(DAYTIME, SHANGHAI, parse_time("2026-01-01 23:55", SHANGHAI), 3)
    assert [format_time(run, SHANGHAI) for run in runs] == [
        "2026-01-01 23:57:00",
        "2026-01-02 08:01:00",
        "2026-01-02 08:05:00",
    ]


def test_the_next_run_is_strictly_after_the_given_time():
    moment = parse_time("2026-01-02 08:01", SHANGHAI)
    assert first_due(DAYTIME, SHANGHAI, moment) == moment + 240
    assert first_due(DAYTIME, SHANGHAI, moment - 0.5) == moment


@pytest.mark.parametrize("cron", ["*/20 * * * *", "30 2 * * *", "10,40 1-3 * * *"])
@pytest.mark.parametrize("day", ["2026-03-29", "2026-10-25"])
def test_no_run_is_passed_over_while_the_clocks_change(cron, day):
    berlin = ZoneInfo("Europe/Berlin")
    midnight = parse_time(day, berlin)
    runs = next_runs(cron, berlin, midnight - 86400, 200)
    for now in range(midnight, midnight + 6 * 3600, 300):
        assert first_due(cron, berlin, now) == min(run for run in runs if run > now)
