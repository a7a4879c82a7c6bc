"""The stored form of a window planner in a checkpoint. These keys are stored format 1."""

from syncline.base.exactjson import JsonObject
from syncline.stages.pull.id_hashes import pack, unpack
from syncline.stages.pull.result_cap import CapCheck, RowCounts
from syncline.stages.pull.window_planner import WindowPlanner
from syncline.stages.pull.window_scan import WindowScan
from syncline.store.serialization import Serializer


def _keys(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


_PLANNER = Serializer(
    WindowPlanner,
    **_keys("start end settled by_cursor divisible left proved gaps total most_pages times_cut"),
    **_keys("fullest_page has_start step ahead unknown_api counts assumed_empty cap_checks"),
    **_keys("untested_count"),
)
_SCAN = Serializer(
    WindowScan,
    **_keys("start end size parent_total rest_end halving total counted steady passes fruitless"),
    **_keys("recounts received served known_before cursor trail earlier_trails seen stamps asked"),
    **_keys("expected total_is_low testing_end end_tested has_changed_rows"),
)
_CAP_CHECK = Serializer(CapCheck, **_keys("start end count ids spans undivided"))
_COUNTS = Serializer(RowCounts, **_keys("earlier_most most cap"))


def dump_planner(planner: WindowPlanner) -> JsonObject:
    return _PLANNER.dump(planner) | {
        "left": [_dump_scan(scan) for scan in planner.left],
        "counts": _COUNTS.dump(planner.counts),
        "cap_checks": [_CAP_CHECK.dump(c) | {"ids": pack(c.ids)} for c in planner.cap_checks],
    }


def load_planner(stored: JsonObject) -> WindowPlanner:
    checks = [check | {"ids": set(unpack(check["ids"]))} for check in stored.get("cap_checks", [])]
    parts = {
        "left": [_load_scan(scan) for scan in stored["left"]],
        "counts": _COUNTS.load(stored.get("counts", {})),
        "cap_checks": [_CAP_CHECK.load(check) for check in checks],
    }
    return _PLANNER.load(stored | parts)


def _dump_scan(scan: WindowScan) -> JsonObject:
    stamps = {name: pack(times) for name, times in scan.stamps.items()}
    # Pages that are still in flight are asked for again.
    return _SCAN.dump(scan) | {"seen": pack(scan.seen), "stamps": stamps, "asked": scan.received}


def _load_scan(stored: JsonObject) -> WindowScan:
    stamps = {name: unpack(times) for name, times in stored["stamps"].items()}
    return _SCAN.load(stored | {"seen": set(unpack(stored["seen"])), "stamps": stamps})
