"""Reads the connections, strategies and code tables of the project that an import adds to."""

from dataclasses import dataclass
from pathlib import Path

from syncline.base.errors import UsageError
from syncline.base.exactjson import JsonObject, get_path
from syncline.config.files import YAML, files_in, the_one
from syncline.config.yamlfile import read_yaml
from syncline_tools.qeasy.layout import (
    DingtalkLayout,
    FeishuLayout,
    KingdeeLayout,
    Layout,
    QiqiaoLayout,
)
from syncline_tools.qeasy.report import ImportReport, MetadataPath

_LAYOUTS: dict[str, type[Layout]] = {
    "qiqiao": QiqiaoLayout,
    "dingtalk": DingtalkLayout,
    "feishu": FeishuLayout,
}
_USUAL_NAMES = {"kingdee": "erp", "wangdiantong": "wms", "http": "shop"}


@dataclass(frozen=True)
class ProjectFiles:
    config_dir: Path
    connections: dict[str, object]  # each one's type, by name

    @classmethod
    def of(cls, config_dir: Path) -> "ProjectFiles":
        if not config_dir.is_dir():
            raise UsageError(f"There is no folder {config_dir}. Make one with `syncline init`.")
        written = _read(config_dir, "connections") or {}
        return cls(config_dir, {name: get_path(spec, "type") for name, spec in written.items()})

    def connection(
        self, system: str, named: str | None, location: MetadataPath, report: ImportReport
    ) -> str:
        fitting = [name for name, kind in self.connections.items() if kind == system]
        if named in fitting or (named is None and len(fitting) == 1):
            return named or fitting[0]
        if named in self.connections:
            raise UsageError(
                f"{location.file} needs a connection of type {system}, and {named} is not one. "
                "Name another."
            )
        name = named or _USUAL_NAMES.get(system, system)
        # Which of several systems is meant is never guessed, so the name must match none.
        while name in self.connections:
            name = f"imported_{name}"
        others = f", or put one of {', '.join(fitting)} in its place" if fitting else ""
        report.supply(
            location, f"The connection {name}: add it to connections.yaml as {system}{others}."
        )
        return name

    def layout_of(self, strategy: str) -> Layout | None:
        """How a strategy of this project stores its records. None where there is none."""
        written = _read(self.config_dir / "strategies", strategy)
        if written is None:
            return None
        system = self.connections.get(str(get_path(written, "source.connection")))
        if system == "kingdee":
            keys = map(str, get_path(written, "source.fields") or [])
            return KingdeeLayout(columns={key.replace(".", "_"): key for key in keys})
        return _LAYOUTS.get(str(system), Layout)()

    def uses_qimen(self, connection: str) -> bool:
        spec = (_read(self.config_dir, "connections") or {}).get(connection)
        return bool(get_path(spec, "qimen"))

    def has_code_table(self, table: str) -> bool:
        return (self.config_dir / "codes" / f"{table}.csv").exists()


def _read(folder: Path, name: str) -> JsonObject | None:
    paths = files_in(folder, YAML).get(name)
    return read_yaml(the_one(paths)).data if paths else None
