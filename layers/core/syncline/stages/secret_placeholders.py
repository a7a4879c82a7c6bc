"""Stored requests hold a placeholder for each secret, which is filled in only at send time."""

import re
import uuid
from collections.abc import Iterator, Mapping

from syncline.base.errors import TemplateError
from syncline.base.exactjson import Json
from syncline.domain.progress import Control
from syncline.store.state import States


class SecretPlaceholders(Mapping[str, str]):
    """Takes the place of `secret` in templates, and gives placeholders instead of values."""

    def __init__(self, secrets: Mapping[str, str], salt: str) -> None:
        self._secrets, self._salt = secrets, salt
        self._pattern = re.compile(rf"<secret ([^<>]+) {self._salt}>")

    def __getitem__(self, name: str) -> str:
        if not self._secrets.get(name):
            raise KeyError(name)
        return f"<secret {name} {self._salt}>"

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def resolve(self, value: Json) -> Json:
        """Return the value with each placeholder replaced by its secret."""
        if not self._salt:
            return value
        if isinstance(value, str):
            return self._pattern.sub(self._secret, value)
        if isinstance(value, dict):
            return {key: self.resolve(inner) for key, inner in value.items()}
        return [self.resolve(inner) for inner in value] if isinstance(value, list) else value

    def _secret(self, placeholder: re.Match[str]) -> str:
        if not (secret := self._secrets.get(placeholder[1])):
            raise TemplateError(
                f"The stored request needs secret.{placeholder[1]}, which has no value any more. "
                "Set it again, then `retry`."
            )
        return secret


def salt_of(states: States, strategy: str, *, dry: bool) -> str:
    """Return the strategy's salt. Without one, a record could get a secret by spelling its name.

    A dry run creates no salt, but uses the stored one to compare with what was sent.
    """
    control = states.progress(strategy).control if dry else states.control(strategy, _salted)
    return control.salt or ""


def _salted(control: Control) -> None:
    control.salt = control.salt or uuid.uuid4().hex[:16]
