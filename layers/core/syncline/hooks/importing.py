"""Imports a hooks folder as a private package, which leaves `sys.path` alone.

So a hook's file hides no other module, and two folders, or two versions of one, do not mix.
"""

import builtins
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Mapping, Sequence
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

_PREFIX = "_syncline_hooks_"


def import_from(folder: Path, version: str, name: str) -> ModuleType:
    """Imports the module `name` from `folder`. Each `version` of a folder is imported once."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    spec = ModuleSpec(_PREFIX + version, None)
    spec.submodule_search_locations = [str(folder)]
    sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
    return importlib.import_module(f"{spec.name}.{name}")


def project_line(error: BaseException) -> str | None:
    """Returns the last line of the project's own code in an error's traceback, if it has one."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        package, _, module = frame.f_globals.get("__name__", "").partition(".")
        if package.startswith(_PREFIX):
            return f"hooks/{module.replace('.', '/')}.py, line {line}"
    return None


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        if path and name.startswith(_PREFIX):
            return FileFinder(path[0], (_Loader, [".py"])).find_spec(name)
        return None


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        # No bytecode: a layer is read-only, and a cache misses an edit made within one second.
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        super().exec_module(module)

    def _import(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        """The `import` statement of a hook, which also finds `helper` and `hooks.helper`."""
        package = self.name.partition(".")[0]
        top = name.partition(".")[0]
        if level == 0 and top == "hooks":
            return builtins.__import__(package + name.removeprefix(top), fromlist=fromlist)
        if level == 0 and _is_sibling(top, Path(sys.modules[package].__path__[0])):
            module = builtins.__import__(f"{package}.{name}", fromlist=fromlist)
            return module if fromlist else sys.modules[f"{package}.{top}"]
        return builtins.__import__(name, globals, locals, fromlist, level)


def _is_sibling(name: str, folder: Path) -> bool:
    """Tells whether this module is in the folder, and not in Python or an installed package."""
    if not ((folder / f"{name}.py").is_file() or (folder / name).is_dir()):
        return False
    other = importlib.util.find_spec(name)
    if other is None or other.origin is None:
        return True
    return other.has_location and Path(other.origin).resolve().is_relative_to(folder)
