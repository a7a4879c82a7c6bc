"""Collects what an import could not translate, what the user must supply, and what differs."""

from dataclasses import dataclass, field
from pathlib import Path

_LONGEST_KEY = 900  # YAML allows 1,024 characters
_NO_TAGS = str.maketrans("{}", "()")  # a marker may stand where a template is expected


@dataclass(frozen=True)
class Finding:
    file: str
    path: str  # a JSON path, such as $.request[2].value
    reason: str


@dataclass(frozen=True)
class MetadataPath:
    """A JSON path in a metadata file. `path / "request" / 2` goes deeper."""

    file: str
    path: str = "$"

    def __truediv__(self, step: str | int) -> "MetadataPath":
        if isinstance(step, int):
            return MetadataPath(self.file, f"{self.path}[{step}]")
        return MetadataPath(
            self.file, self.path + (f".{step}" if step.isidentifier() else f"[{step!r}]")
        )


class UntranslatableError(Exception):
    """No faithful translation is known. The message never quotes a value: it may be a secret."""


@dataclass
class ImportReport:
    path: Path
    untranslated: list[Finding] = field(default_factory=list)
    to_supply: list[Finding] = field(default_factory=list)
    differences: list[Finding] = field(default_factory=list)

    def marker(self, location: MetadataPath, reason: object) -> str:
        """List something as untranslated, and give the text that stands for it in the YAML."""
        ((key, why),) = self.marker_key(location, reason).items()
        return f"{key} {why}"

    def marker_key(self, location: MetadataPath, reason: object) -> dict[str, str]:
        """The same, for something that has no key of its own in the YAML."""
        self.untranslated.append(Finding(location.file, location.path, str(reason)))
        key = f"UNTRANSLATED: {location.path[:_LONGEST_KEY]}:"
        return {key.translate(_NO_TAGS): str(reason).translate(_NO_TAGS)}

    def supply(self, location: MetadataPath, reason: str) -> None:
        _list_once(self.to_supply, location, reason)

    def differs(self, location: MetadataPath, reason: str) -> None:
        _list_once(self.differences, location, reason)


def _list_once(findings: list[Finding], location: MetadataPath, reason: str) -> None:
    if all(finding.reason != reason for finding in findings):
        findings.append(Finding(location.file, location.path, reason))
