"""What a command finds on this machine: the project's folder, and secrets in the process."""

import os
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path

from syncline.base import redaction


class ProcessSecrets(Mapping[str, str]):
    """The process's variables. One that is read as a secret is masked from then on."""

    def __getitem__(self, name: str) -> str:
        redaction.register_secret(os.environ[name])
        return os.environ[name]

    def __iter__(self) -> Iterator[str]:
        return iter(())  # Which variables are secrets is known only by their being asked for.

    def __len__(self) -> int:
        return 0


def config_dir(asked: Namespace) -> Path:
    return Path(asked.project, "layers", "config")
