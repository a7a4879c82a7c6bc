"""The values of `secret.X`: the keys of the stack's one JSON secret."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from syncline.base import exactjson, redaction
from syncline.base.clock import Clock
from syncline.base.errors import ConfigError
from syncline.store.aws import plain_errors

_KEPT_SECONDS = 300


class StackSecret(Mapping[str, str]):
    """Fetched when a value is first asked for."""

    def __init__(self, secret_id: str | None, client: Callable[[], Any], clock: Clock) -> None:
        self._id, self._client, self._clock = secret_id, client, clock
        self._values: dict[str, str] | None = None
        self._fetched_at = 0.0
        self._lock = threading.Lock()

    def __getitem__(self, key: str) -> str:
        return self._current()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._current())

    def __len__(self) -> int:
        return len(self._current())

    def forget(self) -> None:
        self._values = None

    def has_changed(self) -> bool:
        """Fetches it again, if it was in use: a refused login may mean a new password."""
        used, self._values = self._values, None
        return used is not None and self._current() != used

    def explain(self, message: str) -> str:
        """Adds the command that sets it to a message that names a missing key."""
        named = set(re.findall(r"\bsecret\.(\w+)", message))
        if self._values is None or all(self._values.get(key) for key in named):
            return message
        return f"{message}\n{self._how_to_set}"

    @property
    def _how_to_set(self) -> str:
        return (
            "Write every key into one JSON object in secrets.json, and run `aws secretsmanager "
            f"put-secret-value --secret-id {self._id} --secret-string file://secrets.json`."
        )

    def _current(self) -> dict[str, str]:
        with self._lock:
            if self._values is None or self._clock.now() - self._fetched_at > _KEPT_SECONDS:
                self._values, self._fetched_at = self._fetch(), self._clock.now()
            return self._values

    def _fetch(self) -> dict[str, str]:
        try:
            written = exactjson.loads(self._text())
        except ValueError:
            written = None
        if not isinstance(written, dict):
            raise ConfigError(f"The stack's secret is not a JSON object. {self._how_to_set}")
        values = {key: text for key, value in written.items() if (text := exactjson.as_key(value))}
        for value in values.values():
            redaction.register_secret(value)
        return values

    def _text(self) -> str:
        if not self._id:
            raise ConfigError("SYNCLINE_SECRET is not set. Deploy the function with template.yaml.")
        client = self._client()
        with plain_errors("The stack's secret"):
            try:
                return str(client.get_secret_value(SecretId=self._id).get("SecretString", ""))
            except client.exceptions.ResourceNotFoundException:
                return "{}"  # The template makes it without a value.
