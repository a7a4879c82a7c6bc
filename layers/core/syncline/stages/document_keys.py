"""What a document is called in its target, and what else decides how it is sent."""

from pydantic import BaseModel
from pydantic_core import to_json

from syncline.base.exactjson import Json, JsonObject, digest
from syncline.domain.sending import Document
from syncline.stages.run import Run


class DocumentKeys:
    def __init__(self, run: Run, *, dry: bool = False) -> None:
        spec = run.target_spec
        self.seals = run.seals(dry=dry)
        self.renderer = run.renderer.bind(secret=self.seals)
        # Keys are stored, so they come from a target that has never seen a real secret.
        self._target = run.target_connector.target(run.name, spec, self.renderer)
        self.find_config_hash = find_config_hash(spec)
        hooks = run.runtime.hooks.digest(run.strategy.hooks.get("BeforeTargetInvoke", []))
        self.send_config_hash = send_config_hash(spec, hooks)

    def key(self, document: Document) -> Json:
        return self._target.key(document) if self._target.can_find else None

    def key_digest(self, document: Document) -> str | None:
        key = self.key(document)
        return None if key is None else digest(key)

    def claim(self, kind: str, name: Json) -> str:
        return digest([self._target.scope, kind, name])


# Jobs store the two hashes below. Their keys, order and defaults are part of the stored format:
# a change would make `resend` send every document again.


def find_config_hash(target: BaseModel) -> str:
    """A fingerprint of the settings that decide what `find` asks for."""
    given = target.model_dump(exclude_unset=True)
    settings = {
        "find": _pick(given.get("find"), "api", "request", "receipt"),
        "number": given.get("number"),
        "id": given.get("id"),
    }
    return digest(to_json(settings).decode())


def send_config_hash(target: BaseModel, hooks_digest: str) -> str:
    """A fingerprint of the hooks and settings that act when a request is sent."""
    given = target.model_dump(exclude_unset=True)
    children = given.get("children", {})
    settings = {
        "api": given.get("api"),
        "update": _pick(given.get("update"), "api", "request"),
        "then": given.get("then", []),
        "options": given.get("options", {}),
        "children": {name: _pick(child, "form", "key") for name, child in children.items()},
    }
    return digest([hooks_digest, to_json(settings).decode()])


def _pick(settings: JsonObject | None, *names: str) -> JsonObject | None:
    return None if settings is None else {name: settings.get(name) for name in names}
