"""Reads alerts.yaml, which names the chat robots. Secrets are filled in only when one is used."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

from syncline.base import redaction
from syncline.base.exactjson import Json
from syncline.config.environments import Environment
from syncline.config.files import YAML, files_in, the_one
from syncline.config.problems import KeyPath, Problem, suggest
from syncline.config.templates import (
    Names,
    fill,
    missing_secrets,
    names_used,
    readable_usages,
    template_problems,
)
from syncline.config.timing import DEFAULT_ZONE
from syncline.config.types import Secret, Several, Spec, Text
from syncline.config.validation import beyond, build
from syncline.config.yamlfile import read_yaml
from syncline.templating import Renderer

_SECRET_KEYS = ("url", "secret")


def _webhook(url: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[!-~]*)?", url := url.strip(), re.ASCII):
        raise ValueError(
            "This is not a URL. Copy the robot's whole webhook address, with https://."
        )
    return url


def _language(value: Any) -> Any:
    return re.split("[-_]", value.lower())[0] if isinstance(value, str) else value


class RobotSpec(Spec):
    type: Literal["dingtalk", "wecom", "feishu"] = Field(description="dingtalk, wecom or feishu.")
    url: Annotated[Secret, AfterValidator(_webhook)] = Field(
        description='the webhook address, as "{{ secret.ROBOT_URL }}".'
    )
    secret: Annotated[Text, AfterValidator(str.strip)] | None = Field(
        None, repr=False, description="the signing secret of a DingTalk or Feishu robot."
    )
    language: Annotated[Literal["zh", "en"], BeforeValidator(_language)] = Field(
        "zh", description="the language of the messages."
    )
    strategies: Several[Text] = Field([], description="report only these; by default, all.")

    def register_secrets(self) -> None:
        """Mask the URL, and the token in it, which is in the path for Feishu."""
        parts = urlsplit(self.url)
        tokens = [value for _, value in parse_qsl(parts.query)]
        if self.type == "feishu" or not tokens:
            tokens.append(parts.path.rstrip("/").rpartition("/")[2])
        for value in (self.url, self.secret or "", *tokens):
            redaction.register_secret(value)


class AlertsFile:
    """The file is optional. Without it, there are no robots."""

    def __init__(self, config_dir: Path, environment: Environment) -> None:
        paths = files_in(config_dir, YAML).get("alerts")
        self._file = read_yaml(the_one(paths)) if paths else None
        self._environment = environment
        self.entries = self._file.data if self._file else {}

    def check(self, strategies: Collection[str]) -> None:
        for_each = ((name, self._problems(name, strategies)) for name in self.entries)
        self._refuse([((name, *path), what) for name, found in for_each for path, what in found])

    def robot(self, name: str, secrets: Mapping[str, str]) -> RobotSpec:
        """Return a robot with its secrets filled in, or raise `ConfigError`."""
        entry = self.entries[name]
        found = {key: str(v) for key in names_used(entry, "secret") if (v := secrets.get(key))}
        for value in found.values():
            redaction.register_secret(value)
        problems = list(missing_secrets(entry, found))
        renderer = self._renderer(entry).bind(secret=found)
        robot, wrong = build(RobotSpec, fill(entry, renderer, problems, dict(problems)))
        self._refuse([((name, *path), what) for path, what in problems + beyond(problems, wrong)])
        assert robot is not None
        robot.register_secrets()
        return robot

    def setting(self, name: str, key: str) -> Json:
        """One of a robot's settings that hold no secret, with `env` filled in."""
        entry = self.entries[name]
        return fill(entry.get(key), self._renderer(entry), [], ())

    def covers(self, name: str, strategy: str) -> bool:
        """Whether this robot reports on this strategy. It needs no secret."""
        chosen = self._strategies(name)
        return not chosen or strategy in chosen

    def _problems(self, robot: str, strategies: Collection[str]) -> list[Problem]:
        entry = self.entries[robot]
        if not isinstance(entry, dict):  # It may be the URL, so it is not quoted.
            return [((), "A robot needs the keys `type` and `url`. Write them under its name.")]
        variables: dict[KeyPath, set[str]] = {(key,): {"env", "secret"} for key in _SECRET_KEYS}
        problems = list(template_problems(entry, Names(self._environment), variables))
        later = [path for path, usage in readable_usages(entry) if "secret" in usage.variables]
        filled = fill(entry, self._renderer(entry), problems, [*later, *dict(problems)])
        _, wrong = build(RobotSpec, filled)
        unfilled = [path for path in later if path[0] in _SECRET_KEYS]
        problems += [found for found in beyond(problems, wrong) if found[0] not in unfilled]
        if filled.get("type") == "wecom" and filled.get("secret"):
            problems.append((("secret",), "A WeCom robot takes no signature. Remove this key."))
        return problems or [
            (("strategies",), f"There is no strategy {name}. {suggest(name, strategies)}")
            for name in self._strategies(robot)
            if name not in strategies
        ]

    def _strategies(self, robot: str) -> list[str]:
        chosen = self.setting(robot, "strategies") or []
        return [str(name) for name in (chosen if isinstance(chosen, list) else [chosen])]

    def _renderer(self, entry: Json) -> Renderer:
        values = self._environment.values(names_used(entry, "env"))
        return Renderer(ZoneInfo(DEFAULT_ZONE), {"env": values})

    def _refuse(self, problems: list[Problem]) -> None:
        if self._file:
            self._file.refuse((path, redaction.redact(what)) for path, what in problems)
