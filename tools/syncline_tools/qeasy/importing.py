"""Imports metadata files as a new file in strategies/."""

import re
from pathlib import Path

from syncline.base.errors import UsageError
from syncline.config.files import YAML, files_in
from syncline.config.timing import valid_cron
from syncline_tools.qeasy import yamltext
from syncline_tools.qeasy.metadata import read_metadata
from syncline_tools.qeasy.project import ProjectFiles
from syncline_tools.qeasy.report import ImportReport
from syncline_tools.qeasy.strategy import Translation
from syncline_tools.qeasy.systems import NO_OP

_USUAL_SCHEDULE = "*/5 * * * *"


def import_strategy(
    config_dir: Path,
    name: str,
    source: Path,
    target: Path | None = None,
    schedule: str | None = None,
    connection: str | None = None,
    target_connection: str | None = None,
    call_back_target: Path | None = None,
) -> ImportReport:
    """Writes the strategy file. Raises `UsageError` on bad input, with nothing written."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UsageError(f"{name!r} cannot name a strategy. Use letters, digits, _ and -.")
    project = ProjectFiles.of(config_dir)
    folder = config_dir / "strategies"
    names = [name, f"{name}_callback"] if call_back_target else [name]
    for taken, paths in files_in(folder, YAML).items():
        if taken.lower() in map(str.lower, names):
            raise UsageError(f"{paths[0]} already exists. Choose another name, or remove it.")
    try:
        cron = valid_cron(_USUAL_SCHEDULE if schedule is None else schedule)
    except ValueError as error:
        raise UsageError(f"The schedule {error}") from None
    reading, writing = read_metadata(source), read_metadata(target) if target else None
    if reading.api == NO_OP or reading.raw.get("effect") == "EXECUTE":
        raise UsageError(f"{source} is a target's metadata. Give the source's as --source.")
    if writing and writing.api != NO_OP and writing.raw.get("effect") == "QUERY":
        raise UsageError(f"{target} is a source's metadata. Give the target's as --target.")

    if call_back_target and (writing is None or writing.api == NO_OP):
        raise UsageError("--callback-target follows a write. Give the first target as --target.")
    second = read_metadata(call_back_target) if call_back_target else None

    report = ImportReport(folder / f"{name}.yaml")
    if schedule is None:
        report.differs(
            reading.location, f"Metadata holds no schedule, so this one is {cron}. Set `schedule`."
        )
    trees = Translation(project, report, second).strategies(
        reading, writing, cron, (connection, target_connection)
    )
    notes = [f"To supply: {finding.reason}" for finding in report.to_supply]
    notes += [f"Differs: {finding.reason}" for finding in report.differences]
    _write_new(report.path, yamltext.dump(trees[0], ["Imported from Qeasy.", *notes]))
    if call_back_target:
        heading = f"Imported from Qeasy: the callBackStrategy of {name}, whose file has the notes."
        _write_new(folder / f"{names[1]}.yaml", yamltext.dump(trees[1], [heading]))
    return report


def _write_new(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Check the folder.") from None
