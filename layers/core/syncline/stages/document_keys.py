"""What a document is called in its target, and what else decides how it is sent."""

from syncline.base.exactjson import Json, digest
from syncline.domain.sending import Document
from syncline.stages.run import Run


class DocumentKeys:
    def __init__(self, run: Run, *, dry: bool = False) -> None:
        spec = run.target_spec
        self.seals = run.seals(dry=dry)
        self.renderer = run.renderer.bind(secret=self.seals)
        # Keys are stored, so they come from a target that has never seen a real secret.
        self._target = run.target_connector.target(run.id_seed, spec, self.renderer)
        self.find_config_hash = digest(spec.find_fingerprint())
        hooks = run.runtime.hooks.digest(run.strategy.hooks.get("BeforeTargetInvoke", []))
        self.send_config_hash = digest([hooks, spec.send_fingerprint()])

    def key(self, document: Document) -> Json:
        finder = self._target.finder
        return finder.key(document) if finder else None

    def key_digest(self, document: Document) -> str | None:
        key = self.key(document)
        return None if key is None else digest(key)

    def key_claim(self, key: Json) -> str | None:
        """The name under which a job owns a document's number. It is stored."""
        return None if key is None else digest([self._target.scope, "key", key])

    def receipt_claim(self, receipt: str) -> str:
        """The name under which a job owns a document. It is stored."""
        return digest([self._target.scope, "receipt", receipt])
