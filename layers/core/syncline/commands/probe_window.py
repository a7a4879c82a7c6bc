"""Finds out what a source's window does, by asking for small windows around one known row."""

from collections import Counter
from itertools import combinations

from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.base.times import read_date
from syncline.commands.probe_lists import ProbeClient
from syncline.connectors.base import Source

_NEAR = 2  # seconds on each side of a stamp, so that neither bound matters
_AWAY = 60
UNKNOWN: JsonObject = dict.fromkeys(
    ("window_honoured", "window_field", "unit", "start_inclusive", "end_inclusive")
)


def window_facts(client: ProbeClient, rows: list[Json]) -> JsonObject:
    spec = client.strategy.source
    row = _best_row(client, rows) if spec.has_window else None
    if row is None:
        return UNKNOWN
    # Dates or hours cannot be put close to a row's time.
    if client.pages.window.step > 1 or client.source.has_coarse_times:
        return UNKNOWN | {"unit": client.pages.window.unit}
    probe = _WindowProbe(client, row)
    honoured = probe.is_honoured()
    near = {at: probe.shows(at - _NEAR, at + _NEAR) for at in sorted(set(probe.stamps.values()))}
    if not honoured or not any(near.values()):
        return UNKNOWN | {"window_honoured": False if honoured is False else None}
    # With no end bound, every window that starts early enough shows the row.
    shown = [at for at in near if near[at]]
    at = shown[-1]
    unit = client.pages.window.unit
    facts: JsonObject = UNKNOWN | {"window_honoured": True, "unit": unit}
    if None in near.values() or (len(shown) > 1 and spec.has_window_end):
        return facts
    fields = [field for field, stamp in probe.stamps.items() if stamp == at]
    if len(fields) == 1 and _spread(probe.stamps) > _NEAR:
        facts["window_field"] = fields[0]
    return facts | probe.bounds(fields[0], unit)


def _spread(stamps: dict[str, int]) -> float:
    """Returns the seconds between a row's two closest times, or infinity if it has only one."""
    return min((abs(a - b) for a, b in combinations(stamps.values(), 2)), default=float("inf"))


def is_edited(source: Source, row: Json) -> bool:
    stamps = source.metadata(row).stamps
    return bool(stamps) and _spread(stamps) > _NEAR


def _best_row(client: ProbeClient, rows: list[Json]) -> Json:
    """Prefers an edited row, whose times differ, and one that shares them with few others."""
    stamped = [(row, stamps) for row in rows if (stamps := client.source.metadata(row).stamps)]
    rows_at = Counter(at for _, stamps in stamped for at in stamps.values())

    def rank(pair: tuple[Json, dict[str, int]]) -> tuple[bool, int]:
        return _spread(pair[1]) <= _NEAR, sum(rows_at[at] for at in pair[1].values())

    return min(stamped, key=rank)[0] if stamped else None


class _WindowProbe:
    def __init__(self, client: ProbeClient, row: Json) -> None:
        self._client, self._spec, self._row = client, client.strategy.source, row
        self.stamps = client.source.metadata(row).stamps
        self._saw_rows_outside = False

    def shows(self, start: int, end: int, respell: tuple[str, str] | None = None) -> bool | None:
        params = self._client.pages.window.params(start, end)
        listing = self._client.listing(_respelled(params, *respell) if respell else params)
        last = end + _NEAR if self._spec.has_window_end else float("inf")
        for row in listing.rows:
            stamps = self._client.source.metadata(row).stamps.values()
            if stamps and not any(start - _NEAR <= at <= last for at in stamps):
                self._saw_rows_outside = True
        if self._client.name(self._row) in map(self._client.name, listing.rows):
            return True
        return False if listing.is_whole else None

    def is_honoured(self) -> bool | None:
        first, last = min(self.stamps.values()), max(self.stamps.values())
        shown = [self.shows(last + _NEAR, last + 2 * _NEAR)]
        if self._spec.has_window_end:
            shown.append(self.shows(max(first - _AWAY, 0), max(first - _NEAR, 0)))
        if any(shown) or (None in shown and self._saw_rows_outside):
            return False
        return None if None in shown else True

    def bounds(self, field: str, unit: str) -> JsonObject:
        """Tests whether each bound is inclusive, if it can be put on the row's exact time."""
        at, raw = self.stamps[field], str(get_path(self._row, field))
        in_milliseconds = raw.isdecimal() and raw[:-3] == str(at)
        respell = (f"{at}000", raw) if in_milliseconds and unit == "milliseconds" else None
        written = read_date(raw, self._client.strategy.zone)
        is_whole = raw in (str(at), f"{at}000") or (written and not written.microsecond)
        if not (respell or is_whole):
            return {}
        has_end = self._spec.has_window_end
        return {
            "start_inclusive": self.shows(at, at + _NEAR, respell),
            "end_inclusive": self.shows(at - _NEAR, at, respell) if has_end else None,
        }


def _respelled(value: Json, old: str, new: str) -> Json:
    if isinstance(value, dict):
        return {key: _respelled(inner, old, new) for key, inner in value.items()}
    if isinstance(value, list):
        return [_respelled(inner, old, new) for inner in value]
    if isinstance(value, str):
        return value.replace(old, new)
    return int(new) if value == int(old) else value
