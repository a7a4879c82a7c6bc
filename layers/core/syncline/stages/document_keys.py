"""What a document is called in its target, and what else decides how it is sent."""

from syncline.base.exactjson import Json, digest
from syncline.domain.sending import Document
from syncline.stages.run import Run

_AT_SEND_TIME = {"api", "update", "options", "then", "children"}


class DocumentKeys:
    def __init__(self, run: Run, *, dry: bool = False) -> None:
        spec = run.target_spec
        self.seals = run.seals(dry=dry)
        self.renderer = run.renderer.bind(secret=self.seals)
        # Keys are stored, so they come from a target that has never seen a real secret.
        self._target = run.target_connector.target(run.name, spec, self.renderer)
        self.find_form = digest(spec.model_dump_json(include={"find", "number", "id"}))
        hooks = run.runtime.hooks.digest(run.strategy.hooks.get("BeforeTargetInvoke", []))
        self.sender = digest([hooks, spec.model_dump_json(include=_AT_SEND_TIME)])

    def key(self, document: Document) -> Json:
        return self._target.key(document) if self._target.can_find else None

    def key_digest(self, document: Document) -> str | None:
        key = self.key(document)
        return None if key is None else digest(key)

    def claim(self, kind: str, name: Json) -> str:
        return digest([self._target.scope, kind, name])
