"""Finds, imports and checks the classes in a project's hooks folder."""

import difflib
import inspect
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from types import ModuleType

from syncline.base import exactjson
from syncline.base.errors import ConfigError
from syncline.base.redaction import redact
from syncline.hooks.importing import import_from
from syncline.hooks.points import POINTS, Hook
from syncline.hooks.tracebacks import describe


class HookLibrary:
    """A hooks folder as it is when first used. Make a new library to see later edits."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder.resolve() if folder else None

    def load(self, point: str, name: str) -> type[Hook]:
        """The class `name`, to be mounted at `point`."""
        if point not in POINTS:
            raise ConfigError(
                f"There is no hook point {point}.{_hint(point, POINTS)} "
                f"The points are {', '.join(POINTS)}."
            )
        hook = self.find(name)
        if not issubclass(hook, POINTS[point]):
            actual = next(key for key, base in POINTS.items() if issubclass(hook, base))
            raise ConfigError(
                f"hooks/{self._file(name)}: {name} is listed under {point}, but extends {actual}. "
                f"List it under {actual}, or write `class {name}({point})`."
            )
        return hook

    def find(self, name: str) -> type[Hook]:
        """The class `name`, whichever point it is for."""
        hook = self.find_class(name)
        if problem := _class_problem(hook):
            raise ConfigError(f"hooks/{self._file(name)}: {name} {problem}")
        return hook

    def find_class(self, name: str) -> type:
        """The class `name`, from the file that is named after it."""
        file = self._file(name)
        members = vars(self.module(file.stem))
        classes = {key: value for key, value in members.items() if isinstance(value, type)}
        if name not in classes:
            raise ConfigError(
                f"hooks/{file} has no class {name}.{_hint(name, classes)} "
                "Name the class exactly as the file spells it."
            )
        return classes[name]

    def module(self, name: str) -> ModuleType:
        """Import a module of the folder by its dotted name."""
        assert self._folder
        try:
            return import_from(self._folder, self._version, name)
        except (Exception, SystemExit) as error:
            file = f"hooks/{name.replace('.', '/')}.py"
            message = f"{file} cannot be imported. Fix this error in it:\n{describe(error)}"
            raise ConfigError(redact(message)) from None

    def modules_in(self, subfolder: str) -> list[str]:
        """The names of the modules in a subfolder, without those that start with _."""
        files = (self._folder / subfolder).glob("[!._]*.py") if self._folder else ()
        return sorted(file.stem for file in files)

    def digest(self, names: Iterable[str]) -> str:
        """A fingerprint of these hooks, in this order, and of the modules that they mention."""
        files = [self._file(name) for name in names]
        for file in files:  # the list grows as helpers are found
            words = set(re.findall(r"\w+", self._sources[file]))
            files += [
                other
                for other in self._sources
                if other not in files and other.parts[0].removesuffix(".py") in words
            ]
        return exactjson.digest([(file.as_posix(), self._sources[file]) for file in files])

    @cached_property
    def _sources(self) -> dict[Path, str]:
        if self._folder is None:
            return {}
        files = sorted(path.relative_to(self._folder) for path in self._folder.rglob("*.py"))
        return {
            file: (self._folder / file).read_text("utf-8", "backslashreplace")
            for file in files
            if not any(part.startswith(".") for part in file.parts)
        }

    @cached_property
    def _version(self) -> str:
        sources = {str(file): text for file, text in self._sources.items()}
        return exactjson.digest([str(self._folder), sources])

    def _file(self, name: str) -> Path:
        files = [file for file in self._sources if len(file.parts) == 1]
        found = [file for file in files if _plain(file.stem) == _plain(name)]
        if len(found) > 1:
            listed = " and ".join(f"hooks/{file}" for file in found)
            raise ConfigError(f"{listed} could both hold the hook {name}. Keep only one.")
        if not found:
            snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
            known = [re.sub(r"(?:^|_)(.)", lambda m: m[1].upper(), file.stem) for file in files]
            raise ConfigError(
                f"The hook {name} has no file.{_hint(name, known)} "
                f"Put `class {name}` in hooks/{snake}.py, or correct the name."
            )
        return found[0]


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _hint(name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def _class_problem(hook: type) -> str | None:
    """What would keep this class from working, and the fix."""
    if not (issubclass(hook, Hook) and issubclass(hook, tuple(POINTS.values()))):
        return f"must extend one of {', '.join(POINTS)}, imported from syncline.hooks."
    if hook.__init__ is not Hook.__init__:
        return (
            "defines __init__, but syncline makes the instance and sets its attributes. "
            "Move that code into run(), or into class attributes."
        )
    if hook.run is Hook.run or not callable(hook.run):
        return "has no run method. Add `def run(self) -> None:`."
    if inspect.iscoroutinefunction(hook.run) or inspect.isgeneratorfunction(hook.run):
        return "must have a plain run method, without `async` or `yield`."
    try:
        inspect.signature(hook.run).bind(None)
    except TypeError:
        return "must have `def run(self)`. It finds request, response and the rest on self."
    return None
