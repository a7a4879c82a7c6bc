"""The stack's secret in Secrets Manager: one JSON object that holds the values of `secret.X`."""

import threading
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from syncline.base import exactjson, redaction
from syncline.base.errors import ConfigError
from syncline.store.aws import Aws, error_code, plain_errors

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.parameters import SecretsProvider

_MAX_AGE_SECONDS = 300


class StackSecret(Mapping[str, str]):
    """The secret's values. They are fetched on first use, and Powertools caches them."""

    def __init__(self, secret_id: str | None, aws: Aws) -> None:
        self._id, self._aws = secret_id, aws
        self._provider: SecretsProvider | None = None
        self._last_used: dict[str, str] | None = None
        self._missing: set[str] = set()
        self._lock = threading.Lock()

    def __getitem__(self, key: str) -> str:
        values = self._values()
        if key not in values:
            self._missing.add(key)
        return values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values())

    def __len__(self) -> int:
        return len(self._values())

    def clear_cache(self) -> None:
        self._last_used, self._missing = None, set()
        if self._provider:
            self._provider.clear_cache()  # type: ignore[no-untyped-call]

    def has_changed(self) -> bool:
        """Fetch the secret again if it was used, and compare. A password may have been rotated."""
        used = self._last_used
        self.clear_cache()
        return used is not None and self._values() != used

    def with_advice(self, message: str) -> str:
        """Add the command that sets the secret, if a key was asked for and is not there."""
        if not self._missing:
            return message
        keys = ", ".join(sorted(self._missing))
        return f"{message}\nThe stack's secret has no {keys}. {self._how_to_set}"

    @property
    def _how_to_set(self) -> str:
        return (
            "Write every key into one JSON object in secrets.json, and run `aws secretsmanager "
            f"put-secret-value --secret-id {self._id} --secret-string file://secrets.json`."
        )

    def _values(self) -> dict[str, str]:
        with self._lock:
            values = self._last_used = _parse(self._text())
        if values is None:
            raise ConfigError(f"The stack's secret is not a JSON object. {self._how_to_set}")
        return values

    def _text(self) -> str | bytes:
        # This imports boto3, which a tick does not need.
        from aws_lambda_powertools.utilities.parameters import GetParameterError, SecretsProvider

        if not self._id:
            raise ConfigError("SYNCLINE_SECRET is not set. Deploy the function with template.yaml.")
        with plain_errors("The stack's secret"):
            if self._provider is None:
                self._provider = SecretsProvider(boto3_client=self._aws.client("secretsmanager"))
            try:
                text = self._provider.get(self._id, max_age=_MAX_AGE_SECONDS)
            except GetParameterError as error:
                cause = error.__context__ or error
                if error_code(cause) != "ResourceNotFoundException":
                    raise cause from None
                return "{}"  # The template creates the secret without a value.
        assert isinstance(text, str | bytes)
        return text


@lru_cache(maxsize=1)
def _parse(text: str | bytes) -> dict[str, str] | None:
    """The values, each registered for masking. None if the text is not a JSON object."""
    try:
        written = exactjson.loads(text)
    except ValueError:
        return None
    if not isinstance(written, dict):
        return None
    values = {key: value for key, raw in written.items() if (value := exactjson.as_key(raw))}
    for value in values.values():
        redaction.register_secret(value)
    return values
