"""`ship`: sends changed hooks and configuration to a deployed stack, and nothing else.

It edits the template that the stack already has, so no other resource or parameter can change.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

from botocore.exceptions import BotoCoreError, ClientError

from syncline.base.clock import Clock
from syncline.base.errors import SynclineError, UsageError
from syncline.base.folders import Files, differences, digests, is_source, read_folder
from syncline.commands.catalog import Check
from syncline_tools.cli.project_commands import check_files
from syncline_tools.cli.stack import DEPLOY, FunctionFailedError, Stack
from syncline_tools.cli.stack_template import CONFIG, CORE, HOOKS, Layer, StackTemplate
from syncline_tools.starter import is_deployed, release_files

_NEEDS_BUILD = f"Nothing was shipped. Run {DEPLOY}."


def ship(project: Path, stack: Stack, clock: Clock, *, dry_run: bool) -> Iterator[str]:
    """Yield a line for each changed file, and one for the outcome."""
    if stack.is_sandbox:
        raise UsageError(
            "This terminal points at the sandbox, which picks up edits by itself. "
            "To change a deployed stack, use another terminal."
        )
    check_files(project, stack.parameters.get("Environment") or None, clock)
    try:
        yield from _ship(project, stack, dry_run)
    except (BotoCoreError, ClientError) as error:
        fix = "Check your permissions and the stack's state, then ship again."
        raise SynclineError(f"{error}\n{fix}") from None


def _ship(project: Path, stack: Stack, dry_run: bool) -> Iterator[str]:
    template, changed = StackTemplate(stack), {}
    _refuse_other_release(template, project)
    sources = {layer: read_folder(project / layer.source) for layer in (CONFIG, HOOKS)}
    for layer, new in sources.items():
        whole = template.download(layer)
        old = _sources_in(whole, layer)
        names = differences(digests(old), digests(new))
        if "requirements.txt" in names:
            raise UsageError(f"{layer.source}requirements.txt has changed. {_NEEDS_BUILD}")
        if names:
            libraries = {k: data for k, data in whole.items() if not k.startswith(layer.prefix)}
            changed[layer] = libraries | {layer.prefix + k: data for k, data in new.items()}
        for name in names:
            verb = "add" if name not in old else "change" if name in new else "remove"
            yield f"{verb} {layer.source}{name}"
    if dry_run:
        yield "Nothing was shipped." if changed else f"{stack.name} has these files already."
        return
    # The stack is checked even with no change, since an earlier `ship` may have been interrupted.
    problem = _check(stack)
    if changed:
        template.deploy(template.with_layers(changed))
        if problem:
            problem = _check(stack)
        else:
            _check_or_roll_back(stack, template)
    _update_build(project, sources)
    outcome = f"Shipped to {stack.name}." if changed else f"{stack.name} has these files already."
    if problem:
        raise SynclineError(f"{outcome} The stack fails its check:\n{problem}")
    yield outcome


def _check(stack: Stack) -> str | None:
    """Run `check` in the stack, which has the real libraries and secrets. Returns its error."""
    try:
        failures = [result.message for result in Check().send(stack.send) if result.exit_status]
    except FunctionFailedError as error:
        return str(error)
    return str(failures[0]) if failures else None


def _check_or_roll_back(stack: Stack, template: StackTemplate) -> None:
    try:
        problem = _check(stack)
    except SynclineError as error:
        problem = f"The new files could not be checked. {error}"
    if problem is None:
        return
    try:
        template.deploy(template.text)
    except (SynclineError, BotoCoreError, ClientError) as error:
        raise SynclineError(
            f"{problem}\nThe rollback failed too, so the stack may still run the new files: "
            f"{error}\nCorrect or revert them, and ship again."
        ) from None
    raise SynclineError(f"{problem}\nThe stack has its earlier files again.")


def _update_build(project: Path, sources: dict[Layer, Files]) -> None:
    """`sam deploy` uploads the last build, which would otherwise bring the old files back."""
    for layer, files in sources.items():
        folder = project / ".aws-sam/build" / layer.resource / layer.prefix
        if folder.is_dir():
            shutil.rmtree(folder)
            for name, data in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)


def _refuse_other_release(template: StackTemplate, project: Path) -> None:
    def library(files: Files) -> dict[str, str]:
        inside = (name for name in files if name.startswith(CORE.source) and is_deployed(name))
        return digests({name: files[name] for name in inside})

    sources = _sources_in(template.download(CORE), CORE)
    deployed = library({CORE.source + name: data for name, data in sources.items()})
    if names := differences(deployed, library(read_folder(project / CORE.source, CORE.source))):
        raise UsageError(f"{names[0]} differs from the stack's. {_NEEDS_BUILD}")
    if deployed != library(release_files()):
        raise UsageError(
            "The stack runs another release of syncline than the installed one, so the files "
            "cannot be checked here. Nothing was shipped. Install the stack's release, or run "
            "`syncline upgrade && sam build && sam deploy`."
        )


def _sources_in(built: Files, layer: Layer) -> Files:
    inside = {k.removeprefix(layer.prefix): built[k] for k in built if k.startswith(layer.prefix)}
    return {name: data for name, data in inside.items() if is_source(name)}
