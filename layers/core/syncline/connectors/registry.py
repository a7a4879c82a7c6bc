"""Finds the connector for a connection's `type`: a built-in one, or the project's own."""

import inspect
from abc import ABC
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import TypeVar

from pydantic import PydanticUndefinedAnnotation, PydanticUserError

from syncline.base.errors import ConfigError
from syncline.config.connections import ConnectionSpec
from syncline.config.problems import Problem, suggest
from syncline.config.strategies import SourceSpec, TargetSpec
from syncline.connectors.base import Connector, ConnectorContext, Target
from syncline.hooks.library import HookLibrary

# Each is the name of a package in syncline.connectors, which is imported only when it is used.
BUILT_IN = ("dingtalk", "feishu", "http", "jushuitan", "kingdee", "qiqiao", "sql", "wangdiantong")

T = TypeVar("T")

_FOLDER = "connectors"
_GUIDE = "See docs/writing-a-connector.md."


class ConnectorRegistry:
    def __init__(self, hooks: HookLibrary | None = None) -> None:
        self._hooks = hooks or HookLibrary(None)

    @property
    def names(self) -> list[str]:
        return [*BUILT_IN, *self._hooks.modules_in(_FOLDER)]

    def load(self, name: str) -> type[Connector]:
        """Return the connector class for a type, or raise `ConfigError`."""
        file = f"hooks/{_FOLDER}/{name}.py"
        is_own = name in self._hooks.modules_in(_FOLDER)
        if name in BUILT_IN:
            if is_own:
                raise ConfigError(
                    f"{file} has the name of a built-in type. Rename the file and the "
                    "connection's `type`, or remove the file to use the built-in connector."
                )
            return _defined_in(import_module(f"syncline.connectors.{name}"), Connector)[0]
        if not is_own:
            own = f" For a system of your own, add {file}." if name.isidentifier() else ""
            raise ConfigError(f"The type is not known. {suggest(name, self.names)}{own}")
        module = self._hooks.module(f"{_FOLDER}.{name}")
        classes = _defined_in(module, Connector)
        if len(classes) != 1:
            raise ConfigError(
                f"{file} must define one class that extends syncline.connectors.Connector, "
                f"but it defines {len(classes)}. {_GUIDE}"
            )
        if fault := _fault(classes[0]):
            raise ConfigError(f"{file}: {classes[0].__name__} {fault} {_GUIDE}")
        for part in _defined_in(module, ABC):
            missing = sorted(getattr(part, "__abstractmethods__", ()))
            if missing and not part.__subclasses__():
                raise ConfigError(
                    f"{file}: {part.__name__} needs these methods: {', '.join(missing)}. {_GUIDE}"
                )
        return classes[0]

    def cannot_delete(self, name: str) -> bool:
        """Whether it is the project's own connector, and none of its targets has `delete`."""
        if name in BUILT_IN or self.load(name).__bases__ != (Connector,):
            return False
        values = vars(self._hooks.module(f"{_FOLDER}.{name}")).values()
        targets = [value for value in values if _extends(value, Target) and value is not Target]
        return bool(targets) and not any(hasattr(target, "delete") for target in targets)

    def problems(self, spec: ConnectionSpec) -> Iterator[Problem]:
        return self.load(spec.type).connection_problems(spec, self._hooks)

    def connect(self, name: str, spec: ConnectionSpec, context: ConnectorContext) -> Connector:
        if spec.offline:
            raise ConfigError(
                f"The connection {name} is offline, so it was not called. In the sandbox, this "
                f"means that the type {spec.type} has no fake. Otherwise remove `offline` from it."
            )
        spec.register_secrets()
        return self.load(spec.type)(name, spec, replace(context, hooks=self._hooks))


def _defined_in(module: ModuleType, base: type[T]) -> list[type[T]]:
    classes = {value for value in vars(module).values() if isinstance(value, type)}
    return [c for c in classes if issubclass(c, base) and c.__module__ == module.__name__]


def _fault(connector: type[Connector]) -> str | None:
    """Return what would keep a project's connector from working, and the fix."""
    if not _extends(getattr(connector, "connection_model", None), ConnectionSpec):
        return "needs `connection_model`: a class that extends ApiConnection or ConnectionSpec."
    if not (connector.source_model or connector.target_model):
        return "needs `source_model`, `target_model` or both."
    sides = (
        ("source", connector.source_model, SourceSpec),
        ("target", connector.target_model, TargetSpec),
    )
    for side, model, base in sides:
        if model and not _extends(model, base):
            return f"has a `{side}_model` that does not extend {base.__name__}."
        if model and getattr(connector, side) is getattr(Connector, side):
            return f"has a `{side}_model`, so it needs a `{side}` method."
    for spec in filter(None, (connector.connection_model, *(model for _, model, _ in sides))):
        try:
            spec.model_rebuild()
        except (PydanticUndefinedAnnotation, PydanticUserError) as error:
            return f"has a model, {spec.__name__}, with a wrong type: {error.message}."
    try:
        inspect.signature(connector).bind("name", "spec", "context")
    except TypeError:
        return "must have `def __init__(self, name, spec, context)`."
    return None


def _extends(model: object, base: type) -> bool:
    return isinstance(model, type) and issubclass(model, base)
