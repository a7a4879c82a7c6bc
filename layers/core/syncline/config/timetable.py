"""Reads the few keys of each strategy that the per-minute tick needs.

It imports neither pydantic nor Jinja, which makes a cold tick much faster. In a new process on
Python 3.11, `read_timetable` takes about 2 ms of CPU for 4 strategies and 17 ms for 59. Importing
and calling `load_project` takes 190 ms and 350 ms.
It also keeps one broken file from stopping the schedule of the other strategies.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

from syncline.base.errors import ConfigError
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.base.logs import Log
from syncline.config.environments import read_environment
from syncline.config.files import CSV, YAML, digest_files, files_in, the_one
from syncline.config.timing import DEFAULT_ZONE, valid_cron, valid_zone
from syncline.config.yamlfile import read_yaml

# Without Jinja, the tick can fill in these keys only, and only from one whole `{{ env.X }}`.
FROM_ENVIRONMENT = ("enabled", "schedule", "timezone", "reconcile.schedule")
AS_WRITTEN = ("type", "depends_on", "source", "source.mirror", "reconcile", "hooks")
ENV_REFERENCE = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")

_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True)
_FLAGS |= dict.fromkeys(("false", "no", "off", "0"), False)


@dataclass(frozen=True)
class Entry:
    name: str
    sync: bool
    enabled: bool
    schedule: str | None
    zone: ZoneInfo
    mirror: str  # its own name, or that of the strategy that feeds it
    reconcile_schedule: str | None
    depends_on: tuple[str, ...]
    has_hooks: bool


def read_timetable(config_dir: Path, environment: str | None = None) -> list[Entry]:
    """Return the entries by name. A file that cannot be read is logged and left out."""
    entries = []
    for name, paths in files_in(config_dir / "strategies", YAML).items():
        try:
            data = read_yaml(the_one(paths)).data
            timing = {
                k: _filled(get_path(data, k), config_dir, environment) for k in FROM_ENVIRONMENT
            }
            entries.append(_entry(name, data, timing))
        except (ConfigError, ValueError, TypeError) as error:
            message = "The strategy cannot be read, so it does not run. Run `syncline check`."
            Log(strategy=name).error(message, error=str(error))
    return entries


def config_digest(config_dir: Path) -> str:
    folders = {"": YAML, "strategies": YAML, "environments": YAML, "codes": CSV}
    groups = (files_in(config_dir / folder, kind).values() for folder, kind in folders.items())
    return digest_files(path for group in groups for paths in group for path in paths)


def valid_flag(value: Json) -> bool:
    if (flag := _FLAGS.get(str(value).lower())) is None:
        raise ValueError(f"{value!r} is neither true nor false. Write one of them.")
    return flag


def _filled(value: Json, config_dir: Path, environment: str | None) -> Json:
    reference = ENV_REFERENCE.fullmatch(value) if isinstance(value, str) else None
    if not reference:
        return value
    chosen = read_environment(config_dir, environment)
    values = chosen.values([reference[1]])
    if values.get(reference[1]) is None:
        raise ConfigError(chosen.lacks(reference[1]))
    return values[reference[1]]


def _entry(name: str, data: JsonObject, timing: JsonObject) -> Entry:
    if data.get("type") not in ("QUERY_ONLY", "SYNC"):
        raise ValueError("type is neither QUERY_ONLY nor SYNC.")
    depends_on = data.get("depends_on") or []
    schedule, reconcile = (timing[key] for key in ("schedule", "reconcile.schedule"))
    return Entry(
        name=name,
        sync=data["type"] == "SYNC",
        enabled=timing["enabled"] is None or valid_flag(timing["enabled"]),
        schedule=schedule and valid_cron(schedule),
        zone=ZoneInfo(valid_zone(timing["timezone"] or DEFAULT_ZONE)),
        mirror=str(get_path(data, "source.mirror") or name),
        reconcile_schedule=reconcile and valid_cron(reconcile),
        depends_on=tuple(map(str, depends_on if isinstance(depends_on, list) else [depends_on])),
        has_hooks=any(dict(data.get("hooks") or {}).values()),
    )
