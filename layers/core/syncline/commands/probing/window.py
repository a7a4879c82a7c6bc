"""What a source's window does, learnt by aiming small windows at one known row."""

from collections import Counter
from itertools import combinations

from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.base.times import read_date
from syncline.commands.probing.asking import ProbeClient

_NEAR = 2  # seconds on each side of a stamp, so that neither bound matters
_AWAY = 60
UNTOLD: JsonObject = dict.fromkeys(
    ("window_honoured", "window_field", "unit", "start_inclusive", "end_inclusive")
)


def window_facts(asker: ProbeClient, rows: list[Json]) -> JsonObject:
    run = asker.run
    row = _most_telling(asker, rows) if run.strategy.source.has_window else None
    if row is None:
        return UNTOLD
    aim = _WindowProbe(asker, row)
    honoured = aim.is_honoured()
    near = {at: aim.shows(at - _NEAR, at + _NEAR) for at in sorted(set(aim.stamps.values()))}
    if not honoured or not any(near.values()):
        return UNTOLD | {"window_honoured": False if honoured is False else None}
    # With no end bound, every window that starts early enough shows the row.
    shown = [at for at in near if near[at]]
    at = shown[-1]
    unit = _unit(asker, at)
    facts: JsonObject = UNTOLD | {"window_honoured": True, "unit": unit}
    if None in near.values() or (len(shown) > 1 and run.strategy.source.has_window_end):
        return facts
    fields = [field for field, stamp in aim.stamps.items() if stamp == at]
    if len(fields) == 1 and _spread(aim.stamps) > _NEAR:
        facts["window_field"] = fields[0]
    return facts | aim.bounds(fields[0], unit)


def _spread(stamps: dict[str, int]) -> float:
    """How far apart a row's closest two stamps are. A lone stamp has no rival."""
    return min((abs(a - b) for a, b in combinations(stamps.values(), 2)), default=float("inf"))


def is_edited(asker: ProbeClient, row: Json) -> bool:
    stamps = asker.run.source.facts(row).stamps
    return bool(stamps) and _spread(stamps) > _NEAR


def _most_telling(asker: ProbeClient, rows: list[Json]) -> Json:
    """An edited row, whose times differ, and which shares them with few others."""
    stamped = [(row, stamps) for row in rows if (stamps := asker.run.source.facts(row).stamps)]
    crowd = Counter(at for _, stamps in stamped for at in stamps.values())

    def rank(pair: tuple[Json, dict[str, int]]) -> tuple[bool, int]:
        return _spread(pair[1]) <= _NEAR, sum(crowd[at] for at in pair[1].values())

    return min(stamped, key=rank)[0] if stamped else None


def _unit(asker: ProbeClient, at: int) -> str:
    """How the request spells its times, which the source has just been seen to understand."""
    spelled = str(asker.run.source_params(at, at))
    return "milliseconds" if f"{at}000" in spelled else "seconds" if str(at) in spelled else "text"


class _WindowProbe:
    def __init__(self, asker: ProbeClient, row: Json) -> None:
        self._asker, self._run, self._row = asker, asker.run, row
        self.stamps = asker.run.source.facts(row).stamps
        self._saw_strays = False

    def shows(self, start: int, end: int, respell: tuple[str, str] | None = None) -> bool | None:
        params = self._run.source_params(start, end)
        listing = self._asker.listing(_respelled(params, *respell) if respell else params)
        last = end + _NEAR if self._run.strategy.source.has_window_end else float("inf")
        for row in listing.rows:
            stamps = self._run.source.facts(row).stamps.values()
            self._saw_strays |= bool(stamps) and not any(start - _NEAR <= t <= last for t in stamps)
        if self._asker.name(self._row) in map(self._asker.name, listing.rows):
            return True
        return False if listing.is_whole else None

    def is_honoured(self) -> bool | None:
        first, last = min(self.stamps.values()), max(self.stamps.values())
        shown = [self.shows(last + _NEAR, last + 2 * _NEAR)]
        if self._run.strategy.source.has_window_end:
            shown.append(self.shows(max(first - _AWAY, 0), max(first - _NEAR, 0)))
        if any(shown) or (None in shown and self._saw_strays):
            return False
        return None if None in shown else True

    def bounds(self, field: str, unit: str) -> JsonObject:
        """A bound can be tried only where it can be put on the very instant of the stamp."""
        at, raw = self.stamps[field], str(get_path(self._row, field))
        in_milliseconds = raw.isdecimal() and raw[:-3] == str(at)
        respell = (f"{at}000", raw) if in_milliseconds and unit == "milliseconds" else None
        written = read_date(raw, self._run.strategy.zone)
        is_whole = raw in (str(at), f"{at}000") or (written and not written.microsecond)
        if not (respell or is_whole):
            return {}
        has_end = self._run.strategy.source.has_window_end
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
