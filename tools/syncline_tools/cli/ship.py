"""`ship`: new hooks and configuration for a deployed stack, and nothing else.

It edits the template that the stack already has, so no other resource or parameter can change.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

import syncline
from syncline.base.clock import Clock
from syncline.base.errors import SynclineError, UsageError
from syncline.commands import Result
from syncline.commands.check import check_project
from syncline.config.project import load_project
from syncline.hooks.library import HookLibrary
from syncline_tools.cli.deployed import CORE, Deployed, Files, Layer
from syncline_tools.cli.stack import error_code, stack_sender

_DEPLOY = "Nothing was shipped. Run `sam build && sam deploy`."


_SHIPPED = (
    Layer("ConfigLayer", "layers/config", "python/syncline_config/"),
    Layer("HooksLayer", "hooks", "python/syncline_hooks/"),
)


def ship(project: Path, name: str, *, dry_run: bool) -> Iterator[Result[Any]]:
    try:
        yield from (Result([], line) for line in _ship(project, name, dry_run))
    except (BotoCoreError, ClientError) as error:
        if error_code(error) == "Sandbox":
            raise UsageError(error.response["Error"]["Message"]) from None
        fix = "Check your rights and the stack's state, then ship again."
        raise SynclineError(f"{error}\n{fix}") from None


def _ship(project: Path, name: str, dry_run: bool) -> Iterator[str]:
    send, stack = stack_sender(name), Deployed(name)
    library = HookLibrary(project / "hooks" if (project / "hooks").is_dir() else None)
    check_project(
        load_project(project / "layers/config", stack.environment), library, Clock().now()
    )
    _refuse_other_release(stack, project)
    changed = {}
    for layer in _SHIPPED:
        whole = stack.download(layer)
        old, new = _part(whole, layer.prefix), _read(project / layer.source)
        files = _differences(old, new)
        if "requirements.txt" in files:
            raise UsageError(f"{layer.source}/requirements.txt has changed. {_DEPLOY}")
        if files:
            libraries = {k: data for k, data in whole.items() if not k.startswith(layer.prefix)}
            changed[layer] = libraries | {layer.prefix + k: data for k, data in new.items()}
        for file in files:
            verb = "add" if file not in old else "change" if file in new else "remove"
            yield f"{verb} {layer.source}/{file}"
    if dry_run or not changed:
        yield "Nothing was shipped." if changed else f"{name} has these files already."
        return
    was_in_order = send({"command": "check"}).exit_status == 0
    stack.update(stack.template_with(changed))
    # Only there does a hook meet the layer's own libraries, and a connection its secret.
    if (checked := send({"command": "check"})).exit_status == 0:
        yield f"Shipped to {name}."
    elif was_in_order:
        stack.update(stack.template)
        raise SynclineError(f"{checked.message}\nThe stack has its earlier files again.")
    else:
        raise SynclineError(f"Shipped to {name}, which still fails its check:\n{checked.message}")


def _refuse_other_release(stack: Deployed, project: Path) -> None:
    deployed = _part(stack.download(CORE), CORE.prefix)
    if files := _differences(deployed, _read(project / CORE.source)):
        raise UsageError(f"{CORE.source}/{files[0]} differs from the stack's. {_DEPLOY}")
    if _differences(deployed, _read(Path(syncline.__file__).parent)):
        raise UsageError(
            "The stack runs another release of syncline than this one, so this check proves "
            f"nothing there. {_DEPLOY} Or install the stack's release."
        )


def _read(folder: Path) -> Files:
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {
        name: path.read_bytes() for name, path in files.items() if path.is_file() and _ships(name)
    }


def _part(files: Files, prefix: str) -> Files:
    inside = {name.removeprefix(prefix): files[name] for name in files if name.startswith(prefix)}
    return {name: data for name, data in inside.items() if _ships(name)}


def _ships(name: str) -> bool:
    return not any(part.startswith(".") or part == "__pycache__" for part in name.split("/"))


def _differences(old: Files, new: Files) -> list[str]:
    """A checkout on Windows has other line ends, and is the same."""
    both = old.keys() & new.keys()
    edited = {name for name in both if old[name].splitlines() != new[name].splitlines()}
    return sorted(edited | old.keys() ^ new.keys())
