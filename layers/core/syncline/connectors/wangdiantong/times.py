"""Wangdiantong's times, which are Beijing time and name no zone."""

from datetime import datetime, timedelta, timezone, tzinfo

from syncline.base.errors import ConfigError
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.base.times import read_time

_BEIJING = timezone(timedelta(hours=8))
_FORMAT = "%Y-%m-%d %H:%M:%S"
_ENDS = {"start_time": "LAST_SYNC_TIME", "end_time": "CURRENT_TIME"}


def time_of(row: Json, *fields: str) -> datetime | None:
    """Read the first of these fields that holds a time. An empty one is 0000-00-00 00:00:00."""
    times = (read_time(get_path(row, field), _BEIJING) for field in fields)
    return next((time for time in times if time and time.year > 1970), None)


def beijing_text(epoch: int) -> str:
    return datetime.fromtimestamp(epoch, _BEIJING).strftime(_FORMAT)


def beijing_window(params: JsonObject, zone: tzinfo, longest: int | None) -> JsonObject:
    """Convert the window's ends from the strategy's zone to Beijing time."""
    readings = {key: _readings(key, params[key], zone) for key in _ENDS if key in params}
    chosen = [times[0] if key == "start_time" else times[-1] for key, times in readings.items()]
    if len(readings) == 2 and longest:
        # Where clocks go back, a time has two readings. Take the widest window that is allowed.
        pairs = [(start, end) for start in readings["start_time"] for end in readings["end_time"]]
        allowed = [pair for pair in pairs if (pair[1] - pair[0]).total_seconds() <= longest]
        chosen = list(max(allowed, key=lambda pair: pair[1] - pair[0], default=chosen))
    return {key: time.strftime(_FORMAT) for key, time in zip(readings, chosen, strict=True)}


def _readings(key: str, value: Json, zone: tzinfo) -> list[datetime]:
    try:
        time = datetime.strptime(str(value), _FORMAT).replace(tzinfo=zone)
    except ValueError:
        raise ConfigError(
            f"source.request.{key} is {value}, but Wangdiantong takes a time like "
            f'2026-01-02 10:00:00. Write "{{{{ {_ENDS[key]}|datetime }}}}".'
        ) from None
    return sorted(time.replace(fold=fold).astimezone(_BEIJING) for fold in (0, 1))
