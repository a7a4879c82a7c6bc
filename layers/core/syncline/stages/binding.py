"""Bindings: a strategy stores which source and target it uses, and stops if either changes.

Without this, a receipt from a test system could update someone else's document in production.
"""

from collections.abc import Callable
from dataclasses import dataclass

from syncline.base.exactjson import JsonObject, digest, dumps, loads
from syncline.base.keys import IdPath
from syncline.base.redaction import redact
from syncline.config.strategies import SourceSpec, Strategy
from syncline.connectors.base import Source, Target
from syncline.domain.progress import Progress, ReadState
from syncline.store.state import States
from syncline.templating.compiler import is_template


def id_path(source: Source, spec: SourceSpec) -> IdPath:
    """The path of a row's id. The system's own id comes first, since a name can be edited."""
    path = source.system_id or spec.id or "id"
    return path[0] if isinstance(path, list) and len(path) == 1 else path


def source_binding(source: Source, spec: SourceSpec) -> JsonObject:
    return _binding(source.identity | {"id": id_path(source, spec)})


def feed_binding(strategy: Strategy, upstream: ReadState) -> JsonObject:
    """The mirror and the `gather` key, which together decide the ids of jobs."""
    gather = strategy.source.gather
    identity = {"mirror": strategy.mirror, "generation": upstream.generation}
    if gather and any(map(is_template, gather.by)):  # A row's day depends on the zone.
        identity["timezone"] = strategy.timezone
    return _feed_binding(identity | {"gather": gather and list(gather.by)})


def feed_identity(binding: JsonObject) -> JsonObject:
    """What a feed binding was made from. Release 0.1.0 stored it only as JSON text."""
    identity: JsonObject = binding.get("identity") or loads(binding["shown"])
    return identity


def renamed_feed(binding: JsonObject, mirror: str) -> JsonObject:
    return _feed_binding(feed_identity(binding) | {"mirror": mirror})


def target_binding(target: Target) -> JsonObject:
    return _binding(target.identity)


def unfinished_command(name: str, progress: Progress) -> str | None:
    """The `rename` or `rebind --fresh` that was interrupted, if any."""
    if progress.control.renaming:
        return " ".join(["rename", *progress.control.renaming])
    is_dropping = progress.read.dropping or progress.generate.dropping
    return f"rebind {name} --fresh" if is_dropping else None


@dataclass(frozen=True)
class Bindings:
    """Compares one strategy's stored bindings with its configuration."""

    strategy: Strategy
    upstream: Strategy  # the strategy that fills its mirror, which is often itself
    states: States
    # Opening a system needs its secrets, so it waits until there is a binding to compare.
    open_source: Callable[[], Source]
    open_target: Callable[[], Target]

    def source(self) -> JsonObject:
        return source_binding(self.open_source(), self.upstream.source)

    def feed(self) -> JsonObject:
        return feed_binding(self.strategy, self.states.progress(self.upstream.name).read)

    def target(self) -> JsonObject:
        return target_binding(self.open_target())

    def changes(self, progress: Progress) -> dict[str, str]:
        """Describe each of `source`, `feed` and `target` that has changed."""
        strategy, pairs = self.strategy, {}
        if progress.read.source and not strategy.source.mirror:
            pairs["source"] = progress.read.source, self.source()
        if progress.generate.source and strategy.target:
            feed = self.feed() if strategy.source.mirror else feed_binding(strategy, progress.read)
            pairs["feed"] = progress.generate.source, feed
        if progress.deliver.target and strategy.target:
            pairs["target"] = progress.deliver.target, self.target()
        return {
            side: f"its {side} was {old['shown']} and is now {new['shown']}"
            for side, (old, new) in pairs.items()
            if old["digest"] != new["digest"]
        }

    def stop_reason(self, progress: Progress) -> str | None:
        """Say why the strategy must not run, and what to do. None if it may run."""
        name = self.strategy.name
        if command := unfinished_command(name, progress):
            return f"{name} has stopped, because `syncline {command}` did not finish. Run it again."
        if changes := self.changes(progress):
            return (
                f"{name} has stopped, because {'; '.join(changes.values())}. If that is the same "
                f"system, run `syncline rebind {name}`. If it is another system, "
                f"`syncline rebind {name} --fresh` drops what was stored for the old one."
            )
        return None


def _feed_binding(identity: JsonObject) -> JsonObject:
    return _binding(identity) | {"identity": identity}


def _binding(identity: JsonObject) -> JsonObject:
    return {"digest": digest(identity), "shown": redact(dumps(identity).decode())}
