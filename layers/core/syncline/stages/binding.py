"""A strategy remembers its source and target, so that what it stored never meets another system."""

from contextlib import closing

from syncline.base.exactjson import JsonObject, digest, dumps
from syncline.base.redaction import redact
from syncline.domain.progress import Progress, ReadState
from syncline.stages.run import HeldError, Run


def source_binding(run: Run) -> JsonObject:
    return _binding(run.source.identity | {"id": id_path(run)})


def feed_binding(run: Run, feeder: ReadState) -> JsonObject:
    """What gives jobs their ids."""
    gather = run.strategy.source.gather
    identity = {"mirror": run.strategy.mirror, "generation": feeder.generation}
    return _binding(identity | {"gather": gather and list(gather.by)})


def target_binding(run: Run) -> JsonObject:
    return _binding(run.target.identity)


def id_path(run: Run) -> str:
    """The system's own id wins over a name, so that a renamed record stays one record."""
    return run.source.system_id or run.feeder.source.id or "id"


def changed_bindings(run: Run, progress: Progress) -> dict[str, str]:
    """Which of `source`, `feed` and `target` have changed, and how."""
    pairs = {}
    if progress.read.source and not run.strategy.source.mirror:
        pairs["source"] = progress.read.source, source_binding(run)
    if progress.generate.source and run.strategy.target:
        feeder = _feeder_progress(run, progress).read
        pairs["feed"] = progress.generate.source, feed_binding(run, feeder)
    if progress.deliver.target and run.strategy.target:
        pairs["target"] = progress.deliver.target, target_binding(run)
    return {
        side: f"its {side} was {old['shown']} and is now {new['shown']}"
        for side, (old, new) in pairs.items()
        if old["digest"] != new["digest"]
    }


def check_bindings(run: Run, progress: Progress) -> None:
    rebind = f"syncline rebind {run.name}"
    if progress.read.dropping or progress.generate.dropping:
        raise HeldError(f"{run.name} is half way through a fresh start. Run `{rebind} --fresh`.")
    if changes := changed_bindings(run, progress):
        raise HeldError(
            f"{run.name} has stopped, because {'; '.join(changes.values())}. If that is the same "
            f"system, run `{rebind}`. If it is another, `{rebind} --fresh` drops what was stored "
            "for the old one."
        )
    if run.strategy.source.mirror:
        with closing(Run(run.runtime, run.feeder, run.stage)) as feeding:
            check_bindings(feeding, _feeder_progress(run, progress))


def _feeder_progress(run: Run, own: Progress) -> Progress:
    return run.store.states.progress(run.strategy.mirror) if run.strategy.source.mirror else own


def _binding(identity: JsonObject) -> JsonObject:
    return {"digest": digest(identity), "shown": redact(dumps(identity).decode())}
