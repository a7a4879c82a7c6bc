"""Refuses a library of the hooks that the core layer holds in another version.

Lambda merges layers file by file, so two versions of one library become a broken mix of both.
"""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from syncline.config.problems import Report
from syncline_tools.starter import shipped_project

_CORE, _HOOKS = "layers/core/requirements.txt", "hooks/requirements.txt"
_BUILT = ".aws-sam/build/HooksLayer/python"
_LAMBDA = {
    "python_version": "3.13",
    "python_full_version": "3.13.0",
    "sys_platform": "linux",
    "platform_system": "Linux",
    "os_name": "posix",
}
_WHY = "Lambda merges the layers file by file, so two versions would break every run."


def check_requirements(project: Path) -> None:
    """Raises one `ConfigError` that lists every conflict."""
    if not (project / _HOOKS).is_file():
        return
    core = project / _CORE if (project / _CORE).is_file() else shipped_project() / _CORE
    pins = {
        canonicalize_name(pinned.name): Version(specifier.version)
        for _, pinned in _requirements(core, project)
        for specifier in pinned.specifier
        if specifier.operator == "=="
    }
    report = Report()
    for where, wanted in _requirements(project / _HOOKS, project):
        pin = pins.get(canonicalize_name(wanted.name))
        if pin and (wanted.url or not wanted.specifier.contains(pin)):
            report.add(
                f"{where}: `{wanted}` conflicts with {wanted.name} {pin} in the core layer. {_WHY} "
                "Remove the line; your hooks can import the core layer's version."
            )
    report.raise_any()
    # Only a build shows which versions pip chose, and what other libraries brought with them.
    built_from = project / _BUILT / "syncline_hooks/requirements.txt"
    if built_from.is_file() and built_from.read_bytes() == (project / _HOOKS).read_bytes():
        for installed in sorted((project / _BUILT).glob("*.dist-info")):
            name, _, version = installed.stem.rpartition("-")
            if (pin := pins.get(canonicalize_name(name))) and pin != Version(version):
                report.add(
                    f"{_HOOKS}: `sam build` installed {name} {version} for your hooks, and the "
                    f"core layer has {pin}. {_WHY} Add the line `{name}=={pin}` and build again."
                )
    report.raise_any()


def _requirements(
    path: Path, project: Path, including: tuple[Path, ...] = ()
) -> Iterator[tuple[str, Requirement]]:
    """Yield each requirement that applies on Lambda, with its file and line."""
    data = path.read_bytes()
    # `pip freeze > requirements.txt` writes UTF-16 in PowerShell.
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").splitlines()
    label = (path.relative_to(project) if path.is_relative_to(project) else path).as_posix()
    for number, line in enumerate(lines, 1):
        text = re.sub(r"(^|\s)#.*|\s--hash.*|\\$", "", line).strip()
        if nested := re.fullmatch(r"(?:-[rc]|--requirement|--constraint)[ =]*(.+)", text):
            other = path.parent / nested[1]
            if other.is_file() and other.resolve() not in including:
                yield from _requirements(other, project, (*including, other.resolve()))
            continue
        try:
            requirement = Requirement(text)
        except InvalidRequirement:  # An empty line, an option or a path, which pip checks.
            continue
        if not requirement.marker or requirement.marker.evaluate(_LAMBDA):
            yield f"{label}:{number}", requirement
